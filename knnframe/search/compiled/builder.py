"""The words in which simd.py and tiles.py write their IR."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from knnframe.search.compiled.target import WIDTH
from knnframe.search.metrics import LANES, LARGEST, SQUARES, SUM

I32, I64, F32, F64 = ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()
FLOATS, INTEGERS = ir.VectorType(F32, WIDTH), ir.VectorType(I32, WIDTH)
DOUBLES = ir.VectorType(F64, LANES)
type Value = Any


class Builder(ir.IRBuilder):
    """An IR builder with words for vectors."""

    def at(self, pointer: Value, offset: Value | int) -> Value:
        return self.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])

    def read(self, pointer: Value, offset: Value | int, kind: ir.Type) -> Value:
        return self.load(self.bitcast(self.at(pointer, offset), kind.as_pointer()), align=1)

    def read_some(self, pointer: Value, offset: Value, mask: Value, others: Value) -> Value:
        kind = others.type
        address = self.bitcast(self.at(pointer, offset), kind.as_pointer())
        name = f"llvm.masked.load.v{kind.count}{kind.element.intrinsic_name}.p0"
        return self.llvm(name, kind, address, I32(4), mask, others)

    def write(self, value: Value, pointer: Value, offset: Value | int) -> None:
        self.store(value, self.bitcast(self.at(pointer, offset), value.type.as_pointer()), align=1)

    def splat(self, value: Value, count: int = WIDTH) -> Value:
        first = self.insert_element(ir.VectorType(value.type, count)(None), value, I32(0))
        return self.pick(first, [0] * count)

    def pick(self, vector: Value, lanes: Sequence[int], then: Value = None) -> Value:
        mask = ir.VectorType(I32, len(lanes))(list(lanes))
        return self.shuffle_vector(vector, then or vector, mask)

    def llvm(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return self.call(function, arguments)

    def math(self, name: str, *vectors: Value) -> Value:
        kind = vectors[0].type
        return self.llvm(f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}", kind, *vectors)

    def least(self, one: Value, other: Value) -> Value:
        return self.select(self.fcmp_ordered("<", one, other), one, other)

    def most(self, one: Value, other: Value) -> Value:
        return self.select(self.fcmp_ordered(">", one, other), one, other)

    def variable(self, value: Value) -> Value:
        slot = self.room(value.type, 1)
        self.store(value, slot)
        return slot

    def room(self, kind: ir.Type, count: int) -> Value:
        # LLVM keeps in registers only what the entry block sets aside.
        with self.goto_entry_block():
            return self.alloca(kind, count)

    def update(self, slot: Value, change: Callable[..., Value], *arguments: Any) -> None:
        self.store(change(self.load(slot), *arguments), slot)

    @contextmanager
    def loop(self, stop: Value, step: int = 1, start: int = 0) -> Iterator[Value]:
        before, (test, body, after) = self.block, (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        index = self.phi(I64)
        index.add_incoming(I64(start), before)
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        yield index
        index.add_incoming(self.add(index, I64(step), flags=["nsw"]), self.block)
        self.branch(test)
        self.position_at_end(after)

    def call_apart(self, emit: Callable[..., Value], *arguments: Value) -> Value:
        """Call what `emit` writes, as a function that is never inlined and gives an int64."""
        kind = ir.FunctionType(I64, [argument.type for argument in arguments])
        function = ir.Function(self.module, kind, emit.__name__)
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = Builder(function.append_basic_block())
        inner.ret(emit(inner, *function.args))
        return self.call(function, arguments)

    def stretches(self, size: Value) -> Iterator[tuple[Value, Callable[[Value], Value]]]:
        """Emit the caller's loop body for each LANES columns of float64 points, and for the rest.

        Give the first column, and a function that reads a point there and never past its end.
        """
        whole = self.and_(size, I64(-LANES))
        with self.loop(whole, LANES) as j:
            yield j, lambda point: self.read(point, j, DOUBLES)
        mask = self.first_lanes(self.sub(size, whole), LANES)
        with self.if_then(self.icmp_signed("<", whole, size)):
            yield whole, lambda point: self.read_some(point, whole, mask, DOUBLES(None))

    def first_lanes(self, count: Value, lanes: int) -> Value:
        numbers = ir.VectorType(I32, lanes)(list(range(lanes)))
        return self.icmp_signed("<", numbers, self.splat(self.trunc(count, I32), lanes))

    def cases(self, value: Value, options: Sequence[int]) -> Iterator[int]:
        """Emit the caller's loop body once for each option, as the arms of a switch."""
        after = self.append_basic_block()
        switch = self.switch(value, after)
        for option in options:
            arm = self.append_basic_block()
            switch.add_case(value.type(option), arm)
            self.position_at_end(arm)
            yield option
            self.branch(after)
        self.position_at_end(after)

    def accumulate(self, total: Value, gap: Value, norm: int, fused: bool = True) -> Value:
        if norm == SQUARES and fused:
            return self.math("fmuladd", gap, gap, total)
        if norm == SQUARES:
            return self.fadd(total, self.fmul(gap, gap))
        return (self.fadd if norm == SUM else self.most)(total, self.math("fabs", gap))

    def fold(self, vector: Value, norm: int) -> Value:
        """Combine the lanes, in halves."""
        while (half := vector.type.count // 2) > 0:
            halves = self.pick(vector, range(half)), self.pick(vector, range(half, 2 * half))
            vector = (self.most if norm == LARGEST else self.fadd)(*halves)
        return self.extract_element(vector, I32(0))
