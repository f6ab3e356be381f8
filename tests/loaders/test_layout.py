import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import has_header, load
from tests.loaders.helpers import cells

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n", ["x1", "x2"], 1),
        ("0,1\n0.5,1.5\n2.5,3.5\n", ["x1", "x2"], 3),
        ("1,2,a\n3,4,b\n5,6,b\n", ["x1", "x2", "x3"], 3),
        ("?,NA,a\n3,4,b\n5,6,b\n", ["x1", "x2", "x3"], 3),
        (",,,a\n1,2,3,b\n1,2,4,c\n", ["x1", "x2", "x3", "x4"], 3),
        ("y,n\nn,n\ny,y\n", ["x1", "x2"], 3),
        ("ann,1\nbo,2\ncy,oops\ndi,4\ned,5\n", ["x1", "x2"], 5),
        ("#FF0000,1\n#00FF00,2\nblue,3\n", ["x1", "x2"], 3),
        ("Snacks\n1,2\n3,4\n", ["x1", "x2"], 2),
        ("name,colour\napple,red\npear,green\n", ["name", "colour"], 2),
        (",a\n0,1.5\n1,2.5\n", ["Unnamed: 0", "a"], 2),
        ('"a" "b"\n"1" 1.5 x\n"2" 2.5 y\n"3" 4 y\n', ["Unnamed: 0", "a", "b"], 3),
        ("a\tb\n14\t1.5\tx\n3\t2.5\ty\n77\t4\ty\n", ["Unnamed: 0", "a", "b"], 3),
        ("0,1,2\n.5,.6,.7\n.1,.2,.3\n", ["0", "1", "2"], 2),
        ("400.5,401.5,class\n.5,.6,a\n.1,.2,b\n", ["400.5", "401.5", "class"], 2),
        ("region,2023,2024\nn,5,6\ns,7,8\n", ["region", "2023", "2024"], 2),
        ("Rows,2\n# checked\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        ("# of rooms,kind\n1,a\n2,b\n", ["# of rooms", "kind"], 2),
        ("Exported,today\nRows,2\n\na,b\n1,2\n3,4\n", ["a", "b"], 2),
    ],
)
def test_the_header_is_told_from_the_data(write, text, names, rows):
    frame = load(write(text))
    assert (list(frame.columns), len(frame)) == (names, rows)
    assert has_header(frame) == (names[0] != "x1")


def test_header_overrules_the_guess(write):
    assert cells(load(write("7,8\n1,2\n"), header=True)) == {"7": [1], "8": [2]}
    assert cells(load(write("7,8\n1,2\n"), header=0)) == {"7": [1], "8": [2]}
    assert cells(load(write("a,b\nc,d\n"), header=False)) == {"x1": ["a", "c"], "x2": ["b", "d"]}


def test_the_named_label_shows_the_header(write):
    frame = load(write("age,smoker\n3,smoker\n4,non\n"), label="smoker")
    assert cells(frame) == {"age": [3, 4], "smoker": ["smoker", "non"]}


def test_a_row_of_units_is_skipped_with_a_notice(write):
    with pytest.warns(KnnframeWarning, match=r'skipped 1 line .* line 2 \("cm"\)'):
        frame = load(write("w,h,kind\ncm,cm,\n1,2,a\n3,4,b\n"))
    assert cells(frame) == {"w": [1, 3], "h": [2, 4], "kind": ["a", "b"]}


def test_a_row_of_totals_is_skipped_only_if_it_adds_up(write):
    with pytest.warns(KnnframeWarning, match=r'line 4 \("Total"\)'):
        assert len(load(write("brand,n\nShell,2\nBP,3\nTotal,5\n"))) == 2
    assert len(load(write("brand,n\nShell,2\nBP,3\nTotal,4\n"))) == 3


def test_a_row_of_totals_leaves_no_trace_in_the_types(write):
    with pytest.warns(KnnframeWarning, match=r'line 4 \("Total"\)'):
        frame = load(write("id,age,n\n1,30,2\n2,40,3\nTotal,,5\n"))
    assert list(frame.dtypes) == ["int64"] * 3


