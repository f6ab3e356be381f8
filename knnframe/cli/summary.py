"""What each command shows: one screen, in the report's own words."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from rich.cells import cell_len

from knnframe.cli.terminal import clipped, fits, paragraph, safe, screen_width, table
from knnframe.errors import counted
from knnframe.evaluation import Audit, Case, Findings, Run, Scores
from knnframe.report import listings, wording
from knnframe.report.document import Table
from knnframe.report.sections import Context
from knnframe.report.wording import number, percent, shown

MOST_LINES = 30
_LONGEST_NAME = 24
_MOST_NEIGHBORS_IN_A_LINE = 3


class Room(NamedTuple):
    """How much a layout shows."""

    width: int
    classes: int
    rows: int
    notice_lines: int
    has_choices: bool = True  # how the settings were chosen


#: From the most generous layout to the tightest. The first ones hold out for a whole confusion
#: matrix, since no more classes than lines can fit.
_LAYOUTS: list[tuple[Any, ...]] = [
    *((MOST_LINES, rows, 9) for rows in (10, 6, 3)),
    *((MOST_LINES, rows, 9, False) for rows in (3, 1)),
    *[(8, 6, 9), (6, 6, 9), (6, 3, 9), (4, 3, 9), (4, 3, 6), (3, 2, 4), (2, 1, 2, False)],
]


class Body(NamedTuple):
    """A command's own part of the screen."""

    model: list[
        str | None
    ]  # the settings, how they were chosen, and where the folds chose otherwise
    blocks: Callable[[Room], list[list[str]]]


def screen(read: Sequence[str], notices: list[str], body: Body, pages: Sequence[Path]) -> list[str]:
    """Lay out the summary as generously as one screen allows."""
    guess, others = wording.split_guess(notices)
    for layout in _LAYOUTS:
        room = Room(screen_width(), *layout)
        head = _paragraphs(guess, room.width, "", 3) + _paragraphs(read, room.width, "Read   ", 2)
        head += _model_lines(body.model, room) + _notice_lines(others, room)
        # A path is never wrapped or cut, so that it can be copied.
        foot = [f"Report {safe(page)}" for page in pages]
        lines = [line for block in (head, *body.blocks(room)) if block for line in [*block, ""]]
        if len(lines) + len(foot) <= MOST_LINES and max(map(cell_len, lines)) <= room.width:
            break
    return lines + foot


def _paragraphs(texts: Iterable[str], width: int, lead: str, most: int) -> list[str]:
    return [line for text in texts for line in paragraph(text, width, lead, most)]


def _model_lines(texts: list[str | None], room: Room) -> list[str]:
    settings = _paragraphs(filter(None, texts[:1]), room.width, "Model  ", 2)
    choices = filter(None, texts[1:2] * room.has_choices + texts[2:])
    return settings + _paragraphs(choices, room.width, " " * len("Model  "), 3)


def _notice_lines(notices: list[str], room: Room) -> list[str]:
    lines: list[str] = []
    for at, notice in enumerate(notices):
        more = paragraph(notice, room.width, "Note   ", min(4, room.notice_lines))
        if len(lines) + len(more) > room.notice_lines:
            rest = counted(len(notices) - at, "more notice is", "more notices are")
            return [*lines, f"Note   {rest} in the report."]
        lines += more
    return lines


def of_run(run: Run, context: Context, were_asked: bool) -> Body:
    """The verdict, the confusion matrix and some queries: those asked about, or else mistakes."""
    findings, noun = run.findings, listings.row_noun(run.training)
    unlabelled = wording.unlabelled_lines(findings, context.full("predictions"))

    def blocks(room: Room) -> list[list[str]]:
        verdict = paragraph(wording.verdict(findings), room.width, most=3)
        queries = _queries(findings, noun, room, were_asked)
        if findings.scores is None:
            return [verdict, queries]
        details = paragraph(" ".join(wording.score_lines(findings)), room.width, most=4)
        details += _paragraphs(unlabelled, room.width, "", 2)
        return [verdict + details, _confusion(findings.scores, room), queries]

    model = findings.model
    return Body([wording.model_line(model), model.choice, wording.fold_line(findings)], blocks)


def _confusion(scores: Scores, room: Room) -> list[str]:
    """Where the classes' names are too long to head the columns, numbers stand for them."""
    if min(room.classes, len(scores.classes)) > MOST_LINES // 2:
        return [""] * MOST_LINES  # too long for the screen, so not worth laying out
    # The sum of a single other class would take as much room as that class.
    most = room.classes + (len(scores.classes) == room.classes + 1)
    matrix = wording.confusion_excerpt(scores, most)
    if not fits(rows := _matrix_rows(matrix), room.width):
        longest = room.width // 2 if len(matrix) < 6 else _LONGEST_NAME
        rows = _matrix_rows(wording.keyed(matrix).rename(lambda name: clipped(name, longest)))
        rows[0][0] = rows[0][0] if fits(rows, room.width) else "actual"
    caption = [f"The {most} classes confused most, of {len(scores.classes):,}:"]
    lines = table(rows, room.width, right=range(1, len(rows[0])))
    return caption * (most < len(scores.classes)) + lines


