"""A saved model is one Parquet file, which gives the same answers wherever it is opened."""

import datetime as dt
import enum
import pickle
import subprocess
import sys
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import knnframe as kf
from knnframe.classifier import model_file, stored_values
from knnframe.classifier.stored_rows import read_frame, to_table
from knnframe.classifier.stored_values import from_json, to_json
from knnframe.features import SCALES, Training
from knnframe.features.encoders import ENCODERS
from knnframe.settings import METRICS, WEIGHTS, Settings
from tests.classifier.stored.generate import FOLDER, SETTINGS, every_kind

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")

ANSWERS = """
def answers(model, queries):
    methods = model.classify, model.probabilities, model.explain, model.novelty
    near = model.neighbors(queries, columns="note", all_ties=True)
    tables = [near, model.columns, *(method(queries) for method in methods)]
    return [repr(model), model.notices, *(table.to_csv() + repr(table.dtypes) for table in tables)]
"""
IN_A_NEW_PROCESS = f"""{ANSWERS}
import pickle, sys, warnings, knnframe as kf
warnings.simplefilter("ignore")
queries = pickle.load(sys.stdin.buffer)
pickle.dump([answers(kf.load_model(path), queries) for path in sys.argv[1:]], sys.stdout.buffer)
"""


def small():
    return pd.DataFrame({"x": [1.5, 2.5, 7.5, 9.5], "label": [*"aabb"]})


@pytest.fixture
def saved(tmp_path):
    kf.fit(small(), k=1, scale="standard").save(tmp_path / "model.parquet")
    return tmp_path / "model.parquet"


def test_every_scale_and_kind_of_column_answers_alike_in_a_new_process(tmp_path):
    train, queries = every_kind(60, seed=1), every_kind(15, seed=2)
    queries.loc[9, "colour"] = "unseen"
    cases = [{"scale": scale, "k": 4} for scale in SCALES]
    cases += [{"scale": "standard", "metric": metric, "k": 4, "place": None} for metric in METRICS]
    cases += [{"scale": "minmax", "weights": weights} for weights in WEIGHTS]
    cases += [{"k": 3, "scale": "none", "class_weights": {"oak": 2}, "min_vote_share": 0.6}]
    models = [kf.fit(train, "kind", **SETTINGS | case) for case in cases]
    models += [each.add(queries) for each in models[: len(SCALES)]]
    assert {type(each) for each in models[0]._fitted.training.schema.columns} >= set(ENCODERS)
    paths = [tmp_path / f"{at}.parquet" for at in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        model.save(path)
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, *paths]
    there = pickle.loads(subprocess.check_output(command, input=pickle.dumps(queries)))
    exec(ANSWERS, here := {})
    assert there == [here["answers"](model, queries) for model in models]


@pytest.mark.parametrize("expected", sorted(FOLDER.glob("*.csv")), ids=lambda path: path.stem)
def test_a_file_of_every_released_version_gives_its_answers(expected):
    model = kf.load_model(expected.with_suffix(".parquet"))
    queries = pd.read_parquet(FOLDER / f"{expected.stem.split('-')[0]}-queries.parquet")
    near = model.neighbors(queries, columns="note").groupby("query_id")["distance"].min()
    answers = model.probabilities(queries).assign(nearest=near.to_numpy())
    pd.testing.assert_frame_equal(answers, pd.read_csv(expected), rtol=1e-6)


def test_the_current_version_has_a_stored_file():
    assert list(FOLDER.glob(f"{model_file.FORMAT_VERSION}-*.csv"))


def test_loading_learns_nothing_again(tmp_path, monkeypatch):
    model, queries = kf.fit(every_kind(60, 1), "kind", **SETTINGS), every_kind(9, 2)
    model.save(tmp_path / "model.parquet")
    expected = model.probabilities(queries)
    for name in SCALES:
        monkeypatch.setitem(SCALES, name, SCALES[name]._replace(learn=None))
    monkeypatch.setattr(np, "median", np.min)
    monkeypatch.setattr(Training, "partial_moments", None)
    assert kf.load_model(tmp_path / "model.parquet").probabilities(queries).equals(expected)


