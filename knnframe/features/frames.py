"""The input gate: whatever the user holds becomes a DataFrame, and names become its columns."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from knnframe.errors import KnnframeError, counted, listed, no_such_column, quoted
from knnframe.extras import is_partitioned
from knnframe.loaders import source_name
from knnframe.loaders.frames import exact, find_name, ordinary_type

_FEW_CELLS = 1 << 17


def as_frame(data: Any) -> pd.DataFrame:
    """Take a pandas or Polars frame or an Arrow table."""
    return with_ordinary_types(_named(data))


def with_ordinary_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Cast the Arrow columns that pandas can hold but not work on."""
    for at, dtype in enumerate(frame.dtypes.to_numpy()):
        kind = dtype.pyarrow_dtype if isinstance(dtype, pd.ArrowDtype) else None
        if kind is not None and ordinary_type(kind) != kind:
            frame, cells = frame.copy(deep=False), pa.array(frame.iloc[:, at].array)
            frame.isetitem(at, pd.arrays.ArrowExtensionArray(cells.cast(ordinary_type(kind))))
    return frame


def _named(data: Any) -> pd.DataFrame:
    """A frame whose columns each have one name of their own."""
    if not isinstance(data, pd.DataFrame):
        data = _converted(data)
    if isinstance(data.columns, pd.MultiIndex):
        data = data.set_axis(data.columns.to_flat_index(), axis="columns")
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()][0]
        raise KnnframeError(
            f"More than one column of {name_of(data)} is called {quoted(repeated)}. "
            "Give each column a name of its own."
        )
    return data


def _converted(data: Any) -> pd.DataFrame:
    if is_partitioned(data):
        raise KnnframeError(
            "This needs all its rows in one process, and a Dask collection is never collected "
            "unasked. Pass table.compute(), or table.sample(frac=0.01).compute() for a part."
        )
    if hasattr(data, "collect_schema") and hasattr(data, "lazy"):
        data = data.lazy().collect()
    if isinstance(data, pa.Table) and any(ordinary_type(t) != t for t in data.schema.types):
        fields = [field.with_type(ordinary_type(field.type)) for field in data.schema]
        data = data.cast(pa.schema(fields, data.schema.metadata))
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if isinstance(frame, pd.DataFrame):
        return _with_whole_numbers(frame, data) if frame.columns.is_unique else frame
    remedy = (
        f"Read the file first: knnframe.load({str(data)!r})."
        if isinstance(data, str | PathLike)
        else "Pass a pandas or Polars DataFrame, or an Arrow table."
    )
    raise KnnframeError(f"A table is needed here, not a {type(data).__name__}. {remedy}")


def _with_whole_numbers(frame: pd.DataFrame, source: Any) -> pd.DataFrame:
    """Mend the integer columns that `to_pandas` turned into floats for the sake of a null."""
    for name in frame.select_dtypes(float):
        if frame[name].hasnans and name in getattr(source, "column_names", source.columns):
            column = source[name]
            column = column.to_arrow() if hasattr(column, "to_arrow") else column
            if isinstance(column, pa.Array | pa.ChunkedArray) and pa.types.is_integer(column.type):
                frame[name] = exact(column, is_label=True)
    return frame


