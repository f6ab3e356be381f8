"""Connecting to a Dask cluster, and what its workers have to offer."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import dask
from distributed import Client, LocalCluster, default_client, get_worker

from knnframe.errors import KnnframeError, option
from knnframe.limits import memory_allowed
from knnframe.threads import available_cores
from knnframe.version import __version__

_SECONDS_TO_CONNECT = 10.0


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Work on the scheduler at `address`; "local" starts a worker for each core, on loopback."""
    with ExitStack() as stack:
        if address == "local":
            cluster = stack.enter_context(local_cluster(available_cores()))
            # Passing results through the scheduler can take as long as the search.
            yield stack.enter_context(Client(cluster, direct_to_workers=True))
            return
        try:
            client = stack.enter_context(Client(address, timeout=_SECONDS_TO_CONNECT))
        except (OSError, ValueError, TypeError) as error:
            raise KnnframeError(
                f"No Dask scheduler answers at {option('scheduler', address)} ({error}). Give the "
                f"address that `dask scheduler` prints, or {option('scheduler', 'local')}."
            ) from error
        _require_workers(client, address)
        yield client


def local_cluster(n_workers: int, **options: Any) -> LocalCluster:
    """Start worker processes of one thread each, which only this machine can reach."""
    # The memory manager would drop an idle worker's copy of the model, and its index with it.
    with dask.config.set({"distributed.scheduler.active-memory-manager.start": False}):
        return LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves a health page, on every address.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            **options,
        )


def _require_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        raise KnnframeError(
            f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from None
    for worker, found in client.run(version, "knnframe", on_error="return").items():
        if found != __version__:
            raise KnnframeError(
                f"The worker at {worker} does not have knnframe {__version__} ({found}). Install "
                'it on the scheduler and on every worker, from a clone: pip install ".[dask]"'
            )


def current_client() -> Client | None:
    try:
        return default_client()
    except ValueError:
        return None


def is_worker() -> bool:
    """Whether this code runs in a task on a cluster."""
    try:
        return get_worker() is not None
    except ValueError:
        return False


def threads_by_worker() -> list[int]:
    """How many tasks each worker runs at once. Without a cluster this process is the worker."""
    client = current_client()
    return (list(client.nthreads().values()) if client else []) or [available_cores()]


def memory_of_a_worker() -> int:
    """The least memory limit of the workers."""
    client = current_client()
    workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
    return min(filter(None, (each["memory_limit"] for each in workers)), default=memory_allowed())
