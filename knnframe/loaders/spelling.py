"""One cell at a time: its text, and the number that it spells."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from knnframe.loaders.markers import MISSING_NUMBER

#: Blanks, and the invisible characters that exports leave around a value.
PADDING = " \t\r\n\v\f\0\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
#: A number as programs write it. Python's `re` and Arrow's RE2 read this pattern alike.
PLAIN_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"
#: Digits whose mark may be for decimals or for thousands: 1,234 and 1.234.
TWO_WAY = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
MISSING = frozenset(marker.lower() for marker in MISSING_NUMBER)

CURRENCY = r"(?:US|R|A|C|HK)?[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|CNY|RMB|kr|zł|元"
_MEASURE = r"%|[kmμ]?g|[kcmμ]?m|m?[lL]|m?s|min|lbs?|oz|ft|°[CF]?"
_SPELLED = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<currency>{CURRENCY}) ?)?(?P<late_sign>[+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][+-]?[0-9]{1,3})?"
    rf"(?P<last_sign>-?)(?: ?(?:(?P<late_currency>{CURRENCY})|(?P<measure>{_MEASURE})))?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}{lakhs})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other, lakhs in [(".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}
_LOOKALIKES = str.maketrans("−–‒’", "---'")
is_plain = re.compile(PLAIN_NUMBER).fullmatch


class Spelled(NamedTuple):
    """A cell's value under each decimal mark that fits it, and its unit, if any."""

    values: dict[str, float]
    unit: str

    def value(self, mark: str | None) -> float | None:
        """The value, or None where it depends on a decimal mark that is not known."""
        readings = set(self.values.values())
        return readings.pop() if len(readings) == 1 else self.values.get(mark or "")


def tidy(cell: str) -> str:
    """Drop outer spaces, and join accents to their letters so that equal text compares equal."""
    return unicodedata.normalize("NFC", cell.strip(PADDING))


def folded(name: Hashable) -> str:
    """A column's name without regard to letter case and outer spaces."""
    return tidy(str(name)).casefold()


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
        cell = re.sub(rf"^({CURRENCY})? *\((.*)\)$", r"-\1\2", cell)
        cell = re.sub(rf"^({CURRENCY}) *-$", r"\g<1>0", cell)
    if not (parts := _SPELLED.fullmatch(cell)):
        return Spelled({".": float(cell), ",": float(cell)}, "") if is_plain(cell) else None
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
    return bool(is_plain(cell) or spelled(cell))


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
