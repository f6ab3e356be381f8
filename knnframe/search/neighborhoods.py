"""The result of a search, and the tie rule in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

#: A distance within this share of the k-th is tied with it.
TIE = 1e-9

#: How much a caller needs to know of each query's k rows. UNORDERED ones come in any order.
#: COUNTS serves a count of heads by tag under fair ties: a row may also stand in for others of its
#: tag and distance, and where one tag leads and no tie spills over, distances may be given as 0.
COUNTS, UNORDERED, ORDERED = range(3)

_NO_EXTRAS = tuple(np.empty(0, dtype) for dtype in (np.int64, np.int64, np.float64, np.int64))


class Ignored(NamedTuple):
    """What each of m queries may not have as a neighbour. At least k rows must remain."""

    row: np.ndarray | None = None  # (m,)
    tag: np.ndarray | None = None  # (m,) all the rows that have it

    def take(self, positions: np.ndarray) -> Ignored:
        """Give the same for the queries at these positions."""
        return Ignored(*(None if field is None else field[positions] for field in self))

    def blank(self, table: np.ndarray, tags: np.ndarray, value: float) -> None:
        """Overwrite the ignored cells of an (m, rows) table."""
        if self.row is not None:
            table[np.arange(len(table)), self.row] = value
        if self.tag is not None:
            np.putmask(table, tags == self.tag[:, None], value)


class Neighborhoods(NamedTuple):
    """The k nearest rows of m queries, and the rows tied with the k-th that did not fit.

    `rows` and `distances` are (m, k): the rows clearly nearer than `kth` by (distance, row), then
    the earliest tied rows in training order. The `extra_` arrays are flat and ascend by query;
    an entry stands for `extra_count` rows with the tag and the distance of `extra_row`.
    """

    rows: np.ndarray
    distances: np.ndarray
    kth: np.ndarray
    extra_query: np.ndarray
    extra_row: np.ndarray
    extra_distance: np.ndarray
    extra_count: np.ndarray

    def take(self, positions: np.ndarray) -> Neighborhoods:
        """Give the neighbourhoods of the queries at these positions, in that order."""
        positions = np.asarray(positions)
        rows, distances, kth = (field.take(positions, axis=0) for field in self[:3])
        if not len(self.extra_query):
            return Neighborhoods(rows, distances, kth, *self[3:])
        starts, ends = self._extra_bounds(positions)
        sizes = ends - starts
        query = np.repeat(np.arange(len(sizes)), sizes)
        entries = np.arange(len(query)) + (starts - np.cumsum(sizes) + sizes)[query]
        return Neighborhoods(rows, distances, kth, query, *(field[entries] for field in self[4:]))

    def _extra_bounds(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if 16 * len(positions) < len(self.kth):
            return tuple(self.extra_query.searchsorted([positions, positions + 1]))
        sizes = np.bincount(self.extra_query, minlength=len(self.kth))
        ends = np.cumsum(sizes)[positions]
        return ends - sizes[positions], ends

    def narrow(self, k: int) -> Neighborhoods:
        """Give what a search for a smaller k gives. The search must have been ordered."""
        if k == self.rows.shape[1]:
            return self
        rows, distances = self.rows[:, :k].copy(), self.distances[:, :k].copy()
        kth = distances[:, -1].copy()
        # Exact ties are in training order already; only ties short of equality need sorting.
        close = self._entries(kth * (1 - 3 * TIE), kth * (1 + 3 * TIE), skip=k)
        uneven = _has_uneven_tie(distances, kth)
        uneven[close.query[close.distance != kth[close.query]]] = True
        extras = close.pick(~uneven[close.query])
        if uneven.any():
            again = np.flatnonzero(uneven)
            entries = self.take(again)._entries(0 * kth[again], kth[again] * (1 + 4 * TIE))
            redone = _settle(entries, len(again), k)
            rows[again], distances[again], kth[again] = redone[:3]
            extras = _joined([extras, _Entries(again[redone.extra_query], *redone[4:])])
        return Neighborhoods(
            rows, distances, kth, *extras.pick(np.argsort(extras.query, kind="stable"))
        )

    def lumped(self, tags: np.ndarray) -> Neighborhoods:
        """Give the same, with one extra entry for each run of rows of one tag and distance."""
        keys = self.extra_query << 32 | tags.take(self.extra_row)
        order = keys.argsort(kind="stable")
        extras = _Entries(*self[3:]).pick(order)
        starts = np.flatnonzero(
            np.diff(keys[order], prepend=-1) | (np.diff(extras.distance, prepend=-1) != 0)
        )
        return Neighborhoods(
            *self[:3], *extras.pick(starts)[:3], np.add.reduceat(extras.copies, starts)
        )

    def _entries(self, least: np.ndarray, most: np.ndarray, skip: int = 0) -> _Entries:
        """List the rows within each query's range of distances, but for its first `skip`."""
        distances = self.distances[:, skip:]
        query, rank = np.nonzero((distances >= least[:, None]) & (distances <= most[:, None]))
        listed = _Entries(
            query, self.rows[query, rank + skip], distances[query, rank], np.ones_like(query)
        )
        extras = _Entries(*self[3:])
        inside = (extras.distance >= least[extras.query]) & (extras.distance <= most[extras.query])
        return _joined([listed, extras.pick(inside)])


