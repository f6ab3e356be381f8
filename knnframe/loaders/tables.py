"""One table from one file."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import pandas as pd

from knnframe.errors import KnnframeError, no_such_column, refusing_unknown, speaks_in_flags
from knnframe.loaders.columnar import Columnar
from knnframe.loaders.columns import ColumnPlan, Role
from knnframe.loaders.folders import is_delta_table, is_table
from knnframe.loaders.frames import chosen, find_name
from knnframe.loaders.layout import Hints
from knnframe.loaders.options import Options, unknown_option
from knnframe.loaders.reader import Reader, open_grid, own_names
from knnframe.loaders.source import PathLike, Source, expanded, find, no_rows, reading


@refusing_unknown(unknown_option)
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
    text: Iterable[Hashable] | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel, ARFF, Parquet or Feather file, or a folder of Parquet parts.

    Whatever is not given is found from the file's content.

    Parameters
    ----------
    path : str or path
        The file or folder; "-" is standard input.
    label : str, optional
        The column of classes. It is kept as typed, so `01`, `1.10` and `None` stay what they are.
    columns : list of str, optional
        Names for the columns; or, if the header has them all, the columns to keep.
    header : bool, optional
        Whether the table starts with names. Without them the columns are x1, x2, ...
    sep : str, optional
        The separator: one character, "tab" or "spaces".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text's encoding.
    na_values : str, list or mapping, optional
        More cells that are missing, in all columns or by column.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.
    text : list of str, optional
        More columns to keep as typed, such as ids and codes.
    threads : int, optional
        The most threads to use. By default, one for each core.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> load("data/two_class_test.csv").shape
    (6, 3)
    """
    options = Options(
        label, columns, header, sep, decimal, encoding, na_values, sheet, text, threads
    )
    return read_table(find_table(path), options, "any")[0]


def open_parquet(path: PathLike, options: Options) -> Columnar | None:
    """The table at `path`, unread, if it is Parquet. A pipe is left untouched."""
    file = expanded(path)
    if str(path) == "-" or not (file.is_file() or file.is_dir()) or not is_table(file):
        return None
    with reading((source := find_table(path)).name):
        return Columnar(source, options) if source.kind() == "parquet" else None


def count_rows(path: PathLike) -> int | None:
    """Count a table's rows if its metadata gives them, as Parquet's does."""
    table = open_parquet(path, Options())
    return sum(part.n_rows for part in table.parts(cells=1)) if table else None


def find_table(path: PathLike) -> Source:
    """Resolve a path that must be one table."""
    source = find(path)
    if is_delta_table(source.path):
        raise KnnframeError(
            f"{path} is a Delta table, whose folder also holds rows that were deleted. Read it "
            "with deltalake.DeltaTable(...).to_pandas(), and pass that frame or save it as Parquet."
        )
    if not is_table(source.path):
        other = "" if speaks_in_flags.get() else ", or read a class from each with load_classes"
        raise KnnframeError(
            f"{path} is a folder, and not one of Parquet parts. Name a file in it{other}."
        )
    return source


def read_table(source: Source, options: Options, role: Role) -> tuple[pd.DataFrame, pd.Index]:
    """Read a whole table, and give each row's line. `role` is that of an unknown column."""
    with reading(source.name):
        if source.is_columnar():
            frame = Columnar(source, options).whole()
            _find_label(options.label, dict(enumerate(frame.columns)), source.name)
            lines = pd.RangeIndex(1, len(frame) + 1)
        else:
            frame, lines = _read_grid(source, options, role)
    if not len(frame):
        raise no_rows(source.name)
    return frame, lines


def _read_grid(source: Source, options: Options, role: Role) -> tuple[pd.DataFrame, pd.Index]:
    known = [*(options.columns or ()), *([] if options.label is None else [options.label])]
    grid = open_grid(source, options, Hints(options.header, known))
    has_header = grid.layout.header is not None
    rows = grid.whole()
    names = chosen(own_names(grid, rows), options.columns, has_header, source.name)
    label = _find_label(options.label, names, source.name)

    def role_of(at: int) -> Role:
        if at == label or options.keeps_as_typed(names[at]):
            return "as typed"
        return grid.declared.get(at, role if label is None else "feature")

    plans = {at: ColumnPlan(n, role_of(at), options.missing_in(n)) for at, n in names.items()}
    return Reader(grid, plans, options).whole(rows)


def _find_label(label: Hashable | None, names: dict[int, Hashable], source: str) -> int | None:
    if label is None:
        return None
    if (at := find_name(label, names)) is None:
        raise no_such_column(label, names.values(), source)
    return at
