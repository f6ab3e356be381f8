"""Kernels: functions that numba compiles once, and that later processes run without numba.

Importing numba takes longer than searching 100,000 rows, so the decorators here only mark a
function. The first call of a kernel loads its machine code from the cache, or has compiler.py make
it. Kernels release the GIL and allocate nothing: their callers own all memory. Threads are ours,
because `parallel=True` does not survive a fork.
"""

import ctypes
import marshal
import math
import struct
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache as once
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from knnframe.search import cache

#: Every kernel starts here. It takes a word for each argument, and room for the integers that it
#: gives back, and returns their number, or -1 if it failed.
ENTRY = "enter"
_Results = ctypes.c_int64 * 2
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, _Results)


@dataclass(frozen=True, eq=False)
class Part:
    """A function that kernels may call, with numba's options for it."""

    function: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Operation:
    """A function that emits IR, which kernels may call without its first argument.

    It receives arrays as pointers and all integers as int64. `result` names a numba type.
    """

    emit: Callable[..., Any]
    result: str


class Kernel:
    """A function that Python calls, with numbers, C-ordered arrays and named tuples of them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.varieties: dict[tuple, tuple[Callable[..., int], struct.Struct]] = {}

    def __call__(self, *arguments: Any) -> Any:
        words: list[Any] = []
        kinds: list[Any] = []
        _flatten(arguments, words, kinds)
        if (variety := tuple(kinds)) not in self.varieties:
            make = partial(_compile, self.function, arguments)
            code = _kept(self.function.__name__, variety, make)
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


def host_machine() -> Any:
    """Give LLVM's description of this process's kind of machine."""
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


def _linked(code: bytes) -> Callable[..., int]:
    engine = llvm.create_mcjit_compiler(empty := llvm.parse_assembly(""), host_machine())
    engine.remove_module(empty)  # or it would be compiled
    for object_file in marshal.loads(code):
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    enter: Any = _Entry(engine.get_function_address(ENTRY))
    enter.owner = engine
    return enter


def _kept(name: str, variety: tuple, make: Callable[[], bytes]) -> bytes:
    """Give what `make` gave an earlier process on this CPU, or else call it."""
    if (content := cache.read(file := _file(name, variety))) is None:
        cache.write(file, content := make())
    return content


def _file(name: str, variety: tuple = ()) -> str:
    return f"{name}-{zlib.crc32(repr((variety, _host())).encode()):08x}"


def is_complete() -> bool:
    """Say whether every kernel has been kept for this CPU."""
    return cache.read(_file(cache.COMPLETE)) is not None


def mark_complete() -> None:
    """Tell later processes that they need not compile."""
    if not is_complete():
        cache.write(_file(cache.COMPLETE), b"yes")


@once
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _compile(function: Callable[..., Any], arguments: tuple) -> bytes:
    _announce()
    from knnframe.search.compiled.compiler import machine_code

    # On the main thread, Ctrl-C may land in a callback from LLVM, which would swallow it.
    apart = ThreadPoolExecutor(1)
    code = apart.submit(machine_code, function, arguments)
    apart.shutdown(wait=False)
    return marshal.dumps(code.result())


@once
def _announce() -> None:
    print("knnframe: compiling the search engine, a one-time step.", file=sys.stderr)


def cpu_features() -> set[str]:
    """Name what numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can narrow."""

    def ask_numba() -> bytes:
        from numba.core.registry import cpu_target

        return ",".join(cpu_target.target_context.codegen().magic_tuple()).encode()

    return set(_kept("features", (), ask_numba).decode().split(","))


def kernel(function: Callable[..., Any]) -> Any:
    """Mark a function that Python calls. It returns nothing, or two integers."""
    return Kernel(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a part of a kernel."""
    return Part(function, {"forceinline": True})


def reordered(function: Callable[..., Any]) -> Any:
    """Mark a part of a kernel whose sums may be taken in any order, and so in vectors."""
    return Part(function, {"fastmath": {"reassoc", "nsz", "nnan"}})


def operation(result: str = "void") -> Callable[[Callable[..., Any]], Any]:
    """Mark an `Operation`."""
    return partial(Operation, result=result)


def plain(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Give the one variety of array that kernels are compiled for."""
    return np.require(array, dtype, ("C", "A"))


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Give zeros that start on a cache line, so that no vector straddles two."""
    memory: Any = np.zeros(math.prod(shape) + 16, dtype)
    return np.ndarray(
        shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % 64
    )
