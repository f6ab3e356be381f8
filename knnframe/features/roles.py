"""Decide what each column is: a kind of feature, or something to leave out, and why."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, option, quoted
from knnframe.features.columns import (
    CategoryColumn,
    Column,
    NumberColumn,
    TimeColumn,
    as_dates,
    holds_numbers,
    parse_numbers,
)
from knnframe.features.frames import columns_at
from knnframe.features.levels import Levels, factorize

ID_BY_NAME = "an id, by its name"
COUNTER = "a row counter"
ID_BY_VALUES = "text that differs in nearly every row"
FREE_TEXT = "free text"
DATES = "dates or times"
EMPTY = "empty"
AMOUNTS = "numbers with units or marks, stored as text"
NESTED = "not single values"

_ID_WORDS = {"id", "ids", "uuid", "guid", "identifier"}
_ID_NAMES = re.compile(
    r"(row|sample( code)?|serial|record|case|s|sr|sl) ?(names?|number|num|no)|sku|.*(编号|序号)"
    r"|(user|customer|client|patient|row|item|product|order|passenger|sample|record|account|invoice"
    r"|employee|student|member|transaction) ?(id|key|no|nr|number)"
)
# These name an id only where no value repeats: an "index" may well be a measurement.
_COUNTER_NAMES = re.compile(r"unnamed \d+( \d+)?|index|idx|row|no|nr|key|serial|level 0|")
# What pandas calls an index that it wrote, which starts again where tables were joined.
_SAVED_INDEX = re.compile(r"unnamed 0( \d+)?")
_DATE_WORDS = {"date", "datetime", "timestamp"}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d) ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}-\d\d|\d{4}年\d\d?月(\d\d?日)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})([t, ]+{_TIME})?|{_TIME}", re.IGNORECASE)
_AMOUNT = re.compile(r" *-?([$€£¥])? ?-?\d[\d,.' ]*([%$€£¥元]|[a-zA-Z]{1,3})? *")
_EARLIEST_DATE_NUMBER = 18000101  # as 20241231, or as seconds since 1970
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_MOST_REPEATS = 0.03  # of a counter's values, as where rows were pasted twice
_DIGITS = re.compile(r"\d+")
_GLANCE = 256


def read_roles(
    frame: pd.DataFrame, names: Sequence[Hashable], *, insist: bool, categorical: set[Hashable]
) -> dict[Hashable, Column | str]:
    """Give each named column its kind or, unless the user insists, the reason to leave it out."""
    dtypes = dict(zip(frame.columns.tolist(), frame.dtypes.to_numpy(), strict=True))
    numeric = [name for name in names if holds_numbers(dtypes[name])]
    plain = set(numeric if insist else _plain_at_a_glance(frame, numeric))
    roles: dict[Hashable, Column | str] = {}
    for name in names:
        if name in categorical:
            roles[name] = _kind(frame[name], as_category=True)
        elif name in plain and (insist or not _may_tell(_DIGITS.sub("0", str(name)))):
            roles[name] = NumberColumn(name, _number_treatment(dtypes[name]))
        else:
            reason = None if insist else reason_to_leave_out(frame[name])
            roles[name] = reason or _kind(frame[name], as_category=False)
    return roles


def _plain_at_a_glance(frame: pd.DataFrame, numeric: list[Hashable]) -> list[Hashable]:
    """Clear most columns by their first rows, so that a wide table is not read column by column."""
    places = {name: at for at, name in enumerate(frame.columns.tolist())}
    head = columns_at(frame, [places[name] for name in numeric], _GLANCE)
    values = head.to_numpy(np.float64, na_value=np.nan)
    is_plain = (values > np.floor(values)).any(axis=0)
    if not is_plain.all():
        values = np.sort(values, axis=0)
        is_plain |= (values[1:] == values[:-1]).sum(axis=0) > 2 * _MOST_REPEATS * len(values)
        others = values[:, ~is_plain]
        # A counter is never this sparse.
        is_plain[~is_plain] = others[-1] > others[0] + 2 * len(frame) * _step(others)
    return list(compress(numeric, is_plain))


def _step(ascending: np.ndarray) -> np.ndarray:
    """The largest whole number that divides all the gaps in each column; at least 1."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.diff(ascending, axis=0)
    return np.maximum(np.gcd.reduce(np.where(gaps < 2**53, gaps, 0).astype(np.int64), axis=0), 1)


def _number_treatment(dtype: np.dtype) -> str:
    return "true or false, as 1 or 0" if dtype.kind == "b" else "number"


