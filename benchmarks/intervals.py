"""How often the 95% interval holds the final model's true error rate, in a seeded simulation.

python -m benchmarks.intervals [--trials 400] [--seed 0]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import knnframe as kf

#: Rows, columns, rows for each group, the gap between the classes, k and folds.
CASES = [
    (200, 5, 1, 0.0, 1, 5),
    (200, 5, 1, 0.0, 15, 5),
    (300, 2, 1, 0.0, 5, 10),
    (100, 3, 1, 1.5, 5, 5),
    (300, 5, 1, 1.5, 1, 10),
    (300, 10, 1, 2.0, 5, 5),
    (500, 3, 1, 2.0, 25, 5),
    (300, 4, 1, 3.5, 7, 2),
    (200, 4, 1, 1.0, 9, "loo"),
    (300, 4, 5, 0.0, 5, 5),
    (300, 4, 10, 1.5, 5, 5),
    (400, 4, 4, 2.5, 15, 10),
]
FRESH_ROWS = 4000


def draw(random: np.random.Generator, n: int, width: int, size: int, gap: float) -> pd.DataFrame:
    """Two classes. The rows of a group share their class and most of their values."""
    group = np.arange(n) // size
    labels = random.integers(2, size=n)[group]
    points = random.normal(size=(n, width))[group] + random.normal(size=(n, width)) * 0.3
    points[:, 0] += gap * labels
    return pd.DataFrame(points).add_prefix("x").assign(label=labels, unit=group)


def coverage(case: tuple, trials: int, seed: int) -> float:
    """The share of trials whose interval holds the error on fresh rows."""
    (n, width, size, gap, k, folds), random = case, np.random.default_rng(seed)
    options = {"group": "unit"} if size > 1 else {"exclude": "unit"}
    held = 0
    for _ in range(trials):
        train = draw(random, n, width, size, gap)
        result = kf.evaluate(train, label="label", k=k, scale="none", folds=folds, **options)
        fresh = draw(random, FRESH_ROWS, width, 1, gap)
        truth = (result.model.predict(fresh) != fresh["label"]).mean() if gap else 0.5
        held += result.error_interval[0] <= truth <= result.error_interval[1]
    return held / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", kf.KnnframeWarning)
    print("| rows | columns | group size | gap | k | folds | coverage |\n" + "|---" * 7 + "|")
    for case in CASES:
        print("|", *(f"{x} |" for x in case), f"{coverage(case, given.trials, given.seed):.1%} |")


if __name__ == "__main__":
    main()
