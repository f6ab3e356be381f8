"""Numbers and truth values, stored as such or as text."""

import re
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from knnframe.errors import KnnframeError, option, quoted
from knnframe.features.column import Column, as_numbers
from knnframe.features.encoders.base import Encoder, Oddity, Reference, first
from knnframe.features.names import DATES, may_name_an_id, names_a_date, names_a_saved_index
from knnframe.loaders import source_name

COUNTER = "a row counter"
#: The share of a counter's values that may repeat, as where rows were pasted twice.
MOST_REPEATS = 0.03
#: Fewer queries than this may all be unusual by chance.
LEAST_TO_MOVE = 10

_EARLIEST_DATE_NUMBER = 18000101  # as 20241231, or as seconds since 1970
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_FEW_VALUES = 12
_ZERO_PADDED = re.compile(r" *[+-]?0[0-9]+ *")
_SECTION = re.compile(r"[0-9]+\.[1-9][0-9]*")


@dataclass(frozen=True, eq=False)
class NumberEncoder(Encoder):
    """Counts the difference between two values. True is 1 and false is 0."""

    is_flag: bool = False
    #: How the training cells were spelled, which is how the queries' are read.
    unit: str = ""
    decimal: str = "."
    #: Whether a training cell is no number. `encode` refuses it, as it knows the row's place.
    has_strays: bool = False
    is_plain = True

    @classmethod
    def claims(cls, column: Column) -> bool:
        """Numbers with stray words are claimed too, so that they are refused."""
        if column.is_numeric or column.cells.dtype.kind in "Mm":
            return column.is_numeric
        if column.is_categorical or column.is_nested:
            return False
        return _are_numbers(column) and not (_are_codes(column) or are_few_with_words(column))

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        if column.is_numeric:
            numbers = column.cells.to_numpy(np.float64, na_value=np.nan)
        elif column.numbers.is_word.any():
            return None
        else:
            numbers = np.repeat(column.numbers.values, column.counts)
        numbers = numbers[np.isfinite(numbers)]
        if len(numbers) == 0 or column.cells.dtype.kind == "b":
            return None
        if names_a_date(column.name) and _may_be_dates(numbers):
            return DATES
        return COUNTER if _counts_rows(column, numbers) else None

    @classmethod
    def learn(cls, column: Column) -> Self:
        if column.is_numeric:
            return cls(column.name, column.cells.dtype.kind == "b")
        parsed = column.numbers
        return cls(
            column.name, False, parsed.unit, parsed.decimal or ".", bool(parsed.is_word.any())
        )

    def encode(self, column: Column, /) -> np.ndarray:
        if column.objects is None and column.is_numeric:
            return column.cells.to_numpy(np.float64, na_value=np.nan)
        if self.has_strays and column.numbers.is_word.any():
            raise _stray_word(column, column.numbers.is_word)
        parsed = as_numbers(column.distinct, decimal=self.decimal, unit=self.unit)
        if parsed.is_word.any():
            raise _stray_word(column, parsed.is_word)
        return column.by_row(parsed.values)

    @property
    def treatment(self) -> str:
        return "true or false, as 1 or 0" if self.is_flag else "number"

    def shown(self, encoded: np.ndarray | float) -> object:
        return first(encoded)

    def notices(self) -> list[str]:
        if not self.unit:
            return []
        how = f"numbers, without its {quoted(self.unit)}"
        how = "fractions: 12% is 0.12" if self.unit == "%" else how
        return [f"Column {quoted(self.name)} is read as {how}."]

    def review(self, encoded: np.ndarray, training: Reference, column: Column) -> Oddity | None:
        values = encoded[~np.isnan(encoded)]
        if len(values) >= LEAST_TO_MOVE and len(moved := _moved(values, training)):
            return self._out_of_range("values that have moved as a whole", moved, training)
        return super().review(encoded, training, column)


def _moved(values: np.ndarray, training: Reference) -> np.ndarray:
    """The values that show a column to have moved as a whole; none if it has not."""
    outside = values[(values < training.low) | (values > training.high)]
    if 2 * len(outside) > len(values) and training.high > training.low:
        mean, deviation = training.moments()
        if abs(np.median(values) - mean) > 2 * deviation:
            return outside
    # In a much larger unit, a column that starts near zero stays inside the training range.
    is_small = 0 <= values.min() < values.max() < training.high / 20
    return values if is_small and values.max() < training.median() / 5 else values[:0]


