"""Dates, with or without a time of day."""

import re
from dataclasses import dataclass
from datetime import date, timezone
from typing import Any, Self

import numpy as np
import pandas as pd

from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder, first
from knnframe.features.encoders.times import TIME, iso_time, on_circle
from knnframe.features.levels import as_text
from knnframe.features.names import DATES, names_a_date

# In nanoseconds, a date such as 9999-12-31 would be out of range.
_DTYPE = "datetime64[us, UTC]"
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")
_TYPES = ("datetime64", "datetime", "date", "period")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.年]\d\d?([-/.月]\d\d?日?|月)|\d{4}-\d\d"
    r"|(?P<left>\d\d?)[-/.](?P<middle>\d\d?)[-/.](\d\d){1,2}"
    rf"|(\d\d?(st|nd|rd|th)?[-./ ]*{_MONTH}[-,/ ]*|{_MONTH} \d\d?(st|nd|rd|th)?,? )(\d\d){{1,2}}"
    rf"|{_MONTH}[- ]\d{{4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?(?P<date>{_DAY})([t, ]+(?P<time>{TIME}))?", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d(:\d\d)*(\.\d+)?(Z|[+-][\d:]+)?)?")
_DIGITS, _MONTH_NAME = re.compile(r"\d+"), re.compile("|".join(_MONTHS))
_COMPACT = re.compile(r"((?:18|19|20|21)\d\d)(0[1-9]|1[0-2])([0-3]\d)(\.0)?")
#: Rarer spellings, each with a way to write it that `_DATE` reads.
_RESPELLINGS = {
    rf"(?:\w+ )?{_MONTH} +(\d\d?) ([\d:]{{8}}(?: utc| gmt| [+-]\d+)?) (\d{{4}})": r"\2 \1 \4 \3",
    r"(\d\d/[a-z]{3}/\d{4}):(\d\d:.+)": r"\1 \2",
    r"(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d(?:z|[+-]\d{4})?)": r"\1/\2/\3 \4:\5:\6",
    rf"(\d{{4}})[-/ ]{_MONTH}[-/ ](\d\d?)( \d\d?:.+)?": r"\3 \2 \1\4",
    rf"{_MONTH}[-/](\d\d?)[-/](\d{{4}}(?: \d\d?:.+)?)": r"\2 \1 \3",
    r"(0?[1-9]|1[0-2])/((?:19|20)\d\d)": r"\2/\1/1",
}
_RARE = re.compile("|".join(_RESPELLINGS), re.IGNORECASE)
#: How far through each cycle some moments are.
_CYCLES = {
    "hour": lambda when: (when.hour * 3600 + when.minute * 60 + when.second) / 86_400,
    "weekday": lambda when: when.day_of_week / 7,
    "month": lambda when: when.month / 12,
}


@dataclass(frozen=True, eq=False)
class DateEncoder(Encoder):
    """Counts the days between two dates, and offers a learned scale their cycles."""

    #: Whether 03/04/2024 is in April; None if no training date was spelled that way.
    day_first: bool | None
    #: The time zone whose clock the cycles follow.
    zone: str
    cycles: tuple[str, ...]

    @classmethod
    def claims(cls, column: Column) -> bool:
        if column.cells.dtype.kind == "M" or column.inferred_type in _TYPES:
            return True
        is_compact = names_a_date(column.name) and column.is_spelled(_COMPACT)
        return is_compact or (not column.is_numeric and any(map(column.is_spelled, (_DATE, _RARE))))

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        return DATES

    @classmethod
    def learn(cls, column: Column) -> Self:
        day_first, zone = _is_day_first(column), _zone(column.cells)
        local = _as_dates(column, day_first).dropna().tz_convert(zone)
        cycles = tuple(name for name, turns in _CYCLES.items() if turns(local).nunique() > 1)
        return cls(column.name, day_first, zone, cycles)

    def encode(self, column: Column, /) -> np.ndarray:
        dates = _as_dates(column, self.day_first)
        local = dates.tz_convert(self.zone)
        cycles = (on_circle(np.asarray(_CYCLES[name](local), np.float64)) for name in self.cycles)
        return np.column_stack([(dates - _EPOCH) / pd.Timedelta(days=1), *cycles])

    @property
    def width(self) -> int:
        return 1 + self.n_optional

    @property
    def n_optional(self) -> int:
        return 2 * len(self.cycles)

    @property
    def treatment(self) -> str:
        return "date, in days"

    def shown(self, encoded: np.ndarray | float) -> object:
        return pd.Timestamp(round(first(encoded) * 86_400), unit="s")


