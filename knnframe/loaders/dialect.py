"""How a text file's cells are separated and quoted, and the choice of that by its first rows.

The one CSV parser is Arrow's. A dialect that it does not know is first rewritten for it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyarrow import csv

from knnframe.errors import KnnframeError
from knnframe.loaders.decoding import unix_text
from knnframe.loaders.grid import Record, cells_of, positions
from knnframe.loaders.layout import first_records, usual_width
from knnframe.loaders.markers import QUOTED_NA
from knnframe.loaders.source import check_width
from knnframe.loaders.spelling import is_number

#: In order of preference, since a comma is more often inside a cell than the others are.
SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    "，": "full-width commas",
    "；": "full-width semicolons",
    " ": "spaces",
    "  ": "aligned spaces",
    "、": "enumeration commas",
    "\u3000": "full-width spaces",
}
#: Separators that stand for a run of blanks, and the pattern of each run.
_RUNS = {" ": r"[ \t]+", "  ": r"[ \t]{2,}|\t"}
#: Separators that also stand inside cells, and so must fit better than the others do.
_HANDICAPS = {" ": 0.98, "  ": 0.98, "；": 0.9, "、": 0.9, "\u3000": 0.9}
#: A row inside brackets, or saved as one cell by a spreadsheet that did not split it.
_WRAPPED = re.compile(r'(?:[(\[]([^][()]*)[)\]],?|"((?:[^"]|"")*)";*|([^;]*);+)\s*')
_UNEVEN_BLANKS = (b"  ", b"\t", b"\n ", b" \n", b"\r")
_SAMPLE_ROWS = 40
_SAMPLE_CELLS = 12
_has_separator = re.compile("[\t;|,]").search
_is_two_numbers = re.compile(r"\d+ +-?\d+").fullmatch


@dataclass(frozen=True)
class Dialect:
    """A separator, which may stand for a run of blanks, and the rules of quoting."""

    separator: str
    quote: str = '"'
    #: Whether a quote inside a cell follows a backslash, as R and MySQL write it.
    has_escapes: bool = False
    has_spaces_before_quotes: bool = False
    is_wrapped: bool = False

    @property
    def delimiter(self) -> str:
        """What separates the cells of rewritten text."""
        is_known = len(self.separator) == 1 and self.separator.isascii()
        return self.separator if is_known else "\x1f"

    def rewritten(self, block: bytes) -> bytes:
        """Turn text into standard CSV, line for line."""
        quote, delimiter = self.quote.encode(), re.escape(self.delimiter).encode()
        if b"\xef" in block:
            # Each of several joined files may have brought its byte order mark.
            block = block.replace(b"\n\xef\xbb\xbf", b"\n")
        if self.is_wrapped:
            lines = unix_text(block).split("\n")
            block = "\n".join(_unwrapped(line) or line.rstrip(";") for line in lines).encode()
        if self.has_escapes:
            block = re.sub(rb"\\(?:(\\)|(%b))" % quote, rb"\1\2\2", block)
        if self.separator == " " and quote not in block:
            if any(map((b"\n%b\n" % block).__contains__, _UNEVEN_BLANKS)):
                lines = unix_text(block).split("\n")
                block = "\n".join(" ".join(line.split()) for line in lines).encode()
        elif self.delimiter in " \x1f" or self.has_spaces_before_quotes:
            block = self._with_plain_separators(unix_text(block)).encode()
        if quote in block and b"A" in block and (na := b"%bNA%b" % (quote, quote)) in block:
            cell = rb"%b(?<![^%b\r\n]%b)(?![^%b\r\n])" % (na, delimiter, na, delimiter)
            block = re.sub(cell, quote + QUOTED_NA.encode() + quote, block)
        return block

    def _with_plain_separators(self, text: str) -> str:
        if self.separator in _RUNS:
            text = "\n".join(line.strip(" \t") for line in text.split("\n"))
        separator = _RUNS.get(self.separator) or re.escape(self.separator) + " *"
        quoted_cell = f"(?:{self.quote}[^{self.quote}]*{self.quote})+"
        cell_start = f"(?m)(?:^ *|({separator}))({quoted_cell})?"
        return re.sub(cell_start, lambda at: self.delimiter * bool(at[1]) + (at[2] or ""), text)

    def table(
        self, text: bytes, width: int, other_width: Callable | None = None, **conversion: Any
    ) -> pa.Table:
        """Split rewritten text into columns. An empty line is a row of empty cells."""
        if not text.isascii():
            pa.scalar(text).cast(pa.string())  # One check of the UTF-8 beats one for each cell.
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(
                use_threads=False, column_names=positions(width), block_size=len(text) + 1
            ),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=other_width,
            ),
            csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False, **conversion),
        )

    def records(self, block: bytes, name: str, line: int = 1, width: int = 1) -> Iterator[Record]:
        """Split text into rows of any width, each with its line, passing over empty lines."""
        text = self.rewritten(unix_text(block).encode())
        lines, at = text.decode().split("\n"), 0
        for cells in self._split(text, width, name) if text.strip() else ():
            height = 1 + ("".join(cells).count("\n") if self.quote in lines[at] else 0)
            if height > 1 and self._swallows_rows(lines[at : at + height], cells):
                raise KnnframeError(
                    f"{name}, line {line + at} opens a quote that is not closed. Close or delete "
                    "the quote; if it is a ditto mark, write out the value."
                )
            if lines[at]:
                yield Record(line + at, cells, lines[at].startswith(self.quote))
            at += height

    def _split(self, text: bytes, width: int, name: str) -> list[list[str]]:
        """Arrow takes one width at a time, so the rows of each other width are parsed together."""
        others: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: csv.InvalidRow) -> str:
            others[row.actual_columns][row.number - 1] = row.text
            return "skip"

        usual = cells_of(self.table(text, width, set_aside))
        odd: dict[int, list[str]] = {}
        for count, rows in others.items():
            check_width(name, count)
            table = self.table("\n".join(rows.values()).encode(), count)
            odd.update(zip(rows, cells_of(table), strict=True))
        remaining = iter(usual)
        return [odd.get(at) or next(remaining) for at in range(len(usual) + len(odd))]

    def _swallows_rows(self, lines: list[str], cells: list[str]) -> bool:
        """Whether a cell of several lines starts at a stray quote, which Arrow lets pass."""
        quote, delimiter = self.quote, re.escape(self.delimiter)
        cell = f"(?:{quote}[^{quote}]*+{quote})++|[^{quote}{delimiter}\n][^{delimiter}\n]*+|"
        if not re.fullmatch(f"(?:(?:{cell})(?:{delimiter}|$))*", "\n".join(lines)):
            return True
        has_lone_quote = quote in lines[0].split(self.delimiter)
        widths = {line.count(self.delimiter) + 1 for line in lines}
        return has_lone_quote and len(cells) > 1 and widths == {len(cells)}


def choose_dialect(head: bytes, separator: str | None, decimal: str | None) -> Dialect:
    """Choose how cells are quoted and, unless it is given, what separates them."""
    text = unix_text(head)
    is_single = re.search(r"(?m)[,;\t]'[^'\n]+'(?:[,;\t]|$)", text)
    quote = "'" if is_single and not re.search(r"\"|\w'\w", text) else '"'
    has_escapes = re.search(r'\\"(?<!\\\\")(?![",;|\t\n]|$)', text) is not None
    is_spaced = f" {quote}" in text and bool(re.search(rf"(?m)(?:^|[,;|\t]) +{quote}", text))
    lines = (line for line in text.split("\n") if line.strip("; "))
    may_be_wrapped = separator != ";" and decimal != ","
    is_wrapped = may_be_wrapped and all(_has_separator(_unwrapped(line)) for line in lines)
    quoting = Dialect(",", quote, has_escapes, is_spaced, is_wrapped)
    return replace(quoting, separator=separator or _choose_separator(head, quoting, decimal))


def _unwrapped(line: str) -> str:
    """What is inside a wrapped line; nothing for any other."""
    match = _WRAPPED.fullmatch(line)
    return (match[1] or match[3] or (match[2] or "").replace('""', '"')) if match else ""


def _choose_separator(head: bytes, quoting: Dialect, decimal: str | None) -> str:
    """Pick the separator that gives the most even rows of the most plausible cells."""
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', head):
        return declared[1].decode()
    if b"#" not in head and b"%" not in head:
        head = b"".join(head.splitlines(keepends=True)[: 2 * _SAMPLE_ROWS])
    samples = {
        separator: _sample(head, replace(quoting, separator=separator))
        for separator in SEPARATORS
        if separator.encode() in head or (separator in _RUNS and b"\t" in head)
    }
    scores = {separator: _score(rows, separator) for separator, rows in samples.items()}
    if scores.get("\t") and len({len(row.cells) for row in samples["\t"][1:]}) <= 1:
        scores |= dict.fromkeys(_RUNS, 0)
    if decimal == "," and b'"' not in head:
        scores.pop(",", None)
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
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
    cells = [cell for row in even[-8:] for cell in row[:_SAMPLE_CELLS]]
    words = [cell for cell in cells if not is_number(cell)]
    unsplit = sum(bool(_has_separator(word) or _is_two_numbers(word)) for word in words)
    evenness = len(even) / len(rows)
    is_prose = len(words) == len(cells) and evenness < 1
    is_doubtful = is_prose or 2 * unsplit >= len(even[-8:]) or 2 * len(even) < len(rows) - 1
    is_only_in_title = len(even) == 1 and len(rows) > 2 and len(rows[-1].cells) == 1
    if is_only_in_title or (is_doubtful and separator in _HANDICAPS):
        return 0
    handicap = _HANDICAPS.get(separator, 1)
    return handicap * evenness * (1 - (0.05 * len(words) + 0.6 * unsplit) / len(cells))
