"""Time `load` beside pyarrow's own way to a DataFrame, and measure how memory grows with size.

python -m benchmarks.loading [--megabytes 100] [--seed 0] [--part speed|growth]
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import hardware, markdown_table, race, resident_peak
from knnframe.loaders import load

Maker = Callable[[np.random.Generator, int], pd.DataFrame]

_TRIAL_ROWS = 2000
_WORDS = ["Private", "Self-employed", "Government", "Never-worked", "Student", "?"]
_PEAK = """
import sys, time
import pandas, pyarrow.parquet
from knnframe.loaders import load, load_queries
start = time.perf_counter()
if sys.argv[1] == "load":
    load(sys.argv[2])
else:
    like = pandas.DataFrame({f"x{at}": [0.5] for at in range(16)})
    for _ in load_queries(sys.argv[2], like=like, label="label", features=list(like)):
        pass
print(time.perf_counter() - start)
"""


def measurements(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Sixteen floats and a label."""
    frame = pd.DataFrame(rng.normal(size=(rows, 16)).round(6)).add_prefix("x")
    return frame.assign(label=rng.choice(["cat", "dog", "bird"], rows))


def embeddings(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """512 floats and a label."""
    frame = pd.DataFrame(rng.normal(size=(rows, 512)).round(6)).add_prefix("x")
    return frame.assign(label=rng.choice(["cat", "dog", "bird"], rows))


def pixels(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """784 small integers, most of them 0, and a digit."""
    values = rng.integers(0, 256, (rows, 784), np.uint8) * (rng.random((rows, 784)) < 0.2)
    frame = pd.DataFrame(values.astype(np.int64)).add_prefix("x")
    return frame.assign(label=rng.integers(0, 10, rows))


def survey(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """An id, six integers, eight categories with missing answers, and a label in Chinese."""
    numbers = {f"n{at}": rng.integers(0, 10 ** (at + 1), rows) for at in range(6)}
    words = {f"w{at}": pd.Index(_WORDS).take(rng.integers(0, 6, rows)) for at in range(8)}
    ids = "u" + pd.RangeIndex(rows).astype(str)
    return pd.DataFrame({"id": ids, **numbers, **words, "label": rng.choice(["是", "否"], rows)})


def write(make: Maker, path: Path, megabytes: float, seed: int) -> Path:
    """Write a table of about the given size, as CSV or Parquet by the path's suffix."""
    rng = np.random.default_rng(seed)
    save = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
    rows = _TRIAL_ROWS
    for size in (megabytes / 20, megabytes, None):
        save(pa.Table.from_pandas(make(rng, rows), preserve_index=False), path)
        rows = int(rows * (size or 0) * 1e6 / path.stat().st_size)
    return path


def speed(folder: Path, megabytes: float, seed: int) -> str:
    """Compare with pyarrow on four kinds of table, each as CSV and as Parquet."""
    rows = []
    for make in (measurements, embeddings, pixels, survey):
        text = write(make, folder / "table.csv", megabytes, seed)
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(text), parquet := folder / "table.parquet")
        for path, read in ((text, pyarrow.csv.read_csv), (parquet, pyarrow.parquet.read_table)):
            times = race({"ours": partial(load, path), "peer": partial(_frame, read, path)}, 5)
            figures = [f"{times['ours']:.3f}", f"{times['peer']:.3f}"]
            ratio = f"{times['ours'] / times['peer']:.2f}"
            rows.append([make.__name__, path.suffix[1:], _size(path), *figures, ratio])
    return markdown_table(["table", "format", "MB", "`load`, s", "pyarrow, s", "ratio"], rows)


def growth(folder: Path, megabytes: float, seed: int) -> str:
    """Measure time and peak memory in a fresh process, on a file and on one five times as large."""
    rows = []
    for suffix in ("csv", "parquet"):
        for scale in (1, 5):
            path = write(measurements, folder / f"table.{suffix}", scale * megabytes, seed)
            rows.append([suffix, _size(path), *_peak("load", path), *_peak("queries", path)])
    header = ["format", "MB", "`load`, s", "peak MB", "as queries, s", "peak MB"]
    return markdown_table(header, rows)


def _frame(read: Callable[[Path], pa.Table], path: Path) -> pd.DataFrame:
    return read(path).to_pandas()


def _size(path: Path) -> int:
    return round(path.stat().st_size / 1e6)


def _peak(job: str, path: Path) -> tuple[str, int]:
    runs = [resident_peak([sys.executable, "-c", _PEAK, job, path]) for _ in range(3)]
    seconds, peak = min((float(lines[0]), peak) for peak, lines in runs)
    return f"{seconds:.2f}", round(peak / 1e6)


def main() -> None:
    """Print the tables of docs/performance.md."""
    parts = {"speed": speed, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.part] if arguments.part else parts:
            print(parts[name](Path(folder), arguments.megabytes, arguments.seed), end="\n\n")
    print(f"{hardware()}; pandas {pd.__version__}, pyarrow {pa.__version__}")


if __name__ == "__main__":
    main()
