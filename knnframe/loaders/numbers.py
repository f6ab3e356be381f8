"""Text as numbers, however people spell them: the one grammar, for files and frames alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.markers import MISSING
from knnframe.loaders.text import matches, tidied

#: A number as programs write it. Python's `re` and Arrow's RE2 read this pattern alike.
_PLAIN_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"
#: Digits whose mark may be for decimals or for thousands: 1,234 and 1.234.
TWO_WAY = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_CURRENCY = r"(?:US|R|A|C|HK)?[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|CNY|RMB|kr|zł|元"
_MEASURE = r"%|[kmμ]?g|[kcmμ]?m|m?[lL]|m?s|min|lbs?|oz|ft|°[CF]?"
_SPELLED = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<currency>{_CURRENCY}) ?)?(?P<late_sign>[+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][+-]?[0-9]{1,3})?"
    rf"(?P<last_sign>-?)(?: ?(?:(?P<late_currency>{_CURRENCY})|(?P<measure>{_MEASURE})))?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}{lakhs})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other, lakhs in [(".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}
_LOOKALIKES = str.maketrans("−–‒’", "---'")
_EVIDENCE_CELLS = 20
_is_plain = re.compile(_PLAIN_NUMBER).fullmatch
_is_currency = re.compile(_CURRENCY).fullmatch


class Spelled(NamedTuple):
    """A cell's value under each decimal mark that fits it, and its unit, if any."""

    values: dict[str, float]
    unit: str

    def value(self, mark: str | None) -> float | None:
        """The value, or None where it depends on a decimal mark that is not known."""
        readings = set(self.values.values())
        return readings.pop() if len(readings) == 1 else self.values.get(mark or "")


def spelled(cell: str) -> Spelled | None:
    """Read a number as people write it.

    >>> spelled("($1,200.50)").value(None), spelled("12,5 %").value(None)
    (-1200.5, 0.125)
    >>> spelled("1,200").values
    {'.': 1200.0, ',': 1.2}
    """
    if not cell.isascii():
        if any(unicodedata.category(character) == "No" for character in cell):
            return None  # Normalising would turn 10² into 102.
        cell = unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES)
    if cell.endswith((")", "-")):
        # Accountants write ($3.00) or $(3.00) for a loss, and $- for nothing.
        cell = re.sub(rf"^({_CURRENCY})? *\((.*)\)$", r"-\1\2", cell)
        cell = re.sub(rf"^({_CURRENCY}) *-$", r"\g<1>0", cell)
    if not (parts := _SPELLED.fullmatch(cell)):
        return Spelled({".": float(cell), ",": float(cell)}, "") if _is_plain(cell) else None
    sign, digits = parts["sign"] + parts["late_sign"] + parts["last_sign"], parts["digits"]
    unit = parts["measure"] or parts["currency"] or parts["late_currency"] or ""
    exponent = int((parts["exponent"] or "e0")[1:]) - 2 * (unit == "%")
    values = {
        mark: float(f"{sign}{re.sub(f'[^0-9{mark}]', '', digits).replace(',', '.')}e{exponent}")
        for mark, pattern in _DIGITS.items()
        if len(sign) < 2 and pattern.fullmatch(digits)
    }
    return Spelled(values, unit) if values else None


@lru_cache(maxsize=4096)
def is_number(cell: str) -> bool:
    """Whether a tidy cell is a number in any spelling."""
    return bool(_is_plain(cell) or spelled(cell))


def is_word(cell: str) -> bool:
    """Whether a tidy cell is neither a number nor a missing one."""
    return not is_number(cell) and cell.lower() not in MISSING


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of a column of numbers, if its cells leave only one possible.

    >>> decimal_mark(["1.234", "2,5"]), decimal_mark(["1.234", "7"])
    (',', None)
    """
    readings = [spelled(cell) for cell in set(cells) if cell.lower() not in MISSING]
    numbers = [reading for reading in readings if reading]
    marks = [mark for number in numbers if len(number.values) == 1 for mark in number.values]
    if not marks or 2 * len(numbers) < len(readings):
        return None
    return max(".,", key=marks.count)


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
    text = tidied(pa.array(cells, pa.large_string()).fill_null(""))
    is_missing = np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)))
    is_plain = np.asarray(matches(text, _PLAIN_NUMBER))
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
