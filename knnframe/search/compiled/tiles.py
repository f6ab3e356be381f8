"""The inner loop: a few queries against the rows of a leaf, a register tile at a time.

A leaf is stored as panels of PANEL rows. Within a panel each 32-bit word of the rows' codes (see
quantization.py) lies contiguously, so one load serves WIDTH rows and one broadcast serves a query.
"""

from itertools import chain
from typing import NamedTuple

from llvmlite import ir

from knnframe.search.compiled.builder import F32, FLOATS, I32, I64, Builder, Value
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
#: Without VNNI, AVX2 sums the int8 products of each BLOCK words in int16. See quantization.py.
SUMS_IN_INT16, BLOCK = WIDTH == 8 and not HAS_VNNI, 32
HAS_INT8 = HAS_VNNI or SUMS_IN_INT16

#: The words that follow an integer code: its step, its own term in a distance (its squared
#: length, or under MINIMA its sum), its error, and where the integer dot product starts.
STEP, OWN, ERROR, BIAS = range(4)
TRAILER = 4

INTEGERS = ir.VectorType(I32, WIDTH)
_ONES = INTEGERS([0x10001] * WIDTH)  # as int16
_HALVES = (0, WIDTH)


class _TileQuery(NamedTuple):
    code: Value
    radius: Value
    keys: Value
    hits: Value


@intrinsic("int64")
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

    for slots in b.cases(
        b.select(b.icmp_signed(">", count, I64(FEW)), I64(MANY), I64(FEW)), (FEW, MANY)
    ):
        queries = [query(slot) for slot in range(slots)]
        for case in b.cases(kind, range(INT8 + HAS_INT8)):
            with b.loop(size, PANEL) as row:
                panel = b.at(panels, b.mul(row, words))
                if case < INT16:
                    _difference_tile(b, case, panel, row, words, queries, caps)
                else:
                    _product_tile(b, case, panel, row, b.sub(words, I64(TRAILER)), queries)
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
    b: Builder,
    kind: int,
    panel: Value,
    row: Value,
    words: Value,
    queries: list[_TileQuery],
    caps: Value,
) -> None:
    """Keys are float32 distances, squared under SQUARES."""
    norm = kind % CAPPED
    totals = [[b.variable(FLOATS(None)) for _ in _HALVES] for _ in queries]
    with b.loop(words) as j:
        columns = _word(b, panel, j, FLOATS)
        for query, pair in zip(queries, totals, strict=True):
            value = b.splat(b.read(query.code, j, F32))
            for column, total in zip(columns, pair, strict=True):
                gap = b.fsub(column, value)
                if kind >= CAPPED:
                    gap = b.least(b.math("fabs", gap), b.splat(b.read(caps, j, F32)))
                b.update(total, b.accumulate, gap, norm)
    for query, pair in zip(queries, totals, strict=True):
        limit = b.splat(b.fmul(query.radius, query.radius) if norm == SQUARES else query.radius)
        keys = [b.load(total) for total in pair]
        _report(b, query, row, keys, [b.fcmp_ordered("<=", key, limit) for key in keys])


def _product_tile(
    b: Builder, kind: int, panel: Value, row: Value, words: Value, queries: list[_TileQuery]
) -> None:
    """Keys are distances between integer codes, squared under SQUARES, less the query's own term.

    As (q - x)^2 is q^2 + x^2 - 2qx, so |q - x| is q + x - 2 min(q, x).
    """

    def own(query: _TileQuery, field: int) -> Value:
        return b.splat(b.read(b.at(query.code, words), field, F32))

    if kind == INT8 and SUMS_IN_INT16:
        totals = _sum_blocks(b, panel, words, queries)
    else:
        totals = _sum_products(b, kind, panel, (I64(0), words, b.add(words, I64(BIAS))), queries)
    steps, terms, errors = (
        _word(b, panel, b.add(words, I64(field)), FLOATS) for field in (STEP, OWN, ERROR)
    )
    steps = [b.fmul(step, b.splat(F32(-2))) for step in steps]
    for query, pair in zip(queries, totals, strict=True):
        keys, within = [], []
        for total, step, term, error in zip(pair, steps, terms, errors, strict=True):
            product = b.fmul(b.sitofp(b.load(total), FLOATS), step)
            radius = b.fadd(b.splat(query.radius), error)
            if kind == MINIMA:
                keys.append(b.fadd(product, term))
                spare = b.fsub(radius, keys[-1])
            else:
                keys.append(b.math("fmuladd", product, own(query, STEP), term))
                spare = b.math("fmuladd", radius, radius, b.fneg(keys[-1]))
            within.append(b.fcmp_ordered(">=", spare, own(query, OWN)))
        _report(b, query, row, keys, within)


def _sum_products(
    b: Builder, kind: int, panel: Value, places: tuple[Value, ...], queries: list[_TileQuery]
) -> list[list[Value]]:
    """Sum the products of some words. `places` are the first, their number, and the bias."""
    first, count, bias = places
    totals = [[b.variable(b.splat(b.read(q.code, bias, I32))) for _ in _HALVES] for q in queries]
    with b.loop(count) as j:
        columns = _word(b, panel, b.add(first, j), INTEGERS)
        for query, pair in zip(queries, totals, strict=True):
            value = b.splat(b.read(query.code, b.add(first, j), I32))
            for column, total in zip(columns, pair, strict=True):
                b.store(_add_products(b, kind, b.load(total), column, value), total)
    return totals


def _sum_blocks(
    b: Builder, panel: Value, words: Value, queries: list[_TileQuery]
) -> list[list[Value]]:
    """Sum each block in int16, from its own bias, and the blocks in int32."""
    n_blocks = b.udiv(b.add(words, I64(BLOCK)), I64(BLOCK + 1))
    words, totals = (
        b.sub(words, n_blocks),
        [[b.variable(INTEGERS(None)) for _ in _HALVES] for _ in queries],
    )
    with b.loop(n_blocks) as block:
        first = b.mul(block, I64(BLOCK))
        count = b.llvm("llvm.umin.i64", I64, b.sub(words, first), I64(BLOCK))
        sums = _sum_products(b, INT8, panel, (first, count, b.add(words, block)), queries)
        for total, part in zip(chain(*totals), chain(*sums), strict=True):
            b.store(_add_products(b, INT16, b.load(total), b.load(part), _ONES), total)
    return totals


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
        pairs = b.llvm("llvm.x86.avx2.pmadd.ub.sw", narrow, *octets)
        return b.bitcast(b.add(b.bitcast(total, narrow), pairs), INTEGERS)
    if HAS_VNNI:
        name = f"llvm.x86.avx512.{'vpdpbusd' if kind == INT8 else 'vpdpwssd'}.{32 * WIDTH}"
        return b.llvm(name, INTEGERS, total, rows, query)
    products = b.mul(*(b.sext(b.bitcast(word, narrow), wide) for word in (rows, query)))
    return b.add(total, b.add(*(b.pick(products, range(odd, 2 * WIDTH, 2)) for odd in (0, 1))))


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
