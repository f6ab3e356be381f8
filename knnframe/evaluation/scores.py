"""Count actual against predicted classes, and derive the scores."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.fitted import NO_CLASS
from knnframe.classifier.tables import class_index
from knnframe.errors import KnnframeError, counted, listed
from knnframe.features import Levels
from knnframe.features.levels import UNSEEN, sorting_order
from knnframe.limits import MOST_CLASSES, require_memory

_Z_95 = 1.959964


@dataclass(frozen=True, eq=False)
class Scores:
    """Everything that follows from the confusion matrix."""

    classes: pd.Index
    counts: np.ndarray  # (classes, classes + 1); the last column counts the unanswered
    majority: int  # the position of the largest training class

    @property
    def n_evaluated(self) -> int:
        return int(self._sizes.sum())

    @property
    def n_errors(self) -> int:
        return self.n_evaluated - int(self._hits.sum())

    @property
    def error_rate(self) -> float:
        return self.n_errors / self.n_evaluated

    @property
    def accuracy(self) -> float:
        return int(self._hits.sum()) / self.n_evaluated

    @property
    def coverage(self) -> float:
        """The share of rows that got a prediction."""
        return 1 - int(self.counts[:, -1].sum()) / self.n_evaluated

    @property
    def error_interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the error rate."""
        n, rate = self.n_evaluated, self.error_rate
        middle = (rate + _Z_95**2 / (2 * n)) / (1 + _Z_95**2 / n)
        half = _Z_95 * sqrt(rate * (1 - rate) / n + (_Z_95 / (2 * n)) ** 2) / (1 + _Z_95**2 / n)
        return (middle - half if rate > 0 else 0.0), (middle + half if rate < 1 else 1.0)

    @property
    def majority_class(self) -> Any:
        return self.classes[self.majority]

    @property
    def baseline_error_rate(self) -> float:
        """The error of always answering with the largest training class."""
        return 1 - int(self._sizes[self.majority]) / self.n_evaluated

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        occurs = self._sizes > 0
        return float(np.mean(self._hits[occurs] / self._sizes[occurs]))

    @property
    def unanswered(self) -> str:
        """The confusion matrix's column for rows without a prediction, named as no class is."""
        name, taken = "(no prediction)", set(map(str, self.classes))
        while name in taken:
            name = f"({name})"
        return name

    @property
    def confusion(self) -> pd.DataFrame:
        columns = self.classes.rename("predicted")
        if self.counts[:, -1].any():
            columns = columns.astype(object).insert(len(columns), self.unanswered)
        counts = self.counts[:, : len(columns)]
        return pd.DataFrame(counts, self.classes.rename("actual"), columns, copy=True)

    @property
    def per_class(self) -> pd.DataFrame:
        """A share of nothing is missing: the precision of a class never predicted, for one."""
        hits, n, n_predicted = self._hits, self._sizes, self.counts[:, :-1].sum(axis=0)
        with np.errstate(invalid="ignore"):
            scores = {"precision": hits / n_predicted, "recall": hits / n}
            scores["f1"] = 2 * hits / (n + n_predicted)
        return pd.DataFrame({"n": n} | scores, self.classes.rename("label"))

    def most_confused(self, most: int) -> pd.DataFrame:
        """The commonest mistakes: `actual, predicted, n`, and `share` of the actual class."""
        actual, predicted = np.nonzero(self.counts[:, :-1])
        n = self.counts[actual, predicted] * (actual != predicted)
        top = np.argsort(-n, kind="stable")[: min(most, np.count_nonzero(n))]
        pairs = {"actual": self.classes[actual[top]], "predicted": self.classes[predicted[top]]}
        return pd.DataFrame(pairs | {"n": n[top], "share": n[top] / self._sizes[actual[top]]})

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def _hits(self) -> np.ndarray:
        return self.counts.diagonal()


class ScoreKeeper:
    """Adds up batches of predictions. Classes that training lacks get codes after its own."""

    def __init__(self, classes: Levels, class_sizes: np.ndarray) -> None:
        self._trained, self._majority = classes, int(class_sizes.argmax())
        self._new = Levels(pd.Index([], dtype=object))
        what = f"A confusion matrix of {len(classes):,} classes"
        require_memory(16 * len(classes) ** 2, what, "Merge the rare classes, or leave them out.")
        self._counts = np.zeros((len(classes), len(classes) + 1), np.int64)

    def codes(self, labels: pd.Series) -> np.ndarray:
        """Code actual labels; an empty one is below 0."""
        codes = self._trained.codes(labels)
        if (unseen := codes == UNSEEN).any():
            others = labels[unseen]
            fresh = Levels.of(others[self._new.codes(others) == UNSEEN])[0].values.astype(object)
            self._new = Levels(pd.Index([*self._new.values, *fresh], dtype=object))
            if len(self._trained) + len(self._new) > MOST_CLASSES:
                raise self._strangers(
                    f"With them there are over {MOST_CLASSES:,} classes, the limit."
                )
            codes[unseen] = len(self._trained) + self._new.codes(others)
            self._counts = np.pad(self._counts, ((0, len(fresh)), (0, 0)))
        return codes

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        width, known = self._counts.shape[1], actual >= 0
        cells = actual * np.int64(width) + np.where(predicted == NO_CLASS, width - 1, predicted)
        np.add.at(self._counts.reshape(-1), cells[known], 1)

    def scores(self) -> Scores | None:
        """The scores so far; None if no row had a label."""
        n_trained, counts = len(self._trained), self._counts
        if not counts.any():
            return None
        if not counts[:n_trained].any():
            raise self._strangers("They share no class. Spell the classes alike in both.")
        if len(self._new) == 0:
            return Scores(class_index(self._trained.values), counts, self._majority)
        classes = [*self._trained.values.tolist(), *self._new.values]
        keep_order = isinstance(self._trained.values, pd.CategoricalIndex)
        order = list(range(len(classes))) if keep_order else sorting_order(classes)
        counts = np.insert(counts, [n_trained] * len(self._new), 0, axis=1)
        return Scores(
            class_index(pd.Index(classes, dtype=object)[order]),
            counts[np.ix_(order, [*order, -1])],
            order.index(self._majority),
        )

    def notices(self) -> list[str]:
        n_rows = int(self._counts[len(self._trained) :].sum())
        if n_rows == 0:
            return []
        return [
            f"No training row has the label {listed(self._new.values)}, so "
            f"{counted(n_rows, 'test row counts', 'test rows count')} as wrong. "
            f"The training classes are {listed(self._trained.values)}."
        ]

    def _strangers(self, problem: str) -> KnnframeError:
        return KnnframeError(
            f"The test labels are {listed(self._new.values)}, but the training labels are "
            f"{listed(self._trained.values)}. {problem}"
        )
