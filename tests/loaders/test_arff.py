import pytest

from knnframe import KnnframeError
from knnframe.loaders import load, place
from tests.loaders.helpers import cells, kinds

TOP = """% A comment, with commas
@RELATION shop
@attribute 'unit price' numeric
@ATTRIBUTE zone {1,2,3}
@attribute class {'red, dry', 'it\\'s'}
@data
"""


def test_declarations_name_the_columns_and_mark_categories(write):
    frame = load(write(TOP + "1.5, 3, 'red, dry'\n% a, b, c\n?,1,'it\\'s'\n", "t.arff"))
    assert cells(frame) == {
        "unit price": [1.5, None],
        "zone": [3, 1],
        "class": ["red, dry", "it's"],
    }
    assert kinds(frame) == ["float64", "category", "category"]
    assert list(frame["zone"].cat.categories) == [1, 3]
    assert place(frame, 1) == "t.arff, line 9"


@pytest.mark.parametrize(
    ("text", "message"),
    [(TOP + "{0 1.5}\n", "sparse"), (TOP + "1,2\n", "line 7 has 2 cells"), (TOP[:-7], "lacks")],
)
def test_what_cannot_be_read_is_refused(write, text, message):
    with pytest.raises(KnnframeError, match=message):
        load(write(text, "t.arff"))


def test_comments_may_end_any_line_and_both_quotes_may_hold_a_percent_sign(write):
    top = "@relation r\n@attribute s {'%a',\"r s\"}\n@attribute c {a,NA}\n@data % rows\n"
    frame = load(write(top + "'%a',a % it's first\n\"r s\",NA\n'%a',a\n", "t.arff"))
    assert cells(frame) == {"s": ["%a", "r s", "%a"], "c": ["a", "NA", "a"]}


def test_declared_types_win_over_the_look_of_the_cells(write):
    top = "@relation r\n@attribute s string\n@attribute n integer\n@attribute z {01,2}\n@data\n"
    frame = load(write(top + "1,007,01\n2,8,2\n", "t.arff"))
    assert cells(frame) == {"s": ["1", "2"], "n": [7, 8], "z": ["01", "2"]}
