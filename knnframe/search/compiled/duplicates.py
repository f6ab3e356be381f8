"""Rows with the same point and tag, chained so that the tree holds only the first of each."""

import math

import numpy as np

from knnframe.search.compiled.jit import inlined, kernel

#: The columns of a table of chains: a row's next copy or -1, the number of rows from it to the
#: end of its chain, and the last of them. An empty table means that every row stands alone.
NEXT, REMAINING, LAST = range(3)

_FEW_ROWS, _FEW_COPIES = 2000, 100
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def collapse(points: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows that the tree needs, and the table of chains."""
    n = len(points)
    if n <= _FEW_ROWS or _has_many_copies(points, tags):
        firsts, chains = _chain(points, tags)
        if n - len(firsts) > _FEW_COPIES:
            return firsts, chains
    return np.arange(n, dtype=np.uint32), np.empty((0, 3), dtype=np.int32)


def _has_many_copies(points: np.ndarray, tags: np.ndarray) -> bool:
    # If each row has c copies, such a sample holds about 8 * (c - 1) identical pairs.
    size = 4 * math.isqrt(len(points))
    sample = np.random.default_rng(0).choice(len(points), size, replace=False)
    return len(_chain(points[sample], tags[sample])[0]) <= size - 16


def _chain(points: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slots = np.full(1 << (len(points) * 3 // 2).bit_length(), -1, dtype=np.int32)
    chains = np.empty((len(points), 3), dtype=np.int32)
    _link(points.view(np.uint64), tags, slots, chains)
    return np.sort(slots[slots >= 0]).view(np.uint32), chains


@kernel
def _link(bits: np.ndarray, tags: np.ndarray, slots: np.ndarray, chains: np.ndarray) -> None:
    """Go backwards through the rows, keeping the earliest of each kind in a hash table."""
    for row in range(len(bits) - 1, -1, -1):
        slot = _hash(bits[row], tags[row]) & (len(slots) - 1)
        while slots[slot] >= 0 and not _same(bits, tags, row, slots[slot]):
            slot = (slot + 1) & (len(slots) - 1)
        later = chains[row, NEXT] = slots[slot]
        chains[row, REMAINING] = chains[later, REMAINING] + 1 if later >= 0 else 1
        chains[row, LAST] = chains[later, LAST] if later >= 0 else row
        slots[slot] = row


@inlined
def _hash(bits: np.ndarray, tag: int) -> int:
    mixed = np.uint64(tag) * _MIXER
    for j in range(len(bits)):
        mixed = (mixed ^ bits[j]) * _MIXER
        mixed ^= mixed >> np.uint64(32)
    return np.int64((mixed * _MIXER) >> np.uint64(31))  # type: ignore[return-value]


@inlined
def _same(bits: np.ndarray, tags: np.ndarray, row: int, other: int) -> bool:
    same = tags[row] == tags[other]
    for j in range(bits.shape[1]):
        same &= bits[row, j] == bits[other, j]
    return same


@inlined
def copies_from(chains: np.ndarray, row: int, left_out: int) -> int:
    """Count the rows from this one to the end of its chain, without the one left out."""
    if len(chains) == 0:
        return np.int64(row != left_out)  # type: ignore[return-value]
    gone = left_out >= row and chains[left_out, LAST] == chains[row, LAST]
    return chains[row, REMAINING] - gone


@inlined
def next_copy(chains: np.ndarray, row: int, left_out: int) -> int:
    """Give the next row in the chain that is not left out, or -1."""
    if len(chains) == 0:
        return -1
    row = chains[row, NEXT]
    return chains[row, NEXT] if row == left_out and row >= 0 else row
