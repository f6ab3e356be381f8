"""Write a whole report: its tables, report.md, summary.json and, if asked for, report.html."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.features import Training
from knnframe.files import StrPath
from knnframe.loaders import source_name, stem
from knnframe.report.delimited import AddRows
from knnframe.report.document import Report
from knnframe.report.folder import ReportFolder
from knnframe.report.manifest import POINTS, Job, columns_hash, content_hash, seen_from
from knnframe.report.pages import as_html, as_markdown
from knnframe.report.sections import Context
from knnframe.report.tables import checked_format, table_writer
from knnframe.version import __version__

_MOST_RECORDS = 20


@dataclass(frozen=True)
class ReportOptions:
    """Where a report goes, in what form, and what it says of its own making."""

    folder: StrPath
    format: str = "csv"
    html: bool = False
    overwrite: bool = False
    command: str | None = None  # repeats the run
    inputs: Sequence[StrPath] = ()  # none for a frame, or standard input
    query_file: StrPath | None = None
    has_points: bool = False
    # These two may still grow while the queries are read.
    read: Sequence[str] = ()
    notices: Sequence[str] = ()


class Written(NamedTuple):
    report: Report
    summary: dict[str, Any]
    pages: list[Path]
    kept: Path | None  # where another job's report was moved to


class Draft(NamedTuple):
    """A report's files, which replace the earlier ones once all are whole."""

    path: Path
    context: Context
    job: Job

    def file(self, table: str) -> Path:
        return self.path / f"{table}.{self.context.format}"

    def stream(self, table: str, threads: int | None) -> AbstractContextManager[AddRows]:
        """Give a function that adds rows to a table."""
        return table_writer(self.file(table), str(self.context.format), threads)

    def write(self, table: str, frame: pd.DataFrame) -> None:
        with self.stream(table, threads=1) as add:
            add(frame)

    def saw_queries(self, frame: pd.DataFrame) -> None:
        """Queries that come from no file are known by their content."""
        if not isinstance(self.job.queries, str):
            self.job.queries = (self.job.queries or 0) + content_hash(frame)
            name = stem(source_name(frame) or "") or f"{self.job.queries % (1 << 32):08x}"
            self.job.name = f"{self.job.label}-{name}"


def write_report(
    kind: str,
    training: Training,
    options: ReportOptions,
    tables: Iterable[str],
    work: Callable[[Draft], Report],
) -> Written:
    """Check the folder, let `work` write some of these `tables`, and write what it reports."""
    context = Context(training, options.command, options.read, checked_format(options.format))
    job = _job(kind, training, options)
    folder = ReportFolder(options.folder, job, options.overwrite)
    pages = ["report.md", *["report.html"] * options.html]
    with folder.replaced([*pages, "summary.json", *map(context.place_of, tables)]) as path:
        report = work(Draft(path, context, job))
        notices = filter(None, [context.omission, *report.notices, *options.notices])
        report = replace(report, notices=list(dict.fromkeys(notices)))
        making = {"notices": report.notices, "command": options.command, "version": __version__}
        summary, blocks = _plain(report.facts | making), report.blocks()
        texts = {"report.md": as_markdown(blocks), "summary.json": to_json(summary)}
        if options.html:
            texts["report.html"] = as_html(blocks)
        for name, text in texts.items():
            # A file's name need not be valid Unicode.
            (path / name).write_bytes(text.encode(errors="backslashreplace"))
    return Written(report, summary, [Path(options.folder, page) for page in pages], folder.kept)


def _job(kind: str, training: Training, options: ReportOptions) -> Job:
    frame, label = training.frame, str(training.schema.label)
    paths = sorted(seen_from(options.folder, path) for path in options.inputs if path != "-")
    job = Job(kind, paths, label, name=label)
    if not paths:
        job.inputs = [(not options.inputs and source_name(frame)) or columns_hash(frame)]
        job.rows = content_hash(frame)
    if options.has_points:
        job.queries = POINTS
    elif options.query_file and options.query_file != "-":
        job.queries = seen_from(options.folder, options.query_file)
        job.name = f"{label}-{stem(Path(options.query_file).name)}"
    return job


def to_json(summary: Mapping[str, Any]) -> str:
    """The text of summary.json."""
    return json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    """Only what JSON has: a frame's first rows, text for other types, null for a missing number."""
    if isinstance(value, pd.DataFrame):
        value = value.iloc[:_MOST_RECORDS].to_dict("records")
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, int | str) or (isinstance(value, float) and isfinite(value)):
        return value
    return None if pd.isna(value) else str(value)
