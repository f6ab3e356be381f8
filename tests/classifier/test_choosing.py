import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knnframe as kf
from knnframe.classifier import choosing, contest

EVERYTHING = {"metric": "auto", "weights": "auto"}


def table(n, seed=0, noise=4, unit=1.0):
    """One column decides the class; the others are noise in units of `unit`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, noise)) * unit).add_prefix("noise")
    frame["signal"] = random.normal(size=n)
    return frame.assign(label=np.where(frame["signal"] > 0, "up", "down"))


def error_rate(model, test):
    return (model.predict(test) != test["label"]).mean()


def test_a_column_drowned_by_large_units_is_found():
    train, test = table(400, unit=1000), table(1000, seed=1, unit=1000)
    assert error_rate(kf.fit(train, "label", scale="none"), test) > 0.4
    assert error_rate(kf.fit(train, "label"), test) < 0.04


def test_the_data_s_own_units_are_kept_unless_a_scaling_clearly_wins():
    model = kf.fit(table(400, unit=1e-3), "label")
    assert model.scale == "none"
    assert "no other was clearly better" in model.choice


def test_a_dozen_rows_are_enough_for_a_plain_case():
    random = np.random.default_rng(0)
    train = pd.DataFrame({"income": random.normal(5e4, 1e4, 12), "label": [0, 1] * 6})
    train["height"] = 1.6 + 0.3 * train["label"] + random.normal(0, 0.01, 12)
    assert kf.fit(train, "label").scale != "none"


def test_the_worked_examples_stay_unscaled():
    assert kf.fit(kf.load_classes("data/products"), "label", k="half").scale == "none"
    assert kf.fit(kf.load("data/two_class_train.csv"), "label", k=13).scale == "none"


def test_noisy_labels_get_a_large_k():
    train = table(1500, noise=0)
    flipped = np.random.default_rng(1).random(len(train)) < 0.3
    train.loc[flipped, "label"] = train["label"].map({"up": "down", "down": "up"})
    assert kf.fit(train, "label").k >= 15


def test_k_is_1_where_only_the_nearest_row_knows_the_class():
    random = np.random.default_rng(0)
    pairs = pd.DataFrame({"x": np.arange(600.0), "label": random.integers(3, size=600)})
    lonely = pd.DataFrame({"x": 1000 + np.arange(4000.0), "label": random.integers(3, size=4000)})
    train = pd.concat([pairs, pairs.assign(x=pairs["x"] + 0.01), lonely], ignore_index=True)
    assert kf.fit(train, "label", scale="none").k == 1


def test_the_choice_is_one_line_with_its_evidence():
    train = table(300, unit=1000)
    model = kf.fit(train, "label")
    unscaled = kf.tune(train, "label", scale="none")["error_rate"]
    assert model.choice.startswith(
        f"Chose k={model.k}, scale={model.scale}, weights=kernel by leave-one-out on 300"
    )
    assert any(model.choice.endswith(f"against {each:.1%} for scale=none.") for each in unscaled)
    assert kf.fit(train, "label", k=3, scale="standard").choice is None


@pytest.mark.parametrize("n", [200, 13_000])
def test_naming_the_choice_gives_the_same_model(n):
    train, test = table(n, unit=50), table(200, seed=1, unit=50)
    chosen = kf.fit(train, "label", **EVERYTHING)
    named = {name: getattr(chosen, name) for name in ("k", "scale", "metric", "weights")}
    pd.testing.assert_frame_equal(
        kf.fit(train, "label", **named).neighbors(test), chosen.neighbors(test), check_exact=True
    )


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 120))
def test_order_threads_and_class_names_change_no_choice(seed, n):
    random = np.random.default_rng(seed)
    train = table(n, seed, unit=5).round(1).assign(label=np.arange(n) % 3)
    train["signal"] += 1e9 + train["label"]
    train["colour"] = pd.Categorical(random.choice([*"rgb"], n))
    train.loc[0, "noise0"] = np.nan
    other = train.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    asked = {"features": train.columns.drop("label"), **EVERYTHING}
    first = kf.fit(train, "label", **asked)
    asked["features"] = other.columns.drop("label")
    second = kf.fit(other.assign(label=-other["label"]), "label", threads=1, **asked)
    assert (first.k, first.scale, first.metric) == (second.k, second.scale, second.metric)
    assert first.weights == second.weights


def test_cosine_is_chosen_where_only_the_direction_tells():
    random = np.random.default_rng(0)
    label = random.integers(20, size=300)
    rows = random.normal(size=(20, 6))[label] * np.exp(random.normal(0, 3, (300, 1)))
    train = pd.DataFrame(rows).assign(label=label)
    assert kf.fit(train, "label", scale="none", metric="auto").metric == "cosine"


def test_copies_within_a_group_do_not_make_k_1():
    people = table(150, noise=0)
    flipped = np.random.default_rng(1).random(len(people)) < 0.25
    people.loc[flipped, "label"] = people["label"].map({"up": "down", "down": "up"})
    visits = pd.concat([people.assign(person=people.index)] * 2, ignore_index=True)
    assert kf.fit(visits, "label", exclude=["person"], group=False, weights="uniform").k == 1
    grouped = kf.fit(visits, "label", group="person")
    assert grouped.k >= 5
    assert "grouped cross-validation" in grouped.choice


@pytest.mark.parametrize(("n", "scale"), [(60, "learned"), (400, "learned"), (150, "nonlinear")])
def test_no_scale_is_scored_on_a_row_that_taught_it(monkeypatch, n, scale):
    monkeypatch.setattr("knnframe.classifier.tuning._MOST_SCORED", 100)
    errors = []
    for seed in range(6):
        train = table(n, seed, noise=40).drop(columns="signal")
        errors += kf.tune(train, "label", k=1, scale=scale)["error_rate"].tolist()
    assert np.mean(errors) > 0.44


@pytest.mark.parametrize("protocol", [{}, {"test_size": 0.5}, {"folds": "loo"}])
def test_labels_of_pure_noise_score_at_chance(protocol):
    errors = []
    for seed in range(4 if "folds" in protocol else 8):
        train = table(60, seed, noise=12).assign(label=np.arange(60) % 2)
        errors.append(kf.evaluate(train, label="label", seed=seed, **protocol).error_rate)
    assert np.mean(errors) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1.0, 2.0], "label": [0, 1]},
        {"x": [1.0] * 6, "y": [2.0] * 6, "label": [0, 1] * 3},
        {"x": [1e300, -1e300, 0, 5], "y": [1e-300, 0, 2e-300, 0], "label": [0, 1] * 2},
        {"x": [*"aabbab"], "label": [0, 0, 1, 1, 0, 1]},
        {"x": [1.0, np.nan, np.nan, np.nan], "y": [1, 2, 3, 5], "label": [0, 1, 2, 3]},
    ],
)
@pytest.mark.parametrize("scale", ["auto", "relevance", "learned", "nonlinear"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_tables_give_a_working_model(columns, scale):
    train = pd.DataFrame(columns)
    model = kf.fit(train, "label", features=train.columns[:-1], scale=scale, **EVERYTHING)
    assert np.isfinite(model.neighbors(train)["distance"]).all()
    assert model.k in contest.automatic_ks(len(train) - 1)


def test_a_win_that_the_error_rates_do_not_show_is_explained():
    results = {
        "none": contest.Outcome(5, None, np.arange(500) < 100, np.full(500, 0.5)),
        "standard": contest.Outcome(5, None, np.arange(500) < 100, np.full(500, 0.3)),
    }
    remark = choosing._remark("scale", contest.winner(results), results)
    assert remark.endswith("20.0% for scale=none, but its vote shares were clearly truer")


def test_a_demand_for_unanimous_votes_can_be_met():
    sizes = np.random.default_rng(0).normal(size=80) + np.arange(80) % 2 * 3
    train = pd.DataFrame({"size": sizes, "label": np.arange(80) % 2})
    assert kf.fit(train, min_vote_share=1).predict(train).notna().mean() > 0.5


def test_many_small_classes_get_a_scale_that_finds_their_column():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(480, 3))).add_prefix("x")
    table["label"] = (table["x0"].rank().astype(int) // 6).map("class {}".format)
    wrong = kf.fit(table[:400]).predict(table[400:]) != table["label"][400:]
    assert wrong.mean() < 0.35
