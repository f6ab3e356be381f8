"""Whole jobs as users run them, beside an analyst's pandas and scikit-learn.

    python -m benchmarks.jobs [JOB ...] [--data FOLDER] [--seed 0] [--columns N] [--growth]

Commands are timed as whole processes, and library calls in a session that has loaded the kernels.
`--growth` runs each job at its size and at ten times that. `--against CHECKOUT` races whole
commands against another version of knnframe instead.
"""

import argparse
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import knnframe as kf
from benchmarks import analyst
from benchmarks.datasets import KINDS, generated
from benchmarks.timing import hardware, markdown_table, peak_bytes, race, resident_peak
from knnframe.classifier.answers import answer
from knnframe.classifier.calls import announced_queries
from knnframe.search import load_kernels

K = 5
GIVEN = {"label": "label", "k": K, "scale": "standard"}
CLASSES = np.array(["ash", "birch", "elm", "oak", "yew"])
REPEATS = 300
_CLICK_ALONE = "import click\nclick.Command('x').main()"


class Process:
    """A Python process to time."""

    def __init__(self, *arguments: object, folder: Path | None = None) -> None:
        self.command, self.folder = [sys.executable, *map(str, arguments)], folder

    def __call__(self) -> None:
        subprocess.run(self.command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder)


class Case(NamedTuple):
    """Our job, and what it is held to: `speedup` times as fast as `theirs`, if that is given.

    Where `theirs` is the search that our job rests on, ours may take 3 times as long, or 1 s.
    """

    name: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    speedup: float | None = None
    rests_on_search: bool = False
    includes_search: bool = False  # whose time is then taken off ours
    calls: int = 1


@dataclass(frozen=True)
class Bench:
    """Where the tables come from."""

    scratch: Path
    data: Path | None
    seed: int
    kind: str
    columns: int | None
    times: int = 1

    def table(self, n: int, d: int) -> tuple[pd.DataFrame, str]:
        """Measurements of six decimals with named classes, and the table's shape in words."""
        table = generated(self.kind, n * self.times, self.columns or d, self.seed).round(6)
        shape = f"{len(table):,} × {table.shape[1] - 1}"
        return table.assign(label=CLASSES[table["label"]]), shape

    def file(self, n: int, d: int, suffix: str) -> tuple[Path, str]:
        (table, shape), path = self.table(n, d), self.scratch / f"{n}x{self.times}.{suffix}"
        if suffix == "csv":
            pyarrow.csv.write_csv(pa.Table.from_pandas(table), path)
        else:
            table.to_parquet(path)
        return path, f"{shape}, {suffix}"


def command(bench: Bench, n: int, d: int, suffix: str, how: str, speedup: float) -> Iterator[Case]:
    """`knnframe classify`, from the file to the written report."""
    path, shape = bench.file(n, d, suffix)
    flags = [] if how == "grid" else ["--k", K, "--scale", "standard"]
    ours = ["-m", "knnframe", "classify", path, *flags, "--out", bench.scratch / "ours"]
    script = [analyst.__file__, path, bench.scratch / "theirs", how if how == "grid" else K]
    name = {"grid": ", no settings", "lean": ", script writes no neighbours"}.get(how, "")
    theirs = Process(*script, *["lean"] * (how == "lean"))
    yield Case(f"`classify`, {shape}{name}", Process(*ours, "--overwrite"), theirs, speedup)


def one_row(bench: Bench) -> Iterator[Case]:
    """`predict`, against the bare classifier: a pipeline would only slow scikit-learn down."""
    for n in (1000, 100_000):
        table, shape = bench.table(n + REPEATS, 8)
        train, new = table[REPEATS:], table[:REPEATS].drop(columns="label")
        model = kf.fit(train, **GIVEN | {"scale": "none"})
        peer = KNeighborsClassifier(K).fit(train[new.columns], train["label"])
        forms = {
            "dict": (new.to_dict("records"), lambda row: pd.DataFrame([row])),
            "Series": ([row for _, row in new.iterrows()], lambda row: row.to_frame().T),
            "frame": ([new[at : at + 1] for at in range(REPEATS)], lambda row: row),
        }
        for form, (rows, framed) in forms.items():
            ours = partial(_each, model.predict, rows)
            theirs = partial(_each, lambda row, p=peer, f=framed: p.predict(f(row)), rows)
            name = f"`predict` on one {form}, {n * bench.times:,} × {shape.split()[-1]}"
            yield Case(name, ours, theirs, 3, calls=REPEATS)


