"""Turning a kernel into machine code that needs nothing of numba's to run. See jit.py.

No other file imports numba, whose internals this one rests on.
"""

from collections.abc import Callable, Iterator
from functools import cache as once
from functools import wraps
from itertools import count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from knnframe.search.compiled.builder import I64, Builder
from knnframe.search.compiled.target import (
    DATA,
    ENTRY,
    SHAPE,
    STRIDES,
    Intrinsic,
    KernelPart,
    host_machine,
)

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@once
def compiled(marked: KernelPart | Intrinsic) -> Any:
    """Hand a marked function to numba, with all the marked functions that it calls."""
    if isinstance(marked, Intrinsic):
        return _as_intrinsic(marked)
    function, names = marked.function, marked.function.__globals__
    called = {
        name: compiled(names[name])
        for name in function.__code__.co_names
        if isinstance(names.get(name), KernelPart | Intrinsic)
    }
    return numba.njit(FunctionType(function.__code__, names | called), **_OPTIONS, **marked.options)


def _as_intrinsic(operation: Intrinsic) -> Any:
    def generate(context: Any, outer: Any, signature: Any, values: Any) -> Any:
        def lowered(kind: Any, value: Any) -> Any:
            is_array = isinstance(kind, types.Array)
            return context.make_array(kind)(context, outer, value).data if is_array else value

        arguments = [*map(lowered, signature.args, values, strict=False)]
        builder = Builder(outer.block)
        answer = operation.emit(builder, *arguments)
        outer.position_at_end(builder.block)
        return answer or context.get_dummy_value()

    @wraps(operation.emit)
    def signature(_: Any, *kinds: Any) -> Any:
        wide = [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]
        return getattr(types, operation.result)(*wide), generate

    return intrinsic(signature)


def machine_code(function: Callable[..., Any], arguments: tuple) -> list[bytes]:
    """Compile a kernel for arguments like these, into object files."""
    dispatcher, kinds = compiled(KernelPart(function)), tuple(map(_kind, arguments))
    dispatcher.compile(kinds)
    result = dispatcher.overloads[kinds]
    # Printing the kernel's IR and parsing it again would be slower, and crashes LLVM 15.
    _, _, (kernel, _) = result.library.serialize_using_object_code()
    entry = llvm.parse_assembly(str(_entry(result.target_context, result.fndesc)))
    return [kernel, host_machine().emit_object(entry)]


def _kind(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.NamedTuple([*map(_kind, value)], type(value))
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    return types.float64 if isinstance(value, float) else types.int64


def _entry(context: Any, kernel: Any) -> ir.Module:
    """Write the function that unpacks the words, calls the kernel and stores its results."""
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(I64, [I64.as_pointer()] * 2), ENTRY)
    b, (words, results) = Builder(entry.append_basic_block()), entry.args
    places = (b.at(words, at) for at in count())
    arguments = [_unpacked(context, b, kind, places) for kind in kernel.argtypes]
    signature = kernel.restype(*kernel.argtypes)
    status, returned = context.call_internal_no_propagate(b, kernel, signature, arguments)
    values = [] if kernel.restype == types.none else cgutils.unpack_tuple(b, returned)
    for at, value in enumerate(values):
        b.write(value, results, at)
    b.ret(b.select(status.is_error, I64(-1), I64(len(values))))
    return module


def _unpacked(context: Any, b: Builder, kind: Any, places: Iterator[Any]) -> Any:
    if isinstance(kind, types.NamedTuple):
        return context.make_tuple(
            b, kind, [_unpacked(context, b, each, places) for each in kind.types]
        )
    if not isinstance(kind, types.Array):
        return b.read(next(places), 0, context.get_value_type(kind))
    fields = b.inttoptr(b.add(b.load(next(places)), I64(object.__basicsize__)), I64.as_pointer())
    array = context.make_array(kind)(context, b)
    shape, strides = (
        [b.read(b.read(fields, field, fields.type), axis, I64) for axis in range(kind.ndim)]
        for field in (SHAPE, STRIDES)
    )
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    data = b.read(fields, DATA, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
