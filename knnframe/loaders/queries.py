"""A file of queries, in batches, with the columns of the training frame."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_integer_dtype, is_numeric_dtype

from knnframe.errors import KnnframeError, counted, listed
from knnframe.loaders.columnar import Columnar
from knnframe.loaders.columns import Role
from knnframe.loaders.frames import chosen, no_rows
from knnframe.loaders.header import Hints
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import has_header, recall, remember
from knnframe.loaders.reader import Reader, open_grid
from knnframe.loaders.source import PathLike, Source, expanded, reading
from knnframe.loaders.spelling import folded
from knnframe.loaders.tables import find_table, is_columnar, selected, stamped

BATCH_ROWS = 250_000
BATCH_CELLS = 4_000_000


def load_queries(
    path: PathLike,
    *,
    like: pd.DataFrame,
    label: Hashable | None,
    features: Sequence[Hashable],
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Read queries in batches of bounded size, on one index that runs through them all.

    `like` is the training frame. Its names find the header, or stand in for a missing one, and its
    types say which columns are numbers; any other column is kept as typed. `options` are `load`'s.
    """
    settings, source = Options(label=label, **options), find_table(path)
    training = _Training(like, label, list(features))
    with reading(source.name):
        read = _columnar_batches if is_columnar(source) else _grid_batches
        batches = read(source, settings, training)
        if (first := next(batches, None)) is None or not len(first):
            raise no_rows(source.name)
        yield first
        del first
        yield from batches


def count_rows(path: PathLike) -> int | None:
    """Count a table's rows if its metadata gives them, as Parquet's does."""
    file = expanded(path)
    if str(path) == "-" or not (file.is_file() or file.is_dir()):
        return None
    source = find_table(path)
    with reading(source.name):
        return Columnar(source, Options()).count_rows() if is_columnar(source) else None


@dataclass(frozen=True)
class _Training:
    """What the training frame says about a file of queries."""

    frame: pd.DataFrame
    label: Hashable | None
    features: list[Hashable]

    def by_name(self, names: dict[int, Hashable]) -> dict[int, Hashable]:
        """Respell the names that differ from the training frame's only in case or outer spaces."""
        taken, known = set(names.values()), set(self.frame.columns)
        free = [name for name in self.frame.columns if name not in taken]
        counts = Counter(map(folded, free))
        spellings = {folded(name): name for name in free if counts[folded(name)] == 1}
        return {
            at: name if name in known else spellings.pop(folded(name), name)
            for at, name in names.items()
        }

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

    def role(self, name: Hashable) -> Role:
        """How to read a column, whatever cells one batch happens to hold."""
        if name not in self.frame.columns:
            return "text"
        column = self.frame[name]
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        values = column.cat.categories if is_category else column
        if is_bool_dtype(values) or is_numeric_dtype(values):
            # Whole numbers that are no feature may be ids, which are kept as typed too.
            if name == self.label or (name not in self.features and is_integer_dtype(values)):
                return "label"
            return "feature" if is_bool_dtype(values) or not column.count() else "number"
        return "text" if name == self.label or infer_dtype(values) == "string" else "feature"


def _grid_batches(source: Source, options: Options, training: _Training) -> Iterator[pd.DataFrame]:
    known = [*training.frame.columns, *(options.columns or ())]
    hints = Hints(options.header, known, training.features, keeps_blanks=True)
    reader = Reader(open_grid(source, options, hints), options)
    names = _names(reader, options, training)
    reader.plan(names, {at: training.role(name) for at, name in names.items()})
    rows = min(BATCH_ROWS, BATCH_CELLS // reader.grid.layout.width)
    start = 0
    for batch in reader.batches(rows, bool(recall(training.frame, "na_is_missing"))):
        batch.index = pd.RangeIndex(start, start + len(batch))
        start += len(batch)
        yield stamped(batch, reader)


def _names(reader: Reader, options: Options, training: _Training) -> dict[int, Hashable]:
    layout, source, own = reader.grid.layout, reader.grid.source.name, reader.own_names()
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


def _columnar_batches(
    source: Source, options: Options, training: _Training
) -> Iterator[pd.DataFrame]:
    texts = [name for name in training.frame.columns if training.role(name) == "text"]
    table = Columnar(source, options, texts)
    for batch in table.batches(BATCH_CELLS, BATCH_ROWS):
        names = training.by_name(dict(enumerate(batch.columns)))
        yield remember(selected(batch, names), name=source.name, choices=table.describe())
