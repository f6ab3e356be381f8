"""The filter: a batch of queries walks the tree, and logs the rows that it cannot rule out."""

from typing import Any, NamedTuple

import numpy as np

from knnframe.search.approximation import FLOOR, ROUNDING, TRUSTED
from knnframe.search.compiled.barring import NO_TAG, Barring, box_without
from knnframe.search.compiled.jit import aligned, inlined, kernel, view
from knnframe.search.compiled.packing import Tree
from knnframe.search.compiled.quantization import approximate, quantize
from knnframe.search.compiled.radii import (
    Radii,
    bisect,
    forget,
    new_radii,
    offer,
    settle,
    shrink,
    tighten,
)
from knnframe.search.compiled.simd import GROUPS, differing, kth_of_minima, lowest_bit, near_box
from knnframe.search.compiled.tiles import (
    ERROR,
    HIT_WORDS,
    INT16,
    MANY,
    OWN,
    PANEL,
    SWEEP,
    TRAILER,
    sweep,
)
from knnframe.search.compiled.tree import partition
from knnframe.search.metrics import SQUARES

#: A row that may be a query's neighbour, and bounds on the distance between their approximations.
CANDIDATE = np.dtype([("query", "u4"), ("position", "u4"), ("lower", "f4"), ("upper", "f4")])


class Guide(NamedTuple):
    """The tree whose splits and boxes a walk follows, and m queries in its terms.

    It is that of the rows themselves, or that of their projections. If the latter has panels, they
    are swept first, and only the queries with a hit there go on to the rows' own.
    """

    tree: Tree
    queries: np.ndarray
    approx: np.ndarray
    codes: np.ndarray  # (m, words); empty unless they are projections
    radius: np.ndarray  # (m,) with the error of these codes
    passed: np.ndarray  # room for m query numbers


class WalkState(NamedTuple):
    """The memory of one walk, for m queries."""

    tree: Tree
    guide: Guide
    radii: Radii
    barred: np.ndarray  # (m,) a tag whose rows do not count; or empty
    barring: Barring
    approx: np.ndarray  # (m, padded columns) approximations
    codes: np.ndarray  # (m, words)
    lists: np.ndarray  # query numbers: all m, then a stack of the lists that visit each node
    visits: np.ndarray  # a stack of nodes to visit
    keys: np.ndarray  # (MANY, SWEEP) from the last sweep
    hits: np.ndarray  # the same, in bits
    log: np.ndarray  # CANDIDATEs


def new_guide(tree: Tree, queries: np.ndarray, are_projections: bool) -> Guide:
    """Set memory aside for the queries."""
    m, quantizer = len(queries), tree.quantizer
    codes = np.empty((m * are_projections, quantizer.words), np.float32)
    rest = np.empty(m, np.float32), np.empty(m, np.uint32)
    return Guide(tree, queries, aligned(m, len(quantizer.caps)), codes, *rest)


def new_walk(
    tree: Tree, guide: Guide, k: int, barred: np.ndarray, barring: Barring, capacity: int
) -> WalkState:
    """Set memory aside for a walk that may keep `capacity` candidates."""
    m = len(guide.queries)
    return WalkState(
        tree,
        guide,
        new_radii(m, k, tree.quantizer.error),
        barred,
        barring,
        aligned(m, len(tree.quantizer.caps)) if len(guide.codes) else guide.approx,
        np.empty((m, tree.quantizer.words), np.float32),
        np.empty(m * (tree.depth + 2) + 1, np.uint32),
        np.empty((2 * tree.depth + 1, 7), np.int64),
        aligned(MANY, SWEEP),
        aligned(MANY * HIT_WORDS, dtype=np.int64),
        np.empty(capacity * 2 + MANY * SWEEP, CANDIDATE),
    )


@kernel
def walk(state: WalkState, queries: np.ndarray, most_swept: int) -> tuple[int, int]:
    """Count the candidates at the start of the log, and the pairs swept.

    The walk gives up, with -1 candidates, if they do not fit or if it passes `most_swept`.

    A visit to a node names three stretches of `state.lists`: the queries whose own leaf is under
    it, and two of queries that have seen their own leaf, and come in if its box is near enough.
    """
    m, lists, logged, swept = len(queries), state.lists, 0, 0
    _start(state, queries)
    zero = np.int64(0)
    pending = _push(state.visits, zero, (zero, zero, m, m, m, zero, zero))
    while pending:
        pending -= 1
        visit = state.visits[pending]
        number, home, home_end, start = visit[0], visit[1], visit[2], visit[4]
        node, end = state.tree.nodes[number], start
        for stretch in (3, 5):
            ids = lists[visit[stretch] : visit[stretch + 1]]
            end = _admit(state, number, ids, end)
        if end == start and home == home_end:
            continue
        if node.left == number:
            for i in range(home, home_end):
                lists[end], end = lists[i], end + 1
            logged, pairs = _scan_leaf(state, node, lists[start:end], logged)
            swept += pairs
            if logged < 0 or swept > most_swept:
                return -1, swept
            continue
        left, right = np.int64(node.left), node.left + 1
        split = home + partition(state.guide.queries, lists[home:home_end], node.column, node.cut)
        if home == home_end and state.guide.queries[lists[start], node.column] > node.cut:
            left, right = right, left
        if split < home_end:
            pending = _push(state.visits, pending, (left, zero, zero, end, end, split, home_end))
        pending = _push(state.visits, pending, (right, split, home_end, start, end, home, split))
        pending = _push(state.visits, pending, (left, home, split, start, end, zero, zero))
    for q in range(m):
        settle(state.radii, q)
    return prune(state, logged), swept


