"""Find the columns that give the label away."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from knnframe.errors import listed, option
from knnframe.features import Training

#: In a telling number's order, the label changes at most this often, beside chance.
_MOST_CHANGES = 0.04
#: Looking the label up by telling values errs at most this often, and this often beside guessing.
_MOST_ERRORS, _MOST_OF_BASELINE = 0.025, 0.3
_ROWS_A_VALUE = 5
_FEW_VALUES, _FEW_COLUMNS, _MOST_CANDIDATES = 6, 3, 100


def leak_notices(sample: Training) -> list[str]:
    """Name the columns that alone, or else a few that together, all but spell out the label."""
    schema, n = sample.schema, len(sample)
    by_chance = 1 - np.sum((sample.class_sizes / n) ** 2)
    n_classes = np.count_nonzero(sample.class_sizes)
    if (n - n_classes) * by_chance < 10 or len(schema.names) == 1:
        return []
    is_sorting, n_values = _sorting_columns(sample, by_chance)
    is_discrete = (n_values > 1) & (
        schema.categorical | (n_values <= max(_FEW_VALUES, n_classes + 1))
    )
    codes = {
        at: pd.factorize(sample.values[:, at])[0] for at in np.flatnonzero(is_discrete).tolist()
    }
    alone = np.flatnonzero(is_sorting & ~schema.rigid).tolist()
    alone += [
        at for at, cells in codes.items() if _tell(cells[cells >= 0], sample.labels[cells >= 0], n)
    ]
    if names := _names(sample, alone):
        subject = f"Column {listed(names)}" if len(names) == 1 else f"Each of {listed(names)}"
        said = f"{subject} alone gives the label away. If it is"
    elif names := _names(sample, _spelling_columns(codes, sample.labels)):
        said = f"Columns {listed(names)} together give the label away. If they are"
    else:
        return []
    remedy = option("exclude", names[:30])
    return [f"{said} known only once the class is, the score is too good: use {remedy}."]


def _names(sample: Training, columns: list[int]) -> list[Hashable]:
    return [sample.schema.names[at] for at in np.unique(sample.schema.origins[columns])]


def _sorting_columns(sample: Training, by_chance: float) -> tuple[np.ndarray, np.ndarray]:
    """In which columns' order the label all but never changes; and how many values each has."""
    columns, n = np.ascontiguousarray(sample.filled.T), len(sample)
    order = np.argsort(columns, axis=1)
    is_step = np.diff(np.sort(columns, axis=1), axis=1) != 0
    # Equal values take the sample's shuffled order. Two quick sorts beat one stable one.
    order[:, 1:] += is_step.cumsum(axis=1) << 32
    changes = np.diff(sample.labels.take(np.sort(order, axis=1) & 0xFFFFFFFF), axis=1) != 0
    # Categories have no order, so only rows of one category are compared; numbers must change
    # class once for each further class.
    skipped = is_step & sample.schema.categorical[:, None]
    n_pairs = n - 1 - skipped.sum(axis=1)
    n_changes = (changes & ~skipped).sum(axis=1)
    needed = np.count_nonzero(sample.class_sizes) - 1
    n_changes -= np.minimum((changes & is_step & ~skipped).sum(axis=1), needed)
    is_sorting = (n_changes <= _MOST_CHANGES * by_chance * n_pairs) & (2 * n_pairs >= n)
    return is_sorting, is_step.sum(axis=1) + 1


def _spelling_columns(codes: dict[int, np.ndarray], labels: np.ndarray) -> list[int]:
    """The columns that follow from the label, as its dummies do; else the few that tell most."""
    few = {at: cells + 1 for at, cells in codes.items() if cells.max() < _FEW_VALUES}
    chosen = [at for at, cells in few.items() if _count_errors(labels, cells) == 0]
    if chosen and _tell(_combined([few[at] for at in chosen]), labels, len(labels)):
        return chosen
    chosen, cells = [], np.zeros(len(labels), np.int64)
    for _ in range(_FEW_COLUMNS if 1 < len(few) <= _MOST_CANDIDATES else 0):
        best = min(few, key=lambda at: _impurity(cells * (_FEW_VALUES + 1) + few[at], labels))
        chosen.append(best)
        cells = cells * (_FEW_VALUES + 1) + few[best]
        if _tell(cells, labels, len(labels)):
            return chosen
    return []


def _combined(columns: list[np.ndarray]) -> np.ndarray:
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1]


def _tell(cells: np.ndarray, labels: np.ndarray, n_rows: int) -> bool:
    """Whether these cells, which are filled in enough of the rows, all but determine the label."""
    if len(cells) < max(n_rows / 4, _ROWS_A_VALUE * len(pd.unique(cells)), 30):
        return False
    baseline = len(labels) - np.bincount(labels).max()
    most = min(_MOST_ERRORS * len(labels), _MOST_OF_BASELINE * baseline)
    return bool(baseline >= 10 and _count_errors(cells, labels) <= most)


def _count_errors(cells: np.ndarray, labels: np.ndarray) -> int:
    """How many rows do not have the commonest label of their cell's value."""
    value, sizes = _pairs(cells, labels)
    commonest = np.zeros(value.max() + 1, np.int64)
    np.maximum.at(commonest, value, sizes)
    return len(cells) - int(commonest.sum())


def _impurity(cells: np.ndarray, labels: np.ndarray) -> float:
    """Gini's, times the rows."""
    value, sizes = _pairs(cells, labels)
    return len(cells) - float((sizes * sizes / np.bincount(value, sizes)[value]).sum())


def _pairs(cells: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of a value and a label that occurs, the value and how many rows have it."""
    width = int(labels.max()) + 1
    pairs, sizes = np.unique(cells.astype(np.int64) * width + labels, return_counts=True)
    return pairs // width, sizes
