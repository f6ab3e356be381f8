"""Single queries: what each got, from which neighbours, and why."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from knnframe.errors import counted
from knnframe.evaluation import Case, Findings
from knnframe.report import sections
from knnframe.report.document import Block, Heading, Paragraph, Table
from knnframe.report.sections import Context
from knnframe.report.wording import cell, fold_line, joined, named, number, percent, shown, tie_note

_MOST_REASONS = 3
_LEAST_EVIDENCE = 0.02  # of all the columns together
_FEW_CASES, _FEW_NEIGHBORS = 3, 5
_MOST_ON_SCREEN = 5
_MOST_NEIGHBORS_IN_A_LINE = 3


def section(findings: Findings, context: Context) -> Iterator[Block]:
    """All the cases of a small run. Of a larger one a few, so that they do not fill the page."""
    is_small = len(findings.cases) == findings.n_queries
    cases = findings.cases if is_small else findings.cases[:_FEW_CASES]
    most = sections.MOST_NEIGHBORS if is_small else _FEW_NEIGHBORS
    if not cases:
        return
    is_all_mistakes = all(case.is_mistake for case in cases)
    yield Heading("Mistakes and their neighbours" if is_all_mistakes else "Neighbours")
    yield Paragraph(" ".join(filter(None, _introduction(findings, cases, context))))
    for case in cases:
        actual = f"; actually {named(case.actual)}" if case.is_mistake else ", which is right"
        yield context.row_heading(case.query_id, outcome(case) + actual * (case.actual is not None))
        if own := _telling_values(case):
            yield Paragraph(_reason(case))
            yield from sections.neighbor_blocks(
                case.neighbors, own, findings.model.ties, context, most
            )


def for_screen(findings: Findings, context: Context, most: int, all_asked: bool) -> Iterator[Block]:
    """One query's neighbours, or a line each for a few: those asked about, or else mistakes."""
    cases = findings.cases
    if findings.n_queries == 1:
        if (case := cases[0]).given:
            listing = sections.neighbor_table(case.neighbors.iloc[:most])
            yield from sections.first_of(listing, len(case.neighbors))
            yield Paragraph(tie_note(case.neighbors, findings.model.ties))
            yield Paragraph(_reason(case))
    elif 0 < findings.n_queries <= min(most, len(cases)):
        yield _table(sorted(cases, key=lambda case: case.position), context)
    elif cases := [c for c in cases if all_asked or _is_open(c)][: min(most, _MOST_ON_SCREEN)]:
        yield Paragraph(_caption(findings, cases))
        yield _table(cases, context)


def outcome(case: Case) -> str:
    """A query's prediction and its support, as part of a sentence."""
    if case.predicted is None:
        return f"no prediction ({case.reason})"
    k, votes = len(case.neighbors), case.vote_share * len(case.neighbors)
    is_count = np.allclose(case.neighbors["vote"], 1 / k) and abs(votes - round(votes)) < 1e-9
    if k == 1 and is_count:
        return f"predicted {named(case.predicted)} by its nearest row"
    support = f"{round(votes):,} of {counted(k, 'vote')}"
    if not is_count:
        support = f"{percent(case.vote_share)} of the vote"
    return f"predicted {named(case.predicted)} with {support}{' (a tie)' * case.vote_tied}"


def _is_open(case: Case) -> bool:
    return case.is_mistake or case.actual is None


def _reason(case: Case) -> str:
    """Why a query got its class, in the user's own columns. A filled value is never the reason."""
    # Evidence near 0, or under a tenth of the strongest, is no reason.
    least = max(_LEAST_EVIDENCE / len(case.reasons), case.given[0].evidence / 10)
    reasons = [
        f"{each.feature} = {(cell if isinstance(each.value, float) else named)(each.value)}"
        for each in case.given[:_MOST_REASONS]
        if each.evidence >= least
    ]
    said = []
    if case.runner_up is not None:
        sides = f"{named(case.predicted)} over {named(case.runner_up)}"
        said.append(
            f"What favours {sides}: {joined(reasons)}."
            if reasons
            else f"No column favours {sides}: the vote alone decides."
        )
    if fills := [str(each.feature) for each in case.reasons if each.filled]:
        more = [f"{len(fills) - _MOST_REASONS:,} more"] * (len(fills) > _MOST_REASONS)
        said.append(f"Missing, and filled in: {joined(fills[:_MOST_REASONS] + more)}.")
    return " ".join(said)


def _telling_values(case: Case) -> dict[Hashable, Any]:
    """All of a query's values if they are few, else those with the most evidence; none filled."""
    is_short = len(case.reasons) <= sections.MOST_VALUES
    reasons = case.reasons if is_short else case.given[:_MOST_REASONS]
    return {each.feature: each.value for each in reasons if not each.filled}


def _introduction(findings: Findings, cases: list[Case], context: Context) -> Iterator[str]:
    n_errors = findings.scores.n_errors if findings.scores else 0
    n_mistakes = sum(case.is_mistake for case in cases)
    if 0 < n_mistakes < len(cases):
        yield "The mistake comes first." if n_errors == 1 else "The mistakes come first."
    elif n_errors > n_mistakes:
        yield f"These are the first {n_mistakes} of {n_errors:,} mistakes."
    if n_others := findings.n_queries - len(cases):
        rows = counted(n_others, "more row")
        yield f"The neighbours of {rows} are in {context.place_of('neighbors')}."
    if fold_line(findings):
        yield "A scored row has the k and the scale that were chosen without it."
    if len(findings.model.features) > sections.MOST_VALUES:
        yield "Each table shows the columns that favour its prediction most."
    yield context.naming


def _caption(findings: Findings, cases: list[Case]) -> str:
    n_mistakes = sum(case.is_mistake for case in cases)
    if findings.scores and n_mistakes == len(cases) == findings.scores.n_errors:
        return "The mistake:" if n_mistakes == 1 else "The mistakes:"
    if findings.scores and n_mistakes == len(cases):
        return f"{n_mistakes} of {counted(findings.scores.n_errors, 'mistake')}:"
    order = ", mistakes first" if n_mistakes else ""
    return f"{len(cases)} of {counted(findings.n_queries, 'row')}{order}:"


def _table(cases: list[Case], context: Context) -> Table:
    """A line for each case, with as many of its neighbours as there is room for."""
    columns = {
        "actual": [shown(case.actual) for case in cases],
        "predicted": [shown(case.predicted) or "(none)" for case in cases],
        "vote": ["tied " * case.vote_tied + percent(case.vote_share) for case in cases],
    }
    ids = [case.query_id for case in cases]
    listing = context.row_table(ids, columns, {"vote"})
    for most in range(1, _MOST_NEIGHBORS_IN_A_LINE + 1):
        columns["nearest: class (distance)"] = [_nearest(case, most) for case in cases]
        listing = context.row_table(ids, columns, {"vote"})._replace(narrower=listing)
    return listing


def _nearest(case: Case, most: int) -> str:
    if not case.given:
        return case.reason or ""
    pairs = zip(case.neighbors["neighbor_label"], case.neighbors["distance"], strict=True)
    return ", ".join(f"{shown(label)} ({number(far)})" for label, far in islice(pairs, most))
