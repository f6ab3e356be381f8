import numpy as np
import pandas as pd
import pytest

import knnframe as kf


def subscribers(n, seed=0):
    """A rare class, with each row's true chance of it."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 2)), columns=["x", "y"])
    chance = 1 / (1 + np.exp(3 - 2 * frame["x"]))
    return frame.assign(label=random.random(n) < chance), chance


TRAIN, (TEST, CHANCE) = subscribers(1500)[0], subscribers(500, seed=1)


@pytest.fixture(scope="module")
def model():
    return kf.fit(TRAIN, "label", scale="none")


def test_weights_left_out_are_chosen_only_with_k(model):
    assert model.weights == "kernel"
    textbook = kf.fit(TRAIN, "label", k=5, scale="none")
    assert (textbook.weights, textbook.prior_share) == ("uniform", 0)
    assert kf.fit(TRAIN[:30], "label").weights == "uniform"


def test_probabilities_are_near_the_true_chances_and_never_0(model):
    chances = model.probabilities(TEST)
    assert (chances > 0).all(axis=None)
    assert (chances[True] - CHANCE).abs().mean() < 0.04


@pytest.mark.parametrize("class_weights", [None, "balanced"])
def test_the_listed_votes_and_the_prior_share_make_the_probabilities(class_weights):
    train = TRAIN.round(1)
    model = kf.fit(train, "label", k=9, scale="none", weights="kernel", class_weights=class_weights)
    listed = model.neighbors(TEST[:50].round(1), all_ties=True)
    votes = listed.pivot_table("vote", "query_id", "neighbor_label", "sum", fill_value=0)
    priors = train["label"].value_counts(normalize=True).sort_index()
    expected = votes.to_numpy() + model.prior_share * priors.to_numpy()
    np.testing.assert_allclose(model.probabilities(TEST[:50].round(1)), expected)
    assert 0 < model.prior_share <= 0.1


def test_votes_fall_faster_where_the_nearest_row_knows_more(model):
    grid = np.random.default_rng(0).uniform(0, 12, (1500, 2))
    board = pd.DataFrame(grid).assign(label=grid.astype(int).sum(axis=1) % 2)
    sharp = kf.fit(board, "label", scale="none")
    assert sharp._fitted.choice.kernel.rate > 2 * model._fitted.choice.kernel.rate
    assert sharp.k < model.k


def test_many_copies_of_a_query_take_the_vote():
    train = pd.DataFrame({"x": np.repeat([0.0, 1.0], 40), "label": np.repeat(["a", "b"], 40)})
    model = kf.fit(train, "label", k=60, scale="none", weights="kernel", group=False)
    assert model.probabilities([0.0])["a"].item() == pytest.approx(1 - model.prior_share / 2)


def test_tune_compares_kernel_weights_in_any_row_order():
    train = TRAIN[:300].round(1)
    table = kf.tune(train, "label", scale="none")
    assert set(table["weights"]) == {"uniform", "kernel"}
    pd.testing.assert_frame_equal(table, kf.tune(train[::-1], "label", scale="none"))
