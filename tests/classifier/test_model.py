"""The model and its tables, as a pandas user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

NEIGHBORS = "query_id neighbor_rank neighbor_id neighbor_label distance vote n_tied"


def table():
    return pd.DataFrame({"x": [0.5, 1.5, 8.5, 9.5], "kind": list("ppqq"), "label": list("aabb")})


def test_the_products_example(examples):
    goods = kf.load_classes(examples / "products", columns=["price", "rating"])
    model = kf.fit(goods, k="half")
    assert (model.k, model.scale) == (5, "none")
    assert model.classify([10, 10]).iloc[0].tolist()[:2] == ["零食", 0.6]
    near = model.neighbors([10, 10])
    assert near["neighbor_label"].tolist() == ["零食", "零食", "电器", "零食", "电器"]
    assert near["distance"].round(4).tolist() == [9.5, 13.4536, 20.025, 21.5407, 30.0666]
    assert goods.loc[near["neighbor_id"], "label"].tolist() == near["neighbor_label"].tolist()


def test_the_two_class_example(examples):
    train, test = (kf.load(examples / f"two_class_{part}.csv") for part in ("train", "test"))
    result = kf.evaluate(train, test, k=13)
    assert result.predictions["predicted"].astype(int).tolist() == [2, 1, 1, 2, 2, 2]
    assert result.confusion.to_numpy().tolist() == [[2, 1], [0, 3]]
    assert (result.error_rate, result.accuracy) == (1 / 6, 5 / 6)


def test_each_table_has_its_columns():
    model = kf.fit(table(), k=2)
    columns = {
        "classify": "predicted vote_share vote_tied n_missing reason",
        "probabilities": "a b",
        "neighbors": NEIGHBORS,
        "explain": "query_id feature value distance_share evidence filled",
    }
    assert {name: " ".join(getattr(model, name)(table())) for name in columns} == columns
    assert model.neighbors(table())["neighbor_rank"].tolist() == [1, 2] * 4


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([9, 3, 7, 1], name="n"),
        pd.Index(list("wxyz")),
        pd.CategoricalIndex(list("wxyz")),
        pd.date_range("2024", periods=4, tz="UTC"),
        pd.period_range("2024", periods=4, freq="M"),
        pd.interval_range(0, 4),
        pd.MultiIndex.from_product([["u", "v"], [1, 2]]),
    ],
)
def test_results_stand_on_any_index(index):
    train = table().set_axis(index)
    model, queries = kf.fit(train, k=1), train[::-1]
    for result in (model.predict(queries), model.classify(queries), model.probabilities(queries)):
        pd.testing.assert_index_equal(result.index, queries.index)
    near = model.neighbors(queries)
    assert train.loc[near["neighbor_id"], "x"].tolist() == queries["x"].tolist()
    assert near["query_id"].tolist() == queries.index.tolist()
    result = kf.evaluate(train, k=1, folds=2)
    pd.testing.assert_series_equal(result.predictions["actual"], train["label"].rename("actual"))
    assert isinstance(result.notices, list)


def test_repeated_ids_add_positions():
    train = table().set_axis([7, 7, 8, 8])
    model = kf.fit(train, k=1)
    near = model.neighbors(train[::-1])
    assert near["query_row"].tolist() == [0, 1, 2, 3]
    assert near["neighbor_row"].tolist() == [3, 2, 1, 0]
    assert model.explain(train[:2])["query_row"].tolist() == [0, 0, 1, 1]
    assert kf.evaluate(train, k=1, folds=2).neighbors["neighbor_row"].tolist() == [1, 0, 3, 2]


def test_an_id_column_takes_the_place_of_the_index():
    model = kf.fit(table().drop(columns="kind").assign(sku=[11, 12, 13, 14]), k=1, id="sku")
    near = model.neighbors({"x": 9.4, "sku": 2**60 + 1}, columns=["x"])
    assert near[["query_id", "neighbor_id"]].iloc[0].tolist() == [2**60 + 1, 14]
    assert near["x"].tolist() == [9.5]
    assert model.neighbors({"x": 9.4})["query_id"].tolist() == [0]


def test_an_added_column_may_not_hide_one_of_the_tables_own():
    with pytest.raises(kf.KnnframeError, match='its own column "distance"'):
        kf.fit(table().rename(columns={"x": "distance"}), k=1).neighbors(
            [1, "p"], columns=["distance"]
        )


def test_more_neighbours_than_rows_are_refused():
    with pytest.raises(kf.KnnframeError, match="k=5 asks for more neighbours than the 4"):
        kf.fit(table(), k=5)


def _scribble(result):
    if len(result):
        result.iloc[:] = result.iloc[::-1].to_numpy()


def test_later_edits_never_reach_a_model():
    train, weights = table(), {"x": 2}
    model = kf.fit(train, k=3, scale="none", feature_weights=weights)

    def results():
        asked = model.predict, model.classify, model.probabilities, model.explain
        shown = [model.columns, model.neighbors(table(), columns=["x", "kind"])]
        return [pd.DataFrame(result) for result in [*shown, *(ask(table()) for ask in asked)]]

    before = [result.copy() for result in results()]
    train.loc[:, "x"], train.loc[:, "kind"], train.loc[0, "label"] = 0.0, "z", "b"
    train.index, weights["x"] = list("wxyz"), 0
    model.features.clear()
    model.classes.clear()
    for result in results():
        _scribble(result)
    for one, other in zip(before, results(), strict=True):
        pd.testing.assert_frame_equal(one, other)
    with pytest.raises(AttributeError):
        model.k = 1


def test_the_users_frames_are_never_changed():
    train = table().assign(x=[0.5, np.nan, 8.5, 9.5])
    before = train.copy()
    kf.evaluate(train, train, k=1).model.explain(train)
    pd.testing.assert_frame_equal(train, before)


def test_a_used_model_pickles():
    model = kf.fit(table(), k=3, scale="learned")
    near = model.neighbors(table(), all_ties=True)
    copy = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(copy.neighbors(table(), all_ties=True), near)


def people():
    names = {"name": [f"secret {at}" for at in range(4)], "ward": [f"ward {at}" for at in range(4)]}
    rows = pd.DataFrame({"x": [1.5, 7.5, 2.5, 9.5], "label": ["a", None, "a", "b"], **names})
    return rows.assign(clinic="hidden clinic", code=["c1", "unlabelled", "c3", "c1"])


@pytest.mark.parametrize("given", [{"exclude": ["name", "ward", "clinic"]}, {"features": ["x"]}])
def test_a_pickle_carries_only_the_columns_and_rows_that_the_model_needs(given):
    train = people().set_axis([f"secret row {at}" for at in range(4)])
    options = {"k": 1, "scale": "none", "id": "code", "group": "clinic", "keep": "ward"}
    model = kf.fit(train, "label", **options, **given)
    stored = pickle.dumps(model)
    assert not any(text in stored for text in (b"secret", b"hidden"))
    assert b"ward 1" not in stored and b"ward 2" in stored
    copy = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert (repr(copy), copy.notices) == (repr(model), model.notices)
    near = model.neighbors([[9.0]], columns=["ward"])
    assert near["neighbor_row"].tolist() == [3]
    pd.testing.assert_frame_equal(copy.neighbors([[9.0]], columns=["ward"]), near)
    assert model.neighbors([[9.0]], columns="name")["name"].tolist() == ["secret 3"]
    with pytest.raises(kf.KnnframeError, match=r"does not carry the column .name.*keep=\['name'\]"):
        copy.neighbors([[9.0]], columns="name")


def test_a_printed_model_spells_out_control_characters():
    train = pd.DataFrame({"x\x1b[2J": [1.5, 2.5], "label": ["a\x07", "b\rc"]})
    shown = repr(kf.fit(train, k=1, scale="none"))
    assert shown.replace("\n", "").isprintable() and "x\\x1b[2J" in shown


def test_a_model_prints_what_is_in_force():
    model = kf.fit(table().assign(id=range(4), **{"<b>": 0.5}), k=3, scale="minmax")
    for shown in (repr(model), model._repr_html_()):
        for fact in ("k=3, scale=minmax", "category, 2 values", "left out: an id"):
            assert fact in shown
    assert "<b>" not in model._repr_html_()


def test_a_pickle_carries_neither_the_files_name_nor_the_frames_attrs(tmp_path):
    (path := tmp_path / "secret.csv").write_text("x,label\n1.5,a\n2.5,b\n", "utf-8")
    train = kf.load(path)
    train.attrs["origin"] = "a secret place"
    assert b"secret" not in pickle.dumps(kf.fit(train, k=1))
    assert train.attrs["origin"] == "a secret place"
