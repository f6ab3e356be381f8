"""A frame's columns as Arrow arrays."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

TEXT = pa.large_string()

_PROBE = 2048


def as_arrow(column: pd.Series) -> pa.Array:
    """Values that Arrow has no one type for, such as 1 beside "a", become text."""
    if not _lacks_type(column):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(column, from_pandas=True)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return _spelled_out(column)


def as_printable(column: pd.Series) -> pa.Array:
    """An array of numbers, truth values or text, perhaps dictionary-encoded."""
    array = as_arrow(column)
    kind = value_type(array.type)
    is_plain = is_number(kind) or kind in (pa.bool_(), pa.string(), TEXT, pa.null())
    return array if is_plain else _spelled_out(column)


def value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


def repeats(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a column is categorical, or is long and starts with few values, as votes do."""
    if pa.types.is_dictionary(cells.type):
        return True
    is_long = len(cells) > _PROBE and not pa.types.is_nested(cells.type)
    return is_long and len(cells[:_PROBE].unique()) < _PROBE // 16


def _lacks_type(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if isinstance(values, pd.IntervalIndex | pd.PeriodIndex):
        return True  # Parquet cannot hold categories of these, such as those of `pd.cut`
    if values.dtype != object or not pd.api.types.infer_dtype(values).startswith("mixed"):
        return False
    return not all(isinstance(value, list) for value in values)


def _spelled_out(column: pd.Series) -> pa.Array:
    return pa.array(list(map(_spelled, column)), TEXT, mask=column.isna().to_numpy())


def _spelled(value: object) -> str:
    """As Python prints it. Only a vector keeps its brackets, so that it reads back."""
    if not isinstance(value, list | np.ndarray):
        return str(value)
    items = ", ".join(map(str, value))
    is_vector = isinstance(value, np.ndarray) or any(isinstance(item, float) for item in value)
    return f"[{items}]" if is_vector else items