MOMENTS = pd.date_range("2024-03-30", periods=4, freq="13h")
COLUMNS = {
    "int8": pd.Series([3, 1, 3, -2], dtype="int8"),
    "huge": pd.Series([2**63 + 1, 1, 2**63 + 1, 7], dtype="uint64"),
    "float16": pd.Series([0.1, 2, 0.1, np.nan], dtype="float16"),
    "float32": pd.Series([0.1, 2, 0.1, np.nan], dtype="float32"),
    "bool": pd.Series([True, False, True, True]),
    "Int64": pd.Series([2**60 + 1, 1, None, 1], dtype="Int64"),
    "boolean": pd.Series([True, False, None, True], dtype="boolean"),
    "str": pd.Series(["007", "é", None, "=1"]),
    "string": pd.Series(["a", "b", None, "a"], dtype="string[python]"),
    "objects": pd.Series(["a", "b", None, "a"], dtype=object),
    "surrogate": pd.Series(["a\udcff", "b", np.nan, "a"], dtype=object),
    "bytes": pd.Series([b"a", b"\xff", None, b"a"]),
    "mixed": pd.Series([1, "one", 2.5, (None, np.int8(1))]),
    "tuples": pd.Series([(1, "a"), (2, "b"), (1, "a"), (3,)]),
    "long": pd.Series([10**30, 1, 2, 1]),
    "decimal": pd.Series([Decimal("1.10"), Decimal(2), None, Decimal(2)]),
    "uuid": pd.Series([UUID(int=1), UUID(int=2)] * 2),
    "dates": pd.Series([dt.date(2024, 1, 1), dt.date(1, 2, 3), None, dt.date(2024, 1, 1)]),
    "clock": pd.Series([dt.time(1), dt.timedelta(3), dt.datetime(9999, 1, 2), dt.time(1)]),
    "seconds": pd.Series(MOMENTS.as_unit("s")),
    "zoned": pd.Series(MOMENTS.as_unit("s").tz_localize("UTC").tz_convert("Europe/Paris")),
    "dateutil": pd.Series(MOMENTS.tz_localize("dateutil/Asia/Tokyo")).dt.tz_convert("+05:30"),
    "duration": pd.Series(MOMENTS - MOMENTS[0]),
    "period": pd.Series(MOMENTS.to_period("D")),
    "sparse": pd.Series([0, 1, 0, 2], dtype="Sparse[int]"),
    "categories": pd.Series(pd.Categorical([*"ba", None, "b"], [*"cba"], ordered=True)),
    "numbered": pd.Series(pd.Categorical([3, 1, None, 3], [3, 2, 1])),
    "flags": pd.Series(pd.Categorical([True, False, True, True])),
    "look_alike": pd.Series(pd.Categorical([1, "1", (2, 3), 1])),
    "bands": pd.qcut(pd.Series([1.0, 2, 3, 4]), 2),
    "intervals": pd.Series(pd.interval_range(0, 4)),
    "arrow_text": pd.Series(["a", "b", None, "a"], dtype=pd.ArrowDtype(pa.string())),
    "arrow_time": pd.Series(MOMENTS, dtype=pd.ArrowDtype(pa.timestamp("s"))),
    "arrow_codes": pd.Series([*"abab"], dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_labels_ids_and_categories_come_back_as_they_were(kind, tmp_path):
    cells = COLUMNS[kind]
    train = pd.DataFrame({"x": [1.5, 2.5, 7.5, 9.5], "y": cells, "same": cells, "kept": cells})
    train = train if kind == "float16" else train.set_axis(pd.Index(cells, name=("row", 1)))
    model = kf.fit(
        train, "y", k=1, scale="none", features=["x", "same"], categorical="same", keep="kept"
    )
    model.save(tmp_path / "model.parquet")
    loaded = kf.load_model(tmp_path / "model.parquet")
    assert list(map(repr, loaded.classes)) == list(map(repr, model.classes))
    pd.testing.assert_series_equal(loaded.predict(train), model.predict(train), check_freq=False)
    near, expected = (each.neighbors(train, columns="kept") for each in (loaded, model))
    pd.testing.assert_frame_equal(near, expected, check_exact=True)
    assert repr(near.to_numpy().tolist()) == repr(expected.to_numpy().tolist())
    assert len(pd.read_parquet(tmp_path / "model.parquet")) == model.n_train


@pytest.mark.parametrize("names", [[0, 1, 2], [1, "1", None], [("a", 1), ("a", 2), ("b", "")]])
def test_names_of_any_type_and_an_index_of_several_levels_come_back(names):
    index = pd.MultiIndex.from_arrays([[1, 2], ["a", "b"]], names=["site", 0])
    frame = pd.DataFrame([[1.5, "a", True], [2.5, "b", False]], index)
    frame.columns = pd.Index(names, tupleize_cols=False)
    table, notes = to_table(frame)
    pq.write_table(table, file := pa.BufferOutputStream())
    restored, _ = read_frame(file.getvalue(), from_json(to_json(notes)), names)
    assert (restored.index.names, restored.index.tolist()) == (index.names, index.tolist())
    pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in (restored, frame)))


