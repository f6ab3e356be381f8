"""Queries and training rows as Dask DataFrames, and whole runs on a cluster.

Each shard of the training rows is searched where it lies, the neighbourhoods are merged exactly,
and the rows that they name vote by the same code as in one process.

    cluster.py     connecting, and what the workers have to offer
    tasks.py       the few shapes of graph that the rest is built from
    files.py       a large Parquet table as partitions
    reading.py     partitions -> the columns' roles and the encoded shards
    shards.py      a worker's share of the rows, and its search
    medians.py     exact medians, from reductions
    hashes.py      row hashes and samples: the same as in one process
    training.py    training rows that lie on the workers
    searching.py   the neighbours of a block of queries, as tasks
    calls.py       a call of a model's method
    answers.py     the answers of a run
"""

from knnframe.extras import needs_extra

with needs_extra("dask", "Dask"):
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401

from knnframe.dask.answers import answer
from knnframe.dask.calls import ask
from knnframe.dask.cluster import connect
from knnframe.dask.files import LargeTable
from knnframe.dask.reading import collected, read_collection

__all__ = ["LargeTable", "answer", "ask", "collected", "connect", "read_collection"]
