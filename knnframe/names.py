"""Names for columns that we add beside the user's own."""

from collections.abc import Container, Iterable


def unused_name(name: str, taken: Container[object]) -> str:
    """Add underscores to a name until it is free.

    >>> unused_name("place", ["place", "place_"])
    'place__'
    """
    while name in taken:
        name += "_"
    return name


def distinct_names(names: Iterable[object]) -> list[str]:
    """Names as text, where `1` and `"1"` must still differ.

    >>> distinct_names([1, "1", "a"])
    ['1', '1_', 'a']
    """
    taken: dict[str, None] = {}
    for name in names:
        taken[unused_name(str(name), taken)] = None
    return list(taken)
