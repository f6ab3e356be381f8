"""Which engine a job gets. Costs are rough seconds on one core; no answer depends on them."""

import numpy as np

from knnframe.search.brute import Dense, Filtered
from knnframe.search.distance import Distance, Space
from knnframe.search.loading import should_use_kernels
from knnframe.search.metrics import SQUARES
from knnframe.threads import ForkSafeLock
lazy from knnframe.search.compiled.engine import CompiledDense, Tiled

_lock = ForkSafeLock()


type Engine = Dense | Tiled


class Engines:
    """The engines of one index. Each is built once doing without it has cost as much."""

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
