"""Named columns as a DataFrame."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.loaders.columns import TypedColumn
from knnframe.loaders.text import Column, folded

_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def may_use_arrow_threads(threads: int | None) -> bool:
    """Arrow's pool has one size for the whole process, so it serves only if that is allowed."""
    return threads is None or threads >= pa.cpu_count()


def magnitude(column: Column) -> float:
    """The largest absolute value of a column of numbers; 0 if it has none."""
    return max(abs(value or 0) for value in pc.min_max(column).as_py().values())


def exact(column: Column | np.ndarray, is_label: bool) -> pd.api.extensions.ExtensionArray | None:
    """Convert a column that Arrow's own conversion would blur, or return None for any other."""
    if isinstance(column, np.ndarray):
        return pd.array(column, dtype=object)
    if not column.null_count:
        return None
    if pa.types.is_integer(column.type):
        if not is_label and magnitude(column) <= 2**53:
            return None
        column = column if column.type in _NULLABLE else column.cast(pa.int64())
    return column.to_pandas(types_mapper=_NULLABLE.get).array if column.type in _NULLABLE else None


def as_frame(columns: dict[Hashable, TypedColumn], threads: int | None) -> pd.DataFrame:
    """Make a frame of typed columns."""
    arrays = [column.values for column in columns.values()]
    special = [exact(column.values, column.is_as_typed) for column in columns.values()]
    blank = pa.nulls(len(arrays[0]), pa.float32())
    arrays = [array if own is None else blank for array, own in zip(arrays, special, strict=True)]
    table = pa.table(arrays, names=[str(at) for at in range(len(arrays))])
    frame = table.to_pandas(use_threads=may_use_arrow_threads(threads))
    for at, values in enumerate(special):
        if values is not None:
            frame.isetitem(at, pd.Series(values, dtype=values.dtype))
    frame.columns = pd.Index(list(columns))
    return frame


def ordinary_type(kind: pa.DataType) -> pa.DataType:
    """Polars stores text as views and codes as unsigned, and pandas can work on neither."""
    if not pa.types.is_dictionary(kind):
        return pa.large_string() if pa.types.is_string_view(kind) else kind
    codes = pa.int32() if pa.types.is_unsigned_integer(kind.index_type) else kind.index_type
    # Arrow makes a dictionary from Python's values only with short strings.
    is_text = ordinary_type(kind.value_type) == pa.large_string()
    return pa.dictionary(codes, pa.string() if is_text else kind.value_type, kind.ordered)


def check_distinct(names: Sequence[Hashable], place: str) -> None:
    """Refuse a repeated name, which pandas would change without a word."""
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (at + 1 for at, other in enumerate(names) if other == name)
            raise KnnframeError(
                f"{place}: columns {first} and {second} are both called {quoted(name)}. "
                f"Rename one in the file, or name all the columns with {option('columns')}."
            )


def chosen(
    names: dict[int, Hashable], wanted: Sequence[Hashable] | None, has_header: bool, source: str
) -> dict[int, Hashable]:
    """Apply `columns`: select by it if the header has all its names, else rename by it."""
    if wanted is None:
        return names
    check_distinct(wanted, option("columns", list(wanted)))
    found = [find_name(name, names) for name in wanted] if has_header else [None]
    if len(wanted) and None not in found:
        asked = {folded(name) for name in wanted}
        check_distinct([name for name in names.values() if folded(name) in asked], source)
        return {at: name for at, name in zip(found, wanted, strict=True) if at is not None}
    if len(wanted) == len(names):
        return dict(zip(names, wanted, strict=True))
    known = f" ({listed(names.values())})" if has_header else ""
    raise KnnframeError(
        f"{option('columns', list(wanted))} gives {counted(len(wanted), 'name')}, but {source} has "
        f"{counted(len(names), 'column')}{known}. Give a name for each column"
        f"{', or only names that it has' if has_header else ''}."
    )


def respellings(names: Collection[Hashable], known: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Pair the names that differ from just one `known` name, in case or outer spaces, with it."""
    free, strange = set(known) - set(names), set(names) - set(known)
    counts = Counter(map(folded, free))
    spellings = {folded(name): name for name in free if counts[folded(name)] == 1}
    return {name: spellings.pop(folded(name), name) for name in names if name in strange}


def find_name(wanted: Hashable, names: Mapping[int, Hashable]) -> int | None:
    """Find a column by its name, or else the only one that differs in case or outer spaces."""
    for at, name in names.items():
        if name == wanted:
            return at
    close = [at for at, name in names.items() if folded(name) == folded(wanted)]
    return close[0] if len(close) == 1 else None
