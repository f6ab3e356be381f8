"""Choose what the user left to `auto`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from knnframe.classifier.trials import Trials
from knnframe.classifier.vote import VoteRule
from knnframe.errors import KnnframeError, counted, option
from knnframe.features import SCALES, Scaling, Training, learn_scaling
from knnframe.features.geometry import MOST_COSINE_CATEGORIES
from knnframe.settings import CHOICES, Settings

KS = (1, 3, 4, 5, 7, 9, 11, 15, 21, 31, 45, 65, 95)
SEARCHED = ("scale", "metric", "weights")

#: Scales are compared among this many rows, of which this many are scored.
_MOST_COMPARED, _MOST_SCORED = 12_000, 3000
#: The best k grows with the number of rows, so it is settled among more of them.
_MOST_CELLS_FOR_K = 1 << 22
_ROWS_FOR_EACH_OF_A_LARGE_K = 100
_MOST_NEIGHBORS = 1 << 19
#: How much the vote shares' squared error counts beside the error rate, in choosing k.
_SMOOTHING = 0.3
_A_HANDFUL = 20


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings in force."""

    k: int
    scaling: Scaling
    metric: str
    weights: str
    evidence: str | None = None


class _Result(NamedTuple):
    """How a candidate did with its best k."""

    k: int
    error_rate: float
    losses: np.ndarray  # one for each scored row


def resolve_k(k: int | str, n_voters: int) -> int:
    """Turn `half` into a number, and refuse a k that there are too few rows for."""
    count = n_voters // 2 + 1 if k == "half" else int(k)
    require_voters(count, n_voters)
    return count


def require_voters(k: int | str, n_voters: int, method: str | None = None) -> None:
    """Refuse a k above the rows at hand, or above those that a method of scoring leaves."""
    if not isinstance(k, str) and k > n_voters:
        which = f"that can vote in {method}" if method else "at hand"
        raise KnnframeError(
            f"{option('k', k)} asks for more neighbours than the "
            f"{counted(n_voters, 'training row')} {which}. Give a k of {n_voters:,} or less."
        )


