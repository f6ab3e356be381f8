"""Write any of knnframe's frames as CSV, Markdown or Parquet."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, overload

import pandas as pd

from knnframe.errors import KnnframeError, listed, option, quoted
from knnframe.files import StrPath, replacing
from knnframe.names import distinct_names
from knnframe.report.delimited import AddRows, text_writer
from knnframe.settings import FORMATS, refused
from knnframe.threads import thread_stream
lazy from knnframe.report.parquet import WideningWriter

_SPELLINGS = {"markdown": "md", "pq": "parquet"}
#: Columns that mark our tables without an index. Sorting one leaves row numbers that say nothing.
_LONG_TABLES = (
    {"query_id", "neighbor_id"},
    {"query_id", "feature", "evidence"},
    {"k", "scale", "metric", "weights", "error_rate"},
)

type Tabular = pd.DataFrame | pd.Series


def write_table(frame: Tabular, path: StrPath, *, format: str | None = None) -> None:
    """Write a frame in `format`, by default the one that the path ends in.

    An index that says something becomes the first column. An earlier file at `path` stays whole
    until the new one is.
    """
    table = flattened(frame)
    format = checked_format(format or format_of(path))
    with replacing(path) as draft, table_writer(draft, format) as add:
        add(table)


@overload
def to_csv(frame: Tabular, path: None = None) -> str: ...
@overload
def to_csv(frame: Tabular, path: StrPath) -> None: ...
def to_csv(frame: Tabular, path: StrPath | None = None) -> str | None:
    """Write CSV that is safe to open in a spreadsheet; without a path, return it.

    >>> print(to_csv(pd.DataFrame({"label": ["=1+1", "-1"]})), end="")
    label
    '=1+1
    -1
    """
    return _text_or_file(frame, path, "csv")


@overload
def to_markdown(frame: Tabular, path: None = None) -> str: ...
@overload
def to_markdown(frame: Tabular, path: StrPath) -> None: ...
def to_markdown(frame: Tabular, path: StrPath | None = None) -> str | None:
    """Write a Markdown table in which no cell is markup; without a path, return it."""
    return _text_or_file(frame, path, "md")


def to_parquet(frame: Tabular, path: StrPath) -> None:
    """Write a Parquet file that keeps the columns' types."""
    write_table(frame, path, format="parquet")


def format_of(path: StrPath) -> str:
    """The format that a file's name ends in."""
    suffix = Path(path).suffix[1:].lower()
    if _SPELLINGS.get(suffix, suffix) not in FORMATS:
        raise KnnframeError(
            f"The name {quoted(path, 200)} does not say which format to write. End it in one of "
            f"{listed('.' + each for each in FORMATS)}, or give {option('format')}."
        )
    return checked_format(suffix)


def checked_format(format: Any) -> str:
    """The format's file suffix."""
    if (known := _SPELLINGS.get(str(format), str(format))) not in FORMATS:
        raise refused("format", format, f"one of {listed(FORMATS)}")
    return known


def flattened(table: Tabular) -> pd.DataFrame:
    """Make an index that says something the first column."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise KnnframeError(
            f"Expected a DataFrame or a Series, not a {type(table).__name__}. "
            "The frame comes first, then the path."
        )
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    name = _index_name(frame)
    return frame if name is None else with_first(frame, name, frame.index)


def with_first(frame: pd.DataFrame, name: Hashable, values: pd.Index) -> pd.DataFrame:
    """Put a column before the others."""
    *names, first = distinct_names([*frame.columns, name])
    table = frame.set_axis(names, axis=1).reset_index(drop=True)
    table.insert(0, first, values.to_flat_index())
    return table


def _index_name(frame: pd.DataFrame) -> Hashable | None:
    names, index = set(frame.columns), frame.index
    if index.dtype.kind == "i" and any(marks <= names for marks in _LONG_TABLES):
        return index.name
    if {"predicted", "vote_share"} <= names or {"suggested", "agreement"} <= names:
        return "query_id"
    if index.name is not None:
        return index.name
    return None if index.equals(pd.RangeIndex(len(index))) else "query_id"


def _text_or_file(frame: Tabular, path: StrPath | None, format: str) -> str | None:
    if path is not None:
        write_table(frame, path, format=format)
        return None
    with text_writer(buffer := BytesIO(), format) as add:
        add(flattened(frame))
    return buffer.getvalue().decode()


@contextmanager
def table_writer(path: Path, format: str, threads: int | None = None) -> Iterator[AddRows]:
    """Give a function that adds a frame's rows, without its index, to a new file."""
    if format != "parquet":
        with path.open("wb") as file, text_writer(file, format, threads) as add_text:
            # Without the byte order mark, Excel reads UTF-8 as the local code page.
            file.write("\ufeff".encode() * (format == "csv"))
            yield add_text
        return
    with closing(WideningWriter(path)) as writer, ExitStack() as under_way:

        def add(frame: pd.DataFrame) -> None:
            under_way.close()  # one piece at a time is written while the caller goes on
            submit = under_way.enter_context(thread_stream(lambda _: None, threads))
            submit(partial(writer.write, frame))

        yield add
