"""What compiler.py makes machine code from and for: marked functions, arrays and a CPU."""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from llvmlite import binding as llvm

#: Every kernel starts here. It takes a word for each argument, and room for the integers that it
#: gives back, and returns their number, or -1 if it failed.
ENTRY = "enter"
#: Where NumPy's C interface has an array's data and shape: words after the object's head.
DATA, SHAPE = 0, 2


@dataclass(frozen=True, eq=False)
class KernelPart:
    """A function that kernels may call, with numba's options for it."""

    function: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Intrinsic:
    """A function that emits IR, which kernels may call without its first argument.

    It receives arrays as pointers and all integers as int64. `result` names a numba type.
    """

    function: Callable[..., Any]
    result: str
    #: Whether it stays a function of its own, which then has all the registers.
    is_apart: bool


def check_array_layout() -> None:
    """Refuse a NumPy whose arrays the kernels would misread."""
    probe = np.empty((3, 5))
    fields = (ctypes.c_size_t * 4).from_address(id(probe) + object.__basicsize__)
    shape = (ctypes.c_int64 * 2).from_address(fields[SHAPE])
    # The first test comes first, since the second follows a pointer.
    if fields[DATA] != probe.ctypes.data or tuple(shape) != probe.shape:
        raise RuntimeError(f"NumPy {np.__version__} lays its arrays out in an unknown way")


def host_machine() -> Any:
    """Give LLVM's description of this process's kind of machine."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


def cpu_features() -> set[str]:
    """Name the instruction sets that numba compiles for, under its documented settings."""
    listed = os.getenv("NUMBA_CPU_FEATURES")
    if listed is None and os.getenv("NUMBA_CPU_NAME", "").lower() != "generic":
        with suppress(RuntimeError):
            listed = llvm.get_host_cpu_features().flatten()
    features = {name[1:] for name in (listed or "").split(",") if name.startswith("+")}
    if os.getenv("NUMBA_ENABLE_AVX") == "0":
        features = {name for name in features if not name.startswith("avx")}
    # Every 64-bit ARM has NEON, though LLVM lists no features on Apple silicon.
    is_arm = llvm.get_process_triple().startswith(("aarch64", "arm64"))
    return features | {"neon"} if is_arm else features


CPU, FEATURES = llvm.get_host_cpu_name(), cpu_features()
#: float32 values in a register.
WIDTH = 16 if "avx512bw" in FEATURES else 8 if "avx2" in FEATURES else 4
