"""A call of a model's method, and the answers of a run, with a task for each block of queries."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, count
from typing import Any
from uuid import uuid4

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import make_meta
from dask.delayed import Delayed

from knnframe.classifier import answers, tables
from knnframe.classifier.answers import Answers, Progress
from knnframe.classifier.batches import announced_batches, announced_queries
from knnframe.classifier.calls import Call
from knnframe.classifier.explaining import Explanation, explain
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.vote import Votes
from knnframe.dask import searching
from knnframe.dask.cluster import is_worker
from knnframe.dask.reading import as_partitioned, partitions_of
from knnframe.dask.tasks import compute, in_partition, joined, later, shared
from knnframe.dask.training import Partitioned
from knnframe.errors import KnnframeWarning
from knnframe.extras import is_partitioned
from knnframe.features import Oddities, Queries, find_column, read_queries
from knnframe.search import Collector, Neighborhoods, stack


def ask(fitted: Fitted, call: Call, data: Any) -> Any:
    """Apply a method where the queries or the training rows are partitioned."""
    if is_partitioned(data):
        frame, name = as_partitioned(data), fitted.training.schema.id
        # Short of reading them, only these ids are sure not to start again in each partition.
        has_ids = name is not None and find_column(make_meta(frame), name) is not None
        are_unique = has_ids or frame.known_divisions or frame.npartitions == 1
        return _lazily(fitted, call.for_ids(fitted.training, are_unique), frame)
    if isinstance(data, Iterator):
        call = call.for_ids(fitted.training, queries_are_unique=False)
        batches = announced_batches(data, fitted)
        return (_in_blocks(fitted, call, each.queries, each.first_row) for each in batches)
    queries = announced_queries(data, fitted)
    return _in_blocks(fitted, call.for_queries(fitted.training, queries), queries, 0)


def _in_blocks(fitted: Fitted, call: Call, queries: Queries, first_row: int) -> Any:
    """The result for queries that are here, among training rows that are not."""
    if call.method == "neighbors":
        tables.require_room_for_neighbors(len(queries) * fitted.choice.k)
    parts = [
        _block_table(fitted, call, shared(_block(queries, cut)), first_row + cut.start)
        for cut in searching.blocks(len(queries), fitted.choice.k)
    ]
    table = joined(compute(parts))
    return table.set_axis(queries.index) if call.keeps_index else table.reset_index(drop=True)


def _lazily(fitted: Fitted, call: Call, queries: dd.DataFrame) -> Any:
    meta, sent = _empty_table(fitted, call, make_meta(queries)), searching.on_workers(fitted)
    call_id = uuid4().hex
    with dask.config.set({"dataframe.convert-string": False}):
        if call.keeps_index and sent.whole is not None:
            # Made this way, the result is known to line up with the queries.
            # A task that is passed here gets a new key, and so would be sent again.
            [whole] = distributed.futures_of(sent.whole) or [sent.whole]
            apply = partial(_partition_table, call=call, call_id=call_id)
            return queries.map_partitions(apply, whole, meta=meta, enforce_metadata=False)
        frames = partitions_of(queries)
        lengths = (later(len, frame) for frame in frames) if call.with_rows else ()
        starts: list[Any] = [*accumulate(lengths, initial=0), *[0] * len(frames)]
        read = partial(later, _read, call_id=call_id)
        parts = [
            _block_table(fitted, call, read(frame, sent.model, number=number), start)
            for number, frame, start in zip(count(), frames, starts)
        ]
        is_aligned = call.keeps_index and len(frames) == queries.npartitions
        divisions = queries.divisions if is_aligned and queries.known_divisions else None
        return dd.from_delayed(parts, meta, divisions, verify_meta=False)


def _empty_table(fitted: Fitted, call: Call, no_queries: pd.DataFrame) -> Any:
    """The result's columns and dtypes. A missing column is refused here, before any work."""
    queries = read_queries(no_queries, fitted.training, Oddities(), 1)
    return call.table(searching.portable(fitted), queries, Collector(0, fitted.choice.k).whole())


