"""Text files as grids.

A block of text in which every line is a row of data becomes columns in one step. Any other block,
with a comment, a ragged row or a cell of several lines, is gone through row by row.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import batched, islice

import numpy as np
import pyarrow as pa

from knnframe.loaders.arff import is_arff, read_declarations
from knnframe.loaders.columns import ColumnPlan, number_type
from knnframe.loaders.decoding import DecodedFile, count_lines
from knnframe.loaders.dialect import SEPARATORS, Dialect, choose_dialect
from knnframe.loaders.grid import Grid, GridRows, joined
from knnframe.loaders.layout import Hints, find_layout
from knnframe.loaders.markers import ALWAYS_MISSING
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source, check_room, not_a_table
from knnframe.threads import thread_stream

_HEAD_BYTES = 2**16
_HEAD_LINES = 30
_BLOCK_BYTES = 2**21
_MOST_BATCH_BYTES = 2**24
#: Small enough for NumPy's temporary arrays to stay in the processor's cache.
_PIECE_BYTES = 2**17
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
            self.head = self._parse(head, range(1, 1 + count_lines(head)), {})
        self.has_codes = _has_codes(self.dialect.rewritten(head), self.dialect.delimiter)
        self.quotes_text = _quotes_all_text(head)
        self.row_bytes = len(head) / max(len(self.head), 1)

    def encoding(self) -> str | None:
        return self.text.describe()

    def batches(self, n_rows: int) -> Iterator[GridRows]:
        if self.is_short:
            yield self.head
            return
        size = int(min(max(n_rows * self.row_bytes, 1), _MOST_BATCH_BYTES))
        count = -(-size // _BLOCK_BYTES)
        with self.text.decoding():
            for blocks in batched(_numbered(self.text.blocks(size // count)), count, strict=False):
                yield joined(self._parse_all(blocks, {}))

    def whole(self, plans: dict[int, ColumnPlan]) -> GridRows:
        if self.is_short:
            return self.head
        with self.text.decoding():
            if numbers := self._number_options(plans):
                with suppress(_NotOnlyNumbersError):
                    return joined(self._parse_all(_numbered(self._blocks_that_fit()), numbers))
            return joined(self._parse_all(_numbered(self._blocks_that_fit()), {}))

    def _number_options(self, plans: dict[int, ColumnPlan]) -> dict:
        """Have Arrow read the columns that start with plain numbers, to save time and memory."""
        # The first and the last column stay text, since they tell a row of data from any other.
        inner = (at for at in plans if 0 < at < self.layout.used - 1)
        found = {str(at): number_type(self.head.table.column(at), plans[at]) for at in inner}
        # Integers need a search of all the text for codes, which pays only if they are many.
        has_many = 2 * list(found.values()).count(pa.int64()) > self.layout.used
        allowed = [pa.float64(), pa.int64()] if has_many and not self.has_codes else [pa.float64()]
        if not (kinds := {name: kind for name, kind in found.items() if kind in allowed}):
            return {}
        decimal = next(iter(plans.values())).decimal or "."
        return {"column_types": kinds, "decimal_point": decimal, "null_values": ALWAYS_MISSING}

    def _parse_all(self, blocks: Iterable[tuple[bytes, range]], numbers: dict) -> list[GridRows]:
        parts: list[GridRows] = []
        with thread_stream(parts.append, self.threads) as submit:
            for block, lines in blocks:
                submit(partial(self._parse, block, lines, numbers))
        return parts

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

    def _parse(self, block: bytes, lines: range, numbers: dict) -> GridRows:
        if (above := self.layout.start - lines.start) > 0:
            ends = islice(re.finditer(rb"\r\n?|\n", block), above - 1, None)
            block, lines = next((block[end.end() :] for end in ends), b""), lines[above:]
        text, width = self.dialect.rewritten(block), self.layout.width
        if text.endswith((b"\n\n", b"\n\r\n")):
            text = text.rstrip(b"\r\n")
            lines = lines[: count_lines(text)]
        has_integers = pa.int64() in numbers.get("column_types", {}).values()
        if has_integers and _has_codes(text, self.dialect.delimiter):
            raise _NotOnlyNumbersError
        with suppress(pa.ArrowInvalid):
            table = self.dialect.table(text, width, **numbers)
            if len(table) == len(lines) and self.layout.is_all_data(table):
                return GridRows(table, np.arange(lines.start, lines.stop))
        if numbers:
            raise _NotOnlyNumbersError
        records = self.dialect.records(block, self.name, lines.start, width)
        return self.layout.gather(records, self.place)


class _NotOnlyNumbersError(Exception):
    """A block has more than plain numbers where the head has them, so all is read as text."""


def _has_codes(text: bytes, delimiter: str) -> bool:
    """Whether a cell may start as `01` or `0x1F` does, which would be lost in an integer."""
    codes = np.frombuffer(text, np.uint8)
    for start in range(0, len(codes), _PIECE_BYTES):
        piece = codes[start : start + _PIECE_BYTES + 2]
        before, after = piece[:-2], piece[2:]
        is_start = (before == ord(delimiter)) | (before <= ord('"'))
        goes_on = (after - ord("0") < 10) | (after == ord("x")) | (after == ord("X"))
        if (is_start & (piece[1:-1] == ord("0")) & goes_on).any():
            return True
    return False


def _numbered(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, range]]:
    lines = range(1, 1)
    for block in blocks:
        yield block, (lines := range(lines.stop, lines.stop + count_lines(block)))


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
