"""Hashes of rows by content. Samples and folds drawn by them ignore the order of rows."""

import numpy as np

_CELLS_AT_ONCE = 1 << 17


def scramble(keys: np.ndarray, salt: int = 0) -> np.ndarray:
    """Mix 64-bit keys, with the constants of Vigna's SplitMix64."""
    keys = keys.astype(np.uint64)
    keys += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(multiplier)
    keys ^= keys >> np.uint64(31)
    return keys


def _bits(values: np.ndarray) -> np.ndarray:
    # Adding zero turns -0.0 into 0.0. Swapping the bytes brings a small integer's few set bits
    # down to where a product keeps them all.
    bits = np.ascontiguousarray(values + 0.0).view(np.uint64)
    bits[np.isnan(values)] = 0x7FF8 << 48
    return bits.byteswap(inplace=True)


def _pieces(values: np.ndarray) -> list[np.ndarray]:
    return np.array_split(values, 1 + values.size // _CELLS_AT_ONCE)


def column_sums(values: np.ndarray) -> np.ndarray:
    """A hash a column, which adds up over parts of the rows."""
    return np.sum([np.einsum("ij->j", _bits(piece)) for piece in _pieces(values)], axis=0)


def fingerprints(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """One hash a row: equal for identical rows, and all but surely different for others."""
    multipliers = scramble(np.argsort(order)) | np.uint64(1)
    return scramble(np.concatenate([_bits(piece) @ multipliers for piece in _pieces(values)]))


def sums_by(codes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A hash for each class or group that comes from its rows and not from its name."""
    return scramble(raw_sums(codes, keys, codes.max() + 1))


def raw_sums(codes: np.ndarray, keys: np.ndarray, n_codes: int) -> np.ndarray:
    """`sums_by` before its scrambling, when it still adds up over parts of the rows."""
    sums = np.zeros(n_codes, np.uint64)
    np.add.at(sums, codes, keys)
    return sums


def lowest(keys: np.ndarray, most: int) -> np.ndarray:
    """The positions of the `most` lowest keys, lowest first."""
    rows = np.arange(len(keys)) if len(keys) <= most else np.argpartition(keys, most)[:most]
    return rows[np.argsort(keys[rows])]


def told_apart(keys: np.ndarray) -> np.ndarray:
    """Give the copies of a key different keys, so that a sample may take some and not all."""
    is_first = np.append(True, np.diff(np.sort(keys)) != 0)
    if is_first.all():
        return keys
    ranks, copy_number = np.arange(len(keys)), np.empty(len(keys), np.uint64)
    # Copies are numbered in row order, which only decides between rows that are alike.
    copy_number[np.argsort(keys, kind="stable")] = ranks - np.maximum.accumulate(ranks * is_first)
    return np.where(copy_number == 0, keys, scramble(keys + scramble(copy_number)))
