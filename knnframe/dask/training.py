"""Training rows that lie on the workers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask import hashes
from knnframe.dask.medians import medians
from knnframe.dask.shards import Shard, join
from knnframe.dask.tasks import compute, joined, later, mapped, reduced, shared, total
from knnframe.errors import KnnframeError
from knnframe.features import Levels, Schema, Training
from knnframe.features.fingerprints import column_sums, fingerprints
from knnframe.features.grouping import group_codes
from knnframe.features.training import Moments


@dataclass(frozen=True, eq=False)
class Partitions:
    """The user's table, as it lies on the workers."""

    frames: list[Delayed]
    starts: np.ndarray  # (frames + 1,) each frame's first position, and the table's length

    def rows(self, positions: Delayed, columns: Any = slice(None)) -> Delayed:
        """Fetch the rows at these ascending positions; all their columns, or some."""
        pieces = [
            later(_rows, frame, positions, start=start, columns=columns)
            for frame, start in zip(self.frames, self.starts, strict=False)
        ]
        return reduced(joined, pieces)


@dataclass(frozen=True, eq=False, kw_only=True)
class Partitioned(Training):
    """Says where the rows are, and fetches some. Their statistics are `known` from reductions.

    `frame` is one made-up row with a value from each column, the arrays are empty, and a row is
    called by its position in the table.
    """

    table: Partitions
    shards: list[Delayed]

    @classmethod
    def of(
        cls, schema: Schema, glimpse: pd.DataFrame, table: Partitions, shards: list[Delayed]
    ) -> Self:
        totals = compute(mapped(_totals, shards, n_classes=len(schema.classes)))
        sizes, n_missing, lows, highs = map(np.array, zip(*totals, strict=True))
        n_missing = n_missing.sum(axis=0)
        middles = medians(shards, np.where(schema.categorical, 0, sizes.sum() - n_missing))
        known: dict[Any, Any] = {("median", at): float(each) for at, each in enumerate(middles)}
        known |= {
            "class_sizes": sizes.sum(axis=0),
            "n_missing": n_missing,
            "is_complete": not n_missing.any(),
            "n_unlabelled": int(table.starts[-1] - sizes.sum()),
        }
        no_rows = np.empty(0, np.int64), np.empty((0, len(n_missing))), np.empty(0, np.int32)
        shards = [shard for shard, size in zip(shards, sizes, strict=True) if size.any()]
        training = cls(schema, glimpse, *no_rows, known=known, table=table, shards=shards)
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        [fills] = training.fill(np.where(n_missing > 0, np.nan, low)[None])
        known["extremes"] = np.fmin(low, fills), np.fmax(high, fills)
        # The workers need these to judge queries, and cannot ask for them.
        _ = training.moments
        return training

    def __len__(self) -> int:
        return int(self.class_sizes.sum())

    def __reduce__(self) -> NoReturn:
        self.stripped(None)

    def stripped(self, keep: object) -> NoReturn:
        raise KnnframeError(
            "This model's rows lie on the cluster, so it cannot be pickled or used inside a task. "
            "Pass a Dask DataFrame to its methods, or keep the table and the settings."
        )

    @property
    def npartitions(self) -> int:
        return len(self.table.frames)

    @property
    def summary(self) -> Training:
        """What a task needs to know: everything but the rows."""
        frame, known = self.frame.iloc[:0].copy(), dict(self.known)
        rows = self.subset, self.values, self.labels
        return Training(self.schema, frame, *rows, known=known, finds_copies=self.finds_copies)

    def partial_moments(self) -> Iterator[Moments]:
        return chain.from_iterable(compute(mapped(_moments, self.shards, summary=self.summary)))

    def column_hashes(self) -> np.ndarray:
        return total(lambda shard: column_sums(shard.values), self.shards)

    @cached_property
    def ids_are_unique(self) -> bool:
        return hashes.ids_are_unique(self.table.frames, self.schema.id)

    def sample(self, most: int) -> np.ndarray:
        return hashes.sample(self._keys, most)

    def rows_at(self, positions: Delayed) -> Delayed:
        """Fetch the encoded rows at these ascending positions, as one shard."""
        return later(join, mapped(Shard.at, self.shards, positions))

    def take(self, rows: np.ndarray) -> Training:
        """Bring the rows at these positions to the client, as a training set of their own."""
        wanted, order = shared(np.sort(rows)), rows.argsort().argsort()
        shard, keyed = compute([self.rows_at(wanted), hashes.rows_at(self._keys, wanted)])
        known = {"keys": keyed["key"].sort_index().to_numpy(), "column_order": self.column_order}
        known["rarest_class"] = self.rarest_class
        groups = None if self.schema.group is None else group_codes(shard.rows["group"])
        return replace(shard.as_training(self.summary), groups=groups, known=known).take(order)

    def has_copy_of(self, values: np.ndarray) -> np.ndarray:
        return hashes.are_among(fingerprints(values, self.column_order), self._points)

    def has_group(self, cells: pd.Series) -> np.ndarray:
        return total(_has_group, self.table.frames, shared(cells), schema=self.schema) > 0

    @cached_property
    def _points(self) -> list[Delayed]:
        return hashes.points(self.shards, self.column_order)

    @cached_property
    def _keys(self) -> list[Delayed]:
        return hashes.keys(self._points, len(self.class_sizes), self.schema.group is not None)


def _rows(frame: pd.DataFrame, positions: np.ndarray, start: int, columns: Any) -> pd.DataFrame:
    first, last = np.searchsorted(positions, [start, start + len(frame)])
    return frame.loc[:, columns].take(positions[first:last] - start)


def _totals(shard: Shard, n_classes: int) -> tuple[np.ndarray, ...]:
    return (
        np.bincount(shard.rows["label"], minlength=n_classes),
        np.count_nonzero(np.isnan(shard.values), axis=0),
        np.fmin.reduce(shard.values, initial=np.nan),
        np.fmax.reduce(shard.values, initial=np.nan),
    )


def _moments(shard: Shard, summary: Training) -> list[Moments]:
    return list(shard.as_training(summary).partial_moments())


def _has_group(frame: pd.DataFrame, cells: pd.Series, schema: Schema) -> np.ndarray:
    is_labelled = schema.classes.codes(frame[schema.label]) >= 0
    return Levels.of(frame[schema.group][is_labelled])[0].codes(cells) >= 0
