import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.features import boosting, class_scores, network
from knnframe.settings import METRICS

NONLINEAR = {"scale": "nonlinear", "k": 7}


def applicants(n, seed=0):
    """Approved by thresholds on two numbers and by one category; the rest is noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 5))).add_prefix("noise")
    frame["income"], frame["debt"] = random.lognormal(10, 0.6, n), random.random(n)
    frame["region"] = pd.Categorical(random.choice(["north", "east", "south", "west"], n))
    passes = (frame["income"] > 16_000) & (frame["debt"] < 0.7) & (frame["region"] != "west")
    return frame.assign(label=np.where(passes, "yes", "no"))


TRAIN, TEST = applicants(500), applicants(600, seed=1)


@pytest.fixture(scope="module")
def model():
    return kf.fit(TRAIN, "label", **NONLINEAR)


def error_rate(model, test=TEST):
    return (model.predict(test) != test["label"]).mean()


def test_thresholds_are_found_that_a_linear_map_blurs(model):
    assert error_rate(model) < 0.025
    assert error_rate(kf.fit(TRAIN, "label", scale="learned", k=7)) > 0.05


def test_auto_chooses_it_with_a_kernel():
    chosen = kf.fit(TRAIN, "label")
    assert (chosen.scale, chosen.weights) == ("nonlinear", "kernel")
    assert error_rate(chosen) < 0.03


def test_a_query_has_the_same_distances_alone_and_in_any_batch(model):
    together = model.neighbors(TEST)["distance"].to_numpy().reshape(len(TEST), -1)
    for rows in ([0], [599], [5, 3, 4], range(100, 137)):
        apart = model.neighbors(TEST.iloc[rows])["distance"].to_numpy()
        np.testing.assert_array_equal(apart, together[rows].ravel())


@pytest.mark.parametrize("metric", METRICS)
def test_only_a_copy_lies_at_0(metric):
    train = TRAIN[:150]
    model = kf.fit(train, "label", metric=metric, **NONLINEAR)
    distances = model.neighbors(train[::-7])["distance"].to_numpy().reshape(-1, 7)
    assert (distances[:, 0] == 0).all()
    assert (distances[:, 1] > 0).all()
    assert error_rate(model) < 0.2


def test_order_threads_and_class_names_change_nothing(model):
    other = TRAIN.sample(frac=1, random_state=0).iloc[:, ::-1]
    other = other.assign(label=other["label"].map({"yes": "a", "no": "b"}))
    ours, theirs = (
        model.neighbors(TEST),
        kf.fit(other, "label", threads=1, **NONLINEAR).neighbors(TEST),
    )
    np.testing.assert_array_equal(ours["neighbor_id"], theirs["neighbor_id"])
    np.testing.assert_allclose(ours["distance"], theirs["distance"], rtol=1e-12)


def test_the_explanation_names_the_columns_of_the_rule(model):
    explained = model.explain(TEST[:200])
    evidence = explained.groupby("feature", observed=True)["evidence"].mean()
    assert set(evidence.nlargest(3).index) == {"income", "debt", "region"}
    np.testing.assert_allclose(explained.groupby("query_id")["distance_share"].sum(), 1)


def test_a_column_of_weight_0_has_no_say():
    model = kf.fit(TRAIN, "label", feature_weights={"debt": 0}, **NONLINEAR)
    pd.testing.assert_frame_equal(model.neighbors(TEST), model.neighbors(TEST.assign(debt=0.0)))


def test_a_column_that_is_turned_down_has_little_say():
    model = kf.fit(TRAIN, "label", feature_weights={"debt": 1e-4}, **NONLINEAR)
    assert (model.predict(TEST) == model.predict(TEST.assign(debt=0.0))).mean() > 0.99


@pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")
def test_wild_and_unseen_values_get_finite_distances(model):
    queries = TEST[:3].assign(income=[1e15, -1e15, np.nan], region=["abroad", None, "west"])
    assert np.isfinite(model.neighbors(queries)["distance"]).all()


def test_a_saved_model_gives_the_same_probabilities(tmp_path):
    model = kf.fit(TRAIN[:150], "label", scale="nonlinear")
    model.save(tmp_path / "model.parquet")
    loaded = kf.load_model(tmp_path / "model.parquet")
    pd.testing.assert_frame_equal(
        loaded.probabilities(TEST), model.probabilities(TEST), check_exact=True
    )


def test_an_added_category_moves_no_other_row():
    train = TRAIN[:150].astype({"region": str})
    train.loc[:20, "region"] = None
    model = kf.fit(train, "label", **NONLINEAR)
    larger = model.add(TEST[:1].assign(region="abroad", income=1e7))
    pd.testing.assert_series_equal(
        larger.neighbors(train)["distance"], model.neighbors(train)["distance"]
    )


def test_the_rarest_of_many_classes_share_a_score(monkeypatch):
    monkeypatch.setattr(class_scores, "MOST_CLASSES", 4)
    x = np.random.default_rng(0).uniform(0, 10, 300)
    train = pd.DataFrame({"x": x, "label": x.astype(int)})
    model = kf.fit(train[:200], "label", scale="nonlinear", k=1)
    assert model._fitted.choice.scaling.scores.width == 4
    assert error_rate(model, train[200:]) < 0.1


def test_pure_noise_gets_chances_near_a_half():
    def noise(n, seed):
        return applicants(n, seed).assign(label=np.arange(n) % 2)

    test = noise(1000, 9)
    chances = kf.fit(noise(400, 8), "label").probabilities(test).to_numpy()
    assert -np.log(chances[np.arange(1000), test["label"]]).mean() < 0.73


def test_the_network_s_gradient_is_that_of_the_cross_entropy():
    random = np.random.default_rng(0)
    inputs, targets = random.normal(size=(30, 5)), np.eye(3)[np.arange(30) % 3]
    fields = network._untrained(inputs, targets, 4)
    weights, step, gradient = random.normal(size=(3, sum(each.size for each in fields)))

    def loss(weights):
        net = network._shaped_as(fields, weights)
        sums = inputs @ net.first + net.bias
        logits = np.maximum(sums[:, :4], 0) @ net.second + sums[:, 4:]
        return (np.log(np.exp(logits).sum(axis=1)) - (logits * targets).sum(axis=1)).mean()

    shaped = (network._shaped_as(fields, each) for each in (weights, gradient))
    network._backpropagate(*shaped, inputs, targets)
    change = (loss(weights + 1e-6 * step) - loss(weights - 1e-6 * step)) / 2e-6
    assert gradient @ step == pytest.approx(change, rel=1e-5)


def test_each_level_of_a_tree_asks_the_question_that_gains_most():
    random = np.random.default_rng(0)
    answers = random.random((40, 500)) < random.random((40, 1))
    slopes = np.stack([random.integers(-8, 9, 500), random.integers(1, 4, 500)]).astype("f4") / 8

    def gain(questions):
        leaf = 2 ** np.arange(len(questions)) @ answers[questions]
        gradient, hessian = (np.bincount(leaf, each) for each in slopes)
        return (gradient**2 / (hessian + boosting._RIDGE)).sum()

    chosen = boosting._best_questions(answers, slopes, 5)
    for level in range(5):
        assert chosen[level] == np.argmax([gain([*chosen[:level], each]) for each in range(40)])


def test_boosting_stops_where_nothing_is_left_to_learn():
    random = np.random.default_rng(0)
    answers, targets = random.random((20, 2000)) < 0.5, np.eye(2)[random.integers(2, size=2000)]
    assert len(boosting.train_trees(answers, targets, np.zeros((2000, 2)), 500, 4).leaves) < 40
