"""What the report of a classification says, in order."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import counted
from knnframe.evaluation import Case, Findings, Scores
from knnframe.report import listings, sections, wording
from knnframe.report.document import Block, Figure, Heading, Paragraph, Table, table
from knnframe.report.sections import Context, counts, left_to
from knnframe.report.wording import percent, shown

MOST_CLASSES = 12
_MOST_CLASS_ROWS = 30
_LONGEST_HEADER = 90
_MOST_PAIRS = 10
_MOST_FEATURES = 10
_MOST_FOLD_CHOICES = 5
_MOST_RIGHT_CASES = 3
_LEAST_ROWS_FOR_IMPORTANCE = 20


def describe(
    findings: Findings,
    context: Context,
    figures: Mapping[str, Figure],
    unlabelled: Sequence[pd.DataFrame] = (),
) -> Iterator[Block]:
    """The whole report. `unlabelled` holds the first predictions for rows without a label."""
    scores, first = findings.scores, findings.first_predictions

    def figure(name: str) -> list[Block]:
        return [figures[name]] if name in figures else []

    yield from _opening(findings, context)
    if scores is not None:
        yield Heading("Confusion matrix")
        yield from figure("confusion")
        yield from _confusion(scores, context)
        yield from _pairs(scores)
        yield from _per_class(scores, context)
    if scores is None and findings.n_queries > len(first):
        yield from _predicted_counts(findings)
    if scores is not None and unlabelled and findings.n_queries > len(first):
        n_rows = findings.n_queries - scores.n_evaluated
        yield Heading("Predictions for the rows without a label")
        yield from _predictions(pd.concat(unlabelled), n_rows, context)
    elif _lists_predictions(findings):
        yield Heading("Predictions")
        yield from _predictions(first, findings.n_queries, context)
    yield from figure("map")
    yield from _cases(findings, context)
    yield from _importance(findings)
    more = [*_fold_choices(findings), *figure("error_by_k")]
    yield from sections.model_blocks(findings.model, context, more)
    yield from sections.closing(context)


def overview(findings: Findings, context: Context) -> Iterator[Block]:
    """The little that a notebook shows."""
    assert findings.scores is not None
    details = [*wording.score_lines(findings), wording.settings_line(findings.model)]
    yield from sections.opening(wording.verdict(findings), details, findings.notices)
    yield from _confusion(findings.scores, context)


def _opening(findings: Findings, context: Context) -> Iterator[Block]:
    details = wording.score_lines(findings) or ["No query has a label, so there is no error rate."]
    details += wording.unlabelled_lines(findings, context.full("predictions"))
    yield sections.title("Predicting", context)
    yield from sections.opening(wording.verdict(findings), details, findings.notices)


def _confusion(scores: Scores, context: Context) -> Iterator[Block]:
    matrix = wording.confusion_excerpt(scores, MOST_CLASSES)
    if sum(map(len, matrix.columns)) > _LONGEST_HEADER:
        matrix = wording.keyed(matrix)
    cells = np.pad(matrix.to_numpy(), (0, 1))
    cells[-1], cells[:, -1] = cells.sum(axis=0), 0
    cells[:, -1] = cells.sum(axis=1)
    names = [*matrix.index, "total"]
    yield Table(
        ["actual ↓ predicted →", *matrix.columns, "total"],
        [[name, *counts(row)] for name, row in zip(names, cells.tolist(), strict=True)],
        [False] + [True] * cells.shape[1],
        frozenset((at, at + 1) for at in range(min(MOST_CLASSES, len(scores.classes)))),
    )
    if (n_others := len(scores.classes) - MOST_CLASSES) > 0:
        yield Paragraph(
            f"These are the {MOST_CLASSES} classes that are confused most; {wording.OTHERS} sums "
            f"the other {n_others:,}. All are in {context.full('confusion')}."
        )


def _pairs(scores: Scores) -> Iterator[Block]:
    if len(scores.classes) > 2 and len(pairs := scores.most_confused(_MOST_PAIRS)):
        yield Heading("Most confused")
        words = {"actual": map(shown, pairs["actual"]), "taken for": map(shown, pairs["predicted"])}
        numbers = {"rows": counts(pairs["n"]), "of the actual class": map(percent, pairs["share"])}
        yield table(words | numbers, numbers)


def _per_class(scores: Scores, context: Context) -> Iterator[Block]:
    classes = scores.per_class
    yield Heading("Each class")
    yield Paragraph(
        "Precision is the share of a class's predictions that are right. Recall is the share of "
        "its rows that are found. F1 balances the two."
    )
    if len(classes) > _MOST_CLASS_ROWS:
        classes = classes.sort_values("f1", kind="stable").iloc[:_MOST_CLASS_ROWS]
        yield Paragraph(f"These are the {_MOST_CLASS_ROWS} classes with the lowest F1.")
    shares = {name: map(percent, classes[name.lower()]) for name in ("precision", "recall", "F1")}
    yield table(
        {"class": map(shown, classes.index), "rows": counts(classes["n"]), **shares},
        numbers={"rows", *shares},
    )
    yield from left_to(
        len(scores.classes) - len(classes), "class", context.full("per_class"), "classes"
    )


def _lists_predictions(findings: Findings) -> bool:
    """The first rows are worth a table if they were asked about, or are all that there are."""
    if findings.scores is None:
        return findings.n_queries > 1
    return findings.fold_choices.empty or findings.n_queries == len(findings.first_predictions)


def _predictions(first: pd.DataFrame, n_rows: int, context: Context) -> Iterator[Block]:
    notes = map(_note, first["reason"], first["vote_tied"], first["n_missing"], strict=False)
    words = {"row": "query_id", "actual": "actual", "predicted": "predicted"}
    columns = {name: [*map(shown, first[key])] for name, key in words.items() if key in first}
    columns |= {"vote share": [*map(percent, first["vote_share"])], "note": [*notes]}
    columns = {name: texts for name, texts in columns.items() if any(texts) or name == "row"}
    listing = table(columns, numbers={"vote share"})
    yield listing._replace(header=[listings.row_noun(context.training), *listing.header[1:]])
    yield from left_to(n_rows - len(first), "row", context.full("predictions"))


def _predicted_counts(findings: Findings) -> Iterator[Block]:
    top = findings.predicted_counts.sort_values(ascending=False, kind="stable")
    yield Heading("Most predicted classes" if len(top) > _MOST_CLASS_ROWS else "Predicted classes")
    top = top.iloc[:_MOST_CLASS_ROWS]
    numbers = {"rows": counts(top), "share": map(percent, top / findings.n_queries)}
    yield table({"class": map(shown, top.index)} | numbers, numbers)


def _note(reason: str | None, is_tied: bool, n_missing: int) -> str:
    missing = f"{counted(n_missing, 'value')} filled in" if n_missing else ""
    return shown(reason) or "; ".join(filter(None, ["tied vote" * bool(is_tied), missing]))


def _importance(findings: Findings) -> Iterator[Block]:
    features = findings.importance
    if len(features) < 2 or findings.model.n_train < _LEAST_ROWS_FOR_IMPORTANCE:
        return
    first = features.iloc[:_MOST_FEATURES]
    yield Heading("Which columns matter")
    yield Paragraph(
        "Evidence is how far a column sets the winning class apart from the runner-up, up to 1; "
        "at 0 or below it does not help. Distance share is its part of the distance to the "
        "neighbours. Both are averages over a sample of the labelled rows."
    )
    numbers = {
        "evidence": [f"{value:z.3f}" for value in first["evidence"]],
        "distance share": [f"{value:.1%}" for value in first["distance_share"]],
    }
    yield table({"column": [*map(str, first.index)]} | numbers, numbers)
    if n_weaker := len(features) - len(first):
        yield Paragraph(
            f"{counted(n_weaker, 'other column has', 'other columns have')} less evidence."
        )


def _cases(findings: Findings, context: Context) -> Iterator[Block]:
    if not (cases := _worth_showing(findings)):
        return
    is_all_mistakes = all(case.is_mistake for case in cases)
    yield Heading("Mistakes and their neighbours" if is_all_mistakes else "Neighbours")
    yield Paragraph(" ".join(filter(None, _about_cases(findings, cases, context))))
    for case in cases:
        yield Heading(wording.case_headline(case, context.noun), 3)
        if own := _telling_values(case):
            yield Paragraph(wording.case_reason(case))
            yield from sections.neighbor_blocks(case.neighbors, own, findings.model.ties, context)


def _worth_showing(findings: Findings) -> list[Case]:
    """All the cases of a small run. In a larger one, right answers only make up a few."""
    cases = findings.cases
    n_open = sum(case.is_mistake or case.actual is None for case in cases)
    return cases if len(cases) == findings.n_queries else cases[: max(n_open, _MOST_RIGHT_CASES)]


def _about_cases(findings: Findings, cases: list[Case], context: Context) -> Iterator[str]:
    n_errors = findings.scores.n_errors if findings.scores else 0
    n_mistakes = sum(case.is_mistake for case in cases)
    if 0 < n_mistakes < len(cases):
        yield "The mistake comes first." if n_errors == 1 else "The mistakes come first."
    elif n_errors > n_mistakes:
        yield f"These are the first {n_mistakes} of {n_errors:,} mistakes."
    if n_others := findings.n_queries - len(cases):
        rows = counted(n_others, "more row")
        yield f"The neighbours of {rows} are in {context.full('neighbors')}."
    if wording.fold_line(findings):
        yield "A scored row has the k and the scale that were chosen without it."
    if len(findings.model.features) > sections.MOST_VALUES:
        yield "Each table shows the columns that favour its prediction most."
    yield context.naming


def _telling_values(case: Case) -> dict[Hashable, Any]:
    """All of a query's values if they are few, else those with the most evidence; none filled."""
    is_short = len(case.reasons) <= sections.MOST_VALUES
    reasons = case.reasons if is_short else case.given[: wording.MOST_REASONS]
    return {each.feature: each.value for each in reasons if not each.filled}


def _fold_choices(findings: Findings) -> Iterator[Block]:
    """What the folds chose beside the final model, unless all agree with it."""
    if not wording.fold_line(findings):
        return
    choices = findings.fold_choices
    first = list(choices.iloc[:_MOST_FOLD_CHOICES].itertuples())
    yield Paragraph(
        "The score does not come from this final model. Each part of the table was scored by a "
        "model that made its own choices, without those rows."
    )
    names = ["the final model", *(counted(row.n_folds, "fold") for row in first)]
    chosen = {
        name: [str(getattr(each, name)) for each in (findings.model, *first)]
        for name in wording.SETTINGS
    }
    yield table({"chosen by": names} | chosen, numbers={"k"})
    if n_others := int(choices["n_folds"].iloc[len(first) :].sum()):
        yield Paragraph(f"{counted(n_others, 'more fold')} made other choices.")
