"""Vectors, text, dates and places: each alone and mixed, at a usual size and at ten times that.

Run as `python -m benchmarks.columns [ROWS]`. A job fits with k=5 on the standard scale, and
classifies a tenth as many queries. The command also reads Parquet files and writes its report.
Times are CPU seconds, summed over the cores.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import knnframe as kf
from benchmarks.timing import hardware, markdown_table

KINDS = ["vector", "text", "date", "place"]
ORDINARY = ["amount", "region"]


def table(n_rows: int) -> pd.DataFrame:
    """Three classes, and a column of each kind. Texts have 12 words from a long-tailed 20,000."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=n_rows)
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 6))
    words = np.array(["".join(word) for word in letters])
    chosen = (random.zipf(1.3, (n_rows, 12)) + 50 * labels[:, None]) % len(words)
    moments = pd.to_datetime(random.uniform(18_000, 20_000, n_rows), unit="D")
    columns = {
        "vector": list(random.normal(0.1 * labels[:, None], size=(n_rows, 384)).astype("f4")),
        "text": [" ".join(row) for row in words[chosen]],
        "date": moments.strftime("%d/%m/%Y %H:%M"),
        "lat": random.uniform(-90, 90, n_rows),
        "lon": random.uniform(-180, 180, n_rows),
        "amount": random.normal(labels),
        "region": random.choice(["north", "south", "east", "west"], n_rows),
    }
    return pd.DataFrame(columns | {"label": labels})


def seconds(job: Callable[[], object]) -> float:
    """The CPU time of one call, with that of its child processes."""
    start = sum(os.times()[:4])
    job()
    return sum(os.times()[:4]) - start


def classify(rows: pd.DataFrame, **settings: Any) -> pd.Series:
    n_train = len(rows) * 10 // 11
    model = kf.fit(rows[:n_train], "label", k=5, scale="standard", **settings)
    return model.predict(rows[n_train:])


def times(rows: pd.DataFrame, features: list[str]) -> list[str]:
    """The seconds that the library and the command line take."""
    place = ["lat", "lon"] if "place" in features else None
    rows = rows[[*(name for name in features if name != "place"), *(place or ()), "label"]]
    in_library = seconds(lambda: classify(rows, features=features, place=place))
    with tempfile.TemporaryDirectory() as folder:
        n_train = len(rows) * 10 // 11
        rows[:n_train].to_parquet(Path(folder, "train.parquet"))
        rows[n_train:].drop(columns="label").to_parquet(Path(folder, "new.parquet"))
        flags = f"--label label --k 5 --scale standard --features {','.join(features)}"
        command = f"-m knnframe classify train.parquet --query new.parquet {flags}".split()
        command += ["--place", ",".join(place)] if place else []
        as_command = seconds(
            lambda: subprocess.run(
                [sys.executable, *command], cwd=folder, check=True, capture_output=True
            )
        )
    return [f"{in_library:.2f}", f"{as_command:.1f}"]


def against_columns(rows: pd.DataFrame) -> str:
    """A column of vectors beside the same numbers as columns of their own."""
    spread = pd.DataFrame(np.stack(rows["vector"].to_numpy())).assign(label=rows["label"])
    jobs = [partial(classify, each) for each in (rows[["vector", "label"]], spread)]
    as_vectors, as_columns = np.min([[seconds(job) for job in jobs] for _ in range(2)], axis=0)
    return f"As vectors: {as_vectors:.2f} s. As 384 columns: {as_columns:.2f} s."


def main(n_rows: int = 10_000) -> None:
    warnings.simplefilter("ignore", kf.KnnframeWarning)
    small, large = table(n_rows * 11 // 10), table(n_rows * 11)
    classify(small, features=["text"])  # Imports and kernels are loaded before any clock starts.
    jobs = {kind: [kind] for kind in KINDS}
    jobs |= {f"{kind}, mixed": [kind, *ORDINARY] for kind in KINDS}
    header = [
        f"{way}, {n:,} rows, s" for n in (n_rows, 10 * n_rows) for way in ("library", "command")
    ]
    lines = [[name, *times(small, each), *times(large, each)] for name, each in jobs.items()]
    print(
        hardware(), markdown_table(["columns", *header], lines), against_columns(large), sep="\n\n"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
