"""The inner loop: a few queries against the rows of a leaf, a register tile at a time.

A leaf is stored as panels of PANEL rows. Within a panel each 32-bit word of the rows' codes (see
quantization.py) lies contiguously, so one load serves WIDTH rows and one broadcast serves a query.
"""

from collections.abc import Callable, Iterator
from itertools import batched
from typing import NamedTuple

from llvmlite import ir

from knnframe.search.compiled.builder import F32, FLOATS, I32, I64, INTEGERS, Builder, Value
from knnframe.search.compiled.jit import intrinsic
from knnframe.search.compiled.target import FEATURES, WIDTH
from knnframe.search.metrics import NORMS, SQUARES

PANEL = 2 * WIDTH
#: The most rows in a sweep, and the 64-bit words that hold one query's hits.
SWEEP, HIT_WORDS = 512, 8
#: Queries in a full tile, whose totals take half the registers, and in a tile for leftovers.
MANY, FEW = 8 if WIDTH == 16 or "neon" in FEATURES else 5, 2

#: The kinds of tile. Those below INT16 are float32: a norm, plus CAPPED for categorical columns.
#: INT16 and INT8 serve SQUARES, and MINIMA serves SUM with int16 codes.
CAPPED = len(NORMS)
INT16, MINIMA, INT8 = range(2 * CAPPED, 2 * CAPPED + 3)
HAS_VNNI = {16: "avx512vnni", 8: "avxvnni"}.get(WIDTH) in FEATURES
#: Without VNNI, x86 sums the int8 products of each BLOCK words in int16. See quantization.py.
SUMS_IN_INT16, BLOCK = WIDTH >= 8 and not HAS_VNNI, 32
HAS_INT8 = HAS_VNNI or SUMS_IN_INT16

#: The words that follow an integer code: its step, its own term in a distance (its squared
#: length, or under MINIMA its sum), its error, and where the integer dot product starts.
STEP, OWN, ERROR, BIAS = range(4)
TRAILER = 4

_ONES = INTEGERS([0x10001] * WIDTH)  # as int16
_HALVES = (0, WIDTH)
#: Emits a tile's code, given its panel and the number of its first row.
type _Tile = Callable[[Value, Value], None]


class _TileQuery(NamedTuple):
    code: Value
    radius: Value
    keys: Value
    hits: Value


@intrinsic("int64", is_apart=True)
def sweep(
    b: Builder,
    kind: Value,
    panels: Value,
    size: Value,
    words: Value,
    caps: Value,
    codes: Value,
    radii: Value,
    ids: Value,
    count: Value,
    keys: Value,
    hits: Value,
) -> Value:
    """Compare the `count` queries in `ids`, at most MANY, with `size` rows, at most SWEEP.

    For the i-th query and the r-th row, `keys[i, r]` receives their key, and bit `i * SWEEP + r`
    of `hits` says whether the row may be within the radius. The result has a bit for each word of
    `hits` that holds any.
    """

    def query(slot: int) -> _TileQuery:
        # Spare slots repeat the first query.
        place = b.select(b.icmp_signed("<", I64(slot), count), I64(slot), I64(0))
        which = b.zext(b.read(ids, place, I32), I64)
        bits = b.bitcast(b.at(hits, slot * HIT_WORDS), ir.IntType(8).as_pointer())
        radius = b.read(radii, which, F32)
        return _TileQuery(b.at(codes, b.mul(which, words)), radius, b.at(keys, slot * SWEEP), bits)

    if SUMS_IN_INT16:
        # INT8 codes of several blocks have a tile of their own, the next in number.
        is_long = b.icmp_signed(">", words, I64(BLOCK + 1 + TRAILER))
        kind = b.add(kind, b.zext(b.and_(b.icmp_signed("==", kind, I64(INT8)), is_long), I64))
    for slots in b.cases(
        b.select(b.icmp_signed(">", count, I64(FEW)), I64(MANY), I64(FEW)), (FEW, MANY)
    ):
        queries = [query(slot) for slot in range(slots)]
        for case in b.cases(kind, range(INT8 + HAS_INT8 + SUMS_IN_INT16)):
            if case < INT16:
                tile = _difference_tile(b, case, words, queries, caps)
            else:
                tile = _product_tile(b, case, b.sub(words, I64(TRAILER)), queries)
            with b.loop(size, PANEL) as row:
                tile(b.at(panels, b.mul(row, words)), row)
    return _summarize(b, hits, size, count)


