"""A frame's columns as Arrow arrays, and those as text."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError
from knnframe.report.escaping import Escape

TEXT = pa.large_string()

_PROBE = 2048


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
    # Sorting or filtering one of our long tables leaves row numbers that say nothing.
    if names & {"query_id", "error_rate"} and index.dtype.kind == "i":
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
    """Each value as Python prints it; a list without its brackets."""
    texts = [
        ", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in column
    ]
    return pa.array(texts, TEXT, mask=column.isna().to_numpy())


def printable(column: pd.Series) -> pa.Array:
    """An array of numbers, truth values or text, perhaps dictionary-encoded."""
    array = as_arrow(column)
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    is_plain = is_number(kind) or kind in (pa.bool_(), pa.string(), TEXT, pa.null())
    return array if is_plain else spelled_out(column)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


class Printed(NamedTuple):
    """A column as text. A value that repeats is printed once."""

    texts: pa.Array
    picks: np.ndarray | None  # each row's text; None if each has its own


def as_text(array: pa.Array, escape: Escape) -> Printed:
    """Print each cell, a missing one as nothing."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) > len(array):
        array = array.dictionary_decode()
    if not pa.types.is_dictionary(array.type) and is_worth_encoding(array):
        array = array.dictionary_encode()
    if not pa.types.is_dictionary(array.type):
        return Printed(_printed(array, escape), None)
    texts, picks = _printed(array.dictionary, escape), array.indices
    if picks.null_count:
        picks = picks.cast(pa.int64()).fill_null(len(texts))
        texts = pa.concat_arrays([texts, pa.array([""], TEXT)])
    return Printed(texts, picks.to_numpy())


def is_worth_encoding(array: pa.Array) -> bool:
    """Whether a long array's first cells mostly repeat."""
    repeats = 16 if pa.types.is_integer(array.type) else 4  # integers print faster than they hash
    return len(array) > _PROBE and repeats * len(array[:_PROBE].unique()) < _PROBE


def _printed(array: pa.Array, escape: Escape) -> pa.Array:
    if pa.types.is_boolean(array.type):
        texts = pc.if_else(array, text("True"), text("False"))
    else:
        texts = array.cast(TEXT) if is_number(array.type) else escape.column(array.cast(TEXT))
    return texts.fill_null("") if texts.null_count else texts


def text(value: str) -> pa.Scalar:
    return pa.scalar(value, TEXT)
