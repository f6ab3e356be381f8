"""Text, one cell or a column at a time: outer spaces, accents and missing values."""

import unicodedata
from collections.abc import Collection, Hashable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Column = pa.Array | pa.ChunkedArray

#: Blanks, and the invisible characters that exports leave around a value.
PADDING = " \t\r\n\v\f\0\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_COMBINING = r"[\p{M}\x{1161}-\x{11C2}]"


def tidy(cell: str) -> str:
    """Drop outer spaces, and join accents to their letters so that equal text compares equal."""
    return unicodedata.normalize("NFC", cell.strip(PADDING))


def folded(name: Hashable) -> str:
    """A column's name without regard to letter case and outer spaces."""
    return tidy(str(name)).casefold()


def tidied(cells: Column, missing: Collection[str] = ()) -> Column:
    """Tidy every cell, and make the `missing` ones null."""
    # Most columns need no tidying, and their bytes show that far sooner than their cells.
    chunks = getattr(cells, "chunks", [cells])
    texts = [np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in chunks]
    is_unicode = any(map(_may_have_accents, texts))
    if is_unicode or any(text.min(initial=127) <= ord(" ") for text in texts):
        cells = pc.utf8_trim(cells, PADDING)
    if is_unicode and any_of(pc.match_substring_regex(cells, _COMBINING)):
        distinct = pc.unique(cells)
        joined = pa.array([cell and tidy(cell) for cell in distinct.to_pylist()], cells.type)
        cells = joined.take(pc.index_in(cells, distinct))
    for marker in missing:
        if any_of(is_missing := pc.equal(cells, marker)):
            cells = pc.if_else(is_missing, None, cells)
    return cells


def _may_have_accents(text: np.ndarray) -> bool:
    """Whether UTF-8 has characters beyond ASCII other than Chinese ones, which are always tidy."""
    if text.max(initial=0) < 128:
        return False
    return bool(((text >= 0xC0) & (text < 0xE4) | (text > 0xE9)).any())


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is text."""
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def any_of(truths: Column) -> bool:
    """Whether a column of booleans has one that is true."""
    return pc.any(truths, min_count=0).as_py()


def matches(cells: Column, pattern: str) -> Column:
    """Mark the cells that match a pattern from end to end."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def all_match(cells: Column, pattern: str) -> bool:
    """Whether every cell that is not null matches a pattern."""
    return pc.all(matches(cells, pattern), min_count=0).as_py()
