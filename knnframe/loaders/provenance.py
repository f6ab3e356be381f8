"""Where a frame came from, kept in its `attrs`, and the places of its rows in the file."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError
from knnframe.loaders.grid import Grid
from knnframe.loaders.head import NumberTypes
from knnframe.loaders.reader import Reader, open_grid
from knnframe.loaders.spelling import MISSING, spelled, tidy

_KEY = "knnframe"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ROWS_AT_A_TIME = 100_000
#: How to open each loaded file again, and its columns' positions and missing markers. This stays
#: in the process, since `attrs` go wherever the frame is saved, and a path is private.
_OPENED: dict[str, tuple[Callable[[], Grid], dict[str, tuple[int, list[str] | None]]]] = {}


def source_name(frame: pd.DataFrame) -> str | None:
    """The name of the file that a frame was loaded from."""
    return recall(frame, "name")


def has_header(frame: pd.DataFrame) -> bool:
    """Whether a frame's column names are the user's own, and not x1, x2, ..."""
    return recall(frame, "header") is not False


def describe(frame: pd.DataFrame) -> str | None:
    """What was chosen in loading a frame, in one short line."""
    return recall(frame, "choices")


def notices(frame: pd.DataFrame) -> list[str]:
    """The notices that were given in loading a frame."""
    return list(recall(frame, "notices") or ())


def units_of(frame: pd.DataFrame) -> dict[str, str]:
    """The units that were dropped from a frame's numbers, by column."""
    return recall(frame, "units") or {}


def was_typed_as_na(frame: pd.DataFrame, name: Hashable) -> bool:
    """Whether every missing cell of a column was `NA` in the file, and so may be a category."""
    return str(name) in (recall(frame, "na_columns") or ())


def place(frame: pd.DataFrame, position: int) -> str:
    """Say where the row at `position` is: in its file if it is still as loaded, else by index."""
    label = frame.index[position]
    if recall(frame, "classes") and isinstance(label, str):
        file, _, line = label.rpartition(":")
        if file and line.isdecimal():
            return f"{file}, {'row' if file.lower().endswith(_WORKBOOKS) else 'line'} {line}"
    if recall(frame, "file") in _OPENED and isinstance(label, int | np.integer) and label >= 0:
        # The file may have changed or gone since.
        with suppress(KnnframeError, OSError, EOFError):
            if found := _in_file(frame.iloc[[position]], int(label), recall(frame, "file")):
                return found
    return f"row {label}"


def remember(frame: pd.DataFrame, **facts: Any) -> pd.DataFrame:
    """Attach facts to a frame. They are small, since pandas copies them at every step."""
    frame.attrs[_KEY] = facts
    return frame


def recall(frame: pd.DataFrame, fact: str) -> Any:
    """Read back one fact, or None."""
    facts = getattr(frame, "attrs", {}).get(_KEY)
    return facts.get(fact) if isinstance(facts, dict) else None


def stamped(frame: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    """Record where a grid's frame came from."""
    grid, options = reader.grid, reader.options
    columns = {str(plan.name): (at, plan.na_values) for at, plan in reader.plans.items()}
    reading = (grid.source, grid.choices(), grid.layout, columns)
    key = blake2b(ascii(reading).encode(), digest_size=6).hexdigest()
    _OPENED[key] = partial(open_grid, grid.source, options, reader.hints), columns
    return remember(
        frame,
        name=grid.source.name,
        header=grid.layout.header is not None or options.columns is not None,
        choices=reader.describe(),
        notices=reader.notices.copy(),
        units=reader.units,
        marks=[grid.separator, reader.decimal],
        na_columns=reader.na_columns,
        file=key,
    )


def _in_file(row: pd.DataFrame, number: int, key: str) -> str | None:
    """Compare values, since sorting and `reset_index` leave an index that only looks right."""
    reopen, columns = _OPENED[key]
    grid = reopen()
    values = dict(zip(map(str, row.columns), row.astype(object).iloc[0], strict=True))
    shared = [(value, *columns[name]) for name, value in values.items() if name in columns]
    for rows in grid.read(NumberTypes(), _ROWS_AT_A_TIME):
        if number < len(rows):
            cells = [tidy(column[number].as_py()) for column in rows.table.columns]
            same = [at < len(cells) and _is_same(value, cells[at], na) for value, at, na in shared]
            return f"{grid.place} {rows.lines[number]}" if same and all(same) else None
        number -= len(rows)
    return None


def _is_same(value: Any, cell: str, na_values: list[str] | None) -> bool:
    if pd.isna(value) is True:
        return bool(na_values) or cell.lower() in MISSING
    if isinstance(value, pd.Timedelta):
        return True
    if (number := spelled(cell)) and (own := spelled(str(value))):
        return own.value(".") in number.values.values()
    return str(value).lower() == cell.lower()
