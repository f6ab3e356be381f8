"""The kinds of feature column. Each turns its cells into floats, with NaN where one is missing."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Number

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, option, quoted
from knnframe.features.levels import MISSING, Levels, factorize
from knnframe.loaders import place, source_name
from knnframe.loaders.markers import MISSING_NUMBER

_MARKERS = frozenset(marker.casefold() for marker in MISSING_NUMBER)
# In nanoseconds, a date such as 9999-12-31 would be out of range.
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")
_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """Counts the difference between two values. True is 1 and false is 0."""

    name: Hashable
    treatment: str = "number"

    def encode(self, frame: pd.DataFrame, found: Hashable) -> np.ndarray:
        """Read the column of `frame` that is called `found`."""
        cells = frame[found]
        if holds_numbers(cells.dtype):
            return cells.to_numpy(np.float64, na_value=np.nan)
        codes, distinct = factorize(cells)
        numbers, is_word = parse_numbers(distinct)
        if is_word.any():
            raise stray_word(frame, found, np.append(is_word, False)[codes], codes >= 0)
        return np.append(numbers, np.nan)[codes]

    def shown(self, value: float) -> object:
        """An encoded value as the user would write it."""
        return value


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """Counts the days between two dates or two durations."""

    name: Hashable
    is_date: bool

    @property
    def treatment(self) -> str:
        return f"{'date' if self.is_date else 'duration'}, in days"

    def encode(self, frame: pd.DataFrame, found: Hashable) -> np.ndarray:
        cells = frame[found]
        spans = as_dates(cells) - _EPOCH if self.is_date else _as_spans(cells)
        if (unread := spans.isna() & cells.notna()).any():
            at = int(np.argmax(unread))
            raise KnnframeError(
                f"{cell_place(frame, at, found)}: {quoted(cells.iloc[at])} is not a "
                f"{'date such as 2024-12-31' if self.is_date else 'duration'}. Correct the cell."
            )
        return (spans / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)

    def shown(self, value: float) -> object:
        return pd.Timestamp(value, unit="D") if self.is_date else pd.Timedelta(days=value)


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """Counts a fixed distance for a mismatch or, if ordered, the steps between two categories."""

    name: Hashable
    levels: Levels
    ordered: bool = False

    @property
    def treatment(self) -> str:
        kind = "ordered" if self.ordered else "category"
        return f"{kind}, {counted(len(self.levels), 'value')}"

    def encode(self, frame: pd.DataFrame, found: Hashable) -> np.ndarray:
        return self.as_floats(self.levels.codes(frame[found]))

    @staticmethod
    def as_floats(codes: np.ndarray) -> np.ndarray:
        """An unseen category becomes -1, which matches no training row."""
        return np.where(codes == MISSING, np.nan, np.maximum(codes, -1))

    def shown(self, value: float) -> object:
        return self.levels.values[int(value)] if 0 <= value < len(self.levels) else None


Column = NumberColumn | TimeColumn | CategoryColumn


def holds_numbers(dtype: object) -> bool:
    """Whether a dtype holds real numbers or truth values, in any of pandas' storages."""
    return getattr(dtype, "kind", "O") in "fiub"


def parse_numbers(cells: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Read cells as numbers: their values (NaN where none), and which are words, not missing."""
    read = [_number(cell) for cell in cells.tolist()]
    return np.array(read, np.float64), np.array([value is None for value in read], bool)


def _number(cell: object) -> float | None:
    if isinstance(cell, Number | np.bool_) and not isinstance(cell, complex | np.timedelta64):
        return float(cell)  # type: ignore[arg-type]
    text = str(cell).strip().casefold()
    if text in _MARKERS:
        return np.nan
    try:
        # Python reads 1_0 as ten, which no table means.
        return None if "_" in text else float(text)
    except ValueError:
        return _TRUTHS.get(text)


def as_dates(cells: pd.Series) -> pd.Series:
    """Read dates, and text in the one form that is never ambiguous; NaT elsewhere."""
    if cells.dtype.kind != "M":
        cells = cells.astype(object).map(_as_instant)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    return dates.astype("datetime64[us, UTC]")


def _as_instant(cell: object) -> object:
    return cell.to_timestamp() if isinstance(cell, pd.Period) else cell


def _as_spans(cells: pd.Series) -> pd.Series:
    """Read durations; NaT elsewhere. A bare number has no unit, so it is no duration."""
    if cells.dtype.kind != "m":
        cells = cells.astype(object).where(parse_numbers(pd.Index(cells, dtype=object))[1], None)
    return pd.to_timedelta(cells, errors="coerce")


def cell_place(frame: pd.DataFrame, position: int, name: Hashable) -> str:
    """Say where a cell is."""
    return f"{place(frame, position)}, column {quoted(name)}"


def stray_word(
    frame: pd.DataFrame, name: Hashable, is_word: np.ndarray, is_present: np.ndarray
) -> KnnframeError:
    """Make the refusal of the first word in a column of numbers."""
    at, n_numbers = int(np.argmax(is_word)), int(is_present.sum() - is_word.sum())
    others = f"{n_numbers:,} other values are" if n_numbers > 1 else "the column holds numbers"
    word = frame[name].iloc[at]
    as_missing = f"read it as missing with {option('na_values', [str(word)[:60]])}, "
    may_be_marker = source_name(frame) and not any(map(str.isdigit, str(word)))
    return KnnframeError(
        f"{cell_place(frame, at, name)}: {quoted(word)} is not a number, though {others}. "
        f"Correct the cell, {as_missing if may_be_marker else ''}"
        f"leave the column out with {option('exclude', [name])}, "
        f"or make it categories with {option('categorical', [name])}."
    )


def brief(value: object) -> str:
    """A value for a message, with no more digits than a reader needs."""
    return f"{value:g}" if isinstance(value, float) else str(value)