def days(column: Column) -> np.ndarray:
    """Each row's days since 1970, NaN where missing, however the column spells its dates."""
    return np.asarray((_as_dates(column, _is_day_first(column)) - _EPOCH) / pd.Timedelta(days=1))


def _is_day_first(column: Column) -> bool | None:
    """Whether a column's dates such as 03/04/2024 start with the day; None if nothing shows it."""
    texts = () if column.cells.dtype.kind == "M" else map(as_text, column.distinct)
    found = [each for text in texts if (each := _DATE.fullmatch(text.strip())) and each["left"]]
    n_left, n_middle = (sum(int(each[part]) > 12 for each in found) for part in ("left", "middle"))
    return n_left >= n_middle if n_left or n_middle else None


def _as_dates(column: Column, day_first: bool | None) -> pd.DatetimeIndex:
    """Each row's moment in UTC, in which one without a time zone is taken to be."""
    if column.objects is None and column.cells.dtype.kind == "M":
        return pd.DatetimeIndex(pd.to_datetime(column.cells, utc=True).astype(_DTYPE))
    if day_first is None and any(is_doubtful := [_is_two_way(cell) for cell in column.distinct]):
        raise column.refusal(
            column.by_row(np.array(is_doubtful), False),
            "may start with the day or with the month, and no training date shows which. Write "
            "the dates as 2024-12-31, or convert them with pandas.to_datetime(dayfirst=...).",
        )
    cells = pd.Index([_unambiguous(cell, day_first) for cell in column.distinct], dtype=object)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce").astype(_DTYPE)
    like = {None: "2024-12-31", True: "31/12/2024", False: "12/31/2024"}[day_first]
    column.require_read(dates.isna(), f"a date such as {like}")
    return dates.take(column.factorized[0], allow_fill=True, fill_value=pd.NaT)


def _is_two_way(cell: Any) -> bool:
    found = _DATE.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if not (found and found["left"]):
        return False
    left, middle = int(found["left"]), int(found["middle"])
    return left != middle and max(left, middle) <= 12


def _unambiguous(cell: Any, day_first: bool | None) -> Any:
    """Spell a date so that pandas has nothing to guess; None if it is no date."""
    if isinstance(cell, date | np.datetime64 | pd.Period):
        return cell.to_timestamp() if isinstance(cell, pd.Period) else cell
    text = as_text(cell).strip()
    if _ISO.fullmatch(text):
        return text
    if found := _COMPACT.fullmatch(text):
        return "-".join(found.groups()[:3])
    if not (found := _DATE.fullmatch(_respelled(text.lower()))):
        return None
    year, month, day = _year_month_day(found, day_first)
    clock = f"T{iso_time(found['time'])}" if found["time"] else ""
    return f"{year:04}-{month:02}-{day:02}{clock}"


def _respelled(text: str) -> str:
    for pattern, template in _RESPELLINGS.items() if _RARE.fullmatch(text) else ():
        if found := re.fullmatch(pattern, text):
            return found.expand(template)
    return text


def _year_month_day(found: re.Match[str], day_first: bool | None) -> tuple[int, int, int]:
    *rest, last = digits = _DIGITS.findall(found["date"])
    if name := _MONTH_NAME.search(found["date"]):
        month, day = _MONTHS.index(name[0]) + 1, int(rest[0]) if rest else 1
    elif found["left"]:
        month, day = map(int, rest)
        if month > 12 if day_first is None else day_first:
            month, day = day, month
    else:
        year, month, day, *_ = map(int, [*digits, 1])
        return year, month, day
    # Two digits stand for 1969 to 2068, as in POSIX.
    return int(last) + (0 if len(last) == 4 else 2000 if int(last) < 69 else 1900), month, day


def _zone(cells: pd.Series) -> str:
    zone = getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)
    return str(zone) if isinstance(zone, str | timezone) else getattr(zone, "key", "UTC")
