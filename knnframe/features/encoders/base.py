"""What every kind of feature answers to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from knnframe.features.column import Column


class Reference(NamedTuple):
    """The training rows' statistics of one encoded column. The dearer ones are made on request."""

    low: float
    high: float
    median: Callable[[], float]
    moments: Callable[[], tuple[float, float]]


class Oddity(NamedTuple):
    """Something that some queries have and the training rows do not."""

    kind: str
    n_queries: int
    example: str


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """Turns a feature's cells into floats. A row's floats depend on no other row.

    The fields are what was learned from the training cells, never from their labels. They go into
    the model file, so they hold only plain values, arrays, indexes and dataclasses of those.
    """

    name: Hashable
    #: Whether the one encoded column is the user's own number.
    is_plain: ClassVar[bool] = False
    #: Whether the encoded columns have a geometry of their own, and so share one weight.
    is_rigid: ClassVar[bool] = False
    #: Whether that geometry is the true one, which `auto` must not bend if it is all there is.
    is_exact: ClassVar[bool] = False
    #: Whether a column that is left out is used after all where there is no other feature.
    is_last_resort: ClassVar[bool] = False
    #: Whether one cell is a list.
    takes_lists: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def claims(cls, column: Column) -> bool:
        """Whether a training column is of this kind."""

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        """Why a claimed column is no feature unless the user names it."""
        return None

    @classmethod
    def learn(cls, column: Column) -> Self:
        """Make the encoder of a claimed column."""
        return cls(column.name)

    @abstractmethod
    def encode(self, column: Column, /) -> np.ndarray:
        """Give (rows, width) floats, or (rows,) for one. A missing value is NaN throughout."""

    @property
    @abstractmethod
    def treatment(self) -> str:
        """How the feature counts, in a few words."""

    @abstractmethod
    def shown(self, encoded: np.ndarray | float) -> object:
        """One row's encoded value, as the user would write it."""

    def written(self, column: Column, /) -> pd.Series:
        """The user's own cells, for a table of reasons or neighbours."""
        return column.cells

    @property
    def sources(self) -> tuple[Hashable, ...]:
        """The frame's columns that `encode` takes."""
        return (self.name,)

    @property
    def width(self) -> int:
        return 1

    @property
    def n_optional(self) -> int:
        """How many of the last encoded columns count only under a scale that reads the labels."""
        return 0

    @property
    def n_levels(self) -> int:
        """How many categories there are."""
        return 0

    @property
    def is_categorical(self) -> bool:
        """Whether a mismatch counts, and not a difference."""
        return False

    def with_categories(self, cells: pd.Series) -> Self:
        """The same encoder, knowing all these values, if it was learned from a sample of them."""
        return self

    def notices(self) -> list[str]:
        """What was decided for the user."""
        return []

    def review(self, encoded: np.ndarray, training: Reference, column: Column) -> Oddity | None:
        """Judge queries by their first encoded column. A value without a place gets one here."""
        if self.is_rigid:
            return None
        values = encoded[~np.isnan(encoded)]
        low, high = training.low, training.high
        span = high - low
        is_far = (values < low - 2 * span) | (values > high + 2 * span)
        if low > span / 20:
            # Kilograms against grams land near zero, which is less than one range away.
            is_far |= (values > 0) & (values < low / 100)
        if span <= 0 or not is_far.any():
            return None
        return self._out_of_range(
            "a value far outside the training range", values[is_far], training
        )

    def _out_of_range(self, kind: str, values: np.ndarray, training: Reference) -> Oddity:
        seen, low, high = (brief(self.shown(v)) for v in (values[0], training.low, training.high))
        example = f"{seen} against {low} to {high}. Check that the units are the same."
        return Oddity(kind, len(values), example)


def brief(value: object) -> str:
    """A value for a message, with no more digits than a reader needs."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def first(encoded: np.ndarray | float) -> float:
    """The first of a row's encoded numbers."""
    return float(np.ravel(encoded)[0])
