"""The answer is defined once: every door gives the oracle's, whatever the order of things."""

from itertools import permutations
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import knnframe as kf
from knnframe.classifier.calls import announced_queries
from knnframe.classifier.vote import VoteRule
from knnframe.settings import METRICS, SCALES
from tests.classifier.oracle import expected, ignore_notices, jobs

pytestmark = ignore_notices


def line(places, labels, **options):
    train = pd.DataFrame({"x": np.array(places, float), "label": list(labels)})
    return kf.fit(train, "label", scale="none", **options)


@settings(max_examples=150)
@given(jobs())
def test_every_table_equals_the_oracle(job):
    train, queries, options = job
    model = kf.fit(train, **options)
    winner, tied, shares, votes, distances = map(
        np.array, zip(*expected(train, queries, model, options), strict=True)
    )
    table = model.classify(queries)
    assert table["predicted"].tolist() == [model.classes[code] for code in winner]
    assert table["predicted"].tolist() == model.predict(queries).tolist()
    assert table["vote_tied"].tolist() == tied.tolist()
    assert table["n_missing"].tolist() == queries[model.features].isna().sum(axis=1).tolist()
    np.testing.assert_allclose(table["vote_share"], shares.max(axis=1), atol=1e-7)
    np.testing.assert_allclose(model.probabilities(queries), shares, atol=1e-7)

    near = model.neighbors(queries, all_ties=True)
    query = queries.index.get_indexer(near["query_id"])
    row = train.index.get_indexer(near["neighbor_id"])
    np.testing.assert_allclose(near["distance"], distances[query, row], 1e-7, 1e-20)
    np.testing.assert_allclose(near["vote"], votes[query, row], atol=1e-7)
    added = np.zeros(shares.shape)
    np.add.at(
        added, (query, pd.Index(model.classes).get_indexer(near["neighbor_label"])), near.vote
    )
    priors = train["label"].value_counts(normalize=True)[model.classes].to_numpy()
    np.testing.assert_allclose(added + model.prior_share * priors, shares, atol=1e-7)
    first = near[near["neighbor_rank"] <= model.k].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.neighbors(queries), first)


@settings(max_examples=80)
@given(jobs(ties=["fair"]))
def test_row_order_column_order_and_batch_size_change_nothing(job):
    train, queries, options = job
    shuffled = train.sample(frac=1, random_state=0).iloc[:, ::-1]
    other = kf.fit(shuffled, **options | {"features": options["features"][::-1], "threads": 1})
    one_by_one = pd.concat([other.classify(queries.iloc[[at]]) for at in range(len(queries))])
    pd.testing.assert_frame_equal(kf.fit(train, **options).classify(queries), one_by_one)


@settings(max_examples=40)
@given(jobs(ties=["fair"]))
def test_class_names_change_nothing_short_of_the_last_step(job):
    train, queries, options = job
    names = {"a": "z", "b": "y", "c": "x"}
    options["class_weights"] = options["class_weights"] and "balanced"
    model = kf.fit(train, **options)
    renamed = kf.fit(train.assign(label=train["label"].map(names)), **options)
    shares = renamed.probabilities(queries)[list(names.values())]
    np.testing.assert_allclose(model.probabilities(queries), shares, atol=1e-7)
    before, after = model.predict(queries), renamed.predict(queries)
    sizes = train["label"].value_counts().to_dict()
    sizes |= {new: sizes[old] for old, new in names.items()}
    assert before.map(sizes).tolist() == after.map(sizes).tolist()
    is_clear = ~model.classify(queries)["vote_tied"]
    assert before[is_clear].map(names).tolist() == after[is_clear].tolist()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", SCALES)
def test_a_row_is_at_exactly_zero_from_its_copy(scale, metric):
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.normal(size=(90, 11)) * rng.lognormal(0, 4, 11) + 1e3)
    train = train.assign(kind=rng.choice(["p", "q"], 90), label=rng.choice(list("abc"), 90))
    model = kf.fit(train, k=1, scale=scale, metric=metric)
    for queries in (train, train[7:8], train[::-3]):
        near = model.neighbors(queries)
        assert near["neighbor_id"].tolist() == queries.index.tolist()
        assert (near["distance"] == 0).all()


def test_identical_rows_all_vote():
    for labels in set(permutations("aabbb")):
        assert line([1] * 5, labels, k=3).predict([1]).tolist() == ["b"]


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_nearer_class(labels):
    table = line([1, 9], labels, k=2).classify([0])
    assert table.iloc[0].tolist()[:3] == [labels[0], 0.5, True]


def test_nearer_on_average_is_the_plain_mean_under_distance_weights():
    table = line([1, 3, 1.5, -1.5, 50], "aabba", k=4, weights="distance").classify([0])
    assert table.iloc[0].tolist()[:3] == ["b", pytest.approx(0.5), True]


def test_then_to_the_larger_class_and_then_to_the_first():
    assert line([-1, 1, 50], "abb", k=2).predict([0]).item() == "b"
    assert line([-1, 1], "ba", k=2).predict([0]).item() == "a"


