"""The sections of a classification's report, in order."""

from collections.abc import Iterator, Mapping

import pandas as pd

from knnframe.errors import counted
from knnframe.evaluation import Findings, Run, Scores
from knnframe.evaluation.ranking import Ranking
from knnframe.report import cases, confusion, sections, wording
from knnframe.report.document import Block, Figure, Heading, Paragraph, table
from knnframe.report.sections import Context
from knnframe.report.wording import counts, named, percent, shown

_MOST_CLASS_ROWS = 30
_MOST_PAIRS = 10
_MOST_FEATURES = 10
_MOST_FOLD_CHOICES = 5
#: Fewer scored rows than this say too little about a class, a column or the probabilities.
FEWEST_ROWS = 20
#: The call list shows the thresholds that find these shares of the positive class.
_RECALLS = (0.25, 0.5, 0.75, 0.9)


def all_sections(run: Run, context: Context, figures: Mapping[str, Figure]) -> Iterator[Block]:
    """The report's body, in order."""
    findings = run.findings

    def figure(name: str) -> list[Block]:
        return [figures[name]] if name in figures else []

    if scores := findings.scores:
        yield Heading("Confusion matrix")
        yield from figure("confusion")
        yield from confusion.with_totals(scores, context.place_of("confusion"))
        yield from _pairs(scores)
        yield from _per_class(scores, context)
        yield from _importance(findings, figure("importance"))
        if findings.ranking and scores.n_evaluated >= FEWEST_ROWS:
            yield from _probabilities(findings.ranking, context)
            yield from (*figure("roc"), *figure("precision_recall"), *figure("calibration"))
    yield from _first_predictions(findings, context)
    yield from figure("map")
    yield from cases.section(findings, context)
    more = [*_fold_choices(findings), *figure("error_by_k")]
    yield from sections.model_blocks(findings.model, run.settings, context, more)
    yield from sections.closing(context)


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
    yield context.rest_of("per_class", len(scores.classes) - len(classes), "class", "classes")


def _first_predictions(findings: Findings, context: Context) -> Iterator[Block]:
    """The first rows are worth a table if they were asked about, or are all that there are."""
    scores, first, n_rows = findings.scores, findings.first_predictions, findings.n_queries
    is_cut, heading = n_rows > len(first), "Predictions"
    if not scores and is_cut:
        yield from _predicted_counts(findings)
    elif scores and len(findings.first_unlabelled) and is_cut:
        first, n_rows = findings.first_unlabelled, n_rows - scores.n_evaluated
        heading = "Predictions for the rows without a label"
    elif (is_cut and not findings.fold_choices.empty) or (not scores and n_rows <= 1):
        return
    columns = {
        "actual": [*map(shown, first.get("actual", ()))],
        "predicted": [*map(shown, first["predicted"])],
        "vote share": [*map(percent, first["vote_share"])],
        "note": [*map(_note, first["reason"], first["vote_tied"], first["n_missing"], strict=True)],
    }
    yield Heading(heading)
    yield context.row_table(first["query_id"], columns, {"vote share"})
    yield context.rest_of("predictions", n_rows - len(first), "row")


def _predicted_counts(findings: Findings) -> Iterator[Block]:
    top = findings.predicted_counts.sort_values(ascending=False, kind="stable")
    yield Heading("Most predicted classes" if len(top) > _MOST_CLASS_ROWS else "Predicted classes")
    top = top.iloc[:_MOST_CLASS_ROWS]
    numbers = {"rows": counts(top), "share": map(percent, top / findings.n_queries)}
    yield table({"class": map(shown, top.index)} | numbers, numbers)


def _note(reason: str | None, is_tied: bool, n_missing: int) -> str:
    missing = f"{counted(n_missing, 'value')} filled in" if n_missing else ""
    return shown(reason) or "; ".join(filter(None, ["tied vote" * bool(is_tied), missing]))


def telling_importance(findings: Findings) -> pd.DataFrame | None:
    """The columns' importance, if there are columns to compare and rows to do it on."""
    if not findings.scores or findings.scores.n_evaluated < FEWEST_ROWS:
        return None
    return findings.importance if len(findings.model.features) > 1 else None


def _importance(findings: Findings, figure: list[Block]) -> Iterator[Block]:
    if (features := telling_importance(findings)) is None:
        return
    first = features.iloc[:_MOST_FEATURES]
    yield Heading("Which columns matter")
    yield Paragraph(
        "Each column of the held-out rows was shuffled in turn. The more that adds to the error "
        "rate and to the Brier score, the more the answers depend on it. Columns that say the "
        "same can cover for each other."
    )
    yield from figure
    numbers = {
        "error rate": [f"{100 * value:+z.1f} points" for value in first["error_increase"]],
        "Brier score": [f"{value:+z.3f}" for value in first["brier_increase"]],
    }
    yield table({"column": [*map(str, first.index)]} | numbers, numbers)
    if n_weaker := len(features) - len(first):
        yield Paragraph(
            f"{counted(n_weaker, 'other column matters', 'other columns matter')} less."
        )


def _probabilities(ranking: Ranking, context: Context) -> Iterator[Block]:
    yield Heading("Probabilities")
    ranks = (
        f"AUC is {ranking.auc:.3f}, where 0.5 is chance and 1 a perfect ranking, and average "
        f"precision {ranking.average_precision:.3f}. "
    )
    yield Paragraph(
        f"{ranks * pd.notna(ranking.auc)}Log loss is {ranking.log_loss:.3f} and the Brier score "
        f"{ranking.brier:.3f}; lower is better. Each row's probabilities are in "
        f"{context.place_of('probabilities')}."
    )
    if ranking.positive is None or pd.isna(ranking.auc):
        return
    levels = ranking.thresholds
    levels = levels.iloc[pd.unique(levels["recall"].searchsorted(_RECALLS))]
    yield Paragraph(f"Flagging the rows by their probability of {named(ranking.positive)} gives:")
    numbers = {
        "from": map(percent, _rounded_down(levels["threshold"])),
        "rows flagged": counts(levels["n_flagged"]),
        **{name: map(percent, levels[name]) for name in ("precision", "recall")},
    }
    yield table(numbers, numbers)


def _rounded_down(thresholds: pd.Series) -> pd.Series:
    """A reader will type these in, and 66.7% would not flag two votes of three."""
    steps = (thresholds * 1000 + 1e-9) // 1
    return (steps / 1000).where(steps > 0, thresholds)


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
