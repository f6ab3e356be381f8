"""Flip labels at random, and see which `audit` finds: `python -m benchmarks.audit FOLDER`.

FOLDER holds optdigits.tra and pendigits.tra. cleanlab gets the very votes that the audit reads.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues

import knnframe as kf
from benchmarks.timing import markdown_table
from knnframe.evaluation import Audit
from knnframe.features import read_training
from knnframe.settings import Settings

TABLES = ("optdigits.tra", "pendigits.tra")


def flipped(codes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Give this share of the rows another class, any with the same chance."""
    random, n_classes, codes = np.random.default_rng(seed), codes.max() + 1, codes.copy()
    rows = random.choice(len(codes), round(share * len(codes)), replace=False)
    codes[rows] = (codes[rows] + random.integers(1, n_classes, len(rows))) % n_classes
    return codes


def trial(table: pd.DataFrame, share: float, seed: int) -> dict[str, float]:
    """Audit with no settings. The table's last column is its label."""
    true = pd.factorize(table.iloc[:, -1], sort=True)[0]
    noisy = flipped(true, share, seed)
    train = table.iloc[:, :-1].assign(label=noisy)
    audit = Audit(read_training(train, "label", Settings()), Settings())
    votes = audit.batch.probabilities.to_numpy()
    lists = {
        "audit": audit.suspects.index.to_numpy(),
        "cleanlab": np.flatnonzero(find_label_issues(noisy, votes, n_jobs=1)),
    }
    is_flip, scores = noisy != true, {}
    for name, rows in lists.items():
        scores[f"{name}: flips found"] = is_flip[rows].sum() / is_flip.sum()
        scores[f"{name}: listed rows that are flips"] = is_flip[rows].mean()
    found = audit.suspects[is_flip[lists["audit"]]]
    return scores | {
        "audit: flips given their true label": np.mean(found["suggested"] == true[found.index])
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES, help="files with the label last")
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--seeds", type=int, default=5)
    asked = parser.parse_args()
    warnings.simplefilter("ignore", kf.KnnframeWarning)
    cells = {}
    for name in asked.tables:
        table = kf.load(asked.folder / name)
        trials = pd.DataFrame(trial(table, asked.share, seed) for seed in range(asked.seeds))
        cells[name] = trials.apply(lambda s: f"{s.mean():.1%} (worst {s.min():.1%})")
    print(markdown_table(["", *cells], pd.DataFrame(cells).itertuples()))


if __name__ == "__main__":
    main()
