"""Partitions -> training rows: roles from a sample, classes and categories from all the rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask.cluster import current_client, memory_of_a_worker, threads_by_worker
from knnframe.dask.shards import Shard, join
from knnframe.dask.tasks import compute, in_partition, joined, later, persist, reduced
from knnframe.dask.training import Partitioned, Partitions
from knnframe.errors import KnnframeError, option
from knnframe.extras import is_partitioned
from knnframe.features import Levels, Schema, Training, as_frame, read_training
from knnframe.features.frames import require_column
from knnframe.features.label import read_classes, refuse_measurement
from knnframe.features.roles import choose_features
from knnframe.features.training import find_label
from knnframe.limits import MOST_CLASSES
from knnframe.settings import Settings

#: The columns' roles are judged on this many cells, or on this many rows if that is more.
SAMPLE_CELLS, LEAST_SAMPLE = 1 << 21, 5000
#: Neighbouring partitions are searched as one up to this size, since each search has a fixed cost.
SHARD_BYTES = 1 << 28


def as_partitioned(collection: Any) -> dd.DataFrame:
    """Take a Dask DataFrame, and refuse any other Dask collection."""
    if not isinstance(collection, dd.DataFrame):
        raise KnnframeError(
            f"A Dask DataFrame is needed here, not a Dask {type(collection).__name__}. "
            "Make one with to_frame() or dask.dataframe.from_dask_array."
        )
    return collection


def partitions_of(collection: Any) -> list[Delayed]:
    return as_partitioned(collection).to_delayed()


def collected(table: Any) -> Any:
    """Bring a Dask DataFrame to this process; any other table is here already."""
    return joined(compute(partitions_of(table))) if is_partitioned(table) else table


def read_collection(collection: Any, label: Hashable | None, settings: Settings) -> Training:
    """Read the training rows. Without a cluster, this process would hold every partition anyway."""
    if current_client() is None:
        return read_training(collected(collection), label, settings)
    return read_partitions(partitions_of(collection), label, settings)


def read_partitions(
    frames: Sequence[Delayed], label: Hashable | None, settings: Settings, *, numbered: bool = True
) -> Partitioned:
    """Settle the columns' roles and encode the labelled rows. `numbered` is for refusals."""
    for setting, name in (("group", settings.group_column), ("time", settings.time)):
        if name is not None:
            raise KnnframeError(
                f"{option(setting)} needs all the training rows in one process, and these stay on "
                f"the cluster. Leave the column out with {option('exclude', [name])}."
            )
    # Arrow keeps the memory of a frame that Dask moves to disk, so the workers hold copies.
    frames = persist([later(pd.DataFrame.copy, frame) for frame in frames])
    lengths = np.array(compute([later(len, frame) for frame in frames]))
    if not lengths.any():
        # The refusal of an empty table.
        read_training(frames[0].compute(), label, settings)
    numbers = np.flatnonzero(lengths).tolist()
    table = Partitions([frames[at] for at in numbers], np.append(0, np.cumsum(lengths[numbers])))
    schema, glimpse = _read_schema(table, label, settings)
    pieces = [
        later(_encode, frame, schema=schema, start=start, number=number if numbered else None)
        for frame, start, number in zip(table.frames, table.starts, numbers, strict=False)
    ]
    shards = [later(join, group) for group in _grouped(pieces, table.starts, len(schema.origins))]
    training = Partitioned.of(schema, glimpse, table, persist(shards))
    refuse_measurement(glimpse, schema.label, schema.classes, training.class_sizes, settings)
    return replace(training, finds_copies=settings.group is not False)


