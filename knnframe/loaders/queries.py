"""A file of queries, in batches, read as the training frame was. Nothing is guessed again."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_bool_dtype, is_integer_dtype, is_numeric_dtype

from knnframe.errors import KnnframeError, counted, listed
from knnframe.loaders.columnar import Columnar
from knnframe.loaders.columns import ColumnPlan, Role
from knnframe.loaders.frames import chosen, respellings
from knnframe.loaders.grid import Grid
from knnframe.loaders.layout import Hints
from knnframe.loaders.markers import QUOTED_NA
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import has_header, recall, units_of
from knnframe.loaders.reader import Reader, open_grid, own_names
from knnframe.loaders.source import PathLike, Source, no_rows, reading
from knnframe.loaders.tables import find_table
from knnframe.loaders.text import any_of

BATCH_ROWS = 250_000
BATCH_CELLS = 4_000_000

type _Batches = Iterator[tuple[pd.DataFrame, pa.Table]]


def stream_queries(
    path: PathLike,
    *,
    like: pd.DataFrame,
    label: Hashable | None,
    features: Sequence[Hashable],
    **options: Any,
) -> _Batches:
    """Read queries in batches of bounded size, on one index that runs through them all.

    `like` is the training frame, or only those of its columns that a model keeps. Its names find
    the header, or stand in for a missing one, and its cells say how each column is read; any other
    column is text. `options` are `load`'s. With each batch come its rows as the file has them,
    under its own names: text exactly as typed, or the stored columns of Parquet and Feather.
    """
    source, training = find_table(path), _TrainingColumns(like, label, list(features))
    is_empty = True
    with reading(source.name):
        batches = _columnar_batches if source.is_columnar() else _grid_batches
        for batch in batches(source, Options(label, **options), training):
            is_empty = False
            yield batch
    if is_empty:
        raise no_rows(source.name)


def load_queries(path: PathLike, **arguments: Any) -> Iterator[pd.DataFrame]:
    """Give the frames of `stream_queries` alone."""
    return (frame for frame, _ in stream_queries(path, **arguments))


@dataclass(frozen=True)
class _TrainingColumns:
    """What the training frame says about a file of queries."""

    frame: pd.DataFrame
    label: Hashable | None
    features: list[Hashable]

    def by_name(self, names: dict[int, Hashable]) -> dict[int, Hashable]:
        """Respell the names that differ from the training frame's only in case or outer spaces."""
        spellings = respellings(names.values(), self.frame.columns)
        return {at: spellings.get(name, name) for at, name in names.items()}

    def by_position(self, positions: list[int], spare: int, source: str) -> dict[int, Hashable]:
        """Name the columns of a file without a header. Up to `spare` more are empty so far."""
        everything = list(self.frame.columns)
        unlabelled = [name for name in everything if name != self.label]
        for width in range(len(positions), len(positions) + spare + 1):
            for names in (everything, unlabelled, self.features):
                if len(names) == width:
                    return dict(enumerate(names, positions[0]))
        raise KnnframeError(
            f"{source} has no header and {counted(len(positions), 'column')}, but the training "
            f"data has {len(everything):,}, or {len(unlabelled):,} without the label, and the "
            f"model uses {len(self.features):,} ({listed(self.features)}). Add a header."
        )

    def plan(self, name: Hashable, at: int, grid: Grid, options: Options) -> ColumnPlan:
        """How to read a column, whatever cells one batch happens to hold."""
        na_values, role = options.missing_in(name), self._role(name, options)
        if role == "text" and grid.declared.get(at) == "duration":
            role = "duration"
        unit = units_of(self.frame).get(str(name), "")
        if name not in self.frame.columns or (name != self.label and name not in self.features):
            return ColumnPlan(name, role, na_values, unit=unit)
        markers = self._markers_among_values(name)
        # Where all text is in quotes, as R writes it, a bare NA cannot be the category "NA".
        na_is_missing = na_values is None and ("NA" not in markers or grid.quotes_text)
        if na_values is None and "?" in markers:
            na_values = []
        return ColumnPlan(name, role, na_values, na_is_missing, unit=unit)

    def _markers_among_values(self, name: Hashable) -> set[str]:
        """Those of `NA` and `?` that the training rows have as categories or classes."""
        values = self._values(name)
        if infer_dtype(values) != "string":
            return set()
        return {marker for marker in ("NA", "?") if (values == marker).any()}

    def _values(self, name: Hashable) -> pd.Series | pd.Index:
        column = self.frame[name]
        return column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column

    def _role(self, name: Hashable, options: Options) -> Role:
        if name not in self.frame.columns:
            return "text"
        values = self._values(name)
        if not is_numeric_dtype(values):
            return "feature" if infer_dtype(values) == "boolean" and name != self.label else "text"
        # Whole numbers that are no feature may be ids.
        is_id = name not in self.features and (
            options.keeps_as_typed(name) or is_integer_dtype(values)
        )
        if name == self.label or is_id:
            return "as typed"
        return "feature" if is_bool_dtype(values) or not self.frame[name].count() else "number"


def _grid_batches(source: Source, options: Options, training: _TrainingColumns) -> _Batches:
    known = [*training.frame.columns, *(options.columns or ())]
    grid = open_grid(source, options, Hints(options.header, known, training.features))
    own = own_names(grid, grid.head)
    names = _names(grid, own, options, training)
    plans = {at: training.plan(name, at, grid, options) for at, name in names.items()}
    separator, decimal = recall(training.frame, "marks") or (None, None)
    decimal = decimal if grid.separator == separator else None
    reader = Reader(grid, plans, options, decimal or ("." if grid.separator == "," else None))
    own = own if grid.layout.header else names
    for frame, table in reader.batches(min(BATCH_ROWS, BATCH_CELLS // grid.layout.width)):
        yield frame, pa.table({str(name): _unmarked(table.column(at)) for at, name in own.items()})


def _unmarked(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(is_na, "NA", cells) if any_of(is_na := pc.equal(cells, QUOTED_NA)) else cells


def _names(
    grid: Grid, own: dict[int, Hashable], options: Options, training: _TrainingColumns
) -> dict[int, Hashable]:
    layout, source = grid.layout, grid.name
    if layout.header is not None:
        names = training.by_name(own)
        if set(training.features) <= set(names.values()):
            return names
    if options.columns is not None and len(options.columns) == len(own):
        return training.by_name(chosen(own, options.columns, layout.header is not None, source))
    if layout.header is not None:
        is_strange = not any(name in training.frame.columns for name in names.values())
        has_own_names = has_header(training.frame) and options.columns is None
        if has_own_names or not is_strange:
            return names
    return training.by_position(list(own), layout.width - layout.used, source)


def _columnar_batches(source: Source, options: Options, training: _TrainingColumns) -> _Batches:
    table, start = Columnar(source, options), 0
    for rows in table.batches(BATCH_CELLS, BATCH_ROWS):
        batch = table.frame(rows, start)
        start += len(batch)
        yield batch.rename(columns=respellings(batch.columns, training.frame.columns)), rows
