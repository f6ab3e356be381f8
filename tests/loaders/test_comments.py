import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import load
from tests.loaders.helpers import cells


def table(firsts):
    return "site,hue,n\n" + "".join(f"{first},red,{at}\n" for at, first in enumerate(firsts))


@pytest.mark.parametrize("repeats", [2, 300])
@pytest.mark.parametrize(
    ("usual", "marked"), [("u", "#u"), ("u", "//u"), ("Fat", "%Fat"), ("ing", "##ing")]
)
def test_a_row_that_may_be_a_comment_is_kept_and_named(write, small_head, repeats, usual, marked):
    firsts = [*[usual] * repeats, marked, usual]
    with pytest.warns(KnnframeWarning, match=f"line {repeats + 2} .* may be commented out"):
        assert cells(load(write(table(firsts))))["site"] == firsts


@pytest.mark.filterwarnings("error")
def test_a_space_makes_a_comment_and_quotes_make_data(write):
    assert cells(load(write(table(["u", "# u", "u"]))))["n"] == [0, 2]
    for cell in ("#u", "# u"):
        assert cells(load(write(table(["u", f'"{cell}"', "u"]))))["site"] == ["u", cell, "u"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "firsts",
    [
        *[["u", cell, "v"] for cell in ("#ff0000", "#1", "#1 Main St", "#N/A", "#DIV/0!", "%")],
        ["#love", "#rain", "#sun", "love"],
    ],
)
def test_values_may_start_as_comments_do(write, firsts):
    assert cells(load(write(table(firsts))))["site"] == firsts


def test_a_short_row_among_such_values_is_no_comment(write):
    with pytest.raises(KnnframeError, match="line 5 has 2 cells"):
        load(write(table(["#1", "#2", "#3"]) + "#4,red\n"))


def test_a_comment_that_a_spreadsheet_quoted_is_skipped(write):
    assert len(load(write(table("uv") + '"# checked, twice",,\n'))) == 2
