"""The neighbours as a flat list of voters, from which tables and explanations are made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knnframe.classifier.vote import NO_CLASS, VoteRule
from knnframe.features import Queries, Training
from knnframe.search import Neighborhoods


class NeighborList(NamedTuple):
    """An entry for each query and neighbour: by query, then nearest first."""

    query: np.ndarray
    rank: np.ndarray  # from 1
    row: np.ndarray
    label: np.ndarray
    distance: np.ndarray
    vote: np.ndarray  # the entry's share of its query's whole vote
    n_tied: np.ndarray

    def take(self, which: np.ndarray | slice) -> NeighborList:
        return NeighborList(*(field[which] for field in self))

    def in_frames(self, queries: Queries, training: Training) -> NeighborList:
        """Point at rows of the user's frames, and drop the queries that have no value."""
        kept = self
        if not queries.is_complete and queries.is_empty.any():
            kept = self.take(~queries.is_empty[self.query])
        return kept._replace(
            query=queries.positions.take(kept.query),
            row=kept.row if training.subset is None else training.subset.take(kept.row),
        )


def in_query_order(parts: Sequence[NeighborList]) -> NeighborList:
    """Join lists, each in query order, keeping the order of each query's entries."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([part.query for part in parts]), kind="stable")
    return NeighborList(*(np.concatenate(each).take(order) for each in zip(*parts, strict=True)))


def list_neighbors(
    found: Neighborhoods,
    labels: np.ndarray,
    rule: VoteRule,
    own: np.ndarray | None = None,
    *,
    with_extras: bool = False,
) -> NeighborList:
    """List k rows a query and, if asked, the tied rows beyond them, as the search lumped them."""
    (m, k), weights = found.rows.shape, rule.neighbor_weights(found)
    listed_labels, extra_labels = labels.take(found.rows), labels.take(found.extra_row)
    votes = np.where(weights.is_tied, weights.each_tied[:, None], weights.nearer)
    extra_votes = weights.each_extra[found.extra_query] * found.extra_count
    total = np.full(m, float(k))
    if rule.class_weights is not None:
        own = np.full(m, NO_CLASS) if own is None else own
        votes = votes * rule.weigh(listed_labels, own[:, None])
        extra_votes = extra_votes * rule.weigh(extra_labels, own[found.extra_query])
    if rule.class_weights is not None or rule.weights != "uniform":
        total = votes.sum(axis=1) + np.bincount(found.extra_query, extra_votes, m)
        total /= 1 - rule.prior_share
    listed = NeighborList(
        np.repeat(np.arange(m), k),
        np.tile(np.arange(1, k + 1), m),
        found.rows.ravel(),
        listed_labels.ravel(),
        # Tied rows stand in training order, so they all show the one distance that they count as.
        np.where(weights.is_tied, found.kth[:, None], found.distances).ravel(),
        (votes / total[:, None]).ravel(),
        np.where(weights.is_tied, weights.n_tied[:, None], 1).ravel(),
    )
    if not with_extras or len(found.extra_query) == 0:
        return listed
    order, query = np.lexsort((found.extra_row, found.extra_query)), found.extra_query
    extras = NeighborList(
        query,
        k + 1 + np.arange(len(query)) - np.searchsorted(query, query),
        found.extra_row[order],
        extra_labels[order],
        found.kth[query],
        extra_votes[order] / total[query],
        weights.n_tied[query],
    )
    return in_query_order([listed, extras])
