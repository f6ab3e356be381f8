import gzip

import pandas as pd
import pyarrow as pa
import pytest

from knnframe import KnnframeError, KnnframeWarning, fit
from knnframe.loaders import count_rows, load, load_queries, place, stream_queries
from tests.loaders.helpers import cells

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")

LIKE = pd.DataFrame({"kind": ["01", "b"], "id": [1, 2], "size": [0.5, 1.5], "zone": ["7", "n"]})


def batches(path, like=LIKE, label="kind", features=("size", "zone"), **options):
    return list(load_queries(path, like=like, label=label, features=features, **options))


def joined(parts):
    return {name: [cell for part in parts for cell in cells(part)[name]] for name in parts[0]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("01,5,2.5,07\n", {"kind": ["01"], "id": [5], "size": [2.5], "zone": ["07"]}),
        ("5,2.5,n\n", {"id": [5], "size": [2.5], "zone": ["n"]}),
        ("2.5,n\n", {"size": [2.5], "zone": ["n"]}),
        ("2.5,n,\n", {"size": [2.5], "zone": ["n"]}),
        ("2.5,\n", {"size": [2.5], "zone": [None]}),
        (" ZONE ,Size,note\n1.10,2,007\n", {"zone": ["1.10"], "size": [2], "note": ["007"]}),
    ],
)
def test_columns_are_matched_by_name_or_position(write, text, expected):
    assert joined(batches(write(text))) == expected


def test_a_header_is_recognised_in_a_file_of_text(write):
    like = pd.DataFrame({"a": ["p"], "b": ["q"], "kind": ["r"]})
    for text in ("b,a\ny,x\n", "x,y\n"):
        assert joined(batches(write(text), like, features=["a", "b"])) == {"a": ["x"], "b": ["y"]}


def test_integer_names_are_recognised(write):
    like = pd.DataFrame({0: [1.5], 1: [2.5], "kind": ["r"]})
    assert joined(batches(write("1,0\n5,6\n"), like, features=[0, 1])) == {1: [5], 0: [6]}


def test_a_lone_row_is_not_taken_for_integer_names(write):
    like = pd.DataFrame({0: [1.5], 1: [2.5], "kind": ["r"]})
    assert joined(batches(write("1,0\n"), like, features=[0, 1])) == {0: [1], 1: [0]}


def test_training_rows_without_a_header_match_any_header_by_position(write):
    like = load(write("1,2,a\n3,4,b\n", "train.csv"))
    found = batches(write("w,h\n5,6\n"), like, "x3", ["x1", "x2"])
    assert joined(found) == {"x1": [5], "x2": [6]}


