import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knnframe as kf
from knnframe.evaluation import Audit
from knnframe.report import sections
from knnframe.report.auditing import write_audit
from knnframe.report.classification import write_run
from knnframe.report.document import Bullets, Code, Heading, Paragraph
from knnframe.report.pages import as_markdown
from knnframe.report.tuning import write_tuning
from knnframe.report.writing import ReportOptions
from tests.report.reading import AWKWARD, Page, blobs, contents, rendered, run_of

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


def report_in(folder):
    return (folder / "report.md").read_text("utf-8")


def strict_summary(folder):
    return json.loads((folder / "summary.json").read_bytes(), parse_constant=pytest.fail)


def test_the_two_class_example(examples, tmp_path):
    train, test = (kf.load(examples / f"two_class_{part}.csv") for part in ("train", "test"))
    result = kf.evaluate(train, test, k=13)
    result.write(tmp_path)
    summary, report = strict_summary(tmp_path), report_in(tmp_path)
    assert summary["confusion"] == {"1": {"1": 2, "2": 1}, "2": {"1": 0, "2": 3}}
    assert (summary["error_rate"], summary["n_evaluated"], summary["k"]) == (1 / 6, 6, 13)
    assert {"label", "features", "scale", "n_train", "n_queries"} <= set(summary)
    assert "**Error rate 16.7%: 1 of 6 rows wrong, on a separate test table.**" in report
    assert "| 1 | **2** | 1 | 3 |\n| 2 | 0 | **3** | 3 |\n| total | 2 | 4 | 6 |" in report
    assert rendered(report).texts("h3")[0].endswith('actually "1"')
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert predictions["predicted"].tolist() == [2, 1, 1, 2, 2, 2]
    assert list(predictions) == ["query_id", *result.predictions]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "neighbors.csv"), result.neighbors)


def test_the_products_example(examples, tmp_path):
    goods = kf.load_classes(examples / "products", columns=["price", "rating"])
    point = pd.DataFrame({"price": [10], "rating": [10]})
    summary = write_run(
        run_of(goods, [point], k="half"), ReportOptions(tmp_path, command="again")
    ).summary
    page = rendered(report_in(tmp_path))
    assert page.texts("strong")[:1] == ['Predicted "零食" with 3 of 5 votes.']
    cells = page.texts("td")
    assert cells[:7] == ["", "this row", "", "", "", "10", "10"]
    assert [float(cell) for cell in cells[12:14]] == goods.loc[cells[8]].tolist()[:2]
    assert cells[10:42:7] == ["9.5000", "13.4536", "20.0250", "21.5407", "30.0666"]
    assert page.texts("code") == ["again\n"]
    assert summary == strict_summary(tmp_path)
    assert "error_rate" not in summary
    assert "confusion.csv" not in contents(tmp_path)


@pytest.mark.parametrize("format", ["csv", "md", "parquet"])
def test_batches_give_the_same_report_as_one_frame(tmp_path, format):
    train, test = blobs([1, 2, 3]), blobs([1, 2, 3], spread=1)
    test.loc[30, ["x", "y"]] = np.nan
    for name, queries in {"one": [test], "many": [test[:5], test[5:31], test[31:]]}.items():
        write_run(run_of(train, queries), ReportOptions(tmp_path / name, format=format))
    one, many = contents(tmp_path / "one"), contents(tmp_path / "many")
    assert one["report.md"] == many["report.md"]
    for name in (f"predictions.{format}", f"neighbors.{format}"):
        if format == "parquet":
            frames = (pd.read_parquet(tmp_path / each / name) for each in ("one", "many"))
            pd.testing.assert_frame_equal(*frames)
        else:
            assert one[name] == many[name]


@pytest.mark.parametrize("ids", [list("pqrs"), list("ppqq"), [(1, 1), (1, 2), (2, 1), (2, 2)]])
def test_a_neighbours_values_are_those_of_its_own_row(ids):
    index = pd.MultiIndex.from_tuples(ids) if isinstance(ids[0], tuple) else ids
    train = pd.DataFrame({"x": [5, 0.1, 0.3, 9], "label": [None, "a", "b", "b"]}, index)
    test = pd.DataFrame({"x": [0.25], "label": ["a"]})
    report = kf.evaluate(train, test, k=3, scale="none").to_markdown()
    rows = [line.split(" | ") for line in report.splitlines() if line.count("|") == 7]
    assert [row[-1] for row in rows[2:]] == ["0.25 |", "0.3 |", "0.1 |", "9 |"]


def test_the_folds_choices_stand_beside_the_final_models():
    result = kf.evaluate(blobs(rows=10), k="half", scale="none")
    report = result.to_markdown()
    assert "| the final model | 16 | none | euclidean | uniform |\n| 5 folds | 13 | none" in report
    assert "| the final model" not in kf.evaluate(blobs(), k=3, scale="none").to_markdown()


