"""The kd-tree's shape, which is learned from a sample, and the sorting of points into its leaves.

Boxes are later taken from what each node really holds, so a poor split costs time and never a
neighbour.
"""

from collections.abc import Callable

import numpy as np

from knnframe.search.approximation import CLIP
from knnframe.search.compiled.jit import c_array, inlined, kernel
from knnframe.search.compiled.quantization import Quantizer
from knnframe.threads import spans, thread_map

#: A node's children are `left` and `left + 1`, and take the points up to and above `cut` in
#: `column`. A leaf is its own `left`, with an infinite cut. Its `rank` counts leaves from the left;
#: it holds the positions from `start` to `stop`, and its first panel is `panel`.
NODE = np.dtype(
    [("cut", "f8")]
    + [(name, "u4") for name in ("left", "column", "rank", "start", "stop", "panel")]
)

_SAMPLES_PER_LEAF = 16
_BLOCK = 32
_GOLDEN = (5**0.5 - 1) / 2


def grow(
    points: np.ndarray, rows: np.ndarray, quantizer: Quantizer, leaf_size: int
) -> tuple[np.ndarray, int]:
    """Give the nodes and the depth of a tree with up to about `leaf_size` of `rows` a leaf."""
    size = len(rows) * _SAMPLES_PER_LEAF // leaf_size + 1
    # Steps of the golden ratio spread evenly over the rows, and so does any run of them.
    spots = np.arange(size) * _GOLDEN % 1 * len(rows)
    sample = points.take(rows[spots.astype(np.intp)], axis=0)
    # Sparse columns split off few rows at a time; such a chain has to end somewhere.
    most_levels = 3 * size.bit_length()
    nodes, sums = np.zeros(2 * size, NODE), np.empty(points.shape[1], np.float32)
    ids = np.arange(size, dtype=np.uint32)
    count, depth = _grow(sample, ids, quantizer, nodes, sums, most_levels)
    nodes = nodes.view(np.uint8)[: count * NODE.itemsize].copy().view(NODE)
    leaves = np.flatnonzero(nodes["cut"] == np.inf)
    nodes["rank"][leaves[np.argsort(nodes["start"][leaves])]] = np.arange(len(leaves))
    return nodes, depth


@kernel
def _grow(
    sample: np.ndarray,
    ids: np.ndarray,
    quantizer: Quantizer,
    nodes: np.ndarray,
    sums: np.ndarray,
    most_levels: int,
) -> tuple[int, int]:
    nodes[0].stop = len(ids)
    first, count, depth = 0, 1, 0
    while first < count:
        level, first, depth = range(first, count), count, depth + 1
        for number in level:
            node = nodes[number]
            node.left, node.cut = number, np.inf
            rows = ids[node.start : node.stop]
            if len(rows) <= _SAMPLES_PER_LEAF or depth == most_levels:
                continue
            few = rows[: min(_SAMPLES_PER_LEAF + len(rows) // 16, 128)]
            column = _widest_column(sample, few, quantizer, sums)
            cut = _cut(sample, few, column)
            below = partition(sample, rows, column, cut)
            if 0 < below < len(rows):
                node.left, node.column, node.cut = count, column, cut
                nodes[count].start, nodes[count + 1].stop = node.start, node.stop
                nodes[count].stop = nodes[count + 1].start = node.start + below
                count += 2
    return count, depth


@inlined
def _widest_column(
    points: np.ndarray, rows: np.ndarray, quantizer: Quantizer, sums: np.ndarray
) -> int:
    """Go by the gaps between successive rows. Their roots keep an outlier from deciding."""
    d = points.shape[1]
    for j in range(d):
        sums[j] = 0
    for i in range(1, len(rows)):
        point, other = points[rows[i]], points[rows[i - 1]]
        for j in range(d):
            gap = abs(point[j] - other[j]) * quantizer.scales[j]
            sums[j] += np.sqrt(min(np.float32(gap), min(quantizer.caps[j], np.float32(CLIP))))
    widest = 0
    for j in range(d):
        widest = j if sums[j] > sums[widest] else widest
    return widest


@inlined
def _cut(points: np.ndarray, rows: np.ndarray, column: int) -> float:
    """Give the mean, which tends to fall in gaps, or a value of the column if that is lopsided."""
    cut = 0.0
    for i in range(len(rows)):
        cut += points[rows[i], column] / len(rows)
    best, fewest = cut, 0
    for tried in range(len(rows)):
        below = 0
        for i in range(len(rows)):
            below += points[rows[i], column] <= cut
        if min(below, len(rows) - below) > fewest:
            best, fewest = cut, min(below, len(rows) - below)
        if 3 * fewest >= len(rows):
            break
        cut = points[rows[tried], column]
    return best


@inlined
def partition(points: np.ndarray, rows: np.ndarray, column: int, cut: float) -> int:
    """Move the rows that are at most `cut` to the front, with no branch, and count them."""
    below = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i] = rows[below]
        rows[below] = row
        below += points[row, column] <= cut
    return below


def sort_by_leaf(
    nodes: np.ndarray, count: int, points_in: Callable[[slice], np.ndarray], d: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the order that sorts `count` points by leaf, and where each leaf ends in that order."""
    ranks, order = np.zeros(count, np.uint32), np.empty(count, np.uint32)
    ends = np.zeros(len(nodes) // 2 + 1, np.int64)

    def descend(span: slice) -> None:
        _descend(nodes, c_array(points_in(span)), ranks[span])

    thread_map(descend, spans(count, max(2**17 // d, 1024)), threads)
    _counting_sort(ranks, ends, order)
    return order, ends


@kernel
def _descend(nodes: np.ndarray, points: np.ndarray, ranks: np.ndarray) -> None:
    """Give each point's leaf. A block goes down together, so that its loads overlap."""
    for first in range(0, len(points), _BLOCK):
        block, at = points[first : first + _BLOCK], ranks[first : first + _BLOCK]
        moved = 1
        while moved:
            moved = i = 0
            while i < len(at):
                node = nodes[at[i]]
                child = node.left + (block[i, node.column] > node.cut)
                moved, at[i], i = moved | child ^ at[i], child, i + 1
        for i in range(len(at)):
            at[i] = nodes[at[i]].rank


@kernel
def _counting_sort(ranks: np.ndarray, ends: np.ndarray, order: np.ndarray) -> None:
    for i in range(len(ranks)):
        ends[ranks[i]] += 1
    sizes_to_starts(ends)
    for i in range(len(ranks)):
        order[ends[ranks[i]]] = i
        ends[ranks[i]] += 1


@inlined
def sizes_to_starts(sizes: np.ndarray) -> None:
    """Replace each size by the sum of those before it."""
    total = 0
    for i in range(len(sizes)):
        sizes[i], total = total, total + sizes[i]
