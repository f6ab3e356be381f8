"""Packing the rows into the tree: a box for each node, and panels of codes for each leaf."""

from typing import NamedTuple

import numpy as np

from knnframe.search.compiled.duplicates import REMAINING
from knnframe.search.compiled.jit import aligned, inlined, kernel, view
from knnframe.search.compiled.quantization import (
    Quantizer,
    approximate,
    count_words,
    quantize,
    write_fine,
)
from knnframe.search.compiled.simd import enclose, prefetch
from knnframe.search.compiled.tiles import INT8, INT16, PANEL, TRAILER
from knnframe.search.compiled.tree import grow, sort_by_leaf
from knnframe.threads import spans, thread_map

_CELLS_PER_TASK = 2**20
_FETCHED = 1024


class Tree(NamedTuple):
    """The rows, ready for a walk."""

    quantizer: Quantizer
    nodes: np.ndarray
    depth: int
    order: np.ndarray  # the row at each position
    tags: np.ndarray  # by row
    n_tags: int
    chains: np.ndarray  # see duplicates.py
    copies: np.ndarray  # how many rows each position stands for; empty if the chains are
    boxes: np.ndarray  # (nodes, 2, padded columns) the approximations' minima and negated maxima
    panels: np.ndarray  # (panels, words, PANEL)
    fine: np.ndarray  # by position, what `write_fine` gives; empty unless the panels are int8


def build_tree(
    points: np.ndarray,
    tags: np.ndarray,
    collapsed: tuple[np.ndarray, np.ndarray],
    quantizer: Quantizer,
    leaf_size: int,
    threads: int,
) -> Tree:
    """Give a tree of the rows that `collapse` left, complete but for its boxes and panels."""
    rows, chains = collapsed
    nodes, depth = grow(points, rows, quantizer, leaf_size)
    order, ends = sort_by_leaf(
        nodes,
        len(rows),
        lambda span: points.take(rows[span], axis=0) if len(chains) else points[span],
        points.shape[1],
        threads,
    )
    sizes = np.diff(ends, prepend=0)
    lengths = -(-sizes // PANEL)
    nodes["start"], nodes["stop"] = (ends - sizes)[nodes["rank"]], ends[nodes["rank"]]
    nodes["panel"] = (np.cumsum(lengths) - lengths)[nodes["rank"]]
    order = rows.take(order) if len(chains) else order
    copies = chains[order if len(chains) else order[:0], REMAINING]
    empty = aligned(0, 0, 0)
    n_tags, fine = int(tags.max()) + 1, aligned(0, 0)
    return Tree(quantizer, nodes, depth, order, tags, n_tags, chains, copies, empty, empty, fine)


def pack(points: np.ndarray, tree: Tree, kind: int, threads: int) -> Tree:
    """Give the tree with its boxes, and its panels for one kind of tile."""
    quantizer = tree.quantizer._replace(kind=kind, words=count_words(points.shape[1], kind))
    nodes, width = tree.nodes, len(quantizer.caps)
    leaves = np.flatnonzero(nodes["cut"] == np.inf)
    leaves = leaves[np.argsort(nodes["rank"][leaves])]
    last = nodes[leaves[-1]]
    n_panels = int(last["panel"] + (last["stop"] - last["start"] + PANEL - 1) // PANEL)
    tree = tree._replace(
        quantizer=quantizer,
        boxes=aligned(len(nodes), 2, width),
        panels=aligned(n_panels, quantizer.words, PANEL),
        fine=aligned(len(tree.order) * (kind == INT8), (points.shape[1] + 3) // 2),
    )

    def fill(span: slice) -> None:
        _fill(points, tree, leaves[span], aligned(width), aligned(quantizer.words))

    leaves_per_task = len(leaves) * _CELLS_PER_TASK // (len(tree.order) * width)
    thread_map(fill, spans(len(leaves), leaves_per_task), threads)
    _enclose_children(nodes, tree.boxes)
    return tree


@kernel
def _fill(
    points: np.ndarray, tree: Tree, leaves: np.ndarray, approx: np.ndarray, code: np.ndarray
) -> None:
    d, quantizer = points.shape[1], tree.quantizer
    words = view(approx if quantizer.kind < INT16 else code, np.uint32)
    signed = quantizer.words - TRAILER if quantizer.kind == INT8 else 0
    ahead = rows_ahead(points)
    for leaf in range(len(leaves)):
        node, box = tree.nodes[leaves[leaf]], tree.boxes[leaves[leaf]]
        for j in range(d):
            box[0, j] = box[1, j] = np.inf
        for i in range(np.int64(node.stop) - node.start):
            fetch_row(points, tree.order[min(node.start + i + ahead, len(tree.order) - 1)])
            point = points[tree.order[node.start + i]]
            approximate(quantizer, point, approx)
            enclose(box, approx, d, len(approx))
            if len(tree.fine):
                write_fine(approx, tree.fine[node.start + i])
            if quantizer.kind >= INT16:
                quantize(quantizer, approx, code)
            panel = tree.panels[node.panel + i // PANEL]
            for j in range(quantizer.words):
                view(panel[j], np.uint32)[i % PANEL] = words[j] ^ (0x80808080 if j < signed else 0)


@inlined
def rows_ahead(points: np.ndarray) -> int:
    """Say how many rows to fetch before they are needed."""
    return 256 // (points.shape[1] + 8) + 1


@inlined
def fetch_row(points: np.ndarray, row: int) -> None:
    """Start to load a row."""
    d, line = points.shape[1], 8 if points.itemsize == 8 else 16
    first = np.int64(row) * d
    # A row's last vector reaches past its end.
    prefetch(points, first)
    prefetch(points, first + ((d - 1) | 7))
    j = line
    while j < min(d, _FETCHED):
        prefetch(points, first + j)
        j += line


@kernel
def _enclose_children(nodes: np.ndarray, boxes: np.ndarray) -> None:
    for number in range(len(nodes) - 1, -1, -1):
        left = np.int64(nodes[number].left)
        if left != number:
            for side in range(2):
                for j in range(boxes.shape[2]):
                    boxes[number, side, j] = min(boxes[left, side, j], boxes[left + 1, side, j])