@inlined
def _push(visits: np.ndarray, pending: int, fields: tuple) -> int:
    for i in range(len(fields)):
        visits[pending, i] = fields[i]
    return pending + 1


@inlined
def _start(state: WalkState, queries: np.ndarray) -> None:
    d, quantizer, guide = queries.shape[1], state.tree.quantizer, state.guide
    for q in range(len(queries)):
        approx, code = state.approx[q], state.codes[q]
        approximate(quantizer, queries[q], approx)
        length = largest = 0.0
        for j in range(d):
            size = np.float64(abs(approx[j]))
            largest = max(largest, size)
            if quantizer.caps[j] == np.inf:
                length += size * size if quantizer.norm == SQUARES else size
        slack = ROUNDING * (np.sqrt(length) if quantizer.norm == SQUARES else length) + FLOOR * d
        if quantizer.kind >= INT16:
            quantize(quantizer, approx, code)
            approximate(quantizer, queries[q], approx)
            state.radii.code_error[q] = 2 * code[len(code) - TRAILER + ERROR]
        else:
            for j in range(d):
                code[j] = approx[j]
        if len(guide.codes):
            approximate(guide.tree.quantizer, guide.queries[q], guide.approx[q])
            quantize(guide.tree.quantizer, guide.approx[q], guide.codes[q])
            approximate(guide.tree.quantizer, guide.queries[q], guide.approx[q])
        state.radii.slack[q] = 2 * slack if largest <= TRUSTED else np.inf
        state.radii.radius[q], state.lists[q] = np.inf, q
        forget(state.radii, q)


@inlined
def _admit(state: WalkState, number: int, ids: np.ndarray, end: int) -> int:
    """Add to the lists, at `end`, the queries that have the box within the radius."""
    tree, quantizer = state.guide.tree, state.guide.tree.quantizer
    box, width, first = tree.boxes[number], tree.boxes.shape[2], 0
    # A barred query has a box of its own.
    step = 1 if len(state.barred) else 64
    while first < len(ids):
        some, first = ids[first : first + step], first + step
        if len(state.barred):
            tags, barred = state.barring.pairs[number], state.barred[some[0]]
            if tags[0] == barred and tags[1] == NO_TAG:
                continue
            (box,) = box_without(tree, state.barring, number, barred)
        bits = (2 << len(some) - 1) - 1
        if width:
            bits = near_box(
                *(quantizer.norm, box, width, quantizer.caps),
                *(state.guide.approx, state.radii.radius, some, len(some)),
            )
        while bits:
            state.lists[end], end, bits = some[lowest_bit(bits)], end + 1, bits & (bits - 1)
    return end


