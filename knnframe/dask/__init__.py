"""Queries and training rows as Dask DataFrames, and whole runs on a cluster.

`fit`, `evaluate` and the model's methods come here by themselves when they are given a Dask
collection. Each shard of the training rows is searched where it lies, the neighbourhoods are
merged exactly, and the rows that they name vote by the same code as in one process.

    cluster.py     connecting, and what the workers have to offer
    tasks.py       the few shapes of graph that the rest is built from
    heap.py        a faster allocator setting while a task searches
    files.py       a large Parquet table as partitions
    reading.py     partitions -> the columns' roles and the encoded shards
    shards.py      a worker's share of the rows, and its search
    totals.py      the statistics of all the rows, from reductions
    sampling.py    row hashes and samples: the same as in one process
    training.py    the partitioned table, standing in for the training rows
    fitted.py      classifiers whose search runs on the cluster
    request.py     a call of a model's method, as tasks
    model.py       `fit` and the model's methods
    run.py         `evaluate`, and the command line's runs
"""

from knnframe.dispatch import needs_extra

with needs_extra("dask", "Dask"):
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401

from knnframe.dask.cluster import connect
from knnframe.dask.files import LargeTable
from knnframe.dask.model import classify, explain, fit, neighbors, predict, probabilities
from knnframe.dask.run import ClusterRun, evaluate

__all__ = [
    "ClusterRun",
    "LargeTable",
    "classify",
    "connect",
    "evaluate",
    "explain",
    "fit",
    "neighbors",
    "predict",
    "probabilities",
]
