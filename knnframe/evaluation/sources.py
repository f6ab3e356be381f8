"""Where a run's batches come from: other tables' rows, or the training table's own."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.answers import Answerer, Answers
from knnframe.classifier.batches import read_batches
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, notify, quoted
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.protocols import Protocol
from knnframe.evaluation.scores import label_notices
from knnframe.features import Levels, Oddities, Schema, Training, as_frame, read_queries
from knnframe.features.frames import require_column
from knnframe.features.grouping import group_hashes, index_only_names


def query_batches(
    frames: Iterable[Any], fitted: Fitted, answer: Answerer, oddities: Oddities, *, respell: bool
) -> Iterator[Batch]:
    """Answer each frame. To `respell` its labels as training's may change their dtype midway."""
    training, schema = fitted.training, fitted.training.schema
    for queries, first_row, may_repeat in read_batches(frames, fitted, oddities, is_one_file=True):
        labels, cells = _cells(queries.frame, schema.label, schema), None
        if labels is not None and schema.group is not None:
            cells = _group_cells(queries.frame, schema)
        yield Batch(
            [answer(fitted, queries)],
            schema.classes.respelled(labels) if respell and labels is not None else labels,
            with_rows=may_repeat or not training.ids_are_unique,
            first_row=first_row,
            groups=None if cells is None else group_hashes(cells, first_row),
            in_learned_groups=None if cells is None else training.has_group(cells),
        )


def _cells(frame: pd.DataFrame, name: Hashable, schema: Schema) -> pd.Series | None:
    found = schema.find(frame, name)
    return None if found is None else frame[found]


def _group_cells(frame: pd.DataFrame, schema: Schema) -> pd.Series | None:
    if schema.group in index_only_names(frame):
        return frame.index.get_level_values(schema.group).to_series()
    return _cells(frame, schema.group, schema)


def own_batch(training: Training, protocol: Protocol, parts: list[Answers]) -> Batch:
    """Put the answers for the training table's own rows together."""
    shares_groups = training.groups is not None and not training.schema.holds_out_groups
    return Batch(
        parts,
        training.frame[training.schema.label],
        with_rows=not training.ids_are_unique,
        groups=None if training.units is None else _in_frame(training.units, training),
        in_learned_groups=(
            _in_frame(protocol.in_learned_groups(training), training) if shares_groups else None
        ),
    )


def _in_frame(of_labelled: np.ndarray, training: Training) -> np.ndarray:
    """From a value for each labelled row to one for each row of the frame; 0 without a label."""
    values = np.zeros(len(training.frame), of_labelled.dtype)
    values[training.positions] = of_labelled
    return values


def unlabelled_answers(fitted: Fitted, answer: Answerer, oddities: Oddities) -> Answers:
    """Answer the rows of the training table that have no label."""
    training, frame = fitted.training, fitted.training.frame
    positions = np.delete(np.arange(len(frame)), training.positions)
    queries = read_queries(frame.iloc[positions], training, oddities, fitted.settings.threads)
    return answer(fitted, replace(queries, frame=frame, positions=positions))


def labelled_rows(test: Any, label: Hashable) -> pd.DataFrame:
    """The rows of a test table that can be scored."""
    frame = as_frame(test).copy(deep=False)
    is_labelled = Levels.of(frame[require_column(frame, label, "the test table")])[1] >= 0
    if not is_labelled.any():
        raise KnnframeError(
            f"No row of the test table has a {quoted(label)}, so there is nothing to score. "
            "Use Model.predict for rows without a label."
        )
    if n_aside := int(np.count_nonzero(~is_labelled)):
        notify(f"Set aside {counted(n_aside, 'test row')} with an empty {quoted(label)}.")
    return frame[is_labelled] if n_aside else frame


def checked_rows(test: Any, schema: Schema) -> pd.DataFrame:
    """`labelled_rows`, with a word on the labels that training lacks."""
    rows = labelled_rows(test, schema.label)
    notify(*label_notices(schema.classes, schema.column(rows, schema.label).cells))
    return rows
