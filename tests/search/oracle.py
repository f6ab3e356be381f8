"""The defined answer, stated plainly, and tables that are hard to get right."""

import math
from types import SimpleNamespace

import numpy as np

from knnframe.search import TIE, Distance, Index

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine"]


def distances_from(query, rows, distance):
    gaps = np.where(distance.categorical, query != rows, query - rows) * distance.factors
    if distance.metric == "manhattan":
        return np.abs(gaps).sum(axis=1)
    if distance.metric == "chebyshev":
        return np.abs(gaps).max(axis=1)
    if distance.metric == "euclidean":
        return np.array([math.hypot(*gap) for gap in gaps])
    zero = ~(rows * distance.factors).any(axis=1) | ~(query * distance.factors).any()
    return np.where(zero, 1, np.square(distance.gaps(query, rows)).sum(axis=1) / 2)


def assert_defined_answer(hoods, rows, tags, distance, queries, k, leave_out=None):
    assert hoods.rows.shape == hoods.distances.shape == (len(queries), k)
    assert (np.diff(hoods.extra_query) >= 0).all()
    for i, query in enumerate(queries):
        all_distances = distances_from(query, rows, distance)
        if leave_out is not None:
            all_distances[leave_out[i]] = np.inf
        kth = np.sort(all_distances)[k - 1]
        tied = np.flatnonzero(np.abs(all_distances - kth) <= TIE * kth)
        nearer = np.flatnonzero(kth - all_distances > TIE * kth)
        listed, measured, n = hoods.rows[i], hoods.distances[i], len(nearer)
        assert sorted(listed[:n]) == list(nearer)
        assert list(np.lexsort((listed[:n], measured[:n]))) == list(range(n))
        assert list(listed[n:]) == list(tied[: k - n])
        assert np.allclose([hoods.kth[i], *measured], [kth, *all_distances[listed]], 1e-12, 1e-300)
        own = hoods.extra_query == i
        extra = hoods.extra_row[own]
        assert len(set(extra)) == len(extra) and set(extra) <= set(tied[k - n :])
        assert np.allclose(hoods.extra_distance[own], all_distances[extra], 1e-12, 1e-300)
        assert sorted(np.repeat(tags[extra], hoods.extra_count[own])) == sorted(tags[tied[k - n :]])


def assert_same_bits(one, other, tags):
    for name in ("rows", "distances", "kth"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    np.testing.assert_array_equal(_tied_rows(one, tags), _tied_rows(other, tags))


def _tied_rows(hoods, tags):
    fields = hoods.extra_query, tags[hoods.extra_row], hoods.extra_distance
    rows = np.repeat(fields, hoods.extra_count, axis=1)
    return rows[:, np.lexsort(rows)]


def index_on(engine, rows, distance, tags):
    """Give an index that has no choice of engine."""
    index = Index(rows, distance, tags)
    index._engines = SimpleNamespace(choose=lambda *_: engine)
    return index


def _outliers(rng, shape):
    return rng.normal(size=shape) * rng.choice([1, 1e7, 1e16, 1e200], (shape[0], 1), p=_RARELY)


_RARELY = [0.91, 0.03, 0.03, 0.03]
KINDS = {
    "round": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_cauchy(size=shape),
    "integers": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "tenths": lambda rng, shape: rng.integers(-3, 4, shape) / 10 + 0.1,
    "duplicates": lambda rng, shape: rng.normal(size=(7, shape[1]))[rng.integers(0, 7, shape[0])],
    "sparse": lambda rng, shape: (rng.random(shape) < 1 / (shape[1] + 1)).astype(float),
    "offset": lambda rng, shape: 1.7e9 + rng.integers(0, 30, shape),
    "islands": lambda rng, shape: rng.normal(size=shape) + 3e6 * rng.integers(0, 3, (shape[0], 1)),
    "outliers": _outliers,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-200,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e200,
    "specks": lambda rng, shape: rng.normal(size=shape) * rng.choice([1, 1e-200], (shape[0], 1)),
    "constant": lambda rng, shape: np.full(shape, 2.5),
}


def make_case(seed, kind, metric, n, m, d, weighted=False, mixed=False):
    """Give rows, tags, a distance and queries, the first of which copies a row."""
    rng = np.random.default_rng(seed)
    table = KINDS[kind](rng, (n + m, d))
    categorical = (rng.random(d) < 0.4) & mixed & (metric != "cosine")
    table[:, categorical] = rng.integers(0, rng.choice([2, 5, 50_000]), (n + m, categorical.sum()))
    table[-1, categorical] = -1
    table[n] = table[0]
    factors = rng.choice([0, 0.1, 1, 1 / 3, 7], d) if weighted else np.ones(d)
    tags = rng.integers(0, 3, n).astype(np.int32)
    return table[:n], tags, Distance(metric, factors, categorical), table[n:]
