"""A fitted classifier on arrays: the training rows, where they stand, and how they vote."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from knnframe.classifier.choosing import Choice, choose
from knnframe.classifier.vote import NO_CLASS, Rule, Verdicts
from knnframe.features import Geometry, Queries, Training
from knnframe.limits import require_memory
from knnframe.search import TIE, Index, Neighborhoods
from knnframe.search.index import Visit
from knnframe.search.neighborhoods import Collector
from knnframe.settings import Settings

#: Called with the number of queries just answered, from any thread.
Progress = Callable[[int], object]

_MOST_NEIGHBORS_KEPT = 1 << 25


class Asked(NamedTuple):
    """Queries and, in leave-one-out, the training row that each must ignore."""

    queries: Queries
    leave_out: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Asked:
        return Asked(
            self.queries.take(rows), None if self.leave_out is None else self.leave_out[rows]
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that `Model` knows. Evaluation makes one for each fold."""

    training: Training
    settings: Settings
    choice: Choice

    @classmethod
    def of(cls, training: Training, settings: Settings) -> Self:
        """Make every automatic choice from these rows."""
        return cls(training, settings, choose(training, settings, len(training)))

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.training.schema, self.choice.scaling, self.choice.metric)

    @cached_property
    def rule(self) -> Rule:
        return Rule.of(self.training, self.settings, self.choice.weights)

    @cached_property
    def index(self) -> Index:
        rows = self.geometry.coordinates(self.training.filled)
        return Index(rows, self.geometry.distance, self.training.labels)

    @cached_property
    def index_by_row(self) -> Index:
        """An index that lists tied rows one by one."""
        return Index(
            self.index.rows, self.index.distance, np.arange(len(self.training), dtype="i4")
        )

    def filled(self, queries: Queries) -> np.ndarray:
        return queries.values if queries.is_complete else self.training.fill(queries.values)

    def place(self, queries: Queries) -> np.ndarray:
        """The queries' coordinates."""
        if queries.values is self.training.values:
            return self.index.rows
        return self.geometry.coordinates(self.filled(queries))

    def has_copy(self, asked: Asked) -> np.ndarray:
        """Which queries have an identical training row, other than a left-out one."""
        if asked.leave_out is None:
            return self.training.has_copy_of(asked.queries.values)
        return self.training.is_repeated[asked.leave_out]

    def search(self, asked: Asked, index: Index | None = None) -> Neighborhoods:
        return (index or self.index).search(
            self.place(asked.queries),
            self.choice.k,
            leave_out=asked.leave_out,
            threads=self.settings.threads,
        )

    def scan(self, asked: Asked, k: int, visit: Visit, **options: Any) -> None:
        """`Index.scan`, for these queries."""
        points, threads = self.place(asked.queries), self.settings.threads
        self.index.scan(points, k, visit, leave_out=asked.leave_out, threads=threads, **options)

    def answer(
        self,
        asked: Asked,
        *,
        keep_neighbors: bool = False,
        with_shares: bool = False,
        progress: Progress | None = None,
    ) -> Answers:
        """Search once, and vote on each batch as it comes."""
        m, labels = len(asked.queries), self.training.labels
        n_shares = len(self.rule.class_sizes) if with_shares else 0
        require_memory(8 * m * n_shares, "The table of probabilities", "Ask for fewer queries.")
        is_everyone = asked.leave_out is not None and m == len(labels)
        if is_everyone and not keep_neighbors and self.rule.ties == "fair":
            stand_ins = self.index.stand_ins(self.choice.k, self.settings.threads)
            if len(stand_ins):
                return self._answer_through(stand_ins, asked, with_shares, progress)
        verdicts = Verdicts(
            np.empty(m, np.int32),
            np.empty(m),
            np.empty(m, bool),
            np.empty(m),
            np.empty((m, n_shares)),
        )
        keep_neighbors = keep_neighbors and m * self.choice.k <= _MOST_NEIGHBORS_KEPT
        kept = Collector(m, self.choice.k) if keep_neighbors else None

        def vote(positions: np.ndarray, hoods: Neighborhoods) -> None:
            own = None if asked.leave_out is None else labels[asked.leave_out[positions]]
            batch = self.rule.decide(hoods, labels, own=own, with_shares=with_shares)
            for whole, part in zip(verdicts, batch, strict=True):
                if part.size:
                    whole[positions] = part
            if kept:
                kept.add(positions, hoods)
            if progress:
                progress(len(positions))

        self.scan(
            asked,
            self.choice.k,
            vote,
            ordered=keep_neighbors or self.choice.weights == "distance",
            counts_only=self.rule.ties == "fair" and self.rule.class_weights is None,
        )
        return Answers(self, asked, verdicts, kept.whole() if kept else None)

    def _answer_through(
        self, stand_ins: np.ndarray, asked: Asked, with_shares: bool, progress: Progress | None
    ) -> Answers:
        """In leave-one-out the copies of a row get the same vote, so one is asked for them all."""
        is_asked = stand_ins == np.arange(len(stand_ins))
        some = asked.take(np.flatnonzero(is_asked))
        verdicts = self.answer(some, with_shares=with_shares, progress=progress).verdicts
        if progress:
            progress(len(stand_ins) - len(some.queries))
        places = (np.cumsum(is_asked) - 1).take(stand_ins)
        return Answers(self, asked, Verdicts(*(part.take(places, axis=0) for part in verdicts)))


@dataclass(frozen=True, eq=False)
class Answers:
    """The verdicts on some queries, and their neighbours if these were kept."""

    fitted: Fitted
    asked: Asked
    verdicts: Verdicts
    kept: Neighborhoods | None = None

    @cached_property
    def predicted(self) -> np.ndarray:
        """Class codes; NO_CLASS for a query without values or with too small a vote."""
        predicted, least = self.verdicts.winner, self.fitted.settings.min_vote_share
        if least is not None:
            predicted = np.where(self.verdicts.share < least * (1 - TIE), NO_CLASS, predicted)
        if not self.asked.queries.is_complete:
            predicted = np.where(self.asked.queries.is_empty, NO_CLASS, predicted)
        return predicted

    def neighborhoods(self, rows: np.ndarray) -> Neighborhoods:
        """The neighbours of these queries: as kept, or found again where they were too many."""
        return self.kept.take(rows) if self.kept else self.fitted.search(self.asked.take(rows))

    def has_copy(self) -> np.ndarray:
        """Which queries have an identical training row, other than a left-out one."""
        # Hashing all the rows is spared where the search found none at 0.
        if self.kept and self.fitted.choice.metric != "cosine" and self.kept.distances.all():
            return np.zeros(len(self.asked.queries), bool)
        return self.fitted.has_copy(self.asked)
