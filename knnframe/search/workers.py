"""Old names of `knnframe.threads`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Thread

from knnframe.threads import ForkSafeLock, available_cores, single_threaded_blas, spans

__all__ = ["ForkSafeLock", "available_cores", "single_threaded_blas", "spans"]


class Instead(list):
    """Tasks that take the place of one."""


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