def test_a_wrong_width_or_no_rows_is_refused(write):
    with pytest.raises(KnnframeError, match="no header and 5 columns, but the training data has 4"):
        batches(write("1,2,3,4,5\n"))
    with pytest.raises(KnnframeError, match="no rows"):
        batches(write("size,zone\n"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_values_do_not_depend_on_where_batches_fall(write, batch_rows, pack, end):
    late = ["1,9007199254740993,2,5", "01,oops,1.5,NA", "", '1,7,NA,"a', 'b"', "2,8,3,07"]
    lines = ["kind,id,size,zone", *["1,5,2,7"] * 100, *late, *["1,5,2,7"] * 100]
    path = write(pack(end.join(lines).encode()))
    batch_rows(10**6)
    [whole] = batches(path, features=("id", "size", "zone"))
    assert cells(whole)["id"][100:102] == [9007199254740993, "oops"]
    for rows in (7, 50):
        batch_rows(rows)
        parts = batches(path, features=("id", "size", "zone"))
        assert max(map(len, parts)) < 3 * rows or end == "\r"
        assert joined(parts) == cells(whole)
        assert [at for part in parts for at in part.index] == list(range(204))
        assert place(parts[-1], len(parts[-1]) - 1) == "t.csv, line 207"


@pytest.mark.parametrize("count", [3, 500])
def test_a_row_of_totals_is_no_query(write, batch_rows, count):
    batch_rows(50)
    with pytest.warns(KnnframeWarning, match=f"skipped 1 line .* line {count + 2} "):
        parts = batches(write("zone,size\n" + "n,2\n" * count + f"Total,{2 * count}\n"))
    assert joined(parts) == {"zone": ["n"] * count, "size": [2] * count}


def test_feather_comes_in_batches(tmp_path, batch_rows):
    pd.DataFrame({"size": range(25), "zone": "n"}).to_feather(path := tmp_path / "q.feather")
    batch_rows(10)
    parts = batches(path)
    assert [part.index[0] for part in parts] == [0, 10, 20]
    assert joined(parts)["size"] == list(range(25))


def test_parquet_comes_in_batches_on_one_index(tmp_path, batch_rows):
    frame = pd.DataFrame({"SIZE": range(25), "zone": "n"}, index=pd.RangeIndex(100, 125))
    frame.to_parquet(path := tmp_path / "q.parquet", row_group_size=4)
    batch_rows(10)
    parts = batches(path)
    assert (count_rows(path), [len(part) for part in parts]) == (25, [10, 10, 5])
    assert pd.concat(parts)["size"].to_dict() == frame["SIZE"].to_dict()


@pytest.mark.parametrize("header", ["", "size,zone\n", "size,zone\n# a note\n"])
@pytest.mark.parametrize("before", [0, 1, 600])
@pytest.mark.parametrize("gap", [1, 100])
def test_a_row_of_empty_cells_is_a_query_unless_it_ends_the_file(
    write, batch_rows, header, before, gap
):
    batch_rows(20)
    parts = batches(write(header + "2.5,n\n" * before + ",\n" * gap + "\n3.5,n\n" + ",\n" * gap))
    assert joined(parts)["size"] == [2.5] * before + [None] * gap + [3.5]
    assert [at for part in parts for at in part.index] == list(range(before + gap + 1))
    line = header.count("\n") + before + gap + 2
    assert place(parts[-1], len(parts[-1]) - 1) == f"t.csv, line {line}"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("features", [["size"], ["size", "zone"]])
def test_an_empty_query_keeps_its_place_and_gets_no_prediction(tmp_path, suffix, features):
    saved = pd.DataFrame({"size": [0.5, None, 1.5], "zone": ["s", None, "n"]})[features]
    path = tmp_path / f"q.{suffix}"
    (saved.to_csv if suffix == "csv" else saved.to_excel)(path, index=False)
    [queries] = batches(path, features=features)
    answers = fit(saved.assign(kind=["a", None, "b"]).dropna(), "kind", k=1).classify(queries)
    assert cells(answers)["predicted"] == ["a", None, "b"]
    assert answers["reason"][1] == "every feature is missing"


@pytest.mark.parametrize("end", [",\n,\n", ",\nSource: us,\n", ",\nTotal,5\n,\n"])
def test_rows_of_empty_cells_around_the_table_are_no_queries(write, end):
    assert joined(batches(write("Title,\n,\nzone,size\nn,2\nn,3\n" + end)))["size"] == [2, 3]


@pytest.mark.parametrize(
    ("typed", "ids"), [(("007", "7"), ["007", "7"]), ((2**53 + 1, ""), [2**53 + 1, None])]
)
def test_ids_are_kept_as_typed(write, typed, ids):
    text = "id,size,zone\n" + "".join(f"{cell},2.5,n\n" for cell in typed)
    assert joined(batches(write(text)))["id"] == ids


@pytest.mark.parametrize("other", ["", "NA,Paved\n"])
def test_na_is_a_category_in_a_query_if_it_is_one_in_training(write, other):
    like = load(write("area,alley,kind\n10,NA,house\n10,Paved,flat\n", "train.csv"))
    found = batches(write("area,alley\n10,NA\n" + other), like, features=["area", "alley"])
    assert joined(found)["alley"][0] == "NA"


@pytest.mark.parametrize("other", ["", "NA,Paved\n", "NA,NA\n"])
@pytest.mark.parametrize("unpaved", ["NA", ""])
def test_a_loaded_query_with_na_gets_one_answer_whatever_the_other_queries(write, unpaved, other):
    rows = f"10,{unpaved},house\n" * 2 + "10,Paved,flat\n" * 4
    model = fit(
        load(write("area,alley,kind\n" + rows + "12,Gravel,shop\n", "train.csv")), "kind", k=1
    )
    assert model.classify(load(write("area,alley\n10,NA\n" + other)))["predicted"][0] == "house"


def test_a_question_mark_is_a_category_in_a_query_if_it_is_one_in_training(write):
    path = write("size,zone\n1,?\n")
    assert joined(batches(path, LIKE.assign(zone=["?", "n"])))["zone"] == ["?"]
    assert joined(batches(path))["zone"] == [None]


def test_labels_that_r_left_unknown_are_missing(write):
    assert joined(batches(write('"size","zone","kind"\n1,"n",NA\n')))["kind"] == [None]


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet"])
def test_a_code_matches_though_a_spreadsheet_dropped_its_zeros(tmp_path, suffix):
    like = pd.DataFrame({"zip": ["02134", "94110", "02134", "94110"], "kind": [*"abab"]})
    saved, path = pd.DataFrame({"zip": [2134, 94110]}), tmp_path / f"q.{suffix}"
    getattr(saved, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    [queries] = batches(path, like, features=["zip"])
    assert fit(like, "kind", k=1).classify(queries)["predicted"].tolist() == ["a", "b"]


def test_units_and_the_decimal_mark_are_those_of_the_training_file(write):
    with pytest.warns(KnnframeWarning, match='without its "kg"'):
        like = load(write("w;h;kind\n1,5 kg;2,5;a\n2 kg;3;b\n", "train.csv"))
    found = batches(write("w;h\n500 g;1,234\n600 g;2.000\n3 kg;1\n"), like, features=["w", "h"])
    assert joined(found) == {"w": ["500 g", "600 g", 3], "h": [1.234, 2000, 1]}


@pytest.mark.parametrize("repeats", [1, 200])
def test_a_stream_gives_each_cell_as_typed_too(write, batch_rows, repeats):
    batch_rows(50)
    path = write("ref,SIZE,zone\n" + '007,1.50, n \n?,,"NA"\n' * repeats)
    like = LIKE[["size", "zone", "kind"]]
    stream = list(stream_queries(path, like=like, label="kind", features=["size", "zone"]))
    assert all(len(batch) == len(typed) for batch, typed in stream)
    assert joined([batch for batch, _ in stream])["size"] == [1.5, None] * repeats
    assert pa.concat_tables(typed for _, typed in stream).to_pydict() == {
        "ref": ["007", "?"] * repeats,
        "SIZE": ["1.50", ""] * repeats,
        "zone": [" n ", "NA"] * repeats,
    }
