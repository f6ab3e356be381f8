"""Stand-ins for `Training` that hold few rows or none, and answer for all of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask import sampling, totals
from knnframe.dask.shards import Shard, join
from knnframe.dask.tasks import compute, joined, later, reduced, shared
from knnframe.errors import KnnframeError
from knnframe.features import Schema, Training
from knnframe.features.fingerprints import fingerprints
from knnframe.features.frames import ids_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Excerpt(Training):
    """Some rows of a partitioned table, with the statistics of the whole."""

    totals: totals.Totals
    numbers: np.ndarray | None = None  # where the rows of `frame` stand in the table
    whole: Partitioned | None = None  # only the client can reach it

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return self.totals.class_sizes

    @property
    def n_missing(self) -> np.ndarray:
        return self.totals.n_missing

    @cached_property
    def is_complete(self) -> bool:
        return not self.n_missing.any()

    def median(self, at: int) -> float:
        return float(self.totals.medians[at])

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.fmin(self.totals.low, self._fills), np.fmax(self.totals.high, self._fills)

    @cached_property
    def _fills(self) -> np.ndarray:
        """Each column's fill, or its least value if it needs none."""
        return self.fill(np.where(self.n_missing > 0, np.nan, self.totals.low)[None])[0]

    def row_numbers(self, positions: np.ndarray) -> np.ndarray:
        assert self.numbers is not None
        return self.numbers[positions]

    def has_copy_of(self, values: np.ndarray) -> np.ndarray:
        assert self.whole is not None
        return self.whole.has_copy_of(values)


@dataclass(frozen=True, eq=False)
class Partitions:
    """The user's table, as it lies on the workers."""

    frames: list[Delayed]
    starts: np.ndarray  # (frames + 1,) each frame's first position, and the table's length

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def rows(self, numbers: Delayed, columns: Sequence[Hashable]) -> Delayed:
        """Fetch some columns of the rows at these ascending positions."""
        pieces = [
            later(_rows, frame, numbers, start=start, columns=list(dict.fromkeys(columns)))
            for frame, start in zip(self.frames, self.starts, strict=False)
        ]
        return reduced(joined, pieces)


def _rows(
    frame: pd.DataFrame, numbers: np.ndarray, start: int, columns: list[Hashable]
) -> pd.DataFrame:
    first, last = np.searchsorted(numbers, [start, start + len(frame)])
    return frame.loc[:, columns].take(numbers[first:last] - start)


@dataclass(frozen=True, eq=False, kw_only=True)
class Partitioned(Excerpt):
    """All the labelled rows, on the workers. `frame` is one made-up row with a value from each
    column, the arrays are empty, and a row is called by its position in the table.
    """

    table: Partitions
    shards: list[Delayed]

    @classmethod
    def of(
        cls, schema: Schema, glimpse: pd.DataFrame, table: Partitions, shards: list[Delayed]
    ) -> Partitioned:
        counted, sizes = totals.count(shards, schema)
        return cls(
            schema,
            glimpse,
            np.empty(0, np.int64),
            np.empty((0, len(schema.columns))),
            np.empty(0, np.int32),
            totals=counted,
            table=table,
            shards=[shard for shard, size in zip(shards, sizes, strict=True) if size],
        )

    def __len__(self) -> int:
        return int(self.class_sizes.sum())

    def __reduce__(self) -> NoReturn:
        raise KnnframeError(
            "This model's rows lie on the cluster, so it cannot be pickled or used inside a task. "
            "Pass a Dask DataFrame to its methods, or keep the table and the settings."
        )

    @property
    def n_unlabelled(self) -> int:
        return int(self.table.starts[-1]) - len(self)

    @cached_property
    def summary(self) -> Excerpt:
        """What a task needs to know: everything but the rows."""
        rows = self.positions, self.values, self.labels
        return Excerpt(self.schema, self.frame.iloc[:0].copy(), *rows, totals=self.totals)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return totals.moments(self.shards, self._fills, self.extremes)

    @cached_property
    def ids_are_unique(self) -> bool:
        hashes = [later(_id_hashes, frame, column=self.schema.id) for frame in self.table.frames]
        return sampling.are_distinct(hashes)

    @cached_property
    def column_order(self) -> np.ndarray:
        return sampling.column_order(self.shards, [str(name) for name in self.schema.names])

    def sample(self, most: int, salt: int = 0) -> np.ndarray:
        return sampling.sample(self._keys, most, salt)

    def take(self, rows: np.ndarray) -> Training:
        """Bring the rows at these positions to the client, as a training set of their own."""
        wanted, order = shared(np.sort(rows)), rows.argsort().argsort()
        pieces = [later(_take, shard, wanted) for shard in self.shards]
        found = [later(_where, part, wanted, by="position") for part in self._keys]
        taken, keys = compute([later(join, pieces), later(joined, found)])
        known = {
            "keys": keys.sort_values("position")["key"].to_numpy()[order],
            "column_order": self.column_order,
        }
        values, labels = taken.values[order], taken.labels[order]
        return Training(self.schema, self.summary.frame, rows, values, labels, None, known)

    def has_copy_of(self, values: np.ndarray) -> np.ndarray:
        hashes = fingerprints(values, self.column_order)
        wanted = shared(hashes)
        found = compute([later(_where, points, wanted, by="key") for points in self._points])
        return pd.Index(hashes).isin(joined(found)["key"])

    @cached_property
    def _points(self) -> list[Delayed]:
        return sampling.points(self.shards, self.column_order)

    @cached_property
    def _keys(self) -> list[Delayed]:
        return sampling.keys(self._points, len(self.class_sizes))


def _id_hashes(frame: pd.DataFrame, column: Hashable | None) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(ids_of(frame, column), categorize=False)
    return pd.DataFrame({"key": hashes.to_numpy()})


def _take(shard: Shard, wanted: np.ndarray) -> Shard:
    rows = np.minimum(np.searchsorted(shard.positions, wanted), len(shard) - 1)
    return shard.take(rows[shard.positions[rows] == wanted])


def _where(hashes: pd.DataFrame, wanted: np.ndarray, by: str) -> pd.DataFrame:
    return hashes[hashes[by].isin(wanted)].drop_duplicates(by)
