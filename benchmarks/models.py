"""A stored model and look-alikes, beside what an analyst would write with scikit-learn.

    python -m benchmarks.models [load] [predict] [neighbors] [--queries 1000000] [--rounds 3]

`load` is `load_model` beside `pandas.read_parquet` of the same file. `predict` is the command
beside a script that loads a pipeline with joblib, each a process of its own from CSV to CSV.
`neighbors` is `knnframe.neighbors` beside `StandardScaler` and `NearestNeighbors` on all cores.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import knnframe as kf
from benchmarks.timing import hardware, markdown_table, race, resident_peak
from knnframe.search import load_kernels

K = 5
SCRIPT = """
import sys, joblib, pandas as pd
model, table = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
shares = model.predict_proba(table[model.feature_names_in_])
table["predicted"], table["vote_share"] = model.classes_[shares.argmax(axis=1)], shares.max(axis=1)
table.to_csv(sys.argv[3], index=False)
"""

type Line = tuple[str, float, float, str]  # the job, our seconds, theirs, and a remark


def rows(n: int, width: int, seed: int = 0) -> pd.DataFrame:
    """Three overlapping classes."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=n)
    table = pd.DataFrame((random.normal(size=(n, width)) + labels[:, None]).round(4))
    return table.add_prefix("x").assign(label=np.array(["ash", "elm", "oak"])[labels])


def load(folder: Path, options: argparse.Namespace) -> Iterator[Line]:
    path = folder / "model.parquet"
    for n, width, n_categories in [(1000, 8, 2), (100_000, 8, 4), (10**6, 8, 0), (20_000, 200, 0)]:
        table = rows(n, width)
        for name in table.columns[:n_categories]:
            table[name] = "level " + table[name].round().astype(str)
        kf.fit(table, "label", k=K, scale="standard").save(path, overwrite=True)
        jobs = {"ours": lambda: kf.load_model(path), "theirs": lambda: pd.read_parquet(path)}
        best = race(jobs, options.rounds)
        job = f"`load_model`, {n:,} x {width}, {n_categories} of them categories"
        yield job, best["ours"], best["theirs"], "`read_parquet`"


def predict(folder: Path, options: argparse.Namespace) -> Iterator[Line]:
    train = rows(10_000, 6)
    kf.fit(train, k=K, scale="standard").save(folder / "model.parquet", overwrite=True)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(K, n_jobs=-1))
    joblib.dump(pipeline.fit(train.drop(columns="label"), train["label"]), folder / "model.joblib")
    new, ours, theirs = (folder / f"{name}.csv" for name in ("new", "ours", "theirs"))
    command = ["-m", "knnframe", "predict", folder / "model.parquet", new, "--overwrite"]

    def run(*arguments: str | Path) -> tuple[float, int]:
        start = time.perf_counter()
        peak = resident_peak([sys.executable, *arguments])[0] >> 20
        return time.perf_counter() - start, peak

    def write_queries(n: int) -> None:
        table = rows(n, 6, seed=1).drop(columns="label").rename_axis("id").reset_index()
        pyarrow.csv.write_csv(pa.table(table), new)

    write_queries(options.queries)
    seconds, peak = min(run(*command, "--out", ours) for _ in range(options.rounds))
    their_seconds, their_peak = run("-c", SCRIPT, folder / "model.joblib", new, theirs)
    answers = (pd.read_csv(path, usecols=["vote_share"]).round(6) for path in (ours, theirs))
    assert np.mean(next(answers) == next(answers)) > 0.9999
    write_queries(4 * options.queries)
    larger_peak = run(*command, "--out", ours)[1]
    remark = f"the script; {peak} MB against {their_peak}, and {larger_peak} for 4x the rows"
    yield f"`predict`, {options.queries:,} x 6", seconds, their_seconds, remark


def neighbors(folder: Path, options: argparse.Namespace) -> Iterator[Line]:
    for n, width in [(200_000, 3), (30_000, 10), (20_000, 50), (10_000, 384)]:
        table = rows(n, width).drop(columns="label")

        def theirs(table: pd.DataFrame = table) -> object:
            search = NearestNeighbors(n_neighbors=K, n_jobs=-1)
            return search.fit(StandardScaler().fit_transform(table)).kneighbors()

        jobs = {"ours": lambda table=table: kf.neighbors(table, k=K), "theirs": theirs}
        best = race(jobs, options.rounds, patience=1)
        yield f"`neighbors`, {n:,} x {width}", best["ours"], best["theirs"], "`NearestNeighbors`"


def main() -> None:
    parts = {part.__name__: part for part in (load, predict, neighbors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--queries", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    load_kernels()
    with TemporaryDirectory() as folder:
        lines = [
            (job, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.2f}x", remark)
            for name in options.parts or parts
            for job, ours, theirs, remark in parts[name](Path(folder), options)
        ]
    print(markdown_table(["job", "knnframe", "peer", "speed", "the peer"], lines))
    print(hardware())


if __name__ == "__main__":
    main()
