"""Categories, with or without an order: any column that is of no other kind."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder, Oddity, Reference, first
from knnframe.features.encoders.numbers import are_few_with_words
from knnframe.features.levels import MISSING, Levels
from knnframe.loaders.provenance import was_typed_as_na

ID_BY_VALUES = "text that differs in nearly every row"
NESTED = "not single values"

#: The code of a category that training lacks, which matches no training row.
_UNSEEN = -1


@dataclass(frozen=True, eq=False)
class CategoryEncoder(Encoder):
    """Counts a fixed distance for a mismatch or, if ordered, the steps between two categories."""

    levels: Levels
    ordered: bool = False
    #: The words that made categories of a column of numbers, such as `3+`.
    words: tuple[str, ...] = ()

    @classmethod
    def claims(cls, column: Column) -> bool:
        return True

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        if column.is_nested:
            return NESTED
        return ID_BY_VALUES if not column.is_ordered and differs_in_every_row(column) else None

    @classmethod
    def learn(cls, column: Column) -> Self:
        if column.is_ordered:
            return cls(column.name, Levels(_order_of(column.cells)), ordered=True)
        encoder = cls.unordered(column)
        if column.is_categorical or not are_few_with_words(column):
            return encoder
        words = np.array(column.distinct, object)[column.numbers.is_word]
        return replace(encoder, words=tuple(sorted(map(str, words))))

    @classmethod
    def unordered(cls, column: Column) -> Self:
        """Take any column's values as categories."""
        if column.is_nested:
            raise KnnframeError(
                f"Column {quoted(column.name)} holds lists or other values that are neither "
                "numbers nor text. Spread them over columns of their own, or take it out of "
                f"{option('features')}."
            )
        return cls(column.name, Levels.of(column.cells)[0])

    def encode(self, column: Column, /) -> np.ndarray:
        codes = self.levels.codes_of(column.distinct)
        # Whether NA is a category or a missing one is for the training rows to say.
        na = self.levels.codes_of(["NA"])[0]
        if na < 0:
            codes[[isinstance(value, str) and value == "NA" for value in column.distinct]] = MISSING
        blank = na if na >= 0 and was_typed_as_na(column.frame, column.name) else np.nan
        return column.by_row(np.where(codes == MISSING, np.nan, np.maximum(codes, _UNSEEN)), blank)

    @property
    def treatment(self) -> str:
        return f"{'ordered' if self.ordered else 'category'}, {counted(len(self.levels), 'value')}"

    def shown(self, encoded: np.ndarray | float) -> object:
        code = first(encoded)
        return self.levels.values[int(code)] if 0 <= code < len(self.levels) else None

    @property
    def n_levels(self) -> int:
        return len(self.levels)

    @property
    def is_categorical(self) -> bool:
        return not self.ordered

    def with_categories(self, cells: pd.Series) -> Self:
        return self if self.ordered else replace(self, levels=Levels.of(cells)[0])

    def notices(self) -> list[str]:
        said = self.levels.notices(f"Column {quoted(self.name)}: the values")
        if self.words:
            said.append(
                f"Column {quoted(self.name)} has {listed(self.words)} among a few numbers, so its "
                "values count as categories. To count their differences, make them all numbers."
            )
        return said

    def review(self, encoded: np.ndarray, training: Reference, column: Column) -> Oddity | None:
        unseen = np.flatnonzero(encoded == _UNSEEN)
        if len(unseen) == 0:
            return None
        example = f"{quoted(column.cells.iloc[unseen[0]])}. It differs from every training row."
        if self.ordered:
            encoded[unseen] = np.floor(training.median()) + 0.5
            example += " Having no place in the order, it stands half a step above the median."
        return Oddity("a category not seen in training", len(unseen), example)


def differs_in_every_row(column: Column) -> bool:
    """Whether too few values repeat for categories."""
    n_rows = column.counts.sum()
    return n_rows >= 8 and len(column.distinct) >= n_rows * (0.7 if n_rows >= 30 else 0.9)


def _order_of(cells: pd.Series) -> pd.Index:
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = cells.array.__arrow_array__().to_pandas()
    return cells.cat.categories
