"""What text files and worksheets have in common: rows of text cells, each with its line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, counted, quoted
from knnframe.loaders.columns import ColumnPlan, Role
from knnframe.loaders.spelling import PADDING, is_word, tidy
from knnframe.loaders.text import matches

#: What a comment may start with.
MARKS = ("#", "%", "//", "```")
_FOOTNOTE = (
    r"(?is:\(\d+ rows?\b.*\)|(?:(?:data )?sources?|notes?|quelle|.{0,2}来源|备?注) ?[:：].*)"
)
_RULE = r"[-=:+| ]*(?:--|==|:-)[-=:+| ]*"
#: What databases and people put around a table. Python's `re` and Arrow's RE2 read it alike.
_ORNAMENT = rf"\s*(?:{_FOOTNOTE}|{_RULE})\s*"
_CELLS_AT_A_TIME = 2**17


class Record(NamedTuple):
    """The cells of one row, and the line on which it starts."""

    line: int
    cells: list[str]
    is_quoted: bool = False

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        """The number of cells, without blank ones at the end."""
        end = len(self.cells)
        while end and not self.cells[end - 1].strip(PADDING):
            end -= 1
        return end

    @property
    def is_comment(self) -> bool:
        """Whether it may be a comment. `#N/A`, `#1` and `#FF0000` may just as well be data."""
        return self.cells[0].startswith(MARKS) and not (self.is_quoted and self.extent > 1)

    @property
    def is_note(self) -> bool:
        """Whether it starts as most comments do."""
        return self.cells[0].startswith("# ") and self.is_comment

    @property
    def is_ornament(self) -> bool:
        """Whether it is a rule, such as `---+---`, or a footnote."""
        if not re.fullmatch(_ORNAMENT, self.cells[0] or self.cells[1]):
            return False
        return self.extent == 1 or re.fullmatch(_RULE, "".join(self.cells)) is not None


@dataclass(frozen=True)
class GridRows:
    """Rows of data as columns of text, the line of each, and what was skipped among them."""

    table: pa.Table
    lines: np.ndarray
    skipped: list[Record] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> GridRows:
        return GridRows(self.table[rows], self.lines[rows])

    def without_blank_end(self) -> GridRows:
        """Drop the empty rows at the end, which spreadsheets leave below a table."""
        columns = self.table.columns
        if not len(self) or any(column[-1].as_py() for column in columns):
            return self
        is_filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
        return self[: np.flatnonzero(is_filled).max(initial=-1) + 1]


def joined(parts: list[GridRows]) -> GridRows:
    """Put runs of rows one after another, without copying their cells."""
    return GridRows(
        pa.concat_tables(part.table for part in parts),
        np.concatenate([part.lines for part in parts]),
        [record for part in parts for record in part.skipped],
    )


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its file, and which rows from there on are its data.

    The columns from `used` to `width` are empty as far as was seen: trailing separators.
    """

    header: Record | None
    start: int
    used: int
    width: int
    #: The rows above `start` that are neither blank nor the header.
    titles: tuple[Record, ...] = ()
    #: Whether most rows start as comments do, with colours such as `#FF0000` for one.
    marks_are_data: bool = False
    #: Whether a row of empty cells counts, as it does among queries.
    keeps_blanks: bool = False

    def fits(self, record: Record) -> bool:
        """Whether a row has a cell for each column and nothing beyond."""
        return len(record.cells) >= self.used and record.extent <= self.width

    def gather(self, records: Iterable[Record], place: str) -> GridRows:
        """Make columns of the records that are data, and refuse a ragged one."""
        skipped: list[Record] = []
        parts = [self._as_columns([])]
        data = self._data(records, place, skipped)
        parts += map(self._as_columns, batched(data, _CELLS_AT_A_TIME // self.width, strict=False))
        rows = joined(parts)
        return GridRows(rows.table, rows.lines, skipped)

    def is_all_data(self, table: pa.Table) -> bool:
        """Whether `gather` would keep every row as it is. Only a few need to be looked at."""
        first, last = table.column(0), pc.utf8_trim(table.column(self.used - 1), PADDING)
        is_suspect = pc.is_in(last, pa.array(["", *self._repeatable[-1:]]))
        if self.used == 1:
            is_suspect = pc.or_(is_suspect, matches(first, f"(?s:# .*)|{_ORNAMENT}"))
        elif pc.any(is_suspect).as_py():
            is_odd = matches(pc.utf8_trim(first, PADDING), f"|(?s:#.*)|{_ORNAMENT}")
            is_suspect = pc.and_(is_suspect, pc.or_(is_odd, pc.not_equal(last, "")))
        suspects = cells_of(table.filter(is_suspect)) if pc.any(is_suspect).as_py() else []
        rows = (Record(0, ["" if cell is None else str(cell) for cell in row]) for row in suspects)
        return all(row.extent and self._is_data(row) for row in rows)

    def _data(
        self, records: Iterable[Record], place: str, skipped: list[Record]
    ) -> Iterator[Record]:
        for record in (record for record in records if record.line >= self.start):
            if not record.extent:
                if self.keeps_blanks and len(record.cells) >= min(2, self.width):
                    yield Record(record.line, [""] * self.width)
            elif not self._is_data(record):
                skipped.append(record)
            elif len(record.cells) == self.width:
                yield record
            elif self.fits(record):
                yield Record(record.line, (record.cells + [""] * self.width)[: self.width])
            else:
                raise ragged(place, record, self.used)

    def _is_data(self, record: Record) -> bool:
        """A row of full width is data, unless it is the header again or one remark, padded."""
        cells, names = record.cells, self._repeatable
        if names and names[0] in cells[0] and list(map(tidy, cells[: self.used])) == names:
            return False
        if not self.fits(record):
            is_comment = record.is_comment and not (self.marks_are_data and len(cells) > 1)
            return not (is_comment or record.is_ornament)
        if self.used == 1:
            return self.marks_are_data or not record.is_note
        return record.extent > 1 or not (record.is_note or record.is_ornament)

    @cached_property
    def _repeatable(self) -> list[str]:
        """The header's cells, if a row that repeats them, as in joined files, cannot be data."""
        names = self.header.cells[: self.used] if self.header else []
        return names if len(names) > 1 and any(map(is_word, names)) else []

    def _as_columns(self, rows: tuple[Record, ...] | list[Record]) -> GridRows:
        flat = pa.array(list(chain.from_iterable(row.cells for row in rows)), pa.string())
        by_column = flat.take(np.arange(len(flat)).reshape(-1, self.width).T.ravel())
        columns = [by_column.slice(at * len(rows), len(rows)) for at in range(self.width)]
        lines = np.array([row.line for row in rows], np.int64)
        return GridRows(pa.table(columns, positions(self.width)), lines)


class Grid:
    """A table of cells whose types are not yet known."""

    layout: Layout
    #: The first rows. What is judged by them does not depend on the size of a batch.
    head: GridRows
    #: The format, separator or sheet, in words.
    kind: str
    #: None in a worksheet.
    separator: str | None = None
    #: The decimal mark, where the cells' stored values have shown it.
    decimal: str | None = None
    #: Whether all of its text is in quotes, so that `NA` without them is no text.
    quotes_text = False

    def __init__(self, name: str) -> None:
        self.name = name
        #: The types that the file declares, by position.
        self.declared: dict[int, Role] = {}
        self.notices: list[str] = []

    @property
    def unit(self) -> str:
        """What a place in it is called."""
        return "line" if self.separator else "row"

    @property
    def place(self) -> str:
        """The start of a place in messages, such as "sales.csv, line"."""
        return f"{self.name}, {self.unit}"

    def encoding(self) -> str | None:
        """Name the encoding of what has been read, if it has one."""
        return None

    def batches(self, n_rows: int) -> Iterator[GridRows]:
        """Read about `n_rows` rows at a time."""
        yield self.head

    def whole(self, plans: dict[int, ColumnPlan]) -> GridRows:
        """Read every row. A column that `plans` would make plain numbers may be so already."""
        return self.head


def positions(width: int) -> list[str]:
    """The names of a grid's columns."""
    return [str(at) for at in range(width)]


def cells_of(table: pa.Table) -> list[list[Any]]:
    """A table's cells, row by row."""
    return list(map(list, zip(*(column.to_pylist() for column in table.columns), strict=True)))


def ragged(place: str, record: Record, width: int) -> KnnframeError:
    """Make the refusal for a row with too few or too many cells."""
    count = len(record.cells) if len(record.cells) < width else record.extent
    remedy = (
        "Put quotes around a cell that holds the separator, or delete the extra cells"
        if count > width
        else "Add the missing cells, or delete the line"
    )
    return KnnframeError(
        f"{place} {record.line} has {counted(count, 'cell')} where the table has "
        f"{counted(width, 'column')}; it starts with {quoted(record.cells[0])}. {remedy}."
    )
