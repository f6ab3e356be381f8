import os
import sys
from pathlib import Path, PureWindowsPath

import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import has_header, is_table, load_classes, place
from tests.loaders.helpers import cells

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")


def test_the_products_example():
    goods = load_classes("data/products", columns=["price", "rating"])
    assert list(goods["label"].cat.categories) == ["包", "电器", "零食"]
    assert goods.loc["零食.txt:2"].tolist() == [1, 20, "零食"]
    assert place(goods.sort_values("price"), 0) == "零食.txt, line 1"


def test_files_may_differ_in_dialect_and_rows_keep_their_lines(write):
    paths = [
        write("3 4\n", "one.txt"),
        write("Title\n\nW;H\n1,5;2\n\n2,5;3\n", "two.csv"),
        write("h,w\r\n9,8\r\n", "three.csv"),
    ]
    frame = load_classes(paths)
    assert cells(frame) == {
        "W": [3, 1.5, 2.5, 8],
        "H": [4, 2, 3, 9],
        "label": ["one", "two", "two", "three"],
    }
    assert list(frame.index) == ["one.txt:1", "two.csv:4", "two.csv:6", "three.csv:2"]
    assert list(frame["label"].cat.categories) == ["one", "two", "three"]


def test_large_files_keep_their_lines(write, small_head):
    frame = load_classes([write("x\n" + "1\n" * 2000, "a"), write("2\n\n" * 2000, "b")])
    assert (frame.index[1999], frame.index[-1]) == ("a:2001", "b:3999")


def test_a_note_among_the_rows_shifts_no_line(write):
    frame = load_classes([write("1,2\n" * 50 + "Note: new scale,\n" + "3,4\n" * 50, "a")])
    assert list(frame.index[49:51]) == ["a:50", "a:52"]


def test_a_folder_leaves_out_its_readme_and_hidden_files(write):
    for name in ("b.txt", "01.txt", "README.md", ".DS_Store"):
        folder = write("1\n", f"classes/{name}").parent
    frame = load_classes(folder)
    assert not is_table(folder)
    assert not has_header(frame)
    assert cells(frame) == {"x1": [1, 1], "label": ["01", "b"]}


def test_a_mapping_names_the_classes(write):
    frame = load_classes({2: write("1\n", "x/t.csv"), 1: write("2\n", "y/t.csv")})
    assert frame["label"].to_dict() == {"2/t.csv:1": 2, "1/t.csv:1": 1}


def test_a_column_that_is_text_in_one_file_is_text_in_all(write):
    frame = load_classes([write("n,c\n1,7\n2,\n", "a.csv"), write("n,c\n3,x\n", "b.csv")])
    assert cells(frame)["c"] == ["7", None, "x"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": "x,label\n1,p\n", "b.csv": "x,label\n2,q\n"},
            "label column of its own.*--query",
        ),
        ({"train.csv": "1,p\n2,p\n", "test.csv": "2,q\n"}, "label column of its own.*--query"),
        ({"p.csv": "x,k\n1,p\n2,p\n", "q.csv": "x,k\n2,q\n"}, 'label column of its own, "k"'),
        ({"a.csv": "1,2\n", "b.csv": "1,2,3\n"}, "b.csv has 3 columns, but a.csv has 2"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x,z\n1,2\n"}, "Make the headers agree"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x,y,note\n1,2,n\n"}, 'b.csv has the columns.*"note"'),
        ({"a.csv": "1,2\n", "a.txt": "1,2\n"}, 'both be the class "a"'),
        ({"a.csv": "1,2\n", "b.csv": ""}, "b.csv is empty"),
        ({}, "no class files"),
    ],
)
def test_files_that_are_not_classes_of_one_table_are_refused(write, files, message):
    with pytest.raises(KnnframeError, match=message):
        load_classes([write(text, name) for name, text in files.items()])


@pytest.mark.parametrize("text", ["x,note\n1,ok\n2,ok\n3,ok\n", "x,note\n1,\n2,odd\n3,\n"])
def test_remarks_in_one_file_are_skipped(write, text):
    with pytest.warns(KnnframeWarning, match='a.csv: "note" is skipped'):
        frame = load_classes([write(text, "a.csv"), write("x\n4\n", "b.csv")])
    assert cells(frame) == {"x": [1, 2, 3, 4], "label": ["a", "a", "a", "b"]}


def test_parts_of_one_table_are_no_classes(write):
    for at in range(2):
        folder = write("x,y\n1,2\n", f"export/part-0000{at}.csv").parent
    with pytest.raises(KnnframeError, match="export holds the parts of one table"):
        load_classes(folder)


def test_files_shaped_like_labelled_tables_get_a_notice(write):
    with pytest.warns(KnnframeWarning, match='"kind" is a feature'):
        load_classes([write("x,kind\n1,p\n2,q\n", name) for name in ("may.csv", "june.csv")])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_valid_text_is_spelled_out(write):
    files = [write("1,2\n", name) for name in ("a.txt", os.fsdecode(b"\xb0\xfc.txt"))]
    assert list(load_classes(files).index) == ["a.txt:1", "\\xb0\\xfc.txt:1"]


@pytest.mark.parametrize("mark", "、；，\u3000")
def test_files_may_be_split_by_chinese_punctuation(write, mark):
    files = [write(f"1{mark}20\n2.5{mark}30\n", "a.txt"), write(f"5{mark}2\n", "b.txt")]
    assert cells(load_classes(files)) == {"x1": [1, 2.5, 5], "x2": [20, 30, 2], "label": [*"aab"]}


def test_class_files_have_one_order_where_paths_ignore_letter_case(write, monkeypatch):
    for name in ("a.txt", "B.txt"):
        folder = write("1\n", f"classes/{name}").parent
    monkeypatch.setattr(Path, "__lt__", lambda a, b: PureWindowsPath(a) < PureWindowsPath(b))
    assert list(load_classes(folder)["label"].cat.categories) == ["B", "a"]


def test_an_unknown_option_is_refused_by_name():
    with pytest.raises(KnnframeError, match=r"no option delimiter in loading. Use sep"):
        load_classes("data/products", delimiter=" ")
