"""Write a model file of the current format, and its answers, for later releases to open.

    python -m tests.classifier.stored.generate

Run it once for each new version of the format. The files of a released version never change.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import knnframe as kf
from knnframe.classifier.model_file import FORMAT_VERSION

FOLDER = Path(__file__).parent
SETTINGS = {
    "features": ["size", "price", "is_new", "colour", "grade", "wait", "born", "at", "says", "v"],
    "place": ("lat", "lon"),
    "id": "code",
    "keep": "note",
}


def every_kind(n_rows, seed):
    """A table with every kind of column, gaps in most, and a row without a label."""
    random = np.random.default_rng(seed)
    kind, trees = np.arange(n_rows) % 3, np.array(["ash", "elm", "oak"])
    noisy = (kind + (random.random(n_rows) < 0.3)) % 3
    table = pd.DataFrame(
        {
            "code": [f"{seed}-{at:03}" for at in range(n_rows)],
            "size": (kind + random.normal(size=n_rows)).round(2),
            "price": [f"{each:.1f} kg" for each in 5 + kind + random.random(n_rows) * 3],
            "is_new": random.random(n_rows) < 0.5,
            "colour": np.array(["red", "green", "蓝"])[noisy],
            "grade": pd.Categorical.from_codes(noisy[::-1], ["low", "mid", "high"], ordered=True),
            "wait": pd.to_timedelta(random.integers(100, size=n_rows), unit="h"),
            "born": pd.Timestamp("2020-01-01") + pd.to_timedelta(kind * 90 + noisy * 7, unit="D"),
            "at": [f"{6 * each + 3}:{random.integers(60):02}" for each in noisy],
            "says": [f"{trees[each]} leaf, {at} of them" for at, each in enumerate(noisy)],
            "v": list((random.normal(size=(n_rows, 3)) + kind[:, None]).astype(np.float32)),
            "lat": (50 + kind + random.normal(size=n_rows)).round(3),
            "lon": random.uniform(-5, 5, n_rows).round(3),
            "note": [f"note {at}" for at in range(n_rows)],
            "kind": trees[kind],
        }
    )
    for at, name in enumerate(["size", "price", "colour", "grade", "wait", "born", "kind", "v"]):
        table.loc[at, name] = None
    return table


def main():
    queries = every_kind(12, seed=2).drop(columns="kind")
    queries.to_parquet(FOLDER / f"{FORMAT_VERSION}-queries.parquet")
    for scale, weights in [("learned", "distance"), ("nonlinear", "kernel")]:
        model = kf.fit(every_kind(45, seed=1), "kind", scale=scale, weights=weights, **SETTINGS)
        model.save(FOLDER / f"{FORMAT_VERSION}-{scale}.parquet", overwrite=True)
        answers = model.probabilities(queries).assign(
            nearest=model.neighbors(queries).groupby("query_id")["distance"].min().to_numpy()
        )
        answers.to_csv(FOLDER / f"{FORMAT_VERSION}-{scale}.csv", index=False)


if __name__ == "__main__":
    main()
