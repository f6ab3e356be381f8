"""Every engine gives the oracle's answer, and the same bits as every other."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knnframe.search import Distance, load_kernels
from knnframe.search.brute import Dense, Filtered
from knnframe.search.compiled.duplicates import _link
from knnframe.search.compiled.engine import CompiledDense, Tiled
from knnframe.search.compiled.packing import _fill
from knnframe.search.compiled.refine import _refine
from knnframe.search.compiled.tiles import HAS_INT8, INT8, INT16, MINIMA
from knnframe.search.compiled.walk import walk
from knnframe.search.distance import Space
from knnframe.search.neighborhoods import COUNTS, ORDERED, TIE, UNORDERED, Ignored
from tests.search.oracle import (
    KINDS,
    METRICS,
    assert_defined_answer,
    assert_same_bits,
    index_on,
    make_case,
)

INTEGER_TILES = [INT8, INT16] if HAS_INT8 else [INT16]
TILES_BY_METRIC = [*((kind, "euclidean") for kind in INTEGER_TILES), (MINIMA, "manhattan")]
seeds = st.integers(0, 2**32)


@pytest.fixture(autouse=True, scope="module")
def kernels():
    load_kernels()
    yield
    # Another variety of argument would compile again, in the middle of someone's job.
    assert [len(kernel.varieties) for kernel in (walk, _refine, _fill, _link)] == [1] * 4


def engines(rows, tags, distance, k):
    space = Space(rows, distance)
    yield from (engine(space, tags) for engine in (Dense, Filtered, CompiledDense))
    yield from (Tiled(space, tags, k, threads=2, kind=kind) for kind in Tiled.kinds(space, 0))


def assert_all_agree(rows, tags, distance, queries, k, leave_out=None, checked=None):
    first, *others = (
        index_on(engine, rows, distance, tags).search(queries, k, leave_out=leave_out, threads=2)
        for engine in engines(rows, tags, distance, k)
    )
    some = np.arange(len(queries))[:checked]
    left_out = None if leave_out is None else leave_out[some]
    assert_defined_answer(first.take(some), rows, tags, distance, queries[some], k, left_out)
    for other in others:
        assert_same_bits(first, other, tags)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=16)
@given(
    seed=seeds,
    metric=st.sampled_from(["euclidean", *METRICS]),
    n=st.sampled_from([2, 9, 33, 150, 700]),
    d=st.sampled_from([1, 2, 3, 5, 8, 9, 16, 21, 70]),
    k=st.sampled_from([1, 2, 5, 16, 17, 60, 140, 699]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_small_tables(kind, seed, metric, n, d, k, flags):
    weighted, mixed, leaves_one_out = flags
    rows, tags, distance, queries = make_case(seed, kind, metric, n, 11, d, weighted, mixed)
    leave_out = np.arange(min(n, 11)) if leaves_one_out else None
    queries = rows[leave_out] if leaves_one_out else queries
    assert_all_agree(rows, tags, distance, queries, min(k, n - 1), leave_out)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", METRICS)
def test_deep_trees_and_many_batches(kind, metric):
    seed = [list(KINDS).index(kind), METRICS.index(metric)]
    rng = np.random.default_rng(seed)
    d, k, mixed = rng.choice([2, 4, 13]), rng.choice([1, 7, 40, 140]), rng.random() < 0.3
    rows, tags, distance, queries = make_case(seed, kind, metric, 2500, 150, d, mixed=mixed)
    leave_out = rng.permutation(2500)[:150] if rng.random() < 0.5 else None
    queries = queries if leave_out is None else rows[leave_out]
    assert_all_agree(rows, tags, distance, queries, int(k), leave_out, checked=3)


@settings(max_examples=60)
@given(
    seed=seeds,
    kind=st.sampled_from(list(KINDS)),
    metric=st.sampled_from(METRICS),
    shape=st.sampled_from([(40, 2), (3000, 1), (3000, 2), (1500, 14)]),
    k=st.sampled_from([1, 5, 25]),
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_barring_a_tag_is_searching_the_other_rows(seed, kind, metric, shape, k, flags):
    (n, d), (in_regions, leaves_one_out) = shape, flags
    rows, tags, distance, _ = make_case(seed, kind, metric, n, 1, d)
    if in_regions:
        tags = (rows[:, 0].argsort().argsort() * 3 // n).astype(np.int32)
    k, barred = min(k, n - np.bincount(tags).max() - 1), np.append(tags[:8], [0, 1, 2])
    queries, own = rows[:11], np.arange(11) if leaves_one_out else None
    for engine in engines(rows, tags, distance, k):
        hoods = engine.search(engine.space.locate(queries), k, Ignored(own, barred), ORDERED)
        for at, tag in enumerate(barred):
            others = np.flatnonzero((tags != tag) & ((np.arange(n) != at) | (own is None)))
            rest = rows[others], distance, tags[others]
            plain = Dense(Space(*rest[:2]), rest[2])
            wanted = index_on(plain, *rest).search(queries[[at]], k)
            wanted = wanted._replace(rows=others[wanted.rows], extra_row=others[wanted.extra_row])
            np.testing.assert_array_equal(hoods.rows[at], wanted.rows[0])
            np.testing.assert_allclose(hoods.distances[at], wanted.distances[0], 1e-14)
            assert hoods.take([at]).extra_count.sum() == wanted.extra_count.sum()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [301, 600])
def test_half_the_rows_and_all_of_them(metric, k):
    assert_all_agree(*make_case(1, "tenths", metric, 600, 5, 4), k)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [2, 20])
def test_a_k_whose_bounds_pile_up_in_any_order(kind, d):
    assert_all_agree(*make_case(d, kind, "euclidean", 3000, 12, d), 150, checked=3)


def test_a_pile_of_bounds_ends_with_few_stray_candidates():
    rows, tags, distance, queries = make_case(1, "round", "euclidean", 20_000, 50, 6)
    effort = Tiled(Space(rows, distance), tags, 200, threads=1).effort(queries, 200)
    assert effort.measured < 202 * len(queries)


@pytest.mark.parametrize("d", [1, 7, 40])
def test_a_large_offset_costs_no_digit(d):
    rows = np.full((2, d), 1.7e9)
    rows[1, 0] += 3
    query, tags = rows[:1] + 2 * (np.arange(d) == 0), np.arange(2)
    for engine in engines(rows, tags, euclidean(d), 1):
        hoods = engine.search(query, 1, Ignored(), ORDERED)
        assert (hoods.rows.item(), hoods.distances.item()) == (1, 1)


def test_a_query_far_beyond_the_rows():
    rows, tags, distance, queries = make_case(2, "round", "euclidean", 900, 6, 20)
    assert_all_agree(rows, tags, distance, queries * np.logspace(3, 300, 6)[:, None], 4)


@settings(max_examples=15)
@given(seed=seeds, kind=st.sampled_from(list(KINDS)), k=st.sampled_from([1, 6, 150]))
def test_an_unordered_search_lists_the_same_rows(seed, kind, k):
    rows, tags, distance, queries = make_case(seed, kind, "euclidean", 300, 8, 5)
    for engine in engines(rows, tags, distance, k):
        loose, ordered = (
            engine.search(queries, k, Ignored(), flag) for flag in (UNORDERED, ORDERED)
        )
        assert_same_bits(by_row(loose), by_row(ordered), tags)


@settings(max_examples=60)
@given(seeds, st.sampled_from(list(KINDS)), st.sampled_from([1, 4, 30]), st.booleans())
def test_a_search_for_counts_gives_the_same_heads_and_measures_level_votes(seed, kind, k, loo):
    rows, tags, distance, queries = make_case(seed, kind, "euclidean", 300, 20, 3)
    queries, leave_out = (rows[:20], np.arange(20)) if loo else (queries, None)
    for engine in engines(rows, tags, distance, k):
        rough, exact = (
            engine.search(queries, k, Ignored(leave_out), each) for each in (COUNTS, ORDERED)
        )
        votes = fair_votes(exact, tags)
        np.testing.assert_allclose(fair_votes(rough, tags), votes)
        level = np.isclose(votes, votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
        np.testing.assert_array_equal(rough.kth[level], exact.kth[level])
        np.testing.assert_allclose(*(np.sort(h.distances[level]) for h in (rough, exact)), 3 * TIE)


def fair_votes(hoods, tags):
    heads = tags[hoods.rows][..., None] == np.arange(3)
    is_tied = (hoods.distances >= hoods.kth[:, None] * (1 - TIE))[..., None]
    nearer, tied = (heads & ~is_tied).sum(axis=1), (heads & is_tied).sum(axis=1)
    np.add.at(tied, (hoods.extra_query, tags[hoods.extra_row]), hoods.extra_count)
    return nearer + tied * is_tied.sum(axis=1) / tied.sum(axis=1, keepdims=True)


def by_row(hoods):
    order = hoods.rows.argsort(axis=1)
    rows, distances = (np.take_along_axis(field, order, axis=1) for field in hoods[:2])
    return hoods._replace(rows=rows, distances=distances)


def euclidean(d):
    return Distance("euclidean", np.ones(d), np.zeros(d, bool))


@pytest.mark.parametrize(("kind", "metric"), TILES_BY_METRIC)
def test_one_outlier_neither_blunts_the_integer_filter_nor_loses_a_neighbour(kind, metric):
    rows, tags, distance, queries = make_case(3, "round", metric, 4000, 20, 32)
    rows[0] *= 1e12
    engine = Tiled(Space(rows, distance), tags, 5, threads=1, kind=kind)
    assert_defined_answer(
        engine.search(queries, 5, Ignored(), ORDERED), rows, tags, distance, queries, 5
    )
    assert engine.effort(queries, 5).measured < 20 * len(queries)


@pytest.mark.skipif(not HAS_INT8, reason="needs int8 tiles")
@pytest.mark.parametrize("d", [3, 127, 128, 129, 260, 1100])
@pytest.mark.parametrize("pattern", [[1], [1, -1], [1, 1, 0, 0], [0, 0, -1, -1], [1, 1, *[0] * 30]])
def test_int8_sums_do_not_overflow_on_rows_of_equal_and_parallel_values(d, pattern):
    rng = np.random.default_rng(d)
    rows = np.resize(pattern, d) * rng.choice([-1.0, 0, 1], (300, 1)) + rng.normal(
        0, 1e-3, (300, d)
    )
    tags, space = np.zeros(300, np.int32), Space(rows, euclidean(d))
    engines = Dense(space, tags), Tiled(space, tags, 3, threads=1, kind=INT8)
    assert_same_bits(*(each.search(rows[:12], 3, Ignored(), ORDERED) for each in engines), tags)


def test_the_boxes_of_other_tags_spare_a_barred_search_much_of_the_border():
    rows, _, distance, queries = make_case(1, "round", "euclidean", 60_000, 1000, 3)
    tags, queries = (rows[:, 0] > 0.3).astype(np.int32), queries[queries[:, 0] < -0.5]
    engine = Tiled(Space(rows, distance), tags, 5, threads=1)
    arguments = queries, 5, Ignored(tag=np.zeros(len(queries))), ORDERED
    found, tight = engine._search(*arguments)
    engine._barring.boxes[:] = engine.tree.boxes[:, None]
    wanted, loose = engine._search(*arguments)
    assert_same_bits(found, wanted, tags)
    assert tight.swept < 0.8 * loose.swept


def test_rows_that_a_shared_step_clips_are_still_found():
    rows, tags, distance, queries = make_case(8, "round", "manhattan", 4000, 20, 32)
    rows[1:40, 3] += 500
    queries[:, 3] += np.linspace(0, 600, 20)
    engine = Tiled(Space(rows, distance), tags, 5, threads=1, kind=MINIMA)
    assert engine.tree.quantizer.shared_step * 2**15 < 500 * engine.tree.quantizer.scales[3]
    hoods = engine.search(queries, 5, Ignored(), ORDERED)
    assert_defined_answer(hoods, rows, tags, distance, queries, 5)


@pytest.mark.skipif(not HAS_INT8, reason="only int8 tiles are rescored")
def test_rescoring_spares_the_measure_nearly_all_stray_candidates():
    rows, tags, distance, queries = make_case(9, "round", "euclidean", 4000, 20, 300)
    effort = Tiled(Space(rows, distance), tags, 10, threads=1, kind=INT8).effort(queries, 10)
    assert effort.rescored > 20 * len(queries) and effort.measured < 11 * len(queries)


@pytest.mark.parametrize(("kind", "metric"), TILES_BY_METRIC)
def test_no_candidate_is_dropped_when_the_integer_filter_lets_all_through(kind, metric):
    rows, tags, distance, queries = make_case(4, "round", metric, 6000, 100, 16)
    rows[:, 0] += 1e7 * (np.arange(6000) % 3 - 1)
    queries[:, 0] += 1e7
    engine = Tiled(Space(rows, distance), tags, 3, threads=1, kind=kind)
    assert engine.effort(queries[:10], 3).measured > 10 * 1900
    hoods = index_on(engine, rows, distance, tags).search(queries, 3, threads=1)
    assert_defined_answer(hoods.take(np.arange(8)), rows, tags, distance, queries[:8], 3)


def test_precision_is_chosen_by_how_much_it_rules_out():
    rows, tags, distance, _ = make_case(5, "round", "euclidean", 6000, 1, 64)
    assert Tiled(Space(rows, distance), tags, 3, threads=1).tree.quantizer.kind in INTEGER_TILES
    rows[:, 0] += 1e7 * (np.arange(6000) % 3 - 1)
    assert Tiled(Space(rows, distance), tags, 3, threads=1).tree.quantizer.kind not in INTEGER_TILES


def test_approximations_with_a_dominant_column_are_rotated_and_lose_no_neighbour():
    rows, tags, distance, queries = make_case(7, "round", "euclidean", 2000, 20, 128)
    rows[:, 5] *= 100
    engine = Tiled(Space(rows, distance), tags, 5, threads=1, kind=INTEGER_TILES[0])
    assert engine.tree.quantizer.rotated
    assert_defined_answer(
        engine.search(queries, 5, Ignored(), ORDERED), rows, tags, distance, queries, 5
    )


def test_copies_are_held_and_listed_once():
    rows, tags, distance, queries = make_case(6, "duplicates", "euclidean", 20_000, 4, 3)
    engine = Tiled(Space(rows, distance), tags, 5, threads=1)
    hoods = engine.search(queries, 5, Ignored(), ORDERED)
    assert len(engine.tree.order) == 7 * 3
    assert len(hoods.extra_row) == 4 * 3
    assert_defined_answer(hoods, rows, tags, distance, queries, 5)


def test_one_common_row_among_distinct_ones_is_held_once():
    rows, tags, distance, _ = make_case(6, "round", "euclidean", 20_000, 1, 3)
    rows[::15], tags[::15] = 0, 0
    engine = Tiled(Space(rows, distance), tags, 5, threads=1)
    assert len(engine.tree.order) == len(rows) - len(rows[::15]) + 1
