"""The example report in the manual."""

import json
import re
from pathlib import Path

import pytest

from knnframe.cli import run

EXAMPLE = Path(__file__).parents[2] / "docs/example-report"


def outline(folder):
    """What no processor changes. Learned distances vary, and with them a prediction or two."""
    report = (folder / "report.md").read_text("utf-8")
    return {
        "headings": re.findall("^##? .*", report, re.MULTILINE),
        "tables": {p.name: p.read_bytes().splitlines()[0] for p in folder.glob("*.csv")},
        "facts": list(json.loads((folder / "summary.json").read_bytes())),
    }


def test_the_example_report_is_what_its_command_writes(tmp_path, examples, capsys):
    table = str(examples / "penguins.parquet")
    assert run(["classify", table, "--label", "species", "--out", str(tmp_path), "--json"]) == 0
    assert outline(tmp_path) == outline(EXAMPLE), "Write it again: see docs/reports.md"
    shown = json.loads((EXAMPLE / "summary.json").read_bytes())["error_rate"]
    assert json.loads(capsys.readouterr().out)["error_rate"] == pytest.approx(shown, abs=0.01)
