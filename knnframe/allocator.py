"""Let glibc reuse freed memory. A search makes thousands of arrays, and fresh pages are slow."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names for its settings
_USUAL_MMAP, _MOST_REUSED = 1 << 17, 1 << 24


def reuse_memory() -> None:
    """Keep freed arrays for the next ones. This holds for the whole process."""
    _set_thresholds(_MOST_REUSED, 4 * _MOST_REUSED)


def return_memory(most_kept: int) -> None:
    """Give the spare memory back, now and whenever there is more than `most_kept` bytes of it."""
    if libc := _set_thresholds(_USUAL_MMAP, most_kept):
        libc.malloc_trim(0)


def _set_thresholds(mmap: int, trim: int) -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, mmap)
    libc.mallopt(_TRIM_THRESHOLD, trim)
    return libc
