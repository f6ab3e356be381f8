"""No row is scored by anything that learned from it, and the order of things changes no fold."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import knnframe as kf
from knnframe.classifier.choosing import choose
from knnframe.evaluation import protocols
from knnframe.search import Index, load_kernels
from knnframe.settings import SCALES
from tests.classifier.oracle import expected, ignore_notices, jobs

pytestmark = ignore_notices

PLAIN = {"k": 3, "scale": "standard"}


def noise(n, seed=0, width=3, labels="ab"):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x")
    return table.assign(label=rng.permutation(np.resize(list(labels), n)))


@settings(max_examples=25)
@given(jobs(scales=["none", "standard", "minmax"], weights=["uniform", "distance"]))
def test_leave_one_out_equals_the_oracle_without_each_row(job):
    train, _, options = job
    result = kf.evaluate(train, folds="loo", **options)
    predictions, near = result.predictions, result.neighbors
    for name in train.index[::3]:
        others = train.drop(index=name)
        model = kf.fit(others, **options)
        [(winner, tied, shares, votes, _)] = expected(others, train.loc[[name]], model, options)
        got = predictions.loc[name, ["predicted", "vote_tied", "vote_share"]].tolist()
        assert got == [model.classes[winner], tied, pytest.approx(shares.max())]
        own = near[near["query_id"] == name]
        wanted = pd.Series(votes, others.index)[own["neighbor_id"]]
        np.testing.assert_allclose(own["vote"], wanted, atol=1e-7)


def test_leave_one_out_leaves_out_by_position_and_not_by_distance():
    train = pd.DataFrame({"x": [1.0, 1.0, 5.0, 5.0], "label": list("abab")})
    result = kf.evaluate(train, folds="loo", k=1, scale="none")
    assert result.neighbors["neighbor_id"].tolist() == [1, 0, 3, 2]
    assert result.error_rate == 1


@pytest.mark.parametrize("protocol", [{"folds": 3}, {"test_size": 0.3}])
@settings(max_examples=20)
@given(jobs(ties=["fair"]))
def test_order_and_class_names_change_no_fold(protocol, job):
    train, _, options = job
    options = options | protocol | {"class_weights": None}
    other = train.sample(frac=1, random_state=1).iloc[:, ::-1]
    other = other.assign(label=other["label"].map({"a": "z", "b": "y", "c": "x"}))
    one = kf.evaluate(train, **options).predictions
    two = kf.evaluate(other, **options | {"features": options["features"][::-1]}).predictions
    np.testing.assert_allclose(np.sort(one["vote_share"]), np.sort(two["vote_share"]))


def test_automatic_choices_ignore_order_too():
    train = noise(90).assign(x0=lambda rows: rows["x0"] + 2 * (rows["label"] == "a"))
    shuffled = train.sample(frac=1, random_state=0).iloc[:, ::-1]
    one, other = kf.evaluate(train).predictions, kf.evaluate(shuffled).predictions
    pd.testing.assert_frame_equal(one, other.sort_index())


@pytest.mark.parametrize("scale", SCALES)
def test_a_hold_out_equals_fitting_on_the_rest(scale):
    train = noise(60)
    train.loc[::7, "x1"] = np.nan
    held = kf.evaluate(train, test_size=0.25, k=3, scale=scale).predictions
    assert held["actual"].value_counts().tolist() == [8, 7]
    model = kf.fit(train.drop(index=held.index), k=3, scale=scale)
    pd.testing.assert_frame_equal(held.iloc[:, 1:], model.classify(train.loc[held.index]))


def test_the_seed_decides_the_folds():
    held = [kf.evaluate(noise(60), test_size=12, seed=s, **PLAIN).predictions for s in (0, 0, 1)]
    assert [len(rows) for rows in held] == [12, 12, 12]
    assert held[0].index.tolist() == held[1].index.tolist() != held[2].index.tolist()


@pytest.mark.parametrize("protocol", [{}, {"test_size": 0.3}, {"folds": "loo"}])
def test_a_group_never_votes_for_itself(protocol):
    train = noise(30).rename_axis("patient").reset_index().loc[np.repeat(np.arange(30), 4)]
    train = train.reset_index(drop=True)
    result = kf.evaluate(train, group="patient", **PLAIN, **protocol)
    patient, near = train["patient"].to_numpy(), result.neighbors
    assert (patient[near["query_id"]] != patient[near["neighbor_id"]]).all()
    assert "patient" not in result.model.features
    assert (
        result.error_rate
        > 0.25
        > kf.evaluate(train, exclude="patient", group=False, **PLAIN).error_rate
    )


def test_classes_smaller_than_the_number_of_folds_work():
    train = noise(23).assign(label=[*"ab" * 10, "c", "c", "d"])
    for options in (PLAIN, {}, {"scale": "learned", "class_weights": "balanced"}):
        result = kf.evaluate(train, **options)
        assert result.per_class["n"].tolist() == [10, 10, 2, 1]
        assert result.per_class["recall"]["d"] == 0


@pytest.mark.parametrize("folds", [5, "loo"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_the_smallest_tables_work(n, folds):
    result = kf.evaluate(noise(n), folds=folds)
    assert result.n_evaluated == n
    assert isinstance(result.notices, list)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 up"),
        ({"folds": 21}, "20 or fewer"),
        ({"seed": -1}, "from 0 up"),
        ({"test_size": 1.0}, "between 0 and 1"),
        ({"test_size": 20}, "leaves some"),
        ({"test_size": 0.2, "folds": 3}, "not both"),
        ({"test": noise(4), "folds": 3}, "one or the other"),
        ({"test": "label"}, "label='label'"),
        ({"k": 17}, "16 training rows that can vote"),
        ({"k": 20, "folds": "loo"}, "19 training rows that can vote"),
        ({"group": "site"}, "no group can be held out"),
        ({"group": "clinic"}, 'no column "clinic"'),
    ],
)
def test_an_impossible_protocol_is_refused(options, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.evaluate(noise(20).assign(site=1), **options)


@pytest.mark.parametrize("most_kept", [0, 1000], ids=["searched again", "kept"])
def test_a_folds_witnesses_and_reasons_are_those_of_its_own_model(most_kept, monkeypatch):
    monkeypatch.setattr("knnframe.classifier.answers._MOST_NEIGHBORS_KEPT", most_kept)
    train = noise(60, labels="abc").round(0)
    train.loc[::3, "x1"] = np.nan
    train["x1"] += np.arange(60) / 100
    options = PLAIN | {"class_weights": "balanced"}
    result = kf.evaluate(train, test_size=0.4, **options)
    held = train.loc[result.predictions.index]
    model = kf.fit(train.drop(index=held.index), **options)
    pd.testing.assert_frame_equal(result.neighbors, model.neighbors(held))
    for case in result._run.findings.cases:
        expected = model.explain(train.loc[[case.query_id]]).drop(columns="query_id")
        pd.testing.assert_frame_equal(pd.DataFrame(case.reasons), expected)


@settings(max_examples=25)
@given(jobs(weights=["uniform", "distance"]))
def test_a_cases_reasons_are_its_models_under_any_ties(job):
    train, _, options = job
    result = kf.evaluate(train, label="label", test_size=3, **options)
    model = kf.fit(train.drop(index=result.predictions.index), "label", **options)
    for case in result._run.findings.cases:
        expected = model.explain(train.loc[[case.query_id]])[["distance_share", "evidence"]]
        reasons = pd.DataFrame(case.reasons)[expected.columns]
        np.testing.assert_allclose(reasons, expected, atol=1e-12)


def test_a_fold_is_let_go_before_the_next_is_made(monkeypatch):
    made, alive = [], []

    def watched(training, *arguments):
        alive.append(sum(each() is not None for each in made))
        made.append(weakref.ref(training))
        return choose(training, *arguments)

    monkeypatch.setattr(protocols, "choose", watched)
    kf.evaluate(noise(50), **PLAIN)
    assert alive == [0] * 5


@pytest.mark.parametrize("split", [{}, {"folds": "loo"}, {"test_size": 0.3}])
def test_folds_that_learn_side_by_side_choose_as_they_would_in_turn(split, monkeypatch):
    train = noise(120)
    train["x0"] += train["label"] == "a"
    one = kf.evaluate(train, **split)
    monkeypatch.setattr(protocols, "_FEWEST_SIDE_BY_SIDE", 0)
    many = kf.evaluate(train, threads=4, **split)
    pd.testing.assert_frame_equal(one.probabilities, many.probabilities, check_exact=True)
    pd.testing.assert_frame_equal(one.fold_choices, many.fold_choices)


def test_folds_that_learn_side_by_side_share_the_threads(monkeypatch):
    allowed, all_five = [], threading.Barrier(5, timeout=60)

    def watched(training, settings, n_voters):
        allowed.append(settings.threads)
        all_five.wait()
        return choose(training, settings, n_voters)

    monkeypatch.setattr(protocols, "choose", watched)
    kf.evaluate(noise(3000), scale="standard", weights="uniform", threads=11)
    assert allowed == [2] * 5


def test_more_folds_hold_no_more_copies_of_the_table():
    train = noise(400, width=200)
    tracemalloc.start()
    try:
        result = kf.evaluate(train, folds=40, **PLAIN)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert result.n_evaluated == 400
    assert held < 8 * train.memory_usage().sum()


@pytest.mark.parametrize("options", [{}, {"weights": "distance"}, {"class_weights": "balanced"}])
def test_copies_answered_as_one_get_what_each_would_alone(options, monkeypatch):
    load_kernels()
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.geometric(0.2, (5000, 2)) / 4).assign(label=rng.integers(0, 3, 5000))
    settings = {"label": "label", "folds": "loo", "k": 6, "scale": "none", **options}
    result = kf.evaluate(train, **settings)
    assert len(set(result.model._fitted.finder.index.stand_ins(6, 1))) == len(
        train.drop_duplicates()
    )
    monkeypatch.setattr(Index, "stand_ins", lambda *_: [])
    pd.testing.assert_frame_equal(result.predictions, kf.evaluate(train, **settings).predictions)
