"""Projections rule rows out, and never a neighbour."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knnframe.search import Distance, load_kernels
from knnframe.search.approximation import fit_approximation
from knnframe.search.brute import Dense
from knnframe.search.compiled import projection
from knnframe.search.compiled.engine import Tiled
from knnframe.search.distance import Space
from knnframe.search.neighborhoods import ORDERED, Ignored
from tests.search.oracle import KINDS, assert_same_bits, index_on, make_case


@pytest.fixture(autouse=True, scope="module")
def small_tables_too():
    load_kernels()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "FEWEST_ROWS", 2)
        patch.setattr(projection, "FEWEST_COLUMNS", 80)
        yield


def clusters(seed, n, d, axes=10):
    """Rows that spread along a few slanted axes, where boxes on the columns rule out little."""
    rng = np.random.default_rng(seed)
    slants = np.linalg.qr(rng.normal(size=(d, axes)))[0].T
    return rng.normal(size=(20, axes))[rng.integers(0, 20, n)] * 9 @ slants + rng.normal(
        size=(n, d)
    )


def space_of(rows):
    return Space(rows, Distance("euclidean", np.ones(rows.shape[1]), np.zeros(rows.shape[1], bool)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), metric=st.sampled_from(["euclidean", "cosine"]))
def test_any_rows_give_the_bits_of_measuring_them_all(kind, seed, metric):
    rows, tags, distance, queries = make_case(seed, kind, metric, 700, 12, 83)
    space = Space(rows, distance)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "_LEAST_RULED_OUT", 0)
        engines = Dense(space, tags), Tiled(space, tags, 4, threads=2, kind=Tiled.kinds(space)[0])
    found = (index_on(each, rows, distance, tags).search(queries, 4) for each in engines)
    assert_same_bits(*found, tags)


@pytest.mark.parametrize("k", [1, 10, 150])
@pytest.mark.parametrize("ignoring", ["nothing", "row", "tag"])
@pytest.mark.parametrize("noise", [1, 0])
def test_clusters_lose_no_neighbour_even_where_projections_are_exact(k, ignoring, noise):
    rows = clusters(k, 3000, 96)
    if not noise:
        rows = rows[:, :20] @ np.linalg.qr(clusters(0, 96, 96)[:, :20])[0].T
    rows[0] *= 1e200
    tags, own = (np.arange(3000) % 3).astype(np.int32), np.arange(60)
    ignored = Ignored(own if ignoring == "row" else None, tags[own] if ignoring == "tag" else None)
    tiled = Tiled(space_of(rows), tags, k, threads=2)
    assert tiled._projection is not None
    found = (
        each.search(rows[own], k, ignored, ORDERED) for each in (Dense(tiled.space, tags), tiled)
    )
    assert_same_bits(*found, tags)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_projecting_never_lengthens_a_distance_and_keeps_most_of_these(unit):
    rows = clusters(0, 1000, 96)
    rows = (rows[:, :20] @ clusters(1, 20, 96) + 1e6) * unit
    fitted = fit_approximation(space_of(rows))
    projected = projection.fit_projection(rows, fitted).apply(rows)
    gaps = np.diff(projected, axis=0), np.diff(rows, axis=0) * fitted.scales
    ratios = np.divide(*(np.linalg.norm(each, axis=1) for each in gaps))
    assert 0.9 < ratios.min() <= ratios.max() < 1 + 1e-12


def test_projections_spare_most_of_the_sweep(monkeypatch):
    rows, tags = clusters(0, 8000, 256), np.zeros(7900, np.int32)
    queries, space = rows[:100], space_of(rows[100:])
    projected = Tiled(space, tags, 5, threads=1).effort(queries, 5)
    monkeypatch.setattr(projection, "FEWEST_ROWS", 10**9)
    assert projected.swept < 0.3 * Tiled(space, tags, 5, threads=1).effort(queries, 5).swept


def test_rows_that_spread_alike_in_all_directions_are_not_projected():
    rows = np.random.default_rng(0).normal(size=(2000, 200))
    assert Tiled(space_of(rows), np.zeros(2000, np.int32), 5, threads=1)._projection is None
