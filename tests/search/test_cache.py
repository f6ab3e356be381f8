"""The compile cache, tried with one small kernel in place of the engine's."""

import os
import shutil

import pytest

from knnframe.search.compiled import cache
from tests.search.processes import python

PROGRAM = """
import sys
from knnframe.search.compiled import jit

@jit.kernel
def double(x):
    return x, 2 * x

print(double(21)[1], "compiled" if "numba" in sys.modules else "loaded")
"""
NOTICE = "knnframe: compiling the search engine"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "program.py"
    path.write_text(PROGRAM)
    return path


@pytest.fixture(scope="module")
def first_run(program):
    return python(program, NUMBA_CACHE_DIR=program.parent / "cache")


@pytest.fixture
def warm(first_run, program, tmp_path):
    return shutil.copytree(program.parent / "cache", tmp_path / "cache")


def test_the_first_run_says_that_it_compiles_and_the_next_does_neither(first_run, program, warm):
    assert first_run.stdout == "42 compiled\n" and NOTICE in first_run.stderr
    second = python(program, NUMBA_CACHE_DIR=warm)
    assert (second.stdout, second.stderr) == ("42 loaded\n", "")


@pytest.mark.parametrize("damage", [lambda code: code[:-99] + b"?" + code[-98:], lambda _: b""])
def test_a_damaged_cache_is_compiled_again_once(program, warm, damage):
    (path,) = warm.rglob("double-*")
    path.write_bytes(damage(path.read_bytes()))
    assert python(program, NUMBA_CACHE_DIR=warm).stdout == "42 compiled\n"
    assert python(program, NUMBA_CACHE_DIR=warm).stdout == "42 loaded\n"


def test_a_cache_that_cannot_be_made_is_done_without(program):
    assert python(program, NUMBA_CACHE_DIR=program / "cache").stdout == "42 compiled\n"


def test_a_warm_cache_is_only_read(program, warm):
    for path in [warm, *warm.rglob("*")]:
        os.utime(path, (0, 0))
    assert python(program, NUMBA_CACHE_DIR=warm).stdout == "42 loaded\n"
    assert {path.stat().st_mtime for path in [warm, *warm.rglob("*")]} == {0}


def test_the_folder_is_the_platform_s_unless_the_user_names_one(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "user_cache_path", lambda name, appauthor: tmp_path / "usual" / name)
    names = ["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"]
    for name in names:
        monkeypatch.delenv(name, raising=False)
    assert cache.folder.__wrapped__().parent == tmp_path / "usual" / "knnframe"
    for name in names:
        monkeypatch.setenv(name, str(tmp_path / name))
        assert cache.folder.__wrapped__().parent == tmp_path / name / "knnframe"
