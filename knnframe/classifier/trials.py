"""Try settings on the training rows themselves. One search scores every k."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from knnframe.classifier import folds
from knnframe.classifier.kernel import Kernel
from knnframe.classifier.vote import VoteRule, ties_of
from knnframe.features import SCALES, Geometry, Scaling, Training, learn_scaling
from knnframe.search import Index, Neighborhoods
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


class TrialFold(NamedTuple):
    """Some of the scored rows, with the rows that a scale may learn from and those that vote."""

    places: np.ndarray  # among the scored rows
    learned_from: Training
    voters: Training


class LabelledRows(NamedTuple):
    """Rows from outside the training table."""

    values: np.ndarray
    labels: np.ndarray  # below 0 for a class that training lacks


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
    #: A search for up to this many neighbours is made once, for all the weights that are tried.
    k_kept: int = 0
    _kept: dict[tuple[str, str], list[_Found]] = field(default_factory=dict)
    _scalings: dict[tuple[str, int], Scaling] = field(default_factory=dict)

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
        rows = self.training.sample(len(self.training))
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
        test: LabelledRows | None = None,
    ) -> TrialScores:
        """Search once, and vote with each of these ks: on the scored rows, or else on `test`."""
        batches, kernel = self._found(scale, metric, min(max(ks), self.n_voters)), None
        if weights == "kernel":
            first = list(islice(batches, _GROUP_FOLDS))
            batches, kernel = chain(first, batches), self._learn_kernel(first, max(ks))
        if test:
            batches = self._search_for(test, scale, metric, max(ks))
        shape = len(ks), len(test.labels if test else self.scored)
        wrong, (brier, share, expected) = np.empty(shape, bool), np.zeros((3, *shape))
        for places, own, voters, hoods in batches:
            rule = VoteRule.of(voters, self.settings, weights, kernel)
            left_out, widest = None if self.is_grouped or test else own, np.zeros(0)
            for at in np.argsort(ks)[::-1]:
                votes = rule.decide(
                    hoods.narrow(ks[at]), voters.labels, own=left_out, with_shares=True
                )
                wrong[at, places], share[at, places] = votes.winner != own, votes.share
                errors = votes.shares - (own[:, None] == np.arange(votes.shares.shape[1]))
                brier[at, places] = np.einsum("ij,ij->i", errors, errors)
                if kernel:
                    widest = votes.shares if ks[at] == max(ks) else widest
                    expected[at, places] = -(widest * np.log(votes.shares + 1e-9)).sum(axis=1)
        return TrialScores(wrong, brier, share, expected, kernel)

    def _found(self, scale: str, metric: str, k: int) -> Iterator[_Found]:
        if k > self.k_kept:
            return self._search(scale, metric, k)
        if (scale, metric) not in self._kept:
            k = min(self.k_kept, self.n_voters)
            self._kept[scale, metric] = list(self._search(scale, metric, k))
        return iter(self._kept[scale, metric])

    def _search(self, scale: str, metric: str, k: int) -> Iterator[_Found]:
        training, threads = self.training, self.settings.threads
        whole = TrialFold(np.arange(len(self.scored)), training, training)
        in_folds = self.is_grouped or SCALES[scale].reads_labels
        for places, learned_from, voters in self._folds if in_folds else [whole]:
            geometry = Geometry(training.schema, self._scaling(scale, learned_from), metric)
            index = Index(
                geometry.coordinates(voters.filled, threads), geometry.distance, voters.labels
            )
            for span in self._batches(len(places), k):
                rows = self.scored[places[span]]
                if self.is_grouped:
                    queries = geometry.coordinates(voters.fill(training.values[rows]))
                    hoods = index.search(queries, k, threads=threads)
                else:
                    hoods = index.search(index.rows[rows], k, leave_out=rows, threads=threads)
                yield _Found(places[span], training.labels[rows], voters, hoods)

    def _search_for(self, test: LabelledRows, scale: str, metric: str, k: int) -> Iterator[_Found]:
        training, places = self.training, np.arange(len(test.labels))
        scaling = learn_scaling(scale, training, self.settings.feature_weights)
        geometry = Geometry(training.schema, scaling, metric)
        index = Index(geometry.coordinates(training.filled), geometry.distance, training.labels)
        for span in self._batches(len(places), k):
            queries = geometry.coordinates(training.fill(test.values[span]))
            hoods = index.search(queries, k, threads=self.settings.threads)
            yield _Found(places[span], test.labels[span], training, hoods)

    def _batches(self, n_queries: int, k: int) -> list[slice]:
        return spans(n_queries, _CELLS_AT_ONCE // max(k, len(self.training.class_sizes)))

    def _learn_kernel(self, batches: list[_Found], k: int) -> Kernel:
        batches = [
            each._replace(hoods=each.hoods.narrow(min(k, self.n_voters))) for each in batches
        ]
        distances = np.vstack([np.sort(each.hoods.distances, axis=1) for each in batches])
        agreement = np.vstack([_agreement(each) for each in batches])
        own, n = np.concatenate([each.own for each in batches]), len(self.training)
        return Kernel.learn(distances, agreement, self.training.class_sizes[own] / n, n)

    def _scaling(self, scale: str, learned_from: Training) -> Scaling:
        key = scale, id(learned_from)
        if key not in self._scalings:
            if SCALES[scale].reads_labels and len(learned_from) > _MOST_ROWS_LEARNED:
                learned_from = learned_from.take(learned_from.sample(_MOST_ROWS_LEARNED))
            self._scalings[key] = learn_scaling(scale, learned_from, self.settings.feature_weights)
        return self._scalings[key]

    @cached_property
    def _group_splits(self) -> list[folds.Split]:
        return folds.splits(self.training, _GROUP_FOLDS)

    @cached_property
    def _splits(self) -> list[folds.Split]:
        return self._group_splits if self.is_grouped else folds.halves(self.training)

    @cached_property
    def _folds(self) -> list[TrialFold]:
        found = []
        for learned, held in self._splits:
            if len(places := np.flatnonzero(held[self.scored])):
                learned_from = self.training.take(np.flatnonzero(learned))
                voters = learned_from if self.is_grouped else self.training
                found.append(TrialFold(places, learned_from, voters))
        return found


def _agreement(found: _Found) -> np.ndarray:
    """Which listed neighbours have the row's class; for a tied one, what share of its ties do."""
    hoods, labels = found.hoods, found.voters.labels
    agrees, m = labels.take(hoods.rows) == found.own[:, None], len(found.own)
    is_tied, n_tied = ties_of(hoods)
    extra = hoods.extra_count * (labels.take(hoods.extra_row) == found.own[hoods.extra_query])
    n_agreeing = (agrees & is_tied).sum(axis=1) + np.bincount(hoods.extra_query, extra, m)
    return np.where(is_tied, (n_agreeing / n_tied)[:, None], agrees)
