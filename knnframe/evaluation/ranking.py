"""Scores of the probabilities: how well they rank the rows, and how far they can be quoted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

#: Beyond this many different probabilities they are rounded, so that a stream's memory stays flat.
_MOST_LEVELS, _DECIMALS = 1 << 21, 5
_CALIBRATION_BINS = 10
_STEPS = 1 << 36


class Histogram(NamedTuple):
    """How many rows of a class, and how many in all, got each probability for that class."""

    label: np.ndarray  # uint16
    probability: np.ndarray
    n_hits: np.ndarray
    n_rows: np.ndarray

    def merged(self) -> Histogram:
        """One entry for each class and probability: by class, then the likeliest first."""
        order = np.argsort(-self.probability)
        order = order[np.argsort(self.label[order], kind="stable")]
        label, probability = self.label[order], self.probability[order]
        is_new = (label[1:] != label[:-1]) | (probability[1:] != probability[:-1])
        starts = np.flatnonzero(np.append(True, is_new))
        sums = (np.add.reduceat(counts[order], starts) for counts in self[2:])
        return Histogram(label[starts], probability[starts], *sums)


@dataclass(frozen=True, eq=False)
class Ranking:
    """As scikit-learn defines them. Of more than two classes, each stands against the rest."""

    positive: Any  # the class of interest; None if there are more than two
    log_loss: float
    brier: float
    histogram: Histogram

    @property
    def auc(self) -> float:
        hits, _, all_hits, all_rows = self._running
        own, misses = self.histogram, all_rows - all_hits
        # Each row of another class is outranked by the hits before it, and by half of its ties.
        outranked = (own.n_rows - own.n_hits) * (hits - own.n_hits / 2)
        return self._mean(outranked / np.maximum(all_hits * misses, 1), all_hits * misses > 0)

    @property
    def average_precision(self) -> float:
        hits, rows, all_hits, _ = self._running
        return self._mean(
            self.histogram.n_hits / np.maximum(all_hits, 1) * hits / rows, all_hits > 0
        )

    @property
    def thresholds(self) -> pd.DataFrame:
        """For two classes: what flagging the rows from each probability up would give."""
        return self.curves().drop(columns=["code", "false_positive_rate"])

    def curves(self) -> pd.DataFrame:
        """The same for each class's `code`, against the rest. A share of nothing is missing."""
        hits, rows, all_hits, all_rows = self._running
        with np.errstate(invalid="ignore"):
            columns = {
                "code": self.histogram.label,
                "threshold": self.histogram.probability,
                "n_flagged": rows,
                "precision": hits / rows,
                "recall": hits / all_hits,
                "error_rate": (rows - hits + all_hits - hits) / all_rows,
                "false_positive_rate": (rows - hits) / (all_rows - all_hits),
            }
        return pd.DataFrame(columns)

    def calibration(self) -> pd.DataFrame:
        """For each tenth of the scale, the mean `probability`, the `share` that came true, `n`."""
        _, probability, n_hits, n_rows = self.histogram
        bins = np.minimum(probability * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        sums = pd.DataFrame({"probability": probability * n_rows, "share": n_hits, "n": n_rows})
        sums = sums.groupby(bins).sum().reset_index(drop=True)
        return sums[["probability", "share"]].div(sums["n"], axis=0).assign(n=sums["n"])

    @cached_property
    def _running(self) -> tuple[np.ndarray, ...]:
        """For each entry, its class's hits and rows so far; then the same for all its entries."""
        label = self.histogram.label
        first, last = label.searchsorted(label), label.searchsorted(label, "right")
        sums = [np.append(0, counts.cumsum()) for counts in self.histogram[2:]]
        so_far = [each[1:] - each[first] for each in sums]
        return *so_far, *(each[last] - each[first] for each in sums)

    def _mean(self, terms: np.ndarray, is_defined: np.ndarray) -> float:
        """Add up each class's terms, and average over the classes that have a score."""
        n_classes = len(np.unique(self.histogram.label[is_defined]))
        return float(terms[is_defined].sum() / n_classes) if n_classes else np.nan


class RankingKeeper:
    """Adds up batches of probabilities."""

    def __init__(self, classes: pd.Index, positive: int | None) -> None:
        self._classes, self._positive = classes, positive
        self._n_rows, self._log_loss, self._brier = 0, 0, 0
        self._parts: list[Histogram] = []

    def add(self, actual: np.ndarray, shares: np.ndarray) -> None:
        """`actual` has a code for each row of `shares`, beyond its columns for an unknown class."""
        if len(actual) == 0:
            return
        own = own_shares(actual, shares)
        self._n_rows += len(actual)
        self._log_loss -= _exact_sum(np.log(own.clip(np.finfo(float).eps, 1 - np.finfo(float).eps)))
        self._brier += _exact_sum(squared_errors(actual, shares))
        labels = (
            np.arange(shares.shape[1]) if self._positive is None else np.array([self._positive])
        )
        self._parts.append(_histogram(actual, shares, labels.astype(np.uint16)))
        is_full = sum(len(part.label) for part in self._parts) > 2 * _MOST_LEVELS
        if is_full and len((whole := self._whole()).label) > _MOST_LEVELS:
            whole.probability.round(_DECIMALS, out=whole.probability)
            self._parts = [whole.merged()]

    def ranking(self) -> Ranking | None:
        """The scores so far; None if no row had both a label and probabilities."""
        if not self._n_rows:
            return None
        positive = None if self._positive is None else self._classes.tolist()[self._positive]
        means = self._log_loss / self._n_rows / _STEPS, self._brier / self._n_rows / _STEPS
        return Ranking(positive, *means, self._whole())

    def _whole(self) -> Histogram:
        """Merge the parts into one, letting go of each stage as soon as the next is made."""
        self._parts = [Histogram(*map(np.concatenate, zip(*self._parts, strict=True)))]
        self._parts = [self._parts[0].merged()]
        return self._parts[0]


def _exact_sum(losses: np.ndarray) -> int:
    """In whole steps, so that neither row order nor batches change the last digit."""
    return int(np.rint(losses * _STEPS).astype(np.int64).sum())


def own_shares(actual: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's probability for its own class."""
    is_known = actual < shares.shape[1]
    return shares[np.arange(len(actual)), actual * is_known] * is_known


def squared_errors(actual: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's Brier score, which for two classes counts only one."""
    squares = np.einsum("ij,ij->i", shares, shares) - 2 * own_shares(actual, shares) + 1
    return squares / 2 if shares.shape[1] == 2 else squares


def _histogram(actual: np.ndarray, shares: np.ndarray, labels: np.ndarray) -> Histogram:
    """Count by a plain sort: a share's bits sort as it does, and a last bit marks a hit."""
    keys = shares.T[labels].view(np.int64) << 1 | (actual == labels[:, None])
    keys.sort(axis=1)
    is_new = np.ones(keys.shape, bool)
    np.not_equal(keys[:, 1:], keys[:, :-1], out=is_new[:, 1:])
    starts = np.flatnonzero(is_new)
    distinct, sizes = keys.ravel()[starts], np.diff(starts, append=keys.size)
    probability = (distinct >> 1).view(np.float64)
    return Histogram(labels[starts // len(actual)], probability, sizes * (distinct & 1), sizes)
