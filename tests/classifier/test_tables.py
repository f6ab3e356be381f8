"""The frames that a model gives are the user's to keep and to edit."""

from contextlib import suppress

import pandas as pd
import pytest

import knnframe as kf

TRAIN = pd.DataFrame({"x": [0.5, 1.5, 5.5, 6.5], "label": list("aabb")})


@pytest.mark.parametrize("index", [range(4), range(10, 2, -2), range(-9, 3, 3)])
def test_ids_come_from_any_range(index):
    train = TRAIN.set_axis(pd.RangeIndex(index))
    table = kf.fit(train, k=1, scale="none").neighbors(train[::-1])
    assert table["query_id"].tolist() == table["neighbor_id"].tolist() == list(index)[::-1]
    assert table["neighbor_id"].dtype == "int64"


def test_renaming_one_tables_columns_in_place_renames_no_other():
    model = kf.fit(TRAIN, k=1, scale="none")
    first = model.neighbors(TRAIN)
    first.columns.name = "mine"
    with suppress(ValueError):  # only pandas 2 allows it
        first.columns.array[0] = "edited"
    columns = model.neighbors(TRAIN).columns
    assert (columns.name, columns[0]) == (None, "query_id")


def test_a_column_may_be_edited_alone():
    table = kf.fit(TRAIN, k=1, scale="none").neighbors(TRAIN)
    table.loc[0, "query_id"] = 99
    assert table.loc[0, ["query_id", "neighbor_id"]].tolist() == [99, 0]
