import datetime

import openpyxl
import pytest

from knnframe import KnnframeError, KnnframeWarning
from knnframe.loaders import describe, load, load_queries, place
from tests.loaders.helpers import cells, kinds

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")

ROWS = [["size", "n", "kind"], [1.234, 3, "01"], [0.1 + 0.7, 4, "None"]]
TABLE = {"size": [1.234, 0.1 + 0.7], "n": [3, 4], "kind": ["01", "None"]}


@pytest.fixture
def book(tmp_path):
    def book(merge=None, **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_a_table_under_a_title_and_beside_an_empty_column(book):
    rows = [["Stock"], [], *([None, *row] for row in ROWS)]
    frame = load(book(data=[*rows[:4], [], rows[4]]))
    assert (cells(frame), kinds(frame)) == (TABLE, ["float64", "int64", "text"])
    assert describe(frame) == 'sheet "data", a header'
    assert place(frame, 1) == "book.xlsx, row 6"


def test_a_table_without_a_header_starts_at_its_first_column(book):
    assert cells(load(book(data=[[None, 1, 2], [None, 3, 4]]))) == {"x1": [1, 3], "x2": [2, 4]}


def test_numbers_stored_as_text_beside_true_numbers(book):
    rows = [["a", "b", "c"], ["1.234,5", 1.234, True], [2.125, 7, False]]
    assert cells(load(book(data=rows))) == {
        "a": [1234.5, 2.125],
        "b": [1.234, 7],
        "c": [True, False],
    }


def test_dates_stay_text_in_one_form(book):
    frame = load(book(data=[["day", "n"], [datetime.date(2024, 5, 1), 1]]))
    assert cells(frame)["day"] == ["2024-05-01"]


def test_a_label_merged_down_its_rows_belongs_to_each(book):
    frame = load(book("A2:A3", data=[["kind", "n"], ["a", 1], [None, 2], ["b", 3], [None, 4]]))
    assert cells(frame)["kind"] == ["a", "a", "b", None]


def test_notes_are_passed_over_and_a_second_table_is_mentioned(book):
    assert cells(load(book(notes=[["Read me"], ["Made in May"]], data=ROWS))) == TABLE
    path = book(data=ROWS, more=[["x", "y"]] + [[1, 2]] * 99)
    with pytest.warns(KnnframeWarning, match='"data" is read, and not "more"'):
        assert cells(load(path)) == TABLE
    assert len(load(path, sheet="More")) == len(load(path, sheet=2)) == 99
    with pytest.raises(KnnframeError, match='no sheet "less"'):
        load(path, sheet="less")


def test_a_side_note_is_no_column_but_a_named_one_beyond_a_gap_is(book):
    rows = [ROWS[0], [*ROWS[1], None, "ask Sam"], ROWS[2]]
    with pytest.warns(KnnframeWarning, match="right of the table, from row 2"):
        assert cells(load(book(data=rows))) == TABLE
    named = load(book(data=[[*ROWS[0], None, "note"], *ROWS[1:] * 3]))
    assert list(named) == [*TABLE, "note"]


def test_an_error_cell_is_missing(book):
    frame = load(book(data=[["n", "kind"], [1, "#N/A"], ["#DIV/0!", "a"], [3, "b"]]))
    assert cells(frame) == {"n": [1, None, 3], "kind": [None, "a", "b"]}


def test_durations_are_durations(book):
    spans = [datetime.timedelta(hours=30), None, datetime.timedelta(minutes=90)]
    frame = load(book(data=[["took", "n"], *([span, 1] for span in spans)]))
    assert cells(frame)["took"] == spans
    assert place(frame, 2) == "book.xlsx, row 4"
    [queries] = load_queries(
        book(data=[["took"], [spans[0]], [spans[2]]]), like=frame, label="n", features=["took"]
    )
    assert cells(queries)["took"] == spans[::2]


def test_an_empty_or_cut_workbook_is_refused(book, write):
    with pytest.raises(KnnframeError, match="is empty"):
        load(book())
    with pytest.raises(KnnframeError, match="cannot be read as a workbook"):
        load(write(book(data=ROWS).read_bytes()[:900], "cut.xlsx"))
