"""The report of a classification: its tables, its verdict and its facts."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from knnframe.classifier.answers import Progress
from knnframe.errors import counted, quoted
from knnframe.evaluation import Batch, Findings, Run, Scores
from knnframe.evaluation.views import Marks
from knnframe.report import cases, confusion, sections, wording
from knnframe.report.document import Block, Figure, Limits, Report
from knnframe.report.run_sections import FEWEST_ROWS, all_sections, telling_importance
from knnframe.report.sections import Context
from knnframe.report.tables import flattened, with_first
from knnframe.report.wording import joined, named, percent
from knnframe.report.writing import Draft, ReportOptions, Written, write_report
lazy from knnframe.report.figures import figures_of

_SCORE_FACTS = (
    *("n_evaluated", "n_errors", "error_rate", "error_interval", "accuracy"),
    *("balanced_accuracy", "baseline_error_rate", "coverage"),
)
_RANKING_FACTS = ("positive", "auc", "average_precision", "log_loss", "brier")
_UNSCORED = "No query has a label, so there is no error rate."
_MOST_CLASSES_NAMED, _MOST_DRIVERS = 3, 3
#: The terminal names a class that is missed this often, and this many times as often as any row.
_OFTEN, _TIMES_AS_OFTEN = 0.2, 1.5
#: With more classes than this, `probabilities` has only each row's likeliest few.
_MOST_PROBABILITY_COLUMNS, _LIKELIEST = 30, 5


def write_run(run: Run, options: ReportOptions, progress: Progress | None = None) -> Written:
    """Carry out a run, writing its answers as they come, and then its report."""

    def work(draft: Draft) -> Report:
        marks = Marks() if options.html else None
        _stream(run, draft, marks, progress)
        if scores := run.scores:
            draft.write("confusion", confusion.for_file(scores))
            draft.write("per_class", flattened(scores.per_class))
        return describe(run, draft.context, figures_of(run, marks) if marks else {})

    tables = ["predictions", "probabilities", "neighbors", "confusion", "per_class"]
    return write_report("classify", run.training, options, tables, work)


def _stream(run: Run, draft: Draft, marks: Marks | None, progress: Progress | None) -> None:
    """Write the long tables."""
    context, n_neighbors = draft.context, 0
    with (
        draft.stream("predictions", run.settings.threads) as add_predictions,
        draft.stream("probabilities", run.settings.threads) as add_probabilities,
        draft.stream("neighbors", run.settings.threads) as add_neighbors,
    ):
        for batch in run.batches(progress):
            add_predictions(with_first(batch.predictions, "query_id", batch.ids))
            for piece in _probabilities(batch, len(run.training.schema.classes)):
                add_probabilities(piece)
            n_neighbors += batch.n_neighbors
            if context.admits_neighbors(n_neighbors, run.model.k):
                for piece in batch.neighbor_tables(for_printing=context.format != "parquet"):
                    add_neighbors(piece)
            if run.protocol is None:
                draft.saw_queries(batch.frame)
            if marks:
                marks.record(batch)
    if context.omission:
        draft.file("neighbors").unlink(missing_ok=True)


def _probabilities(batch: Batch, n_classes: int) -> Iterable[pd.DataFrame]:
    if n_classes > _MOST_PROBABILITY_COLUMNS:
        return batch.likeliest_classes(_LIKELIEST)
    return [with_first(batch.probabilities, "query_id", batch.ids)]


def describe(run: Run, context: Context, figures: Mapping[str, Figure] = frozendict()) -> Report:
    """What a finished run has to say."""
    findings, scores = run.findings, run.scores
    return Report(
        title=context.title("Predicting"),
        verdict=_score_verdict(run, scores) if scores else _verdict(run),
        details=list(_details(findings, scores, context)) if scores else [],
        remarks=list(_remarks(findings, scores)) if scores else [_UNSCORED],
        guess=context.guess,
        notices=findings.notices,
        settings=wording.model_line(findings.model, run.settings),
        choice=findings.model.choice,
        fold_choice=wording.fold_line(findings),
        sections=partial(all_sections, run, context, figures),
        excerpts=partial(_excerpts, run, context),
        facts=_facts(run),
    )


def _score_verdict(run: Run, scores: Scores) -> str:
    is_one_split = (
        run.protocol is None or "test_size" in run.split or run.training.times is not None
    )
    return (
        f"Error rate {percent(scores.error_rate)}: {scores.n_errors:,} of "
        f"{counted(scores.n_evaluated, 'row')} wrong, {'on' if is_one_split else 'by'} "
        f"{run.findings.protocol}."
    )


def _verdict(run: Run) -> str:
    n_queries, counts = run.findings.n_queries, run.findings.predicted_counts
    if n_queries == 1:
        outcome = cases.outcome(run.findings.cases[0])
        return f"{outcome[0].upper()}{outcome[1:]}."
    top = counts[counts > 0].sort_values(ascending=False, kind="stable")
    parts = [f"{n:,} as {named(name)}" for name, n in top.iloc[:_MOST_CLASSES_NAMED].items()]
    if n_others := top.iloc[_MOST_CLASSES_NAMED:].sum():
        parts.append(f"{n_others:,} as other classes")
    if n_unanswered := n_queries - int(counts.sum()):
        parts.append(f"{n_unanswered:,} without a prediction")
    return f"Classified {counted(n_queries, 'row')}{': ' * bool(parts)}{joined(parts)}."


def _details(findings: Findings, scores: Scores, context: Context) -> Iterator[str]:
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


def _remarks(findings: Findings, scores: Scores) -> Iterator[str]:
    """What a page has room for, and a terminal has not."""
    if scores.n_errors and not _is_lopsided(scores):
        yield _most_missed(scores)
    if (table := telling_importance(findings)) is not None:
        increases = table["error_increase"].iloc[:_MOST_DRIVERS]
        top = increases[increases >= max(0.001, increases.max() / 10)]
        names = [quoted(name) for name in (top.index if len(top) else table.index[:1])]
        if table["brier_increase"].iloc[0] > 0:
            yield f"The answers depend most on {joined(names)}."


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
    table = scores.per_class.dropna(subset="recall")
    sizeable = table[table["n"] >= min(table["n"].median(), FEWEST_ROWS)]
    table = sizeable if (sizeable["recall"] < 1).any() else table
    return table.iloc[table["recall"].argmin()]


def _is_lopsided(scores: Scores) -> bool:
    missed = 1 - _worst_class(scores)["recall"]
    is_often = missed >= max(_OFTEN, _TIMES_AS_OFTEN * scores.error_rate)
    return bool(is_often) and scores.n_evaluated >= FEWEST_ROWS


def _most_missed(scores: Scores) -> str:
    worst = _worst_class(scores)
    n, missed = int(worst["n"]), 1 - worst["recall"]
    return (
        f"{named(worst.name)} is missed most: {percent(missed)} of its rows "
        f"({round(missed * n):,} of {n:,})."
    )


def _others(error_rate: float | None) -> str:
    return "" if error_rate is None else f"; on the others the error rate is {percent(error_rate)}"


def _excerpts(run: Run, context: Context, limits: Limits) -> Iterator[Iterator[Block]]:
    if run.scores:
        yield confusion.for_screen(run.scores, limits.classes)
    yield cases.for_screen(run.findings, context, limits.rows, all_asked=run.protocol is None)


def _facts(run: Run) -> dict[str, Any]:
    findings = run.findings
    facts = sections.model_facts(findings.model) | {"n_queries": findings.n_queries}
    if scores := findings.scores:
        facts |= {"protocol": findings.protocol}
        facts |= {name: getattr(scores, name) for name in _SCORE_FACTS}
        facts |= {
            "confusion": confusion.for_json(scores),
            "per_class": scores.per_class.to_dict("index"),
            "n_copies": findings.n_copies,
            "error_rate_without_copies": findings.error_rate_without_copies,
            "n_in_shared_groups": findings.n_in_shared_groups,
            "error_rate_in_new_groups": findings.error_rate_in_new_groups,
            "fold_choices": findings.fold_choices,
            "importance": run.importance.reset_index(),
        }
        facts |= {name: getattr(findings.ranking, name, None) for name in _RANKING_FACTS}
    return facts | {
        "predicted_counts": findings.predicted_counts.to_dict(),
        "first_predictions": findings.first_predictions,
    }
