"""The sentences and number formats that reports and the terminal share. All is plain text."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.errors import counted, quoted
from knnframe.evaluation import Audit, Case, Findings, Scores
from knnframe.features import Training

OTHERS = "(others)"
SETTINGS = ("k", "scale", "metric", "weights")
_SAID_IF_GIVEN = ("feature_weights", "class_weights", "min_vote_share")

OPTIMISM = (
    "The best error rate is optimistic: it was picked on the rows that measured it. "
    "For a figure to quote, score new rows, or leave these settings to auto."
)

MOST_REASONS = 3
_LEAST_EVIDENCE = 0.02  # of all the columns together


def percent(share: float) -> str:
    """A share in per cent. Only none is 0%, and only all is 100%.

    >>> percent(1 / 6), percent(0.00002), percent(0.9999), percent(1)
    ('16.7%', '0.002%', '99.99%', '100%')
    """
    if pd.isna(share):
        return ""
    if min(share, 1 - share) < 1e-12:
        return f"{abs(share):.0%}"
    return f"{share:.{max(1, -int(np.floor(np.log10(100 * min(share, 1 - share)) + 1e-9)))}%}"


def number(value: float) -> str:
    """A distance or another measurement, to four decimals, or four digits if it is small.

    >>> number(13.45362), number(9.5), number(0.000012345)
    ('13.4536', '9.5000', '1.234e-05')
    """
    if pd.isna(value):
        return ""
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e9 else f"{value:.4g}"


def shown(value: Any) -> str:
    """A label, an id or a cell as the user would write it; nothing for a missing one."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return str(value).removesuffix(".0")
    return str(value)


def cell(value: Any) -> str:
    """A value of a feature, to seven digits or, if it is large, to two decimals.

    >>> cell(0.1 + 0.2), cell(-0.15233863582), cell(1.7e9 + 2.5)
    ('0.3', '-0.1523386', '1700000002.5')
    """
    if not isinstance(value, float) or np.isnan(value):
        return shown(value)
    return f"{value:.7g}" if abs(value) < 1e5 else f"{round(value, 2):.15g}"


def named(value: Any) -> str:
    """A label in quotes."""
    return quoted(shown(value))


def sizes(training: Training) -> str:
    """A table's numbers of rows, features and classes."""
    rows, schema = counted(len(training) + training.n_unlabelled, "row"), training.schema
    classes = counted(len(schema.classes), "class", "classes")
    return f"{rows}, {counted(len(schema.names), 'feature')}, {classes}"


def split_guess(notices: list[str]) -> tuple[list[str], list[str]]:
    """Part the notice of a guessed label, which is said before all else, from the others."""
    n_guesses = int(bool(notices) and notices[0].startswith("Took "))
    return notices[:n_guesses], notices[n_guesses:]


def verdict(findings: Findings) -> str:
    """The outcome of a run in one sentence."""
    scores, counts = findings.scores, findings.predicted_counts
    if scores is not None:
        link = (
            "by" if "cross" in str(findings.protocol) or "leave" in str(findings.protocol) else "on"
        )
        return (
            f"Error rate {percent(scores.error_rate)}: {scores.n_errors:,} of "
            f"{counted(scores.n_evaluated, 'row')} wrong, {link} {findings.protocol}."
        )
    if findings.n_queries == 1:
        outcome = _outcome(findings.cases[0])
        return f"{outcome[0].upper()}{outcome[1:]}."
    top = counts[counts > 0].sort_values(ascending=False, kind="stable")
    parts = [f"{n:,} as {named(name)}" for name, n in top.iloc[:3].items()]
    if len(top) > 3:
        parts.append(f"{top.iloc[3:].sum():,} as other classes")
    if n_unanswered := findings.n_queries - int(counts.sum()):
        parts.append(f"{n_unanswered:,} without a prediction")
    return f"Classified {counted(findings.n_queries, 'row')}{': ' * bool(parts)}{_joined(parts)}."


