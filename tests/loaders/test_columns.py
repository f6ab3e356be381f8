import math
import re
import warnings

import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import load
from tests.loaders.helpers import cells, kinds


@pytest.fixture(params=[1, 100], ids=["small", "large"])
def column(request, write, small_head):
    """Load cells as the middle column of a file, whose last rows are the ones compared."""

    def column(values, name="v", sep="\t", **options):
        rows = [f"{at}{sep}{value}{sep}w" for at, value in enumerate(values * request.param)]
        frame = load(write("\n".join([sep.join(["n", name, "t"]), *rows])), **options)
        return cells(frame)[name][-len(values) :], kinds(frame)[1]

    return column


@pytest.mark.parametrize(
    ("typed", "values", "kind"),
    [
        (["1", "-2"], [1, -2], "int64"),
        (["1", "", "?", "NA", "n/a", "NaN", "NULL", "#N/A"], [1] + [None] * 7, "float64"),
        (["1", "\\N", ".", "#DIV/0!", "<NA>"], [1] + [None] * 4, "float64"),
        (["9007199254740993", "1"], [9007199254740993, 1], "int64"),
        (["9007199254740993", ""], [9007199254740993, None], "Int64"),
        (["1" * 25, "2"], ["1" * 25, "2"], "text"),
        ([".28", "1e3", "-inf"], [0.28, 1000, -math.inf], "float64"),
        (["0.50", "1.00", "0.50", "0.50"], [0.5, 1, 0.5, 0.5], "float64"),
        (["1.1", "1.10"], ["1.1", "1.10"], "text"),
        (["1.10", "1.2", "1.10", "1.2"], ["1.10", "1.2", "1.10", "1.2"], "text"),
        (["0.5", "0.50000", "0.25", "1.0E+00"], [0.5, 0.5, 0.25, 1], "float64"),
        (["NA", ""], ["NA", None], "text"),
        (["01", "10"], ["01", "10"], "text"),
        (["0x1F", "0x20"], ["0x1F", "0x20"], "text"),
        (["TRUE", "false"], [True, False], "bool"),
        (["True", ""], [True, None], "boolean"),
        ([" a ", "None", "NA", "?", "b\xa0"], ["a", "None", "NA", None, "b"], "text"),
        (["1.5", "oops", "2"], ["1.5", "oops", "2"], "text"),
        (["1,5", "oops", "2", ""], ["1,5", "oops", "2", None], "text"),
        (["1.234,5", "2.000"], [1234.5, 2000], "float64"),
        (["1,234,567", "12,34,567", "1'000"], [1234567, 1234567, 1000], "int64"),
        (["(3.5)", "−4", "5-", "１２"], [-3.5, -4, -5, 12], "float64"),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4], "float64"),
        (["$1.50", "$(3.00)", "($2.00)", "$-"], [1.5, -3, -2, 0], "float64"),
        (["12%", "0", "0.7 %"], [0.12, 0, 0.007], "float64"),
        (["12%", "13%", "14"], ["12%", "13%", "14"], "text"),
        (["12 kg", "13 kg", "500 g"], ["12 kg", "13 kg", "500 g"], "text"),
        (["12 kg", "13", "14"], ["12 kg", "13", "14"], "text"),
        (["10²", "3", "4"], ["10²", "3", "4"], "text"),
        (["18.00.00", "1.2.3"], ["18.00.00", "1.2.3"], "text"),
    ],
)
def test_a_column_gets_its_type(column, typed, values, kind):
    with warnings.catch_warnings(action="ignore", category=KnnframeWarning):
        assert column(typed) == (values, kind)


