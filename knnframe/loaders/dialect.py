"""How a text file separates its cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from knnframe.errors import KnnframeError
from knnframe.loaders.header import usual_width
from knnframe.loaders.layout import Record
from knnframe.loaders.limits import LONGEST_CELL
from knnframe.loaders.spelling import PADDING, is_number
from knnframe.loaders.survey import first_records

#: In order of preference, since a comma is more often inside a cell than the others are.
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    "，": "full-width commas",
    "；": "full-width semicolons",
    "\t\t": "tabs",
    " ": "spaces",
    "  ": "aligned spaces",
    "、": "enumeration commas",
    "\u3000": "full-width spaces",
}
#: Separators that also stand inside cells, and so must fit better than the others do.
_HANDICAPS = {"\t\t": 0.98, " ": 0.98, "  ": 0.98, "；": 0.9, "、": 0.9, "\u3000": 0.9}
#: Separators that stand for a run of blanks, and the pattern of each run.
_RUNS = {"\t\t": r" *\t[ \t]*", " ": r"[ \t]+", "  ": r"[ \t]{2,}|\t"}
_QUOTED_CELL = r'(?<![^ \t])(?:"[^"]*")+'
_SAMPLE_ROWS = 40
_SAMPLE_CELLS = 12
#: A row inside brackets, or saved as one cell by a spreadsheet that did not split it.
_WRAPPED = re.compile(r'(?:[(\[]([^][()]*)[)\]],?|"((?:[^"]|"")*)";*|([^;]*);+)\s*')
_has_separator = re.compile("[\t;|,]").search
_is_two_numbers = re.compile(r"\d+ +-?\d+").fullmatch


@dataclass(frozen=True)
class Dialect:
    """A separator, which may stand for a run of blanks, and the rules of quoting."""

    separator: str
    quote: str = '"'
    #: Whether a quote inside a cell follows a backslash, as R, Weka and MySQL write it.
    has_escapes: bool = False
    is_wrapped: bool = False

    @property
    def has_runs(self) -> bool:
        """Whether several separators in a row count as one."""
        return self.separator in _RUNS

    def describe(self) -> str:
        """Name the separator."""
        return _SEPARATORS.get(self.separator, f"separated by {self.separator}")

    def records(self, block: bytes, name: str, first_line: int = 1) -> Iterator[Record]:
        """Split text into records, each with its true line, passing over empty lines."""
        lines: list[str] = []
        reader = self._reader(self._lines(block, lines))
        try:
            for cells in reader:
                if len(lines) > 1:
                    # A stray quote would otherwise swallow rows without a word.
                    list(self._reader(lines, strict=True))
                if cells:
                    yield Record(first_line, cells, lines[0][:1] == self.quote)
                first_line += len(lines)
                lines.clear()
        except csv.Error as error:
            raise _unreadable(f"{name}, line {first_line}", error) from None

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter="\x1f" if self.has_runs else self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=strict,
        )

    def _lines(self, block: bytes, taken: list[str]) -> Iterator[str]:
        runs = re.compile(rf"({_QUOTED_CELL})|{_RUNS[self.separator]}") if self.has_runs else None
        for line in io.TextIOWrapper(io.BytesIO(block), "utf-8", errors="replace"):
            # Each of several joined files may have brought its byte order mark.
            line = line.removeprefix("\ufeff")
            if self.is_wrapped:
                line = (_unwrapped(line) or line.rstrip(";\n")) + "\n"
            if not taken and line.startswith(("# ", "% ")):
                line = line.replace(self.quote, "")
            if self.has_escapes:
                line = re.sub(rf"\\([\\{self.quote}])", self._unescaped, line)
            if self.separator == " " and line.isascii() and self.quote not in line:
                line = "\x1f".join(line.split())
            elif runs:
                line = runs.sub(lambda match: match[1] or "\x1f", line.strip(" \t\n")) + "\n"
            taken.append(line)
            yield line

    def _unescaped(self, escape: re.Match[str]) -> str:
        return 2 * self.quote if escape[1] == self.quote else escape[1]


def choose_dialect(head: bytes, separator: str | None, decimal: str | None) -> Dialect:
    """Choose how cells are quoted and, unless it is given, what separates them."""
    singled = re.search(rb"(?m)[,;\t]'[^'\n]+'(?:[,;\t]|\r?$)", head)
    is_single = singled and not re.search(rb"\"|\w'\w", head)
    has_escapes = re.search(rb'[^\\]\\"(?![",;|\t\r\n]|$)', head) is not None
    quoting = Dialect(",", "'" if is_single else '"', has_escapes)
    if separator != ";" and decimal != "," and _is_wrapped(head):
        quoting = replace(quoting, is_wrapped=True)
    return replace(quoting, separator=separator or _choose_separator(head, quoting, decimal))


def _is_wrapped(head: bytes) -> bool:
    lines = [line.decode(errors="replace") for line in head.splitlines() if line.strip(b"; ")]
    return bool(lines) and all(_has_separator(_unwrapped(line)) for line in lines)


def _unwrapped(line: str) -> str:
    """What is inside a wrapped line; nothing for any other."""
    match = _WRAPPED.fullmatch(line)
    return (match[1] or match[3] or (match[2] or "").replace('""', '"')) if match else ""


def _choose_separator(head: bytes, quoting: Dialect, decimal: str | None) -> str:
    """Pick the separator that gives the most even rows of the most plausible cells."""
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', head):
        return declared[1].decode()
    samples = {
        separator: _sample(head, replace(quoting, separator=separator))
        for separator in _SEPARATORS
        if separator.encode() in head or (separator == " " and b"\t" in head)
    }
    scores = {separator: _score(rows, separator) for separator, rows in samples.items()}
    if scores.get("\t") and len({len(row.cells) for row in samples["\t"][1:]}) <= 1:
        scores = {separator: scores[separator] for separator in scores if separator not in _RUNS}
    if decimal == "," and b'"' not in head:
        scores.pop(",", None)
    best = max(scores, key=scores.__getitem__, default=None)
    if best is not None and scores[best] > 0:
        return best
    return ";" if decimal == "," else ","


def _sample(head: bytes, dialect: Dialect) -> list[Record]:
    rows: list[Record] = []
    # Under the wrong separator, quotes need not pair up.
    with suppress(KnnframeError):
        rows.extend(first_records(dialect.records(head, ""), _SAMPLE_ROWS))
    return rows


def _score(rows: list[Record], separator: str) -> float:
    rows = [row for row in rows if not row.is_comment] or rows
    if not rows or (width := usual_width(rows)) == 1:
        return 0
    even = [row.cells for row in rows if len(row.cells) == width]
    cells = [cell.strip(PADDING) for row in even[-8:] for cell in row[:_SAMPLE_CELLS]]
    words = [cell for cell in cells if not is_number(cell)]
    unsplit = sum(bool(_has_separator(word) or _is_two_numbers(word)) for word in words)
    evenness = len(even) / len(rows)
    if separator in _HANDICAPS and (
        2 * unsplit >= len(even[-8:]) or len(even) < (len(rows) - 1) / 2
    ):
        return 0
    if separator in _HANDICAPS and len(words) == len(cells) and evenness < 1:
        return 0
    if len(even) == 1 and len(rows) > 2 and len(rows[-1].cells) == 1:
        return 0
    handicap = _HANDICAPS.get(separator, 1)
    return handicap * evenness * (1 - (0.05 * len(words) + 0.6 * unsplit) / len(cells))


def _unreadable(place: str, error: csv.Error) -> KnnframeError:
    if "limit" in str(error):
        return KnnframeError(
            f"{place} has a cell longer than the limit of {LONGEST_CELL:,} characters. "
            "Shorten it, or close its quote if that was left open."
        )
    return KnnframeError(f"{place} opens a quote that is not closed. Close or delete the quote.")
