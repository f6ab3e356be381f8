"""Writing that fails cleanly: clear messages, and one file replaced in one step."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from knnframe.errors import KnnframeError, option, quoted

type StrPath = str | os.PathLike[str]


@contextmanager
def explained(target: StrPath) -> Iterator[None]:
    """Turn the system's refusal to write `target` into ours."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise KnnframeError(
            f"Could not write {quoted(target, 200)}: {cause}. "
            f"{'Free some space' if is_full else 'Correct that'}, or write somewhere else."
        ) from error


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and take them away again if nothing comes of it."""
    missing = list(takewhile(lambda each: not each.exists(), [folder, *folder.parents]))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for each in missing:
            with suppress(OSError):
                each.rmdir()
        raise


def require_new(path: StrPath, overwrite: bool) -> None:
    """Refuse to replace a file unasked."""
    if not isinstance(path, str | os.PathLike):
        raise KnnframeError(f"A file's path is needed here, not a {type(path).__name__}.")
    with explained(path):
        if not overwrite and Path(path).expanduser().is_file():
            raise KnnframeError(
                f"{quoted(path, 200)} already exists. Give another name, or replace it with "
                f"{option('overwrite', True)}."
            )


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` once it is complete."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.with_name(f".knnframe-{os.urandom(6).hex()}")
    with explained(path), made(target.parent):
        if target.exists() and not target.is_file():
            raise KnnframeError(f"{quoted(path, 200)} is not a file. Give a file's name.")
        try:
            draft.touch()
            with suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
