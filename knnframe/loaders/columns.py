"""The type of a column of cells: numbers, true and false, text, or values kept as typed."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.markers import ALWAYS_MISSING, MISSING, QUOTED_NA, names_a_label
from knnframe.loaders.numbers import ParsedNumbers, is_number, parse_numbers, spelled
from knnframe.loaders.text import Column, all_match, any_of, is_text, matches, tidied
from knnframe.threads import spans, thread_map

#: What a column is known to be. "any" may be the label, and "feature" is anything but the label.
type Role = Literal["any", "feature", "as typed", "number", "text", "category", "duration"]

_MOST_CLASSES = 1000
_SAMPLE_CELLS = 2 * _MOST_CLASSES
_LABEL_SAMPLE = 50_000
_PROBE_CELLS = 24
_CELLS_A_TASK = 250_000
_MICROSECONDS_A_DAY = 86_400e6
_is_plain = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+\.").fullmatch


@dataclass(frozen=True)
class ColumnPlan:
    """How to read one column. What is None is found from its cells."""

    name: Hashable
    role: Role = "any"
    na_values: list[str] | None = None
    #: Whether `NA` without quotes is missing in text.
    na_is_missing: bool = False
    decimal: str | None = None
    unit: str | None = None
    is_last: bool = False

    @property
    def missing(self) -> list[str]:
        """The cells that are missing whatever the column holds."""
        return list(ALWAYS_MISSING) if self.na_values is None else ["", *self.na_values]

    @property
    def may_be_numbers(self) -> bool:
        """Whether cells that spell numbers are read as numbers."""
        return self.role in ("any", "feature", "number")


class TypedColumn(NamedTuple):
    """A column in its final type; an array of objects if it must be numbers but has words too."""

    values: Column
    is_as_typed: bool = False
    #: Whether `NA` stands among its numbers.
    has_na: bool = False
    numbers: ParsedNumbers | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether it holds integers or floats."""
        return getattr(self.values, "type", None) in (pa.int64(), pa.float64())


