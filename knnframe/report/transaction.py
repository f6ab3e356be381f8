"""Replace several files of a folder together, and touch nothing else in it.

The new files are written to `new` in a hidden folder. The old ones move in beside them, and then
`new` is renamed to `ready`. Before that rename `_settle` rolls back, and after it forward, so
a run that dies at any moment is either undone or completed by the next one.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import fcntl

from knnframe.errors import KnnframeError, quoted

WORK = ".knnframe-work"
EARLIER = "earlier"


@contextmanager
def begin(folder: Path) -> Iterator[Path]:
    """Settle what a killed run left, and give an empty place for the files to `commit`."""
    with _locked(folder):
        try:
            _settle(folder)
            (draft := folder / WORK / "new").mkdir(parents=True)
            yield draft
        finally:
            try:
                _settle(folder)
            except KeyboardInterrupt, SystemExit:
                _settle(folder)
                raise


def commit(folder: Path, old: Iterable[str], keep_as: str | None) -> None:
    """Let the new files replace the `old` ones, which go to `earlier/<keep_as>` if given."""
    work = folder / WORK
    aside = work / EARLIER / keep_as if keep_as else work / "aside"
    aside.mkdir(parents=True)
    for name in old:
        (folder / name).replace(aside / name)
    (work / "new").replace(work / "ready")


def _settle(folder: Path) -> None:
    """Put whichever set of files is in force into the folder, and clear the hidden one."""
    work = folder / WORK
    if not work.exists():
        return
    for link in list(folder.iterdir()):  # a killed run of 0.1.0 leaves links into the hidden folder
        if link.is_symlink() and link.readlink().parts[:1] == (WORK,):
            link.resolve().replace(link) if link.exists() else link.unlink()
    if (work / "ready").exists():
        for kept in list(work.glob(f"{EARLIER}/*")):
            (folder / EARLIER).mkdir(exist_ok=True)
            shutil.rmtree(folder / EARLIER / kept.name, ignore_errors=True)
            kept.replace(folder / EARLIER / kept.name)
        _move(work.glob("ready/*"), folder)
        shutil.rmtree(work / "aside", ignore_errors=True)
    else:
        _move([*work.glob("aside/*"), *work.glob(f"{EARLIER}/*/*")], folder)
    shutil.rmtree(work)


def _move(paths: Iterable[Path], folder: Path) -> None:
    for path in list(paths):
        path.replace(folder / path.name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep a second run out. The system lifts the lock when its holder dies."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            with suppress(OSError):  # some network disks have no locks
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise KnnframeError(
                        f"Another run is writing its report to {quoted(folder, 200)}. "
                        "Wait for it, or write somewhere else."
                    ) from None
        yield
