"""Which rows must share a fold: those of one id. And which rows come first in time."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, option, quoted
from knnframe.features.column import Column
from knnframe.features.encoders import kind_of
from knnframe.features.encoders.dates import DateEncoder, days
from knnframe.features.names import names_an_id
from knnframe.settings import Settings

_FEWEST_GROUPS = 10
_CLEAR_AGREEMENT = 3.0


def index_levels_in_use(frame: pd.DataFrame, settings: Settings) -> list[Hashable]:
    """The index's levels that must act as columns: the group, the time, or an id that repeats."""
    return [
        name
        for name in index_only_names(frame)
        if name in (settings.group_column, settings.time)
        or (settings.group is None and names_an_id(name) and _repeats(frame.index, name))
    ]


def index_only_names(frame: pd.DataFrame) -> list[Hashable]:
    """The names that pick one level of the index, and no column."""
    names = [name for name in frame.index.names if name is not None]
    return [name for name in names if names.count(name) == 1 and name not in frame.columns]


def _repeats(index: pd.Index, level: Hashable) -> bool:
    return not index.get_level_values(level).is_unique


def count_groups(cells: pd.Series, labels: np.ndarray) -> np.ndarray:
    """Count an id's filled cells, its values, the pairs of rows that share one, and those pairs
    that share a label too. The counts add up over parts of a table that share no value."""
    codes, distinct = pd.factorize(cells)
    groups, labels = codes[codes >= 0], labels[codes >= 0]
    n_pairs = _count_pairs(np.bincount(groups))
    alike = np.unique_counts(groups * (labels.max() + 1) + labels).counts if n_pairs else groups[:0]
    return np.array([len(groups), len(distinct), n_pairs, _count_pairs(alike)])


def repeating_id(counts: Mapping[Hashable, np.ndarray], class_sizes: np.ndarray) -> Hashable | None:
    """Of some ids with their `count_groups`, the one that names patients, say, and not their rows
    or their classes."""
    n, fewest = int(class_sizes.sum()), max(_FEWEST_GROUPS, 2 * len(class_sizes))

    def precedence(name: Hashable) -> tuple[float, bool, int, str]:
        n_filled, n_groups, n_pairs, n_alike = counts[name].tolist()
        chance = _count_pairs(class_sizes) / (n * (n - 1) / 2)
        # By how many standard errors two rows of a group share a label more often than any two.
        agreement = (n_alike - chance * n_pairs) / (n_pairs * chance * (1 - chance)) ** 0.5
        # Where the labels do not tell, a patient beats a hospital and an id that was pasted twice.
        return (
            max(agreement, _CLEAR_AGREEMENT),
            20 * (n_filled - n_groups) >= n,
            n_groups,
            str(name),
        )

    found = [name for name, its in counts.items() if fewest <= its[1] < its[0]]
    return max(found, key=precedence, default=None)


def _count_pairs(sizes: np.ndarray) -> int:
    return int(sizes @ (sizes - 1)) // 2


def group_codes(cells: pd.Series) -> np.ndarray:
    """Number the groups; a row without one is a group of its own."""
    codes, distinct = pd.factorize(cells)
    codes[codes < 0] = len(distinct) + np.arange(np.count_nonzero(codes < 0))
    return codes


def group_hashes(cells: pd.Series, first_row: int) -> np.ndarray:
    """The same for a batch of a longer table, whose batches must agree."""
    if cells.dtype.kind in "fiu":
        # Integers come as floats in a batch that has a gap.
        numbers = cells.to_numpy("f8" if cells.dtype.kind == "f" else "i8", na_value=0)
        is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        whole = np.where(is_whole, numbers, 0).astype("i8")
        hashes = pd.util.hash_array(np.where(is_whole, whole, numbers.view("i8")))
    else:
        hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
    return np.where(cells.isna(), np.arange(first_row, first_row + len(cells), dtype="u8"), hashes)


def read_times(column: Column) -> np.ndarray:
    """Numbers in the order of a column's dates or numbers."""
    kind = kind_of(column)
    if kind is DateEncoder:
        times = days(column)
    elif (encoder := kind.learn(column)).width == 1 and not encoder.is_categorical:
        times = encoder.encode(column).ravel()
    else:
        raise KnnframeError(
            f"Column {quoted(column.name)} holds neither dates nor numbers, so it cannot order "
            f"the rows. Name another with {option('time')}."
        )
    if np.isnan(times).any():
        raise column.refusal(np.isnan(times), "is no time. Fill it in, or leave the row out.")
    return times
