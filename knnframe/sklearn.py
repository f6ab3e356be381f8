"""knnframe's classifier as a scikit-learn estimator."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knnframe.api import fit
from knnframe.classifier.answers import Answers, answer
from knnframe.classifier.batches import announced_queries
from knnframe.classifier.vote import NO_CLASS
from knnframe.extras import needs_extra
from knnframe.features import as_frame
from knnframe.features.label import DECLARED_CLASSES
from knnframe.limits import require_memory
from knnframe.names import unused_name
from knnframe.settings import Settings

with needs_extra("sklearn", "scikit-learn"):
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import (
        Tags,
        assert_all_finite,
        check_array,
        check_consistent_length,
        column_or_1d,
    )
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data


@dataclass(eq=False, repr=False)
class KNNClassifier(ClassifierMixin, BaseEstimator):
    """Exact k-nearest-neighbour classification, with the settings of `knnframe.fit`.

    `X` may hold text, categories and missing values. The columns of an array are named by their
    positions. After `fit`, `model_` is the `knnframe.Model`, with its neighbours and explanations.

    >>> KNNClassifier(k=1).fit([[20], [25], [900]], ["wren", "wren", "crow"]).predict([[700]])
    array(['crow'], dtype='<U4')
    """

    k: int | str = Settings.k
    _: KW_ONLY
    scale: str = Settings.scale
    metric: str = Settings.metric
    weights: str | None = Settings.weights
    ties: str = Settings.ties
    features: Sequence[Hashable] | None = None
    exclude: Sequence[Hashable] | None = None
    categorical: Sequence[Hashable] | None = None
    place: Sequence[Hashable] | None = None
    id: Hashable | None = None
    group: Hashable | None = None
    time: Hashable | None = None
    keep: Sequence[Hashable] | None = None
    feature_weights: Mapping[Hashable, float] | None = None
    class_weights: Mapping[Hashable, float] | str | None = None
    min_vote_share: float | None = None
    positive: Hashable | None = None
    threshold: float | None = None
    threads: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows of `X` and their classes `y`."""
        table, labels = _as_table(X), _as_labels(y)
        validate_data(self, table, labels, skip_check_array=True)
        check_consistent_length(table, labels)
        frame, settings = _as_frame(table), Settings.of(self.get_params())
        self._columns = frame.columns
        given = settings.changed()
        if not isinstance(table, pd.DataFrame) and settings.features is None:
            # An array was made for the model, so none of its columns is a stray id.
            given["features"] = [at for at in frame.columns if at not in settings.non_features]
        name = getattr(y, "name", None)
        label = unused_name(name if name and isinstance(name, str) else "label", frame.columns)
        frame[label], frame.attrs[DECLARED_CLASSES] = labels, True
        self.model_ = fit(frame, label, **given)
        self.classes_ = np.array(self.model_.classes, labels.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class; None where its share of the vote is below `min_vote_share`."""
        answers = self._answers(X)
        predicted = self.classes_[answers.votes.winner]
        refused = (answers.predicted == NO_CLASS) & bool(self.min_vote_share)
        return np.where(refused, np.array(None), predicted) if refused.any() else predicted

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of each row's vote, in the order of `classes_`."""
        votes = self._answers(X, with_shares=True).votes
        shares, tied = votes.shares, np.flatnonzero(votes.tied)
        # scikit-learn takes the largest share for the prediction, so a tie's winner gets the
        # least lead that a float can hold.
        shares[tied, votes.winner[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
        return shares

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A row without a prediction counts as an error."""
        if not self.min_vote_share:
            return super().score(X, y, sample_weight)
        return float(np.average(self.predict(X) == column_or_1d(y), weights=sample_weight))

    def _answers(self, X: Any, with_shares: bool = False) -> Answers:
        check_is_fitted(self)
        table = _as_table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        frame = _as_frame(table)
        if not isinstance(table, pd.DataFrame) or set(frame.columns) != set(self._columns):
            frame.columns = self._columns
        fitted = self.model_._fitted
        return answer(fitted, announced_queries(frame, fitted), with_shares=with_shares)


def _as_table(X: Any) -> pd.DataFrame | np.ndarray:
    """A frame where `X` names its columns, else a dense array."""
    if hasattr(X, "columns"):
        return as_frame(X)
    if issparse(X):
        size = 8 * X.shape[0] * X.shape[-1]
        require_memory(size, "The sparse matrix, made dense,", "Pass text columns unencoded.")
        X = X.toarray()
    # NumPy would turn the numbers in a list of mixed rows into text.
    is_mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
    return check_array(X, dtype=object if is_mixed else None, ensure_all_finite=False)


def _as_frame(table: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    """A frame whose columns can be renamed and added to, without touching the user's."""
    if isinstance(table, pd.DataFrame):
        return table.copy(deep=False)
    # The model keeps the frame, which the user's later edits of the array must not reach.
    return pd.DataFrame(table, copy=True).infer_objects()


def _as_labels(y: Any) -> np.ndarray | Any:
    if y is None:
        return None
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels
