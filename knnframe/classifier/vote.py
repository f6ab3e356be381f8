"""The vote. Every prediction, share and tie-break in knnframe comes from here."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from knnframe.classifier import decision
from knnframe.classifier.kernel import Kernel
from knnframe.features import Training
from knnframe.search import TIE, Neighborhoods
from knnframe.settings import Settings

NO_CLASS = -1

_CELLS_AT_ONCE = 1 << 19


class Votes(NamedTuple):
    """The outcome for m queries."""

    winner: np.ndarray  # (m,) class codes
    share: np.ndarray  # (m,) the winner's share of the vote
    tied: np.ndarray  # (m,) whether another class had as large a vote
    own_share: np.ndarray  # (m,) in leave-one-out, the share of the query's own class
    shares: np.ndarray  # (m, classes), or (m, 0) unless asked for

    @classmethod
    def empty(cls, m: int, n_shares: int) -> Votes:
        rest = np.empty(m), np.empty(m, bool), np.empty(m), np.empty((m, n_shares))
        return cls(np.empty(m, np.int32), *rest)


class NeighborWeights(NamedTuple):
    """What each neighbour's vote weighs, before class weights."""

    nearer: np.ndarray  # (m, k) the votes of the rows nearer than the k-th distance, else 0
    is_tied: np.ndarray  # (m, k) which listed rows lie at the k-th distance
    n_tied: np.ndarray  # (m,) how many training rows lie there
    each_tied: np.ndarray  # (m,) the vote of each listed one
    each_extra: np.ndarray  # (m,) the vote of each that did not fit the list


