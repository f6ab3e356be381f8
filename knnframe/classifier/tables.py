"""Votes -> frames. Each table has one meaning a row and one fixed set of columns."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnframe.classifier.answers import Answers
from knnframe.classifier.explaining import Explanation
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.neighbor_list import NeighborList
from knnframe.classifier.vote import NO_CLASS
from knnframe.errors import KnnframeError, option, quoted
from knnframe.features import Queries, Schema, Training
from knnframe.features.encoders.base import brief
from knnframe.limits import require_memory

#: About what a row of the neighbour table and of the explanation takes while it is being made.
BYTES_A_ROW = 128


class Outcomes(NamedTuple):
    """What `classify` shows, as arrays."""

    predicted: np.ndarray
    vote_share: np.ndarray
    vote_tied: np.ndarray
    n_missing: np.ndarray

    @classmethod
    def of(cls, answers: Answers) -> Outcomes:
        queries, votes = answers.queries, answers.votes
        share = np.where(queries.is_empty, np.nan, votes.share)
        return cls(answers.predicted, share, votes.tied & ~queries.is_empty, queries.n_missing)


def classify_table(fitted: Fitted, outcomes: Outcomes, index: pd.Index) -> pd.DataFrame:
    """A row for each query."""
    least = fitted.settings.min_vote_share or 0
    reasons = pd.Series(["every feature is missing", f"vote share below {least:g}"]).array
    why = np.where(outcomes.predicted == NO_CLASS, 1 - np.isnan(outcomes.vote_share), -1)
    columns = outcomes._asdict() | {
        "predicted": _column(fitted.training.schema.classes.take(outcomes.predicted)),
        "reason": reasons.take(why, allow_fill=True),
    }
    return _frame(columns, index)


def probability_table(answers: Answers) -> pd.DataFrame:
    """A row for each query and a column for each class."""
    shares, queries = answers.votes.shares, answers.queries
    shares[queries.is_empty] = np.nan
    classes = class_index(answers.fitted.training.schema.classes.values)
    return pd.DataFrame(shares, queries.index, classes, copy=False)


def _predicted(answers: Answers) -> pd.Series:
    schema = answers.fitted.training.schema
    return schema.classes.series(answers.predicted, answers.queries.index, schema.label)


def _classified(answers: Answers) -> pd.DataFrame:
    return classify_table(answers.fitted, Outcomes.of(answers), answers.queries.index)


#: The model's methods that give a row for each query.
BY_QUERY = {"predict": _predicted, "classify": _classified, "probabilities": probability_table}


def class_index(classes: pd.Index, name: str | None = None) -> pd.Index:
    """Classes as an axis. A categorical axis would refuse any column that the user adds."""
    return pd.Index(classes.tolist(), name=name, tupleize_cols=False)


def neighbor_table(
    neighbors: NeighborList,
    training: Training,
    query_ids: pd.Index,
    *,
    with_rows: bool,
    columns: Sequence[Hashable] = (),
    first_query_row: int = 0,
    for_printing: bool = False,
) -> pd.DataFrame:
    """A row for each query and neighbour. The neighbors point at rows of the user's frames."""
    classes = training.schema.classes.for_printing if for_printing else training.schema.classes
    table: dict[Hashable, Any] = {
        "query_id": _taken(query_ids, neighbors.query),
        "neighbor_rank": neighbors.rank,
        "neighbor_id": _taken(training.ids, neighbors.row),
        "neighbor_label": _column(classes.take(neighbors.label)),
        "distance": neighbors.distance,
        "vote": neighbors.vote,
        "n_tied": neighbors.n_tied,
    }
    if training.schema.label is None:
        del table["neighbor_label"], table["vote"]
    if with_rows:
        table["query_row"] = neighbors.query + first_query_row
        table["neighbor_row"] = training.table_rows(neighbors.row)
    for name in columns:
        if name in table:
            raise KnnframeError(
                f"The neighbour table has its own column {quoted(name)}. "
                f"Rename yours before fitting, or take it out of {option('columns')}."
            )
        table[name] = _taken(training.frame[name], neighbors.row)
    return _frame(table)


