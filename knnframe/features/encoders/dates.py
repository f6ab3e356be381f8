"""Dates and times of day."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder, first
from knnframe.features.encoders.categories import CategoryEncoder
from knnframe.features.names import DATES

# In nanoseconds, a date such as 9999-12-31 would be out of range.
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d) ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}-\d\d|\d{4}年\d\d?月(\d\d?日)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})([t, ]+{_TIME})?|{_TIME}", re.IGNORECASE)
_TYPES = ("datetime64", "datetime", "date", "time", "period")


@dataclass(frozen=True, eq=False)
class DateEncoder(Encoder):
    """Counts the days between two dates."""

    treatment = "date, in days"

    @classmethod
    def claims(cls, column: Column) -> bool:
        if column.cells.dtype.kind == "M" or column.inferred_type in _TYPES:
            return True
        words = [word for word in column.sample if word]
        return sum(bool(_DATE.fullmatch(word)) for word in words) >= max(1, 0.9 * len(words))

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        return DATES

    @classmethod
    def learn(cls, column: Column) -> Encoder:  # type: ignore[override]
        is_read = (as_dates(column.cells).isna() == column.cells.isna()).all()
        return cls(column.name) if is_read else CategoryEncoder.learn(column)

    def encode(self, column: Column, /) -> np.ndarray:
        spans = as_dates(column.cells) - _EPOCH
        if (is_unread := (spans.isna() & column.cells.notna()).to_numpy()).any():
            raise column.refusal(is_unread, "is not a date such as 2024-12-31. Correct the cell.")
        return (spans / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)

    def shown(self, encoded: np.ndarray | float) -> object:
        return pd.Timestamp(first(encoded), unit="D")


def as_dates(cells: pd.Series) -> pd.Series:
    """Read dates, and text in the one form that is never ambiguous; NaT elsewhere."""
    if cells.dtype.kind != "M":
        cells = cells.astype(object).map(_as_instant)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    return dates.astype("datetime64[us, UTC]")


def _as_instant(cell: object) -> object:
    return cell.to_timestamp() if isinstance(cell, pd.Period) else cell