@lru_cache(maxsize=1, typed=True)
def _words(name: Hashable) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def names_an_id(name: Hashable) -> bool:
    """Whether a column's name says that it identifies rows.

    >>> [names_an_id(name) for name in ("PassengerId", "row.names", "citric acid", "GRID")]
    [True, True, False, False]
    """
    words = _words(name)
    return bool(_ID_WORDS & {*words[:1], *words[-1:]} or _ID_NAMES.fullmatch(" ".join(words)))


@lru_cache(maxsize=1)
def _may_tell(name: str) -> bool:
    """Whether a name may say what its column is. With numbers as 0, a wide table has few names."""
    return _may_name_an_id(name) or _names_a_date(name)


def _names_a_date(name: Hashable) -> bool:
    words = _words(name)
    if words[-2:] in (["created", "at"], ["updated", "at"], ["modified", "at"]):
        return True
    return bool(_DATE_WORDS & {*words[-1:]}) and words[-2:] != ["to", "date"]


def _may_be_dates(numbers: np.ndarray) -> bool:
    first, last = _SPREADSHEET_DAYS
    return numbers.min() >= (first if numbers.max() <= last else _EARLIEST_DATE_NUMBER)


def _may_name_an_id(name: Hashable) -> bool:
    return names_an_id(name) or bool(_COUNTER_NAMES.fullmatch(" ".join(_words(name))))


def reason_to_leave_out(cells: pd.Series) -> str | None:
    """Why a column says nothing about the class, or says it falsely; None if it is a feature."""
    if cells.isna().all():
        return EMPTY
    if holds_numbers(cells.dtype):
        is_flag = cells.dtype.kind == "b"
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
        return None if is_flag else _reason_in_numbers(cells.name, numbers)
    if names_an_id(cells.name):
        return ID_BY_NAME
    if is_nested(cells):
        return NESTED
    if _holds_dates(cells):
        return DATES
    return None if _holds_spans(cells) or _order_of(cells) is not None else _reason_in_text(cells)


def _reason_in_numbers(name: Hashable, numbers: np.ndarray) -> str | None:
    numbers = numbers[np.isfinite(numbers)]
    if names_an_id(name):
        return ID_BY_NAME
    if len(numbers) == 0:
        return None
    if _names_a_date(name) and _may_be_dates(numbers):
        return DATES
    return COUNTER if (numbers == np.floor(numbers)).all() and _counts_rows(name, numbers) else None


def _counts_rows(name: Hashable, numbers: np.ndarray) -> bool:
    """Whole numbers that hardly repeat and skip few steps, in whatever order the rows stand."""
    if _SAVED_INDEX.fullmatch(" ".join(_words(name))):
        return True
    distinct = np.unique(numbers)
    least, n_rows, step = distinct[0], len(distinct), _step(distinct)
    span = (distinct[-1] - least) / step + 1
    unbroken = span == n_rows and n_rows >= (12 if least in (0, 1) and step == 1 else 30)
    dense = unbroken or (n_rows >= 50 and span <= 2 * n_rows)
    if dense:
        return n_rows >= (1 - _MOST_REPEATS) * len(numbers)
    return _may_name_an_id(name) and n_rows == len(numbers)


class _Census(NamedTuple):
    """The distinct cells of a column of text or objects."""

    cells: pd.Index
    counts: np.ndarray
    numbers: np.ndarray  # NaN for a word or a missing value
    is_word: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, cells: pd.Index) -> _Census:
        counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
        return cls(cells, counts, *parse_numbers(cells))

    @property
    def n_words(self) -> int:
        return int(self.counts[self.is_word].sum())

    @property
    def n_numbers(self) -> int:
        return int(self.counts[~np.isnan(self.numbers)].sum())

    def holds_numbers(self) -> bool:
        """Whether the words, if any, are strays: `encode` then refuses them, with their place."""
        numbers, n_kinds = self.numbers[np.isfinite(self.numbers)], self.is_word.sum()
        if n_kinds == 0:
            return not _are_codes(self.cells.tolist())
        if all(str(cell).strip().isalpha() for cell in self.cells):
            return False  # true, false and unknown
        # Many different numbers beside a word or two, however often, are numbers with gaps.
        return self.n_numbers >= self.n_words or (len(numbers) >= 10 and n_kinds <= 3)


