"""A worker's share of the training rows, and the search of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.finder import Finder, renumbered
from knnframe.classifier.fitted import Fitted
from knnframe.features import Queries, Training
from knnframe.search import Neighborhoods


@dataclass(frozen=True, eq=False)
class Shard:
    """Labelled rows of neighbouring partitions, encoded."""

    positions: np.ndarray  # (n,) in the whole table, ascending
    values: np.ndarray  # (n, encoded columns), NaN where missing
    labels: np.ndarray  # (n,) class codes
    _finders: list[Finder] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.positions, self.values, self.labels)

    def __sizeof__(self) -> int:
        # Dask moves shards to disk by this figure, so it allows for the index that a search adds.
        return self.values.nbytes * 3 // 2 + 24 * len(self)

    def as_training(self, summary: Training) -> Training:
        """These rows, with the statistics of the whole table."""
        known = dict(summary.known)
        return replace(
            summary, subset=self.positions, values=self.values, labels=self.labels, known=known
        )

    def finder(self, fitted: Fitted) -> Finder:
        """The search of these rows for their one model, kept while the shard is in memory."""
        if not self._finders:
            self._finders.append(on_shard(fitted, self).finder)
        return self._finders[0]

    def at(self, wanted: np.ndarray) -> Shard:
        """Those of the rows at these ascending positions that lie here."""
        first, last = np.searchsorted(wanted, [self.positions[0], self.positions[-1] + 1])
        rows = np.searchsorted(self.positions, wanted[first:last])
        return Shard(self.positions[rows], self.values[rows], self.labels[rows])

    def labels_at(self, wanted: np.ndarray) -> pd.Series:
        some = self.at(wanted)
        return pd.Series(some.labels, some.positions)


def join(shards: Sequence[Shard]) -> Shard:
    if len(shards) == 1:
        return shards[0]
    columns = zip(*((each.positions, each.values, each.labels) for each in shards), strict=True)
    positions, values, labels = map(np.concatenate, columns)
    return Shard(positions, values, labels)


def on_shard(fitted: Fitted, shard: Shard) -> Fitted:
    """The classifier with only this shard's rows."""
    return replace(fitted, training=shard.as_training(fitted.training))


def search(shard: Shard, fitted: Fitted, queries: Queries, by_row: bool) -> Neighborhoods:
    """The shard's nearest rows, by their positions in the table."""
    found = shard.finder(fitted).search(queries, min(fitted.choice.k, len(shard)), by_row=by_row)
    return renumbered(found, shard.positions.take)


def rivals(
    shard: Shard, fitted: Fitted, queries: Queries, winner: np.ndarray, k: int
) -> np.ndarray:
    """The positions of each query's k nearest rows that are not of its winning class."""
    found = [shard.positions[:0]]
    for label in np.unique(winner[winner >= 0]):
        if len(others := shard.positions[shard.labels != label]):
            finder = on_shard(fitted, shard.at(others)).finder
            asked = queries.take(np.flatnonzero(winner == label))
            nearest = finder.search(asked, min(k, len(others)), by_row=True)
            found.append(others[np.append(nearest.rows, nearest.extra_row)])
    return np.concatenate(found)