class Collector:
    """Puts the batches of a scan of m queries in the queries' order, from any thread."""

    def __init__(self, m: int, k: int) -> None:
        self._listed = np.empty((m, k), dtype=np.int64), np.empty((m, k)), np.empty(m)
        self._extras: list[_Entries] = []

    def add(self, positions: np.ndarray, hoods: Neighborhoods) -> None:
        for whole, part in zip(self._listed, hoods, strict=False):
            whole[positions] = part
        if len(hoods.extra_query):
            self._extras.append(_Entries(positions[hoods.extra_query], *hoods[4:]))

    def whole(self) -> Neighborhoods:
        if not self._extras:
            return Neighborhoods(*self._listed, *_NO_EXTRAS)
        extras = _joined(self._extras)
        return Neighborhoods(*self._listed, *extras.pick(extras.query.argsort(kind="stable")))


class _Entries(NamedTuple):
    query: np.ndarray
    row: np.ndarray
    distance: np.ndarray
    copies: np.ndarray

    def pick(self, which: np.ndarray) -> _Entries:
        return _Entries(*(field[which] for field in self))


def _joined(parts: Sequence[_Entries]) -> _Entries:
    return _Entries(*map(np.concatenate, zip(*parts, strict=True)))


def _has_uneven_tie(distances: np.ndarray, kth: np.ndarray) -> np.ndarray:
    kth = kth[:, None]
    return ((distances >= kth * (1 - 3 * TIE)) & (distances != kth)).any(axis=1)


def merge(parts: Sequence[Neighborhoods], k: int) -> Neighborhoods:
    """Combine searches of the same queries in disjoint partitions of the training rows.

    Rows must be global positions already. A part is narrower than k only if it lists its whole
    partition.
    """
    m = len(parts[0].kth)
    most = np.full(m, np.inf)
    for part in parts:
        if part.rows.shape[1] >= k:
            most = np.minimum(most, part.kth * (1 + TIE))
    return _settle(_joined([part._entries(np.zeros(m), most) for part in parts]), m, k)


def stack(parts: Sequence[Neighborhoods]) -> Neighborhoods:
    """Put the neighbourhoods of several batches of queries end to end."""
    starts = np.cumsum([0] + [len(part.kth) for part in parts[:-1]])
    shifted = [
        part._replace(extra_query=part.extra_query + start)
        for part, start in zip(parts, starts, strict=True)
    ]
    return Neighborhoods(*map(np.concatenate, zip(*shifted, strict=True)))


def _settle(entries: _Entries, m: int, k: int) -> Neighborhoods:
    """Apply the tie rule to flat entries, which hold at least k rows for each of m queries."""
    entries = entries.pick(np.lexsort((entries.distance, entries.query)))
    before = _rows_before(entries)
    kth = entries.distance[(before < k) & (before + entries.copies >= k)]
    entries = entries.pick(entries.distance <= kth[entries.query] * (1 + TIE))
    rank = np.minimum(entries.distance, kth[entries.query] * (1 - TIE))
    entries = entries.pick(np.lexsort((entries.row, rank, entries.query)))
    fitting = np.clip(k - _rows_before(entries), 0, entries.copies)
    rest = entries._replace(copies=entries.copies - fitting)
    return Neighborhoods(
        np.repeat(entries.row, fitting).reshape(m, k),
        np.repeat(entries.distance, fitting).reshape(m, k),
        kth,
        *rest.pick(rest.copies > 0),
    )


def _rows_before(entries: _Entries) -> np.ndarray:
    """Count the rows that precede each entry within its query."""
    before = np.cumsum(entries.copies) - entries.copies
    sizes = np.bincount(entries.query)
    return before - np.repeat(before[np.cumsum(sizes) - sizes], sizes)


def select(table: np.ndarray, rows: np.ndarray | None, k: int, ordered: bool) -> Neighborhoods:
    """Apply the tie rule to an (m, width) table of distances, which is padded with infinity.

    `rows` names the row in each cell, ascending along the width; None means the cell's column.
    """
    m, width = table.shape
    kth = np.partition(table, k - 1, axis=1)[:, k - 1].copy()
    cells: np.ndarray = np.flatnonzero(table <= (kth * (1 + TIE))[:, None])
    distances, nearer = table.ravel().take(cells), kth * (1 - TIE)
    surplus = _surplus(cells, distances, nearer, width, k)
    spilled, spilled_distances = cells[surplus], distances[surplus]
    if len(surplus):
        cells, distances = np.delete(cells, surplus), np.delete(distances, surplus)
    cells, distances = cells.reshape(m, k), distances.reshape(m, k)
    if ordered:
        order = np.argsort(np.minimum(distances, nearer[:, None]), axis=1, kind="stable")
        order += np.arange(m)[:, None] * k
        cells, distances = cells.ravel().take(order), distances.ravel().take(order)
    if rows is None:
        cells -= np.arange(m)[:, None] * width
    return Neighborhoods(
        cells if rows is None else rows.ravel().take(cells),
        distances,
        kth,
        spilled // width,
        spilled % width if rows is None else rows.ravel().take(spilled),
        spilled_distances,
        np.ones_like(spilled),
    )


def _surplus(
    cells: np.ndarray, distances: np.ndarray, nearer: np.ndarray, width: int, k: int
) -> np.ndarray:
    """Find the last tied cells of each query that has more than k cells."""
    if len(cells) == len(nearer) * k:
        return cells[:0]
    ends = np.searchsorted(cells, np.arange(len(nearer) + 1) * width)
    sizes = np.diff(ends)
    tied = np.flatnonzero(distances >= np.repeat(nearer, sizes))
    query = cells[tied] // width
    from_last = np.searchsorted(tied, ends[1:])[query] - np.arange(len(tied))
    return tied[from_last <= (sizes - k)[query]]
