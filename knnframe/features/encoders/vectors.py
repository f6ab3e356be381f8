"""Lists or arrays of numbers of one length, such as embeddings."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import counted, option
from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder
from knnframe.loaders.markers import MISSING_NUMBER

_NUMBER = r"\s*(?:np\.\w+\()?(?:[-+]?\.?\d|nan)"
# A tuple needs the space after its comma, as (1,200) is an accountant's negative number.
_LIST_OF_NUMBERS = rf"(?s)\s*(?:\[+{_NUMBER}.*\]|\({_NUMBER}[^,\s]*, {_NUMBER}.*\))\s*"
#: What Python prints about a tuple, and about each of NumPy's numbers in a list.
_WRAPPING = r"np\.\w+\(|[()]"
_MISSING = -1
_MOST_SHOWN = 3


@dataclass(frozen=True, eq=False)
class VectorEncoder(Encoder):
    """Takes a vector's numbers as they are. One that lacks any of them is missing."""

    length: int
    is_rigid = takes_lists = True

    @classmethod
    def claims(cls, column: Column) -> bool:
        if column.is_numeric or not len(cells := column.some_cells):
            return False
        if column.is_nested or column.inferred_type == "mixed":
            lists = [cell for cell in cells.tolist() if not hasattr(cell, "__len__") or len(cell)]
            return 2 * sum(map(_is_vector, lists)) > len(lists)
        if column.inferred_type != "string" or set("[(").isdisjoint("".join(cells.str[:8])):
            return False
        cells = cells[~cells.isin(MISSING_NUMBER)]
        return cells.str.fullmatch(_LIST_OF_NUMBERS).mean() >= 0.9

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        """A few odd lengths are mistakes, and are refused. Many are lists of something else."""
        sizes = _length_counts(column)
        return "lists of many lengths" if 2 * sizes.max() < sizes.sum() else None

    @classmethod
    def learn(cls, column: Column) -> Self:
        return cls(column.name, int(_length_counts(column)[1:].argmax()) + 1)

    def encode(self, column: Column, /) -> np.ndarray:
        lengths = _lengths(lists := _lists(column))
        is_present = lengths != _MISSING
        if (is_uneven := is_present & (lengths != self.length)).any():
            raise column.refusal(
                is_uneven,
                f"has {counted(lengths[is_uneven.argmax()], 'number')}, but the column's vectors "
                f"have {self.length:,}. Correct or empty the cell, or leave the column out with "
                f"{option('exclude', [column.name])}.",
            )
        numbers = _numbers(column, lists, is_present, self.length)
        if is_present.all() and not np.isnan(numbers.min(initial=0)):
            return numbers
        vectors = np.full((len(lengths), self.length), np.nan)
        vectors[is_present] = numbers
        vectors[np.isnan(vectors).any(axis=1)] = np.nan
        return vectors

    def written(self, column: Column, /) -> pd.Series:
        starts = self.encode(column)[:, :_MOST_SHOWN].tolist()
        rest = ", ..." * (self.length > _MOST_SHOWN)
        return pd.Series([f"[{', '.join(f'{x:.4g}' for x in start)}{rest}]" for start in starts])

    @property
    def width(self) -> int:
        return self.length

    @property
    def treatment(self) -> str:
        return f"vector of {counted(self.length, 'number')}"

    def shown(self, encoded: np.ndarray | float) -> object:
        return "the median vector"


def _is_vector(cell: object) -> bool:
    is_list = isinstance(cell, list | tuple | np.ndarray)
    kind = pd.api.types.infer_dtype(cell) if is_list else None
    return kind in ("floating", "integer", "mixed-integer-float", "boolean", "decimal")


def _lists(column: Column) -> np.ndarray:
    """The cells as objects, with arrays in the place of texts."""
    if column.inferred_type == "string":
        return _split(column.cells)
    cells = column.cells.to_numpy(object, copy=True)
    # Rows from a CSV file may have been added to rows that hold lists.
    if texts := [at for at, cell in enumerate(cells) if isinstance(cell, str)]:
        cells[texts] = _split(column.cells.iloc[texts])
    return cells


def _split(cells: pd.Series) -> np.ndarray:
    """Cut texts into arrays: of numbers if they all are, and else of words."""
    cells = cells.str.strip()
    texts = pa.chunked_array(pa.array(cells.mask(cells.isin(MISSING_NUMBER)), pa.large_string()))
    if pc.any(pc.ends_with(texts, ")")).as_py() or pc.any(pc.ends_with(texts, ")]")).as_py():
        texts = pc.replace_substring_regex(texts, _WRAPPING, "")
    # NumPy prints a vector without commas, and over several lines.
    spaced = pc.replace_substring(pc.ascii_trim(texts, "[] \r\n"), ",", " ")
    lists = pc.ascii_split_whitespace(spaced)
    with suppress(ValueError):
        lists = lists.cast(pa.large_list(pa.float64()))
    return lists.to_numpy()


def _lengths(lists: np.ndarray) -> np.ndarray:
    lengths, is_present = np.full(len(lists), _MISSING), pd.notna(lists)
    lengths[is_present] = np.fromiter(map(_size, lists[is_present]), np.int64)
    return lengths


def _size(cell: Any) -> int:
    """An array of any shape, such as a batch of one embedding, is read flat."""
    return len(cell) if isinstance(cell, list | tuple) else np.size(cell)


def _length_counts(column: Column) -> np.ndarray:
    """How many of some cells have each length."""
    lengths = _lengths(_lists(Column(column.some_cells.to_frame(column.name), column.name)))
    return np.bincount(lengths[lengths != _MISSING], minlength=2)


def _numbers(column: Column, lists: np.ndarray, is_present: np.ndarray, length: int) -> np.ndarray:
    """The vectors that are present, (rows, length)."""
    if not is_present.any():
        return np.empty((0, length))
    try:
        numbers = np.concatenate(lists[is_present], axis=None).reshape(is_present.sum(), length)
        return numbers if numbers.dtype.kind in "fiub" else numbers.astype(np.float64)
    except ValueError, TypeError:
        is_bad = is_present & [not _reads_as_numbers(cell) for cell in lists]
        problem = "is not a list of numbers. Correct or empty the cell."
        raise column.refusal(is_bad, problem) from None


def _reads_as_numbers(cell: object) -> bool:
    try:
        return np.array(cell, np.float64).size == _size(cell)
    except ValueError, TypeError:
        return False
