"""Find a table among a file's first rows: its titles, its header and its width."""

import sys
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile, tee

from knnframe.errors import KnnframeError, notify, option, quoted
from knnframe.loaders.layout import MARKS, Layout, Record, ragged
from knnframe.loaders.limits import check_width
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.source import empty
from knnframe.loaders.spelling import PADDING, folded, is_number, is_word

_MOST_COMMENTS = 1000
_SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 20
_FEWEST_ROWS = 8


@dataclass(frozen=True)
class Hints:
    """What is known of a table before it is read."""

    header: bool | None = None
    #: Names that it may have. `required` are those that a header of queries must have.
    names: Collection[Hashable] = ()
    required: Collection[Hashable] = ()
    keeps_blanks: bool = False


def first_records(records: Iterable[Record], count: int) -> Iterator[Record]:
    """Take `count` records, not counting comments at the top, of which there may be many."""
    for at, record in enumerate(row for row in records if not (row.is_blank or row.is_ornament)):
        yield record
        count -= not (record.is_comment and at < _MOST_COMMENTS)
        if not count:
            return


def usual_width(records: Sequence[Record]) -> int:
    """The number of cells in the rows that hold most of the cells."""
    counts = Counter(len(record.cells) for record in records if not record.is_comment)
    counts = counts or Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width))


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
    width = usual_width(rows)
    check_width(name, width)
    place = f"{name}, {'line' if separator else 'row'}"
    layout = _Survey(rows, hints, place, width, separator).layout()
    return _keeping_blanks(layout, again) if hints.keeps_blanks else layout


def _keeping_blanks(layout: Layout, records: Iterable[Record]) -> Layout:
    """Start at the empty rows above the first full one, unless they only set off a title."""
    above = list(takewhile(lambda record: record.line < layout.start, records))
    start = layout.start
    while above and above[-1].is_blank and (layout.header or not layout.titles):
        start = above.pop().line
    return replace(layout, start=start, keeps_blanks=True)


