"""Find a table among a file's first rows: its titles, its header and its width."""

import sys
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, tee

from knnframe.errors import KnnframeError, option, quoted
from knnframe.loaders.grid import MARKS, Grid, Layout, Record, ragged
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.numbers import is_number, is_word
from knnframe.loaders.source import empty
from knnframe.loaders.text import PADDING, folded

_MOST_COMMENTS = 1000
_SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 20
_FEWEST_ROWS = 8
_ORANGE_TYPES = {"continuous", "discrete", "c", "d"}
_ORANGE_ROLES = {"", "class", "meta", "ignore", "weight"}


@dataclass(frozen=True)
class Hints:
    """What is known of a table before it is read."""

    header: bool | None = None
    #: Names that it may have.
    names: Collection[Hashable] = ()
    #: For queries alone: the names that a header must have.
    required: Collection[Hashable] = ()


def first_records(records: Iterable[Record], count: int) -> Iterator[Record]:
    """Take `count` tidy records, not counting comments at the top, of which there may be many."""
    for at, record in enumerate(row for row in records if row.extent and not row.is_ornament):
        yield record._replace(cells=[cell.strip(PADDING) for cell in record.cells])
        count -= not (record.is_comment and at < _MOST_COMMENTS)
        if not count:
            return


def usual_width(records: list[Record]) -> int:
    """The number of cells in the rows that hold most of the cells."""
    counts = Counter(len(record.cells) for record in records if not record.is_comment)
    counts = counts or Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width))


def find_layout(records: Iterable[Record], hints: Hints, grid: Grid) -> Layout:
    """Find the table among a grid's first records."""
    records, again = tee(records)
    if not (rows := list(first_records(records, _SAMPLE_ROWS))):
        raise empty(grid.name)
    _refuse_orange(rows, grid.place)
    layout = _FirstRows(rows, hints, grid).layout()
    above = list(takewhile(lambda record: record.line < layout.start, again))
    header_line = layout.header.line if layout.header else None
    titles = tuple(row for row in above if row.extent and row.line != header_line)
    start, are_queries = layout.start, bool(hints.required)
    # Empty rows above the first full one are queries too, unless they only set off a title.
    while are_queries and above and not above[-1].extent and (layout.header or not titles):
        start = above.pop().line
    return replace(layout, start=start, titles=titles, keeps_blanks=are_queries)


def _refuse_orange(rows: list[Record], place: str) -> None:
    """Orange puts a line of types and a line of roles, which may be empty, under the names."""
    if len(rows) < 3 or _ORANGE_TYPES.isdisjoint(rows[1].cells):
        return
    has_no_roles = rows[2].line > rows[1].line + 1 and "continuous" in rows[1].cells
    if has_no_roles or _ORANGE_ROLES.issuperset(rows[2].cells):
        raise KnnframeError(
            f"{place}s {rows[1].line} and {rows[1].line + 1} hold Orange's types and roles. "
            'Delete both lines, or save it from Orange without "Add type annotations to header".'
        )


