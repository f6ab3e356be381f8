"""The labelled rows as arrays, with the statistics that fills and scales are made of."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, option, quoted
from knnframe.features import fingerprints as hashing
from knnframe.features import grouping
from knnframe.features.column import Column
from knnframe.features.copies import copy_codes, joined
from knnframe.features.frames import as_frame, find_column, ids_of, name_of, require_column
from knnframe.features.label import DECLARED_CLASSES, guess_label, read_classes, refuse_measurement
from knnframe.features.levels import Levels
from knnframe.features.roles import choose_features, named_columns, named_features
from knnframe.features.schema import LONG_AXIS, Schema
from knnframe.loaders.provenance import reading_of, remember
from knnframe.settings import Settings
from knnframe.threads import spans

_CELLS_AT_ONCE = 1 << 16

#: How many rows there are, and each column's mean and sum of squared deviations.
type Moments = tuple[int, np.ndarray, np.ndarray]


class _Fact[Value]:
    """A property that is looked up in `Training.known`, and else found and kept there."""

    def __init__(self, find: Callable[[Training], Value]) -> None:
        self._find, self._name = find, find.__name__

    def __get__(self, training: Training, owner: type) -> Value:
        if self._name not in training.known:
            training.known[self._name] = self._find(training)
        return training.known[self._name]


@dataclass(frozen=True, eq=False)
class Training:
    """Some labelled rows of a table.

    A statistic comes from these rows alone, when first needed, unless it is `known`. That is how
    a few rows can answer for a whole table that lies elsewhere.
    """

    schema: Schema
    frame: pd.DataFrame  # the user's whole table, or an excerpt of it
    subset: np.ndarray | None  # (n,) where these rows stand in it; None if they are all of it
    values: np.ndarray  # (n, encoded columns), NaN where missing
    labels: np.ndarray  # (n,) class codes
    groups: np.ndarray | None = None  # (n,) group codes
    known: dict[Any, Any] = field(default_factory=dict)
    excerpted: np.ndarray | None = None  # where the rows of an excerpt stand in the table
    times: np.ndarray | None = None  # (n,) in the order of the time column
    finds_copies: bool = True

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where these rows stand in `frame`."""
        return np.arange(len(self)) if self.subset is None else self.subset

    def table_rows(self, positions: np.ndarray) -> np.ndarray:
        """Where these rows of `frame` stand in the user's table."""
        return positions if self.excerpted is None else self.excerpted[positions]

    def take(self, rows: np.ndarray) -> Training:
        """These rows as a training set of their own, such as a fold's."""
        return replace(
            self,
            subset=self.positions[rows],
            values=self.values.take(rows, axis=0),
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            known={name: getattr(self, name) for name in ("column_order", "rarest_class")}
            | {"keys": self.keys[rows]},
        )

    def others(self, rows: np.ndarray) -> np.ndarray:
        """All the rows but these."""
        is_other = np.ones(len(self), bool)
        is_other[rows] = False
        return np.flatnonzero(is_other)

    def sample(self, most: int) -> np.ndarray:
        """Up to `most` rows, chosen and ordered by their content."""
        return hashing.lowest(hashing.scramble(self.keys), most)

    def stripped(self, keep: Iterable[Hashable] | None) -> Training:
        """The labelled rows with only their features, label, id and the columns to `keep`."""
        schema, frame = self.schema, self.frame
        carried = {*schema.sources, schema.label, schema.id, *named_columns(frame, keep)}
        frame = frame.iloc[self.positions, [name in carried for name in frame.columns]]
        frame.attrs = {key: each for key, each in frame.attrs.items() if key == DECLARED_CLASSES}
        remember(frame, **reading_of(self.frame))
        facts = "n_unlabelled", "table_columns", "ids_are_unique"
        return replace(
            self,
            frame=frame if schema.id is None else frame.reset_index(drop=True),
            subset=None,
            groups=None,
            times=None,
            known=self.known | {name: getattr(self, name) for name in facts},
            excerpted=self.excerpted if self.subset is None else self.table_rows(self.subset),
        )

    def carried_column(self, name: Hashable) -> Hashable:
        """The frame's column of this name, which a stored model may have left behind."""
        if name in self.table_columns and find_column(self.frame, name) is None:
            raise KnnframeError(
                f"A stored model does not carry the column {quoted(name)}. "
                f"Fit it again with {option('keep', [name])}."
            )
        return require_column(self.frame, name)

    @_Fact
    def table_columns(self) -> list[Hashable]:
        return self.frame.columns.tolist()

    @cached_property
    def ids(self) -> pd.Index:
        """What the rows of `frame` are called."""
        return ids_of(self.frame, self.schema.id)

    @_Fact
    def ids_are_unique(self) -> bool:
        return self.ids.is_unique

    @_Fact
    def n_unlabelled(self) -> int:
        return len(self.frame) - len(self)

    @_Fact
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.schema.classes))

    @_Fact
    def rarest_class(self) -> int:
        """In the whole table, so that all folds agree; the last of equals."""
        return len(self.class_sizes) - 1 - int(self.class_sizes[::-1].argmin())

    @_Fact
    def is_complete(self) -> bool:
        """Whether no value is missing."""
        return not np.isnan(self.values.min())

    @_Fact
    def n_missing(self) -> np.ndarray:
        """How many values each encoded column lacks."""
        if self.is_complete:
            return np.zeros(self.values.shape[1], np.int64)
        return np.isnan(self.values).sum(axis=0)

    def fill(self, values: np.ndarray) -> np.ndarray:
        """Put the training median for a missing number, and a category of its own for the rest."""
        missing = np.isnan(values)
        fills = self.schema.n_categories.astype(float)
        for at in np.flatnonzero(missing.any(axis=0) & ~self.schema.categorical).tolist():
            fills[at] = self.median(at)
        return np.where(missing, fills, values)

    def median(self, at: int) -> float:
        """The median of one encoded column's known values; 0 if there are none."""
        if ("median", at) not in self.known:
            present = self.values[~np.isnan(self.values[:, at]), at]
            self.known["median", at] = float(np.median(present)) if len(present) else 0.0
        return self.known["median", at]

    def medians(self) -> dict[Any, float]:
        """Every number's median, as entries of `known`."""
        numbers = np.flatnonzero(~self.schema.categorical).tolist()
        return {("median", at): self.median(at) for at in numbers}

    def filled_as(self, other: Training) -> Training:
        """These rows, with the medians of `other` for their missing numbers."""
        if self.is_complete:
            return self
        gaps = np.flatnonzero(self.n_missing).tolist()
        return replace(self, known={("median", at): other.median(at) for at in gaps})

    @cached_property
    def filled(self) -> np.ndarray:
        return self.values if self.is_complete else self.fill(self.values)

    @_Fact
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each encoded column's least and greatest value."""
        lows, highs = zip(*((p.min(axis=1), p.max(axis=1)) for p in self._pieces()), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    @_Fact
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each encoded column's mean and standard deviation (ddof 0)."""
        n, mean, squares = reduce(_pooled, self.partial_moments())
        return self.extremes[0] + mean * self._range, np.sqrt(squares / n) * self._range

    def partial_moments(self) -> Iterator[Moments]:
        """The moments of some rows at a time, from the least value and in units of the range.

        That way neither an offset nor the square of a huge or tiny value loses digits.
        """
        for piece in self._pieces():
            units = (piece - self.extremes[0][:, None]) / self._range[:, None]
            mean = units.sum(axis=1) / units.shape[1]
            units -= mean[:, None]
            yield units.shape[1], mean, np.einsum("ij,ij->i", units, units)

    @cached_property
    def _range(self) -> np.ndarray:
        low, high = self.extremes
        return np.where(high > low, high - low, 1.0)

    def _pieces(self) -> Iterator[np.ndarray]:
        """The filled values, transposed a piece at a time: NumPy reduces long rows far faster."""
        for span in spans(len(self), max(64, _CELLS_AT_ONCE // self.values.shape[1])):
            piece = self.filled[span].T
            yield piece if len(piece) >= LONG_AXIS else np.ascontiguousarray(piece)

    @_Fact
    def column_order(self) -> np.ndarray:
        """An order of the encoded columns that rests on their content, then on their names."""
        names = np.array([str(name) for name in self.schema.names])[self.schema.origins]
        return np.lexsort((names, self.column_hashes()))

    def column_hashes(self) -> np.ndarray:
        return hashing.column_sums(self.values)

    @cached_property
    def points(self) -> np.ndarray:
        """A hash a row, shared by rows with identical features."""
        return hashing.fingerprints(self.values, self.column_order)

    @_Fact
    def keys(self) -> np.ndarray:
        """A distinct hash a row, that depends on neither row order nor the classes' names."""
        keys = self.points
        times = None if self.times is None else pd.factorize(self.times)[0]
        for codes in (self.labels, self.groups, times):
            if codes is not None:
                keys = hashing.scramble(keys + hashing.sums_by(codes, keys)[codes])
        return hashing.told_apart(keys)

    @cached_property
    def copies(self) -> np.ndarray | None:
        """A number for each row that its copies share, if they are too exact to be chance."""
        if not self.finds_copies:
            return None
        # A date's cycles follow from its day, and would make a common day look rare.
        optional = self.schema.optional
        values = self.values[:, ~optional] if optional.any() else self.values
        return copy_codes(values, self.labels)

    @cached_property
    def units(self) -> np.ndarray | None:
        """A number for each row, shared by those that must share a fold; None if none must."""
        return joined(self.groups, self.copies)

    def has_group(self, cells: pd.Series) -> np.ndarray:
        """Which of these values of the group column some training row has."""
        return self._group_levels.codes(cells) >= 0

    @cached_property
    def _group_levels(self) -> Levels:
        return Levels.of(self.frame[self.schema.group].iloc[self.positions])[0]

    def has_copy_of(self, values: np.ndarray) -> np.ndarray:
        """Which of these rows have an identical training row."""
        return self._identical[1].get_indexer(hashing.fingerprints(values, self.column_order)) >= 0

    def has_copy_outside(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows have the same features as a row that is not among them."""
        codes, _, sizes = self._identical
        inside = pd.factorize(codes[rows])[0]
        return sizes[codes[rows]] > np.bincount(inside)[inside]

    @cached_property
    def is_repeated(self) -> np.ndarray:
        """Which training rows have the same features as another."""
        codes, _, sizes = self._identical
        return sizes[codes] > 1

    @cached_property
    def _identical(self) -> tuple[np.ndarray, pd.Index, np.ndarray]:
        """Each row's position among the distinct points, those points, and their counts."""
        codes, distinct = pd.factorize(self.points)
        return codes, pd.Index(distinct), np.bincount(codes)

    def notices(self) -> list[str]:
        """What was decided for the user."""
        said = self.schema.notices()
        if n_aside := self.n_unlabelled:
            said.append(
                f"Set aside {counted(n_aside, 'row')} with an empty {quoted(self.schema.label)}: "
                "a row without a label is a query, not training data."
            )
        return said


def _pooled(one: Moments, other: Moments) -> Moments:
    """Chan's rule for two groups of rows."""
    n, shift = one[0] + other[0], other[1] - one[1]
    squares = one[2] + (other[2] + shift * shift * (one[0] * other[0] / n))
    return n, one[1] + shift * (other[0] / n), squares


def read_training(data: Any, label: Hashable | None, settings: Settings) -> Training:
    """Settle the roles of a table's columns, and encode its labelled rows."""
    # Under copy-on-write, the user's later edits do not reach even a shallow copy.
    frame = as_frame(data).copy(deep=False)
    if frame.empty:
        raise KnnframeError(
            f"There are no rows to learn from: {name_of(frame)} is empty. Give labelled rows."
        )
    for name in grouping.index_levels_in_use(frame, settings):
        frame[name] = frame.index.get_level_values(name)
    label, guess = find_label(frame, label, settings)
    classes, labels = read_classes(frame, label)
    subset, labelled = None, frame
    if labels.min() < 0:
        subset = np.flatnonzero(labels >= 0)
        labelled, labels = frame.iloc[subset], labels[subset]
    sizes = np.bincount(labels)
    refuse_measurement(frame, label, classes, sizes, settings)
    columns, left_out = choose_features(labelled, label, settings)
    id_column, group, time, *_ = (
        None if name is None else require_column(frame, name)
        for name in (settings.id, settings.group_column, settings.time, *(settings.keep or ()))
    )
    schema = Schema(label, guess, classes, columns, left_out, id_column, group, time)
    if settings.group is None:
        ids = schema.id_candidates(labelled)
        counts = {name: grouping.count_groups(labelled[name], labels) for name in ids}
        schema = schema.with_found_group(grouping.repeating_id(counts, sizes))
    values, low, high = schema.encode(labelled, settings.threads)
    groups = None if schema.group is None else grouping.group_codes(labelled[schema.group])
    times = None if time is None else grouping.read_times(Column(labelled, time))
    known: dict[Any, Any] = {"class_sizes": sizes}
    if not np.isnan(low).any():
        known |= {"is_complete": True, "extremes": (low, high)}
    finds_copies = settings.group is not False
    return Training(schema, frame, subset, values, labels, groups, known, None, times, finds_copies)


def find_label(
    frame: pd.DataFrame, label: Hashable | None, settings: Settings
) -> tuple[Hashable, str | None]:
    """The label column and, if the user named none, why it was taken."""
    if label is None:
        named = [*named_features(frame, settings), *settings.non_features]
        taken = set(named_columns(frame, named))
        return guess_label(frame, [name for name in frame.columns.tolist() if name not in taken])
    if not pd.api.types.is_hashable(label):
        raise KnnframeError(
            f"The label is one column's name, not a {type(label).__name__}. "
            "Put the classes in a column of the table, and give its name."
        )
    return require_column(frame, label), None


def with_found_id(training: Training) -> Training:
    """Name the rows by an id column that was left out, if the user named none and one is fit."""
    schema, frame = training.schema, training.frame
    is_default = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    for name in schema.likely_ids() if schema.id is None and is_default else ():
        named = replace(training, schema=replace(schema, id=name), known=dict(training.known))
        if not frame[name].hasnans and named.ids_are_unique:
            return named
    return training
