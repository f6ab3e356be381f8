"""Whole runs on a cluster: `evaluate`, and `knnframe classify --scheduler`."""

from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knnframe.classifier import Model
from knnframe.classifier.fitted import Asked, Fitted, Progress
from knnframe.dask.fitted import Replicated, Sharded
from knnframe.dask.model import ShardedModel, announced_rows
from knnframe.dask.reading import collected
from knnframe.dask.training import Partitioned
from knnframe.errors import KnnframeError
from knnframe.evaluation import Batch, Run, scored
from knnframe.evaluation.protocols import Protocol
from knnframe.features import Training
from knnframe.report.evaluation import Evaluation
from knnframe.settings import Settings

#: A round with fewer queries is answered sooner than its training rows are sent.
_LEAST_ROUND = 64


def evaluate(train: Any, test: Any = None, *, label: Hashable | None = None, **given: Any) -> Any:
    """`knnframe.evaluate`. The test rows come to the client, as their predictions do."""
    if test is None or isinstance(test, str):
        raise KnnframeError(
            "Partitioned rows are scored on a test table, not by folds. Set some rows aside: "
            "evaluate(*table.random_split([0.99, 0.01], random_state=0), label=...)"
        )
    split = {name: given.pop(name) for name in ("folds", "test_size", "seed") if name in given}
    settings = Settings.of(given)
    training = announced_rows(train, label, settings)
    return Evaluation(scored(ClusterRun, training, settings, collected(test), **split))


class ClusterRun(Run):
    """A `Run` that searches on the cluster. Each worker gets a copy of rows held here."""

    @cached_property
    def fitted(self) -> Fitted:
        kind = Sharded if isinstance(self.training, Partitioned) else Replicated
        return kind.of(self.training, self.settings)

    @cached_property
    def model(self) -> Model:
        if isinstance(self.fitted, Sharded):
            return ShardedModel(self.fitted)
        return Model(Fitted(self.training, self.settings, self.fitted.choice))

    def _plan(self, folds: int | str, test_size: float | None, seed: int) -> Protocol:
        return _ReplicatedRounds(**vars(super()._plan(folds, test_size, seed)))

    def _answered(self, progress: Progress | None) -> Iterable[Batch]:
        return _one_ahead(iter(super()._answered(progress)))


@dataclass(frozen=True, eq=False)
class _ReplicatedRounds(Protocol):
    def round(
        self, block: np.ndarray, training: Training, settings: Settings
    ) -> tuple[Fitted, Asked]:
        fitted, asked = super().round(block, training, settings)
        kind = Replicated if len(block) >= _LEAST_ROUND else Fitted
        return kind(fitted.training, settings, fitted.choice), asked


def _one_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Keep the cluster at work on the next batch while the client writes this one."""
    context, pool = copy_context(), ThreadPoolExecutor(1)

    def following() -> Batch | None:
        return context.run(lambda: next(batches, None))

    try:
        coming = pool.submit(following)
        while batch := coming.result():
            coming = pool.submit(following)
            yield batch
    finally:
        # Ctrl-C must not wait for the batch under way, which ends when the client closes.
        pool.shutdown(wait=False)
