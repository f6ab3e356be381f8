"""`knnframe classify --scheduler` writes the report that one process writes."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from knnframe.cli import run
from knnframe.dask import cluster as clusters
from knnframe.dask import files
from tests.dask.tables import mixed, without_case_tables

FLAGS = ["--label", "kind", "--k", "7", "--scale", "standard", "--no-group"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train = mixed(400, 1).assign(PlotId=np.arange(400)[::-1] * 7).reset_index(drop=True)
    train.loc[:2, "kind"] = None
    train.to_parquet("train.parquet", row_group_size=90)
    Path("parts").mkdir()
    for name, rows in enumerate([train[:5], train[:0], train[5:]]):
        rows.assign(PlotId=rows.index % 300).to_parquet(f"parts/part.{name}.parquet", index=False)
    mixed(80, 2).to_csv("test.csv", index=False)


@pytest.fixture
def large(monkeypatch):
    """Take every Parquet table for one that no worker could hold."""
    monkeypatch.setattr(files, "memory_of_a_worker", lambda: 1)
    monkeypatch.setattr(files, "_CELLS_A_PARTITION", 1000)


def report(words, *more):
    """The files of a run, but for the last digits of a distance."""
    assert run(["classify", *words.split(), *FLAGS, "--out", "out", "--format", "md", *more]) == 0
    return written()


def written():
    texts = {path.name: path.read_text("utf-8") for path in Path("out").glob("*.md")}
    texts = {
        name: re.sub(r"\d\.\d{13,}", lambda number: f"{float(number[0]):.12f}", text)
        for name, text in texts.items()
    }
    texts["report.md"] = without_case_tables(texts["report.md"])
    summary = Path("out/summary.json").read_text("utf-8")
    return texts | json.loads(summary, parse_float=lambda text: round(float(text), 10))


@pytest.mark.parametrize("words", ["", "--query test.csv", "--folds loo", "--point 1,0.5,red,mid"])
def test_a_small_table_is_copied_to_the_workers(cluster, words):
    before = cluster.scheduler.transition_counter
    found = report(f"train.parquet {words}", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.transition_counter > before
    assert found == report(f"train.parquet {words}")


@pytest.mark.parametrize("table", ["train.parquet --html", "parts"])
def test_a_large_table_is_read_by_the_workers(cluster, large, table, monkeypatch):
    expected = report(f"{table} --query test.csv")
    monkeypatch.delattr("knnframe.loaders.load")
    found = report(f"{table} --query test.csv", "--scheduler", cluster.scheduler_address)
    assert found == expected


def test_a_local_cluster_is_started_and_says_nothing():
    expected = report("train.parquet --query test.csv")
    Path("out/summary.json").unlink()
    words = "classify train.parquet --query test.csv --scheduler local --out out --format md"
    command = [sys.executable, "-m", "knnframe", *words.split(), *FLAGS, "--overwrite"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert written()["predictions.md"] == expected["predictions.md"]


def refusal(capsys, words, address):
    assert run(["classify", *words.split(), "--label", "kind", "--scheduler", address]) == 1
    assert not Path("reports").exists()
    return " ".join(capsys.readouterr().err.split())


def test_a_large_table_needs_a_test_file(cluster, large, capsys):
    said = refusal(capsys, "train.parquet", cluster.scheduler_address)
    assert "Give a test file with --query, or leave out --scheduler" in said


def test_a_workers_refusal_speaks_in_flags(cluster, large, capsys):
    mixed(9, 0).assign(weight=[1] * 8 + [np.inf]).to_parquet("bad.parquet")
    said = refusal(capsys, "bad.parquet --query test.csv", cluster.scheduler_address)
    assert 'row 24, column "weight": inf is infinite' in said
    assert "--exclude weight" in said


def test_a_port_where_no_scheduler_listens_is_refused(capsys, monkeypatch):
    monkeypatch.setattr(clusters, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        said = refusal(capsys, "train.parquet", address)
    assert f"No Dask scheduler answers at --scheduler {address}" in said


def test_a_scheduler_without_workers_is_refused(capsys, monkeypatch):
    monkeypatch.setattr(clusters, "_SECONDS_TO_CONNECT", 1)
    with clusters.local_cluster(0) as empty:
        assert "has no workers" in refusal(capsys, "train.parquet", empty.scheduler_address)


def test_workers_with_another_version_are_refused(cluster, capsys, monkeypatch):
    monkeypatch.setattr(clusters, "__version__", "0.0.1")
    said = refusal(capsys, "train.parquet", cluster.scheduler_address)
    assert "does not have knnframe 0.0.1" in said
