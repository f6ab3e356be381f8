"""Vector operations that LLVM does not find by itself, written in its portable IR.

Only the vector width depends on the CPU. Arrays are C-contiguous, and offsets count elements.
"""

import math

from llvmlite import ir

from knnframe.search.approximation import CLIP
from knnframe.search.compiled.builder import (
    DOUBLES,
    F32,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    Builder,
    Value,
)
from knnframe.search.compiled.jit import intrinsic
from knnframe.search.compiled.target import WIDTH
from knnframe.search.metrics import LANES, LARGEST, NORMS, SQUARES

GROUPS = 32


@intrinsic("int64")
def lowest_bit(b: Builder, bits: Value) -> Value:
    """Give the position of the lowest set bit."""
    return b.cttz(bits, ir.IntType(1)(1))


@intrinsic("float32")
def as_float(b: Builder, bits: Value) -> Value:
    """Give the float32 that has these bits."""
    return b.bitcast(b.trunc(bits, I32), F32)


@intrinsic()
def prefetch(b: Builder, array: Value, offset: Value) -> None:
    """Start to bring an element into the cache."""
    address = b.bitcast(b.at(array, offset), ir.IntType(8).as_pointer())
    b.llvm("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@intrinsic()
def insert(b: Builder, ascending: Value, size: Value, value: Value, copies: Value) -> None:
    """Put copies of a value among the `size` smallest so far. Room is whole vectors."""
    count = WIDTH if value.type == F32 else WIDTH // 2
    value = b.splat(value, count)
    lowest = value.type([-math.inf] * count)
    with b.if_else(b.icmp_signed("==", copies, I64(1))) as (one, several):
        with one:
            previous = b.variable(lowest)
            with b.loop(size, count) as offset:
                old = b.read(ascending, offset, value.type)
                shifted = b.pick(b.load(previous), range(count - 1, 2 * count - 1), old)
                b.write(b.most(shifted, b.least(old, value)), ascending, offset)
                b.store(old, previous)
        with several, b.loop(size, count) as done:
            offset = b.sub(b.and_(b.sub(size, I64(1)), I64(-count)), done)
            exists = b.not_(b.first_lanes(b.sub(copies, offset), count))
            shifted = b.read_some(ascending, b.sub(offset, copies), exists, lowest)
            old = b.read(ascending, offset, value.type)
            b.write(b.most(shifted, b.least(old, value)), ascending, offset)


@intrinsic("int64")
def count_up_to(b: Builder, keys: Value, size: Value, limit: Value) -> Value:
    """Count the float32 keys that are at most `limit`. They are padded to whole vectors."""
    counts, whole = b.variable(INTEGERS(None)), b.and_(size, I64(-WIDTH))

    def count(i: Value, exists: Value) -> None:
        within = b.fcmp_ordered("<=", b.read(keys, i, FLOATS), b.splat(limit))
        b.update(counts, b.sub, b.sext(b.and_(within, exists), INTEGERS))

    with b.loop(whole, WIDTH) as i:
        count(i, b.first_lanes(I64(WIDTH), WIDTH))
    with b.if_then(b.icmp_signed("<", whole, size)):
        count(whole, b.first_lanes(b.sub(size, whole), WIDTH))
    return b.zext(b.llvm(f"llvm.vector.reduce.add.v{WIDTH}i32", I32, b.load(counts)), I64)


@intrinsic("float32")
def kth_of_minima(b: Builder, keys: Value, size: Value, k: Value) -> Value:
    """Spread float32 keys over GROUPS, and give the k-th smallest of the groups' minima."""
    far, offsets = FLOATS([math.inf] * WIDTH), range(0, GROUPS, WIDTH)
    slots = [b.variable(far) for _ in offsets]
    with b.loop(size, GROUPS) as i:
        for offset, slot in zip(offsets, slots, strict=True):
            exists = b.first_lanes(b.sub(b.sub(size, i), I64(offset)), WIDTH)
            b.update(slot, b.least, b.select(exists, b.read(b.at(keys, i), offset, FLOATS), far))
    stored = b.room(F32, GROUPS)
    minima = [*map(b.load, slots)]
    for offset, vector in zip(offsets, minima, strict=True):
        b.write(vector, stored, offset)
    ranks = [b.variable(INTEGERS(None)) for _ in offsets]
    with b.loop(I64(GROUPS)) as i:
        for rank, vector in zip(ranks, minima, strict=True):
            below = b.fcmp_ordered("<", b.splat(b.read(stored, i, F32)), vector)
            b.update(rank, b.add, b.zext(below, INTEGERS))
    kth = b.fneg(far)
    for rank, vector in zip(ranks, minima, strict=True):
        among = b.icmp_signed("<", b.load(rank), b.splat(b.trunc(k, I32)))
        kth = b.select(among, b.most(kth, vector), kth)
    return b.fold(kth, LARGEST)


@intrinsic()
def to_float32(
    b: Builder, point: Value, size: Value, centre: Value, scales: Value, out: Value
) -> None:
    """Do what `Approximation.apply` does. All but the point have zeros up to whole vectors."""
    for j, read in b.stretches(size):
        moved = b.fmul(b.fsub(read(point), b.read(centre, j, DOUBLES)), b.read(scales, j, DOUBLES))
        clipped = b.least(b.most(moved, DOUBLES([-CLIP] * LANES)), DOUBLES([CLIP] * LANES))
        b.write(b.fptrunc(clipped, ir.VectorType(F32, LANES)), out, j)


@intrinsic()
def rotate(b: Builder, approx: Value, size: Value) -> None:
    """Rotate each whole block of 16 columns by a Hadamard matrix, which evens out their sizes."""
    lanes, vector = range(16), ir.VectorType(F32, 16)
    # These signs keep a block of equal values from piling up in one column.
    quarters = vector([0.25 * (-1) ** (i & i >> 2 & 3).bit_count() for i in lanes])
    with b.loop(b.and_(size, I64(-16)), 16) as j:
        block = b.fmul(b.read(approx, j, vector), quarters)
        for bit in (1, 2, 4, 8):
            signed = b.fmul(block, vector([-1.0 if i & bit else 1.0 for i in lanes]))
            block = b.fadd(signed, b.pick(block, [i ^ bit for i in lanes]))
        b.write(block, approx, j)


@intrinsic()
def enclose(b: Builder, box: Value, approx: Value, size: Value, padded: Value) -> None:
    """Widen a box of minima and then negated maxima, so that it holds an approximation."""
    vector = ir.VectorType(F32, LANES)
    with b.loop(size, LANES) as j:
        values = b.read(approx, j, vector)
        for offset, bound in ((j, values), (b.add(padded, j), b.fneg(values))):
            # LLVM would make `least` a masked store, which is slow on AMD's CPUs.
            b.write(b.math("minnum", b.read(box, offset, vector), bound), box, offset)


@intrinsic("int64")
def near_box(
    b: Builder,
    norm: Value,
    box: Value,
    size: Value,
    caps: Value,
    queries: Value,
    radii: Value,
    ids: Value,
    count: Value,
) -> Value:
    """Give a bit for each of `count` ids, at most 64: whether the box is within its radius."""
    bits, total = b.variable(I64(0)), b.variable(FLOATS(None))

    def gaps(query: Value, j: Value) -> Value:
        values = b.read(query, j, FLOATS)
        below = b.fsub(b.read(box, j, FLOATS), values)
        above = b.fadd(b.read(box, b.add(size, j), FLOATS), values)
        return b.least(b.most(b.most(below, above), FLOATS(None)), b.read(caps, j, FLOATS))

    for case in b.cases(norm, NORMS):
        with b.loop(count) as i:
            which = b.zext(b.read(ids, i, I32), I64)
            query = b.at(queries, b.mul(which, size))
            first = gaps(query, I64(0))
            b.store(b.fmul(first, first) if case == SQUARES else first, total)
            with b.loop(size, WIDTH, WIDTH) as j:
                b.update(total, b.accumulate, gaps(query, j), case)
            radius = b.read(radii, which, F32)
            limit = b.fmul(radius, radius) if case == SQUARES else radius
            is_near = b.fcmp_ordered("<=", b.fold(b.load(total), case), limit)
            b.update(bits, b.or_, b.shl(b.zext(is_near, I64), i))
    return b.load(bits)


@intrinsic("float64")
def exact_key(
    b: Builder, norm: Value, query: Value, point: Value, columns: Value, size: Value, scale: Value
) -> Value:
    """Combine the gaps times `scale` in float64, in the order of metrics.py.

    `columns` holds the factors and then the largest raw gaps (1 if categorical), LANES of each in
    turn.
    """
    key, total = b.variable(DOUBLES.element(0)), b.variable(DOUBLES(None))
    for case in b.cases(norm, NORMS):
        for j, read in b.stretches(size):
            factors, caps = (b.read(b.at(columns, b.add(j, j)), at, DOUBLES) for at in (0, LANES))
            gap = b.least(b.math("fabs", b.fsub(read(query), read(point))), caps)
            gap = b.fmul(b.fmul(gap, factors), b.splat(scale, LANES))
            b.update(total, b.accumulate, gap, case, False)
        b.store(b.fold(b.load(total), case), key)
    return b.load(key)


@intrinsic("int64")
def differing(b: Builder, tags: Value, first: Value, tag: Value) -> Value:
    """Give a bit for each of 64 int32 tags, which says that it is not `tag`."""
    some = b.read(tags, first, ir.VectorType(I32, 64))
    return b.bitcast(b.icmp_signed("!=", some, b.splat(b.trunc(tag, I32), 64)), I64)