def as_query_frame(data: Any, features: pd.Index, lists: Sequence[Hashable] = ()) -> pd.DataFrame:
    """Take a frame, or a dict, a Series, or a list or array in feature order.

    `lists` names the features of which one value is a list.
    """
    if lists:
        data = _with_whole_lists(data, features, lists)
    if isinstance(data, pd.Series):
        return _from_series(data, features)
    if _has_names(data):
        return _from_dict(_by_name(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(np.atleast_1d(data))
    if isinstance(data, list | tuple) and any(map(_has_names, data[:1])):
        return _from_records(data)
    if isinstance(data, list | tuple | np.ndarray):
        return _from_points(data, features)
    return _from_points([data], features) if isinstance(data, Real) else _named(data)


def _with_whole_lists(data: Any, features: pd.Index, lists: Sequence[Hashable]) -> Any:
    """Keep a vector's numbers from passing for several queries, or for several features."""
    if isinstance(data, Mapping):
        if any(_is_flat(data.get(name)) for name in lists):
            return [data]
        tables = [name for name in lists if getattr(data.get(name), "ndim", 1) == 2]
        return {**data, **{name: list(data[name]) for name in tables}}
    if not isinstance(data, list | tuple | np.ndarray) or _has_names(data) or len(data) == 0:
        return data
    if len(features) == 1 and (_is_flat(data) or _is_flat(data[0])):
        return [[data]] if _is_flat(data) else [[vector] for vector in data]
    return [data] if features[0] in lists and _is_flat(data[0]) else data


def _is_flat(value: Any) -> bool:
    """Whether this is one list of numbers."""
    is_list = isinstance(value, list | tuple | np.ndarray) and len(value) > 0
    return is_list and isinstance(value[0], Real) and not pd.api.types.is_list_like(value[-1])


def _has_names(row: Any) -> bool:
    return isinstance(row, Mapping | pd.Series) or (
        isinstance(row, tuple) and hasattr(row, "_asdict")
    )


def _by_name(row: Any) -> dict[Hashable, Any]:
    return row._asdict() if hasattr(type(row), "_asdict") else dict(row.items())


def _from_series(cells: pd.Series, features: pd.Index) -> pd.DataFrame:
    """A Series is one row, unless it is the column of a model's only feature."""
    if len(features) == 1 and cells.name == features[0]:
        if cells.name in cells.index and len(cells) > 1:
            raise KnnframeError(
                f"This Series could be the row or the column {quoted(cells.name)}. Pass a frame."
            )
        return cells.to_frame()
    index = None if cells.name is None else pd.Index([cells.name])
    by_position = isinstance(cells.index, pd.RangeIndex) and features[0] not in cells.index
    if by_position:
        _require_widths({len(cells)}, features)
    values = cells.to_numpy()[None]
    names = features if by_position else cells.index
    return _named(pd.DataFrame(values, index, names, values.dtype, copy=False))


def _from_dict(data: dict[Hashable, Any]) -> pd.DataFrame:
    lengths = {len(value) for value in data.values() if pd.api.types.is_list_like(value)}
    if len(lengths) > 1:
        raise KnnframeError(
            f"The queries' columns differ in length ({min(lengths)} to {max(lengths)} values). "
            "Give each column one value for each query."
        )
    if lengths:
        return _named(pd.DataFrame(data))
    return _from_points([list(data.values())], flat_index(list(data)))


def _from_records(rows: Sequence[Any]) -> pd.DataFrame:
    if not all(map(_has_names, rows)):
        raise KnnframeError("Some queries name their values and some do not. Give all in one form.")
    return _named(pd.DataFrame([_by_name(row) for row in rows]))


def _from_points(data: Any, features: pd.Index) -> pd.DataFrame:
    if isinstance(data, np.ndarray):
        if data.ndim > 2:
            raise KnnframeError(
                f"The queries have the shape {data.shape}. Give a row for each query and a column "
                "for each feature."
            )
        points = np.atleast_2d(data) if data.shape != (0,) else np.empty((0, len(features)))
        _require_widths({points.shape[1]}, features)
        return pd.DataFrame(points, columns=features, copy=False)
    rows = data if all(map(pd.api.types.is_list_like, data[:1])) else [data]
    _require_widths({len(row) if pd.api.types.is_list_like(row) else 1 for row in rows}, features)
    if {type(value) for row in rows for value in row} <= {float}:
        points = np.array(rows, float)
    else:
        points = np.fromiter(chain.from_iterable(rows), object)
    points = points.reshape(len(rows), len(features))
    return pd.DataFrame(points, columns=features, dtype=points.dtype, copy=False)


def _require_widths(widths: set[int], features: pd.Index) -> None:
    for width in widths - {len(features)}:
        raise KnnframeError(
            f"A point has {counted(width, 'value')}, but the model has "
            f"{counted(len(features), 'feature')}: {listed(features, 20)}. "
            "Give one value for each, in that order."
        )


def flat_index(names: Sequence[Hashable]) -> pd.Index:
    """Names as an axis, on which a tuple is one name."""
    return pd.Index(names, dtype=object, tupleize_cols=False)


def name_of(frame: pd.DataFrame, otherwise: str = "the table") -> str:
    """What messages call this frame."""
    return source_name(frame) or otherwise


def find_column(frame: pd.DataFrame, name: Hashable) -> Hashable | None:
    """The column called `name`, or the only one that differs just in case, spaces or type."""
    if name in frame.columns:
        return name
    at = find_name(name, names := dict(enumerate(frame.columns)))
    return None if at is None else names[at]


def require_column(frame: pd.DataFrame, name: Hashable, otherwise: str = "the table") -> Hashable:
    """Like `find_column`, but a column that is not there is refused."""
    found = find_column(frame, name)
    if found is None:
        raise no_such_column(name, frame.columns, name_of(frame, otherwise))
    return found


def holds_numbers(dtype: Any) -> bool:
    """Whether a dtype is NumPy's for real numbers or truth values, which need no reading."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def numbers_at(frame: pd.DataFrame, places: list[int]) -> np.ndarray | None:
    """These columns as one array, maybe the frame's own memory, if they all hold numbers."""
    dtypes = frame.dtypes.to_numpy()
    if not all(map(holds_numbers, wanted := set(dtypes[places]))):
        return None
    is_adjacent = places and places == list(range(places[0], places[-1] + 1))
    columns = slice(places[0], places[-1] + 1) if is_adjacent else places
    if frame.size <= _FEW_CELLS and all(map(holds_numbers, set(dtypes))):
        # pandas takes longer to pick columns than to convert them all.
        return frame.to_numpy(np.float64)[:, columns]
    return frame.iloc[:, columns].to_numpy(None if len(wanted) == 1 else np.float64)


def ids_of(frame: pd.DataFrame, id_column: Hashable | None) -> pd.Index:
    """What the rows are called: the id column where the frame has it, else the index."""
    found = None if id_column is None else find_column(frame, id_column)
    if found is None:
        return frame.index.to_flat_index()
    # A row given as a dict or a Series holds objects, which need not make its id one.
    return pd.Index(frame[found].infer_objects(), tupleize_cols=False)
