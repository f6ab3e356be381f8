"""Every flag, defined once. A command lists the ones that it takes."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any

from knnframe.cli import values
from knnframe.errors import listed
from knnframe.settings import (
    CHOICES,
    COLUMN_LISTS,
    DEFAULT_FOLDS,
    FORMATS,
    Settings,
    is_count,
    refused,
)

TUNABLE = ("k", "scale", "metric", "weights")


@dataclass(frozen=True)
class Flag:
    """A flag without a `metavar` is a switch. `read` turns the typed text into a checked value."""

    name: str
    metavar: str | None
    help: str
    read: Callable[[Any], Any] = lambda typed: typed
    default: object = None  # the library's own, for the help
    is_repeatable: bool = False
    has_opposite: bool = False
    is_required: bool = False
    shapes_report: bool = True

    @property
    def spelling(self) -> str:
        return f"--{self.name.replace('_', '-')}"


def _checked(
    name: str, wanted: str, is_valid: Callable[[Any], bool], read: Callable[[str], Any]
) -> Callable[[str], Any]:
    def check(text: str) -> Any:
        if not is_valid(value := read(text)):
            raise refused(name, text, wanted)
        return value

    return check


def _number(name: str, wanted: str, is_valid: Callable[[Any], bool]) -> Callable[[str], Any]:
    return _checked(name, wanted, is_valid, values.number)


def _setting(name: str, meaning: str, default: Any) -> Flag:
    if name in COLUMN_LISTS:
        # These are split later, since a comma may belong to a column's name.
        return Flag(name, "A,B", meaning, is_repeatable=True)
    if name in ("id", "group", "time", "positive"):
        return Flag(name, "CLASS" if name == "positive" else "COLUMN", meaning)
    if name in CHOICES:
        meaning = f"{meaning[:-1]}: {', '.join(CHOICES[name])}."
    if name.endswith("_weights"):
        is_class = name == "class_weights"
        wanted = "name=weight pairs, such as a=2,b=0.5" + ", or balanced" * is_class
        read = _checked(name, wanted, lambda value: _is_weights(value, is_class), values.weights)
        return Flag(name, "A=2,B=0.5", meaning, lambda text: _as_setting(name, read(text)))
    metavar = "NAME" if name in CHOICES else "NUMBER"
    return Flag(
        name, metavar, meaning, lambda text: _as_setting(name, values.number(text)), default
    )


def _is_weights(value: Any, may_be_balanced: bool) -> bool:
    return isinstance(value, dict) or (may_be_balanced and value == "balanced")


def _as_setting(name: str, value: Any) -> Any:
    return getattr(Settings.of({name: value}), name)


def _with_candidates(flag: Flag) -> Flag:
    def read(text: str) -> Any:
        found = [_as_setting(flag.name, each) for each in values.candidates(flag.name, text)]
        return found if len(found) > 1 else found[0]

    several = "Several, such as 1,3,5 or 1-15," if flag.name == "k" else "Several, with commas,"
    return replace(flag, metavar="LIST", help=f"{flag.help} {several} are compared.", read=read)


def _is_test_size(value: Any) -> bool:
    return is_count(value) or (isinstance(value, float) and 0 < value < 1)


LABEL = Flag("label", "COLUMN", "The column that holds the classes; guessed if not given.")
SETTINGS = [
    _setting(each.name, each.metadata["help"], each.default)
    for each in fields(Settings)
    if each.name != "keep"  # only a stored model has a use for it
]
SETTINGS.append(Flag("no_group", None, "Split row by row, whatever ids and rows repeat."))
TUNING = [_with_candidates(flag) if flag.name in TUNABLE else flag for flag in SETTINGS]
QUERIES = [
    Flag("query", "FILE", "Classify this file's rows, and score them if it has the label."),
    Flag(
        "point",
        "X,Y",
        "Classify this point: a value for each feature, in order. May be repeated.",
        lambda points: [values.trimmed_items(point) for point in points],
        is_repeatable=True,
    ),
]
SPLITS = [
    Flag(
        "folds",
        "NUMBER",
        "How many folds score the table, or loo for leave-one-out.",
        _number(
            "folds", "a whole number from 2 up, or loo", lambda n: n == "loo" or is_count(n, 2)
        ),
        DEFAULT_FOLDS,
    ),
    Flag(
        "test_size",
        "NUMBER",
        "Score on one hold-out instead: a share of the rows, or a number of them.",
        _number("test_size", "a share between 0 and 1, or a number of rows", _is_test_size),
    ),
    Flag(
        "seed",
        "NUMBER",
        "Draw the folds or the hold-out another way.",
        _number("seed", "a whole number from 0 up", lambda n: is_count(n, 0)),
        0,
    ),
]
SCHEDULER = Flag(
    "scheduler",
    "ADDRESS",
    "Search on this Dask scheduler's workers; local starts some on this machine.",
    _checked("scheduler", "an address such as tcp://127.0.0.1:8786, or local", bool, str.strip),
    shapes_report=False,
)
LOADING = [
    Flag(
        "columns",
        "A,B",
        "Names for the columns; or, if the header has them all, the columns to keep.",
        values.trimmed_items,
    ),
    Flag("header", None, "Whether the table starts with column names.", has_opposite=True),
    Flag("sep", "CHARACTER", "The separator: one character, tab or spaces."),
    Flag("decimal", "MARK", "The decimal mark: a point or a comma."),
    Flag("encoding", "NAME", "The text's encoding, such as utf-8, utf-16, gbk or cp1252."),
    Flag("na_values", "A,B", "The cells that are missing.", values.trimmed_items),
    Flag("sheet", "NAME", "A workbook's sheet, by name or by position from 0."),
]
WRITING = [
    Flag(
        "format",
        "NAME",
        f"The tables' format: {', '.join(FORMATS)}.",
        _checked("format", f"one of {listed(FORMATS)}", FORMATS.__contains__, str),
        FORMATS[0],
    ),
    Flag("html", None, "Also write report.html, with figures."),
    Flag("overwrite", None, "Discard the folder's report, whatever it is of.", shapes_report=False),
]
OUTPUT = [
    Flag(
        "out",
        "FOLDER",
        "Where the report goes.",
        _checked("out", "a folder", bool, str),
        "reports/<the input's name>",
    ),
    *WRITING,
    Flag("json", None, "Print summary.json and nothing else.", shapes_report=False),
]

KEEP_IN_MODEL = Flag(
    "keep", "A,B", "Further columns for the model file to carry.", is_repeatable=True
)
_REPLACE = Flag("overwrite", None, "Replace the file if it exists.")
MODEL_FILE = [
    Flag("out", "FILE", "The model file.", _checked("out", "a file", bool, str), is_required=True),
    _REPLACE,
]
_SUFFIXES = tuple(f".{each}" for each in FORMATS)
TABLE_FILE = [
    Flag(
        "out",
        "FILE",
        f"Where the table goes: a name that ends in {', '.join(_SUFFIXES)}.",
        _checked(
            "out",
            f"a file's name that ends in one of {listed(_SUFFIXES)}",
            lambda name: name.lower().endswith(_SUFFIXES),
            str,
        ),
        "CSV on standard output",
    ),
    _REPLACE,
]
ANSWERS = [
    replace(KEEP_IN_MODEL, help="Keep only these of the queries' columns."),
    Flag(
        "as",
        "NAME",
        "Call the predicted column this, and leave out vote_share.",
        _checked("as", "a column's name", bool, str),
    ),
    Flag("probabilities", None, "Add p_<class> for each class."),
    Flag("novelty", None, "Add novelty: from 0 to 1, how unlike the training rows a query is."),
]
_OF_DISTANCE = {"metric", *COLUMN_LISTS, "id", "feature_weights", "threads"}
SEARCH = [
    _setting("k", "How many neighbours to list.", 5),
    replace(_setting("scale", "", "standard"), help="The scale: standard, minmax or none."),
    *(flag for flag in SETTINGS if flag.name in _OF_DISTANCE),
    replace(QUERIES[0], help="Find the neighbours of this file's rows."),
    replace(QUERIES[1], help="Find this point's neighbours: a value for each feature, in order."),
    replace(KEEP_IN_MODEL, help="Add the neighbours' own values in these columns."),
    Flag("all_ties", None, "List every row that is tied at the k-th distance."),
]

#: Flags that exclude each other.
RIVALS = [*combinations(["query", "point", "folds", "test_size"], 2), ("group", "no_group")]
