"""Try settings on the training rows themselves. One search scores every k."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from knnframe.classifier import folds
from knnframe.classifier.finder import Finder
from knnframe.classifier.kernel import Kernel
from knnframe.classifier.vote import VoteRule, ties_of
from knnframe.features import SCALES, Geometry, Queries, Scaling, Training, learn_scaling
from knnframe.search import Neighborhoods
from knnframe.settings import Settings
from knnframe.threads import spans

_GROUP_FOLDS = 5
_MOST_ROWS_LEARNED = 6000
_CELLS_AT_ONCE = 1 << 20


class TrialScores(NamedTuple):
    """How each k did on each scored row, (ks, rows)."""

    wrong: np.ndarray
    brier: np.ndarray  # the squared error of the vote shares, which moves more smoothly
    share: np.ndarray  # the winner's
    #: Under a kernel, the log loss to expect if the largest k's probabilities are the true ones.
    expected_loss: np.ndarray
    kernel: Kernel | None  # as it was learned, for kernel weights


@dataclass(frozen=True, eq=False)
class TrialFold:
    """Some rows to score, and the rows that vote on them."""

    places: np.ndarray  # among all the scored rows
    queries: Queries
    labels: np.ndarray  # below 0 for a class that the voters lack
    voters: Training
    learned_from: Training  # by a scale that reads the labels
    scalings: dict[str, Scaling] = field(default_factory=dict)

    def finder(self, scale: str, metric: str, settings: Settings) -> Finder:
        if scale not in self.scalings:
            rows = self.learned_from if SCALES[scale].reads_labels else self.voters
            self.scalings[scale] = learn_scaling(scale, rows, settings.feature_weights)
        geometry = Geometry(self.voters.schema, self.scalings[scale], metric)
        return Finder(self.voters, geometry, self.voters.labels, settings.threads)


class _Found(NamedTuple):
    """The neighbours of some scored rows."""

    places: np.ndarray
    own: np.ndarray  # the rows' classes
    voters: Training
    hoods: Neighborhoods


@dataclass(frozen=True, eq=False)
class Trials:
    """Scores rows by leave-one-out or, with groups or times, by the votes of other folds.

    A scale that looks at the labels is never scored on a row that it learned from.
    """

    training: Training
    settings: Settings
    most_scored: int
    #: Under such a scale, a search for up to this many neighbours serves all the weights tried.
    k_kept: int = 0
    _kept: dict[tuple[str, str], list[_Found]] = field(default_factory=dict)

    @cached_property
    def is_grouped(self) -> bool:
        return not folds.are_independent(self.training) and bool(self._group_splits)

    @property
    def method(self) -> str:
        if not self.is_grouped:
            return "leave-one-out"
        return "grouped cross-validation" if self.training.times is None else "earlier periods"

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that are scored, in an order that rests on their content."""
        rows = self._order
        if not self.is_grouped and len(rows) <= self.most_scored:
            return rows
        # The fewer folds these rows are in, the less often a scale has to be learned.
        held = [rows[each.held[rows]] for each in reversed(self._splits)]
        return np.concatenate(held)[: self.most_scored]

    @cached_property
    def n_voters(self) -> int:
        """The largest k that can be tried."""
        if self.is_grouped:
            return min(len(each.voters) for each in self._folds)
        return len(self.training) - 1

    def score(
        self,
        scale: str,
        metric: str,
        weights: str,
        ks: Sequence[int],
        test: TrialFold | None = None,
    ) -> TrialScores:
        """Search once, and vote with each of these ks: on the scored rows, or else on `test`."""
        batches, kernel = self._found(scale, metric, min(max(ks), self.n_voters)), None
        if weights == "kernel":
            first = list(islice(batches, _GROUP_FOLDS))
            batches, kernel = chain(first, batches), self._learn_kernel(first)
        if test:
            batches = self._search([test], scale, metric, max(ks))
        shape = len(ks), len(test.labels if test else self.scored)
        wrong, (brier, share, expected) = np.empty(shape, bool), np.zeros((3, *shape))
        for places, own, voters, hoods in batches:
            rule = VoteRule.of(voters, self.settings, weights, kernel)
            left_out, widest = None if self.is_grouped or test else own, np.zeros(0)
            for at in np.argsort(ks)[::-1]:
                hoods = hoods.narrow(ks[at])
                votes = rule.decide(hoods, voters.labels, own=left_out, with_shares=True)
                wrong[at, places], share[at, places] = votes.winner != own, votes.share
                errors = votes.shares - (own[:, None] == np.arange(votes.shares.shape[1]))
                brier[at, places] = np.einsum("ij,ij->i", errors, errors)
                if kernel:
                    widest = votes.shares if ks[at] == max(ks) else widest
                    expected[at, places] = -(widest * np.log(votes.shares + 1e-9)).sum(axis=1)
        return TrialScores(wrong, brier, share, expected, kernel)

    def _found(self, scale: str, metric: str, k: int) -> Iterator[_Found]:
        if not SCALES[scale].reads_labels:
            return self._search(self._folds if self.is_grouped else [self._whole], scale, metric, k)
        if k > self.k_kept:
            return self._search(self._folds, scale, metric, k)
        if (scale, metric) not in self._kept:
            widest = min(self.k_kept, self.n_voters)
            self._kept[scale, metric] = list(self._search(self._folds, scale, metric, widest))
        return (each._replace(hoods=each.hoods.narrow(k)) for each in self._kept[scale, metric])

    def _search(self, among: list[TrialFold], scale: str, metric: str, k: int) -> Iterator[_Found]:
        for fold in among:
            finder = fold.finder(scale, metric, self.settings)
            size = _CELLS_AT_ONCE // max(k, len(self.training.class_sizes))
            for span in spans(len(fold.places), size):
                hoods = finder.search(fold.queries.take(np.arange(span.start, span.stop)), k)
                yield _Found(fold.places[span], fold.labels[span], fold.voters, hoods)

    def _learn_kernel(self, batches: list[_Found]) -> Kernel:
        distances = np.vstack([np.sort(each.hoods.distances, axis=1) for each in batches])
        agreement = np.vstack([_agreement(each) for each in batches])
        own, n = np.concatenate([each.own for each in batches]), len(self.training)
        return Kernel.learn(distances, agreement, self.training.class_sizes[own] / n, n)

    @cached_property
    def _order(self) -> np.ndarray:
        return self.training.sample(len(self.training))

    @cached_property
    def _group_splits(self) -> list[folds.Split]:
        return folds.splits(self.training, _GROUP_FOLDS)

    @cached_property
    def _splits(self) -> list[folds.Split]:
        return self._group_splits if self.is_grouped else folds.halves(self.training)

    @cached_property
    def _whole(self) -> TrialFold:
        """All the scored rows, for a scale that reads no labels."""
        return self._fold(np.arange(len(self.scored)), self.training, self.training)

    @cached_property
    def _folds(self) -> list[TrialFold]:
        found, training, rows = [], self.training, self._order
        for learned, held in self._splits:
            if len(places := np.flatnonzero(held[self.scored])):
                voters = training.take(np.flatnonzero(learned)) if self.is_grouped else training
                learned_from = training.take(rows[learned[rows]][:_MOST_ROWS_LEARNED])
                found.append(self._fold(places, voters, learned_from))
        return found

    def _fold(self, places: np.ndarray, voters: Training, learned_from: Training) -> TrialFold:
        rows = self.scored[places]
        queries = Queries.from_training(self.training, rows)
        queries = queries if self.is_grouped else replace(queries, leave_out=rows)
        return TrialFold(places, queries, self.training.labels[rows], voters, learned_from)


def _agreement(found: _Found) -> np.ndarray:
    """Which listed neighbours have the row's class; for a tied one, what share of its ties do."""
    hoods, labels = found.hoods, found.voters.labels
    agrees, m = labels.take(hoods.rows) == found.own[:, None], len(found.own)
    is_tied, n_tied = ties_of(hoods)
    extra = hoods.extra_count * (labels.take(hoods.extra_row) == found.own[hoods.extra_query])
    n_agreeing = (agrees & is_tied).sum(axis=1) + np.bincount(hoods.extra_query, extra, m)
    return np.where(is_tied, (n_agreeing / n_tied)[:, None], agrees)
