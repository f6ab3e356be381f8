import bz2
import csv
import gzip
import io
import lzma
import tempfile
import warnings
from compression import zstd
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import delimited, describe, grid, load, notices, place
from tests.loaders.helpers import cells, kinds

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")

CLEAN = "price,count,kind\n1200.5,3,café\n2.25,40,tea\n-0.5,5,café\n"
TABLE = {"price": [1200.5, 2.25, -0.5], "count": [3, 40, 5], "kind": ["café", "tea", "café"]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "one space": CLEAN.replace(",", " "),
    "full-width commas": CLEAN.replace(",", "，"),
    "aligned": " price  count kind\n1200.5      3 café\n  2.25     40 tea\n  -0.5      5 café\n",
    "doubled tabs": CLEAN.replace(",", "\t").replace("\t40", "\t\t40"),
    "padded": CLEAN.replace(",", " , "),
    "quoted after spaces": CLEAN.replace(",café", ', "café"'),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": 'price,count,kind\n"1200,5",3,café\n"2,25",40,tea\n"-0,5",5,café',
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("tea\n", "tea\n\n  \n,,\n") + ",,\n\x1a",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing on the data alone": CLEAN.replace("é\n", "é,\n").replace("a\n", "a,\n"),
    "trailing on the header alone": CLEAN.replace("kind", "kind,"),
    "title": "Sales, by kind\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-05-01,\nRows,3,\n" + CLEAN,
    "group names": "Figures,,Answer\n" + CLEAN,
    "comments": '# a "note, here\n' + CLEAN.replace("tea\n", "tea\n# one, two\n#end\n"),
    "NumPy's header": "# " + CLEAN,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "rule under the header": CLEAN.replace("kind\n", "kind\n---,---,---\n"),
    "Markdown": "|price|count|kind|\n|:-:|--:|--|\n|1200.5|3|café|\n|2.25|40|tea|\n|-0.5|5|café|\n",
    "psql": CLEAN.replace(",", " | ").replace("kind\n", "kind\n---+---+---\n") + "(3 rows)\n",
    "footnote": CLEAN + "\nSource: our survey\n",
    "padded footnote": CLEAN + ",,\nNote: prices in May,,\n",
    "single quotes": CLEAN.replace("café", "'café'").replace("tea", "'tea'"),
    "single quotes between bars": CLEAN.replace("tea", "'tea'").replace(",", "|"),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "Zstandard": zstd.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, way):
    frame = load(write(SAVED[way]))
    assert cells(frame) == TABLE
    assert kinds(frame) == ["float64", "int64", "text"]


def test_a_zip_archive_of_one_table(tmp_path):
    pd.DataFrame(TABLE).to_csv(tmp_path / "t.csv.zip", index=False)
    assert cells(load(tmp_path / "t.csv.zip")) == TABLE


@pytest.mark.parametrize(
    ("word", "encoding"),
    [(word, "gbk") for word in ("麻雀", "是", "狗", "恶性", "零食", "香蕉")]
    + [(word, "cp1252") for word in ("Müller", "niño", "°C", "Öl", "São Paulo", "Größe")],
)
def test_one_word_among_ascii_shows_the_encoding(write, word, encoding):
    text = "wing,grams,label\n" + f"9.25,31,wren\n10.5,24,{word}\n8.75,28,crow\n" * 20
    assert cells(load(write(text, encoding=encoding)))["label"][:2] == ["wren", word]


