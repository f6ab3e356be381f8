import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knnframe as kf
from knnframe.search import Index
from knnframe.settings import METRICS, SCALES


def table(n=40, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(4, size=(n, 3)) * 0.1, columns=[*"abc"])
    return frame.assign(label=(np.arange(n) + (frame["a"] > 0.15)) % 3)


@settings(max_examples=25)
@given(
    st.integers(0, 1000),
    st.sampled_from(METRICS),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from(
        [{}, {"ties": "first"}, {"class_weights": "balanced"}, {"min_vote_share": 0.5}]
    ),
)
def test_each_error_rate_is_that_of_leave_one_out(seed, metric, weights, more):
    train, asked = table(seed=seed), {"scale": "none", "metric": metric, "weights": weights, **more}
    tuned = kf.tune(train, "label", k=[1, 2, 5, 12, 39], **asked)
    for row in tuned.itertuples():
        scored = kf.evaluate(train, label="label", folds="loo", k=row.k, **asked)
        assert row.error_rate == pytest.approx(scored.error_rate)


def test_the_table_has_every_combination_best_first():
    tuned = kf.tune(table(100), "label", k=range(1, 4), metric=("euclidean", "manhattan"))
    assert tuned.columns.tolist() == ["k", "scale", "metric", "weights", "error_rate"]
    assert len(tuned.drop_duplicates(["k", "scale", "metric"])) == len(tuned) == 3 * 2 * len(SCALES)
    assert tuned["error_rate"].is_monotonic_increasing
    assert tuned.index.equals(pd.RangeIndex(len(tuned)))


def test_one_search_serves_every_k(monkeypatch):
    scans, scan = [], Index.scan
    monkeypatch.setattr(Index, "scan", lambda *a, **k: scans.append(a[2]) or scan(*a, **k))
    assert len(kf.tune(table(), "label", k=np.arange(1, 16), scale="standard")) == 15
    assert scans == [15]


def test_row_order_changes_nothing():
    train = table(90)
    shuffled = train.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(kf.tune(train, "label"), kf.tune(shuffled, "label"))


def test_other_settings_given_as_lists_get_a_column():
    train = table().assign(label=lambda frame: frame["a"] > 0.15)
    tuned = kf.tune(train, "label", k=1, scale="none", features=[["b", "c"], ["a"]])
    assert tuned["features"].tolist() == [["a"], ["b", "c"]]
    assert tuned["error_rate"][0] == 0 < tuned["error_rate"][1]
    assert "features" not in kf.tune(train, "label", k=1, scale="none", features=["b", "c"])


def test_words_may_stand_among_the_values():
    tuned = kf.tune(table(), "label", k=[2, "half", 2], scale="none", weights="auto")
    assert sorted(zip(tuned["k"], tuned["weights"], strict=True)) == [
        (2, "distance"),
        (2, "kernel"),
        (2, "uniform"),
        (21, "distance"),
        (21, "kernel"),
        (21, "uniform"),
    ]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"k": [1, 40]}, "k=40 asks for more neighbours than the 39 training rows that can vote"),
        ({"k": []}, "at least one value"),
        ({"k": [1, 0]}, "k=0 is not valid"),
        ({"scale": ["none", "zscore"]}, "scale='zscore' is not valid"),
        ({"n_neighbors": [1, 3]}, "Did you mean k"),
    ],
)
def test_refusals_name_the_value(asked, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.tune(table(), "label", **asked)


def test_a_single_group_does_not_let_a_scale_be_scored_on_the_rows_that_taught_it():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(40, 200))).assign(label=np.arange(40) % 2, site="one")
    table = kf.tune(noise, "label", group="site", k=5, scale=["relevance", "learned"])
    assert table["error_rate"].min() > 0.35


@pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")
@pytest.mark.parametrize("scale", ["standard", "learned"])
def test_a_test_table_is_scored_as_evaluate_scores_it(scale):
    train, test = table(), table(30, seed=1)
    test.loc[0, "label"], test.loc[1, [*"abc"]] = 7, np.nan
    tuned = kf.tune(train, "label", test=test, k=[1, 5, len(train)], scale=scale)
    for row in tuned.itertuples():
        scored = kf.evaluate(train, test, label="label", k=row.k, scale=scale)
        assert row.error_rate == pytest.approx(scored.error_rate)
    assert len(tuned) == 3


@pytest.mark.parametrize("asked", [{"class_weights": "balanced"}, {"threshold": 0.1}])
def test_settings_are_ranked_by_the_mistakes_as_they_are_weighted(asked):
    is_rare = np.arange(300) % 10 == 0
    x = np.random.default_rng(0).normal(size=300) + 1.5 * is_rare
    train, asked = pd.DataFrame({"x": x, "label": is_rare}), {"scale": "none", **asked}
    tuned = kf.tune(train, k=[1, 25], **asked)
    assert tuned["k"].tolist() == [25, 1] and tuned["error_rate"].is_monotonic_decreasing
    scored = kf.evaluate(train, folds="loo", k=25, **asked)
    assert tuned["weighted_error_rate"][0] == pytest.approx(1 - scored.balanced_accuracy)


def test_weights_that_are_compared_do_not_judge_themselves():
    tuned = kf.tune(table(), "label", k=3, scale="none", class_weights=[None, {0: 100}])
    assert tuned.columns[-1] == "error_rate" and tuned["error_rate"].is_monotonic_increasing


def test_test_labels_that_training_lacks_are_named_and_refused_if_all_are():
    train, asked = table(), {"k": 1, "scale": "none"}
    with pytest.warns(kf.KnnframeWarning, match='No training row has the label "3"'):
        kf.tune(train, "label", test=train.assign(label=train["label"] + 1), **asked)
    with pytest.raises(kf.KnnframeError, match="They share no class"):
        kf.tune(train, "label", test=train.assign(label="other"), **asked)
