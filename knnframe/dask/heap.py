"""Let a worker reuse its memory while one of our tasks runs.

Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which glibc asks the system anew for every
array above 128 KB. A search then takes over half as long again.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from knnframe.allocator import return_memory, reuse_memory
from knnframe.dask.cluster import is_worker

_lock = Lock()
_tasks: list[None] = []


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The last task to end restores Dask's setting, and gives the spare memory back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (trim.isdecimal() and is_worker()):
        yield
        return
    with _lock:
        _tasks.append(None)
        reuse_memory()
    try:
        yield
    finally:
        with _lock:
            _tasks.pop()
            if not _tasks:
                return_memory(int(trim))
