"""One whole job: fit, answer batch by batch, keep the score, and sum up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.classifier.answers import Answerer, Progress, answer
from knnframe.classifier.choosing import Choice
from knnframe.classifier.decision import mistake_costs, positive_class
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.model import AskDask
from knnframe.classifier.tables import class_index
from knnframe.errors import KnnframeError, notify, option
from knnframe.evaluation import diagnostics
from knnframe.evaluation import importance as shuffling
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.findings import Findings, Highlights
from knnframe.evaluation.leaks import leak_notices
from knnframe.evaluation.protocols import Protocol, plan
from knnframe.evaluation.ranking import Ranking, RankingKeeper
from knnframe.evaluation.scores import ScoreKeeper, Scores
from knnframe.evaluation.sources import own_batch, query_batches, unlabelled_answers
from knnframe.features import Oddities, Training
from knnframe.features.levels import MISSING
from knnframe.loaders import notices as loading_notices
from knnframe.settings import DEFAULT_FOLDS, Settings
from knnframe.threads import thread_stream

#: With more classes, the shares are worked out from the neighbours, a piece at a time.
_MOST_SHARES_KEPT = 32


class Run:
    """Answers `queries`, an iterable of frames, or else scores the training table on itself.

    Go through `batches()` once, or call `keep()` to be able to do so again; then read `scores`
    and `findings`. Streamed batches are let go as they pass, so memory stays flat.
    """

    def __init__(
        self,
        training: Training,
        settings: Settings,
        queries: Iterable[Any] | None = None,
        *,
        folds: int | str = DEFAULT_FOLDS,
        test_size: float | None = None,
        seed: int = 0,
        answer_unlabelled: bool = False,
        answer: Answerer = answer,
        ask_dask: AskDask | None = None,
    ) -> None:
        if queries is not None and (test_size is not None or folds != DEFAULT_FOLDS):
            given = option("folds") if test_size is None else option("test_size")
            raise KnnframeError(
                f"{given} splits the training table, but rows to classify are given as well. "
                "Give one or the other."
            )
        self.training, self.settings, self._queries = training, settings, queries
        self._answer, self._ask_dask = answer, ask_dask
        self.protocol = (
            plan(training, settings, folds, test_size, seed) if queries is None else None
        )
        asked = ("folds", folds, DEFAULT_FOLDS), ("test_size", test_size, None), ("seed", seed, 0)
        self.split = {name: value for name, value, default in asked if value != default}
        self._answer_unlabelled = answer_unlabelled and training.n_unlabelled > 0
        classes, self._costs = training.schema.classes, mistake_costs(training, settings)
        is_cross_validated = bool(self.protocol and self.protocol.is_cross_validation)
        self._keeper = ScoreKeeper(classes, training.class_sizes, self._costs, is_cross_validated)
        self._ranker = RankingKeeper(classes.values, positive_class(training, settings))
        self._held_out: list[shuffling.HeldOut] = []
        self._highlights = Highlights(len(training.schema.classes))
        self._oddities = Oddities()
        self._choices: list[Choice] = []
        self._kept: list[tuple[Batch, np.ndarray]] = []
        self._is_streamed = False

    @cached_property
    def fitted(self) -> Fitted:
        """The final classifier, from all the labelled rows."""
        return Fitted.of(self.training, self.settings)

    @cached_property
    def model(self) -> Model:
        return Model(self.fitted, self._ask_dask)

    @property
    def n_own_queries(self) -> int:
        """How many rows of the training table will be answered."""
        n_unlabelled = self.training.n_unlabelled * self._answer_unlabelled
        return 0 if self.protocol is None else self.protocol.n_rows + n_unlabelled

    def keep(self) -> Run:
        """Answer everything now, hold on to it, and say what was odd about the queries."""
        self._kept = list(self._scored(None))
        # Labels that match nothing are refused, which makes a notice about them needless.
        _ = self.scores
        notify(*self.query_notices())
        return self

    def batches(self, progress: Progress | None = None) -> Iterator[Batch]:
        """The answers, in the order of the queries; at least one batch."""
        if self._kept:
            yield from (batch for batch, _ in self._kept)
            return
        self._is_streamed = True
        for batch, actual in self._scored(progress):
            with thread_stream(lambda _: None, self.settings.threads) as beside:
                beside(partial(self._record, batch, actual))
                yield batch
        # Labels that match nothing must stop a report before it replaces the last one.
        _ = self.scores

    @cached_property
    def scores(self) -> Scores | None:
        return self._keeper.scores()

    @cached_property
    def ranking(self) -> Ranking | None:
        for batch, actual in self._kept:
            self._rank(batch, actual)
        return self._ranker.ranking()

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Of a run that has scores."""
        assert self.scores is not None
        for batch, actual in self._kept:
            self._sample(batch, actual)
        costs = np.ones(len(self.training.class_sizes)) if self._costs is None else self._costs
        n_queries = shuffling.affordable_queries(self.scores.n_evaluated, self.settings)
        return shuffling.importance(self._held_out, self.training, costs, n_queries, self._answer)

    @property
    def fold_choices(self) -> pd.DataFrame:
        """What the folds chose, the commonest first."""
        counts = Counter((c.k, c.scaling.name, c.metric, c.weights) for c in self._choices)
        rows = [(*choice, n) for choice, n in counts.most_common()]
        return pd.DataFrame(rows, columns=["k", "scale", "metric", "weights", "n_folds"])

    def query_notices(self) -> list[str]:
        """What was odd about the queries and their labels."""
        return self._oddities.notices() + self._keeper.notices()

    @cached_property
    def findings(self) -> Findings:
        highlights, scores, training = self._highlights, self.scores, self.training
        for batch, actual in self._kept:
            highlights.record(batch, actual)
        notices = training.notices() + loading_notices(training.frame) + self.query_notices()
        notices += leak_notices(diagnostics.sample_of(training))
        # Declining to answer lowers every recall, which says nothing about the classes.
        if scores and (self.settings.min_vote_share is None or scores.coverage == 1):
            notices += diagnostics.score_notices(scores, training)
            notices += diagnostics.drift_notices(self.fitted, scores) if self.protocol else []
        protocol = self.protocol.name if self.protocol else "a separate test table"
        return Findings(
            model=self.model,
            protocol=protocol if scores else None,
            scores=scores,
            ranking=self.ranking,
            fold_choices=self.fold_choices,
            n_queries=highlights.n_queries,
            n_copies=highlights.copies.n,
            error_rate_without_copies=highlights.copies.error_rate_of_others(scores),
            n_in_shared_groups=highlights.in_shared_groups.n,
            error_rate_in_new_groups=highlights.in_shared_groups.error_rate_of_others(scores),
            predicted_counts=pd.Series(
                highlights.predicted_counts, class_index(training.schema.classes.values)
            ),
            first_predictions=pd.concat(highlights.first_predictions, ignore_index=True),
            first_unlabelled=pd.concat(highlights.first_unlabelled, ignore_index=True),
            cases=highlights.cases,
            importance=self.importance if scores else None,
            notices=notices,
        )

    def _scored(self, progress: Progress | None) -> Iterator[tuple[Batch, np.ndarray]]:
        with_shares = len(self.training.class_sizes) <= _MOST_SHARES_KEPT
        answer = partial(
            self._answer, keep_neighbors=True, with_shares=with_shares, progress=progress
        )
        if self.protocol is None:
            batches = query_batches(
                self._queries or (),
                self.fitted,
                answer,
                self._oddities,
                respell=not self._is_streamed,
            )
        else:
            batches = iter([self._own_batch(self.protocol, answer)])
        for batch in batches:
            if batch.actual is None:
                actual = np.full(len(batch.positions), MISSING)
            else:
                actual = self._keeper.codes(batch.actual)
            self._keeper.add(actual, batch.outcomes.predicted, batch.answered(batch.groups))
            yield batch, actual

    def _record(self, batch: Batch, actual: np.ndarray) -> None:
        """What the findings need of a streamed batch, worked out while the caller writes it."""
        self._sample(batch, actual)
        if self.protocol:
            _ = self.importance
        self._rank(batch, actual)
        self._highlights.record(batch, actual)

    def _sample(self, batch: Batch, actual: np.ndarray) -> None:
        """Keep a few of the scored rows, to shuffle their columns."""
        if self.protocol:
            folds = batch.parts[: len(self._choices)]
            self._held_out = [shuffling.fold_sample(part, self.training) for part in folds]
        elif (is_scored := actual >= 0).any():
            values = batch.parts[0].queries.values[is_scored]
            self._held_out = [
                shuffling.extended(self._held_out, self.fitted, values, actual[is_scored])
            ]

    def _rank(self, batch: Batch, actual: np.ndarray) -> None:
        for span, shares in batch.shares() if (actual >= 0).any() else ():
            is_scored = (actual[span] >= 0) & ~np.isnan(shares[:, 0])
            self._ranker.add(
                actual[span][is_scored], shares if is_scored.all() else shares[is_scored]
            )

    def _own_batch(self, protocol: Protocol, answer: Answerer) -> Batch:
        """Score the labelled rows by the protocol, and answer the others by the final model."""
        training, settings, is_reported = self.training, self.settings, self._is_streamed
        learned = protocol.learn(training, settings, with_whole=is_reported)
        if is_reported and learned:
            self.fitted = Fitted(training, settings, learned.pop())
        parts = protocol.answers(training, settings, answer, learned, is_listed=is_reported)
        self._choices = [part.fitted.choice for part in parts]
        if self._answer_unlabelled:
            parts.append(unlabelled_answers(self.fitted, answer, self._oddities))
        return own_batch(training, protocol, parts)
