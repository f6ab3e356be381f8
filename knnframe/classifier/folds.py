"""Assign rows to folds by their content, so that row order and class names change nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knnframe.features import Training
from knnframe.features.fingerprints import scramble, sums_by


class Split(NamedTuple):
    """Two masks over the training rows. Some rows may be in neither."""

    learned: np.ndarray
    held: np.ndarray


def are_independent(training: Training) -> bool:
    """Whether any row may vote on any other, as in leave-one-out."""
    return training.times is None and training.units is None


def count_units(training: Training) -> int:
    """How many things there are to assign: times, else groups, else rows."""
    units = training.units if training.times is None else training.times
    return len(training) if units is None else len(np.unique(units))


def splits(training: Training, n_folds: int, seed: int = 0) -> list[Split]:
    """Up to `n_folds` stratified folds, or periods after a first; none if rows cannot be split.

    No row is held twice. A class smaller than `n_folds` is in only some.
    """
    if training.times is not None:
        return _periods(training, np.arange(1, n_folds + 1) * len(training) // (n_folds + 1))
    n_folds = min(n_folds, count_units(training))
    folds = _stratified_ranks(training, seed) % n_folds
    return [Split(folds != fold, folds == fold) for fold in range(n_folds) if n_folds > 1]


def halves(training: Training) -> list[Split]:
    """Two stratified folds of single rows, whatever their groups, times and copies."""
    return splits(replace(training, groups=None, times=None, finds_copies=False), 2)


def hold_out(training: Training, n_held: int, seed: int) -> list[Split]:
    """A stratified choice of rows, or of groups if there are any; or else the latest rows."""
    if training.times is not None:
        return _periods(training, np.array([len(training) - n_held]))
    ranks = _stratified_ranks(training, seed)
    size = int(ranks.max()) + 1
    held = (ranks * n_held + size // 2) % size >= size - n_held
    return [Split(~held, held)]


def _periods(training: Training, n_before: np.ndarray) -> list[Split]:
    """Cut the rows after about so many, but never between two of one time."""
    assert training.times is not None
    times, sizes = np.unique_counts(training.times)
    order = times.argsort()
    times, earlier = times[order], np.cumsum(sizes[order])[:-1]
    if len(times) == 1:
        return []
    cuts = np.rint(np.interp(n_before, earlier, np.arange(1, len(times)))).astype(np.int64)
    starts = times[np.unique(cuts)]
    period, found = starts.searchsorted(training.times, "right"), []
    for at in range(1, len(starts) + 1):
        learned, held = period < at, period == at
        if training.groups is not None and training.schema.holds_out_groups:
            learned &= ~np.isin(training.groups, training.groups[held])
        found.append(Split(learned, held))
    return [each for each in found if each.learned.any()]


def _stratified_ranks(training: Training, seed: int) -> np.ndarray:
    """Give each row its place in an order that is shuffled within each class.

    Any evenly spaced selection of places is stratified. The rows of a group share one place.
    """
    keys = scramble(training.keys, seed + 1)
    classes = sums_by(training.labels, training.keys).argsort().argsort()[training.labels]
    if training.units is None:
        by_key = np.argsort(keys)
        return _ranks(by_key[np.argsort(classes[by_key].astype(np.uint16), kind="stable")])
    _, groups, sizes = np.unique(training.units, return_inverse=True, return_counts=True)
    mean_class = np.bincount(groups, classes) / sizes
    return _ranks(np.lexsort((sums_by(groups, keys), sizes, np.rint(mean_class))))[groups]


def _ranks(order: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return ranks
