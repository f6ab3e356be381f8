"""Count actual against predicted classes, and derive the scores."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.classifier.decision import costs_of
from knnframe.classifier.tables import class_index
from knnframe.classifier.vote import NO_CLASS
from knnframe.errors import KnnframeError, counted, listed
from knnframe.features import Levels
from knnframe.features.levels import UNSEEN, sorting_order
from knnframe.limits import MOST_CLASSES, require_memory

_Z_95 = 1.959964
#: In cross-validation neighbours vote on one another, so their errors go together (Bates, Hastie
#: and Tibshirani, arXiv 2104.00673): the more so, the nearer the model is to guessing. These are
#: the factors on the variance at no error and at chance; benchmarks/intervals.py has the coverage.
_CROSS_VALIDATION_EFFECT = 1.12, 1.52


class Judgement(NamedTuple):
    """The model beside the best constant answer."""

    error_rate: float
    baseline_error_rate: float
    guess: Any


@dataclass(frozen=True, eq=False)
class Scores:
    """Everything that follows from the confusion matrix, of which only filled cells are held."""

    classes: pd.Index
    actual: np.ndarray  # (cells,) ascending positions in `classes`
    predicted: np.ndarray  # (cells,) the same, or one past the last for rows without a prediction
    n: np.ndarray  # (cells,)
    majority: int  # the position of the largest training class
    is_cross_validated: bool
    cluster_effect: float  # how many rows of groups say as much as one independent row
    costs: np.ndarray | None  # (classes,) of a mistake, if weights or a threshold make them differ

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
        return 1 - int(self._n_predicted[-1]) / self.n_evaluated

    @property
    def error_interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the error rate, on the effective number of rows."""
        n, rate = self.n_evaluated / self.cluster_effect, self.error_rate
        if self.is_cross_validated:
            n /= float(np.interp(rate, (0, self.baseline_error_rate), _CROSS_VALIDATION_EFFECT))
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
    def as_asked(self) -> Judgement:
        """The error rates when each mistake counts its cost."""
        if self.costs is None:
            return Judgement(self.error_rate, self.baseline_error_rate, self.majority_class)
        at_stake = self.costs * self._sizes
        total = at_stake.sum() or 1.0
        ours, baseline = float(self.costs @ self._hits / total), float(at_stake.max() / total)
        return Judgement(1 - ours, 1 - baseline, self.classes[at_stake.argmax()])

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
    def _answers(self) -> pd.Index:
        """The classes and, if some row got no prediction, the name for that."""
        if not self._n_predicted[-1]:
            return self.classes
        return self.classes.astype(object).insert(len(self.classes), self.unanswered)

    @property
    def confusion(self) -> pd.DataFrame:
        shape, what = (len(self.classes), len(self._answers)), "The whole confusion matrix"
        require_memory(8 * shape[0] * shape[1], what, "Merge the rare classes, or leave them out.")
        counts = np.zeros(shape, np.int64)
        counts[self.actual, self.predicted] = self.n
        axes = self.classes.rename("actual"), self._answers.rename("predicted")
        return pd.DataFrame(counts, *axes, copy=False)

    @property
    def pairs(self) -> pd.DataFrame:
        """The filled cells of `confusion`, row by row: `actual, predicted, n`."""
        actual, predicted = self.classes[self.actual], self._answers[self.predicted]
        return pd.DataFrame({"actual": actual, "predicted": predicted, "n": self.n})

    @property
    def per_class(self) -> pd.DataFrame:
        """A share of nothing is missing: the precision of a class never predicted, for one."""
        hits, n, n_predicted = self._hits, self._sizes, self._n_predicted[:-1]
        with np.errstate(invalid="ignore"):
            scores = {"precision": hits / n_predicted, "recall": hits / n}
            scores["f1"] = 2 * hits / (n + n_predicted)
        return pd.DataFrame({"n": n} | scores, self.classes.rename("label"))

    def most_confused(self, most: int) -> pd.DataFrame:
        """The commonest mistakes: `actual, predicted, n`, and `share` of the actual class."""
        actual, predicted = self.actual, self.predicted
        n = self.n * ((actual != predicted) & (predicted < len(self.classes)))
        top = np.argsort(-n, kind="stable")[: min(most, np.count_nonzero(n))]
        pairs = {"actual": self.classes[actual[top]], "predicted": self.classes[predicted[top]]}
        return pd.DataFrame(pairs | {"n": n[top], "share": n[top] / self._sizes[actual[top]]})

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.actual, self.n, len(self.classes)).astype(np.int64)

    @cached_property
    def _n_predicted(self) -> np.ndarray:
        return np.bincount(self.predicted, self.n, len(self.classes) + 1).astype(np.int64)

    @cached_property
    def _hits(self) -> np.ndarray:
        hits = self.n * (self.actual == self.predicted)
        return np.bincount(self.actual, hits, len(self.classes)).astype(np.int64)