def test_it_says_what_it_chose(write):
    path = write("销售\n\n五月\n价格;种类\n1,5;零食\n2,5;电器\n", encoding="gbk")
    frame = load(path)
    assert cells(frame) == {"价格": [1.5, 2.5], "种类": ["零食", "电器"]}
    assert describe(frame) == "semicolons, decimal commas, GBK, a header"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5;2,5\n3,5;4\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.0]}),
        ("1,5 2,5\n3,5 4\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.0]}),
        ("a|b,1\nc|d,2\n", {"x1": ["a|b", "c|d"], "x2": [1, 2]}),
        ("Ng, A\t1\nLi, B\t2\n", {"x1": ["Ng, A", "Li, B"], "x2": [1, 2]}),
        ('2"  1 "x y"\n3"  2 "z"\n', {"x1": ['2"', '3"'], "x2": [1, 2], "x3": ["x y", "z"]}),
        ('1,"say \\"hi\\", ok"\n2,"x"\n', {"x1": [1, 2], "x2": ['say "hi", ok', "x"]}),
        ('1 "5\\" pipe"\n2 "x y"\n', {"x1": [1, 2], "x2": ['5" pipe', "x y"]}),
        ('1,"C:\\a\\"\n2,"x"\n', {"x1": [1, 2], "x2": ["C:\\a\\", "x"]}),
        ("1,'tis,it's\n2,'a',b\n", {"x1": [1, 2], "x2": ["'tis", "'a'"], "x3": ["it's", "b"]}),
        ("红、绿 1\n红、蓝 2\n", {"x1": ["红、绿", "红、蓝"], "x2": [1, 2]}),
        ("1、甲，5\n2、乙，6\n", {"x1": ["1、甲", "2、乙"], "x2": [5, 6]}),
        ("色\n红、绿\n红、蓝\n", {"色": ["红、绿", "红、蓝"]}),
        ("101\n202\n", {"x1": [101, 202]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("a b  c\n1.5  x y\n12   z\n", {"a b": [1.5, 12.0], "c": ["x y", "z"]}),
        ("a\tb\tc\n1\t\t2\n3\t\t4\n", {"a": [1, 3], "b": [None, None], "c": [2, 4]}),
        ('a,b\n1,5" pipe\n2,"x\ny"\n', {"a": [1, 2], "b": ['5" pipe', "x\ny"]}),
    ],
)
def test_the_separator_is_not_confused_with_a_cells_content(write, text, expected):
    assert cells(load(write(text))) == expected


def test_options_overrule_the_guesses(write):
    path = write("Жук:1,500\nЁж:2,250\n", encoding="cp1251")
    frame = load(path, sep=":", decimal=",", encoding="cp1251", columns=["name", "mass"])
    assert cells(frame) == {"name": ["Жук", "Ёж"], "mass": [1.5, 2.25]}


@pytest.mark.parametrize("rest", ["2,y\n3,z\n", '2,y\n3,"z\n4,w\n'])
def test_an_open_quote_does_not_swallow_rows(write, rest):
    with pytest.raises(KnnframeError, match="line 2 opens a quote"):
        load(write('a,b\n1,"x\n' + rest))


@pytest.mark.parametrize("title", ["", "Title\n"])
@pytest.mark.parametrize(
    "rows", ['a;"b\n1;x\n2;y\n', '1\t"x\n2\ty\n3\tz\n', '1,5;"x\n2,5;y\n3,5;z\n', '1;"x\n']
)
def test_an_open_quote_in_the_first_row_does_not_hide_the_separator(write, title, rows):
    with pytest.raises(KnnframeError, match=f"line {1 + bool(title)} opens a quote"):
        load(write(title + rows))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_quote_that_the_last_row_leaves_open_is_refused(write, small_head, end):
    with pytest.raises(KnnframeError, match="line 302 opens a quote"):
        load(write(("a,b\n" + "1,x\n" * 300 + '2,"y\n').replace("\n", end)))


@pytest.mark.parametrize("before", [1, 300])
def test_a_file_that_is_cut_off_inside_quotes_is_refused(write, small_head, before):
    with pytest.raises(KnnframeError, match=f"line {before + 2} opens a quote"):
        load(write("a,b\n" + '1,"setosa"\n' * before + '2,"set'))


@pytest.mark.parametrize("ditto", ['",1,b', 'u,1,"'])
@pytest.mark.parametrize("before", [1, 300])
def test_ditto_marks_do_not_swallow_the_rows_between_them(write, small_head, ditto, before):
    with pytest.raises(KnnframeError, match=f"line {before + 2} opens a quote.*ditto"):
        load(write("name,x,y\n" + "u,0,a\n" * before + f"{ditto}\nv,2,a\n{ditto}\nv,3,b\n"))


def test_a_late_open_quote_is_refused_among_cells_of_several_lines(write, small_head):
    rows = '1,"x\ny"\n' * 300
    assert cells(load(write("a,b\n" + rows)))["b"] == ["x\ny"] * 300
    with pytest.raises(KnnframeError, match="line 602 opens a quote"):
        load(write("a,b\n" + rows + '2,"z\n3,"w"\n'))


@pytest.mark.parametrize(
    ("first", "cell", "value"),
    [
        ('5" pipe', '"x\ny\nz"', "x\ny\nz"),
        ('"5\\" pipe"', '"x\\"y\nz"', 'x"y\nz'),
        ("'pipe'", "'x\ny\nzz'", "x\ny\nzz"),
        ('5" pipe', '"x\n""\n,""y\n"', 'x\n"\n,"y'),
        ("pipe", '"' + "x\n" * 3000 + '"', "x\n" * 2999 + "x"),
    ],
    ids=["stray quote", "backslash", "single quotes", "doubled quotes", "longer than a block"],
)
def test_no_block_ends_inside_a_cell(write, small_head, first, cell, value):
    count = 15_000 // len(cell)
    frame = load(write(f"a,b\n1,{first}\n" + f"2,{cell}\n" * count))
    assert cells(frame)["b"][1:] == [value] * count


WORDS = ["cat", "red wine", "a,b", "x;y", "p|q", 'say "hi"', "two\nlines", "None", "Müller", "#1"]
VALUES = [
    st.integers(-(10**17), 10**17),
    st.integers(0, 3),
    st.integers(-(10**6), 10**6).map(lambda n: (100 * n + 25) / 100),
    st.sampled_from(WORDS),
]


@st.composite
def tables(draw):
    size = draw(st.integers(3, 12))
    values = [VALUES[2], *draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=4))]
    columns = [draw(st.lists(value, min_size=size, max_size=size)) for value in values]
    repeats = draw(st.sampled_from([1, 12]))
    return [column * repeats for column in draw(st.permutations(columns))]


