"""Columns of text as columns of numbers."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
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
    decimal_mark,
    is_number,
    is_plain,
    spelled,
)
from knnframe.loaders.text import Column, all_match, matches, nulled, tidied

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


@dataclass(frozen=True)
class ParsedNumbers:
    """Cells of text as numbers."""

    #: A float for each cell; NaN where it is missing or a word.
    values: np.ndarray
    #: The cells that are neither a number nor a marker of a missing one.
    is_word: np.ndarray
    #: The currency or unit that the numbers share, or "". With "%", 12% has become 0.12.
    unit: str = ""
    #: The decimal mark that was given or that the cells show.
    decimal: str | None = None
    #: A cell such as `1,234` whose comma was taken for thousands, though no cell shows it.
    ambiguous: str | None = None


def parse_numbers(
    cells: Sequence[str] | pa.Array,
    counts: np.ndarray | None = None,
    *,
    decimal: str | None = None,
    unit: str | None = None,
) -> ParsedNumbers:
    """Read a column's distinct cells as numbers, however people spell them.

    `counts` says how often each occurs, so that the usual unit wins; a cell with another unit is a
    word. Give the `decimal` and `unit` that training rows had, and no cell depends on the others.

    >>> parsed = parse_numbers(["$1,200.50", "($3)", "n/a", "free"])
    >>> parsed.values.tolist(), parsed.is_word.tolist(), parsed.unit
    ([1200.5, -3.0, nan, nan], [False, False, False, True], '$')
    """
    text = tidied(pa.array(cells, pa.large_string()).fill_null(""), ())
    counts = np.ones(len(text), np.int64) if counts is None else np.asarray(counts)
    is_missing = np.asarray(pc.is_in(pc.ascii_lower(text), _MARKERS))
    is_plain = np.asarray(matches(text, PLAIN_NUMBER)) & ~np.asarray(matches(text, TWO_WAY))
    values = np.full(len(text), np.nan)
    values[is_plain] = text.filter(is_plain).cast(pa.float64())
    others = np.flatnonzero(~is_plain & ~is_missing).tolist()
    readings = zip(
        others, map(spelled, text.take(pa.array(others, pa.int64())).to_pylist()), strict=True
    )
    numbers = {at: number for at, number in readings if number}
    if decimal is None and numbers:
        pointed = text.filter(is_plain & np.asarray(pc.match_substring(text, ".")))[:20]
        decimal = decimal_mark([*pointed.to_pylist(), *(text[at].as_py() for at in numbers)])
    if unit is None:
        unit = _shared_unit(numbers, counts, bare=counts[is_plain & (values != 0)].sum())
    if unit and not _is_currency(unit):
        values[values != 0] = np.nan
    values[list(numbers)] = np.array([_value(n, unit, decimal) for n in numbers.values()], float)
    doubtful = (text[at].as_py() for at, number in numbers.items() if number.value(decimal) is None)
    ambiguous = next((cell for cell in doubtful if "," in cell), None)
    return ParsedNumbers(values, np.isnan(values) & ~is_missing, unit, decimal, ambiguous)


def _shared_unit(numbers: dict[int, Spelled], counts: np.ndarray, bare: int) -> str:
    """The unit that most of the cells carry."""
    totals = Counter({"": bare})
    for at, number in numbers.items():
        totals[number.unit] += counts[at]
    units = [unit for unit in totals if unit]
    # A price means the same with or without its currency; 12 and 12% do not.
    return units[0] if len(units) == 1 and _is_currency(units[0]) else totals.most_common(1)[0][0]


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
