"""`Model.add` gives the old distance more rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import knnframe as kf
from knnframe.features import SCALES
from tests.classifier.stored.generate import SETTINGS, every_kind

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


def birds(**more):
    return pd.DataFrame({"x": [1.5, 2.5, 7.5, 9.5], "label": [*"ccdd"], **more})


def distances(model, queries):
    return model.neighbors(queries).set_index(["query_id", "neighbor_id"])["distance"]


@pytest.mark.parametrize("scale", SCALES)
def test_new_classes_and_categories_move_no_old_row(scale):
    train, queries = every_kind(60, seed=1), every_kind(15, seed=2)
    more = every_kind(30, seed=3).assign(colour="amber", kind="alder", size=50.0)
    model = kf.fit(train, "kind", k=59, scale=scale, weights="uniform", **SETTINGS)
    before, grown = distances(model, queries), model.add(more)
    after = distances(grown, queries)
    shared = before.index.intersection(after.index)
    assert len(shared) >= 15 * 29
    np.testing.assert_allclose(after[shared], before[shared], rtol=1e-12)
    assert (grown.classes, grown.n_train, grown.k) == (["alder", "ash", "elm", "oak"], 89, 59)
    assert (model.classes, model.n_train) == (["ash", "elm", "oak"], 59)
    assert (grown.neighbors(more).groupby("query_id")["distance"].min() == 0).all()


def test_without_a_scale_adding_is_fitting_on_all_the_rows():
    table = every_kind(90, seed=1).dropna().reset_index(drop=True)
    options = {"k": 5, "scale": "none", "class_weights": "balanced", **SETTINGS}
    options["features"] = [name for name in SETTINGS["features"] if name != "says"]
    whole, queries = kf.fit(table, "kind", **options), every_kind(30, seed=2).dropna()
    first = table[table["kind"] != "ash"].query("colour != 'green'")
    rest = table.drop(first.index)
    grown = kf.fit(first, "kind", **options).add(rest[:9]).add(rest[9:].iloc[:, ::-1])
    pd.testing.assert_frame_equal(grown.probabilities(queries), whole.probabilities(queries))
    pd.testing.assert_frame_equal(grown.columns, whole.columns)


@pytest.mark.parametrize(
    ("old", "new", "classes"),
    [
        (pd.Categorical([*"ddcc"], [*"dzc"]), ["a", "c"], pd.Categorical([*"dca"], [*"dzca"])),
        ([1, 1, 2, 2], ["2", 0.0], [0, 1, 2]),
        ([1, 1, 2, 2], [2.5, 1], [1.0, 2.0, 2.5]),
        ([1, 1, 2, 2], ["many", 1], [1, 2, "many"]),
        ([True, True, False, False], ["false", None], [False, True]),
        ([(1,), (1,), (2,), (2,)], [(0,), (2,)], [(0,), (1,), (2,)]),
    ],
)
def test_the_label_keeps_its_type_where_it_can(old, new, classes):
    model = kf.fit(birds(label=old), k=1, scale="none")
    grown = model.add(pd.DataFrame({"x": [20.0, 30.0], "label": pd.Series(new, dtype=object)}))
    assert repr(grown.classes) == repr(list(classes))
    assert grown.predict([1.0]).dtype == pd.Series(classes).dtype


def test_added_rows_are_named_and_carried_alike_before_and_after_a_save(tmp_path):
    train = birds(label=[*"ccd", None], ward=[*"pqrs"])
    model = kf.fit(train, "label", k=1, scale="none", features="x", keep="ward")
    model.save(tmp_path / "model.parquet")
    for each in (model, kf.load_model(tmp_path / "model.parquet")):
        with pytest.warns(kf.KnnframeWarning, match="Set aside 1 row"):
            grown = each.add(pd.DataFrame({"X": [19, 20], "label": [None, "e"], "ward": [*"tu"]}))
        grown = grown.add({"x": 30, "label": "c"})
        near = grown.neighbors([[8.0], [19.0], [31.0]], columns="ward").fillna("")
        assert near[["neighbor_id", "ward"]].to_numpy().tolist() == [[2, "r"], [5, "u"], [6, ""]]
        assert "Set aside 2 rows" in grown.notices[-1]


def test_rows_with_names_of_their_own_keep_them():
    grown = kf.fit(birds()[2:].assign(label=[*"cd"]), k=1, scale="none").add(birds()[:2])
    assert grown.neighbors(birds())["neighbor_id"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": 1.0, "grade": "low"}, 'no column "label" in the rows to add'),
        ({"label": "c", "grade": "low"}, 'no column "x"'),
        ({"x": "wide", "label": "c", "grade": "low"}, 'row 0, column "x": "wide" is not a number'),
        ({"x": 1.0, "label": "c", "grade": "top"}, '"top" has no place among the ordered'),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, message):
    train = birds(grade=pd.Categorical(["low", "high"] * 2, ["low", "high"], ordered=True))
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(train, "label", k=1, scale="none").add(rows)


def test_a_threshold_keeps_its_class_when_that_is_no_longer_the_rarer(tmp_path):
    train = birds(label=[*"cccd"], day=[1, 2, 3, 4], nest=[*"ppqq"])
    model = kf.fit(train, "label", k=3, scale="none", threshold=0.3, time="day", group="nest")
    grown = model.add(pd.DataFrame({"x": [50.0, 60.0, 70.0], "label": "d"}))
    grown.save(tmp_path / "model.parquet")
    for each in (model, grown, kf.load_model(tmp_path / "model.parquet")):
        assert each.predict([[7.0], [0.0]]).tolist() == ["d", "c"]
    assert [*pd.read_parquet(tmp_path / "model.parquet")] == ["x", "label"]
    with pytest.raises(kf.KnnframeError, match="two classes"):
        model.add({"x": 0.5, "label": "e"})


@pytest.mark.parametrize(("old", "new"), [(list, str), (str, list), (np.float32, str)])
def test_vectors_may_be_added_in_another_form(old, new, tmp_path):
    train = pd.DataFrame({"v": [old([0.1, 2.0]), old([5.0, 6.0])], "label": ["a", "b"]})
    rows = pd.DataFrame({"v": [new([9.0, 9.0]), None], "label": ["c", "b"]})
    kf.fit(train, "label", k=1, scale="none").add(rows).save(tmp_path / "model.parquet")
    found = kf.load_model(tmp_path / "model.parquet").neighbors(pd.concat([train, rows[:1]]))
    assert found["neighbor_label"].tolist() == ["a", "b", "c"] and not found["distance"].any()


def test_vectors_as_text_may_be_added_to_arrows_lists():
    vectors = pd.array([[1, 2], [5, 6]], pd.ArrowDtype(pa.list_(pa.float32(), 2)))
    model = kf.fit(pd.DataFrame({"v": vectors, "label": ["a", "b"]}), k=1, scale="none")
    assert model.add(pd.DataFrame({"v": ["[9, 9]"], "label": ["c"]})).predict([9, 8]).item() == "c"
