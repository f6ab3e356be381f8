"""Exit codes, messages and the process."""

import os
import select
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import knnframe as kf
from knnframe.cli import commands
from knnframe.shell import command_line
from tests.report.reading import contents

TRAIN = "classify data/two_class_train.csv"
PROGRAM = [sys.executable, "-m", "knnframe"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


def imported_by(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_version(knnframe):
    assert knnframe("--version").text == f"knnframe {kf.__version__}"


def test_help_names_the_commands(knnframe):
    assert {"classify", "tune", "audit"} <= {row[0] for row in knnframe("--help").rows if row}


@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_help_after_an_input_runs_nothing(knnframe, flag):
    assert knnframe(f"{TRAIN} {flag}").out.startswith("Usage: knnframe classify")
    assert not Path("reports").exists()


def test_help_imports_nothing_heavy():
    modules = imported_by("classify --help")
    assert "click" in modules
    assert not modules & {"pandas", "numpy", "pyarrow", "rich"}


def test_a_small_job_imports_no_compiler_cluster_or_plotting():
    modules = imported_by(TRAIN)
    assert "pandas" in modules
    assert not modules & {"numba", "dask", "distributed", "matplotlib", "jinja2", "sklearn"}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--k 0", "--k 0 is not valid. Give a whole number from 1 up"),
        ("--k 2.5", "--k 2.5 is not valid"),
        ("--k 1,3", f"--k {command_line(['1,3'])} is not valid"),
        ("--scale standrd", '"standard"'),
        ("--threads many", "--threads many is not valid"),
        ("--min-vote-share 60", "a share from 0 to 1"),
        ("--min-vote-share nan", "a share from 0 to 1"),
        ("--feature-weights x1", "name=weight pairs"),
        ("--feature-weights balanced", "name=weight pairs"),
        ("--feature-weights x1=heavy", "Give a finite number"),
        ("--class-weights 1=-2", "above 0"),
        ("--folds 1", "from 2 up, or loo"),
        ("--test-size 1.5", "a share between 0 and 1"),
        ("--seed -1", "from 0 up"),
        ("--format xlsx", '"parquet"'),
        ("--decimal ;", f"--decimal {command_line([';'])} must be"),
        ("--encoding klingon", "is not an encoding"),
        ("--folds 5 --test-size 0.2", "either --folds or --test-size"),
        ("--point 1,2 --query new.csv", "either --query or --point"),
        ("--query new.csv --folds 5", "either --query or --folds"),
        ("--neighbours 3", "No such option"),
    ],
)
def test_bad_usage_exits_with_2(knnframe, flags, said):
    result = knnframe(f"{TRAIN} {flags}")
    assert (result.code, result.out) == (2, "")
    assert said in result.err
    assert not Path("reports").exists()


