"""The result of a search, and the selection of the k nearest rows with their ties."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

#: A distance within this share of the k-th is tied with it.
TIE = 1e-9

#: How much a caller needs to know of each query's k rows. UNORDERED ones come in any order.
#: COUNTS serves a count of heads by tag under fair ties: a row may also stand in for others of its
#: tag and distance, and where one tag leads and no tie spills over, distances may be given as 0.
COUNTS, UNORDERED, ORDERED = range(3)


class _Entries(NamedTuple):
    """A flat list of neighbours, each of which stands for `copies` rows."""

    query: np.ndarray
    row: np.ndarray
    distance: np.ndarray
    copies: np.ndarray

    def pick(self, which: np.ndarray) -> _Entries:
        return _Entries(*(field[which] for field in self))


NO_EXTRAS = _Entries(*(np.empty(0, dtype) for dtype in (np.int64, np.int64, np.float64, np.int64)))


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
        starts, ends = self.extra_query.searchsorted([positions, positions + 1])
        sizes = ends - starts
        query = np.repeat(np.arange(len(sizes)), sizes)
        entries = np.arange(len(query)) + (starts - np.cumsum(sizes) + sizes)[query]
        return Neighborhoods(rows, distances, kth, query, *(field[entries] for field in self[4:]))

    def narrow(self, k: int) -> Neighborhoods:
        """Give what a search for a smaller k gives. The search must have been ordered."""
        if k == self.rows.shape[1]:
            return self
        rows, distances = self.rows[:, :k].copy(), self.distances[:, :k].copy()
        kth = distances[:, -1].copy()
        least, most = kth * (1 - 3 * TIE), kth * (1 + 3 * TIE)
        # Exact ties are in training order already; only ties short of equality are selected again.
        beyond = _within(self.distances[:, k:], self.rows[:, k:], most)
        close = _joined([beyond, self._extras.pick(self.extra_distance <= most[self.extra_query])])
        is_uneven = ((distances >= least[:, None]) & (distances != kth[:, None])).any(axis=1)
        is_uneven[close.query[close.distance != kth[close.query]]] = True
        extras = [close.pick(~is_uneven[close.query])]
        if len(uneven := np.flatnonzero(is_uneven)):
            again = merge([self.take(uneven)], k)
            rows[uneven], distances[uneven], kth[uneven] = again[:3]
            extras.append(_Entries(uneven[again.extra_query], *again[4:]))
        return Neighborhoods(rows, distances, kth, *_by_query(extras))

    def lumped(self, tags: np.ndarray) -> Neighborhoods:
        """Give the same, with one extra entry for each run of rows of one tag and distance."""
        keys = self.extra_query << 32 | tags.take(self.extra_row)
        order = keys.argsort(kind="stable")
        extras = self._extras.pick(order)
        starts = np.flatnonzero(
            np.diff(keys[order], prepend=-1) | (np.diff(extras.distance, prepend=-1) != 0)
        )
        return Neighborhoods(
            *self[:3], *extras.pick(starts)[:3], np.add.reduceat(extras.copies, starts)
        )

    @property
    def _extras(self) -> _Entries:
        return _Entries(*self[3:])


class Collector:
    """Puts the batches of a scan of m queries in the queries' order, from any thread."""

    def __init__(self, m: int, k: int) -> None:
        self._listed = np.empty((m, k), dtype=np.int64), np.empty((m, k)), np.empty(m)
        self._extras = [NO_EXTRAS]

    def add(self, positions: np.ndarray, hoods: Neighborhoods) -> None:
        for whole, part in zip(self._listed, hoods, strict=False):
            whole[positions] = part
        if len(hoods.extra_query):
            self._extras.append(_Entries(positions[hoods.extra_query], *hoods[4:]))

    def whole(self) -> Neighborhoods:
        return Neighborhoods(*self._listed, *_by_query(self._extras))


def merge(parts: Sequence[Neighborhoods], k: int) -> Neighborhoods:
    """Combine searches of the same queries in disjoint partitions of the training rows.

    Rows must be global positions already. A part is narrower than k only if it lists its whole
    partition; so is the result, if the partitions hold fewer than k rows between them.
    """
    table = np.hstack([part.distances for part in parts])
    rows = np.hstack([part.rows for part in parts])
    extras = _joined([part._extras for part in parts])
    return select(table, rows, min(k, table.shape[1]), True, extras)


def stack(parts: Sequence[Neighborhoods]) -> Neighborhoods:
    """Put the neighbourhoods of several batches of queries end to end."""
    starts = np.cumsum([0] + [len(part.kth) for part in parts[:-1]])
    shifted = [
        part._replace(extra_query=part.extra_query + start)
        for part, start in zip(parts, starts, strict=True)
    ]
    return Neighborhoods(*map(np.concatenate, zip(*shifted, strict=True)))


