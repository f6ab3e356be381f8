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