def score_lines(findings: Findings) -> list[str]:
    """What a reader needs beside the error rate to judge it."""
    scores = findings.scores
    if scores is None:
        return []
    low, high = map(percent, scores.error_interval)
    has_groups = findings.model._fitted.settings.group is not None
    caveat = ", or wider, as the rows of a group are alike" * has_groups
    lines = [
        f"The 95% interval for the error rate is {low} to {high}{caveat}.",
        f"Accuracy is {percent(scores.accuracy)}, and balanced accuracy "
        f"{percent(scores.balanced_accuracy)}.",
        f"Always answering {named(scores.majority_class)} would get "
        f"{percent(scores.baseline_error_rate)} wrong.",
    ]
    if scores.coverage < 1:
        lines.append(_coverage_line(scores))
    if findings.n_copies:
        rate = findings.error_rate_without_copies
        lines.append(
            f"{counted(findings.n_copies, 'evaluated row has', 'evaluated rows have')} an "
            "identical training row"
            + ("." if rate is None else f"; on the others the error rate is {percent(rate)}.")
        )
    return lines


def _coverage_line(scores: Scores) -> str:
    if not scores.coverage:
        return "No row got a prediction, so all count as wrong."
    return (
        f"{percent(scores.coverage)} of rows got a prediction, and "
        f"{percent(scores.accuracy / scores.coverage)} of those are right; the rows without one "
        "count as wrong."
    )


def unlabelled_lines(findings: Findings, place: str) -> list[str]:
    """Say where the answers are for the rows that a scored run could not score."""
    n_rows = findings.n_queries - findings.scores.n_evaluated if findings.scores else 0
    rows = counted(n_rows, "row without a label was", "rows without a label were")
    return [f"{rows} classified too; see {place}."] if n_rows else []


def model_line(model: Model) -> str:
    """All the settings that shape a model's answers."""
    changed = model._fitted.settings.changed()
    more = (f", {name}={changed[name]}" for name in _SAID_IF_GIVEN if name in changed)
    return f"{settings_line(model)}, ties={model.ties}{''.join(more)}"


def settings_line(settings: Model | Any) -> str:
    """The settings of a model, or of a row of a table that has them as columns."""
    return ", ".join(f"{name}={getattr(settings, name)}" for name in SETTINGS)


def fold_line(findings: Findings) -> str:
    """Where the folds chose otherwise than the final model; nothing if they all agree with it."""
    said = []
    for name in SETTINGS:
        chosen = list(dict.fromkeys(findings.fold_choices[name].tolist()))
        if set(chosen) - {getattr(findings.model, name)}:
            is_range = name == "k" and len(chosen) > 1
            values = (
                f"{min(chosen)} to {max(chosen)}" if is_range else " or ".join(map(str, chosen))
            )
            said.append(f"{name}={values}")
    return f"Scored with {', '.join(said)}." if said else ""


def case_headline(case: Case, noun: str) -> str:
    """A query's id after `noun`, its prediction and, if known, its actual class."""
    actual = "" if case.actual is None else f"; actually {named(case.actual)}"
    if case.actual is not None and not case.is_mistake:
        actual = ", which is right"
    return f"{noun} {shown(case.query_id)}: {_outcome(case)}{actual}"


def _outcome(case: Case) -> str:
    if case.predicted is None:
        return f"no prediction ({case.reason})"
    k, votes = len(case.neighbors), case.vote_share * len(case.neighbors)
    is_count = (
        np.allclose(case.neighbors["vote"].to_numpy(), 1 / k) and abs(votes - round(votes)) < 1e-9
    )
    support = f"{round(votes):,} of {counted(k, 'vote')}"
    if not is_count:
        support = f"{percent(case.vote_share)} of the vote"
    if k == 1 and is_count:
        return f"predicted {named(case.predicted)} by its nearest row"
    return f"predicted {named(case.predicted)} with {support}{' (a tie)' * case.vote_tied}"