def select(
    table: np.ndarray, rows: np.ndarray | None, k: int, ordered: bool, extras: _Entries = NO_EXTRAS
) -> Neighborhoods:
    """Keep each query's k nearest candidates, and those that are tied with the k-th.

    The candidates are `extras`, and an (m, width) table of at least k distances for each query,
    padded with infinity. `rows` names the row in each cell; None means the cell's column.
    """
    (m, width), kth = table.shape, _kth_distance(table, extras, k)
    tied_from, tied_to = kth * (1 - TIE), kth * (1 + TIE)
    cells, starts = np.flatnonzero(table <= tied_to[:, None]), np.arange(m + 1) * width
    sizes, distances = np.diff(cells.searchsorted(starts)), table.take(cells)
    listed = cells - starts[:-1].repeat(sizes) if rows is None else rows.take(cells)
    extras = extras.pick(extras.distance <= tied_to[extras.query])
    if len(cells) > m * k or len(extras.row):
        is_nearer = distances < tied_from.repeat(sizes)
        at = np.flatnonzero(~is_nearer)
        tied = _Entries(cells[at] // width, listed[at], distances[at], np.ones_like(at))
        n_nearer = sizes - np.bincount(tied.query, minlength=m)
        chosen, extras = _earliest(_joined([tied, extras]), k - n_nearer)
        places = n_nearer.cumsum()[chosen.query]
        listed = np.insert(listed[is_nearer], places, chosen.row)
        distances = np.insert(distances[is_nearer], places, chosen.distance)
    listed, distances = listed.reshape(m, k), distances.reshape(m, k)
    if ordered:
        order = _nearest_first(np.minimum(distances, tied_from[:, None]), listed)
        listed, distances = listed.take(order), distances.take(order)
    return Neighborhoods(listed, distances, kth, *extras)


def _kth_distance(table: np.ndarray, extras: _Entries, k: int) -> np.ndarray:
    kth = np.partition(table, k - 1, axis=1)[:, k - 1].copy()
    # Only a tie short of equality leaves an extra entry nearer than a listed one.
    nearer = extras.pick(extras.distance < kth[extras.query])
    if len(queries := np.unique(nearer.query)):
        listed = _within(table[queries], np.zeros(table[queries].shape, int), kth[queries])
        both = _joined([listed._replace(query=queries[listed.query]), nearer])
        both = both.pick(np.lexsort((both.distance, both.query)))
        before = _rows_before(both)
        kth[queries] = both.distance[(before < k) & (before + both.copies >= k)]
    return kth


def _earliest(tied: _Entries, places: np.ndarray) -> tuple[_Entries, _Entries]:
    """Give each query's places to its earliest rows: list these one by one, and then the rest."""
    tied = tied.pick(np.argsort(tied.query * (tied.row.max() + 1) + tied.row, stable=True))
    fitting = np.clip(places[tied.query] - _rows_before(tied), 0, tied.copies)
    rest = tied._replace(copies=tied.copies - fitting)
    return tied.pick(np.arange(len(fitting)).repeat(fitting)), rest.pick(rest.copies > 0)


def _within(table: np.ndarray, rows: np.ndarray, most: np.ndarray) -> _Entries:
    """List the cells of a table that are within each query's limit."""
    query, _ = cells = np.nonzero(table <= most[:, None])
    return _Entries(query, rows[cells], table[cells], np.ones_like(query))


def _nearest_first(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give the cells of an (m, k) table in each query's order of key and then row."""
    starts = np.arange(0, keys.size, keys.shape[1])[:, None]
    order = keys.argsort(axis=1, stable=True) + starts
    # Sorting by two keys is several times slower, and few queries need it.
    is_astray = (np.diff(keys.take(order)) == 0) & (np.diff(rows.take(order)) < 0)
    astray = np.unique(is_astray.nonzero()[0])
    order[astray] = np.lexsort((rows[astray], keys[astray])) + starts[astray]
    return order


def _rows_before(entries: _Entries) -> np.ndarray:
    """Count the rows that precede each entry within its query."""
    before = np.cumsum(entries.copies) - entries.copies
    sizes = np.bincount(entries.query)
    return before - np.repeat(before[np.cumsum(sizes) - sizes], sizes)


def _joined(parts: Sequence[_Entries]) -> _Entries:
    return _Entries(*map(np.concatenate, zip(*parts, strict=True)))


def _by_query(parts: Sequence[_Entries]) -> _Entries:
    entries = _joined(parts)
    return entries.pick(entries.query.argsort(stable=True))
