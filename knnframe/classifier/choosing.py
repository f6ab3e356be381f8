"""Choose what the user left to `auto`."""

from dataclasses import dataclass, replace

import numpy as np

from knnframe.classifier.contest import Contest, Outcome, winner
from knnframe.classifier.kernel import MOST_PRIOR_SHARE, Kernel
from knnframe.errors import KnnframeError, counted, option
from knnframe.features import SCALES, Scaling, Training, learn_scaling
from knnframe.features.geometry import MOST_COSINE_CATEGORIES
from knnframe.settings import CHOICES, Settings

SEARCHED = ("scale", "metric", "weights")

#: Settings are compared among this many rows.
_MOST_ROWS = 12_000
#: The best k grows with the number of rows, so it is settled among more of them.
_MOST_CELLS_FOR_K = 1 << 22
_FEWEST_ROWS_FOR_A_KERNEL, _SMALL_CLASS = 50, 20
#: The table's own units stay the favourite where they make fewer mistakes than this.
_FEW_MISTAKES = 10


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings in force."""

    k: int
    scaling: Scaling
    metric: str
    weights: str
    evidence: str | None = None
    kernel: Kernel | None = None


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


def default_weights(k: int | str, training: Training, settings: Settings) -> list[str]:
    """What `weights` stands for when it is left out, the favourite first."""
    has_room = k == "auto" and len(training) >= _FEWEST_ROWS_FOR_A_KERNEL
    # The prior share would keep every vote from being so nearly unanimous.
    is_strict = (settings.min_vote_share or 0) > 1 - MOST_PRIOR_SHARE
    return ["kernel", "uniform"] if has_room and not is_strict else ["uniform"]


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
    if schema.n_categories.max() > MOST_COSINE_CATEGORIES:
        unsuited.add("cosine")
    return [each for each in CHOICES[name] if each not in unsuited]


def choose(training: Training, settings: Settings, n_voters: int) -> Choice:
    """Settle k, the scale, the metric and the weights for a vote among `n_voters` rows."""
    # A threshold cuts the probabilities afterwards, and so has no say in how they are made.
    settings = replace(settings, threshold=None)
    k = None if settings.k == "auto" else resolve_k(settings.k, n_voters)
    options = {name: candidates(name, getattr(settings, name), training) for name in SEARCHED}
    if settings.weights is None:
        options["weights"] = default_weights(settings.k, training, settings)
    best, evidence = {name: values[0] for name, values in options.items()}, None
    kernel = Kernel() if best["weights"] == "kernel" else None
    if len(training) > 1 and (k is None or kernel or max(map(len, options.values())) > 1):
        result, best, evidence = _compare(training, settings, k, n_voters, options)
        k, kernel = k or result.k, result.kernel
    scaling = learn_scaling(best["scale"], training, settings.feature_weights)
    return Choice(k or 1, scaling, best["metric"], best["weights"], evidence, kernel)


def _compare(
    training: Training,
    settings: Settings,
    k: int | None,
    n_voters: int,
    options: dict[str, list[str]],
) -> tuple[Outcome, dict[str, str], str | None]:
    """Settle one setting after another, each candidate with its own best k."""
    best = {name: values[0] for name, values in options.items()}
    undecided = [name for name, values in options.items() if len(values) > 1]
    most_rows = _MOST_ROWS
    if k is None or not undecided:
        most_rows = max(most_rows, _MOST_CELLS_FOR_K // len(training.schema.origins))
    contest = Contest.of(training, settings, k, n_voters, most_rows)
    # Equal votes rank the distances as a kernel would, and need fewer neighbours.
    trying = best | {"weights": "uniform"} if best["weights"] == "kernel" else best
    remarks = []
    for name in undecided:
        values = (
            _scales_worth_trying(contest, trying, options[name])
            if name == "scale"
            else options[name]
        )
        results = {value: contest.outcome(**trying | {name: value}) for value in values}
        best[name] = trying[name] = winner(results)
        if name != "weights" or settings.weights:
            remarks.append(_remark(name, best[name], results))
    method = f"{contest.trials.method} on {counted(len(contest.trials.scored), 'row')}"
    result = contest.outcome(**best)
    chosen = [*([] if k else [f"k={result.k}"]), *(f"{name}={best[name]}" for name in undecided)]
    reasons = "; ".join(remarks) or f"it erred on {result.wrong.mean():.1%}"
    return result, best, f"Chose {', '.join(chosen)} by {method}: {reasons}." if chosen else None


def _scales_worth_trying(contest: Contest, others: dict[str, str], scales: list[str]) -> list[str]:
    """The scales to compare, with the one first that wins unless another is clearly better."""
    if "nonlinear" not in scales:
        return scales
    # It holds the learned map, so the other scales that read the labels are spared, unless the
    # classes are too small to learn scores from.
    are_small = np.median(contest.trials.training.class_sizes) < _SMALL_CLASS
    rivals = ("none", "standard", "relevance") if are_small else ("none", "standard")
    plain = [each for each in scales if each in rivals]
    is_easy = contest.outcome(**others | {"scale": "none"}).wrong.sum() < _FEW_MISTAKES
    return [*plain, "nonlinear"] if is_easy else ["nonlinear", *plain]


def _remark(name: str, chosen: str, results: dict[str, Outcome]) -> str:
    is_first, rival = chosen == next(iter(results)), next(v for v in results if v != chosen)
    ours, theirs = (round(float(results[value].wrong.mean()), 3) for value in (chosen, rival))
    erred = f"{name}={chosen} erred on {ours:.1%}"
    if is_first and (chosen != "nonlinear" or ours >= theirs):
        return f"{erred}, and no other was clearly better"
    but = "" if ours < theirs else ", but its vote shares were clearly truer"
    return f"{erred}, against {theirs:.1%} for {name}={rival}{but}"
