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

    rows: pd.DataFrame  # by ascending position in the table: `label`, and any `group` as a hash
    values: np.ndarray  # (rows, encoded columns), NaN where missing
    _finders: list[Finder] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.rows, self.values)

    def __sizeof__(self) -> int:
        # Dask moves shards to disk by this figure, so it allows for the index that a search adds.
        return self.values.nbytes * 3 // 2 + 32 * len(self.rows)

    def as_training(self, summary: Training) -> Training:
        """These rows, with the statistics of the whole table."""
        positions, labels = np.array(self.rows.index), np.array(self.rows["label"])
        known = dict(summary.known)
        return replace(summary, subset=positions, values=self.values, labels=labels, known=known)

    def finder(self, fitted: Fitted) -> Finder:
        """The search of these rows for their one model, kept while the shard is in memory."""
        if not self._finders:
            self._finders.append(on_shard(fitted, self).finder)
        return self._finders[0]

    def at(self, wanted: np.ndarray) -> Shard:
        """Those of the rows at these ascending positions that lie here."""
        positions = self.rows.index.to_numpy()
        first, last = np.searchsorted(wanted, [positions[0], positions[-1] + 1])
        rows = np.searchsorted(positions, wanted[first:last])
        return Shard(self.rows.take(rows), self.values[rows])


def join(shards: Sequence[Shard]) -> Shard:
    if len(shards) == 1:
        return shards[0]
    rows = pd.concat([each.rows for each in shards])
    return Shard(rows, np.concatenate([each.values for each in shards]))


def on_shard(fitted: Fitted, shard: Shard) -> Fitted:
    """The classifier with only this shard's rows."""
    return replace(fitted, training=shard.as_training(fitted.training))


def search(shard: Shard, fitted: Fitted, queries: Queries, by_row: bool) -> Neighborhoods:
    """The shard's nearest rows, by their positions in the table."""
    finder = shard.finder(fitted)
    found = finder.search(queries, min(fitted.choice.k, len(shard.rows)), by_row=by_row)
    return renumbered(found, finder.training.positions.take)


def rivals(
    shard: Shard, fitted: Fitted, queries: Queries, winner: np.ndarray, k: int
) -> np.ndarray:
    """The positions of each query's k nearest rows that are not of its winning class."""
    found = [np.empty(0, np.int64)]
    for label in np.unique(winner[winner >= 0]):
        if len(others := shard.rows.index[shard.rows["label"] != label].to_numpy()):
            finder = on_shard(fitted, shard.at(others)).finder
            asked = queries.take(np.flatnonzero(winner == label))
            nearest = finder.search(asked, min(k, len(others)), by_row=True)
            found.append(others[np.append(nearest.rows, nearest.extra_row)])
    return np.concatenate(found)
