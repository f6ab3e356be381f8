import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import load, notices
from tests.loaders.helpers import cells


def table(firsts):
    return "site,hue,n\n" + "".join(f"{first},red,{at}\n" for at, first in enumerate(firsts))


@pytest.mark.parametrize("repeats", [2, 300])
@pytest.mark.parametrize(
    ("usual", "marked"),
    [("u", "#u"), ("u", "# u"), ("u", "//u"), ("Fat", "%Fat"), ("ing", "##ing")],
)
def test_a_row_that_may_be_a_comment_is_kept_and_named(write, small_head, repeats, usual, marked):
    firsts = [*[usual] * repeats, marked, usual]
    with pytest.warns(KnnframeWarning, match=f"line {repeats + 2} .* is commented out"):
        assert cells(load(write(table(firsts))))["site"] == firsts


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("header", ["grade,x\n", ""])
def test_a_row_of_full_width_is_data(write, small_head, header, repeats):
    frame = load(write(header + "# 1,0.5\n# 2,1.5\npremium,2.5\nutility,3.5\n" * repeats))
    assert frame.iloc[:, 0].tolist() == ["# 1", "# 2", "premium", "utility"] * repeats


@pytest.mark.parametrize("count", [2, 900])
def test_whatever_is_skipped_is_counted_with_its_line(write, small_head, count):
    text = "Stock\n\nitem,n,m\n" + "bolt,1,2\n" * count + "# a, note\nitem,n,m\nNote: check,,\n"
    with pytest.warns(KnnframeWarning) as said:
        frame = load(write(text))
    assert len(frame) == count
    assert [str(warning.message) for warning in said] == notices(frame)
    assert notices(frame) == [
        f't.csv: skipped 4 lines that are not data: line 1 ("Stock"), line {count + 4} ("# a"), '
        f'line {count + 5} ("item"), line {count + 6} ("Note: check").'
    ]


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


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize("row", ['"#u",red', '"% u",red,1,2'])
def test_a_ragged_row_whose_mark_is_in_quotes_is_no_comment(write, small_head, count, row):
    with pytest.raises(KnnframeError, match=f"line {count + 2} has . cells"):
        load(write(table("u" * count) + f"{row}\nv,red,1\n"))


def test_a_comment_that_a_spreadsheet_quoted_is_skipped(write):
    with pytest.warns(KnnframeWarning, match="skipped 1 line .* line 4"):
        assert len(load(write(table("uv") + '"# checked, twice",,\n'))) == 2
