"""The float64 measure of distance.py, compiled."""

from typing import NamedTuple

import numpy as np

from knnframe.search.compiled.jit import c_array, inlined, kernel
from knnframe.search.compiled.simd import exact_key
from knnframe.search.distance import FARTHEST, Space
from knnframe.search.metrics import LANES, LEAST_SQUARE, MOST_SQUARE, RESCALE, RIGHT_ANGLE, SQUARES


class FlatSpace(NamedTuple):
    """A `Space` as kernels take it."""

    points: np.ndarray
    columns: np.ndarray  # see `exact_key`
    norm: int
    cosine: bool


def flatten(space: Space) -> FlatSpace:
    """Lay a space out for the kernels."""
    assert space.metric.norm is not None
    d = space.shape[1]
    padded = np.zeros((2, d + -d % LANES))
    padded[:, :d] = space.factors, np.where(space.categorical, 1, np.inf)
    columns = padded.reshape(2, -1, LANES).swapaxes(0, 1).flatten()
    return FlatSpace(c_array(space.points), columns, space.metric.norm, space.metric.is_angular)


@inlined
def measure(flat: FlatSpace, query: np.ndarray, point: np.ndarray) -> float:
    """Do what `Space.measure` does, for a query that is not a zero vector under cosine."""
    key = exact_key(flat.norm, query, point, flat.columns, len(query), 1.0)
    if flat.cosine:
        return 1.0 if abs(key / 2 - 1) < RIGHT_ANGLE else key / 2
    if flat.norm != SQUARES:
        return min(key, FARTHEST)
    if LEAST_SQUARE <= key <= MOST_SQUARE:
        return np.sqrt(key)
    scale = RESCALE if key < LEAST_SQUARE else 1 / RESCALE
    key = exact_key(SQUARES, query, point, flat.columns, len(query), scale)
    return min(np.sqrt(key) / scale, FARTHEST)


@inlined
def has_no_direction(flat: FlatSpace, query: np.ndarray) -> bool:
    j = 0
    while flat.cosine and j < len(query) and query[j] == 0:
        j += 1
    return j == len(query)


@kernel
def measure_all(flat: FlatSpace, queries: np.ndarray, table: np.ndarray) -> None:
    """Fill in the distance from each query to each row."""
    n, d = flat.points.shape
    # A cacheful of rows at a time.
    for first in range(0, n, 4096 // d + 1):
        for q in range(len(queries)):
            blank = has_no_direction(flat, queries[q])
            for row in range(first, min(first + 4096 // d + 1, n)):
                point = flat.points[row]
                table[q, row] = 1.0 if blank else measure(flat, queries[q], point)
