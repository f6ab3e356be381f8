"""Tables as lines of text: CSV and Markdown."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from knnframe.report.cells import TEXT, as_printable, is_number, repeats
from knnframe.report.escaping import CSV, MARKDOWN, Escape
from knnframe.threads import spans, thread_stream

type AddRows = Callable[[pd.DataFrame], None]

_ROWS_AT_ONCE = 1 << 16
_UNQUOTED = csv.WriteOptions(include_header=False, batch_size=1 << 14, quoting_style="none")


@contextmanager
def text_writer(file: BinaryIO, format: str, threads: int | None = None) -> Iterator[AddRows]:
    """Give a function that adds a frame's rows to a stream. Threads print them meanwhile."""
    lines, has_header = _csv_lines if format == "csv" else _markdown_lines, False

    def add(frame: pd.DataFrame) -> None:
        nonlocal has_header
        columns = [as_printable(column) for _, column in frame.items()]
        if not has_header:
            file.write(_header(format, list(map(str, frame.columns)), columns).encode())
            has_header = True
        for rows in spans(len(frame) if columns else 0, _ROWS_AT_ONCE):
            submit(partial(lines, [column[rows] for column in columns]))

    with thread_stream(file.write, threads) as submit:
        yield add


def markdown_row(texts: Sequence[str]) -> str:
    """One line of a Markdown table, from escaped cells."""
    return f"| {' | '.join(texts)} |\n"


def markdown_header(names: Sequence[str], are_numbers: Sequence[bool]) -> str:
    """The first two lines of a Markdown table; numbers stand to the right."""
    rules = ["--:" if each else "---" for each in are_numbers]
    return markdown_row([MARKDOWN.text(name) for name in names]) + markdown_row(rules)


def _header(format: str, names: list[str], columns: list[pa.Array]) -> str:
    if format == "csv":
        return ",".join(map(CSV.text, names)) + "\n"
    return markdown_header(names, [is_number(column.type) for column in columns])


def _csv_lines(columns: list[pa.Array]) -> pa.Buffer:
    columns = [_escaped(column, CSV) for column in columns]
    if len(columns) == 1:  # readers skip a blank line
        columns = [pc.replace_substring_regex(columns[0].cast(TEXT).fill_null(""), "^$", '""')]
    # Arrow quotes all texts or none, so it leaves to us the lines in which only some are quoted.
    with suppress(pa.ArrowInvalid):
        table = pa.table(columns, names=[""] * len(columns))
        csv.write_csv(table, lines := pa.BufferOutputStream(), _UNQUOTED)
        return lines.getvalue()
    return _joined(columns, "", ",", "\n")


def _markdown_lines(columns: list[pa.Array]) -> pa.Buffer:
    return _joined([_escaped(column, MARKDOWN) for column in columns], "| ", " | ", " |\n")


def _escaped(array: pa.Array, escape: Escape) -> pa.Array:
    """Escaped text, or numbers that are still to be printed. What repeats is printed once."""
    if repeats(array) and len((coded := array.dictionary_encode()).dictionary) < len(array):
        return _escaped(coded.dictionary, escape).cast(TEXT).take(coded.indices)
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    if pa.types.is_boolean(array.type):
        return pc.if_else(array, "True", "False")
    return array if is_number(array.type) else escape.column(array.cast(TEXT))


def _joined(columns: list[pa.Array], opening: str, between: str, ending: str) -> bytes:
    texts = [column.cast(TEXT).fill_null("") for column in columns]
    rows = pc.binary_join_element_wise(*texts, pa.scalar(between, TEXT))
    as_list = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    inner = pc.binary_join(as_list, pa.scalar(ending + opening, TEXT))[0].as_buffer()
    return b"".join([opening.encode(), inner, ending.encode()])