def automatic_ks(n_voters: int) -> list[int]:
    """The values that `k="auto"` compares."""
    most = max(min(n_voters // 2, 45), n_voters // _ROWS_FOR_EACH_OF_A_LARGE_K, 1)
    return [k for k in KS if k <= most]


def candidates(name: str, value: str, training: Training) -> list[str]:
    """What a setting's value stands for. `auto` is all that suit the table, the plainest first."""
    if value != "auto":
        return [value]
    schema, unsuited = training.schema, {"auto"}
    if name == "scale" and len(schema.columns) == 1 and schema.columns[0].is_exact:
        return ["none"]
    if name == "scale":
        return [each for each, scale in SCALES.items() if scale.suits(training)]
    if name == "metric" and any(encoder.is_exact for encoder in schema.columns):
        return ["euclidean"]
    if (schema.n_levels * schema.categorical).max() > MOST_COSINE_CATEGORIES:
        unsuited.add("cosine")
    return [each for each in CHOICES[name] if each not in unsuited]


def choose(training: Training, settings: Settings, n_voters: int) -> Choice:
    """Settle k, the scale, the metric and the weights for a vote among `n_voters` rows."""
    # A threshold cuts the probabilities afterwards, and so has no say in how they are made.
    settings = replace(settings, threshold=None)
    k = None if settings.k == "auto" else resolve_k(settings.k, n_voters)
    options = {name: candidates(name, getattr(settings, name), training) for name in SEARCHED}
    best, evidence = {name: values[0] for name, values in options.items()}, None
    if len(training) > 1 and (k is None or any(len(values) > 1 for values in options.values())):
        k, best, evidence = _compare(training, settings, k, n_voters, options)
    scaling = learn_scaling(best["scale"], training, settings.feature_weights)
    return Choice(k or 1, scaling, best["metric"], best["weights"], evidence)


def _compare(
    training: Training,
    settings: Settings,
    k: int | None,
    n_voters: int,
    options: dict[str, list[str]],
) -> tuple[int, dict[str, str], str]:
    """Settle one setting after another, each candidate with its own best k."""
    best = {name: values[0] for name, values in options.items()}
    undecided = [name for name, values in options.items() if len(values) > 1]
    most_for_k = max(_MOST_COMPARED, _MOST_CELLS_FOR_K // len(training.schema.origins))
    among = training.take(training.sample(_MOST_COMPARED if undecided else most_for_k))
    trials, ks = _trials(among, settings, k, n_voters)
    result = _try(trials, best, ks)
    remarks = [] if undecided else [f"it erred on {result.error_rate:.1%}"]
    for name in undecided:
        results = {best[name]: result}
        results |= {value: _try(trials, best | {name: value}, ks) for value in options[name][1:]}
        best[name] = _winner(results)
        result = results[best[name]]
        remarks.append(_remark(name, best[name], results))
    method = f"{trials.method} on {counted(len(trials.scored), 'row')}"
    if k is None and len(among) < min(len(training), most_for_k):
        trials, ks = _trials(training.take(training.sample(most_for_k)), settings, k, n_voters)
        result = _try(trials, best, ks)
    chosen = [*([] if k else [f"k={result.k}"]), *(f"{name}={best[name]}" for name in undecided)]
    return k or result.k, best, f"Chose {', '.join(chosen)} by {method}: {'; '.join(remarks)}."


def _trials(
    among: Training, settings: Settings, k: int | None, n_voters: int
) -> tuple[Trials, list[int]]:
    """The trials on these rows, and the ks to try in them."""
    if k is None:
        trials = Trials(among, settings, _MOST_SCORED)
        return trials, automatic_ks(min(trials.n_voters, n_voters))
    # A large k stands for a share of the rows.
    k = min(k, max(KS[-1], k * len(among) // n_voters))
    trials = Trials(among, settings, int(np.clip(_MOST_NEIGHBORS // k, 200, _MOST_SCORED)))
    return trials, [min(k, trials.n_voters)]


def _try(trials: Trials, candidate: dict[str, str], ks: Sequence[int]) -> _Result:
    wrong, brier, _ = trials.score(**candidate, ks=ks)
    class_weights = VoteRule.of(trials.training, trials.settings, "uniform").class_weights
    worth = np.ones(len(trials.scored))
    if class_weights is not None:
        worth = class_weights[trials.training.labels[trials.scored]]
        worth = worth / worth.mean()
    errors, brier = wrong * worth, brier * worth
    totals = errors.sum(axis=1).round(6)
    # The smoother score favours a large k, so it only decides among those that may be the best.
    may_be_best = totals - totals.min() <= _doubt(errors - errors[totals.argmin()]) / 2
    smoothed = (totals + _SMOOTHING * brier.sum(axis=1)).round(6)
    at = int(np.where(may_be_best, smoothed, np.inf).argmin())
    losses = errors[at] + brier[brier.sum(axis=1).round(6).argmin()]
    return _Result(ks[at], float(wrong[at].mean()), losses)


def _doubt(differences: np.ndarray) -> np.ndarray:
    """The standard error of a sum of differences between two candidates; at least one row."""
    return np.sqrt(differences.var(axis=-1) * differences.shape[-1] + 1)


def _winner(results: dict[str, _Result]) -> str:
    """The plainest candidate, unless the best is better by more than a standard error."""
    plainest = next(iter(results))
    best = min(results, key=lambda value: results[value].losses.sum().round(6))
    gains = results[plainest].losses - results[best].losses
    # A standard error from a handful of rows is itself unsure, so there it counts for more.
    return best if gains.sum() > _doubt(gains) * (1 + _A_HANDFUL / len(gains)) else plainest


def _remark(name: str, winner: str, results: dict[str, _Result]) -> str:
    plainest = next(iter(results))
    ours, theirs = (round(results[value].error_rate, 3) for value in (winner, plainest))
    erred = f"{name}={winner} erred on {ours:.1%}"
    if winner == plainest:
        return f"{erred}, and no other was clearly better"
    but = "" if ours < theirs else ", but its vote shares were clearly truer"
    return f"{erred}, against {theirs:.1%} for {name}={plainest}{but}"