@pytest.mark.parametrize("footnote", ["Source: us\n", "Source: us,\n", "(300 rows)\n"])
def test_a_footnote_under_a_long_table_is_skipped(write, small_head, footnote):
    assert cells(load(write("a,b\n" + "1,2\n" * 300 + footnote))) == {
        "a": [1] * 300,
        "b": [2] * 300,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4 has 2 cells where the table has 3 columns"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells where the table has 2 columns"),
        ("a,b,c\n1,2\n3,4,5\n6,7,8\n", "line 2 has 2 cells"),
        ("1,x\n3,4,y\n6,7,y\n", "line 1 has 2 cells"),
        ("a,b,c\n1,2\n3,4\n", "line 1 has 3 cells"),
        ("x,kind\n7,5,a\n2,5,b\n9,5,a\n", "line 1 has 2 cells"),
        ("a b c\n1 2 3\n4  5\n6 7 8\n", "line 3 has 2 cells"),
        ("Title\na,b,a\n1,2,3\n", 'line 2: columns 1 and 3 are both called "a"'),
        ("a,b\nc,d\n1,2\n3,4\n", "lines 1 and 2 both look like the header"),
        ("about 5,2\n3,4\n5,6\n", 'line 1: "about 5" stands above numbers'),
        ("w,kind\ncontinuous,elm oak\n,class\n1,elm\n", "lines 2 and 3 hold Orange's"),
        ("w\tkind\nc\td\n\tclass\n1\telm\n", "lines 2 and 3 hold Orange's"),
        ("w,k\ncontinuous,discrete\n,\n1,a\n2,b\n", "lines 2 and 3 hold Orange's"),
        ("a,b\n", "has column names but no rows"),
        ("", "is empty"),
        ("\n \n", "is empty"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_place(write, text, message):
    with pytest.raises(KnnframeError, match=f"t.csv.*{message}"):
        load(write(text))


def test_a_ragged_row_far_into_a_file_has_its_true_line(write, small_head):
    with pytest.raises(KnnframeError, match="line 304 has 1 cell"):
        load(write('a,b\n1,"x\ny"\n' + "1,z\n" * 300 + "2\n"))


def test_long_rows_of_several_lengths_keep_their_places(write, small_head):
    rows = [f"{at},x" + "," * (at > 200) * (at % 4) for at in range(300)]
    text = "\n".join(["a,b", *rows[:250], "", "# one, two, three", *rows[250:], ""])
    assert cells(load(write(text)))["a"] == list(range(300))
    with pytest.raises(KnnframeError, match="line 304 has 5,000 cells"):
        load(write(text + "1," * 5000))


def test_a_column_that_starts_late_is_kept(write, small_head):
    frame = load(write("1,2,\n" * 300 + "3,4,a\n"))
    assert cells(frame)["x3"] == [None] * 300 + ["a"]


def test_columns_names_selects_or_renames(write):
    assert list(load(write("1,2\n3,4\n"), columns=["p", "q"])) == ["p", "q"]
    path = write("a,b,c\n1,2,3\n")
    assert cells(load(path, columns=["c", "a"])) == {"c": [3], "a": [1]}
    assert cells(load(path, columns=["p", "q", "r"])) == {"p": [1], "q": [2], "r": [3]}
    with pytest.raises(KnnframeError, match=r"gives 2 names, but t\.csv has 3 columns"):
        load(path, columns=["a", "z"])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("0,1,2", "{at}.5,1{at},{kind}"),
        ("0,1,kind", "{at},1{at},k{kind}"),
        (",0,1", "{at},1{at},{kind}"),
    ],
)
def test_the_numbers_that_pandas_gives_columns_are_a_header(write, header, row):
    rows = [row.format(at=at, kind=at % 3) for at in range(12)]
    frame = load(write("\n".join([header, *rows])))
    assert (len(frame), frame.columns[-1]) == (12, header.split(",")[-1])


def test_numbers_that_may_be_names_or_a_class_of_one_row_are_refused(write):
    rows = "1.5,7,a\n2.5,8,b\n" * 6
    with pytest.raises(KnnframeError, match=r"line 1 may be a header .* header=True"):
        load(write("400,410,variety\n" + rows))
    assert len(load(write("400,410,variety\n" + rows), header=True)) == 12
    assert len(load(write("2,9,c\n" + rows))) == 13


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_joined_files_may_repeat_their_header(write, small_head, repeats, start):
    part = start + "w,h,kind\n" + "1,2.5,a\n3,4.5,b\n" * repeats
    assert cells(load(write(part * 2))) == {
        "w": [1, 3] * 2 * repeats,
        "h": [2.5, 4.5] * 2 * repeats,
        "kind": ["a", "b"] * 2 * repeats,
    }


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("header", ["hue,fit,kind", '\ufeff"hue","fit","kind"'])
def test_joined_files_of_text_alone_may_repeat_their_header(write, small_head, repeats, header):
    path = write((header + "\n" + "red,big,a\nblue,big,b\nred,slim,b\n" * repeats) * 2)
    frame = load(path, header=True)
    assert list(frame) == ["hue", "fit", "kind"]
    assert cells(frame)["kind"] == ["a", "b", "b"] * 2 * repeats


def test_a_repeated_header_may_have_numbers_among_its_names(write, small_head):
    frame = load(write(("400,410,class\n" + "1.5,2.5,a\n" * 300) * 2))
    assert cells(frame)["400"] == [1.5] * 600


@pytest.mark.parametrize(
    "text", ["sun,yes\nrain,no\nsun,yes\nfog,no\n", ("red,fig\n" + "tan,nut\nash,nut\n" * 9) * 2]
)
def test_a_repeated_first_row_that_may_be_either_is_refused(write, text):
    with pytest.raises(KnnframeError, match="line 1 may be the header of several joined files"):
        load(write(text))
    assert len(load(write(text), header=False)) == text.count("\n")


def test_a_repeated_first_row_whose_values_recur_is_data(write):
    assert load(write("red,a\nblue,b\nred,a\nred,b\n")).shape == (4, 2)
    assert load(write("low,low\nhigh,mid\nlow,low\n")).shape == (3, 2)
