"""The training rows, ready to be searched."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from knnframe.search.choice import Engine, Engines
from knnframe.search.distance import Distance
from knnframe.search.loading import is_compiling
from knnframe.search.neighborhoods import (
    COUNTS,
    ORDERED,
    UNORDERED,
    Collector,
    Ignored,
    Neighborhoods,
)
from knnframe.threads import available_cores, thread_map

Visit = Callable[[np.ndarray, Neighborhoods], object]

_GAPS_MEANWHILE = 2**29


class Index:
    """(n, d) finite float64 rows, which must not change, and optionally their (n,) tags.

    A tag is a code from 0 up, such as a class. Tied rows share an entry only if they share a tag.
    Engines are built when a scan first needs them, and kept.
    """

    def __init__(
        self, rows: np.ndarray, distance: Distance, tags: np.ndarray | None = None
    ) -> None:
        self.rows = np.ascontiguousarray(rows, dtype=np.float64)
        self.distance = distance
        self.tags = np.zeros(len(rows), np.int32) if tags is None else tags
        self._engines = Engines(self.rows, distance, self.tags)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.rows, self.distance, self.tags)

    def stand_ins(self, k: int, threads: int | None) -> np.ndarray:
        """Give for each row one of all that have its point and tag; none if copies are few."""
        return self._engines.choose(len(self.rows), k, threads or available_cores()).stand_ins

    def scan(
        self,
        queries: np.ndarray,
        k: int,
        visit: Visit,
        *,
        leave_out: np.ndarray | None = None,
        barred: np.ndarray | None = None,
        ordered: bool = True,
        counts_only: bool = False,
        copies_only: bool = False,
        threads: int | None = None,
    ) -> None:
        """Call `visit(positions, hoods)` for batches of queries, in any order, on any thread.

        `leave_out` holds a row for each query to ignore, and `barred` a tag. Unless `ordered`, a
        query's k rows may come in any order; `counts_only` then asks for no more than COUNTS.
        If `copies_only`, an extra entry stands for identical rows alone.
        """
        k, threads, queries = int(k), threads or available_cores(), np.ascontiguousarray(queries)
        detail = ORDERED if ordered else COUNTS if counts_only else UNORDERED

        def search_batch(engine: Engine, positions: np.ndarray) -> list[np.ndarray]:
            """Give the batches that must take the place of this one."""
            points = engine.space.locate(queries.take(positions, axis=0))
            hoods = engine.search(points, k, Ignored(leave_out, barred).take(positions), detail)
            if hoods is None:
                return np.array_split(positions, 2)
            if ordered and not copies_only and len(hoods.extra_row) > 4 * hoods.rows.size:
                # Callers keep ordered results, which must not grow as queries times copies.
                hoods = hoods.lumped(self.tags)
            visit(positions, hoods)
            return []

        start = 0
        while left := len(queries) - start:
            was_compiling, engine = is_compiling(), self._engines.choose(left, k, threads)
            size, cores = left, threads
            if was_compiling or is_compiling():
                # NumPy leaves the compiler a core, and takes a little at a time until it is done.
                size = min(left, _GAPS_MEANWHILE // self.rows.size + 16)
                cores = max(min(threads, available_cores() - 1), 1)
            batches = [start + at for at in engine.batches(queries[start:][:size], k, cores)]
            while batches:
                batches = [*chain(*thread_map(partial(search_batch, engine), batches, cores))]
            start += size

    def search(
        self,
        queries: np.ndarray,
        k: int,
        *,
        leave_out: np.ndarray | None = None,
        threads: int | None = None,
    ) -> Neighborhoods:
        """Give the neighbourhoods of all the queries, in their order."""
        found = Collector(len(queries), k)
        self.scan(queries, k, found.add, leave_out=leave_out, threads=threads)
        return found.whole()
