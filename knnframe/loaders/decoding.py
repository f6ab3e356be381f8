"""A file's bytes as blocks of UTF-8 that end where a row ends."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
lazy import chardet

from knnframe.errors import KnnframeError, option
from knnframe.loaders.source import Source, not_a_table

#: The encodings to choose from, and their names. Given all that it knows, the detector is often
#: wrong about a table, which has few words.
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16",
    "gb18030": "GBK",
    "cp1252": "Windows-1252",
}
_WORD_BEYOND_ASCII = re.compile(rb"[@-\x7f]{0,20}+[\x80-\xff][@-\xff]*")
_SAMPLE_WORDS = 2000
_LONGEST_LINE = 16 * 2**20


class DecodedFile:
    """The text of a file. Its encoding is settled at the first bytes that are not ASCII."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.encoding, self.is_given = source, encoding, encoding is not None

    def describe(self) -> str | None:
        """Name the encoding, unless all the text so far is ASCII."""
        return self.encoding and _ENCODINGS.get(self.encoding, self.encoding)

    def blocks(self, size: int) -> Iterator[bytes]:
        """Read whole rows, about `size` bytes at a time."""
        chunks = self._chunks(size)
        pending = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        for chunk in chunks:
            if end := _last_row_end(pending):
                yield pending[:end]
            elif len(pending) > _LONGEST_LINE:
                raise KnnframeError(
                    f"{self.source.name} has a line longer than the limit of "
                    f"{_LONGEST_LINE // 2**20} MB. Check that it has a line for each row."
                )
            pending = pending[end:] + chunk
        yield pending

    def _chunks(self, size: int) -> Iterator[bytes]:
        with self.source.open() as file:
            decoder = None
            while chunk := file.read(size) + file.readline(size):
                if self.encoding is None and not chunk.isascii():
                    self.encoding = _encoding_of(chunk)
                # Arrow checks UTF-8 as it parses.
                if self.encoding not in (None, "utf-8", "utf-8-sig"):
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    chunk = decoder.decode(chunk).encode()
                yield chunk

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Refuse bytes that the encoding does not allow."""
        try:
            yield
        except UnicodeError:
            if self.encoding == "cp1252" and not self.is_given:
                raise not_a_table(self.source.name) from None
            raise KnnframeError(
                f"{self.source.name} is not {self.describe()} throughout. Save it as a UTF-8 CSV "
                f"file, or name its encoding with {option('encoding')}."
            ) from None


def _encoding_of(chunk: bytes) -> str:
    """Ask the detector, showing it each word once: numbers and repeats mislead it."""
    words = (word[0] for word in islice(_WORD_BEYOND_ASCII.finditer(chunk), _SAMPLE_WORDS))
    sample = b" ".join(dict.fromkeys(words)) + b"  "
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def unix_text(block: bytes) -> str:
    """Decode a block, with one kind of line end."""
    return block.decode().replace("\r\n", "\n").replace("\r", "\n")


def count_lines(block: bytes) -> int:
    """Count the lines, whatever ends them."""
    codes = np.frombuffer(block, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in block:
        is_return = codes == ord("\r")
        is_return[:-1] &= ~is_end[1:]
        is_end |= is_return
    return int(np.count_nonzero(is_end[:-1])) + bool(block)


def _last_row_end(data: bytes) -> int:
    """Find the last line end outside quotes; or the last of all, if a quote is never closed."""
    last = end = _last_line_end(data, len(data) - data.endswith(b"\r"))
    quotes = np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"')) if b'"' in data else 0
    while quotes % 2:
        earlier = _last_line_end(data, data.rfind(b'"', 0, end))
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return end or last


def _last_line_end(data: bytes, before: int) -> int:
    newline = data.rfind(b"\n", 0, before)
    return max(newline, data.rfind(b"\r", newline + 1, before)) + 1
