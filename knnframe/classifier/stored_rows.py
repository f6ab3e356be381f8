"""A frame as an Arrow table, with the notes that bring it back exactly.

pandas' own conversion refuses mixed objects and tuples, and forgets names that are not text and
categories that are not text.
"""

import json
from collections.abc import Container, Hashable, Iterable
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from knnframe.classifier.stored_values import from_json, to_json
from knnframe.names import distinct_names

#: A column's `dtype`; for objects, also whether they are `as_json`, and what a `missing` one is.
type Form = dict[str, Any]

_OBJECTS_ARROW_HOLDS = ({str}, {bytes}, {bool}, {int}, {float}, {date})
_DTYPES_ARROW_LACKS = (pd.PeriodDtype, pd.IntervalDtype, pd.SparseDtype)


def to_table(frame: pd.DataFrame) -> tuple[pa.Table, dict[str, Any]]:
    """The columns and then the index's levels, and the notes for `read_frame`."""
    index = frame.index
    is_range = isinstance(index, pd.RangeIndex)
    # A level's number would be mistaken for another's name.
    unnamed = index.set_names([None] * index.nlevels)
    levels = [] if is_range else [unnamed.get_level_values(at) for at in range(index.nlevels)]
    columns = [*(cells for _, cells in frame.items()), *levels]
    arrays, forms = zip(*map(_stored, columns), strict=True)
    names = _field_names([*frame.columns, *(f"__index_level_{at}__" for at in range(len(levels)))])
    metadata = {"pandas": _for_pandas(names[frame.shape[1] :], index)}
    notes = {
        "columns": frame.columns,
        "index": index if is_range else list(index.names),
        "forms": list(forms),
    }
    return pa.table(list(arrays), names, metadata=metadata), notes


def read_frame(
    parquet: pa.Buffer, notes: dict[str, Any], repeating: Container[Hashable]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frame that `to_table` was given, and a twin with its `repeating` texts as categories.

    Parquet has already coded those, which spares the encoders hashing each cell.
    """
    columns = enumerate(zip(notes["columns"], notes["forms"], strict=False))
    texts = [
        at
        for at, (name, form) in columns
        if name in repeating and isinstance(form["dtype"], pd.StringDtype)
    ]
    table = pq.ParquetFile(parquet, read_dictionary=texts).read()
    arrays = [_restored(*each) for each in zip(table.columns, notes["forms"], strict=True)]
    index, width = notes["index"], len(notes["columns"])
    if isinstance(index, list):
        first, *others = (pd.Index(cells, cells.dtype, copy=False) for cells in arrays[width:])
        index = (pd.MultiIndex.from_arrays([first, *others]) if others else first).set_names(index)
    whole = dict(enumerate(arrays[:width]))
    coded = whole | {at: table.column(at).to_pandas().array for at in texts}
    frame, twin = (pd.DataFrame(each, copy=False) for each in (whole, coded))
    frame.index, frame.columns, twin.columns = index, notes["columns"], notes["columns"]
    return frame, twin


def _field_names(names: Iterable[Hashable]) -> list[str]:
    """Arrow's names are UTF-8, which has no room for a lone surrogate."""
    return distinct_names(str(name).encode(errors="backslashreplace").decode() for name in names)


def _for_pandas(fields: list[str], index: pd.Index) -> str:
    """Have `pandas.read_parquet` give the rows their index, from these fields or as a range."""
    names = [None if name is None else str(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        bounds = {"start": index.start, "stop": index.stop, "step": index.step}
        described = {"kind": "range", "name": names[0], **bounds}
        return json.dumps({"index_columns": [described], "columns": []})
    untyped = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [
        {"name": name, "field_name": field, **untyped}
        for field, name in zip(fields, names, strict=True)
    ]
    return json.dumps({"index_columns": fields, "columns": columns})


def _stored(cells: pd.Series | pd.Index) -> tuple[pa.Array, Form]:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pa.array(cells.array.codes, pa.int32(), mask=cells.array.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, _dictionary(dtype)), {"dtype": dtype}
    if dtype.type is np.object_ or dtype.kind == "c" or isinstance(dtype, _DTYPES_ARROW_LACKS):
        array, form = _stored_objects(cells.astype(object).to_numpy())
        return array, {"dtype": dtype, **form}
    return pa.array(cells), {"dtype": dtype}


def _stored_objects(cells: np.ndarray) -> tuple[pa.Array, Form]:
    is_missing = pd.isna(cells)
    kinds, missing = set(map(type, cells[~is_missing])), next(iter(cells[is_missing]), None)
    if kinds in _OBJECTS_ARROW_HOLDS or kinds <= {list, np.ndarray}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(cells, mask=is_missing)
            if not pa.types.is_nested(array.type) or pa.types.is_primitive(array.type.value_type):
                return array, {"as_json": False, "missing": missing}
    texts = pa.array(list(map(to_json, cells)), pa.large_string(), mask=is_missing)
    return texts, {"as_json": True, "missing": missing}


def _dictionary(dtype: pd.CategoricalDtype) -> pa.Array:
    """What stands for each category: itself if it is a number, and else a text of its own."""
    categories = dtype.categories
    if categories.dtype.kind in "iuf":
        return pa.array(categories.to_numpy())
    return pa.array(_field_names(categories), pa.string())


def _restored(column: pa.ChunkedArray, form: Form) -> Any:
    dtype = form["dtype"]
    if isinstance(dtype, pd.CategoricalDtype):
        coded = column.dictionary_encode().combine_chunks()
        codes = pc.index_in(coded.dictionary, _dictionary(dtype)).take(coded.indices)
        return pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), dtype=dtype)
    if "as_json" in form:
        # In a Series, objects are safe from pandas' guess at a better dtype.
        return pd.Series(_restored_objects(column, form), dtype=object, copy=False).astype(dtype)
    if isinstance(dtype, np.dtype):
        return column.to_numpy().astype(dtype, copy=False)
    if isinstance(dtype, pd.StringDtype):
        column = column.cast(pa.large_string())
    return dtype.__from_arrow__(column)


def _restored_objects(column: pa.ChunkedArray, form: Form) -> np.ndarray:
    present = column.drop_null()
    values = present.to_numpy() if pa.types.is_nested(column.type) else present.to_pylist()
    cells = np.empty(len(column), object)
    cells.fill(form["missing"])
    cells[column.is_valid().to_numpy()] = np.fromiter(
        map(from_json, values) if form["as_json"] else values, object, len(present)
    )
    return cells