def test_standard_input_is_read_once(knnframe):
    result = knnframe("classify - --query -")
    assert result.code == 2
    assert "only once" in result.err


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("classify nowhere.csv", "There is no file nowhere.csv"),
        ("classify empty.csv", "empty.csv is empty"),
        ("classify one.csv --label label", 'only one class, "a"'),
        ("classify word.csv", 'word.csv, line 4, column "x": "12 kg" is not a number'),
        ("classify word.csv", "--exclude x"),
        ("classify data/penguins.parquet", "Name it with --label"),
        (f"{TRAIN} --label lable", 'Did you mean "label"?'),
        (f"{TRAIN} --features x1,x3", 'no column "x3"'),
        (f"{TRAIN} --point 1,2 --k 19", "--k 19 asks for more neighbours"),
        (f"{TRAIN} --point 1,2,3", "A point has 3 values, but the model has 2 features"),
        (f"{TRAIN} --point 1,two", '"two" is not a number'),
        (f"{TRAIN} --query one.csv", 'no column "x1"'),
        (f"{TRAIN} --query strangers.csv", "They share no class"),
        (f"{TRAIN} --query nowhere.csv", "There is no file nowhere.csv"),
        (f"{TRAIN} data/two_class_test.csv", "give the other to --query"),
        (f"{TRAIN} --out one.csv/report", "is a file, and a report needs a folder"),
        ("tune data/two_class_train.csv --label kind", 'no column "kind"'),
        ("audit empty.csv", "empty.csv is empty"),
    ],
)
def test_bad_data_exits_with_1_and_one_message(knnframe, command, said):
    Path("empty.csv").touch()
    Path("one.csv").write_text("x,label\n1,a\n2,a\n3,a\n")
    Path("word.csv").write_text("x,label\n1,a\n2,b\n12 kg,a\n" + "4,a\n5,b\n" * 9)
    Path("strangers.csv").write_text("x1,x2,label\n1,2,one\n3,4,two\n")
    result = knnframe(command)
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith("Error: ")
    assert result.err.count("\n") == 1
    assert said in result.err
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("failure", "code", "said"),
    [
        (MemoryError(), 1, "not enough memory"),
        (PermissionError(13, "Permission denied", "out"), 1, "Error: out: Permission denied."),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_the_system_s_failures_leave_no_traceback(knnframe, monkeypatch, failure, code, said):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(commands, "write_run", fail)
    result = knnframe(TRAIN)
    assert result.code == code
    assert said in result.err


def test_the_library_speaks_in_keywords_again_afterwards(knnframe):
    knnframe(f"{TRAIN} --k 0")
    with pytest.raises(kf.KnnframeError, match="k=0"):
        kf.fit(kf.load("data/two_class_train.csv"), k=0)


@posix_only
def test_a_closed_pipe_ends_quietly_with_the_report_written():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *TRAIN.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert Path("reports/two_class_train/report.md").exists()


@posix_only
def test_closed_streams_are_empty_ones():
    command = shlex.join([*PROGRAM, *TRAIN.split(), "--query", "-"])
    done = subprocess.run(f"{command} <&- >&-", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr[:30]) == (1, "Error: standard input is empty")


def test_an_empty_name_is_not_the_current_folder(knnframe):
    for result in knnframe("classify", ""), knnframe(TRAIN, "--query", ""):
        assert (result.code, "name is empty" in result.err) == (2, True)


def test_standard_input_on_an_ascii_terminal(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    done = subprocess.run(
        [*PROGRAM, "classify", "-", "--point", "0", "--k", "1"],
        input="x,label\n1,零食\n2,零食\n9,包\n".encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii", "TMPDIR": str(scratch)},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb'"\u96f6\u98df"' in done.stdout
    assert "零食" in Path("reports/stdin/report.md").read_text("utf-8")
    assert not list(scratch.iterdir())


@posix_only
def test_a_long_run_on_a_terminal_shows_a_bar_and_stops_at_ctrl_c():
    screen, terminal = os.openpty()
    # Standard input stays open, so the run lasts until it is interrupted.
    with subprocess.Popen(
        [*PROGRAM, "classify", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        seen = b""
        while b"Reading" not in seen and select.select([screen], [], [], 30)[0]:
            seen += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stdout.read() == b""
    os.close(terminal)
    os.close(screen)
    assert b"Reading" in seen


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_run_leaves_the_earlier_report_whole(knnframe, name):
    assert knnframe(f"{TRAIN} --k 3 --out out").code == 0
    before = contents(Path("out"))
    # The run waits for its queries with the new report half written.
    command = [*PROGRAM, *f"{TRAIN} --k 1 --out out --query -".split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not Path("out/.knnframe-work/new/neighbors.csv").exists():
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == {"SIGTERM": 143, "SIGKILL": -9}[name]
    assert contents(Path("out")) == before
    assert Path("out/.knnframe-work").exists() == (name == "SIGKILL")
    assert knnframe(f"{TRAIN} --k 1 --out out").code == 0
    assert not Path("out/.knnframe-work").exists()
