"""The exact medians of all the training rows, from reductions over the shards."""

from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed

from knnframe.dask.shards import Shard
from knnframe.dask.tasks import compute, mapped

_MOST_RUNS_GATHERED = 1 << 21
_RUNS_A_COLUMN = (32, 2048)


def medians(shards: Sequence[Delayed], n_known: np.ndarray) -> np.ndarray:
    """Find each column's two middle values exactly, by narrowing a range that holds them.

    A shard sums up its sorted values as runs. Were each run all at its first value, the middle
    would be too low, and at its last too high. The search ends when each run is one value.
    """
    middles = np.zeros(len(n_known))
    ranges = dict.fromkeys(np.flatnonzero(n_known).tolist(), (-np.inf, np.inf))
    while ranges:
        n_runs = int(np.clip(_MOST_RUNS_GATHERED // (len(shards) * len(ranges)), *_RUNS_A_COLUMN))
        found = compute(mapped(_runs, shards, ranges=ranges, n_runs=n_runs))
        ranges = {}
        for at in found[0]:
            first, last, sizes = np.hstack([runs[at] for runs in found])
            low = _value_at((n_known[at] - 1) // 2, first, sizes)
            high = _value_at(n_known[at] // 2, last, sizes)
            middles[at] = low if low == high else (low + high) / 2
            if low < high and (first < last).any():
                ranges[at] = (low, high)
    return middles


def _runs(
    shard: Shard, ranges: dict[int, tuple[float, float]], n_runs: int
) -> dict[int, np.ndarray]:
    """Each column's runs, as (first, last, size). Values beyond its range count as the ends."""
    found: dict[int, np.ndarray] = {}
    for at, (low, high) in ranges.items():
        column = np.ascontiguousarray(shard.values[:, at])
        inside = np.sort(column[(column > low) & (column < high)])
        edges = np.unique(np.linspace(0, len(inside), n_runs + 1).astype(np.int64))
        beyond = np.count_nonzero(column <= low), np.count_nonzero(column >= high)
        runs = np.array([inside[edges[:-1]], inside[edges[1:] - 1], np.diff(edges)])
        found[at] = np.hstack([runs, np.array([(low, high), (low, high), beyond])])
    return found


def _value_at(rank: int, values: np.ndarray, sizes: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(sizes[order]), rank, side="right")]])
