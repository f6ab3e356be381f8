"""A text file as a grid: its bytes become blocks of UTF-8, and each block becomes rows."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import batched, islice

import pyarrow as pa
lazy import chardet

from knnframe.errors import KnnframeError, option
from knnframe.loaders.arff import is_arff, read_declarations
from knnframe.loaders.dialect import SEPARATORS, Dialect, choose_dialect, count_lines, last_line_end
from knnframe.loaders.grid import Grid, GridRows, joined
from knnframe.loaders.layout import Hints, find_layout
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source, check_room
from knnframe.threads import thread_stream

#: The encodings to choose from, and their names. Given all that it knows, the detector is often
#: wrong about a table, which has few words.
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16",
    "gb18030": "GBK",
    "cp1252": "Windows-1252",
}
_BEYOND_ASCII = bytes(range(128, 256))
_WORD_BEYOND_ASCII = re.compile(rb"[@-\x7f]{0,20}+[\x80-\xff][@-\xff]*")
#: What Windows-1252 hardly spells by chance: a Latin letter or a sign in UTF-8, or two others.
_UTF8_TEXT = re.compile("[\x80-\u017f\u2010-\u20ff]|[^\0-\x7f]{2}")
_WITHOUT_BARE_WORDS = re.compile(
    rb'(?:[^"A-Za-z\x80-\xff]++|"[^"]*+"?|NA|NaN|Inf|TRUE|FALSE|(?<=[0-9])[eE])*+'
)
_SAMPLE_WORDS = 2000
_HEAD_BYTES = 2**16
_HEAD_LINES = 30
_BLOCK_BYTES = 2**20
_MOST_BATCH_BYTES = _LONGEST_LINE = 2**24
#: Beyond its text, a cell takes an offset, a number, and that number's copy in the frame.
_BYTES_A_CELL = 20


class Delimited(Grid):
    """A CSV file or one of its kin."""

    unit = "line"
    #: Until it is chosen, no character is a quote, and any line may end the head.
    dialect = Dialect(",", quote="\0")

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        super().__init__(source.name)
        self.source, self.options, self.codec = source, options, options.encoding
        head = self._read_head()
        if is_arff(head):
            self.dialect, self.layout, self.declared = read_declarations(head, self.name)
            self.separator, self.kind = self.dialect.separator, "ARFF"
        elif _is_other_format(head):
            raise self._not_a_table()
        else:
            self.dialect = choose_dialect(head, options.separator, options.decimal)
            if len(head) > _HEAD_BYTES and self.dialect.last_row_end(head) < len(head):
                head = self._read_head()  # It ended inside a cell.
            self.separator = self.dialect.separator
            self.layout = find_layout(self.dialect.records(head, self.name), hints, self)
            kind = SEPARATORS.get(self.separator, f"separated by {self.separator}")
            self.kind = kind if self.layout.width > 1 else "one column"
        self.quotes_text = _quotes_all_text(head)
        self.head = self._rows(head, range(1, 1 + count_lines(head)))
        self.row_bytes = len(head) / max(len(self.head), 1)
        # Each block becomes a chunk of each column, and later steps pay by the chunk.
        self.block_bytes = _BLOCK_BYTES * (4 if self.layout.width > 100 else 1)

    def encoding(self) -> str | None:
        return self.codec and _ENCODINGS.get(self.codec, self.codec)

    def batches(self, n_rows: int) -> Iterator[GridRows]:
        size = int(min(max(n_rows * self.row_bytes, 1), _MOST_BATCH_BYTES))
        count = -(-size // self.block_bytes)
        return map(self._all_rows, batched(self._blocks(size // count), count, strict=False))

    def whole(self) -> GridRows:
        return self._all_rows(self._blocks_that_fit())

    def _all_rows(self, blocks: Iterable[tuple[bytes, range]]) -> GridRows:
        parts: list[GridRows] = []
        with thread_stream(parts.append, self.options.threads) as submit:
            for block, lines in blocks:
                submit(partial(self._rows, block, lines))
        return joined(parts)

    def _rows(self, block: bytes, lines: range) -> GridRows:
        if (above := self.layout.start - lines.start) > 0:
            ends = islice(re.finditer(rb"\r\n?|\n", block), above - 1, None)
            block, lines = next((block[end.end() :] for end in ends), b""), lines[above:]
        rows = self.dialect.split(block, lines, self.layout.width, self.name)
        texts = cache(lambda: self.dialect.rewritten(block).splitlines())
        quote = self.dialect.quote.encode()
        return self.layout.data(
            rows, self.place, lambda line: texts()[line - lines.start].startswith(quote)
        )

    def _read_head(self) -> bytes:
        """Read enough to judge the file by."""
        head = b""
        for block, lines in self._blocks(_HEAD_BYTES):
            head += block
            is_enough = lines.stop > _HEAD_LINES or len(head) > 4 * _BLOCK_BYTES
            lacks_data = is_arff(head) and not re.search(rb"(?i)@data\s+\S", head)
            if len(head) > _HEAD_BYTES and is_enough and not lacks_data:
                break
        return head

    def _blocks_that_fit(self) -> Iterator[tuple[bytes, range]]:
        """Stop before the memory is full, since Arrow's parser would end the process."""
        growth, held = 1 + _BYTES_A_CELL * self.layout.width / self.row_bytes, 0
        check_room(self.name, growth * (stored := self.source.path.stat().st_size))
        for block, lines in self._blocks(self.block_bytes):
            if (held := held + len(block)) > stored:  # The file is compressed.
                check_room(self.name, (growth - 1) * held)
            yield block, lines

    def _blocks(self, size: int) -> Iterator[tuple[bytes, range]]:
        """Read whole rows, about `size` bytes at a time, with the numbers of their lines."""
        lines = range(1, 1)
        try:
            for block in _whole_rows(self._decoded(size), self.dialect, self.name):
                if self.codec:
                    pa.scalar(block).cast(pa.string())  # The fastest check that it is UTF-8.
                    block = _without_boms(block) if b"\xef" in block else block
                yield block, (lines := range(lines.stop, lines.stop + count_lines(block)))
        except UnicodeError, pa.ArrowInvalid:
            is_binary = self.codec == "cp1252" and not self.options.encoding
            raise self._not_a_table() if is_binary else self._mixed() from None

    def _decoded(self, size: int) -> Iterator[bytes]:
        """Read the text as UTF-8. Its encoding is settled at the first bytes beyond ASCII."""
        with self.source.open() as file:
            decoder = None
            while chunk := file.read(size) + file.readline(size):
                if self.codec is None and not chunk.isascii():
                    # A chunk that is cut in a long line may end inside a character.
                    is_cut = len(chunk) == 2 * size
                    self.codec = _encoding_of(chunk.rstrip(_BEYOND_ASCII) if is_cut else chunk)
                if self.codec == "cp1252" and not self.options.encoding and _has_utf8(chunk):
                    raise self._mixed()
                if self.codec not in (None, "utf-8", "utf-8-sig"):
                    decoder = decoder or codecs.getincrementaldecoder(self.codec)()
                    chunk = decoder.decode(chunk).encode()
                yield chunk

    def _mixed(self) -> KnnframeError:
        return KnnframeError(
            f"{self.name} is not {self.encoding()} throughout, and may mix two encodings. Save it "
            f"as a UTF-8 CSV file, or name its encoding with {option('encoding')}."
        )

    def _not_a_table(self) -> KnnframeError:
        return KnnframeError(
            f"{self.name} is not a table in a format that can be read. Save it as CSV, Parquet, "
            "Feather, ARFF or an Excel workbook. If it is text, and not in UTF-8, UTF-16, GBK or "
            f"Windows-1252, name its encoding with {option('encoding')}."
        )


