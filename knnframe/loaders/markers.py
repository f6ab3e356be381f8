"""The spellings of a missing value, and the usual names of a label."""

import re

#: Cells that are missing in any column, the label included.
ALWAYS_MISSING = ("", "?")

#: Cells that are missing in a column of numbers, in any letter case.
MISSING_NUMBER = (
    *ALWAYS_MISSING,
    *("NA", "N/A", "NaN", "null", "<NA>", "\\N", "."),
    *("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
)
MISSING = frozenset(marker.lower() for marker in MISSING_NUMBER)

#: How the parser hands on `"NA"` in quotes, which is a value. Tidying drops the zero-width space.
QUOTED_NA = "NA\u200b"

#: Names, in lower case, that say that a column holds the classes, the surest first.
LABEL_NAMES = (
    re.compile(r"((class|true|target)[ _.]?)?labels?|标签"),
    re.compile(r"class(es|[ _.]?(name|id))?|targets?|klasse|classe|clase|类别|分类"),
    re.compile(r"y|outcome|response|classification"),
)


def names_a_label(name: object) -> bool:
    """Whether a name says that its column holds classes. `y` and the like may be measurements."""
    return any(pattern.fullmatch(str(name).strip().casefold()) for pattern in LABEL_NAMES[:2])
