"""The package's threads. They start and end with each job, so a forked child inherits none."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any

lazy from threadpoolctl import get_cached_controller

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_WAITING_PER_THREAD = 4
#: Only the main thread gets Ctrl-C, and leaves it here for the threads that work for it.
_interrupts: ContextVar[Sequence[BaseException]] = ContextVar("interrupts", default=())


def available_cores() -> int:
    """Count the cores that this process may use, under its affinity and its container's quota."""
    cores = os.process_cpu_count() or 1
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


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """Give `work(item)` for each item, in order, from up to `threads` threads (None: all cores).

    The first item's exception, or Ctrl-C, is raised once the items under way have ended.
    An item that takes long should `heed_interrupt` now and then.
    """
    items = list(items)
    threads = min(threads or available_cores(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        for at, item in _popped(waiting):
            try:
                results[at] = work(item)
            except BaseException as failure:
                failures[at] = failure
                waiting.clear()
                if not isinstance(failure, Exception):
                    raise  # an interrupt, which the pool passes on to the other threads

    # The caller works too, which spares a small job the millisecond that handing over takes.
    with single_threaded_blas(), _pool(threads - 1) as start:
        try:
            helpers = [start(drain) for _ in range(threads - 1)]
            drain()
            for helper in helpers:
                helper.result()
        finally:
            waiting.clear()
    if failures:
        raise failures[min(failures)]
    return [results[at] for at in range(len(items))]


def heed_interrupt() -> None:
    """End this thread's work if the caller that it works for was interrupted."""
    for interrupt in _interrupts.get():
        raise interrupt


def _popped[Item](waiting: deque[Item]) -> Iterator[Item]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


@contextmanager
def thread_stream[Result](
    consume: Callable[[Result], object], threads: int | None = None
) -> Iterator[Callable[[Callable[[], Result]], None]]:
    """Give `submit(task)`, which runs the task on a thread while the caller goes on.

    `consume` gets the results in order, on the caller's thread; the last ones as the block ends.
    `submit` waits while a few tasks for each thread are unconsumed, which bounds the memory.
    """
    threads = threads or available_cores()
    waiting: deque[Future[Result]] = deque()

    def submit(task: Callable[[], Result]) -> None:
        if threads == 1:
            consume(task())
            return
        waiting.append(start(task))
        while waiting and (waiting[0].done() or len(waiting) > _WAITING_PER_THREAD * threads):
            consume(waiting.popleft().result())

    with _pool(threads) as start:
        yield submit
        while waiting:
            consume(waiting.popleft().result())


def read_ahead[Item](items: Iterator[Item], threads: int | None = None) -> Iterator[Item]:
    """Fetch the next item while the caller works on this one. No item may be None."""
    ready = [next(items, None)]
    while (item := ready.pop()) is not None:
        with thread_stream(ready.append, threads) as submit:
            submit(lambda: next(items, None))
            yield item


@contextmanager
def _pool(threads: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    pool, interrupts = ThreadPoolExecutor(threads, "knnframe"), list[BaseException]()

    def start(task: Callable[[], Any]) -> Future[Any]:
        # Tasks see the caller's context variables, as they would on one thread.
        context = copy_context()
        context.run(_interrupts.set, interrupts)
        return pool.submit(context.run, task)

    try:
        yield start
    except (KeyboardInterrupt, SystemExit) as interrupt:
        interrupts.append(interrupt)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


class ForkSafeLock:
    """A lock for module-level state, which a forked child finds released."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.held = RLock()


_blas_lock = ForkSafeLock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own, which go on spinning beside ours.

    Its limit is often process-wide, and only the thread that set it can take it back. So a library
    that is limited already is left to whoever did that.
    """
    with ExitStack() as limits:
        with _blas_lock.held:
            blas = get_cached_controller().select(user_api="blas")
            for each in [each for each in blas.lib_controllers if each.num_threads != 1]:
                limit = blas.select(filepath=each.filepath).limit(limits=1)
                # Under another thread's limit ours fails, and restoring would make that one last.
                if each.num_threads == 1:
                    limits.enter_context(limit)
        yield