def _each(predict: Callable[[Any], object], rows: list[Any]) -> None:
    for row in rows:
        predict(row)


def _evaluation(name: str, table: pd.DataFrame, folds: int | str = 5) -> Case:
    def theirs() -> object:
        features, labels = table.drop(columns="label"), pd.factorize(table["label"])[0]
        model = analyst.pipeline(features, K)
        if folds == "loo" and len(table) > 1000:
            # The quick way, whose scale has seen the row that is left out.
            return confusion_matrix(labels, model.fit(features, labels)[-1].predict(None))
        splits = LeaveOneOut() if folds == "loo" else analyst.FOLDS
        return confusion_matrix(labels, cross_val_predict(model, features, labels, cv=splits))

    name = f"`evaluate`, {'leave-one-out' if folds == 'loo' else '5 folds'}, {name}"
    return Case(name, lambda: kf.evaluate(table, folds=folds, **GIVEN).confusion, theirs, 3)


def evaluation(bench: Bench, folds: int | str) -> Iterator[Case]:
    for n, d in ((1000, 8), (100_000, 4), (30_000, 24)):
        table, shape = bench.table(n, d)
        yield _evaluation(shape, table, folds)


def mixed(bench: Bench) -> Iterator[Case]:
    if bench.data and bench.times == 1:
        adult, diamonds = (kf.load(bench.data / n) for n in ("adult-train.csv", "diamonds.csv"))
        yield _evaluation("adult", adult.rename(columns={adult.columns[-1]: "label"}))
        yield _evaluation("diamonds", diamonds.rename(columns={"cut": "label"}))


