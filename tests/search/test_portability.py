"""Nothing that only x86 has is compiled for another CPU.

Continuous integration also runs test_engines.py compiled for AVX2 alone and for a generic CPU.
"""

from tests.search.processes import python

#: The sweep holds the only instructions that belong to one family of CPUs.
SWEEP_AS_ON_ARM = """
import numba, numpy as np
from knnframe.search.compiled import target
target.FEATURES.add("neon")
from knnframe.search.compiled import compiler, tiles

sweep = compiler.compiled(tiles.sweep)
floats, whole = np.zeros(1, np.float32), np.zeros(1, np.uint32)
call = numba.njit(lambda *arguments: sweep(*arguments))
arguments = 0, floats, 0, 0, floats, floats, floats, whole, 0, floats, np.zeros(1, np.int64)
call.compile((numba.typeof(arguments),))
print(*call.inspect_llvm().values())
"""


def test_what_arm_would_compile_names_no_x86_instruction():
    code = python("-c", SWEEP_AS_ON_ARM, NUMBA_OPT=0, NUMBA_CPU_NAME="generic").stdout
    assert "llvm.fmuladd.v4f32" in code and "llvm.x86" not in code
