"""A column's cells as numbers: the one grammar, for files and frames alike."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.spelling import (
    CURRENCY,
    MISSING,
    PLAIN_NUMBER,
    TWO_WAY,
    Spelled,
    decimal_mark,
    spelled,
)
from knnframe.loaders.text import matches, tidied

_is_currency = re.compile(CURRENCY).fullmatch
_EVIDENCE_CELLS = 20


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
    is_missing = np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)))
    is_plain = np.asarray(matches(text, PLAIN_NUMBER))
    if decimal == "," or (decimal is None and not (is_plain | is_missing).all()):
        is_plain = is_plain & ~np.asarray(matches(text, TWO_WAY))
    values = np.full(len(text), np.nan)
    values[is_plain] = text.filter(is_plain).cast(pa.float64())

    others = np.flatnonzero(~is_plain & ~is_missing)
    spellings = dict(zip(others.tolist(), text.take(others).to_pylist(), strict=True))
    numbers = {at: number for at, cell in spellings.items() if (number := spelled(cell))}
    if decimal is None and numbers:
        pointed = text.filter(is_plain & np.asarray(pc.match_substring(text, ".")))
        evidence = [*pointed[:_EVIDENCE_CELLS].to_pylist(), *map(spellings.__getitem__, numbers)]
        decimal = decimal_mark(evidence)

    units = {number.unit for number in numbers.values()}
    if unit is None:
        counts = np.ones(len(text), int) if counts is None else np.asarray(counts)
        unit = _usual_unit(numbers, counts, bare=counts[is_plain & (values != 0)].sum())
        # A price means the same with or without its currency; 12 and 12% do not.
        units = {unit, ""} if _is_currency(unit) else {unit}
    elif unit:
        units = {unit, ""}
    else:
        units = {found for found in units if found in ("", "%") or _is_currency(found)} | {""}
    if "" not in units:
        values[values != 0] = np.nan
    for at, number in numbers.items():
        if number.unit in units:
            values[at] = number.value(decimal or ".")
    doubtful = (spellings[at] for at, number in numbers.items() if number.value(decimal) is None)
    ambiguous = next((cell for cell in doubtful if "," in cell), None)
    return ParsedNumbers(values, np.isnan(values) & ~is_missing, unit, decimal, ambiguous)


def _usual_unit(numbers: dict[int, Spelled], counts: np.ndarray, bare: int) -> str:
    """The only currency, or else the unit that most of the cells carry."""
    totals = Counter({"": bare})
    for at, number in numbers.items():
        totals[number.unit] += counts[at]
    units = [unit for unit in totals if unit]
    return units[0] if len(units) == 1 and _is_currency(units[0]) else totals.most_common(1)[0][0]
