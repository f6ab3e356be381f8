"""What each command does: load, call the library, write the report, show the summary."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from os.path import normpath
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from knnframe import api, loaders
from knnframe.cli import flags, summary, terminal
from knnframe.cli.flags import Request
from knnframe.cli.progress import Bar
from knnframe.errors import KnnframeWarning, counted
from knnframe.features import Training
from knnframe.report import wording, writing
from knnframe.report.summary import to_json

_WRITING = ("format", "html", "overwrite")


class Outcome(NamedTuple):
    """A finished command, for programs and for people."""

    facts: dict[str, Any]
    body: summary.Body


@dataclass
class Job:
    """One command under way. `read` and `notices` grow as its files are read."""

    request: Request
    folder: Path
    bar: Bar
    read: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def loading(self) -> dict[str, Any]:
        return self.request.among(flags.LOADING)

    @property
    def order(self) -> writing.Order:
        request = self.request
        return writing.Order(
            self.folder,
            command=request.command,
            read=self.read,
            inputs=request.inputs,
            notices=self.notices,
            **{name: request.given[name] for name in _WRITING if name in request.given},
        )

    def note(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        """Take the place of `warnings.showwarning`. Other libraries' warnings are not for users."""
        if issubclass(category, KnnframeWarning) and str(message) not in self.notices:
            self.notices.append(str(message))


def check_loading(request: Request) -> None:
    """Refuse a bad value of a loader's flag, before any file is opened."""
    loaders.Options(**request.among(flags.LOADING))


def perform(name: str, request: Request) -> None:
    """Carry out a command."""
    folder = Path(request.given.get("out") or _default_folder(name, request.inputs[0]))
    with Bar() as bar, warnings.catch_warnings(action="always", category=KnnframeWarning):
        job = Job(request, folder, bar)
        warnings.showwarning = job.note
        bar.stage("Reading")
        facts, body = {"classify": _classify, "tune": _tune, "audit": _audit}[name](job)
    if "json" in request.given:
        terminal.show(_json_lines(facts))
    else:
        pages = [folder / "report.md", *[folder / "report.html"] * ("html" in request.given)]
        terminal.show(summary.screen(job.read, facts["notices"], body, pages))


def _default_folder(command: str, path: str) -> Path:
    name = "stdin" if path == "-" else Path(normpath(Path(path).absolute())).name
    stem = loaders.stem(name).strip(". ") or "table"
    return Path("reports", stem if command == "classify" else f"{stem}-{command}")


def _json_lines(facts: dict[str, Any]) -> list[str]:
    lines = to_json(facts).split("\n")[:-1]
    if all(terminal.safe(line) == line for line in lines):
        return lines
    # JSON's own escapes keep the meaning, where the terminal's would not.
    return [json.dumps(facts, indent=2)]


def _classify(job: Job) -> Outcome:
    request = job.request
    given, has_queries = request.given, bool(request.among(flags.QUERIES))
    with api.connect(given["scheduler"]) if "scheduler" in given else nullcontext():
        options = loaders.Options(label=given.get("label"), **job.loading)
        may_be_large = "scheduler" in given and not request.inputs[1:]
        large = api.large_table(request.inputs[0], options) if may_be_large else None
        train = large or _load(job)
        run = api.start_run(
            train,
            given.get("label"),
            request.settings(large.columns() if large else train.columns),
            partial(_queries, job) if has_queries else None,
            on_cluster="scheduler" in given,
            **request.among(flags.SPLITS),
        )
        _noted(job, run.training)
        n_queries = loaders.count_rows(given["query"]) if "query" in given else run.n_own_queries
        job.bar.stage("Classifying", n_queries or None)
        facts = writing.write_run(run, job.order, job.bar)
        return Outcome(facts, summary.of_run(run, job.order.context(run.training), has_queries))


def _tune(job: Job) -> Outcome:
    frame, label = _load(job), job.request.given.get("label")
    tuning = api.start_tuning(frame, label, job.request.settings(frame.columns))
    job.bar.stage("Comparing settings")
    table, facts = writing.write_tuning(tuning.compare, _noted(job, tuning.training), job.order)
    return Outcome(facts, summary.of_tuning(table))


def _audit(job: Job) -> Outcome:
    frame, label = _load(job), job.request.given.get("label")
    audit = api.start_audit(frame, label, job.request.settings(frame.columns), job.bar)
    job.bar.stage("Auditing", len(_noted(job, audit.training)))
    return Outcome(writing.write_audit(audit, job.order), summary.of_audit(audit))


def _load(job: Job) -> pd.DataFrame:
    inputs, label = job.request.inputs, job.request.given.get("label")
    if len(inputs) == 1 and loaders.is_table(inputs[0]):
        return loaders.load(inputs[0], label=label, **job.loading)
    return loaders.load_classes(inputs if inputs[1:] else inputs[0], label=label, **job.loading)


def _noted(job: Job, training: Training) -> Training:
    job.read.append(_described(training.frame, wording.sizes(training)))
    return training


def _queries(job: Job, training: Training) -> Iterable[Any]:
    """The batches of rows to classify."""
    given, schema = job.request.given, training.schema
    if "point" in given:
        return [given["point"]]
    batches = loaders.load_queries(
        given["query"],
        like=training.frame,
        label=schema.label,
        features=schema.names,
        **job.loading,
    )
    return _logged(batches, job.read)


def _logged(batches: Iterable[pd.DataFrame], read: list[str]) -> Iterator[pd.DataFrame]:
    n_rows, line = 0, ""
    for batch in batches:
        n_rows += len(batch)
        line = _described(batch, counted(n_rows, "query", "queries"))
        yield batch
    read.append(line)


def _described(frame: pd.DataFrame, sizes: str) -> str:
    choices = loaders.describe(frame)
    return f"{loaders.source_name(frame)}: {sizes}" + (f" ({choices})" if choices else "")
