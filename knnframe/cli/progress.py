"""A progress bar on standard error: only on a terminal, and only once a run proves long."""

import signal
import sys
from threading import Timer

from rich import progress
from rich.console import Console
from rich.text import Text

PATIENCE = 1.0  # seconds before the bar appears


class ProgressBar:
    """Call it with the number of rows just done, from any thread."""

    def __init__(self) -> None:
        self._display = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            _RowsColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._display.add_task("Reading", total=None)
        self._timer = Timer(PATIENCE, self._appear)
        if sys.stderr.isatty():
            self._timer.start()

    def stage(self, doing: str, total: int | None = None) -> None:
        """Go on from reading to a step that has `total` rows to go through, if that is known."""
        self._display.reset(self._task, description=doing, total=total)

    def __call__(self, n_rows: int) -> None:
        self._display.advance(self._task, n_rows)

    def close(self) -> None:
        """Take the bar off the screen."""
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        self._display.live.stop()

    def _appear(self) -> None:
        if sys.platform != "win32":
            # Signals must reach the main thread, which may be waiting for standard input.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        self._display.start()


class _RowsColumn(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        total = f" of {task.total:,}" if task.total else ""
        return Text(f"{task.completed:,}{total} rows" if task.completed else "")
