"""Exact nearest neighbours: arrays in, `Neighborhoods` out.

Every engine filters, then refines. The filter works on low-precision approximations of the rows and
discards only what a proven bound rules out. The candidates that are left are measured in float64,
in one fixed order of operations, so that all engines return the same bits.

    metrics.py        the table of metrics
    distance.py       a metric over weighted columns, and the float64 measure
    approximation.py  the float32 coordinates that filters use, and their error bound
    directions.py     the directions in which rows spread most
    neighborhoods.py  the result, and the selection of the k nearest with their ties
    index.py          chooses an engine, and feeds it batches of queries
    loading.py        when the kernels are loaded or compiled
    brute.py          the NumPy engines, for small jobs and for want of kernels
    compiled/         the numba engine: a kd-tree whose leaves are scanned by SIMD tiles
"""

from knnframe.search.directions import widest_directions
from knnframe.search.distance import Distance
from knnframe.search.index import Index
from knnframe.search.loading import load_kernels
from knnframe.search.metrics import METRICS
from knnframe.search.neighborhoods import TIE, Collector, Neighborhoods, merge, stack

__all__ = [
    "METRICS",
    "TIE",
    "Collector",
    "Distance",
    "Index",
    "Neighborhoods",
    "load_kernels",
    "merge",
    "stack",
    "widest_directions",
]
