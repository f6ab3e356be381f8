"""Why a query got its class: what makes up the distance, and what favours the winner."""

from typing import NamedTuple

import numpy as np

from knnframe.classifier.fitted import Fitted
from knnframe.classifier.neighbor_list import NeighborList, list_neighbors
from knnframe.classifier.vote import NO_CLASS
from knnframe.features import Queries
from knnframe.search import Neighborhoods
from knnframe.threads import spans

_MOST_RIVALS = 5
_CELLS_AT_ONCE = 1 << 17


class Explanation(NamedTuple):
    """The reasons for m queries."""

    values: np.ndarray  # (m, encoded columns) the queries, with their gaps filled
    is_filled: np.ndarray  # (m, features)
    distance_share: np.ndarray  # (m, features)
    evidence: np.ndarray  # (m, features), from -1 to 1
    runner_up: np.ndarray  # (m,) class codes


def explain(fitted: Fitted, queries: Queries, found: Neighborhoods | None = None) -> Explanation:
    """Compare each query's distance to the winner's voters with that to the runner-up's.

    Where the vote is unanimous, the runner-up is the winner among the nearest rows of all the
    other classes. Neighbours that were `found` already spare a search.
    """
    labels, rule, finder = fitted.training.labels, fitted.rule, fitted.finder
    values, own_classes = finder.filled(queries), fitted.own_classes(queries)
    is_filled = fitted.geometry.by_feature(np.logical_or, np.isnan(queries.values))
    winner, runner_up = np.empty((2, len(values)), np.int32)
    shares, evidence = np.empty((2, *is_filled.shape))

    def weigh_voters(some: np.ndarray, hoods: Neighborhoods) -> None:
        own = None if own_classes is None else own_classes[some]
        winner[some] = first = rule.decide(hoods, labels, own=own).winner
        others = rule.decide(hoods, labels, own=own, barred=first)
        runner_up[some] = second = np.where(others.share > 0, others.winner, NO_CLASS)
        voters = list_neighbors(hoods, labels, rule, own, with_extras=True)
        sides = [None, first, second]
        whole, to_winner, to_rival = _mean_parts(fitted, values.take(some, axis=0), voters, sides)
        shares[some] = _per(whole, whole.sum(axis=1))
        # Until a runner-up is found, the evidence holds the winner's side of it.
        is_pending = (second == NO_CLASS)[:, None]
        evidence[some] = np.where(is_pending, to_winner, _lead(to_winner, to_rival))

    def weigh_rivals(among: np.ndarray, hoods: Neighborhoods) -> None:
        some = unanimous[among]
        runner_up[some] = second = rule.decide(hoods, labels).winner
        rivals = list_neighbors(hoods, labels, rule, with_extras=True)
        [to_rival] = _mean_parts(fitted, values.take(some, axis=0), rivals, [second])
        evidence[some] = _lead(evidence.take(some, axis=0), to_rival)

    # An entry for several tied rows does not say how each differs from the query.
    if found and (found.extra_count == 1).all():
        weigh_voters(np.arange(len(values)), found)
    else:
        finder.scan(queries, fitted.choice.k, weigh_voters, copies_only=True)
    unanimous = np.flatnonzero(runner_up == NO_CLASS)
    if len(unanimous) and (k := count_rivals(fitted, own_classes is not None)):
        barred = winner[unanimous]
        finder.scan(queries.take(unanimous), k, weigh_rivals, barred=barred, copies_only=True)

    # A filled-in value is ours and not the user's, so it is never a reason.
    evidence[is_filled | (runner_up == NO_CLASS)[:, None]] = 0
    shares[queries.is_empty] = np.nan
    return Explanation(values, is_filled, shares, evidence, runner_up)


def count_rivals(fitted: Fitted, is_leave_one_out: bool = False) -> int:
    """How many rows of the other classes choose the runner-up of a unanimous vote."""
    sizes = fitted.training.class_sizes
    outside_largest = int(sizes.sum() - sizes.max()) - is_leave_one_out
    return max(0, min(fitted.choice.k, _MOST_RIVALS, outside_largest))


def _lead(to_winner: np.ndarray, to_rival: np.ndarray) -> np.ndarray:
    return _per(to_rival - to_winner, (to_rival + to_winner).sum(axis=1))


def _per(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return parts / np.where(totals > 0, totals, 1.0)[:, None]


def _mean_parts(
    fitted: Fitted, values: np.ndarray, voters: NeighborList, sides: list[np.ndarray | None]
) -> np.ndarray:
    """Each feature's part of the mean distance to each side's voters, (sides, m, features).

    A side is a class for each query, or None for all the voters.
    """
    (m, width), rows = values.shape, fitted.training.filled
    starts = np.append(0, np.bincount(voters.query).cumsum())
    means = np.empty((len(sides), m, len(fitted.training.schema.names)))
    for span in spans(m, _CELLS_AT_ONCE * m // (width * len(voters.query))):
        edges = starts[span.start : span.stop + 1]
        some = voters.take(slice(edges[0], edges[-1]))
        parts = fitted.geometry.parts(values.take(some.query, axis=0), rows.take(some.row, axis=0))
        firsts = edges[:-1] - edges[0]
        for at, side in enumerate(sides):
            votes = some.vote if side is None else some.vote * (some.label == side[some.query])
            sums = np.add.reduceat(parts * (votes * some.distance)[:, None], firsts)
            means[at, span] = _per(sums, np.add.reduceat(votes, firsts))
    return means
