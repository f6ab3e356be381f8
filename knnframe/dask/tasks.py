"""The few shapes of task graph that the adapter needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
from threading import Lock
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.dataframe.dispatch import concat
from dask.delayed import Delayed

from knnframe.errors import KnnframeError, speaks_in_flags

type Step = Callable[..., Any]

_FAN_IN = 4

# Dask's settings belong to the whole process.
_configuring = Lock()


def later(function: Step, /, *inputs: Any, **constants: Any) -> Delayed:
    """A task. `inputs` are tasks or lists of tasks; Dask never looks into the `constants`."""
    # Dask lets go of the futures behind the tasks in a list, so lists travel spread out.
    sizes = [len(each) if isinstance(each, list) else None for each in inputs]
    spread = chain.from_iterable(each if isinstance(each, list) else [each] for each in inputs)
    call = partial(_run, partial(function, **constants), speaks_in_flags.get(), sizes)
    key = f"{function.__name__.strip('_<>')}-{uuid4().hex}"
    return dask.delayed(call, name=key, traverse=False)(*spread, dask_key_name=key)


def _run(call: Step, in_flags: bool, sizes: list[int | None], *spread: Any) -> Any:
    values, context = iter(spread), copy_context()
    inputs = [next(values) if size is None else list(islice(values, size)) for size in sizes]
    context.run(speaks_in_flags.set, in_flags)
    return context.run(call, *inputs)


def mapped(step: Step, parts: Sequence[Any], /, *inputs: Any, **constants: Any) -> list[Delayed]:
    """A task for each part."""
    return [later(step, part, *inputs, **constants) for part in parts]


def total(step: Step, parts: Sequence[Any], /, *inputs: Any, **constants: Any) -> np.ndarray:
    """Compute an array for each part, and add them up."""
    return reduced(sum, mapped(step, parts, *inputs, **constants)).compute()


def shared(value: Any) -> Delayed:
    """Send a value to the cluster once, for any number of tasks.

    Unlike scattered data it stays with the scheduler too, so it outlives any worker.
    """
    with _configuring, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        return later(_sent, value=value).persist()


def _sent(value: Any) -> Any:
    return value


def persist(tasks: Sequence[Delayed]) -> list[Delayed]:
    """Start tasks whose results stay on the workers, and are made again if they are lost."""
    return list(dask.persist(*tasks))


def compute(tasks: Sequence[Delayed]) -> list[Any]:
    return list(dask.compute(*tasks))


def reduced(combine: Step, parts: Sequence[Delayed], **constants: Any) -> Delayed:
    """Combine neighbouring parts a few at a time, so that no task holds them all."""
    while len(parts) > 1:
        groups = (list(parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN))
        parts = [later(combine, group, **constants) for group in groups]
    return parts[0]


def joined(pieces: Sequence[Any]) -> Any:
    """Put frames or columns end to end as Dask does, which unites their categories."""
    return concat([piece for piece in pieces if len(piece)] or [pieces[0]], uniform=True)


@contextmanager
def in_partition(number: int | None) -> Iterator[None]:
    """Add the partition to a refusal, since each partition may number its rows from 0."""
    try:
        yield
    except KnnframeError as error:
        if number is None:
            raise
        raise KnnframeError(f"Partition {number}, {error}") from None
