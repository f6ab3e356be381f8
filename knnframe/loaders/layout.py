"""Where a table lies in its file, and which of the file's rows are its data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from knnframe.errors import KnnframeError, counted, quoted
from knnframe.loaders.spelling import PADDING, is_word, tidy

#: What a comment may start with.
MARKS = ("#", "%", "//", "```")
_FOOTNOTE = (
    r"(?is:\(\d+ rows?\b.*\)|(?:(?:data )?sources?|notes?|quelle|.{0,2}来源|备?注) ?[:：].*)"
)
_RULE = r"[-=:+| ]*(?:--|==|:-)[-=:+| ]*"
#: What databases and people put around a table. Python's `re` and Arrow's RE2 read it alike.
ORNAMENT = rf"\s*(?:{_FOOTNOTE}|{_RULE})\s*"
_is_ornament = re.compile(ORNAMENT).fullmatch


class Record(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]
    is_quoted: bool = False

    @property
    def is_blank(self) -> bool:
        """Whether it has only empty cells."""
        return not (self.cells[0].strip(PADDING) or "".join(self.cells).strip(PADDING))

    @property
    def is_note(self) -> bool:
        """Whether it starts as most comments do."""
        return self.cells[0].startswith("# ") and self.is_comment

    @property
    def is_comment(self) -> bool:
        """Whether it may be a comment. `#N/A`, `#1` and `#FF0000` may just as well be data."""
        return self.cells[0].startswith(MARKS) and not (self.is_quoted and self.extent > 1)

    @property
    def is_ornament(self) -> bool:
        """Whether it is a rule, such as `---+---`, or a footnote."""
        if not _is_ornament(self.cells[0] or self.cells[1]):
            return False
        return self.extent == 1 or re.fullmatch(_RULE, "".join(self.cells)) is not None

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        """The number of cells, without empty ones at the end."""
        end = len(self.cells)
        while end and not self.cells[end - 1].strip(PADDING):
            end -= 1
        return end


@dataclass(frozen=True)
class Layout:
    """A table's header, if any, its first line of data and its width.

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

    @cached_property
    def repeatable(self) -> list[str]:
        """The header's cells, if a row that repeats them, as in joined files, cannot be data."""
        names = self.header.cells[: self.used] if self.header else []
        return names if len(names) > 1 and any(map(is_word, names)) else []

    def rows(
        self, records: Iterable[Record], place: str, skipped: list[Record]
    ) -> Iterator[Record]:
        """Give the rows of data, all of one width. Note the others, and refuse a ragged one."""
        for record in records:
            line, cells, is_quoted = record
            if line < self.start:
                continue
            if record.is_blank:
                if self.keeps_blanks and len(cells) >= min(2, self.width):
                    yield Record(line, [""] * self.width)
            elif self._is_no_data(record):
                skipped.append(record)
            elif len(cells) == self.width:
                yield record
            elif self.fits(record):
                yield Record(line, (cells + [""] * self.width)[: self.width], is_quoted)
            else:
                raise ragged(place, record, self.used)

    def _is_no_data(self, record: Record) -> bool:
        """A row of full width is data, unless it is the header again or one remark, padded."""
        cells, names = record.cells, self.repeatable
        if names and names[0] in cells[0] and list(map(tidy, cells[: self.used])) == names:
            return True
        if len(cells) != self.width and not self.fits(record):
            is_comment = record.is_comment and not (self.marks_are_data and len(cells) > 1)
            return is_comment or record.is_ornament
        if self.used == 1:
            return record.is_note and not self.marks_are_data
        return not cells[1] and (record.is_ornament or (record.is_note and record.extent == 1))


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
