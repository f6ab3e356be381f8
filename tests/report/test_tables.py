import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knnframe as kf
from knnframe.report import to_csv, to_markdown, to_parquet, write_table
from knnframe.report.escaping import CSV, MARKDOWN
from knnframe.report.tables import table_writer
from tests.report.reading import AWKWARD, blobs, csv_rows, rendered

PIECES = [*"ab1 _*`~|\\[]()<>&#;,\"'=+-@$!.\n零", "://", "www.", "amp;", "<br>", "__"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)


@given(st.lists(texts, min_size=1, max_size=6), texts)
def test_markdown_shows_any_text_as_typed(cells, name):
    page = rendered(to_markdown(pd.DataFrame({name: cells})))
    assert page.texts("th") == [name]
    assert page.texts("td") == cells
    assert page.tags <= {"table", "thead", "tbody", "tr", "th", "td", "br"}


@given(st.lists(texts, min_size=1, max_size=6), texts)
def test_csv_adds_at_most_a_leading_apostrophe(cells, name):
    rows = csv_rows(to_csv(pd.DataFrame({name: cells, "n": 1})))
    for (written, _), typed in zip(rows, [name, *cells], strict=True):
        assert written in (typed, f"'{typed}")
        assert not written.lstrip().startswith(("=", "@"))


@given(texts)
def test_python_and_arrow_escape_alike(text):
    frame = pd.DataFrame({"a": [text], "b": 1})
    assert to_csv(frame) == f"a,b\n{CSV.text(text)},1\n"
    assert to_markdown(frame).endswith(f"| {MARKDOWN.text(text)} | 1 |\n")


cell_lists = st.lists(st.sampled_from(["a", "b,c", "=d", "", None]), min_size=3, max_size=3)
CATEGORIES = [None, ["", "=d", "a", "b,c"], ["", "=d", "a", "b,c", *"efghijklmnop"]]


@given(st.lists(st.tuples(cell_lists, st.sampled_from(CATEGORIES)), min_size=2, max_size=5))
def test_lines_are_the_same_however_their_columns_are_stored(columns):
    frame = pd.DataFrame(
        {
            at: pd.Categorical(cells * 2, categories) if categories else cells * 2
            for at, (cells, categories) in enumerate(columns)
        }
    )
    rows = [[cell or "" for cell in row] for row in zip(*(c for c, _ in columns), strict=True)] * 2
    assert to_csv(frame).splitlines()[1:] == [",".join(map(CSV.text, row)) for row in rows]
    assert to_markdown(frame).splitlines()[2:] == [f"| {' | '.join(row)} |" for row in rows]


@pytest.mark.parametrize("format", ["csv", "md"])
@pytest.mark.parametrize("labels", [AWKWARD[:3], [1, "a"], [True, False], [0.5, 2.0]], ids=repr)
def test_a_reports_neighbours_are_printed_as_their_frame_is(tmp_path, labels, format):
    result = kf.evaluate(blobs(labels), label="label", k=3, scale="none")
    result.write(tmp_path / "report", format)
    write_table(result.neighbors, alone := tmp_path / f"neighbors.{format}")
    assert (tmp_path / "report" / alone.name).read_bytes() == alone.read_bytes()


@pytest.mark.parametrize("formula", ["=1+1", "@x", "+A1", "-1+1", " =1", "\t1", "＝1", "-1\n+1"])
def test_formulas_are_guarded_in_cells_and_headers(formula):
    assert csv_rows(to_csv(pd.DataFrame({formula: [formula]}))) == [[f"'{formula}"]] * 2


@pytest.mark.parametrize("label", ["-1", "+1", "-0.5", "-1e-3", "-", "+", "01", "1.10", "None"])
def test_numbers_and_signs_stay_as_they_are(label):
    assert to_csv(pd.DataFrame({label: [label]})) == f"{label}\n{label}\n"


def test_harmless_marks_stay_readable_in_markdown():
    assert to_markdown(pd.DataFrame({"bill_length_mm": ["<=50K"]})) == (
        "| bill_length_mm |\n| --- |\n| <=50K |\n"
    )


def test_csv_file_opens_in_excel_and_keeps_every_digit(tmp_path):
    frame = pd.DataFrame({"类": "零食", "x": [0.1 + 0.2, -1e-300, 1e22, np.nan]})
    write_table(frame, path := tmp_path / "new" / "t.csv")
    assert path.read_bytes().startswith("\ufeff类,x\n零食,".encode())
    pd.testing.assert_frame_equal(pd.read_csv(path, engine="pyarrow"), frame, check_exact=True)


def test_every_kind_of_column_is_printed():
    frame = pd.DataFrame(
        {
            "int": pd.array([-1, None], "Int64"),
            "bool": pd.array([True, None], "boolean"),
            "category": pd.Categorical(["=a", None]),
            "mixed": [1, "a"],
            "list": [[1, 2], []],
            "pair": [(1, "a"), None],
            "time": pd.to_datetime(["2020-01-02 03:04", None]),
            "huge": [2**70, 1],
            "none": None,
        }
    )
    assert csv_rows(to_csv(frame))[1:] == [
        ["-1", "True", "'=a", "1", "1, 2", "(1, 'a')", "2020-01-02 03:04:00", str(2**70), ""],
        ["", "", "", "a", "", "", "", "1", ""],
    ]


def test_an_empty_cell_alone_on_its_line_is_not_lost():
    assert to_csv(pd.Series(["a", None], name="x")) == 'x\na\n""\n'


