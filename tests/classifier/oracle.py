"""The rules of the vote, stated plainly, and small tables that are full of ties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from knnframe.search import TIE, Distance
from knnframe.settings import METRICS, SCALES, WEIGHTS
from tests.search.oracle import distances_from

ignore_notices = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


def vote(distances, labels, k, weights, ties, class_weights, kernel=None):
    """Give the winner, whether the vote was tied, each class's share and each row's."""
    kth = np.sort(distances)[k - 1]
    tied, nearer = np.abs(distances - kth) <= TIE * kth, kth - distances > TIE * kth
    left, distances = k - nearer.sum(), np.where(tied, kth, distances)
    votes = seats = nearer + tied * (left / tied.sum() if ties == "fair" else tied.cumsum() <= left)
    if weights == "distance":
        seats = seats * (distances == 0) if distances.min() == 0 else seats
        votes = seats / np.where(distances > 0, distances, 1)
    if kernel:
        width = max(np.sort(distances)[min(k, 20) - 1] + kernel.usual_distance, 1e-12) / 2
        votes = seats * np.exp(-kernel.rate * (distances - distances.min()) / width)
    votes = votes * class_weights[labels] / (votes @ class_weights[labels])
    shares = np.bincount(labels, votes, len(class_weights))
    if kernel:
        priors, rest = (
            np.bincount(labels, minlength=len(shares)) / len(labels),
            1 - kernel.prior_share,
        )
        votes, shares = rest * votes, rest * shares + kernel.prior_share * priors
    best = level = np.flatnonzero(shares >= shares.max() * (1 - TIE))
    if ties == "fair":
        mean = np.array([np.average(distances, weights=seats * (labels == c)) for c in best])
        best = sorted(best[mean <= mean.min() * (1 + TIE)], key=lambda c: -np.sum(labels == c))
    return best[0], len(level) > 1, shares, votes


def all_distances(train, queries, model, feature_weights):
    """(queries, rows). The scales that learn from labels are taken as the model prints them."""
    both, n = pd.concat([train, queries], ignore_index=True)[model.features], len(train)
    table, is_category = np.empty(both.shape), np.zeros(both.shape[1], bool)
    for at, (_, cells) in enumerate(both.items()):
        if getattr(cells.dtype, "ordered", False):
            cells = cells.cat.codes.where(cells.notna())
        if cells.dtype.kind == "O":
            table[:, at], is_category[at] = pd.factorize(cells)[0], True
        else:
            table[:, at] = cells.astype(float).fillna(cells[:n].astype(float).median())
    low, shifted = table[:n].min(axis=0), table[:n] - table[:n].min(axis=0)
    spread = {"standard": shifted.std(axis=0), "minmax": shifted.max(axis=0)}.get(model.scale, 1)
    factors = np.array([feature_weights.get(name, 1) for name in model.features], float)
    factors /= spread + (spread == 0)
    printed = is_category | (model.scale in ("relevance", "learned"))
    factors = np.where(printed, model.columns["per_unit"][model.features], factors)
    numbers = ~is_category
    if model.metric == "cosine" and model.scale != "none":
        centre = low if model.scale == "minmax" else low + shifted.mean(axis=0)
        table[:, numbers] = (table - centre)[:, numbers]
        table[np.abs(table) < 1e-14] = 0
    if model.linear_map is not None:
        table[:, numbers] -= table[0, numbers] * (model.metric != "cosine")
        table[:, numbers] = (table[:, numbers, None] * model.linear_map.to_numpy()).sum(axis=1)
        factors[numbers] = 1
    if model.metric == "cosine":
        spread_out = [
            (cells[:, None] == np.unique(cells) if category else cells[:, None]) * factor
            for cells, category, factor in zip(table.T, is_category, factors, strict=True)
        ]
        table = np.hstack(spread_out)
        factors, is_category = np.ones(table.shape[1]), np.zeros(table.shape[1], bool)
    distance = Distance(model.metric, factors, is_category)
    return np.array([distances_from(query, table[:n], distance) for query in table[n:]])


def expected(train, queries, model, settings):
    """For each query: `vote`'s four results, and the distances."""
    labels = pd.Index(model.classes).get_indexer(train["label"])
    given = settings.get("class_weights") or {}
    if given == "balanced":
        class_weights = 1 / np.bincount(labels)
    else:
        class_weights = np.array([given.get(name, 1.0) for name in model.classes])
    rule = model.k, model.weights, model.ties, class_weights, model._fitted.choice.kernel
    return [
        (*vote(distances, labels, *rule), distances)
        for distances in all_distances(train, queries, model, settings.get("feature_weights") or {})
    ]


def _with_gaps(rng, cells):
    return pd.Series(cells).mask((rng.random(len(cells)) < 0.2) & (np.arange(len(cells)) > 3))


COLUMNS = {
    "round": lambda rng, n: rng.normal(size=n) * 30,
    "tenths": lambda rng, n: rng.integers(-2, 3, n) / 10 + 0.1,
    "offset": lambda rng, n: 1_700_000_000 + rng.integers(0, 4, n),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "constant": lambda rng, n: np.full(n, 2.5),
    "gaps": lambda rng, n: _with_gaps(rng, rng.integers(0, 4, n)).astype("Int64"),
    "text": lambda rng, n: _with_gaps(rng, [*rng.choice(["p", "q", "r"], n - 1), "unseen"]),
    "ordered": lambda rng, n: _with_gaps(
        rng, pd.Categorical(rng.choice(["lo", "hi", "top"], n), ["lo", "mid", "hi", "top"], True)
    ),
}


#: A model does not print the nonlinear scale, so tests of their own check that one.
PRINTED_SCALES = tuple(scale for scale in SCALES if scale != "nonlinear")


def jobs(scales=PRINTED_SCALES, ties=("fair", "first"), weights=WEIGHTS):
    return st.builds(
        make_job, st.integers(0, 2**32), st.just(scales), st.just(ties), st.just(weights)
    )


def make_job(seed, scales, ties, weights=WEIGHTS):
    """Training rows, six queries of which the first copies a row, and settings."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(9, 25))
    names = ["count", *rng.choice(list(COLUMNS), rng.integers(0, 4), replace=False).tolist()]
    table = pd.DataFrame({"count": rng.integers(0, 4, n + 5)})
    table = table.assign(**{name: COLUMNS[name](rng, n + 5) for name in names[1:]})
    table["label"] = [*"aabbcc", *rng.choice(list("abc"), n - 1)]
    table.index = [f"r{at}" for at in range(n + 5)]
    choices = {
        "k": [1, 2, 3, 4, 5, "half"],
        "scale": scales,
        "metric": METRICS,
        "weights": weights,
        "ties": ties,
        "class_weights": [None, None, "balanced", {"a": 2, "c": 0.5}],
        "feature_weights": [None, None, {"count": 3}],
    }
    settings = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    return table[:n], table.iloc[[0, *range(n, n + 5)]], settings | {"features": names}
