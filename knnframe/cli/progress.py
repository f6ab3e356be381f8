"""A progress bar on standard error: only on a terminal, and only once a run proves long."""

import signal
import sys
from threading import Lock, Timer
from typing import Any, Self

lazy from rich import progress
lazy from rich.console import Console

PATIENCE = 1.0  # seconds before the bar appears


class ProgressBar:
    """Call it with the number of rows just done, from any thread."""

    def __init__(self) -> None:
        self._stage: tuple[str, int | None] = ("", None)
        self._done = 0
        self._lock = Lock()
        self._display: Any = None
        self._timer = Timer(PATIENCE, self._appear)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Take the bar off the screen."""
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._display:
            self._display.stop()

    def stage(self, doing: str, total: int | None = None) -> None:
        """Begin a step that has `total` rows to go through, if that is known."""
        with self._lock:
            self._stage, self._done = (doing, total), 0
            self._draw_stage()

    def __call__(self, n_rows: int) -> None:
        with self._lock:
            self._done += n_rows
            self._draw_count()

    def _appear(self) -> None:
        if sys.platform != "win32":
            # Signals must reach the main thread, which may be waiting for standard input.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        with self._lock:
            self._display = display
            self._draw_stage()
        display.start()

    def _draw_stage(self) -> None:
        if self._display:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._display.add_task(self._stage[0], total=self._stage[1], count="")
            self._draw_count()

    def _draw_count(self) -> None:
        if self._display and self._done:
            total = self._stage[1]
            count = f"{self._done:,}{f' of {total:,}' if total else ''} rows"
            self._display.update(self._display.task_ids[0], completed=self._done, count=count)
