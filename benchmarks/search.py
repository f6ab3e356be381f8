"""Time `fit` plus `predict`, frame in and Series out, beside the fastest exact peers.

python -m benchmarks.search [--intelex PYTHON] [--without PEER] [--data FOLDER] [--only REGEX]

A peer that does not run ends the benchmark. One that is left out is named under the table.
"""

import argparse
import json
import re
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import knnframe as kf
from benchmarks import datasets
from benchmarks.search_peers import PEERS, Contest, RemoteContest, able
from benchmarks.timing import geometric_mean, hardware, markdown_table, race
from knnframe.search import TIE, load_kernels

#: A peer forecast within this factor of the best is timed.
_CONTENDING = 3
K = 1000
#: Public tables of a usual size: the file, its separator, its header row, and the label's position.
#: Their numeric columns are the features, and at most MOST_ROWS rows are drawn.
TABLES = {
    "bank": ("bank.csv", ";", 0, -1),
    "covertype": ("covertype_kaggle_train.csv", ",", 0, -1),
    "diamonds": ("diamonds.csv", ",", 0, 1),
    "letter": ("letter-recognition.data", ",", None, 0),
    "magic": ("magic04.data", ",", 0, -1),
    "mnist": ("mnist_5k.csv.gz", ",", None, -1),
    "optdigits": ("optdigits.tra", ",", None, -1),
    "pendigits": ("pendigits.tra", ",", None, -1),
    "shuttle": ("shuttle.tst", r"\s+", None, -1),
    "skin": ("Skin_NonSkin.txt", r"\s+", 0, -1),
}
MOST_ROWS = 15 * K


class Case(NamedTuple):
    """A real table has no sizes: a fifth of it is the queries. So has leave-one-out no m."""

    data: str
    n: int = 0
    m: int = 0
    d: int = 0
    k: int | str = 10
    metric: str = "euclidean"
    loo: bool = False

    @property
    def name(self) -> str:
        sizes = [f"{self.n // K}k", *[f"{self.m // K}k"] * (not self.loo), str(self.d)]
        metric = self.metric * (self.metric != "euclidean")
        parts = self.data, "×".join(sizes) * bool(self.n), f"k={self.k}", metric, "loo" * self.loo
        return " ".join(filter(None, parts))


GROUPS = {
    "widths": [
        Case("heavy clusters", 500 * K, 100 * K, 2),
        Case("heavy clusters", 300 * K, 60 * K, 5),
        Case("heavy clusters", 100 * K, 20 * K, 11),
        Case("heavy clusters", 100 * K, 10 * K, 24),
        Case("heavy clusters", 50 * K, 5 * K, 100),
        Case("heavy clusters", 30 * K, 3 * K, 384),
    ],
    "shapes": [
        Case("clustered", 1000 * K, 200 * K, 3),
        Case("heavy", 300 * K, 50 * K, 2, k=100),
        Case("integers", 1000 * K, 100 * K, 4),
        Case("duplicates", 300 * K, 50 * K, 4),
        Case("clustered", 100 * K, 10 * K, 16),
        Case("round", 100 * K, 10 * K, 32),
        Case("clustered", 3 * K, 1 * K, 32, k=30),
        Case("clustered", 50 * K, 10 * K, 64, k=100),
        Case("clustered", 20 * K, 5 * K, 128, k=100),
        Case("round", 30 * K, 3 * K, 784),
        Case("round", 50 * K, 5 * K, 32, metric="manhattan"),
        Case("round", 500 * K, 100 * K, 4, metric="chebyshev"),
        Case("clustered", 100 * K, 5 * K, 128, metric="cosine"),
        Case("clustered", 300 * K, 0, 3, loo=True),
        Case("clustered", 10 * K, 2 * K, 4, k="half"),
    ],
    "large k": [
        Case("clustered", 100 * K, 20 * K, 4, k=100),
        Case("clustered", 100 * K, 20 * K, 8, k=50),
        Case("heavy clusters", 100 * K, 10 * K, 12, k=200),
        Case("clustered", 100 * K, 10 * K, 30, k=200),
    ],
    "tables": [Case(name) for name in TABLES],
}


