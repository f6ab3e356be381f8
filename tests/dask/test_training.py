"""Partitioned rows have the roles, statistics, samples and choices of the same rows in a frame."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import knnframe as kf
from knnframe.classifier import choosing
from knnframe.dask import medians, reading, searching
from tests.dask.tables import SETTINGS, UNEVEN, assert_same, cut, mixed, without_case_tables

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning"),
]
TRAIN, QUERIES = mixed(240, 1), mixed(40, 2)


def both(table, edges, **given):
    found = kf.fit(cut(table, edges), "kind", **given)
    assert found._fitted.training.npartitions <= len(edges) + 1
    return found, kf.fit(table, "kind", **given)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    edges=st.lists(st.integers(0, 60), max_size=5).map(sorted),
    chosen=st.fixed_dictionaries(
        {
            "k": st.sampled_from([1, 2, 6, "half", 60]),
            "scale": st.sampled_from(["none", "standard", "minmax"]),
            "metric": st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine"]),
            "weights": st.sampled_from(["uniform", "distance"]),
            "ties": st.sampled_from(["fair", "first"]),
            "class_weights": st.sampled_from([None, "balanced"]),
            "min_vote_share": st.sampled_from([None, 0.5]),
        }
    ),
)
def test_any_partitioning_gives_the_answers_of_one_process(edges, chosen):
    found, expected = both(TRAIN[:60], edges, **chosen)
    assert_same(found.classify(QUERIES), expected.classify(QUERIES))
    assert_same(found.neighbors(QUERIES), expected.neighbors(QUERIES))


@pytest.mark.parametrize(
    "given",
    [{}, {"k": 5, "scale": "relevance"}, {"k": 5, "scale": "learned"}, {"scale": "nonlinear"}],
)
def test_choices_and_learned_scales_are_those_of_one_process(given):
    found, expected = both(TRAIN, (0, 100, 103), **given)
    assert repr(found) == repr(expected)
    assert_same(found.probabilities(QUERIES), expected.probabilities(QUERIES))


@pytest.mark.parametrize("shard_bytes", [3000, 10**6])
@pytest.mark.parametrize("method", ["classify", "probabilities", "neighbors", "explain"])
def test_small_partitions_are_searched_together(method, shard_bytes, monkeypatch):
    monkeypatch.setattr(reading, "SHARD_BYTES", shard_bytes)
    found, expected = both(TRAIN, UNEVEN, **SETTINGS)
    assert len(found._fitted.training.shards) < found._fitted.training.npartitions
    assert_same(getattr(found, method)(QUERIES), getattr(expected, method)(QUERIES))
    assert_same(found.predict(cut(QUERIES, (9,))).compute(), expected.predict(QUERIES))


@pytest.mark.parametrize("method", ["predict", "neighbors", "explain"])
def test_a_stream_of_tables_is_answered_as_in_one_process(method):
    found, expected = (
        pd.concat(getattr(model, method)(iter([QUERIES, QUERIES[:9]])))
        for model in both(TRAIN, UNEVEN, **SETTINGS)
    )
    assert_same(found, expected)


@pytest.mark.parametrize("k", [1, 2, 9])
def test_queries_with_ties_without_and_with_near_ties_are_merged_alike(k):
    random = np.random.default_rng(k)
    sizes = random.normal(size=200)
    sizes = random.permutation([*sizes, *sizes[:20], *(sizes[20:40] * (1 + 1e-12))])
    table = pd.DataFrame({"size": sizes, "kind": random.integers(3, size=240)})
    found, expected = both(table, UNEVEN, k=k, scale="none")
    queries = pd.DataFrame({"size": random.normal(size=200)})
    listed = expected.neighbors(queries, all_ties=True)
    assert 0.05 < (listed.groupby("query_id")["n_tied"].max() > 1).mean() < 0.6
    assert_same(found.neighbors(queries, all_ties=True), listed)


def test_a_table_larger_than_the_sample_chooses_as_one_process_does(monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_CELLS_FOR_K", 400)
    monkeypatch.setattr(choosing, "_MOST_ROWS", 100)
    found, expected = both(TRAIN, UNEVEN)
    assert "on 100 rows" in found.choice
    assert repr(found) == repr(expected)


def test_a_sample_is_that_of_one_process_though_copies_lie_in_several_partitions():
    found, expected = (model._fitted.training for model in both(TRAIN, UNEVEN, **SETTINGS))
    assert expected.is_repeated.mean() > 0.3
    rows = found.sample(50)
    assert rows.tolist() == expected.sample(50).tolist()
    for field in ("values", "labels", "keys"):
        np.testing.assert_array_equal(*(getattr(t.take(rows), field) for t in (found, expected)))


@pytest.mark.parametrize("n", [999, 1000])
def test_medians_are_exact(n, monkeypatch):
    monkeypatch.setattr(medians, "_RUNS_A_COLUMN", (4, 4))
    random = np.random.default_rng(n)
    numbers = {
        "wild": random.standard_cauchy(n),
        "sorted": np.sort(random.normal(size=n)) + 1e9,
        "steps": np.arange(n) // 500 / 2,
        "gaps": np.where(random.random(n) < 0.6, np.nan, random.integers(9, size=n)),
    }
    table = pd.DataFrame(numbers).assign(kind=np.arange(n) % 2)
    training = kf.fit(cut(table, (3, 500, 700)), "kind", **SETTINGS)._fitted.training
    assert [training.median(at) for at in range(4)] == list(map(np.nanmedian, numbers.values()))


def test_what_the_sample_of_roles_misses_is_still_found(monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_CELLS", 1)
    monkeypatch.setattr(reading, "LEAST_SAMPLE", 60)
    table = mixed(3000, 3).reset_index(drop=True).assign(sparse=np.nan, counter=np.arange(3000))
    table.loc[2999, ["kind", "colour", "sparse"]] = ["yew", "blue", 2.5]
    table.loc[:40, "kind"] = None
    found, expected = both(table, (20, 1500), **SETTINGS)
    assert (found.classes[-1], found.features[-1]) == ("yew", "sparse")
    assert found.notices == expected.notices
    assert_same(found.columns, expected.columns)
    assert_same(found.neighbors(table.tail(3)), expected.neighbors(table.tail(3)))


def test_partitions_may_each_have_their_own_categories():
    def own(part):
        return part.astype({"colour": "category", "kind": "category"})

    table = TRAIN.sort_values(["kind", "colour"])
    model = kf.fit(cut(table, (30, 100, 200)).map_partitions(own), "kind", **SETTINGS)
    assert_same(
        model.probabilities(QUERIES), kf.fit(table, "kind", **SETTINGS).probabilities(QUERIES)
    )


def test_the_label_is_guessed_and_said():
    table = TRAIN.rename(columns={"kind": "target"})
    with pytest.warns(kf.KnnframeWarning, match='Took "target" as the label'):
        assert kf.fit(cut(table, UNEVEN), **SETTINGS).label == "target"


def test_ids_that_repeat_across_partitions_add_the_positions():
    found, expected = both(TRAIN.set_axis(np.arange(240) % 120), (120,), **SETTINGS)
    assert "neighbor_row" in found.neighbors(QUERIES)
    assert_same(found.neighbors(QUERIES), expected.neighbors(QUERIES))


@pytest.mark.parametrize("method", ["classify", "neighbors", "explain"])
def test_queries_in_several_blocks_keep_their_order_and_their_positions(method, monkeypatch):
    monkeypatch.setattr(searching, "_NEIGHBORS_A_BLOCK", 7 * 15)
    queries = QUERIES.set_axis(np.arange(40) % 20)
    assert_same(*(getattr(m, method)(queries) for m in both(TRAIN, (90,), **SETTINGS)))


def visits(seed):
    """Three rows of each patient, in any order, beside a second id that repeats by chance."""
    random, patients = np.random.default_rng(seed), np.arange(240) % 80
    sizes = np.random.default_rng(0).normal(size=(80, 2))[patients]
    table = pd.DataFrame(sizes + random.normal(0, 0.01, (240, 2)), columns=["a", "b"])
    table = table.assign(kind=np.where(patients % 3, "ill", "well"), patient_id=patients + seed)
    table["ward_id"] = random.integers(100, size=240)
    return table.sample(frac=1, random_state=seed, ignore_index=True)


VISITS = visits(1)
GAPS = VISITS.assign(
    patient_id=VISITS["patient_id"].map("p{}".format).mask(VISITS.index % 9 == 0),
    kind=VISITS["kind"].mask(VISITS.index % 11 == 0),
)


@pytest.mark.parametrize(
    ("table", "given", "group"),
    [
        (VISITS, {}, "patient_id"),
        (GAPS, {}, "patient_id"),
        (VISITS.set_index("patient_id"), {}, "patient_id"),
        (VISITS, {"group": "ward_id"}, "ward_id"),
        (VISITS, {"group": False}, None),
        (VISITS[["a", "b", "kind"]].rename_axis("row_id"), {}, None),
        (pd.concat([VISITS.loc[:79, ["a", "b", "kind"]]] * 3), {}, None),
    ],
    ids=["found", "gaps", "index", "named", "refused", "unique", "copies"],
)
def test_groups_and_copies_are_held_out_as_in_one_process(table, given, group):
    found, expected = both(table, (0, 1, 90, 200), scale="standard", **given)
    assert found._fitted.training.schema.group == group
    assert (repr(found), found.notices) == (repr(expected), expected.notices)
    assert_same(found.columns, expected.columns)
    ours, theirs = (model._fitted.training.sample(50) for model in (found, expected))
    assert ours.tolist() == expected._fitted.training.positions[theirs].tolist()


def test_a_group_is_one_though_a_gap_makes_floats_of_its_ids_in_one_partition():
    def with_gap(part):
        return part.assign(patient_id=part["patient_id"].mask(part.index == 5))

    parts = cut(VISITS, (90,)).map_partitions(with_gap, meta=VISITS[:0], enforce_metadata=False)
    assert [parts.partitions[at].compute()["patient_id"].dtype.kind for at in (0, 1)] == [*"fi"]
    found, expected = (kf.fit(t, "kind", scale="standard") for t in (parts, with_gap(VISITS)))
    assert repr(found) == repr(expected)


def test_test_rows_of_a_trained_group_are_counted():
    found, expected = (
        kf.evaluate(train, visits(41), label="kind", **SETTINGS).to_markdown()
        for train in (cut(VISITS, (90,)), VISITS)
    )
    assert '120 test rows have a "patient_id" that training has too' in found
    assert without_case_tables(found) == without_case_tables(expected)


def test_an_id_column_names_the_neighbours():
    table = TRAIN.assign(sku=[f"A{at}" for at in range(240)])
    found, expected = both(table, UNEVEN, id="sku", **SETTINGS)
    assert_same(found.neighbors(table.tail()), expected.neighbors(table.tail()))


@pytest.mark.parametrize("queries", [QUERIES[:0], QUERIES.iloc[0], dict.fromkeys(QUERIES)])
@pytest.mark.parametrize("method", ["classify", "neighbors", "explain"])
def test_no_query_one_query_and_one_without_values(method, queries):
    found, expected = (getattr(m, method)(queries) for m in both(TRAIN, (2, 90), **SETTINGS))
    assert_same(found, expected)


def with_cell(name, value):
    table = TRAIN.astype({name: object})
    table.loc[table.index[100], name] = value
    return table


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        (with_cell("size", "12 kg"), {}, 'Partition 1, row 1300, column "size": "12 kg" is not'),
        (with_cell("weight", np.inf), {}, 'Partition 1, row 1300, column "weight": inf is inf'),
        (TRAIN[:0], {}, "no rows to learn from"),
        (TRAIN.assign(kind=None), {}, "is empty, so there is nothing to learn from"),
        (TRAIN.assign(kind="ash"), {}, "only one class"),
        (TRAIN, {"label": "knid"}, 'Did you mean "kind"'),
        (TRAIN, {"k": 241}, "more neighbours than the 240 training rows"),
        (TRAIN, {"time": "size"}, "needs all the training rows in one process"),
    ],
)
def test_bad_training_rows_are_refused(table, given, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(cut(table, (90,)), **{"label": "kind"} | SETTINGS | given)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: kf.evaluate(table, label="kind"), "scored on a test table"),
        (lambda table: kf.audit(table, "kind"), "never collected unasked"),
        (lambda table: kf.fit(table["size"], "kind"), "not a Dask Series"),
        (lambda table: pickle.dumps(kf.fit(table, "kind", **SETTINGS)), "cannot be pickled"),
    ],
)
def test_what_would_collect_the_rows_is_refused(call, message):
    with pytest.raises(kf.KnnframeError, match=message):
        call(cut(TRAIN, (90,)))


def test_novelty_takes_partitioned_queries():
    model = kf.fit(TRAIN, "kind", **SETTINGS)
    assert_same(model.novelty(cut(QUERIES, [0, 7])).compute(), model.novelty(QUERIES))


@pytest.mark.parametrize("method", ["novelty", "add", "save"])
def test_what_needs_the_rows_in_one_process_says_so(method, tmp_path):
    model = kf.fit(cut(TRAIN, [100]), "kind", **SETTINGS)
    with pytest.raises(kf.KnnframeError, match=f"`{method}` needs them in one process"):
        getattr(model, method)(tmp_path / "model" if method == "save" else QUERIES)
