"""Neighbours without a label: the rows most like each row, or like some queries."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.calls import Call, announced_queries
from knnframe.classifier.choosing import Choice
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, listed, notify, option
from knnframe.features import SCALES, Levels, Queries, Schema, Training, as_frame, learn_scaling
from knnframe.features.frames import name_of, require_column
from knnframe.features.roles import choose_features
from knnframe.settings import METRICS, SETTING_NAMES, Settings, is_count, refused

type _Names = Hashable | Iterable[Hashable] | None


def neighbors(
    table: Any,
    queries: Any = None,
    *,
    k: int = 5,
    scale: str = "standard",
    metric: str = "euclidean",
    features: _Names = None,
    exclude: _Names = None,
    categorical: _Names = None,
    place: _Names = None,
    id: Hashable | None = None,
    feature_weights: Mapping[Hashable, float] | None = None,
    columns: _Names = (),
    all_ties: bool = False,
    threads: int | None = None,
) -> pd.DataFrame:
    """List the rows of a table that are most like each query. No label is needed.

    Parameters
    ----------
    table : DataFrame
        A pandas or Polars frame, or an Arrow table.
    queries : DataFrame, dict, Series or list, optional
        Without them, each row of `table` gets its neighbours among the others.
    k : int
        How many neighbours to list.
    scale : {"standard", "minmax", "none"}
        How the columns are put on one scale.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}
        The distance between two rows.
    features, exclude, categorical, place, id, feature_weights, threads
        As in `fit`.
    columns : column names, optional
        Add the neighbours' own values in these columns.
    all_ties : bool
        List every row that is tied at the k-th distance, and not only the earliest.

    Returns
    -------
    DataFrame
        k rows a query, nearest first: `query_id, neighbor_rank, neighbor_id, distance, n_tied`.

    Examples
    --------
    >>> birds = pd.DataFrame({"grams": [9.0, 18.0, 500.0]}, ["wren", "robin", "crow"])
    >>> neighbors(birds, k=1, scale="none")
      query_id  neighbor_rank neighbor_id  distance  n_tied
    0     wren              1       robin       9.0       1
    1    robin              1        wren       9.0       1
    2     crow              1       robin     482.0       1
    """
    settings = unlabelled_settings(locals())
    training = read_unlabelled(table, settings)
    for notice in training.notices():
        notify(notice)
    fitted = searchable(training, settings, among_others=queries is None)
    asked = Queries.leaving_out(training) if queries is None else announced_queries(queries, fitted)
    call = Call.neighbors(training, columns, all_ties)
    return call.for_queries(training, asked).table(fitted, asked)


def unlabelled_settings(given: Mapping[str, Any]) -> Settings:
    """Check the settings among `given`. Without a label there is nothing to choose or learn by."""
    defaults = {"k": 5, "scale": "standard", "metric": "euclidean"}
    values = defaults | {name: given[name] for name in SETTING_NAMES if given.get(name) is not None}
    scales = [name for name, scale in SCALES.items() if not scale.reads_labels]
    for name, choices in {"scale": scales, "metric": METRICS}.items():
        if values[name] not in choices:
            raise refused(name, values[name], f"one of {listed(choices)}, which need no label")
    if not is_count(values["k"]):
        raise refused("k", values["k"], "a whole number from 1 up")
    return Settings.of(values)


def read_unlabelled(data: Any, settings: Settings) -> Training:
    """Encode a table's rows as training rows of one class, whose label is None."""
    frame = as_frame(data).copy(deep=False)
    if frame.empty:
        raise KnnframeError(f"There are no rows to search: {name_of(frame)} is empty.")
    encoders, left_out = choose_features(frame, None, settings)
    id_column = None if settings.id is None else require_column(frame, settings.id)
    schema = Schema(None, None, Levels(pd.Index([0])), encoders, left_out, id_column, None)
    values = schema.encode(frame, settings.threads).values
    return Training(schema, frame, None, values, np.zeros(len(frame), np.int32))


def searchable(training: Training, settings: Settings, *, among_others: bool) -> Fitted:
    """The rows under the distance that the settings name."""
    k, n_rows = int(settings.k), len(training) - among_others
    if k > n_rows:
        which = counted(n_rows, "other row" if among_others else "row")
        remedy = f"Give a k of {n_rows:,} or less." if n_rows else "Give more rows."
        raise KnnframeError(f"{option('k', k)} asks for more neighbours than the {which}. {remedy}")
    scaling = learn_scaling(settings.scale, training, settings.feature_weights)
    return Fitted(training, settings, Choice(k, scaling, settings.metric, "uniform"))
