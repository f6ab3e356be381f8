"""How the search behaves apart from its lead: growth, memory and delays.

python -m benchmarks.search_limits [growth] [explain] [memory] [delays]
"""

import _thread
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from timeit import timeit
from typing import Any

import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import knnframe as kf
from benchmarks.datasets import generated
from benchmarks.timing import hardware, markdown_table, peak_bytes, seconds
from knnframe.search import load_kernels
from knnframe.settings import METRICS

Lines = Iterator[tuple[str, str]]
_FIRST_JOB = """
from benchmarks.search_limits import job, load_kernels, seconds
print(seconds(job("round", 100_000, 20_000, 8)))
load_kernels()
"""


def job(kind: str, n: int, m: int, d: int, classes: int = 5, **settings: Any) -> Callable[[], Any]:
    frame = generated(kind, n + m, d, classes=classes)
    train, queries = frame.iloc[:n].copy(), frame.iloc[n:].copy()
    settings = {"label": "label", "k": 10, "scale": "none"} | settings
    return lambda: kf.fit(train, **settings).predict(queries)


def ratio(one: Callable[[], Any], other: Callable[[], Any]) -> str:
    """Compare the best of three turns, in CPU time."""
    turns = [
        [timeit(job, timer=time.process_time, number=1) for job in (one, other)] for _ in range(3)
    ]
    first, second = map(min, zip(*turns, strict=True))
    return f"{first / second:.1f}x"


def growth() -> Lines:
    for m, d in ((50_000, 4), (5000, 32)):
        pair = (job(kind, 300_000, m, d) for kind in ("duplicates", "round"))
        yield f"time with 300 copies of each row, over distinct rows; {d} columns", ratio(*pair)
    for n, m, d in ((100_000, 200_000, 3), (50_000, 10_000, 32), (20_000, 3000, 256)):
        pair = (job("round", rows, m, d) for rows in (10 * n, n))
        yield f"time with {10 * n:,} rows, over {n:,}; {d} columns", ratio(*pair)


def explain() -> Lines:
    """Classes without noise make most votes unanimous, which takes a second search."""
    calls = [_calls_on_clean_classes(n) for n in (2_000_000, 200_000)]
    for name in ("predict", "explain"):
        what = f"`{name}` with ten times 200,000 rows and 50,000 queries; 4 columns, clean classes"
        yield what, ratio(*(each[name] for each in calls))


def _calls_on_clean_classes(n: int) -> dict[str, Callable[[], Any]]:
    frame = generated("clustered", n + n // 4, 4)
    frame["label"] = pd.qcut(frame["x1"], 5, labels=False)
    model, queries = kf.fit(frame.iloc[:n], "label", k=10, scale="none"), frame.iloc[n:]
    return {"predict": lambda: model.predict(queries), "explain": lambda: model.explain(queries)}


def memory() -> Lines:
    variants = [{"metric": name} for name in METRICS]
    variants += [{"metric": "cosine", "scale": "standard"}, {"classes": 3000}]
    for n, m, d in ((2_000_000, 200_000, 2), (1_000_000, 100_000, 3), (200_000, 5000, 32)):
        peaks = [peak_bytes(job("clustered", n, m, d, **each)) - 8 * m for each in variants]
        least, most = (pick(peaks) / (8 * (n + m) * d) for pick in (min, max))
        what = f"peak memory beyond the result, over the features; {n:,} rows, {d} columns"
        yield what, f"{least:.1f}x to {most:.1f}x"


def delays() -> Lines:
    program = "import knnframe.search as s; s.load_kernels()"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        for what in ("first process: import and compile", "later process: import and load"):
            took = seconds(lambda: subprocess.run([sys.executable, "-c", program], env=environment))
            yield what, f"{took:.1f} s"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        what = "first job, beside the compiler; 100,000 rows, 20,000 queries, 8 columns"
        took = subprocess.check_output([sys.executable, "-c", _FIRST_JOB], env=environment)
        yield what, f"{float(took):.1f} s"
    long_job = job("round", 100_000, 40_000, 256, metric="manhattan")
    yield "wait after Ctrl-C, longest of three", f"{max(map(_stop, [long_job] * 3)):.2f} s"
    single = job("round", 100_000, 10_000, 32, threads=1)
    seconds(single)  # The BLAS threads that made the table spin for a while.
    start, wall = time.process_time(), time.perf_counter()
    single()
    cores = (time.process_time() - start) / (time.perf_counter() - wall)
    yield "cores used with threads=1", f"{cores:.2f}"
    for n, d in ((1000, 8), (100_000, 4), (20_000, 32)):
        yield f"one-row predict, lead on scikit-learn; {n:,} rows, {d} columns", _one_row(n, d)


def _stop(long_job: Callable[[], Any]) -> float:
    # A job that a shell starts in the background ignores Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start, delay = time.perf_counter(), 0.7
    threading.Timer(delay, _thread.interrupt_main).start()
    with suppress(KeyboardInterrupt):
        long_job()
        time.sleep(delay)
    return time.perf_counter() - start - delay


def _one_row(n: int, d: int) -> str:
    frame = generated("clustered", n, d)
    features = frame.drop(columns="label")
    models = KNeighborsClassifier().fit(features, frame["label"]), kf.fit(frame, k=5, scale="none")
    rows = [features.iloc[[i]] for i in range(200)]
    return ratio(*(lambda model=model: [*map(model.predict, rows)] for model in models))


def main() -> None:
    parts = {"growth": growth, "explain": explain, "memory": memory, "delays": delays}
    load_kernels()
    lines = [line for name in sys.argv[1:] or parts for line in parts[name]()]
    print(f"{markdown_table(('measure', 'result'), lines)}\n\n{hardware()}")


if __name__ == "__main__":
    main()
