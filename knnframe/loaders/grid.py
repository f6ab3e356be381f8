"""What text files and worksheets have in common: rows of cells whose types are not yet known."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched, chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.columns import Role
from knnframe.loaders.head import NumberTypes
from knnframe.loaders.layout import Layout, Record
from knnframe.loaders.source import Source
from knnframe.loaders.text import is_text, tidied

_CELLS_AT_A_TIME = 2**17


@dataclass(frozen=True)
class GridRows:
    """Rows of data, the line on which each starts, and what was skipped among them."""

    #: A column for each position, named "0", "1", ...
    table: pa.Table
    lines: np.ndarray
    skipped: list[Record] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> GridRows:
        return GridRows(self.table[rows], self.lines[rows])

    def without_blank_end(self) -> GridRows:
        """Drop the empty rows at the end, which spreadsheets leave below a table."""
        if (blank := blank_rows(self.table)) is None:
            return self
        return self[: np.flatnonzero(~np.asarray(blank)).max(initial=-1) + 1]


class Grid(ABC):
    """A table of cells."""

    layout: Layout
    #: The first rows, as text. What is judged by them does not depend on the size of a batch.
    head: GridRows
    #: What a place in it is called.
    unit = "line"
    #: The decimal mark, where the format or the cells' stored values have shown it.
    decimal: str | None = None
    separator: str | None = None
    #: Whether all of its text is in quotes, so that `NA` without them is no text.
    quotes_text = False

    def __init__(self, source: Source) -> None:
        self.source = source
        #: The types that the file declares, by position.
        self.declared: dict[int, Role] = {}
        self.notices: list[str] = []

    @property
    def place(self) -> str:
        """The start of a place in messages, such as "sales.csv, line"."""
        return f"{self.source.name}, {self.unit}"

    @abstractmethod
    def choices(self) -> tuple[str, str | None]:
        """Name the format or separator, and the encoding."""

    def read(self, types: NumberTypes, n_rows: int | None = None) -> Iterator[GridRows]:
        """Read about `n_rows` rows at a time, or all at once. Columns in `types` may be numbers."""
        yield self.head

    def gathered(self, records: Iterable[Record]) -> GridRows:
        """Gather the records that are data into columns of text."""
        width, text = self.layout.width, pa.large_string()
        skipped: list[Record] = []
        pieces, lines = [], []
        rows = self.layout.rows(records, self.place, skipped)
        for some in batched(rows, _CELLS_AT_A_TIME // width + 1, strict=False):
            flat = pa.array(list(chain.from_iterable(row.cells for row in some)), text)
            by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
            pieces.append([by_column.slice(at * len(some), len(some)) for at in range(width)])
            lines += [row.line for row in some]
        columns = [pa.chunked_array([piece[at] for piece in pieces], text) for at in range(width)]
        return GridRows(pa.table(columns, positions(width)), np.array(lines, np.int64), skipped)


def blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Mark the rows without any value, if there are any."""
    if any(not is_text(column.type) and not column.null_count for column in table.itercolumns()):
        return None
    blank = None
    for column in table.itercolumns():
        is_empty = (tidied(column, [""]) if is_text(column.type) else column).is_null()
        blank = is_empty if blank is None else pc.and_(blank, is_empty)
        if not pc.any(blank).as_py():
            return None
    return blank


def positions(width: int) -> list[str]:
    """The names of a grid's columns."""
    return [str(at) for at in range(width)]
