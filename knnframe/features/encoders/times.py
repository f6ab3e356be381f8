"""Times of day."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np

from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder
from knnframe.features.levels import as_text
from knnframe.features.names import DATES

TIME = (
    r"(?P<clock>\d{1,2}(:\d\d(:\d\d)?|\.\d\d\.\d\d))(?P<fraction>\.\d+)? ?(?P<half>[ap]m)?"
    r" ?(z|utc|gmt)?(?P<offset>[+-]\d\d:?\d\d)?"
)

_TIME = re.compile(TIME, re.IGNORECASE)
_MAY_BE_A_DATE = re.compile(r"\d\d?\.(0[1-9]|1[0-2])\.\d\d")
_RADIUS = 24 / (2 * np.pi)


@dataclass(frozen=True, eq=False)
class TimeEncoder(Encoder):
    """Puts a time on a circle of 24 hours' length, so that 23:59 is next to 00:01."""

    is_rigid = True
    treatment = "time of day, as a cycle"
    width = 2

    @classmethod
    def claims(cls, column: Column) -> bool:
        if column.cells.dtype.kind in "fiubM" or column.inferred_type == "time":
            return column.inferred_type == "time"
        return column.is_spelled(_TIME) and not column.is_spelled(_MAY_BE_A_DATE)

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        return DATES

    def encode(self, column: Column, /) -> np.ndarray:
        hours = np.array([_hours(cell) for cell in column.distinct], np.float64)
        column.require_read(np.isnan(hours), "a time of day such as 18:30")
        return column.by_row(_RADIUS * on_circle(hours / 24))

    def shown(self, encoded: np.ndarray | float) -> object:
        x, y = np.ravel(encoded)
        return (
            datetime.min + timedelta(seconds=round(np.arctan2(y, x) * _RADIUS % 24 * 3600))
        ).time()


def on_circle(turns: np.ndarray) -> np.ndarray:
    """Fractions of a turn as points on the unit circle, (n, 2)."""
    angles = 2 * np.pi * turns
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(12) + 0.0


def iso_time(text: str) -> str:
    """Spell a time in lower case, such as `6.30.00 pm`, as ISO 8601 does; "" if it is none."""
    if not (found := _TIME.fullmatch(text)):
        return ""
    hour, minute, second, *_ = map(int, [*found["clock"].replace(".", ":").split(":"), 0])
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    return f"{hour:02}:{minute:02}:{second:02}{found['fraction'] or ''}{found['offset'] or ''}"


def _hours(cell: object) -> float | None:
    """The hours since midnight by the clock, whatever the time zone."""
    text = as_text(cell.time() if isinstance(cell, datetime) else cell)
    try:
        clock = time.fromisoformat(iso_time(text.strip().lower()))
    except ValueError:
        return None
    return clock.hour + clock.minute / 60 + clock.second / 3600