def _block_table(fitted: Fitted, call: Call, queries: Delayed, start: Delayed | int) -> Delayed:
    """The result for one block of queries, the first of which has the position `start`."""
    whole, is_sharded = searching.on_workers(fitted).whole, isinstance(fitted.training, Partitioned)
    if whole is not None and (call.keeps_index or not is_sharded):
        return later(_table, queries, start, whole, call=call)
    if call.method == "explain":
        return later(_table, queries, start, searching.explaining_rows(fitted, queries), call=call)
    found = searching.nearest(fitted, queries, by_row=call.all_ties)
    voted = searching.voters(fitted, found, None if call.keeps_index else call.columns)
    return later(_voted_table, queries, start, voted, call=call)


def _table(queries: Queries, start: int, fitted: Fitted, call: Call) -> Any:
    return call.table(fitted, queries, first_row=start)


def _voted_table(
    queries: Queries, start: int, voted: tuple[Fitted, Neighborhoods], call: Call
) -> Any:
    fitted, found = voted
    return call.table(fitted, queries, found, start)


def _partition_table(
    frame: pd.DataFrame, fitted: Fitted, call: Call, call_id: str, partition_info: Any = None
) -> Any:
    number = partition_info["number"] if partition_info else 0
    return call.table(fitted, _read(frame, fitted, number, call_id))


def _read(frame: pd.DataFrame, fitted: Fitted, number: int, call_id: str) -> Queries:
    """Encode a partition of queries. A worker reports each kind of oddity once a call."""
    oddities, said = Oddities(), _said_in(call_id)
    with in_partition(number):
        queries = read_queries(frame, fitted.training, oddities, 1)
    for kind in said & oddities.counts.keys():
        del oddities.counts[kind]
    said.update(oddities.counts)
    for notice in oddities.notices():
        _tell_the_client(f"In partition {number} of the queries: {notice}")
    return queries


@lru_cache(maxsize=256)
def _said_in(call_id: str) -> set[tuple[str, Hashable]]:
    return set()


def _tell_the_client(notice: str) -> None:
    # Dask warns on the worker as well, which a local cluster would show twice.
    with warnings.catch_warnings(action="ignore") if is_worker() else nullcontext():
        distributed.warn(notice, KnnframeWarning)


def _block(queries: Queries, cut: slice) -> Queries:
    frame, values = queries.frame.iloc[cut], queries.values[cut]
    return replace(queries, frame=frame, positions=np.arange(len(values)), values=values)


@dataclass(frozen=True, eq=False)
class ShardedAnswers(Answers):
    """Of the training rows, `fitted` has only the voters. `source` can reach the others."""

    source: Fitted

    def classifier(self) -> Fitted:
        return self.source

    def explanation(self, rows: np.ndarray) -> Explanation:
        queries = self.queries.take(rows)
        sent = searching.bare(queries, slice(None))
        return explain(searching.explaining_rows(self.source, sent).compute(), queries)

    def _find_copies(self) -> np.ndarray:
        return self.source.training.has_copy_of(self.queries.values)


def answer(
    fitted: Fitted, queries: Queries, *, progress: Progress | None = None, **options: Any
) -> Answers:
    """`classifier.answers.answer`, with the queries shared out among the workers."""
    is_sharded = isinstance(fitted.training, Partitioned)
    if queries.leave_out is not None and len(queries) == 1:
        # One row is answered sooner than the training rows are sent.
        return answers.answer(fitted, queries, progress=progress, **options)
    sent = [searching.bare(queries, cut) for cut in searching.blocks(len(queries), fitted.choice.k)]
    if is_sharded:
        found = later(stack, [searching.nearest(fitted, block) for block in sent])
        local, kept = searching.voters(fitted, found, ()).compute()
        with_shares = options.get("with_shares", False)
        votes = local.rule.decide(kept, local.training.labels, with_shares=with_shares)
        result: Answers = ShardedAnswers(local, queries, votes, kept, fitted)
    else:
        model = searching.on_workers(fitted).model
        parts = compute([later(_answer, model, block, **options) for block in sent])
        by_block, kept = zip(*parts, strict=True)
        votes = Votes(*map(np.concatenate, zip(*by_block, strict=True)))
        result = Answers(fitted, queries, votes, stack(kept) if all(kept) else None)
    if progress:
        progress(len(queries))
    return result


def _answer(fitted: Fitted, queries: Queries, **options: Any) -> tuple[Votes, Neighborhoods | None]:
    answered = answers.answer(fitted, queries, **options)
    return answered.votes, answered.kept
