"""A sheet of an Excel or OpenDocument workbook as a table of cells."""

from datetime import timedelta
from statistics import mode
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from knnframe.errors import KnnframeError, counted, listed, option, quoted
from knnframe.loaders.frames import find_name
from knnframe.loaders.grid import Grid, GridRows, Record, positions
from knnframe.loaders.layout import Hints, find_layout
from knnframe.loaders.numbers import decimal_mark, is_number
from knnframe.loaders.options import Options
from knnframe.loaders.source import Source, empty
from knnframe.loaders.text import tidy

_EVIDENCE_ROWS = 100


class Sheet(Grid):
    """One sheet. Its cells become text, so that they follow the same rules as a CSV file's."""

    def __init__(self, source: Source, options: Options, hints: Hints) -> None:
        super().__init__(source.name)
        try:
            # Given an open file, calamine tells the format by content and not by extension.
            with source.open() as file:
                book = CalamineWorkbook.from_filelike(file)
            sheet = self._pick(book) if options.sheet is None else self._named(book, options.sheet)
            self.kind, values = f"sheet {quoted(sheet)}", _values(book, sheet)
        except CalamineError as error:
            raise KnnframeError(
                f"{self.name} cannot be read as a workbook ({error}). Unpack a zip archive, "
                "remove a password, or copy the table alone into a new workbook."
            ) from error
        self.decimal = options.decimal or _mark_in_text(values[:_EVIDENCE_ROWS])
        texts = ([_as_text(value, self.decimal or ".") for value in row] for row in values)
        records = self._without_margin([Record(*row) for row in enumerate(texts, 1)])
        self.layout = find_layout(records, hints, self)
        columns = list(zip(*(record.cells for record in records), strict=True))
        table, lines = pa.table(columns, positions(len(columns))), pd.RangeIndex(len(records)) + 1
        self.head = self.layout.data(GridRows(table, lines)[self.layout.start - 1 :], self.place)
        rows = [values[line - 1] for line in self.head.lines[:_EVIDENCE_ROWS]]
        for at, column in enumerate(zip(*rows, strict=True)):
            if {type(value) for value in column} - {str, CellError} == {timedelta}:
                self.declared[at] = "duration"

    def _without_margin(self, records: list[Record]) -> list[Record]:
        """Drop side notes: cells beyond an empty column, in few rows and not in the first."""
        extents = [extent for record in records if (extent := record.extent)]
        end = mode(extents or [0])
        noted = [record for record in records if record.extent > end]
        if not noted or 2 * len(noted) > len(extents) or any(row.cells[end] for row in noted):
            return records
        first = max(records[:_EVIDENCE_ROWS], key=lambda row: sum(map(bool, row.cells[:end])))
        if first.extent > end:
            return records
        self.say(
            f"{self.name}: the cells to the right of the table, from row {noted[0].line}, "
            f"are skipped in {counted(len(noted), 'row')}."
        )
        return [Record(line, cells[:end]) for line, cells, _ in records]

    def _named(self, book: CalamineWorkbook, wanted: str | int) -> str:
        names = dict(enumerate(book.sheet_names))
        at = find_name(wanted, names) if isinstance(wanted, str) else None
        if at is None and str(wanted).isdecimal():
            at = int(wanted)
        if at is None or at >= len(names):
            known = listed(book.sheet_names)
            raise KnnframeError(
                f"{self.name} has no sheet {quoted(wanted)}. Its sheets are {known}."
            )
        return names[at]

    def _pick(self, book: CalamineWorkbook) -> str:
        """Take the first visible sheet that holds a table, passing over notes."""
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if len(names) == 1:
            return names[0]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items() if sheet.height}
        if not sizes:
            raise empty(self.name)
        tables = [name for name in sizes if not _is_notes(sheets[name], max(sizes.values()))]
        first = tables[0] if tables else max(sizes, key=sizes.__getitem__)
        if others := [name for name in sizes if name != first and sheets[name].width > 1]:
            self.say(
                f"{self.name}: sheet {quoted(first)} is read, and not {listed(others)}. "
                f"Choose another with {option('sheet')}."
            )
        return first


def _values(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Read a sheet from A1. A cell that is merged down a column gives its value to each row."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    values: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in merged:
        for row in values[top + 1 : bottom + 1] if left == right else ():
            if left < len(row) and any(value != "" for value in row):
                row[left] = values[top][left]
    return values


def _is_notes(sheet: Any, largest: int) -> bool:
    """Whether a sheet is small beside the largest, and narrow or mostly without numbers."""
    if sheet.width > 1 and 2 * sheet.height * sheet.width > largest:
        return False
    top = sheet.to_python(nrows=_EVIDENCE_ROWS)
    is_wordy = 2 * sum(any(is_number(str(value)) for value in row) for row in top) < len(top)
    return sheet.width == 1 or (is_wordy and (sheet.height > 1 or sheet.width < 3))


def _mark_in_text(rows: list[list[Any]]) -> str | None:
    """The decimal mark of the numbers that are stored as text."""
    columns = zip(*rows, strict=True)
    marks = {decimal_mark(tidy(v) for v in column if isinstance(v, str)) for column in columns}
    return "," if marks - {None} == {","} else None


def _as_text(value: Any, mark: str) -> str:
    if type(value) is CellError:
        return ""
    if type(value) is timedelta:
        value /= timedelta(days=1)
    if type(value) is not float:
        return str(value)
    is_whole = value.is_integer() and abs(value) < 2**63
    return str(int(value)) if is_whole else repr(value).replace(".", mark)
