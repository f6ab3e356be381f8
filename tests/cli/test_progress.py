import io
import sys
import time
from contextlib import closing

from knnframe.cli import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def drawn_on(stream, monkeypatch, patience, wait):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE", patience)
    with closing(progress.ProgressBar()) as bar:
        bar.stage("Classifying", 4000)
        bar(1000)
        deadline = time.monotonic() + wait
        while not stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
        bar(500)
    return stream.getvalue()


def test_a_long_run_on_a_terminal_counts_its_rows(monkeypatch):
    assert "1,500 of 4,000 rows" in drawn_on(Terminal(), monkeypatch, patience=0, wait=30)


def test_a_short_run_draws_nothing(monkeypatch):
    assert drawn_on(Terminal(), monkeypatch, patience=600, wait=0.05) == ""


def test_a_log_gets_no_bar(monkeypatch):
    assert drawn_on(io.StringIO(), monkeypatch, patience=0, wait=0.2) == ""
