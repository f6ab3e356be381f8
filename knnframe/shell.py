"""What differs between users' shells: quotes, wildcards and closed pipes."""

import errno
import glob
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import psutil

IS_WINDOWS = sys.platform == "win32"

_PLAIN_ON_WINDOWS = re.compile(r"[\w./\\:+][\w./\\:+-]*|--[a-z-]+|-\d*")


def command_line(words: Iterable[str]) -> str:
    """The line that gives a program these words, when pasted into the user's shell."""
    return " ".join(map(_QUOTERS.get(_windows_shell(), shlex.quote), words))


def _windows_shell() -> str | None:
    if not IS_WINDOWS:
        return None
    with suppress(psutil.Error, OSError):
        # A launcher or two stands between the shell and Python.
        for parent in psutil.Process().parents():
            if (name := parent.name().lower().removesuffix(".exe")) in {"bash", *_QUOTERS}:
                return name
    return "cmd"


def _for_cmd(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # A percent sign can be escaped only outside quotes, and backslashes before a quote are halved.
    parts = (re.sub(r'(\\+)("|\Z)', r"\1\1\2", part) for part in word.split("%"))
    return "^%".join('"' + part.replace('"', '""') + '"' for part in parts)


def _for_powershell(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


_QUOTERS: dict[str | None, Callable[[str], str]] = {
    "cmd": _for_cmd,
    "powershell": _for_powershell,
    "pwsh": _for_powershell,
}


def expanded(path: str) -> list[str]:
    """The paths that a typed one stands for. On Windows, the shell leaves wildcards to us."""
    if not IS_WINDOWS or os.path.lexists(path):
        return [path]
    # Square brackets are ordinary characters there.
    pattern = os.path.expanduser(path).replace("[", "[[]")  # noqa: PTH111
    return sorted(glob.glob(pattern, recursive=True)) or [path]  # noqa: PTH207


@contextmanager
def until_reader_leaves() -> Iterator[None]:
    """Write to standard output. A reader such as `head` is free to stop early."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.errno != errno.EPIPE and not (IS_WINDOWS and error.errno == errno.EINVAL):
            raise
        # Python flushes once more at exit, and would complain then.
        with suppress(OSError), Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
