"""The hashes that one process gives its rows, for rows that lie in many frames.

Each frame has the rows' positions in the table as its index, and their hashes as `key`.
"""

from collections.abc import Hashable, Sequence

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask.shards import Shard
from knnframe.dask.tasks import compute, joined, later, mapped, persist, reduced, shared, total
from knnframe.features import fingerprints as hashing
from knnframe.features import grouping
from knnframe.features.frames import ids_of


def points(shards: Sequence[Delayed], order: np.ndarray) -> list[Delayed]:
    """`Training.points`, beside the columns of `Shard.rows`."""
    return persist(mapped(_points, shards, order=order))


def _points(shard: Shard, order: np.ndarray) -> pd.DataFrame:
    return shard.rows.assign(key=hashing.fingerprints(shard.values, order))


def keys(points: Sequence[Delayed], n_classes: int, has_groups: bool) -> list[Delayed]:
    """`Training.keys`."""
    classes = hashing.scramble(total(_class_sums, points, n_classes=n_classes))
    frames = mapped(_with_class, points, classes=classes)
    if has_groups:
        frames = mapped(_with_group, _shuffled(frames, "group"))
    return persist(mapped(_told_apart, _shuffled(frames, "key")))


def _class_sums(rows: pd.DataFrame, n_classes: int) -> np.ndarray:
    return hashing.raw_sums(rows["label"].to_numpy(), rows["key"].to_numpy(), n_classes)


def _with_class(rows: pd.DataFrame, classes: np.ndarray) -> pd.DataFrame:
    return rows.assign(key=hashing.scramble(rows["key"].to_numpy() + classes[rows["label"]]))


def _with_group(rows: pd.DataFrame) -> pd.DataFrame:
    keys, codes = rows["key"].to_numpy(), grouping.group_codes(rows["group"])
    sums = hashing.scramble(hashing.raw_sums(codes, keys, len(codes)))
    return rows.assign(key=hashing.scramble(keys + sums[codes]))


def _told_apart(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.sort_index()
    return rows.assign(key=hashing.told_apart(rows["key"].to_numpy()))


def _shuffled(frames: Sequence[Delayed], by: str) -> list[Delayed]:
    """Move the rows, so that those with one value of a column lie in one frame."""
    table = dd.from_delayed(frames, verify_meta=False)
    return table.shuffle(by, shuffle_method="tasks").to_delayed()


def sample(keys: Sequence[Delayed], most: int) -> np.ndarray:
    """`Training.sample`, as positions in the table."""
    drawn = reduced(_lowest, mapped(_draw, keys, most=most), most=most)
    return drawn.compute().index.to_numpy()


def _draw(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows.take(hashing.lowest(hashing.scramble(rows["key"].to_numpy()), most))


def _lowest(parts: list[pd.DataFrame], most: int) -> pd.DataFrame:
    return _draw(pd.concat(parts), most)


def rows_at(frames: Sequence[Delayed], positions: Delayed) -> Delayed:
    """The rows at these positions, in no order."""
    return later(joined, mapped(lambda rows, at: rows[rows.index.isin(at)], frames, positions))


def are_among(points: np.ndarray, frames: Sequence[Delayed]) -> np.ndarray:
    """Which of these few hashes some row has."""
    found = compute(mapped(_keys_among, frames, shared(points)))
    return pd.Index(points).isin(np.concatenate(found))


def _keys_among(rows: pd.DataFrame, wanted: np.ndarray) -> np.ndarray:
    return rows["key"][rows["key"].isin(wanted)].unique()


def count_groups(ids: Sequence[Delayed]) -> np.ndarray:
    """`grouping.count_groups`, of frames that have an id's hash as `group`, and `label`."""
    return total(_count_groups, _shuffled(ids, "group"))


def _count_groups(rows: pd.DataFrame) -> np.ndarray:
    return grouping.count_groups(rows["group"], rows["label"].to_numpy())


def ids_are_unique(frames: Sequence[Delayed], column: Hashable | None) -> bool:
    """Whether no id occurs twice, in one of the user's frames or in two."""
    ids = _shuffled(mapped(_id_hashes, frames, column=column), "key")
    return all(compute(mapped(lambda rows: rows["key"].is_unique, ids)))


def _id_hashes(frame: pd.DataFrame, column: Hashable | None) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(ids_of(frame, column), categorize=False)
    return pd.DataFrame({"key": hashes.to_numpy()})
