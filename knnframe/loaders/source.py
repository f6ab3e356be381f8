"""A path as a stream of bytes: standard input, pipes, compression and the kind of file."""

import atexit
import io
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from knnframe.errors import KnnframeError
from knnframe.limits import require_memory

type PathLike = str | os.PathLike[str]
type Kind = Literal["text", "workbook", "parquet", "feather"]

_COMPRESSIONS = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma, b"\\(\xb5/\xfd": zstd}
_SIGNATURES: dict[bytes, Kind] = {
    b"PAR1\x15": "parquet",
    b"ARROW1": "feather",
    b"FEA1\0": "feather",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_ENCRYPTED = 1
_MOST_COLUMNS = 100_000
_TOO_LARGE = (
    "Save fewer rows or columns, or train on a smaller file and pass this one to --query, "
    "which reads it in batches."
)
_SUFFIXES: dict[str, Kind] = {".parquet": "parquet", ".pq": "parquet", ".feather": "feather"}


@dataclass(frozen=True)
class Source:
    """A file or folder that can be read more than once, and its name in messages."""

    name: str
    path: Path

    def open(self) -> IO[bytes]:
        """Open the file, decompressing it if need be."""
        start = self._start()
        if self.path.suffix.lower() == ".zip" and start.startswith(b"PK"):
            return self._only_member()
        codecs = (codec for signature, codec in _COMPRESSIONS.items() if re.match(signature, start))
        return next(codecs, io).open(self.path, "rb")

    def kind(self) -> Kind:
        """Tell the format by the first bytes, since extensions are often wrong."""
        if self.path.is_dir():
            return "parquet"
        if not (start := self._start()):
            raise empty(self.name)
        kinds = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
        suffix = self.path.suffix.lower()
        return "text" if suffix == ".zip" else next(kinds, _SUFFIXES.get(suffix, "text"))

    def is_columnar(self) -> bool:
        """Whether the file states its own names and types."""
        return self.kind() in ("parquet", "feather")

    def _only_member(self) -> IO[bytes]:
        with ZipFile(self.path) as archive:
            names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
            if len(names) != 1 or archive.getinfo(names[0]).flag_bits & _ENCRYPTED:
                raise KnnframeError(f"{self.name} has a password or several files. Unpack it.")
            return archive.open(names[0])

    def _start(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(8)


def find(path: PathLike) -> Source:
    """Resolve what the user typed. A pipe is copied, since a file's start is read twice."""
    if not isinstance(path, str | os.PathLike):
        raise KnnframeError(f"Expected the path of a file, not a {type(path).__name__}.")
    if path == "-" or path == Path("-"):
        return Source("standard input", _copy(sys.stdin.buffer))
    file = expanded(path)
    with reading(str(path)):
        if not file.exists():
            raise KnnframeError(f"There is no file {path}. Check the path and the working folder.")
        if file.is_file() or file.is_dir():
            return Source(name_of(file), file.absolute())
        with file.open("rb") as pipe:
            return Source(name_of(file), _copy(pipe))


def name_of(path: Path) -> str:
    """A file's name as valid text, even if the system cannot decode it."""
    name = path.absolute().name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def expanded(path: PathLike) -> Path:
    """Expand `~`, leaving alone a name such as Excel's `~$book.xlsx`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_width(name: str, width: int) -> None:
    """Refuse a table with more columns than the limit."""
    if width > _MOST_COLUMNS:
        raise KnnframeError(
            f"{name} has {width:,} columns, and the limit is {_MOST_COLUMNS:,}. "
            "Check that it has a line for each row, or save fewer columns."
        )


def check_room(name: str, size: float) -> None:
    """Refuse a file whose reading takes `size` bytes, if the process has no room for them."""
    require_memory(int(size), f"Reading {name}", _TOO_LARGE)


def empty(name: str) -> KnnframeError:
    """Make the refusal for a file with nothing in it."""
    return KnnframeError(f"{name} is empty. Save or export it again.")


def no_rows(name: str) -> KnnframeError:
    """Make the refusal for a table that has only a header."""
    return KnnframeError(f"{name} has column names but no rows. Save or export it again.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the system's errors into refusals that name the file."""
    try:
        yield
    except MemoryError:
        raise KnnframeError(f"{name} is too large for the memory left. {_TOO_LARGE}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, BadZipFile) as error:
        if getattr(error, "strerror", None):
            raise KnnframeError(f"{name} cannot be read: {error.strerror}.") from error  # type: ignore[union-attr]
        raise damaged(name, error) from error


def damaged(name: str, error: BaseException) -> KnnframeError:
    """Make the refusal for a file that its format's library cannot read."""
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    return KnnframeError(f"{name} is cut short or damaged ({detail}). Copy or export it again.")


def _copy(stream: IO[bytes]) -> Path:
    with NamedTemporaryFile(prefix="knnframe-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
