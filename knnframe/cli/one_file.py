"""The commands that write one file, and no report: `fit`, `predict` and `neighbors`."""

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from knnframe import Model, api, jobs, loaders
from knnframe.cli import flags, values
from knnframe.cli.session import Session, terminal
from knnframe.errors import KnnframeError, counted, listed, no_such_column, option, quoted
from knnframe.files import replacing, require_new
from knnframe.loaders.frames import find_name
from knnframe.report.delimited import text_writer
from knnframe.report.tables import format_of, table_writer
from knnframe.shell import until_reader_leaves
from knnframe.threads import read_ahead, spans

_CELLS_AT_ONCE = 1 << 21


def fit(session: Session) -> None:
    """Fit a model to the input, save it, and show it."""
    given, inputs = session.invocation.given, session.invocation.inputs
    _check_out(session)
    model = _fitted(session, inputs, [*flags.SETTINGS, flags.KEEP_IN_MODEL])
    model.save(given["out"], given.get("overwrite", False))
    _end(session, [*repr(model).split("\n"), f"Saved {given['out']}"])


def predict(session: Session) -> None:
    """Write the queries' own columns, and the answers beside them."""
    *sources, path = session.invocation.inputs
    _check_out(session)
    if len(sources) == 1 and jobs.is_meant_as_model(sources[0], session.label is not None):
        model = _stored(session, sources[0])
    else:
        model = _fitted(session, sources, flags.SETTINGS)
    session.progress.stage("Predicting", loaders.count_rows(path) or None)
    _write(session, _scored(session, model, path))


def neighbors(session: Session) -> None:
    """Write each row's neighbours among the others, or each query's."""
    given = session.invocation.given
    _check_out(session)
    frame = session.load()
    pieces = jobs.start_neighbors(
        frame,
        session.invocation.settings(frame.columns),
        session.queries_for,
        session.progress,
        columns=values.column_names(given.get("keep", ()), frame.columns),
        all_ties="all_ties" in given,
    )
    session.progress.stage(
        "Searching", session.count_queries() if session.queries_for else len(frame)
    )
    _write(session, pieces)


def _check_out(session: Session) -> None:
    """Refuse, before any work, to replace a file unasked or an input at all."""
    given = session.invocation.given
    if "out" not in given:
        return
    out = Path(given["out"]).expanduser()
    for name in filter(None, [*session.invocation.inputs, given.get("query")]):
        with suppress(OSError):
            source = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).expanduser().stat()
            places = [out, *out.resolve().parents]
            if any(os.path.samestat(source, place.stat()) for place in places):
                raise KnnframeError(
                    f"{option('out', given['out'])} would replace an input. Give another name."
                )
    require_new(given["out"], "overwrite" in given)


def _fitted(session: Session, inputs: list[str], taken: list[flags.Flag]) -> Model:
    frame = session.load(inputs)
    session.progress.stage("Fitting")
    return api.fit(frame, session.label, **session.invocation.settings(frame.columns, taken))


def _stored(session: Session, path: str) -> Model:
    given = session.invocation.among([flags.LABEL, *flags.SETTINGS])
    model = api.load_model(path, threads=given.pop("threads", None))
    for name in given:
        raise KnnframeError(
            f"{quoted(path, 200)} is a fitted model, so {option(name)} can no longer change it. "
            "Give that flag to `knnframe fit`."
        )
    return model


def _scored(session: Session, model: Model, path: str) -> Iterator[pd.DataFrame]:
    given = session.invocation.given
    wanted = {name: name in given for name in ("probabilities", "novelty")}
    n_rows = _CELLS_AT_ONCE // (len(model.features) + len(model.classes) * wanted["probabilities"])
    batches = loaders.stream_queries(path, **jobs.layout_of(model), **session.loading)
    # A batch waits with its rows, since a refusal can name their lines only while it lives.
    waiting: deque[tuple[pd.DataFrame, pd.DataFrame]] = deque()

    def queries() -> Iterator[pd.DataFrame]:
        for batch, typed in read_ahead(batches, given.get("threads")):
            own = _kept(typed, given.get("keep"), loaders.source_name(batch) or path)
            for rows in spans(len(batch), n_rows):
                waiting.append((own.iloc[rows], batch))
                yield batch.iloc[rows]

    for answers in model.classify(queries(), **wanted):
        session.progress(len(answers))
        yield _beside(waiting.popleft()[0], answers, given.get("as"))


def _kept(typed: pa.Table, texts: Iterable[str] | None, source: str) -> pd.DataFrame:
    """The queries' own columns, as they were typed."""
    frame = typed.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    if texts is None:
        return frame
    places = {}
    for name in values.column_names(texts, frame.columns):
        places[name] = find_name(name, dict(enumerate(frame.columns)))
        if places[name] is None:
            raise no_such_column(name, frame.columns, source)
    return frame.iloc[:, list(dict.fromkeys(places.values()))]


def _beside(own: pd.DataFrame, answers: pd.DataFrame, name: str | None) -> pd.DataFrame:
    answers = answers.drop(columns=["vote_tied", "n_missing", "reason"]).set_axis(own.index)
    if name:
        answers = answers.drop(columns="vote_share").rename(columns={"predicted": name})
    table = pd.concat([own, answers], axis="columns")
    if len(twice := table.columns[table.columns.duplicated()]):
        raise KnnframeError(
            f"The table would have two columns called {listed(twice)}. Name the answer with "
            f"{option('as')}, or pick the queries' columns with {option('keep')}."
        )
    return table


def _write(session: Session, pieces: Iterable[pd.DataFrame]) -> None:
    """Stream one table to the file that was named, or else to standard output."""
    given, n_rows = session.invocation.given, 0
    out, threads = given.get("out"), given.get("threads")
    if out is None:
        if sys.stdout.isatty():
            session.progress.close()
        with until_reader_leaves(), text_writer(sys.stdout.buffer, "csv", threads) as add:
            for piece in pieces:
                add(piece)
        return _end(session, [])
    with replacing(out) as draft, table_writer(draft, format_of(out), threads) as add:
        for piece in pieces:
            add(piece)
            n_rows += len(piece)
    return _end(session, [f"Wrote {counted(n_rows, 'row')} to {out}"])


def _end(session: Session, lines: list[str]) -> None:
    """Notices go to standard error, so that standard output can be the table."""
    session.progress.close()
    screen = terminal()
    for notice in session.notices:
        print(*screen.wrapped(notice, "Note"), sep="\n", file=sys.stderr)
    with until_reader_leaves():
        sys.stdout.writelines(f"{screen.safe(line)}\n" for line in lines)
