"""Every score follows from the predictions, and agrees with scikit-learn's definition."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

import knnframe as kf
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices


def scored(actual, predicted, trained="abcc", **options):
    """Evaluate a model that answers as told: each class has a place of its own on a line."""
    places = {name: 0.5 + at for at, name in enumerate(trained)}
    train = pd.DataFrame({"x": [places[name] for name in trained]})
    train["label"] = list(trained) if isinstance(trained, str) else trained
    test = pd.DataFrame({"x": [places.get(name, np.nan) for name in predicted]})
    test["label"] = list(actual)
    return kf.evaluate(train, test, label="label", **{"k": 1, "scale": "none"} | options)


@pytest.mark.filterwarnings("ignore:y_pred contains", "ignore:A single label")
@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abc-")), max_size=30))
def test_scores_equal_scikit_learns(pairs):
    actual, predicted = map(list, zip(("a", "b"), *pairs, strict=True))
    result, classes = scored(actual, predicted), sorted({*"abc", *actual})
    n_wrong = sum(one != other for one, other in zip(actual, predicted, strict=True))
    assert result.error_rate == n_wrong / len(actual) == pytest.approx(1 - result.accuracy)
    assert result.coverage == pytest.approx(1 - predicted.count("-") / len(actual))
    assert result.baseline_error_rate == pytest.approx(1 - actual.count("c") / len(actual))
    wilson = binomtest(n_wrong, len(actual)).proportion_ci(method="wilson")
    assert result.error_interval == pytest.approx(tuple(wilson), abs=1e-7)
    balanced = metrics.balanced_accuracy_score(actual, predicted)
    assert result.balanced_accuracy == pytest.approx(balanced)
    *shares, n = metrics.precision_recall_fscore_support(
        actual, predicted, labels=classes, average=None, zero_division=np.nan
    )
    np.testing.assert_allclose(result.per_class, np.column_stack([n, *shares]))
    counts = metrics.confusion_matrix(actual, predicted, labels=[*classes, "-"])
    assert result.confusion.values.tolist() == counts[:-1, : len({*classes, *predicted})].tolist()


def test_the_tables_have_their_shape_and_names():
    result = scored("aab", "aba")
    assert result.confusion.to_dict("tight") == {
        "index": list("abc"),
        "columns": list("abc"),
        "data": [[1, 1, 0], [1, 0, 0], [0, 0, 0]],
        "index_names": ["actual"],
        "column_names": ["predicted"],
    }
    assert list(result.per_class) == ["n", "precision", "recall", "f1"]
    assert list(result.predictions) == ["actual", *result.model.classify([0.5])]


def test_a_perfect_score_still_has_an_interval():
    assert scored("abcabcabca", "abcabcabca").error_interval == (0, pytest.approx(0.27753, 1e-4))


def test_no_prediction_is_an_error_with_a_column_of_its_own():
    result = scored([1, 2, 2], [1, 1, 2], trained=[1, 2, 2, 2], k=3, min_vote_share=0.9)
    assert (result.error_rate, result.coverage) == pytest.approx((2 / 3, 1 / 3))
    assert result.confusion["(no prediction)"].tolist() == [1, 1]
    assert result.predictions["predicted"].dtype == "Int64"


def test_classes_keep_their_category_order():
    result = scored(["new", "lo"], ["hi", "lo"], trained=pd.Categorical(["hi", "lo"], ["lo", "hi"]))
    assert list(result.confusion) == result.per_class.index.tolist() == ["lo", "hi", "new"]


@pytest.mark.parametrize("actual", [["1", "2"], [1.0, 2.0], pd.array([1, 2], "Int8")])
def test_a_class_is_the_same_in_any_storage(actual):
    result = scored(actual, [1, 2], trained=[1, 2])
    assert result.confusion.values.tolist() == [[1, 0], [0, 1]]
    assert (result.predictions["actual"] == result.predictions["predicted"]).all()


def test_test_labels_that_share_nothing_are_refused():
    with pytest.raises(kf.KnnframeError, match=r'are "a\.", "b\.", but .* are "a", "b", "c"'):
        scored(["a.", "b."], "ab")


def test_a_partial_overlap_is_a_notice():
    with pytest.warns(kf.KnnframeWarning, match='label "z", so 2 test rows count as wrong'):
        assert scored("azz", "abc").error_rate == 2 / 3


def test_test_rows_without_a_label_are_set_aside():
    with pytest.warns(kf.KnnframeWarning, match="Set aside 2 test rows"):
        assert scored(["a", None, "", "b"], "aaab").predictions.index.tolist() == [0, 3]
    with pytest.raises(kf.KnnframeError, match="nothing to score"):
        scored([None], "a")


def test_edits_to_a_result_never_reach_the_evaluation():
    result = scored("aab", "aba")
    for name in ("confusion", "per_class", "predictions", "neighbors"):
        before, edited = getattr(result, name).copy(), getattr(result, name)
        edited.iloc[0] = edited.iloc[1]
        pd.testing.assert_frame_equal(getattr(result, name), before)


@pytest.fixture(scope="module")
def lopsided():
    rng = np.random.default_rng(0)
    rare = np.arange(600) < 40
    signal, noise = rng.normal(size=600) + 1.5 * rare, rng.normal(size=600) * 100
    return pd.DataFrame(
        {"signal": signal, "noise": noise, "label": np.where(rare, "rare", "usual")}
    )


def test_balanced_class_weights_find_the_rare_class(lopsided):
    plain, balanced = (
        kf.evaluate(lopsided, k=25, scale="standard", class_weights=weights)
        for weights in (None, "balanced")
    )
    assert plain.per_class["recall"]["rare"] < 0.25 < 0.6 < balanced.per_class["recall"]["rare"]
    assert balanced.balanced_accuracy > plain.balanced_accuracy + 0.1


def test_a_feature_weight_of_zero_is_the_same_as_leaving_the_column_out(lopsided):
    train, test, options = lopsided[::2], lopsided[1::2], {"k": 5, "scale": "standard"}
    weighted = kf.evaluate(train, test, feature_weights={"noise": 0}, **options)
    without = kf.evaluate(train, test, exclude="noise", **options)
    pd.testing.assert_frame_equal(weighted.neighbors, without.neighbors)


def test_a_higher_least_share_answers_fewer_rows_and_more_of_them_rightly(lopsided):
    loose, strict = (
        kf.evaluate(lopsided, k=9, scale="standard", min_vote_share=least) for least in (0.5, 1)
    )
    assert strict.coverage < loose.coverage == 1
    assert strict.accuracy / strict.coverage > loose.accuracy > strict.accuracy
