"""What a report says beside the score, so that a good-looking one is not believed too soon."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.evaluation import Run
from knnframe.features import read_training
from knnframe.features.training import with_found_id
from knnframe.settings import Settings
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

PLAIN = {"k": 3, "scale": "standard"}


def blobs(n=200, gap=2.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, n)
    table = pd.DataFrame({"signal": rng.normal(size=n) + gap * labels, "noise": rng.normal(size=n)})
    return table.assign(label=np.array(["a", "b"])[labels])


def findings(train, queries=None, options=PLAIN, **split):
    settings = Settings.of(options)
    run = Run(with_found_id(read_training(train, "label", settings)), settings, queries, **split)
    for _ in run.batches():
        pass
    return run.findings


def test_an_ordinary_table_gets_no_notice():
    assert kf.evaluate(blobs(), **PLAIN).notices == []


def test_a_class_that_is_hardly_ever_found():
    train = blobs()
    train.loc[::25, "label"] = "rare"
    [notice] = kf.evaluate(train, k=9, scale="standard").notices
    assert notice.startswith('Class "rare" is hardly ever found: 0 of its 8 rows.')
    assert "class_weights='balanced'" in notice
    train.loc[1::25, "label"] = "scarce"
    notices = kf.evaluate(train, k=1, scale="standard", class_weights="balanced").notices
    assert "The same goes for" in notices[0] and "balanced" not in notices[0]


def test_balancing_is_not_suggested_for_classes_of_one_size():
    notice = kf.evaluate(blobs().assign(label=np.arange(200) % 20), **PLAIN).notices[0]
    assert "hardly ever found" in notice and "balanced" not in notice


def test_a_model_that_is_no_better_than_the_largest_class():
    train = blobs(gap=0).assign(label=["a", "a", "a", "b"] * 50)
    assert 'no better than always answering "a"' in kf.evaluate(train, **PLAIN).notices[-1]


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows: (rows["label"] == "a") * 50 + rows["noise"],
        lambda rows: rows["label"] == "a",
        lambda rows: rows["label"] + (rows.index % 5).astype(str),
        lambda rows: rows["noise"].abs().where(rows["label"] == "a"),
        lambda rows: (rows["label"] == "a") ^ (rows.index == 7),
    ],
    ids=["number", "flag", "text", "filled in for one class", "one exception"],
)
def test_one_column_gives_the_label_away(leak):
    [notice] = kf.evaluate(blobs().assign(refund=leak), **PLAIN).notices
    assert notice.startswith('Column "refund" alone gives the label away.')
    assert "exclude=['refund']" in notice


@pytest.mark.parametrize("seed", range(3))
def test_a_sorted_table_of_many_kinds_of_column_gives_nothing_away(seed):
    rng = np.random.default_rng(seed)
    train = blobs(120, seed=seed).sort_values("label")
    train = train.assign(same=1.5, flag=rng.random(120) < 0.03, shop=rng.integers(0, 70, 120))
    notices = kf.evaluate(train, categorical="shop", **PLAIN).notices
    assert not any("away" in notice for notice in notices)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("split", [{}, {"folds": "loo"}, {"test_size": 0.5}])
def test_rows_with_an_identical_training_row_are_scored_apart(split, metric):
    train = blobs(60, gap=0).assign(kind=["p", None] * 30)
    train = pd.concat([train, train[:20]], ignore_index=True)
    options = {"k": 1, "scale": "none", "metric": metric, "group": False}
    result = kf.evaluate(train, **options, **split)
    is_copy = (result.neighbors["distance"] == 0).to_numpy()
    is_wrong = result.predictions["actual"] != result.predictions["predicted"]
    found = findings(train, options=options, **split)
    assert found.n_copies == is_copy.sum() > 5
    assert found.error_rate_without_copies == is_wrong[~is_copy].mean() > result.error_rate
    assert f"{found.n_copies} " in result.to_markdown()


def test_scoring_a_table_on_itself_leaves_no_honest_rate():
    found = findings(blobs(30), [blobs(30)])
    assert (found.n_copies, found.error_rate_without_copies) == (30, None)
    assert findings(blobs(30), [blobs(30, seed=1)]).n_copies == 0


def test_classes_that_are_probably_one_reach_the_report():
    train = blobs().replace({"label": {"a": "Yes"}})
    train.loc[::9, "label"] = "yes "
    assert '"Yes", "yes " differ only' in kf.evaluate(train, **PLAIN).notices[0]


def test_a_whole_number_written_in_two_ways_gets_a_notice():
    train = blobs().assign(label=["0", "1", "0.0", "1.0"] * 50)
    assert '"0", "0.0" differ only in a final ".0"' in kf.evaluate(train, **PLAIN).notices[0]


def test_declining_to_answer_is_not_taken_for_a_weak_model():
    result = kf.evaluate(blobs(gap=1), k=25, scale="standard", min_vote_share=0.95)
    assert result.coverage < 0.2 and result.notices == []


def test_cases_are_the_first_mistakes_with_their_own_witnesses():
    train = blobs().set_axis([f"r{at}" for at in range(200)])
    result, cases = kf.evaluate(train, **PLAIN), findings(train).cases
    mistakes = result.predictions.query("actual != predicted")
    assert [case.query_id for case in cases] == mistakes.index[:10].tolist()
    for case in cases:
        near = result.neighbors[result.neighbors["query_id"] == case.query_id]
        pd.testing.assert_frame_equal(*(t.reset_index(drop=True) for t in (case.neighbors, near)))
        assert case.is_mistake and case.predicted != case.actual == case.runner_up
        assert pd.DataFrame(case.given)["evidence"].is_monotonic_decreasing
        own = train.loc[case.query_id].drop("label").to_dict()
        assert {reason.feature: reason.value for reason in case.reasons} == own


def test_the_column_that_matters_comes_first():
    table = findings(blobs()[["noise", "signal", "label"]]).importance
    assert table.index.tolist() == ["signal", "noise"]
    assert table.columns.tolist() == ["error_increase", "brier_increase"]
    assert table.loc["signal"].min() > 0.2 and table.loc["noise"].abs().max() < 0.06


@pytest.mark.parametrize(
    "protocol", [{"test": blobs(seed=1)}, {"folds": "loo"}, {"test_size": 0.5}]
)
def test_importance_comes_from_held_out_rows_under_every_protocol(protocol):
    table = kf.evaluate(blobs(), **protocol, k=1, scale="none").importance
    # With k=1, rows that the model had learned would make every column look needed.
    assert table["error_increase"]["signal"] > 0.15 > 0.08 > abs(table["error_increase"]["noise"])


def test_the_labels_dummies_give_it_away():
    train = blobs(300).assign(label=np.resize(list("abcdd"), 300))
    [notice] = [
        n
        for n in kf.evaluate(train.join(pd.get_dummies(train["label"])), **PLAIN).notices
        if "away" in n
    ]
    assert notice.startswith('Columns "a", "b", "c", "d" together give the label away.')


def test_two_columns_that_spell_the_label_out_are_named():
    left, right, other = np.random.default_rng(0).integers(3, size=(3, 300))
    train = blobs(300).assign(left=left, right=right, other=other, label=np.maximum(left, right))
    assert '"left", "right" together give' in kf.evaluate(train, **PLAIN).notices[0]


@pytest.mark.parametrize("spoiled", [{"every": 70, "to": "a"}, {"every": 3, "to": None}])
def test_a_near_copy_of_the_label_is_named(spoiled):
    train = blobs(400).assign(label=np.resize(list("aaaaaaabbc"), 400))
    train["status"] = train["label"].where(
        train.index % spoiled["every"] != 9 % spoiled["every"], spoiled["to"]
    )
    assert '"status" alone gives' in kf.evaluate(train, label="label", **PLAIN).notices[0]


@pytest.mark.parametrize("asked", [{"class_weights": "balanced"}, {"threshold": 0.08}])
def test_a_model_is_judged_by_the_weights_asked_for(asked):
    train = blobs(600)
    train = train[(train["label"] == "a") | (train.index % 10 == 0)]
    result = kf.evaluate(train, k=25, scale="standard", **asked)
    assert result.error_rate > result.baseline_error_rate and result.notices == []
    assert "With mistakes weighted as asked" in result.to_markdown()


def test_batches_add_up_to_the_whole():
    train, test = blobs(), pd.concat([blobs(40, seed=1), blobs()[:5]], ignore_index=True)
    whole, parts = findings(train, [test]), findings(train, [test[:7], test[7:7], test[7:]])
    pd.testing.assert_frame_equal(whole.scores.confusion, parts.scores.confusion)
    pd.testing.assert_frame_equal(whole.first_predictions, parts.first_predictions)
    assert [case.query_id for case in whole.cases] == [case.query_id for case in parts.cases]
    assert (parts.n_queries, parts.n_copies) == (45, 5)


@pytest.mark.parametrize(("cut", "has_rows"), [(slice(0, 5), True), (None, False)])
def test_ids_that_a_later_batch_may_repeat_come_with_positions(cut, has_rows):
    settings, test = Settings.of(PLAIN), blobs(5).set_axis(list("abcde"))
    run = Run(
        read_training(blobs(), "label", settings), settings, [test, test[cut]] if cut else [test]
    )
    table = pd.concat(batch.neighbors_of(batch.positions) for batch in run.batches())
    assert ("query_row" in table) == has_rows
    assert not has_rows or table["query_row"].unique().tolist() == list(range(10))


def test_rows_without_a_label_are_answered_by_the_final_model_under_their_id():
    train = blobs(20, gap=20).assign(Id=range(100, 120))
    expected = train["label"][3]
    train.loc[3, "label"] = None
    found = findings(train, answer_unlabelled=True)
    assert (found.n_queries, found.scores.n_evaluated) == (20, 19)
    first = found.cases[0]
    assert (first.query_id, first.actual, first.predicted) == (103, None, expected)


def test_the_folds_choices_are_counted():
    choices = kf.evaluate(blobs(40), k="half", scale="minmax").fold_choices
    assert choices.values.tolist() == [[17, "minmax", "euclidean", "uniform", 5]]


def test_row_order_changes_no_finding():
    train = blobs(150).round(0).assign(kind=["p", "q", None] * 50)
    one, other = findings(train), findings(train.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(one.scores.confusion, other.scores.confusion)
    pd.testing.assert_frame_equal(one.importance, other.importance)
    assert (one.n_copies, one.notices) == (other.n_copies, other.notices)


@pytest.mark.parametrize(("label", "said"), [("c", "No training row"), ("b", "hardly ever found")])
def test_balancing_is_advised_only_for_a_class_that_is_rare_in_training(label, said):
    test = blobs(gap=9, seed=1).query("label == 'a'")
    test.loc[test.index[:5], "label"] = label
    notices = " ".join(findings(blobs(gap=9), [test]).notices)
    assert said in notices and "balanced" not in notices
