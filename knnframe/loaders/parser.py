"""The CSV parser, which is Arrow's. A dialect that it does not know is first rewritten for it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import csv

from knnframe.errors import KnnframeError
from knnframe.loaders.grid import positions
from knnframe.loaders.layout import Record
from knnframe.loaders.markers import QUOTED_NA
from knnframe.loaders.source import check_width

#: Separators that stand for a run of blanks, and the pattern of each run.
RUNS = {"\t\t": r" *\t[ \t]*", " ": r"[ \t]+", "  ": r"[ \t]{2,}|\t"}
#: A row inside brackets, or saved as one cell by a spreadsheet that did not split it.
_WRAPPED = re.compile(r'(?:[(\[]([^][()]*)[)\]],?|"((?:[^"]|"")*)";*|([^;]*);+)\s*')
_UNEVEN_BLANKS = (b"  ", b"\t", b"\n ", b" \n", b"\r")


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
        return self.separator if is_known else "\t" if self.separator in RUNS else "\x1f"

    def rewritten(self, block: bytes) -> bytes:
        """Turn text into standard CSV, line for line."""
        if self.is_wrapped:
            lines = unix_text(block).split("\n")
            block = "\n".join(unwrapped(line) or line.rstrip(";") for line in lines).encode()
        quote, delimiter = self.quote.encode(), re.escape(self.delimiter).encode()
        if self.has_escapes:
            block = re.sub(rb"\\(?:(\\)|(%b))" % quote, rb"\1\2\2", block)
        if self.separator == " " and quote not in block:
            if (
                block[:1] == b" "
                or block[-1:] == b" "
                or any(map(block.__contains__, _UNEVEN_BLANKS))
            ):
                block = "\n".join(
                    " ".join(line.split()) for line in unix_text(block).split("\n")
                ).encode()
        elif (
            self.separator in RUNS
            or self.delimiter != self.separator
            or self.has_spaces_before_quotes
        ):
            block = self._with_plain_separators(unix_text(block)).encode()
        if quote in block and b"A" in block and (na := b"%bNA%b" % (quote, quote)) in block:
            cell = rb"%b(?<![^%b\r\n]%b)(?![^%b\r\n])" % (na, delimiter, na, delimiter)
            block = re.sub(cell, quote + QUOTED_NA.encode() + quote, block)
        return block

    def _with_plain_separators(self, text: str) -> str:
        if self.separator in RUNS:
            text = "\n".join(line.strip(" \t") for line in text.split("\n"))
        separator = RUNS.get(self.separator) or re.escape(self.separator) + " *"
        quoted_cell = f"(?:{self.quote}[^{self.quote}]*{self.quote})+"
        cell_start = f"(?:^ *|(?P<separator>{separator}))(?P<quoted>{quoted_cell})?"

        def plain(match: re.Match[str]) -> str:
            return self.delimiter * bool(match["separator"]) + (match["quoted"] or "")

        return re.sub(cell_start, plain, text, flags=re.MULTILINE)

    def table(
        self,
        text: bytes,
        width: int,
        convert: csv.ConvertOptions | None = None,
        other_width: Callable[[csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        """Parse rewritten text. An empty line is a row of empty cells."""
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
            convert or csv.ConvertOptions(default_column_type=pa.large_string()),
        )

    def records(self, block: bytes, name: str, line: int = 1, width: int = 1) -> Iterator[Record]:
        """Split text into rows of any width, each with its line, passing over empty lines."""
        # Each of several joined files may have brought its byte order mark.
        text = self.rewritten(unix_text(block).replace("\n\ufeff", "\n").encode())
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

        usual = _rows_of(self.table(text, width, other_width=set_aside))
        odd: dict[int, list[str]] = {}
        for count, rows in others.items():
            check_width(name, count)
            table = self.table("\n".join(rows.values()).encode(), count)
            odd.update(zip(rows, _rows_of(table), strict=True))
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


def unix_text(block: bytes) -> str:
    """Decode a block, with one kind of line end."""
    return block.decode().replace("\r\n", "\n").replace("\r", "\n")


def unwrapped(line: str) -> str:
    """What is inside a wrapped line; nothing for any other."""
    match = _WRAPPED.fullmatch(line)
    return (match[1] or match[3] or (match[2] or "").replace('""', '"')) if match else ""


def _rows_of(table: pa.Table) -> list[list[str]]:
    return list(map(list, zip(*(column.to_pylist() for column in table.columns), strict=True)))
