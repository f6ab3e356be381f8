"""Each command: its flags, and what it does."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from knnframe.cli import flags
from knnframe.cli.flags import Flag
lazy from knnframe import api, jobs, loaders
lazy from knnframe.cli import one_file
lazy from knnframe.cli.session import Session
lazy from knnframe.report.auditing import write_audit
lazy from knnframe.report.classification import write_run
lazy from knnframe.report.tuning import write_tuning

type _Perform = Callable[[Session], None]


class Command(NamedTuple):
    perform: _Perform
    purpose: str
    flags: Sequence[Flag]
    inputs: str = (
        "INPUT is a labelled table, or - for standard input. Several files, or a folder of them, "
        "are a class each."
    )
    usage: str = "INPUT..."
    least_inputs: int = 1


def _classify(session: Session) -> None:
    given = session.invocation.given
    on_cluster = "scheduler" in given
    with api.connect(given["scheduler"]) if on_cluster else nullcontext():
        table = _large_table(session) if on_cluster else None
        train = session.load() if table is None else table
        run = jobs.start_run(
            train,
            session.label,
            session.invocation.settings(train.columns if table is None else table.columns()),
            session.queries_for,
            on_cluster=on_cluster,
            **session.invocation.among(flags.SPLITS),
        )
        session.begin("Classifying", run.training, session.count_queries() or run.n_own_queries)
        session.show(write_run(run, session.report_options(), session.progress))


def _large_table(session: Session) -> Any:
    """The input, if it is so large that the workers must read it themselves."""
    first, *others = session.invocation.inputs
    options = loaders.Options(label=session.label, **session.loading)
    return None if others else api.large_table(first, options)


def _tune(session: Session) -> None:
    frame = session.load()
    tuning = jobs.start_tuning(frame, session.label, session.invocation.settings(frame.columns))
    session.begin("Comparing settings", tuning.training)
    session.show(write_tuning(tuning, session.report_options("-tune")))


def _audit(session: Session) -> None:
    frame = session.load()
    settings = session.invocation.settings(frame.columns)
    audit = jobs.start_audit(frame, session.label, settings, session.progress)
    session.begin("Auditing", audit.training, len(audit.training))
    session.show(write_audit(audit, session.report_options("-audit")))


_SHARED = [*flags.LOADING, *flags.OUTPUT]
COMMANDS = {
    "classify": Command(
        _classify,
        "Score a labelled table, or classify new rows, and write a report.",
        [flags.LABEL, *flags.QUERIES, *flags.SETTINGS, *flags.SPLITS, flags.SCHEDULER, *_SHARED],
    ),
    "tune": Command(
        _tune,
        "Compare values of k, scales, metrics and weights, best first.",
        [flags.LABEL, *flags.TUNING, *_SHARED],
    ),
    "audit": Command(
        _audit,
        "List the rows whose label their neighbours contradict.",
        [flags.LABEL, *flags.SETTINGS, *_SHARED],
    ),
    # A lambda puts off the import until the command runs.
    "fit": Command(
        lambda session: one_file.fit(session),
        "Fit a model, and save it as one Parquet file.",
        [flags.LABEL, *flags.SETTINGS, flags.KEEP_IN_MODEL, *flags.LOADING, *flags.MODEL_FILE],
    ),
    "predict": Command(
        lambda session: one_file.predict(session),
        "Write a file's own columns with a model's answers beside them.",
        [*flags.ANSWERS, *flags.TABLE_FILE, flags.LABEL, *flags.SETTINGS, *flags.LOADING],
        "MODEL is a file from `knnframe fit`, or a training table with --label and any settings. "
        "QUERIES is a table of any size, or - for standard input.",
        "MODEL QUERIES",
        least_inputs=2,
    ),
    "neighbors": Command(
        lambda session: one_file.neighbors(session),
        "List the rows most like each row, or like some queries.",
        [*flags.SEARCH, *flags.LOADING, *flags.TABLE_FILE],
        "INPUT is a table, or - for standard input. It needs no label.",
    ),
}