def test_pandas_opens_the_rows_and_finds_nothing_else(tmp_path):
    source = tmp_path / "private folder" / "people.csv"
    source.parent.mkdir()
    source.write_text("x,salary,ward,label\n1.5,secret,w1,a\n2.5,secret,w2,\n7.5,secret,w3,b\n")
    train = kf.load(source).rename_axis("person")
    train.attrs["mine"] = "secret"
    kf.fit(train, k=1, exclude=["salary", "ward"], keep="ward").save(path := tmp_path / "m.parquet")
    expected = train.loc[[0, 2], ["x", "ward", "label"]]
    pd.testing.assert_frame_equal(pd.read_parquet(path), expected, check_index_type=False)
    for text in ("secret", "w2", "private folder", tmp_path.name, "people.csv"):
        assert text.encode() not in path.read_bytes()
    with pytest.raises(kf.KnnframeError, match=r"does not carry the column .salary"):
        kf.load_model(path).neighbors([1.0], columns="salary")


def test_a_loaded_model_saves_to_the_same_bytes_and_pickles(saved):
    before, loaded = saved.read_bytes(), kf.load_model(saved)
    loaded.save(saved, overwrite=True)
    assert saved.read_bytes() == before
    assert pickle.loads(pickle.dumps(loaded)).predict([8.0]).tolist() == ["b"]


def test_a_file_is_replaced_only_on_request_and_only_when_whole(saved, monkeypatch):
    before, other = saved.read_bytes(), kf.fit(small(), k=3, scale="none")
    with pytest.raises(kf.KnnframeError, match=r"already exists.*overwrite=True"):
        other.save(saved)

    def full_disk(*_):
        raise OSError(28, "")

    with monkeypatch.context() as patch, pytest.raises(kf.KnnframeError, match="Free some space"):
        patch.setattr(pq.ParquetWriter, "add_key_value_metadata", full_disk)
        other.save(saved, overwrite=True)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)
    other.save(saved, overwrite=True)
    assert kf.load_model(saved).k == 3


def test_a_value_that_would_need_code_to_come_back_is_refused(tmp_path):
    tree = enum.Enum("Tree", "ASH ELM")
    model = kf.fit(small().assign(label=[*tree, *tree]), k=1, scale="none")
    with pytest.raises(kf.KnnframeError, match=r"cannot hold.*\(Tree\)"):
        model.save(tmp_path / "model.parquet")
    assert not list(tmp_path.iterdir())


def test_a_change_to_any_byte_is_refused(saved):
    content = saved.read_bytes()
    with saved.open("r+b", buffering=0) as file:
        for at, byte in enumerate(content):
            file.seek(at), file.write(bytes([byte ^ 1 << at % 8]))
            with pytest.raises(kf.KnnframeError, match=r"model.parquet.*(damaged|newer)"):
                kf.load_model(saved)
            file.seek(at), file.write(bytes([byte]))


@pytest.mark.parametrize("size", [4, 7, 100, -1])
def test_a_file_that_is_cut_short_is_refused(saved, size):
    saved.write_bytes(saved.read_bytes()[:size])
    with pytest.raises(kf.KnnframeError, match="damaged"):
        kf.load_model(saved)


@pytest.mark.parametrize("write", ["to_parquet", "to_csv", "to_pickle", "to_feather", None])
def test_another_kind_of_file_is_refused(saved, write):
    getattr(small(), write)(saved) if write else saved.write_bytes(b"")
    with pytest.raises(kf.KnnframeError, match="is not a knnframe model"):
        kf.load_model(saved)


def test_what_is_no_file_is_refused(tmp_path):
    of_folder = "Permission denied" if sys.platform == "win32" else "directory"
    for path, reason in [(tmp_path, of_folder), (tmp_path / "no", "No such"), (small(), "path")]:
        with pytest.raises(kf.KnnframeError, match=reason):
            kf.load_model(path)


def test_a_newer_format_is_refused(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        kf.load_model(saved).save(saved, overwrite=True)
    with pytest.raises(kf.KnnframeError, match=r"newer.*version 99.*Upgrade"):
        kf.load_model(saved)


@pytest.mark.parametrize(("ours", "theirs"), [('"Choice"', '"Popen"'), ('"ties"', '"later"')])
def test_a_class_or_field_that_is_not_listed_is_refused(saved, monkeypatch, ours, theirs):
    monkeypatch.setattr(model_file, "to_json", lambda value: to_json(value).replace(ours, theirs))
    kf.load_model(saved).save(saved, overwrite=True)
    with pytest.raises(kf.KnnframeError, match=f"newer.*{theirs[1:]}"):
        kf.load_model(saved)


def test_a_field_that_a_file_lacks_takes_its_default():
    assert stored_values.from_json('{"Settings":[["k",3]]}') == Settings(k=3)


def test_the_stored_files_hold_every_class_that_a_file_can():
    stored = b"".join(path.read_bytes() for path in FOLDER.glob("*.parquet"))
    names = [record.__name__ for record in stored_values.RECORDS]
    assert [name for name in names if f'{{"{name}":'.encode() not in stored] == []