def case_reason(case: Case) -> str:
    """Why a query got its class, in the user's own columns. A filled value is never the reason."""
    if not (given := case.given):
        return ""
    # Evidence near 0, or under a tenth of the strongest, is no reason.
    least = max(_LEAST_EVIDENCE / len(case.reasons), given[0].evidence / 10)
    reasons = [_equation(each.feature, each.value) for each in given if each.evidence >= least]
    said = []
    if case.runner_up is not None:
        sides = f"{named(case.predicted)} over {named(case.runner_up)}"
        said.append(
            f"What favours {sides}: {_joined(reasons[:MOST_REASONS])}."
            if reasons
            else f"No column favours {sides}: the vote alone decides."
        )
    if fills := [str(each.feature) for each in case.reasons if each.filled]:
        more = [f"{len(fills) - MOST_REASONS:,} more"] * (len(fills) > MOST_REASONS)
        said.append(f"Missing, and filled in: {_joined(fills[:MOST_REASONS] + more)}.")
    return " ".join(said)


def _equation(name: Any, value: Any) -> str:
    return f"{name} = {cell(value) if isinstance(value, float) else named(value)}"


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def tie_note(neighbors: pd.DataFrame, ties: str) -> str:
    """Explain one query's neighbour table if more rows are tied for its last places than fit."""
    n_tied = neighbors["n_tied"].to_numpy()
    n_places = int((n_tied > 1).sum())
    if n_tied[-1] <= max(1, n_places):
        return ""
    distance = number(neighbors["distance"].iloc[-1])
    outcome = "share those votes equally" if n_places > 1 else "share that vote equally"
    return (
        f"{n_tied[-1]:,} training rows are tied at distance {distance} "
        f"for the last {'place' if n_places == 1 else f'{n_places:,} places'}. "
        + (f"All of them {outcome}, listed or not." if ties == "fair" else "Earlier rows go first.")
    )


def confusion_excerpt(scores: Scores, most: int) -> pd.DataFrame:
    """The confusion matrix with text for labels, cut to the `most` classes confused most.

    The other classes are summed in a last row and column, so the totals stay true.
    """
    counts, n = scores.counts, len(scores.classes)
    names = [shown(each) for each in scores.classes]
    if n > most:
        # Both classes of a confused pair are kept, so that their mistakes show as a cell.
        pairs = scores.most_confused(most * most)[["actual", "predicted"]].to_numpy(object).ravel()
        largest = np.argsort(-counts.sum(axis=1), kind="stable")
        kept = np.sort(pd.unique(np.append(scores.classes.get_indexer(pairs), largest))[:most])
        rows = np.vstack([counts[kept], counts.sum(axis=0) - counts[kept].sum(axis=0)])
        rest = rows[:, :-1].sum(axis=1) - rows[:, kept].sum(axis=1)
        counts = np.column_stack([rows[:, kept], rest, rows[:, -1]])
        names = [*(names[at] for at in kept), OTHERS]
    columns = [*names, scores.unanswered] if counts[:, -1].any() else names
    return pd.DataFrame(
        counts[:, : len(columns)],
        pd.Index(names, name="actual"),
        pd.Index(columns, name="predicted"),
    )


def keyed(matrix: pd.DataFrame) -> pd.DataFrame:
    """Head an excerpt's columns with numbers, and put those before the rows' names."""
    keys = [f"#{at}" for at in range(1, len(matrix) + 1)]
    names = [f"{key} {name}" for key, name in zip(keys, matrix.index, strict=True)]
    return pd.DataFrame(matrix.to_numpy(), names, [*keys, *matrix.columns[len(keys) :]])


def tuning_verdict(table: pd.DataFrame) -> str:
    """The best row of `tune`'s table in one sentence."""
    best = next(table.itertuples())
    return (
        f"Best of {counted(len(table), 'setting')}: {settings_line(best)}, "
        f"with error rate {percent(best.error_rate)}."
    )


def audit_verdict(audit: Audit) -> str:
    """The outcome of an audit in one sentence."""
    n_suspects, rows = len(audit.suspects), counted(len(audit.training), "row")
    if n_suspects == 0:
        return f"None of the {rows} has a label that its neighbours contradict."
    return (
        f"{n_suspects:,} of {rows} ({percent(n_suspects / len(audit.training))}) "
        f"{'has a label that its' if n_suspects == 1 else 'have a label that their'} "
        "neighbours contradict."
    )
