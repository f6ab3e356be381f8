"""Doing with the candidates what `Space.measure` and `neighborhoods.select` do."""

from typing import NamedTuple

import numpy as np

from knnframe.search.compiled.duplicates import copies_from, next_copy
from knnframe.search.compiled.jit import aligned, c_array, inlined, kernel, view
from knnframe.search.compiled.packing import Tree, fetch_row, rows_ahead
from knnframe.search.compiled.simd import count_up_to, exact_key, insert, prefetch
from knnframe.search.compiled.target import WIDTH
from knnframe.search.compiled.tree import sizes_to_starts
from knnframe.search.distance import FARTHEST, Space
from knnframe.search.metrics import LANES, LEAST_SQUARE, MOST_SQUARE, RESCALE, RIGHT_ANGLE, SQUARES
from knnframe.search.neighborhoods import COUNTS, NO_EXTRAS, ORDERED, TIE, Neighborhoods

#: The bits of the least float32 that no setting of the CPU takes for zero.
_LEAST_NORMAL = 1 << 23


class FlatSpace(NamedTuple):
    """A `Space` as kernels take it."""

    points: np.ndarray
    columns: np.ndarray  # see `exact_key`
    norm: int
    cosine: bool


def flatten(space: Space) -> FlatSpace:
    """Lay a space out for the kernels."""
    assert space.metric.norm is not None
    d = space.shape[1]
    padded = np.zeros((2, d + -d % LANES))
    padded[:, :d] = space.factors, np.where(space.categorical, 1, np.inf)
    columns = padded.reshape(2, -1, LANES).swapaxes(0, 1).flatten()
    return FlatSpace(c_array(space.points), columns, space.metric.norm, space.metric.is_angular)


@inlined
def measure(flat: FlatSpace, query: np.ndarray, point: np.ndarray) -> float:
    """Do what `Space.measure` does, for a query that is not a zero vector under cosine."""
    key = exact_key(flat.norm, query, point, flat.columns, len(query), 1.0)
    if flat.cosine:
        return 1.0 if abs(key / 2 - 1) < RIGHT_ANGLE else key / 2
    if flat.norm != SQUARES:
        return min(key, FARTHEST)
    if LEAST_SQUARE <= key <= MOST_SQUARE:
        return np.sqrt(key)
    scale = RESCALE if key < LEAST_SQUARE else 1 / RESCALE
    key = exact_key(SQUARES, query, point, flat.columns, len(query), scale)
    return min(np.sqrt(key) / scale, FARTHEST)


@inlined
def has_no_direction(flat: FlatSpace, query: np.ndarray) -> bool:
    j = 0
    while flat.cosine and j < len(query) and query[j] == 0:
        j += 1
    return j == len(query)


