"""One call of a model's method, as a graph with a task for each block of queries."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, count
from typing import Any, Self
from uuid import uuid4

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from knnframe.classifier import Model, tables
from knnframe.classifier.fitted import Asked, Fitted
from knnframe.dask.cluster import is_worker
from knnframe.dask.fitted import Sharded, Voters, blocks, gathered, on_workers, portable
from knnframe.dask.heap import reusing_memory
from knnframe.dask.reading import as_partitioned, partitions_of
from knnframe.dask.tasks import compute, in_partition, joined, later, shared
from knnframe.dispatch import is_partitioned
from knnframe.errors import KnnframeWarning
from knnframe.features import Oddities, Queries, find_column, read_queries
from knnframe.search import Neighborhoods


@dataclass(frozen=True, eq=False, repr=False)
class _BlockModel(Model):
    """Answers one block of queries, which are encoded already."""

    with_rows: bool

    def _asked(self, queries: Any) -> Asked:
        return queries

    def _ids_repeat(self, asked: Asked) -> bool:
        return self.with_rows


@dataclass(frozen=True)
class Request:
    """One call of one of the model's methods."""

    method: str
    options: dict[str, Any] = field(default_factory=dict)
    with_rows: bool = False
    name: str = field(default_factory=lambda: uuid4().hex)

    @property
    def keeps_index(self) -> bool:
        return self.method not in ("neighbors", "explain")

    def ask(self, model: Model, queries: Any) -> Any:
        fitted = model._fitted
        if is_partitioned(queries):
            return self._for_ids(fitted, _names_rows(queries, fitted))._lazily(fitted, queries)
        assert isinstance(fitted, Sharded)
        read = model._asked(queries).queries
        return self._for_ids(fitted, self.keeps_index or read.ids.is_unique)._now(fitted, read)

    def _for_ids(self, fitted: Fitted, queries_are_unique: bool) -> Self:
        """Decide for all the blocks whether the table needs positions to tell rows apart."""
        if self.keeps_index:
            return self
        rows_are_unique = self.method == "explain" or fitted.training.ids_are_unique
        return replace(self, with_rows=not (queries_are_unique and rows_are_unique))

    def _now(self, fitted: Sharded, queries: Queries) -> Any:
        """Answer queries that the client holds, from partitioned rows."""
        if self.method == "neighbors":
            tables.require_room_for_neighbors(len(queries) * fitted.choice.k)
        parts = [
            self._table(fitted, later(Asked, shared(_block(queries, cut))), cut.start)
            for cut in blocks(len(queries), fitted.choice.k)
        ]
        table = joined(compute(parts))
        return table.set_axis(queries.index) if self.keeps_index else table.reset_index(drop=True)

    def _lazily(self, fitted: Fitted, queries: Any) -> Any:
        meta, model = self._empty_table(fitted, queries._meta), on_workers(fitted)
        with dask.config.set({"dataframe.convert-string": False}):
            if self.keeps_index and (whole := _whole(fitted)) is not None:
                # Made this way, the result is known to line up with the queries.
                # A task that is passed here gets a new key, and so would be sent again.
                [sent] = distributed.futures_of(whole) or [whole]
                return queries.map_partitions(
                    self._partition, sent, meta=meta, enforce_metadata=False
                )
            frames = partitions_of(queries)
            lengths = (later(len, frame) for frame in frames) if self.with_rows else ()
            starts: list[Any] = [*accumulate(lengths, initial=0), *[0] * len(frames)]
            parts = [
                self._table(fitted, later(self._read, frame, model, number=number), start)
                for number, frame, start in zip(count(), frames, starts)
            ]
            is_aligned = self.keeps_index and len(frames) == queries.npartitions
            divisions = queries.divisions if is_aligned and queries.known_divisions else None
            return dd.from_delayed(parts, meta, divisions, verify_meta=False)

    def _empty_table(self, fitted: Fitted, no_queries: pd.DataFrame) -> Any:
        """The result's columns and dtypes. A missing column is refused here, before any work."""
        asked = Asked(read_queries(no_queries, fitted.training, Oddities(), 1))
        if not isinstance(fitted, Sharded):
            return self._answer(fitted, asked)
        none, shape = np.empty(0, np.int64), (0, fitted.choice.k)
        hoods = Neighborhoods(
            none.reshape(shape), np.empty(shape), np.empty(0), none, none, np.empty(0), none
        )
        if self.method == "explain":
            return self._answer(portable(fitted), asked)
        voters = Voters(none, fitted.training.summary.frame)
        return self._answer(gathered(fitted, asked, hoods, voters), asked)

    def _table(self, fitted: Fitted, asked: Delayed, start: Delayed | int) -> Delayed:
        """The result for one block of queries, the first of which has the position `start`."""
        local = on_workers(fitted)
        if self.keeps_index and (whole := _whole(fitted)) is not None:
            local = whole
        elif isinstance(fitted, Sharded) and self.method == "explain":
            local = fitted.witnesses(asked)
        elif isinstance(fitted, Sharded):
            hoods = fitted.nearest(asked, by_row=self.options.get("all_ties", False))
            voters = [fitted.voters([hoods], self.options["columns"])] if self.options else []
            local = later(gathered, local, asked, hoods, *voters)
        return later(self._answer, local, asked, start)

    @reusing_memory()
    def _answer(self, fitted: Fitted, asked: Asked, start: int = 0) -> Any:
        table = getattr(_BlockModel(fitted, self.with_rows), self.method)(asked, **self.options)
        if self.method == "explain":
            table["query_row"] = asked.queries.positions.repeat(asked.queries.values.shape[1])
            table = table if self.with_rows else table.drop(columns="query_row")
        if self.with_rows:
            table["query_row"] += start
        return table

    def _partition(self, frame: pd.DataFrame, fitted: Fitted, partition_info: Any = None) -> Any:
        number = partition_info["number"] if partition_info else 0
        return self._answer(fitted, self._read(frame, fitted, number))

    def _read(self, frame: pd.DataFrame, fitted: Fitted, number: int) -> Asked:
        """Encode a partition of queries. A worker reports each kind of oddity once a call."""
        oddities = Oddities()
        with in_partition(number):
            queries = read_queries(frame, fitted.training, oddities, 1)
        said = _said_in(self.name)
        for kind in said & oddities.counts.keys():
            del oddities.counts[kind]
        said.update(oddities.counts)
        for notice in oddities.notices():
            _tell_the_client(f"In partition {number} of the queries: {notice}")
        return Asked(queries)


def _whole(fitted: Fitted) -> Delayed | None:
    """The classifier with all its rows, if a worker can hold it."""
    return fitted.whole if isinstance(fitted, Sharded) else on_workers(fitted)


@lru_cache(maxsize=256)
def _said_in(request: str) -> set[tuple[str, Hashable]]:
    return set()


def _tell_the_client(notice: str) -> None:
    if is_worker():
        # Dask warns on the worker as well, which a local cluster would show twice.
        warnings.filterwarnings("ignore", category=KnnframeWarning, module="distributed.worker")
    distributed.warn(notice, KnnframeWarning)


def _block(queries: Queries, cut: slice) -> Queries:
    values = queries.values[cut]
    frame = queries.frame.iloc[cut]
    return replace(queries, frame=frame, positions=np.arange(len(values)), values=values)


def _names_rows(queries: Any, fitted: Fitted) -> bool:
    """Whether ids can be trusted not to start again in each partition, short of reading them."""
    name, frame = fitted.training.schema.id, as_partitioned(queries)
    has_ids = name is not None and find_column(frame._meta, name) is not None
    return has_ids or frame.known_divisions or frame.npartitions == 1
