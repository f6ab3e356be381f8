"""`fit` and the model's methods, where the training rows or the queries are partitioned."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from knnframe.classifier import Model
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.model import announced_training
from knnframe.dask.cluster import current_client
from knnframe.dask.fitted import Sharded
from knnframe.dask.reading import collected, partitions_of, read_partitions
from knnframe.dask.request import Request
from knnframe.dask.training import Partitioned
from knnframe.dispatch import is_partitioned
from knnframe.errors import notify
from knnframe.features import Training
from knnframe.features.frames import require_column
from knnframe.settings import Settings


def fit(train: Any, label: Hashable | None = None, **settings: Any) -> Model:
    """`knnframe.fit` on a Dask DataFrame, whose rows stay on the workers."""
    checked = Settings.of(settings)
    training = announced_rows(train, label, checked)
    if isinstance(training, Partitioned):
        return ShardedModel(Sharded.of(training, checked))
    return Model(Fitted.of(training, checked))


def announced_rows(train: Any, label: Hashable | None, settings: Settings) -> Training:
    """Read the training rows. Without a cluster, this process would hold every partition anyway."""
    if not is_partitioned(train) or current_client() is None:
        return announced_training(collected(train), label, settings)
    training = read_partitions(partitions_of(train), label, settings)
    for notice in training.notices():
        notify(notice)
    return training


@dataclass(frozen=True, eq=False, repr=False)
class ShardedModel(Model):
    """A model whose training rows lie on the workers. It lives as long as their cluster."""

    _fitted: Sharded

    @property
    def npartitions(self) -> int:
        """How many partitions of the training table have rows."""
        return len(self._fitted.training.table.frames)


def predict(model: Model, queries: Any) -> Any:
    return Request("predict").ask(model, queries)


def classify(model: Model, queries: Any) -> Any:
    return Request("classify").ask(model, queries)


def probabilities(model: Model, queries: Any) -> Any:
    return Request("probabilities").ask(model, queries)


def explain(model: Model, queries: Any) -> Any:
    return Request("explain").ask(model, queries)


def neighbors(
    model: Model, queries: Any, *, columns: Sequence[Hashable] = (), all_ties: bool = False
) -> Any:
    frame = model._fitted.training.frame
    names = [
        require_column(frame, name) for name in ([columns] if isinstance(columns, str) else columns)
    ]
    return Request("neighbors", {"columns": names, "all_ties": all_ties}).ask(model, queries)