def _reason_in_text(cells: pd.Series) -> str | None:
    codes, distinct = factorize(cells)
    if len(distinct) >= max(8 * _GLANCE, 0.7 * len(cells)):
        # Words that differ so often are left out whatever they are, so a few can give the reason.
        few = distinct[:: len(distinct) // _GLANCE]
        if parse_numbers(few)[1].mean() >= 0.9:
            codes, distinct = np.arange(len(few)), few
    census = _Census.of(codes, distinct)
    n_present = census.n_words + census.n_numbers
    if n_present == 0:
        return EMPTY
    if census.n_words == 0:
        return _reason_in_numbers(cells.name, np.repeat(census.numbers, census.counts))
    has_fractions = (census.numbers > np.floor(census.numbers)).any()
    few_words = census.n_words * 10 < n_present or census.is_word.sum() < 10
    if census.holds_numbers() and (few_words or has_fractions):
        return None
    words = sorted(map(str, census.cells[census.is_word].tolist()))
    some = words[:: 1 + len(words) // _GLANCE]
    if np.mean([bool(_DATE.fullmatch(word.strip())) for word in some]) >= 0.9:
        return DATES
    variety = len(census.cells) / n_present
    if len(words) >= 10 and variety >= 0.1 and np.mean([len(w.split()) for w in some]) >= 5:
        return FREE_TEXT
    if len(words) >= 10 and _are_amounts(some):
        return AMOUNTS
    return ID_BY_VALUES if n_present >= 8 and variety >= (0.7 if n_present >= 30 else 0.9) else None


def _are_amounts(words: list[str]) -> bool:
    """Numbers in one or two units, such as `$1,200` or `12 kg`, and not codes such as `12A`."""
    units = [(found[1], found[2]) for word in words if (found := _AMOUNT.fullmatch(word))]
    return len(units) >= 0.9 * len(words) and len(set(units)) <= 2


def _kind(cells: pd.Series, *, as_category: bool) -> Column:
    name = cells.name
    if is_nested(cells):
        raise KnnframeError(
            f"Column {quoted(name)} holds lists or other values that are neither numbers nor text. "
            f"Spread them over columns of their own, or take it out of {option('features')}."
        )
    if not as_category and (order := _order_of(cells)) is not None:
        return CategoryColumn(name, Levels(order), ordered=True)
    if not as_category and not isinstance(cells.dtype, pd.CategoricalDtype):
        if holds_numbers(cells.dtype):
            return NumberColumn(name, _number_treatment(cells.dtype))
        if _holds_spans(cells):
            return TimeColumn(name, is_date=False)
        if _reads_as_dates(cells):
            return TimeColumn(name, is_date=True)
        if _Census.of(*factorize(cells)).holds_numbers():
            return NumberColumn(name)
    return CategoryColumn(name, Levels.of(cells)[0])


def _are_codes(cells: list[object]) -> bool:
    """Digits of one width, some with a leading zero, such as postcodes."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.isdigit()]
    same_width = len(texts) == len(cells) and len({len(text) for text in texts}) == 1
    return same_width and any(text.startswith("0") and len(text) > 1 for text in texts)


def _reads_as_dates(cells: pd.Series) -> bool:
    first = cells.iloc[int(np.argmax(cells.notna()))]
    if not (_holds_dates(cells) or _DATE.fullmatch(str(first))):
        return False
    return bool((as_dates(cells).isna() == cells.isna()).all())


def _holds_dates(cells: pd.Series) -> bool:
    kinds = ("datetime64", "datetime", "date", "time", "period")
    return cells.dtype.kind == "M" or pd.api.types.infer_dtype(cells) in kinds


def _holds_spans(cells: pd.Series) -> bool:
    return cells.dtype.kind == "m" or pd.api.types.infer_dtype(cells) == "timedelta"


def _order_of(cells: pd.Series) -> pd.Index | None:
    """The categories of an ordered column, in pandas' or Arrow's storage."""
    if getattr(getattr(cells.dtype, "pyarrow_dtype", None), "ordered", False):
        return cells.array.__arrow_array__().to_pandas().cat.categories
    return cells.cat.categories if getattr(cells.dtype, "ordered", False) else None


def is_nested(cells: pd.Series) -> bool:
    """Whether cells hold lists or other values that are neither numbers nor text."""
    if cells.dtype != object:
        return cells.dtype.kind == "c" or cells.dtype.type in (list, dict)
    is_mixed = pd.api.types.infer_dtype(cells).startswith("mixed")
    return is_mixed and not all(map(pd.api.types.is_hashable, cells))