def test_an_index_that_says_something_comes_first():
    train = blobs()
    result = kf.evaluate(train, k=3, scale="none")
    frames = {
        "query_id,actual": result.predictions,
        "query_id,neighbor_rank": result.neighbors.query("neighbor_rank == 2"),
        "actual,a": result.confusion,
        "label,n": result.per_class,
        "query_id,a": result.model.probabilities(train.iloc[5:]),
        "query_id,predicted": result.model.classify(train.rename_axis("sku")),
        "x,y": train,
    }
    for start, frame in frames.items():
        assert to_csv(frame).startswith(f"{start},")


@pytest.mark.parametrize("name", ["error_rate", "query_id"])
def test_row_names_are_kept_whatever_the_columns_are_called(name):
    rows = csv_rows(to_csv(pd.DataFrame({name: [1, 2]}, index=["knn", "tree"])))
    assert rows[1:] == [["knn", "1"], ["tree", "2"]]


@pytest.mark.parametrize("name", ["error_rate", "query_id"])
def test_an_index_of_numbers_is_kept_whatever_the_columns_are_called(name):
    rows = csv_rows(to_csv(pd.DataFrame({name: [1, 2]}, index=[2024, 2025])))
    assert rows[1:] == [["2024", "1"], ["2025", "2"]]


def test_a_filtered_tuning_table_gains_no_row_numbers():
    table = kf.tune(blobs(), "label", k=[1, 3, 5], scale="none")
    assert to_csv(table.query("k > 1").iloc[::-1]).startswith("k,scale,")


def test_markdown_spells_out_control_characters():
    page = rendered(to_markdown(pd.DataFrame({"\x1b[2J": ["a\x00\u202eb\r\nc", None, ""]})))
    assert page.texts("th") == [r"\x1b[2J"]
    assert page.texts("td") == ["a\\x00\\u202eb\nc", "", ""]


def test_a_class_may_share_the_name_of_the_axis(tmp_path):
    confusion = kf.evaluate(blobs(["actual", "other"]), k=1, scale="none").confusion
    to_parquet(confusion, tmp_path / "t")
    assert list(pd.read_parquet(tmp_path / "t")) == ["actual_", "actual", "other"]


def test_parquet_keeps_types_and_guards_nothing(tmp_path):
    frame = pd.DataFrame(
        {
            "text": AWKWARD[:2],
            "int": pd.array([2**60 + 1, None], "Int64"),
            "bool": pd.array([True, None], "boolean"),
            "category": pd.Categorical(["b", "a"], ["b", "a"]),
        }
    )
    write_table(frame, tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), frame)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([[1], pd.array([None, 2], "Int64"), [3]], pd.array([1, None, 2, 3], "Int64")),
        ([[True], pd.array([None], "boolean")], pd.array([True, None], "boolean")),
        ([[1], ["a"], [2]], ["1", "a", "2"]),
        ([[None], ["a"], [np.nan]], [None, "a", None]),
        ([[1], [0.5]], [1, 0.5]),
        ([pd.Categorical(["a"]), ["b"]], ["a", "b"]),
        ([pd.Categorical([1]), [2]], [1, 2]),
    ],
)
def test_parquet_types_widen_between_pieces(tmp_path, pieces, expected):
    with table_writer(tmp_path / "t", "parquet") as add:
        for piece in pieces:
            add(pd.DataFrame({"x": piece}))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t"), pd.DataFrame({"x": expected}))
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_long_tables_keep_their_order(tmp_path, format, threads):
    rng, n = np.random.default_rng(0), 150_000
    frame = pd.DataFrame(
        {
            "query": np.arange(n) // 7 - 5,
            "id": [f"r,{at}" for at in range(n)],
            "few": rng.choice(["a", 'b"', None], n),
            "x": rng.normal(size=n),
            "flag": rng.random(n) < 0.5,
            "n": rng.integers(-2, 3, n),
            "vote": rng.choice([0.2, 1 / 3, np.nan], n),
        }
    )
    with table_writer(path := tmp_path / "t", format, threads) as add:
        for piece in (frame[:10], frame[10:-10], frame[-10:]):
            add(piece)
    back = pd.read_csv(path, engine="pyarrow") if format == "csv" else pd.read_parquet(path)
    assert back.fillna({"few": ""}).equals(frame.fillna({"few": ""}))


def test_classes_from_cut_are_written_as_text(tmp_path):
    to_parquet(pd.DataFrame({"band": pd.cut([1, 7], [0, 5, 9])}), tmp_path / "t")
    assert pd.read_parquet(tmp_path / "t")["band"].tolist() == ["(0, 5]", "(5, 9]"]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise KeyboardInterrupt

    (path := tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        to_csv(pd.DataFrame({"x": [Unprintable()]}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_refusals_name_the_remedy(tmp_path):
    with pytest.raises(kf.KnnframeError, match=r'End it in one of "\.csv", "\.md", "\.parquet"'):
        write_table(blobs(), tmp_path / "t.xlsx")
    with pytest.raises(kf.KnnframeError, match="format='xml' is not valid"):
        write_table(blobs(), tmp_path / "t", format="xml")
    with pytest.raises(kf.KnnframeError, match="is not a file"):
        to_csv(blobs(), tmp_path)
    with pytest.raises(kf.KnnframeError, match="frame comes first"):
        to_csv("t.csv", blobs())


def test_parquet_keeps_columns_whose_names_are_the_same_as_text(tmp_path):
    kf.report.to_parquet(pd.DataFrame([[1, 2]], columns=[1, "1"]), tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").to_dict("list") == {"1": [1], "1_": [2]}


@given(st.lists(st.sampled_from([*"-+.1e ,%", "inf", "nan", "0x"]), max_size=4).map("".join))
def test_a_column_of_numbers_is_escaped_as_each_cell_is(text):
    cells = ["-1.5", ""] * 40 + [text]
    for escape in (CSV, MARKDOWN):
        assert escape.column(pa.array(cells)).to_pylist() == list(map(escape.text, cells))