def _halves(
    bench: Bench, longest: int = 200_000
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, str]]:
    """Training rows, and a quarter as many queries."""
    for n, d in ((1000, 8), (longest, 4), (40_000, 24)):
        table, _ = bench.table(n + n // 4, d)
        train, new = table[: n * bench.times], table[n * bench.times :].drop(columns="label")
        yield train, new, f"{len(new):,} queries, {len(train):,} × {new.shape[1]}"


def _our_neighbors(train: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    return kf.fit(train, **GIVEN).neighbors(new)


def _their_model(train: pd.DataFrame) -> Any:
    features = train.drop(columns="label")
    return analyst.pipeline(features, K).fit(features, pd.factorize(train["label"])[0])


def _their_neighbors(train: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    return analyst.neighbor_table(_their_model(train), train["label"], new)


def neighbors(bench: Bench) -> Iterator[Case]:
    for at, (train, new, shape) in enumerate(_halves(bench)):
        fitted = partial(analyst.neighbor_table, _their_model(train), train["label"])
        jobs = {
            "`neighbors`": (kf.fit(train, **GIVEN).neighbors, fitted),
            "`fit` and `neighbors`": [
                partial(f, train) for f in (_our_neighbors, _their_neighbors)
            ],
        }
        for name, sides in jobs.items():
            yield Case(f"{name}, {shape}", *(partial(side, new) for side in sides), 3)
            if at == 0:
                repeated = (partial(_each, side, [new] * 30) for side in sides)
                yield Case(f"{name}, {shape}, repeated", *repeated, 3, calls=30)


def explain(bench: Bench) -> Iterator[Case]:
    for train, new, shape in _halves(bench, 1_000_000):
        # Without noise in the labels, most votes are unanimous.
        clean = train.assign(label=CLASSES[pd.qcut(train["x1"], len(CLASSES), labels=False)])
        for table, name in ((train, ""), (clean, ", clean classes")):
            model = kf.fit(table, **GIVEN)
            sides = partial(model.explain, new), partial(model.predict, new)
            yield Case(f"`explain`, {shape}{name}", *sides, rests_on_search=True)
        name = f"`explain`, {shape}, clean classes, beside both searches"
        yield Case(name, sides[0], _both_searches(model, new), rests_on_search=True)


def _both_searches(model: kf.Model, new: pd.DataFrame) -> Callable[[], None]:
    """The bare searches under `explain`: for the voters, and for a unanimous vote's runner-up."""
    fitted, asked = model._fitted, announced_queries(new, model._fitted)
    votes = answer(fitted, asked).votes
    rows = np.flatnonzero(votes.share == 1)
    unanimous, winners = asked.take(rows), votes.winner[rows]

    def search() -> None:
        fitted.finder.scan(asked, K, lambda *_: None)
        fitted.finder.scan(unanimous, K, lambda *_: None, barred=winners)

    return search


def _search_all(table: pd.DataFrame) -> pd.Series:
    return kf.fit(table, **GIVEN).predict(table)


def audit(bench: Bench) -> Iterator[Case]:
    for n, d in ((1000, 8), (500_000, 4), (50_000, 24)):
        table, shape = bench.table(n, d)
        sides = partial(kf.audit, table, **GIVEN), partial(_search_all, table)
        yield Case(f"`audit`, {shape}", *sides, rests_on_search=True)


def reports(bench: Bench) -> Iterator[Case]:
    formats = {name: {"format": name} for name in ("csv", "md", "parquet")}
    for n, d in ((1000, 8), (500_000, 4)):
        table, shape = bench.table(n, d)
        search = partial(kf.evaluate, table, **GIVEN)
        for name, options in (formats | {"csv and html": {"html": True}}).items():
            ours = partial(_write, search, bench.scratch / "report", options)
            name = f"`write` as {name}, {shape}"
            yield Case(name, ours, search, rests_on_search=True, includes_search=True)


def _write(evaluate: Callable[[], kf.Evaluation], folder: Path, options: dict[str, Any]) -> None:
    # A second report of one evaluation would reuse its findings.
    evaluate().write(folder, overwrite=True, **options)


JOBS: dict[str, Callable[[Bench], Iterator[Case]]] = {
    "small": lambda bench: command(bench, 1000, 8, "csv", "given", 2),
    "small-auto": lambda bench: command(bench, 1000, 8, "csv", "grid", 1),
    "100k": lambda bench: command(bench, 100_000, 16, "csv", "given", 5),
    "100k-medium": lambda bench: command(bench, 100_000, 8, "csv", "given", 5),
    "100k-narrow": lambda bench: command(bench, 100_000, 4, "csv", "given", 5),
    "1m": lambda bench: command(bench, 1_000_000, 4, "parquet", "given", 5),
    "1m-lean": lambda bench: command(bench, 1_000_000, 4, "parquet", "lean", 0),
    "one-row": one_row,
    "folds": partial(evaluation, folds=5),
    "loo": partial(evaluation, folds="loo"),
    "neighbors": neighbors,
    "mixed": mixed,
    "explain": explain,
    "audit": audit,
    "reports": reports,
}


def help_row() -> list[str]:
    """`--help` beyond click's own start-up, against importing pandas beyond Python's."""
    processes = {
        "ours": Process("-m", "knnframe", "--help"),
        "click": Process("-c", _CLICK_ALONE, "--help"),
        "pandas": Process("-c", "import pandas"),
        "python": Process("-c", ""),
    }
    best = race(processes, rounds=7)
    share = (best["ours"] - best["click"]) / (best["pandas"] - best["python"])
    name, ratio = "`--help`, beside a bare click program", f"{share:+.0%} of `import pandas`"
    return _row(name, best["ours"], best["click"], ratio, "under +25%", share < 0.25)


def version_rows(bench: Bench, checkout: Path) -> Iterator[list[str]]:
    """`classify` by this version and by another. `-m` takes the package in the current folder."""
    shapes = (1000, 8, "csv"), (100_000, 8, "csv"), (1_000_000, 4, "parquet")
    inputs = {shape: [path] for path, shape in (bench.file(*each) for each in shapes)}
    train, queries = bench.file(100_000, 4, "parquet"), bench.file(300_000, 4, "csv")
    inputs[f"{train[1]}, with queries of {queries[1]}"] = [train[0], "--query", queries[0]]
    for shape, words in inputs.items():
        words += ["--k", K, "--scale", "standard", "--overwrite", "--out"]
        processes = {
            side: Process("-m", "knnframe", "classify", *words, bench.scratch / side, folder=folder)
            for side, folder in (("ours", None), ("theirs", checkout))
        }
        ours, theirs = race(processes, rounds=7).values()
        name, gap = f"`classify`, {shape}", ours - theirs
        yield _row(name, ours, theirs, f"{gap:+.2f} s", "under +0.15 s", gap < 0.15)


def race_row(case: Case) -> list[str]:
    best = race({"ours": case.ours, "theirs": case.theirs}, rounds=3, patience=4)
    ours, theirs = best["ours"] / case.calls, best["theirs"] / case.calls
    if case.rests_on_search:
        ours -= theirs * case.includes_search
        ratio, is_met = f"{ours / theirs:.1f} searches", ours <= max(3 * theirs, 1)
        return _row(case.name, ours, theirs, ratio, "3 searches or 1 s", is_met)
    target, is_met = f"{case.speedup}x" if case.speedup else "", theirs >= ours * case.speedup
    return _row(case.name, ours, theirs, f"{theirs / ours:.1f}x", target, is_met)


def _row(name: str, ours: float, theirs: float, ratio: str, target: str, is_met: bool) -> list[str]:
    return [name, _time(ours), _time(theirs), ratio, target + ("" if is_met else ", **missed**")]


def _time(span: float) -> str:
    if span < 1e-3:
        return f"{span * 1e6:.0f} µs"
    return f"{span * 1e3:.3g} ms" if span < 0.9995 else f"{span:.3g} s"


def growth_row(small: Case, large: Case) -> list[str]:
    """Memory is a command's resident peak, or what a call allocates."""
    races = [race({"ours": c.ours, "theirs": c.theirs}, 2, patience=5) for c in (small, large)]
    times = [best["ours"] / small.calls for best in races]
    peaks = [_peak(case.ours) for case in (small, large)]
    return [
        small.name,
        f"{_time(times[0])} → {_time(times[1])}",
        *(f"{races[1][side] / races[0][side]:.1f}x" for side in ("ours", "theirs")),
        f"{peaks[0] / 1e6:,.1f} → {peaks[1] / 1e6:,.1f} MB",
        f"{peaks[1] / peaks[0]:.1f}x",
    ]


def _peak(job: Callable[[], object]) -> int:
    return resident_peak(job.command)[0] if isinstance(job, Process) else peak_bytes(job)


def rows_of(job: str, bench: Bench, growth: bool, against: Path | None) -> Iterator[list[str]]:
    if against:
        return version_rows(bench, against)
    if job == "help":
        return iter([] if growth else [help_row()])
    if growth:
        return map(growth_row, JOBS[job](bench), JOBS[job](replace(bench, times=10)), strict=False)
    return map(race_row, JOBS[job](bench))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"help, {', '.join(JOBS)}")
    parser.add_argument("--data", type=Path, help="a folder with adult-train.csv and diamonds.csv")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kind", choices=list(KINDS), default="clustered")
    parser.add_argument("--columns", type=int, help="the width of every generated table")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    asked = parser.parse_args()
    if unknown := set(asked.jobs) - {"help", *JOBS}:
        parser.error(f"no such job: {', '.join(unknown)}")
    warnings.simplefilter("ignore", kf.KnnframeWarning)
    load_kernels()
    beside = ["ours", "beside", "ratio", "target"]
    growth = ["time", "grows", "the other side", "memory", "grows"]
    print(markdown_table(["job", *(growth if asked.growth else beside)], []))
    for job in ["versions"] if asked.against else asked.jobs or ["help", *JOBS]:
        with TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), asked.data, asked.seed, asked.kind, asked.columns)
            for row in rows_of(job, bench, asked.growth, asked.against):
                print(f"| {' | '.join(row)} |", flush=True)
    print(f"\n{hardware()}")


if __name__ == "__main__":
    main()
