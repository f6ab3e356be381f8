"""Where a frame came from, kept in its `attrs`, and the places of its rows in the file."""

import json
import warnings
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError
from knnframe.loaders.grid import Grid
from knnframe.loaders.header import Hints
from knnframe.loaders.layout import Record
from knnframe.loaders.numbers import LACKS_UNIT
from knnframe.loaders.options import Options
from knnframe.loaders.reader import open_grid
from knnframe.loaders.source import Source
from knnframe.loaders.spelling import MISSING, spelled, tidy

_KEY = "knnframe"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def source_name(frame: pd.DataFrame) -> str | None:
    """The name of the file that a frame was loaded from."""
    return recall(frame, "name")


def has_header(frame: pd.DataFrame) -> bool:
    """Whether a frame's column names are the user's own, and not x1, x2, ..."""
    return recall(frame, "header") is not False


def describe(frame: pd.DataFrame) -> str | None:
    """What was chosen in loading a frame, in one short line."""
    return recall(frame, "choices")


def place(frame: pd.DataFrame, position: int) -> str:
    """Say where the row at `position` is: in its file if it is still as loaded, else by index."""
    label = frame.index[position]
    if recall(frame, "classes") and isinstance(label, str):
        file, _, line = label.rpartition(":")
        if file and line.isdecimal():
            return f"{file}, {'row' if file.lower().endswith(_WORKBOOKS) else 'line'} {line}"
    if recall(frame, "recipe") and isinstance(label, int | np.integer) and label >= 0:
        # The file may have changed or gone since, and its notices have been given.
        with suppress(KnnframeError, OSError, EOFError), warnings.catch_warnings(action="ignore"):
            if found := _in_file(frame, position, int(label)):
                return found
    return f"row {label}"


def remember(frame: pd.DataFrame, **facts: Any) -> pd.DataFrame:
    """Attach facts to a frame. They are scalars, since pandas copies them at every step."""
    frame.attrs[_KEY] = facts
    return frame


def recall(frame: pd.DataFrame, fact: str) -> Any:
    """Read back one fact, or None."""
    facts = getattr(frame, "attrs", {}).get(_KEY)
    return facts.get(fact) if isinstance(facts, dict) else None


def recipe(grid: Grid, options: Options, names: dict[int, Hashable]) -> str:
    """Write down how to find a grid's rows again."""
    settings = {name: getattr(options, name) for name in ("sep", "decimal", "encoding", "sheet")}
    return json.dumps(
        {
            "path": str(grid.source.path),
            "options": settings,
            "header": grid.layout.header is not None,
            "has_na_values": options.na_values is not None,
            "start": grid.layout.start,
            "keeps_blanks": grid.layout.keeps_blanks,
            "positions": {str(name): at for at, name in names.items()},
        }
    )


def _in_file(frame: pd.DataFrame, position: int, row: int) -> str | None:
    notes = json.loads(recall(frame, "recipe"))
    source = Source(recall(frame, "name"), Path(notes["path"]))
    if not source.path.is_file():
        return None
    grid = _reopened(source, notes)
    record = grid.row(row) if grid else None
    if grid and record and _is_same_row(frame.iloc[[position]], record, notes):
        return f"{grid.place} {record.line}"
    return None


def _reopened(source: Source, notes: dict[str, Any]) -> Grid | None:
    for header in (None, notes["header"]):
        with suppress(KnnframeError):
            hints = Hints(header, keeps_blanks=notes["keeps_blanks"])
            grid = open_grid(source, Options(**notes["options"]), hints)
            if grid.layout.start == notes["start"]:
                return grid
    return None


def _is_same_row(row: pd.DataFrame, record: Record, notes: dict[str, Any]) -> bool:
    """Compare values, since sorting and `reset_index` leave an index that only looks right."""
    positions = notes["positions"]
    values = zip(map(str, row.columns), row.astype(object).iloc[0], strict=True)
    pairs = [(value, record.cells[positions[name]]) for name, value in values if name in positions]
    return bool(pairs) and all(
        _is_same(value, tidy(cell), notes["has_na_values"]) for value, cell in pairs
    )


def _is_same(value: Any, cell: str, has_na_values: bool) -> bool:
    number = spelled(cell)
    if pd.isna(value) is True:
        return has_na_values or cell.lower() in MISSING
    if number and isinstance(value, int | float | np.number):
        return float(value) in number.values.values()
    return str(value).lower() == cell.lower() or str(value).startswith(cell + LACKS_UNIT)
