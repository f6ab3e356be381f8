"""The float32 coordinates that filters work on, and how far they can be trusted.

A point's approximation is `(point - centre) * scales`, clipped to ±CLIP and rounded to float32. The
gap between two of them is capped at `caps`, which makes it a mismatch in a categorical column.

Let D be a row's true distance from a query q, in these units, and A the distance between their
approximations, computed in float32. Rounding moves a point x by at most 2^-24 |x|, and
|x| <= |q| + D. So, however far out other rows lie,

    |A - D| <= error * A + slack,    slack = ROUNDING * |q| + FLOOR * columns,

where `error` covers the arithmetic, and FLOOR covers underflow. If k rows have A <= B, then every
row that is nearer than the k-th or tied with it has A <= (B + 2 * slack) * (1 + 3 * error): the
query's *radius*. Clipping only shortens distances, so it never puts a row outside the radius; but
it voids B, so the radius is infinite once B or a coordinate of q passes TRUSTED.
"""

import math
from typing import NamedTuple

import numpy as np

from knnframe.search.distance import Space

CLIP, TRUSTED = 1e15, 1e14
ROUNDING, FLOOR = 2.0**-22, 1e-14
_SAMPLE = 128


class Approximation(NamedTuple):
    """The map from points to approximations."""

    centre: np.ndarray
    scales: np.ndarray
    caps: np.ndarray
    error: float

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Approximate (m, d) points."""
        with np.errstate(over="ignore", under="ignore"):
            moved = points - self.centre
            moved *= self.scales
            return np.clip(moved, -CLIP, CLIP, out=moved).astype(np.float32)


def fit_approximation(space: Space) -> Approximation:
    """Put the typical row near the origin, and about 1 away from it."""
    factors, categorical = space.factors, space.categorical
    sample = space.points[:: max(len(space.points) // _SAMPLE, 1)]
    centre = np.where(categorical, 0, np.sort(sample, axis=0)[len(sample) // 2])
    with np.errstate(over="ignore", under="ignore"):
        sizes = np.sort((np.where(categorical, 1, np.abs(sample - centre)) * factors).max(axis=1))
        sizes = sizes[sizes > 0]
        typical = max(sizes[len(sizes) // 2] if len(sizes) else 1, 1e-270 * max(factors.max(), 1))
        unit = 2.0 ** -math.frexp(min(typical, 1e270))[1]
        scales = factors * unit
        # Codes are spread by a power of two, which keeps them exact and at least a cap apart.
        spacing = np.ldexp(1.0, np.frexp(scales)[1])
        caps = np.where(categorical, np.minimum(scales, CLIP), np.inf).astype(np.float32)
    error = (len(factors) + 16) * 2.0**-23
    return Approximation(centre, np.where(categorical, spacing, scales), caps, error)
