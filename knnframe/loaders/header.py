"""Whether a row holds the columns' names, judged by the rows below it."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from knnframe.errors import KnnframeError, option, quoted
from knnframe.loaders.layout import MARKS, Layout, Record
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.spelling import folded, is_number, is_word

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


def usual_width(records: Sequence[Record]) -> int:
    """The number of cells in the rows that hold most of the cells."""
    counts = Counter(len(record.cells) for record in records if not record.is_comment)
    counts = counts or Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width))


class FirstRows:
    """The first rows of a file, and what its columns look like below any header."""

    def __init__(self, rows: list[Record], hints: Hints, name: str, separator: str | None) -> None:
        self.rows, self.hints, self.separator = rows, hints, separator
        self.place = f"{name}, {'line' if separator else 'row'}"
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

    def names_numbers(self, row: Record) -> bool:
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
        """How often a row of different words occurs, if it may be the header of joined files."""
        if not 2 <= len(set(row.filled)) == len(row.filled) or not all(map(is_word, row.filled)):
            return 1
        places = [at for at, other in enumerate(self.rows) if other.cells == row.cells]
        return len(places) if all(after > before + 1 for before, after in pairwise(places)) else 1

    def is_header(self, row: Record) -> bool:
        """Judge a first row that is not plainly words above numbers."""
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
            if not self.hints.required and self._copies(row) > 1:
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


def _is_stranger(cell: str, below: list[str]) -> bool:
    """Whether a cell is none of the few values that repeat below it."""
    return cell not in below and max(_FEWEST_ROWS, 4 * len(set(below))) <= len(below)
