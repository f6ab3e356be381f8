"""When a process loads or compiles the kernels: once doing without them has cost as much.

Compiling takes several seconds, so another process does it while NumPy searches in this one.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
lazy import subprocess

from knnframe.errors import notify
from knnframe.search.compiled.cache import is_warm, is_writable
from knnframe.threads import ForkSafeLock
lazy from knnframe.search.compiled.engine import load
lazy from knnframe.search.compiled.jit import is_complete

#: Seconds of NumPy's work from which the kernels are loaded, compiled by another process, and
#: worth waiting for.
LOADING, COMPILING, WAITING = 0.03, 2.0, 10.0
#: Jobs cheaper than this never add up to a compilation, unless they share an index.
SMALL = 0.05

#: Collecting garbage would take a tenth of the time.
_COMPILE = "import gc; gc.disable(); from knnframe.search import load_kernels; load_kernels()"


class _Loader:
    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._is_loaded = self._has_failed = False
        self._compiler: subprocess.Popen[bytes] | None = None
        self._spent = self._spent_by_large = 0.0

    def should_use(self, cost: float, spent_by_index: float) -> bool:
        """Say whether kernels take a job that would cost NumPy this many seconds."""
        if self._is_loaded or self._has_failed or os.getenv("NUMBA_DISABLE_JIT", "0") != "0":
            return self._is_loaded
        self._spent += cost
        self._spent_by_large += cost if cost > SMALL else 0
        if self._spent > LOADING and is_warm():
            self._load(may_compile=False)
        is_due = max(self._spent_by_large, spent_by_index + cost) > COMPILING
        if is_due and not self._is_loaded and (cost > WAITING or not self._compile_apart()):
            self.load()
        return self._is_loaded

    def is_compiling(self) -> bool:
        return not self._is_loaded and self._compiler is not None and self._compiler.poll() is None

    def _compile_apart(self) -> bool:
        """Say whether another process is compiling, after starting it if it can be of use."""
        # In a program that embeds Python, `sys.executable` is that program.
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        if self._compiler is None and is_python and not self._has_failed and is_writable():
            with suppress(OSError):
                self._compiler = subprocess.Popen(
                    [sys.executable, "-P", "-c", _COMPILE],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                print("knnframe: compiling the search engine meanwhile, once.", file=sys.stderr)
        return self.is_compiling()

    def load(self) -> None:
        if self._compiler:
            self._compiler.wait()
        self._load(may_compile=True)

    def _load(self, may_compile: bool) -> None:
        with self._lock.held:
            try:
                if not self._has_failed and (may_compile or is_complete()):
                    load()
                    self._is_loaded = True
            except Exception as error:
                self._has_failed = True
                reason = f"{type(error).__name__}: {error}".splitlines()[0]
                notify(
                    f"The compiled search is not available ({reason}). NumPy gives the same "
                    "answers, more slowly. Reinstalling numba and llvmlite may bring it back."
                )


_loader = _Loader()
should_use_kernels, is_compiling = _loader.should_use, _loader.is_compiling


def load_kernels() -> None:
    """Load or compile the kernels, which later searches then use."""
    _loader.load()
