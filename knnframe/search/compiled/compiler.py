"""Turning a kernel into machine code that needs nothing of numba's to run. See jit.py.

numba only writes each function's IR. Left alone it would optimise and assemble a function, and then
again within each caller; here LLVM does so once for a whole kernel, in under half the time.

No other file imports numba, whose internals this one rests on.
"""

import operator
from collections.abc import Callable, Iterator
from functools import cache as once
from functools import partial
from inspect import Parameter, Signature
from itertools import accumulate, count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler, cpu
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model
from numba.np import arrayobj

from knnframe.search.compiled.builder import I64, Builder
from knnframe.search.compiled.target import DATA, ENTRY, SHAPE, Intrinsic, KernelPart

_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "forceinline": True}


class _Library(codegen.JITCodeLibrary):
    """A function's IR, left as it is."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module = module

    def finalize(self) -> None:
        self._finalized = True


class _UnsignedContext(cpu.CPUContext):
    """Takes an array's index as unsigned, which spares each access a test for a negative one."""

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        if getattr(function, "typing_key", None) in (operator.getitem, operator.setitem):
            indexed, index, *value = signature.args
            if isinstance(indexed, types.Array):
                function = function.typing_key
                signature = signature.replace(args=(indexed, _unsigned(index), *value))
        return super().get_function(function, signature, _firstcall)


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.Tuple | types.UniTuple):
        return types.Tuple([*map(_unsigned, index.types)])
    return types.uintp if index == types.intp else index


_context = _UnsignedContext(cpu_target.typing_context)


class _Fields(types.CPointer):
    """A named tuple, by its address. numba would copy all its fields at each use of one."""


register_model(_Fields)(models.PointerModel)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _Fields

    def generic_resolve(self, kind: Any, name: str) -> Any:  # type: ignore[override]
        return kind.dtype[kind.dtype.fields.index(name)]


@lower_getattr_generic(_Fields)
def _field(context: Any, b: Any, kind: Any, address: Any, name: str) -> Any:
    return b.load(cgutils.gep_inbounds(b, address, 0, kind.dtype.fields.index(name)))


@global_compiler_lock
def machine_code(function: Callable[..., Any], arguments: tuple) -> bytes:
    """Compile a kernel for arguments like these, into an object file."""
    kernel = _lowered(KernelPart(function), tuple(map(_kind, arguments)))
    module = llvm.parse_assembly(str(_entry(kernel.target_context, kernel.fndesc)))
    for library in dict.fromkeys(_libraries(kernel.library)):
        module.link_in(library._get_module_for_linking(), preserve=True)
    machine = _context.codegen()._tm
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


def _libraries(library: Any) -> Iterator[Any]:
    """List a function's library, and then those of all that it calls."""
    yield library
    for called in library._linking_libraries:
        yield from _libraries(called)


@once
def _lowered(part: KernelPart, kinds: tuple) -> Any:
    """Have numba write the IR of a marked function."""
    code, names = part.function.__code__, part.function.__globals__ | _BUILTINS
    for name in code.co_names:
        if isinstance(names.get(name), KernelPart | Intrinsic):
            names[name] = callable_by_numba(names[name])
    flags: Any = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, _OPTIONS | part.options)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    function, library = FunctionType(code, names), _Library(_context.codegen(), code.co_name)
    return compiler.compile_extra(
        _context.typing_context, _context, function, kinds, None, flags, {}, library
    )


@once
def callable_by_numba(marked: KernelPart | Intrinsic) -> Any:
    """Give what numba calls in place of a marked function. Integers arrive as int64."""

    def typed(*kinds: Any) -> Any:
        wide = tuple(types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds[1:])
        if isinstance(marked, Intrinsic):
            return getattr(types, marked.result)(*wide), partial(_emit, marked)
        return _lowered(marked, wide).signature, partial(_call, _lowered(marked, wide))

    # The first parameter is for numba's context, as an intrinsic's is for the builder.
    arity = marked.function.__code__.co_argcount + isinstance(marked, KernelPart)
    parameters = [Parameter(f"_{at}", Parameter.POSITIONAL_OR_KEYWORD) for at in range(arity)]
    typed.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(typed)


def _call(callee: Any, context: Any, b: Any, signature: Any, values: Any) -> Any:
    context.add_linking_libs([callee.library])
    return context.call_internal(b, callee.fndesc, signature, values)


def _emit(operation: Intrinsic, context: Any, outer: Any, signature: Any, values: Any) -> Any:
    arguments = [
        context.make_array(kind)(context, outer, value).data
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, values, strict=True)
    ]
    builder = Builder(outer.block)
    if operation.is_apart:
        answer = builder.call_apart(operation.function, *arguments)
    else:
        answer = operation.function(builder, *arguments)
    outer.position_at_end(builder.block)
    return answer or context.get_dummy_value()


def _extreme(comparison: str) -> Any:
    """Give `min` or `max` of two numbers. numba would compile its own for each pair of types."""

    def choose(context: Any, b: Any, signature: Any, values: Any) -> Any:
        is_float = isinstance(signature.return_type, types.Float)
        compare = b.fcmp_ordered if is_float else b.icmp_signed
        return b.select(compare(comparison, *values), *values)

    def typed(context: Any, one: Any, other: Any) -> Any:
        kind = context.unify_types(one, other, types.int8)  # so that it is signed
        return kind(kind, kind), choose

    return intrinsic(typed)


@intrinsic
def _view(_: Any, array: Any, dtype: Any) -> Any:
    """Do for a vector what `ndarray.view` does, whose checks take numba long to compile."""
    kind = array.copy(dtype=dtype.instance_type)

    def recast(context: Any, b: Any, _: Any, values: Any) -> Any:
        old = context.make_array(array)(context, b, values[0])
        length = b.udiv(b.mul(old.nitems, old.itemsize), I64(kind.dtype.bitwidth // 8))
        return _array(context, b, kind, old.data, [length])

    return kind(array, dtype), recast


_BUILTINS = {"min": _extreme("<"), "max": _extreme(">"), "view": _view}


def _kind(value: Any) -> Any:
    if isinstance(value, tuple):
        return _Fields(types.NamedTuple([*map(_kind, value)], type(value)))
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
    if isinstance(kind, _Fields):
        fields = [_unpacked(context, b, each, places) for each in kind.dtype]
        return b.variable(context.make_tuple(b, kind.dtype, fields))
    if not isinstance(kind, types.Array):
        return b.read(next(places), 0, context.get_value_type(kind))
    fields = b.inttoptr(b.add(b.load(next(places)), I64(object.__basicsize__)), I64.as_pointer())
    shape = [b.read(b.read(fields, SHAPE, fields.type), axis, I64) for axis in range(kind.ndim)]
    return _array(context, b, kind, b.read(fields, DATA, fields.type), shape)


def _array(context: Any, b: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, b)
    size = I64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [*accumulate(shape[:0:-1], b.mul, initial=size)][::-1]
    data = b.bitcast(data, array.data.type)
    arrayobj.populate_array(array, data, shape, strides, size, None)
    return array._getvalue()
