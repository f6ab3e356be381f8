"""A point as the 32-bit words that tiles read: its approximation in float32, int16 or int8.

An integer code is the approximation in whole multiples of the point's own step, so an outlier
coarsens no other row. Its ERROR is the measured distance from the code to the approximation, plus
an allowance for the tile's float32 arithmetic. By the triangle inequality, the distance that a tile
finds between two codes is within the sum of their errors of that between the approximations.
Where a few columns dwarf the rest, points are first rotated, which allows a finer step.
MINIMA codes all share one step, so there an outlier is clipped, and has a large error.

Without VNNI, the int8 instruction adds products in pairs, and the tile sums those in int16: one
sum for the first two values of each word in a BLOCK, and one for the last two. No code's share of
a sum is longer than 181, so by Cauchy-Schwarz the sum is within int16, and wrapping on the way to
it does no harm. The code ends with a word for each block, which holds its two sums' biases.
"""

from typing import NamedTuple

import numpy as np

from knnframe.search.approximation import Approximation
from knnframe.search.compiled.jit import inlined, reordered, view
from knnframe.search.compiled.simd import as_float, rotate, to_float32
from knnframe.search.compiled.target import WIDTH
from knnframe.search.compiled.tiles import (
    BIAS,
    BLOCK,
    ERROR,
    INT8,
    INT16,
    MINIMA,
    OWN,
    STEP,
    SUMS_IN_INT16,
    TRAILER,
)
from knnframe.search.metrics import SQUARES

#: A tile's squared distance errs by at most 5 * 2^-24 (|q| + |x|)^2; this is above the root
#: by far more than the rounding of a rotation.
ARITHMETIC = 1.25 * 2.0**-11
#: No code is longer than this, so no dot product passes 2^31.
LONGEST = 46_000
#: Under MINIMA a tile errs by under half this share of the two codes' absolute sums.
SUMMING = 2.0**-19
_LARGEST_INT16 = 32767
#: A pair of products saturates beyond int16, and 2 * (128 + 79) * 79 is just within it.
_LARGEST_INT8 = 79 if SUMS_IN_INT16 else 127
#: Rounding 2 * BLOCK values adds at most 4 to this length.
_LONGEST_SHARE = 176.9


class Quantizer(NamedTuple):
    """An `Approximation` whose arrays are padded to whole vectors, and the kind of tile."""

    centre: np.ndarray
    scales: np.ndarray
    caps: np.ndarray
    error: float
    norm: int
    rotated: int  # the number of columns to rotate
    shared_step: float
    kind: int
    words: int