class Tally(NamedTuple):
    """The table in which votes are tallied: a row for each query, and its classes in order.

    Among many classes a row holds only those that have a voter, and then NO_CLASS, at least once.
    """

    classes: np.ndarray  # (m, width), or (width,) if they are all the classes
    shape: tuple[int, int]
    listed: np.ndarray  # each listed neighbour's cell in the flat table
    extra: np.ndarray

    @classmethod
    def of(cls, hoods: Neighborhoods, labels: np.ndarray, n_classes: int, width: int) -> Tally:
        m = len(hoods.kth)
        listed = (labels.take(hoods.rows) + np.arange(0, m * n_classes, n_classes)[:, None]).ravel()
        extra = hoods.extra_query * n_classes + labels.take(hoods.extra_row)
        if width == n_classes:
            return cls(np.arange(width), (m, width), listed, extra)
        distinct, which = np.unique(np.append(listed, extra), return_inverse=True)
        query, voted_for = np.divmod(distinct, n_classes)
        cells = query * width + np.arange(len(query)) - np.searchsorted(query, query)
        classes = np.full((m, width), NO_CLASS)
        classes.ravel()[cells] = voted_for
        return cls(classes, (m, width), *np.split(cells[which], [len(listed)]))

    def total(self, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(cells, weights, self.shape[0] * self.shape[1]).reshape(self.shape)

    def column_of(self, classes: np.ndarray) -> np.ndarray:
        """Where each query's class stands; an empty column if it has no voter."""
        if self.classes.ndim == 1:
            return classes
        found = self.classes == classes[:, None]
        found[:, -1] = True
        return found.argmax(axis=1)

    def class_at(self, columns: np.ndarray) -> np.ndarray:
        return columns if self.classes.ndim == 1 else self.classes[np.arange(len(columns)), columns]

    def by_class(self, table: np.ndarray, n_classes: int) -> np.ndarray:
        """Spread a table out to a column for every class."""
        if self.classes.ndim == 1:
            return table
        spread, (query, column) = np.zeros((len(table), n_classes)), np.nonzero(table)
        spread[query, self.classes[query, column]] = table[query, column]
        return spread


@dataclass(frozen=True, eq=False)
class VoteRule:
    """How neighbours vote."""

    weights: str
    ties: str
    class_sizes: np.ndarray
    class_weights: np.ndarray | None
    is_balanced: bool = False
    positive: int | None = None
    threshold: float | None = None
    kernel: Kernel | None = None

    @classmethod
    def of(
        cls, training: Training, settings: Settings, weights: str, kernel: Kernel | None = None
    ) -> Self:
        class_weights = decision.class_weights(training, settings)
        is_balanced = settings.class_weights == "balanced"
        return cls(
            weights,
            settings.ties,
            training.class_sizes,
            class_weights,
            is_balanced,
            decision.positive_class(training, settings),
            settings.threshold,
            kernel,
        )

    @property
    def prior_share(self) -> float:
        return self.kernel.prior_share if self.kernel else 0.0

    def weigh(self, classes: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """The weights of these classes. Balancing does not count a left-out row of class `own`."""
        assert self.class_weights is not None
        if own is None or not self.is_balanced:
            return self.class_weights[classes]
        return 1.0 / np.maximum(self.class_sizes[classes] - (classes == own), 1)

    def neighbor_weights(self, hoods: Neighborhoods) -> NeighborWeights:
        """Weigh the neighbours. Rows tied at the k-th distance share the votes that are left."""
        is_tied, n_tied = ties_of(hoods)
        n_listed = np.einsum("ij->i", is_tied, dtype=np.int64)
        nearer, each_tied = 1.0 - is_tied, np.ones(len(n_tied))
        if self.kernel:
            votes = self.kernel.votes(np.where(is_tied, hoods.kth[:, None], hoods.distances))
            nearer, each_tied = nearer * votes, votes[:, -1]
        elif self.weights == "distance":
            nearest = np.minimum(hoods.distances.min(axis=1), hoods.kth)
            nearest = np.where(n_listed == is_tied.shape[1], hoods.kth, nearest)
            nearer *= _inverse(hoods.distances, nearest[:, None])
            each_tied = _inverse(hoods.kth, nearest)
        if self.ties == "first":
            return NeighborWeights(nearer, is_tied, n_tied, each_tied, np.zeros(len(n_tied)))
        each_tied = each_tied * n_listed / n_tied
        return NeighborWeights(nearer, is_tied, n_tied, each_tied, each_tied)

    def decide(
        self,
        hoods: Neighborhoods,
        labels: np.ndarray,
        *,
        own: np.ndarray | None = None,
        barred: np.ndarray | None = None,
        with_shares: bool = False,
    ) -> Votes:
        """Count the votes of training rows with these `labels`.

        `own` is the class of each query's left-out row, which that class's size must not count.
        `barred` is a class for each query that may not win; it gives the runner-up.
        """
        if self.threshold is not None and barred is None:
            plain = replace(self, threshold=None).decide(hoods, labels, own=own, with_shares=True)
            cut = self._by_threshold(plain, self.threshold)
            return cut if with_shares else cut._replace(shares=cut.shares[:, :0])
        m, n_classes, width = len(hoods.kth), len(self.class_sizes), self._width(hoods)
        step = max(64, _CELLS_AT_ONCE // width)
        if m > step:
            parts = [
                self.decide(
                    hoods.take(some),
                    labels,
                    own=None if own is None else own[some],
                    barred=None if barred is None else barred[some],
                    with_shares=with_shares,
                )
                for some in np.split(np.arange(m), range(step, m, step))
            ]
            return Votes(*map(np.concatenate, zip(*parts, strict=True)))
        tally = Tally.of(hoods, labels, n_classes, width)
        votes = self._votes(hoods, tally)
        if self.class_weights is not None:
            votes = votes * self.weigh(tally.classes, None if own is None else own[:, None])
        is_plain = self.weights == "uniform" and self.class_weights is None
        # A running sum gives the same bits however many empty columns the batch has.
        total = np.full(m, float(hoods.rows.shape[1])) if is_plain else votes.cumsum(axis=1)[:, -1]
        queries = np.arange(m)
        if barred is not None:
            votes[queries, tally.column_of(barred)] = 0
        elif self.kernel:
            votes = votes + self.prior_share * (total[:, None] * self._priors(own) - votes)
        winner = votes.argmax(axis=1)
        top = votes[queries, winner]
        # More than half of the vote cannot be matched, which settles most queries at once.
        close = np.flatnonzero((top < 0.51 * total) & (top > 0))
        tied = np.zeros(m, bool)
        if len(close):
            leading = votes[close] >= (top[close] * (1 - TIE))[:, None]
            tied[close] = is_level = leading.sum(axis=1) > 1
            if len(level := close[is_level]):
                left_out = None if own is None else own[level]
                some_hoods = hoods if len(level) == m else hoods.take(level)
                winner[level] = self._break_tie(some_hoods, labels, leading[is_level], left_out)
        shares = np.empty((m, 0))
        if with_shares:
            shares = tally.by_class(votes / total[:, None], n_classes)
        own_share = np.zeros(m) if own is None else votes[queries, tally.column_of(own)] / total
        return Votes(tally.class_at(winner), np.minimum(top / total, 1), tied, own_share, shares)

    def _priors(self, own: np.ndarray | None) -> np.ndarray:
        """Each class's share of the training rows, without a left-out row of class `own`."""
        sizes = self.class_sizes
        if own is not None:
            sizes = sizes - (np.arange(len(sizes)) == own[:, None])
        return sizes / sizes.sum(axis=-1, keepdims=True)

    def _by_threshold(self, votes: Votes, threshold: float) -> Votes:
        assert self.positive is not None
        is_positive = votes.shares[:, self.positive] >= threshold * (1 - TIE)
        winner = np.where(is_positive, self.positive, 1 - self.positive)
        share = votes.shares[np.arange(len(winner)), winner]
        return votes._replace(winner=winner, share=share, tied=np.zeros(len(winner), bool))

    def _width(self, hoods: Neighborhoods) -> int:
        """The tally's: all the classes, unless they far outnumber any query's voters."""
        n_classes, width = len(self.class_sizes), hoods.rows.shape[1] + 1
        if self.kernel:
            return n_classes
        if n_classes > 16 + 8 * width:
            width += int(np.bincount(hoods.extra_query).max(initial=0))
        return width if n_classes > 16 + 8 * width else n_classes

    def _votes(self, hoods: Neighborhoods, tally: Tally, far: bool = False) -> np.ndarray:
        """Each class's vote; if `far`, each voter's is multiplied by its distance."""
        has_extras = self.ties == "fair" and len(hoods.extra_query) > 0
        if self.weights == "uniform" and not has_extras and not far:
            return tally.total(tally.listed)
        weights = self.neighbor_weights(hoods)
        # Tied rows are counted first and weighed after, so their order changes no bit.
        n_tied = tally.total(tally.listed, weights.is_tied.ravel())
        if has_extras:
            n_tied += tally.total(tally.extra, hoods.extra_count)
        nearer, each_tied = weights.nearer, weights.each_tied
        if far:
            nearer, each_tied = nearer * hoods.distances, each_tied * hoods.kth
        return tally.total(tally.listed, nearer.ravel()) + n_tied * each_tied[:, None]

    def _break_tie(
        self, hoods: Neighborhoods, labels: np.ndarray, leading: np.ndarray, own: np.ndarray | None
    ) -> np.ndarray:
        """The column with the nearer voters on average, then the larger class, then the first."""
        if self.ties == "first":
            return leading.argmax(axis=1)
        heads = replace(self, weights="uniform", kernel=None)
        tally = Tally.of(hoods, labels, len(self.class_sizes), leading.shape[1])
        reach, n_voters = heads._votes(hoods, tally, far=True), heads._votes(hoods, tally)
        if self.weights == "distance":
            # Where rows lie at 0, they are the only voters.
            reach[hoods.distances.min(axis=1) == 0] = 0
        mean = np.divide(
            reach, n_voters, out=np.full(reach.shape, np.inf), where=leading & (n_voters > 0)
        )
        leading = leading & (mean <= mean.min(axis=1, keepdims=True) * (1 + TIE))
        sizes = np.where(leading, self.class_sizes[tally.classes], -1)
        if own is not None:
            sizes[np.arange(len(own)), tally.column_of(own)] -= 1
        return sizes.argmax(axis=1)


def ties_of(hoods: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
    """Which listed rows lie at the k-th distance, and how many training rows do."""
    is_tied = hoods.distances >= (hoods.kth * (1 - TIE))[:, None]
    n_extra = np.bincount(hoods.extra_query, hoods.extra_count, len(is_tied))
    return is_tied, np.einsum("ij->i", is_tied, dtype=np.int64) + n_extra.astype(np.int64)


def _inverse(distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """1/d in units of the nearest row's vote, which leaves rows at 0 the whole of it."""
    return np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > 0)