def _summarize(b: Builder, hits: Value, size: Value, count: Value) -> Value:
    """Clear the hits past the last row, and give a bit for each word that still has any."""
    vector = ir.VectorType(I64, HIT_WORDS)
    whole = b.lshr(size, I64(6))
    partial = b.splat(b.sub(b.shl(I64(1), b.and_(size, I64(63))), I64(1)), HIT_WORDS)
    real = b.select(b.first_lanes(b.add(whole, I64(1)), HIT_WORDS), partial, vector(None))
    real = b.or_(real, b.sext(b.first_lanes(whole, HIT_WORDS), vector))
    summary = b.variable(I64(0))
    with b.loop(b.mul(count, I64(HIT_WORDS)), HIT_WORDS) as first:
        words = b.and_(b.read(hits, first, vector), real)
        b.write(words, hits, first)
        any_hit = b.bitcast(b.icmp_signed("!=", words, vector(None)), ir.IntType(HIT_WORDS))
        b.update(summary, b.or_, b.shl(b.zext(any_hit, I64), first))
    return b.load(summary)


def _difference_tile(
    b: Builder, kind: int, words: Value, queries: list[_TileQuery], caps: Value
) -> _Tile:
    """Keys are float32 distances, squared under SQUARES."""
    norm = kind % CAPPED
    radii = [query.radius for query in queries]
    limits = [b.splat(b.fmul(radius, radius) if norm == SQUARES else radius) for radius in radii]

    def gaps(panel: Value, j: Value) -> Iterator[Value]:
        columns = _word(b, panel, j, FLOATS)
        for query in queries:
            value = b.splat(b.read(query.code, j, F32))
            for column in columns:
                gap = b.fsub(column, value)
                if kind >= CAPPED:
                    gap = b.least(b.math("fabs", gap), b.splat(b.read(caps, j, F32)))
                yield gap

    def tile(panel: Value, row: Value) -> None:
        totals = [
            b.variable(b.fmul(gap, gap) if norm == SQUARES else b.math("fabs", gap))
            for gap in gaps(panel, I64(0))
        ]
        with b.loop(words, start=1) as j:
            for total, gap in zip(totals, gaps(panel, j), strict=True):
                b.update(total, b.accumulate, gap, norm)
        for query, limit, pair in zip(queries, limits, _pairs(totals), strict=True):
            keys = [*map(b.load, pair)]
            _report(b, query, row, keys, [b.fcmp_ordered("<=", key, limit) for key in keys])

    return tile


def _product_tile(b: Builder, kind: int, words: Value, queries: list[_TileQuery]) -> _Tile:
    """Keys are distances between integer codes, squared under SQUARES, less two terms.

    As (q - x)^2 is q^2 + x^2 - 2qx, so |q - x| is q + x - 2 min(q, x). A key lacks the query's own
    term, and under SQUARES the square of the row's error e. A row is then within r + e if its key,
    less e or 2re, is at most a limit that depends on the query alone.
    """
    terms = []
    for query in queries:
        step, own = (b.read(b.at(query.code, words), field, F32) for field in (STEP, OWN))
        reach, slope = query.radius, F32(-1)
        if kind != MINIMA:
            reach, slope = b.fmul(reach, reach), b.fmul(reach, F32(-2))
        terms.append([*map(b.splat, (b.fmul(step, F32(-2)), slope, b.fsub(reach, own)))])

    def tile(panel: Value, row: Value) -> None:
        totals = _pairs(_sum_products(b, kind, panel, words, queries))
        trailer = [_word(b, panel, b.add(words, I64(at)), FLOATS) for at in (STEP, OWN, ERROR)]
        for query, (factor, slope, limit), pair in zip(queries, terms, totals, strict=True):
            keys, within = [], []
            for total, step, own, error in zip(pair, *trailer, strict=True):
                product = b.sitofp(total, FLOATS)
                if kind != MINIMA:
                    product = b.fmul(product, step)
                    own = b.math("fmuladd", b.fneg(error), error, own)
                keys.append(b.math("fmuladd", product, factor, own))
                # An infinite radius times no error is NaN, which counts as a hit.
                least = b.math("fmuladd", error, slope, keys[-1])
                within.append(b.fcmp_unordered("<=", least, limit))
            _report(b, query, row, keys, within)

    return tile


