"""`knnframe.neighbors` needs no label."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import knnframe as kf


def products():
    columns = {"price": [1.5, 2.5, 2.5, 9.5], "colour": [*"rrrg"], "name": [*"wxyz"]}
    return pd.DataFrame(columns, index=pd.Index([10, 20, 30, 40], name="sku"))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("among_others", [False, True])
def test_the_neighbours_are_the_nearest_on_the_standard_scale(metric, among_others):
    random = np.random.default_rng(0)
    table, queries = (pd.DataFrame(random.normal(size=(n, 3)) * [1, 9, 99]) for n in (60, 20))
    asked = table if among_others else queries
    scaled = ((each - table.mean()) / table.std(ddof=0) for each in (asked, table))
    distances = cdist(*scaled, metric.replace("manhattan", "cityblock"))
    if among_others:
        np.fill_diagonal(distances, np.inf)
    found = kf.neighbors(table, None if among_others else queries, metric=metric)
    assert [*found] == ["query_id", "neighbor_rank", "neighbor_id", "distance", "n_tied"]
    assert found["query_id"].tolist() == asked.index.repeat(5).tolist()
    assert found["neighbor_id"].tolist() == distances.argsort()[:, :5].ravel().tolist()
    np.testing.assert_allclose(found["distance"], np.sort(distances)[:, :5].ravel())


def test_a_copy_is_a_neighbour_and_the_row_itself_is_not():
    found = kf.neighbors(products(), k=1, id="name", columns="price", all_ties=True)
    pairs = ["".join(pair) for pair in found[["query_id", "neighbor_id"]].to_numpy()]
    assert pairs == ["wx", "wy", "xy", "yx", "zx", "zy"]
    assert found["n_tied"].tolist() == [2, 2, 1, 1, 2, 2] and set(found["price"]) == {2.5}


def test_it_lists_the_rows_that_a_model_does():
    options = {"k": 2, "scale": "minmax", "feature_weights": {"colour": 3}}
    query = {"price": 8.0, "colour": "r"}
    expected = kf.fit(products(), "name", **options).neighbors(query)
    found = kf.neighbors(products(), query, exclude="name", **options)
    pd.testing.assert_frame_equal(found, expected.drop(columns=["neighbor_label", "vote"]))


def test_a_column_that_is_left_out_is_announced():
    with pytest.warns(kf.KnnframeWarning, match='Left out "id"'):
        found = kf.neighbors(products().assign(id=[1, 900, 2, 3]), k=1)
    assert found["neighbor_id"].tolist() == [20, 30, 20, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4}, "more neighbours than the 3 other rows. Give a k of 3 or less"),
        ({"k": "auto"}, "whole number"),
        ({"k": 1, "scale": "learned"}, "which need no label"),
        ({"k": 1, "metric": "auto"}, "which need no label"),
        ({"k": 1, "columns": "cost"}, 'no column "cost"'),
        ({"n_neighbors": 1}, "Did you mean k"),
        ({"label": "name"}, "not one of the settings"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.neighbors(products(), **options)


def test_the_docstring_has_an_entry_for_every_parameter():
    section = re.search(r"Parameters\n-+\n(.*?)\n\nReturns", inspect.getdoc(kf.neighbors), re.S)[1]
    entries = ", ".join(re.findall(r"^\w+(?:, \w+)*", section, re.M)).split(", ")
    assert sorted(entries) == sorted(inspect.signature(kf.neighbors).parameters)
