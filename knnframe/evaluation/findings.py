"""What a run found: all that a report or the terminal shows, apart from the full tables."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.classifier.tables import explanation_table
from knnframe.classifier.vote import NO_CLASS
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.ranking import Ranking
from knnframe.evaluation.scores import Scores

MOST_CASES = 10
MOST_FIRST_PREDICTIONS = 20


class Reason(NamedTuple):
    """A row of `Model.explain`."""

    feature: Any
    value: Any
    distance_share: float
    evidence: float
    filled: bool


@dataclass(frozen=True, eq=False)
class Case:
    """One query with its neighbours. `actual`, `predicted` and `runner_up` may be None."""

    position: int  # among all the answered rows
    query_id: Any
    actual: Any
    predicted: Any
    runner_up: Any
    is_mistake: bool
    vote_share: float
    vote_tied: bool
    reason: str | None  # why there is no prediction
    neighbors: pd.DataFrame  # its rows of `Model.neighbors`
    reasons: list[Reason]  # in the features' order

    @property
    def given(self) -> list[Reason]:
        """The reasons whose values are the user's own, strongest evidence first."""
        own = (reason for reason in self.reasons if not reason.filled)
        return sorted(own, key=lambda reason: (-reason.evidence, -reason.distance_share))


@dataclass(frozen=True, eq=False)
class Findings:
    """The outcome of a run."""

    model: Model  # fitted on all the labelled rows
    protocol: str | None  # how the scores came about, such as "5-fold cross-validation"
    scores: Scores | None  # None where no query had a label
    ranking: Ranking | None
    fold_choices: pd.DataFrame  # k, scale, metric, weights and n_folds; empty with a test table
    n_queries: int  # the rows of the predictions table
    n_copies: int  # the evaluated rows that have an identical training row
    error_rate_without_copies: float | None
    n_in_shared_groups: int  # the test rows whose group has training rows too
    error_rate_in_new_groups: float | None
    predicted_counts: pd.Series  # how often each class was predicted
    first_predictions: pd.DataFrame  # `query_id`, then the columns of the predictions
    first_unlabelled: pd.DataFrame  # the same, of the rows without a label
    cases: list[Case]  # mistakes first, then rows without a label, then the rest
    importance: pd.DataFrame | None  # as `Evaluation.importance`
    notices: list[str]


@dataclass
class EasyRows:
    """Counts scored rows that had an unfair advantage, so that the others can be scored apart."""

    n: int = 0
    n_wrong: int = 0

    def add(self, is_easy: np.ndarray, is_wrong: np.ndarray) -> None:
        self.n += int(is_easy.sum())
        self.n_wrong += int((is_easy & is_wrong).sum())

    def error_rate_of_others(self, scores: Scores | None) -> float | None:
        if scores is None or scores.n_evaluated == self.n:
            return None
        return (scores.n_errors - self.n_wrong) / (scores.n_evaluated - self.n)


class Highlights:
    """Keeps of each batch the little that `Findings` needs."""

    def __init__(self, n_classes: int) -> None:
        self.n_queries = 0
        self.copies, self.in_shared_groups = EasyRows(), EasyRows()
        self.predicted_counts = np.zeros(n_classes, np.int64)
        self.first_predictions: list[pd.DataFrame] = []
        self.first_unlabelled: list[pd.DataFrame] = []
        self._cases: tuple[list[Case], ...] = ([], [], [])

    @property
    def cases(self) -> list[Case]:
        return [case for kind in self._cases for case in kind][:MOST_CASES]

    def record(self, batch: Batch, actual: np.ndarray) -> None:
        """`actual` holds class codes, below 0 for no label."""
        predicted, labelled = batch.outcomes.predicted, actual >= 0
        wrong = labelled & (predicted != actual)
        _fill_up(self.first_predictions, batch, np.arange(len(predicted)))
        _fill_up(self.first_unlabelled, batch, np.flatnonzero(~labelled))
        answered = predicted[predicted != NO_CLASS]
        self.predicted_counts += np.bincount(answered, minlength=len(self.predicted_counts))
        if labelled.any():
            self.copies.add(
                labelled & batch.gather([part.has_copy() for part in batch.parts]), wrong
            )
        if batch.in_learned_groups is not None:
            self.in_shared_groups.add(labelled & batch.answered(batch.in_learned_groups), wrong)
        room = MOST_CASES
        for cases, kind in zip(self._cases, (wrong, ~labelled, labelled & ~wrong), strict=True):
            rows = np.flatnonzero(kind)[: max(0, room - len(cases))]
            cases += _cases(batch, rows, labelled, wrong, self.n_queries)
            room -= len(cases)
        self.n_queries += len(predicted)


def _fill_up(pieces: list[pd.DataFrame], batch: Batch, rows: np.ndarray) -> None:
    """Add these rows' predictions while there is room. The first piece may be empty."""
    rows = rows[: MOST_FIRST_PREDICTIONS - sum(map(len, pieces))]
    if len(rows) or not pieces:
        pieces.append(batch.predictions.iloc[rows].reset_index(drop=True))
        pieces[-1].insert(0, "query_id", batch.ids[rows])


def _cases(
    batch: Batch, rows: np.ndarray, labelled: np.ndarray, wrong: np.ndarray, n_before: int
) -> list[Case]:
    """Gather the neighbours and the reasons for these rows of the batch's predictions."""
    if len(rows) == 0:
        return []
    cases: dict[int, Case] = {}
    neighbors = dict(
        zip(rows.tolist(), batch.neighbors_of_each(batch.positions[rows]), strict=True)
    )
    for part, some in batch.locate(batch.positions[rows]):
        schema, queries = part.fitted.training.schema, part.queries.take(some)
        explanation = part.explanation(some)
        table = explanation_table(schema, queries, explanation)
        reasons = list(map(Reason, *(table[name].tolist() for name in Reason._fields), strict=True))
        classes, width = schema.classes.values, len(schema.names)
        for at, position in enumerate(queries.positions):
            row = int(np.searchsorted(batch.positions, position))
            predicted, runner_up = batch.outcomes.predicted[row], explanation.runner_up[at]
            cases[row] = Case(
                position=n_before + row,
                query_id=batch.ids[row],
                actual=batch.predictions["actual"].iloc[row] if labelled[row] else None,
                predicted=None if predicted == NO_CLASS else classes[predicted],
                runner_up=None if NO_CLASS in (runner_up, predicted) else classes[runner_up],
                is_mistake=bool(wrong[row]),
                vote_share=float(batch.outcomes.vote_share[row]),
                vote_tied=bool(batch.outcomes.vote_tied[row]),
                reason=batch.predictions["reason"].iloc[row] if predicted == NO_CLASS else None,
                neighbors=neighbors[row],
                reasons=reasons[at * width : (at + 1) * width],
            )
    return [cases[row] for row in rows.tolist()]
