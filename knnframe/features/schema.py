"""The columns' roles, settled once for a table, and the step from any frame to its matrix."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, listed, no_such_column, option, quoted
from knnframe.features.columns import CategoryColumn, Column, NumberColumn, TimeColumn, cell_place
from knnframe.features.frames import columns_at, find_column, flat_index, name_of, require_column
from knnframe.features.levels import Levels
from knnframe.features.roles import COUNTER, ID_BY_NAME, ID_BY_VALUES, read_roles
from knnframe.search import available_cores
from knnframe.settings import Settings

#: NumPy reduces quickly only along a contiguous axis of about this length.
LONG_AXIS = 48

_CELLS_AT_ONCE = 1 << 16
_FEW_ROWS, _FEW_CELLS = 16, 1 << 13
_MOST_ALIKE_NOTICES = 3
_PLAIN_CELLS = {float, int, bool, np.float64, np.int64, np.bool_}


class Matrix(NamedTuple):
    """Encoded rows. A column's `low` and `high` are NaN if it has a missing value."""

    values: np.ndarray  # (rows, features)
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Schema:
    """What each column of the training table is for."""

    label: Hashable
    label_guess: str | None  # why this column was taken, if the user named none
    classes: Levels
    columns: tuple[Column, ...]
    left_out: dict[Hashable, str]  # the columns that knnframe left out, with its reasons
    id: Hashable | None
    group: Hashable | None

    @cached_property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @cached_property
    def sources(self) -> list[Hashable]:
        """The frame's columns that the features read."""
        return list(self.names)

    @cached_property
    def spans(self) -> list[slice]:
        """Each feature's columns in the encoded matrix."""
        return [slice(at, at + 1) for at in range(len(self.columns))]

    @cached_property
    def axis(self) -> pd.Index:
        """The features' names, as the columns of a frame."""
        return flat_index(self.names)

    @cached_property
    def origins(self) -> np.ndarray:
        """For each column of the encoded matrix, ascending, the feature that it comes from."""
        return np.arange(len(self.columns))

    @cached_property
    def categorical(self) -> np.ndarray:
        """Which features count a mismatch and not a difference."""
        kinds = [isinstance(each, CategoryColumn) and not each.ordered for each in self.columns]
        return np.array(kinds, bool)

    @cached_property
    def n_levels(self) -> np.ndarray:
        """How many categories each feature has; 0 for numbers."""
        sizes = [
            len(each.levels) if isinstance(each, CategoryColumn) else 0 for each in self.columns
        ]
        return np.array(sizes)

    @cached_property
    def _number_positions(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if isinstance(column, NumberColumn)]

    def likely_ids(self) -> list[Hashable]:
        """The columns left out as ids, likeliest first."""
        reasons = (ID_BY_NAME, COUNTER, ID_BY_VALUES)
        return [name for why in reasons for name, reason in self.left_out.items() if reason == why]

    def notices(self) -> list[str]:
        """What was decided for the user."""
        said = []
        if self.label_guess and self.label != "label":
            said.append(
                f"Took {quoted(self.label)} as the label: {self.label_guess}. "
                f"Name another with {option('label')}."
            )
        said += _alike("The classes", self.classes)
        in_features = [
            notice
            for column in self.columns
            if isinstance(column, CategoryColumn)
            for notice in _alike(f"Column {quoted(column.name)}: the values", column.levels)
        ]
        said += in_features[:_MOST_ALIKE_NOTICES]
        if self.left_out:
            said.append(
                f"Left out {_with_reasons(self.left_out)}. "
                f"Columns named in {option('features')} are always used."
            )
        return said

    def find(self, frame: pd.DataFrame, name: Hashable) -> Hashable | None:
        """The queries' column for one of training. `Y` serves as `y` unless training has both."""
        found = find_column(frame, name)
        is_another = found != name and found in (*self.names, *self.left_out, self.label)
        return None if is_another else found

    def encode(self, frame: pd.DataFrame, threads: int | None = None) -> Matrix:
        """Read the features of `frame` by name, whatever their order."""
        places = {name: at for at, name in enumerate(np.asarray(frame.columns).tolist())}
        found = [name if name in places else self._require(frame, name) for name in self.names]
        order = [places[name] for name in found]
        few = self._read_few(frame, order)
        matrix = _row_major(self._read(frame, found, order) if few is None else few, threads)
        if not np.isfinite(matrix[1:]).all():
            _refuse_infinity(frame, found, matrix.values)
        return matrix

    def _require(self, frame: pd.DataFrame, name: Hashable) -> Hashable:
        found = self.find(frame, name)
        if found is None:
            raise no_such_column(name, frame.columns, name_of(frame, "the queries"))
        return found

    def _read_few(self, frame: pd.DataFrame, order: list[int]) -> np.ndarray | None:
        """Read plain cells all at once: pandas takes longer over a column than we over a search."""
        numbers = self._number_positions
        only_numbers, (n_rows, width) = len(numbers) == len(order), frame.shape
        if n_rows > _FEW_ROWS and (len(numbers) < width or n_rows * width > _FEW_CELLS):
            return None
        with np.errstate(invalid="ignore"):
            cells = frame.to_numpy(None if only_numbers else object).take(order, axis=1)
        if cells.dtype != object or n_rows > _FEW_ROWS:
            # Among integers or flags, pandas casts a categorical's missing value to one as well.
            is_exact = cells.dtype.kind == "f" or all(map(_is_plain, [cells.dtype, *frame.dtypes]))
            return cells if is_exact else None
        plain = cells if only_numbers else cells.take(numbers, axis=1)
        if not set(map(type, plain.flat)) <= _PLAIN_CELLS:
            return None
        block = np.empty(cells.shape)
        block[:, numbers] = plain
        for at, column in enumerate(() if only_numbers else self.columns):
            if isinstance(column, TimeColumn):
                return None
            if isinstance(column, CategoryColumn):
                block[:, at] = column.as_floats(column.levels.codes_of(cells[:, at]))
        return block

    def _read(self, frame: pd.DataFrame, found: list[Hashable], order: list[int]) -> np.ndarray:
        """The features as a (rows, features) array of any layout, maybe the frame's own memory."""
        dtypes = set(frame.dtypes.to_numpy()[order])
        if len(self._number_positions) == len(found) and all(map(_is_plain, dtypes)):
            return columns_at(frame, order).to_numpy(None if len(dtypes) == 1 else np.float64)
        block = np.empty((len(frame), len(found)), order="F")
        for at, column in enumerate(self.columns):
            block[:, at] = column.encode(frame, found[at])
        return block


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _row_major(block: np.ndarray, threads: int | None) -> Matrix:
    """Copy to rows of float64 and find the columns' extremes, a cache-sized piece at a time."""
    values = np.empty(block.shape)
    step = max(64, _CELLS_AT_ONCE // block.shape[1])

    def copy(start: int) -> tuple[np.ndarray, np.ndarray]:
        values[start : start + step] = piece = block[start : start + step]
        is_wide = piece.shape[1] >= LONG_AXIS
        piece = values[start : start + step] if is_wide else np.asfortranarray(piece)
        return piece.min(axis=0).astype(float), piece.max(axis=0).astype(float)

    if len(block) == 1:
        values[:] = block
        return Matrix(values, values[0].copy(), values[0].copy())
    if len(block) == 0:
        return Matrix(values, np.zeros(block.shape[1]), np.zeros(block.shape[1]))
    if len(block) <= step:
        return Matrix(values, *copy(0))
    with ThreadPoolExecutor(threads or available_cores()) as pool:
        lows, highs = zip(*pool.map(copy, range(0, len(block), step)), strict=True)
    return Matrix(values, np.min(lows, axis=0), np.max(highs, axis=0))


def _refuse_infinity(frame: pd.DataFrame, found: list[Hashable], values: np.ndarray) -> None:
    for row, at in np.argwhere(np.isinf(values))[:1]:
        raise KnnframeError(
            f"{cell_place(frame, int(row), found[at])}: {values[row, at]} is infinite, so it has "
            "no distance to other rows. Correct or empty the cell, or leave the column out with "
            f"{option('exclude', [found[at]])}."
        )


def _alike(subject: str, levels: Levels) -> list[str]:
    if not levels.alike:
        return []
    first, *rest = levels.alike
    others = f" The same goes for {listed(chain(*rest))}." if rest else ""
    is_number = any(value.endswith(".0") for value in first)
    how = 'a final ".0"' if is_number else "letter case, outer spaces or a full stop"
    return [
        f"{subject} {listed(first)} differ only in {how}, "
        f"and count as different.{others} If they are one, spell them alike."
    ]


def _with_reasons(left_out: dict[Hashable, str]) -> str:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def named_columns(frame: pd.DataFrame, names: Iterable[Hashable | None] | None) -> list[Hashable]:
    """The frame's columns for the names in a setting."""
    found = (require_column(frame, name) for name in names or () if name is not None)
    return list(dict.fromkeys(found))


def choose_features(
    frame: pd.DataFrame, label: Hashable, settings: Settings
) -> tuple[tuple[Column, ...], dict[Hashable, str]]:
    """The feature columns, and the columns left out with the reasons."""
    names = named_columns(frame, settings.features)
    if label in names:
        raise KnnframeError(
            f"{quoted(label)} is the label, so as a feature it would give the answer away. "
            f"Take it out of {option('features')}."
        )
    insist = settings.features is not None
    if not insist:
        spoken_for = [label, settings.id, settings.group, *(settings.exclude or ())]
        taken = set(named_columns(frame, spoken_for))
        names = [name for name in frame.columns.tolist() if name not in taken]
    categorical = set(named_columns(frame, settings.categorical))
    roles = read_roles(frame, names, insist=insist, categorical=categorical)
    columns = tuple(role for role in roles.values() if not isinstance(role, str))
    left_out = {name: role for name, role in roles.items() if isinstance(role, str)}
    if not columns:
        why = f" once {_with_reasons(left_out)} is left out" if left_out else ""
        raise KnnframeError(
            f"No feature column remains in {name_of(frame)}{why}. "
            f"Name the columns to measure distance on with {option('features')}."
        )
    return columns, left_out
