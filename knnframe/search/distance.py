"""What a distance is, and the float64 measure that every engine reproduces bit for bit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from knnframe.search.workers import run_all, spans

#: Column j is added into partial sum j % LANES, and the partial sums are then folded in halves.
LANES = 8
#: A sum of squares outside this range is taken again, from gaps rescaled by a power of two.
LEAST_SQUARE, MOST_SQUARE, RESCALE = 2.0**-900, 2.0**900, 2.0**600
#: Distances stop here, which leaves infinity to mean "no row".
FARTHEST = 1e308
#: A cosine distance this close to 1 is 1, so that rounding never moves a zero vector.
RIGHT_ANGLE = 1e-13
_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Distance:
    """A metric over weighted columns.

    The gap in column j is `(q[j] - x[j]) * factors[j]`, or `factors[j] * (q[j] != x[j])` where
    `categorical[j]`. Cosine is 1 minus the cosine of the two rows' `centred` values times
    `factors`.
    """

    metric: str
    factors: np.ndarray
    categorical: np.ndarray
    centre: np.ndarray | float = 0.0
    negligible: np.ndarray | float = 0.0

    def gaps(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give the signed gap in each column (cosine: of the unit vectors); shapes broadcast."""
        if self.metric == "cosine":
            return self.directions(queries) - self.directions(rows)
        gaps = np.subtract(queries, rows, order=_quick_order(rows))
        if self.categorical.any():
            gaps[..., self.categorical] = gaps[..., self.categorical] != 0
        return gaps * self.factors

    @cached_property
    def floors(self) -> np.ndarray:
        """Give the largest value of each column that counts as its centre."""
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            return np.where(self.factors > 0, self.negligible / self.factors, np.inf)

    def centred(self, rows: np.ndarray) -> np.ndarray:
        """Subtract the centre. What the factors would leave `negligible` becomes 0."""
        moved = np.array(rows, np.float64, order=_quick_order(rows))
        moved -= self.centre
        if self.floors.any():
            moved[np.abs(moved) <= self.floors] = 0
        return moved

    def directions(self, rows: np.ndarray) -> np.ndarray:
        """Give the unit vectors between which cosines are taken, or zeros."""
        # Dividing first gives exact multiples the same bits, and keeps the squares in range.
        units = _over_largest(self.centred(rows))
        if (self.factors != 1).any():
            units *= self.factors
            _over_largest(units)
        units /= np.maximum(np.sqrt(_total(np.square(units.T, order="C")).T), 1)[..., None]
        return units


class Space:
    """The training rows as points between which gaps are plain differences.

    Under cosine the points are unit vectors, made when they are needed. Zero rows then get an axis
    of their own, which is at a right angle to every query.
    """

    def __init__(self, rows: np.ndarray, distance: Distance, threads: int = 1) -> None:
        self.rows, self.distance, self.metric = rows, distance, distance.metric
        self.factors = np.array(distance.factors, dtype=np.float64)
        self.categorical = np.array(distance.categorical, dtype=bool)
        self._threads, self._pieces = threads, spans(len(rows), _CELLS_AT_ONCE // rows.shape[1])
        if self.metric == "cosine":
            centred = (distance.centred(rows[piece]) for piece in self._pieces)
            has_zero = not all(piece.any(axis=1).all() for piece in centred)
            self.factors = np.ones(rows.shape[1] + has_zero)
            self.categorical = np.zeros(len(self.factors), dtype=bool)
        self.mixed = bool(self.categorical.any())
        self.shape = len(rows), len(self.factors)

    def locate(self, queries: np.ndarray) -> np.ndarray:
        """Turn (m, d) queries into points."""
        if self.metric != "cosine":
            return queries
        points = np.zeros((len(queries), self.shape[1]))
        points[:, : queries.shape[1]] = self.distance.directions(queries)
        return points

    def points_at(self, which: slice) -> np.ndarray:
        """Give the points of some rows."""
        rows = self.rows[which]
        points = self.locate(rows)
        if points.shape != rows.shape:
            points[:, -1] = ~points.any(axis=1)
        return points

    @cached_property
    def points(self) -> np.ndarray:
        """Give all the points, which under cosine doubles the memory."""
        if self.metric != "cosine":
            return self.rows
        points = np.empty(self.shape)
        run_all(lambda at: np.copyto(points[at], self.points_at(at)), self._pieces, self._threads)
        return points

    def measure(self, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Give the distances between two arrays of points that broadcast, columns first."""
        with np.errstate(over="ignore", under="ignore"):
            gaps = np.subtract(queries, points, order="C")
            shape, gaps = gaps.shape[1:], gaps.reshape(len(gaps), -1)
            if self.mixed:
                gaps[self.categorical] = gaps[self.categorical] != 0
            # Subtract before scaling, so that equal gaps between integers stay exactly tied.
            gaps *= self.factors[:, None]
            distances = np.minimum(_NORMS[self.metric](gaps), FARTHEST).reshape(shape)
        return np.where(queries.any(axis=0), distances, 1) if self.metric == "cosine" else distances


def _quick_order(rows: np.ndarray) -> Literal["C", "F"]:
    """NumPy is quick only along a long axis, so narrow rows are laid out by column."""
    return "F" if rows.shape[-1] <= 4 * LANES else "C"


def _over_largest(vectors: np.ndarray) -> np.ndarray:
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    vectors /= np.where(largest > 0, largest, 1)
    return vectors


def _total(terms: np.ndarray) -> np.ndarray:
    """Add up the (d, pairs) terms in the fixed order, overwriting them."""
    for start in range(LANES, len(terms), LANES):
        block = terms[start : start + LANES]
        terms[: len(block)] += block
    for half in (4, 2, 1):
        block = terms[half : 2 * half]
        terms[: len(block)] += block
    return terms[0]


def _euclidean(gaps: np.ndarray) -> np.ndarray:
    squares = _total(np.square(gaps))
    lengths = np.sqrt(squares)
    for odd, scale in ((squares < LEAST_SQUARE, RESCALE), (squares > MOST_SQUARE, 1 / RESCALE)):
        if odd.any():
            lengths[odd] = np.sqrt(_total(np.square(gaps[:, odd] * scale))) / scale
    return lengths


def _cosine(gaps: np.ndarray) -> np.ndarray:
    distances = _total(np.square(gaps, out=gaps)) / 2
    return np.where(np.abs(distances - 1) < RIGHT_ANGLE, 1, distances)


_NORMS = {
    "euclidean": _euclidean,
    "manhattan": lambda gaps: _total(np.abs(gaps, out=gaps)),
    "chebyshev": lambda gaps: np.abs(gaps, out=gaps).max(axis=0),
    "cosine": _cosine,
}
