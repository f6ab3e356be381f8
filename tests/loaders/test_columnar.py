import pickle
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import Options, count_rows, is_table, load, load_classes, open_parquet
from tests.loaders.helpers import cells, kinds

FRAME = pd.DataFrame({"n": [1, 2, 3], "size": [0.5, None, 2.0], "kind": ["01", "NA", "01"]})


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_the_format_is_told_by_content_and_types_are_kept(tmp_path, save):
    save(FRAME, tmp_path / "t.dat")
    frame = load(tmp_path / "t.dat")
    assert (cells(frame), kinds(frame)) == (cells(FRAME), kinds(FRAME))
    assert list(load(tmp_path / "t.dat", columns=["kind", "n"])) == ["kind", "n"]


@pytest.mark.parametrize(
    "index", [pd.Index(["p", "q", "r"], name="sku"), pd.RangeIndex(10, 16, 2), pd.Index([5, 1, 9])]
)
def test_a_stored_index_is_restored(tmp_path, index):
    FRAME.set_axis(index).to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_index_equal(load(tmp_path / "t.parquet").index, index)


def test_missing_values_blur_neither_labels_nor_long_ids(tmp_path):
    columns = {
        " id ": [2**60 + 1, None],
        "k": [1, None],
        "n": [1, None],
        "flag": [True, None],
        "price": [Decimal("0.10"), None],
        "text": [" a ", ""],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    frame = load(tmp_path / "t.parquet", label="k")
    assert frame.columns[0] == "id"
    assert list(cells(frame).values()) == [
        [first, None] for first in (2**60 + 1, 1, 1, True, 0.1, "a")
    ]
    assert kinds(frame) == ["Int64", "Int64", "float64", "boolean", "float64", "text"]


def test_text_and_lists_stay_what_the_file_declares(tmp_path):
    columns = {"v": ["1,5", "2,25"], "code": ["1", "2"], "vector": [[0.5, 1.0], [2.0, 3.0]]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    frame = load(tmp_path / "t.parquet")
    assert frame.assign(vector=frame["vector"].map(list)).to_dict("list") == columns


@pytest.mark.parametrize("values", [[3, 1, 3], [3, None, 1]])
def test_an_integer_categorical_stays_a_category(tmp_path, values):
    saved = pd.DataFrame({"zone": pd.Categorical(values)})
    saved.to_parquet(tmp_path / "t.parquet")
    frame = load(tmp_path / "t.parquet")
    assert (cells(frame), kinds(frame)) == ({"zone": values}, ["category"])
    assert [str(zone) for zone in frame["zone"].cat.categories] == ["1", "3"]


def test_an_ordered_integer_categorical_keeps_its_order_or_says_that_the_file_lacks_it(tmp_path):
    saved = pd.DataFrame({"zone": pd.Categorical([1, 3, 2], [2, 1, 3], ordered=True)})
    saved.to_feather(tmp_path / "t.feather")
    assert load(tmp_path / "t.feather")["zone"].dtype == saved["zone"].dtype
    saved.to_parquet(tmp_path / "t.parquet")
    with pytest.warns(KnnframeWarning, match='order of the categories in "zone".*Feather'):
        zone = load(tmp_path / "t.parquet")["zone"]
    assert zone.dtype == pd.CategoricalDtype([1, 2, 3], ordered=True)


def save_parts(folder, *names):
    for at, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"n": [at]}).to_parquet(folder / name)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["0000_part_00.parquet", "0001_part_00.parquet"],
        ["2024/may.parquet", "2025/june.parquet"],
        ["a.parquet", "later/b.parquet"],
    ],
)
def test_a_folder_gives_the_rows_that_pandas_reads(tmp_path, names):
    assert cells(load(save_parts(tmp_path, *names))) == cells(pd.read_parquet(tmp_path))


@pytest.mark.parametrize("null", ["NULL", "__HIVE_DEFAULT_PARTITION__"])
def test_a_partition_without_a_value_is_no_class(tmp_path, null):
    save_parts(tmp_path, *(f"kind={kind}/data_0.parquet" for kind in (0, 1, null)))
    assert cells(load(tmp_path, label="kind")) == {"n": [0, 1, 2], "kind": [0, 1, None]}


def test_a_delta_table_is_refused_by_name(tmp_path):
    (save_parts(tmp_path, "part-0.parquet") / "_delta_log").mkdir()
    with pytest.raises(KnnframeError, match=r"is a Delta table.*DeltaTable"):
        load(tmp_path)


def test_parts_read_elsewhere_make_up_what_load_reads(tmp_path):
    frame = pd.DataFrame({"n": range(10), "kind": ["01", "b"] * 5})
    frame.to_parquet(tmp_path, partition_cols=["kind"], row_group_size=2)
    table = pickle.loads(pickle.dumps(open_parquet(tmp_path, Options())))
    parts = table.parts(cells=4)
    assert [(part.start, part.n_rows) for part in parts] == [(0, 4), (4, 1), (5, 4), (9, 1)]
    pd.testing.assert_frame_equal(pd.concat(map(table.read, parts)), load(tmp_path))
    assert cells(table.read(None)) == {"n": [], "kind": []}


def test_a_folder_of_parts_is_one_table_in_order(tmp_path):
    for part in range(12):
        pd.DataFrame({"n": [part]}).to_parquet(tmp_path / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert is_table(tmp_path)
    assert count_rows(tmp_path) == 12
    assert load(tmp_path)["n"].to_dict() == {n: n for n in range(12)}


def test_partition_folders_give_their_column_as_typed(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["kind"])
    assert cells(load(tmp_path).sort_values("n")) == cells(FRAME)


def test_parquet_files_named_for_classes_are_classes(tmp_path):
    for name in ("cats", "dogs"):
        FRAME[["n"]].to_parquet(tmp_path / f"{name}.parquet")
    assert not is_table(tmp_path)
    assert load_classes(tmp_path)["label"].tolist() == ["cats"] * 3 + ["dogs"] * 3


def test_parts_of_different_tables_are_refused(tmp_path):
    FRAME.to_parquet(tmp_path / "part-0.parquet")
    FRAME[["n", "size"]].to_parquet(tmp_path / "part-1.parquet")
    with pytest.raises(KnnframeError, match='differ in the columns "kind"'):
        load(tmp_path)


def test_a_truncated_file_and_a_repeated_name_are_refused(write, tmp_path):
    with pytest.raises(KnnframeError, match=r"t\.parquet is cut short"):
        load(write(FRAME.to_parquet()[:-20], "t.parquet"))
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "twice.parquet")
    with pytest.raises(KnnframeError, match='columns 1 and 2 are both called "a"'):
        load(tmp_path / "twice.parquet")
