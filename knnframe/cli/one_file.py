"""The commands that write one file, and no report: `fit`, `predict` and `neighbors`."""

import os
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from knnframe import loaders
from knnframe.classifier import Model, model_file, similar, tables
from knnframe.classifier.answers import answer
from knnframe.classifier.calls import Call
from knnframe.classifier.fitted import Fitted
from knnframe.cli import flags, values
from knnframe.cli.session import Session, terminal
from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.features import Oddities, Queries, Training, read_queries, read_training
from knnframe.features.frames import require_column
from knnframe.features.training import with_found_id
from knnframe.files import replacing, require_new
from knnframe.report.delimited import text_writer
from knnframe.report.tables import format_of, table_writer
from knnframe.settings import Settings
from knnframe.shell import until_reader_leaves
from knnframe.threads import spans, thread_stream

_CELLS_AT_ONCE = 1 << 21


def fit(session: Session) -> None:
    """Fit a model to the input, save it, and show it."""
    given, inputs = session.invocation.given, session.invocation.inputs
    _check_out(session)
    fitted = _fitted(session, inputs, [*flags.SETTINGS, flags.KEEP_IN_MODEL])
    model = Model(fitted)
    model.save(given["out"], given.get("overwrite", False))
    _end(session, [*repr(model).split("\n"), f"Saved {given['out']}"])


def predict(session: Session) -> None:
    """Write the queries' own columns, and the answers beside them."""
    *sources, path = session.invocation.inputs
    _check_out(session)
    if len(sources) == 1 and _is_meant_as_model(sources[0], session.label):
        fitted = _stored(session, sources[0])
    else:
        fitted = _fitted(session, sources, flags.SETTINGS)
    session.progress.stage("Predicting", loaders.count_rows(path) or None)
    _write(session, _scored(session, fitted, path))


def neighbors(session: Session) -> None:
    """Write each row's neighbours among the others, or each query's."""
    given = session.invocation.given
    _check_out(session)
    frame = session.load()
    settings = similar.unlabelled_settings(session.invocation.settings(frame.columns))
    training = with_found_id(similar.read_unlabelled(frame, settings))
    session.notices += training.notices()
    among_others = not session.invocation.among(flags.QUERIES)
    fitted = similar.searchable(training, settings, among_others=among_others)
    columns = values.column_names(given.get("keep", ()), frame.columns)
    call = Call.neighbors(training, columns, "all_ties" in given)
    session.progress.stage("Searching", len(training) if among_others else session.count_queries())
    batches = [Queries.leaving_out(training)] if among_others else _queries(session, fitted)
    _write(session, _neighbor_tables(session, fitted, call, batches))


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


def _fitted(session: Session, inputs: list[str], taken: list[flags.Flag]) -> Fitted:
    frame = session.load(inputs)
    settings = Settings.of(session.invocation.settings(frame.columns, taken))
    training = read_training(frame, session.label, settings)
    session.notices += training.notices()
    session.progress.stage("Fitting")
    return Fitted.of(training, settings)


def _is_meant_as_model(path: str, label: Hashable | None) -> bool:
    """A Parquet file is trained on only if its label is named, and never if it is a model."""
    if not Path(path).expanduser().is_file():
        return False
    return model_file.is_parquet(path) if label is None else model_file.is_model(path)


def _stored(session: Session, path: str) -> Fitted:
    fitted, given = model_file.load(path), session.invocation.among([flags.LABEL, *flags.SETTINGS])
    settings = replace(fitted.settings, threads=given.pop("threads", fitted.settings.threads))
    for name in given:
        raise KnnframeError(
            f"{quoted(path, 200)} is a fitted model, so {option(name)} can no longer change it. "
            "Give that flag to `knnframe fit`."
        )
    return replace(fitted, settings=settings)


