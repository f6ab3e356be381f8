"""Dask beside one process on the same cores, and a training set that no worker could hold.

    python -m benchmarks.scaling overhead [--cases 4 16 64] [--seed 0]
    python -m benchmarks.scaling large [--rows 20000000] [--memory 1GB]

Both start a cluster on loopback, with a worker of one thread for each core. Each job goes from
Parquet files to predictions in the client, and its answers are compared with one process's.
"""

import argparse
import os
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.utils import parse_bytes
from distributed import Client

import knnframe as kf
from benchmarks.timing import RESIDENT_UNIT, hardware, markdown_table, race
from knnframe.dask import reading
from knnframe.dask.cluster import local_cluster
from knnframe.search import load_kernels
from knnframe.threads import available_cores

SETTINGS = {"label": "label", "k": 10, "scale": "standard"}
#: By number of columns: the training rows and the queries.
CASES = {4: (1_000_000, 4_000_000), 16: (200_000, 400_000), 64: (50_000, 200_000)}
LARGE_WIDTH, LARGE_QUERIES = 8, 20_000
_CLUSTERS, _CLASSES, _CELLS_A_PART, _LEAST_PARTS = 30, 5, 2_000_000, 8


def write_parts(folder: Path, n: int, width: int, seed: int, stream: int) -> Path:
    """Write overlapping clusters, of one class each, as a folder of Parquet parts."""
    centres = np.random.default_rng(seed).normal(size=(_CLUSTERS, width)) * 2 / width**0.25
    random, n_parts = np.random.default_rng([seed, stream]), max(n * width // _CELLS_A_PART, 1)
    folder.mkdir()
    for at, rows in enumerate(np.array_split(np.arange(n), max(n_parts, _LEAST_PARTS))):
        clusters = random.integers(_CLUSTERS, size=len(rows))
        values = centres[clusters] + random.normal(size=(len(rows), width))
        part = pd.DataFrame(values).add_prefix("x").assign(label=clusters % _CLASSES)
        part.to_parquet(folder / f"part.{at:05}.parquet", index=False, use_dictionary=["label"])
    return folder


@contextmanager
def tables(n_train: int, n_queries: int, width: int, seed: int) -> Iterator[tuple[Path, Path]]:
    with TemporaryDirectory() as scratch:
        train = write_parts(Path(scratch, "train"), n_train, width, seed, 1)
        yield train, write_parts(Path(scratch, "queries"), n_queries, width, seed, 2)


@contextmanager
def cluster(**options: Any) -> Iterator[Client]:
    with (
        local_cluster(available_cores(), **options) as started,
        Client(started, direct_to_workers=True) as client,
    ):
        client.run(load_kernels)
        yield client


def agree(found: pd.DataFrame, expected: pd.DataFrame) -> str:
    columns = ("predicted", "vote_share")
    return "yes" if all(np.array_equal(found[name], expected[name]) for name in columns) else "NO"


def overhead(width: int, seed: int) -> list[str]:
    """Fit and classify in one process, with partitioned queries, and with both partitioned."""
    answers = {}

    def job(name: str, read_train: Any, read_queries: Any) -> None:
        table = kf.fit(read_train(train), **SETTINGS).classify(read_queries(queries))
        answers[name] = table.compute() if isinstance(table, dd.DataFrame) else table

    def split() -> None:
        """Forbid the workers a copy each, as for a table that is too large for that."""
        with patch.object(reading, "SHARD_BYTES", 8 * width * CASES[width][0] - 1):
            job("split", dd.read_parquet, dd.read_parquet)

    jobs = {
        "one": lambda: job("one", pd.read_parquet, pd.read_parquet),
        "queries": lambda: job("queries", pd.read_parquet, dd.read_parquet),
        "both": lambda: job("both", dd.read_parquet, dd.read_parquet),
        "split": split,
    }
    with tables(*CASES[width], width, seed) as (train, queries):
        times = race(jobs, rounds=2, patience=8)
    ratios = [f"{times[name]:.1f} s, {times[name] / times['one']:.2f}x" for name in list(jobs)[1:]]
    same = min(agree(answers[name], answers["one"]) for name in list(jobs)[1:])
    return [*(f"{n:,}" for n in (width, *CASES[width])), f"{times['one']:.1f} s", *ratios, same]


def apart(job: Any, *arguments: Any) -> Any:
    """Work in another process, which leaves this one's peak memory as it is."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RESIDENT_UNIT


def timed(job: Any, *arguments: Any, **options: Any) -> tuple[Any, str]:
    start = time.perf_counter()
    return job(*arguments, **options), f"{time.perf_counter() - start:.1f} s"


def large(n_rows: int, memory: str, seed: int) -> list[list[str]]:
    """Hold the training rows on workers with this memory limit, and then in one process."""
    with tables(n_rows, LARGE_QUERIES, LARGE_WIDTH, seed) as (train, folder):
        queries = pd.read_parquet(folder)
        with cluster(memory_limit=memory) as client:
            workers = client.run(os.getpid)
            model, fitting = timed(kf.fit, dd.read_parquet(train), **SETTINGS)
            found, answering = timed(model.classify, queries)
            if client.run(os.getpid) != workers:
                raise SystemExit("A worker was restarted for passing its memory limit.")
            peaks = max(client.run(peak_bytes).values()), peak_bytes()
        load_kernels()
        model, fitting_here = timed(lambda: kf.fit(pd.read_parquet(train), **SETTINGS))
        expected, answering_here = timed(model.classify, queries)
    size = f"{n_rows:,} rows, {8 * n_rows * LARGE_WIDTH / 1e9:.2f} GB"
    worker, here, alone = (f"{peak / 1e9:.2f} GB" for peak in (*peaks, peak_bytes()))
    limit = f"workers of {parse_bytes(memory) / 1e9:.2f} GB"
    return [
        [
            size,
            limit,
            fitting,
            answering,
            f"worker {worker}, client {here}",
            agree(found, expected),
        ],
        [size, "one process", fitting_here, answering_here, alone, ""],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Dask beside one process on the same cores.")
    parser.add_argument("what", choices=["overhead", "large"])
    parser.add_argument("--cases", nargs="+", type=int, choices=list(CASES), default=list(CASES))
    parser.add_argument("--rows", type=int, default=20_000_000, help="the large training set's")
    parser.add_argument("--memory", default="1GB", help="each worker's limit for it")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    # Compiling takes memory too, so it must not fall to a worker.
    apart(load_kernels)
    if asked.what == "large":
        header = ["training set", "held by", "fit", f"{LARGE_QUERIES:,} queries", "peak memory"]
        lines = large(asked.rows, asked.memory, asked.seed)
    else:
        header = ["columns", "training rows", "queries", "one process"]
        header += ["Dask queries", "and Dask training rows", "split over the workers"]
        load_kernels()
        with cluster():
            lines = [overhead(width, asked.seed) for width in asked.cases]
    print(markdown_table([*header, "same answers"], lines), "", hardware(), sep="\n")


if __name__ == "__main__":
    main()
