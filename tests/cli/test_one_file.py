"""`fit`, `predict` and `neighbors`, which write one file each."""

import inspect
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import knnframe as kf
from knnframe.classifier import similar
from knnframe.cli import flags, one_file
from knnframe.loaders import queries

TRAIN = "id,x,zip,note,y\n1,1.5,020,a,0\n2,2.5,020,b,0\n3,7.5,311,c,1\n4,9.5,311,d,1\n"
NEW = 'id,note,X,zip\n007,"a, ""b""",2.00,020\n008,=1+1,-1e0,311\n009,NA,+8,311\n010,,,\n'


@pytest.fixture(autouse=True)
def model(folder, knnframe):
    Path("train.csv").write_text(TRAIN)
    Path("new.csv").write_text(NEW)
    made = knnframe("fit train.csv --label y --exclude note --k 1 --scale none --out m.parquet")
    assert made.code == 0, made.err
    return made


def table(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_fit_shows_the_model_and_saves_only_what_it_needs(knnframe, model):
    assert "k=1, scale=none" in model.text and model.text.endswith("Saved m.parquet")
    assert model.err.startswith('Note   Left out "id"')
    assert [*pd.read_parquet("m.parquet")] == ["x", "zip", "y"]
    assert knnframe("fit train.csv --label y --features x --id id --keep note --out k").code == 0
    assert [*pd.read_parquet("k")] == ["id", "x", "note", "y"]


def test_predict_gives_the_queries_as_typed_and_then_the_answers(knnframe):
    expected = (
        "id,note,X,zip,predicted,vote_share\n"
        '007,"a, ""b""",2.00,020,0,1\n008,\'=1+1,-1e0,311,0,1\n009,NA,+8,311,1,1\n010,,,,,\n'
    )
    assert knnframe("predict m.parquet new.csv").out == expected
    assert knnframe("predict m.parquet new.csv --out s.csv").text == "Wrote 4 rows to s.csv"
    assert Path("s.csv").read_text("utf-8-sig") == expected


def test_a_competition_s_entry_is_one_command(knnframe):
    entry = knnframe("predict train.csv new.csv --label y --features x --k 1 --keep id --as y")
    assert entry.out == "id,y\n007,0\n008,0\n009,1\n010,\n"


@pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")
@pytest.mark.parametrize("source", ["birds.csv", "data/penguins.parquet"])
def test_batches_give_the_library_s_answers(knnframe, monkeypatch, source):
    birds = kf.load("data/penguins.parquet")
    birds.to_csv("birds.csv", index=False)
    model = kf.fit(birds[::2], "species", k=9, scale="standard", min_vote_share=0.9)
    model.save("birds.model")
    monkeypatch.setattr(queries, "BATCH_ROWS", 100)
    monkeypatch.setattr(one_file, "_CELLS_AT_ONCE", 700)
    assert knnframe(f"predict birds.model {source} --probabilities --novelty --out s.parquet").text
    scored = pd.read_parquet("s.parquet")
    expected = model.classify(birds)[["predicted", "vote_share"]]
    expected = expected.join([model.probabilities(birds).add_prefix("p_"), model.novelty(birds)])
    pd.testing.assert_frame_equal(scored.iloc[:, 8:], expected, check_exact=True)
    own = birds if "parquet" in source else pd.read_csv(source, dtype=str, na_filter=False)
    pd.testing.assert_frame_equal(scored.iloc[:, :8], own)


def test_a_file_without_a_header_is_read_by_all_the_training_table_s_columns(knnframe):
    Path("bare.csv").write_text("5,8.5,311,e\n6,1.0,020,f\n")
    scored = table(knnframe("predict m.parquet bare.csv --keep note,id --as y"))
    assert scored.to_numpy().tolist() == [["e", 5, 1], ["f", 6, 0]]


def test_a_saved_model_reads_queries_as_its_training_file_was_read(knnframe):
    Path("eu.csv").write_text("x;y\n1,5 kg;a\n900,25 kg;b\n")
    Path("asked.csv").write_text("x;z\n1,500 kg;0\n1.000 kg;0\n")
    assert knnframe("fit eu.csv --label y --k 1 --out eu.parquet").code == 0
    assert table(knnframe("predict eu.parquet asked.csv"))["predicted"].tolist() == ["a", "b"]


def test_what_is_odd_is_said_once_and_apart_from_the_table(knnframe, monkeypatch):
    monkeypatch.setattr(one_file, "_CELLS_AT_ONCE", 2)
    Path("odd.csv").write_text("x,zip\n1,999\n2,999\n")
    result = knnframe("predict m.parquet odd.csv")
    assert len(table(result)) == 2
    assert result.err.count("Note") == 1 and "2 queries have a category not seen" in result.err


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("fit train.csv --label y", 2, "--out"),
        ("fit train.csv --label y --out m.parquet", 1, "already exists"),
        ("fit train.csv --label y --out data/../train.csv --overwrite", 1, "replace an input"),
        ("fit data/products --out data/products/包.txt --overwrite", 1, "replace an input"),
        ("predict m.parquet", 2, "MODEL QUERIES"),
        ("predict m.parquet new.csv --out train.csv", 1, "replace it with --overwrite"),
        ("predict m.parquet new.csv --out new.csv --overwrite", 1, "replace an input"),
        ("predict m.parquet new.csv --out m.parquet --overwrite", 1, "replace an input"),
        ("predict m.parquet new.csv --out s.xlsx", 2, '".csv", ".md", ".parquet"'),
        ("predict m.parquet new.csv --k 3", 1, "--k can no longer change it"),
        ("predict m.parquet new.csv --label y", 1, "--label can no longer change it"),
        ("predict m.parquet new.csv --keep idd --out s.csv", 1, 'Did you mean "id"'),
        ("predict m.parquet new.csv --as id --out s.csv", 1, 'two columns called "id"'),
        ("predict m.parquet data/penguins.parquet --out a/s.csv", 1, 'no column "x"'),
        ("predict data/penguins.parquet new.csv", 1, "not a knnframe model"),
        ("predict gone.parquet new.csv", 1, "gone.parquet"),
        ("neighbors train.csv --query new.csv --out new.csv --overwrite", 1, "replace an input"),
        ("neighbors train.csv --scale learned", 1, "need no label"),
        ("neighbors train.csv", 1, "than the 3 other rows"),
    ],
)
def test_a_refusal_changes_no_file(knnframe, words, code, message):
    before = files()
    result = knnframe(words)
    assert (result.code, result.out) == (code, "") and message in result.err
    assert files() == before


