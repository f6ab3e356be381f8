"""A file's bytes as blocks of UTF-8 that end where a row ends."""

import codecs
from collections.abc import Iterator
from itertools import filterfalse, islice

import pyarrow as pa

from knnframe.errors import KnnframeError, option
from knnframe.loaders.limits import LONGEST_LINE, check_room
from knnframe.loaders.source import Source, not_a_table

_NAMES = {"utf_16": "UTF-16", "gb18030": "GBK", "cp1252": "Windows-1252"}
#: The encodings to try, the most telling first, and the codec for each. Western text often passes
#: for GBK, but hardly ever for GB2312, its common part. Given all encodings, the detector is wrong
#: on about half of small files.
_CANDIDATES = {"gb2312": "gb18030", "cp1252": "cp1252", "gb18030": "gb18030"}
_SAMPLE_LINES = 100
_CHUNK_BYTES = 2**24


class Text:
    """The text of a file. Its encoding is settled at the first bytes that are not ASCII."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source = source
        self.encoding = encoding

    def describe(self) -> str | None:
        """Name the encoding, unless it is plain UTF-8."""
        name = self.encoding
        return None if name in (None, "utf_8") else _NAMES.get(name, name)

    def whole(self, growth: float) -> pa.Buffer:
        """Read all of the text, if there is room for `growth` times as much.

        What seems to be UTF-8 is mapped, unchecked, to save copying it.
        """
        check_room(self.source.name, growth * self.source.path.stat().st_size)
        if not self.describe() and not self.source.compression():
            with pa.memory_map(str(self.source.path)) as file:
                data = file.read_buffer()
            return data.slice(3 * (data[:3].to_pybytes() == codecs.BOM_UTF8))
        text = bytearray()
        for chunk in self._chunks(_CHUNK_BYTES):
            text += chunk
            check_room(self.source.name, (growth - 1) * len(text))
        return pa.py_buffer(text)

    def blocks(self, size: int) -> Iterator[bytes]:
        """Read whole rows, about `size` bytes at a time."""
        chunks = self._chunks(size)
        pending = next(chunks, b"")
        for chunk in chunks:
            if end := _last_row_end(pending):
                yield pending[:end]
            elif len(pending) > LONGEST_LINE:
                raise KnnframeError(
                    f"{self.source.name} has a line longer than the limit of "
                    f"{LONGEST_LINE // 2**20} MB. Check that it has a line for each row."
                )
            pending = pending[end:] + chunk
        yield pending

    def _chunks(self, size: int) -> Iterator[bytes]:
        with self.source.open() as file:
            decoder, mark = None, codecs.BOM_UTF8
            while chunk := file.read(size) + file.readline(size):
                if self.encoding is None and not chunk.isascii():
                    self.encoding = _encoding_of(chunk, self.source.name)
                if self.encoding is not None:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    chunk = self._recoded(chunk, decoder)
                yield chunk.removeprefix(mark)
                mark = b""

    def _recoded(self, chunk: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
        try:
            return decoder.decode(chunk).encode()
        except UnicodeError:
            raise KnnframeError(
                f"{self.source.name} is not {self.describe() or 'UTF-8'} throughout. Save it as a "
                f"UTF-8 CSV file, or name its encoding with {option('encoding')}."
            ) from None


def _encoding_of(chunk: bytes, name: str) -> str:
    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    # The detector is slow on a large file, and misled by the ASCII in it.
    lines = list(islice(filterfalse(bytes.isascii, chunk.splitlines(True)), _SAMPLE_LINES))
    if sum("\ufffd" not in line.decode(errors="replace") for line in lines) >= 0.75 * len(lines):
        return "utf_8"
    from charset_normalizer import from_bytes

    matches = from_bytes(b"".join(lines), threshold=0.6, cp_isolation=list(_CANDIDATES))
    plausible = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not plausible:
        raise not_a_table(name)
    return _CANDIDATES[min(plausible, key=list(_CANDIDATES).index)]


def count_lines(block: bytes) -> int:
    """Count the line ends of any kind."""
    returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
    return block.count(b"\n") + returns


def _last_row_end(data: bytes) -> int:
    """Find the last line end outside quotes; or the last of all, if a quote is never closed."""
    last = end = _last_line_end(data, len(data) - data.endswith(b"\r"))
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2:
        earlier = _last_line_end(data, data.rfind(b'"', 0, end))
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return end or last


def _last_line_end(data: bytes, before: int) -> int:
    newline = data.rfind(b"\n", 0, before)
    return max(newline, data.rfind(b"\r", newline + 1, before)) + 1
