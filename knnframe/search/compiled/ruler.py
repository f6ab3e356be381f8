"""The float64 measure of distance.py, compiled."""

from typing import NamedTuple

import numpy as np

from knnframe.search import distance
from knnframe.search.compiled.jit import inlined, kernel, plain
from knnframe.search.compiled.simd import LARGEST, SQUARES, SUM, direction, exact_key
from knnframe.search.distance import (
    FARTHEST,
    LANES,
    LEAST_SQUARE,
    MOST_SQUARE,
    RESCALE,
    RIGHT_ANGLE,
)


class Ruler(NamedTuple):
    """A `Space` as kernels take it. `exact_key` describes `columns`, and `direction` `compass`."""

    rows: np.ndarray
    width: int  # of a point
    columns: np.ndarray
    compass: np.ndarray  # empty if the rows are the points
    norm: int
    cosine: bool


def new_ruler(space: distance.Space, *, with_points: bool = False) -> Ruler:
    """Lay a space out for the kernels; `with_points` spends memory to measure many rows faster."""
    columns = _interleaved(space.factors, np.where(space.categorical, 1, np.inf))
    given, cosine = space.distance, space.metric == "cosine"
    rows, compass = space.rows, np.empty(0)
    if with_points:
        rows = space.points
    elif cosine:
        compass = _interleaved(given.centre, given.floors, given.factors)
    return Ruler(plain(rows), space.shape[1], columns, compass, norm_of(space), cosine)


def _interleaved(*fields: np.ndarray | float) -> np.ndarray:
    d = np.size(fields[-1])
    flat = np.zeros((len(fields), (d // LANES + 1) * LANES))
    for padded, field in zip(flat, fields, strict=True):
        padded[:d] = field
    return flat.reshape(len(fields), -1, LANES).swapaxes(0, 1).ravel()


def norm_of(space: distance.Space) -> int:
    """Say how the gaps of the columns combine."""
    return {"manhattan": SUM, "chebyshev": LARGEST}.get(space.metric, SQUARES)


def room_for_a_point(ruler: Ruler) -> np.ndarray:
    """Give the memory that `point_of` needs."""
    return np.empty(ruler.width + LANES)


@inlined
def point_of(ruler: Ruler, row: int, room: np.ndarray) -> tuple[np.ndarray]:
    """Do what `Space.points_at` does, for one row. numba returns a view only inside a tuple."""
    if len(ruler.compass) == 0:
        return (ruler.rows[row],)
    d = ruler.rows.shape[1]
    square = direction(ruler.rows[row], d, ruler.compass, room)
    if ruler.width > d:
        room[d] = square == 0
    return (room[: ruler.width],)


def points_at(ruler: Ruler, rows: np.ndarray) -> np.ndarray:
    """Do what `Space.points_at` does."""
    points = np.empty((len(rows), ruler.width))
    _copy_points(ruler, rows, room_for_a_point(ruler), points)
    return points


@kernel
def _copy_points(ruler: Ruler, rows: np.ndarray, room: np.ndarray, points: np.ndarray) -> None:
    for i in range(len(rows)):
        (point,) = point_of(ruler, rows[i], room)
        for j in range(ruler.width):
            points[i, j] = point[j]


@inlined
def measure(ruler: Ruler, query: np.ndarray, point: np.ndarray) -> float:
    """Do what `Space.measure` does, for a query that is not a zero vector under cosine."""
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
    """Fill in the distance from each query to each row, of a ruler `with_points`."""
    n, d = ruler.rows.shape
    # A cacheful of rows at a time.
    for first in range(0, n, 4096 // d + 1):
        for q in range(len(queries)):
            blank = has_no_direction(ruler, queries[q])
            for row in range(first, min(first + 4096 // d + 1, n)):
                point = ruler.rows[row]
                table[q, np.uint64(row)] = 1.0 if blank else measure(ruler, queries[q], point)
