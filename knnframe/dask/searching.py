"""The neighbours of a block of queries among partitioned rows, and the few rows that then vote."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import futures_of

from knnframe.classifier.explaining import count_rivals
from knnframe.classifier.finder import renumbered
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.vote import NO_CLASS
from knnframe.dask import shards
from knnframe.dask.cluster import current_client, threads_by_worker
from knnframe.dask.tasks import later, mapped, reduced, shared
from knnframe.dask.training import Partitioned
from knnframe.features import Queries
from knnframe.search import Neighborhoods, merge
from knnframe.threads import spans

_NEIGHBORS_A_BLOCK = 1 << 21
_LEAST_BLOCK = 1000


class Sent(NamedTuple):
    """A classifier as tasks use it: sent once, and on one thread."""

    client: object
    model: Delayed  # without its rows, if they are partitioned
    whole: Delayed | None  # with all its rows, if a worker can hold them


_sent: WeakKeyDictionary[Fitted, Sent] = WeakKeyDictionary()


def on_workers(fitted: Fitted) -> Sent:
    sent, training = _sent.get(fitted), fitted.training
    is_there = sent and sent.client is current_client()
    if sent and is_there and not any(each.cancelled() for each in futures_of(sent.model)):
        return sent
    model = shared(portable(fitted))
    whole: Delayed | None = model
    if isinstance(training, Partitioned):
        first, *others = training.shards
        whole = None if others else later(shards.on_shard, model, first).persist()
    _sent[fitted] = Sent(current_client(), model, whole)
    return _sent[fitted]


def portable(fitted: Fitted) -> Fitted:
    training = fitted.training
    rows = training.summary if isinstance(training, Partitioned) else replace(training)
    return Fitted(rows, replace(fitted.settings, threads=1), fitted.choice)


def blocks(n_queries: int, k: int) -> list[slice]:
    """Cut queries into blocks that keep every thread busy and fit a task's memory."""
    a_thread = max(_LEAST_BLOCK, -(-n_queries // sum(threads_by_worker())))
    return spans(n_queries, min(a_thread, _NEIGHBORS_A_BLOCK // k)) or [slice(0, 0)]


def bare(queries: Queries, block: slice) -> Delayed:
    """Send a block of queries to the cluster, without the frame that they came from."""
    some = queries.take(np.arange(len(queries))[block])
    return shared(replace(some, frame=pd.DataFrame(), id_column=None))


def nearest(fitted: Fitted, queries: Delayed, *, by_row: bool = False) -> Delayed:
    """Search every shard, and merge. Rows are called by their positions in the table."""
    model = on_workers(fitted).model
    found = mapped(shards.search, _rows(fitted).shards, model, queries, by_row=by_row)
    return reduced(merge, found, k=fitted.choice.k)


def voters(fitted: Fitted, found: Delayed, columns: Sequence[Hashable] | None = None) -> Delayed:
    """Fetch the rows that were `found`: their labels and, if given, their ids and these columns.

    The result is a classifier that has only those rows, and the neighbourhoods among them.
    """
    training, positions = _rows(fitted), later(_positions, found, [])
    labels = mapped(lambda shard, at: shard.at(at).rows["label"], training.shards, positions)
    names = [*(columns or ()), training.schema.id]
    names = [name for name in dict.fromkeys(names) if name is not None]
    frame = [] if columns is None else [training.table.rows(positions, names)]
    return later(_among_voters, on_workers(fitted).model, found, labels, *frame)


def _among_voters(
    fitted: Fitted, found: Neighborhoods, labels: list[pd.Series], frame: pd.DataFrame | None = None
) -> tuple[Fitted, Neighborhoods]:
    by_position = pd.concat(labels)
    training = replace(
        fitted.training,
        frame=fitted.training.frame if frame is None else frame,
        subset=None,
        labels=by_position.to_numpy(),
        excerpted=by_position.index.to_numpy(),
    )
    return replace(fitted, training=training), renumbered(found, by_position.index.searchsorted)


def explaining_rows(fitted: Fitted, queries: Delayed) -> Delayed:
    """A classifier that has only the rows that decide and explain these queries."""
    model, training = on_workers(fitted).model, _rows(fitted)
    found, k = nearest(fitted, queries, by_row=True), count_rivals(fitted)
    winner = later(_unanimous_winner, voters(fitted, found))
    rivals = mapped(shards.rivals, training.shards, model, queries, winner, k=k)
    rows = training.rows_at(later(_positions, found, rivals if k else []))
    return later(shards.on_shard, model, rows)


def _rows(fitted: Fitted) -> Partitioned:
    assert isinstance(fitted.training, Partitioned)
    return fitted.training


def _positions(found: Neighborhoods, others: list[np.ndarray]) -> np.ndarray:
    return np.sort(pd.unique(np.concatenate([found.rows.ravel(), found.extra_row, *others])))


def _unanimous_winner(voted: tuple[Fitted, Neighborhoods]) -> np.ndarray:
    """The winner of each query whose vote leaves no runner-up; NO_CLASS for the others."""
    fitted, found = voted
    winner = fitted.rule.decide(found, fitted.training.labels).winner
    others = fitted.rule.decide(found, fitted.training.labels, barred=winner)
    return np.where(others.share > 0, NO_CLASS, winner)
