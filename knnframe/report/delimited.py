"""Tables as lines of text: CSV and Markdown."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from knnframe.report import cells
from knnframe.report.escaping import CSV, MARKDOWN
from knnframe.threads import thread_stream

type AddRows = Callable[[pd.DataFrame], None]

_ROWS_AT_ONCE = 1 << 15
_UNQUOTED = csv.WriteOptions(include_header=False, batch_size=4096, quoting_style="none")


def markdown_row(texts: Sequence[str]) -> str:
    """One line of a Markdown table, from escaped cells."""
    return f"| {' | '.join(texts)} |\n"


def markdown_header(texts: Sequence[str], is_number: Sequence[bool]) -> str:
    """The first two lines of a Markdown table; numbers stand to the right."""
    return markdown_row(texts) + markdown_row(["--:" if each else "---" for each in is_number])


@contextmanager
def text_writer(file: BinaryIO, format: str, threads: int | None = None) -> Iterator[AddRows]:
    """Give a function that adds a frame's rows to a stream. Threads print them meanwhile."""
    header, lines = (_csv_header, _csv_lines) if format == "csv" else (_md_header, _md_lines)
    has_header = False

    def add(frame: pd.DataFrame) -> None:
        nonlocal has_header
        columns = [cells.for_text(column) for _, column in frame.items()]
        if not has_header:
            file.write(header(list(map(str, frame.columns)), columns).encode())
            has_header = True
        for start in range(0, len(frame) if columns else 0, _ROWS_AT_ONCE):
            submit(partial(lines, [each.slice(start, _ROWS_AT_ONCE) for each in columns]))

    with thread_stream(file.write, threads) as submit:
        yield add


def _csv_header(names: list[str], _: list[pa.Array]) -> str:
    return ",".join(map(CSV.text, names)) + "\n"


def _csv_lines(columns: list[pa.Array]) -> pa.Buffer:
    columns = [cells.escaped(column, CSV) for column in columns]
    if len(columns) == 1:  # readers skip a blank line
        columns = [
            pc.replace_substring_regex(columns[0].cast(cells.TEXT).fill_null(""), "^$", '""')
        ]
    # Arrow quotes all texts or none, so it leaves to us the lines in which only some are quoted.
    with suppress(pa.ArrowInvalid):
        table = pa.table(columns, names=[""] * len(columns))
        csv.write_csv(table, lines := pa.BufferOutputStream(), _UNQUOTED)
        return lines.getvalue()
    return _joined(columns, "", ",", "\n")


def _md_header(names: list[str], columns: list[pa.Array]) -> str:
    is_number = [cells.is_number(column.type) for column in columns]
    return markdown_header([MARKDOWN.text(name) for name in names], is_number)


def _md_lines(columns: list[pa.Array]) -> pa.Buffer:
    return _joined([cells.escaped(column, MARKDOWN) for column in columns], "| ", " | ", " |\n")


def _joined(columns: list[pa.Array], opening: str, between: str, ending: str) -> bytes:
    texts = [column.cast(cells.TEXT).fill_null("") for column in columns]
    rows = pc.binary_join_element_wise(*texts, pa.scalar(between, cells.TEXT))
    as_list = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    inner = pc.binary_join(as_list, pa.scalar(ending + opening, cells.TEXT))[0].as_buffer()
    return b"".join([opening.encode(), inner, ending.encode()])
