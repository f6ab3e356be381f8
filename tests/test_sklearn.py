import inspect
import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import knnframe as kf
from knnframe.settings import Settings
from knnframe.sklearn import KNNClassifier


@pytest.fixture(scope="module")
def birds(examples):
    """Numbers, two text columns and missing values."""
    table = kf.load(examples / "penguins.parquet")
    return table.drop(columns="species"), table["species"]


@parametrize_with_checks([KNNClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("KNNClassifier", KNNClassifier(3, scale="none"))


def test_the_parameters_are_the_settings_with_their_defaults():
    parameters = inspect.signature(KNNClassifier).parameters.values()
    assert {p.name: p.default for p in parameters} == {f.name: f.default for f in fields(Settings)}


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_without_ties_it_agrees_with_scikit_learn(metric, weights):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 4)) * [1, 10, 100, 1], random.integers(2, size=300)
    ours = KNNClassifier(7, scale="standard", metric=metric, weights=weights).fit(X[50:], y[50:])
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(7, metric=metric, weights=weights))
    peer.fit(X[50:], y[50:])
    assert np.array_equal(ours.predict(X[:50]), peer.predict(X[:50]))
    np.testing.assert_allclose(ours.predict_proba(X[:50]), peer.predict_proba(X[:50]))


def test_cross_validation_on_text_columns_gives_the_librarys_scores(birds):
    X, y = birds
    folds, expected = StratifiedKFold(3, shuffle=True, random_state=0), []
    for train, test in folds.split(X, y):
        model = kf.fit(X.join(y).iloc[train], "species", k=5, scale="none")
        expected.append((model.predict(X.iloc[test]) == y.iloc[test]).mean())
    scores = cross_val_score(KNNClassifier(5, scale="none"), X, y, cv=folds, error_score="raise")
    assert scores.tolist() == expected


def test_a_grid_search_over_a_pipeline_finds_the_scale(birds):
    pipeline = make_pipeline(FunctionTransformer(), KNNClassifier())
    grid = {"knnclassifier__k": np.array([1, 5]), "knnclassifier__scale": ["none", "standard"]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc_ovr", error_score="raise")
    search = pickle.loads(pickle.dumps(search.fit(*birds)))
    assert search.best_params_["knnclassifier__scale"] == "standard"
    assert search.best_score_ > 0.98
    assert "island" in search.best_estimator_[-1].model_.features


def test_an_encoders_sparse_output_is_taken(birds):
    def shares(threshold):
        encoder = make_column_transformer((OneHotEncoder(), ["island"]), sparse_threshold=threshold)
        return make_pipeline(encoder, KNNClassifier(5)).fit(*birds).predict_proba(birds[0])

    assert np.array_equal(shares(1), shares(0))


@pytest.mark.parametrize("convert", [pl.from_pandas, np.asarray, lambda X: X.to_numpy().tolist()])
def test_other_forms_of_a_mixed_table_give_the_same_shares(birds, convert):
    X, y = birds[0].dropna(), birds[1][birds[0].notna().all(axis=1)]
    expected = KNNClassifier(5, scale="standard").fit(X, y).predict_proba(X)
    found = KNNClassifier(5, scale="standard").fit(convert(X), y).predict_proba(convert(X))
    assert np.array_equal(found, expected)


def test_a_frame_loses_its_id_and_an_array_keeps_every_column():
    X = pd.DataFrame({"Id": np.arange(60), "size": np.arange(60) * 7 % 11 / 2})
    y = np.arange(60) // 30
    with pytest.warns(kf.KnnframeWarning, match='Left out "Id"'):
        assert KNNClassifier(3).fit(X, y).model_.features == ["size"]
    assert KNNClassifier(3).fit(X.to_numpy(), y).model_.features == [0, 1]
    assert KNNClassifier(3, exclude=[0]).fit(X.to_numpy(), y).model_.features == [1]


def test_labels_go_by_position_and_the_users_frame_is_left_alone():
    X = pd.DataFrame({"label": [0.0, 0.1, 5.0, 5.1]}, index=[3, 2, 1, 0])
    fitted = KNNClassifier(1).fit(X, pd.Series(["a", "a", "b", "b"], name="label"))
    assert fitted.predict(X).tolist() == ["a", "a", "b", "b"]
    assert X.columns.tolist() == ["label"]


def test_the_winner_of_a_tied_vote_has_the_largest_share():
    fitted = KNNClassifier(2, scale="none").fit([[0.0], [3.0]], ["a", "b"])
    shares = fitted.predict_proba([[1.0], [2.0]])
    assert fitted.predict([[1.0], [2.0]]).tolist() == ["a", "b"]
    assert shares.argmax(axis=1).tolist() == [0, 1]
    np.testing.assert_allclose(shares, 0.5, rtol=1e-15)


def test_a_row_without_values_stands_at_the_medians():
    fitted = KNNClassifier(1, scale="none").fit([[0.0], [5.0], [6.0]], [7, 8, 9])
    assert fitted.predict([[np.nan]]).tolist() == [8]


def test_too_small_a_vote_gives_none_and_counts_as_an_error():
    fitted = KNNClassifier(2, scale="none", min_vote_share=0.9).fit([[0], [1], [3]], [7, 7, 8])
    assert fitted.predict([[0], [3]]).tolist() == [7, None]
    assert fitted.score([[0], [3]], [7, 8]) == 0.5


def test_a_bad_setting_is_refused_by_fit():
    with pytest.raises(kf.KnnframeError, match="metric='minkowski' is not valid"):
        KNNClassifier(metric="minkowski").fit([[0], [1]], [0, 1])


def test_an_array_is_matched_by_position_whatever_the_frames_columns_were_called():
    X = pd.DataFrame([[0.0, 9.0], [9.0, 0.0]], columns=[1, 0])
    fitted = KNNClassifier(1, scale="none").fit(X, ["a", "b"])
    assert fitted.predict(X.to_numpy()).tolist() == fitted.predict(X[[0, 1]]).tolist() == ["a", "b"]


def test_every_label_is_a_class():
    X, y = [[0.0], [5.0], [9.0]], ["?", "", "a"]
    fitted = KNNClassifier(1, scale="none").fit(X, y)
    assert fitted.classes_.tolist() == ["", "?", "a"]
    assert fitted.predict(X).tolist() == y
