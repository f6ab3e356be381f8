"""Find a table among a file's first rows: its titles, its header and its width."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile, tee

from knnframe.errors import KnnframeError
from knnframe.loaders.header import FirstRows, Hints
from knnframe.loaders.layout import Layout, Record, ragged
from knnframe.loaders.source import empty
from knnframe.loaders.spelling import PADDING, is_number, is_word

_MOST_COMMENTS = 1000
_SAMPLE_ROWS = 100
_ORANGE_TYPES = {"continuous", "discrete", "c", "d"}
_ORANGE_ROLES = {"", "class", "meta", "ignore", "weight"}


def first_records(records: Iterable[Record], count: int) -> Iterator[Record]:
    """Take `count` records, not counting comments at the top, of which there may be many."""
    for at, record in enumerate(row for row in records if not (row.is_blank or row.is_ornament)):
        yield record
        count -= not (record.is_comment and at < _MOST_COMMENTS)
        if not count:
            return


def find_layout(
    records: Iterable[Record], hints: Hints, name: str, separator: str | None
) -> Layout:
    """Find the table among its first records. A worksheet has no separator."""
    records, again = tee(records)
    rows = [
        Record(line, [cell.strip(PADDING) for cell in cells], is_quoted)
        for line, cells, is_quoted in first_records(records, _SAMPLE_ROWS)
    ]
    if not rows:
        raise empty(name)
    _refuse_orange(rows, name)
    layout = _TableFinder(rows, hints, name, separator).layout()
    above = list(takewhile(lambda record: record.line < layout.start, again))
    header_line = layout.header.line if layout.header else None
    titles = tuple(row for row in above if not row.is_blank and row.line != header_line)
    start = layout.start
    # Empty rows above the first full one are queries too, unless they only set off a title.
    while hints.keeps_blanks and above and above[-1].is_blank and (layout.header or not titles):
        start = above.pop().line
    return replace(layout, start=start, titles=titles, keeps_blanks=hints.keeps_blanks)


def _refuse_orange(rows: list[Record], name: str) -> None:
    """Orange puts a line of types and a line of roles, which may be empty, under the names."""
    if len(rows) < 3 or _ORANGE_TYPES.isdisjoint(rows[1].cells):
        return
    has_no_roles = rows[2].line > rows[1].line + 1 and "continuous" in rows[1].cells
    if has_no_roles or _ORANGE_ROLES.issuperset(rows[2].cells):
        raise KnnframeError(
            f"{name}, lines {rows[1].line} and {rows[1].line + 1} hold Orange's types and roles. "
            'Delete both lines, or save it from Orange without "Add type annotations to header".'
        )


class _TableFinder(FirstRows):
    """Tells the titles above a table from its first row."""

    def layout(self) -> Layout:
        top = self._clear_header() if self.hints.header is not False else None
        if top is None:
            top = next((at for at, row in enumerate(self.rows) if not self._is_title(row)), 0)
            if not self.is_header(self.rows[top]):
                return self._without_clear_header(top)
        return self._under(self.rows[top], top)

    def _clear_header(self) -> int | None:
        """Find the fullest row of names above the data, or the last after a blank row."""
        best = None
        for at, row in enumerate(self.rows):
            if self.names_numbers(row) and not self._is_title(row):
                if at and self._continues(self.rows[at - 1], row):
                    break
                if best is None or self._outranks(row, self.rows[best], self.rows[at - 1]):
                    best = at
            elif self.shape.fits(row) and not row.is_comment and not self._may_be_detail(row):
                break
        return best

    def _continues(self, previous: Record, row: Record) -> bool:
        """Whether a row of words directly follows one of data, and so is data with a stray word."""
        is_data = not previous.is_comment and any(map(is_number, previous.cells))
        is_alike = self.shape.fits(previous) and len(previous.filled) >= len(row.filled)
        return is_data and is_alike and row.line == previous.line + 1

    def _outranks(self, row: Record, earlier: Record, previous: Record) -> bool:
        if earlier.is_comment or len(set(row.filled)) > len(set(earlier.filled)):
            return True
        return row.line > previous.line + 1 and len(row.filled) == len(earlier.filled) == 2

    def _may_be_detail(self, row: Record) -> bool:
        """Whether a row may be a line such as `Exported:,2024-05-01` or `Rows,150`."""
        first = row.filled[0]
        recurs = self.columns[0].count(first) > 1
        return is_word(first) and not recurs and len(row.filled) <= 2

    def _is_title(self, row: Record) -> bool:
        if not self.shape.fits(row):
            return True
        if row.is_note:
            is_data = [is_number(row.cells[at]) for at in self.numeric] or [self._recurs(row)]
            return row.extent == 1 or not any(is_data)
        sparse = 2 * len(row.filled) <= self.shape.used and len(row.filled) <= 2
        # The header of an index and one column, `,x`, is as sparse as a title.
        return sparse and self._may_be_detail(row) and (bool(row.cells[0]) or self.shape.used > 2)

    def _without_clear_header(self, top: int) -> Layout:
        while top and self._is_sparse_data(self.rows[top - 1], self.rows[top]):
            top -= 1
        if top and self.hints.header is None and (header := self._odd_header(self.rows[top - 1])):
            return self._under(header, top - 1)
        self._check_titles(top, self.shape.used, has_header=False)
        return replace(self.shape, start=self.rows[top].line)

    def _is_sparse_data(self, row: Record, below: Record) -> bool:
        """Whether a row that is mostly empty belongs to a table without a header."""
        if not self.shape.fits(row) or row.is_comment or below.line > row.line + 1:
            return False
        if any(is_word(row.cells[at]) for at in self.numeric):
            return False
        return row.extent > 1 or bool(self.hints.required)

    def _odd_header(self, row: Record) -> Record | None:
        """Read NumPy's header, which is a comment, or R's, which leaves out the row names."""
        if row.is_comment:
            first = row.cells[0] if row.cells[0].startswith("# of ") else row.cells[0].lstrip("# ")
            names = Record(row.line, [first, *row.cells[1:]] if first else row.cells[1:])
            return names if self.shape.width > 1 and self.names_numbers(names) else None
        if len(row.filled) < 2 or row.cells[0].endswith(":") or any(map(is_number, row.cells)):
            return None
        ids = self.columns[0]
        counts = ids == [str(at + 1) for at in range(len(ids))]
        # Between commas, the extra cell may be half of a number with a decimal comma.
        may_be_ids = 0 not in self.numeric or (self.separator != "," and "".join(ids).isdecimal())
        row_names = counts or (may_be_ids and len(set(ids)) == len(ids))
        if len(row.cells) == self.shape.used - 1 and row_names and len(ids) > 2:
            return Record(row.line, ["", *row.cells])
        if self.rows[self.rows.index(row) + 1].line > row.line + 1:
            return None
        raise ragged(self.place, row, self.shape.used)

    def _under(self, header: Record, top: int) -> Layout:
        self._check_titles(top, header.extent, has_header=True)
        below = self.rows[top + 1 :]
        if below and len(self.numeric) > 1 and self.names_numbers(below[0]):
            self._check_units(header, below.pop(0))
        start = below[0].line if below else sys.maxsize
        return replace(self.shape, header=header, start=start)

    def _check_units(self, header: Record, row: Record) -> None:
        bracketed = all(cell[0] in "([" for cell in row.filled)
        if not bracketed and len(set(row.filled)) >= len(set(header.filled)):
            raise KnnframeError(
                f"{self.place}s {header.line} and {row.line} both look like the header. "
                "Delete the one that does not hold the columns' names."
            )

    def _check_titles(self, top: int, width: int, has_header: bool) -> None:
        """Refuse to skip, as a title, what may be a ragged row of data."""
        for row in self.rows[:top]:
            numbers = sum(map(is_number, row.filled))
            if not row.is_comment and 2 * numbers >= len(row.filled) + has_header:
                raise ragged(self.place, row, width)
