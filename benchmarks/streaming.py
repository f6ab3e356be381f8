"""Peak memory of `knnframe classify --query` as the queries grow tenfold.

    python -m benchmarks.streaming [--queries 2000000] [--formats parquet csv] [--folder DIR]

Each run is a process of its own, and its peak is the resident size that the system reports. The
smaller run's tables and score are compared with those of `evaluate` on all its queries in memory.
The larger run's files take about 7 GB in CSV.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import knnframe as kf
from benchmarks.timing import hardware, markdown_table, resident_peak
from knnframe.search import load_kernels

N_TRAIN, N_FEATURES, K, GROWTH = 100_000, 4, 5, 10
_ROWS_AT_ONCE = 1_000_000
_WRITERS = {"parquet": pyarrow.parquet.ParquetWriter, "csv": pyarrow.csv.CSVWriter}
_READERS = {"parquet": pyarrow.parquet.read_table, "csv": pyarrow.csv.read_csv}


def rows(n: int, random: np.random.Generator) -> pa.Table:
    """Three overlapping classes."""
    labels = random.integers(3, size=n)
    values = (random.normal(size=(N_FEATURES, n)) + labels).round(5)
    columns = {f"x{at}": column for at, column in enumerate(values, 1)}
    return pa.table(columns | {"label": pa.array(["ash", "elm", "oak"]).take(labels)})


def write_table(path: Path, n: int, seed: int) -> None:
    """Write `n` rows in the format of the path's suffix."""
    random = np.random.default_rng(seed)
    with _WRITERS[path.suffix[1:]](path, rows(1, random).schema) as writer:
        for start in range(0, n, _ROWS_AT_ONCE):
            writer.write_table(rows(min(_ROWS_AT_ONCE, n - start), random))


def classify(train: Path, queries: Path, out: Path) -> tuple[int, float]:
    """Run the command, writing tables in the queries' format: its peak bytes and its seconds."""
    command = [sys.executable, "-m", "knnframe", "classify", str(train), "--query", str(queries)]
    command += ["--k", str(K), "--scale", "standard", "--format", queries.suffix[1:]]
    start = time.perf_counter()
    peak, _ = resident_peak([*command, "--out", out])
    return peak, time.perf_counter() - start


def equals_in_memory(train: Path, queries: Path, out: Path) -> bool:
    """Whether the streamed report holds what `evaluate` gives for all the queries at once."""
    result = kf.evaluate(kf.load(train), kf.load(queries), k=K, scale="standard")
    expected = {
        "predictions": result.predictions.reset_index(names="query_id").drop(columns="reason"),
        "neighbors": result.neighbors,
    }
    for name, frame in expected.items():
        written = _READERS[queries.suffix[1:]](out / f"{name}{queries.suffix}").to_pandas()
        if not all(np.array_equal(written[column], frame[column]) for column in frame):
            return False
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    return bool(summary["error_rate"] == result.error_rate)


def measure(folder: Path, kind: str, n: int, compare: bool) -> tuple[int, float, bool | None]:
    """Peak bytes, seconds and, if asked for, whether the output equals the in-memory run's."""
    with TemporaryDirectory(dir=folder) as scratch:
        train, queries, out = (
            Path(scratch, name) for name in ("train.parquet", f"q.{kind}", "out")
        )
        write_table(train, N_TRAIN, 0)
        write_table(queries, n, 1)
        peak, seconds = classify(train, queries, out)
        return peak, seconds, equals_in_memory(train, queries, out) if compare else None


def main() -> None:
    parser = argparse.ArgumentParser(description="Peak memory as the queries grow tenfold.")
    parser.add_argument("--queries", type=int, default=2_000_000, help="the smaller run's rows")
    parser.add_argument("--formats", nargs="+", choices=list(_WRITERS), default=list(_WRITERS))
    parser.add_argument("--folder", type=Path, help="where the scratch files go")
    asked = parser.parse_args()
    # Compiling takes memory too, so it must not fall to a measured run.
    load_kernels()
    sizes, lines = (asked.queries, GROWTH * asked.queries), []
    for kind in asked.formats:
        small, large = (measure(asked.folder, kind, n, n == sizes[0]) for n in sizes)
        runs = [f"{peak / 1e6:,.0f} MB, {seconds:.1f} s" for peak, seconds, _ in (small, large)]
        lines.append([kind, *runs, f"{large[0] / small[0]:.2f}x", "yes" if small[2] else "NO"])
    header = ["format", *(f"{n:,} queries" for n in sizes), "peak ratio", "equals in-memory"]
    print(markdown_table(header, lines), "", hardware(), sep="\n")


if __name__ == "__main__":
    main()
