"""Why a query got its class: what makes up the distance, and what favours the winner."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from knnframe.classifier.fitted import NO_CLASS, Asked, Fitted
from knnframe.classifier.witnesses import Witnesses, witnesses_of
from knnframe.search import Neighborhoods
from knnframe.search.workers import spans

_MOST_OUTSIDERS = 5
_CELLS_AT_ONCE = 1 << 17


class Explanation(NamedTuple):
    """The reasons for m queries."""

    distance_share: np.ndarray  # (m, features)
    evidence: np.ndarray  # (m, features), from -1 to 1
    runner_up: np.ndarray  # (m,) class codes


@singledispatch
def explain(fitted: Fitted, asked: Asked, found: Neighborhoods | None = None) -> Explanation:
    """Compare each query's distance to the winner's voters with that to the runner-up's.

    Where the vote is unanimous, the runner-up is the winner among the nearest rows of all the
    other classes. Neighbours that were `found` already spare a search.
    """
    labels, rule, filled = fitted.training.labels, fitted.rule, fitted.filled(asked.queries)
    winner, runner_up = np.empty((2, len(filled)), np.int32)
    shares, evidence = np.empty((2, *filled.shape))

    def weigh_voters(some: np.ndarray, hoods: Neighborhoods) -> None:
        left_out = None if asked.leave_out is None else asked.leave_out[some]
        own = None if left_out is None else labels[left_out]
        winner[some] = first = rule.decide(hoods, labels, own=own).winner
        others = rule.decide(hoods, labels, own=own, barred=first)
        runner_up[some] = second = np.where(others.share > 0, others.winner, NO_CLASS)
        voters = witnesses_of(fitted, hoods, left_out, with_extras=True)
        sides = [None, first, second]
        whole, to_winner, to_rival = _mean_parts(fitted, filled.take(some, axis=0), voters, sides)
        shares[some] = _per(whole, whole.sum(axis=1))
        # Until a runner-up is found, the evidence holds the winner's side of it.
        is_pending = (second == NO_CLASS)[:, None]
        evidence[some] = np.where(is_pending, to_winner, _lead(to_winner, to_rival))

    def weigh_outsiders(among: np.ndarray, hoods: Neighborhoods) -> None:
        some = unanimous[among]
        runner_up[some] = second = rule.decide(hoods, labels).winner
        rivals = witnesses_of(fitted, hoods, with_extras=True)
        [to_rival] = _mean_parts(fitted, filled.take(some, axis=0), rivals, [second])
        evidence[some] = _lead(evidence.take(some, axis=0), to_rival)

    # An entry for several tied rows does not say how each differs from the query.
    if found and (found.extra_count == 1).all():
        weigh_voters(np.arange(len(filled)), found)
    else:
        fitted.scan(asked, fitted.choice.k, weigh_voters, copies_only=True)
    unanimous = np.flatnonzero(runner_up == NO_CLASS)
    if len(unanimous) and (k := outsiders_at_hand(fitted, asked)):
        barred = winner[unanimous]
        fitted.scan(asked.take(unanimous), k, weigh_outsiders, barred=barred, copies_only=True)

    # A filled-in value is ours and not the user's, so it is never a reason.
    evidence[np.isnan(asked.queries.values) | (runner_up == NO_CLASS)[:, None]] = 0
    shares[asked.queries.is_empty] = np.nan
    return Explanation(shares, evidence, runner_up)


def _lead(to_winner: np.ndarray, to_rival: np.ndarray) -> np.ndarray:
    return _per(to_rival - to_winner, (to_rival + to_winner).sum(axis=1))


def _per(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return parts / np.where(totals > 0, totals, 1.0)[:, None]


def _mean_parts(
    fitted: Fitted, filled: np.ndarray, voters: Witnesses, sides: list[np.ndarray | None]
) -> np.ndarray:
    """Each feature's part of the mean distance to each side's voters, (sides, m, features).

    A side is a class for each query, or None for all the voters.
    """
    (m, width), rows = filled.shape, fitted.training.filled
    starts = np.append(0, np.bincount(voters.query).cumsum())
    means = np.empty((len(sides), m, width))
    for span in spans(m, _CELLS_AT_ONCE * m // (width * len(voters.query))):
        edges = starts[span.start : span.stop + 1]
        some = Witnesses(*(field[edges[0] : edges[-1]] for field in voters))
        parts = fitted.geometry.parts(filled.take(some.query, axis=0), rows.take(some.row, axis=0))
        firsts = edges[:-1] - edges[0]
        for at, side in enumerate(sides):
            votes = some.vote if side is None else some.vote * (some.label == side[some.query])
            sums = np.add.reduceat(parts * (votes * some.distance)[:, None], firsts)
            means[at, span] = _per(sums, np.add.reduceat(votes, firsts))
    return means


def outsiders_at_hand(fitted: Fitted, asked: Asked) -> int:
    sizes = fitted.training.class_sizes
    outside_largest = int(sizes.sum() - sizes.max())
    outside_largest -= asked.leave_out is not None
    return max(0, min(fitted.choice.k, _MOST_OUTSIDERS, outside_largest))
