"""When a process loads or compiles the kernels: once doing without them has cost as much."""

import os

from knnframe.errors import notify
from knnframe.search.compiled.cache import is_warm
from knnframe.threads import ForkSafeLock
lazy from knnframe.search.compiled.engine import load
lazy from knnframe.search.compiled.jit import is_complete

#: NumPy works for this many seconds before the kernels are loaded, or before they are compiled.
LOADING, COMPILING = 0.03, 5.0
#: Jobs cheaper than this never add up to a compilation, unless they share an index.
SMALL = 0.05


class _Loader:
    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._is_loaded = self._has_failed = False
        self._spent = self._spent_by_large = 0.0

    def should_use(self, cost: float, spent_by_index: float) -> bool:
        """Say whether kernels take a job that would cost NumPy this many seconds."""
        if not self._is_loaded and os.getenv("NUMBA_DISABLE_JIT", "0") == "0":
            self._spent += cost
            self._spent_by_large += cost if cost > SMALL else 0
            if max(self._spent_by_large, spent_by_index + cost) > COMPILING:
                self.load()
            elif self._spent > LOADING and is_warm():
                self.load(may_compile=False)
        return self._is_loaded

    def load(self, may_compile: bool = True) -> None:
        """Load or compile the kernels, which later searches then use."""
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
load_kernels, should_use_kernels = _loader.load, _loader.should_use