dialects = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "thousands": st.booleans(),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quote_all": st.booleans(),
        "header": st.booleans(),
        "title": st.booleans(),
        "blank_rows": st.booleans(),
        "trailing": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "gzip": st.booleans(),
    }
)


def saved(columns, names, way):
    """Write a table, and give the line of its last row."""

    def spell(value):
        if not isinstance(value, float):
            return value
        text = f"{value:,.2f}" if way["thousands"] else f"{value:.2f}"
        return text.translate(str.maketrans(".,", ",.")) if way["decimal"] == "," else text

    def row(values):
        out, quoting = io.StringIO(), csv.QUOTE_ALL if way["quote_all"] else csv.QUOTE_MINIMAL
        csv.writer(out, delimiter=way["sep"], quoting=quoting).writerow(values + extra)
        return out.getvalue()[:-2]

    extra = [""] * way["trailing"]
    lines = ["Quarterly figures", ""] * way["title"] + [row(names)] * way["header"]
    for at, values in enumerate(zip(*columns, strict=True)):
        lines += [""] * (way["blank_rows"] and at % 5 == 2) + [row(list(map(spell, values)))]
    data = way["end"].join([*lines, ""]).encode(way["encoding"])
    last_line = "\n".join(lines[:-1]).count("\n") + 2
    return (gzip.compress(data) if way["gzip"] else data), last_line


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(tables(), dialects)
def test_a_table_in_a_random_dialect_reads_back_the_same(columns, way):
    names = [f"{'col ' if way['header'] else 'x'}{at + 1}" for at in range(len(columns))]
    data, last_line = saved(columns, names, way)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(delimited, "_HEAD_BYTES", 256):
        path = Path(folder, "t.csv")
        path.write_bytes(data)
        frame = load(path)
        assert cells(frame) == dict(zip(names, columns, strict=True))
        assert place(frame, len(frame) - 1) == f"t.csv, line {last_line}"