def explanation_table(schema: Schema, queries: Queries, explanation: Explanation) -> pd.DataFrame:
    """A row for each query and feature."""
    m, width = explanation.evidence.shape
    names = pd.Index(schema.names, tupleize_cols=False)
    return _frame(
        {
            "query_id": _taken(queries.ids, np.repeat(queries.positions, width)),
            "feature": _taken(names, np.tile(np.arange(width), m)),
            "value": _column(_own_values(schema, queries, explanation).ravel()),
            "distance_share": explanation.distance_share.ravel(),
            "evidence": explanation.evidence.ravel(),
            "filled": explanation.is_filled.ravel(),
        }
    )


def _own_values(schema: Schema, queries: Queries, explanation: Explanation) -> np.ndarray:
    """The queries' values as the user wrote them, and the fill for a missing one."""
    values = explanation.values.take(schema.starts, axis=1)
    others = [at for at, encoder in enumerate(schema.columns) if not encoder.is_plain]
    values = values.astype(object) if others else values
    frame = queries.frame.iloc[queries.positions] if others else queries.frame
    for at in others:
        values[:, at] = schema.written(frame, at).astype(object)
        if (missing := explanation.is_filled[:, at]).any():
            fill = explanation.values[missing.argmax(), schema.spans[at]]
            values[missing, at] = schema.columns[at].shown(fill)
    return values


def _taken(values: pd.Index | pd.Series, positions: np.ndarray) -> Any:
    if isinstance(values, pd.RangeIndex):
        return positions.astype(np.int64, copy=False) * values.step + values.start
    return _column((values if isinstance(values, pd.Index) else values.array).take(positions))


def _column(values: Any) -> Any:
    """Only objects need a Series, which stops pandas from guessing their dtype, and takes time."""
    is_objects = values.dtype.type is np.object_
    return pd.Series(values, dtype=values.dtype, copy=False) if is_objects else values


def _frame(columns: dict[Any, Any], index: pd.Index | None = None) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
    frame.columns = _axis(*columns).copy(deep=True)
    if index is not None:
        frame.index = index
    return frame


@lru_cache(maxsize=32, typed=True)
def _axis(*names: Hashable) -> pd.Index:
    """Pandas takes as long over a few names as over the rest of a small frame."""
    return pd.Index(names, tupleize_cols=False)


def require_room_for_neighbors(n_rows: int) -> None:
    """Refuse a neighbour table that memory cannot hold."""
    remedy = "Ask for fewer queries at a time, or use a smaller k."
    require_memory(n_rows * BYTES_A_ROW, f"A neighbour table of {n_rows:,} rows", remedy)


def column_table(fitted: Fitted) -> pd.DataFrame:
    """A row for each column of the training table, in its order."""
    training, schema = fitted.training, fitted.training.schema
    n_missing = fitted.geometry.by_feature(np.maximum, training.n_missing)
    reach = fitted.geometry.by_feature(np.maximum, fitted.geometry.reach)
    rows: dict[Hashable, tuple[str, Any, float]] = {}
    for at, column in enumerate(schema.columns):
        treatment = column.treatment
        if n_missing[at] and not column.is_categorical:
            fill = np.array(
                [training.median(int(each)) for each in np.flatnonzero(schema.origins == at)]
            )
            treatment += f", filled with {brief(column.shown(fill))}"
        rows[column.name] = (treatment, n_missing[at], reach[at])
    roles = {name: f"left out: {reason}" for name, reason in schema.left_out.items()}
    roles |= {schema.id: "id", schema.group: "group", schema.time: "time", schema.label: "label"}
    features = {source: each.name for each in schema.columns for source in each.sources}
    names = list(dict.fromkeys(features.get(name, name) for name in training.table_columns))
    return pd.DataFrame(
        [rows.get(name, (roles.get(name, "left out: as asked"), np.nan, np.nan)) for name in names],
        pd.Index(names, name="column", tupleize_cols=False),
        ["treatment", "n_missing", "per_unit"],
    )


def map_table(fitted: Fitted) -> pd.DataFrame | None:
    """The learned map, in the columns' units. An axis has the name of the column it began as."""
    schema, geometry = fitted.training.schema, fitted.geometry
    if geometry.scaling.mixing is None:
        return None
    numbers = ~schema.categorical
    matrix = geometry.scaling.factors[numbers, None] * geometry.mixing
    names = pd.Index(schema.encoded_names, tupleize_cols=False)[numbers]
    return pd.DataFrame(matrix, names.rename("column"), names.rename("axis"))