@pytest.mark.parametrize(
    ("typed", "values", "kind"),
    [
        (["1", "-1"], [1, -1], "int64"),
        (["1", "", "?"], [1, None, None], "Int64"),
        (["0", "1", "NA", "null"], [0, 1, None, None], "Int64"),
        (["1.0", "2.5"], [1.0, 2.5], "float64"),
        (["True", "False"], [True, False], "bool"),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"], "text"),
        (["0xFF0000", "0xFFFFFF"], ["0xFF0000", "0xFFFFFF"], "text"),
        (["+1", "-1"], ["+1", "-1"], "text"),
        (["1.10", "1.20"], ["1.10", "1.20"], "text"),
        (["1", "NA", "None", "nan"], ["1", "NA", "None", "nan"], "text"),
        (["5%", "10%"], ["5%", "10%"], "text"),
    ],
)
def test_the_label_is_kept_as_typed(column, typed, values, kind):
    assert column(typed, label="v") == (values, kind)
    assert column(typed, name="Class") == (values, kind)


def test_dropping_a_unit_is_said(column):
    with pytest.warns(KnnframeWarning, match='"v" is read as fractions'):
        column(["12%", "5%"])


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_mark_that_could_be_either_is_refused_until_named(column, cell):
    with pytest.raises(KnnframeError, match=f'line 3, column "v": the mark in "{cell}".*decimal='):
        column(["7", cell], sep=";")
    assert column([cell], sep=";", decimal=cell[1])[0] == [1.234]
    assert column([cell], sep=";", decimal=".,".replace(cell[1], ""))[0] == [1234]


def test_other_columns_show_the_decimal_mark(write):
    assert cells(load(write("a;b\n1.234;1,5\n987;2\n")))["a"] == [1234, 987]
    assert cells(load(write("a;b\n1.234;1.5\n987;2\n")))["a"] == [1.234, 987]
    assert cells(load(write('a,b\n"1,234",x\n987,y\n')))["a"] == [1234, 987]


def test_one_column_of_decimal_commas_turns_no_other_into_thousands(write):
    assert cells(load(write('a,b\n1.234,"1,5"\n0.5,2\n'))) == {"a": [1.234, 0.5], "b": [1.5, 2]}


def test_na_is_missing_in_text_only_where_it_marks_missing_numbers(write):
    assert cells(load(write("v,k\n1,NA\n2,b\n"), label="k"))["k"] == ["NA", "b"]
    path = write("v,k\n1,NA\nNA,b\n-200.0,?\n3,-\n")
    assert cells(load(path, label="k"))["k"] == [None, "b", None, "-"]
    overruled = load(path, label="k", na_values=["-", -200])
    assert cells(overruled) == {"v": [1, None, None, 3], "k": ["NA", "b", "?", None]}


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", [1, 2.5]),
        ("1", "01", ["1", "01"]),
        ("1", "0x1F", ["1", "0x1F"]),
        ("137438953472", "0x2000000000", ["137438953472", "0x2000000000"]),
        ("1.1", "1.10", ["1.1", "1.10"]),
        ("1", "oops", ["1", "oops"]),
        ("1", "NA", [1, None]),
        ("1", "1" * 25, ["1", "1" * 25]),
        ("1", "1,5", [1, 1.5]),
        ("", "x", [None, "x"]),
    ],
)
def test_a_late_cell_counts_as_an_early_one_would(write, small_head, early, late, expected):
    frame = load(write("a;v;b\n" + f"1;{early};2\n" * 300 + f"1;{late};2\n"))
    assert cells(frame)["v"][-2:] == expected


def test_a_late_decimal_comma_counts_as_an_early_one_would(write, small_head):
    frame = load(write("v,k\n" + '"1,234",a\n' * 300 + '"1,5",b\n'))
    assert cells(frame)["v"][-2:] == [1.234, 1.5]


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("other", ['"EU"', "EU"])
def test_na_in_quotes_is_a_value(write, small_head, repeats, other):
    rows = f'0.5,"NA"\nNA,{other}\n1.5,NA\n2.5,"say ""NA"""\n' * repeats
    frame = load(write('"width","region"\n' + rows), label="region")
    assert cells(frame)["region"] == ["NA", "EU", None, 'say "NA"'] * repeats


