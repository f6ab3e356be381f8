"""A frame's columns as Arrow arrays, and those as text."""

from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError
from knnframe.report.escaping import Escape

TEXT = pa.large_string()

_PROBE = 2048

#: Columns that mark our tables without an index. Sorting one leaves row numbers that say nothing.
_LONG_TABLES = (
    {"query_id", "neighbor_id"},
    {"query_id", "feature", "evidence"},
    {"k", "scale", "metric", "weights", "error_rate"},
)


def flattened(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Make an index that says something the first column."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise KnnframeError(
            f"Expected a DataFrame or a Series, not a {type(table).__name__}. "
            "The frame comes first, then the path."
        )
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    name = _index_name(frame)
    return frame if name is None else with_first(frame, name, frame.index)


def with_first(frame: pd.DataFrame, name: Hashable, values: pd.Index) -> pd.DataFrame:
    """Put a column before the others."""
    *names, first = distinct([*frame.columns, name])
    table = frame.set_axis(names, axis=1).reset_index(drop=True)
    table.insert(0, first, values.to_flat_index())
    return table


def distinct(names: Iterable[Hashable]) -> list[str]:
    """The names as text. One that repeats gains an underscore.

    >>> distinct([1, "1", "a"])
    ['1', '1_', 'a']
    """
    taken: dict[str, None] = {}
    for name in map(str, names):
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def _index_name(frame: pd.DataFrame) -> Hashable | None:
    names, index = set(frame.columns), frame.index
    if index.dtype.kind == "i" and any(marks <= names for marks in _LONG_TABLES):
        return index.name
    if {"predicted", "vote_share"} <= names or {"suggested", "agreement"} <= names:
        return "query_id"
    if index.name is not None:
        return index.name
    return None if index.equals(pd.RangeIndex(len(index))) else "query_id"


def as_arrow(column: pd.Series) -> pa.Array:
    """Values that Arrow has no one type for, such as 1 beside "a", become text."""
    if not _lacks_type(column):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(column, from_pandas=True)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return spelled_out(column)


def _lacks_type(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if isinstance(values, pd.IntervalIndex | pd.PeriodIndex):
        return True  # Parquet cannot hold categories of these, such as those of `pd.cut`
    if values.dtype != object or not pd.api.types.infer_dtype(values).startswith("mixed"):
        return False
    return not all(isinstance(value, list) for value in values)


def spelled_out(column: pd.Series) -> pa.Array:
    """Each value as Python prints it. Only a vector keeps its brackets, so that it reads back."""
    return pa.array(list(map(_spelled, column)), TEXT, mask=column.isna().to_numpy())


def _spelled(value: object) -> str:
    if not isinstance(value, list | np.ndarray):
        return str(value)
    items = ", ".join(map(str, value))
    is_vector = isinstance(value, np.ndarray) or any(isinstance(item, float) for item in value)
    return f"[{items}]" if is_vector else items


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


def repeats(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a long column starts with few distinct values, as ranks and votes do."""
    is_long = len(cells) > _PROBE and not pa.types.is_nested(cells.type)
    return is_long and len(cells[:_PROBE].unique()) < _PROBE // 16


def for_text(column: pd.Series) -> pa.Array:
    """An array of numbers, truth values or text, perhaps dictionary-encoded."""
    array = as_arrow(column)
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    is_plain = is_number(kind) or kind in (pa.bool_(), pa.string(), TEXT, pa.null())
    return array if is_plain else spelled_out(column)


def escaped(array: pa.Array, escape: Escape) -> pa.Array:
    """Escaped text, or numbers that are still to be printed."""
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) > len(array):
            return escaped(array.dictionary_decode(), escape)
        return escaped(array.dictionary, escape).take(array.indices)
    if pa.types.is_boolean(array.type):
        return pc.if_else(array, "True", "False")
    if not is_number(array.type):
        return escape.column(array.cast(TEXT))
    if repeats(array):  # each distinct number is printed once
        encoded = array.dictionary_encode()
        return encoded.dictionary.cast(TEXT).take(encoded.indices)
    return array
