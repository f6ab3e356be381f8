"""Rows such as `#u,red,3`, which fit the table and may be data or commented out."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import notify, quoted
from knnframe.loaders.grid import Grid
from knnframe.loaders.spelling import tidy
from knnframe.loaders.text import bytes_of, matches, text_chunks

_MARK = "(?:#+|%+|//)"
#: Ranks, colours and spreadsheets' errors.
_is_value = re.compile(r"(?i)#(?:\d+(?: .*)?|[0-9a-f]{3,8}|N/A|[A-Z/0]+[!?])").fullmatch


def check_comments(column: pa.ChunkedArray, grid: Grid) -> bool:
    """Tell of the first such row. It stays, since CSV writers leave `#python` or `%Fat` unquoted.

    Returns whether the file is judged, so that later batches need no check.
    """
    if grid.separator is None or grid.layout.marks_are_data:
        return True
    if not any(map(_may_be_marked, text_chunks(column))):
        return False
    cells = pc.unique(column.cast(pa.large_string()))
    marked = [tidy(cell) for cell in cells.filter(matches(cells, f"{_MARK}.+")).to_pylist()]
    if not (suspects := {cell for cell in marked if not _is_value(cell)}):
        return False
    row = next((row for row in grid.rows() if tidy(row.cells[0]) in suspects), None)
    if row and not row.is_quoted:
        notify(
            f"{grid.place} {row.line} starts with {quoted(row.cells[0])}, and is read as data, "
            'though it may be commented out. To skip the row, start it with "# ".'
        )
    return True


def _may_be_marked(cells: pa.Array) -> bool:
    offsets, codes = bytes_of(cells)
    firsts = codes.take(offsets[:-1], mode="clip").tobytes() if len(codes) else b""
    return any(mark in firsts for mark in b"#%/")