@dataclass
class _Survey:
    """The first rows of a file, and what its columns look like below any header."""

    rows: list[Record]
    hints: Hints
    place: str
    width: int
    separator: str | None
    shape: Layout = field(init=False)
    columns: dict[int, list[str]] = field(init=False)
    numeric: list[int] = field(init=False)

    def __post_init__(self) -> None:
        full = [row for row in self.rows if len(row.cells) == self.width]
        marked = sum(row.cells[0].startswith(MARKS) and not row.is_note for row in full)
        used = max(1, *(row.extent for row in full))
        self.shape = Layout(None, 1, used, self.width, marks_are_data=2 * marked > len(full))
        ends = {*range(self.shape.used)[:_SAMPLE_COLUMNS], *range(self.shape.used)[-5:]}
        self.columns = {at: [row.cells[at] for row in full] for at in sorted(ends)}
        lower = {at: cells[len(cells) // 2 :][-20:] for at, cells in self.columns.items()}
        self.numeric = [
            at
            for at, cells in lower.items()
            if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
        ]

    def layout(self) -> Layout:
        top = self._clear_header() if self.hints.header is not False else None
        if top is None:
            top = next((at for at, row in enumerate(self.rows) if not self._is_title(row)), 0)
            if not self._is_header(self.rows[top]):
                return self._without_clear_header(top)
        return self._under(self.rows[top], top)

    def _clear_header(self) -> int | None:
        """Find the fullest row of names above the data, or the last after a blank row."""
        best = None
        for at, row in enumerate(self.rows):
            if self._names_numbers(row) and not self._is_title(row):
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
        if not self.shape.fits(row) or row.is_note:
            return True
        sparse = 2 * len(row.filled) <= self.shape.used and len(row.filled) <= 2
        # The header of an index and one column, `,x`, is as sparse as a title.
        return sparse and self._may_be_detail(row) and (bool(row.cells[0]) or self.shape.used > 2)

    def _names_numbers(self, row: Record) -> bool:
        """Whether a row has words, and no numbers, above the columns of numbers."""
        if not self.shape.fits(row):
            return False
        above = [row.cells[at] for at in self.numeric]
        words = sum(map(is_word, above))
        return words > 0 and not any(map(is_number, above)) and (words > 1 or not self._recurs(row))

    def _recurs(self, row: Record) -> bool:
        """Whether any of a row's words comes again in a column of text, as data does.

        Copies of a whole row of words do not count, since joined files repeat their header.
        """
        counts = (
            cells.count(row.cells[at])
            for at, cells in self.columns.items()
            if row.cells[at] and at not in self.numeric
        )
        most = max(counts, default=0)
        return most > 1 and most > self._copies(row)

    def _copies(self, row: Record) -> int:
        """How often a row of several words occurs, if it may be the header of joined files."""
        if self.shape.used < 2 or not all(map(is_word, row.filled)):
            return 1
        places = [at for at, other in enumerate(self.rows) if other.cells == row.cells]
        return len(places) if all(after > before + 1 for before, after in pairwise(places)) else 1

    def _repeats_as_data_may(self, row: Record) -> bool:
        """Whether a row comes again often, or as others do that share no value either."""
        if (copies := self._copies(row)) == 1:
            return False
        rows = Counter(zip(*self.columns.values(), strict=True))
        are_apart = all(len(set(cells)) == len(rows) for cells in self.columns.values())
        return 4 * copies > len(self.rows) or (are_apart and sum(n > 1 for n in rows.values()) > 1)

    def _is_header(self, row: Record) -> bool:
        if self.hints.header is not None:
            return self.hints.header
        if not self.shape.fits(row):
            return False
        cells = {folded(cell) for cell in row.filled}
        known = cells & {folded(name) for name in self.hints.names}
        if self.hints.required and {folded(name) for name in self.hints.required} <= cells:
            return len(self.rows) > 1 or any(map(is_word, cells))
        is_known = any(map(is_word, known))
        if self._recurs(row) and (self.hints.required or not is_known):
            return False
        if is_known or (len(self.rows) > 1 and any(map(names_a_label, cells))):
            return True
        if not self.numeric:
            if not self.hints.required and self._repeats_as_data_may(row):
                raise self._ambiguous(row, "the header of several joined files, or a row of data")
            return not self.hints.required
        return self._has_numbers_for_names(row)

    def _has_numbers_for_names(self, row: Record) -> bool:
        """Tell names such as pandas' `0,1,2` or `region,2023,2024` from a row of data."""
        numbers = [cell for cell in row.cells if is_number(cell)]
        words = [row.cells[at] for at in self.numeric if is_word(row.cells[at])]
        if len(self.rows) > 1 and self._is_series(row, numbers, bool(words)):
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

    def _ambiguous(self, row: Record, readings: str) -> KnnframeError:
        return KnnframeError(
            f"{self.place} {row.line} may be {readings}. "
            f"Say which with {option('header', True)} or {option('header', False)}."
        )

    def _is_series(self, row: Record, numbers: list[str], beside_words: bool) -> bool:
        if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 6 for cell in numbers):
            return False
        if any(int(after) != int(before) + 1 for before, after in pairwise(numbers)):
            return False
        numbered = [at for at in self.numeric if row.cells[at] in numbers]
        below = [cell for at in numbered for cell in self.columns[at][1:] if cell]
        if 1900 < int(numbers[0]) < 2100:
            return beside_words or not any(len(cell) == 4 and cell.isdecimal() for cell in below)
        unlike_data = len(below) > 3 and sum(map(str.isdecimal, below)) < len(below) / 4
        counts_columns = len(numbers) > 5 or (unlike_data and self.shape.used > 2)
        return beside_words or (numbers[0] == "0" and (counts_columns or self._stands_out(row)))

    def _stands_out(self, row: Record) -> bool:
        """Whether a row of three cells or more has one that its column would hardly hold."""

        def is_foreign(cell: str, below: list[str]) -> bool:
            if not cell:
                return len(set(below)) == len(below) and all(map(str.isdecimal, below))
            is_only_whole = cell.isdecimal() and not any(map(str.isdecimal, below))
            return _is_stranger(cell, below) or (is_only_whole and len(below) >= _FEWEST_ROWS)

        cells = ((row.cells[at], column[1:]) for at, column in self.columns.items())
        return self.shape.used > 2 and any(is_foreign(*cell) for cell in cells)

    def _is_outsider(self, row: Record) -> bool:
        """Whether a row has a word of its own above classes, and rising numbers out of range."""
        if not any(
            is_word(row.cells[at]) and _is_stranger(row.cells[at], column[1:])
            for at, column in self.columns.items()
        ):
            return False
        with suppress(ValueError):
            columns = [[float(cell) for cell in self.columns[at] if cell] for at in self.numeric]
            firsts = [float(row.cells[at]) for at in self.numeric]
            is_outside = (not min(rest) <= first <= max(rest) for first, *rest in columns)
            return len(firsts) > 1 and firsts == sorted(set(firsts)) and all(is_outside)
        return False

    def _without_clear_header(self, top: int) -> Layout:
        while top and self._is_sparse_data(self.rows[top - 1], self.rows[top]):
            top -= 1
        if top and self.hints.header is None and (header := self._odd_header(self.rows[top - 1])):
            return self._under(header, top - 1)
        self._check_titles(top, self.shape.used, has_header=False)
        return replace(self.shape, start=self.rows[top].line, titles=top)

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
            return names if self.width > 1 and self._names_numbers(names) else None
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
        if below and len(self.numeric) > 1 and self._names_numbers(below[0]):
            self._pass_units(header, below.pop(0))
        start = below[0].line if below else sys.maxsize
        return replace(self.shape, header=header, start=start, titles=top)

    def _pass_units(self, header: Record, row: Record) -> None:
        bracketed = all(cell[0] in "([" for cell in row.filled)
        if not bracketed and len(set(row.filled)) >= len(set(header.filled)):
            raise KnnframeError(
                f"{self.place}s {header.line} and {row.line} both look like the header. "
                "Delete the one that does not hold the columns' names."
            )
        notify(f"{self.place} {row.line} is skipped: it looks like the columns' units.")

    def _check_titles(self, top: int, width: int, has_header: bool) -> None:
        """Refuse to skip, as a title, what may be a ragged row of data."""
        for row in self.rows[:top]:
            numbers = sum(map(is_number, row.filled))
            if not row.is_comment and 2 * numbers >= len(row.filled) + has_header:
                raise ragged(self.place, row, width)


def _is_stranger(cell: str, below: list[str]) -> bool:
    """Whether a cell is none of the few values that repeat below it."""
    return cell not in below and max(_FEWEST_ROWS, 4 * len(set(below))) <= len(below)
