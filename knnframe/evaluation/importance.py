"""Which columns matter: how much worse held-out rows fare when one column is shuffled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from knnframe.classifier.answers import Answerer, Answers
from knnframe.classifier.decision import costs_of
from knnframe.classifier.fitted import Fitted
from knnframe.evaluation.protocols import learns
from knnframe.evaluation.ranking import squared_errors
from knnframe.features import Queries, Training
from knnframe.features.fingerprints import fingerprints, lowest, scramble
from knnframe.settings import Settings
from knnframe.threads import spans

#: All the features together get this many queries, or one for every few scored rows.
_QUERIES, _SCORED_A_QUERY = 4000, 10
#: Where folds take time to learn, this many queries are hardly felt.
_QUERIES_BESIDE_LEARNING = 25_000
_FEWEST_ROWS, _MOST_ROWS, _MOST_FOLDS = 20, 4000, 100
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled rows that one classifier did not learn from, in an order that rests on content."""

    classifier: Callable[[], Fitted]
    keys: np.ndarray
    values: np.ndarray
    actual: np.ndarray
    leave_out: np.ndarray | None = None

    def first(self, most: int) -> HeldOut:
        rows = lowest(self.keys, most)
        leave_out = None if self.leave_out is None else self.leave_out[rows]
        return HeldOut(
            self.classifier, self.keys[rows], self.values[rows], self.actual[rows], leave_out
        )


def fold_sample(part: Answers, training: Training) -> HeldOut:
    """Some of the training rows that a fold held out."""
    rows, queries = training.positions.searchsorted(part.queries.positions), part.queries
    keys, actual = scramble(training.keys[rows]), training.labels[rows]
    return HeldOut(part.classifier, keys, queries.values, actual, queries.leave_out).first(
        _MOST_ROWS
    )


def extended(
    earlier: list[HeldOut], fitted: Fitted, values: np.ndarray, actual: np.ndarray
) -> HeldOut:
    """A sample of a test table, from that of its earlier batches and a further one."""
    keys = scramble(fingerprints(values, fitted.training.column_order) + actual.astype(np.uint64))
    more = HeldOut(partial(replace, fitted), keys, values, actual).first(_MOST_ROWS)
    fields = zip(*((each.keys, each.values, each.actual) for each in [*earlier, more]), strict=True)
    return HeldOut(more.classifier, *map(np.concatenate, fields)).first(_MOST_ROWS)


def affordable_queries(n_scored: int, settings: Settings) -> int:
    """How many queries add no more than a third to a report's time."""
    return max(
        _QUERIES_BESIDE_LEARNING if learns(settings) else _QUERIES, n_scored // _SCORED_A_QUERY
    )


def importance(
    samples: list[HeldOut], training: Training, costs: np.ndarray, n_queries: int, answer: Answerer
) -> pd.DataFrame:
    """`error_increase` and `brier_increase` by feature. A row counts its class's cost."""
    names = training.schema.names
    room = max(_FEWEST_ROWS, min(n_queries // len(names), _MOST_ROWS))
    chosen = []
    for sample in sorted(samples, key=lambda each: each.keys[0])[:_MOST_FOLDS]:
        if room > 0:
            chosen.append(sample.first(room))
            room -= len(sample.keys)
    # The rows stand in a random order, so each takes its new value from the one before.
    donors = np.roll(np.concatenate([sample.values for sample in chosen]), 1, axis=0)
    increases, total = np.zeros((len(names), 2)), 0.0
    for sample in chosen:
        own, donors = np.split(donors, [len(sample.keys)])
        weights = costs_of(sample.actual, costs)
        increases += _increases(sample, own, weights, answer)
        total += weights.sum()
    index = pd.Index(names, name="feature", tupleize_cols=False)
    table = pd.DataFrame(increases / total, index, ["error_increase", "brier_increase"])
    # The error rate moves in steps, and hardly at all for a rare class.
    return table.sort_values("brier_increase", ascending=False, kind="stable")


def _increases(
    sample: HeldOut, donors: np.ndarray, weights: np.ndarray, answer: Answerer
) -> np.ndarray:
    """The weighted sums of the changes in both losses, (features, 2)."""
    fitted = replace(sample.classifier())
    schema, own = fitted.training.schema, sample.values

    def losses(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        leave_out = None if sample.leave_out is None else sample.leave_out[rows]
        queries = Queries(pd.DataFrame(), np.arange(len(rows)), values, False, None, leave_out)
        votes, actual = answer(fitted, queries, with_shares=True).votes, sample.actual[rows]
        return np.column_stack([votes.winner != actual, squared_errors(actual, votes.shares)])

    differs = (own != donors) & ~(np.isnan(own) & np.isnan(donors))
    row, feature = np.nonzero(fitted.geometry.by_feature(np.logical_or, differs))
    # The rows as they are come first, under a feature that does not exist.
    row, feature = np.append(np.arange(len(own)), row), np.append(np.full(len(own), -1), feature)
    pieces = spans(len(row), _CELLS_AT_ONCE // max(own.shape[1], len(schema.classes)))
    found = np.concatenate(
        [
            losses(
                np.where(schema.origins == feature[at, None], donors[row[at]], own[row[at]]),
                row[at],
            )
            for at in pieces
        ]
    )
    sums = np.zeros((len(schema.names), 2))
    np.add.at(sums, feature, (found - found[row]) * weights[row, None])
    return sums
