"""Kernels: functions that numba compiles once, and that later processes run without numba.

Importing numba takes longer than searching 100,000 rows, so the decorators here only mark a
function. The first call of a kernel loads its machine code from the cache, or has compiler.py make
it. Kernels release the GIL and allocate nothing: their callers own all memory. Threads are ours,
because `parallel=True` does not survive a fork. In a kernel no index of an array is negative,
`min` and `max` take two numbers, and what numba writes in Python, as most of NumPy, is missing.
"""

import ctypes
import math
import struct
import sys
import zlib
from collections.abc import Callable
from functools import cache as once
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from knnframe.search.compiled import cache
from knnframe.search.compiled.target import (
    CPU,
    ENTRY,
    FEATURES,
    Intrinsic,
    KernelPart,
    host_machine,
)
from knnframe.threads import thread_stream
lazy from knnframe.search.compiled.compiler import machine_code

_Results = ctypes.c_int64 * 2
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, _Results)


class JitKernel:
    """A function that Python calls, with numbers, C-ordered arrays and named tuples of them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.varieties: dict[tuple, tuple[Callable[..., int], struct.Struct]] = {}

    def __call__(self, *arguments: Any) -> Any:
        words: list[Any] = []
        kinds: list[Any] = []
        _flatten(arguments, words, kinds)
        if (variety := tuple(kinds)) not in self.varieties:
            file = _file(self.function.__name__, variety)
            if (code := cache.read(file)) is None:
                cache.write(file, code := _compile(self.function, arguments))
            layout = "".join("d" if isinstance(word, float) else "q" for word in words)
            self.varieties[variety] = _linked(code), struct.Struct(layout)
        (enter, packing), results = self.varieties[variety], _Results()
        if (count := enter(packing.pack(*words), results)) < 0:
            raise RuntimeError(f"The kernel {self.function.__name__} failed.")
        return results[:count]


def _flatten(values: tuple, words: list[Any], kinds: list[Any]) -> None:
    """An array's word is the address of its Python object."""
    for value in values:
        if isinstance(value, np.ndarray):
            assert value.flags.c_contiguous
            words.append(id(value))
            kinds += value.dtype, value.ndim
        elif isinstance(value, tuple):
            _flatten(value, words, kinds)
        else:
            words.append(value)
            kinds.append(isinstance(value, float))


def _linked(code: bytes) -> Callable[..., int]:
    engine = llvm.create_mcjit_compiler(empty := llvm.parse_assembly(""), host_machine())
    engine.remove_module(empty)  # or it would be compiled
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    enter: Any = _Entry(engine.get_function_address(ENTRY))
    enter.owner = engine
    return enter


def _file(name: str, variety: tuple = ()) -> str:
    return f"{name}-{zlib.crc32(repr((variety, CPU, sorted(FEATURES))).encode()):08x}"


def is_complete() -> bool:
    """Say whether every kernel has been kept for this CPU."""
    return cache.read(_file(cache.COMPLETE)) is not None


def mark_complete() -> None:
    """Tell later processes that they need not compile."""
    if not is_complete():
        cache.write(_file(cache.COMPLETE), b"yes")


def _compile(function: Callable[..., Any], arguments: tuple) -> bytes:
    _announce()
    object_files: list[bytes] = []
    # On the main thread, Ctrl-C may land in a callback from LLVM, which would swallow it.
    with thread_stream(object_files.append, threads=2) as submit:
        submit(partial(machine_code, function, arguments))
    return object_files[0]


@once
def _announce() -> None:
    print("knnframe: compiling the search engine, a one-time step.", file=sys.stderr)


def kernel(function: Callable[..., Any]) -> Any:
    """Mark a function that Python calls. It returns nothing, or two integers."""
    return JitKernel(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a part of a kernel."""
    return KernelPart(function)


def reordered(function: Callable[..., Any]) -> Any:
    """Mark a part of a kernel whose sums may be taken in any order, and so in vectors."""
    return KernelPart(function, {"fastmath": {"reassoc", "nsz", "nnan"}})


def intrinsic(
    result: str = "void", *, is_apart: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Mark an `Intrinsic`."""
    return partial(Intrinsic, result=result, is_apart=is_apart)


def view(vector: np.ndarray, dtype: type) -> np.ndarray:
    """Read a vector's bytes as another type, within a kernel."""
    return vector.view(dtype)


def c_array(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Give the one variety of array that kernels are compiled for."""
    return np.require(array, dtype, ("C", "A"))


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Give zeros that start on a cache line, so that no vector straddles two."""
    memory: Any = np.zeros(math.prod(shape) + 16, dtype)
    return np.ndarray(
        shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % 64
    )
