"""How a text file's cells are separated and quoted, and the choice of that by its first rows.

The one CSV parser is Arrow's. A dialect that it does not know is first rewritten for it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from knnframe.errors import KnnframeError
from knnframe.loaders.grid import SURPLUS, GridRows, Record, cells_of, positions
from knnframe.loaders.layout import first_records, usual_width
from knnframe.loaders.markers import QUOTED_NA
from knnframe.loaders.numbers import is_number
from knnframe.loaders.source import check_width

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
        if self.is_wrapped:
            lines = unix_text(block).split("\n")
            block = "\n".join(_unwrapped(line) or line.rstrip(";") for line in lines).encode()
        if self.has_escapes:
            block = re.sub(rb"\\(?:(\\)|(%b))" % quote, rb"\1\2\2", block)
        if self.separator == " " and quote not in block:
            if any(map((b"\n%b\n" % block).__contains__, _UNEVEN_BLANKS)):
                block = b"".join(b" ".join(line.split()) + b"\n" for line in block.splitlines())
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

    def last_row_end(self, data: bytes) -> int:
        """Find the last line end outside quotes, or give 0. `data` starts with a row.

        An odd run of quotes where no cell starts closes a cell or is stray, as in `5" pipe`. Either
        way no cell is open after it, so only the quotes from there on need to be counted.
        """
        quote, end = self.quote.encode(), last_line_end(data)
        if self.has_escapes:
            data = re.sub(rb"\\[\\%b]" % quote, b"__", data)
        blanks = b" \t" * (self.delimiter in " \x1f" or self.has_spaces_before_quotes)
        starts = re.escape(self.separator.encode()[-1:] + blanks) + b"\r\n"
        odd = rb"(?:%b%b)*+(?!%b)" % (quote, quote, quote)
        closing = re.compile(rb"(?s).*%b(?<=[^%b%b]%b)%b" % (quote, starts, quote, quote, odd))
        opening = re.compile(rb"(?s).*%b(?<!%b%b)%b" % (quote, quote, quote, odd))
        while stop := data.rfind(quote, 0, end) + 1:
            closed = closing.match(data, 0, stop)
            is_open = data.count(quote, closed.end() if closed else 0, stop) % 2
            if not (opened := is_open and opening.match(data, 0, stop)):
                break
            end = last_line_end(data[: opened.end()])
        return end

    def split(self, block: bytes, lines: range, width: int, name: str) -> GridRows:
        """Split text into rows of `width` cells. Empty lines are no rows."""
        text = self.rewritten(block)
        table = self._table(text, width, name)
        if len(table) == len(lines) and not _ends_open(table):
            return GridRows(table, pd.Index(lines))
        if b"\r" in block:
            return self.split(unix_text(block).encode(), lines, width, name)
        starts = self._starts(table, text.decode().split("\n"), lines.start, name)
        return GridRows(table, pd.Index(np.fromiter(starts, int)))

    def records(self, head: bytes, name: str) -> Iterator[Record]:
        """Go through the rows at the top of a file, whatever their widths."""
        text = self.rewritten(unix_text(head).encode())
        texts = text.decode().split("\n")
        width = 1 + sorted(line.count(self.delimiter) for line in texts)[len(texts) // 2]
        table = self._table(text, width, name)
        for line, cells in zip(self._starts(table, texts, 1, name), cells_of(table), strict=True):
            yield Record(line, cells, texts[line - 1].startswith(self.quote))

    def _table(self, text: bytes, width: int, name: str) -> pa.Table:
        """Arrow pads short rows but rejects long ones, so those of each length are parsed apart."""
        long: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: csv.InvalidRow) -> str:
            long[row.actual_columns][row.number - 1] = row.text
            return "skip"

        parts = [self._parsed(text, width, name, set_aside)]
        if not long:
            return parts[0]
        for count, rows in long.items():
            table = self._parsed("\n".join(rows.values()).encode(), count, name)
            surplus = pc.binary_join_element_wise(*table.columns[width:], SURPLUS)
            parts.append(table.select(range(width)).append_column(SURPLUS, surplus))
        table = pa.concat_tables(parts, promote_options="default")
        # The long rows now stand at the end, and go back to their places.
        moved = [at for rows in long.values() for at in rows]
        return table.take(np.append(np.delete(np.arange(len(table)), moved), moved).argsort())

    def _parsed(self, text: bytes, width: int, name: str, long: Callable | None = None) -> pa.Table:
        check_width(name, width)
        return csv.read_csv(
            pa.BufferReader(text or b"\n"),
            csv.ReadOptions(
                use_threads=False, column_names=positions(width), block_size=len(text) + 1
            ),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote,
                newlines_in_values=True,
                invalid_row_handler=long,
                pad_short_rows=True,
            ),
            csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
        )

    def _starts(self, table: pa.Table, texts: list[str], first: int, name: str) -> Iterator[int]:
        """Find each row's line, among empty lines and cells of several lines."""
        breaks, at = np.zeros(len(table), int), 0
        if len(table) < len(texts) - texts.count("") or _ends_open(table):
            for cells in table.columns:
                breaks += pc.count_substring(cells, "\n").fill_null(0)
        for height in (breaks + 1).tolist():
            while not texts[at]:
                at += 1
            if height > 1 and self._swallows_rows(texts[at : at + height]):
                raise KnnframeError(
                    f"{name}, line {first + at} opens a quote that is not closed. Close or delete "
                    "the quote; if it is a ditto mark, write out the value."
                )
            yield first + at
            at += height

    def _swallows_rows(self, lines: list[str]) -> bool:
        """Whether a cell of several lines starts at a stray quote, which Arrow lets pass."""
        quote, delimiter = self.quote, re.escape(self.delimiter)
        cell = f"(?:{quote}[^{quote}]*+{quote})++|[^{quote}{delimiter}\n][^{delimiter}\n]*+|"
        if not re.fullmatch(f"(?:(?:{cell})(?:{delimiter}|$))*", row := "\n".join(lines)):
            return True
        # Two ditto marks pair up, but each line between them is as wide as the row.
        gaps = re.sub(cell, "", row).count(self.delimiter)
        has_lone_quote = quote in lines[0].split(self.delimiter)
        return has_lone_quote and {line.count(self.delimiter) for line in lines} == {gaps} != {0}


