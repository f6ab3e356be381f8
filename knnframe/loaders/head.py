"""What a grid's first rows say about its columns."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.columns import ColumnPlan, looks_numeric
from knnframe.loaders.markers import MISSING_NUMBER, names_a_label
from knnframe.loaders.spelling import PLAIN_NUMBER, TWO_WAY, decimal_mark
from knnframe.loaders.text import Column, is_text, matches, tidied, whole_numbers

_EVIDENCE_CELLS = 20
_MOST_CODES = 100


@dataclass
class NumberTypes:
    """The columns that Arrow may read as numbers, which is far faster than reading their text."""

    by_position: dict[int, pa.DataType] = field(default_factory=dict)
    decimal: str = "."
    #: Whether `NA` has been met in them. Until then Arrow must not pass over it.
    has_na: bool = False

    @property
    def missing(self) -> list[str]:
        """The cells that Arrow takes for missing numbers."""
        markers = [marker for marker in MISSING_NUMBER if marker != "NA" or self.has_na]
        return [*markers, *(f" {marker}" for marker in markers)]

    def applied(self, table: pa.Table) -> pa.Table:
        """Convert those of the columns that are still text, where that loses nothing."""
        types = table.schema.types
        if all(types[at] == kind for at, kind in self.by_position.items()):
            return table
        columns = table.columns
        for at, kind in self.by_position.items():
            if is_text(columns[at].type) and (values := self._cast(columns[at], kind)) is not None:
                if values.null_count and pc.any(pc.equal(tidied(columns[at], ()), "NA")).as_py():
                    self.has_na = True
                columns[at] = values
        return pa.table(columns, table.column_names)

    def _cast(self, cells: Column, kind: pa.DataType) -> Column | None:
        cells = tidied(cells, MISSING_NUMBER)
        if kind == pa.int64():
            return whole_numbers(cells)
        if self.decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            return cells.cast(kind)
        return None


class Head:
    """The first rows of a grid, for questions about all of its columns at once."""

    def __init__(self, table: pa.Table) -> None:
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        self.cells = tidied(pa.chunked_array(chunks, pa.large_string()).combine_chunks(), ())
        self.shape = (table.num_columns, table.num_rows)

    def where(self, pattern: str) -> np.ndarray:
        """Mark the cells that match; the shape is (columns, rows)."""
        return matches(self.cells, pattern).to_numpy(zero_copy_only=False).reshape(self.shape)

    def column(self, at: int) -> pa.Array:
        """The cells of one column."""
        return self.cells.slice(at * self.shape[1], self.shape[1])

    def is_empty(self, at: int) -> bool:
        """Whether a column has nothing in these rows."""
        return not pc.max(pc.binary_length(self.column(at))).as_py()

    def decimal_marks(self, columns: list[int]) -> set[str]:
        """The decimal marks that these columns show, if any cell leaves room for doubt."""
        if not self.where(r".*,.*|.*[0-9]\.[0-9]{3}(?:[^0-9].*)?").any():
            return set()
        telling = self.where(r".*[0-9].*") & self.where(r".*[.,].*")
        telling &= ~self.where(f"[^0-9]*{TWO_WAY}[^0-9]*")
        plain = self.where(PLAIN_NUMBER)
        marks: set[str | None] = set()
        for at in (at for at in columns if telling[at].any()):
            if plain[at].all():
                marks.add(".")
            elif looks_numeric(cells := self.column(at)):
                marks.add(decimal_mark(cells.filter(telling[at])[:_EVIDENCE_CELLS].to_pylist()))
        return {mark for mark in marks if mark}

    def number_types(self, plans: dict[int, ColumnPlan], decimal: str) -> NumberTypes:
        """Pick the columns that start with plain numbers whose spelling cannot matter."""
        missing = self.where("(?i:" + "|".join(map(re.escape, MISSING_NUMBER)) + ")")
        whole = (self.where("-?(?:0|[1-9][0-9]{0,17})") | missing).all(axis=1)
        plain = (self.where(PLAIN_NUMBER.replace(r"\.", f"[{decimal}]")) | missing).all(axis=1)
        has_fraction = self.where(f".*[eE{decimal}].*") & ~missing
        types = NumberTypes(decimal=decimal)
        for at, plan in plans.items():
            may_be_label = plan.role == "any" and names_a_label(plan.name)
            if plan.role not in ("any", "feature", "number") or may_be_label or missing[at].all():
                continue
            if whole[at]:
                types.by_position[at] = pa.int64()
            elif plain[at] and has_fraction[at].any() and not self._may_be_codes(at, plan):
                types.by_position[at] = pa.float64()
        types.has_na = bool(self.where("NA")[list(types.by_position)].any())
        return types

    def _may_be_codes(self, at: int, plan: ColumnPlan) -> bool:
        """Whether fractions repeat as classes do, or differ only in a last zero."""
        if plan.role == "number":
            return False
        distinct = pc.unique(self.column(at))
        repeat = 2 * len(distinct) <= self.shape[1] and (
            plan.is_last or len(distinct) <= _MOST_CODES
        )
        if repeat and plan.role == "any":
            return True
        return (
            len(pc.unique(pc.ascii_rtrim(distinct, "0"))) < len(distinct)
            and pc.any(matches(distinct, r".*\.[0-9]*[1-9]0+")).as_py()
        )
