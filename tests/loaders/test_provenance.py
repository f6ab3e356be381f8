import gc
import json
import pickle

import pandas as pd
import pytest

from knnframe import evaluate
from knnframe.loaders import describe, has_header, load, place, source_name

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped .* not data")


@pytest.fixture
def path(write):
    return write('Sales\n\nn;note\n3,5;"two\nlines"\n\n2;b\n1;?\n', "sales.csv")


def test_a_place_is_the_true_line(path):
    frame = load(path)
    assert [place(frame, at) for at in range(3)] == [f"sales.csv, line {n}" for n in (4, 7, 8)]
    assert source_name(frame) == "sales.csv"
    assert json.loads(json.dumps(frame.attrs)) == frame.attrs


def test_it_stays_right_after_sorting_and_filtering(path):
    frame = load(path)
    assert place(frame.sort_values("n"), 0) == "sales.csv, line 8"
    assert place(frame.loc[frame["n"] < 3, ["note"]], 0) == "sales.csv, line 7"


def test_it_falls_back_when_the_index_no_longer_leads_to_the_row(path):
    frame = load(path)
    assert place(frame.sort_values("n").reset_index(drop=True), 0) == "row 0"
    assert place(frame[["note"]].iloc[::-1].reset_index(drop=True), 0) == "row 0"
    assert place(frame.set_index("note"), 1) == "row b"
    frame["n"] = frame["n"].to_numpy()[::-1]
    assert place(frame, 0) == "row 0"


def test_the_lines_outlive_the_file_but_keep_no_frame_in_memory(path):
    frame = load(path)
    path.unlink()
    some = frame.tail(1)
    assert place(some, 0) == "sales.csv, line 8"
    del frame
    gc.collect()
    assert place(some, 0) == "row 2"


def test_a_frame_that_was_not_loaded():
    frame = pd.DataFrame({"a": [1]}, index=["p"])
    assert (source_name(frame), describe(frame), has_header(frame)) == (None, None, True)
    assert place(frame, 0) == "row p"


def test_a_saved_frame_does_not_carry_the_files_folder(path):
    frame = load(path)
    for saved in (frame.to_parquet(compression=None), pickle.dumps(frame)):
        assert b"sales.csv" in saved
        assert path.parent.name.encode() not in saved
    assert place(pickle.loads(pickle.dumps(frame)), 1) == "sales.csv, line 7"


def test_what_was_skipped_reaches_the_report_of_a_loaded_frame(write, tmp_path):
    frame = load(write("Stock\n\nn,m,label\n" + "1,2,a\n7,8,b\n" * 6))
    evaluate(frame, label="label", k=1).write(tmp_path / "out")
    assert "skipped 1 line that is not data" in (tmp_path / "out/report.md").read_text("utf-8")
