"""Tables as lines of text: CSV and Markdown."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.report import cells
from knnframe.report.cells import Printed
from knnframe.report.escaping import CSV, MARKDOWN

_ROWS_AT_ONCE = 1 << 15


def markdown_row(texts: Sequence[str]) -> str:
    """One line of a Markdown table, from escaped cells."""
    return f"| {' | '.join(texts)} |\n"


def markdown_header(texts: Sequence[str], is_number: Sequence[bool]) -> str:
    """The first two lines of a Markdown table; numbers stand to the right."""
    return markdown_row(texts) + markdown_row(["--:" if each else "---" for each in is_number])


class TextFile:
    """A table that is written piece by piece. Pieces may be printed on any thread."""

    is_parallel = True

    def __init__(self, file: BinaryIO, format: str) -> None:
        self._file, self._is_csv, self._has_header = file, format == "csv", False

    def tasks(self, frame: pd.DataFrame) -> Iterator[Callable[[], pa.Buffer]]:
        """The work of printing these rows; each result goes to `collect`, in order."""
        columns = [cells.printable(column) for _, column in frame.items()]
        if not self._has_header:
            self._file.write(self._header([str(name) for name in frame.columns], columns).encode())
            self._has_header = True
        for start in range(0, len(frame) if columns else 0, _ROWS_AT_ONCE):
            yield partial(self._lines, [each.slice(start, _ROWS_AT_ONCE) for each in columns])

    def collect(self, lines: pa.Buffer) -> None:
        self._file.write(lines)

    def close(self) -> None:
        self._file.close()

    def _header(self, names: list[str], columns: list[pa.Array]) -> str:
        if self._is_csv:
            # Without the byte order mark, Excel reads UTF-8 as the local code page.
            return "\ufeff" + ",".join(map(CSV.text, names)) + "\n"
        is_number = [cells.is_number(column.type) for column in columns]
        return markdown_header([MARKDOWN.text(name) for name in names], is_number)

    def _lines(self, columns: list[pa.Array]) -> pa.Buffer:
        printed = [cells.as_text(column, CSV if self._is_csv else MARKDOWN) for column in columns]
        if self._is_csv and len(printed) == 1:  # readers skip a blank line
            texts = pc.replace_substring_regex(printed[0].texts, "^$", '""')
            printed = [printed[0]._replace(texts=texts)]
        opening, between, ending = ("", ",", "\n") if self._is_csv else ("| ", " | ", " |\n")
        marks = [between] * (len(columns) - 1) + [ending]
        return _joined(list(_with_marks(printed, opening, marks)), len(columns[0]))


def _with_marks(columns: list[Printed], opening: str, marks: list[str]) -> Iterator[Printed]:
    """The parts of a line. A column of few texts takes in the marks on both its sides."""
    before = opening
    for column, after in zip(columns, marks, strict=True):
        if column.picks is not None:
            sides = cells.text(before), column.texts, cells.text(after)
            yield column._replace(texts=pc.binary_join_element_wise(*sides, cells.text("")))
            before = ""
        else:
            yield from _mark(before)
            yield column
            before = after
    yield from _mark(before)


def _mark(mark: str) -> list[Printed]:
    return [Printed(pa.array([mark], cells.TEXT), np.zeros(1, np.int32))] if mark else []


def _joined(parts: list[Printed], n_rows: int) -> pa.Buffer:
    """One `take` from all the texts lays them end to end, twice as fast as Arrow's join."""
    picks, start, rows = np.empty((n_rows, len(parts)), np.int64), 0, np.arange(n_rows)
    for at, part in enumerate(parts):
        np.add(rows if part.picks is None else part.picks, start, picks[:, at], dtype=np.int64)
        start += len(part.texts)
    pool = pa.concat_arrays([part.texts for part in parts])
    _, offsets, data = pc.take(pool, picks.ravel(), boundscheck=False).buffers()
    return data[: memoryview(offsets).cast("q")[picks.size]]
