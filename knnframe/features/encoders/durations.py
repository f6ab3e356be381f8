"""Lengths of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder, first


@dataclass(frozen=True, eq=False)
class DurationEncoder(Encoder):
    """Counts the days between two durations."""

    treatment = "duration, in days"

    @classmethod
    def claims(cls, column: Column) -> bool:
        return column.cells.dtype.kind == "m" or column.inferred_type == "timedelta"

    def encode(self, column: Column, /) -> np.ndarray:
        spans = cells = column.cells
        if cells.dtype.kind != "m":
            # A bare number has no unit, so it is no duration.
            spans = cells.astype(object).where(column.by_row(column.numbers.is_word, False), None)
        spans = pd.to_timedelta(spans, errors="coerce")
        if (is_unread := spans.isna() & cells.notna()).any():
            raise column.refusal(is_unread.to_numpy(), "is not a duration. Correct the cell.")
        return (spans / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)

    def shown(self, encoded: np.ndarray | float) -> object:
        return pd.Timedelta(days=first(encoded))
