"""Columns of text as columns of numbers."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import KnnframeError, notify, option, quoted
from knnframe.loaders.spelling import (
    CURRENCY,
    MISSING,
    PLAIN_NUMBER,
    TWO_WAY,
    Spelled,
    is_number,
    is_plain,
    spelled,
)
from knnframe.loaders.text import Column, all_match, matches, nulled

WHOLE_NUMBER = r"[+-]?[0-9]{1,300}"
LACKS_UNIT = " without "
_PROBE_CELLS = 24
_MARKERS = pa.array(sorted(MISSING))


class TwoWayNumberError(Exception):
    """A cell such as `1,234`, in a file that does not show which mark it uses for decimals."""


@dataclass(frozen=True)
class Numbers:
    """A column's numbers; an array of objects, if words stand among them."""

    values: Column | np.ndarray
    #: Whether each was written as programs write numbers, so that its text says the same.
    plain: bool = True
    unit: str = ""


def spread(cells: Column) -> list[str]:
    """A few cells from all along a column, without missing numbers."""
    step = len(cells) // _PROBE_CELLS + 1
    if 2 * cells.null_count > len(cells):
        return spread(cells.drop_null())
    picked = (cells[at].as_py() for at in range(0, len(cells), step))
    return [cell for cell in picked if cell is not None and cell.lower() not in MISSING]


def looks_numeric(cells: Column) -> bool:
    """Whether at least half of a spread of the cells are numbers, or all are missing ones."""
    filled = spread(cells)
    return 2 * sum(map(is_number, filled)) >= len(filled)


def say_unit(unit: str, name: Hashable, source: str) -> None:
    """Give notice that a column's unit is dropped."""
    if unit:
        how = "fractions: 12% is 0.12" if unit == "%" else f"numbers, without its {quoted(unit)}"
        notify(f"{source}: column {quoted(name)} is read as {how}.")


def two_way(place: str, name: Hashable, cell: str) -> KnnframeError:
    """Make the refusal for a cell such as `1,234`."""
    return KnnframeError(
        f"{place}, column {quoted(name)}: the mark in {quoted(cell)} may be for decimals or for "
        "thousands, and the file's first rows do not show which. "
        f"Name the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}."
    )


def read_numbers(cells: Column, mark: str | None, commas_group: bool = False) -> Numbers:
    """Read tidy cells. `mark` is the decimal mark for those that could have either."""
    pattern = PLAIN_NUMBER.replace(r"\.", ",") if mark == "," else PLAIN_NUMBER
    if not all_match(cells, pattern):
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        cells = nulled(cells, np.asarray(pc.is_in(pc.ascii_lower(cells), _MARKERS)))
        if not pc.all(simple := matches(cells, pattern), min_count=0).as_py():
            return _read_spelled(cells, simple, mark, commas_group)
    if mark == ",":
        pointed = pc.replace_substring(cells, ",", ".")
        return Numbers(_cast(pointed), plain=pointed.equals(cells))
    return Numbers(_cast(cells))


def _cast(cells: Column) -> Column:
    """Cast plain numbers. Whole ones that are too long for int64 keep their digits as text."""
    are_whole = all_match(cells[:8], WHOLE_NUMBER) and all_match(cells, WHOLE_NUMBER)
    if not are_whole or cells.null_count == len(cells):
        return cells.cast(pa.float64())
    try:
        return pc.ascii_ltrim(cells, "+").cast(pa.int64())
    except pa.ArrowInvalid:
        return cells


def _read_spelled(cells: Column, simple: Column, mark: str | None, commas_group: bool) -> Numbers:
    """Read the cells that are not `simple` one by one, each distinct spelling once."""
    odd = pc.unique(cells.filter(pc.invert(simple)))
    readings = {cell: spelled(cell) for cell in odd.to_pylist()}
    numbers = {cell: reading for cell, reading in readings.items() if reading}
    others = nulled(cells, ~np.asarray(simple.fill_null(False)))
    easy = pc.replace_substring(others, ",", ".").cast(pa.float64())
    unit = _usual_unit(numbers, pc.sum(pc.not_equal(easy, 0)).as_py() or 0, cells)
    if mark is None:
        _check_one_way(numbers, cells, commas_group)
    values = [_value(reading, unit, mark) for reading in readings.values()]
    hard = pa.array(values, pa.float64()).take(pc.index_in(cells, odd))
    if unit and not _is_currency(unit):
        easy = pc.if_else(pc.equal(easy, 0), easy, None)
    merged = pc.coalesce(easy, hard)
    plain = mark != "," and hard.null_count == len(hard)
    if merged.null_count > cells.null_count:
        return Numbers(_with_words(merged, cells, unit), plain, unit)
    fractions = re.compile(rf"[{mark or '.,'}%eE]").search
    if not any(map(fractions, numbers)) and _are_whole(merged):
        merged = merged.cast(pa.int64())
    return Numbers(merged, plain, unit)


def _usual_unit(numbers: dict[str, Spelled], bare: int, cells: Column) -> str:
    """The unit that most of the cells carry. A cell with another one is a stray word."""
    if not any(number.unit for number in numbers.values()):
        return ""
    counts = Counter({"": bare})
    for entry in pc.value_counts(cells).to_pylist():
        if number := numbers.get(entry["values"]):
            counts[number.unit] += entry["counts"]
    units = [unit for unit in counts if unit]
    # A price means the same with or without its currency; 12 and 12% do not.
    return units[0] if len(units) == 1 and _is_currency(units[0]) else counts.most_common(1)[0][0]


def _value(number: Spelled | None, unit: str, mark: str | None) -> float | None:
    if number and (number.unit == unit or (not number.unit and _is_currency(unit))):
        return number.value(mark or ".")
    return None


def _is_currency(unit: str) -> bool:
    return bool(unit) and re.fullmatch(CURRENCY, unit) is not None


def _check_one_way(numbers: dict[str, Spelled], cells: Column, commas_group: bool) -> None:
    doubtful = [cell for cell, number in numbers.items() if number.value(None) is None]
    if any(list(number.values) == [","] for number in numbers.values()):
        doubtful += cells.filter(matches(cells, TWO_WAY))[:1].to_pylist()
    else:
        doubtful = [cell for cell in doubtful if "," in cell and not commas_group]
    if doubtful:
        raise TwoWayNumberError(doubtful[0])


def _are_whole(values: Column) -> bool:
    small = pc.less(pc.abs(values), 2.0**53)
    return pc.all(pc.and_(small, pc.equal(pc.floor(values), values))).as_py()


def _with_words(values: Column, cells: Column, unit: str) -> np.ndarray:
    mixed = values.to_numpy(zero_copy_only=False).astype(object)
    whole = pc.and_kleene(values.is_valid(), matches(cells, WHOLE_NUMBER))
    mixed[whole.to_numpy(zero_copy_only=False)] = np.array(
        list(map(int, cells.filter(whole).to_pylist())), object
    )
    is_word = pc.and_(values.is_null(), cells.is_valid())
    # A bare 12 among percentages must not pass for a number further on.
    words = [
        f"{word}{LACKS_UNIT}{unit}" if is_plain(word) else word
        for word in cells.filter(is_word).to_pylist()
    ]
    mixed[is_word.to_numpy(zero_copy_only=False)] = words
    return mixed
