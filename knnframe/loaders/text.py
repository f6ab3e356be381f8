"""Columns of text: outer spaces, accents and missing values."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnframe.loaders.spelling import PADDING, tidy

type Column = pa.Array | pa.ChunkedArray

_PROBE_CELLS = 64
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
_COMBINING = r"[\p{M}\x{1161}-\x{11C2}]"


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is text."""
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _bytes_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """View the cells' bytes, and the offsets at which each starts and the last ends."""
    _, offsets, data = cells.buffers()
    if not len(cells) or data is None:
        return np.zeros(len(cells) + 1, np.int32), np.empty(0, np.uint8)
    kind = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    bounds = np.frombuffer(offsets, kind, len(cells) + 1, cells.offset * np.dtype(kind).itemsize)
    codes = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]
    return (bounds - bounds[0] if bounds[0] else bounds), codes


def tidied(cells: Column, missing: Collection[str]) -> Column:
    """Drop outer spaces, join accents to their letters, and make the `missing` cells null."""
    if isinstance(cells, pa.ChunkedArray):
        return pa.chunked_array([tidied(chunk, missing) for chunk in cells.chunks], cells.type)
    offsets, codes = _bytes_of(cells)
    if len(codes) and codes.max() > 127 and _may_be_untidy(codes):
        cells = _tidied_unicode(cells)
    elif len(codes) and codes.min() <= ord(" ") and _is_padded(offsets, codes):
        cells = pc.utf8_trim(cells, PADDING)
    return _without(cells, missing)


def _without(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    """Make the `missing` cells null. Going by their lengths is faster than Arrow's `is_in`."""
    offsets, codes = _bytes_of(cells)
    lengths, is_missing = np.diff(offsets), np.zeros(len(cells), bool)
    for marker in map(str.encode, missing):
        found = np.flatnonzero(lengths == len(marker))
        for at, code in enumerate(marker):
            found = found[codes[offsets[found] + at] == code]
        is_missing[found] = True
    return _nulled(cells, is_missing) if is_missing.any() else cells


def _nulled(cells: pa.Array, where: np.ndarray) -> pa.Array:
    """Make some cells null. Arrow's `if_else` would copy the text."""
    valid = np.zeros(cells.offset + len(cells), bool)
    valid[cells.offset :] = ~where
    if cells.null_count:
        valid[cells.offset :] &= cells.is_valid().to_numpy(zero_copy_only=False)
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")), *cells.buffers()[1:]]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)


def matches(cells: Column, pattern: str) -> Column:
    """Mark the cells that match a pattern from end to end."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def all_match(cells: Column, pattern: str) -> bool:
    """Whether every cell that is not null matches a pattern."""
    return pc.all(matches(cells, pattern), min_count=0).as_py()


def cast(cells: Column, kind: pa.DataType) -> Column | None:
    """Cast cells, if all of them allow it."""
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE_CELLS].cast(kind)  # Arrow tries every cell before it gives up.
        return cells.cast(kind)
    return None


def whole_numbers(cells: Column) -> Column | None:
    """Cast cells to int64, if each then prints as it was typed: not `007`, nor `0x1F`."""
    if (values := cast(cells, pa.int64())) is None or values.null_count == len(values):
        return None
    numbers = np.asarray(values.drop_null())
    if (most := max(-int(numbers.min()), int(numbers.max()))) >= 10**9:
        return values if values.cast(cells.type).equals(cells) else None
    # Any other spelling of a small number is longer, and counting is far faster than printing.
    sizes = np.abs(numbers.astype(np.int32))
    printed = len(numbers) + np.count_nonzero(numbers < 0)
    printed += sum(np.count_nonzero(sizes >= 10**power) for power in range(1, len(str(most))))
    return values if printed == pc.sum(pc.binary_length(cells)).as_py() else None


def with_decimal_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Swap commas and points."""
    chunks = []
    for chunk in cells.chunks:
        *others, data = chunk.buffers()
        buffers = [*others, pa.py_buffer(bytes(data or b"").translate(_SWAPPED_MARKS))]
        chunks.append(pa.Array.from_buffers(cells.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, cells.type)


def _is_padded(offsets: np.ndarray, codes: np.ndarray) -> bool:
    first, last = codes.take(offsets[:-1], mode="clip"), codes.take(offsets[1:] - 1, mode="clip")
    return bool(min(first.min(), last.min()) <= ord(" "))


def _may_be_untidy(codes: np.ndarray) -> bool:
    """Whether text has characters beyond ASCII other than Chinese ones, which need no tidying."""
    return bool((((codes >= 0xC0) & (codes < 0xE4)) | (codes > 0xE9)).any())


def _tidied_unicode(cells: pa.Array) -> pa.Array:
    distinct = pc.unique(cells)
    clean = pc.utf8_trim(distinct, PADDING)
    if pc.any(pc.match_substring_regex(clean, _COMBINING)).as_py():
        clean = pa.array([cell and tidy(cell) for cell in clean.to_pylist()], cells.type)
    return cells if clean.equals(distinct) else clean.take(pc.index_in(cells, distinct))
