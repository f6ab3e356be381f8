"""A flag's text as the library's value. Text that is no such value is left for it to refuse."""

import re
from collections.abc import Hashable, Iterable, Sequence

from knnframe.settings import refused

_ITEM = re.compile(r',(?:\s*"((?:[^"]|"")*)"\s*(?=,|\Z)|(\s*\[[^][]*\]\s*(?=,|\Z)|[^,]*))')
_WEIGHT = re.compile(r"(.+?)=([^=,]*)(?:,\s*|\Z)", re.DOTALL)
_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
_LONGEST_RANGE = 10_000


def number(text: str) -> int | float | str:
    """Read a number, and leave a word as it is.

    >>> number("5"), number("0.2"), number("half")
    (5, 0.2, 'half')
    """
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def items(text: str) -> list[str]:
    """Split at commas, except inside double quotes or the brackets of a vector.

    >>> items('a,"b,c",,[1,2]')
    ['a', 'b,c', '', '[1,2]']
    """
    # With a comma in front, every item starts alike, even an empty first one.
    return [inside.replace('""', '"') or bare for inside, bare in _ITEM.findall(f",{text}")]


def trimmed_items(text: str) -> list[str]:
    """Split at commas, and drop the spaces around each item."""
    return [item.strip() for item in items(text)]


def column_names(texts: Iterable[str], columns: Iterable[Hashable]) -> list[str]:
    """Split at commas, except where the comma is part of a column's name.

    >>> column_names(["age,mass, kg"], ["age", "mass, kg"])
    ['age', 'mass, kg']
    """
    with_commas = {str(name).strip().casefold() for name in columns if "," in str(name)}
    longest = max((name.count(",") + 1 for name in with_commas), default=1)
    names = []
    for pieces in map(items, texts):
        while pieces:
            runs = (",".join(pieces[:n]) for n in range(longest, 1, -1))
            fitting = [n for n, run in enumerate(runs) if run.strip().casefold() in with_commas]
            count = longest - fitting[0] if fitting else 1
            names.append(",".join(pieces[:count]))
            pieces = pieces[count:]
    return [name for name in names if name]


def weights(text: str) -> dict[str, int | float | str] | str:
    """Read `name=weight` pairs. A name may hold commas and equals signs.

    >>> weights("<=50K=2, a,b=0.5"), weights("balanced")
    ({'<=50K': 2, 'a,b': 0.5}, 'balanced')
    """
    pairs = list(_WEIGHT.finditer(text))
    if not pairs or pairs[-1].end() < len(text):
        return text
    return {pair[1]: number(pair[2]) for pair in pairs}


def candidates(name: str, text: str) -> Sequence[int | float | str]:
    """Read the values that `tune` is to compare.

    >>> candidates("k", "1-3,9,half")
    [1, 2, 3, 9, 'half']
    """
    found: list[int | float | str] = []
    for item in trimmed_items(text):
        if ends := _RANGE.fullmatch(item):
            span = range(int(ends[1]), int(ends[2]) + 1)
            if not 0 < len(span) <= _LONGEST_RANGE:
                raise refused(name, item, f"a rising range of up to {_LONGEST_RANGE:,} values")
            found += span
        else:
            found.append(number(item))
    return list(dict.fromkeys(found))
