"""Stretches of the columns, through which the network and the trees read a row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Self

import numpy as np
import pandas as pd

#: An encoded column, and the least and greatest value of a stretch of it.
type Interval = tuple[int, float, float]

_MOST_LEVELS, _MOST_BINS, _MOST_TAILS = 256, 384, 768
_FEWEST_ROWS_OF_A_LEVEL = 3
_FEWEST_TAILS_EACH, _MOST_TAILS_EACH = 8, 64
#: This many numbers can all have their bins and tails.
MOST_NUMBERS_CUT = _MOST_TAILS // _FEWEST_TAILS_EACH


@dataclass(frozen=True, eq=False)
class Intervals:
    """A category's level is the stretch from its code to its code."""

    columns: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, intervals: list[Interval]) -> Self:
        columns, lows, highs = np.array(intervals, float).reshape(-1, 3).T.copy()
        return cls(columns.astype(np.int64), lows, highs)

    def contain(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row lies in each interval, (intervals, n)."""
        values = np.ascontiguousarray(rows.T)[self.columns]
        return (values >= self.lows[:, None]) & (values <= self.highs[:, None])

    def ramps(self, rows: np.ndarray) -> np.ndarray:
        """How far each row is along each interval, (n, intervals); for a level, whether in it."""
        values, is_level = np.ascontiguousarray(rows.T)[self.columns], self.lows == self.highs
        is_in_level = values[is_level] == self.lows[is_level, None]
        np.clip(values, self.lows[:, None], self.highs[:, None], out=values)
        values -= self.lows[:, None]
        values /= np.where(is_level, 1, self.highs - self.lows)[:, None]
        values[is_level] = is_in_level
        return values.T

    def recoded(self, before: np.ndarray, after: np.ndarray) -> Self:
        """Give each level the code that its rows have in `after`."""
        lows, highs = self.lows.copy(), self.highs.copy()
        for at in np.flatnonzero(lows == highs):
            column = self.columns[at]
            lows[at] = highs[at] = after[(before[:, column] == lows[at]).argmax(), column]
        return replace(self, lows=lows, highs=highs)


def common_levels(rows: np.ndarray, categories: Iterable[int]) -> list[Interval]:
    """The levels with the most rows; of equals, the one that these rows show first."""
    found: list[tuple[int, Interval]] = []
    for at in categories:
        codes, levels = pd.factorize(rows[:, at])
        sizes = np.bincount(codes)
        common = np.flatnonzero(sizes >= _FEWEST_ROWS_OF_A_LEVEL)
        found += [(sizes[each], (at, levels[each], levels[each])) for each in common]
    found.sort(key=lambda each: -each[0])
    return [interval for _, interval in islice(found, _MOST_LEVELS)]


def bins(rows: np.ndarray, numbers: list[int], n_each: int) -> list[Interval]:
    """The stretches between each number's quantiles, unless it has only two values."""
    n_each = min(n_each, _MOST_BINS // max(len(numbers), 1))
    edges = {at: _quantiles(rows[:, at], n_each) for at in numbers}
    return [(at, *ends) for at in numbers if len(edges[at]) > 2 for ends in pairwise(edges[at])]


def tails(rows: np.ndarray, numbers: list[int]) -> list[Interval]:
    """The stretches from each number's quantiles upward."""
    n_each, top = min(_MOST_TAILS_EACH, _MOST_TAILS // max(len(numbers), 1)), np.finfo(float).max
    return [(at, edge, top) for at in numbers for edge in _quantiles(rows[:, at], n_each)[1:]]


def _quantiles(values: np.ndarray, n_bins: int) -> np.ndarray:
    """A repeated value counts little here, so that a column of mostly zeros has many edges."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    mass = np.sqrt(counts).cumsum()
    return np.unique(distinct[np.searchsorted(mass, np.linspace(0, mass[-1], n_bins + 1))])
