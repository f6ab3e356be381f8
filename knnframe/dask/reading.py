"""Partitions -> training rows: roles from a sample; classes, categories and groups from all."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.dask import hashes
from knnframe.dask.cluster import current_client, memory_of_a_worker, threads_by_worker
from knnframe.dask.shards import Shard, join
from knnframe.dask.tasks import (
    compute,
    in_partition,
    joined,
    later,
    mapped,
    persist,
    reduced,
    shared,
    total,
)
from knnframe.dask.training import Partitioned, Partitions
from knnframe.errors import KnnframeError, option
from knnframe.extras import is_partitioned
from knnframe.features import Levels, Schema, Training, as_frame, grouping, read_training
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
    if settings.time is not None:
        raise KnnframeError(
            f"{option('time')} needs all the training rows in one process, and these stay on "
            f"the cluster. Leave the column out with {option('exclude', [settings.time])}."
        )
    # Arrow keeps the memory of a frame that Dask moves to disk, so the workers hold copies.
    frames = persist(mapped(pd.DataFrame.copy, frames))
    lengths = np.array(compute(mapped(len, frames)))
    if not lengths.any():
        # The refusal of an empty table.
        read_training(frames[0].compute(), label, settings)
    numbers = np.flatnonzero(lengths).tolist()
    frames = _with_index_in_use([frames[at] for at in numbers], settings)
    table = Partitions(frames, np.append(0, np.cumsum(lengths[numbers])))
    schema, glimpse = _read_schema(table, label, settings)
    pieces = [
        later(_encode, frame, schema=schema, start=start, number=number if numbered else None)
        for frame, start, number in zip(frames, table.starts, numbers, strict=False)
    ]
    shards = mapped(join, _grouped(pieces, table.starts, len(schema.origins)))
    training = Partitioned.of(schema, glimpse, table, persist(shards))
    refuse_measurement(glimpse, schema.label, schema.classes, training.class_sizes, settings)
    return replace(training, finds_copies=settings.group is not False)


def _with_index_in_use(frames: list[Delayed], settings: Settings) -> list[Delayed]:
    """Make a column of an index that is the group."""
    # One row twice tells whether the index would count if its values repeated.
    twice = later(_head, frames[0]).compute().iloc[[0, 0]]
    if not grouping.index_levels_in_use(twice, settings):
        return frames
    if settings.group is None and hashes.ids_are_unique(frames, None):
        return frames
    return persist(mapped(_with_index, frames))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[frame.index.name] = frame.index
    return frame


def _read_schema(
    table: Partitions, label: Hashable | None, settings: Settings
) -> tuple[Schema, pd.DataFrame]:
    """Judge the columns on a worker. Also give a row with a value from each."""
    head = as_frame(later(_head, table.frames[0]).compute())
    size = max(LEAST_SAMPLE, SAMPLE_CELLS // max(1, head.shape[1]))
    glance = head if label is not None else _sample(table.frames, size)[0]
    label, guess = later(find_label, glance, label=label, settings=settings).compute()
    frames = mapped(_labelled, table.frames, label=label)
    labels = _distinct(frames, [label], MOST_CLASSES + 1).compute()[0].to_frame()
    labels.attrs = head.attrs
    classes, _ = read_classes(labels, label)
    sample = _typical_sample(frames, size)
    roles = later(choose_features, sample, label=label, settings=settings)
    (columns, left_out), glimpse = compute([roles, later(_glimpse, sample, head=head)])
    id_column, group = (
        None if name is None else require_column(head, name)
        for name in (settings.id, settings.group_column)
    )
    schema = Schema(label, guess, classes, columns, left_out, id_column, group)
    if settings.group is None and (ids := later(schema.id_candidates, sample).compute()):
        schema = schema.with_found_group(_repeating_id(frames, schema, ids))
    found = _distinct(frames, [each.name for each in columns if each.is_categorical]).compute()
    return schema.with_categories({cells.name: cells for cells in found}), glimpse


def _repeating_id(frames: list[Delayed], schema: Schema, ids: list[Hashable]) -> Hashable | None:
    def rows_with(frame: pd.DataFrame, name: Hashable) -> pd.DataFrame:
        filled = frame[[schema.label, name]].dropna()
        return _labelled_rows(filled, replace(schema, group=name), 0)

    def class_sizes(frame: pd.DataFrame) -> np.ndarray:
        return np.bincount(schema.classes.codes(frame[schema.label]), None, len(schema.classes))

    counts = {name: hashes.count_groups(mapped(rows_with, frames, name=name)) for name in ids}
    return grouping.repeating_id(counts, total(class_sizes, frames))


def _head(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:1].copy()


def _glimpse(sample: pd.DataFrame, head: pd.DataFrame) -> pd.DataFrame:
    glimpse = head.copy()
    for name in head.columns[head.isna().any()]:
        if len(known := sample[name].dropna()):
            glimpse[name] = known.array[:1]
    return glimpse


def _labelled(frame: pd.DataFrame, label: Hashable) -> pd.DataFrame:
    try:
        known = Levels.of(frame[label])[1] >= 0
    except TypeError, NotImplementedError:
        known = read_classes(frame, label)[1] >= 0
    return frame if known.all() else frame[known]


def _sample(frames: list[Delayed], size: int) -> tuple[Delayed, int]:
    """Draw rows whose choice no partitioning changes, and count those that there are."""
    starts = np.cumsum([0, *compute(mapped(len, frames))])
    n_rows = int(starts[-1])
    drawn = np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))
    return Partitions(frames, starts).rows(shared(drawn)).persist(), n_rows


def _typical_sample(frames: list[Delayed], size: int) -> Delayed:
    sample, n_rows = _sample(frames, size)
    if n_rows <= size:
        return sample
    sparse = later(lambda rows: rows.columns[rows.isna().all()].tolist(), sample).compute()
    return later(_typical, sample, _distinct(frames, sparse, size // 2), n_rows=n_rows).persist()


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


def _distinct(frames: list[Delayed], names: list[Hashable], most: int | None = None) -> Delayed:
    """The first `most` distinct values of each of these columns."""
    parts = mapped(lambda frame: _united([[frame[name].dropna() for name in names]], most), frames)
    return reduced(_united, parts, most=most) if names else later(list)


def _united(parts: list[list[pd.Series]], most: int | None) -> list[pd.Series]:
    return [joined(pieces).drop_duplicates().iloc[:most] for pieces in zip(*parts, strict=True)]


def _labelled_rows(frame: pd.DataFrame, schema: Schema, start: int) -> pd.DataFrame:
    """`Shard.rows`, for a partition that starts at this position."""
    rows = pd.DataFrame({"label": schema.classes.codes(frame[schema.label])})
    if schema.group is not None:
        rows["group"] = grouping.group_hashes(frame[schema.group], start)
    return rows.set_axis(start + np.arange(len(rows)))[rows["label"].to_numpy() >= 0]


def _encode(frame: pd.DataFrame, schema: Schema, start: int, number: int | None) -> Shard:
    rows = _labelled_rows(frame, schema, start)
    labelled = frame if len(rows) == len(frame) else frame.iloc[rows.index - start]
    with in_partition(number):
        return Shard(rows, schema.encode(labelled, threads=1).values)


def _grouped(pieces: list[Delayed], starts: np.ndarray, width: int) -> list[list[Delayed]]:
    """Group neighbouring pieces into shards that suit the workers' number and memory."""
    n_workers, most = len(threads_by_worker()), min(SHARD_BYTES, memory_of_a_worker() // 24)
    size = 8 * width * int(starts[-1])
    n_shards = 1 if size <= most else n_workers * -(-size // (most * n_workers))
    homes = (starts[:-1] + starts[1:]) * n_shards // (2 * starts[-1])
    return [[pieces[at] for at in np.flatnonzero(homes == home)] for home in np.unique(homes)]
