"""A progress bar on standard error: only on a terminal, and only once a run proves long."""

import signal
import sys
import time
from datetime import timedelta
from threading import Timer

lazy from rich import console, live, progress_bar, table

PATIENCE = 1.0  # seconds before the bar appears


class ProgressBar:
    """Call it with the number of rows just done, from any thread."""

    def __init__(self) -> None:
        self.stage("Reading")
        self._display: live.Live | None = None
        self._timer = Timer(PATIENCE, self._appear)
        if sys.stderr.isatty():
            self._timer.start()

    def stage(self, doing: str, total: int | None = None) -> None:
        """Go on from reading to a step that has `total` rows to go through, if that is known."""
        self._doing, self._total, self._done, self._start = doing, total, 0, time.monotonic()

    def __call__(self, n_rows: int) -> None:
        self._done += n_rows

    def close(self) -> None:
        """Take the bar off the screen."""
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._display:
            self._display.stop()

    def _appear(self) -> None:
        if sys.platform != "win32":
            # Signals must reach the main thread, which may be waiting for standard input.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        screen = console.Console(stderr=True)
        self._display = live.Live(
            console=screen, transient=True, redirect_stdout=False, get_renderable=self._line
        )
        self._display.start(refresh=True)

    def _line(self) -> table.Table:
        of_total = f" of {self._total:,}" if self._total else ""
        line = table.Table.grid(padding=(0, 1))
        line.add_row(
            self._doing,
            progress_bar.ProgressBar(self._total, self._done, width=40),
            f"{self._done:,}{of_total} rows" if self._done else "",
            str(timedelta(seconds=int(time.monotonic() - self._start))),
        )
        return line