def _ends_open(table: pa.Table) -> bool:
    """Whether the last cell holds its line's end, as it does if its quote is never closed."""
    columns = reversed(range(table.num_columns)) if len(table) else ()
    present = (cell.as_py() for at in columns if (cell := table.column(at)[-1]).is_valid)
    return next(present, "").endswith(("\r", "\n"))


def unix_text(block: bytes) -> str:
    """Decode a block, with one kind of line end."""
    return block.decode().replace("\r\n", "\n").replace("\r", "\n")


def last_line_end(data: bytes) -> int:
    """Find where the last whole line ends. A line feed may yet follow a last carriage return."""
    newline = data.rfind(b"\n")
    return max(newline, data.rfind(b"\r", newline + 1, -1)) + 1


def count_lines(block: bytes) -> int:
    """Count the lines, whatever ends them."""
    codes = np.frombuffer(block, np.uint8)
    count = np.count_nonzero(codes[:-1] == ord("\n")) + bool(block)
    if b"\r" in block:
        count += np.count_nonzero(codes[np.flatnonzero(codes[:-1] == ord("\r")) + 1] != ord("\n"))
    return int(count)


def choose_dialect(head: bytes, separator: str | None, decimal: str | None) -> Dialect:
    """Choose how cells are quoted and, unless it is given, what separates them."""
    text = unix_text(head)
    is_single = re.search(r"(?m)[,;|\t]'[^'\n]+'(?:[,;|\t]|$)", text)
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
    found = [
        mark for mark in SEPARATORS if mark.encode() in head or (mark in _RUNS and b"\t" in head)
    ]
    if found == [","] and decimal != ",":
        return ","  # There is nothing to choose, and a wide table is slow to score.
    samples = {mark: _sample(head, replace(quoting, separator=mark)) for mark in found}
    scores = {separator: _score(rows, separator, head) for separator, rows in samples.items()}
    if scores.get("\t") and len({len(row.cells) for row in samples["\t"][1:]}) <= 1:
        scores |= dict.fromkeys(_RUNS, 0)
    if decimal == "," and b'"' not in head:
        scores.pop(",", None)
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return ";" if decimal == "," else ","


def _sample(head: bytes, dialect: Dialect) -> list[Record]:
    """Give the rows up to a quote that is not closed, as under a wrong separator it need not be."""
    rows: list[Record] = []
    with suppress(KnnframeError):
        rows.extend(first_records(dialect.records(head, ""), _SAMPLE_ROWS))
        return rows
    # One such quote in the first row must not hide the separator under which it is refused.
    quote, lines = dialect.quote.encode(), head.splitlines()
    odd = next((line for line in lines if line.count(quote) % 2), None)
    if odd and not _score(rows, dialect.separator, head):
        with suppress(KnnframeError):
            mended = head.replace(odd, odd.replace(quote, b""), 1)
            return list(first_records(dialect.records(mended, ""), _SAMPLE_ROWS))
    return rows


def _score(rows: list[Record], separator: str, head: bytes) -> float:
    rows = [row for row in rows if not row.is_comment] or rows
    if not rows or (width := usual_width(rows)) == 1:
        return 0
    even = [row.cells for row in rows if len(row.cells) == width]
    cells = [cell for row in even[-8:] for cell in row[:_SAMPLE_CELLS]]
    words = [cell for cell in cells if not is_number(cell)]
    joined = (word for word in words if _has_separator(word) or _is_two_numbers(word))
    # Quotes around a cell say that it is whole.
    unsplit = sum(f'"{word}"'.encode() not in head for word in joined)
    evenness = len(even) / len(rows)
    is_prose = len(words) == len(cells) and evenness < 1
    is_doubtful = is_prose or 2 * unsplit >= len(even[-8:]) or 2 * len(even) < len(rows) - 1
    is_only_in_title = len(even) == 1 and len(rows) > 2 and len(rows[-1].cells) == 1
    if is_only_in_title or (is_doubtful and separator in _HANDICAPS):
        return 0
    handicap = _HANDICAPS.get(separator, 1)
    return handicap * evenness * (1 - (0.05 * len(words) + 0.6 * unsplit) / len(cells))
