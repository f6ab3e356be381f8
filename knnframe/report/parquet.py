"""Tables as Parquet, whose one schema has to hold every piece."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from knnframe.names import distinct_names
from knnframe.report import cells


class WideningWriter:
    """A table that is written piece by piece, and copied over if a piece needs wider types."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Any = None
        self._repeating: list[str] = []
        self._types: dict[str, pa.DataType] = {}  # of the columns that have held a value
        self._nullable: dict[str, Any] = {}  # pandas' own dtypes for whole numbers with gaps

    def write(self, frame: pd.DataFrame) -> None:
        names = distinct_names(frame.columns)
        table = pa.table([cells.as_arrow(column) for _, column in frame.items()], names)
        for name, column, dtype in zip(names, table.columns, frame.dtypes, strict=True):
            if column.null_count < len(column):
                self._types[name] = _common_type(self._types.get(name, column.type), column.type)
            is_masked = hasattr(dtype, "numpy_dtype") and not isinstance(dtype, pd.ArrowDtype)
            if dtype.kind in "iub" and is_masked:
                self._nullable[name] = dtype
        if self._writer is None:
            self._repeating = [name for name in names if cells.repeats(table[name])]
            self._open(self._schema(table.schema))
        elif not (wider := self._schema(self._writer.schema)).equals(self._writer.schema, True):
            self._rewrite(wider)
        self._append(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _schema(self, first: pa.Schema) -> pa.Schema:
        types = {each.name: self._types.get(each.name, each.type) for each in first}
        # Without a note, pandas reads integers that have gaps as floats.
        notes = [
            {"name": name, "numpy_type": str(dtype), "pandas_type": str(types[name])}
            | {"field_name": name, "metadata": None}
            for name, dtype in self._nullable.items()
            if types[name] == pa.from_numpy_dtype(dtype.numpy_dtype)
        ]
        described = {"index_columns": [], "column_indexes": [], "columns": notes}
        return pa.schema(types, {"pandas": json.dumps(described)})

    def _open(self, schema: pa.Schema) -> None:
        self._writer = pq.ParquetWriter(self._path, schema, use_dictionary=self._repeating)

    def _append(self, table: pa.Table) -> None:
        schema = self._writer.schema
        columns = list(map(_as_type, table.columns, schema.types, strict=True))
        self._writer.write_table(pa.Table.from_arrays(columns, schema=schema))

    def _rewrite(self, schema: pa.Schema) -> None:
        self._writer.close()
        earlier = self._path.replace(self._path.with_name(f"{self._path.name}.narrow"))
        self._open(schema)
        with pq.ParquetFile(earlier) as file:
            for group in range(file.num_row_groups):
                self._append(file.read_row_group(group))
        earlier.unlink()


def _common_type(*kinds: pa.DataType) -> pa.DataType:
    for attempt in (kinds, map(cells.value_type, kinds)):
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("column", kind)]) for kind in attempt]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return cells.TEXT


def _as_type(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()  # Parquet gives categories of numbers back as numbers
    return column.cast(kind)
