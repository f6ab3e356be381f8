"""The screen: its size, and users' text on it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

AWKWARD = [
    "=1+1",
    "@x",
    "a|b",
    "<script>",
    "[red]",
    "$x$",
    "01",
    "two\nlines",
    "\x1b[2J",
    "\u202eab",
]
SPELLED = {"two\nlines": r"two\nlines", "\x1b[2J": r"\x1b[2J", "\u202eab": r"\u202eab"}


def save_classes(names, rows_each=6):
    """A table with mistakes in every class, and much to give notice of."""
    random, n = np.random.default_rng(0), len(names) * rows_each
    codes = np.arange(n) % len(names)
    table = pd.DataFrame({"x": codes + random.normal(size=n), "y": random.normal(size=n)})
    table = table.assign(id=[f"{names[code]}-{at}" for at, code in enumerate(codes)], empty=np.nan)
    table.assign(target=np.array(names)[codes]).to_parquet("t.parquet")


def is_harmless(text):
    return all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    "names",
    [
        [f"class {at}" for at in range(200)],
        [f"{'很长的类别名称' * 8}{at}" for at in range(12)],
        ["a" * 300, "b" * 300],
    ],
    ids=["many", "wide", "long"],
)
@pytest.mark.parametrize(
    "command",
    [
        "classify t.parquet",
        "classify t.parquet --query t.parquet --min-vote-share 0.7",
        "classify t.parquet --point 1,900 --k half",
        "tune t.parquet --k 1-8 --scale none,standard",
        "audit t.parquet --k 3",
    ],
)
def test_the_summary_fits_one_screen(knnframe, names, command):
    save_classes(names)
    result = knnframe(command if "--k" in command else f"{command} --k 3 --scale none")
    lines = result.out.splitlines()
    assert result.text.startswith('Took "target" as the label')
    assert 'Left out "id"' in result.text
    assert len(lines) <= 30
    assert max(map(cell_len, lines)) <= 80


def test_a_cut_confusion_matrix_still_counts_every_row(knnframe):
    save_classes([f"c{at}" for at in range(40)])
    rows = knnframe("classify t.parquet --k 3 --scale none").rows
    start = next(at for at, row in enumerate(rows) if row[:2] == ["actual", "\\"])
    matrix = rows[start + 1 : rows.index([], start)]
    assert matrix[-1][0] == "(others)"
    assert sum(int(cell) for row in matrix for cell in row[1:]) == 240


def test_a_whole_confusion_matrix_goes_before_the_mistakes(knnframe):
    save_classes(names := [f"c{at}" for at in range(9)])
    assert ["actual", "\\", "predicted", *names] in knnframe("classify t.parquet").rows


def test_long_names_head_the_confusion_matrix_by_number_and_stay_apart(knnframe):
    save_classes(
        [
            f"Pygoscelis of the southern islands, and of the cold seas around them, kind {at}"
            for at in "ABC"
        ]
    )
    result = knnframe("classify t.parquet --k 3 --scale none")
    assert ["actual", "\\", "predicted", "#1", "#2", "#3"] in result.rows
    assert re.search(r"^#2 Pygoscelis .*\.\.\..* kind B +\d", result.out, re.MULTILINE)


@pytest.mark.parametrize("text", AWKWARD)
def test_labels_ids_and_column_names_stay_text(knnframe, text):
    table = {"id": [text, "p", "q", "r"], text: [1, 2, 8, 9], "label": [text, text, "z", "z"]}
    pd.DataFrame(table).to_parquet("t.parquet")
    command, spelled = "classify t.parquet --id id --k 1 --scale none", SPELLED.get(text, text)
    result = knnframe(f"{command} --point 0")
    assert ["1", spelled, spelled, "1.0000", "100%"] in result.rows
    assert f"{spelled} = 0" in result.text
    scored = knnframe(f"{command} --folds loo")
    assert [spelled, "2", "0"] in scored.rows or [spelled, "0", "2"] in scored.rows
    as_json = knnframe(f"{command} --json")
    assert as_json.json["features"] == [text]
    refused = knnframe(f"{command} --label missing")
    assert f'"{spelled}"' in refused.err
    assert is_harmless(result.out + scored.out + as_json.out + refused.err)


def test_a_query_without_values_says_why_it_has_no_prediction(knnframe):
    command = "classify data/two_class_train.csv --k 3 --point ,"
    assert "No prediction (" in knnframe(command).text
    assert knnframe(f"{command} --point 60,18").rows[-4][:2] == ["0", "(none)"]


def test_rows_that_share_an_id_stay_in_the_order_of_the_file(knnframe):
    Path("train.csv").write_text("id,x,label\na,1,low\nb,2,low\nc,8,high\nd,9,high\n")
    Path("new.csv").write_text("id,x,label\nq,1,low\nr,9,high\nq,9,low\n")
    rows = knnframe("classify train.csv --query new.csv --id id --k 1 --scale none").rows
    assert [row[:3] for row in rows[-5:-2]] == [
        ["q", "low", "low"],
        ["r", "high", "high"],
        ["q", "low", "high"],
    ]
