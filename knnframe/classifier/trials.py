"""Try settings on the training rows themselves. One search scores every k."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnframe.classifier import folds
from knnframe.classifier.vote import VoteRule
from knnframe.features import SCALES, Geometry, Scaling, Training, learn_scaling
from knnframe.features.supervised import LEARNING_ROWS
from knnframe.search import Index
from knnframe.settings import Settings

_HALVES, _GROUP_FOLDS = 2, 5
#: With this many rows beyond the final scale's sample, they alone are scored.
_ENOUGH_UNSEEN = 2000
_CELLS_AT_ONCE = 1 << 20


class TrialScores(NamedTuple):
    """How each k did on each scored row, (ks, rows)."""

    wrong: np.ndarray
    brier: np.ndarray  # the squared error of the vote shares, which moves more smoothly
    share: np.ndarray  # the winner's


class TrialFold(NamedTuple):
    """Some of the scored rows, with the rows that a scale may learn from and those that vote."""

    places: np.ndarray  # among the scored rows
    learned_from: Training
    voters: Training


@dataclass(frozen=True, eq=False)
class Trials:
    """TrialScores rows by leave-one-out or, where there are groups, by the votes of other groups.

    A scale that looks at the labels is never scored on a row that it learned from.
    """

    training: Training
    settings: Settings
    most_scored: int
    _scalings: dict[tuple[str, int], Scaling] = field(default_factory=dict)

    @cached_property
    def is_grouped(self) -> bool:
        return not folds.are_independent(self.training) and bool(self._splits)

    @property
    def method(self) -> str:
        if not self.is_grouped:
            return "leave-one-out"
        return "grouped cross-validation" if self.training.times is None else "earlier periods"

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that are scored, in an order that rests on their content."""
        if self._scores_unseen_rows:
            return self.training.sample(LEARNING_ROWS + self.most_scored)[LEARNING_ROWS:]
        rows = self.training.sample(self.most_scored)
        return (
            rows[np.any([each.held[rows] for each in self._splits], axis=0)]
            if self.is_grouped
            else rows
        )

    @cached_property
    def _splits(self) -> list[folds.Split]:
        return folds.splits(self.training, _GROUP_FOLDS)

    @cached_property
    def n_voters(self) -> int:
        """The largest k that can be tried."""
        if self.is_grouped:
            return min(len(each.voters) for each in self._folds)
        return len(self.training) - 1

    def score(self, scale: str, metric: str, weights: str, ks: Sequence[int]) -> TrialScores:
        """Search once, and vote with each of these ks."""
        shape = len(ks), len(self.scored)
        scores = TrialScores(np.empty(shape, bool), np.empty(shape), np.empty(shape))
        in_folds = self.is_grouped or (SCALES[scale].reads_labels and not self._scores_unseen_rows)
        whole = TrialFold(np.arange(shape[1]), self.training, self.training)
        for each in self._folds if in_folds else [whole]:
            geometry = Geometry(
                self.training.schema, self._scaling(scale, each.learned_from), metric
            )
            self._score_fold(
                each, geometry, VoteRule.of(each.voters, self.settings, weights), ks, scores
            )
        return scores

    def _scaling(self, scale: str, learned_from: Training) -> Scaling:
        key = scale, id(learned_from)
        if key not in self._scalings:
            self._scalings[key] = learn_scaling(scale, learned_from, self.settings.feature_weights)
        return self._scalings[key]

    @property
    def _scores_unseen_rows(self) -> bool:
        n_unseen = len(self.training) - LEARNING_ROWS
        return not self.is_grouped and n_unseen >= max(self.most_scored, _ENOUGH_UNSEEN)

    @cached_property
    def _folds(self) -> list[TrialFold]:
        training, rounds = self.training, []
        by_row = replace(training, groups=None, times=None, finds_copies=False)
        for learned, held in self._splits if self.is_grouped else folds.splits(by_row, _HALVES):
            learned_from = training.take(np.flatnonzero(learned))
            voters = learned_from if self.is_grouped else training
            rounds.append(TrialFold(np.flatnonzero(held[self.scored]), learned_from, voters))
        return [each for each in rounds if len(each.places)]

    def _score_fold(
        self,
        fold: TrialFold,
        geometry: Geometry,
        rule: VoteRule,
        ks: Sequence[int],
        scores: TrialScores,
    ) -> None:
        voters, rows = fold.voters, self.scored[fold.places]
        actual = self.training.labels[rows]
        index = Index(geometry.coordinates(voters.filled), geometry.distance, voters.labels)
        leave_out = None if self.is_grouped else rows
        if self.is_grouped:
            queries = geometry.coordinates(voters.fill(self.training.values[rows]))
        else:
            queries = index.rows[rows]
        step = max(_CELLS_AT_ONCE // max(*ks, len(rule.class_sizes)), 1)
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            hoods = index.search(
                queries[some],
                max(ks),
                leave_out=None if leave_out is None else leave_out[some],
                threads=self.settings.threads,
            )
            places, own = fold.places[some], actual[some]
            for at, k in enumerate(ks):
                votes = rule.decide(
                    hoods.narrow(k),
                    voters.labels,
                    own=None if self.is_grouped else own,
                    with_shares=True,
                )
                shares = votes.shares
                scores.wrong[at, places] = votes.winner != own
                scores.share[at, places] = votes.share
                own_share = shares[np.arange(len(own)), own]
                scores.brier[at, places] = np.einsum("ij,ij->i", shares, shares) - 2 * own_share + 1
