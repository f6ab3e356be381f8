"""Parquet and Feather files, and folders of Parquet parts. Their columns keep their types."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from knnframe.errors import KnnframeError, counted, listed
from knnframe.loaders.columns import Rule, read_column, without_codes
from knnframe.loaders.folders import parts
from knnframe.loaders.frames import check_distinct, each, exact, magnitude, ordinary_type
from knnframe.loaders.limits import check_room, check_width
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.numbers import (
    TwoWayNumberError,
    looks_numeric,
    read_numbers,
    say_unit,
    spread,
    two_way,
)
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source, damaged
from knnframe.loaders.spelling import decimal_mark, folded, is_number, is_plain, tidy
from knnframe.loaders.text import is_text, tidied

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Columnar:
    """A table whose file states its columns' names and types."""

    def __init__(self, source: Source, options: Options, texts: Iterable[Hashable] = ()) -> None:
        """`texts` names columns that are known to be text, however like numbers they look."""
        self.source, self.options = source, options
        self.texts = {folded(name) for name in texts}
        self.marks: dict[str, str | None] = {}
        self.is_feather = source.kind() == "feather"
        self.is_folder = source.path.is_dir()
        self.files = parts(source.path) if self.is_folder else [source.path]
        self.keys = self._partition_keys()

    def describe(self) -> str:
        """Name the format."""
        if self.is_folder:
            return f"Parquet, {counted(len(self.files), 'part')}"
        return "Feather" if self.is_feather else "Parquet"

    def count_rows(self) -> int | None:
        """Count the rows, if the metadata says."""
        return None if self.is_feather else sum(part.metadata.num_rows for part in self._parts())

    def whole(self) -> pd.DataFrame:
        """Read every row."""
        if self.is_feather:
            return self._frame(self._feather(), 0)
        tables, cells = [], 0
        for at, part in enumerate(self._parts()):
            cells += part.metadata.num_rows * part.metadata.num_columns
            check_room(self.source.name, 12 * cells)
            with self._reading(self.files[at]):
                tables.append(self._with_keys(part.read(), at))
        return self._frame(self._joined(tables), 0)

    def batches(self, cells: int, most_rows: int) -> Iterator[pd.DataFrame]:
        """Read about `cells` cells at a time, gathering small parts."""

        def rows_of(width: int) -> int:
            return max(1, min(most_rows, cells // max(width, 1)))

        pending: list[pa.Table] = []
        start = count = 0
        for table in self._pieces(rows_of):
            if pending and count + len(table) > rows_of(table.num_columns):
                yield self._frame(self._joined(pending), start)
                pending, start, count = [], start + count, 0
            pending.append(table)
            count += len(table)
        if count:
            yield self._frame(self._joined(pending), start)

    def _pieces(self, rows_of: Callable[[int], int]) -> Iterator[pa.Table]:
        if self.is_feather:
            table = self._feather()
            rows = rows_of(table.num_columns)
            yield from (table.slice(start, rows) for start in range(0, len(table), rows))
            return
        for at, part in enumerate(self._parts()):
            with self._reading(self.files[at]):
                for batch in part.iter_batches(rows_of(part.metadata.num_columns)):
                    yield self._with_keys(pa.Table.from_batches([batch]), at)

    def _feather(self) -> pa.Table:
        from pyarrow import feather

        with self._reading(self.source.path):
            return feather.read_table(self.source.path)

    def _parts(self) -> Iterator[ParquetFile]:
        from pyarrow.parquet import ParquetFile

        first = None
        for file in self.files:
            with self._reading(file):
                part = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            with part:
                names = part.schema_arrow.names
                check_width(self.source.name, len(names))
                first = first or names
                if differing := sorted(set(first) ^ set(names)):
                    raise KnnframeError(
                        f"{self.files[0].name} and {file.name} in {self.source.name} differ in the "
                        f"columns {listed(differing)}. Keep only one table's parts in the folder."
                    )
                yield part

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except MemoryError, PermissionError:
            raise
        except (pa.ArrowException, OSError) as error:
            name = f"{self.source.name}/{file.name}" if self.is_folder else self.source.name
            raise damaged(name, error) from error

    def _partition_keys(self) -> dict[str, pa.Array]:
        """The value of each part under each `key=value` folder, kept as typed."""
        folders = [file.relative_to(self.source.path).parts[:-1] for file in self.files]
        pairs = [dict(unquote(name).split("=", 1) for name in names) for names in folders]
        keys = {}
        for key in dict.fromkeys(key for found in pairs for key in found):
            cells = pa.chunked_array([[found.get(key, "") for found in pairs]], pa.large_string())
            rule = Rule(key, "label", na_values=[_HIVE_NULL])
            keys[key] = read_column(cells, rule).finished(rule, na_is_missing=False)
        return keys

    def _with_keys(self, table: pa.Table, part: int) -> pa.Table:
        for key, values in self.keys.items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(values[part], len(table)))
        return table

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        if len(tables) == 1:
            return tables[0]
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise KnnframeError(
                f"The parts of {self.source.name} differ in a column's type ({error}). "
                "Write them again with one schema."
            ) from error

    def _frame(self, table: pa.Table, start: int) -> pd.DataFrame:
        check_distinct([tidy(name) for name in table.column_names], self.source.name)
        indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
        stored = [name for name in indexes if name in table.column_names]
        columns = dict(zip(table.column_names, table.columns, strict=True))
        names = [name for name in columns if name not in stored]
        cleaned = each(lambda name: self._cleaned(columns[name], name), names, len(table))
        table = pa.table(
            columns | dict(zip(names, cleaned, strict=True)), metadata=table.schema.metadata
        )
        frame = table.to_pandas(date_as_object=False)
        self._restore_exact(frame, table.drop_columns(stored))
        if not stored:
            frame.index = self._range(indexes, start, len(frame))
        frame.columns = pd.Index([tidy(name) if isinstance(name, str) else name for name in frame])
        return frame

    def _restore_exact(self, frame: pd.DataFrame, table: pa.Table) -> None:
        """Read spelled numbers, and undo what missing values do to ids, labels and booleans."""
        label = self.options.label
        for at, (name, dtype) in enumerate(zip(table.column_names, frame.dtypes, strict=True)):
            column, values = table.column(at), None
            is_label = names_a_label(name) if label is None else folded(name) == folded(label)
            if is_text(column.type):
                values = None if is_label else self._spelled_numbers(column, name)
            elif dtype in (float, object):
                values = exact(column, is_label)
            if values is not None:
                frame.isetitem(at, values)

    def _spelled_numbers(self, cells: pa.ChunkedArray, name: str) -> np.ndarray | None:
        """Read text such as `1,5` or `12%`, which would otherwise pass for categories."""
        if pa.types.is_dictionary(cells.type) or folded(name) in self.texts:
            return None
        some = spread(cells)
        if all(map(is_plain, filter(is_number, some))) or not looks_numeric(cells):
            return None
        mark = self.marks.setdefault(name, self.options.decimal or decimal_mark(some))
        try:
            numbers = read_numbers(cells, mark)
        except TwoWayNumberError as error:
            raise two_way(self.source.name, name, str(error)) from None
        say_unit(numbers.unit, name, self.source.name)
        return np.asarray(numbers.values)

    def _cleaned(self, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        rule = Rule(name, na_values=self.options.missing_in(name))
        column = column.cast(ordinary_type(column.type))
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return tidied(column, rule.missing)
        if pa.types.is_decimal(column.type):
            # Going through text gives the nearest float, as a CSV file of the same table would.
            whole = column.type.scale == 0 and magnitude(column) < 2**63
            column = (
                column.cast(pa.int64()) if whole else column.cast(pa.string()).cast(pa.float64())
            )
        return without_codes(column, rule)

    def _range(self, indexes: list[dict | str], start: int, count: int) -> pd.RangeIndex:
        """Continue the stored range of a single file, or count from 0."""
        ranges = (index for index in indexes if isinstance(index, dict) and not self.is_folder)
        index = next(ranges, {"start": 0, "step": 1})
        first = index["start"] + start * index["step"]
        return pd.RangeIndex(
            first, first + count * index["step"], index["step"], name=index.get("name")
        )
