"""Classifiers whose search runs on the cluster, and the gathered rows that then vote."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import futures_of

from knnframe.classifier.explaining import Explanation, explain, outsiders_at_hand
from knnframe.classifier.fitted import NO_CLASS, Answers, Asked, Fitted, Progress
from knnframe.classifier.vote import Verdicts
from knnframe.dask import shards
from knnframe.dask.cluster import current_client, threads_by_worker
from knnframe.dask.heap import reusing_memory
from knnframe.dask.tasks import compute, later, reduced, shared
from knnframe.dask.training import Excerpt, Partitioned
from knnframe.features import Queries
from knnframe.search import Index, Neighborhoods
from knnframe.search.neighborhoods import stack
from knnframe.search.workers import spans

_NEIGHBORS_A_BLOCK = 1 << 21
_LEAST_BLOCK = 1000

_on_workers: WeakKeyDictionary[Fitted, tuple[object, Delayed]] = WeakKeyDictionary()


def on_workers(fitted: Fitted) -> Delayed:
    """The classifier as tasks use it: sent once, on one thread, and without partitioned rows."""
    client, sent = _on_workers.get(fitted, (None, None))
    is_sent = sent is not None and client is current_client()
    if sent is None or not is_sent or any(each.cancelled() for each in futures_of(sent)):
        sent = shared(portable(fitted))
        _on_workers[fitted] = current_client(), sent
    return sent


def portable(fitted: Fitted) -> Fitted:
    training = fitted.training
    rows = training.summary if isinstance(training, Partitioned) else replace(training)
    return Fitted(rows, replace(fitted.settings, threads=1), fitted.choice)


def blocks(n_queries: int, k: int) -> list[slice]:
    """Cut queries into blocks that keep every thread busy and fit a task's memory."""
    a_thread = max(_LEAST_BLOCK, -(-n_queries // sum(threads_by_worker())))
    return spans(n_queries, min(a_thread, _NEIGHBORS_A_BLOCK // k)) or [slice(0, 0)]


def bare(asked: Asked, block: slice) -> Delayed:
    """Send a block of queries to the cluster, without the frame that they came from."""
    queries, leave_out = asked
    values = queries.values[block]
    sent = Queries(pd.DataFrame(), np.arange(len(values)), values, queries.is_complete, None)
    return later(Asked, shared(sent), leave_out=None if leave_out is None else leave_out[block])


@dataclass(frozen=True, eq=False)
class Replicated(Fitted):
    """Each worker holds all the training rows, and answers blocks of the queries."""

    def answer(
        self,
        asked: Asked,
        *,
        keep_neighbors: bool = False,
        with_shares: bool = False,
        progress: Progress | None = None,
    ) -> Answers:
        cuts, model = blocks(len(asked.queries), self.choice.k), on_workers(self)
        options = {"keep_neighbors": keep_neighbors, "with_shares": with_shares}
        parts = compute([later(_answer, model, bare(asked, cut), options=options) for cut in cuts])
        verdicts = Verdicts(*map(np.concatenate, zip(*(part[0] for part in parts), strict=True)))
        found = [part[1] for part in parts]
        if progress:
            progress(len(asked.queries))
        return Answers(self, asked, verdicts, stack(found) if all(found) else None)


@reusing_memory()
def _answer(
    fitted: Fitted, asked: Asked, options: dict[str, bool]
) -> tuple[Verdicts, Neighborhoods | None]:
    answers = fitted.answer(asked, **options)  # type: ignore[arg-type]
    return answers.verdicts, answers.kept


@dataclass(frozen=True, eq=False)
class Sharded(Fitted):
    """Each worker holds some of the training rows, and searches them for all the queries."""

    training: Partitioned
    name: str = field(default_factory=lambda: uuid4().hex)

    @cached_property
    def whole(self) -> Delayed | None:
        """A plain classifier for each worker to copy, if the rows are few enough for one shard."""
        first, *others = self.training.shards
        return None if others else later(shards.on_shard, on_workers(self), first).persist()

    def nearest(self, asked: Delayed, *, by_row: bool = False) -> Delayed:
        """Search every shard, and merge."""
        model = on_workers(self)
        points = later(_place, model, asked)
        found = [
            later(shards.search, shard, model, points, name=self.name, by_row=by_row)
            for shard in self.training.shards
        ]
        return reduced(shards.merged, found, k=self.choice.k)

    def voters(self, hoods: Sequence[Delayed], columns: Sequence[Hashable] = ()) -> Delayed:
        """Fetch the ids and these columns of the rows that the neighbourhoods name."""
        schema = self.training.schema
        numbers = later(_numbers, list(hoods), [], n_classes=len(schema.classes))
        columns = [*columns, *([] if schema.id is None else [schema.id])]
        return later(Voters, numbers, self.training.table.rows(numbers, columns))

    def witnesses(self, asked: Delayed) -> Delayed:
        """A plain classifier on the few rows that decide and explain these queries."""
        model, schema = on_workers(self), self.training.schema
        hoods = self.nearest(asked, by_row=True)
        inputs = later(_place, model, asked), later(_unanimous, model, asked, hoods)
        k = outsiders_at_hand(self, Asked(Queries.from_training(self.training)))
        others = [
            later(shards.outsiders, shard, model, *inputs, name=self.name, k=k)
            for shard in (self.training.shards if k else ())
        ]
        numbers = later(_numbers, [hoods], others, n_classes=len(schema.classes))
        frame = self.training.table.rows(numbers, [schema.label, *schema.names])
        return later(_on_rows, model, frame)

    def answer(
        self,
        asked: Asked,
        *,
        keep_neighbors: bool = False,
        with_shares: bool = False,
        progress: Progress | None = None,
    ) -> Answers:
        cuts = blocks(len(asked.queries), self.choice.k)
        found = [self.nearest(bare(asked, cut)) for cut in cuts]
        voters, *parts = compute([self.voters(found), *found])
        if progress:
            progress(len(asked.queries))
        return gathered(self, asked, stack(parts), voters).answer(asked, with_shares=with_shares)


def _place(fitted: Fitted, asked: Asked) -> np.ndarray:
    return fitted.place(asked.queries)


def _named(hoods: Neighborhoods, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The position and the class of each row that is named, the listed ones first."""
    return np.divmod(np.append(hoods.rows, hoods.extra_row), n_classes)


def _numbers(found: list[Neighborhoods], others: list[np.ndarray], n_classes: int) -> np.ndarray:
    named = np.concatenate([*(_named(hoods, n_classes)[0] for hoods in found), *others])
    return np.sort(pd.unique(named))


def _unanimous(fitted: Fitted, asked: Asked, hoods: Neighborhoods) -> np.ndarray:
    """The winner of each query whose vote leaves no runner-up; NO_CLASS for the others."""
    verdicts = gathered(fitted, asked, hoods).answer(asked, with_shares=True).verdicts
    return np.where(np.count_nonzero(verdicts.shares, axis=1) == 1, verdicts.winner, NO_CLASS)


def _on_rows(fitted: Fitted, frame: pd.DataFrame) -> Fitted:
    schema = fitted.training.schema
    training = replace(
        fitted.training,
        frame=frame,
        subset=None,
        values=schema.encode(frame, threads=1).values,
        labels=schema.classes.codes(frame[schema.label]),
    )
    return replace(fitted, training=training)


@dataclass(frozen=True, eq=False)
class Voters:
    """Rows of the user's table, and their ascending positions in it."""

    numbers: np.ndarray
    frame: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Gathered(Fitted):
    """Knows the neighbours of some queries, and of the training rows only those."""

    positions: np.ndarray  # of the queries in their frame, ascending
    hoods: Neighborhoods
    source: Fitted

    def search(self, asked: Asked, index: Index | None = None) -> Neighborhoods:
        if len(asked.queries) == len(self.positions):
            return self.hoods
        return self.hoods.take(np.searchsorted(self.positions, asked.queries.positions))

    def answer(
        self,
        asked: Asked,
        *,
        keep_neighbors: bool = False,
        with_shares: bool = False,
        progress: Progress | None = None,
    ) -> Answers:
        hoods, labels = self.search(asked), self.training.labels
        verdicts = self.rule.decide(hoods, labels, with_shares=with_shares)
        return Answers(self, asked, verdicts, hoods)


def gathered(
    fitted: Fitted, asked: Asked, hoods: Neighborhoods, voters: Voters | None = None
) -> Gathered:
    """Make each neighbour a training row. Without `voters` the rows have only their labels."""
    training = fitted.training
    if isinstance(training, Partitioned):
        training = replace(training.summary, whole=training)
    assert isinstance(training, Excerpt)
    numbers, labels = _named(hoods, len(training.schema.classes))
    training = replace(training, labels=labels)
    if voters is not None:
        positions = pd.Index(voters.numbers).get_indexer(numbers)
        training = replace(training, frame=voters.frame, numbers=voters.numbers, subset=positions)
    listed, extra = np.split(np.arange(len(labels)), [hoods.rows.size])
    hoods = hoods._replace(rows=listed.reshape(hoods.rows.shape), extra_row=extra)
    return Gathered(
        training, fitted.settings, fitted.choice, asked.queries.positions, hoods, fitted
    )


@explain.register
def _explain_gathered(fitted: Gathered, asked: Asked, _: object = None) -> Explanation:
    assert isinstance(fitted.source, Sharded)
    local = fitted.source.witnesses(bare(asked, slice(None))).compute()
    return explain(local, asked)
