"""What a column's name says about it."""

import re
from collections.abc import Hashable
from functools import lru_cache

DATES = "dates or times"

_ID_WORDS = {"id", "ids", "uuid", "guid", "identifier"}
_ID_NAMES = re.compile(
    r"(row|sample( code)?|serial|record|case|s|sr|sl) ?(names?|number|num|no)|sku|.*(编号|序号)"
    r"|(user|customer|client|patient|row|item|product|order|passenger|sample|record|account|invoice"
    r"|employee|student|member|transaction) ?(id|key|no|nr|number)"
)
# These name an id only where no value repeats: an "index" may well be a measurement.
_COUNTER_NAMES = re.compile(r"unnamed \d+( \d+)?|index|idx|row|no|nr|key|serial|level 0|")
_SAVED_INDEX = re.compile(r"unnamed 0( \d+)?")
_DATE_NAMES = re.compile(r"(.* )?((created|updated|modified) at|(?<!\bto )date|datetime|timestamp)")


@lru_cache(maxsize=1, typed=True)
def _words(name: Hashable) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def names_an_id(name: Hashable) -> bool:
    """Whether a column's name says that it identifies rows.

    >>> [names_an_id(name) for name in ("PassengerId", "row.names", "citric acid", "GRID")]
    [True, True, False, False]
    """
    words = _words(name).split(" ")
    return bool(_ID_WORDS & {words[0], words[-1]} or _ID_NAMES.fullmatch(_words(name)))


def may_name_an_id(name: Hashable) -> bool:
    return names_an_id(name) or bool(_COUNTER_NAMES.fullmatch(_words(name)))


def names_a_saved_index(name: Hashable) -> bool:
    """Whether pandas wrote it as an index, which starts again where tables were joined."""
    return bool(_SAVED_INDEX.fullmatch(_words(name)))


def names_a_date(name: Hashable) -> bool:
    return bool(_DATE_NAMES.fullmatch(_words(name)))