def _read_schema(
    table: Partitions, label: Hashable | None, settings: Settings
) -> tuple[Schema, pd.DataFrame]:
    """Judge the columns on a worker. Also give a row with a value from each."""
    frames, head = table.frames, as_frame(later(_head, table.frames[0]).compute())
    size = max(LEAST_SAMPLE, SAMPLE_CELLS // max(1, head.shape[1]))
    is_named = label is not None
    glance = (
        later(_head, frames[0]) if is_named else _sample(frames, np.diff(table.starts), size, None)
    )
    label, guess = later(find_label, glance, label=label, settings=settings).compute()
    counts = np.array(compute([later(_count_labelled, frame, label=label) for frame in frames]))
    sample = _sample(frames, counts, size, label).persist()
    labels = _distinct(frames, label, [label], MOST_CLASSES + 1)
    classes, sparse = compute([later(_classes, sample, labels), later(_empty_columns, sample)])
    if counts.sum() > size:
        rare = _distinct(frames, label, sparse, size // 2)
        sample = later(_typical, sample, rare, n_rows=int(counts.sum()))
    roles = later(choose_features, sample, label=label, settings=settings)
    (columns, left_out), glimpse = compute([roles, later(_glimpse, sample, head=head)])
    id_column = None if settings.id is None else require_column(head, settings.id)
    schema = Schema(label, guess, classes, columns, left_out, id_column, None)
    return _with_every_category(schema, frames), glimpse


def _head(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:1].copy()


def _glimpse(sample: pd.DataFrame, head: pd.DataFrame) -> pd.DataFrame:
    glimpse = head.copy()
    for name in head.columns[head.isna().any()]:
        if len(known := sample[name].dropna()):
            glimpse[name] = known.array[:1]
    return glimpse


def _classes(sample: pd.DataFrame, distinct: list[pd.Series]) -> Levels:
    [labels] = distinct
    frame = joined([sample[labels.name], labels]).to_frame()
    frame.attrs = sample.attrs
    return read_classes(frame, labels.name)[0]


def _empty_columns(sample: pd.DataFrame) -> list[Hashable]:
    return sample.columns[sample.isna().all()].tolist()


def _with_every_category(schema: Schema, frames: Sequence[Delayed]) -> Schema:
    names = [each.name for each in schema.columns if each.is_categorical]
    found = _distinct(frames, schema.label, names).compute()
    return schema.with_categories({cells.name: cells for cells in found})


def _labelled(frame: pd.DataFrame, label: Hashable | None) -> pd.DataFrame:
    try:
        known = np.ones(1, bool) if label is None else Levels.of(frame[label])[1] >= 0
    except TypeError, NotImplementedError:
        known = read_classes(frame, label)[1] >= 0
    return frame if known.all() else frame[known]


def _count_labelled(frame: pd.DataFrame, label: Hashable) -> int:
    return len(_labelled(frame[[label]], label))


def _sample(
    frames: Sequence[Delayed], counts: np.ndarray, size: int, label: Hashable | None
) -> Delayed:
    """Draw rows, labelled ones if `label` is given, whose choice no partitioning changes."""
    starts, n_rows = np.append(0, np.cumsum(counts)), int(counts.sum())
    drawn = np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))
    rows = np.split(drawn, np.searchsorted(drawn, starts[1:-1]))
    pieces = [
        later(_draw, frame, rows=some - start, label=label)
        for frame, some, start in zip(frames, rows, starts, strict=False)
    ]
    return later(joined, pieces)


def _draw(frame: pd.DataFrame, rows: np.ndarray, label: Hashable | None) -> pd.DataFrame:
    return _labelled(frame, label).take(rows)


def _typical(sample: pd.DataFrame, rare: list[pd.Series], n_rows: int) -> pd.DataFrame:
    """Mend what sampling does to a column: it empties a sparse one, and tears gaps in a counter."""
    typical = sample.reset_index(drop=True)
    for values in rare:
        # Twice, so that distinct values do not pass for ids.
        typical[values.name] = pd.concat([values, values], ignore_index=True)
    for name, cells in list(typical.items()):
        if cells.dtype.kind in "iu" and not cells.hasnans and cells.is_unique:
            gap = (int(cells.max()) - int(cells.min())) / n_rows
            typical[name] = (cells.rank() * max(gap, 1)).astype(np.int64) if gap <= 2 else cells
    return typical


def _distinct(
    frames: Sequence[Delayed], label: Hashable, names: list[Hashable], most: int | None = None
) -> Delayed:
    """The first `most` distinct values that each of these columns has in the labelled rows."""
    parts = [later(_values, frame, label=label, names=names, most=most) for frame in frames]
    return reduced(_united, parts, most=most) if names else later(list)


def _values(
    frame: pd.DataFrame, label: Hashable, names: list[Hashable], most: int | None
) -> list[pd.Series]:
    labelled = _labelled(frame, label)
    return _united([[labelled[name].dropna() for name in names]], most)


def _united(parts: list[list[pd.Series]], most: int | None) -> list[pd.Series]:
    return [joined(pieces).drop_duplicates().iloc[:most] for pieces in zip(*parts, strict=True)]


def _encode(frame: pd.DataFrame, schema: Schema, start: int, number: int | None) -> Shard:
    labels = schema.classes.codes(frame[schema.label])
    rows = np.flatnonzero(labels >= 0)
    with in_partition(number):
        matrix = schema.encode(frame if len(rows) == len(frame) else frame.iloc[rows], threads=1)
    return Shard(start + rows, matrix.values, labels[rows])


def _grouped(pieces: list[Delayed], starts: np.ndarray, width: int) -> list[list[Delayed]]:
    """Group neighbouring pieces into shards that suit the workers' number and memory."""
    n_workers, most = len(threads_by_worker()), min(SHARD_BYTES, memory_of_a_worker() // 24)
    size = 8 * width * int(starts[-1])
    n_shards = 1 if size <= most else n_workers * -(-size // (most * n_workers))
    homes = (starts[:-1] + starts[1:]) * n_shards // (2 * starts[-1])
    return [[pieces[at] for at in np.flatnonzero(homes == home)] for home in np.unique(homes)]
