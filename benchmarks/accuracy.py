"""Scores with no settings, beside boosting, a forest and logistic regression on the same folds.

python -m benchmarks.accuracy FOLDER [--suite samples|whole|business] [--seed N]

Every contender runs on one thread, and time is CPU time.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import knnframe as kf
from benchmarks import business, protocol
from benchmarks.protocol import PEERS, Fold
from benchmarks.timing import geometric_mean, markdown_table

type Contender = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]

LOSSES = ["error", "log loss", "1 - AUC"]
LEAST_PROBABILITY = 1e-4
NEIGHBORS_READ = 5


def fitted(train: pd.DataFrame) -> kf.Model:
    return kf.fit(train, "label", threads=1)


CONTENDERS: dict[str, Contender] = {
    "knnframe": lambda train, test: fitted(train).probabilities(test),
    **{name: partial(protocol.peer_probabilities, name) for name in PEERS},
}


def suite(name: str, folder: Path, seed: int) -> Iterator[tuple[str, list[Fold]]]:
    if name == "samples":
        for file, frame in protocol.protocol_tables(folder, seed):
            yield file, protocol.folds_of(frame, seed)
        return
    n_test = protocol.WHOLE_TEST_ROWS
    for table in protocol.WHOLE if name == "whole" else business.KINDS:
        if name == "whole":
            frame = protocol.shuffled_table(folder, table, seed)
        else:
            frame = business.business_table(table, seed, n_test)
        yield table, [(frame.iloc[n_test:], frame.iloc[:n_test])]


def scores(contender: Contender, folds: list[Fold], is_shaken: bool) -> dict[str, float]:
    """The losses over all the folds' test rows, and the time.

    If `is_shaken`, also the share of the first fold's answers that one training row changes.
    """
    start = time.process_time()
    answers = [contender(train, test) for train, test in folds]
    found = {"seconds": time.process_time() - start}
    actual = pd.concat([test["label"] for _, test in folds]).to_numpy()
    classes = pd.Index(pd.concat(folds[0])["label"].drop_duplicates().tolist())
    chances = np.vstack([each.reindex(columns=classes, fill_value=0.0) for each in answers])
    own = classes.get_indexer(actual)
    # Half a row stands in for none, which would leave no geometric mean.
    found["error"] = max((chances.argmax(axis=1) != own).sum(), 0.5) / len(own)
    own_chances = chances[np.arange(len(own)), own]
    found["log loss"] = -np.log(np.maximum(own_chances, LEAST_PROBABILITY)).mean()
    found["1 - AUC"] = 1 - roc_auc_score(own, chances[:, 1]) if len(classes) == 2 else np.nan
    if is_shaken:
        train, test = folds[0]
        before, after = answers[0], contender(train.iloc[1:], test)
        found["changed"] = (before.idxmax(axis=1) != after.idxmax(axis=1)).mean()
    return found


def remoteness(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """How far the first neighbours lie in standard units, over the least that is possible."""
    plain = kf.fit(train, "label", k=NEIGHBORS_READ, scale="standard")
    listed = fitted(train).neighbors(test).query(f"neighbor_rank <= {NEIGHBORS_READ}")
    units = plain.columns["per_unit"].dropna()
    queries, rows = test.loc[listed["query_id"]], train.loc[listed["neighbor_id"]]
    squares = np.zeros(len(listed))
    for name, unit in units.items():
        if pd.api.types.is_numeric_dtype(train[name]):
            ours, theirs = (each[name].fillna(train[name].median()) for each in (queries, rows))
            squares += ((ours.to_numpy(float) - theirs.to_numpy(float)) * unit) ** 2
        else:
            squares += queries[name].to_numpy(str) != rows[name].to_numpy(str)
    least = plain.neighbors(test).loc[
        lambda table: table["neighbor_rank"] <= listed["neighbor_rank"].max()
    ]
    return np.sqrt(squares).mean() / least["distance"].mean()


def compare(folds: list[Fold]) -> pd.DataFrame:
    """A row of scores for each contender."""
    is_sample = len(folds) > 1
    table = {
        name: scores(contender, folds, is_sample and name in ("knnframe", "boosting"))
        for name, contender in CONTENDERS.items()
    }
    if is_sample:
        table["knnframe"]["remoteness"] = remoteness(*folds[0])
    return pd.DataFrame(table).T


def table_row(name: str, table: pd.DataFrame) -> list[str]:
    ours, best = table.loc["knnframe"], table.loc[list(PEERS)].min()
    cells = [name, f"{ours['error']:.1%} / {best['error']:.1%}"]
    for loss in LOSSES[1:]:
        cells.append("" if np.isnan(ours[loss]) else f"{ours[loss]:.3f} / {best[loss]:.3f}")
    return [*cells, f"{ours['seconds'] / table.loc[list(PEERS), 'seconds'].sum():.2f}"]


def summarise(results: dict[str, pd.DataFrame]) -> None:
    tables = pd.concat(results).swaplevel()
    ours, peers = tables.loc["knnframe"], tables.loc[list(PEERS)].groupby(level=1)
    for loss in LOSSES:
        ratios = (ours[loss] / peers[loss].min()).dropna()
        mean, worst = geometric_mean(ratios), f"{ratios.max():.2f}, {ratios.idxmax()}"
        print(f"{loss}: {mean:.3f} of the best peer's (worst: {worst})")
    spent = geometric_mean(ours["seconds"] / peers["seconds"].sum())
    print(f"time: {spent:.2f} of the peers' together (longest: {ours['seconds'].max():.1f} s)")
    if "changed" in tables:
        theirs = tables.loc["boosting", "changed"].mean()
        print(f"one training row changes {ours['changed'].mean():.2%} (boosting: {theirs:.2%})")
        print(
            f"neighbours lie {geometric_mean(ours['remoteness']):.2f} times as far as the nearest"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suite", choices=["samples", "whole", "business"], default="samples")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        tables = suite(asked.suite, asked.folder, asked.seed)
        results = {name: compare(folds) for name, folds in tables}
    rows = [table_row(name, table) for name, table in results.items()]
    print(markdown_table(["table", *LOSSES, "time"], rows), end="\n\n")
    summarise(results)


if __name__ == "__main__":
    main()