@kernel
def measure_all(flat: FlatSpace, queries: np.ndarray, table: np.ndarray) -> None:
    """Fill in the distance from each query to each row."""
    n, d = flat.points.shape
    # A cacheful of rows at a time.
    for first in range(0, n, 4096 // d + 1):
        for q in range(len(queries)):
            blank = has_no_direction(flat, queries[q])
            for row in range(first, min(first + 4096 // d + 1, n)):
                point = flat.points[row]
                table[q, row] = 1.0 if blank else measure(flat, queries[q], point)


class _Workspace(NamedTuple):
    """What is asked for m queries, and the memory in which it is worked out."""

    queries: np.ndarray
    left_out: np.ndarray  # (m,) rows, or -1
    k: int
    detail: int
    chains: np.ndarray
    ends: np.ndarray  # (m,) where each query's candidates end in `rows`
    rows: np.ndarray
    measured: np.ndarray  # rows, for one query
    distances: np.ndarray
    copies: np.ndarray
    scratch: np.ndarray  # (4, padded k)
    heads: np.ndarray  # a count for each tag


def refine(
    flat: FlatSpace,
    tree: Tree,
    log: np.ndarray,
    queries: np.ndarray,
    left_out: np.ndarray,
    k: int,
    detail: int,
) -> tuple[Neighborhoods, int]:
    """Turn a walk's candidates into neighbourhoods. Also count the rows that were measured."""
    m, logged = len(queries), len(log)
    # Unless a candidate stands for several rows, each query takes k of them.
    spare = logged if len(tree.chains) else logged - m * k
    most = min(spare + k, len(tree.order))
    work = _Workspace(
        *(queries, left_out, k, detail, tree.chains),
        np.zeros(m, np.int64),
        np.empty(logged, np.uint32),
        np.empty(most, np.int64),
        np.empty(most),
        np.empty(most, np.int64),
        aligned(4, (k // WIDTH + 1) * WIDTH, dtype=np.float64),
        np.zeros(tree.n_tags if detail == COUNTS else 0, np.int32),
    )
    extras = [np.empty(spare, field.dtype) for field in NO_EXTRAS]
    out = Neighborhoods(np.empty((m, k), np.int64), np.zeros((m, k)), np.zeros(m), *extras)
    spilled, measured = _refine(flat, tree, log, work, out)
    return Neighborhoods(*out[:3], *(extra[:spilled].copy() for extra in extras)), measured


@kernel
def _refine(
    flat: FlatSpace, tree: Tree, log: np.ndarray, work: _Workspace, out: Neighborhoods
) -> tuple[np.int64, np.int64]:
    _group(log, tree, work)
    spilled = measured = stop = np.int64(0)
    for q in range(len(work.queries)):
        start, stop = stop, work.ends[q]
        candidates, rows = work.rows[start:stop], out.rows[q]
        if work.detail == COUNTS:
            for i in range(stop, min(stop + work.k, len(work.rows))):
                prefetch(tree.tags, work.rows[i])
        fit = not len(tree.chains) and _fit_exactly(candidates, work.left_out[q], rows)
        if fit and work.detail == COUNTS and _one_tag_leads(rows, tree.tags, work):
            continue
        count = _measure_rows(flat, q, work, start, stop)
        out.kth[q] = _kth(work, count, work.k)
        if fit:
            for i in range(count):
                out.distances[q, i] = work.distances[i]
        else:
            spilled = _choose(q, work, count, out, spilled)
        if work.detail == ORDERED:
            _put_in_order(work.scratch, out.kth[q] * (1 - TIE), rows, out.distances[q])
        measured += count
    return spilled, measured


@inlined
def _group(log: np.ndarray, tree: Tree, work: _Workspace) -> None:
    """Sort the candidates by query, by counting."""
    for i in range(len(work.rows)):
        work.ends[log[i].query] += 1
    sizes_to_starts(work.ends)
    for i in range(len(work.rows)):
        entry = log[i]
        place = work.ends[entry.query]
        work.ends[entry.query] += 1
        work.rows[place] = tree.order[entry.position]
        if len(tree.chains):
            prefetch(tree.chains, 3 * np.int64(work.rows[place]))


@inlined
def _fit_exactly(candidates: np.ndarray, left_out: int, rows: np.ndarray) -> bool:
    """If there are just k candidates besides the one left out, they are the rows."""
    if len(candidates) > len(rows) + (left_out >= 0):
        return False
    kept = 0
    for i in range(len(candidates)):
        if candidates[i] != left_out:
            if kept == len(rows):
                return False
            rows[kept], kept = candidates[i], kept + 1
    return True


@inlined
def _one_tag_leads(rows: np.ndarray, tags: np.ndarray, work: _Workspace) -> bool:
    voters, heads = work.copies, work.heads
    # Separate loops let the loads overlap.
    for i in range(len(rows)):
        voters[i] = tags[rows[i]]
    for i in range(len(rows)):
        heads[voters[i]] += 1
    most = leading = 0
    for i in range(len(rows)):
        most = max(most, heads[voters[i]])
    for i in range(len(rows)):
        leading += heads[voters[i]] == most
    for i in range(len(rows)):
        heads[voters[i]] = 0
    return leading == most


@inlined
def _measure_rows(flat: FlatSpace, q: int, work: _Workspace, start: int, stop: int) -> int:
    """Measure one query's candidates, and count them."""
    query, left_out, ahead = work.queries[q], work.left_out[q], rows_ahead(flat.points)
    blank, count = has_no_direction(flat, query), 0
    # Where all candidates are sure to be measured, fetching runs on into the next query's.
    runs_on = work.detail != COUNTS and ahead > work.k
    last = len(work.rows) if runs_on else stop
    for i in range(start if runs_on else start - ahead, stop):
        if i + ahead < last:
            fetch_row(flat.points, work.rows[i + ahead])
        if i >= start:
            row = np.int64(work.rows[i])
            row = next_copy(work.chains, row, left_out) if row == left_out else row
            if row >= 0:
                at, count = count, count + 1
                point = flat.points[row]
                work.distances[at] = 1.0 if blank else measure(flat, query, point)
                work.measured[at], work.copies[at] = row, copies_from(work.chains, row, left_out)
    return count


@inlined
def _kth(work: _Workspace, count: int, k: int) -> float:
    """Find the k-th smallest distance, from whichever end is closer."""
    total, largest, smallest = 0, 0.0, work.scratch[0]
    for i in range(count):
        total, largest = total + work.copies[i], max(largest, work.distances[i])
    if total == k:
        return largest
    rank, sign = (k, 1.0) if total >= 2 * k else (total - k + 1, -1.0)
    _clear(smallest)
    for i in range(count):
        insert(smallest, rank, sign * work.distances[i], work.copies[i])
    return sign * smallest[rank - 1]


@inlined
def _clear(padded: np.ndarray) -> None:
    for i in range(len(padded)):
        padded[i] = np.inf


@inlined
def _choose(q: int, work: _Workspace, count: int, out: Neighborhoods, spilled: int) -> int:
    """List the measured rows that fit among the k, and spill the other tied ones."""
    least, most, left_out = out.kth[q] * (1 - TIE), out.kth[q] * (1 + TIE), work.left_out[q]
    places, within = work.k, 0
    for i in range(count):
        places -= work.copies[i] * (work.distances[i] < least)
        within += work.copies[i] * (work.distances[i] <= most)
    last, chosen = np.inf, 0
    if within > work.k and work.detail != COUNTS:
        last = _last_tied_row(work, count, left_out, least, most, places)
    for i in range(count):
        row, gap, copies = work.measured[i], work.distances[i], work.copies[i]
        if gap > most:
            continue
        while copies and (gap < least or (places and row <= last)):
            out.rows[q, chosen], out.distances[q, chosen] = row, gap
            chosen, copies, places = chosen + 1, copies - 1, places - (gap >= least)
            if copies and work.detail != COUNTS:
                row = next_copy(work.chains, row, left_out)
        if copies:
            out.extra_query[spilled], out.extra_row[spilled] = q, row
            out.extra_distance[spilled], out.extra_count[spilled] = gap, copies
            spilled += 1
    return spilled


@inlined
def _last_tied_row(
    work: _Workspace, count: int, left_out: int, least: float, most: float, places: int
) -> float:
    """Give the last of the tied rows for which there are places."""
    earliest = work.scratch[0]
    _clear(earliest)
    for i in range(count):
        row = work.measured[i]
        if least <= work.distances[i] <= most:
            while 0 <= row < earliest[places - 1]:
                insert(earliest, places, np.float64(row), 1)
                row = next_copy(work.chains, row, left_out)
    return earliest[places - 1]


@inlined
def _put_in_order(
    scratch: np.ndarray, tied: float, rows: np.ndarray, distances: np.ndarray
) -> None:
    """Order the rows by distance, up to `tied`, and then by number."""
    k, keys, numbers, gaps = len(rows), view(scratch[0], np.float32), scratch[1], scratch[2]
    # Counting the smaller keys places a row with no branch. Its index makes each key unique.
    bits, places, spare = view(scratch[0], np.int32), view(scratch[3], np.int64), 1
    while spare < k:
        spare *= 2
    for i in range(k):
        keys[i], numbers[i], gaps[i] = min(min(distances[i], tied), 1e38), rows[i], distances[i]
        bits[i] = (bits[i] + _LEAST_NORMAL) & -spare | i
    for i in range(k):
        places[i] = count_up_to(keys, k, keys[i]) - 1
    for i in range(k):
        rows[places[i]], distances[places[i]] = numbers[i], gaps[i]
    # Those keys were rounded, so an insertion sort finishes.
    for i in range(1, k):
        row, gap, at = rows[i], distances[i], i
        while at and (min(distances[at - 1], tied), rows[at - 1]) > (min(gap, tied), row):
            rows[at], distances[at], at = rows[at - 1], distances[at - 1], at - 1
        rows[at], distances[at] = row, gap
