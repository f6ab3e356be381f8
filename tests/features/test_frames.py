"""Every form of table and query, and columns matched by name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import knnframe as kf
from tests.classifier.oracle import ignore_notices

TRAIN = pd.DataFrame({"w": [0.0, 0.0, 9.0], "h": [0.0, 9.0, 0.0], "label": ["o", "tall", "wide"]})
QUERIES = pd.DataFrame({"h": [8.0, 1.0], "w": [1.0, 8.0]}, ["p", "q"])


def fit(train=TRAIN, label=None, **options):
    return kf.fit(train, label, k=1, scale="none", **options)


@pytest.mark.parametrize(
    "queries",
    [
        QUERIES,
        QUERIES.assign(note="spare", label=None),
        QUERIES.rename(columns={"h": " H "}),
        QUERIES.to_dict("list"),
        QUERIES.to_dict("series"),
        QUERIES.to_dict("records"),
        QUERIES.to_records(),
        list(QUERIES.itertuples()),
        [QUERIES.iloc[0], QUERIES.iloc[1]],
        [[1, 8], [8, 1]],
        ((1.0, 8.0), (8.0, 1.0)),
        [np.array([1, 8]), np.array([8, 1])],
        np.array([[1, 8], [8, 1]], np.uint8),
        pl.DataFrame(QUERIES.to_dict("list")),
        pl.DataFrame(QUERIES.to_dict("list")).lazy(),
        pa.table(QUERIES.to_dict("list")),
    ],
)
def test_forms_of_several_queries(queries):
    assert fit().predict(queries).tolist() == ["tall", "wide"]


@pytest.mark.parametrize(
    "query",
    [
        {"h": 8, "w": 1},
        QUERIES.iloc[0],
        next(QUERIES.itertuples()),
        pd.Series([1, 8]),
        [1, 8],
        (1.0, "8"),
        np.array([1, 8]),
    ],
)
def test_forms_of_one_query(query):
    assert fit().predict(query).tolist() == ["tall"]


def test_a_series_is_the_column_of_a_models_only_feature():
    assert fit(features="w").predict(QUERIES["w"]).to_dict() == {"p": "o", "q": "wide"}
    numbered = TRAIN.set_axis([0, 1, 2], axis="columns")
    with pytest.raises(kf.KnnframeError, match="the row or the column"):
        fit(numbered, 2, features=[0]).predict(numbered[0])


@pytest.mark.parametrize(
    "names", [[1, 0, 2], [True, False, "label"], [("a", "w"), ("a", "h"), ("label", "")]]
)
@pytest.mark.parametrize("copies", [1, 20])
def test_columns_match_by_name_whatever_the_names_are(names, copies):
    train = TRAIN.set_axis(pd.Index(names), axis="columns")
    model = fit(train, names[2], feature_weights={names[0]: 1})
    queries = pd.concat([train.iloc[:, ::-1]] * copies)
    assert model.features == names[:2]
    assert model.predict(queries).tolist() == ["o", "tall", "wide"] * copies
    assert model.predict(queries.iloc[1]).item() == model.predict([1, 8]).item() == "tall"
    assert model.explain(queries)["feature"].tolist()[:2] == names[:2]
    assert model.neighbors(queries, columns=[names[0]])[names[0]].tolist()[:3] == [0, 0, 9]
    assert kf.evaluate(train, queries, label=names[2], k=1).error_rate == 0


def test_one_column_never_stands_in_for_another():
    with pytest.raises(kf.KnnframeError, match='no column "W"'):
        fit(TRAIN.rename(columns={"h": "W"})).predict({"w": 1})


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (QUERIES[["h"]], 'no column "w" in the queries'),
        ([1, 2, 3], '3 values, but the model has 2 features: "w", "h"'),
        ([[1, 2], [1]], "1 value, but"),
        ([[1, 2], 1], "1 value, but"),
        (np.zeros((2, 3)), "3 values, but"),
        (np.zeros((2, 2, 2)), "the shape"),
        ([{"w": 1, "h": 2}, [1, 2]], "all in one form"),
        ({"w": [1], "h": [1, 2]}, "differ in length"),
        (QUERIES[["w", "h", "h"]], 'More than one column .* "h"'),
        ("new.csv", "Read the file first"),
        ({1, 2}, "not a set"),
        (None, "not a NoneType"),
    ],
)
def test_bad_queries_are_refused(queries, message):
    with pytest.raises(kf.KnnframeError, match=message):
        fit().predict(queries)


@pytest.mark.parametrize(
    ("train", "message"),
    [(TRAIN[:0], "is empty"), (pd.DataFrame(), "is empty"), (np.eye(2), "A table is needed")],
)
def test_bad_tables_are_refused(train, message):
    with pytest.raises(kf.KnnframeError, match=message):
        fit(train)


def test_polars_and_arrow_tables_train_too():
    for train in (pl.DataFrame(TRAIN.to_dict("list")), pa.table(TRAIN.to_dict("list"))):
        pd.testing.assert_frame_equal(fit(train).classify(QUERIES), fit().classify(QUERIES))


@ignore_notices
@pytest.mark.parametrize("empty", [QUERIES[:0], [], np.empty((0, 2)), {"w": [], "h": []}])
@pytest.mark.parametrize("method", ["classify", "probabilities", "neighbors", "explain"])
@pytest.mark.parametrize("options", [{}, {"metric": "cosine", "scale": "learned"}])
def test_no_queries_give_an_empty_table_with_the_same_columns(empty, method, options):
    answer = getattr(kf.fit(TRAIN, k=1, **options), method)
    assert answer(empty).shape == (0, answer(QUERIES).shape[1])


def test_a_bare_number_is_a_point_of_one_value():
    train = pd.DataFrame({"x": [0.5, 9.5], "y": [0.5, 0.7], "label": ["a", "b"]})
    assert kf.fit(train, "label", k=1, features=["x"]).predict(8).tolist() == ["b"]
    with pytest.raises(kf.KnnframeError, match="1 value"):
        kf.fit(train, "label", k=1).predict(8)


def test_a_query_without_columns_says_so():
    model = kf.fit(pd.DataFrame({"x": [0.5, 9.5], "label": ["a", "b"]}), "label", k=1)
    with pytest.raises(kf.KnnframeError, match="no columns at all"):
        model.predict({})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_rows", [2, 17, 5000])
@pytest.mark.parametrize("value", [1, True, 1.0])
def test_a_gap_in_a_categorical_of_numbers_is_missing_in_a_frame_of_any_length(n_rows, value):
    queries = pd.DataFrame({"w": value, "h": pd.Categorical([None] + [value] * (n_rows - 1))})
    assert fit().classify(queries)["n_missing"].tolist() == [1] + [0] * (n_rows - 1)


def test_a_name_matches_however_its_accents_are_stored():
    model = fit(TRAIN.rename(columns={"h": "\u00e9"}))
    queries = QUERIES.rename(columns={"h": "e\u0301"})
    assert model.predict(queries).tolist() == ["tall", "wide"]


def test_a_numbered_column_found_by_its_text_has_a_plain_name():
    assert repr(fit(TRAIN.set_axis([10, 30, 20], axis=1), "20").label) == "20"
