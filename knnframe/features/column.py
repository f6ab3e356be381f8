"""One column of a frame, as the encoders see it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, quoted
from knnframe.features.levels import as_text, factorize
from knnframe.loaders import place
from knnframe.loaders.markers import MISSING_NUMBER
from knnframe.loaders.numbers import ParsedNumbers, parse_numbers

_TRUTHS = {"true": 1.0, "false": 0.0}
_MARKERS = frozenset(marker.lower() for marker in (*MISSING_NUMBER, "NaT"))
_SAMPLE, _MOST_SORTED = 256, 1 << 16


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, with the views of them that several encoders need, each made once."""

    frame: pd.DataFrame
    name: Hashable
    #: A few rows' cells, if at hand: pandas takes longer over a column than we over a search.
    objects: np.ndarray | None = None
    #: Whether the user named it as a feature.
    is_named: bool = False

    @cached_property
    def cells(self) -> pd.Series:
        return self.frame[self.name]

    @cached_property
    def factorized(self) -> tuple[np.ndarray, list[Any]]:
        """Each row's position in a list of the values (-1 if missing), and that list."""
        if self.objects is not None:
            codes = np.where(pd.isna(self.objects), -1, np.arange(len(self.objects)))
            return codes, self.objects.tolist()
        codes, distinct = factorize(self.cells)
        return codes, distinct.tolist()

    @property
    def distinct(self) -> list[Any]:
        return self.factorized[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each distinct value."""
        return np.bincount(self.factorized[0] + 1, minlength=len(self.distinct) + 1)[1:]

    @cached_property
    def numbers(self) -> ParsedNumbers:
        """The distinct values as numbers."""
        return as_numbers(self.distinct, self.counts)

    @cached_property
    def sample(self) -> list[str]:
        """Some of the distinct values as text. Row order counts only among very many."""
        some = self.distinct[:: 1 + len(self.distinct) // _MOST_SORTED]
        texts = sorted(as_text(value).strip() for value in some)
        return texts[:: 1 + len(texts) // _SAMPLE]

    @cached_property
    def some_cells(self) -> pd.Series:
        """Cells that are not missing, from all along the column."""
        rows = np.flatnonzero(self.cells.notna())
        return self.cells.iloc[rows[:: 1 + len(rows) // _SAMPLE]]

    def is_spelled(self, pattern: re.Pattern[str]) -> bool:
        """Whether nearly all the values, markers of missing ones aside, match a pattern."""
        if self.is_ordered or self.is_nested:
            return False
        texts = [text for text in self.sample if text.lower() not in _MARKERS]
        return sum(bool(pattern.fullmatch(text)) for text in texts) >= max(1, 0.9 * len(texts))

    @cached_property
    def inferred_type(self) -> str:
        return pd.api.types.infer_dtype(self.cells)

    @property
    def is_numeric(self) -> bool:
        """Whether the dtype holds real numbers or truth values, in any of pandas' storages."""
        return self.cells.dtype.kind in "fiub"

    @property
    def is_categorical(self) -> bool:
        """Whether the dtype declares categories, in pandas' or Arrow's storage."""
        return hasattr(getattr(self.cells.dtype, "pyarrow_dtype", self.cells.dtype), "ordered")

    @property
    def is_ordered(self) -> bool:
        dtype = getattr(self.cells.dtype, "pyarrow_dtype", self.cells.dtype)
        return getattr(dtype, "ordered", False)

    @cached_property
    def is_nested(self) -> bool:
        """Whether cells hold lists or other values that are neither numbers nor text."""
        if self.cells.dtype != object:
            return self.cells.dtype.kind == "c" or self.cells.dtype.type in (list, dict)
        is_mixed = self.inferred_type.startswith("mixed")
        return is_mixed and not all(map(pd.api.types.is_hashable, self.cells))

    def by_row(self, of_distinct: np.ndarray, missing: Any = np.nan) -> np.ndarray:
        """Turn an entry for each distinct value into one for each row."""
        last = np.full((1, *of_distinct.shape[1:]), missing, of_distinct.dtype)
        return np.concatenate([of_distinct, last])[self.factorized[0]]

    def require_read(self, is_unread: np.ndarray, wanted: str) -> None:
        """Refuse the first of these distinct values that does not mark a missing one."""
        is_bad = np.array(is_unread, bool)
        unread = (self.distinct[at] for at in np.flatnonzero(is_bad).tolist())
        is_bad[is_bad] = [as_text(cell).strip().lower() not in _MARKERS for cell in unread]
        if (rows := self.by_row(is_bad, False)).any():
            raise self.refusal(rows, f"is not {wanted}. Correct or empty the cell.")

    def refusal(self, is_bad: np.ndarray, problem: str) -> KnnframeError:
        """Make the refusal of the first bad row's cell."""
        at = int(np.argmax(is_bad))
        cell = self.cells.iloc[at]
        shown = cell if isinstance(cell, float) else quoted(cell)
        return KnnframeError(
            f"{place(self.frame, at)}, column {quoted(self.name)}: {shown} {problem}"
        )


def as_numbers(
    values: list[Any],
    counts: np.ndarray | None = None,
    decimal: str | None = None,
    unit: str | None = None,
) -> ParsedNumbers:
    """Read text as a file's is read, take numbers as they are, and true and false as 1 and 0."""
    numbers = np.array([_own_number(value) for value in values], np.float64)
    parsed = ParsedNumbers(numbers, np.zeros(len(values), bool))
    texts = [at for at in np.flatnonzero(np.isnan(numbers)).tolist() if _may_spell(values[at])]
    if not texts:
        return parsed
    if unit is None and np.nan_to_num(numbers).any():
        unit = ""  # Beside real numbers, "12 kg" is a stray.
    counts = None if counts is None else counts[texts]
    read = parse_numbers([as_text(values[at]) for at in texts], counts, decimal=decimal, unit=unit)
    parsed.values[texts], parsed.is_word[texts] = read.values, read.is_word
    return replace(read, values=parsed.values, is_word=parsed.is_word)


def _own_number(value: Any) -> float | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.strip().lower())
    is_real = isinstance(value, Number | np.bool_) and not isinstance(
        value, complex | np.timedelta64
    )
    return float(value) if is_real else None


def _may_spell(value: Any) -> bool:
    return isinstance(value, str) or pd.isna(value) is not True
