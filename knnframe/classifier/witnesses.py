"""The neighbours as flat lists of voters, from which tables and explanations are made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knnframe.classifier.fitted import NO_CLASS, Asked, Fitted
from knnframe.search import Neighborhoods


class Witnesses(NamedTuple):
    """An entry for each query and neighbour: by query, then nearest first."""

    query: np.ndarray
    rank: np.ndarray  # from 1
    row: np.ndarray
    label: np.ndarray
    distance: np.ndarray
    vote: np.ndarray  # the entry's share of its query's whole vote
    n_tied: np.ndarray

    def take(self, which: np.ndarray) -> Witnesses:
        return Witnesses(*(field[which] for field in self))


def in_query_order(parts: Sequence[Witnesses]) -> Witnesses:
    """Join lists, each in query order, keeping the order of each query's entries."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([part.query for part in parts]), kind="stable")
    return Witnesses(*(np.concatenate(fields).take(order) for fields in zip(*parts, strict=True)))


def witnesses_of(
    fitted: Fitted,
    hoods: Neighborhoods,
    leave_out: np.ndarray | None = None,
    *,
    with_extras: bool = False,
) -> Witnesses:
    """List k rows a query and, if asked, the tied rows beyond them, as the search lumped them."""
    m, k = hoods.rows.shape
    labels, ballots = fitted.training.labels, fitted.rule.ballots(hoods)
    listed_labels, extra_labels = labels.take(hoods.rows), labels.take(hoods.extra_row)
    votes = np.where(ballots.is_tied, ballots.each_tied[:, None], ballots.nearer)
    extra_votes = ballots.each_extra[hoods.extra_query] * hoods.extra_count
    total = np.full(m, float(k))
    if (weights := fitted.rule.class_weights) is not None:
        own = np.full(m, NO_CLASS) if leave_out is None else labels[leave_out]
        votes = votes * fitted.rule.weigh(listed_labels, own[:, None])
        extra_votes = extra_votes * fitted.rule.weigh(extra_labels, own[hoods.extra_query])
    if weights is not None or fitted.rule.weights != "uniform":
        total = votes.sum(axis=1) + np.bincount(hoods.extra_query, extra_votes, m)
    listed = Witnesses(
        np.repeat(np.arange(m), k),
        np.tile(np.arange(1, k + 1), m),
        hoods.rows.ravel(),
        listed_labels.ravel(),
        # Tied rows stand in training order, so they all show the one distance that they count as.
        np.where(ballots.is_tied, hoods.kth[:, None], hoods.distances).ravel(),
        (votes / total[:, None]).ravel(),
        np.where(ballots.is_tied, ballots.n_tied[:, None], 1).ravel(),
    )
    if not with_extras or len(hoods.extra_query) == 0:
        return listed
    order, query = np.lexsort((hoods.extra_row, hoods.extra_query)), hoods.extra_query
    extras = Witnesses(
        query,
        k + 1 + np.arange(len(query)) - np.searchsorted(query, query),
        hoods.extra_row[order],
        extra_labels[order],
        hoods.kth[query],
        extra_votes[order] / total[query],
        ballots.n_tied[query],
    )
    return in_query_order([listed, extras])


def all_witnesses(fitted: Fitted, asked: Asked, hoods: Neighborhoods) -> Witnesses:
    """List the tied rows too, one by one."""
    if (hoods.extra_count > 1).any():
        hoods = fitted.search(asked, fitted.index_by_row)
    return witnesses_of(fitted, hoods, asked.leave_out, with_extras=True)


def placed(witnesses: Witnesses, fitted: Fitted, asked: Asked) -> Witnesses:
    """Point at rows of the user's frames, and drop the queries that had no value to search by."""
    queries = asked.queries
    if not queries.is_complete and queries.is_empty.any():
        witnesses = witnesses.take(~queries.is_empty[witnesses.query])
    subset = fitted.training.subset
    return witnesses._replace(
        query=queries.positions.take(witnesses.query),
        row=witnesses.row if subset is None else subset.take(witnesses.row),
    )
