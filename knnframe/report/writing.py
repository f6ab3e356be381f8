"""Write a whole report: its tables, report.md, summary.json and, if asked for, report.html."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.answers import Progress
from knnframe.evaluation import Audit, Batch, Run
from knnframe.evaluation.findings import MOST_FIRST_PREDICTIONS
from knnframe.evaluation.views import Marks
from knnframe.features import Training
from knnframe.loaders import source_name
from knnframe.report import markdown, run_report, side_reports, summary
from knnframe.report.cells import with_first
from knnframe.report.document import Block, Figure
from knnframe.report.files import StrPath
from knnframe.report.folder import Destination
from knnframe.report.sections import Context
from knnframe.report.tables import Add, checked_format, table_file

_RUN_TABLES = ["predictions", "neighbors", "confusion", "per_class"]


@dataclass(frozen=True)
class Order:
    """Where a report goes, in what form, and what it says of its own making.

    `command` repeats the run, `read` has lines that say what was read, and `inputs` are the files
    by which a later run knows whether the report is its own to replace. `notices` follow the run's
    own; they and `read` may still grow while the queries are read.
    """

    folder: StrPath
    format: str = "csv"
    html: bool = False
    overwrite: bool = False
    command: str | None = None
    read: Sequence[str] = ()
    inputs: Sequence[StrPath] = ()
    notices: Sequence[str] = ()

    def context(self, training: Training, call: str | None = None) -> Context:
        return Context(training, self.command or call, self.read, checked_format(self.format))

    def draft(self, kind: str, tables: list[str], context: Context) -> AbstractContextManager[Path]:
        """A place for the report's files, which replace the earlier ones once all are whole."""
        source = "" if "-" in self.inputs else source_name(context.training.frame)
        subject = source or _subject(context.training)
        destination = Destination(self.folder, self.inputs, self.overwrite, kind, subject)
        return destination.replaced([*map(context.full, tables), *["report.html"] * self.html])

    def after(self, notices: list[str]) -> list[str]:
        """These notices, then the order's own, each once."""
        return list(dict.fromkeys([*notices, *self.notices]))


def write_run(run: Run, order: Order, progress: Progress | None = None) -> dict[str, Any]:
    """Carry out a run, writing its answers as they come, and return its summary."""
    context = order.context(run.training, python_call(run))
    format, threads = str(context.format), run.settings.threads
    # The long tables stay open to the end, which gives their last pieces time to be printed.
    with (
        order.draft("classify", _RUN_TABLES, context) as draft,
        table_file(draft / context.full("predictions"), format, threads) as add_predictions,
        table_file(draft / context.full("neighbors"), format, threads) as add_neighbors,
    ):
        marks = Marks() if order.html else None
        files = add_predictions, add_neighbors
        unlabelled = _stream(run.batches(progress), *files, format != "parquet", marks)
        findings = replace(run.findings, notices=order.after(run.findings.notices))
        if (scores := findings.scores) is not None:
            tables = {"confusion": scores.confusion, "per_class": scores.per_class}
            flat = {name: with_first(t, t.index.name, t.index) for name, t in tables.items()}
            _write_tables(draft, flat, context, threads)
        figures = _figures(run, marks) if marks else {}
        blocks = run_report.describe(findings, context, figures, unlabelled)
        return _write_texts(draft, blocks, summary.of_run(findings, context), order.html)


def write_tuning(
    tune: Callable[[], pd.DataFrame], training: Training, order: Order
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Carry out `tune`, write its report, and return its table and its summary."""
    context = order.context(training)
    with order.draft("tune", ["tuning"], context) as draft:
        table = tune()
        notices = order.after(training.notices())
        _write_tables(draft, {"tuning": table}, context, None)
        blocks = side_reports.describe_tuning(table, context, notices)
        facts = summary.of_tuning(table, context, notices)
        return table, _write_texts(draft, blocks, facts, order.html)


def write_audit(audit: Audit, order: Order) -> dict[str, Any]:
    """Carry out an audit, write its suspects and their neighbours, and return its summary."""
    context = order.context(audit.training)
    with order.draft("audit", ["suspects", "neighbors"], context) as draft:
        suspects = with_first(audit.suspects, "query_id", audit.ids)
        suspects["witnesses"] = pd.Series(audit.witnesses, dtype=object)
        tables = {"suspects": suspects, "neighbors": audit.neighbors}
        _write_tables(draft, tables, context, audit.settings.threads)
        notices = order.after(audit.training.notices())
        facts = summary.of_audit(audit, suspects, context, notices)
        blocks = side_reports.describe_audit(audit, context, notices)
        return _write_texts(draft, blocks, facts, order.html)


def python_call(run: Run) -> str:
    """The call that repeats a run."""
    frames = "train, test" if run.protocol is None else "train"
    given = {"label": run.training.schema.label, **run.split, **run.settings.changed()}
    spelled = (f"{name}={list(v) if isinstance(v, tuple) else v!r}" for name, v in given.items())
    return f"knnframe.evaluate({frames}, {', '.join(spelled)})"


def _subject(training: Training) -> str:
    """What stands for an input without a name: a frame, or standard input."""
    columns = "\0".join(sorted(map(str, training.frame.columns))).encode(errors="replace")
    return f"frame {zlib.crc32(columns):08x} with label {training.schema.label}"


def _stream(
    batches: Iterable[Batch],
    add_predictions: Add,
    add_neighbors: Add,
    is_text: bool,
    marks: Marks | None,
) -> list[pd.DataFrame]:
    """Write the two long tables, and keep the first predictions for rows without a label."""
    unlabelled, room = [], MOST_FIRST_PREDICTIONS
    for batch in batches:
        add_predictions(table := with_first(batch.predictions, "query_id", batch.ids))
        if "actual" in table and len(rows := np.flatnonzero(table["actual"].isna())[:room]):
            unlabelled.append(table.iloc[rows])
            room -= len(rows)
        for piece in batch.neighbor_tables(for_printing=is_text):
            add_neighbors(piece)
        if marks is not None:
            marks.record(batch)
    return unlabelled


def _figures(run: Run, marks: Marks) -> dict[str, Figure]:
    from knnframe.report.figures import figures_of

    return figures_of(run, marks)


def _write_tables(
    draft: Path, tables: Mapping[str, pd.DataFrame], context: Context, threads: int | None
) -> None:
    for name, table in tables.items():
        with table_file(draft / context.full(name), str(context.format), threads) as add:
            add(table)


def _write_texts(
    draft: Path, blocks: Iterable[Block], facts: dict[str, Any], html: bool
) -> dict[str, Any]:
    document = list(blocks)
    texts = {"report.md": markdown.render(document), "summary.json": summary.to_json(facts)}
    if html:
        from knnframe.report.page import render_page

        texts["report.html"] = render_page(document)
    for name, text in texts.items():
        # A file's name need not be valid Unicode.
        (draft / name).write_bytes(text.encode(errors="backslashreplace"))
    return facts