def _sum_products(
    b: Builder, kind: int, panel: Value, words: Value, queries: list[_TileQuery]
) -> list[Value]:
    """Give two vectors of int32 sums for each query."""

    def summed(first: Value, count: Value, bias: Value) -> list[Value]:
        starts = [b.splat(b.read(query.code, bias, I32)) for query in queries]
        totals = [
            b.variable(start if kind >= INT8 else INTEGERS(None))
            for start in starts
            for _ in _HALVES
        ]
        with b.loop(b.llvm("llvm.smax.i64", I64, count, I64(1))) as j:
            columns = _word(b, panel, b.add(first, j), INTEGERS)
            for query, pair in zip(queries, _pairs(totals), strict=True):
                value = b.splat(b.read(query.code, b.add(first, j), I32))
                for column, total in zip(columns, pair, strict=True):
                    b.store(_add_products(b, min(kind, INT8), b.load(total), column, value), total)
        return [*map(b.load, totals)]

    if kind < INT8 or not SUMS_IN_INT16:
        return summed(I64(0), words, b.add(words, I64(BIAS)))
    # Each block is summed in int16, from its own bias, and the blocks in int32.
    blocks = I64(1) if kind == INT8 else b.udiv(b.add(words, I64(BLOCK)), I64(BLOCK + 1))
    values = b.sub(words, blocks)

    def block_sums(block: Value) -> list[Value]:
        first = b.mul(block, I64(BLOCK))
        count = b.llvm("llvm.smin.i64", I64, b.sub(values, first), I64(BLOCK))
        pairs = summed(first, count, b.add(values, block))
        return [_add_products(b, INT16, INTEGERS(None), each, _ONES) for each in pairs]

    totals = [*map(b.variable, block_sums(I64(0)))]
    with b.loop(blocks, start=1) as at:
        for total, part in zip(totals, block_sums(at), strict=True):
            b.update(total, b.add, part)
    return [*map(b.load, totals)]


def _add_products(b: Builder, kind: int, total: Value, rows: Value, query: Value) -> Value:
    """Add to each lane the dot product of its word's two int16 or four int8 values."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))
    if kind == MINIMA:
        least = b.math("smin", b.bitcast(rows, narrow), b.bitcast(query, narrow))
        rows, query = b.bitcast(least, INTEGERS), _ONES
    if kind == INT8 and SUMS_IN_INT16:
        octets = (
            b.bitcast(word, ir.VectorType(ir.IntType(8), 4 * WIDTH)) for word in (rows, query)
        )
        name = "avx2.pmadd.ub.sw" if WIDTH == 8 else "avx512.pmaddubs.w.512"
        pairs = b.llvm(f"llvm.x86.{name}", narrow, *octets)
        return b.bitcast(b.add(b.bitcast(total, narrow), pairs), INTEGERS)
    if HAS_VNNI:
        name = f"llvm.x86.avx512.{'vpdpbusd' if kind == INT8 else 'vpdpwssd'}.{32 * WIDTH}"
        return b.llvm(name, INTEGERS, total, rows, query)
    products = b.mul(*(b.sext(b.bitcast(word, narrow), wide) for word in (rows, query)))
    return b.add(total, b.add(*(b.pick(products, range(odd, 2 * WIDTH, 2)) for odd in (0, 1))))


def _pairs(values: list[Value]) -> Iterator[tuple[Value, ...]]:
    """Give each query's two vectors."""
    return batched(values, 2, strict=True)


def _word(b: Builder, panel: Value, j: Value, kind: ir.Type) -> list[Value]:
    return [b.read(b.at(panel, b.mul(j, I64(PANEL))), half, kind) for half in _HALVES]


def _report(
    b: Builder, query: _TileQuery, row: Value, keys: list[Value], within: list[Value]
) -> None:
    for half, key in zip(_HALVES, keys, strict=True):
        b.write(key, b.at(query.keys, row), half)
    # AVX2 takes five instructions to join two masks, and one to read each.
    masks = within if WIDTH == 8 else [b.pick(within[0], range(PANEL), within[1])]
    for at, mask in enumerate(masks):
        b.write(
            b.bitcast(mask, ir.IntType(mask.type.count)), b.at(query.hits, at), b.lshr(row, I64(3))
        )
