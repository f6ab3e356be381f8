"""Tables as Parquet, whose one schema has to hold every piece."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from knnframe.report import cells


class WideningWriter:
    """A table that is written piece by piece, and copied over if a piece needs wider types."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Any = None
        self._repeating: list[str] = []
        self._filled: set[str] = set()  # the columns that have held a value

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def write(self, frame: pd.DataFrame) -> None:
        table = _table(frame)
        if self._writer is None:
            self._repeating = [f.name for f in table.schema if _suits_dictionary(table[f.name])]
            self._open(table.schema)
        elif not (wider := self._wider(table)).equals(self._writer.schema, check_metadata=True):
            self._rewrite(wider)
        self._filled |= _filled(table)
        self._writer.write_table(_cast(table, self._writer.schema))

    def _open(self, schema: pa.Schema) -> None:
        self._writer = pq.ParquetWriter(self._path, schema, use_dictionary=self._repeating)

    def _wider(self, table: pa.Table) -> pa.Schema:
        """The schema for the rows so far and these. A column without a value has no say."""
        old, new, filled = self._writer.schema, table.schema, _filled(table)
        fields, notes = [], []
        for at, name in enumerate(old.names):
            sides = [s for s, said in ((old, self._filled), (new, filled)) if name in said] or [old]
            kind = _common_type([side.types[at] for side in sides])
            fields.append((name, kind))
            notes.append(_note([side for side in (old, new) if side.types[at] == kind], name))
        return _schema(fields, [note for note in notes if note])

    def _rewrite(self, schema: pa.Schema) -> None:
        self._writer.close()
        earlier = self._path.replace(self._path.with_name(f"{self._path.name}.narrow"))
        self._open(schema)
        with pq.ParquetFile(earlier) as file:
            for group in range(file.num_row_groups):
                self._writer.write_table(_cast(file.read_row_group(group), schema))
        earlier.unlink()


def _table(frame: pd.DataFrame) -> pa.Table:
    names = cells.distinct(frame.columns)
    arrays = [cells.as_arrow(column) for _, column in frame.items()]
    # Without a note, pandas reads integers that have gaps as floats.
    notes = [
        {"name": name, "field_name": name, "numpy_type": str(dtype), "metadata": None}
        | {"pandas_type": str(dtype.numpy_dtype)}
        for name, dtype in zip(names, frame.dtypes, strict=True)
        if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype")
        if not isinstance(dtype, pd.ArrowDtype)
    ]
    fields = [(name, array.type) for name, array in zip(names, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=_schema(fields, notes))


def _schema(fields: list[tuple[str, pa.DataType]], notes: list[dict[str, Any]]) -> pa.Schema:
    described = {"index_columns": [], "column_indexes": [], "columns": notes}
    return pa.schema(fields, {"pandas": json.dumps(described)})


def _note(schemas: list[pa.Schema], name: str) -> dict[str, Any] | None:
    notes = (note for schema in schemas for note in schema.pandas_metadata["columns"])
    return next((note for note in notes if note["name"] == name), None)


def _filled(table: pa.Table) -> set[str]:
    return {name for name in table.column_names if table[name].null_count < len(table)}


def _suits_dictionary(column: pa.ChunkedArray) -> bool:
    return pa.types.is_dictionary(column.type) or cells.repeats(column)


def _common_type(kinds: list[pa.DataType]) -> pa.DataType:
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    for attempt in (kinds, plain):
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("column", kind)]) for kind in attempt]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return cells.TEXT


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [_as_type(*pair) for pair in zip(table.columns, schema.types, strict=True)]
    return pa.Table.from_arrays(columns, schema=schema)


def _as_type(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()  # Parquet gives categories of numbers back as numbers
    return column.cast(kind)