ODD_CELLS = [
    "",
    "NA",
    "01",
    "1.10",
    "--",
    '"a\nb"',
    '"q',
    'a"b',
    ' "x"',
    "# c",
    '"# c"',
    "Note: x",
    "é",
    " 3",
]


def outcome(path):
    try:
        with warnings.catch_warnings(action="ignore", category=KnnframeWarning):
            frame = load(path)
        return cells(frame), notices(frame)
    except KnnframeError as refusal:
        return str(refusal)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.sampled_from(",;\t "),
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 2), st.sampled_from(ODD_CELLS))),
)
def test_a_block_read_in_one_step_has_the_cells_that_it_has_row_by_row(sep, changes):
    rows = [[str(at % 3), f"{at}.5", "cat"] for at in range(100)]
    for row, column, cell in changes:
        rows[row][column] = cell
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(delimited, "_HEAD_BYTES", 256):
        path = Path(folder, "t.csv")
        path.write_bytes("\n".join(map(sep.join, rows)).encode())
        fast = outcome(path)
        with mock.patch.object(grid.Layout, "suspects", lambda _, table: np.arange(len(table))):
            assert outcome(path) == fast


@pytest.mark.parametrize(
    "text",
    [
        '"w,kind"\r\n"1.5,""a, b"""\r\n"2,c"\r\n',
        'w,kind;;\n"1.5,""a, b""";;\n2,c;;\n;;\n',
        '"w;kind"\n"1,5;a, b"\n"2;c"\n',
    ],
)
def test_rows_that_a_spreadsheet_saved_as_one_cell_are_split(write, text):
    assert cells(load(write(text))) == {"w": [1.5, 2], "kind": ["a, b", "c"]}


@pytest.mark.parametrize(
    "text",
    ["(1.5, 2.5)\n(3.5, 4.5)\n", "[1.5,2.5],\n[3.5,4.5]", "1.5,2.5;\n3.5,4.5;", "1,5 2,5\n3,5 4,5"],
)
def test_points_are_read_as_people_type_them(write, text):
    assert cells(load(write(text))) == {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}


def test_quotes_and_brackets_around_single_cells_wrap_no_row(write):
    assert cells(load(write('w\n"1,5"\n"2,5"\n'))) == {"w": [1.5, 2.5]}
    assert cells(load(write("(1.5),(2.5)\n(3.5),(4.5)\n")))["x2"] == [-2.5, -4.5]


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n"])
def test_a_space_that_does_not_break_separates_no_cells(write, end):
    text = end.join(["1\xa0200 3 a", "2\xa0500 4 b", "7\xa0100 5 a", ""])
    assert cells(load(write(text)))["x1"] == [1200, 2500, 7100]


def test_a_late_point_between_semicolons_is_judged_as_an_early_one_is(write, small_head):
    text = "n;m;kind\n" + "".join(f"{n};1;a\n" for n in range(700, 1000)) + "1.001;2;b\n"
    with pytest.raises(KnnframeError, match=r'line 302, column "n": the mark in "1.001"'):
        load(write(text))
    assert load(write(text + "5;2,5;b\n"))["n"][300] == 1001
    assert load(write(text + "5;2.5;b\n"))["n"][300] == 1.001


@pytest.mark.parametrize("name", ["Lee, Ann", "red;dry"])
def test_separators_in_quotes_do_not_count_against_spaces(write, name):
    text = '"name" "age"\n' + "".join(f'"{name}" {age}\n' for age in range(20, 26))
    assert cells(load(write(text))) == {"name": [name] * 6, "age": [*range(20, 26)]}
