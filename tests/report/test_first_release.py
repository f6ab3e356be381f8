"""Folders that version 0.1.0 wrote are still known as reports, and are kept whole."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import knnframe as kf
from knnframe.cli import run
from tests.report.reading import contents

STORED = Path(__file__).with_name("written-by-0.1.0")
FLAGS = ["--label", "kind", "--k", "1", "--out", "from-file"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_report_of_a_file_is_kept_whole():
    assert run(["classify", "train.csv", "--folds", "3", *FLAGS]) == 0
    assert contents(Path("from-file/earlier/kind-jan-0.1.0")) == contents(STORED / "from-file")


def test_a_report_of_a_frame_is_kept_whole():
    result = kf.evaluate(pd.read_csv("train.csv"), label="kind", k=1, folds=3)
    with pytest.warns(kf.KnnframeWarning, match="kept in"):
        result.write("from-frame")
    assert contents(Path("from-frame/earlier/kind-0.1.0")) == contents(STORED / "from-frame")


def test_another_input_is_still_refused(capsys):
    shutil.copy("train.csv", "other.csv")
    assert run(["classify", "other.csv", "--query", "jan.csv", *FLAGS]) == 1
    assert "a report of another input" in capsys.readouterr().err
    assert contents(Path("from-file")) == contents(STORED / "from-file")


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_run_that_was_killed_amid_its_links_loses_nothing():
    (work := Path("from-file/.knnframe-work")).joinpath("old").mkdir(parents=True)
    (work / "current").symlink_to("old")
    Path("from-file/report.md").replace(work / "old/report.md")
    Path("from-file/report.md").symlink_to(".knnframe-work/current/report.md")
    assert run(["classify", "train.csv", "--folds", "3", *FLAGS]) == 0
    assert contents(Path("from-file/earlier/kind-jan-0.1.0")) == contents(STORED / "from-file")
