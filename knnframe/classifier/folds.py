"""Assign rows to folds by their content, so that row order and class names change nothing."""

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
    return training.groups is None


def count_units(training: Training) -> int:
    """How many things there are to assign: groups if there are any, else rows."""
    return len(training) if training.groups is None else len(np.unique(training.groups))


def splits(training: Training, n_folds: int, seed: int = 0) -> list[Split]:
    """Up to `n_folds` stratified folds; none if the rows cannot be split.

    No row is held twice. A class smaller than `n_folds` is in only some.
    """
    n_folds = min(n_folds, count_units(training))
    held = split(training, n_folds, seed) if n_folds > 1 else []
    return [Split(~mask, mask) for mask in held]


def stratified_ranks(training: Training, seed: int) -> np.ndarray:
    """Give each row its place in an order that is shuffled within each class.

    Any evenly spaced selection of places is stratified. The rows of a group share one place.
    """
    keys = scramble(training.keys, seed + 1)
    classes = sums_by(training.labels, training.keys).argsort().argsort()[training.labels]
    if training.groups is None:
        by_key = np.argsort(keys)
        return _places(by_key[np.argsort(classes[by_key].astype(np.uint16), kind="stable")])
    _, groups, sizes = np.unique(training.groups, return_inverse=True, return_counts=True)
    mean_class = np.bincount(groups, classes) / sizes
    return _places(np.lexsort((sums_by(groups, keys), sizes, np.rint(mean_class))))[groups]


def _places(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def split(training: Training, n_folds: int, seed: int = 0) -> list[np.ndarray]:
    """Stratified folds, as a mask each; a class smaller than `n_folds` is in only some."""
    folds = stratified_ranks(training, seed) % n_folds
    return [folds == fold for fold in range(n_folds)]


def hold_out(training: Training, n_units: int, seed: int) -> np.ndarray:
    """A stratified mask over `n_units` rows, or groups if there are any."""
    places = stratified_ranks(training, seed)
    return is_held(places, int(places.max()) + 1, n_units)


def is_held(places: np.ndarray, size: int, n_units: int) -> np.ndarray:
    """Which of `size` places are among `n_units` evenly spaced ones."""
    return (places * n_units + size // 2) % size >= size - n_units
