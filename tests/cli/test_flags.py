import inspect
import os
import re
import shlex
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

import knnframe as kf
from knnframe.cli.app import COMMANDS
from knnframe.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


def flags_in_help(knnframe, command):
    lines = knnframe(f"{command} --help").out.splitlines()
    heads = [line.strip().split("  ")[0] for line in lines if line.startswith("  -")]
    return set(re.findall(r"--[a-z-]+", " ".join(heads)))


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "neighbors"])
def test_every_setting_and_loader_option_is_a_flag(knnframe, command):
    names = {each.name for each in fields(Settings)} - {"keep"}
    names.update([*inspect.signature(kf.load).parameters][1:])
    names -= {"text", "unknown"}  # --id, --group and --categorical say which columns are text
    assert {f"--{name.replace('_', '-')}" for name in names} <= flags_in_help(knnframe, command)


def test_the_manual_has_every_command_and_flag_and_no_other(knnframe):
    text = MANUAL.read_text("utf-8")
    first_cells = re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
    documented = set(re.findall(r"--[a-z-]+", " ".join(first_cells)))
    assert documented == set().union(*(flags_in_help(knnframe, name) for name in ["", *COMMANDS]))
    assert all(f"\n## {name}\n" in text for name in COMMANDS)


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_the_repeat_command_repeats_the_run_from_a_shell(knnframe):
    name = "-it's $HOME; *.csv"
    Path(name).write_text('"a b";"c,$d";`e`\n-1;2;x\n-2;3;x\n7;8;y\n8;9;y\n')
    typed = ["--label", "`e`", "--features", "c,$d,a b", "--point", "-3,-1", "--point", "8,8"]
    typed += ["--sep", ";", "--header", "--feature-weights", "c,$d=2", "--", name]
    first = knnframe("classify --k 1 --overwrite --json --out out", *typed).json
    assert not {"--overwrite", "--json"} & set(shlex.split(first["command"]))
    assert first["command"] in Path("out/report.md").read_text("utf-8")
    script = f"knnframe() {{ printf '%s\\0' \"$@\"; }}; {first['command']}"
    pasted = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert knnframe("", *pasted.stdout.split("\0")[:-1], "--json").json == first
