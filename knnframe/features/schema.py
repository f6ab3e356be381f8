"""The columns' roles, settled once for a table, and the step from any frame to its matrix."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from knnframe.errors import no_such_column, option, quoted
from knnframe.features.column import Column
from knnframe.features.encoders import Encoder
from knnframe.features.encoders.text import FREE_TEXT
from knnframe.features.frames import find_column, flat_index, name_of, numbers_at
from knnframe.features.levels import Levels
from knnframe.features.names import is_id_by_name
from knnframe.features.roles import ID_REASONS, with_reasons
from knnframe.threads import spans, thread_map

#: NumPy reduces quickly only along a contiguous axis of about this length.
LONG_AXIS = 48

_CELLS_AT_ONCE = 1 << 16
_FEW_ROWS = 16
#: Sums of larger numbers overflow. They mark missing data, as the least float does in maps.
_LARGEST = 1e305
_MOST_COLUMN_NOTICES = 5
_PLAIN_CELLS = {float, int, bool, np.float64, np.int64, np.bool_}


class Matrix(NamedTuple):
    """Encoded rows. A column's `low` and `high` are NaN if it has a missing value."""

    values: np.ndarray  # (rows, encoded columns)
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Schema:
    """What each column of the training table is for."""

    label: Hashable
    label_guess: str | None  # why this column was taken, if the user named none
    classes: Levels
    columns: tuple[Encoder, ...]  # one for each feature
    left_out: dict[Hashable, str]  # the columns that knnframe left out, with its reasons
    id: Hashable | None
    group: Hashable | None
    time: Hashable | None = None
    is_group_found: bool = False  # whether it is an id that repeats, and the user named none

    @property
    def holds_out_groups(self) -> bool:
        """Over time a customer's past may foretell their future, unless the user names a group."""
        return self.group is not None and (self.time is None or not self.is_group_found)

    @cached_property
    def names(self) -> list[Hashable]:
        """The features' names."""
        return [encoder.name for encoder in self.columns]

    @cached_property
    def sources(self) -> list[Hashable]:
        """The frame's columns that the features read."""
        return [name for encoder in self.columns for name in encoder.sources]

    @cached_property
    def axis(self) -> pd.Index:
        """The sources, as the columns of a frame."""
        return flat_index(self.sources)

    @cached_property
    def origins(self) -> np.ndarray:
        """For each encoded column, ascending, the feature that it comes from."""
        return np.repeat(np.arange(len(self.columns)), [each.width for each in self.columns])

    @property
    def encoded_names(self) -> list[Hashable]:
        """A name for each encoded column: its feature's, with a number inside a block."""
        return [
            each.name if each.width == 1 else f"{each.name}[{at}]"
            for each in self.columns
            for at in range(each.width)
        ]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each feature's first encoded column."""
        return np.searchsorted(self.origins, np.arange(len(self.columns)))

    @cached_property
    def spans(self) -> list[slice]:
        """Each feature's encoded columns."""
        return [slice(*ends) for ends in pairwise([*self.starts.tolist(), len(self.origins)])]

    @cached_property
    def categorical(self) -> np.ndarray:
        """Which encoded columns count a mismatch and not a difference."""
        return np.array([each.is_categorical for each in self.columns], bool)[self.origins]

    @cached_property
    def n_categories(self) -> np.ndarray:
        """How many values each encoded column has, if it counts a mismatch; else 0."""
        return np.array([each.n_levels for each in self.columns])[self.origins] * self.categorical

    @cached_property
    def rigid(self) -> np.ndarray:
        """Which encoded columns share one weight with the rest of their feature."""
        return np.array([each.is_rigid for each in self.columns], bool)[self.origins]

    @cached_property
    def optional(self) -> np.ndarray:
        """Which encoded columns count only under a scale that reads the labels."""
        ends = self.starts + [each.width - each.n_optional for each in self.columns]
        return np.arange(len(self.origins)) >= ends[self.origins]

    @cached_property
    def list_names(self) -> list[Hashable]:
        """The sources whose cells are lists."""
        return [each.name for each in self.columns if each.takes_lists]

    @cached_property
    def _plain(self) -> np.ndarray:
        """Which features are the user's own numbers."""
        return np.array([each.is_plain for each in self.columns], bool)

    @cached_property
    def is_plain(self) -> bool:
        """Whether all the features are the user's own numbers."""
        return bool(self._plain.all())

    def with_categories(self, values: Mapping[Hashable, pd.Series]) -> Self:
        """A schema that was learned from a sample, given all the values of its categories."""
        columns = (
            each.with_categories(values[each.name]) if each.name in values else each
            for each in self.columns
        )
        return replace(self, columns=tuple(columns))

    def id_candidates(self, frame: pd.DataFrame) -> list[Hashable]:
        """The columns that would be the group if their values repeated."""
        used = {self.label, *self.sources}
        others = (Column(frame, name) for name in frame.columns.tolist() if name not in used)
        ids = (each for each in others if each.name == self.id or is_id_by_name(each.cells))
        return [each.name for each in ids if not each.is_nested]

    def with_found_group(self, group: Hashable | None) -> Self:
        """The schema with an id whose values repeat for its group, if there is one."""
        if group is None:
            return self
        left_out = {name: reason for name, reason in self.left_out.items() if name != group}
        return replace(self, group=group, is_group_found=True, left_out=left_out)

    def likely_ids(self) -> list[Hashable]:
        """The columns left out as ids, likeliest first."""
        return [name for why in ID_REASONS for name, its in self.left_out.items() if its == why]

    @property
    def label_notice(self) -> str | None:
        """Which column was taken as the label, if the user may not expect it."""
        if not self.label_guess or self.label == "label":
            return None
        return (
            f"Took {quoted(self.label)} as the label: {self.label_guess}. "
            f"Name another with {option('label')}."
        )

    def notices(self) -> list[str]:
        """What was decided for the user."""
        said = [self.label_notice] if self.label_notice else []
        said += self.classes.notices("The classes")
        of_columns = [notice for each in self.columns for notice in each.notices()]
        said += of_columns[:_MOST_COLUMN_NOTICES]
        if self.is_group_found and self.time is not None:
            said.append(
                f"The values of {quoted(self.group)} repeat, and earlier rows vote on later ones "
                f"that share one. {option('group', self.group)} prevents that."
            )
        elif self.is_group_found:
            said.append(
                f"Took {quoted(self.group)} as the group, as its values repeat: rows that share "
                f"one are held out together. {option('group', False)} splits row by row."
            )
        if self.left_out:
            how = ", text by its words" * (FREE_TEXT in self.left_out.values())
            said.append(
                f"Left out {with_reasons(self.left_out)}. "
                f"Columns named in {option('features')} are always used{how}."
            )
        return said

    def find(self, frame: pd.DataFrame, name: Hashable) -> Hashable | None:
        """The queries' column for one of training. `Y` serves as `y` unless training has both."""
        found = find_column(frame, name)
        is_another = found != name and found in (
            *self.sources,
            *self.left_out,
            self.label,
            self.group,
        )
        return None if is_another else found

    def column(self, frame: pd.DataFrame, name: Hashable) -> Column:
        """Like `find`, but a column that is not there is refused."""
        if (found := self.find(frame, name)) is None:
            raise no_such_column(name, frame.columns, name_of(frame, "the queries"))
        return Column(frame, found)

    def written(self, frame: pd.DataFrame, feature: int) -> pd.Series:
        """A feature's cells as the user wrote them."""
        encoder = self.columns[feature]
        return encoder.written(*(self.column(frame, name) for name in encoder.sources))

    def encode(self, frame: pd.DataFrame, threads: int | None = None) -> Matrix:
        """Read the features of `frame` by name, whatever their order."""
        matrix = _row_major(self._read(frame), threads)
        if not (np.abs(matrix[1:]) <= _LARGEST).all():
            self._refuse_huge(frame, matrix.values)
        return matrix

    def _refuse_huge(self, frame: pd.DataFrame, values: np.ndarray) -> None:
        if (is_huge := (values > _LARGEST) | (values < -_LARGEST)).any():
            at = is_huge.any(axis=0).argmax()
            column = self.column(frame, self.columns[self.origins[at]].sources[0])
            is_infinite = np.isinf(values[is_huge[:, at].argmax(), at])
            raise column.refusal(
                is_huge[:, at],
                f"is {'infinite' if is_infinite else f'beyond ±{_LARGEST:g}'}, so it has no "
                "distance to other rows. Correct or empty the cell, or leave the column out with "
                f"{option('exclude', [column.name])}.",
            )

    def _read(self, frame: pd.DataFrame) -> np.ndarray:
        """The encoded columns as an array of any layout, maybe the frame's own memory."""
        names = np.asarray(frame.columns).tolist()
        places = {name: at for at, name in enumerate(names)}
        if missing := [name for name in self.sources if name not in places]:
            places |= {name: places[self.column(frame, name).name] for name in missing}
        few = frame.to_numpy(object) if len(frame) <= _FEW_ROWS else None
        # Numbers that need no reading are taken all at once, which keeps a wide table quick.
        plain = [places[name] for name in compress(self.names, self._plain.tolist())]
        numbers = numbers_at(frame, plain) if few is None else _if_numbers(few.take(plain, axis=1))
        if numbers is not None and self.is_plain:
            return numbers

        def encoded(encoder: Encoder) -> np.ndarray:
            columns = (
                Column(frame, names[at], None if few is None else few[:, at])
                for at in map(places.__getitem__, encoder.sources)
            )
            return encoder.encode(*columns).reshape(len(frame), encoder.width)

        if len(self.columns) == 1:
            return encoded(self.columns[0])
        has_wide_block = len(self.origins) >= len(self.columns) + LONG_AXIS
        block = np.empty((len(frame), len(self.origins)), order="C" if has_wide_block else "F")
        if numbers is not None:
            block[:, self.starts[self._plain]] = numbers
        for feature in np.flatnonzero(~self._plain | (numbers is None)).tolist():
            block[:, self.spans[feature]] = encoded(self.columns[feature])
        return block


def _if_numbers(cells: np.ndarray) -> np.ndarray | None:
    return cells if set(map(type, cells.flat)) <= _PLAIN_CELLS else None


def _row_major(block: np.ndarray, threads: int | None) -> Matrix:
    """Copy to rows of float64 and find the columns' extremes, a cache-sized piece at a time."""
    values, (n_rows, width) = np.empty(block.shape), block.shape

    def copy(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        values[rows] = block[rows]
        piece = values[rows] if width >= LONG_AXIS else np.asfortranarray(block[rows], np.float64)
        return piece.min(axis=0), piece.max(axis=0)

    if n_rows <= 1:
        values[:] = block
        return Matrix(values, values.sum(axis=0), values.sum(axis=0))
    pieces = spans(n_rows, max(64, _CELLS_AT_ONCE // width))
    lows, highs = zip(*thread_map(copy, pieces, threads if len(pieces) > 8 else 1), strict=True)
    return Matrix(values, reduce(np.minimum, lows), reduce(np.maximum, highs))
