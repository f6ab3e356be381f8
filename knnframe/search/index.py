"""The training rows, ready to be searched, and the engine that each job gets."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from knnframe.search.brute import Dense, Filtered
from knnframe.search.distance import Distance, Space
from knnframe.search.loading import is_compiling, should_use_kernels
from knnframe.search.metrics import SQUARES
from knnframe.search.neighborhoods import (
    COUNTS,
    ORDERED,
    UNORDERED,
    Collector,
    Ignored,
    Neighborhoods,
)
from knnframe.threads import ForkSafeLock, available_cores, thread_map
lazy from knnframe.search.compiled.engine import CompiledDense, Tiled

type Engine = Dense | Tiled
type Visit = Callable[[np.ndarray, Neighborhoods], object]

_GAPS_MEANWHILE = 2**29
_lock = ForkSafeLock()


class Engines:
    """The engines of one index. Each is built once doing without it has cost as much.

    Costs are rough seconds on one core; no answer depends on them.
    """

    def __init__(self, rows: np.ndarray, distance: Distance, tags: np.ndarray) -> None:
        self._rows, self._distance, self._tags = rows, distance, tags
        self._space: Space | None = None
        self._built: dict[str, Engine] = {}
        self._spent = 0.0

    def choose(self, m: int, k: int, threads: int) -> Engine:
        """Give the engine for m queries."""
        n, d = self._rows.shape
        # The tree's selection takes time as k squared, and the dense one's as n.
        suits_tree = k * k <= 16 * n * (1 + d / 16) and n < 2**31
        if suits_tree and "tiled" in self._built:
            return self._built["tiled"]
        with _lock.held:
            name = self._name(m, k, suits_tree)
            if name not in self._built:
                self._built[name] = self._build(name, k, threads)
            if name == "tiled":
                self._built.pop("filtered", None)
            return self._built[name]

    def _name(self, m: int, k: int, suits_tree: bool) -> str:
        if self._distance.definition.norm is None:
            return "dense"
        n, d = self._rows.shape
        costs = {"dense": 6e-5 + 1e-9 * m * (n * (3 + 1.5 * d) + 40 * k)}
        costs["filtered"] = self._filtered_cost(m, k)
        preparing = 0 if "filtered" in self._built else 2e-4 + 5e-9 * n * d
        cheaper = costs["filtered"] + max(preparing - self._spent, 0) < costs["dense"]
        plain = "filtered" if cheaper else "dense"
        if not should_use_kernels(costs[plain], self._spent):
            self._spent += costs[plain]
            return plain
        self._spent += 5e-5 + 1e-9 * m * n * (6 + 0.35 * d)
        growing = 6e-4 + 1e-9 * n * (50 + 3 * d)
        return "tiled" if suits_tree and self._spent > growing else "compiled dense"

    def _filtered_cost(self, m: int, k: int) -> float:
        n, d = self._rows.shape
        squared = self._distance.definition.norm == SQUARES
        by_column = np.count_nonzero(self._distance.categorical) if squared else d
        per_query = n * (1 + 0.04 * d + 0.3 * by_column) + k * (60 + 2.5 * d)
        return 1.5e-4 + 1e-9 * (m * per_query + 0.2 * n * d)

    def _build(self, name: str, k: int, threads: int) -> Engine:
        space = self._space = self._space or Space(self._rows, self._distance, threads)
        if name in ("dense", "filtered"):
            return (Dense if name == "dense" else Filtered)(space, self._tags)
        if name == "tiled":
            return Tiled(space, self._tags, k, threads)
        return CompiledDense(space, self._tags)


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
