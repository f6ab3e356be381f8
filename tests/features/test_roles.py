"""Which columns are left out, and which only look as if they should be."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.features import roles
from knnframe.features.column import Column
from knnframe.features.encoders.text import FREE_TEXT
from knnframe.features.names import DATES
from tests.classifier.oracle import ignore_notices

N = 120
RNG = np.random.default_rng(0)
ROWS = np.arange(N)
SCATTERED = RNG.choice(100_000, N, replace=False)


def table(name, cells):
    return pd.DataFrame({"x": ROWS / 7, name: cells, "label": np.repeat(["a", "b"], N // 2)})


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *[
            (name, SCATTERED // 9000, roles.ID_BY_NAME)
            for name in ("Id", "PassengerId", "store_id", "USERID", "order no", "row.names", "编号")
        ],
        ("n", ROWS + 1, roles.COUNTER),
        ("n", ROWS * 10, roles.COUNTER),
        ("n", np.where(ROWS == 5, 4, ROWS), roles.COUNTER),
        ("serial", SCATTERED, roles.COUNTER),
        ("Sample code number", SCATTERED // 9000, roles.ID_BY_NAME),
        ("created_at", 1_700_000_000 + SCATTERED, DATES),
        ("n", ROWS + 1.0, roles.COUNTER),
        ("n", ROWS.astype(str), roles.COUNTER),
        ("n", RNG.permutation(N) + 5000, roles.COUNTER),
        ("n", np.sort(RNG.choice(150, N, replace=False)), roles.COUNTER),
        ("n", pd.array([None, *ROWS[1:]], "Int64"), roles.COUNTER),
        ("Unnamed: 0", SCATTERED, roles.COUNTER),
        ("Unnamed: 0", ROWS % 70, roles.COUNTER),
        ("index", SCATTERED, roles.COUNTER),
        ("code", [f"K-{n}" for n in SCATTERED], roles.ID_BY_VALUES),
        ("note", [f"seen by the old gate on day {n % 20}" for n in ROWS], FREE_TEXT),
        ("when", [f"{n % 28 + 1}/3/2021" for n in ROWS], DATES),
        ("when", [f"March {n % 28 + 1}, 2021" for n in ROWS], DATES),
        ("order_date", 20240101 + ROWS % 28, DATES),
        ("order date", 45296 + ROWS % 28, DATES),
        ("spare", np.nan, roles.EMPTY),
        ("spare", ["", "?"] * (N // 2), roles.EMPTY),
    ],
)
def test_left_out_and_said_so_unless_named(name, cells, reason):
    train = table(name, cells)
    with pytest.warns(kf.KnnframeWarning) as said:
        assert kf.fit(train, k=1, scale="none", group=False).features == ["x"]
    assert f'Left out "{name}" ({reason})' in str(said[0].message)
    assert kf.fit(train, k=1, scale="none", features=["x", name]).features == ["x", name]


@pytest.mark.parametrize(
    ("name", "cells", "treatment"),
    [
        ("miles", SCATTERED, "number"),
        ("miles", np.sort(SCATTERED), "number"),
        ("age", RNG.integers(18, 90, N), "number"),
        ("index", RNG.integers(0, 100, N), "number"),
        ("Unnamed: 0", RNG.random(N), "number"),
        ("days to date", RNG.integers(0, 400, N), "number"),
        ("sales to date", RNG.integers(30_000, 60_000, N), "number"),
        *[(name, RNG.random(N), "number") for name in ("acid", "GRID", "humidity", "idle")],
        ("zip", ["020", "0121", "161"] * (N // 3), "category, 3 values"),
        ("zip", ["02134", "NA", "94110"] * (N // 3), "category, 3 values"),
        ("section", ["1.1", "1.10", "1.2"] * (N // 3), "category, 3 values"),
        ("count", ["05", *map(str, ROWS[1:] % 30)], "number"),
        ("size", ["1.0", "1.00", "2.5"] * (N // 3), "number"),
        ("price", pd.Categorical(["$1", "$2"] * (N // 2)), "category, 2 values"),
        ("has_id", ROWS % 2 == 0, "true or false, as 1 or 0"),
        ("town", [f"town {n % 40}" for n in ROWS], "category, 40 values"),
        ("seat", [f"{n % 5}{'ABCD'[n % 4]}" for n in ROWS], "category, 20 values"),
        ("region", ["NA", "NA", "EU"] * (N // 3), "category, 2 values"),
        ("month", ["may", "jun"] * (N // 2), "category, 2 values"),
    ],
)
def test_kept(name, cells, treatment):
    assert kf.fit(table(name, cells), k=1, scale="none").columns["treatment"][name] == treatment


@ignore_notices
def test_a_counter_with_wide_gaps_is_judged_alike_in_any_order_and_named_as_a_giveaway():
    train = table("ref", np.sort(SCATTERED)).assign(x=ROWS % 7 / 3)
    for rows in (train, train.sample(frac=1, random_state=0)):
        result = kf.evaluate(rows, k=1, scale="none")
        assert result.model.features == ["x", "ref"]
        assert any('"ref" alone gives the label away' in notice for notice in result.notices)


@ignore_notices
def test_exclude_id_and_categorical():
    train = table("zone", ROWS % 3).assign(sku=SCATTERED, spare=ROWS / 3)
    model = kf.fit(train, k=1, scale="none", exclude="spare", id="sku", categorical=["zone"])
    assert model.columns["treatment"].to_dict() == {
        "x": "number",
        "zone": "category, 3 values",
        "label": "label",
        "sku": "id",
        "spare": "left out: as asked",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "x"}, "No feature column remains .*a row counter"),
        ({"features": ["x", "label"], "label": "label"}, "give the answer away"),
        *[({name: "xx"}, 'no column "xx"') for name in ("features", "exclude", "categorical")],
        *[({name: "xx"}, 'no column "xx"') for name in ("id", "label")],
        ({"feature_weights": {"xx": 2}}, 'no column "xx"'),
    ],
)
@ignore_notices
def test_refusals(options, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(table("n", ROWS), **options)


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("K-{}", roles.ID_BY_VALUES),
        ("{}.5 kg", None),
        ("seen {} times by me", FREE_TEXT),
    ],
)
def test_a_long_column_of_words_is_judged_as_a_short_one(form, reason):
    cells = pd.DataFrame({"v": [form.format(n) for n in range(5000)]})
    for frame in (cells, cells[:50]):
        assert roles.reason_to_leave_out(Column(frame, "v")) == reason
