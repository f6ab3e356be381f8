"""What text files and worksheets have in common: rows of text cells, each with its line."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, counted, notify, quoted
from knnframe.loaders.columns import Role
from knnframe.loaders.numbers import is_word
from knnframe.loaders.text import PADDING, any_of, matches, tidied, tidy
from knnframe.threads import spans

#: What a comment may start with.
MARKS = ("#", "%", "//", "```")
#: The name of a last column with the cells that long rows have too many, and what joins them.
SURPLUS = "\x1f"
_FOOTNOTE = (
    r"(?is:\(\d+ rows?\b.*\)|(?:(?:data )?sources?|notes?|quelle|.{0,2}来源|备?注) ?[:：].*)"
)
_RULE = r"[-=:+| ]*(?:--|==|:-)[-=:+| ]*"
#: What databases and people put around a table. Python's `re` and Arrow's RE2 read it alike.
_ORNAMENT = rf"\s*(?:{_FOOTNOTE}|{_RULE})\s*"
_ROWS_AT_A_TIME = 128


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
    """Rows as columns of text, the line of each, and the rows that were skipped among them.

    Until a `Layout` has taken their data, a short row has nulls, and a long one a `SURPLUS`.
    """

    table: pa.Table
    #: A range, as long as no line is passed over.
    lines: pd.Index
    skipped: list[Record] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> GridRows:
        return GridRows(self.table[rows], self.lines[rows])

    def without_blank_end(self) -> GridRows:
        """Drop the empty rows at the end, which spreadsheets leave below a table."""
        columns = self.table.columns
        if not len(self) or any(tidy(column[-1].as_py()) for column in columns):
            return self
        is_filled = reduce(pc.or_, (pc.not_equal(tidied(column), "") for column in columns))
        return self[: np.flatnonzero(is_filled).max(initial=-1) + 1]


def joined(parts: list[GridRows]) -> GridRows:
    """Put runs of rows one after another, without copying their cells."""
    return GridRows(
        pa.concat_tables(part.table for part in parts),
        parts[0].lines.append([part.lines for part in parts[1:]]),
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

    def data(
        self, rows: GridRows, place: str, is_quoted: Callable[[int], bool] = lambda line: False
    ) -> GridRows:
        """Keep the rows that are data, each of the table's width, and refuse a ragged one."""
        if not len(suspects := self.suspects(rows.table)):
            return rows
        is_kept, skipped = np.ones(len(rows), bool), []
        for at, cells in zip(suspects, cells_of(rows.table.take(suspects)), strict=True):
            record = Record(line := int(rows.lines[at]), cells, is_quoted(line))
            if not record.extent:
                is_kept[at] = self.keeps_blanks and len(record.cells) >= min(2, self.width)
            elif not self._is_data(record):
                is_kept[at] = False
                skipped.append(record)
            elif not self.fits(record):
                raise ragged(place, record, self.used)
        columns = [cells.fill_null("") for cells in rows.table.columns[: self.width]]
        table = pa.table(columns, positions(self.width))
        return GridRows(table.filter(is_kept), rows.lines[is_kept], skipped)

    def suspects(self, table: pa.Table) -> np.ndarray:
        """Find the few rows that need a closer look: their ends show that the others are data."""
        first, last = table.column(0), tidied(table.column(self.used - 1))
        # A row that is too short or too long, or lacks a trailing separator.
        signs = [table.column(self.width - 1).is_null()]
        signs += [cells.is_valid() for cells in table.columns[self.width :]]
        signs += [pc.equal(last, name) for name in self._repeatable[-1:]]
        if any_of(may_be_remark := pc.or_(pc.equal(last, ""), self.used == 1)):
            is_odd = matches(tidied(first), f"|(?s:#.*)|{_ORNAMENT}")
            signs.append(pc.and_(may_be_remark, is_odd))
        return np.asarray(pc.indices_nonzero(reduce(pc.or_kleene, signs).combine_chunks()))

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


class Grid:
    """A table of cells whose types are not yet known."""

    layout: Layout
    #: The first rows. What is judged by them does not depend on the size of a batch.
    head: GridRows
    #: The format, separator or sheet, in words.
    kind: str
    #: What a place in it is called.
    unit = "row"
    #: None in a worksheet.
    separator: str | None = None
    #: The decimal mark, where the cells' stored values have shown it.
    decimal: str | None = None
    #: Whether all of its text is in quotes, so that `NA` without them is no text.
    quotes_text = False

    def __init__(self, name: str) -> None:
        self.name = name
        #: The start of every place in messages, such as "sales.csv, line".
        self.place = f"{name}, {self.unit}"
        #: The types that the file declares, by position.
        self.declared: dict[int, Role] = {}
        self.notices: list[str] = []

    def say(self, notice: str) -> None:
        """Give a notice once, and keep it for the report."""
        if notice not in self.notices:
            self.notices.append(notice)
            notify(notice)

    def encoding(self) -> str | None:
        """Name the encoding of what has been read, unless that is all ASCII."""
        return None

    def batches(self, n_rows: int) -> Iterator[GridRows]:
        """Read about `n_rows` rows at a time."""
        yield self.head

    def whole(self) -> GridRows:
        """Read every row."""
        return self.head


def positions(width: int) -> list[str]:
    """The names of a grid's columns."""
    return [str(at) for at in range(width)]


def cells_of(table: pa.Table) -> Iterator[list[str]]:
    """Go through a table row by row, each with just the cells that it had."""
    has_surplus = SURPLUS in table.column_names
    for rows in spans(len(table), _ROWS_AT_A_TIME):
        columns = (column.to_pylist() for column in table[rows].columns)
        for *cells, last in zip(*columns, strict=True):
            if last is None:
                yield [cell for cell in cells if cell is not None]
            else:
                yield cells + (last.split(SURPLUS) if has_surplus else [last])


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
