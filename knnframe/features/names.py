"""What a column's name says about it."""

import re
from collections.abc import Hashable
from functools import lru_cache

import pandas as pd

DATES = "dates or times"

_ID_WORDS = {"id", "ids", "uuid", "guid", "identifier"}
_ID_NAMES = re.compile(
    r"(row|sample( code)?|serial|record|case|s|sr|sl) ?(names?|number|num|no)|sku|.*(编号|序号)"
    r"|(user|customer|client|patient|row|item|product|order|passenger|sample|record|account|invoice"
    r"|employee|student|member|transaction) ?(id|key|no|nr|number)"
)
# These name an id only where no value repeats: an "index" may well be a measurement.
_COUNTER_NAMES = re.compile(r"unnamed \d+( \d+)?|index|idx|row|no|nr|key|serial|level 0|")
# These name an id where they have many values: a "customer" may be yes or no.
_PEOPLE = {"patient", "participant", "respondent", "customer", "client", "user", "mrn"}
_FEWEST_PEOPLE = 10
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


def is_id_by_name(cells: pd.Series) -> bool:
    """Whether a column's name, with what it holds, says that it identifies rows or people."""
    if not may_name_people(cells.name):
        return names_an_id(cells.name) and cells.dtype.kind != "b"
    distinct = cells.dropna().astype(str).unique()
    # A numbered "subject" is a person, and one in words a topic.
    is_number = pd.Series(distinct).str.fullmatch(r"\d+(\.0)?").all()
    is_text = cells.dtype.kind == "O" and _words(cells.name) != "subject"
    return len(distinct) >= _FEWEST_PEOPLE and bool(is_number or is_text)


def may_name_people(name: Hashable) -> bool:
    return _words(name) in {*_PEOPLE, "subject"}


def may_name_an_id(name: Hashable) -> bool:
    return names_an_id(name) or bool(_COUNTER_NAMES.fullmatch(_words(name)))


def names_a_saved_index(name: Hashable) -> bool:
    """Whether pandas wrote it as an index, which starts again where tables were joined."""
    return bool(_SAVED_INDEX.fullmatch(_words(name)))


def names_a_date(name: Hashable) -> bool:
    return bool(_DATE_NAMES.fullmatch(_words(name)))
