"""A worker's share of the training rows, and the search of it.

A search names a row by one number, its position in the table times the number of classes plus
its class. That keeps the rows' order for the merge, and a vote then needs nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from knnframe.classifier.fitted import Fitted
from knnframe.dask.heap import reusing_memory
from knnframe.search import TIE, Index, Neighborhoods, merge


@dataclass(frozen=True, eq=False)
class Shard:
    """Labelled rows of neighbouring partitions, encoded."""

    positions: np.ndarray  # (n,) in the whole table, ascending
    values: np.ndarray  # (n, features), NaN where missing
    labels: np.ndarray  # (n,) class codes
    _indexes: dict[str, Index] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.positions, self.values, self.labels)

    def __sizeof__(self) -> int:
        # Dask moves shards to disk by this figure, so it allows for the index that a search adds.
        return self.values.nbytes * 3 // 2 + 24 * len(self)

    def take(self, rows: np.ndarray) -> Shard:
        return Shard(self.positions[rows], self.values[rows], self.labels[rows])

    def index(self, fitted: Fitted, name: str) -> Index:
        """The rows as `fitted` places them, kept under `name` while the shard is in memory."""
        if name not in self._indexes:
            has_gaps = not fitted.training.is_complete and np.isnan(self.values).any()
            rows = fitted.training.fill(self.values) if has_gaps else self.values
            index = Index(fitted.geometry.coordinates(rows), fitted.geometry.distance, self.labels)
            self._indexes.setdefault(name, index)
        return self._indexes[name]


def join(shards: Sequence[Shard]) -> Shard:
    if len(shards) == 1:
        return shards[0]
    columns = zip(*((each.positions, each.values, each.labels) for each in shards), strict=True)
    positions, values, labels = map(np.concatenate, columns)
    return Shard(positions, values, labels)


@reusing_memory()
def search(
    shard: Shard, fitted: Fitted, points: np.ndarray, name: str, by_row: bool
) -> Neighborhoods:
    """The shard's nearest rows. With `by_row` tied rows are listed one by one."""
    index = shard.index(fitted, name)
    if by_row:
        index = _one_by_one(index, slice(None))
    hoods = index.search(points, min(fitted.choice.k, len(shard)), threads=1)
    n_classes = len(fitted.training.schema.classes)

    def coded(rows: np.ndarray) -> np.ndarray:
        return shard.positions.take(rows) * n_classes + shard.labels.take(rows)

    return hoods._replace(rows=coded(hoods.rows), extra_row=coded(hoods.extra_row))


@reusing_memory()
def merged(parts: Sequence[Neighborhoods], k: int) -> Neighborhoods:
    """Merge the searches of neighbouring shards, which may hold fewer than k rows between them."""
    if len(parts) == 1:
        return parts[0]
    # A sort settles a query without ties at its k-th distance, many times faster than `merge`.
    distances = np.hstack([part.distances for part in parts])
    k, order = min(k, distances.shape[1]), np.argsort(distances, axis=1, kind="stable")[:, : k + 1]
    order += np.arange(len(order))[:, None] * distances.shape[1]
    rows, distances = np.hstack([part.rows for part in parts]).take(order), distances.take(order)
    kth = distances[:, k - 1].copy()
    around = distances[:, max(k - 2, 0) :] - kth[:, None]
    is_tied = np.count_nonzero(np.abs(around) <= 2 * TIE * kth[:, None], axis=1) > 1
    for part in parts:
        is_tied[part.extra_query] = True
    rows, distances, tied = rows[:, :k].copy(), distances[:, :k].copy(), np.flatnonzero(is_tied)
    if not len(tied):
        return Neighborhoods(rows, distances, kth, *parts[0][3:])
    settled = merge([part.take(tied) for part in parts], k)
    rows[tied], distances[tied], kth[tied] = settled[:3]
    return Neighborhoods(rows, distances, kth, tied[settled.extra_query], *settled[4:])


def on_shard(fitted: Fitted, shard: Shard) -> Fitted:
    """A plain classifier on a shard that holds all the rows."""
    rows = {"subset": shard.positions, "values": shard.values, "labels": shard.labels}
    return replace(fitted, training=replace(fitted.training, **rows))  # type: ignore[arg-type]


def outsiders(
    shard: Shard, fitted: Fitted, points: np.ndarray, winner: np.ndarray, name: str, k: int
) -> np.ndarray:
    """The positions of each query's k nearest rows that are not of its winning class."""
    found = [shard.positions[:0]]
    for label in np.unique(winner[winner >= 0]):
        if len(rows := np.flatnonzero(shard.labels != label)):
            index = _one_by_one(shard.index(fitted, name), rows)
            hoods = index.search(points[winner == label], min(k, len(rows)), threads=1)
            found.append(shard.positions[rows[np.append(hoods.rows, hoods.extra_row)]])
    return np.concatenate(found)


def _one_by_one(index: Index, rows: np.ndarray | slice) -> Index:
    points = index.rows[rows]
    return Index(points, index.distance, np.arange(len(points), dtype=np.int32))
