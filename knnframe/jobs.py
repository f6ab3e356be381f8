"""The API's work, begun but not carried out, for commands that stream it into files."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from knnframe.api import Names, new_run
from knnframe.classifier import Model, batches, similar
from knnframe.classifier.answers import Progress
from knnframe.classifier.calls import Call
from knnframe.classifier.tuning import Tuning
from knnframe.errors import notify
from knnframe.evaluation import Audit, Run
from knnframe.features import Training, read_training
from knnframe.features.training import with_found_id
from knnframe.files import StrPath
from knnframe.settings import Settings
lazy from knnframe.classifier import model_file

#: Gives batches of queries, from the `layout_of` the table that they are to be read like.
type QueriesFor = Callable[[dict[str, Any]], Iterable[Any]]


def start_run(
    train: Any,
    label: Hashable | None,
    given: Mapping[str, Any],
    queries_for: QueriesFor | None = None,
    *,
    on_cluster: bool = False,
    **split: Any,
) -> Run:
    """`evaluate` for the command line, which streams the answers to a report as they come.

    `train` is a frame or an `api.large_table`.
    """
    settings = Settings.of(given)
    if isinstance(train, pd.DataFrame):
        training = with_found_id(read_training(train, label, settings))
    elif queries_for is None:
        raise train.needs_queries()
    else:
        training = train.training(settings)
    queries = _queries(queries_for, training)
    return new_run(
        training, settings, queries, on_cluster, answer_unlabelled=queries is None, **split
    )


def start_audit(
    train: Any, label: Hashable | None, given: Mapping[str, Any], progress: Progress | None = None
) -> Audit:
    """`audit` for the command line. The search waits until a result is needed."""
    settings = Settings.of(given)
    return Audit(with_found_id(read_training(train, label, settings)), settings, progress)


def start_tuning(train: Any, label: Hashable | None, lists: Mapping[str, Any]) -> Tuning:
    """`tune` for the command line, where only k, scale, metric and weights may be lists."""
    return Tuning(with_found_id(read_training(train, label, Tuning.fixed(lists))), lists)


def start_neighbors(
    table: Any,
    given: Mapping[str, Any],
    queries_for: QueriesFor | None,
    progress: Progress,
    *,
    columns: Names,
    all_ties: bool,
) -> Iterator[pd.DataFrame]:
    """`neighbors` for the command line, which writes the table a piece at a time."""
    settings = similar.unlabelled_settings(given)
    training = with_found_id(similar.read_unlabelled(table, settings))
    notify(*training.notices())
    fitted = similar.searchable(training, settings, among_others=queries_for is None)
    call = Call.neighbors(training, columns, all_ties)
    return similar.in_pieces(fitted, call, _queries(queries_for, training), progress)


def is_meant_as_model(path: StrPath, has_label: bool) -> bool:
    """Whether the command line should give this file to `load_model`, and not to `fit`."""
    return model_file.is_meant_as_model(path, has_label)


def layout_of(model: Model) -> dict[str, Any]:
    """The arguments with which `loaders.stream_queries` reads a file as this model's table was."""
    return batches.file_layout(model._fitted.training)


def _queries(queries_for: QueriesFor | None, training: Training) -> Iterable[Any] | None:
    return queries_for(batches.file_layout(training)) if queries_for else None