def _are_numbers(column: Column) -> bool:
    """Whether the words among the cells, if any, are strays."""
    if len(column.sample) < len(column.distinct) and as_numbers(column.sample).is_word.mean() > 0.9:
        return False
    values, is_word = column.numbers.values, column.numbers.is_word
    if not is_word.any():
        return True
    n_words, n_numbers = column.counts[is_word].sum(), column.counts[~np.isnan(values)].sum()
    # Many different numbers beside a word or two, however often, are numbers with gaps.
    if n_numbers < n_words and not (np.isfinite(values).sum() >= 10 and is_word.sum() <= 3):
        return False
    if all(word.isalpha() for word in column.sample):
        return False  # true, false and unknown
    # Many words among whole numbers are codes, such as tickets.
    return n_words * 9 < n_numbers or is_word.sum() < 10 or bool((values > np.floor(values)).any())


def are_few_with_words(column: Column) -> bool:
    """Whether cells are like `1, 2, 3+`: a few values that repeat, most of them numbers."""
    if len(column.distinct) > min(_FEW_VALUES, column.counts.sum() // 2):
        return False
    repeats = column.counts[column.numbers.is_word]
    return len(repeats) > 0 and repeats.min() > 1 and _are_numbers(column)


def _are_codes(column: Column) -> bool:
    """Whether numbers would lose what the text says: `020`, or `1.10` beside `1.1`."""
    values, is_number = column.numbers.values, ~np.isnan(column.numbers.values)
    texts = [str(cell) for cell in compress(column.distinct, is_number)]
    is_padded = np.array([bool(_ZERO_PADDED.fullmatch(text)) for text in texts], bool)
    if is_padded.any() and (values[is_number] % 1 == 0).all():
        # One mistyped 05 must not turn a column of counts into categories.
        counts, is_one_width = column.counts[is_number], len(set(map(len, texts))) == 1
        return is_one_width or 50 * counts[is_padded].sum() >= counts.sum()
    return all(map(_SECTION.fullmatch, texts)) and len(set(values[is_number])) < len(set(texts))


def _may_be_dates(numbers: np.ndarray) -> bool:
    first_day, last_day = _SPREADSHEET_DAYS
    return numbers.min() >= (first_day if numbers.max() <= last_day else _EARLIEST_DATE_NUMBER)


@np.errstate(over="ignore")
def _counts_rows(column: Column, numbers: np.ndarray) -> bool:
    """Whole numbers that hardly repeat and skip few steps, in whatever order the rows stand."""
    if (numbers != np.floor(numbers)).any():
        return False
    if names_a_saved_index(column.name):
        return True
    ascending = np.sort(numbers)
    gaps = np.diff(ascending)
    n_distinct = np.count_nonzero(gaps) + 1
    if n_distinct < (1 - MOST_REPEATS) * len(numbers):
        return False
    step = max(np.gcd.reduce(gaps[gaps < 2**53].astype(np.int64)), 1)
    span = (ascending[-1] - ascending[0]) / step + 1
    fewest = 12 if ascending[0] in (0, 1) and step == 1 else 30
    if (span == n_distinct >= fewest) or (n_distinct >= 50 and span <= 2 * n_distinct):
        return True
    return may_name_an_id(column.name) and n_distinct == len(numbers)


def _stray_word(column: Column, is_word: np.ndarray) -> KnnframeError:
    """Make the refusal of the first of these distinct values."""
    word = str(column.distinct[is_word.argmax()])
    n_numbers = column.counts[~column.numbers.is_word].sum()
    others = f"{n_numbers:,} other values are" if n_numbers > 1 else "the column holds numbers"
    as_missing = f"read it as missing with {option('na_values', [word[:60]])}, "
    may_be_marker = source_name(column.frame) and not any(map(str.isdigit, word))
    return column.refusal(
        column.by_row(is_word, False),
        f"is not a number, though {others}. Correct the cell, {as_missing if may_be_marker else ''}"
        f"leave the column out with {option('exclude', [column.name])}, "
        f"or make it categories with {option('categorical', [column.name])}.",
    )
