"""The optional libraries, of which none is imported until a call needs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from knnframe.errors import KnnframeError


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
    """Whether this is a Dask collection, or training rows that were read from one."""
    return hasattr(type(value), "npartitions")
