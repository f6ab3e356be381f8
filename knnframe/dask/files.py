"""A Parquet table that is too large for one worker, read by the workers a part each."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from knnframe.dask.cluster import memory_of_a_worker
from knnframe.dask.reading import read_partitions
from knnframe.dask.tasks import later, shared
from knnframe.errors import KnnframeError, option
from knnframe.features import Training
from knnframe.features.training import with_found_id
from knnframe.loaders import Columnar, Options, ParquetPart, open_parquet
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
        if not (table := open_parquet(path, options)):
            return None
        n_rows = sum(part.n_rows for part in table.parts(_CELLS_A_PARTITION))
        cells = n_rows * table.read(None).shape[1]
        return cls(table) if 8 * cells * _COPIES > memory_of_a_worker() else None

    def columns(self) -> list[Hashable]:
        return self.table.read(None).columns.tolist()

    def needs_queries(self) -> KnnframeError:
        """Make the refusal of folds, for which every worker needs all the rows."""
        return KnnframeError(
            f"{self.table.source.name} is too large to copy to each worker, so it cannot be scored "
            f"by folds there. Give a test file with {option('query')}, or leave out "
            f"{option('scheduler')}."
        )

    def training(self, settings: Settings) -> Training:
        """The training rows, named by an id column that was left out if it never repeats."""
        sent, label = shared(self.table), self.table.options.label
        frames = [later(_read, sent, part=part) for part in self.table.parts(_CELLS_A_PARTITION)]
        return with_found_id(read_partitions(frames, label, settings, numbered=False))


def _read(table: Columnar, part: ParquetPart) -> pd.DataFrame:
    if not part.file.exists():
        raise KnnframeError(
            f"{table.source.name} is too large to send, and a worker cannot find {part.file}. "
            "Put the table on a disk that every worker sees under the same path."
        )
    return table.read(part)
