"""A report as plain text for one screen, in which users' text is harmless."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO

from rich import table as rich_table
from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.text import Text

from knnframe.errors import counted, printable
from knnframe.report.document import Block, Limits, Paragraph, Report, Table

MOST_LINES = 30

_CUT = "..."
_GAP = 2
_NARROWEST_CELL = 5
_INDENT = len("Report ")

#: Classes, rows, lines of notices, and whether to say how the settings were chosen, from the most
#: generous layout to the tightest. The first ones hold out for a whole confusion matrix.
_LAYOUTS = [
    *((MOST_LINES // 2, rows, 9, True) for rows in (10, 6, 3)),
    *((MOST_LINES // 2, rows, 9, False) for rows in (3, 1)),
    *((classes, rows, 9, True) for classes, rows in [(8, 6), (6, 6), (6, 3), (4, 3)]),
    *[(4, 3, 6, True), (3, 2, 4, True), (2, 1, 2, False)],
]


@dataclass(frozen=True)
class Terminal:
    """Lays out lines for a screen of this width and encoding."""

    width: int
    encoding: str = "utf-8"

    def summary(self, report: Report, read: Sequence[str], footer: Sequence[str]) -> list[str]:
        """Show a report as generously as one screen allows. The footer is never wrapped."""
        opening = self.wrapped(report.guess, most=3)
        opening += [line for text in read for line in self.wrapped(text, "Read", 2)]
        opening += self.wrapped(report.settings, "Model", 2)
        verdict = self.wrapped(report.verdict, most=3) + self.wrapped(" ".join(report.details))
        for classes, rows, notice_lines, has_choice in _LAYOUTS:
            head = opening + self._notices(report.other_notices(), notice_lines)
            # The errors that settings were chosen by are optimistic, so they follow the honest one.
            tuning = self.wrapped(report.choice if has_choice else None, most=3)
            tuning += self.wrapped(report.fold_choice, most=3)
            tables = map(self.render, report.excerpts(Limits(classes, rows)))
            parts = [head, verdict, tuning, *tables]
            lines = [line for part in parts if part for line in [*part, ""]]
            if len(lines) + len(footer) <= MOST_LINES and max(map(cell_len, lines)) <= self.width:
                break
        return [*lines, *map(self.safe, footer)]

    def render(self, blocks: Iterable[Block]) -> list[str]:
        """The lines of some paragraphs and tables."""
        lines = []
        for block in blocks:
            if isinstance(block, Paragraph):
                lines += self.wrapped(block.text, most=2)
            elif isinstance(block, Table):
                lines += self._table(block)
        return lines

    def safe(self, text: str) -> str:
        """Spell out whatever would act on the terminal, or is not in its encoding."""
        return printable(text).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def wrapped(self, text: str | None, lead: str = "", most: int | None = None) -> list[str]:
        """Wrap text, hanging beside `lead`, into at most `most` lines.

        >>> Terminal(14).wrapped("one two three", "Say")
        ['Say    one two', '       three']
        """
        indent = _INDENT * bool(lead)
        room = self.width - indent
        pieces: Iterable[Text] = Text(self.safe(text)).wrap(_console(room), room) if text else []
        lines = [piece.plain.rstrip() for piece in pieces]
        if most and len(lines) > most:
            lines[most - 1 :] = [_start(lines[most - 1], room - len(_CUT)) + _CUT]
        return [("" if at else lead).ljust(indent) + line for at, line in enumerate(lines)]

    def _notices(self, notices: list[str], most: int) -> list[str]:
        lines: list[str] = []
        for at, notice in enumerate(notices):
            more = self.wrapped(notice, "Note", min(4, most))
            if len(lines) + len(more) > most:
                rest = counted(len(notices) - at, "more notice is", "more notices are")
                return lines + self.wrapped(f"{rest} in the report.", "Note")
            lines += more
        return lines

    def _table(self, table: Table) -> list[str]:
        """Columns of text are cut to fit, but numbers never: they run over the width instead."""
        rows = [[self.safe(text) for text in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        gaps = _GAP * (len(widths) - 1)
        if table.narrower and sum(widths) + gaps > self.width:
            return self._table(table.narrower)
        grid = rich_table.Table.grid(padding=(0, _GAP))
        for is_number in table.is_number:
            grid.add_column(justify="right" if is_number else "left", no_wrap=is_number)
        for row in rows:
            grid.add_row(*map(_Cell, row))
        columns = zip(widths, table.is_number, strict=True)
        least = sum(n if is_number else min(n, _NARROWEST_CELL) for n, is_number in columns)
        lines = _console(max(self.width, least + gaps)).render_lines(grid, pad=False)
        return ["".join(segment.text for segment in line).rstrip() for line in lines]


@dataclass
class _Cell:
    """Text that loses its middle where it must be cut. Names often differ only at their ends."""

    text: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, max(1, cell_len(self.text)))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        text, room = self.text, max(0, options.max_width - len(_CUT))
        if cell_len(text) > options.max_width:
            text = _start(text, room - room // 2) + _CUT + _start(text[::-1], room // 2)[::-1]
        yield Text(text, no_wrap=True, overflow="crop")


def _start(text: str, width: int) -> str:
    return set_cell_size(text, width).rstrip()


def _console(width: int) -> Console:
    return Console(file=StringIO(), width=width, force_terminal=False, legacy_windows=False)
