"""The stated limits, each of which ends in a quick refusal and not in a full memory."""

from contextlib import suppress
from pathlib import Path

lazy import psutil

from knnframe.errors import KnnframeError

MOST_CLASSES = 10_000

_ALWAYS_FITS = 1 << 26
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse a result of `size` bytes that this process has no room for."""
    if size > _ALWAYS_FITS and size > (room := _memory_left()):
        raise KnnframeError(
            f"{what} would take about {size / 1e9:,.1f} GB of memory, "
            f"and this process has room for {room / 1e9:,.1f} GB. {remedy}"
        )


def memory_allowed() -> int:
    """How many bytes this process may use."""
    return min(cap for cap, _ in _caps())


def _memory_left() -> int:
    return max(0, min(cap - used for cap, used in _caps()) - _ALWAYS_FITS)


def _caps() -> list[tuple[int, int]]:
    """Each limit on this process's memory, and how many bytes already count against it."""
    process = psutil.Process()
    used = process.memory_info()
    caps = [(psutil.virtual_memory().total, used.rss)]
    with suppress(OSError, ValueError):
        caps.append((int(_CONTAINER_LIMIT.read_text()), used.rss))
    if psutil.LINUX:
        caps.append((process.rlimit(psutil.RLIMIT_AS)[0], used.vms))
        caps.append((process.rlimit(psutil.RLIMIT_DATA)[0], used.data))
    return [(cap, size) for cap, size in caps if cap > 0]
