"""Parquet and Feather files, and folders of Parquet parts. Their columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
lazy from pyarrow import feather
lazy from pyarrow.parquet import ParquetFile

from knnframe.errors import KnnframeError, counted, listed, notify
from knnframe.loaders.columns import ColumnPlan, read_column, without_na_values
from knnframe.loaders.folders import parts
from knnframe.loaders.frames import (
    check_distinct,
    chosen,
    exact,
    magnitude,
    may_use_arrow_threads,
    ordinary_type,
)
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import remember
from knnframe.loaders.source import Source, check_room, check_width, damaged
from knnframe.loaders.text import folded, is_text, tidied, tidy
from knnframe.threads import spans, thread_map

_CELLS_WORTH_THREADS = 500_000


@dataclass(frozen=True)
class ParquetPart:
    """A run of one file's row groups, and the position of its first row in the whole table."""

    file: Path
    row_groups: list[int]
    start: int
    n_rows: int


class Columnar:
    """A table whose file states its columns' names and types. It can be pickled."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options
        self.is_feather, self.is_folder = source.kind() == "feather", source.path.is_dir()
        self.use_threads = may_use_arrow_threads(options.threads)
        folders = parts(source.path) if self.is_folder else {source.path: {}}
        self.files = {file: at for at, file in enumerate(folders)}
        #: Each file's value under each `key=value` folder. DuckDB calls a missing one NULL.
        self.keys = {}
        for key in dict.fromkeys(key for found in folders.values() for key in found):
            cells = pa.chunked_array([[found.get(key) for found in folders.values()]], pa.string())
            self.keys[key] = read_column(cells, ColumnPlan(key, "as typed", ["NULL"])).values

    def whole(self) -> pd.DataFrame:
        """Read every row."""
        if self.is_feather:
            return self._named(self.frame(self._feather(), 0))
        tables, cells = [], 0
        for file, parquet in self._opened():
            cells += parquet.metadata.num_rows * parquet.metadata.num_columns
            check_room(self.source.name, 12 * cells)
            with self._reading(file):
                tables.append(self._with_keys(parquet.read(use_threads=self.use_threads), file))
        frame = self._named(self.frame(self._joined(tables), 0))
        # Parquet has categories only of text. Of any others it keeps just that they had an order.
        ordered = (name for name, kind in frame.dtypes.items() if getattr(kind, "ordered", False))
        if sorted_again := [name for name in ordered if frame[name].cat.categories.dtype != "str"]:
            notify(
                f"{self.source.name} does not hold the order of the categories in "
                f"{listed(sorted_again)}, so those that occur are taken in rising order. For "
                "another order, save them as text, or save the table as Feather."
            )
        return frame

    def parts(self, cells: int) -> list[ParquetPart]:
        """Cut a Parquet table into parts of about `cells` cells, by its metadata alone."""
        found, start = [], 0
        for file, parquet in self._opened():
            groups, n_rows = [], 0
            for group in range(parquet.num_row_groups):
                groups.append(group)
                n_rows += parquet.metadata.row_group(group).num_rows
                is_last = group == parquet.num_row_groups - 1
                if is_last or n_rows * parquet.metadata.num_columns >= cells:
                    found.append(ParquetPart(file, groups, start, n_rows))
                    start, groups, n_rows = start + n_rows, [], 0
        return found

    def read(self, part: ParquetPart | None) -> pd.DataFrame:
        """Read one part as `load` reads its rows; with None, the columns without any row."""
        part = part or ParquetPart(next(iter(self.files)), [], 0, 0)
        with self._reading(part.file), ParquetFile(part.file) as parquet:
            rows = parquet.read_row_groups(part.row_groups, use_threads=self.use_threads)
        return self._named(self.frame(self._with_keys(rows, part.file), part.start))

    def batches(self, cells: int, most_rows: int) -> Iterator[pa.Table]:
        """Read about `cells` cells at a time, as they are stored, gathering small parts."""
        if self.is_feather:
            table = self._feather()
            n_rows = min(most_rows, cells // max(table.num_columns, 1))
            yield from (table[rows] for rows in spans(len(table), n_rows))
            return
        pending, count = [], 0
        for file, parquet in self._opened():
            n_rows = min(most_rows, cells // max(parquet.metadata.num_columns, 1))
            with self._reading(file):
                for batch in parquet.iter_batches(n_rows, use_threads=self.use_threads):
                    pending.append(self._with_keys(pa.table(batch), file))
                    if 2 * (count := count + len(batch)) > n_rows:
                        yield self._joined(pending)
                        pending, count = [], 0
        if count:
            yield self._joined(pending)

    def frame(self, table: pa.Table, start: int) -> pd.DataFrame:
        """Make a frame of stored rows, the first of which is row `start` of the whole table."""
        check_distinct([tidy(name) for name in table.column_names], self.source.name)
        metadata = table.schema.pandas_metadata or {}
        indexes = metadata.get("index_columns", [])
        stored = [name for name in indexes if name in table.column_names]
        columns = dict(zip(table.column_names, table.columns, strict=True))
        names = [name for name in columns if name not in stored]
        threads = self.options.threads if len(table) * len(names) > _CELLS_WORTH_THREADS else 1
        cleaned = thread_map(lambda name: self._cleaned(columns[name], name), names, threads)
        columns.update(zip(names, cleaned, strict=True))
        table = pa.table(columns, metadata=table.schema.metadata)
        frame = table.to_pandas(date_as_object=False, use_threads=self.use_threads)
        # Parquet itself has categories only of text, so pandas notes the others beside the table.
        noted = [
            note for note in metadata.get("columns", []) if note["pandas_type"] == "categorical"
        ]
        is_ordered = {note.get("field_name"): note["metadata"]["ordered"] for note in noted}
        for at, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
            if columns[name].null_count and dtype in (float, object):
                is_whole = name in is_ordered or name in self.keys or self._is_label_or_id(name)
                if (values := exact(columns[name], is_whole)) is not None:
                    frame.isetitem(at, values)
            if name in is_ordered and name not in self.keys and dtype != "category":
                frame.isetitem(at, pd.Categorical(frame.iloc[:, at], ordered=is_ordered[name]))
        if not stored:
            frame.index = self._range(indexes, start, len(frame))
        frame.columns = pd.Index([tidy(name) if isinstance(name, str) else name for name in frame])
        kind = "Feather" if self.is_feather else "Parquet"
        count = f", {counted(len(self.files), 'part')}" if self.is_folder else ""
        return remember(frame, name=self.source.name, choices=kind + count)

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.options.columns is None:
            return frame
        names = chosen(dict(enumerate(frame)), self.options.columns, True, self.source.name)
        return frame.iloc[:, list(names)].set_axis(list(names.values()), axis=1)

    def _feather(self) -> pa.Table:
        with self._reading(self.source.path):
            return feather.read_table(self.source.path, use_threads=self.use_threads)

    def _opened(self) -> Iterator[tuple[Path, ParquetFile]]:
        first = None
        for file in self.files:
            with self._reading(file):
                parquet = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            with parquet:
                names = parquet.schema_arrow.names
                check_width(self.source.name, len(names))
                first = first or (file.name, set(names))
                if differing := sorted(first[1] ^ set(names)):
                    raise KnnframeError(
                        f"{first[0]} and {file.name} in {self.source.name} differ in the columns "
                        f"{listed(differing)}. Keep only one table's parts in the folder."
                    )
                yield file, parquet

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except MemoryError, PermissionError:
            raise
        except (pa.ArrowException, OSError) as error:
            name = f"{self.source.name}/{file.name}" if self.is_folder else self.source.name
            raise damaged(name, error) from error

    def _with_keys(self, table: pa.Table, file: Path) -> pa.Table:
        for key, values in self.keys.items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(values[self.files[file]], len(table)))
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

    def _is_label_or_id(self, name: str) -> bool:
        label = self.options.label
        is_label = names_a_label(name) if label is None else folded(name) == folded(label)
        return is_label or self.options.keeps_as_typed(name)

    def _cleaned(self, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        plan = ColumnPlan(name, na_values=self.options.missing_in(name))
        if (kind := ordinary_type(column.type)) != column.type:
            column = column.cast(kind)
        if is_text(column.type):
            return tidied(column, plan.missing)
        if pa.types.is_decimal(column.type):
            # Going through text gives the nearest float, as a CSV file of the same table would.
            whole = column.type.scale == 0 and magnitude(column) < 2**63
            column = (
                column.cast(pa.int64()) if whole else column.cast(pa.string()).cast(pa.float64())
            )
        return without_na_values(column, plan)

    def _range(self, indexes: list[dict | str], start: int, count: int) -> pd.RangeIndex:
        """Continue the stored range of a single file, or count from 0."""
        ranges = (index for index in indexes if isinstance(index, dict) and not self.is_folder)
        index = next(ranges, {"start": 0, "step": 1})
        first = index["start"] + start * index["step"]
        return pd.RangeIndex(
            first, first + count * index["step"], index["step"], name=index.get("name")
        )
