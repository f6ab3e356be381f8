"""What a report is made of. All text in these blocks is plain; each renderer escapes it."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str
    is_verdict: bool = False


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_number: Sequence[bool]
    strong: frozenset[tuple[int, int]] = frozenset()  # (row, column) of the cells to stress
    narrower: Table | None = None  # what a terminal shows if this one is too wide


class Code(NamedTuple):
    text: str


class Figure(NamedTuple):
    """Only the page shows figures, so nothing is computed until `draw` gets its Axes."""

    draw: Callable[[Any], str]  # gives the caption
    inches: tuple[float, float] = (7.5, 4.2)
    heading: str | None = None  # if the figure is a section of its own


type Block = Heading | Paragraph | Bullets | Table | Code | Figure


class Limits(NamedTuple):
    """How much of a table there is room for."""

    classes: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """A result in words. Every renderer shows the verdict, its details and the notices."""

    title: str
    verdict: str
    details: Sequence[str] = ()
    remarks: Sequence[str] = ()  # further details, which the terminal leaves out
    guess: str | None  # the notice of a guessed label, which is said before all else
    notices: Sequence[str]
    settings: str = ""
    choice: str | None = None  # how the settings were chosen
    fold_choice: str = ""  # where the folds chose otherwise
    sections: Callable[[], Iterable[Block]]
    excerpts: Callable[[Limits], Iterable[Iterable[Block]]]  # the tables for one screen
    facts: dict[str, Any]  # for summary.json

    def opening(self) -> list[Block]:
        """A guessed label, the verdict, and all that might change how far it is believed."""
        blocks: list[Block] = [Paragraph(self.guess)] if self.guess else []
        blocks += [Paragraph(self.verdict, True), Bullets([*self.details, *self.remarks])]
        notices = self.other_notices()
        return [*blocks, Heading("Notices"), Bullets(notices)] if notices else blocks

    def other_notices(self) -> list[str]:
        return [notice for notice in self.notices if notice != self.guess]

    def blocks(self) -> list[Block]:
        """The whole of report.md and report.html."""
        return [Heading(self.title, 1), *self.opening(), *self.sections()]


def table(columns: Mapping[str, Iterable[str]], numbers: Container[str] = ()) -> Table:
    """A table of these columns, of which `numbers` stand to the right."""
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, [name in numbers for name in columns])
