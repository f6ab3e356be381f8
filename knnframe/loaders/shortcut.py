"""The columns that Arrow may turn into numbers itself, which is far faster than reading text."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.columns import Rule
from knnframe.loaders.frames import magnitude
from knnframe.loaders.head import Head
from knnframe.loaders.markers import MISSING_NUMBER, names_a_label
from knnframe.loaders.spelling import PLAIN_NUMBER

_MOST_CODES = 100
_FEW_LABELS = 4
#: Small enough for NumPy's temporary arrays to stay in the processor's cache.
_PIECE_BYTES = 2**17


@dataclass(frozen=True)
class Shortcut:
    """Columns by position. The default leaves every cell as text."""

    whole: frozenset[int] = frozenset()
    fractional: frozenset[int] = frozenset()
    #: Columns of a few different numbers, which are cheaper to convert as a dictionary.
    repetitive: frozenset[int] = frozenset()
    #: Columns of whole numbers that may turn out to be classes, whose spelling then matters.
    labels: frozenset[int] = frozenset()
    decimal: str = "."
    na_is_missing: bool = False

    @property
    def missing(self) -> list[str]:
        """The cells that Arrow takes for missing numbers."""
        markers = [marker for marker in MISSING_NUMBER if marker != "NA" or self.na_is_missing]
        return [*markers, *(f" {marker}" for marker in markers)]

    def text_types(self, width: int) -> dict[str, pa.DataType]:
        """The types of the columns that stay text."""
        coded, text = pa.dictionary(pa.int32(), pa.large_string()), pa.large_string()
        texts = set(range(width)) - self.whole - self.fractional
        return {str(at): coded if at in self.repetitive else text for at in texts}

    def keeping_zeros(self, data: pa.Buffer) -> Shortcut:
        """Leave possible labels as text if a cell anywhere may be padded with zeros, like `01`."""
        # For a few columns, text is cheaper than the search.
        if len(self.labels) <= _FEW_LABELS or _has_leading_zero(np.frombuffer(data, np.uint8)):
            return replace(self, whole=self.whole - self.labels)
        return self

    def is_faithful(self, table: pa.Table) -> bool:
        """Whether Arrow's own numbers lose nothing that the text of the cells would keep."""
        for at in self.whole | self.fractional:
            column = table.column(at)
            if column.type not in (pa.int64(), pa.float64(), pa.string()):
                return False
            is_blurred = at in self.whole and column.type == pa.float64()
            if is_blurred and (at in self.labels or magnitude(column) >= 2**53):
                return False
        return True


def find_shortcut(
    head: Head, rules: dict[int, Rule], decimal: str, na_is_missing: bool
) -> Shortcut:
    """Pick the columns whose head is plain numbers that cannot be labels."""
    missing = head.where("(?i:" + "|".join(map(re.escape, MISSING_NUMBER)) + ")")
    whole = (head.where("-?(?:0|[1-9][0-9]{0,17})") | missing).all(axis=1)
    plain = (head.where(PLAIN_NUMBER.replace(r"\.", f"[{decimal}]")) | missing).all(axis=1)
    plain &= ~missing.all(axis=1)
    fractional = head.where(f".*[eE{decimal}].*")
    distinct = {at: len(pc.unique(head.column(at))) for at in rules if plain[at]}
    repetitive = {at for at, count in distinct.items() if 2 * count <= head.shape[1]}

    def is_feature(at: int) -> bool:
        rule = rules[at]
        if rule.role != "any":
            return rule.role not in ("label", "text")
        is_few = at in repetitive and (rule.is_last or distinct[at] <= _MOST_CODES)
        return not (is_few and not whole[at]) and not names_a_label(rule.name)

    features = [at for at in distinct if (rules[at].mark or ".") == decimal and is_feature(at)]
    return Shortcut(
        frozenset(at for at in features if whole[at]),
        frozenset(at for at in features if fractional[at].any()),
        frozenset(repetitive),
        frozenset(at for at in repetitive if whole[at] and rules[at].role == "any"),
        decimal,
        na_is_missing or bool(head.where("NA")[features].any()),
    )


def _has_leading_zero(codes: np.ndarray) -> bool:
    def in_piece(start: int) -> bool:
        piece = codes[start : start + _PIECE_BYTES + 2]
        digits = piece - ord("0") < 10
        inside = digits | (piece == ord("."))
        return bool(((piece[1:-1] == ord("0")) & digits[2:] & ~inside[:-2]).any())

    at_start = re.match(b"0[0-9]", codes[:2].tobytes()) is not None
    return at_start or any(map(in_piece, range(0, len(codes), _PIECE_BYTES)))
