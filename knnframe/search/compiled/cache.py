"""Where compiled kernels are kept between processes. This module does not import numba."""

import os
import platform
import sys
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

lazy from platformdirs import user_cache_path

#: How the file starts that is written after the last kernel.
COMPLETE = "complete"

#: A user without a home folder gives a RuntimeError.
_UNUSABLE = OSError, RuntimeError
_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "NUMBA_OPT")


@cache
def folder() -> Path:
    """Name a folder after all that the kernels depend on."""
    numba = find_spec("numba")
    installed = Path(numba.origin).stat().st_mtime if numba and numba.origin else None
    setting = sys.version, platform.machine(), installed, [*map(os.getenv, _SETTINGS)]
    sources = b"".join(
        path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))
    )
    name = f"{zlib.crc32(repr(setting).encode() + sources):08x}"
    if chosen := os.getenv("NUMBA_CACHE_DIR") or os.getenv("XDG_CACHE_HOME"):
        return Path(chosen, "knnframe", name).expanduser()
    return user_cache_path("knnframe", appauthor=False) / name


def is_warm() -> bool:
    """Say whether some process, perhaps on another CPU, has finished compiling into the folder."""
    with suppress(*_UNUSABLE):
        return any(folder().glob(f"{COMPLETE}-*"))
    return False


def is_writable() -> bool:
    """Say whether one process can leave kernels for another."""
    write("probe", b"yes")
    return read("probe") is not None


def read(name: str) -> bytes | None:
    """Give what was written under a name, unless it is missing or damaged."""
    with suppress(*_UNUSABLE):
        stored = (folder() / name).read_bytes()
        # Damaged machine code could crash, or give a wrong answer.
        if stored[:4] == _checksum(stored[4:]) and stored[4:]:
            return stored[4:]
    return None


def write(name: str, content: bytes) -> None:
    """Keep something for later processes, if the folder allows."""
    with suppress(*_UNUSABLE):
        folder().mkdir(parents=True, exist_ok=True)
        (folder() / name).write_bytes(_checksum(content) + content)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
