"""The labelled rows as arrays, with the statistics that fills and scales are made of."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, quoted
from knnframe.features import fingerprints as hashing
from knnframe.features.frames import as_frame, ids_of, name_of, require_column, snapshot
from knnframe.features.label import guess_label, read_classes
from knnframe.features.schema import LONG_AXIS, Matrix, Schema, choose_features, named_columns
from knnframe.settings import Settings

_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Training:
    """Some labelled rows of a table. A statistic comes from these rows alone, when first needed."""

    schema: Schema
    frame: pd.DataFrame  # the user's whole table
    subset: np.ndarray | None  # (n,) where these rows stand in it; None if they are all of it
    values: np.ndarray  # (n, features), NaN where missing
    labels: np.ndarray  # (n,) class codes
    groups: np.ndarray | None = None  # (n,) group codes
    known: dict[Any, Any] = field(default_factory=dict)  # statistics that are already at hand

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where these rows stand in the table."""
        return np.arange(len(self)) if self.subset is None else self.subset

    def take(self, rows: np.ndarray) -> Training:
        """These rows as a training set of their own, such as a fold's."""
        return Training(
            self.schema,
            self.frame,
            self.positions[rows],
            self.values.take(rows, axis=0),
            self.labels[rows],
            None if self.groups is None else self.groups[rows],
            {"keys": self.keys[rows], "column_order": self.column_order},
        )

    def others(self, rows: np.ndarray) -> np.ndarray:
        """All the rows but these."""
        is_other = np.ones(len(self), bool)
        is_other[rows] = False
        return np.flatnonzero(is_other)

    def sample(self, most: int, salt: int = 0) -> np.ndarray:
        """Up to `most` rows, chosen and ordered by their content."""
        keys = hashing.scramble(self.keys, salt)
        rows = np.arange(len(self)) if len(self) <= most else np.argpartition(keys, most)[:most]
        return rows[np.argsort(keys[rows])]

    @cached_property
    def ids(self) -> pd.Index:
        """What the rows of the whole table are called."""
        return ids_of(self.frame, self.schema.id)

    @property
    def ids_are_unique(self) -> bool:
        return self.ids.is_unique

    def row_numbers(self, positions: np.ndarray) -> np.ndarray:
        """Where these rows of `frame` stand in the user's table, of which it may be an excerpt."""
        return positions

    @property
    def n_unlabelled(self) -> int:
        return len(self.frame) - len(self)

    @property
    def n_missing(self) -> np.ndarray:
        """How many values each feature lacks."""
        if self.is_complete:
            return np.zeros(self.values.shape[1], np.int64)
        return np.isnan(self.values).sum(axis=0)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.schema.classes))

    @cached_property
    def is_complete(self) -> bool:
        """Whether no value is missing."""
        return "extremes" in self.known or not np.isnan(self.values.min())

    def fill(self, values: np.ndarray) -> np.ndarray:
        """Put the training median for a missing number, and a category of its own for the rest."""
        missing = np.isnan(values)
        fills = np.zeros(values.shape[1])
        for at in np.flatnonzero(missing.any(axis=0)).tolist():
            fills[at] = self.schema.n_levels[at] if self.schema.categorical[at] else self.median(at)
        return np.where(missing, fills, values)

    def median(self, at: int) -> float:
        """The median of one feature's known values; 0 if there are none."""
        if ("median", at) not in self.known:
            present = self.values[~np.isnan(self.values[:, at]), at]
            self.known["median", at] = float(np.median(present)) if len(present) else 0.0
        return self.known["median", at]

    def filled_as(self, teacher: Training) -> Training:
        """These rows, with the medians of `teacher` for their missing numbers."""
        if self.is_complete:
            return self
        gaps = np.flatnonzero(np.isnan(self.values).any(axis=0)).tolist()
        return replace(self, known={("median", at): teacher.median(at) for at in gaps})

    @cached_property
    def filled(self) -> np.ndarray:
        return self.values if self.is_complete else self.fill(self.values)

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's least and greatest value."""
        if "extremes" in self.known:
            return self.known["extremes"]
        lows, highs = zip(*((p.min(axis=1), p.max(axis=1)) for p in self._pieces()), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mean and standard deviation (ddof 0)."""
        if "moments" in self.known:
            return self.known["moments"]
        # Measured from the least value in units of the range, so that neither an offset nor the
        # square of a huge or tiny value loses digits.
        low, high = self.extremes
        span = np.where(high > low, high - low, 1.0)
        n, mean, squares = 0, np.zeros(len(low)), np.zeros(len(low))
        for piece in self._pieces():
            piece, size = (piece - low[:, None]) / span[:, None], piece.shape[1]
            own_mean = piece.sum(axis=1) / size
            piece -= own_mean[:, None]
            # Chan's rule for pooling two groups.
            shift, n = own_mean - mean, n + size
            squares += np.einsum("ij,ij->i", piece, piece) + shift * shift * (size * (n - size) / n)
            mean += shift * (size / n)
        return low + mean * span, np.sqrt(squares / n) * span

    def _pieces(self) -> Any:
        """The filled values, transposed a piece at a time: NumPy reduces long rows far faster."""
        step = max(64, _CELLS_AT_ONCE // self.values.shape[1])
        for start in range(0, len(self), step):
            piece = self.filled[start : start + step].T
            yield piece if len(piece) >= LONG_AXIS else np.ascontiguousarray(piece)

    @cached_property
    def column_order(self) -> np.ndarray:
        """An order of the features that does not depend on their order in the table."""
        if "column_order" in self.known:
            return self.known["column_order"]
        names = [str(name) for name in self.schema.names]
        return hashing.column_order(hashing.column_sums(self.values), names)

    @cached_property
    def points(self) -> np.ndarray:
        """A hash a row, shared by rows with identical features."""
        return hashing.fingerprints(self.values, self.column_order)

    @cached_property
    def keys(self) -> np.ndarray:
        """A distinct hash a row, that depends on neither row order nor the classes' names."""
        if "keys" in self.known:
            return self.known["keys"]
        keys = self.points
        for codes in (self.labels, self.groups):
            if codes is not None:
                keys = hashing.scramble(keys + hashing.sums_by(codes, keys)[codes])
        return hashing.told_apart(keys)

    def has_copy_of(self, values: np.ndarray) -> np.ndarray:
        """Which of these rows have an identical training row."""
        return (
            self._distinct_points.get_indexer(hashing.fingerprints(values, self.column_order)) >= 0
        )

    def has_copy_outside(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows have the same features as a row that is not among them."""
        codes, sizes = self._copies
        inside = pd.factorize(codes[rows])[0]
        return sizes[codes[rows]] > np.bincount(inside)[inside]

    @cached_property
    def is_repeated(self) -> np.ndarray:
        """Which training rows have the same features as another."""
        codes, sizes = self._copies
        return sizes[codes] > 1

    @cached_property
    def _copies(self) -> tuple[np.ndarray, np.ndarray]:
        codes = pd.factorize(self.points)[0]
        return codes, np.bincount(codes)

    @cached_property
    def _distinct_points(self) -> pd.Index:
        return pd.Index(pd.unique(self.points))

    def notices(self) -> list[str]:
        """What was decided for the user."""
        said = self.schema.notices()
        if n_aside := self.n_unlabelled:
            said.append(
                f"Set aside {counted(n_aside, 'row')} with an empty {quoted(self.schema.label)}: "
                "a row without a label is a query, not training data."
            )
        return said


def read_training(data: Any, label: Hashable | None, settings: Settings) -> Training:
    """Settle the roles of a table's columns, and encode its labelled rows."""
    frame = snapshot(as_frame(data))
    if frame.empty:
        raise KnnframeError(
            f"There are no rows to learn from: {name_of(frame)} is empty. Give labelled rows."
        )
    label, guess = find_label(frame, label, settings)
    classes, labels = read_classes(frame, label)
    subset, labelled = None, frame
    if labels.min() < 0:
        subset = np.flatnonzero(labels >= 0)
        labelled, labels = frame.iloc[subset], labels[subset]
    columns, left_out = choose_features(labelled, label, settings)
    id_column, group = (
        None if name is None else require_column(frame, name)
        for name in (settings.id, settings.group)
    )
    schema = Schema(label, guess, classes, columns, left_out, id_column, group)
    matrix = schema.encode(labelled, settings.threads)
    groups = None if group is None else _group_codes(labelled[group])
    return Training(schema, frame, subset, matrix.values, labels, groups, _statistics(matrix))


def find_label(
    frame: pd.DataFrame, label: Hashable | None, settings: Settings
) -> tuple[Hashable, str | None]:
    """The label column and, if the user named none, why it was taken."""
    if label is None:
        named = [*(settings.features or ()), *(settings.exclude or ()), settings.id, settings.group]
        taken = set(named_columns(frame, named))
        return guess_label(frame, [name for name in frame.columns.tolist() if name not in taken])
    if not pd.api.types.is_hashable(label):
        raise KnnframeError(
            f"The label is one column's name, not a {type(label).__name__}. "
            "Put the classes in a column of the table, and give its name."
        )
    return require_column(frame, label), None


def _group_codes(cells: pd.Series) -> np.ndarray:
    """Number the groups; a row without one is a group of its own."""
    codes, distinct = pd.factorize(cells)
    codes[codes < 0] = len(distinct) + np.arange(np.count_nonzero(codes < 0))
    return codes


def _statistics(matrix: Matrix) -> dict[Any, Any]:
    return {} if np.isnan(matrix.low).any() else {"extremes": (matrix.low, matrix.high)}
