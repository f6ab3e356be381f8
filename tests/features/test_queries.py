"""Notices about queries that training did not prepare for."""

import warnings

import numpy as np
import pandas as pd
import pytest

import knnframe as kf

TRAIN = pd.DataFrame(
    {
        "grams": [3000.0, 4000.0, 6000.0],
        "island": ["p", "q", "q"],
        "size": pd.Categorical(["s", "m", "l"], ["s", "m", "l"], ordered=True),
        "label": list("abb"),
    }
)


@pytest.fixture
def model():
    return kf.fit(TRAIN, k=3, scale="none")


def test_an_unseen_category_differs_from_all(model):
    with pytest.warns(kf.KnnframeWarning, match='"island": 1 query has a category not seen'):
        near = model.neighbors([3000, "z", "s"])
    assert near["distance"][0] == 1


def test_an_unseen_ordered_category_differs_from_all_too():
    model = kf.fit(TRAIN, k=3, scale="none", features=["size"])
    with pytest.warns(kf.KnnframeWarning, match='"xl". It differs from every training row'):
        assert model.neighbors(["xl"])["distance"].tolist() == [0.5, 0.5, 1.5]
        assert model.classify(["xl"])["n_missing"].item() == 0


@pytest.mark.parametrize("grams", [4.2, 4.2e6])
def test_other_units_get_a_notice(model, grams):
    with pytest.warns(kf.KnnframeWarning, match='"grams": 2 queries .* against 3000 to 6000'):
        model.predict(TRAIN.assign(grams=[grams, grams, np.nan]))


def test_ordinary_queries_get_none(model):
    with warnings.catch_warnings(action="error"):
        assert len(model.predict(TRAIN.assign(grams=[2000, 8000, np.nan], island=None))) == 3


RNG = np.random.default_rng(0)
BIRDS = pd.DataFrame(
    {"bill": RNG.normal(44, 5, 400), "fare": RNG.exponential(30, 400), "label": ["a", "b"] * 200}
)


@pytest.mark.parametrize(
    ("name", "factor", "shift"), [("bill", 0.1, 0), ("bill", 1, 25), ("fare", 0.001, 0)]
)
def test_a_column_that_has_moved_as_a_whole_is_named(name, factor, shift):
    model = kf.fit(BIRDS[:300], k=3, scale="standard")
    with pytest.warns(kf.KnnframeWarning, match=f'"{name}": .* moved as a whole') as said:
        model.predict(BIRDS[300:].assign(**{name: BIRDS[name] * factor + shift}))
    assert len(said) == 1


def test_unusual_but_honest_queries_have_not_moved():
    model = kf.fit(BIRDS[:300], k=3, scale="standard")
    test = BIRDS[300:]
    for queries in (test, test.nlargest(15, "bill"), test[:3].assign(bill=[65, 66, 67])):
        with warnings.catch_warnings(action="error"):
            assert len(model.predict(queries)) == len(queries)