def _scored(session: Session, fitted: Fitted, path: str) -> Iterator[pd.DataFrame]:
    given, training, oddities = session.invocation.given, fitted.training, Oddities()
    options: dict[str, Any] = {"label": training.schema.label, "features": training.schema.sources}
    options |= session.loading
    n_shares = len(training.class_sizes) * ("probabilities" in given)
    width = n_shares + len(training.schema.origins)
    batches = loaders.stream_queries(path, like=_as_loaded(training), **options)
    for batch, typed in _read_ahead(batches, fitted.settings.threads):
        own = _kept(typed, given.get("keep"), loaders.source_name(batch) or path)
        for rows in spans(len(batch), _CELLS_AT_ONCE // width):
            queries = read_queries(batch.iloc[rows], training, oddities, fitted.settings.threads)
            yield _beside(own.iloc[rows], _answer_columns(session, fitted, queries))
    session.notices += oddities.notices()


def _read_ahead[Item](items: Iterator[Item], threads: int | None) -> Iterator[Item]:
    """Read the next item while the caller works on this one."""
    ready = [next(items, None)]
    while (item := ready.pop()) is not None:
        with thread_stream(ready.append, threads) as submit:
            submit(lambda: next(items, None))
            yield item


def _as_loaded(training: Training) -> pd.DataFrame:
    """The training table with the columns that a stored model lacks, for files without a header."""
    frame = training.frame
    if len(frame.columns) == len(training.table_columns):
        return frame
    whole = frame.reindex(columns=training.table_columns)
    return whole.astype(dict.fromkeys(whole.columns.difference(frame.columns, sort=False), "str"))


def _kept(typed: pa.Table, texts: Iterable[str] | None, source: str) -> pd.DataFrame:
    frame = typed.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    if texts is None:
        return frame
    names = values.column_names(texts, frame.columns)
    return frame[list(dict.fromkeys(require_column(frame, name, source) for name in names))]


def _answer_columns(
    session: Session, fitted: Fitted, queries: Queries
) -> list[tuple[Hashable, Any]]:
    given, classes = session.invocation.given, fitted.training.schema.classes
    with_shares = "probabilities" in given
    answers = answer(fitted, queries, with_shares=with_shares, progress=session.progress)
    # A column of texts is written far sooner as categories, but a typed file should not show it.
    levels = classes if given.get("out", "").lower().endswith(".parquet") else classes.for_printing
    columns = [(given.get("as", "predicted"), levels.take(answers.predicted))]
    if "as" not in given:
        columns.append(("vote_share", tables.Outcomes.of(answers).vote_share))
    if with_shares:
        shares = tables.probability_table(answers).to_numpy()
        columns += zip((f"p_{each}" for each in classes.values), shares.T, strict=True)
    if "novelty" in given:
        columns.append(("novelty", fitted.novelty.of(queries)))
    return columns


def _beside(own: pd.DataFrame, columns: list[tuple[Hashable, Any]]) -> pd.DataFrame:
    names = pd.Index([*own.columns, *(name for name, _ in columns)])
    if names.has_duplicates:
        raise KnnframeError(
            f"The table would have two columns called {listed(names[names.duplicated()])}. Name "
            f"the answer with {option('as')}, or pick the queries' columns with {option('keep')}."
        )
    return pd.concat([own, pd.DataFrame(dict(columns), own.index, copy=False)], axis="columns")


def _queries(session: Session, fitted: Fitted) -> Iterator[Queries]:
    oddities = Oddities()
    for batch in session.queries(fitted.training):
        yield read_queries(batch, fitted.training, oddities, fitted.settings.threads)
    session.notices += oddities.notices()


def _neighbor_tables(
    session: Session, fitted: Fitted, call: Call, batches: Iterable[Queries]
) -> Iterator[pd.DataFrame]:
    n_before, later = 0, iter(batches)
    ahead = list(islice(later, 2))
    call = call.for_ids(fitted.training, not ahead[0].ids_may_repeat(len(ahead) > 1))
    for batch in chain((ahead.pop(0) for _ in range(len(ahead))), later):
        for rows in spans(len(batch), _CELLS_AT_ONCE // fitted.choice.k):
            table = call.table(fitted, batch.take(np.arange(rows.start, rows.stop)))
            if call.with_rows:
                table["query_row"] += n_before
            session.progress(rows.stop - rows.start)
            yield table
        n_before += len(batch)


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
    for notice in dict.fromkeys(session.notices):
        print(*screen.wrapped(notice, "Note"), sep="\n", file=sys.stderr)
    with until_reader_leaves():
        sys.stdout.writelines(f"{screen.safe(line)}\n" for line in lines)
