"""A Parquet table that is too large for one worker, read by the workers a part each."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd
from dask.delayed import Delayed
from pyarrow.parquet import ParquetFile

from knnframe.dask.cluster import memory_of_a_worker
from knnframe.dask.reading import read_partitions
from knnframe.dask.tasks import later, shared
from knnframe.errors import KnnframeError, option
from knnframe.features import Training
from knnframe.features.training import with_found_id
from knnframe.loaders import Options, is_table
from knnframe.loaders.columnar import Columnar
from knnframe.loaders.frames import chosen
from knnframe.loaders.provenance import remember
from knnframe.loaders.source import expanded, reading
from knnframe.loaders.tables import find_table, selected
from knnframe.settings import Settings

#: A worker needs several times a table's size for the frame, the matrix and the index.
_COPIES = 8
_CELLS_A_PARTITION = 1 << 21


@dataclass(frozen=True)
class LargeTable:
    """A Parquet file or folder of which no worker could hold a copy."""

    table: Columnar

    @classmethod
    def at(cls, path: str, options: Options) -> Self | None:
        """The table at `path`, if it is such a one."""
        file = expanded(path)
        if not ((file.is_file() or file.is_dir()) and is_table(file)):
            return None
        with reading((source := find_table(path)).name):
            if source.kind() != "parquet":
                return None
            table = Columnar(source, options)
            sizes = (part.metadata for part in table._parts())
            cells = sum(size.num_rows * size.num_columns for size in sizes)
        return cls(table) if 8 * cells * _COPIES > memory_of_a_worker() else None

    def columns(self) -> list[Hashable]:
        return _read(self.table, 0, [], 0).columns.tolist()

    def needs_queries(self) -> KnnframeError:
        """Make the refusal of folds, for which every worker needs all the rows."""
        return KnnframeError(
            f"{self.table.source.name} is too large to copy to each worker, so it cannot be scored "
            f"by folds there. Give a test file with {option('query')}, or leave out "
            f"{option('scheduler')}."
        )

    def training(self, settings: Settings) -> Training:
        """The training rows, named by an id column that was left out if it never repeats."""
        frames, label = list(self._partitions()), self.table.options.label
        return with_found_id(read_partitions(frames, label, settings, numbered=False))

    def _partitions(self) -> Iterator[Delayed]:
        """A task for each run of a file's row groups."""
        start, sent = 0, shared(self.table)
        for at, part in enumerate(self.table._parts()):
            groups, n_rows = [], 0
            for group in range(part.num_row_groups):
                groups.append(group)
                n_rows += part.metadata.row_group(group).num_rows
                is_full = n_rows * part.metadata.num_columns >= _CELLS_A_PARTITION
                if is_full or group == part.num_row_groups - 1:
                    yield later(_read, sent, at=at, groups=groups, start=start)
                    start, groups, n_rows = start + n_rows, [], 0


def _read(table: Columnar, at: int, groups: list[int], start: int) -> pd.DataFrame:
    """Read some rows as `load` reads them."""
    file, name = table.files[at], table.source.name
    if not file.exists():
        raise KnnframeError(
            f"{name} is too large to send, and a worker cannot find {file}. "
            "Put the table on a disk that every worker sees under the same path."
        )
    with table._reading(file), ParquetFile(file) as part:
        rows = part.read_row_groups(groups) if groups else part.schema_arrow.empty_table()
        frame = table._frame(table._with_keys(rows, at), start)
    names = chosen(dict(enumerate(frame.columns)), table.options.columns, True, name)
    return remember(selected(frame, names), name=name, choices=table.describe())
