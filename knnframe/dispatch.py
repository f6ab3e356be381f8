"""The way to the optional adapters, which load only when a call needs one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from knnframe.errors import KnnframeError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class MissingExtraError(KnnframeError, ImportError):
    """An adapter's library is not installed."""


@contextmanager
def needs_extra(extra: str, library: str) -> Iterator[None]:
    """Turn a failed import into a message with the install command."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {library}, which could not be imported ({error}). "
            f'Install it from a clone of knnframe with: pip install ".[{extra}]"'
        ) from error


def is_partitioned(value: object) -> bool:
    """Whether this is a Dask collection, or a model that was fitted on one."""
    return hasattr(type(value), "npartitions")


def or_dask[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Hand a call with a partitioned argument to its namesake in `knnframe.dask`."""

    @wraps(function)
    def dispatch(*args: Any, **kwargs: Any) -> Result:
        if any(map(is_partitioned, (*args, *kwargs.values()))):
            return getattr(import_module("knnframe.dask"), function.__name__)(*args, **kwargs)
        return function(*args, **kwargs)

    return dispatch