class _FirstRows:
    """A file's first rows, judged by what its columns look like further down."""

    def __init__(self, rows: list[Record], hints: Hints, grid: Grid) -> None:
        self.rows, self.hints, self.place, self.separator = rows, hints, grid.place, grid.separator
        width = usual_width(rows)
        full = [row for row in rows if len(row.cells) == width]
        marked = sum(row.cells[0].startswith(MARKS) for row in full)
        used = max(1, *(row.extent for row in full))
        self.shape = Layout(None, 1, used, width, marks_are_data=2 * marked > len(full) > 1)
        ends = {*range(used)[:_SAMPLE_COLUMNS], *range(used)[-5:]}
        self.columns = {at: [row.cells[at] for row in full] for at in sorted(ends)}
        lower = {at: cells[len(cells) // 2 :][-20:] for at, cells in self.columns.items()}
        self.numeric = [
            at
            for at, cells in lower.items()
            if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
        ]

    def layout(self) -> Layout:
        top = self._top()
        if self._is_header(self.rows[top]):
            return self._under(self.rows[top], top)
        while top and self._is_sparse_data(self.rows[top - 1], self.rows[top]):
            top -= 1
        if top and self.hints.header is None and (header := self._odd_header(top - 1)):
            return self._under(header, top - 1)
        self._check_titles(top, self.shape.used, has_header=False)
        return replace(self.shape, start=self.rows[top].line)

    def _top(self) -> int:
        """Find the first row that is no title, or a fuller row of names just below it."""
        top = next((at for at, row in enumerate(self.rows) if not self._is_title(row)), 0)
        for at, (above, row) in enumerate(pairwise(self.rows[top:]), top + 1):
            is_lead = self._is_title(above) or self._is_detail(above) or self._names_numbers(above)
            if not is_lead or self.hints.header is False:
                break
            gain = len(set(row.filled)) - len(set(self.rows[top].filled))
            # In a table of two columns, a detail is as full as the header.
            is_set_off = row.line > above.line + 1 and len(row.filled) == 2
            is_set_off |= self._is_title(above) and not self._names_numbers(self.rows[top])
            if gain + is_set_off > 0 and self._names_numbers(row) and not row.is_comment:
                top = at
        return top

    def _is_title(self, row: Record) -> bool:
        if not self.shape.fits(row):
            return True
        if row.is_note:
            is_data = [is_number(row.cells[at]) for at in self.numeric] or [self._recurs(row)]
            return row.extent == 1 or not any(is_data)
        is_sparse = 2 * len(row.filled) <= self.shape.used and self._is_detail(row)
        # The header of an index and one column, `,x`, is as sparse as a title.
        return is_sparse and (bool(row.cells[0]) or self.shape.used > 2)

    def _is_detail(self, row: Record) -> bool:
        """Whether a row may be a line such as `Exported:,2024-05-01` or `Rows,150`."""
        first, *others = row.filled
        return len(others) < 2 and is_word(first) and self.columns[0].count(first) < 2

    def _is_sparse_data(self, row: Record, below: Record) -> bool:
        """Whether a row that is mostly empty belongs to a table without a header."""
        if not self.shape.fits(row) or row.is_comment or below.line > row.line + 1:
            return False
        has_words = any(is_word(row.cells[at]) for at in self.numeric)
        return not has_words and (row.extent > 1 or bool(self.hints.required))

    def _names_numbers(self, row: Record) -> bool:
        """Whether a row has words, and no numbers, above the columns of numbers."""
        if not self.shape.fits(row):
            return False
        above = [row.cells[at] for at in self.numeric]
        words = sum(map(is_word, above))
        return words > 0 and not any(map(is_number, above)) and (words > 1 or not self._recurs(row))

    def _recurs(self, row: Record) -> bool:
        """Whether a row's word comes again in a column of text, and not only in its copies."""
        texts = (at for at in self.columns if row.cells[at] and at not in self.numeric)
        return any(self.columns[at].count(row.cells[at]) > self._copies(row) for at in texts)

    def _copies(self, row: Record) -> int:
        """How often a row of different words occurs, if it may be the header of joined files."""
        if not 2 <= len(set(row.filled)) == len(row.filled) or not all(map(is_word, row.filled)):
            return 1
        places = [at for at, other in enumerate(self.rows) if other.cells == row.cells]
        return len(places) if all(b > a + 1 for a, b in pairwise(places)) and places else 1

    def _is_header(self, row: Record) -> bool:
        if self.hints.header is not None:
            return self.hints.header
        if self._names_numbers(row) or not self.shape.fits(row):
            return self.shape.fits(row)
        cells, required = set(map(folded, row.filled)), set(map(folded, self.hints.required))
        if required and required <= cells:
            return len(self.rows) > 1 or any(map(is_word, cells))
        is_known = any(map(is_word, cells & set(map(folded, self.hints.names))))
        if self._recurs(row) and (required or not is_known):
            return False
        if is_known or (len(self.rows) > 1 and any(map(names_a_label, cells))):
            return True
        if self.numeric:
            return self._has_numbers_for_names(row)
        if not required and self._copies(row) > 1:
            raise self._ambiguous(row, "the header of several joined files, or a row of data")
        return not required

    def _has_numbers_for_names(self, row: Record) -> bool:
        """Tell names such as pandas' `0,1,2` or `region,2023,2024` from a row of data."""
        words = [row.cells[at] for at in self.numeric if is_word(row.cells[at])]
        if len(self.rows) > 1 and self._is_series(row, bool(words)):
            return True
        if not words and not self.hints.required and self._is_outsider(row):
            raise self._ambiguous(
                row, "a header with numbers for names, or a row of a class of its own"
            )
        if len(words) == 1:
            raise KnnframeError(
                f"{self.place} {row.line}: {quoted(words[0])} stands above numbers, in a row that "
                f"has numbers too. If the row is the header, say {option('header', True)}; "
                "if it is data, correct the cell."
            )
        return bool(words)

    def _is_series(self, row: Record, beside_words: bool) -> bool:
        """Whether a row's numbers count years, or columns from 0, and are unlike those below."""
        numbers = list(filter(is_number, row.cells))
        if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 6 for cell in numbers):
            return False
        if any(int(after) != int(before) + 1 for before, after in pairwise(numbers)):
            return False
        numbered = [self.columns[at][1:] for at in self.numeric if row.cells[at] in numbers]
        below = [cell for column in numbered for cell in column if cell]
        if 1900 < int(numbers[0]) < 2100:
            return beside_words or not any(len(cell) == 4 and cell.isdecimal() for cell in below)
        is_unlike = len(below) > 3 and sum(map(str.isdecimal, below)) < len(below) / 4
        is_unlike |= any(_is_foreign(row.cells[at], self.columns[at][1:]) for at in self.columns)
        counts_columns = len(numbers) > 5 or (is_unlike and self.shape.used > 2)
        return beside_words or (numbers[0] == "0" and counts_columns)

    def _is_outsider(self, row: Record) -> bool:
        """Whether a row has a word of its own above classes, and rising numbers out of range."""
        words = (at for at in self.columns if is_word(row.cells[at]))
        if any(_is_foreign(row.cells[at], self.columns[at][1:]) for at in words):
            with suppress(ValueError):
                columns = [list(map(float, filter(None, self.columns[at]))) for at in self.numeric]
                firsts = [float(row.cells[at]) for at in self.numeric]
                is_outside = (not min(rest) <= first <= max(rest) for first, *rest in columns)
                return len(firsts) > 1 and firsts == sorted(set(firsts)) and all(is_outside)
        return False

    def _odd_header(self, at: int) -> Record | None:
        """Read NumPy's header, which is a comment, or R's, which leaves out the row names."""
        row, ids = self.rows[at], self.columns[0]
        if row.is_comment:
            first = row.cells[0] if row.cells[0].startswith("# of ") else row.cells[0].lstrip("# ")
            names = Record(row.line, [first, *row.cells[1:]] if first else row.cells[1:])
            return names if self.shape.width > 1 and self._names_numbers(names) else None
        if len(row.filled) < 2 or row.cells[0].endswith(":") or any(map(is_number, row.cells)):
            return None
        # Between commas, the extra cell may be half of a number with a decimal comma.
        may_be_ids = 0 not in self.numeric or (self.separator != "," and "".join(ids).isdecimal())
        counts_rows = ids == [str(number + 1) for number in range(len(ids))]
        has_row_names = counts_rows or (may_be_ids and len(set(ids)) == len(ids))
        if len(row.cells) == self.shape.used - 1 and has_row_names and len(ids) > 2:
            return Record(row.line, ["", *row.cells])
        if self.rows[at + 1].line == row.line + 1:
            raise ragged(self.place, row, self.shape.used)
        return None

    def _under(self, header: Record, top: int) -> Layout:
        """Lay out the table under a header, and under its row of units if it has one."""
        self._check_titles(top, header.extent, has_header=True)
        below = self.rows[top + 1 :]
        if below and len(self.numeric) > 1 and self._names_numbers(below[0]):
            units = below.pop(0)
            is_bracketed = all(cell[0] in "([" for cell in units.filled)
            if not is_bracketed and len(set(units.filled)) >= len(set(header.filled)):
                raise KnnframeError(
                    f"{self.place}s {header.line} and {units.line} both look like the header. "
                    "Delete the one that does not hold the columns' names."
                )
        return replace(self.shape, header=header, start=below[0].line if below else sys.maxsize)

    def _check_titles(self, top: int, width: int, has_header: bool) -> None:
        """Refuse to skip, as a title, what may be a ragged row of data."""
        for row in self.rows[:top]:
            numbers = sum(map(is_number, row.filled))
            if not row.is_comment and 2 * numbers >= len(row.filled) + has_header:
                raise ragged(self.place, row, width)

    def _ambiguous(self, row: Record, readings: str) -> KnnframeError:
        return KnnframeError(
            f"{self.place} {row.line} may be {readings}. "
            f"Say which with {option('header', True)} or {option('header', False)}."
        )


def _is_foreign(cell: str, below: list[str]) -> bool:
    """Whether a column would hardly hold a cell: one of counters, fractions or a few classes."""
    if not cell:
        return len(set(below)) == len(below) and all(map(str.isdecimal, below))
    is_stranger = cell not in below and 4 * len(set(below)) <= len(below)
    is_only_whole = cell.isdecimal() and not any(map(str.isdecimal, below))
    return len(below) >= _FEWEST_ROWS and (is_stranger or is_only_whole)
