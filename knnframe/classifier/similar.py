"""Neighbours without a label: the rows most like each row, or like some queries."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.answers import Progress
from knnframe.classifier.batches import QueryBatch, announced_batches
from knnframe.classifier.calls import Call
from knnframe.classifier.choosing import Choice
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, listed, option
from knnframe.features import SCALES, Levels, Schema, Training, as_frame, learn_scaling
from knnframe.features.frames import name_of, require_column
from knnframe.features.roles import choose_features
from knnframe.settings import METRICS, SETTING_NAMES, Settings, is_count, refused
from knnframe.threads import spans

_NEIGHBORS_AT_ONCE = 1 << 21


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


def in_pieces(
    fitted: Fitted, call: Call, frames: Iterable[Any] | None, progress: Progress
) -> Iterator[pd.DataFrame]:
    """The neighbour table of these batches, or of the rows themselves, in bounded memory."""
    own = [QueryBatch.of_own_rows(fitted.training)] if frames is None else []
    for batch in own or announced_batches(frames or (), fitted, is_one_file=True):
        for rows in spans(len(batch.queries), _NEIGHBORS_AT_ONCE // fitted.choice.k):
            piece = batch.queries.take(np.arange(rows.start, rows.stop))
            yield call.on_batch(fitted, batch._replace(queries=piece))
            progress(len(piece))