class ScoreKeeper:
    """Adds up batches of predictions. Classes that training lacks get codes after its own."""

    def __init__(
        self,
        classes: Levels,
        class_sizes: np.ndarray,
        costs: np.ndarray | None,
        is_cross_validated: bool,
    ) -> None:
        self._costs, self._is_cross_validated = costs, is_cross_validated
        self._by_group: list[pd.DataFrame] = []
        self._trained, self._majority = classes, int(class_sizes.argmax())
        self._new = Levels(pd.Index([], dtype=object))
        self._counts: Counter[tuple[int, int]] = Counter()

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
        return codes

    def add(self, actual: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None) -> None:
        """`groups` has a code for each row, if some rows belong together."""
        width, known = len(self._trained) + 1, actual >= 0
        cells = actual * np.int64(width) + np.where(predicted == NO_CLASS, width - 1, predicted)
        if groups is not None:
            rows = pd.DataFrame({"n": 1, "wrong": (actual != predicted) * 1}, groups)[known]
            self._by_group = [pd.concat([*self._by_group, rows]).groupby(level=0, sort=False).sum()]
        distinct, sizes = np.unique_counts(cells[known])
        for cell, size in zip(distinct.tolist(), sizes.tolist(), strict=True):
            self._counts[divmod(cell, width)] += size

    def scores(self) -> Scores | None:
        """The scores so far; None if no row had a label."""
        if not self._counts:
            return None
        (actual, predicted), n = np.array([*self._counts]).T, np.array([*self._counts.values()])
        if actual.min() >= len(self._trained):
            raise self._strangers("They share no class. Spell the classes alike in both.")
        classes, order = self._trained.values, np.arange(len(self._trained) + len(self._new))
        if len(self._new):
            is_ordered = isinstance(classes, pd.CategoricalIndex)
            classes = pd.Index([*classes.tolist(), *self._new.values], dtype=object)
            order = order if is_ordered else np.array(sorting_order(classes.tolist()))
        places = order.argsort()
        predicted = np.append(places[: len(self._trained)], len(order))[predicted]
        cells = np.lexsort((predicted, places[actual]))
        counted_cells = places[actual][cells], predicted[cells], n[cells]
        effect = _cluster_effect(self._by_group[0]) if self._by_group else 1.0
        costs = None if self._costs is None else costs_of(np.asarray(order), self._costs)
        majority = int(places[self._majority])
        return Scores(
            class_index(classes[order]),
            *counted_cells,
            majority,
            self._is_cross_validated,
            effect,
            costs,
        )

    def notices(self) -> list[str]:
        n_rows = sum(n for (actual, _), n in self._counts.items() if actual >= len(self._trained))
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


def label_notices(classes: Levels, labels: pd.Series) -> list[str]:
    """Name the test labels that training lacks, and refuse them if it lacks them all."""
    keeper = ScoreKeeper(classes, np.ones(len(classes)), None, is_cross_validated=False)
    keeper.add(keeper.codes(labels), np.full(len(labels), NO_CLASS), None)
    keeper.scores()
    return keeper.notices()


def _cluster_effect(groups: pd.DataFrame) -> float:
    """How much the variance of the error rate grows because the rows of a group err together."""
    n, wrong = groups.sort_values(["n", "wrong"]).to_numpy(np.float64).T
    rate, typical_size = wrong.sum() / n.sum(), n @ n / n.sum()
    # With few mistakes there is little to go by, so half a group's worth are taken to go together.
    between = np.square(wrong - rate * n).sum() + typical_size**2 / 2
    effect = between / (n.sum() * rate * (1 - rate) + typical_size / 2)
    # Student's t over the normal quantile, since the effect is itself estimated from the groups.
    return float(max(effect, 1) * (1 + 1.3 / max(len(n) - 1, 1)) ** 2)
