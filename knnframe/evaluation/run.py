"""One whole job: fit, answer batch by batch, keep the score, and sum up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.classifier.fitted import Answers, Asked, Fitted, Progress
from knnframe.classifier.tables import class_index, ids_repeat
from knnframe.errors import KnnframeError, option
from knnframe.evaluation import diagnostics
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.findings import Findings, Ledger
from knnframe.evaluation.protocols import Protocol, plan
from knnframe.evaluation.scores import ScoreKeeper, Scores
from knnframe.features import Oddities, Queries, Training, read_queries
from knnframe.features.levels import MISSING
from knnframe.settings import DEFAULT_FOLDS, Settings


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
    ) -> None:
        if queries is not None and (test_size is not None or folds != DEFAULT_FOLDS):
            given = option("folds") if test_size is None else option("test_size")
            raise KnnframeError(
                f"{given} splits the training table, but rows to classify are given as well. "
                "Give one or the other."
            )
        self.training, self.settings, self._queries = training, settings, queries
        self.protocol = self._plan(folds, test_size, seed) if queries is None else None
        asked = ("folds", folds, DEFAULT_FOLDS), ("test_size", test_size, None), ("seed", seed, 0)
        self.split = {name: value for name, value, default in asked if value != default}
        self._answer_unlabelled = answer_unlabelled and training.n_unlabelled > 0
        self._keeper = ScoreKeeper(training.schema.classes, training.class_sizes)
        self._ledger = Ledger(len(training.schema.classes))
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
        return Model(self.fitted)

    @property
    def n_own_queries(self) -> int:
        """How many rows of the training table will be answered."""
        n_unlabelled = self.training.n_unlabelled * self._answer_unlabelled
        return 0 if self.protocol is None else self.protocol.n_rows + n_unlabelled

    def keep(self, progress: Progress | None = None) -> Run:
        """Answer everything now, and hold on to it."""
        self._kept = self._kept or list(self._scored(progress))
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
            self._ledger.record(batch, actual)
        # Labels that match nothing must stop a report before it replaces the last one.
        _ = self.scores

    @cached_property
    def scores(self) -> Scores | None:
        return self._keeper.scores()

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
        ledger, scores, training = self._ledger, self.scores, self.training
        for batch, actual in self._kept:
            ledger.record(batch, actual)
        sample = diagnostics.sample_of(training)
        notices = training.notices() + self.query_notices() + diagnostics.giveaway_notices(sample)
        protocol, error_rate_without_copies = None, None
        if scores is not None:
            protocol = self.protocol.name if self.protocol else "a separate test table"
            # Declining to answer lowers every recall, which says nothing about the classes.
            if self.settings.min_vote_share is None or scores.coverage == 1:
                notices += diagnostics.score_notices(scores, bool(self.settings.class_weights))
            if n_others := scores.n_evaluated - ledger.n_copies:
                error_rate_without_copies = (scores.n_errors - ledger.n_wrong_copies) / n_others
        return Findings(
            model=self.model,
            protocol=protocol,
            scores=scores,
            fold_choices=self.fold_choices,
            n_queries=ledger.n_queries,
            n_copies=ledger.n_copies,
            error_rate_without_copies=error_rate_without_copies,
            predicted_counts=pd.Series(
                ledger.predicted_counts, class_index(training.schema.classes.values)
            ),
            first_predictions=pd.concat(ledger.first_predictions, ignore_index=True),
            cases=ledger.cases,
            importance=diagnostics.importance(self.fitted, sample),
            notices=notices,
        )

    def _plan(self, folds: int | str, test_size: float | None, seed: int) -> Protocol:
        return plan(self.training, self.settings, folds, test_size, seed)

    def _answered(self, progress: Progress | None) -> Iterable[Batch]:
        return self._query_batches(progress) if self.protocol is None else [self._own(progress)]

    def _scored(self, progress: Progress | None) -> Iterator[tuple[Batch, np.ndarray]]:
        for batch in self._answered(progress):
            if batch.actual is None:
                actual = np.full(len(batch.positions), MISSING)
            else:
                actual = self._keeper.codes(batch.actual)
            self._keeper.add(actual, batch.outcomes.predicted)
            yield batch, actual

    def _query_batches(self, progress: Progress | None) -> Iterator[Batch]:
        n_before, with_rows = 0, None
        for data in self._queries or ():
            queries = read_queries(data, self.training, self._oddities, self.settings.threads)
            label = self.training.schema.find(queries.frame, self.training.schema.label)
            labels = None if label is None else queries.frame[label]
            if labels is not None and not self._is_streamed:
                labels = self.training.schema.classes.respelled(labels)
            # The first batch decides, because a table cannot gain columns midway.
            with_rows = ids_repeat(self.training, queries) if with_rows is None else with_rows
            answers = self.fitted.answer(Asked(queries), keep_neighbors=True, progress=progress)
            yield Batch([answers], labels, with_rows, n_before)
            n_before += len(queries)

    def _own(self, progress: Progress | None) -> Batch:
        """Score the labelled rows by the protocol, and answer the others by the final model."""
        training = self.training
        assert self.protocol is not None
        parts = list(self.protocol.answers(training, self.settings, progress, self._is_streamed))
        for choice in (part.fitted.choice for part in parts):
            self._choices.append((choice.k, choice.scaling.name, choice.metric, choice.weights))
        if self._answer_unlabelled:
            parts.append(self._unlabelled(progress))
        labels = training.frame[training.schema.label]
        return Batch(parts, labels, with_rows=not training.ids.is_unique)

    def _unlabelled(self, progress: Progress | None) -> Answers:
        frame = self.training.frame
        positions = np.delete(np.arange(len(frame)), self.training.positions)
        read = read_queries(
            frame.iloc[positions], self.training, self._oddities, self.settings.threads
        )
        queries: Queries = replace(read, frame=frame, positions=positions)
        return self.fitted.answer(Asked(queries), keep_neighbors=True, progress=progress)


def with_found_id(training: Training) -> Training:
    """Name the rows by an id column that was left out, if the user named none and one is fit."""
    schema, frame = training.schema, training.frame
    is_default = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    if schema.id is None and is_default:
        for name in schema.likely_ids():
            if frame[name].is_unique and not frame[name].hasnans:
                return replace(training, schema=replace(schema, id=name))
    return training
