"""Choose a text file's dialect by its first rows."""

import re
from contextlib import suppress
from dataclasses import replace

from knnframe.errors import KnnframeError
from knnframe.loaders.header import usual_width
from knnframe.loaders.layout import Record
from knnframe.loaders.parser import RUNS, Dialect, unix_text, unwrapped
from knnframe.loaders.spelling import PADDING, is_number
from knnframe.loaders.titles import first_records

#: In order of preference, since a comma is more often inside a cell than the others are.
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    "，": "full-width commas",
    "；": "full-width semicolons",
    "\t\t": "tabs",
    " ": "spaces",
    "  ": "aligned spaces",
    "、": "enumeration commas",
    "\u3000": "full-width spaces",
}
#: Separators that also stand inside cells, and so must fit better than the others do.
_HANDICAPS = {"\t\t": 0.98, " ": 0.98, "  ": 0.98, "；": 0.9, "、": 0.9, "\u3000": 0.9}
_SAMPLE_ROWS = 40
_SAMPLE_CELLS = 12
_has_separator = re.compile("[\t;|,]").search
_is_two_numbers = re.compile(r"\d+ +-?\d+").fullmatch


def separator_name(separator: str) -> str:
    """Name a separator."""
    return _SEPARATORS.get(separator, f"separated by {separator}")


def choose_dialect(head: bytes, separator: str | None, decimal: str | None) -> Dialect:
    """Choose how cells are quoted and, unless it is given, what separates them."""
    singled = re.search(rb"(?m)[,;\t]'[^'\n]+'(?:[,;\t]|\r?$)", head)
    is_single = singled and not re.search(rb"\"|\w'\w", head)
    has_escapes = re.search(rb'[^\\]\\"(?![",;|\t\r\n]|$)', head) is not None
    quote = "'" if is_single else '"'
    is_spaced = re.search(rb"(?m)(?:^|[,;|\t]) +" + quote.encode(), head) is not None
    quoting = Dialect(",", quote, has_escapes, is_spaced)
    if separator != ";" and decimal != "," and _is_wrapped(head):
        quoting = replace(quoting, is_wrapped=True)
    return replace(quoting, separator=separator or _choose_separator(head, quoting, decimal))


def _is_wrapped(head: bytes) -> bool:
    lines = [line for line in unix_text(head).split("\n") if line.strip("; ")]
    return bool(lines) and all(_has_separator(unwrapped(line)) for line in lines)


def _choose_separator(head: bytes, quoting: Dialect, decimal: str | None) -> str:
    """Pick the separator that gives the most even rows of the most plausible cells."""
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', head):
        return declared[1].decode()
    if b"#" not in head and b"%" not in head:
        head = b"".join(head.splitlines(keepends=True)[: 2 * _SAMPLE_ROWS])
    samples = {
        separator: _sample(head, replace(quoting, separator=separator))
        for separator in _SEPARATORS
        if separator.encode() in head or (separator == " " and b"\t" in head)
    }
    scores = {separator: _score(rows, separator) for separator, rows in samples.items()}
    if scores.get("\t") and len({len(row.cells) for row in samples["\t"][1:]}) <= 1:
        scores = {separator: scores[separator] for separator in scores if separator not in RUNS}
    if decimal == "," and b'"' not in head:
        scores.pop(",", None)
    best = max(scores, key=scores.__getitem__, default=None)
    if best is not None and scores[best] > 0:
        return best
    return ";" if decimal == "," else ","


def _sample(head: bytes, dialect: Dialect) -> list[Record]:
    rows: list[Record] = []
    # Under the wrong separator, quotes need not pair up.
    with suppress(KnnframeError):
        rows.extend(first_records(dialect.records(head, ""), _SAMPLE_ROWS))
    return rows


def _score(rows: list[Record], separator: str) -> float:
    rows = [row for row in rows if not row.is_comment] or rows
    if not rows or (width := usual_width(rows)) == 1:
        return 0
    even = [row.cells for row in rows if len(row.cells) == width]
    cells = [cell.strip(PADDING) for row in even[-8:] for cell in row[:_SAMPLE_CELLS]]
    words = [cell for cell in cells if not is_number(cell)]
    unsplit = sum(bool(_has_separator(word) or _is_two_numbers(word)) for word in words)
    evenness = len(even) / len(rows)
    if separator in _HANDICAPS and (
        2 * unsplit >= len(even[-8:]) or len(even) < (len(rows) - 1) / 2
    ):
        return 0
    if separator in _HANDICAPS and len(words) == len(cells) and evenness < 1:
        return 0
    if len(even) == 1 and len(rows) > 2 and len(rows[-1].cells) == 1:
        return 0
    handicap = _HANDICAPS.get(separator, 1)
    return handicap * evenness * (1 - (0.05 * len(words) + 0.6 * unsplit) / len(cells))
