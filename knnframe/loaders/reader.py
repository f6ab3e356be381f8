"""A grid of cells as frames, with its columns named and typed."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, counted, option, quoted
from knnframe.loaders.columns import (
    ColumnPlan,
    TypedColumn,
    looks_numeric,
    read_column,
    read_columns,
)
from knnframe.loaders.delimited import Delimited
from knnframe.loaders.frames import as_frame, check_distinct
from knnframe.loaders.grid import MARKS, Grid, GridRows, Record, joined
from knnframe.loaders.layout import Hints
from knnframe.loaders.markers import QUOTED_NA
from knnframe.loaders.numbers import TWO_WAY, decimal_mark
from knnframe.loaders.options import Options
from knnframe.loaders.provenance import remember, remember_lines
from knnframe.loaders.source import Source
from knnframe.loaders.text import any_of, is_text, matches, tidied, tidy
lazy from knnframe.loaders.workbook import Sheet

_MOST_LINES_NAMED = 5
_EVIDENCE_CELLS = 20
_is_total = re.compile(r"(?i) *(?:(?:grand )?totals?|summe|sum|gesamt|合计|总计):? *").fullmatch
#: A mark alone, ranks, colours and spreadsheets' errors.
_MARKED_VALUE = r"(?i:[#%/]+|# ?\d+(?: .*)?|#[0-9a-f]{3,8}|#N/A|#[A-Z/0]+[!?])"


def open_grid(source: Source, options: Options, hints: Hints) -> Grid:
    """Open a text file or a workbook."""
    return (Sheet if source.kind() == "workbook" else Delimited)(source, options, hints)


def own_names(grid: Grid, rows: GridRows) -> dict[int, Hashable]:
    """The name at each position. Columns with neither a name nor cells in `rows` are left out."""

    def has_cells(at: int) -> bool:
        return tidied(rows.table.column(at), [""]).null_count < len(rows)

    layout = grid.layout
    if layout.header:
        cells = [*map(tidy, layout.header.cells), *[""] * layout.width]
        kept = [at for at in range(layout.width) if cells[at] or has_cells(at)]
        return {at: cells[at] or f"Unnamed: {at}" for at in kept}
    first = 0 if grid.separator else next(filter(has_cells, range(layout.used)), 0)
    kept = [at for at in range(first, layout.width) if at < layout.used or has_cells(at)]
    return {at: f"x{at - first + 1}" for at in kept}


class Reader:
    """Reads some of a grid's columns, each by its plan, and keeps what is to be said about it."""

    def __init__(
        self, grid: Grid, plans: dict[int, ColumnPlan], options: Options, decimal: str | None = None
    ) -> None:
        """`decimal` is the mark to assume if neither the options nor the cells give one."""
        header, names = grid.layout.header, [plan.name for plan in plans.values()]
        check_distinct(names, f"{grid.place} {header.line if header else 1}")
        self.grid, self.plans, self.options = grid, plans, options
        plans[max(plans)] = replace(plans[max(plans)], is_last=True)
        self._use_decimal(options.decimal or grid.decimal or self._find_decimal(grid.head, decimal))
        self.skipped, self.n_skipped = list(grid.layout.titles), len(grid.layout.titles)
        self.units: dict[str, str] = {}
        self.has_marked_row = grid.layout.marks_are_data or grid.separator is None

    def whole(self, rows: GridRows) -> tuple[pd.DataFrame, pd.Index]:
        """Make one frame of all the grid's rows, and give the line of each."""
        self._skip(rows.skipped)
        rows = self._without_total(rows, None)
        columns = self._columns(rows)
        na_columns = list(self._settle_na(columns, rows.table))
        self._say_skipped()
        return self._frame(columns, rows, 0, na_columns=na_columns), rows.lines

    def batches(self, n_rows: int) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
        """Read about `n_rows` rows at a time, with their cells, but no empty rows at the end."""
        start, sums, blanks = 0, None, self.grid.head[:0]
        for batch in self.grid.batches(n_rows):
            self._skip(batch.skipped)
            filled = (batch := joined([blanks, batch])).without_blank_end()
            blanks = batch[len(filled) :]
            if len(rows := self._without_total(filled, sums)):
                columns = self._columns(rows)
                yield self._frame(columns, rows, start), rows.table
                start, sums = start + len(rows), _sums(columns) + (0 if sums is None else sums)
        self._say_skipped()

    def _settle_na(self, columns: dict[int, TypedColumn], table: pa.Table) -> Iterator[str]:
        """Make `NA` missing in text if numbers have it too, or if all other text is in quotes.

        Name the columns in which it is the only gap, since a model may know it as a category.
        """
        marked = [table.column(at) for at, column in columns.items() if column.has_na]
        if not marked and not self.grid.quotes_text:
            return
        # Quotes declare nothing in a file that puts them around its missing numbers too.
        quotes_all = any(any_of(pc.equal(cells, QUOTED_NA)) for cells in marked)
        for at, plan in self.plans.items():
            cells, column = table.column(at), columns[at]
            is_settled = plan.na_values is not None or at in self.grid.declared
            if is_settled or (column.is_numeric and not column.has_na):
                continue
            bare = column.values if is_text(column.values.type) else tidied(cells)
            if n_na := pc.sum(pc.equal(bare, "NA")).as_py():
                if not column.is_numeric:
                    plan = replace(plan, na_is_missing=True)
                    columns[at] = read_column(tidied(cells) if quotes_all else cells, plan)
                if n_na == columns[at].values.null_count and (
                    quotes_all or not self.grid.quotes_text
                ):
                    yield str(plan.name)

    def _use_decimal(self, mark: str | None) -> None:
        self.decimal = mark
        self.plans = {at: replace(plan, decimal=mark) for at, plan in self.plans.items()}

    def _find_decimal(self, rows: GridRows, usual: str | None) -> str | None:
        """The decimal mark that some rows show. Between semicolons, `1.234` needs one."""
        marks, doubtful = set(), []
        chunks = [chunk for cells in rows.table.columns for chunk in cells.chunks]
        has_commas = any_of(pc.match_substring(pa.chunked_array(chunks, pa.string()), ","))
        if usual != "," and self.grid.separator != ";" and not has_commas:
            return usual
        for at, plan in self.plans.items():
            if plan.may_be_numbers and looks_numeric(cells := tidied(rows.table.column(at))):
                is_two_way = matches(cells, f"[^0-9]*{TWO_WAY}[^0-9]*")
                telling = cells.filter(pc.and_not(matches(cells, ".*[.,].*"), is_two_way))
                marks |= {decimal_mark(telling[:_EVIDENCE_CELLS].to_pylist())} - {None}
                doubtful += [(at, cell.as_py()) for cell in cells.filter(is_two_way)[:1]]
        if doubtful and self.grid.separator == ";" and not marks and not usual:
            raise self._two_way(rows, *doubtful[0])
        return usual if not marks else marks.pop() if len(marks) == 1 else None

    def _without_total(self, rows: GridRows, earlier: np.ndarray | None) -> GridRows:
        """Drop a last row that calls itself the total and holds a column's sum."""
        starts = [str(cells[-1]) for cells in rows.table.columns[:3]] if len(rows) else []
        if not (total := list(filter(_is_total, starts))) or (len(rows) < 3 and earlier is None):
            return rows
        above = _sums(self._columns(rows[:-1]))
        sums, last = above + (0 if earlier is None else earlier), _sums(self._columns(rows)) - above
        if not ((sums != 0) & np.isclose(sums, last, rtol=1e-3)).any():
            return rows
        self._skip([Record(int(rows.lines[-1]), total)])
        return rows[:-1].without_blank_end()

    def _columns(self, rows: GridRows) -> dict[int, TypedColumn]:
        columns = read_columns(rows.table, self.plans, self.options.threads)
        # The first rows may have had whole numbers alone.
        if self.decimal is None and self.grid.separator == ";":
            kinds = [each.values.type for each in columns.values() if each.is_numeric]
            if pa.float64() in kinds and (mark := self._find_decimal(rows, None)):
                self._use_decimal(mark)
                return self._columns(rows)
        return columns

    def _frame(
        self, columns: dict[int, TypedColumn], rows: GridRows, start: int, **facts: object
    ) -> pd.DataFrame:
        grid, plans = self.grid, self.plans
        for at, (_, _, _, numbers) in columns.items():
            # Between commas, a comma in a number is for thousands unless the file shows otherwise.
            if numbers and numbers.ambiguous and grid.separator != ",":
                raise self._two_way(rows, at, numbers.ambiguous)
            if numbers and numbers.unit and plans[at].unit is None:
                self._say_unit(plans[at].name, numbers.unit)
        if not self.has_marked_row and 0 in columns and not columns[0].is_numeric:
            self._say_if_marked(rows)
        frame = as_frame({plans[at].name: columns[at] for at in columns}, self.options.threads)
        frame.index = pd.RangeIndex(start, start + len(frame))
        commas = "decimal commas" if self.decimal == "," else None
        header = "a header" if grid.layout.header else "no header"
        remember(
            frame,
            name=grid.name,
            header=grid.layout.header is not None or self.options.columns is not None,
            choices=", ".join(filter(None, [grid.kind, commas, grid.encoding(), header])),
            notices=grid.notices.copy(),
            units=self.units,
            marks=[grid.separator, self.decimal],
            **facts,
        )
        return remember_lines(frame, grid.place, rows.lines)

    def _two_way(self, rows: GridRows, at: int, cell: str) -> KnnframeError:
        line = rows.lines[pc.index(tidied(rows.table.column(at)), cell).as_py()]
        return KnnframeError(
            f"{self.grid.place} {line}, column {quoted(self.plans[at].name)}: the mark in "
            f"{quoted(cell)} may be for decimals or for thousands, and the file does not show "
            f"which. Name the decimal mark with {option('decimal', ',')} or "
            f"{option('decimal', '.')}."
        )

    def _say_unit(self, name: Hashable, unit: str) -> None:
        self.units[str(name)] = unit
        how = "fractions: 12% is 0.12" if unit == "%" else f"numbers, without its {quoted(unit)}"
        self.grid.say(f"{self.grid.name}: column {quoted(name)} is read as {how}.")

    def _say_if_marked(self, rows: GridRows) -> None:
        """Tell of the first row such as `#u,red,3`. It stays, as writers leave `#python` bare."""
        first = rows.table.column(0)
        marked = np.flatnonzero(reduce(pc.or_, (pc.starts_with(first, mark) for mark in MARKS)))
        for at in marked[~np.asarray(matches(first.take(marked), _MARKED_VALUE))][:1]:
            self.has_marked_row = True
            self.grid.say(
                f"{self.grid.place} {rows.lines[at]} starts with {quoted(first[at])}, and is read "
                "as data. Delete the row if it is commented out."
            )

    def _skip(self, records: list[Record]) -> None:
        self.skipped = [*self.skipped, *records][:_MOST_LINES_NAMED]
        self.n_skipped += len(records)

    def _say_skipped(self) -> None:
        if count := self.n_skipped:
            unit, some = self.grid.unit, self.skipped
            lines = [f"{unit} {row.line} ({quoted(tidy(row.filled[0]), 30)})" for row in some]
            more = f" and {count - len(some):,} more" if count > len(some) else ""
            what = f"{counted(count, unit)} that {'is' if count == 1 else 'are'} not data"
            self.grid.say(f"{self.grid.name}: skipped {what}: {', '.join(lines)}{more}.")


def _sums(columns: dict[int, TypedColumn]) -> np.ndarray:
    """The sum of each column; 0 for those that are not numbers."""
    sums = (pc.sum(each.values).as_py() if each.is_numeric else 0 for each in columns.values())
    return np.array([total or 0 for total in sums], float)
