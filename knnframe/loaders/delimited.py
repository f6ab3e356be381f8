"""Text files as grids.

A block of text in which every line is a row of data becomes columns in one step. Any other block,
with a comment, a ragged row or a cell of several lines, is gone through row by row.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import batched, islice

import numpy as np
import pyarrow as pa

from knnframe.loaders.arff import is_arff, read_declarations
from knnframe.loaders.decoding import DecodedFile, count_lines
from knnframe.loaders.dialect import SEPARATORS, Dialect, choose_dialect
from knnframe.loaders.grid import Grid, GridRows, joined
from knnframe.loaders.layout import Hints, find_layout
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source, check_room, not_a_table
from knnframe.threads import thread_stream

_HEAD_BYTES = 2**16
_HEAD_LINES = 30
_BLOCK_BYTES = 2**21
_MOST_BATCH_BYTES = 2**24
#: Beyond its text, a cell takes an offset, a number, and that number's copy in the frame.
_BYTES_A_CELL = 20


class Delimited(Grid):
    """A CSV file or one of its kin."""

    dialect: Dialect

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        super().__init__(source.name)
        self.text, self.threads = DecodedFile(source, options.encoding), options.threads
        with self.text.decoding():
            head, self.is_short = self._read_head()
            if is_arff(head):
                self.dialect, self.layout, self.declared = read_declarations(head, self.name)
                self.separator, self.kind = self.dialect.separator, "ARFF"
            elif _is_other_format(head):
                raise not_a_table(self.name)
            else:
                self.dialect = choose_dialect(head, options.separator, options.decimal)
                self.separator = separator = self.dialect.separator
                records = list(self.dialect.records(head, self.name))
                self.layout = find_layout(records, hints, self.name, separator)
                kind = SEPARATORS.get(separator, f"separated by {separator}")
                self.kind = kind if self.layout.width > 1 else "one column"
            self.head = self._parse(head, range(1, 1 + count_lines(head)))
        self.quotes_text = _quotes_all_text(head)
        self.row_bytes = len(head) / max(len(self.head), 1)

    def encoding(self) -> str | None:
        return self.text.describe()

    def read(self, n_rows: int | None = None) -> Iterator[GridRows]:
        if self.is_short:
            yield self.head
            return
        if n_rows is None:
            batches: Iterator = iter([self._numbered(self._blocks_that_fit())])
        else:
            size = int(min(max(n_rows * self.row_bytes, 1), _MOST_BATCH_BYTES))
            count = -(-size // _BLOCK_BYTES)
            batches = batched(self._numbered(self.text.blocks(size // count)), count, strict=False)
        with self.text.decoding():
            for blocks in batches:
                parts: list[GridRows] = []
                with thread_stream(parts.append, self.threads) as submit:
                    for block, lines in blocks:
                        submit(partial(self._parse, block, lines))
                yield joined(parts)

    def _read_head(self) -> tuple[bytes, bool]:
        """Read enough to judge the file by, and say whether that is all of it."""
        head = b""
        for block in self.text.blocks(_HEAD_BYTES):
            is_enough = count_lines(head) >= _HEAD_LINES or len(head) > 2 * _BLOCK_BYTES
            lacks_data = is_arff(head) and not re.search(rb"(?i)@data\s+\S", head)
            if len(head) > _HEAD_BYTES / 2 and is_enough and not lacks_data:
                return head, False
            head += block
        return head, True

    def _blocks_that_fit(self) -> Iterator[bytes]:
        """Stop before the memory is full, since Arrow's parser would end the process."""
        growth, size = 1 + _BYTES_A_CELL * self.layout.width / self.row_bytes, 0
        check_room(self.name, growth * self.text.source.path.stat().st_size)
        is_compressed = self.text.source.is_compressed()
        # Each block becomes a chunk of each column, and later steps pay by the chunk.
        for block in self.text.blocks(_BLOCK_BYTES * (2 if self.layout.width > 100 else 1)):
            size += len(block)
            if is_compressed:
                check_room(self.name, growth * size * 3 / 4)
            yield block

    def _numbered(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, range]]:
        lines = range(1, 1)
        for block in blocks:
            yield block, (lines := range(lines.stop, lines.stop + count_lines(block)))

    def _parse(self, block: bytes, lines: range) -> GridRows:
        if (above := self.layout.start - lines.start) > 0:
            ends = islice(re.finditer(rb"\r\n?|\n", block), above - 1, None)
            block, lines = next((block[end.end() :] for end in ends), b""), lines[above:]
        text, width = self.dialect.rewritten(block), self.layout.width
        if text.endswith((b"\n\n", b"\n\r\n")):
            text = text.rstrip(b"\r\n")
            lines = lines[: count_lines(text)]
        with suppress(pa.ArrowInvalid):
            table = self.dialect.table(text, width)
            if len(table) == len(lines) and self.layout.is_all_data(table):
                return GridRows(table, np.arange(lines.start, lines.stop))
        records = self.dialect.records(block, self.name, lines.start, width)
        return self.layout.gather(records, self.place)


def _is_other_format(head: bytes) -> bool:
    """Whether text is JSON, markup or PDF, or has the control characters of a binary file."""
    other = re.match(rb'\s*(?:(\[\s*)?\{\s*"|\[\s*\[|<[?!]|<(?i:html|table)|%PDF)', head)
    return bool(other) or len(re.findall(rb"[\x01-\x08\x0e-\x19]|\0[^\0]\0", head[:1024])) > 4


def _quotes_all_text(head: bytes) -> bool:
    """Whether the only words outside quotes are those that R leaves bare."""
    if b'"' not in head:
        return False
    bare = re.sub(rb'"[^"]*"|NA|NaN|Inf|TRUE|FALSE|[0-9][eE]', b"", head)
    return not re.search(rb"[A-Za-z\x80-\xff]", bare)
