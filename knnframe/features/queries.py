"""Rows to classify, as arrays, and what is odd about them."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import counted, listed, quoted
from knnframe.features.columns import brief
from knnframe.features.frames import as_query_frame, ids_of, require_column, with_ordinary_types
from knnframe.features.training import Training

_MOST_NOTICES = 5


@dataclass(frozen=True, eq=False)
class Queries:
    """Some rows of a frame, encoded as the training rows are."""

    frame: pd.DataFrame
    positions: np.ndarray  # (m,) where these rows stand in it
    values: np.ndarray  # (m, features), NaN where missing
    is_complete: bool
    id_column: Hashable | None
    leave_out: np.ndarray | None = None  # (m,) in leave-one-out, the training row that each is

    @classmethod
    def from_training(cls, training: Training, rows: np.ndarray | None = None) -> Queries:
        """Training rows as queries: these, or all."""
        whole = cls(
            training.frame,
            training.positions,
            training.values,
            training.is_complete,
            training.schema.id,
        )
        return whole if rows is None else whole.take(rows)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Queries:
        return replace(
            self,
            positions=self.positions[rows],
            values=self.values.take(rows, axis=0),
            leave_out=None if self.leave_out is None else self.leave_out[rows],
        )

    @property
    def index(self) -> pd.Index:
        is_whole = len(self) == len(self.frame) and (
            len(self) < 2 or bool((np.diff(self.positions) > 0).all())
        )
        return self.frame.index if is_whole else self.frame.index[self.positions]

    @cached_property
    def ids(self) -> pd.Index:
        """What the rows of the whole frame are called."""
        return ids_of(self.frame, self.id_column)

    @cached_property
    def n_missing(self) -> np.ndarray:
        if self.is_complete:
            return np.zeros(len(self), np.int64)
        return np.isnan(self.values).sum(axis=1)

    @property
    def is_empty(self) -> np.ndarray:
        """Which queries have no value at all."""
        return self.n_missing == self.values.shape[1]


@dataclass
class Oddities:
    """Counts of unseen categories and far-off values, which add up over batches of queries."""

    counts: Counter[tuple[str, Hashable]] = field(default_factory=Counter)
    examples: dict[tuple[str, Hashable], Any] = field(default_factory=dict)

    def note(self, kind: str, name: Hashable, count: int, example: str) -> None:
        self.counts[kind, name] += count
        self.examples.setdefault((kind, name), example)

    def notices(self) -> list[str]:
        found = sorted(self.counts.items(), key=lambda item: (-item[1], str(item[0])))
        said = [
            f"Column {quoted(name)}: {counted(count, 'query has', 'queries have')} "
            f"{kind}, such as {self.examples[kind, name]}"
            for (kind, name), count in found[:_MOST_NOTICES]
        ]
        if rest := [name for (_, name), _ in found[_MOST_NOTICES:]]:
            said.append(f"Unseen categories or far-off values also occur in {listed(rest)}.")
        return said


def read_queries(data: Any, training: Training, oddities: Oddities, threads: int | None) -> Queries:
    """Encode queries in any accepted form, noting in `oddities` what training never saw."""
    schema = training.schema
    frame = as_query_frame(data, schema.axis)
    if schema.n_levels.any() or schema.id is not None:
        frame = with_ordinary_types(frame)
    values, low, high = schema.encode(frame, threads)
    queries = Queries(frame, np.arange(len(frame)), values, True, schema.id)
    least, greatest = training.extremes
    # NaN fails both comparisons, so a column with a missing value is looked at too.
    unusual = np.flatnonzero(~((low >= least) & (high <= greatest)))
    if len(unusual) == 0 or len(frame) == 0:
        return queries
    for at in unusual[schema.n_levels[unusual] > 0].tolist():
        _note_unseen(queries, at, training, oddities)
    _note_far_off(values, unusual[schema.n_levels[unusual] == 0], training, oddities)
    return Queries(frame, queries.positions, values, not np.isnan(values.min()), schema.id)


def _note_unseen(queries: Queries, at: int, training: Training, oddities: Oddities) -> None:
    name, column = training.schema.names[at], queries.values[:, at]
    unseen = np.flatnonzero(column == -1)
    if len(unseen) == 0:
        return
    effect = "It differs from every training row."
    if not training.schema.categorical[at]:
        column[unseen] = np.floor(training.median(at)) + 0.5
        effect += " Having no place in the order, it stands half a step above the median."
    example = quoted(queries.frame[require_column(queries.frame, name)].iloc[unseen[0]])
    oddities.note("a category not seen in training", name, len(unseen), f"{example}. {effect}")


def _note_far_off(
    values: np.ndarray, columns: np.ndarray, training: Training, oddities: Oddities
) -> None:
    least, greatest = training.extremes
    for at in columns[greatest[columns] > least[columns]].tolist():
        low, high, column = least[at], greatest[at], values[:, at]
        span = high - low
        far = (column < low - 2 * span) | (column > high + 2 * span)
        if low > span / 20:
            # Kilograms against grams land near zero, which is less than one range away.
            far |= (column > 0) & (column < low / 100)
        if far.any():
            kind = training.schema.columns[at]
            seen, start, end = (brief(kind.shown(v)) for v in (column[far.argmax()], low, high))
            example = f"{seen} against {start} to {end}. Check that the units are the same."
            oddities.note("a value far outside the training range", kind.name, far.sum(), example)
