"""Row hashes and samples of partitioned rows: the very ones that one process gets."""

from collections.abc import Hashable, Sequence

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask.shards import Shard
from knnframe.dask.tasks import compute, joined, later, persist, reduced
from knnframe.features import fingerprints as hashing
from knnframe.features.frames import ids_of


def points(shards: Sequence[Delayed], order: np.ndarray) -> list[Delayed]:
    """`Training.points` as the column `key` of a frame a shard, with `position` and `label`."""
    return persist([later(_points, shard, order=order) for shard in shards])


def _points(shard: Shard, order: np.ndarray) -> pd.DataFrame:
    hashes = hashing.fingerprints(shard.values, order)
    return pd.DataFrame({"key": hashes, "position": shard.positions, "label": shard.labels})


def keys(points: Sequence[Delayed], n_classes: int) -> list[Delayed]:
    """`Training.keys`, as frames of `key` and `position`."""
    sums = compute([later(_class_sums, part, n_classes=n_classes) for part in points])
    classes = hashing.scramble(np.sum(sums, axis=0))
    alike = [later(_keys, part, classes=classes) for part in points]
    return persist([later(_told_apart, part) for part in _by_key(alike, position=np.int64)])


def _class_sums(points: pd.DataFrame, n_classes: int) -> np.ndarray:
    return hashing.raw_sums(points["label"].to_numpy(), points["key"].to_numpy(), n_classes)


def _keys(points: pd.DataFrame, classes: np.ndarray) -> pd.DataFrame:
    hashes = hashing.scramble(points["key"].to_numpy() + classes[points["label"]])
    return pd.DataFrame({"key": hashes, "position": points["position"]})


def _told_apart(keys: pd.DataFrame) -> pd.DataFrame:
    keys = keys.sort_values("position", ignore_index=True, kind="stable")
    return keys.assign(key=hashing.told_apart(keys["key"].to_numpy())) if len(keys) else keys


def _by_key(frames: Sequence[Delayed], **dtypes: type) -> list[Delayed]:
    """Shuffle the rows, so that those with the same `key` lie in one frame."""
    table = dd.from_delayed(frames, {"key": np.uint64, **dtypes}, verify_meta=False)
    return table.shuffle("key", ignore_index=True, shuffle_method="tasks").to_delayed()


def where(hashes: Sequence[Delayed], by: str, wanted: Delayed) -> Delayed:
    """A row for each `wanted` value of the column `by` that there is."""
    return later(joined, [later(_where, part, wanted, by=by) for part in hashes])


def _where(hashes: pd.DataFrame, wanted: np.ndarray, by: str) -> pd.DataFrame:
    return hashes[hashes[by].isin(wanted)].drop_duplicates(by)


def ids_are_unique(frames: Sequence[Delayed], column: Hashable | None) -> bool:
    """Whether no id occurs twice, in one frame or in two."""
    hashes = [later(_id_hashes, frame, column=column) for frame in frames]
    return all(compute([later(_are_distinct, part) for part in _by_key(hashes)]))


def _id_hashes(frame: pd.DataFrame, column: Hashable | None) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(ids_of(frame, column), categorize=False)
    return pd.DataFrame({"key": hashes.to_numpy()})


def _are_distinct(hashes: pd.DataFrame) -> bool:
    return bool(np.diff(np.sort(hashes["key"].to_numpy())).all())


def sample(keys: Sequence[Delayed], most: int, salt: int) -> np.ndarray:
    """`Training.sample`, as positions in the table."""
    drawn = [later(_draw, part, most=most, salt=salt) for part in keys]
    return reduced(_lowest, drawn, most=most).compute()["position"].to_numpy()


def _draw(keys: pd.DataFrame, most: int, salt: int) -> pd.DataFrame:
    return _lowest([keys.assign(lot=hashing.scramble(keys["key"].to_numpy(), salt))], most)


def _lowest(parts: list[pd.DataFrame], most: int) -> pd.DataFrame:
    drawn = pd.concat(parts, ignore_index=True)
    return drawn.take(hashing.lowest(drawn["lot"].to_numpy(), most))
