"""Each query's radius, which shrinks with the k-th smallest upper bound among its candidates.

For a small k the k smallest are kept in order. An insertion takes time as k, so for a large k they
pile up in any order, and a full pile is cut back to about k.
"""

from typing import Any, NamedTuple

import numpy as np

from knnframe.search.approximation import TRUSTED
from knnframe.search.compiled.jit import aligned, inlined
from knnframe.search.compiled.simd import count_up_to, insert
from knnframe.search.compiled.target import WIDTH

_MOST_IN_ORDER, _BISECTIONS = 8 * WIDTH, 16


class Radii(NamedTuple):
    """The radii of m queries."""

    k: int
    growth: float  # the factor from a bound to a radius, as in approximation.py
    slack: np.ndarray  # (m,) twice that of approximation.py
    code_error: np.ndarray  # (m,) twice the error of the query's code
    radius: np.ndarray  # (m,) no row beyond it matters
    bound: np.ndarray  # (m,) k candidates are within it
    uppers: np.ndarray  # (m, whole vectors) the smallest upper bounds
    piled: np.ndarray  # (m,) how many of them there are, for a large k


def new_radii(m: int, k: int, error: float) -> Radii:
    """Set memory aside. A kernel must `forget` each query's bounds, and fill in the rest."""
    room = k if k <= _MOST_IN_ORDER else k + k // 2
    uppers, piled = aligned(m, room + -room % WIDTH), np.empty(m, np.int64)
    slack, code_error, radius, bound = np.zeros((4, m), np.float32)
    return Radii(k, 1 + 3 * error, slack, code_error, radius, bound, uppers, piled)


@inlined
def forget(radii: Radii, q: int) -> None:
    """Drop a query's upper bounds, but not its radius."""
    radii.bound[q], radii.piled[q] = np.inf, 0
    for j in range(radii.uppers.shape[1]):
        radii.uppers[q, j] = np.inf


@inlined
def offer(radii: Radii, q: int, upper: Any, copies: int) -> None:
    """Note that this many more rows are within `upper`."""
    uppers, k = radii.uppers[q], radii.k
    if k <= _MOST_IN_ORDER:
        insert(uppers, k, upper, copies)
        return
    for _ in range(min(copies, k) if upper < radii.bound[q] else 0):
        uppers[radii.piled[q]] = upper
        radii.piled[q] += 1
        if radii.piled[q] == len(uppers):
            _cut_back(radii, q, k // 16)


@inlined
def tighten(radii: Radii, q: int) -> None:
    """Shrink the radius by what has been offered, as far as that is cheap."""
    if radii.k <= _MOST_IN_ORDER:
        radii.bound[q] = radii.uppers[q, radii.k - 1]
    shrink(radii, q, radii.bound[q])


@inlined
def settle(radii: Radii, q: int) -> None:
    """Shrink the radius as far as it goes."""
    if radii.piled[q] >= radii.k:
        _cut_back(radii, q, 0)
    tighten(radii, q)


@inlined
def shrink(radii: Radii, q: int, bound: Any) -> None:
    """Shorten a radius, given that k rows are within `bound`."""
    radius = (bound + radii.slack[q] + radii.code_error[q]) * np.float32(radii.growth)
    if bound <= np.float32(TRUSTED):
        radii.radius[q] = min(radii.radius[q], radius)


@inlined
def _cut_back(radii: Radii, q: int, spare: int) -> None:
    """Keep the smallest upper bounds. To lose some others costs time, and never a neighbour."""
    uppers, k, kept = radii.uppers[q], radii.k, 0
    bound = min(radii.bound[q], bisect(uppers, radii.piled[q], k, spare, np.float32(0)))
    for i in range(radii.piled[q]):
        uppers[kept], kept = uppers[i], kept + (uppers[i] < bound)
    for i in range(kept, k):
        uppers[i] = bound
    radii.bound[q], radii.piled[q] = bound, min(max(kept, k), k + k // 4)


@inlined
def bisect(keys: np.ndarray, size: int, k: int, spare: int, least: Any) -> Any:
    """Give a limit that k keys are within, and with luck at most `spare` more."""
    low, high, limit = least, np.float32(np.inf), max(keys[0], keys[size - 1])
    for _ in range(_BISECTIONS):
        count = count_up_to(keys, size, limit)
        low, high = (limit, high) if count < k else (low, limit)
        if k <= count <= k + spare:
            break
        limit = np.float32(0.5) * (low + high) if high < np.inf else low + (low - least)
    return high
