"""The table of metrics: how the gaps of a pair's columns make a distance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: The norms for which the filters have bounds.
SQUARES, SUM, LARGEST = NORMS = range(3)
#: Column j is added into partial sum j % LANES, and the partial sums are then folded in halves.
LANES = 8
#: A sum of squares outside this range is taken again, from gaps rescaled by a power of two.
LEAST_SQUARE, MOST_SQUARE, RESCALE = 2.0**-900, 2.0**900, 2.0**600
#: A cosine distance this close to 1 is 1, so that rounding never moves a zero vector.
RIGHT_ANGLE = 1e-13


class Metric(NamedTuple):
    """An entry of METRICS."""

    #: From (d, pairs) gaps, which it may overwrite, to distances.
    measure: Callable[[np.ndarray], np.ndarray]
    #: From absolute gaps, of which each pair's largest is 1, to what each counts in the distance.
    weigh: Callable[[np.ndarray], np.ndarray]
    #: The norm by which the kernels reproduce `measure`. Without one, NumPy measures every row.
    norm: int | None = None
    #: Whether the gaps are those between the rows' unit vectors.
    is_angular: bool = False

    def parts(self, gaps: np.ndarray) -> np.ndarray:
        """Split distances into the columns' shares, from (pairs, d) gaps. Copies get zeros.

        >>> METRICS["euclidean"].parts(np.array([[3.0, -4.0], [0.0, 0.0]])).round(2).tolist()
        [[0.36, 0.64], [0.0, 0.0]]
        """
        sizes = self.weigh(over_largest(np.abs(gaps)))
        return sizes / np.maximum(sizes.sum(axis=-1, keepdims=True), 1.0)


def over_largest(vectors: np.ndarray) -> np.ndarray:
    """Divide each vector in place by its largest value, so that its squares stay in range."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    vectors /= np.where(largest > 0, largest, 1)
    return vectors


def total(terms: np.ndarray) -> np.ndarray:
    """Add up the (d, pairs) terms in the fixed order, overwriting them."""
    for start in range(LANES, len(terms), LANES):
        block = terms[start : start + LANES]
        terms[: len(block)] += block
    for half in (4, 2, 1):
        block = terms[half : 2 * half]
        terms[: len(block)] += block
    return terms[0]


def _euclidean(gaps: np.ndarray) -> np.ndarray:
    squares = total(np.square(gaps))
    lengths = np.sqrt(squares)
    for odd, scale in ((squares < LEAST_SQUARE, RESCALE), (squares > MOST_SQUARE, 1 / RESCALE)):
        if odd.any():
            lengths[odd] = np.sqrt(total(np.square(gaps[:, odd] * scale))) / scale
    return lengths


def _manhattan(gaps: np.ndarray) -> np.ndarray:
    return total(np.abs(gaps, out=gaps))


def _chebyshev(gaps: np.ndarray) -> np.ndarray:
    return np.abs(gaps, out=gaps).max(axis=0)


def _cosine(gaps: np.ndarray) -> np.ndarray:
    distances = total(np.square(gaps, out=gaps)) / 2
    return np.where(np.abs(distances - 1) < RIGHT_ANGLE, 1, distances)


METRICS = frozendict(
    euclidean=Metric(_euclidean, np.square, SQUARES),
    manhattan=Metric(_manhattan, np.abs, SUM),
    chebyshev=Metric(_chebyshev, lambda sizes: (sizes > 1 - 1e-9) * 1.0, LARGEST),
    cosine=Metric(_cosine, np.square, SQUARES, is_angular=True),
)
