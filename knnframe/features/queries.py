"""Rows to classify, as arrays, and what is odd about them."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import counted, listed, quoted
from knnframe.features.encoders.base import Oddity, Reference
from knnframe.features.encoders.numbers import LEAST_TO_MOVE
from knnframe.features.frames import as_query_frame, ids_of, with_ordinary_types
from knnframe.features.training import Training

_MOST_NOTICES = 5


@dataclass(frozen=True, eq=False)
class Queries:
    """Some rows of a frame, encoded as the training rows are."""

    frame: pd.DataFrame
    positions: np.ndarray  # (m,) where these rows stand in it
    values: np.ndarray  # (m, encoded columns), NaN where missing
    is_complete: bool
    id_column: Hashable | None
    leave_out: np.ndarray | None = None  # (m,) in leave-one-out, the training row that each is
    starts: np.ndarray | None = None  # each feature's first column; None if each has only one

    @classmethod
    def from_training(cls, training: Training, rows: np.ndarray | None = None) -> Queries:
        """Training rows as queries: these, or all."""
        whole = cls(
            training.frame,
            training.positions,
            training.values,
            training.is_complete,
            training.schema.id,
            starts=training.schema.starts,
        )
        return whole if rows is None else whole.take(rows)

    @classmethod
    def leaving_out(cls, training: Training) -> Queries:
        """Every training row as a query that is not its own neighbour."""
        return replace(cls.from_training(training), leave_out=np.arange(len(training)))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Queries:
        return replace(
            self,
            positions=self.positions[rows],
            values=self.values.take(rows, axis=0),
            leave_out=None if self.leave_out is None else self.leave_out[rows],
        )

    def ids_may_repeat(self, has_later_batch: bool) -> bool:
        """A table cannot gain columns midway, and a later batch may repeat any id."""
        return (
            has_later_batch and not isinstance(self.ids, pd.RangeIndex)
        ) or not self.ids.is_unique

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
        is_missing = np.isnan(self.values)
        return (is_missing if self.starts is None else is_missing[:, self.starts]).sum(axis=1)

    @property
    def is_empty(self) -> np.ndarray:
        """Which queries have no value at all."""
        return self.n_missing == (self.values.shape[1] if self.starts is None else len(self.starts))


@dataclass
class Oddities:
    """Counts of unseen categories and far-off values, which add up over batches of queries."""

    counts: Counter[tuple[str, Hashable]] = field(default_factory=Counter)
    examples: dict[tuple[str, Hashable], Any] = field(default_factory=dict)

    def note(self, name: Hashable, oddity: Oddity) -> None:
        self.counts[oddity.kind, name] += oddity.n_queries
        self.examples.setdefault((oddity.kind, name), oddity.example)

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
    frame = as_query_frame(data, schema.axis, schema.list_names)
    if schema.id is not None or not schema.is_plain:
        frame = with_ordinary_types(frame)
    values, low, high = schema.encode(frame, threads)
    queries = Queries(frame, np.arange(len(frame)), values, True, schema.id, starts=schema.starts)
    least, greatest = training.extremes
    # NaN fails both comparisons, so a column with a missing value is looked at too.
    is_usual = (low >= least) & (high <= greatest)
    if len(frame) >= LEAST_TO_MOVE:
        is_usual &= (high >= greatest / 20) | (high == low)
    if is_usual.all() or len(frame) == 0:
        return queries
    for feature in np.flatnonzero(~is_usual[schema.starts]).tolist():
        encoder, at = schema.columns[feature], int(schema.starts[feature])
        column = schema.column(frame, encoder.sources[0])
        if oddity := encoder.review(values[:, at], _reference(training, at), column):
            oddities.note(encoder.name, oddity)
    return replace(queries, is_complete=not np.isnan(low).any())


def _reference(training: Training, at: int) -> Reference:
    return Reference(
        training.extremes[0][at],
        training.extremes[1][at],
        lambda: training.median(at),
        lambda: (training.moments[0][at], training.moments[1][at]),
    )
