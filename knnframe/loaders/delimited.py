"""Text files as grids.

A block of text in which every line is a row of data becomes columns in one step. Any other block,
with a comment, a ragged row or a cell of several lines, is gone through row by row.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from knnframe.loaders.arff import is_arff, read_declarations
from knnframe.loaders.decoding import DecodedFile, count_lines
from knnframe.loaders.dialect import choose_dialect, separator_name
from knnframe.loaders.grid import Grid, GridRows, blank_rows
from knnframe.loaders.head import NumberTypes
from knnframe.loaders.header import Hints
from knnframe.loaders.layout import ORNAMENT
from knnframe.loaders.options import Options
from knnframe.loaders.parser import Dialect
from knnframe.loaders.source import Source, check_room, not_a_table
from knnframe.loaders.spelling import PADDING, is_word
from knnframe.loaders.text import is_text, matches
from knnframe.loaders.titles import find_layout
from knnframe.threads import thread_stream

#: Text, and the numbers of its lines.
type Block = tuple[bytes, range]

_HEAD_BYTES = 2**16
_HEAD_LINES = 30
_BLOCK_BYTES = 2**21
_MOST_BATCH_BYTES = 2**24
#: Small enough for NumPy's temporary arrays to stay in the processor's cache.
_PIECE_BYTES = 2**17


class Delimited(Grid):
    """A CSV file or one of its kin."""

    dialect: Dialect

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        super().__init__(source)
        self.text, self.threads = DecodedFile(source, options.encoding), options.threads
        with self._decoding():
            head, self.is_short = self._read_head()
            self.is_arff = is_arff(head)
            if self.is_arff:
                self.dialect, self.layout, self.declared = read_declarations(head, source.name)
            elif _is_other_format(head):
                raise not_a_table(source.name)
            else:
                self.dialect = choose_dialect(head, options.separator, options.decimal)
                records = self.dialect.records(head, source.name)
                self.layout = find_layout(records, hints, source.name, self.dialect.separator)
            self.head = self._parse(NumberTypes(), *self._numbered(head, 1))
        self.separator, self.quotes_text = self.dialect.separator, _quotes_all_text(head)
        self.row_bytes = len(head) / max(len(self.head), 1)

    def choices(self) -> tuple[str, str | None]:
        kind = separator_name(self.dialect.separator) if self.layout.width > 1 else "one column"
        return "ARFF" if self.is_arff else kind, self.text.describe()

    def read(self, types: NumberTypes, n_rows: int | None = None) -> Iterator[GridRows]:
        with self._decoding():
            if self.is_short:
                yield self.head
            elif n_rows is None:
                yield self._joined(self._blocks_that_fit, types)
            else:
                size = int(min(max(n_rows * self.row_bytes, 1), _MOST_BATCH_BYTES))
                count = -(-size // _BLOCK_BYTES)
                for blocks in batched(self._blocks(size // count), count, strict=False):
                    yield self._joined(blocks.__iter__, types)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self.text.undecodable() from None

    def _read_head(self) -> tuple[bytes, bool]:
        """Read enough to judge the file by, and say whether that is all of it."""
        head = b""
        for block in self.text.blocks(_HEAD_BYTES):
            if len(head) > _HEAD_BYTES / 2 and _is_enough(head):
                return head, False
            head += block
        return head, True

    def _blocks(self, size: int) -> Iterator[Block]:
        line = 1
        for block in self.text.blocks(size):
            yield (numbered := self._numbered(block, line))
            line = numbered[1].stop

    def _blocks_that_fit(self) -> Iterator[Block]:
        """Stop before the memory is full, since Arrow's parser would end the process."""
        growth = 2 + 16 * self.layout.width / self.row_bytes
        check_room(self.source.name, growth * self.source.path.stat().st_size)
        size = 0
        # Each block becomes a chunk of each column, and later steps pay by the chunk.
        for block, lines in self._blocks(_BLOCK_BYTES * (2 if self.layout.width > 100 else 1)):
            size += len(block)
            if self.source.is_compressed():
                check_room(self.source.name, growth * size / 2)
            yield block, lines

    def _numbered(self, block: bytes, line: int) -> Block:
        """Count a block's lines, and cut off those above the data."""
        lines = range(line, line + count_lines(block) + (not block.endswith((b"\n", b"\r"))))
        if (above := self.layout.start - line) <= 0:
            return block, lines
        ends = islice(re.finditer(rb"\r\n|\r|\n", block), above - 1, None)
        return next((block[end.end() :] for end in ends), b""), lines[above:]

    def _joined(self, blocks: Callable[[], Iterable[Block]], types: NumberTypes) -> GridRows:
        """Parse blocks. A column that is not numbers in all of them is read again, as text."""
        parts: list[GridRows] = []
        with thread_stream(parts.append, self.threads) as submit:
            for block in blocks():
                submit(partial(self._parse, types, *block))
        schemas = {part.table.schema for part in parts} if types.by_position else ()
        if odd := {at for at in types.by_position for s in schemas if is_text(s.field(at).type)}:
            types.by_position = {at: t for at, t in types.by_position.items() if at not in odd}
            return self._joined(blocks, types)
        return GridRows(
            pa.concat_tables(part.table for part in parts),
            np.concatenate([part.lines for part in parts]),
            [record for part in parts for record in part.skipped],
        )

    def _parse(self, types: NumberTypes, block: bytes, lines: range) -> GridRows:
        text, width = self.dialect.rewritten(block), self.layout.width
        if text.endswith((b"\n\n", b"\n\r\n")):
            text = text.rstrip(b"\r\n")
            lines = lines[: count_lines(text) + 1]
        for attempt in (types, NumberTypes()) if types.by_position else (types,):
            with suppress(pa.ArrowInvalid):
                table = self.dialect.table(text, width, self._conversion(attempt, text))
                if len(table) != len(lines) or self._may_hold_other_rows(table):
                    break
                return GridRows(types.applied(table), np.arange(lines.start, lines.stop))
        rows = self.gathered(self.dialect.records(block, self.source.name, lines.start, width))
        return GridRows(types.applied(rows.table), rows.lines, rows.skipped)

    def _conversion(self, types: NumberTypes, text: bytes) -> csv.ConvertOptions:
        kinds = types.by_position
        if pa.int64() in kinds.values() and _has_leading_zero(text, self.dialect.delimiter):
            kinds = {at: kind for at, kind in kinds.items() if kind != pa.int64()}
        return csv.ConvertOptions(
            column_types={str(at): kind for at, kind in kinds.items()},
            default_column_type=pa.large_string(),
            null_values=types.missing,
            decimal_point=types.decimal,
        )

    def _may_hold_other_rows(self, table: pa.Table) -> bool:
        """Whether a row of full width may be blank, a remark or the header again."""
        if blank_rows(table) is not None:
            return True
        if is_text((first := table.column(0)).type):
            if self.layout.used > 1:
                second = table.column(1)
                first = first.filter(
                    pc.equal(second, "") if is_text(second.type) else second.is_null()
                )
            if pc.any(matches(first, f"(?s:# .*)|{ORNAMENT}")).as_py():
                return True
        names = ((at, name) for at, name in enumerate(self.layout.repeatable) if is_word(name))
        holds = (_holds(table.column(at), name) for at, name in names)
        return next(holds, False) and all(holds)


def _holds(cells: pa.ChunkedArray, name: str) -> bool:
    if not is_text(cells.type):
        return False
    return bool(pc.any(pc.equal(pc.utf8_trim(cells, PADDING + '"'), name)).as_py())


def _is_enough(head: bytes) -> bool:
    if is_arff(head) and not re.search(rb"(?i)@data\s+\S", head):
        return False
    return count_lines(head) >= _HEAD_LINES or len(head) > 2 * _BLOCK_BYTES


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


def _has_leading_zero(text: bytes, delimiter: str) -> bool:
    """Whether a cell may start as `01` does, which would be lost in a number."""
    codes = np.frombuffer(text, np.uint8)
    for start in range(0, len(codes), _PIECE_BYTES):
        piece = codes[start : start + _PIECE_BYTES + 2]
        before = piece[:-2]
        at_start = (before == ord(delimiter)) | (before <= ord('"'))
        if (at_start & (piece[1:-1] == ord("0")) & (piece[2:] - ord("0") < 10)).any():
            return True
    return re.match(b"0[0-9]", text) is not None