def tables(case: Case, folder: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the training rows and the queries."""
    frame = _generated(case, seed) if case.n else _public(case.data, folder, seed)
    n = case.n or len(frame) * 4 // 5
    return (frame, frame) if case.loo else (frame.iloc[:n].copy(), frame.iloc[n:].copy())


def _generated(case: Case, seed: int) -> pd.DataFrame:
    kind = case.data.removesuffix(" clusters")
    frame = datasets.generated(kind, case.n + case.m, case.d, seed)
    if kind != case.data:
        rng = np.random.default_rng([seed, 1])
        frame.iloc[:, :-1] += rng.normal(0, 3, (30, case.d))[rng.integers(0, 30, len(frame))]
    return frame


def _public(name: str, folder: Path, seed: int) -> pd.DataFrame:
    file, separator, header, label = TABLES[name]
    table = pd.read_csv(folder / file, sep=separator, header=header)
    table = table.sample(min(len(table), MOST_ROWS), random_state=seed, ignore_index=True)
    labels = pd.factorize(table.pop(table.columns[label]))[0]
    features = table.select_dtypes("number").drop(columns="Id", errors="ignore")
    return pd.DataFrame(features.to_numpy(float)).add_prefix("x").assign(label=labels)


def ours(case: Case, train: pd.DataFrame, queries: pd.DataFrame) -> pd.DataFrame | pd.Series:
    settings = {"label": "label", "k": case.k, "scale": "none", "metric": case.metric}
    if case.loo:
        return kf.evaluate(train, folds="loo", **settings).predictions["predicted"]
    return kf.fit(train, **settings).predict(queries)


def check(case: Case, train: pd.DataFrame, queries: pd.DataFrame, k: int) -> None:
    """Hold a sample of our predictions to a plain statement of the vote."""
    predicted = ours(case, train, queries)
    rows, points = (frame.drop(columns="label").to_numpy() for frame in (train, queries))
    if case.metric == "cosine":
        rows, points = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in (rows, points))
    order = {"manhattan": 1, "chebyshev": np.inf}.get(case.metric, 2)
    for i in np.linspace(0, len(points) - 1, np.clip(10**8 // rows.size, 5, 50), dtype=int):
        distances = np.linalg.norm(rows - points[i], order, axis=1)
        if case.loo:
            distances[i] = np.inf
        kth = np.partition(distances, k - 1)[k - 1]
        nearer, tied = distances < kth * (1 - TIE), np.abs(distances - kth) <= kth * TIE
        votes = np.bincount(train["label"], nearer + tied * (k - nearer.sum()) / tied.sum())
        if votes[predicted.iloc[i]] < votes.max() - 1e-9:
            raise SystemExit(f"{case.name}: query {i} is wrong.")


def run(case: Case, contests: dict[str, Any], options: argparse.Namespace) -> dict[str, float]:
    """Time us and every peer that could be the fastest; on a public table, pykdtree too."""
    train, queries = tables(case, options.data, options.seed)
    k = len(train) // 2 + 1 if case.k == "half" else int(case.k)
    check(case, train, queries, k)
    for contest in set(contests.values()):
        # Leave-one-out costs a peer one more neighbour, and nothing else here.
        contest.start(train, queries, k + case.loo, case.metric)
    names = [name for name in able(case.metric, train.shape[1] - 1) if name in contests]
    guesses = {name: contests[name].forecast(name) for name in names}
    jobs = {
        name: partial(contests[name].run, name)
        for name in names
        if guesses[name] < _CONTENDING * min(guesses.values())
        or (name == "pykdtree" and not case.n)
    }
    return race({"knnframe": partial(ours, case, train, queries), **jobs}, options.rounds, 2)


def report(results: dict[str, dict[str, float]]) -> str:
    """Lay out a group's table and its summary."""
    lines, leads, over_tree = [], [], []
    for name, times in results.items():
        own, peers = times["knnframe"], {p: t for p, t in times.items() if p != "knnframe"}
        best = min(peers, key=peers.__getitem__)
        leads.append(peers[best] / own)
        over_tree += [peers["pykdtree"] / own] if "pykdtree" in peers else []
        ratios = f"{leads[-1]:.1f}x", f"{over_tree[-1]:.1f}x" if "pykdtree" in peers else ""
        lines.append((name, f"{1e3 * own:.1f}", best, *ratios))
    header = "case", "knnframe, ms", "fastest peer", "lead", "lead on pykdtree"
    means = [f"{geometric_mean(each):.1f}x" if each else "" for each in (leads, over_tree)]
    return markdown_table(header, [*lines, ("geometric mean", "", "", *means)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intelex", default=sys.executable, help="a Python that imports sklearnex")
    parser.add_argument("--without", action="append", default=[], help="leave out these peers")
    parser.add_argument("--data", type=Path, help="a folder with the public tables")
    parser.add_argument("--only", default="", help="run the groups or cases that match this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--save", type=Path, help="add the times to this JSON file, and show all")
    options = parser.parse_args()
    left_out = [name for name in PEERS if name.startswith(tuple(options.without))]
    here, there = Contest(), RemoteContest(options.intelex)
    contests = {
        name: there if "intelex" in name else here for name in PEERS if name not in left_out
    }
    # Timing NumPy in place of kernels that failed would be no race.
    with warnings.catch_warnings(action="error"):
        load_kernels()
    warnings.simplefilter("ignore")
    results = json.loads(options.save.read_text()) if options.save and options.save.exists() else {}
    for group, cases in GROUPS.items():
        for case in cases:
            if re.search(options.only, f"{group} {case.name}") and (case.n or options.data):
                times = results[case.name] = run(case, contests, options)
                print(case.name, {name: round(took, 4) for name, took in times.items()}, flush=True)
                if options.save:
                    options.save.write_text(json.dumps(results))
    for cases in GROUPS.values():
        if done := {case.name: results[case.name] for case in cases if case.name in results}:
            print(f"\n{report(done)}")
    print(f"\n{hardware()}\nPeers left out: {', '.join(left_out) or 'none'}")


if __name__ == "__main__":
    main()
