"""What text files and worksheets have in common: rows of cells whose types are not yet known."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.layout import Layout, Record
from knnframe.loaders.source import Source
from knnframe.loaders.text import is_text, tidied

_CELLS_AT_A_TIME = 2**17


class Grid(ABC):
    """A table of cells. Its Arrow tables have a column for each position, named "0", "1", ..."""

    source: Source
    layout: Layout
    #: The first rows, as text. What is judged by them does not depend on the size of a batch.
    head: pa.Table
    #: What a place in it is called.
    unit = "line"
    #: The decimal mark, where the cells' stored values have shown it.
    decimal: str | None = None
    #: The separator of cells, which hints at the decimal mark.
    separator: str | None = None
    #: Positions of the columns that the file declares to be categories.
    nominal: Collection[int] = ()

    @property
    def place(self) -> str:
        """The start of a place in messages, such as "sales.csv, line"."""
        return f"{self.source.name}, {self.unit}"

    @abstractmethod
    def rows(self) -> Iterator[Record]:
        """Give the rows of data with their true lines."""

    @abstractmethod
    def choices(self) -> list[str | None]:
        """Say what was chosen in reading it."""

    def row(self, position: int) -> Record | None:
        """Find one row of data, counting from 0."""
        return next(islice(self.rows(), position, None), None)

    def lines(self, count: int) -> np.ndarray:
        """The line on which each of its `count` rows starts."""
        return np.fromiter((row.line for row in self.rows()), np.int64, count)


def as_table(rows: Iterable[Record], width: int) -> pa.Table:
    """Gather rows of one width into columns of text."""
    rows, pieces = iter(rows), []
    while cells := [row.cells for row in islice(rows, _CELLS_AT_A_TIME // width + 1)]:
        flat = pa.array(list(chain.from_iterable(cells)), pa.large_string())
        by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
        pieces.append([by_column.slice(at * len(cells), len(cells)) for at in range(width)])
    columns = [
        pa.chunked_array([piece[at] for piece in pieces], pa.large_string()) for at in range(width)
    ]
    return pa.table(columns, names=positions(width))


def blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Mark the rows without any value, if there are any."""
    if any(not is_text(column.type) and not column.null_count for column in table.columns):
        return None
    blank = None
    for column in table.columns:
        if is_text(column.type):
            column = tidied(column.cast(pa.large_string()), [""])
        blank = column.is_null() if blank is None else pc.and_(blank, column.is_null())
        if not pc.any(blank).as_py():
            return None
    return blank


def without_blank_end(table: pa.Table) -> pa.Table:
    """Drop the empty rows at the end, which spreadsheets leave below a table."""
    if (blank := blank_rows(table)) is None:
        return table
    return table.slice(0, np.flatnonzero(~np.asarray(blank)).max(initial=-1) + 1)


def positions(width: int) -> list[str]:
    """The names of a grid's columns."""
    return [str(at) for at in range(width)]