@pytest.mark.parametrize("out", ["s.csv", "s.parquet"])
def test_a_late_failure_leaves_the_earlier_output(knnframe, monkeypatch, out):
    monkeypatch.setattr(queries, "BATCH_ROWS", 10)
    Path("bad.csv").write_text("x,zip\n" + "1.5,020\n" * 50 + "oops,020\n")
    Path(out).write_text("yesterday's")
    before = files()
    result = knnframe(f"predict m.parquet bad.csv --overwrite --out {out}")
    assert result.code == 1 and 'line 52, column "x": "oops"' in result.err
    assert files() == before


def test_predict_stands_in_a_pipe():
    command = [sys.executable, "-m", "knnframe", "predict", "m.parquet", "-", "--keep", "x"]
    rows = b"x,zip\n" + b"8.5,311\n" * 30_000
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(rows), process.stdin.close()
        assert [process.stdout.readline() for _ in "12"][1] == b"8.5,1,1\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")
@pytest.mark.parametrize("asked", ["", "--query data/penguins.parquet"])
def test_neighbors_lists_what_the_library_does(knnframe, monkeypatch, asked):
    monkeypatch.setattr(queries, "BATCH_ROWS", 100)
    monkeypatch.setattr(similar, "_NEIGHBORS_AT_ONCE", 200)
    words = "neighbors data/penguins.parquet --k 3 --exclude species --keep species --all-ties"
    birds = kf.load("data/penguins.parquet")
    options = {"k": 3, "exclude": "species", "columns": "species", "all_ties": True}
    expected = kf.neighbors(birds, birds if asked else None, **options)
    pd.testing.assert_frame_equal(table(knnframe(f"{words} {asked}")), expected)


def test_neighbors_names_rows_by_their_id_and_takes_points(knnframe):
    near = table(knnframe("neighbors train.csv --exclude note,y --k 2 --point 9,311 --scale none"))
    assert near[["neighbor_id", "distance"]].to_numpy().tolist() == [[4, 0.5], [3, 1.5]]


def test_a_place_is_read_from_its_two_columns(knnframe):
    Path("towns.csv").write_text("lat;lon;y\n0,5;179,5;a\n0,5;-170,5;b\n")
    Path("ships.csv").write_text("lon;lat\n-179,5;0,5\n")
    assert knnframe("fit towns.csv --label y --place lat,lon --k 1 --out p").code == 0
    assert table(knnframe("predict p ships.csv"))["predicted"].tolist() == ["a"]
    near = knnframe("neighbors towns.csv --place lat,lon --exclude y --k 1 --query ships.csv")
    assert table(near)["neighbor_id"].tolist() == [0]


def test_every_option_of_neighbors_is_a_flag():
    options = set(inspect.signature(kf.neighbors).parameters) - {"table", "queries", "columns"}
    assert options <= {flag.name for flag in flags.SEARCH}