def test_first_takes_the_earlier_row_and_then_the_first_category():
    assert line([-1, 1, 1], "baa", k=1, ties="first").predict([0]).item() == "b"
    train = pd.DataFrame({"x": [1.0, 9.0], "label": pd.Categorical(["a", "z"], ["z", "a"])})
    assert kf.fit(train, k=2, scale="none", ties="first").predict([0]).item() == "z"


def test_rounding_does_not_break_a_tie():
    assert line([0.1, 0.3], "ab", k=1).probabilities([0.2]).iloc[0].tolist() == [0.5, 0.5]


def test_four_tied_rows_share_the_two_votes_that_are_left():
    near = line([1, 2, 3, 4, -4, 4, -4, 9], "aaabbabb", k=5).neighbors([0], all_ties=True)
    assert near["neighbor_id"].tolist() == list(range(7))
    assert near["n_tied"].tolist() == [1, 1, 1, 4, 4, 4, 4]
    assert near["vote"].tolist() == pytest.approx([0.2] * 3 + [0.1] * 4)


def test_rows_at_zero_take_the_whole_vote():
    model = line([0, 1e-9, 1e-9], "abb", k=3, weights="distance")
    assert model.probabilities([0]).iloc[0].tolist() == [1, 0]


def test_a_zero_vector_is_at_one_from_everything():
    model = line([0, 2, -2], "abb", k=3, metric="cosine")
    assert model.neighbors([0])["distance"].tolist() == [1, 1, 1]
    assert model.neighbors([5])["distance"].tolist() == [0, 1, 2]


def test_a_row_at_the_mean_is_a_zero_vector_in_any_row_order():
    for places in permutations([0.1, 0.2, 0.3, 0.0, 0.4]):
        train = pd.DataFrame({"x": places, "label": list("aabbb")})
        model = kf.fit(train, k=1, scale="standard", metric="cosine")
        assert model.neighbors([0.2])["distance"].item() == 1


@pytest.mark.parametrize("width", [1, 20, 200])
@pytest.mark.parametrize("n_queries", [1, 300])
def test_an_offset_costs_no_digits(width, n_queries):
    rows = np.full((2, width), 1.7e9)
    rows[1, 0] += 3
    queries = np.full((n_queries, width), 1.7e9)
    queries[:, 0] += 2
    near = kf.fit(pd.DataFrame(rows).assign(label=["a", "b"]), k=1, scale="none").neighbors(queries)
    assert set(zip(near["neighbor_label"], near["distance"], strict=True)) == {("b", 1)}


def test_too_small_a_vote_gives_no_prediction_and_the_reason():
    table = line([1, 2, 3, 8, 9], [1, 1, 2, 2, 2], k=3, min_vote_share=0.7).classify([[0], [9]])
    assert table["predicted"].dtype == "Int64"
    assert table["predicted"].tolist() == [pd.NA, 2]
    assert table["reason"][0] == "vote share below 0.7" and pd.isna(table["reason"][1])
    assert line([1, 2, 3], "aab", k=3, min_vote_share=2 / 3).predict([0]).item() == "a"


def test_a_class_weight_must_name_a_class():
    with pytest.raises(kf.KnnframeError, match='"c", which is not a class'):
        line([1, 2], "ab", k=1, class_weights={"c": 2})
    assert line([1, 2, 3], [1, 1, 2], k=3, class_weights={"2": 3}).predict([0]).item() == 2


@pytest.mark.parametrize("ties", ["fair", "first"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("class_weights", [None, "balanced"])
def test_hundreds_of_classes_vote_as_a_few_do(class_weights, weights, ties):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 25, (1240, 2)), columns=["x", "z"])
    table["label"] = table["x"] * 25 + table["z"] // 3 + rng.integers(0, 3, 1240)
    train, queries = table[:1200], table[1200:]
    options = {"weights": weights, "ties": ties, "class_weights": class_weights}
    model = kf.fit(train, k=4, scale="none", **options)
    winner, tied, shares, *_ = zip(*expected(train, queries, model, options), strict=True)
    assert len(model.classes) > 250 and any(tied)
    assert model.predict(queries).tolist() == [model.classes[code] for code in winner]
    assert model.classify(queries)["vote_tied"].tolist() == list(tied)
    np.testing.assert_allclose(model.probabilities(queries), shares, atol=1e-12)

    fitted = model._fitted
    hoods, labels = (
        fitted.finder.search(announced_queries(queries, fitted), 4),
        fitted.training.labels,
    )
    rule, own = model._fitted.rule, labels[hoods.rows[:, 0]] + np.arange(40) % 2
    for extras in ({"own": own}, {"own": own, "barred": own}):
        few = rule.decide(hoods, labels, **extras)
        with mock.patch.object(VoteRule, "_width", return_value=len(model.classes)):
            full = rule.decide(hoods, labels, **extras)
        for one, other in zip(few, full, strict=True):
            np.testing.assert_array_equal(one[full.share > 0], other[full.share > 0])
