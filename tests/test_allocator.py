"""Freed memory is reused where we ask for that, and given back afterwards."""

import platform
import subprocess
import sys
from unittest.mock import Mock

import pytest

from knnframe import allocator

FAULTS = """
import resource
import numpy as np
from knnframe import allocator

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(20):
        arrays = [np.ones(100_000) for _ in range(8)]
        del arrays
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

allocator.share_memory()
allocator.reuse_memory()
print(faults())
allocator.return_memory(1 << 16)
print(faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has these settings")
def test_reused_memory_needs_fewer_fresh_pages():
    reused, returned = map(int, subprocess.check_output([sys.executable, "-c", FAULTS]).split())
    assert 5 * reused < returned


@pytest.mark.parametrize("failure", [AttributeError, OSError, ValueError])
def test_another_c_library_is_left_alone(failure, monkeypatch):
    monkeypatch.setattr("os.confstr", Mock(side_effect=failure), raising=False)
    monkeypatch.setattr("ctypes.CDLL", library := Mock())
    allocator.reuse_memory()
    allocator.return_memory(0)
    library.assert_not_called()
