"""Exact nearest neighbours: arrays in, `Neighborhoods` out.

Every engine filters, then measures. The filter works on a low-precision sketch of the rows and
discards only what a proven bound rules out. What is left is measured in float64, in one fixed
order of operations, so that all engines return the same bits.

    distance.py       what a distance is, and the float64 measure
    sketch.py         the float32 coordinates that filters use, and their error bound
    neighborhoods.py  the result, and the tie rule
    index.py          feeds batches of queries to an engine
    choice.py         which engine a job gets
    cache.py          where compiled kernels are kept
    workers.py        threads
    plain.py          the NumPy engines, for jobs too small to pay for loading kernels
    compiled/         the numba engine: a kd-tree whose leaves are scanned by SIMD tiles
"""

from knnframe.search.choice import load_kernels
from knnframe.search.distance import Distance
from knnframe.search.index import Index
from knnframe.search.neighborhoods import TIE, Neighborhoods, merge
from knnframe.search.workers import available_cores

__all__ = ["TIE", "Distance", "Index", "Neighborhoods", "available_cores", "load_kernels", "merge"]
