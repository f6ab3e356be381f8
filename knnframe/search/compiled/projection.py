"""Wide rows on their first principal axes, where most of them can be ruled out more cheaply.

The axes are orthonormal in the approximations' units, so projecting never lengthens a distance or a
point. Whatever approximation.py proves of a row within a radius so holds for its projection too.
"""

from typing import NamedTuple

import numpy as np

from knnframe.search.approximation import Approximation
from knnframe.search.directions import widest_directions
from knnframe.threads import single_threaded_blas, spans, thread_map

AXES = 32
#: A smaller or narrower table is searched before its axes have paid for themselves.
FEWEST_ROWS, FEWEST_COLUMNS = 8000, 120

_SAMPLE, _PROBES, _CELLS_AT_ONCE = 512, 32, 1 << 16
#: The axes must rule out this share of the sample, for its own rows as queries.
_LEAST_RULED_OUT = 0.5


class Projection(NamedTuple):
    """The map from points to their coordinates on the axes."""

    centre: np.ndarray
    axes: np.ndarray  # (columns, AXES), times the columns' scales
    approximation: Approximation  # of the coordinates, which it only rounds

    def apply(self, points: np.ndarray, threads: int = 1) -> np.ndarray:
        """Project (m, d) points."""
        projected = np.empty((len(points), AXES))

        @np.errstate(all="ignore")
        def project(span: slice) -> None:
            some = np.matmul(points[span] - self.centre, self.axes, out=projected[span])
            # A point so far out that it overflows matters only to an infinite radius.
            some[np.isnan(some)] = 0

        with single_threaded_blas():
            thread_map(project, spans(len(points), _CELLS_AT_ONCE // len(self.axes)), threads)
        return projected


def fit_projection(points: np.ndarray, approximation: Approximation) -> Projection | None:
    """Find the axes of a sample; None where they would rule out too little."""
    if len(points) < FEWEST_ROWS or points.shape[1] < FEWEST_COLUMNS:
        return None
    sample = approximation.apply(points[:: len(points) // _SAMPLE + 1]).astype(np.float64)
    with single_threaded_blas():
        axes = _principal_axes(sample)
        nearest = np.partition(_squared_distances(sample), 1)[:, [1]]
        if np.mean(_squared_distances(sample @ axes) > nearest) < _LEAST_RULED_OUT:
            return None
    rounding = np.zeros(AXES), np.ones(AXES), np.full(AXES, np.inf), approximation.error
    with np.errstate(under="ignore"):
        scaled = axes * approximation.scales[:, None]
    return Projection(approximation.centre, scaled, Approximation(*rounding))


def _principal_axes(sample: np.ndarray) -> np.ndarray:
    """Found from values that are clipped so that no outlier takes an axis."""
    most = np.quantile(np.abs(sample[:_PROBES]), 0.99)
    tamed = sample.clip(-most, most)
    # Twice the axes that are wanted converge in fewer steps.
    basis = widest_directions(tamed, 2 * AXES)
    spread = tamed @ basis
    return basis @ np.linalg.eigh(spread.T @ spread)[1][:, -AXES:]


def _squared_distances(rows: np.ndarray) -> np.ndarray:
    """From a few of the rows to all."""
    squares, probes = np.einsum("ij,ij->i", rows, rows), slice(0, None, len(rows) // _PROBES + 1)
    return squares[probes, None] + squares - 2 * rows[probes] @ rows.T