def read_columns(
    table: pa.Table, plans: dict[int, ColumnPlan], threads: int | None
) -> dict[int, TypedColumn]:
    """Give a type to the column at each position in `plans`."""

    def read(group: tuple[int, ...]) -> list[TypedColumn]:
        return _read_together([table.column(at) for at in group], [plans[at] for at in group])

    groups = batched(plans, 1 + _CELLS_A_TASK // (len(table) + 1), strict=False)
    return dict(zip(plans, chain.from_iterable(thread_map(read, groups, threads)), strict=True))


def _read_together(columns: list[pa.ChunkedArray], plans: list[ColumnPlan]) -> list[TypedColumn]:
    """Cast short columns of whole numbers, such as pixels, as one. Each cast has a fixed cost."""
    starts = ("".join(cells[:1].to_pylist()) for cells in columns)
    are_numbers = all(plan.may_be_numbers and not plan.na_values for plan in plans)
    if len(columns) > 1 and are_numbers and all(map(str.isdecimal, starts)):
        stacked = pa.chunked_array([chunk for cells in columns for chunk in cells.chunks])
        if (values := _whole_numbers(stacked)) is not None:
            return [TypedColumn(values[rows]) for rows in spans(len(values), len(columns[0]))]
    return list(map(read_column, columns, plans, strict=True))


def read_column(cells: pa.ChunkedArray, plan: ColumnPlan) -> TypedColumn:
    """Give a column of text its type."""
    if plan.role in ("as typed", "category") or _is_named_as_label(cells, plan):
        values = _as_typed(text := tidied(cells, plan.missing))
        if is_text(values.type):
            values = _as_typed(_without_markers(text, cells, plan))
        return TypedColumn(_as_category(values) if plan.role == "category" else values, True)
    if (values := _plain_numbers(cells, plan)) is not None:
        return TypedColumn(values)
    text, has_na = tidied(cells, plan.missing), False
    must_be_numbers = plan.role in ("number", "duration")
    if must_be_numbers or (plan.may_be_numbers and looks_numeric(text)):
        has_na = any_of(pc.equal(text, "NA")) and bool(_spread(text))
        if column := _as_numbers(text, plan, must_be_numbers):
            return column._replace(has_na=has_na)
    text = _without_bare_na(text, cells) if plan.na_is_missing else text
    return TypedColumn(text if plan.role == "text" else _as_booleans(text), has_na=has_na)


def looks_numeric(cells: Column) -> bool:
    """Whether at least half of a spread of the cells are numbers, or all are missing ones."""
    filled = _spread(cells)
    return 2 * sum(map(is_number, filled)) >= len(filled)


def without_na_values(values: Column, plan: ColumnPlan) -> Column:
    """Blank the numbers that `na_values` names, however they are spelled: -200 and -200.0."""
    codes = [number.value(".") for cell in plan.na_values or () if (number := spelled(cell))]
    if not codes or not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values
    found = pc.is_in(values.cast(pa.float64(), safe=False), pa.array(codes))
    return pc.if_else(found, None, values)


def _plain_numbers(cells: Column, plan: ColumnPlan) -> Column | None:
    """Cast numbers that are spelled as programs do and cannot be codes. It is the fast way."""
    # Arrow tries every cell before it gives up a cast, so the first few are looked at.
    first = [cell for cell in cells[:_PROBE_CELLS].to_pylist() if cell is not None]
    if not plan.may_be_numbers or not all(map(_is_plain, first)):
        return None
    mark = plan.decimal or "."
    has_mark = mark in "".join(first)
    values = None if has_mark else _whole_numbers(cells)
    if values is None and (has_mark or any_of(pc.match_substring(cells, mark))):
        values = _fractions(cells, plan)
    return None if values is None else without_na_values(values, plan)


def _fractions(cells: Column, plan: ColumnPlan) -> Column | None:
    """Cast cells to float64, unless their spelling may matter, as that of `1.10` may."""
    some = cells[:_SAMPLE_CELLS]
    values = _cast(_with_decimal_points(cells) if plan.decimal == "," else cells, pa.float64())
    if values is None or (count := len(pc.unique(values[: len(some)]))) == len(some):
        return values
    if plan.role == "any" and 2 * count <= len(some):
        may_be_codes = any_of(matches(pc.unique(cells), r"(?:\+|0[0-9]).*|.*[.,][0-9]+0"))
    else:
        may_be_codes = count < len(pc.unique(some))
    return None if may_be_codes else values


def _cast(cells: Column, kind: pa.DataType) -> Column | None:
    with suppress(pa.ArrowInvalid):
        if len(cells) > 10 * _SAMPLE_CELLS:  # A sample fails sooner.
            cells[:_SAMPLE_CELLS].cast(kind)
        return cells.cast(kind)
    return None


def _whole_numbers(cells: Column) -> Column | None:
    """Cast cells to int64, if each then prints as it was typed: not `007`, nor `0x1F`."""
    if (values := _cast(cells, pa.int64())) is None or values.null_count == len(values):
        return None
    pieces = spans(len(cells), _CELLS_A_TASK)  # Each stays in the processor's cache.
    return values if all(_print_as(values[rows], cells[rows]) for rows in pieces) else None


def _print_as(values: Column, cells: Column) -> bool:
    numbers = np.asarray(values.drop_null())
    negatives = np.count_nonzero(numbers < 0)
    sizes = np.abs(numbers).view(np.uint64) if negatives else numbers
    if (most := sizes.max(initial=0)) >= 10**6:  # From here on, hexadecimal may be no longer.
        return values.cast(cells.type).equals(cells)
    # Any other spelling of a small number is longer, and counting is far faster than printing.
    printed = len(numbers) + negatives
    printed += sum(np.count_nonzero(sizes >= 10**power) for power in range(1, len(str(most))))
    return printed == pc.sum(pc.binary_length(cells), min_count=0).as_py()


def _with_decimal_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Swap commas and points, in the bytes: Arrow's `replace_substring` is far slower."""
    chunks = []
    for chunk in cells.chunks:
        *others, data = chunk.buffers()
        codes = np.frombuffer(data or b"", np.uint8)
        is_mark = (codes == ord(",")) | (codes == ord("."))
        buffers = [*others, pa.py_buffer(codes ^ is_mark * np.uint8(ord(",") ^ ord(".")))]
        chunks.append(pa.Array.from_buffers(cells.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, cells.type)


def _as_numbers(text: Column, plan: ColumnPlan, must_be_numbers: bool) -> TypedColumn | None:
    """Read tidy cells as numbers in any spelling; None if they are words or codes."""
    seen = pc.unique(text[:_SAMPLE_CELLS]).drop_null().to_pylist()
    markers = [cell for cell in seen if cell.lower() in MISSING]
    if (values := _plain_numbers(tidied(text, markers), plan)) is not None:
        return TypedColumn(values)
    encoded = text.cast(pa.large_string()).combine_chunks().dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices
    counts = np.bincount(codes.drop_null(), minlength=len(distinct))
    numbers = parse_numbers(distinct, counts, decimal=plan.decimal, unit=plan.unit)
    if not numbers.is_word.any():
        if must_be_numbers or not _are_codes(distinct, numbers, plan, len(text)):
            values = without_na_values(_number_array(distinct, numbers, plan), plan)
            return TypedColumn(values.take(codes), numbers=numbers)
    elif must_be_numbers:
        mixed = np.append(_with_words(distinct, numbers), np.nan)
        return TypedColumn(mixed[np.asarray(codes.fill_null(-1))], numbers=numbers)
    return None


def _spread(cells: Column) -> list[str]:
    """A few tidy cells from all along a column, without missing numbers."""
    if 2 * cells.null_count > len(cells):
        cells = cells.drop_null()
    picked = (cells[at].as_py() for at in range(0, len(cells), len(cells) // _PROBE_CELLS + 1))
    return [cell for cell in picked if cell is not None and cell.lower() not in MISSING]


def _number_array(distinct: pa.Array, numbers: ParsedNumbers, plan: ColumnPlan) -> pa.Array:
    """Make integers of numbers that are all written without a fraction."""
    values, is_missing = numbers.values, np.isnan(numbers.values)
    if plan.role == "duration":
        ticks = pa.array((values * _MICROSECONDS_A_DAY).round(), mask=is_missing)
        return ticks.cast(pa.int64()).cast(pa.duration("us"))
    floats, present = pa.array(values, mask=is_missing), values[~is_missing]
    if not len(present) or (present != present.round()).any():
        return floats
    cells = pc.if_else(is_missing, None, distinct)
    if not all_match(cells, rf"[^{numbers.decimal or '.'}%eEiI]*"):
        return floats
    if abs(present).max() < 2**53:
        return floats.cast(pa.int64())
    # Floats would blur these, and those that are too long for int64 keep their digits as text.
    exact = _whole_numbers(cells)
    return cells if exact is None else exact


def _with_words(distinct: pa.Array, numbers: ParsedNumbers) -> np.ndarray:
    mixed = numbers.values.astype(object)
    is_whole = np.asarray(matches(distinct, "-?[0-9]{1,18}"))
    mixed[is_whole] = np.asarray(distinct.filter(is_whole).cast(pa.int64())).astype(object)
    mixed[numbers.is_word] = np.asarray(distinct.filter(numbers.is_word), object)
    return mixed


def _are_codes(distinct: pa.Array, numbers: ParsedNumbers, plan: ColumnPlan, n_rows: int) -> bool:
    """Tell codes such as 007, or 1.1 beside 1.10, from measurements such as 0.50 and 1.00."""
    is_present = ~np.isnan(numbers.values)
    if not is_present.any():
        return "NA" in distinct.to_pylist() and not plan.na_is_missing
    cells, values = distinct.filter(is_present), numbers.values[is_present]
    if not all_match(cells, "[+-]?[0-9]+" if numbers.decimal == "," else r"[+-]?[0-9.]+"):
        return False
    if all_match(cells, "[+-]?[0-9]+") and any_of(matches(cells, "[+-]?0[0-9]+")):
        return True
    repeat = len(cells) <= min(n_rows // 2, _MOST_CLASSES)
    fractions = values[values != values.round()]
    if (repeat or len(cells) == n_rows) and len(np.unique(fractions)) < len(fractions):
        return all_match(cells, r"[0-9]+(?:\.[0-9]{1,3})?")
    if plan.role != "any" or not repeat:
        return False
    # These may be classes, which must come back as they were typed.
    decimals = [cell.partition(".")[2] for cell in cells.to_pylist()]
    is_padded = any(len(digits) > 1 and digits.endswith("0") for digits in decimals)
    if plan.is_last:
        return is_padded or any_of(pc.starts_with(cells, "+"))
    return is_padded and len({len(digits) for digits in decimals if digits}) > 1


def _is_named_as_label(cells: Column, plan: ColumnPlan) -> bool:
    if plan.role != "any" or not names_a_label(plan.name):
        return False
    some = cells[:_LABEL_SAMPLE]
    return pc.count_distinct(some).as_py() <= max(len(some) // 2, 10)


def _without_bare_na(text: Column, cells: Column) -> Column:
    if not any_of(is_na := pc.equal(text, "NA")):
        return text
    return pc.if_else(pc.and_(is_na, pc.not_equal(cells, QUOTED_NA)), None, text)


def _without_markers(text: Column, cells: Column, plan: ColumnPlan) -> Column:
    """Classes that are all numbers or truth values have the missing markers of numbers."""
    text = _without_bare_na(text, cells) if plan.na_is_missing else text
    if plan.na_values is not None or not all(map(_is_value, _spread(text))):
        return text
    distinct = pc.unique(text).drop_null()
    is_marker = pc.is_in(pc.ascii_lower(distinct), pa.array(MISSING))
    markers, others = distinct.filter(is_marker).to_pylist(), distinct.filter(pc.invert(is_marker))
    if markers and len(others) and all(map(_is_value, others.to_pylist())):
        return _without_bare_na(tidied(text, set(markers) - {"NA"}), cells)
    return text


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in ("true", "false")


def _as_typed(cells: Column) -> Column:
    """Make cells whole numbers, floats or booleans only if each then prints as it was typed."""
    if cells.null_count == len(cells) or not all_match(cells[:8], r"True|False|-?(?:[0-9].*|inf)"):
        return cells
    if (whole := _whole_numbers(cells)) is not None:
        return whole
    distinct = pc.unique(cells).drop_null().to_pylist()
    if set(distinct) <= {"True", "False"}:
        return pc.equal(cells, "True")
    with suppress(ValueError):
        if all(str(float(cell)) == cell != "nan" for cell in distinct):
            return cells.cast(pa.float64())
    return cells


def _as_category(values: Column) -> Column:
    """Sort the categories, so that the order of the rows leaves no trace."""
    distinct = pc.unique(values).drop_null().sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(values, distinct).combine_chunks(), distinct)


def _as_booleans(cells: Column) -> Column:
    are_truths = (all_match(some, "(?i:true|false)") for some in (cells[:64], cells))
    if cells.null_count == len(cells) or not all(are_truths):
        return cells
    return pc.equal(pc.ascii_lower(cells), "true")
