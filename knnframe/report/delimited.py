"""Tables as lines of text: CSV and Markdown."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.report import cells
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
        escape, between, ending = (CSV, ",", "\n") if self._is_csv else (MARKDOWN, " | ", " |\n")
        texts = [cells.as_text(column, escape) for column in columns[:-1]]
        texts.append(cells.as_text(columns[-1], escape, ending))
        if not self._is_csv:
            texts[0] = pc.binary_join_element_wise(cells.text("|"), texts[0], cells.text(" "))
        elif len(texts) == 1:  # readers skip a blank line
            texts[0] = pc.replace_substring_regex(texts[0], "^\n$", '""\n')
        lines = pc.binary_join_element_wise(*texts, cells.text(between))
        _, offsets, data = lines.buffers()
        return data[: memoryview(offsets).cast("q")[len(lines)]]
