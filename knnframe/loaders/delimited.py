"""Text files as tables of cells.

Arrow parses whatever is regular. A block with anything else (comments, aligned spaces, a stray
quote, a ragged row) goes through the `csv` module, which is slower but knows each row's line.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from knnframe.loaders.arff import is_arff, read_declarations
from knnframe.loaders.decoding import Text, count_lines
from knnframe.loaders.dialect import choose_dialect
from knnframe.loaders.grid import Grid, as_table, blank_rows, positions
from knnframe.loaders.header import Hints
from knnframe.loaders.layout import ORNAMENT, Record
from knnframe.loaders.limits import LONGEST_CELL
from knnframe.loaders.options import Options
from knnframe.loaders.shortcut import Shortcut
from knnframe.loaders.source import Source, not_a_table
from knnframe.loaders.spelling import PADDING, is_word
from knnframe.loaders.survey import find_layout
from knnframe.loaders.text import all_match, bytes_of, is_text, matches, text_chunks

_HEAD_BYTES = 2**16
_HEAD_LINES = 30
_SCAN_BYTES = 2**22


class Delimited(Grid):
    """A CSV file or one of its kin."""

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        self.source, self.text = source, Text(source, options.encoding)
        head, self.is_short = self._read_head()
        self.is_arff = is_arff(head)
        if self.is_arff:
            self.dialect, self.layout, self.nominal = read_declarations(head, source.name)
        else:
            if _is_other_format(head):
                raise not_a_table(source.name)
            self.dialect = choose_dialect(head, options.separator, options.decimal)
            records = self.dialect.records(head, source.name)
            self.layout = find_layout(records, hints, source.name, self.dialect.separator)
        self.separator = self.dialect.separator
        #: Whether Arrow must look out for cells of several lines, which slows it.
        self.has_breaks = re.search(rb'(?m)^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"', head) is not None
        self.head = self._parse(head, 1, Shortcut())
        #: Bytes of memory for each of text. Arrow ends the process if its parser runs out.
        self.growth = 2 + 16 * self.head.num_rows * self.layout.width / len(head)

    def choices(self) -> list[str | None]:
        separator = self.dialect.describe() if self.layout.width > 1 else "one column"
        return ["ARFF" if self.is_arff else separator, self.text.describe()]

    def whole(self, shortcut: Shortcut) -> pa.Table:
        """Read all of the rows."""
        table = self._regular(self.text.whole(self.growth), 1, shortcut)
        return pa.concat_tables(self.tables(_SCAN_BYTES, Shortcut())) if table is None else table

    def tables(self, size: int, shortcut: Shortcut) -> Iterator[pa.Table]:
        """Read the rows, about `size` bytes at a time."""
        for line, block in self._blocks(size):
            yield self._parse(block, line, shortcut)

    def rows(self) -> Iterator[Record]:
        for line, block in self._blocks(_SCAN_BYTES):
            yield from self._rows(block, line)

    def row(self, position: int) -> Record | None:
        for line, block in self._blocks(_SCAN_BYTES):
            count = self._parse(block, line, Shortcut()).num_rows
            if position < count:
                return next(islice(self._rows(block, line), position, None), None)
            position -= count
        return None

    def lines(self, count: int) -> np.ndarray:
        last = 0
        for line, block in self._blocks(_SCAN_BYTES):
            if block := block.rstrip():
                last = line + count_lines(block)
        if last + 1 - self.layout.start == count:
            return np.arange(self.layout.start, last + 1)
        return super().lines(count)

    def _read_head(self) -> tuple[bytes, bool]:
        """Read enough to judge the file by, and say whether that is all of it."""
        head = b""
        for block in self.text.blocks(_HEAD_BYTES):
            if len(head) > _HEAD_BYTES / 2 and _is_enough(head):
                return head, False
            head += block
        return head, True

    def _blocks(self, size: int) -> Iterator[tuple[int, bytes]]:
        line = 1
        for block in self.text.blocks(size):
            yield line, block
            line += count_lines(block)

    def _rows(self, block: bytes, line: int) -> Iterator[Record]:
        records = self.dialect.records(block, self.source.name, line)
        if self.is_arff:
            records = (record for record in records if not record.cells[0].startswith("%"))
        return self.layout.rows(records, self.place)

    def _parse(self, block: bytes, line: int, shortcut: Shortcut) -> pa.Table:
        table = self._regular(block, line, shortcut)
        return as_table(self._rows(block, line), self.layout.width) if table is None else table

    def _regular(self, block: bytes | pa.Buffer, line: int, shortcut: Shortcut) -> pa.Table | None:
        """Parse with Arrow, or give None where the `csv` module would find other cells."""
        separator = self.dialect.separator
        if not separator.isascii() or separator == "  " or self.dialect.is_wrapped:
            return None
        data = pa.py_buffer(block).slice(_line_start(block, self.layout.start - line))
        with suppress(pa.ArrowInvalid):
            table = self._arrow(data, shortcut := shortcut.keeping_zeros(data))
            # Only the text tells a row of missing numbers from a row of empty cells.
            may_be_blank = (shortcut.whole or shortcut.fractional) and blank_rows(table)
            if may_be_blank or not shortcut.is_faithful(table):
                table = self._arrow(data, Shortcut())
            if self._is_regular(table) and (not self.has_breaks or self._quotes_close(data)):
                blank = None if self.layout.keeps_blanks else blank_rows(table)
                return table if blank is None else table.filter(pc.invert(blank))
        return None

    def _arrow(self, data: pa.Buffer, shortcut: Shortcut) -> pa.Table:
        width, dialect = self.layout.width, self.dialect
        # Each block becomes a chunk of each column, and later steps pay by the chunk.
        block_size = min(max(2**20, width * 2**12, data.size // 24), 2**24)
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                column_names=positions(width),
                block_size=block_size,
                use_threads=data.size > block_size,
            ),
            csv.ParseOptions(
                delimiter=dialect.separator[0],
                quote_char=dialect.quote,
                newlines_in_values=self.has_breaks,
            ),
            csv.ConvertOptions(
                column_types=shortcut.text_types(width),
                null_values=[] if dialect.has_runs else shortcut.missing,
                true_values=[],
                false_values=[],
                decimal_point=shortcut.decimal,
            ),
        )

    def _quotes_close(self, data: pa.Buffer) -> bool:
        """Whether each quoted cell ends at a separator. Arrow lets a stray quote swallow rows."""
        quote, ends = self.dialect.quote, re.escape(self.dialect.separator[0]) + r"\r\n"
        cell = f"(?:{quote}[^{quote}]*{quote})*|[^{quote}{ends}][^{ends}]*"
        offsets = pa.py_buffer(np.array([0, data.size], np.int64))
        text = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
        return all_match(text, f"(?:(?:{cell})(?:[{ends}]|$))*")

    def _is_regular(self, table: pa.Table) -> bool:
        dialect = self.dialect
        signs = [b"\r", *[b"\n"] * (not self.has_breaks), *[b"\\"] * dialect.has_escapes]
        signs += [b"\t", b"  "] * dialect.has_runs
        for at, column in enumerate(table.columns):
            starts = [" " + dialect.quote, *(["# ", "%"][: 1 + self.is_arff] if at == 0 else [])]
            if not all(self._are_regular(cells, signs, starts) for cells in text_chunks(column)):
                return False
        return not _may_have_ornaments(table) and not _may_repeat(self.layout.repeatable, table)

    def _are_regular(self, cells: pa.Array, signs: list[bytes], starts: list[str]) -> bool:
        offsets, codes = bytes_of(cells)
        text, lengths = codes.tobytes(), np.diff(offsets)
        if any(sign in text for sign in signs) or lengths.max(initial=0) > LONGEST_CELL:
            return False
        if self.dialect.has_runs and not lengths.all():
            return False
        suspects = (start for start in starts if start.strip().encode() in text)
        return not any(pc.any(pc.starts_with(cells, start)).as_py() for start in suspects)


def _is_enough(head: bytes) -> bool:
    if is_arff(head) and not re.search(rb"(?i)@data\s+\S", head):
        return False
    return count_lines(head) >= _HEAD_LINES or len(head) > _SCAN_BYTES


def _is_other_format(head: bytes) -> bool:
    """Whether text is JSON, markup or PDF, or has the control characters of a binary file."""
    other = re.match(rb'\s*(?:(\[\s*)?\{\s*"|\[\s*\[|<[?!]|<(?i:html|table)|%PDF)', head)
    return bool(other) or len(re.findall(rb"[\x01-\x08\x0e-\x19]|\0[^\0]\0", head[:1024])) > 4


def _line_start(block: bytes | pa.Buffer, lines: int) -> int:
    """The offset after a number of lines."""
    if lines <= 0:
        return 0
    end = next(islice(re.finditer(rb"\r\n|\r|\n", block), lines - 1, None), None)
    return end.end() if end else len(block)


def _may_have_ornaments(table: pa.Table) -> bool:
    """Whether a row starts as a footnote or a rule does, and has no second cell."""
    if table.num_columns < 2 or not is_text(table.column(0).type):
        return False
    first, second = table.columns[:2]
    is_empty = pc.equal(second, "") if is_text(second.type) else second.is_null()
    return bool(pc.any(matches(first.filter(is_empty).cast(pa.string()), ORNAMENT)).as_py())


def _may_repeat(names: list[str], table: pa.Table) -> bool:
    """Whether a row may be the header again, which leaves no column under a word as numbers."""

    def holds(name: str, column: pa.ChunkedArray) -> bool:
        cells = column.cast(pa.large_string())
        close = cells.filter(pc.match_substring(cells, name))
        return bool(
            len(close) and pc.any(pc.equal(pc.utf8_trim(close, PADDING + '"'), name)).as_py()
        )

    named = [
        (name, column) for name, column in zip(names, table.columns, strict=False) if is_word(name)
    ]
    are_text = bool(named) and all(is_text(column.type) for _, column in named)
    return are_text and all(holds(*pair) for pair in named)
