"""A bad setting is refused by name, with what to give instead."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.errors import option, speaks_in_flags
from knnframe.settings import Settings

TRAIN = pd.DataFrame({"x": [1.5, 2.5, 8.5, 9.5], "z": [0.5, 9.5, 0.5, 9.5], "label": list("aabb")})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k": 0}, "k=0 is not valid. Give a whole number from 1 up"),
        ({"k": 2.5}, "whole number"),
        ({"k": True}, "whole number"),
        ({"k": "5"}, '"auto", "half"'),
        ({"k": [1, 3]}, "whole number"),
        ({"threads": -1}, "from 1 up"),
        ({"scale": "zscore"}, '"standard"'),
        ({"scale": True}, '"standard"'),
        ({"metric": "minkowski"}, '"manhattan"'),
        ({"weights": {"x": 2}}, '"uniform"'),
        ({"ties": "random"}, '"fair", "first"'),
        ({"n_neighbors": 3}, "Did you mean k?"),
        ({"n_jobs": 2}, "Did you mean threads?"),
        ({"scaling": None}, "Did you mean scale?"),
        ({"verbose": 1}, "They are k, scale"),
        ({"id": ["x"]}, "one column's name, not a list"),
        ({"group": TRAIN["x"]}, "one column's name, not a Series"),
        ({"features": [["x", "z"]]}, "names of columns"),
        ({"exclude": TRAIN[["x"]].to_numpy()}, "names of columns"),
        ({"min_vote_share": 60}, "from 0 to 1"),
        ({"min_vote_share": np.nan}, "from 0 to 1"),
        ({"feature_weights": [1, 2]}, "a mapping"),
        ({"feature_weights": {"x": -1}}, "0 or more"),
        ({"feature_weights": {"x": np.inf}}, "finite"),
        ({"feature_weights": {"x": 0, "z": 0}}, "are all 0"),
        ({"feature_weights": {"y": 1}}, 'no column "y" in the features'),
        ({"class_weights": {"a": 0}}, "above 0"),
        ({"class_weights": "equal"}, 'or "balanced"'),
    ],
)
@pytest.mark.parametrize("call", [kf.fit, kf.evaluate, kf.audit])
def test_a_bad_setting_is_refused(call, given, message):
    with pytest.raises(kf.KnnframeError, match=message):
        call(TRAIN, **given)


def test_none_stands_for_the_default():
    assert Settings.of({"k": None, "scale": None, "features": None}) == Settings()


@pytest.mark.parametrize("names", ["x", ["x", "x"], ("x",), {"x"}, pd.Index(["x"]), TRAIN[["x"]]])
def test_names_come_in_any_collection(names):
    assert kf.fit(TRAIN, k=1, features=names).features == ["x"]


def test_numpy_and_pandas_values_are_taken():
    given = {"k": np.int8(3), "feature_weights": pd.Series({"x": 2}), "ties": "fair"}
    assert Settings.of({"k": np.float64(3)}).k == 3
    assert Settings.of(given).changed() == {"k": 3, "feature_weights": {"x": 2.0}}


def test_a_remedy_is_spelled_as_the_user_would_type_it():
    assert option("test_size", 0.2) == "test_size=0.2"
    token = speaks_in_flags.set(True)
    try:
        assert option("test_size") == "--test-size"
        assert option("exclude", ["unit price", "b"]) == "--exclude 'unit price,b'"
        assert option("header", False) == "--no-header"
    finally:
        speaks_in_flags.reset(token)


def test_a_notice_points_at_the_users_line():
    with pytest.warns(kf.KnnframeWarning, match="as the label") as notices:
        kf.fit(TRAIN.rename(columns={"label": "class"}), k=1)
    assert notices[0].filename == __file__


def test_a_remedy_is_quoted_for_the_windows_prompt(monkeypatch):
    monkeypatch.setattr("knnframe.shell.IS_WINDOWS", True)
    monkeypatch.setattr("psutil.Process.parents", lambda _: [])
    with speaks_in_flags.set(True):
        assert option("exclude", ["unit price"]) == '--exclude "unit price"'
