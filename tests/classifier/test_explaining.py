"""What makes up the distance, and what favours the winner."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import knnframe as kf
from knnframe.classifier.explaining import explain
from knnframe.features import Queries
from knnframe.settings import METRICS, SCALES
from tests.classifier.oracle import all_distances, ignore_notices, jobs, vote

pytestmark = ignore_notices


@pytest.mark.parametrize("kind", ["number", "text"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", SCALES)
def test_the_planted_column_is_named(scale, metric, kind):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-0.5, 0.5, (340, 4)), columns=list("wxyz"))
    label = rng.integers(0, 2, 340)
    number = label - 0.5 + rng.normal(0, 0.1, 340)
    planted = number if kind == "number" else np.array(["p", "q"])[label]
    table = table.assign(planted=planted, label=label)
    reasons = kf.fit(table[:300], k=5, scale=scale, metric=metric).explain(table[300:])
    strongest = reasons.loc[reasons.groupby("query_id")["evidence"].idxmax()]
    assert (strongest["feature"] == "planted").mean() >= 0.9
    assert (strongest["evidence"] > 0).all()


@settings(max_examples=60)
@given(jobs(ties=["fair"]))
def test_shares_sum_to_one_and_row_order_changes_no_reason(job):
    train, queries, options = job
    model = kf.fit(train, **options)
    reasons = model.explain(queries)
    near = model.neighbors(queries, all_ties=True)
    is_away = (near["distance"] * near["vote"]).groupby(near["query_id"]).sum() > 0
    shares = reasons.groupby("query_id")["distance_share"].sum()
    if options["metric"] != "cosine":
        np.testing.assert_allclose(shares, is_away, atol=1e-9)
    assert reasons["evidence"].between(-1 - 1e-9, 1 + 1e-9).all()
    assert (reasons.loc[reasons["filled"], "evidence"] == 0).all()
    again = kf.fit(train[::-1], **options).explain(queries)
    pd.testing.assert_frame_equal(reasons, again, atol=1e-6)


@pytest.mark.parametrize("leave_one_out", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_a_unanimous_votes_runner_up_wins_among_the_other_classes(n_classes, leave_one_out):
    rng = np.random.default_rng(n_classes)
    labels = rng.integers(0, n_classes, 400)
    points = (rng.normal(0, 9, (n_classes, 2))[labels] + rng.normal(0, 2, (400, 2))).round()
    train = pd.DataFrame(points).assign(label=labels)
    model = kf.fit(train, k=3, scale="none")
    fitted, rows = model._fitted, np.arange(120)
    asked = replace(
        Queries.from_training(fitted.training, rows), leave_out=rows if leave_one_out else None
    )
    found = explain(fitted, asked).runner_up
    ones, n_checked = np.ones(n_classes), 0
    for row, distances in enumerate(all_distances(train, train[:120], model, {})):
        distances[row] = 1e9 if leave_one_out else 0
        winner, _, shares, _ = vote(distances, labels, 3, "uniform", "fair", ones)
        if np.count_nonzero(shares) == 1:
            outside = np.where(labels == winner, 1e9, distances)
            assert found[row] == vote(outside, labels, 3, "uniform", "fair", ones)[0]
            n_checked += 1
    assert n_checked > 30


def test_the_two_questions_are_kept_apart():
    train = pd.DataFrame({"far": [4.0, 4.0], "near": [0.0, 8.0], "label": ["a", "b"]})
    reasons = kf.fit(train, k=1, scale="none", metric="manhattan").explain([0, 1])
    assert reasons["distance_share"].tolist() == pytest.approx([4 / 5, 1 / 5])
    assert reasons["evidence"].tolist() == pytest.approx([0, 6 / 16])


def test_values_are_the_users_own():
    train = pd.DataFrame({"x": [1.0, 3.0], "kind": ["p", "q"], "label": ["a", "b"]})
    reasons = kf.fit(train, k=1, scale="standard").explain([[2.5, "new"], [None, "p"]])
    assert reasons["value"].tolist() == [2.5, "new", 2.0, "p"]
    assert reasons["filled"].tolist() == [False, False, True, False]
