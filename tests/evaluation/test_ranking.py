"""The scores of the probabilities are scikit-learn's, ties included."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn import metrics

import knnframe as kf
from knnframe.evaluation import ranking
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

PLAIN = {"label": "label", "k": 7, "scale": "standard"}


def table(n_classes=2, n=120, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.resize([*range(n_classes), *range(1, n_classes)], n)
    points = (rng.normal(size=(n, 2)) + labels[:, None] / 2).round(1)
    return pd.DataFrame(points, columns=["x", "z"]).assign(label=labels)


@settings(max_examples=20)
@given(
    st.sampled_from([2, 3, 40]),
    st.sampled_from([{}, {"folds": "loo", "scale": "none"}, {"weights": "distance"}, {"k": 1}]),
    st.integers(0, 99),
)
def test_the_scores_are_scikit_learns(n_classes, options, seed):
    result = kf.evaluate(train := table(n_classes, seed=seed), **PLAIN | options)
    shares, actual = result.probabilities, train["label"]
    np.testing.assert_allclose(shares.max(axis=1), result.predictions["vote_share"])
    truth = pd.get_dummies(actual).iloc[:, : 1 if n_classes == 2 else None]
    scored = shares[truth.columns]
    assert result.auc == pytest.approx(metrics.roc_auc_score(truth, scored))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(truth, scored))
    assert result.log_loss == pytest.approx(metrics.log_loss(actual, shares.clip(0, 1)))
    assert result.brier == pytest.approx(metrics.brier_score_loss(actual, shares.clip(0, 1)))


@pytest.mark.parametrize("positive", [None, 1])
def test_each_threshold_gives_what_its_row_says(positive):
    train, wanted = table(), positive or 0
    levels = kf.evaluate(train, positive=positive, **PLAIN).thresholds
    assert " ".join(levels) == "threshold n_flagged precision recall error_rate"
    for row in levels.iloc[:: len(levels) // 3].itertuples():
        result = kf.evaluate(train, positive=positive, threshold=row.threshold, **PLAIN)
        flagged = result.predictions["predicted"] == wanted
        assert flagged.equals(result.probabilities[wanted] >= row.threshold - 1e-9)
        own = result.per_class.loc[wanted]
        found = flagged.sum(), own["precision"], own["recall"], result.error_rate
        assert found == pytest.approx(row[2:])


def test_a_models_threshold_gives_the_share_of_the_class_that_it_predicts():
    train = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5, 9.5], "label": ["sick", *["well"] * 4]})
    answer = kf.fit(train, k=4, scale="none", threshold=0.25).classify([[2.0], [9.0]])
    assert answer[["predicted", "vote_share"]].values.tolist() == [["sick", 0.25], ["well", 1]]


@pytest.mark.parametrize(
    ("n_classes", "given", "message"),
    [
        (3, {"threshold": 0.2}, "threshold=... needs two classes, and there are 3"),
        (3, {"positive": 1}, "needs two classes"),
        (2, {"positive": "maybe"}, '"maybe", which is not a class'),
        (2, {"threshold": 20}, "from 0 to 1"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(n_classes, given, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(table(n_classes), **PLAIN, **given)


def test_thresholds_need_two_classes():
    with pytest.raises(kf.KnnframeError, match="need two classes"):
        _ = kf.evaluate(table(3), **PLAIN).thresholds


def test_rows_without_values_or_of_an_unknown_class_do_not_spoil_the_scores():
    test = pd.DataFrame(
        {"x": [0.0, 9.0, None, 0.0], "z": [0.0, 9.0, None, 0.0], "label": [0, 1, 1, 7]}
    )
    result = kf.evaluate(table(), test, **PLAIN)
    assert result.probabilities.isna().all(axis=1).tolist() == [False, False, True, False]
    assert result.auc == 0.75 and result.log_loss > 36 / 3


def test_a_long_stream_is_scored_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_LEVELS", 100)
    monkeypatch.setattr(ranking, "_DECIMALS", 2)
    rng, keeper = np.random.default_rng(0), ranking.RankingKeeper(pd.Index([0, 1]), 1)
    shares = rng.random(5000)
    actual = (rng.random(5000) < shares) * 1
    for rows in np.split(np.arange(5000), 50):
        keeper.add(actual[rows], np.column_stack([1 - shares[rows], shares[rows]]))
    scores = keeper.ranking()
    assert len(scores.thresholds) < 250
    assert scores.auc == pytest.approx(metrics.roc_auc_score(actual, shares), abs=1e-3)
    bins = scores.calibration()
    np.testing.assert_allclose(bins["share"], bins["probability"], atol=0.06)


@pytest.mark.parametrize("n_classes", [2, 40])
def test_a_report_has_the_probabilities_and_their_scores(n_classes, tmp_path):
    result = kf.evaluate(table(n_classes), **PLAIN)
    result.write(tmp_path)
    written, shares = pd.read_csv(tmp_path / "probabilities.csv"), result.probabilities
    if n_classes == 2:
        np.testing.assert_allclose(written.set_index("query_id"), shares)
    else:
        own = shares.to_numpy()[written["query_id"], written["label"]]
        np.testing.assert_allclose(written["probability"], own)
        np.testing.assert_allclose(
            written.query("class_rank == 1")["probability"], shares.max(axis=1)
        )
        assert written["class_rank"].max() == 5
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert (summary["auc"], summary["log_loss"]) == (result.auc, result.log_loss)


def test_the_figures_draw_the_scores():
    result = kf.evaluate(table(), **PLAIN)
    roc, precision, calibration, importance = Figure().subplots(4)
    across, up = result.plot_roc(roc).lines[-1].get_data()
    assert np.trapezoid(up, across) == pytest.approx(result.auc)
    across, up = result.plot_precision_recall(precision).lines[-1].get_data()
    assert np.diff(across) @ up[1:] == pytest.approx(result.average_precision)
    assert len(result.plot_calibration(calibration).lines[-1].get_xdata()) > 3
    widths = [bar.get_width() for bar in result.plot_importance(importance).patches]
    assert widths == pytest.approx(result.importance["error_increase"].tolist())


def test_an_evaluation_of_a_test_table_can_be_pickled_after_it_was_shown():
    rows = pd.DataFrame({"x": np.sqrt(np.arange(30)), "label": list("aab") * 10})
    result = kf.evaluate(rows[::2], rows[1::2], label="label", k=3, scale="none")
    shown = repr(result)
    assert repr(pickle.loads(pickle.dumps(result))) == shown


def test_a_threshold_from_the_report_flags_the_rows_that_it_says():
    x = np.random.default_rng(0).normal(size=(2, 200))
    rows = pd.DataFrame({"x": x[0], "label": x[0] + x[1] > 0.5})
    given = {"label": "label", "k": 3, "scale": "none"}
    listed = re.findall(r"(?m)^\| ([\d.]+)% \| (\d+) \|", kf.evaluate(rows, **given).to_markdown())
    assert len(listed) > 2
    for shown, n_flagged in listed:
        result = kf.evaluate(rows, threshold=float(shown) / 100, **given)
        assert result.predictions["predicted"].sum() == int(n_flagged)
