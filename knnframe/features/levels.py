"""The distinct values of a label or a category column, and their integer codes."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from knnframe.errors import listed
from knnframe.loaders.markers import ALWAYS_MISSING

MISSING = -1
UNSEEN = -2


@dataclass(frozen=True, eq=False)
class Levels:
    """Distinct values in their column's dtype: in category order if it has one, else sorted."""

    values: pd.Index

    @classmethod
    def of(cls, column: pd.Series, *, keep_blanks: bool = False) -> tuple[Self, np.ndarray]:
        """Find a column's levels, and each row's code."""
        codes, distinct = distinct_values(column)
        order = [at for at in sorting_order(distinct) if keep_blanks or not is_blank(distinct[at])]
        twins = _numbers_as_text(distinct, order) if column.dtype == object else {}
        order = [at for at in order if at not in twins]
        recode = np.full(len(distinct) + 1, MISSING, np.int32)
        recode[order] = np.arange(len(order))
        recode[list(twins)] = recode[list(twins.values())]
        values, dtype = [distinct[at] for at in order], _indexable(column).dtype
        return cls(pd.Index(values, dtype=dtype, tupleize_cols=False)), recode[codes]

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, column: pd.Series) -> np.ndarray:
        """Each row's code, or MISSING, or UNSEEN."""
        if len(column) < 16:
            return self.codes_of(column.tolist())
        codes, distinct = distinct_values(column)
        return self.codes_of([*distinct, None])[codes]

    def codes_of(self, values: Iterable[Any]) -> np.ndarray:
        """Code single values. `1`, `1.0`, `"1"` and `b"1"` match: files store all four."""
        return np.array([self._code(value) for value in values], np.int32)

    def respelled(self, column: pd.Series) -> pd.Series:
        """Give text, numbers or floats of another width as the levels they match, if all do."""
        kinds = {column.dtype.kind, self.values.dtype.kind}
        widths_differ = kinds == {"f"} and column.dtype != self.values.dtype
        if not widths_differ and (len(kinds) == 1 or "O" not in kinds):
            return column
        codes = self.codes(column)
        return column if (codes < 0).any() else self.series(codes, column.index, column.name)

    def take(self, codes: np.ndarray) -> Any:
        """The values for these codes, in a dtype that can be missing only where one is."""
        if codes.min(initial=0) >= 0:
            return self._array.take(codes)
        return self.nullable.take(codes, allow_fill=True)

    def series(
        self, codes: np.ndarray, index: pd.Index | None = None, name: Any = None
    ) -> pd.Series:
        """`take`, as a Series whose dtype pandas does not guess anew."""
        values = self.take(codes)
        return pd.Series(values, index, dtype=values.dtype, name=name, copy=False)

    @cached_property
    def for_printing(self) -> Levels:
        """Text as categories, so that a long column of it is neither made nor printed whole."""
        if self.values.inferred_type != "string":
            return self
        return Levels(pd.CategoricalIndex(self.values, self.values))

    @cached_property
    def nullable(self) -> Any:
        """The levels as an array that can hold a missing value."""
        dtype = self.values.dtype
        is_plain = isinstance(dtype, np.dtype | pd.SparseDtype) and dtype.kind in "iub"
        return pd.array(np.asarray(self.values.array)) if is_plain else self.values.array

    def notices(self, subject: str) -> list[str]:
        """Point out values that are probably one, typed in several ways."""
        spellings = defaultdict(list)
        for value in self.values.tolist():
            if isinstance(value, str):
                plain = normalize("NFKC", value).strip().rstrip(".。 ").casefold()
                spellings[plain.removesuffix(".0")].append(value)
        if not (alike := [values for values in spellings.values() if len(values) > 1]):
            return []
        others = f" The same goes for {listed(chain(*alike[1:]))}." if alike[1:] else ""
        is_number = any(value.endswith(".0") for value in alike[0])
        how = 'a final ".0"' if is_number else "letter case, outer spaces or a full stop"
        return [
            f"{subject} {listed(alike[0])} differ only in {how}, "
            f"and count as different.{others} If they are one, spell them alike."
        ]

    @cached_property
    def _array(self) -> Any:
        return self.values.to_numpy() if self.values.dtype == object else self.values.array

    @cached_property
    def _by_value(self) -> dict[Hashable, int]:
        return {value: code for code, value in enumerate(self.values.tolist())}

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {_spelling(value): code for value, code in self._by_value.items()}

    @cached_property
    def _by_number(self) -> dict[str, int]:
        """Codes such as `02134` as a spreadsheet gives them back, where no two become one."""
        numbers = {code: _unpadded(spelling) for spelling, code in self._by_spelling.items()}
        sizes = Counter(numbers.values())
        return {number: code for code, number in numbers.items() if number and sizes[number] == 1}

    def _code(self, value: Any) -> int:
        code = self._by_value.get(value) if pd.api.types.is_hashable(value) else None
        if code is not None or is_blank(value):
            return MISSING if code is None else code
        spelling = _spelling(value)
        code = self._by_spelling.get(spelling, self._by_number.get(spelling))
        if code is None and isinstance(value, str):
            with suppress(ValueError):
                code = self._by_value.get(float(value))
        return UNSEEN if code is None else code


def as_text(value: Any) -> str:
    """A cell as text. SciPy's ARFF reader, for one, gives bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _unpadded(spelling: str) -> str | None:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", spelling):
        return None
    return _spelling(float(spelling)) if "." in spelling else spelling.lstrip("0") or "0"


def _spelling(value: Any) -> str:
    if isinstance(value, float | np.floating):
        if value.is_integer():
            return str(int(value))
        # Python widens a float32's 0.1 to 0.10000000149, which is not how it prints.
        if float(narrow := np.float32(value)) == value:
            return str(float(str(narrow)))
    text = as_text(value)
    return text.lower() if text.lower() in ("true", "false") else text


def _numbers_as_text(distinct: list[Any], present: list[int]) -> dict[int, int]:
    """Pair `"1"` with `1`, where tables from two kinds of file were joined into one column."""
    numbers = {_spelling(distinct[at]): at for at in present if isinstance(distinct[at], Real)}
    texts = (at for at in present if numbers and isinstance(distinct[at], str))
    return {at: numbers[text] for at in texts if (text := _spelling(distinct[at])) in numbers}


def _indexable(column: pd.Series) -> pd.Series:
    return column.astype(np.float32) if column.dtype == np.float16 else column


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`pd.factorize`, for any dtype; lists and the like count by how they print."""
    try:
        return pd.factorize(_indexable(column))
    except TypeError, NotImplementedError:
        return pd.factorize(column.astype(object).map(str, na_action="ignore"))


def distinct_values(column: pd.Series) -> tuple[np.ndarray, Any]:
    """Each row's position among the distinct values (-1 if missing), and those values."""
    codes, distinct = factorize(column)
    return codes, distinct if isinstance(distinct, pd.CategoricalIndex) else distinct.tolist()


def sorting_order(values: Any) -> list[int]:
    """The positions of `values` in category order if they have one, else sorted."""
    if isinstance(values, pd.CategoricalIndex):
        return values.argsort().tolist()
    try:
        return sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        keys = [(0, v, "") if isinstance(v, Real) else (1, 0, str(v)) for v in values]
        return sorted(range(len(values)), key=keys.__getitem__)


def is_blank(value: Any) -> bool:
    """Whether a label or a category is missing."""
    if isinstance(value, str | bytes):
        return as_text(value).strip() in ALWAYS_MISSING
    return pd.isna(value) is True
