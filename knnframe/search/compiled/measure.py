"""The float64 measure of distance.py, compiled."""

from typing import NamedTuple

import numpy as np

from knnframe.search.compiled.jit import c_array, inlined, kernel
from knnframe.search.compiled.simd import direction, exact_key
from knnframe.search.distance import FARTHEST, Space
from knnframe.search.metrics import LANES, LEAST_SQUARE, MOST_SQUARE, RESCALE, RIGHT_ANGLE, SQUARES


class FlatSpace(NamedTuple):
    """A `Space` as kernels take it. `exact_key` describes `columns`, and `direction` `centring`."""

    rows: np.ndarray
    width: int  # of a point
    columns: np.ndarray
    centring: np.ndarray  # empty if the rows are the points
    norm: int
    cosine: bool


def flatten(space: Space, *, with_points: bool = False) -> FlatSpace:
    """Lay a space out for the kernels; `with_points` spends memory to measure many rows faster."""
    columns = _interleaved(space.factors, np.where(space.categorical, 1, np.inf))
    given, norm, cosine = space.distance, space.metric.norm, space.metric.is_angular
    assert norm is not None
    rows, centring = space.rows, np.empty(0)
    if with_points:
        rows = space.points
    elif cosine:
        centring = _interleaved(given.centre, given.floors, given.factors)
    return FlatSpace(c_array(rows), space.shape[1], columns, centring, norm, cosine)


def _interleaved(*fields: np.ndarray | float) -> np.ndarray:
    d = np.size(fields[-1])
    flat = np.zeros((len(fields), (d // LANES + 1) * LANES))
    for padded, field in zip(flat, fields, strict=True):
        padded[:d] = field
    return flat.reshape(len(fields), -1, LANES).swapaxes(0, 1).ravel()


def room_for_a_point(flat: FlatSpace) -> np.ndarray:
    """Give the memory that `point_of` needs."""
    return np.empty(flat.width + LANES)


@inlined
def point_of(flat: FlatSpace, row: int, room: np.ndarray) -> tuple[np.ndarray]:
    """Do what `Space.points_at` does, for one row. numba returns a view only inside a tuple."""
    if len(flat.centring) == 0:
        return (flat.rows[row],)
    d = flat.rows.shape[1]
    square = direction(flat.rows[row], d, flat.centring, room)
    if flat.width > d:
        room[d] = square == 0
    return (room[: flat.width],)


def points_at(flat: FlatSpace, rows: np.ndarray) -> np.ndarray:
    """Do what `Space.points_at` does."""
    points = np.empty((len(rows), flat.width))
    _copy_points(flat, rows, room_for_a_point(flat), points)
    return points


@kernel
def _copy_points(flat: FlatSpace, rows: np.ndarray, room: np.ndarray, points: np.ndarray) -> None:
    for i in range(len(rows)):
        (point,) = point_of(flat, rows[i], room)
        for j in range(flat.width):
            points[i, j] = point[j]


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
    """Fill in the distance from each query to each row, of a flat `with_points`."""
    n, d = flat.rows.shape
    # A cacheful of rows at a time.
    for first in range(0, n, 4096 // d + 1):
        for q in range(len(queries)):
            blank = has_no_direction(flat, queries[q])
            for row in range(first, min(first + 4096 // d + 1, n)):
                point = flat.rows[row]
                table[q, np.uint64(row)] = 1.0 if blank else measure(flat, queries[q], point)
