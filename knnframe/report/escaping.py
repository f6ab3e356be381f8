"""Keep users' text from becoming a formula or markup.

Each rule is a regular expression that both Python and Arrow understand, so the same rules serve one
sentence and a column of millions.
"""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from knnframe.errors import printable

_MAYBE_UNPRINTABLE = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def visible(text: str) -> str:
    """Spell out control characters, but for the line breaks that a page can show."""
    return "\n".join(map(printable, re.split(r"\r\n|\r|\n", text)))


def _are_numbers(cells: pa.Array) -> bool:
    """Numbers need no escape, and are parsed several times as quickly as they are matched."""
    try:
        numbers = cells.filter(pc.not_equal(cells, "")).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return pc.is_finite(numbers).false_count == 0


class Escape(NamedTuple):
    """Text that matches `suspect` goes through the rules, in order."""

    suspect: str
    rules: tuple[tuple[str, str], ...]
    spells_controls: bool = False

    def text(self, text: str) -> str:
        """Escape one text."""
        text = visible(text) if self.spells_controls else text
        if re.search(self.suspect, text, re.ASCII):
            for pattern, replacement in self.rules:
                text = re.sub(pattern, replacement, text, flags=re.ASCII)
        return text

    def column(self, cells: pa.Array) -> pa.Array:
        """Escape an array of texts."""
        # The first few spare a column of words the attempt, which is slow where it fails.
        if _are_numbers(cells[:64]) and _are_numbers(cells):
            return cells
        if self.spells_controls and pc.match_substring_regex(cells, _MAYBE_UNPRINTABLE).true_count:
            cells = pa.array([each and visible(each) for each in cells.to_pylist()], cells.type)
        is_suspect = pc.match_substring_regex(cells, self.suspect).fill_null(False)
        if not is_suspect.true_count:
            return cells
        suspects = cells.filter(is_suspect)
        for pattern, replacement in self.rules:
            suspects = pc.replace_substring_regex(suspects, pattern, replacement)
        return pc.replace_with_mask(cells, is_suspect, suspects)


_FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r]"
_SIGNED_NUMBER = r" *[+\-](?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][+\-]?\d+)?%?)?"
_STRUCTURE = r'[",;\t\r\n]'

#: A leading apostrophe makes a spreadsheet show a formula as text. A bare sign is no formula.
CSV = Escape(
    rf"^(?:{_FORMULA})|{_STRUCTURE}",
    (
        (rf"(?s)^((?:{_FORMULA}).*)", r"'\1"),
        (rf"^'({_SIGNED_NUMBER})$", r"\1"),
        ('"', '""'),
        (rf"(?s)^(.*{_STRUCTURE}.*)", r'"\1"'),
    ),
)

_MARKS = r"\\`*\[\]|~$@"

#: Marks that mean nothing where they stand, as in `bill_length` and `<=50K`, stay readable.
MARKDOWN = Escape(
    rf"[{_MARKS}<&\n]|\b_|_\b|__|://|www\.|^ | $",
    (
        (rf"([{_MARKS}_])", r"\\\1"),
        (r"([0-9A-Za-z])\\_([0-9A-Za-z])", r"\1_\2"),
        (r"&([#A-Za-z])", r"&amp;\1"),
        (r"<([A-Za-z/!?])", r"&lt;\1"),
        (r"://", r"\\://"),
        (r"www\.", r"www\\."),
        (r"\n", "<br>"),
        (r"^ | $", "&#32;"),
    ),
    spells_controls=True,
)
