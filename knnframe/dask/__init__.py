"""Queries and training rows as Dask DataFrames, and whole runs on a cluster.

`reading` turns partitions into the `shards` of a `training.Partitioned`. `searching` searches each
shard where it lies and merges the neighbourhoods exactly, and in `calls` the rows that they name
vote by the same code as in one process. All graphs are built from the few shapes in `tasks`.
"""

from knnframe.extras import needs_extra

with needs_extra("dask", "Dask"):
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401

from knnframe.dask.calls import answer, ask
from knnframe.dask.cluster import connect
from knnframe.dask.files import LargeTable
from knnframe.dask.reading import collected, read_collection

__all__ = ["LargeTable", "answer", "ask", "collected", "connect", "read_collection"]
