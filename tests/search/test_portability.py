"""The tiles are sized and compiled for CPUs other than this one, though they cannot run here.

Continuous integration also runs test_engines.py compiled for AVX2 alone and for a generic CPU.
"""

import platform

import pytest

from tests.search.processes import python

#: As on Apple silicon, where LLVM lists no features.
APPLE = """
from unittest.mock import patch
from llvmlite import binding
with (
    patch.object(binding, "get_process_triple", lambda: "arm64-apple-darwin24.0.0"),
    patch.object(binding, "get_host_cpu_features", side_effect=RuntimeError),
):
    import knnframe.search.compiled.target
"""
#: The sweep holds the only instructions that belong to one family of CPUs.
SWEEP = """
import numba, numpy as np
from knnframe.search.compiled import compiler, tiles

sweep = compiler.callable_by_numba(tiles.sweep)
floats, whole = np.zeros(1, np.float32), np.zeros(1, np.uint32)
call = numba.njit(lambda *arguments: sweep(*arguments))
arguments = 0, floats, 0, 0, floats, floats, floats, whole, 0, floats, np.zeros(1, np.int64)
call.compile((numba.typeof(arguments),))
print(tiles.MANY, "x", tiles.PANEL, *call.inspect_llvm().values())
"""


def test_apple_silicon_gets_a_tile_for_neon_and_no_x86_instruction():
    code = python("-c", APPLE + SWEEP, NUMBA_OPT=0).stdout
    assert code.startswith("8 x 8") and "llvm.fmuladd.v4f32" in code and "llvm.x86" not in code


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM for x86")
def test_the_tiles_for_avx_512_compile():
    cpu = {"NUMBA_CPU_NAME": "cascadelake", "NUMBA_CPU_FEATURES": "+avx512bw,+avx512vnni"}
    code = python("-c", SWEEP, NUMBA_OPT=0, **cpu).stdout
    assert code.startswith("8 x 32") and "vpdpbusd.512" in code and "pmadd.ub.sw" not in code