def _matrix_rows(matrix: pd.DataFrame) -> list[list[str]]:
    rows = zip(matrix.index, matrix.to_numpy().tolist(), strict=True)
    counts = ([name, *(f"{n:,}" for n in row)] for name, row in rows)
    return [["actual \\ predicted", *matrix.columns], *counts]


def _queries(findings: Findings, noun: str, room: Room, were_asked: bool) -> list[str]:
    cases = findings.cases
    if findings.n_queries == 1:
        return _witnesses(cases[0], findings.model.ties, room)
    if findings.n_queries <= min(room.rows, len(cases)):
        return _case_table(_in_file_order(cases, findings.first_predictions), noun, room)
    if not were_asked:
        cases = [case for case in cases if case.is_mistake or case.actual is None]
    cases = cases[: min(room.rows, 5)]
    return [_caption(findings, cases), *_case_table(cases, noun, room)] if cases else []


def _in_file_order(cases: list[Case], predictions: pd.DataFrame) -> list[Case]:
    """Ids may repeat, so a case is known by its classes too."""

    def key(row: Any) -> tuple[str, ...]:
        names = ("query_id", "actual", "predicted")
        return tuple(shown(getattr(row, name, None)) for name in names)

    waiting = {key(case): [each for each in cases if key(each) == key(case)] for case in cases}
    return [waiting[key(row)].pop(0) for row in predictions.itertuples()]


def _caption(findings: Findings, cases: list[Case]) -> str:
    n_mistakes = sum(case.is_mistake for case in cases)
    if findings.scores and n_mistakes == len(cases) == findings.scores.n_errors:
        return "The mistake:" if n_mistakes == 1 else "The mistakes:"
    if findings.scores and n_mistakes == len(cases):
        return f"{n_mistakes} of {counted(findings.scores.n_errors, 'mistake')}:"
    order = ", mistakes first" if n_mistakes else ""
    return f"{len(cases)} of {counted(findings.n_queries, 'row')}{order}:"


def _case_table(cases: list[Case], noun: str, room: Room) -> list[str]:
    columns = {
        "row": [shown(case.query_id) for case in cases],
        "actual": [shown(case.actual) for case in cases],
        "predicted": [shown(case.predicted) or "(none)" for case in cases],
        "vote": ["tied " * case.vote_tied + percent(case.vote_share) for case in cases],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells) or name == "row"}
    rows = [[noun, *list(columns)[1:]], *map(list, zip(*columns.values(), strict=True))]
    for most in range(_MOST_NEIGHBORS_IN_A_LINE, 0, -1):
        nearest = ["nearest: class (distance)", *(_nearest(case, most) for case in cases)]
        whole = [[*row, cell] for row, cell in zip(rows, nearest, strict=True)]
        if fits(whole, room.width):
            rows = whole
            break
    return table(rows, room.width, right=[at for at, name in enumerate(columns) if name == "vote"])


def _nearest(case: Case, most: int) -> str:
    if not case.given:
        return case.reason or ""
    first = case.neighbors.iloc[:most]
    pairs = zip(first["neighbor_label"], first["distance"], strict=True)
    return ", ".join(
        f"{clipped(shown(label), _LONGEST_NAME)} ({number(distance)})" for label, distance in pairs
    )


def _witnesses(case: Case, ties: str, room: Room) -> list[str]:
    """A single query's reason and neighbours."""
    if not case.given:
        return []
    listing = listings.of_neighbors(case.neighbors.iloc[: room.rows])
    remarks = filter(None, [wording.tie_note(case.neighbors, ties), wording.case_reason(case)])
    return _listed(listing, len(case.neighbors), room) + _paragraphs(remarks, room.width, "", 2)


def _listed(listing: Table, n_rows: int, room: Room) -> list[str]:
    """The first rows of a table that has `n_rows`."""
    right = [at for at, is_number in enumerate(listing.is_number) if is_number]
    lines = table([listing.header, *listing.rows], room.width, right) if n_rows else []
    n_more = n_rows - len(listing.rows)
    return lines + [f"... and {n_more:,} more"] * (n_more > 0)


def of_tuning(tuning: pd.DataFrame) -> Body:
    """The best settings."""

    def blocks(room: Room) -> list[list[str]]:
        verdict = _paragraphs([wording.tuning_verdict(tuning), wording.OPTIMISM], room.width, "", 4)
        return [verdict, _listed(listings.of_tuning(tuning.iloc[: room.rows]), len(tuning), room)]

    return Body([], blocks)


def of_audit(audit: Audit) -> Body:
    """The worst suspects and their witnesses."""

    def blocks(room: Room) -> list[list[str]]:
        verdict = paragraph(wording.audit_verdict(audit), room.width)
        listing = listings.of_suspects(audit, room.rows, _MOST_NEIGHBORS_IN_A_LINE)
        if not fits([listing.header, *listing.rows], room.width):
            listing = listing._replace(
                header=listing.header[:-1], rows=[row[:-1] for row in listing.rows]
            )
        return [verdict, _listed(listing, len(audit.suspects), room)]

    return Body([wording.model_line(audit.model), audit.model.choice], blocks)
