"""What a walk needs to pass over the rows of a query's barred tag.

The nearest rows of other tags lie far off, along a border, where nodes hold rows from both sides.
Such a node's box comes much nearer than its rows that count, so it gets two tighter ones.
"""

from typing import NamedTuple

import numpy as np

from knnframe.search.compiled.jit import aligned, inlined, kernel
from knnframe.search.compiled.packing import Tree, fetch_row, rows_ahead
from knnframe.search.compiled.quantization import approximate
from knnframe.search.compiled.simd import enclose

NO_TAG = -1


class Barring(NamedTuple):
    """A tree's tags. The default serves queries that bar none."""

    placed: np.ndarray = np.empty(0, np.int32)  # by position, and 64 more for whole vectors
    pairs: np.ndarray = np.empty((0, 2), np.int32)  # two tags of each node, or one and NO_TAG
    boxes: np.ndarray = aligned(0, 0, 0, 0)  # for each of them, the box of the node's other rows


def prepare_barring(points: np.ndarray, tree: Tree) -> Barring:
    """List the tags of a packed tree."""
    placed = np.append(tree.tags.take(tree.order), np.full(64, NO_TAG, np.int32))
    pairs = np.full((len(tree.nodes), 2), NO_TAG, np.int32)
    barring = Barring(placed, pairs, aligned(len(pairs), 2, *tree.boxes.shape[1:]))
    barring.boxes[..., : points.shape[1]] = np.inf
    _enclose_others(points, tree, barring, aligned(len(tree.quantizer.caps)))
    return barring


@kernel
def _enclose_others(points: np.ndarray, tree: Tree, barring: Barring, approx: np.ndarray) -> None:
    width, ahead = tree.boxes.shape[2], rows_ahead(points)
    for number in range(len(tree.nodes) - 1, -1, -1):
        node, pair, boxes = tree.nodes[number], barring.pairs[number], barring.boxes[number]
        if node.left != number:
            _join_children(tree, barring, number, np.int64(node.left))
            continue
        for position in range(node.start, node.stop):
            _note(pair, barring.placed[position])
        if pair[1] == NO_TAG or width == 0:
            continue
        for position in range(node.start, node.stop):
            fetch_row(points, tree.order[min(position + ahead, len(tree.order) - 1)])
            approximate(tree.quantizer, points[tree.order[position]], approx)
            for side in range(2):
                if barring.placed[position] != pair[side]:
                    enclose(boxes[side], approx, points.shape[1], width)


@inlined
def _join_children(tree: Tree, barring: Barring, number: int, left: int) -> None:
    pair = barring.pairs[number]
    for i in range(4):
        _note(pair, barring.pairs[left + i // 2, i % 2])
    for i in range(4):
        (box,) = box_without(tree, barring, left + i // 2, pair[i % 2])
        joined = barring.boxes[number, i % 2]
        for j in range(box.shape[1]):
            joined[0, j], joined[1, j] = min(joined[0, j], box[0, j]), min(joined[1, j], box[1, j])


@inlined
def _note(pair: np.ndarray, tag: int) -> None:
    """Keep the first two distinct tags."""
    if pair[0] == NO_TAG:
        pair[0] = tag
    elif pair[1] == NO_TAG and tag != pair[0]:
        pair[1] = tag


@inlined
def box_without(tree: Tree, barring: Barring, number: int, tag: int) -> tuple[np.ndarray]:
    """Give a box around a node's rows of other tags. numba returns a view only inside a tuple."""
    for side in range(2):
        if tag != NO_TAG and tag == barring.pairs[number, side]:
            return (barring.boxes[number, side],)
    return (tree.boxes[number],)
