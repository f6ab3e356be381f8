"""A second filter, between int8 tiles and the float64 measure.

Int8 codes leave several times k candidates, and fetching each one's row would take a third of the
search. An int16 copy of the rows is a quarter of that size, and rules out nearly all of them.
"""

import numpy as np

from knnframe.search.compiled.jit import inlined, kernel, reordered, view
from knnframe.search.compiled.packing import fetch_row
from knnframe.search.compiled.radii import forget, offer, settle
from knnframe.search.compiled.walk import WalkState, prune

#: No value of a fine code is further than this many steps from the float32 one, rounding included.
_MISS = 0.51
_AHEAD = 4


@kernel
def rescore(state: WalkState, logged: int) -> tuple[int, np.int64]:
    """Tighten a walk's bounds. Count the candidates that are left, and those that were tried.

    The k likeliest of each query go first, which puts many of the others outside the radius.
    """
    tree, radii, done = state.tree, state.radii, np.int64(0)
    for is_first in (True, False):
        start, done = done, _bring_forward(state, done, logged, is_first)
        for q in range(len(radii.bound) * is_first):
            forget(radii, q)
        for i in range(start, done):
            fetch_row(tree.fine, state.log[min(i + _AHEAD, done - 1)].position)
            entry = state.log[i]
            distance, error = _fine_distance(state.approx[entry.query], tree.fine[entry.position])
            entry.lower, entry.upper = distance - error, distance + error
            copies = tree.copies[entry.position] if len(tree.copies) else 1
            offer(radii, entry.query, entry.upper, copies)
        for q in range(len(radii.bound)):
            # The query's code has no part in a fine bound, but still has in those left to try.
            radii.code_error[q] *= 0.5 * is_first
            settle(radii, q)
    return prune(state, done), done


@inlined
def _bring_forward(state: WalkState, start: int, stop: int, only_likeliest: bool) -> int:
    """Move the candidates to try next to `start`, in their order, and say where they end."""
    entries = view(state.log, np.complex128)
    for i in range(start, stop):
        entry, here, first = state.log[i], i, start
        if only_likeliest:
            start += entry.upper <= state.radii.bound[entry.query]
        else:
            start += entry.lower <= state.radii.radius[entry.query]
        entries[here], entries[first] = entries[first], entries[here]
    return start


@reordered
def _fine_distance(approx: np.ndarray, fine: np.ndarray) -> tuple:
    """Give the distance from an approximation to a fine code, and the code's greatest error."""
    whole, step, size, total = (
        view(fine, np.int16),
        fine[len(fine) - 1],
        2 * (len(fine) - 1),
        np.float32(0),
    )
    for j in range(size):
        gap = approx[j] - step * np.float32(whole[j])
        total += gap * gap
    return np.sqrt(total), step * np.float32(_MISS * np.sqrt(size))
