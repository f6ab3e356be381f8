"""Rows that are copies of one another, and so must share a fold."""

import numpy as np
import pandas as pd

from knnframe.features.fingerprints import fingerprints

#: Fewer copies than this, or than this share of the rows, hardly move a score.
_FEWEST_COPIES, _LEAST_COPIED = 5, 0.03
#: Copies are this many times more than chance would make, were the columns independent.
_BEYOND_CHANCE = 30
#: Chance never repeats this many different rows equally often, as stacking a table does.
_FEWEST_STACKED = 30
#: Real copies agree on the label, but for this share of them.
_MOST_CONFLICTS = 0.2
#: A column of so few values may be all that tells two copies apart, as a batch number does.
_FEW_VALUES = 5
_MOST_DECIMALS = 6


def copy_codes(values: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """A number for each row that its copies share; None if repeats are rare, or are by chance."""
    is_varied = np.array([_has_many_values(column) for column in values.T])
    codes = _rounded_copies(values, labels)
    for columns in ([is_varied] if 1 < is_varied.sum() < len(is_varied) else []) + [slice(None)]:
        with np.errstate(over="ignore"):
            # A copy may have passed through float32.
            rounded = values[:, columns].astype(np.float32).astype(np.float64)
        keys = fingerprints(rounded, np.arange(rounded.shape[1]))
        if _are_few(np.count_nonzero(np.diff(np.sort(keys)) == 0), len(keys)):
            break
        if (found := _copies(pd.factorize(keys)[0], rounded, labels)) is not None:
            codes = joined(codes, found)
    return codes


def joined(one: np.ndarray | None, other: np.ndarray | None) -> np.ndarray | None:
    """The finest groups that keep the groups of both whole."""
    if one is None or other is None:
        return other if one is None else one
    lowest, before = np.arange(len(one)), None
    while not np.array_equal(lowest, before):  # type: ignore[arg-type]
        before = lowest
        for codes in (one, other):
            of_group = np.full(codes.max() + 1, len(one))
            np.minimum.at(of_group, codes, lowest)
            lowest = lowest[of_group[codes]]
    return lowest


def _has_many_values(column: np.ndarray) -> bool:
    return any(len(pd.unique(cells)) > _FEW_VALUES for cells in (column[:64], column))


def _are_few(n_copies: int | np.integer, n_rows: int) -> bool:
    return bool(n_copies < max(_FEWEST_COPIES, _LEAST_COPIED * n_rows))


def _agree(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly all the groups of several rows have one label each."""
    sizes = np.bincount(codes)
    one_label = np.empty(len(sizes), labels.dtype)
    one_label[codes] = labels
    has_conflict = np.bincount(codes, labels != one_label[codes]) > 0
    return bool(has_conflict[sizes > 1].mean() <= _MOST_CONFLICTS)


@np.errstate(over="ignore")
def _rounded_copies(values: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Copies that were rounded to fewer decimals, as an export does."""
    n = len(values)
    for decimals in range(_MOST_DECIMALS + 1):
        is_short = np.ones(n, bool)
        for column in values.T:
            is_short &= ~(np.abs(column - column.round(decimals)) > 0)
            if _are_few(np.count_nonzero(is_short), n):
                break
        else:
            if _are_few(np.count_nonzero(~is_short), n):
                return None
            codes = _short_and_long(values, values.round(decimals), is_short)
            if codes is not None and _agree(codes, labels):
                return codes
    return None


def _short_and_long(
    values: np.ndarray, rounded: np.ndarray, is_short: np.ndarray
) -> np.ndarray | None:
    """Join rows of few decimals with the longer rows that round to them, unless chance would."""
    n_up, n_down = np.count_nonzero(rounded > values), np.count_nonzero(rounded < values)
    if min(n_up, n_down) < max(n_up, n_down) / 4:
        return None  # Rounding goes both ways, unlike the step from a price of 4.99 to one of 5.
    order = np.arange(values.shape[1])
    points = pd.factorize(fingerprints(rounded, order))[0]
    is_first = ~pd.Index(fingerprints(values, order)).duplicated()
    n_short, n_long = (np.bincount(points, is_first & which) for which in (is_short, ~is_short))
    # Without copies, a long row is as likely to round like another long row as like a short one.
    by_chance = (1 + n_long @ (n_long - 1)) * n_short.sum() / n_long.sum()
    is_copied = n_short * n_long > 0
    if _are_few(is_copied.sum(), is_first.sum()) or n_short @ n_long < _BEYOND_CHANCE * by_chance:
        return None
    return np.where(is_copied[points], points, len(is_copied) + np.arange(len(points)))


def _copies(points: np.ndarray, values: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    n, sizes = len(points), np.bincount(points)
    is_saturated = n >= 5 * len(sizes) and 20 * (sizes == 1).sum() < n
    is_stacked = len(sizes) >= _FEWEST_STACKED and np.gcd.reduce(sizes) > 1
    if is_saturated and not is_stacked and not (values > np.floor(values)).any():
        return None  # Few rows are possible, and nearly all have been seen several times.
    first = np.empty(len(sizes), np.int64)
    first[points] = np.arange(n)
    by_chance = np.full(len(sizes), n - 1.0)
    for column in values.T:
        cells = pd.factorize(column, use_na_sentinel=False)[0]
        by_chance *= (np.bincount(cells)[cells[first]] - 1) / (n - 1)
    is_copied = sizes - 1 > _BEYOND_CHANCE * by_chance
    if _are_few((sizes - 1)[is_copied].sum(), n):
        return None
    codes = np.where(is_copied[points], first[points], np.arange(n))
    return codes if _agree(codes, labels) else None