@inlined
def _scan_leaf(state: WalkState, node: Any, visitors: np.ndarray, logged: int) -> tuple:
    """Count the candidates in the log after a leaf, and the pairs swept in it."""
    tree, full = state.tree, len(state.log) - MANY * SWEEP
    stop: Any = np.int64(node.stop)
    swept = 0
    for position in range(node.start, node.stop, SWEEP):
        panel = node.panel + (position - np.int64(node.start)) // PANEL
        panels, ids = tree.panels[panel:], visitors
        size, first, seeded = min(stop - position, SWEEP), 0, False
        if len(state.guide.codes) and len(state.guide.tree.panels):
            ids = state.guide.passed[: _sweep_projections(state, panel, size, visitors)]
        swept += len(ids) * size
        while first < len(ids):
            if logged > full:
                logged = prune(state, logged)
                if 2 * logged > full:
                    return -1, swept
            group = ids[first : first + MANY]
            words = _sweep(state, tree, panel, size, state.codes, state.radii.radius, group)
            # Queries at home come last. Sweeping twice is cheaper than logging their whole leaf.
            is_new = state.radii.radius[group[len(group) - 1]] == np.inf
            seeded = is_new and not seeded and size > state.radii.k + 8
            if seeded:
                _seed(state, panels, position, size, group)
                continue
            while words:
                word, words = lowest_bit(words), words & (words - 1)
                q = group[word // HIT_WORDS]
                logged = _log_hits(state, panels, position, q, word, logged)
            first += MANY
    return logged, swept


@inlined
def _sweep_projections(state: WalkState, panel: int, size: int, ids: np.ndarray) -> int:
    """List the queries that have a row's projection within their radius, and count them."""
    guide, quantizer, count = state.guide, state.guide.tree.quantizer, 0
    for first in range(0, len(ids), MANY):
        group = ids[first : first + MANY]
        for q in range(len(group)):
            error = guide.codes[group[q], quantizer.words - TRAILER + ERROR]
            guide.radius[group[q]] = state.radii.radius[group[q]] + error
        words = _sweep(state, guide.tree, panel, size, guide.codes, guide.radius, group)
        for slot in range(len(group)):
            guide.passed[count] = group[slot]
            count += words >> slot * HIT_WORDS & (1 << HIT_WORDS) - 1 != 0
    return count


@inlined
def _sweep(
    state: WalkState,
    tree: Tree,
    panel: int,
    size: int,
    codes: np.ndarray,
    radii: np.ndarray,
    ids: np.ndarray,
) -> int:
    quantizer = tree.quantizer
    return sweep(
        *(quantizer.kind, tree.panels[panel:], size, quantizer.words, quantizer.caps),
        *(codes, radii, ids, len(ids), state.keys, state.hits),
    )


@inlined
def _seed(state: WalkState, panels: np.ndarray, first: int, size: int, ids: np.ndarray) -> None:
    """Shrink the queries' radii from the last sweep, whose first row is at position `first`."""
    k, error = state.radii.k, np.float32(0)
    for i in range(size if state.tree.quantizer.kind >= INT16 else 0):
        error = max(error, _row_error(panels, i))
    for slot in range(len(ids)):
        q, keys = ids[slot], state.keys[slot]
        for i in range(size if len(state.barred) else 0):
            is_barred = state.barring.placed[first + i] == state.barred[q]
            keys[i] = np.float32(np.inf) if is_barred else keys[i]
        if 3 * k <= 2 * GROUPS:
            kth = kth_of_minima(keys, size, k)
        else:
            kth = bisect(keys, size, k, k // 8, -_own_term(state, q))
        shrink(state.radii, q, _distance(state, q, kth, error) + error)


@inlined
def _log_hits(
    state: WalkState, panels: np.ndarray, first: int, q: int, word: int, logged: int
) -> int:
    """Log the hits in one word from the last sweep, whose first row is at position `first`."""
    tree, bits, keys = state.tree, state.hits[word], state.keys[word // HIT_WORDS]
    if len(state.barred):
        bits &= differing(state.barring.placed, first + word % HIT_WORDS * 64, state.barred[q])
    while bits:
        i, bits = np.uint32(word % HIT_WORDS * 64 + lowest_bit(bits)), bits & (bits - 1)
        error = _row_error(panels, i) if tree.quantizer.kind >= INT16 else np.float32(0)
        distance = _distance(state, q, keys[i], error)
        entry, logged, upper = state.log[logged], logged + 1, distance + error
        entry.query, entry.position = q, first + i
        entry.lower, entry.upper = distance - error, upper
        offer(state.radii, q, upper, tree.copies[first + i] if len(tree.copies) else 1)
    tighten(state.radii, q)
    return logged


@inlined
def _row_error(panels: np.ndarray, i: int) -> Any:
    return panels[i // PANEL, panels.shape[1] - TRAILER + ERROR, i % PANEL]


@inlined
def _own_term(state: WalkState, q: int) -> Any:
    is_integer = state.tree.quantizer.kind >= INT16
    return state.codes[q, state.codes.shape[1] - TRAILER + OWN] if is_integer else np.float32(0)


@inlined
def _distance(state: WalkState, q: int, key: Any, error: Any) -> Any:
    """Give the distance between two codes, from a tile's key and the row's error."""
    if state.tree.quantizer.norm == SQUARES:
        return np.sqrt(max(key + error * error + _own_term(state, q), np.float32(0)))
    return max(key + _own_term(state, q), np.float32(0))


@inlined
def prune(state: WalkState, logged: int) -> int:
    """Drop the candidates that have fallen outside the radius."""
    kept, entries = 0, view(state.log, np.complex128)
    # Deciding for many before moving any lets the loads overlap.
    for first in range(0, logged, 64):
        bits = np.int64(0)
        for i in range(min(logged - first, 64)):
            entry = state.log[first + i]
            bits |= np.int64(entry.lower <= state.radii.radius[entry.query]) << i
        while bits:
            entries[kept] = entries[first + lowest_bit(bits)]
            kept, bits = kept + 1, bits & (bits - 1)
    return kept
