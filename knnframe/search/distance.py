"""What a distance is, and the float64 measure that every engine reproduces bit for bit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from knnframe.errors import KnnframeError, listed, quoted
from knnframe.search.metrics import LANES, METRICS, Metric, over_largest, total
from knnframe.threads import spans, thread_map

#: Distances stop here, which leaves infinity to mean "no row".
FARTHEST = 1e308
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

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise KnnframeError(f"{quoted(self.metric)} is no metric. They are {listed(METRICS)}.")

    @property
    def definition(self) -> Metric:
        """Give the metric's entry in the table."""
        return METRICS[self.metric]

    def gaps(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give the signed gap in each column (cosine: of the unit vectors); shapes broadcast."""
        if self.definition.is_angular:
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
        units = over_largest(self.centred(rows))
        if (self.factors != 1).any():
            units *= self.factors
            over_largest(units)
        units /= np.maximum(np.sqrt(total(np.square(units.T, order="C")).T), 1)[..., None]
        return units


class Space:
    """The training rows as points between which gaps are plain differences.

    Under cosine the points are a copy of the rows, as unit vectors. Zero rows then get an axis of
    their own, which is at a right angle to every query.
    """

    def __init__(self, rows: np.ndarray, distance: Distance, threads: int = 1) -> None:
        self.points, self.distance, self.metric = rows, distance, distance.definition
        self.factors = np.array(distance.factors, dtype=np.float64)
        self.categorical = np.array(distance.categorical, dtype=bool)
        if self.metric.is_angular:
            self.points = _unit_points(rows, distance, threads)
            self.factors = np.ones(self.points.shape[1])
            self.categorical = np.zeros(len(self.factors), dtype=bool)
        self.mixed, self.shape = bool(self.categorical.any()), self.points.shape

    def locate(self, queries: np.ndarray) -> np.ndarray:
        """Turn (m, d) queries into points."""
        if not self.metric.is_angular:
            return queries
        points = np.zeros((len(queries), self.shape[1]))
        points[:, : queries.shape[1]] = self.distance.directions(queries)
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
            distances = np.minimum(self.metric.measure(gaps), FARTHEST).reshape(shape)
        return np.where(queries.any(axis=0), distances, 1) if self.metric.is_angular else distances


def _unit_points(rows: np.ndarray, distance: Distance, threads: int) -> np.ndarray:
    points = np.empty(rows.shape)

    def fill(span: slice) -> np.ndarray:
        points[span] = units = distance.directions(rows[span])
        return ~units.any(axis=1)

    pieces = spans(len(rows), _CELLS_AT_ONCE // rows.shape[1])
    is_zero = np.concatenate(thread_map(fill, pieces, threads))
    return np.column_stack([points, is_zero]) if is_zero.any() else points


def _quick_order(rows: np.ndarray) -> Literal["C", "F"]:
    """NumPy is quick only along a long axis, so narrow rows are laid out by column."""
    return "F" if rows.shape[-1] <= 4 * LANES else "C"