def fit_quantizer(
    points: np.ndarray, fitted: Approximation, norm: int, may_quantize: bool
) -> Quantizer:
    """Give the float32 quantizer, with what integer ones need too if they may follow."""
    n, d = points.shape
    rotated, step = 0, 1.0
    if may_quantize:
        approx = fitted.apply(points[:: n // 64 + 1])
        squares = np.square(approx, dtype=np.float64)
        largest = squares.max(axis=1)
        if norm == SQUARES and np.mean(largest > 16 * squares.mean(axis=1)) > 0.5:
            rotated = d
        # This leaves room for rows 16 times as far out as nine in ten are.
        step = 16 * max(np.sort(largest)[len(largest) * 9 // 10], 1) ** 0.5 / _LARGEST_INT16
    centre, scales, caps = padded = np.zeros((3, d + -d % max(WIDTH, 8)))
    padded[:, :d] = fitted[:3]
    caps = caps.astype(np.float32)
    return Quantizer(centre, scales, caps, fitted.error, norm, rotated, step, norm, d)


def count_words(d: int, kind: int) -> int:
    """Give the length of the code of a point with d columns."""
    if kind < INT16:
        return d
    words = -(-d // (4 if kind == INT8 else 2))
    return words + -(-words // BLOCK) * (kind == INT8 and SUMS_IN_INT16) + TRAILER


@inlined
def count_biases(quantizer: Quantizer) -> int:
    """Count the words of an integer code that lie between its values and its trailer."""
    has_blocks = SUMS_IN_INT16 and quantizer.kind == INT8
    return (quantizer.words - TRAILER + BLOCK) // (BLOCK + 1) if has_blocks else 0


@inlined
def approximate(quantizer: Quantizer, point: np.ndarray, approx: np.ndarray) -> None:
    """Approximate a point, as `Approximation.apply` does."""
    to_float32(point, len(point), quantizer.centre, quantizer.scales, approx)


@reordered
def quantize(quantizer: Quantizer, approx: np.ndarray, code: np.ndarray) -> None:
    """Write the integer code of an approximation, which is padded with zeros and is spoilt."""
    rotate(approx, quantizer.rotated)
    words, kind = len(code) - TRAILER, quantizer.kind
    blocks = count_biases(quantizer)
    size = (words - blocks) * (4 if kind == INT8 else 2)
    if kind == MINIMA:
        step = np.float32(quantizer.shared_step)
        total, length, error = _round_within(approx, step, view(code, np.int16), size)
        code[words + OWN] = np.float64(step) * total
        code[words + ERROR] = error * (1 + quantizer.error) + SUMMING * step * length
    else:
        largest, square = _sizes(approx, size)
        finest = max(np.sqrt(square) / (LONGEST - np.sqrt(size)), 1e-25)
        if blocks:
            finest = max(finest, _longest_share(approx, size) / _LONGEST_SHARE)
        step = np.float32(
            max(largest / (_LARGEST_INT8 if kind == INT8 else _LARGEST_INT16), finest)
        )
        if kind == INT8:
            total, steps, error = _round(approx, step, view(code, np.int8), size)
        else:
            total, steps, error = _round(approx, step, view(code, np.int16), size)
        code[words + OWN] = np.float64(step) * step * steps
        code[words + ERROR] = np.sqrt(error) + ARITHMETIC * step * np.sqrt(steps)
    code[words + STEP] = step
    # The int8 instruction takes the rows unsigned, so they are stored 128 too high.
    view(code, np.int32)[words + BIAS] = -128 * total if kind == INT8 else 0
    for block in range(blocks):
        _write_bias(view(code, np.int32), block, words - blocks)


@reordered
def _longest_share(approx: np.ndarray, size: int) -> float:
    longest = np.float32(0)
    for start in range(0, size, 4 * BLOCK):
        values, first, second = approx[start:size], np.float32(0), np.float32(0)
        for j in range(min(len(values), 4 * BLOCK)):
            square = values[j] * values[j]
            first += np.float32(0) if j & 2 else square
            second += square if j & 2 else np.float32(0)
        longest = max(longest, max(first, second))
    return np.sqrt(longest)


@inlined
def _write_bias(code: np.ndarray, block: int, words: int) -> None:
    first = second = np.int64(0)
    for j in range(block * BLOCK, min(block * BLOCK + BLOCK, words)):
        word = code[j]
        first += np.int8(word) + np.int8(word >> 8)
        second += np.int8(word >> 16) + np.int8(word >> 24)
    code[words + block] = (-128 * first & 0xFFFF) | (-128 * second << 16)


@inlined
def write_fine(approx: np.ndarray, fine: np.ndarray) -> None:
    """Write an approximation as int16 multiples of a step, the last word. See rescore.py."""
    size = 2 * (len(fine) - 1)
    fine[len(fine) - 1] = step = np.float32(max(_sizes(approx, size)[0] / _LARGEST_INT16, 1e-25))
    _round(approx, step, view(fine, np.int16), size)


@reordered
def _sizes(approx: np.ndarray, size: int) -> tuple:
    # The bits of floats without their signs have the same order, and their maximum vectorises.
    bits, largest, square = view(approx, np.int32), np.int32(0), np.float32(0)
    for j in range(size):
        largest = max(largest, np.int32(bits[j] & 0x7FFFFFFF))
        square += approx[j] * approx[j]
    return as_float(largest), square


@reordered
def _round(approx: np.ndarray, step: float, whole: np.ndarray, size: int) -> tuple:
    per_step = np.float32(1) / step
    total, square, error = np.int32(0), np.int32(0), np.float32(0)
    for j in range(size):
        rounded = np.rint(approx[j] * per_step)
        whole[j] = steps = np.int32(rounded)
        total, square = np.int32(total + steps), np.int32(square + steps * steps)
        miss = approx[j] - rounded * step
        error += miss * miss
    return total, square, error


@reordered
def _round_within(approx: np.ndarray, step: float, whole: np.ndarray, size: int) -> tuple:
    """Round and clip, so that no sum of codes passes 2^30."""
    per_step, most = np.float32(1) / step, np.float32(min(_LARGEST_INT16, 2**30 // size))
    total, length, error = np.int32(0), np.float32(0), np.float32(0)
    for j in range(size):
        rounded = min(max(np.rint(approx[j] * per_step), -most), most)
        whole[j] = steps = np.int32(rounded)
        total, length = np.int32(total + steps), length + abs(rounded)
        error += abs(approx[j] - rounded * step)
    return total, length, error
