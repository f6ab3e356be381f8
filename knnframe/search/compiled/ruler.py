"""The float64 measure of distance.py, compiled."""

from typing import NamedTuple

import numpy as np

from knnframe.search import distance
from knnframe.search.compiled.jit import inlined, kernel, plain
from knnframe.search.compiled.simd import SQUARES, exact_key
from knnframe.search.distance import (
    FARTHEST,
    LANES,
    LEAST_SQUARE,
    MOST_SQUARE,
    RESCALE,
    RIGHT_ANGLE,
)


class Ruler(NamedTuple):
    """A `Space` as kernels take it; `exact_key` describes `columns`."""

    points: np.ndarray
    columns: np.ndarray
    norm: int
    cosine: bool


def new_ruler(space: distance.Space) -> Ruler:
    """Lay a space out for the kernels."""
    d = len(space.factors)
    flat = np.zeros((2, (d // LANES + 1) * LANES))
    flat[:, :d] = space.factors, np.where(space.categorical, 1, np.inf)
    columns = flat.reshape(2, -1, LANES).swapaxes(0, 1).ravel()
    return Ruler(plain(space.points), columns, norm_of(space), space.metric == "cosine")


def norm_of(space: distance.Space) -> int:
    """Say how the gaps of the columns combine."""
    return SQUARES if space.metric == "cosine" else distance.METRICS.index(space.metric)


@inlined
def measure(ruler: Ruler, query: np.ndarray, row: int) -> float:
    """Do what `Space.measure` does, for a query that is not a zero vector under cosine."""
    point = ruler.points[row]
    key = exact_key(ruler.norm, query, point, ruler.columns, len(query), 1.0)
    if ruler.cosine:
        return 1.0 if abs(key / 2 - 1) < RIGHT_ANGLE else key / 2
    if ruler.norm != SQUARES:
        return min(key, FARTHEST)
    if LEAST_SQUARE <= key <= MOST_SQUARE:
        return np.sqrt(key)
    scale = RESCALE if key < LEAST_SQUARE else 1 / RESCALE
    key = exact_key(SQUARES, query, point, ruler.columns, len(query), scale)
    return min(np.sqrt(key) / scale, FARTHEST)


@inlined
def has_no_direction(ruler: Ruler, query: np.ndarray) -> bool:
    j = 0
    while ruler.cosine and j < len(query) and query[j] == 0:
        j += 1
    return j == len(query)


@kernel
def measure_all(ruler: Ruler, queries: np.ndarray, table: np.ndarray) -> None:
    """Fill in the distance from each query to each row, a cacheful of rows at a time."""
    n, d = ruler.points.shape
    for first in range(0, n, 4096 // d + 1):
        for q in range(len(queries)):
            blank = has_no_direction(ruler, queries[q])
            for row in range(first, min(first + 4096 // d + 1, n)):
                table[q, np.uint64(row)] = 1.0 if blank else measure(ruler, queries[q], row)
