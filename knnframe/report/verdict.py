"""A report's first screen: how well the model does, what it misses, and what drives it."""

from collections.abc import Iterator

import pandas as pd

from knnframe.errors import counted, quoted
from knnframe.evaluation import Findings, Scores
from knnframe.report.sections import Context
from knnframe.report.wording import joined, named, percent

#: The terminal names a class that is missed this often, and this many times as often as any row.
_OFTEN, _TIMES_AS_OFTEN = 0.2, 1.5
_FEWEST_ROWS = 20
_MOST_DRIVERS = 3


def details(findings: Findings, scores: Scores, context: Context) -> Iterator[str]:
    """What a reader needs beside the error rate to judge it."""
    low, high = map(percent, scores.error_interval)
    yield f"The 95% interval for the error rate is {low} to {high}."
    yield (
        f"Accuracy is {percent(scores.accuracy)}, and balanced accuracy "
        f"{percent(scores.balanced_accuracy)}."
    )
    yield _baseline(scores)
    if _is_lopsided(scores):
        yield _most_missed(scores)
    if scores.coverage == 0:
        yield "No row got a prediction, so all count as wrong."
    elif scores.coverage < 1:
        yield (
            f"{percent(scores.coverage)} of rows got a prediction, and "
            f"{percent(scores.accuracy / scores.coverage)} of those are right; the rows without "
            "one count as wrong."
        )
    if findings.n_copies:
        rows = counted(findings.n_copies, "evaluated row has", "evaluated rows have")
        yield f"{rows} an identical training row{_others(findings.error_rate_without_copies)}."
    if findings.n_in_shared_groups:
        rows = counted(findings.n_in_shared_groups, "test row has", "test rows have")
        group, others = quoted(context.training.schema.group), findings.error_rate_in_new_groups
        yield f"{rows} a {group} that training has too{_others(others)}."
    if n_unlabelled := findings.n_queries - scores.n_evaluated:
        rows = counted(n_unlabelled, "row without a label was", "rows without a label were")
        yield f"{rows} classified too; see {context.place_of('predictions')}."


def remarks(findings: Findings, scores: Scores) -> Iterator[str]:
    """What a page has room for, and a terminal has not."""
    if scores.n_errors and not _is_lopsided(scores):
        yield _most_missed(scores)
    if (table := telling_importance(findings)) is not None:
        increases = table["error_increase"].iloc[:_MOST_DRIVERS]
        top = increases[increases >= max(0.001, increases.max() / 10)]
        names = [quoted(name) for name in (top.index if len(top) else table.index[:1])]
        if table["brier_increase"].iloc[0] > 0:
            yield f"The answers depend most on {joined(names)}."


def telling_importance(findings: Findings) -> pd.DataFrame | None:
    """The columns' importance, if there are columns to compare and rows to do it on."""
    if not findings.scores or findings.scores.n_evaluated < _FEWEST_ROWS:
        return None
    return findings.importance if len(findings.model.features) > 1 else None


def _baseline(scores: Scores) -> str:
    ours, baseline, guess = scores.as_asked
    if scores.costs is None:
        return f"Always answering {named(guess)} would get {percent(baseline)} wrong."
    return (
        f"With mistakes weighted as asked, the error rate is {percent(ours)}, against "
        f"{percent(baseline)} for always answering {named(guess)}."
    )


def _worst_class(scores: Scores) -> pd.Series:
    """A class of very few rows comes up only if all are so."""
    table = scores.per_class.query("n > 0")
    sizeable = table[table["n"] >= min(table["n"].median(), _FEWEST_ROWS)]
    table = sizeable if (sizeable["recall"] < 1).any() else table
    return table.iloc[table["recall"].argmin()]


def _is_lopsided(scores: Scores) -> bool:
    missed = 1 - _worst_class(scores)["recall"]
    is_often = missed >= max(_OFTEN, _TIMES_AS_OFTEN * scores.error_rate)
    return bool(is_often) and scores.n_evaluated >= _FEWEST_ROWS


def _most_missed(scores: Scores) -> str:
    worst = _worst_class(scores)
    n, missed = int(worst["n"]), 1 - worst["recall"]
    return (
        f"{named(worst.name)} is missed most: {percent(missed)} of its rows "
        f"({round(missed * n):,} of {n:,})."
    )


def _others(error_rate: float | None) -> str:
    return "" if error_rate is None else f"; on the others the error rate is {percent(error_rate)}"
