"""A grid of cells as frames, with its columns named and typed."""

import re
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from knnframe.errors import KnnframeError, counted, notify
from knnframe.loaders.columns import Role, Rule, Typed, read_column
from knnframe.loaders.comments import check_comments
from knnframe.loaders.delimited import Delimited
from knnframe.loaders.frames import as_frame, check_distinct, each
from knnframe.loaders.grid import Grid, without_blank_end
from knnframe.loaders.head import Head
from knnframe.loaders.header import Hints
from knnframe.loaders.numbers import TwoWayNumberError, looks_numeric, say_unit, two_way
from knnframe.loaders.options import Options
from knnframe.loaders.shortcut import Shortcut, find_shortcut
from knnframe.loaders.source import Source
from knnframe.loaders.spelling import TWO_WAY, tidy
from knnframe.loaders.text import Column, tidied

_MOST_BATCH_BYTES = 2**24
_is_total = re.compile(r"(?i) *(?:(?:grand )?totals?|summe|sum|gesamt|合计|总计):? *").fullmatch


def open_grid(source: Source, options: Options, hints: Hints) -> Grid:
    """Open a text file or a workbook. Calamine is imported only for a workbook."""
    if source.kind() == "workbook":
        from knnframe.loaders.workbook import Sheet

        return Sheet(source, options, hints)
    return Delimited(source, options, hints)