def test_na_without_quotes_is_missing_where_all_text_has_them(write):
    assert cells(load(write('"n","k"\n1,"elm"\n2,NA\n')))["k"] == ["elm", None]


def test_quotes_around_every_cell_change_nothing(write):
    plain = "v,k\n1.5,NA\nNA,a\n2,b\n"
    quoted = re.sub(r"[^,\n]+", r'"\g<0>"', plain)
    assert cells(load(write(quoted))) == {"v": [1.5, None, 2], "k": [None, "a", "b"]}


def test_a_late_na_among_numbers_counts_for_text_too(write, small_head):
    frame = load(write("v,k\n1,NA\n" + "1,a\n" * 900 + "NA,a\n"))
    assert cells(frame)["k"][0] is None


@pytest.mark.parametrize("repeats", [1, 100])
def test_ids_and_codes_stay_as_typed_beside_a_named_label(write, small_head, repeats):
    rows = "1.1,020,2.50,a\n1.10,0121,3.5,b\n" * repeats
    frame = load(write("section,area,part,y\n" + rows), label="y", text=["Part"])
    assert frame.iloc[:2, :3].to_numpy().tolist() == [
        ["1.1", "020", "2.50"],
        ["1.10", "0121", "3.5"],
    ]


def test_late_blank_rows_go_and_rows_of_missing_numbers_stay(write, small_head):
    frame = load(write("a,b\n" + "1,2\n" * 300 + ",\n?,?\n3,4\n,\n"))
    assert cells(frame)["a"][-3:] == [1, None, 3]


def test_an_unknown_label_is_refused(write):
    with pytest.raises(KnnframeError, match=r'no column "knid" in t\.csv. Did you mean "kind"'):
        load(write("a,kind\n1,x\n"), label="knid")


@pytest.mark.parametrize(
    ("late", "expected"), [("01", ["1", "01"]), ("0x1F", ["1", "0x1F"]), ("10", [1, 10])]
)
def test_a_late_leading_zero_counts_among_many_columns_of_codes(write, small_head, late, expected):
    frame = load(write("a,b,c,d,e,f\n" + "1,1,1,1,1,1\n" * 300 + f"1,1,{late},1,1,1\n"))
    assert cells(frame)["c"][-2:] == expected


@pytest.mark.parametrize(
    ("late", "expected"), [("?", None), ("NA", None), ("1,5", 1.5), ("oops", "oops"), (" 2", 2)]
)
@pytest.mark.parametrize("end", ["", "\t\t\t\n"])
def test_a_late_cell_among_measurements_is_read_as_any_other(
    write, small_head, late, expected, end
):
    rows = "".join(f"a\t{at}.25\t{at}.5\tb\n" for at in range(900)).replace(".", ",")
    frame = load(write(f"k\tu\tv\tw\n{rows}a\t1\t{late}\tb\n{end}"))
    assert (len(frame), frame["u"][899], cells(frame)["v"][-1]) == (901, 899.25, expected)


def test_markers_count_among_many_columns_of_whole_numbers(write):
    frame = load(write("a,b,c\n1,2,3\n4,-9,6\n"), na_values=[-9])
    assert cells(frame) == {"a": [1, 4], "b": [2, None], "c": [3, 6]}


def test_a_leading_zero_counts_in_any_piece_of_a_long_column(write, monkeypatch):
    monkeypatch.setattr("knnframe.loaders.columns._CELLS_A_TASK", 50)
    frame = load(write("a,b\n" + "-1,-1\n" * 120 + "10,-01\n"))
    assert cells(frame.tail(2)) == {"a": [-1, 10], "b": ["-1", "-01"]}


def test_codes_keep_their_zeros_beside_decimal_commas(write):
    assert cells(load(write("sku;price\n007;1,5\n008;2\n")))["sku"] == ["007", "008"]
