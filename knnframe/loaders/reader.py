"""A grid of cells as frames, with its columns named and typed."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, counted, notify, option, quoted
from knnframe.loaders.columns import ColumnPlan, looks_numeric, read_column, spread
from knnframe.loaders.delimited import Delimited
from knnframe.loaders.frames import as_frame, check_distinct, threads_for
from knnframe.loaders.grid import Grid, GridRows
from knnframe.loaders.head import Head, NumberTypes
from knnframe.loaders.header import Hints
from knnframe.loaders.layout import Record
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source
from knnframe.loaders.spelling import TWO_WAY, tidy
from knnframe.loaders.text import is_text, matches, tidied
from knnframe.threads import thread_map
lazy from knnframe.loaders.workbook import Sheet

_MOST_LINES_NAMED = 5
_is_total = re.compile(r"(?i) *(?:(?:grand )?totals?|summe|sum|gesamt|合计|总计):? *").fullmatch
#: Ranks, colours and spreadsheets' errors.
_MARKED_VALUE = r"(?i:# ?\d+(?: .*)?|#[0-9a-f]{3,8}|#N/A|#[A-Z/0]+[!?])"


def open_grid(source: Source, options: Options, hints: Hints) -> Grid:
    """Open a text file or a workbook."""
    return (Sheet if source.kind() == "workbook" else Delimited)(source, options, hints)


class Reader:
    """Reads a grid. Call `plan` before asking for frames."""

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        self.options, self.hints = options, hints
        self.grid = open_grid(source, options, hints)
        self.head = Head(self.grid.head.table)
        self.plans: dict[int, ColumnPlan] = {}
        self.decimal = options.decimal or self.grid.decimal
        self.skipped = list(self.grid.layout.titles)
        self.units: dict[str, str] = {}
        self.na_columns: list[str] = []
        self.notices: list[str] = []
        self.has_marked_row = self.grid.layout.marks_are_data or self.grid.separator is None
        for notice in self.grid.notices:
            self._say(notice)

    def own_names(self) -> dict[int, Hashable]:
        """The name at each position. Columns with neither name nor cells are left out."""
        layout = self.grid.layout
        if layout.header is None:
            first = 0
            while self.grid.unit == "row" and first < layout.used - 1 and self.head.is_empty(first):
                first += 1
            return {at: f"x{at - first + 1}" for at in range(first, layout.used)}
        cells = [tidy(cell) for cell in layout.header.cells] + [""] * layout.width
        return {
            at: cells[at] or f"Unnamed: {at}"
            for at in range(layout.used)
            if cells[at] or not self.head.is_empty(at)
        }

    def plan(self, plans: dict[int, ColumnPlan], usual_decimal: str | None = None) -> None:
        """Say which columns to read, and settle the decimal mark."""
        header = self.grid.layout.header
        names = [plan.name for plan in plans.values()]
        check_distinct(names, f"{self.grid.place} {header.line if header else 1}")
        self.plans = plans
        if self.decimal is None:
            numeric = [
                at for at, plan in plans.items() if plan.role in ("any", "feature", "number")
            ]
            marks = self.head.decimal_marks(numeric)
            self.decimal = usual_decimal if not marks else min(marks) if len(marks) == 1 else None
            if self.grid.separator == ";" and not marks and not self.decimal:
                self._check_points(numeric)
        last = max(plans)
        for at, plan in plans.items():
            plans[at] = replace(plan, decimal=self.decimal, is_last=at == last)

    def whole(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Read every row, and give the line of each."""
        types = self._number_types()
        [rows] = self.grid.read(types)
        self.skipped += rows.skipped
        self._add_late_columns(rows.table)
        if types.has_na or self.grid.quotes_text or self._has_na_among_numbers(rows.table):
            for at, plan in self.plans.items():
                self.plans[at] = replace(plan, na_is_missing=plan.na_values is None)
        frame, rows = self._without_totals(rows, types, None)
        if not self.grid.quotes_text:
            self.na_columns = list(self._missing_only_as_na(frame, rows.table))
        self._say_skipped()
        return frame, rows.lines

    def batches(self, n_rows: int, keeps_text: bool) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
        """Read about `n_rows` rows at a time, with their cells, but no empty rows at the end."""
        types, sums = self._number_types(), pd.Series(dtype=float)
        blanks: list[GridRows] = []
        for rows in self.grid.read(NumberTypes() if keeps_text else types, n_rows):
            self.skipped += rows.skipped
            if n_filled := len(filled := rows.without_blank_end()):
                frame, filled = self._without_totals(filled, types, sums if len(sums) else None)
            if len(filled):
                sums = sums.add(frame.sum(numeric_only=True), fill_value=0)
                yield from ((self._frame(held, types), held.table) for held in blanks)
                yield frame, filled.table
                blanks.clear()
            if n_filled < len(rows):
                blanks.append(rows[n_filled:])
        self._say_skipped()

    def describe(self) -> str:
        """Say in one line what was chosen."""
        kind, encoding = self.grid.choices()
        commas = "decimal commas" if self.decimal == "," else None
        header = "a header" if self.grid.layout.header else "no header"
        return ", ".join(filter(None, [kind, commas, encoding, header]))

    def _number_types(self) -> NumberTypes:
        return self.head.number_types(self.plans, self.decimal or ".")

    def _check_points(self, numeric: list[int]) -> None:
        """Refuse `1.234` where nothing shows that the point is not for thousands."""
        doubtful = self.head.where(TWO_WAY)
        for at in numeric:
            if doubtful[at].any() and looks_numeric(cells := self.head.column(at)):
                raise self._two_way(self.grid.head, at, cells[doubtful[at].argmax()].as_py())

    def _add_late_columns(self, table: pa.Table) -> None:
        """Keep a nameless column whose first cells come after the head."""
        name = "Unnamed: {0}" if self.grid.layout.header else "x{1}"
        for at, cells in enumerate(table.columns if self.options.columns is None else ()):
            if at not in self.plans and tidied(cells, [""]).null_count < len(cells):
                self.plans[at] = ColumnPlan(name.format(at, at + 1), decimal=self.decimal)

    def _has_na_among_numbers(self, table: pa.Table) -> bool:
        for at, plan in self.plans.items():
            cells = table.column(at)
            is_feature = plan.role in ("any", "feature") and not names_a_label(plan.name)
            is_numeric = (
                is_feature and is_text(cells.type) and looks_numeric(cells) and spread(cells)
            )
            if is_numeric and pc.any(pc.equal(tidied(cells, ()), "NA")).as_py():
                return True
        return False

    def _missing_only_as_na(self, frame: pd.DataFrame, table: pa.Table) -> Iterator[str]:
        for at, plan in self.plans.items():
            if plan.na_is_missing and is_text((cells := table.column(at)).type):
                n_na = pc.sum(pc.equal(cells, "NA")).as_py()
                if n_na and n_na == frame[plan.name].isna().sum():
                    yield str(plan.name)

    def _without_totals(
        self, rows: GridRows, types: NumberTypes, earlier: pd.Series | None
    ) -> tuple[pd.DataFrame, GridRows]:
        """Read rows, but not a last one that calls itself the total and holds a column's sum."""
        frame = self._frame(rows, types)
        starts = [str(cells[-1]) for cells in rows.table.columns[:3]] if len(rows) else []
        if not (total := list(filter(_is_total, starts))) or (len(rows) < 3 and earlier is None):
            return frame, rows
        numbers = frame.select_dtypes("number").astype(float)
        sums = numbers.iloc[:-1].sum() + (
            0 if earlier is None else earlier.reindex(numbers.columns)
        )
        if not ((sums != 0) & np.isclose(sums, numbers.iloc[-1], rtol=1e-3)).any():
            return frame, rows
        self.skipped.append(Record(int(rows.lines[-1]), total))
        rows = rows[:-1].without_blank_end()
        return self._frame(rows, types), rows

    def _frame(self, rows: GridRows, types: NumberTypes) -> pd.DataFrame:
        self._say_if_marked(rows)
        cells, plans = types.applied(rows.table).columns, self.plans
        threads = threads_for(len(rows), self.options.threads)
        read = thread_map(lambda at: read_column(cells[at], plans[at]), plans, threads)
        for (at, plan), (_, _, numbers) in zip(plans.items(), read, strict=True):
            # Between commas, a comma in a number is for thousands unless the file shows otherwise.
            if numbers and numbers.ambiguous and self.grid.separator != ",":
                raise self._two_way(rows, at, numbers.ambiguous)
            if numbers and numbers.unit and plan.unit is None:
                self._say_unit(plan.name, numbers.unit)
        names = [plan.name for plan in plans.values()]
        as_typed = [column.is_as_typed for column in read]
        return as_frame([column.values for column in read], names, as_typed, self.options.threads)

    def _two_way(self, rows: GridRows, at: int, cell: str) -> KnnframeError:
        line = rows.lines[pc.index(tidied(rows.table.column(at), ()), cell).as_py()]
        return KnnframeError(
            f"{self.grid.place} {line}, column {quoted(self.plans[at].name)}: the mark in "
            f"{quoted(cell)} may be for decimals or for thousands, and the file does not show "
            f"which. Name the decimal mark with {option('decimal', ',')} or "
            f"{option('decimal', '.')}."
        )

    def _say(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
            notify(notice)

    def _say_unit(self, name: Hashable, unit: str) -> None:
        self.units[str(name)] = unit
        how = "fractions: 12% is 0.12" if unit == "%" else f"numbers, without its {quoted(unit)}"
        self._say(f"{self.grid.source.name}: column {quoted(name)} is read as {how}.")

    def _say_if_marked(self, rows: GridRows) -> None:
        """Tell of the first row such as `#u,red,3`. It stays, as writers leave `#python` bare."""
        first = rows.table.column(0)
        if self.has_marked_row or not is_text(first.type):
            return
        marked = np.flatnonzero(matches(first, "(?:[#%]|//).+"))
        for at in marked[~np.asarray(matches(first.take(marked), _MARKED_VALUE))][:1]:
            self.has_marked_row = True
            self._say(
                f"{self.grid.place} {rows.lines[at]} starts with {quoted(first[at])}, and is read "
                "as data. Delete the row if it is commented out."
            )

    def _say_skipped(self) -> None:
        if count := len(self.skipped):
            unit, some = self.grid.unit, self.skipped[:_MOST_LINES_NAMED]
            lines = [f"{unit} {row.line} ({quoted(tidy(row.filled[0]), 30)})" for row in some]
            more = f" and {count - len(some):,} more" if count > len(some) else ""
            skipped = (
                f"skipped {counted(count, unit)} that {'is' if count == 1 else 'are'} not data"
            )
            self._say(f"{self.grid.source.name}: {skipped}: {', '.join(lines)}{more}.")