def test_no_heading_stands_over_a_figure_that_markdown_lacks(tmp_path):
    result = kf.evaluate(blobs(), k=3, scale="none")
    result.write(tmp_path, html=True)
    assert report_in(tmp_path) == re.sub(
        r"the evaluation's (\w+) table", r"\1.csv", result.to_markdown()
    )


def test_a_guessed_label_is_said_before_the_verdict(tmp_path):
    run = run_of(blobs().rename(columns={"label": "kind", "y": "z"}), label=None)
    write_run(run, ReportOptions(tmp_path, read=["Read it all."], notices=["Skipped a row."]))
    page = rendered(report_in(tmp_path))
    assert page.texts("p")[0].startswith('Took "kind" as the label')
    assert page.texts("p")[1].startswith("Error rate")
    assert {"Read it all.", "Skipped a row."} <= set(page.texts("li"))


def test_the_printed_call_repeats_the_run():
    train = blobs()
    report = kf.evaluate(train, k=3, scale="none", folds=3, seed=4, features=["x"]).to_markdown()
    call = rendered(report).texts("code")[0]
    assert eval(call, {"knnframe": kf, "train": train}).to_markdown() == report


def test_users_text_stays_text(tmp_path):
    train = blobs(AWKWARD, 3, AWKWARD[:6]).set_axis(AWKWARD * 3).rename(columns={"label": "<i>"})
    result = kf.evaluate(train, label="<i>", k=1, scale="none", folds=3)
    result.write(tmp_path, html=True)
    html = Page((tmp_path / "report.html").read_text("utf-8"))
    for page in (rendered(report_in(tmp_path)), html, Page(result._repr_html_())):
        assert set(AWKWARD) <= set(page.texts("th")) & set(page.texts("td"))
        assert not page.tags & {"script", "i", "a", "em"}
    assert {*"\n".join(AWKWARD).splitlines()} <= set(html.texts("text"))
    assert html.texts("title") == ['Predicting "<i>"']
    assert len(html.texts("figure")) == 7
    links = [value for name, value in html.attributes if name.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)


@given(st.lists(st.sampled_from([*"a1 #>+-.)`*&=\n", "1. ", "    "]), min_size=1).map("".join))
def test_any_text_stays_text_outside_tables(text):
    page = rendered(as_markdown([Heading(text), Paragraph(text), Bullets([text]), Code(text)]))
    assert page.texts("h2") == page.texts("p") == page.texts("li") == [text]
    assert page.texts("code") == [f"{text}\n"]


def test_many_classes_keep_the_report_and_the_summary_small(tmp_path):
    summary = write_run(run_of(blobs(range(300), 5), k=30), ReportOptions(tmp_path)).summary
    report = report_in(tmp_path)
    assert len(report.splitlines()) < 400
    assert "| 1,500 |\n\nThese are the 12 classes that are confused most" in report
    assert "25 more neighbours are in neighbors.csv." in report
    counts = [n for row in summary["confusion"].values() for n in row.values()]
    assert (sum(counts), min(counts)) == (1500, 1)
    assert pd.read_csv(tmp_path / "confusion.csv").shape == (300, 301)


def test_long_names_head_the_confusion_matrix_by_number():
    names = [f"a product category with a long name, {at}" for at in "abc"]
    report = kf.evaluate(blobs(names, spread=0.01), k=1, scale="none").to_markdown()
    assert "| #1 | #2 | #3 | total |" in report
    assert f"| #2 {names[1]} | 0 | **12** | 0 | 12 |" in report


def test_rows_without_a_label_or_a_prediction(tmp_path):
    train = blobs(["a", "b"], 15)
    train.loc[0, "label"], train.loc[1, ["x", "y"]] = None, np.nan
    write_run(run_of(train), ReportOptions(tmp_path))
    report = report_in(tmp_path)
    assert "1 row without a label was classified too; see predictions.csv." in report
    assert 'Row 1: no prediction (every feature is missing); actually "a"' in report
    assert strict_summary(tmp_path)["confusion"]["a"]["(no prediction)"] == 1


def test_a_class_may_be_called_no_prediction(tmp_path):
    name = "(no prediction)"
    train = pd.DataFrame({"x": [0.5, 9.5], "label": [name, "b"]})
    test = pd.DataFrame({"x": [0.5, 0.5, np.nan], "label": name})
    write_run(run_of(train, [test], k=1), ReportOptions(tmp_path))
    assert strict_summary(tmp_path)["confusion"][name] == {name: 2, "b": 0, f"({name})": 1}
    assert pd.read_csv(tmp_path / "confusion.csv").columns[-1] == f"({name})"


def test_unlabelled_queries_are_counted_by_class(tmp_path):
    train = blobs(["a", "b"], 15, spread=0.01)
    write_run(run_of(train, [train[["x", "y"]][5:]]), ReportOptions(tmp_path))
    assert '**Classified 25 rows: 15 as "b" and 10 as "a".**' in report_in(tmp_path)
    assert "5 more rows are in predictions.csv." in report_in(tmp_path)


