"""Timing contenders side by side, and printing the result."""

import gc
import math
import platform
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from knnframe.threads import available_cores

#: Idle BLAS and OpenMP threads spin for a while, which would slow the next contender.
_PAUSE = 0.12
#: The bytes in a unit of `ru_maxrss`.
RESIDENT_UNIT = 1 if sys.platform == "darwin" else 1024
#: A child's peak starts from its parent's size, so a small process stands between.
_PEAK_OF = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(job: Callable[[], object]) -> float:
    """Time one call."""
    gc.collect()
    time.sleep(_PAUSE)
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 3, patience: float = math.inf
) -> dict[str, float]:
    """Give each job's best time over interleaved rounds.

    A job that takes more than `patience` seconds runs only once.
    """
    best = {name: seconds(job) for name, job in jobs.items()}
    for _ in range(rounds - 1):
        for name, job in jobs.items():
            if best[name] <= patience:
                best[name] = min(best[name], seconds(job))
    return best


def peak_bytes(job: Callable[[], object]) -> int:
    """Give the most memory that Python and NumPy held at once during a call, beyond the start."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_peak(command: Sequence[str | Path]) -> tuple[int, list[str]]:
    """Run a command: the most bytes that it held, and the lines that it printed."""
    output = subprocess.check_output([sys.executable, "-c", _PEAK_OF, *command], text=True)
    *lines, size = output.splitlines()
    return int(size) * RESIDENT_UNIT, lines


def geometric_mean(ratios: Iterable[float]) -> float:
    """Average ratios."""
    logs = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logs) / len(logs))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table for the docs."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def hardware() -> str:
    """Describe the CPU and the BLAS libraries that are loaded."""
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    blas = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'default')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    cpu = names[0] if names else platform.processor()
    python = f"Python {platform.python_version()}"
    return f"{available_cores()} cores of {cpu}; {python}; {', '.join(sorted(blas))}"
