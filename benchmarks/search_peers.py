"""Other exact searches, each on all cores and in its quickest precision.

A peer is `fit(rows, labels, k, metric)`, which returns `predict(queries)`. Peers that only search
get a NumPy vote. Cosine reaches every peer as Euclidean distance between unit vectors.

Run as a program, this file holds a `Contest` for another Python, so it imports nothing of knnframe.
"""

import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Predict = Callable[[np.ndarray], np.ndarray]

#: No kd-tree is competitive on more columns than this, and trying one takes minutes.
WIDEST_TREE = 64
#: A trial of this many seconds gives a forecast.
_TELLING = 0.06


class Peer(NamedTuple):
    fit: Callable[[np.ndarray, np.ndarray, int, str], Predict]
    dtype: type
    is_tree: bool
    metrics: tuple[str, ...] = ("euclidean", "cosine", "manhattan", "chebyshev")

    def trained(self, train: pd.DataFrame, k: int, metric: str) -> Callable[[pd.DataFrame], Any]:
        """Fit on a frame, and give a function from a frame of queries to a Series."""

        def array(frame: pd.DataFrame) -> np.ndarray:
            features = frame.drop(columns="label").to_numpy()
            points = np.ascontiguousarray(features, dtype=self.dtype)
            if metric == "cosine":
                return points / np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
            return points

        labels = train["label"].to_numpy()
        predict = self.fit(array(train), labels, k, metric.replace("cosine", "euclidean"))
        return lambda queries: pd.Series(predict(array(queries)), index=queries.index)


def _vote(labels: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    m, classes = len(neighbors), labels.max() + 1
    cells = labels.take(neighbors.reshape(m, -1)) + classes * np.arange(m)[:, None]
    return np.bincount(cells.ravel(), minlength=m * classes).reshape(m, classes).argmax(axis=1)


def _estimator(
    module: str, algorithm: str, rows: np.ndarray, labels: np.ndarray, k: int, metric: str
) -> Predict:
    kind = import_module(f"{module}.neighbors").KNeighborsClassifier
    model = kind(k, algorithm=algorithm, metric=metric, n_jobs=os.process_cpu_count())
    return model.fit(rows, labels).predict


def _faiss(rows: np.ndarray, labels: np.ndarray, k: int, metric: str) -> Predict:
    faiss = import_module("faiss")
    code = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}.get(
        metric, faiss.METRIC_Linf
    )
    return lambda queries: _vote(labels, faiss.knn(queries, rows, k, code)[1])


def _scipy(rows: np.ndarray, labels: np.ndarray, k: int, metric: str) -> Predict:
    tree = import_module("scipy.spatial").cKDTree(rows, balanced_tree=False, compact_nodes=False)
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric]
    return lambda queries: _vote(
        labels, tree.query(queries, k, p=p, workers=os.process_cpu_count())[1]
    )


def _pykdtree(rows: np.ndarray, labels: np.ndarray, k: int, metric: str) -> Predict:
    tree = import_module("pykdtree.kdtree").KDTree(rows)
    return lambda queries: _vote(labels, tree.query(queries, k, sqr_dists=True)[1])


_SQUARED = ("euclidean", "cosine")
PEERS = {
    "scikit-learn tree": Peer(partial(_estimator, "sklearn", "kd_tree"), np.float64, True),
    "scikit-learn brute": Peer(partial(_estimator, "sklearn", "brute"), np.float64, False),
    "faiss": Peer(_faiss, np.float32, False),
    "cKDTree": Peer(_scipy, np.float64, True),
    "pykdtree": Peer(_pykdtree, np.float32, True, _SQUARED),
    "intelex tree": Peer(partial(_estimator, "sklearnex", "kd_tree"), np.float32, True, _SQUARED),
    "intelex brute": Peer(partial(_estimator, "sklearnex", "brute"), np.float32, False),
}


def able(metric: str, d: int) -> list[str]:
    """Name the peers that can take a case."""
    return [
        name
        for name, peer in PEERS.items()
        if metric in peer.metrics and (d <= WIDEST_TREE or not peer.is_tree)
    ]


class Contest:
    """Runs peers on one case at a time."""

    def start(self, train: pd.DataFrame, queries: pd.DataFrame, k: int, metric: str) -> None:
        self._fit = lambda name: PEERS[name].trained(train, k, metric)
        self._queries = queries

    def run(self, name: str) -> None:
        self._fit(name)(self._queries)

    def forecast(self, name: str) -> float:
        """Estimate a peer's time, from ever larger sets of queries."""
        # The first use imports the peer, which is no part of its time.
        PEERS[name].trained(self._queries.iloc[:16], 1, "euclidean")(self._queries.iloc[:16])
        start, m = time.perf_counter(), len(self._queries)
        predict = self._fit(name)
        fitting, count, took, least = time.perf_counter() - start, 16, 0.0, math.inf
        while count < m and took < _TELLING * (4 if count < 256 else 1):
            count, start = min(4 * count, m), time.perf_counter()
            predict(self._queries.iloc[:count])
            before, took = took, time.perf_counter() - start
            # Taking off the smaller set's time takes off the cost of the call itself.
            least = min(least, max(took - before, took / 2) / count)
        return fitting + least * m


class RemoteContest:
    """A `Contest` in another Python, for peers that do not import in this one."""

    def __init__(self, python: str) -> None:
        command = [python, "-P", __file__]
        self._child: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        pickle.dump((method, arguments), self._child.stdin)
        self._child.stdin.flush()
        if not self._child.stdout.peek():
            raise SystemExit(f"A peer failed in {self._child.args[0]}: see the error above.")
        return pickle.load(self._child.stdout)


def _serve() -> None:
    contest, asked, answers = Contest(), sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while asked.peek():
        method, arguments = pickle.load(asked)
        pickle.dump(getattr(contest, method)(*arguments), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