def test_no_queries_give_empty_tables(tmp_path):
    assert (
        write_run(run_of(blobs(), [blobs()[:0]]), ReportOptions(tmp_path, html=True)).summary[
            "n_queries"
        ]
        == 0
    )
    assert pd.read_csv(tmp_path / "neighbors.csv").shape == (0, 7)


def test_tuning_says_that_its_best_is_optimistic(tmp_path):
    same = {"scale": "none", "metric": "euclidean", "weights": "uniform"}
    table = pd.DataFrame({"k": [5, 1], **same, "error_rate": [0.1, 0.25]})
    tuning = SimpleNamespace(training=run_of(blobs()).training, compare=lambda: table)
    summary = write_tuning(tuning, ReportOptions(tmp_path, html=True)).summary
    assert (summary["k"], summary["error_rate"]) == (5, 0.1)
    assert "optimistic" in report_in(tmp_path)
    assert "none, euclidean, uniform" in Page((tmp_path / "report.html").read_text()).texts("text")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "tuning.csv"), table)


@pytest.mark.parametrize("format", ["csv", "md", "parquet"])
@pytest.mark.parametrize("flipped", [[], ["r2"]])
def test_an_audit_lists_suspects_under_their_ids(tmp_path, format, flipped):
    train = blobs(spread=0.01).assign(sku=[f"r{at}" for at in range(36)])
    train.loc[train["sku"].isin(flipped), "label"] = "c"
    run = run_of(train, id="sku")
    summary = write_audit(
        Audit(run.training, run.settings), ReportOptions(tmp_path, format=format, html=True)
    ).summary
    assert [row["query_id"] for row in summary["first_suspects"]] == flipped
    assert all(len(row["witnesses"]) == 3 for row in summary["first_suspects"])
    headings = rendered(report_in(tmp_path)).texts("h3")
    assert headings == [f'sku {sku}: labelled "c", suggested "a"' for sku in flipped]
    own = f"| **this row** |  |  |  | {train.x[2]:.7g} | {train.y[2]:.7g} |"
    assert (own in report_in(tmp_path)) == bool(flipped)
    assert {f"suspects.{format}", f"neighbors.{format}"} <= set(contents(tmp_path))


def test_control_characters_reach_no_page_and_no_repr(tmp_path):
    odd = ["\x1b[2Ja", "b\x00\x9b", "c\u202e"]
    train = blobs(odd, 4, odd[:2]).set_axis([f"\x07{at}" for at in range(12)])
    result = kf.evaluate(train.assign(**{"\x08": 1}), label="label", k=1, scale="none", folds=2)
    result.write(tmp_path, "md", html=True)
    pages = [path.read_text("utf-8") for path in tmp_path.iterdir() if path.suffix != ".json"]
    assert len(pages) == 7
    for text in [*pages, repr(result), result._repr_html_()]:
        assert text.replace("\n", "").isprintable()
        assert "x1b" in text
    assert strict_summary(tmp_path)["classes"] == odd


def test_thousands_of_classes_are_written_as_their_filled_cells(tmp_path):
    rows = np.arange(3003)
    train = pd.DataFrame({"x": rows + 0.5, "label": [f"c{at // 3}" for at in rows]})
    test = pd.DataFrame({"x": [0.5, 1.5, 4.5, np.nan], "label": "c0"})
    write_run(run_of(train, [test], k=1), ReportOptions(tmp_path))
    assert (tmp_path / "confusion.csv").read_text("utf-8-sig").splitlines() == [
        "actual,predicted,n",
        "c0,c0,2",
        "c0,c1,1",
        "c0,(no prediction),1",
    ]
    assert strict_summary(tmp_path)["confusion"]["c0"] == {"c0": 2, "c1": 1, "(no prediction)": 1}


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("n_batches", [1, 3])
def test_a_huge_neighbour_table_is_left_out_with_a_remedy(tmp_path, monkeypatch, format, n_batches):
    monkeypatch.setattr(sections, "MOST_NEIGHBOR_ROWS", 450)
    train, queries = blobs(rows=50), [blobs(rows=12 // n_batches)] * n_batches
    options = ReportOptions(tmp_path, format)
    write_run(run_of(train, queries, k=30), options)
    assert f"neighbors.{format}" in contents(tmp_path)
    notice = write_run(run_of(train, queries, k=31), options).summary["notices"][0]
    assert "it has 1,116 rows" in notice
    assert "up to 14 rows at a time" in notice
    assert {f"predictions.{format}", f"confusion.{format}"} < set(contents(tmp_path))
    assert f"neighbors.{format}" not in str(list(contents(tmp_path))) + report_in(tmp_path)


def test_the_remedy_counts_with_the_final_models_k(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "MOST_NEIGHBOR_ROWS", 1510)
    summary = write_run(run_of(blobs(rows=100), k="half"), ReportOptions(tmp_path)).summary
    assert summary["k"] == 151
    assert "up to 10 rows at a time" in summary["notices"][0]
