"""Threads. They start and end with each job, so a forked child inherits no dead pool."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import RLock, Thread
from typing import Any, TypeVar

Task = TypeVar("Task")

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


class Instead(list):
    """Tasks that take the place of one."""


def available_cores() -> int:
    """Count the cores that this process may use, under its affinity and its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cores, _quota(_CGROUP) or cores)


@cache
def _quota(cgroup: Path) -> int | None:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of at most `size`, and at least 1."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def run_all[Task](work: Callable[[Task], object], tasks: Sequence[Task], threads: int) -> None:
    """Do every task on up to `threads` threads, the caller's among them.

    `work` may return `Instead` a list of smaller tasks. The first exception, Ctrl-C included, is
    raised once the tasks under way have ended.
    """
    waiting = list(reversed(tasks))
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            for task in _popped(waiting):
                if isinstance(smaller := work(task), Instead) and not failures:
                    waiting.extend(smaller)
        except BaseException as failure:
            failures.append(failure)
            waiting.clear()

    helpers = [Thread(target=drain) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        drain()
    finally:
        waiting.clear()
        for helper in filter(Thread.is_alive, helpers):
            helper.join()
    if failures:
        raise failures[0]


def _popped[Task](tasks: list[Task]) -> Iterator[Task]:
    with suppress(IndexError):
        while True:
            yield tasks.pop()


class ForkSafeLock:
    """A lock for module-level state, which a forked child finds released."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.held = RLock()


class _Blas:
    """The BLAS thread limit is process-wide, so the first search in sets it and the last resets."""

    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._users = 0
        self._controller: Any = None

    @contextmanager
    def single_threaded(self) -> Iterator[None]:
        with self._lock.held:
            if self._controller is None:
                from threadpoolctl import ThreadpoolController

                self._controller = ThreadpoolController().select(user_api="blas")
            if not self._users:
                self._limit = self._controller.limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock.held:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


single_threaded_blas = _Blas().single_threaded
