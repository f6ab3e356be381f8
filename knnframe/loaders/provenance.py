"""Where a frame came from, kept in its `attrs`, and the places of its rows in the file."""

from collections.abc import Hashable
from typing import Any
from weakref import finalize

import pandas as pd

_KEY = "knnframe"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: For each loaded frame that is still alive: a view of it as loaded, its place and its rows' lines.
_LOADED: dict[int, tuple[pd.DataFrame, str, pd.Index]] = {}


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


def reading_of(frame: pd.DataFrame) -> dict[str, Any]:
    """Of all that the loader noted, what says how to read queries. It names no file."""
    return {fact: recall(frame, fact) for fact in ("header", "units", "marks")}


def remember(frame: pd.DataFrame, **facts: Any) -> pd.DataFrame:
    """Attach facts to a frame. They are small, since pandas copies them at every step."""
    frame.attrs[_KEY] = facts
    return frame


def recall(frame: pd.DataFrame, fact: str) -> Any:
    """Read back one fact, or None."""
    facts = getattr(frame, "attrs", {}).get(_KEY)
    return facts.get(fact) if isinstance(facts, dict) else None


def remember_lines(frame: pd.DataFrame, place: str, lines: pd.Index) -> pd.DataFrame:
    """Keep each row's line for as long as the frame lives."""
    _LOADED[id(frame)] = frame.copy(deep=False), place, lines
    finalize(frame, _LOADED.pop, id(frame))
    return frame


def place(frame: pd.DataFrame, position: int) -> str:
    """Say where the row at `position` is: in its file if it is still as loaded, else by index."""
    label = frame.index[position]
    if recall(frame, "classes") and isinstance(label, str):
        file, _, line = label.rpartition(":")
        if file and line.isdecimal():
            return f"{file}, {'row' if file.lower().endswith(_WORKBOOKS) else 'line'} {line}"
    for loaded, start, lines in reversed(_LOADED.copy().values()):
        if source_name(loaded) == source_name(frame) and label in loaded.index:
            at = loaded.index.get_loc(label)
            # Sorting and `reset_index` leave an index that only looks right, so compare the values.
            names = [name for name in loaded.columns if name in frame.columns]
            row = frame.iloc[[position]][names].astype(object)
            if names and row.equals(loaded.iloc[[at]][names].astype(object)):
                return f"{start} {lines[at]}"
    return f"row {label}"
