"""Windows' shells, as far as they can be stood in for elsewhere."""

import errno
import io
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from knnframe import shell
from knnframe.cli import run

TRAIN = "classify data/two_class_train.csv --k 1"


@pytest.fixture
def on_windows(monkeypatch):
    """Give a function that names the programs above this one, nearest first."""

    def started_by(*names):
        parents = [SimpleNamespace(name=lambda name=name: name) for name in names]
        monkeypatch.setattr("psutil.Process.parents", lambda _: parents)

    monkeypatch.setattr(shell, "IS_WINDOWS", True)
    started_by()
    return started_by


@pytest.mark.parametrize(
    ("word", "cmd", "powershell"),
    [
        (r"C:\data\零食.csv", r"C:\data\零食.csv", r"C:\data\零食.csv"),
        ("--test-size", "--test-size", "--test-size"),
        ("it's $a & b", '"it\'s $a & b"', "'it''s $a & b'"),
        ("-1.5,2", '"-1.5,2"', "'-1.5,2'"),
        ('3,"a, b"', '"3,""a, b"""', "'3,\"a, b\"'"),
        ("my data\\", '"my data\\\\"', "'my data\\'"),
        ("%OS%", '""^%"OS"^%""', "'%OS%'"),
    ],
)
def test_words_are_quoted_for_the_shell_that_started_us(on_windows, word, cmd, powershell):
    on_windows("knnframe.exe", "cmd.exe", "pwsh.exe")
    assert shell.command_line([word]) == cmd
    on_windows("python.exe", "PowerShell.exe", "explorer.exe")
    assert shell.command_line([word]) == powershell


def test_a_shell_whose_name_cannot_be_read_is_taken_for_cmd(on_windows, monkeypatch):
    def refuse(_):
        raise OSError(errno.EINVAL, "Invalid parameter")

    monkeypatch.setattr("psutil.Process.parents", refuse)
    assert shell.command_line(["a b"]) == '"a b"'


def test_the_repeat_command_is_for_the_users_shell(on_windows, knnframe):
    assert knnframe(f"{TRAIN} --json --out", "a b").json["command"].endswith('--out "a b"')
    on_windows("bash.exe")
    assert knnframe(f"{TRAIN} --json --out", "a b").json["command"].endswith("--out 'a b'")


def test_wildcards_are_expanded_in_paths_only(on_windows, monkeypatch, capsys):
    Path("z").touch()
    Path("new[1].csv").write_text("x1,x2\n1,?\n")
    typed = "classify data/products/*.txt --query new[1].* --na-values ? --k 1 --json"
    monkeypatch.setattr("sys.argv", ["knnframe", *typed.split()])
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert run() == 0
    facts = json.loads(capsys.readouterr().out)
    assert '--na-values "?"' in facts["command"]
    assert (len(facts["classes"]), facts["first_predictions"][0]["n_missing"]) == (3, 1)


@pytest.mark.parametrize(("is_windows", "code"), [(True, 0), (False, 1)])
def test_a_closed_pipe_is_einval_on_windows(on_windows, monkeypatch, knnframe, is_windows, code):
    class ClosedPipe(io.StringIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    with monkeypatch.context() as patch:
        patch.setattr(shell, "IS_WINDOWS", is_windows)
        patch.setattr(sys, "stdout", ClosedPipe())
        assert knnframe(TRAIN).code == code
