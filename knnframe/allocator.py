"""Let glibc reuse freed memory. A search makes thousands of arrays, and fresh pages are slow."""

import ctypes
import os

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt's names for its settings
_USUAL_MMAP, _MOST_REUSED = 1 << 17, 1 << 24
_CORES_A_HEAP = 8


def reuse_memory() -> None:
    """Keep freed arrays for the next ones. This holds for the whole process."""
    _set({_MMAP_THRESHOLD: _MOST_REUSED, _TRIM_THRESHOLD: 4 * _MOST_REUSED})


def share_memory() -> None:
    """Let threads reuse what other threads freed. Each would otherwise grow a heap of its own."""
    _set({_ARENA_MAX: 1 + (os.cpu_count() or 1) // _CORES_A_HEAP})


def return_memory(most_kept: int) -> None:
    """Give the spare memory back, now and whenever there is more than `most_kept` bytes of it."""
    if libc := _set({_MMAP_THRESHOLD: _USUAL_MMAP, _TRIM_THRESHOLD: most_kept}):
        libc.malloc_trim(0)


def _set(settings: dict[int, int]) -> ctypes.CDLL | None:
    # Without glibc, `platform.libc_ver` would search the whole of Python's executable.
    try:
        if not os.confstr("CS_GNU_LIBC_VERSION"):
            return None
    except AttributeError, OSError, ValueError:
        return None
    libc = ctypes.CDLL(None)
    for setting in settings.items():
        libc.mallopt(*setting)
    return libc
