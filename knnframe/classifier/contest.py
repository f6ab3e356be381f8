"""Judge trials: each candidate's best k, and the best candidate."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from knnframe.classifier import decision
from knnframe.classifier.kernel import Kernel
from knnframe.classifier.trials import Trials
from knnframe.features import Training
from knnframe.settings import Settings

KS = (1, 3, 4, 5, 7, 9, 11, 15, 21, 31, 45, 65, 95)
KERNEL_KS = (5, 10, 20, 50, 100, 200)

#: From this many rows only half are scored, so that a scale is learned once and not twice.
_ROWS_TO_HALVE, _MOST_SCORED = 600, 2000
_ROWS_FOR_EACH_OF_A_LARGE_K = 100
_MOST_NEIGHBORS = 1 << 19
#: How much the vote shares' squared error counts beside the error rate, in choosing k.
_SMOOTHING = 0.3
_A_HANDFUL = 20
#: Further standard errors by which these must be beaten. The nonlinear scale is tried on half the
#: rows and gains most from the rest; a kernel's probabilities are worth more than the losses show.
_HEAD_STARTS = {"nonlinear": 1, "kernel": 2}
#: Under a kernel, a smaller k may add this share to the log loss. Rows of two classes are often
#: ranked by their probabilities, which unanimous votes spoil sooner than the log loss shows.
_LOSS_SPARED, _LOSS_SPARED_OF_TWO = 0.01, 0.002


class Outcome(NamedTuple):
    """How a candidate did with its best k."""

    k: int
    kernel: Kernel | None
    wrong: np.ndarray  # for each scored row
    losses: np.ndarray


def automatic_ks(n_voters: int, weights: str = "uniform") -> list[int]:
    """The values that `k="auto"` compares."""
    if weights == "kernel":
        return sorted({min(k, max(n_voters // 2, 1)) for k in KERNEL_KS})
    most = max(min(n_voters // 2, 45), n_voters // _ROWS_FOR_EACH_OF_A_LARGE_K, 1)
    return [k for k in KS if k <= most]


@dataclass(frozen=True, eq=False)
class Contest:
    """Trials on a sample of the rows, with the user's k or with each candidate's best."""

    trials: Trials
    k: int | None
    n_voters: int
    _outcomes: dict[tuple[str, str, str], Outcome] = field(default_factory=dict)

    @classmethod
    def of(
        cls, training: Training, settings: Settings, k: int | None, n_voters: int, most_rows: int
    ) -> Self:
        among = training.take(training.sample(most_rows))
        n_scored = min(len(among) // (1 if len(among) < _ROWS_TO_HALVE else 2), _MOST_SCORED)
        if k is not None:
            # A large k stands for a share of the rows.
            k = min(k, max(KS[-1], k * len(among) // n_voters))
            n_scored = min(max(_MOST_NEIGHBORS // k, 200), n_scored)
        trials = Trials(among, settings, n_scored, k or KERNEL_KS[-1])
        return cls(trials, k and min(k, trials.n_voters), min(n_voters, trials.n_voters))

    def outcome(self, scale: str, metric: str, weights: str) -> Outcome:
        if (key := (scale, metric, weights)) not in self._outcomes:
            ks = [self.k] if self.k else automatic_ks(self.n_voters, weights)
            scores = self.trials.score(*key, ks)
            errors, brier = scores.wrong * self._worth, scores.brier * self._worth
            if scores.kernel:
                at = self._enough_voters(scores.expected_loss)
            else:
                at = _fewest_errors(errors, brier)
            losses = errors[at] + brier[brier.sum(axis=1).round(6).argmin()]
            self._outcomes[key] = Outcome(ks[at], scores.kernel, scores.wrong[at], losses)
        return self._outcomes[key]

    @cached_property
    def _worth(self) -> np.ndarray:
        """What each scored row counts: its class's weight."""
        weights = decision.class_weights(self.trials.training, self.trials.settings)
        labels = self.trials.training.labels[self.trials.scored]
        worth = np.ones(len(labels)) if weights is None else weights[labels]
        return worth / worth.mean()

    def _enough_voters(self, expected_loss: np.ndarray) -> int:
        """The place of the smallest k whose probabilities are about as good as the largest k's.

        The scored rows' own labels would favour too small a k, which pays only at a rare surprise.
        """
        are_two = len(self.trials.training.class_sizes) == 2
        totals = expected_loss.sum(axis=1).round(6)
        spared = abs(totals[-1]) * (_LOSS_SPARED_OF_TWO if are_two else _LOSS_SPARED)
        return int(np.argmax(totals <= totals[-1] + spared))


def winner(outcomes: dict[str, Outcome]) -> str:
    """The first candidate, unless the best is better by more than a standard error."""
    first = next(iter(outcomes))
    best = min(outcomes, key=lambda value: outcomes[value].losses.sum().round(6))
    gains = outcomes[first].losses - outcomes[best].losses
    # A standard error from a handful of rows is itself unsure, so there it counts for more.
    margin = 1 + _A_HANDFUL / len(gains) + _HEAD_STARTS.get(first, 0)
    return best if gains.sum() > margin * _doubt(gains) else first


def _fewest_errors(errors: np.ndarray, brier: np.ndarray) -> int:
    totals = errors.sum(axis=1).round(6)
    # The smoother score favours a large k, so it only decides among those that may be the best.
    may_be_best = totals - totals.min() <= _doubt(errors - errors[totals.argmin()]) / 2
    smoothed = (totals + _SMOOTHING * brier.sum(axis=1)).round(6)
    return int(np.where(may_be_best, smoothed, np.inf).argmin())


def _doubt(differences: np.ndarray) -> np.ndarray:
    """The standard error of a sum of differences between two candidates; at least one row."""
    return np.sqrt(differences.var(axis=-1) * differences.shape[-1] + 1)
