"""The commands, from files to reports."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.loaders import queries

PRODUCTS = "classify data/products/零食.txt data/products/包.txt data/products/电器.txt"
TWO_CLASSES = "classify data/two_class_train.csv --query data/two_class_test.csv --k 13"
PENGUINS = "data/penguins.parquet --label species"


def birds(n, seed=0):
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=n)
    return pd.DataFrame(
        {
            "wing": (random.normal(size=n) + kind + 9).round(2),
            "grams": random.integers(20, 30, size=n) + 3 * kind,
            "coast": random.choice(["east", "west"], size=n),
            "label": np.array(["wren", "麻雀", "crow"])[kind],
        }
    )


def tables(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.csv")}


def test_products(knnframe):
    result = knnframe(f"{PRODUCTS} --point 10,10 --k half")
    assert "k=5, scale=none" in result.text
    assert 'Predicted "零食" with 3 of 5 votes' in result.text
    assert [row[2:4] for row in result.rows if row and row[0].isdecimal()] == [
        ["零食", "9.5000"],
        ["零食", "13.4536"],
        ["电器", "20.0250"],
        ["零食", "21.5407"],
        ["电器", "30.0666"],
    ]
    assert set(tables("reports/零食")) == {"predictions.csv", "probabilities.csv", "neighbors.csv"}


def test_two_classes(knnframe):
    result = knnframe(TWO_CLASSES)
    assert "Error rate 16.7%" in result.text
    assert "Accuracy is 83.3%" in result.text
    assert "actual \\ predicted 1 2 1 2 1 2 0 3 row actual predicted" in result.text
    assert [" ".join(row[:3]) for row in result.rows[-8:-2]] == [
        "0 1 2",
        "1 1 1",
        "2 1 1",
        "3 2 2",
        "4 2 2",
        "5 2 2",
    ]
    written = pd.read_csv("reports/two_class_train/predictions.csv")
    assert written["predicted"].tolist() == [2, 1, 1, 2, 2, 2]


def test_json_is_the_summary_and_nothing_else(knnframe):
    result = knnframe(f"{TWO_CLASSES} --json")
    assert result.out == Path("reports/two_class_train/summary.json").read_text("utf-8")
    assert result.err == ""
    assert result.json["confusion"] == {"1": {"1": 2, "2": 1}, "2": {"1": 0, "2": 3}}
    assert result.json["error_rate"] == 1 / 6


def test_a_folder_is_a_class_for_each_file(knnframe):
    facts = knnframe("classify data/products --columns price,rating --point 10,10 --json").json
    assert (facts["features"], facts["classes"]) == (["price", "rating"], ["包", "电器", "零食"])
    assert Path("reports/products/report.md").exists()


def test_a_folder_of_parts_is_one_table(knnframe):
    Path("parts").mkdir()
    for at in range(2):
        birds(30, at).to_parquet(f"parts/part-{at}.parquet")
    facts = knnframe("classify parts --k 3 --json").json
    assert (facts["n_train"], facts["classes"]) == (60, ["crow", "wren", "麻雀"])


def test_points_may_be_negative_text_or_missing(knnframe):
    Path("t.csv").write_text('x,code,label\n-5,01,a\n5,"b,c",b\n5,z,c\n-5,z,d\n')
    points = ["--point", "-4,01", "--point", '4,"b,c"', "--point=-4.5, z", "--point", ",01"]
    result = knnframe("classify t.csv --k 1 --scale none --json", *points)
    first = result.json["first_predictions"]
    assert [(row["predicted"], row["n_missing"]) for row in first] == [
        ("a", 0),
        ("b", 0),
        ("d", 0),
        ("a", 1),
    ]


def test_rows_without_a_label_get_one(knnframe):
    Path("t.csv").write_text("x,label\n1,a\n2,a\n3,a\n8.5,\n8,b\n9,b\n10,b\n")
    facts = knnframe("classify t.csv --k 1 --json").json
    assert (facts["n_evaluated"], facts["n_queries"]) == (6, 7)
    assert facts["first_predictions"][3]["actual"] is None
    assert facts["first_predictions"][3]["predicted"] == "b"


def test_predictions_stand_under_an_id_column_that_was_found(knnframe):
    birds(40).assign(BirdId=range(1, 41)).to_csv("train.csv", index=False)
    birds(3, 1).drop(columns="label").assign(BirdId=[41, 42, 43]).to_csv("new.csv", index=False)
    facts = knnframe("classify train.csv --query new.csv --k 3 --json").json
    assert [row["query_id"] for row in facts["first_predictions"]] == [41, 42, 43]
    assert "BirdId" not in facts["features"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--folds 3 --seed 4", {"folds": 3, "seed": 4}),
        ("--folds loo --metric manhattan", {"folds": "loo", "metric": "manhattan"}),
        ("--test-size 0.3 --weights distance", {"test_size": 0.3, "weights": "distance"}),
        ("--test-size 50 --ties first", {"test_size": 50, "ties": "first"}),
        ("--group year --threads 1", {"group": "year", "threads": 1}),
        ("--exclude sex --exclude island,year", {"exclude": ["sex", "island", "year"]}),
        ("--categorical year", {"categorical": ["year"]}),
        ("--class-weights balanced", {"class_weights": "balanced"}),
        ("--class-weights Adelie=0.1,Gentoo=3", {"class_weights": {"Adelie": 0.1, "Gentoo": 3}}),
        ("--feature-weights year=500,sex=0", {"feature_weights": {"year": 500, "sex": 0}}),
        ("--min-vote-share 0.9", {"min_vote_share": 0.9}),
    ],
)
def test_a_flag_does_what_the_keyword_does(knnframe, flags, options):
    assert knnframe(f"classify {PENGUINS} --k 4 --scale none --format parquet {flags}").code == 0
    table = kf.load("data/penguins.parquet")
    expected = kf.evaluate(table, label="species", k=4, scale="none", **options).neighbors
    written = pd.read_parquet("reports/penguins/neighbors.parquet")
    for name in ("query_id", "neighbor_id", "distance", "vote"):
        assert written[name].tolist() == expected[name].tolist()
    covered = json.loads(Path("reports/penguins/summary.json").read_bytes())["coverage"]
    assert (covered < 0.9) == ("min_vote_share" in options)


def test_columns_may_be_named_by_integers_or_hold_commas(knnframe):
    birds(30).set_axis([0, 1, 2, 3], axis=1).to_parquet("numbered.parquet")
    flags = "--label 3 --features 1,0 --feature-weights 0=2 --k 3 --json"
    assert knnframe(f"classify numbered.parquet {flags}").json["features"] == [1, 0]
    birds(30).rename(columns={"grams": "mass, g"}).to_csv("commas.csv", index=False)
    for typed in ("mass, g,wing", '"mass, g",wing'):
        facts = knnframe("classify commas.csv --k 3 --json --features", typed).json
        assert facts["features"] == ["mass, g", "wing"]


def test_the_loader_s_flags_reach_both_files(knnframe):
    Path("train.txt").write_bytes("1,5:é\n-:é\n1,7:é\n9,5:ü\n9,9:ü\n".encode("cp850"))
    Path("new.txt").write_bytes("9,1:ü\n-:é\n".encode("cp850"))
    flags = "--sep : --decimal , --encoding cp850 --na-values - --no-header --columns x,kind"
    facts = knnframe(f"classify train.txt --query new.txt --label kind --k 1 --json {flags}").json
    assert [(row["actual"], row["predicted"]) for row in facts["first_predictions"]] == [
        ("ü", "ü"),
        ("é", None),
    ]


def test_a_sheet_is_chosen_by_name_or_position(knnframe):
    with pd.ExcelWriter("book.xlsx") as book:
        birds(20).to_excel(book, sheet_name="old", index=False)
        birds(30).to_excel(book, sheet_name="new", index=False)
    for sheet in ("new", "1"):
        assert knnframe(f"classify book.xlsx --sheet {sheet} --k 3 --json").json["n_train"] == 30


@pytest.mark.parametrize("command", ["classify", "tune", "audit"])
def test_a_loader_s_notice_is_said_once_and_is_in_the_summary(knnframe, recwarn, command):
    birds(30).assign(fat=lambda table: table["grams"].astype(str) + "%").to_csv(
        "t.csv", index=False
    )
    result = knnframe(f"{command} t.csv --k 3 --out out")
    assert result.text.count('column "fat" is read as') == 1
    assert result.err == ""
    assert not recwarn.list
    notices = json.loads(Path("out/summary.json").read_bytes())["notices"]
    assert sum('column "fat" is read as' in notice for notice in notices) == 1


WAYS = {
    "semicolons.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "tabs.txt": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "gbk.csv": lambda table, path: table.to_csv(path, encoding="gbk", index=False),
    "counter.csv": lambda table, path: table.to_csv(path, lineterminator="\r\n"),
    "titled.csv": lambda table, path: Path(path).write_bytes(
        f"Birds of the coast\n\n{table.to_csv(index=False)}\n".encode("utf-8-sig")
    ),
    "packed.csv.gz": lambda table, path: Path(path).write_bytes(
        gzip.compress(table.to_csv(index=False).encode())
    ),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False),
    "arrow.feather": lambda table, path: table.to_feather(path),
}


@pytest.mark.parametrize("name", WAYS)
def test_a_table_gives_the_same_report_however_it_is_saved(knnframe, name):
    for prefix, table in ("train", birds(60)), ("new", birds(12, 1)):
        table.to_parquet(f"{prefix}.parquet")
        WAYS[name](table, f"{prefix}-{name}")
    flags = "--k 3 --scale standard"
    assert knnframe(f"classify train.parquet --query new.parquet {flags} --out clean").code == 0
    assert knnframe(f"classify train-{name} --query new-{name} {flags} --out saved").code == 0
    assert len(tables("clean")) == 5
    assert tables("saved") == tables("clean")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_small_batches_give_what_one_batch_gives(knnframe, monkeypatch, suffix):
    train, new = birds(80), birds(6000, 1)
    new.loc[70, "grams"], new.loc[4000, "coast"], new.loc[5000, "label"] = None, "north", "owl"
    train.to_parquet("train.parquet")
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet")
    command = f"classify train.parquet --query new.{suffix} --k 4 --scale standard --json"
    whole = knnframe(command).json, tables("reports/train")
    monkeypatch.setattr(queries, "BATCH_ROWS", 400)
    batches = kf.loaders.load_queries(f"new.{suffix}", like=train, label="label", features=["wing"])
    assert len(list(batches)) > 10
    assert (knnframe(command).json, tables("reports/train")) == whole
    with pytest.warns(kf.KnnframeWarning):
        expected = kf.evaluate(train, new, k=4, scale="standard")
    written = pd.read_csv("reports/train/predictions.csv")
    assert written["predicted"].tolist() == expected.predictions["predicted"].tolist()
    assert whole[0]["error_rate"] == expected.error_rate


def test_a_fault_in_the_inputs_is_said_before_one_in_the_folder(knnframe):
    assert knnframe(TWO_CLASSES).code == 0
    assert "--query" in knnframe(TWO_CLASSES.replace("--query ", "")).err
    assert "no file" in knnframe("classify two_class_train.csv").err


def test_standard_input_is_told_apart_by_its_columns(knnframe, monkeypatch):
    def piped(frame):
        text = io.BytesIO(frame.to_csv(index=False).encode())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(text))
        return knnframe("classify - --k 1 --scale none")

    assert [piped(birds(30, seed)).code for seed in (0, 0, 1)] == [0, 0, 0]
    assert len(list(Path("reports/stdin/earlier").iterdir())) == 1
    assert "another input. Replace" in piped(birds(30).drop(columns="coast")).err


def test_rows_without_a_label_are_not_lost_behind_the_mistakes(knnframe):
    table = birds(150)
    table.loc[120:, "label"] = None
    table.to_csv("birds.csv", index=False)
    result = knnframe("classify birds.csv --k 1 --scale none --features wing --format md")
    assert "30 rows without a label were classified too; see predictions.md." in result.text
    report = Path("reports/birds/report.md").read_text("utf-8")
    section = report.split("## Predictions for the rows without a label")[1].split("##")[0]
    rows = [line.split()[1] for line in section.splitlines() if line.startswith("|")]
    assert rows[2:] == [str(row) for row in range(120, 140)]
    assert "10 more rows are in predictions.md." in section


def test_a_least_vote_share_is_stated_with_what_it_buys(knnframe):
    result = knnframe(f"{TWO_CLASSES} --min-vote-share 0.6")
    assert "ties=fair, min_vote_share=0.6" in result.text
    assert "83.3% of rows got a prediction, and 80.0% of those are right" in result.text
    assert "No row got a prediction" in knnframe(f"{TWO_CLASSES} --min-vote-share 1").text


def test_the_interval_of_grouped_rows_is_not_oversold(knnframe):
    command = f"classify {PENGUINS} --k 3 --scale none"
    flags = ["--group", "year"], ["--no-group"], ["--time", "year"]
    grouped, plain, timed = (knnframe(command, "--json", *each).json for each in flags)
    assert np.ptp(grouped["error_interval"]) > 1.3 * np.ptp(plain["error_interval"])
    assert timed["protocol"] == '2 periods, past to future by "year"'


def test_a_report_stays_out_of_the_folder_that_is_its_input(knnframe):
    result = knnframe("classify data/products --point 1,2 --out data/products --overwrite")
    assert (result.code, "is the input" in result.err) == (1, True)
    assert len(list(Path("data/products").iterdir())) == 3


def test_a_parent_folder_names_its_report(knnframe):
    Path("data/products/old").mkdir()
    shown = knnframe("classify data/products/old/.. --point 1,2").text
    assert str(Path("reports/products/report.md")) in shown


def test_a_cut_confusion_matrix_says_so(knnframe):
    table = pd.DataFrame({"x": np.arange(200) % 7 / 2, "label": np.arange(200) % 40})
    table.to_csv("many.csv", index=False)
    assert "classes confused most, of 40:" in knnframe("classify many.csv --k 1 --scale none").text


def test_a_rerun_replaces_its_own_report_but_not_another_input_s(knnframe):
    assert knnframe(f"{TWO_CLASSES} --out out").code == 0
    assert knnframe("classify data/two_class_train.csv --point 1,2 --out out").code == 0
    before = tables("out")
    assert set(before) == {"predictions.csv", "probabilities.csv", "neighbors.csv"}
    refused = knnframe(f"{PRODUCTS} --point 1,2 --out out")
    assert (refused.code, tables("out")) == (1, before)
    assert "--overwrite" in refused.err
    assert knnframe(f"{PRODUCTS} --point 1,2 --out out --overwrite").code == 0
    assert tables("out") != before


def test_html_is_written_and_named(knnframe):
    assert (
        f"Report {Path('reports/two_class_train/report.html')}"
        in knnframe(f"{TWO_CLASSES} --html").text
    )
    assert "16.7%" in Path("reports/two_class_train/report.html").read_text("utf-8")


def test_tune_compares_lists_and_ranges(knnframe):
    result = knnframe(f"tune {PENGUINS} --k 1-3,7 --scale none,standard")
    table = kf.load("data/penguins.parquet")
    expected = kf.tune(table, "species", k=[1, 2, 3, 7], scale=["none", "standard"])
    pd.testing.assert_frame_equal(
        pd.read_csv("reports/penguins-tune/tuning.csv"), expected, check_dtype=False
    )
    assert f"Best of 8 settings: k={expected['k'].iloc[0]}, scale=standard" in result.text


def test_audit_lists_a_flipped_label_with_its_witnesses(knnframe):
    rows = [
        f"r{x},{x},{'low' if x < 50 and x != 4 else 'high'}" for x in (*range(9), *range(50, 59))
    ]
    Path("t.csv").write_text("\n".join(["id,x,label", *rows]))
    result = knnframe("audit t.csv --k 2")
    assert "1 of 18 rows" in result.text
    assert ["r4", "high", "low", "0%", "r3,", "r5"] in result.rows
    assert pd.read_csv("reports/t-audit/suspects.csv")["query_id"].tolist() == ["r4"]


def test_audit_says_that_it_ignores_a_threshold(knnframe):
    text = knnframe("audit data/two_class_train.csv --k 3 --threshold 0.3").text
    assert "--threshold 0.3 has no effect" in text and "threshold=" not in text


def test_another_month_or_label_keeps_the_earlier_predictions(knnframe):
    for seed, name in enumerate(["train", "jan", "feb"]):
        birds(30, seed).to_csv(f"{name}.csv", index=False)
    command, earlier = "classify train.csv --scale none --k", Path("reports/train/earlier")
    assert "Kept" not in knnframe(f"{command} 1 --query jan.csv").text
    assert "Kept" not in knnframe(f"{command} 3 --query ./jan.csv").text
    january = tables("reports/train")
    assert f"report in {earlier / 'label-jan'}" in knnframe(f"{command} 3 --query feb.csv").text
    february = tables("reports/train")
    result = knnframe(f"{command} 3 --query feb.csv --label coast --json")
    assert (result.json["label"], str(earlier / "label-feb") in result.err) == ("coast", True)
    assert "Kept" not in knnframe(f"{command} 3 --overwrite").text
    assert [tables(path) for path in sorted(earlier.iterdir())] == [february, january]


def test_queries_on_standard_input_are_known_by_their_content(knnframe, monkeypatch):
    def is_kept(text):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
        return "Kept" in knnframe("classify data/two_class_train.csv --k 1 --query -").text

    assert [is_kept(b"x1,x2\n1,%d\n" % n) for n in (2, 2, 3)] == [False, False, True]


def test_an_id_that_repeats_in_a_later_batch_is_told_apart_by_its_row(knnframe, monkeypatch):
    birds(30).assign(id=[f"t{at}" for at in range(30)]).to_parquet("train.parquet")
    birds(900, 1).assign(id=[f"q{at % 800}" for at in range(900)]).to_parquet("new.parquet")
    monkeypatch.setattr(queries, "BATCH_ROWS", 400)
    assert knnframe("classify train.parquet --query new.parquet --id id --k 1").code == 0
    written = pd.read_csv("reports/train/neighbors.csv")
    assert written.loc[written["query_id"] == "q7", "query_row"].tolist() == [7, 807]


@pytest.mark.parametrize("has_ids", [True, False])
def test_neighbors_tells_the_queries_of_later_batches_apart(knnframe, monkeypatch, has_ids):
    table = birds(900).assign(id=[f"q{at % 800}" for at in range(900)]) if has_ids else birds(900)
    table[:30].to_parquet("train.parquet")
    table.to_parquet("new.parquet")
    monkeypatch.setattr(queries, "BATCH_ROWS", 400)
    assert knnframe("neighbors train.parquet --query new.parquet --k 1 --out n.csv").code == 0
    written = pd.read_csv("n.csv")
    assert ("query_row" in written) == has_ids
    assert written["query_row" if has_ids else "query_id"].tolist() == list(range(900))


def test_ids_and_categories_stay_as_typed(knnframe):
    Path("t.csv").write_text("sku,size,label\n1.10,1.1,a\n1.1,1.10,b\n2.0,1.1,a\n3,1.10,b\n")
    facts = knnframe("classify t.csv --id sku --categorical size --k 1 --folds 2 --json").json
    assert [row["query_id"] for row in facts["first_predictions"]] == ["1.10", "1.1", "2.0", "3"]
    assert facts["error_rate"] == 0
