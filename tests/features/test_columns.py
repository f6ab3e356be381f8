"""Every dtype that an analyst has, as a feature and as a label."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import knnframe as kf
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

STEPS = np.arange(24) % 3
WORDS = np.array(["lo", "mid", "hi"])[STEPS]
DAYS = pd.Series(pd.to_datetime(STEPS, unit="D"))


def arrow(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)))


NUMBERS = {
    **{name: pd.Series(STEPS, dtype=name) for name in ("f2", "f4", "u1", "Int64", "Float32")},
    "object": pd.Series(STEPS, dtype=object),
    "sparse": pd.Series(STEPS, dtype="Sparse[int]"),
    "text": pd.Series(STEPS).astype(str),
    "numbers and text": pd.Series([0, "1", 2.0] * 8),
    "decimal": pd.Series([Decimal(int(step)) for step in STEPS]),
    "arrow": arrow(STEPS),
    "arrow decimal": arrow([Decimal(int(step)) for step in STEPS]),
    "duration": pd.Series(pd.to_timedelta(STEPS, unit="D")),
    "object duration": pd.Series([timedelta(int(step)) for step in STEPS], dtype=object),
    "arrow duration": arrow([timedelta(int(step)) for step in STEPS]),
    "ordered": pd.Series(pd.Categorical(WORDS, ["lo", "mid", "hi"], ordered=True)),
    "bands": pd.Series(pd.cut(STEPS, 3)),
    "arrow ordered": arrow(pa.DictionaryArray.from_arrays(STEPS, WORDS[:3], ordered=True)),
}
DATES = {
    "date": DAYS,
    "zoned": DAYS.dt.tz_localize("Asia/Tokyo"),
    "period": DAYS.dt.to_period("D"),
    "object date": DAYS.dt.date,
    "text date": DAYS.astype(str),
    "arrow date": arrow([date(2020, 1, 1 + step) for step in STEPS]),
}
CATEGORIES = {
    **{f"{name} words": pd.Series(WORDS, dtype=name) for name in (object, "string", "category")},
    "coded": pd.Series(STEPS, dtype="category"),
    "mixture": pd.Series([1, "a", "b"] * 8),
    "postcodes": pd.Series(["01234", "01235", "90210"] * 8),
    "truths and a word": pd.Series(["true", "false", "unknown"] * 8),
    "arrow text": arrow(WORDS),
    "arrow dictionary": arrow(pa.array(WORDS).dictionary_encode()),
}
FLAGS = {
    **{name: pd.Series(STEPS > 0, dtype=name) for name in ("bool", "boolean", "Sparse[bool]")},
    "object flag": pd.Series(STEPS > 0, dtype=object),
    "arrow flag": arrow(STEPS > 0),
}
NESTED = {
    "list": pd.Series([[word] for word in WORDS]),
    "dict": pd.Series([{"a": step} for step in STEPS]),
    "arrow list": arrow([[str(word)] for word in WORDS]),
    "arrow struct": arrow([{"a": step} for step in STEPS]),
}
USABLE = NUMBERS | DATES | CATEGORIES | FLAGS


def table(cells):
    return pd.DataFrame({"still": 0.5, "v": cells, "label": WORDS})


@pytest.mark.parametrize("kind", USABLE)
def test_each_dtype_gives_its_distances_in_every_form_of_query(kind):
    train = table(USABLE[kind])
    features = ["still", "v"] if kind in DATES else None
    model = kf.fit(train, k=24, scale="none", features=features)
    wanted = np.sort(STEPS > 0 if kind in CATEGORIES | FLAGS else STEPS)
    row = train.iloc[0]
    for query in (train, train[:1], row, row.to_dict(), [0.5, row["v"]]):
        np.testing.assert_allclose(model.neighbors(query)["distance"][:24], wanted)
    assert model.explain(train[:1])["value"].tolist()[0] == 0.5


@pytest.mark.parametrize("kind", USABLE)
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_value_is_counted_however_it_is_spelled(kind, gap):
    model = kf.fit(table(USABLE[kind]), k=3, scale="none", features=["still", "v"])
    assert model.classify({"still": 0.5, "v": gap})["n_missing"].item() == 1


@pytest.mark.parametrize("kind", [name for name in USABLE if name != "f2"])
def test_labels_come_back_as_given(kind):
    labels = USABLE[kind]
    train = pd.DataFrame({"x": STEPS * 1.5, "v": labels})
    result = kf.evaluate(train, train, label="v", k=3, scale="none")
    predicted = result.model.predict(train)
    assert predicted.tolist() == labels.tolist()
    assert predicted.dtype == labels.dtype or kind == "arrow ordered"
    assert result.error_rate == 0
    assert result.model.predict({"x": None}).isna().all()


@pytest.mark.parametrize("kind", [*DATES, *NESTED, "time", "empty"])
def test_columns_without_a_distance_are_left_out(kind):
    others = {"time": [time(1 + step) for step in STEPS], "empty": arrow([None] * 24)}
    train = table((DATES | NESTED | others)[kind])
    model = kf.fit(train, k=1, scale="none")
    assert model.features == ["still"]
    assert model.predict(train.iloc[0]).index.tolist() == [0]


@pytest.mark.parametrize("kind", NESTED)
def test_nested_values_are_refused_where_they_are_asked_for(kind):
    with pytest.raises(kf.KnnframeError, match='Column "v" holds lists'):
        kf.fit(table(NESTED[kind]), features=["v"])
    with pytest.raises(kf.KnnframeError, match="holds lists"):
        kf.fit(table(NESTED[kind]), "v")


@pytest.mark.parametrize("marker", ["", " ", "NA", "N/A", "NaN", "null", "?", "#N/A"])
def test_a_missing_number_gets_the_training_median(marker):
    train = pd.DataFrame({"x": ["1", "2", marker, "9"], "y": 0.5, "label": list("abab")})
    model = kf.fit(train, k=1, scale="none")
    assert model.columns.loc["x", "treatment"] == "number, filled with 2"
    reason = model.explain({"x": marker, "y": 0.5}).iloc[0]
    assert reason[["value", "filled", "evidence"]].tolist() == [2, True, 0]


def test_a_query_without_values_gets_no_prediction():
    model = kf.fit(pd.DataFrame({"x": [1.0, 2.0], "label": [True, False]}), k=1)
    queries = pd.DataFrame({"x": [np.nan, 1.0]})
    found = model.classify(queries)
    assert found["predicted"].dtype == "boolean"
    assert found["predicted"].tolist() == [pd.NA, True]
    assert found["reason"][0] == "every feature is missing"
    assert model.probabilities(queries).iloc[0].isna().all()
    assert model.neighbors(queries)["query_id"].tolist() == [1]


@pytest.mark.parametrize(
    "cells",
    [
        [1.5, 2.5, "12 kg", 4.5],
        ["1", "1", "12 kg", "2"],
        [*range(2), "12 kg", *range(300)],
        [1.5, 2.5, *["12 kg"] * 60, *np.arange(30) / 7],
        [1.5, 2.5, *(f"{n} kg" for n in range(12, 32)), *np.arange(60) / 7],
    ],
)
def test_a_stray_word_never_turns_numbers_into_categories(cells):
    train = pd.DataFrame({"x": cells, "w": 0.5, "label": np.arange(len(cells)) % 2})
    with pytest.raises(kf.KnnframeError, match='row 2, column "x": "12 kg" is not a number'):
        kf.fit(train)
    assert kf.fit(train, k=1, categorical="x").columns["treatment"]["x"].startswith("category")


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize(
    ("kind", "cell", "problem"),
    [
        ("f4", "heavy", "not a number"),
        ("f4", "1_0", "not a number"),
        ("f4", pd.Timestamp(0), "not a number"),
        ("f4", (1, 2), "not a number"),
        ("f4", np.inf, "infinite"),
        ("f4", "-inf", "infinite"),
        ("date", "soon", "not a date"),
        ("duration", 5, "not a duration"),
    ],
)
def test_a_bad_cell_in_a_query_is_refused_with_its_place(kind, cell, problem, n_rows):
    model = kf.fit(table(USABLE[kind]), k=1, scale="none", features=["v"])
    with pytest.raises(kf.KnnframeError, match=f'row q, column "v": .* is {problem}'):
        model.predict(pd.DataFrame({"v": [cell] * n_rows}, ["q"] * n_rows))


def test_an_infinite_training_value_is_refused_with_its_place():
    with pytest.raises(kf.KnnframeError, match='row 1, column "x": inf is infinite'):
        kf.fit(pd.DataFrame({"x": [np.nan, np.inf, 1], "label": list("aba")}))


def test_an_order_is_the_training_one_whatever_the_queries_say():
    model = kf.fit(table(NUMBERS["ordered"]), k=1, scale="none")
    backwards = pd.Categorical(WORDS, ["hi", "mid", "lo"], ordered=True)
    assert model.predict(table(backwards)).tolist() == WORDS.tolist()


@pytest.mark.parametrize("twin", ["WEST", "west.", "ｗｅｓｔ", " west"])
def test_categories_that_are_probably_one_get_a_notice(twin):
    train = pd.DataFrame({"side": ["west", twin, "east"] * 4, "label": list("ab") * 6})
    [notice] = kf.fit(train, k=1, scale="none").notices
    assert notice.startswith('Column "side": the values') and f'"{twin}"' in notice


def test_a_word_in_a_files_numbers_may_be_named_as_missing(tmp_path):
    (tmp_path / "rows.csv").write_text("x,label\n1.5,a\n2.5,a\nnone given,b\n4.5,b\n")
    with pytest.raises(kf.KnnframeError, match=r"na_values=\['none given'\]"):
        kf.fit(kf.load(tmp_path / "rows.csv"))
    model = kf.fit(kf.load(tmp_path / "rows.csv", na_values=["none given"]), k=1)
    assert model.columns["n_missing"]["x"] == 1


def test_dates_beyond_the_range_of_nanoseconds_count_their_days():
    ends = np.array(["1500-01-01", "9999-12-30"], "datetime64[s]")
    train = pd.DataFrame({"end": ends, "label": ["a", "b"]})
    model = kf.fit(train, features=["end"], k=1, scale="none")
    table = model.neighbors(pd.DataFrame({"end": ends + np.timedelta64(1, "D")}))
    assert table[["neighbor_label", "distance"]].to_numpy().tolist() == [["a", 1], ["b", 1]]


@pytest.mark.parametrize(
    ("cells", "query", "gap"),
    [
        (["$1,200", "$3,400.50", "($5)"], "$1,300", 100),
        (["12 kg", "30 kg", "41.5 kg"], "13 kg", 1),
        (["12%", "50%", "99%"], "13%", 0.01),
    ],
)
def test_spelled_numbers_are_the_same_in_a_frame_as_in_a_file(cells, query, gap, tmp_path):
    train = pd.DataFrame({"v": cells, "label": list("abb")})
    train.to_csv(tmp_path / "rows.csv", index=False)
    from_frame = kf.fit(train, k=3, scale="none")
    from_file = kf.fit(kf.load(tmp_path / "rows.csv"), k=3, scale="none")
    pd.testing.assert_frame_equal(from_frame.neighbors([0.0]), from_file.neighbors([0.0]))
    assert from_frame.notices[0].startswith('Column "v" is read as')
    assert from_frame.neighbors([query])["distance"][0] == pytest.approx(gap)


def test_a_query_may_add_a_currency_or_leave_out_a_unit_but_not_change_it():
    bare = kf.fit(pd.DataFrame({"v": [1200.5, 9000], "label": ["a", "b"]}), k=1, scale="none")
    assert bare.neighbors(["$1,201.50"])["distance"].item() == 1
    kilos = kf.fit(pd.DataFrame({"v": ["1 kg", "9.5 kg"], "label": ["a", "b"]}), k=1, scale="none")
    assert kilos.neighbors(["2"])["distance"].item() == 1
    for model in (bare, kilos):
        with pytest.raises(kf.KnnframeError, match='"2 g" is not a number'):
            model.predict(["2 g"])


@pytest.mark.parametrize("n_others", [0, 1, 40])
def test_the_decimal_mark_is_the_training_one_whatever_other_queries_show(n_others):
    model = kf.fit(pd.DataFrame({"v": ["1,5", "1.200,5"], "label": ["a", "b"]}), k=1, scale="none")
    assert model.predict(pd.DataFrame({"v": ["1,200", *["2.5"] * n_others]}))[0] == "a"


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("code", [2134, 2134.0, "2134", "02134", b"02134"])
def test_a_code_matches_after_a_spreadsheet_has_dropped_its_zero(code, n_rows):
    train = pd.DataFrame({"zip": ["02134", "00501"] * 3, "label": ["east", "north"] * 3})
    found = kf.fit(train, k=1, scale="none").neighbors(pd.DataFrame({"zip": [code] * n_rows}))
    assert set(found["neighbor_label"]) == {"east"} and found["distance"].max() == 0


def test_a_number_that_two_codes_could_be_matches_neither():
    train = pd.DataFrame({"area": ["020", "0020"] * 3, "label": ["a", "b"] * 3})
    assert kf.fit(train, k=1, scale="none").neighbors([20])["distance"].min() == 1


def test_a_few_repeating_values_with_a_word_are_categories():
    model = kf.fit(pd.DataFrame({"v": ["1", "2", "3+"] * 4, "label": list("abc") * 4}), k=1)
    assert model.predict([["3+"], [2]]).tolist() == ["c", "b"]
    assert model.notices[0].startswith('Column "v" has "3+" among a few numbers')


def test_bytes_match_text():
    train = pd.DataFrame({"soil": [b"clay", b"sand"] * 3, "label": [b"oak", b"elm"] * 3})
    train.loc[5, "label"] = b"?"
    test = pd.DataFrame({"soil": ["clay", "sand"], "label": ["oak", "elm"]})
    result = kf.evaluate(train, test, k=1, scale="none")
    assert (result.error_rate, len(result.model.classes)) == (0, 2)


@pytest.mark.parametrize("other", [1.5, np.nan])
def test_a_number_near_the_largest_float_is_refused_with_its_row(other):
    train = pd.DataFrame({"x": [0.5, other, -1.797e308, 2.5], "label": list("abab")})
    with pytest.raises(kf.KnnframeError, match=r'row 2, column "x": .* is beyond'):
        kf.fit(train, "label")
    with pytest.raises(kf.KnnframeError, match=r'row 2, column "x": .* is beyond'):
        kf.fit(train.drop(index=2), "label").predict(train)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_huge_values_that_repeat_give_no_warning():
    train = pd.DataFrame({"x": [1e300, -2e300] * 30, "label": list("ab") * 30})
    assert kf.fit(train).predict([9e299]).item() == "a"
