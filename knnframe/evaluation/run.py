"""One whole job: fit, answer batch by batch, keep the score, and sum up."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.classifier.answers import Answerer, Answers, Progress, answer
from knnframe.classifier.batches import read_batches
from knnframe.classifier.decision import mistake_costs, positive_class
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.model import AskDask
from knnframe.classifier.tables import class_index
from knnframe.errors import KnnframeError, counted, notify, option, quoted
from knnframe.evaluation import diagnostics
from knnframe.evaluation import importance as shuffling
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.findings import Findings, Highlights
from knnframe.evaluation.leaks import leak_notices
from knnframe.evaluation.protocols import plan
from knnframe.evaluation.ranking import Ranking, RankingKeeper
from knnframe.evaluation.scores import ScoreKeeper, Scores
from knnframe.features import Levels, Oddities, Training, as_frame, read_queries
from knnframe.features.frames import require_column
from knnframe.features.grouping import group_hashes, index_only_names
from knnframe.features.levels import MISSING
from knnframe.loaders import notices as loading_notices
from knnframe.settings import DEFAULT_FOLDS, Settings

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
        self._choices: list[tuple[int, str, str, str]] = []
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
            yield batch
            # By now a writer's threads have this batch to print.
            self._rank(batch, actual)
            self._sample(batch, actual)
            self._highlights.record(batch, actual, self._in_shared_groups(batch))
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
        rows = [(*choice, n) for choice, n in Counter(self._choices).most_common()]
        return pd.DataFrame(rows, columns=["k", "scale", "metric", "weights", "n_folds"])

    def query_notices(self) -> list[str]:
        """What was odd about the queries and their labels."""
        return self._oddities.notices() + self._keeper.notices()

    @cached_property
    def findings(self) -> Findings:
        highlights, scores, training = self._highlights, self.scores, self.training
        for batch, actual in self._kept:
            highlights.record(batch, actual, self._in_shared_groups(batch))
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
            cases=highlights.cases,
            importance=self.importance if scores else None,
            notices=notices,
        )

    def _scored(self, progress: Progress | None) -> Iterator[tuple[Batch, np.ndarray]]:
        with_shares = len(self.training.class_sizes) <= _MOST_SHARES_KEPT
        answer = partial(
            self._answer, keep_neighbors=True, with_shares=with_shares, progress=progress
        )
        for batch in self._query_batches(answer) if self.protocol is None else [self._own(answer)]:
            if batch.actual is None:
                actual = np.full(len(batch.positions), MISSING)
            else:
                actual = self._keeper.codes(batch.actual)
            self._keeper.add(actual, batch.outcomes.predicted, self._groups(batch))
            yield batch, actual

    def _rank(self, batch: Batch, actual: np.ndarray) -> None:
        for span, shares in batch.shares() if (actual >= 0).any() else ():
            is_scored = (actual[span] >= 0) & ~np.isnan(shares[:, 0])
            self._ranker.add(
                actual[span][is_scored], shares if is_scored.all() else shares[is_scored]
            )

    def _sample(self, batch: Batch, actual: np.ndarray) -> None:
        """Keep a few of the scored rows, to shuffle their columns."""
        if self.protocol:
            folds = batch.parts[: len(batch.parts) - self._answer_unlabelled]
            self._held_out = [shuffling.fold_sample(part, self.training) for part in folds]
        elif (is_scored := actual >= 0).any():
            values, so_far = batch.parts[0].queries.values[is_scored], [*self._held_out, None][0]
            self._held_out = [shuffling.extended(so_far, self.fitted, values, actual[is_scored])]

    def _groups(self, batch: Batch) -> np.ndarray | None:
        """A code for each row, shared by those whose errors go together."""
        training = self.training
        if self.protocol is None:
            cells = self._group_cells(batch)
            return None if cells is None else group_hashes(cells, batch.first_row)
        return None if training.units is None else self._for_batch(training.units, batch)

    def _in_shared_groups(self, batch: Batch) -> np.ndarray | None:
        if self.protocol is None:
            cells = self._group_cells(batch)
            return None if cells is None else self._trained_groups.codes(cells) >= 0
        if self.training.groups is None or self.training.schema.holds_out_groups:
            return None
        return self._for_batch(self.protocol.in_learned_groups(self.training), batch)

    def _for_batch(self, of_labelled: np.ndarray, batch: Batch) -> np.ndarray:
        """From a value for each labelled row to one for each answered row; 0 without a label."""
        of_frame = np.zeros(len(self.training.frame), of_labelled.dtype)
        of_frame[self.training.positions] = of_labelled
        return of_frame[batch.positions]

    def _group_cells(self, batch: Batch) -> pd.Series | None:
        schema, frame = self.training.schema, batch.frame
        if schema.group is None or batch.labels is None:
            return None
        if schema.group in index_only_names(frame):
            return frame.index.get_level_values(schema.group).to_series()
        name = schema.find(frame, schema.group)
        return None if name is None else frame[name]

    @cached_property
    def _trained_groups(self) -> Levels:
        cells = self.training.frame[self.training.schema.group]
        return Levels.of(cells.iloc[self.training.positions])[0]

    def _query_batches(self, answer: Answerer) -> Iterator[Batch]:
        schema = self.training.schema
        for queries, first_row, may_repeat in read_batches(
            self._queries or (), self.fitted, self._oddities
        ):
            label = schema.find(queries.frame, schema.label)
            labels = None if label is None else queries.frame[label]
            if labels is not None and not self._is_streamed:
                labels = schema.classes.respelled(labels)
            with_rows = may_repeat or not self.training.ids_are_unique
            yield Batch([answer(self.fitted, queries)], labels, with_rows, first_row)

    def _own(self, answer: Answerer) -> Batch:
        """Score the labelled rows by the protocol, and answer the others by the final model."""
        training = self.training
        assert self.protocol is not None
        parts = self.protocol.answers(training, self.settings, answer, self._is_streamed)
        for choice in (part.fitted.choice for part in parts):
            self._choices.append((choice.k, choice.scaling.name, choice.metric, choice.weights))
        if self._answer_unlabelled:
            parts.append(self._unlabelled(answer))
        labels = training.frame[training.schema.label]
        return Batch(parts, labels, with_rows=not training.ids_are_unique)

    def _unlabelled(self, answer: Answerer) -> Answers:
        frame, threads = self.training.frame, self.settings.threads
        positions = np.delete(np.arange(len(frame)), self.training.positions)
        queries = read_queries(frame.iloc[positions], self.training, self._oddities, threads)
        return answer(self.fitted, replace(queries, frame=frame, positions=positions))


def labelled_rows(test: Any, label: Hashable) -> pd.DataFrame:
    """The rows of a test table that can be scored."""
    frame = as_frame(test).copy(deep=False)
    is_labelled = Levels.of(frame[require_column(frame, label, "the test table")])[1] >= 0
    if not is_labelled.any():
        raise KnnframeError(
            f"No row of the test table has a {quoted(label)}, so there is nothing to score. "
            "Use Model.predict for rows without a label."
        )
    if n_aside := int(np.count_nonzero(~is_labelled)):
        notify(f"Set aside {counted(n_aside, 'test row')} with an empty {quoted(label)}.")
    return frame[is_labelled] if n_aside else frame