class Reader:
    """Reads a grid. Set `names` and call `plan` before asking for frames."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.options, self.head = grid, options, Head(grid.head)
        self.rules: dict[int, Rule] = {}
        self.decimal: str | None = None
        self.na_is_missing = self.comments_are_checked = False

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

    def plan(self, names: dict[int, Hashable], roles: dict[int, Role]) -> None:
        """Settle how each of the named columns is read."""
        header = self.grid.layout.header
        check_distinct(list(names.values()), f"{self.grid.place} {header.line if header else 1}")
        given, separator = self.options.decimal or self.grid.decimal, self.grid.separator
        marks = {} if given else self.head.decimal_marks(roles)
        shown = set(marks.values())
        self.decimal = given or (shown.pop() if len(shown) == 1 else None)
        last = max(names)
        for at, name in names.items():
            mark, missing = marks.get(at, self.decimal), self.options.missing_in(name)
            self.rules[at] = Rule(name, roles[at], mark, missing, at == last, separator == ",")
        if separator == ";" and not marks and not given:
            self._check_points(roles)

    def _check_points(self, roles: dict[int, Role]) -> None:
        """Refuse `1.234` where nothing shows that the point is not for thousands."""
        doubtful = self.head.where(TWO_WAY)
        for at, role in roles.items():
            cells = self.head.column(at)
            if role not in ("label", "text") and doubtful[at].any() and looks_numeric(cells):
                raise self._two_way(at, self.rules[at], cells[doubtful[at].argmax()].as_py())

    def whole(self) -> pd.DataFrame:
        """Read every row."""
        grid = self.grid
        if isinstance(grid, Delimited) and not grid.is_short:
            return self._without_totals(grid.whole(self._shortcut()), learn=True)
        return self._without_totals(grid.head, learn=True)

    def batches(self, rows: int, na_is_missing: bool) -> Iterator[pd.DataFrame]:
        """Read about `rows` rows at a time, without the empty ones at the end of the file."""
        grid = self.grid
        self.na_is_missing = na_is_missing
        if not isinstance(grid, Delimited) or grid.is_short:
            yield self._without_totals(without_blank_end(grid.head), learn=True)
            return
        shortcut = self._shortcut()
        row_bytes = (grid.head.nbytes - 7 * len(self.head.cells)) / max(grid.head.num_rows, 1)
        sums = pd.Series(dtype=float)
        blanks: list[pa.Table] = []
        for table in grid.tables(int(min(max(rows * row_bytes, 1), _MOST_BATCH_BYTES)), shortcut):
            filled = without_blank_end(table)
            if len(filled) and len(frame := self._without_totals(filled, False, sums)):
                sums = sums.add(frame.sum(numeric_only=True), fill_value=0)
                yield from (self._frame(held, learn=False) for held in blanks)
                yield frame
                blanks.clear()
            if len(filled) < len(table):
                blanks.append(table.slice(len(filled)))

    def describe(self) -> str:
        """Say in one line what was chosen."""
        kind, *others = self.grid.choices()
        titles = self.grid.layout.titles
        choices = [
            kind,
            "decimal commas" if self.decimal == "," else None,
            *others,
            "a header" if self.grid.layout.header else "no header",
            f"{counted(titles, 'title row')} skipped" if titles else None,
        ]
        return ", ".join(choice for choice in choices if choice)

    def _shortcut(self) -> Shortcut:
        shortcut = find_shortcut(self.head, self.rules, self.decimal or ".", self.na_is_missing)
        self.na_is_missing = shortcut.na_is_missing
        return shortcut

    def _without_totals(
        self, table: pa.Table, learn: bool, earlier: pd.Series | None = None
    ) -> pd.DataFrame:
        """Read rows, but not a last one that calls itself the total and holds a column's sum."""
        frame = self._frame(table, learn)
        if not len(frame) or not any(_is_total(str(cells[-1])) for cells in table.columns[:3]):
            return frame
        numbers = frame.select_dtypes("number").astype(float)
        above = numbers.iloc[:-1]
        sums = above.sum() + (0 if earlier is None else earlier.reindex(above.columns))
        adds_up = ((sums != 0) & np.isclose(sums, numbers.iloc[-1], rtol=1e-3)).any()
        if not adds_up or (len(above) < 2 and earlier is None):
            return frame
        notify(f"The last row of {self.grid.source.name} is skipped: it holds the totals.")
        return self._frame(without_blank_end(table.slice(0, len(table) - 1)), learn)

    def _frame(self, table: pa.Table, learn: bool) -> pd.DataFrame:
        if not self.comments_are_checked:
            self.comments_are_checked = check_comments(table.column(0), self.grid)
        rules = self.rules | self._late_columns(table, learn)
        read = each(lambda at: self._read(table, at, rules[at]), rules, len(table))
        typed = dict(zip(rules, read, strict=True))
        self.na_is_missing |= learn and any(column.has_na for column in read)
        columns = each(lambda at: self._finish(at, typed[at], rules[at]), rules, len(table))
        names = [rule.name for rule in rules.values()]
        for name, column in zip(names, read, strict=True):
            say_unit(column.unit, name, self.grid.source.name)
        return as_frame(columns, names, [column.is_label for column in read])

    def _late_columns(self, table: pa.Table, keep: bool) -> dict[int, Rule]:
        """Keep a nameless column whose first cells come after the head."""
        if self.options.columns is not None or not keep:
            return {}
        name = "Unnamed: {0}" if self.grid.layout.header else "x{1}"
        return {
            at: Rule(name.format(at, at + 1), mark=self.decimal)
            for at, cells in enumerate(table.columns)
            if at not in self.rules and tidied(cells, [""]).null_count < len(cells)
        }

    def _read(self, table: pa.Table, at: int, rule: Rule) -> Typed:
        try:
            return read_column(table.column(at), rule)
        except TwoWayNumberError as error:
            raise self._two_way(at, rule, str(error)) from None

    def _finish(self, at: int, typed: Typed, rule: Rule) -> Column | np.ndarray:
        column = typed.finished(rule, self.na_is_missing)
        declared = at in self.grid.nominal and not (typed.is_label or rule.is_last)
        if declared and not isinstance(column, np.ndarray) and pa.types.is_integer(column.type):
            return column.dictionary_encode()
        return column

    def _two_way(self, at: int, rule: Rule, cell: str) -> KnnframeError:
        line = next(row.line for row in self.grid.rows() if tidy(row.cells[at]) == cell)
        return two_way(f"{self.grid.place} {line}", rule.name, cell)
