"""The NumPy engines: one that measures every row, and one that filters first."""

import numpy as np

from knnframe.search.approximation import FLOOR, ROUNDING, TRUSTED, fit_approximation
from knnframe.search.distance import Space
from knnframe.search.metrics import LARGEST, SQUARES
from knnframe.search.neighborhoods import ORDERED, Ignored, Neighborhoods, select
from knnframe.threads import single_threaded_blas, spans

#: Cells in a batch's table of queries by rows, and in a temporary that should stay in the cache.
TABLE_CELLS, CACHED_CELLS = 2**18, 2**16
#: The gaps in a batch, which bound the wait after Ctrl-C.
_MOST_GAPS = 2**28


class Dense:
    """Measures every row: the best way for tiny jobs, and when k is a large share of the rows."""

    def __init__(self, space: Space, tags: np.ndarray) -> None:
        self.space, self.tags, self.stand_ins = space, tags, tags[:0]

    def batches(self, queries: np.ndarray, k: int, threads: int) -> list[np.ndarray]:
        """Share out the positions of the queries."""
        size = min(TABLE_CELLS // len(self.space.points), _MOST_GAPS // self.space.points.size)
        return [np.arange(span.start, span.stop) for span in spans(len(queries), size)]

    def search(self, queries: np.ndarray, k: int, ignored: Ignored, detail: int) -> Neighborhoods:
        """Search for one batch of points."""
        table = self._table(queries)
        ignored.blank(table, self.tags, np.inf)
        return select(table, None, k, detail == ORDERED)

    def _table(self, queries: np.ndarray) -> np.ndarray:
        n, d = self.space.points.shape
        table = np.empty((len(queries), n))
        for across in spans(n, CACHED_CELLS // d):
            points = np.ascontiguousarray(self.space.points[across].T)[:, None]
            for down in spans(len(queries), CACHED_CELLS // points.size):
                table[down, across] = self.space.measure(queries[down].T[:, :, None], points)
        return table


class Filtered(Dense):
    """Measures only the rows whose approximations are within a query's radius."""

    def __init__(self, space: Space, tags: np.ndarray) -> None:
        super().__init__(space, tags)
        self.approximation = fit_approximation(space)
        self.squared = space.metric.norm == SQUARES
        n, d = space.points.shape
        # Squared gaps in numeric columns are one matrix product; other gaps go column by column.
        self.multiplied = ~space.categorical & self.squared
        self.product = np.empty((self.multiplied.sum() + 1, n))
        self.columns = np.empty((d + 1 - len(self.product), n), dtype=np.float32)
        for span in spans(n, CACHED_CELLS // d):
            approx = self.approximation.apply(space.points[span]).T
            self.product[:-1, span] = approx[self.multiplied]
            self.columns[:, span] = approx[~self.multiplied]
        self.product[-1] = np.einsum("jn,jn->n", self.product[:-1], self.product[:-1])

    def search(self, queries: np.ndarray, k: int, ignored: Ignored, detail: int) -> Neighborhoods:
        """Search for one batch of points."""
        approx = self.approximation.apply(queries)
        keys = self._keys(approx)
        ignored.blank(keys, self.tags, np.inf)
        within = keys <= self._limits(approx, _at_least_kth(keys, k)).astype(keys.dtype)[:, None]
        ignored.blank(within, self.tags, False)
        return select(*self._measure(queries, within), k, detail == ORDERED)

    def _keys(self, approx: np.ndarray) -> np.ndarray:
        """Give the approximate distances, or their squares less the query's own squared length."""
        if not self.squared:
            return self._column_keys(approx)
        left = np.ones((len(approx), len(self.product)))
        left[:, :-1] = -2 * approx[:, self.multiplied]
        with single_threaded_blas():
            keys = left @ self.product
        if len(self.columns):
            keys += self._column_keys(approx[:, ~self.multiplied])
        return keys

    def _column_keys(self, approx: np.ndarray) -> np.ndarray:
        keys = np.zeros((len(approx), self.columns.shape[1]), dtype=np.float32)
        gaps = np.empty_like(keys)
        combine = np.maximum if self.space.metric.norm == LARGEST else np.add
        caps = self.approximation.caps[~self.multiplied]
        for values, column, cap in zip(approx.T[:, :, None], self.columns, caps, strict=True):
            if cap < np.inf:
                np.multiply(values != column, cap * cap if self.squared else cap, out=gaps)
            else:
                np.abs(np.subtract(values, column, out=gaps), out=gaps)
            combine(keys, gaps, out=keys)
        return keys

    def _limits(self, approx: np.ndarray, kth_keys: np.ndarray) -> np.ndarray:
        """Turn each query's k-th key into its radius, as a key."""
        numeric = np.abs(approx[:, ~self.space.categorical], dtype=np.float64)
        own = np.square(numeric).sum(axis=1)
        bound = np.sqrt(np.maximum(kth_keys + own, 0)) if self.squared else kth_keys
        # The float64 product errs by under (d + 2) 2^-53 (|q| + |x|)^2, before the square root.
        rounding = ROUNDING + self.squared * 2.0**-25 * np.sqrt(len(self.product) + 1)
        length = np.sqrt(own) if self.squared else numeric.sum(axis=1)
        slack = rounding * length + FLOOR * approx.shape[1]
        radius = (bound + 2 * slack) * (1 + 3 * self.approximation.error)
        radius[np.maximum(bound, np.abs(approx).max(axis=1)) > TRUSTED] = np.inf
        return np.square(radius) - own if self.squared else radius

    def _measure(self, queries: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give a padded table of the candidates' distances, and one of their rows."""
        m, n = within.shape
        cells = np.flatnonzero(within)
        sizes = np.diff(np.searchsorted(cells, np.arange(m + 1) * n))
        query = np.repeat(np.arange(m), sizes)
        row = cells - query * n
        distances = np.empty(len(cells))
        for span in spans(len(cells), CACHED_CELLS // queries.shape[1]):
            ends = queries.take(query[span], axis=0), self.space.points.take(row[span], axis=0)
            distances[span] = self.space.measure(ends[0].T, ends[1].T)
        filled = np.arange(sizes.max()) < sizes[:, None]
        table, rows = np.full(filled.shape, np.inf), np.empty(filled.shape, dtype=np.int64)
        table[filled], rows[filled] = distances, row
        return table, rows


def _at_least_kth(keys: np.ndarray, k: int) -> np.ndarray:
    """Bound each query's k-th smallest key closely, by the k-th smallest of many groups' minima."""
    m, n = keys.shape
    size = n // max(8 * k, 256)
    if size > 1:
        keys = keys[:, : n - n % size].reshape(m, size, -1).min(axis=1)
    return np.partition(keys, k - 1, axis=1)[:, k - 1].astype(np.float64)
