"""The votes on some queries, and what can be asked about them afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnframe.classifier.explaining import Explanation, explain
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.neighbor_list import NeighborList, list_neighbors
from knnframe.classifier.vote import NO_CLASS, VoteRule, Votes
from knnframe.features import Queries
from knnframe.limits import require_memory
from knnframe.search import TIE, Collector, Neighborhoods

#: Called with the number of queries just answered, from any thread.
type Progress = Callable[[int], object]
#: `answer`, or its twin that searches on a cluster.
type Answerer = Callable[..., Answers]

_MOST_NEIGHBORS_KEPT = 1 << 25


@dataclass(frozen=True, eq=False)
class Answers:
    """The votes on some queries, and their neighbours if these were kept."""

    fitted: Fitted
    queries: Queries
    votes: Votes
    kept: Neighborhoods | None

    @cached_property
    def predicted(self) -> np.ndarray:
        """Class codes; NO_CLASS for a query without values or with too small a vote."""
        predicted, least = self.votes.winner, self.fitted.settings.min_vote_share
        if least is not None:
            predicted = np.where(self.votes.share < least * (1 - TIE), NO_CLASS, predicted)
        if not self.queries.is_complete:
            predicted = np.where(self.queries.is_empty, NO_CLASS, predicted)
        return predicted

    @property
    def rule(self) -> VoteRule:
        return self.fitted.rule

    def classifier(self) -> Fitted:
        """What gave these answers, to ask it more."""
        return self.fitted

    def neighbors(self, rows: np.ndarray) -> NeighborList:
        """The neighbours of these queries."""
        training, queries = self.fitted.training, self.queries.take(rows)
        own = self.fitted.own_classes(queries)
        listed = list_neighbors(self._neighborhoods(rows), training.labels, self.rule, own)
        return listed.in_frames(queries, training)

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Each class's share of these queries' votes, counted again from their neighbours."""
        labels, own = self.fitted.training.labels, self.fitted.own_classes(self.queries.take(rows))
        return self.rule.decide(self._neighborhoods(rows), labels, own=own, with_shares=True).shares

    def explanation(self, rows: np.ndarray) -> Explanation:
        """The reasons for these queries."""
        return explain(self.fitted, self.queries.take(rows), self.kept and self.kept.take(rows))

    def has_copy(self) -> np.ndarray:
        """Which queries have an identical training row, other than a left-out one."""
        # Hashing all the rows is spared where the search found none at 0.
        if self.kept and not self.fitted.geometry.is_angular and self.kept.distances.all():
            return np.zeros(len(self.queries), bool)
        return self._find_copies()

    def _neighborhoods(self, rows: np.ndarray) -> Neighborhoods:
        """As kept, or found again where they were too many."""
        return self.kept.take(rows) if self.kept else self._search_again(rows)

    def _search_again(self, rows: np.ndarray) -> Neighborhoods:
        return self.fitted.finder.search(self.queries.take(rows), self.fitted.choice.k)

    def _find_copies(self) -> np.ndarray:
        if self.queries.leave_out is None:
            return self.fitted.training.has_copy_of(self.queries.values)
        return self.fitted.training.is_repeated[self.queries.leave_out]


def answer(
    fitted: Fitted,
    queries: Queries,
    *,
    keep_neighbors: bool = False,
    with_shares: bool = False,
    progress: Progress | None = None,
) -> Answers:
    """Search once, and vote on each batch as it comes."""
    m, k, rule = len(queries), fitted.choice.k, fitted.rule
    n_shares = len(rule.class_sizes) if with_shares else 0
    require_memory(8 * m * n_shares, "The table of probabilities", "Ask for fewer queries.")
    is_everyone = queries.leave_out is not None and m == len(fitted.training)
    if is_everyone and not keep_neighbors and rule.ties == "fair":
        stand_ins = fitted.finder.index.stand_ins(k, fitted.settings.threads)
        if len(stand_ins):
            return _answer_copies_once(fitted, queries, stand_ins, with_shares, progress)
    votes, own = Votes.empty(m, n_shares), fitted.own_classes(queries)
    kept = Collector(m, k) if keep_neighbors and m * k <= _MOST_NEIGHBORS_KEPT else None

    def vote(positions: np.ndarray, found: Neighborhoods) -> None:
        left_out = None if own is None else own[positions]
        batch = rule.decide(found, fitted.training.labels, own=left_out, with_shares=with_shares)
        for whole, part in zip(votes, batch, strict=True):
            if part.size:
                whole[positions] = part
        if kept:
            kept.add(positions, found)
        if progress:
            progress(len(positions))

    fitted.finder.scan(
        queries,
        k,
        vote,
        ordered=bool(kept) or rule.weights != "uniform",
        counts_only=rule.ties == "fair" and rule.class_weights is None,
    )
    return Answers(fitted, queries, votes, kept.whole() if kept else None)


def _answer_copies_once(
    fitted: Fitted,
    queries: Queries,
    stand_ins: np.ndarray,
    with_shares: bool,
    progress: Progress | None,
) -> Answers:
    """In leave-one-out the copies of a row get the same vote, so one is asked for them all."""
    is_asked = stand_ins == np.arange(len(stand_ins))
    asked = queries.take(np.flatnonzero(is_asked))
    votes = answer(fitted, asked, with_shares=with_shares, progress=progress).votes
    if progress:
        progress(len(queries) - len(asked))
    places = (np.cumsum(is_asked) - 1).take(stand_ins)
    return Answers(fitted, queries, Votes(*(part.take(places, axis=0) for part in votes)), None)
