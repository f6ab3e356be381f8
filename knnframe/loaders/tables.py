"""One table from one file."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from knnframe.errors import KnnframeError, no_such_column, speaks_in_flags
from knnframe.loaders.columnar import Columnar
from knnframe.loaders.columns import Role
from knnframe.loaders.folders import is_table
from knnframe.loaders.frames import chosen, find_name, no_rows
from knnframe.loaders.grid import Grid
from knnframe.loaders.header import Hints
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import recipe, remember
from knnframe.loaders.reader import Reader, open_grid
from knnframe.loaders.source import PathLike, Source, find, reading


def load(
    path: PathLike,
    *,
    label: Hashable | None = None,
    columns: Sequence[Hashable] | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel, ARFF, Parquet or Feather file, or a folder of Parquet parts.

    Whatever is not given is found from the file's content. `path` may be "-" for standard input.

    - `label`: the column to keep as typed, so that `01`, `1.10` and `None` stay what they are.
    - `columns`: names for the columns; or, if the header has them all, the columns to keep.
    - `header`: whether the table starts with names. Without them the columns are x1, x2, ...
    - `sep`, `decimal`, `encoding`: the separator, the decimal mark and the text's encoding.
    - `na_values`: the cells that are missing.
    - `sheet`: a workbook's sheet, by name or by position from 0.

    >>> load("data/two_class_test.csv").shape
    (6, 3)
    """
    options = Options(label, columns, header, sep, decimal, encoding, na_values, sheet)
    return read_table(find_table(path), options, "any")[0]


def find_table(path: PathLike) -> Source:
    """Resolve a path that must be one table."""
    source = find(path)
    with reading(source.name):
        if not is_table(source.path):
            other = "" if speaks_in_flags.get() else ", or read a class from each with load_classes"
            raise KnnframeError(
                f"{path} is a folder, and not one of Parquet parts. Name a file in it{other}."
            )
    return source


def is_columnar(source: Source) -> bool:
    """Whether a file states its own names and types."""
    return source.kind() in ("parquet", "feather")


def read_table(source: Source, options: Options, role: Role) -> tuple[pd.DataFrame, Grid | None]:
    """Read a whole table, and give its grid if it has one. `role` is that of all but the label."""
    with reading(source.name):
        if is_columnar(source):
            frame, grid = _read_columnar(source, options), None
        else:
            known = [*(options.columns or ()), *([] if options.label is None else [options.label])]
            grid = open_grid(source, options, Hints(options.header, known))
            frame = _read_grid(grid, options, role)
    if not len(frame):
        raise no_rows(source.name)
    return frame, grid


def stamped(frame: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    """Record where a grid's frame came from."""
    grid, options = reader.grid, reader.options
    return remember(
        frame,
        name=grid.source.name,
        header=grid.layout.header is not None or options.columns is not None,
        choices=reader.describe(),
        na_is_missing=reader.na_is_missing,
        recipe=recipe(grid, options, {at: rule.name for at, rule in reader.rules.items()}),
    )


def selected(frame: pd.DataFrame, names: dict[int, Hashable]) -> pd.DataFrame:
    """Keep the columns at some positions, under new names."""
    if list(names) != list(range(frame.shape[1])):
        frame = frame.iloc[:, list(names)].copy()
    frame.columns = pd.Index(list(names.values()))
    return frame


def _read_grid(grid: Grid, options: Options, role: Role) -> pd.DataFrame:
    reader = Reader(grid, options)
    has_header = grid.layout.header is not None
    names = chosen(reader.own_names(), options.columns, has_header, grid.source.name)
    label = _find_label(options.label, names, grid.source.name)
    others: Role = role if label is None else "feature"
    reader.plan(names, {at: "label" if at == label else others for at in names})
    return stamped(reader.whole(), reader)


def _read_columnar(source: Source, options: Options) -> pd.DataFrame:
    table = Columnar(source, options)
    frame = table.whole()
    names = chosen(dict(enumerate(frame.columns)), options.columns, True, source.name)
    _find_label(options.label, names, source.name)
    return remember(selected(frame, names), name=source.name, choices=table.describe())


def _find_label(label: Hashable | None, names: dict[int, Hashable], source: str) -> int | None:
    if label is None:
        return None
    if (at := find_name(label, names)) is None:
        raise no_such_column(label, names.values(), source)
    return at