def _encoding_of(chunk: bytes) -> str:
    """Ask the detector, showing it each word once: numbers and repeats mislead it."""
    words = (word[0] for word in islice(_WORD_BEYOND_ASCII.finditer(chunk), _SAMPLE_WORDS))
    sample = b" ".join(dict.fromkeys(words)) + b"  "
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def _has_utf8(chunk: bytes) -> bool:
    text = chunk.decode(errors="ignore")
    return not text.isascii() and _UTF8_TEXT.search(text) is not None


def _without_boms(block: bytes) -> bytes:
    """Each of several joined files may have brought its byte order mark."""
    return block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")


def _whole_rows(chunks: Iterator[bytes], dialect: Dialect, name: str) -> Iterator[bytes]:
    """Cut text anew, where rows end; or where a line does, if a quote is never closed."""
    pending = next(chunks, b"")
    for chunk in chunks:
        end = dialect.last_row_end(pending)
        if not end and len(pending) > _LONGEST_LINE and not (end := last_line_end(pending)):
            raise KnnframeError(
                f"{name} has a line longer than the limit of {_LONGEST_LINE // 2**20} MB. "
                "Check that it has a line for each row."
            )
        if end:
            yield pending[:end]
        pending = pending[end:] + chunk
    # A quote that is left open, as in a truncated file, shows only if it takes in a line's end.
    yield pending + b"\n" * (pending[-1:] not in b"\r\n")


def _is_other_format(head: bytes) -> bool:
    """Whether text is JSON, markup or PDF, or has the control characters of a binary file."""
    other = re.match(rb'\s*(?:(\[\s*)?\{\s*"|\[\s*\[|<[?!]|<(?i:html|table)|%PDF)', head)
    return bool(other) or len(re.findall(rb"[\x01-\x08\x0e-\x19]|\0[^\0]\0", head[:1024])) > 4


def _quotes_all_text(head: bytes) -> bool:
    """Whether the only words outside quotes are those that R leaves bare."""
    return b'"' in head and _WITHOUT_BARE_WORDS.fullmatch(head) is not None
