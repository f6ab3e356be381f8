"""The index in a live process: engines, threads, forks and interruptions."""

import _thread
import itertools
import multiprocessing
import os
import pickle
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from knnframe.search import Distance, Index, load_kernels
from knnframe.search.brute import Dense, Filtered
from knnframe.search.compiled import cache, engine
from knnframe.search.distance import Space
from knnframe.threads import _quota, single_threaded_blas
from tests.search.oracle import assert_defined_answer, assert_same_bits, index_on, make_case
from tests.search.processes import python

SMALL_JOBS = """
import sys
import numpy as np
from knnframe.search import Distance, Index

rows = np.random.default_rng(0).normal(size=(2000, 12))
for metric in ["euclidean", "cosine", "manhattan"] * 2:
    index = Index(rows, Distance(metric, np.ones(12), np.zeros(12, bool)), np.zeros(2000, "i4"))
    index.search(rows, 45, leave_out=np.arange(2000))
    index.search(rows[:1], 5)
print("numba" in sys.modules)
"""
BROKEN = """
import sys
sys.modules[sys.argv[1]] = None
import numpy as np
from knnframe.search import Distance, Index, load_kernels

rows = np.arange(3000.0)[:, None]
for _ in range(3):
    load_kernels()
    index = Index(rows, Distance("euclidean", np.ones(1), np.zeros(1, bool)))
    print(index.search(rows, 3).rows[7].tolist())
"""
#: Copying the kernels from a warm cache, once NumPy has answered, stands for compiling them.
MEANWHILE = """
import sys
import numpy as np
from knnframe.search import Distance, Index, index, loading
from knnframe.search.compiled.cache import folder

loading.COMPILING, index._GAPS_MEANWHILE = 0, 0
loading._COMPILE = f'''
import shutil, time
from knnframe.search.compiled.cache import folder
for _ in range(6000):
    if (folder() / "answered").exists():
        break
    time.sleep(0.01)
shutil.copytree({sys.argv[1]!r}, folder(), dirs_exist_ok=True)
'''
rows, used = np.arange(6000.0)[:, None], []
searched = Index(rows, Distance("euclidean", np.ones(1), np.zeros(1, bool)))
nearest = np.full(len(rows), -1)

def visit(positions, found):
    nearest[positions] = found.rows[:, 0]
    used.append(type([*searched._engines._built.values()][-1]).__name__)
    (folder() / "answered").touch()
    loading._loader._compiler.wait()

searched.scan(rows, 1, visit, threads=1)
print([used[0], used[-1]], (nearest == rows[:, 0]).all(), "numba" in sys.modules)
"""
LOADING = """
import sys, knnframe.search
knnframe.search.load_kernels()
print("numba" in sys.modules)
"""


@pytest.fixture(scope="module")
def job():
    load_kernels()
    rows, tags, distance, queries = make_case(0, "tenths", "euclidean", 8000, 3000, 6)
    index = Index(rows, distance, tags)
    return index, queries, index.search(queries, 5, threads=1)


def fresh(index):
    return pickle.loads(pickle.dumps(index))


def test_small_jobs_never_compile(tmp_path):
    assert python("-c", SMALL_JOBS, NUMBA_CACHE_DIR=tmp_path).stdout == "False\n"


def test_small_jobs_do_not_compile_where_only_another_cpu_has(job, tmp_path):
    other = tmp_path / "knnframe" / cache.folder().name
    other.mkdir(parents=True)
    (other / "complete-0").touch()
    assert python("-c", SMALL_JOBS, NUMBA_CACHE_DIR=tmp_path).stdout == "False\n"


def test_numpy_does_all_the_work_where_compiling_is_switched_off(job):
    program = SMALL_JOBS.replace('"numba"', '"llvmlite"')
    assert python("-c", program).stdout == "True\n"
    assert python("-c", program, NUMBA_DISABLE_JIT=1).stdout == "False\n"


def test_a_later_process_loads_the_kernels_without_numba(job):
    done = python("-c", LOADING)
    assert (done.stdout, done.stderr) == ("False\n", "")


@pytest.mark.parametrize("library", ["llvmlite", "numba"])
def test_kernels_that_fail_are_reported_once_and_numpy_searches(tmp_path, library):
    done = python("-W", "always", "-c", BROKEN, library, NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "[7, 6, 8]\n" * 3
    assert done.stderr.count("The compiled search is not available") == 1 and library in done.stderr


def test_numpy_searches_until_another_process_has_compiled(job, tmp_path):
    done = python("-c", MEANWHILE, cache.folder(), NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "['Filtered', 'Tiled'] True False\n"
    assert done.stderr.count("compiling the search engine") == 1


def test_an_index_needs_no_tags(job):
    index, queries, hoods = job
    found = Index(index.rows, index.distance).search(queries, 5)
    assert_same_bits(found, hoods, np.zeros(len(index.rows), int))


def test_a_large_job_gets_the_tree(job):
    index, queries, hoods = job
    assert isinstance(index._engines.choose(len(queries), 5, 1), engine.Tiled)
    some = hoods.take(np.arange(5))
    assert_defined_answer(some, index.rows, index.tags, index.distance, queries[:5], 5)


def test_one_query_at_a_time_gives_the_same_while_the_engine_changes(job):
    index, queries, hoods = fresh(job[0]), *job[1:]
    used = set()
    for i in range(200):
        assert_same_bits(index.search(queries[i : i + 1], 5), hoods.take([i]), index.tags)
        used.add(type(index._engines.choose(1, 5, 1)))
    assert len(used) > 1 and engine.Tiled in used


def test_copies_are_listed_once_by_the_numpy_engines_too():
    rows, tags, distance, queries = make_case(0, "constant", "euclidean", 500, 4, 2)
    hoods = index_on(Dense(Space(rows, distance), tags), rows, distance, tags).search(queries, 2)
    assert len(hoods.extra_row) == 4 * 3
    assert_defined_answer(hoods, rows, tags, distance, queries, 2)


def test_a_dropped_index_frees_its_engine_at_once(job):
    index, queries = fresh(job[0]), job[1]
    index.search(queries, 5)
    held = weakref.ref(index._engines.choose(1, 5, 1))
    del index
    assert held() is None


def test_no_queries(job):
    assert job[0].search(job[1][:0], 5).rows.shape == (0, 5)


def test_several_threads_search_one_new_index_at_once(job):
    index, queries, hoods = fresh(job[0]), *job[1:]
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(lambda threads: index.search(queries, 5, threads=threads), range(6)):
            assert_same_bits(found, hoods, index.tags)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_searches_too(job):
    index, queries, hoods = job

    def search_again():
        for each in (index, fresh(index)):
            assert_same_bits(each.search(queries, 5, threads=2), hoods, index.tags)

    child = multiprocessing.get_context("fork").Process(target=search_again, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_one_thread_starts_no_other(job, monkeypatch, metric):
    rows, tags, distance, queries = make_case(0, "round", metric, 150_000, 3000, 8)
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(start(thread)))
    Index(rows, distance, tags).search(queries, 5, threads=1)
    assert not started
    Index(rows, distance, tags).search(queries, 5, threads=2)
    assert started


def test_blas_is_held_to_one_thread_and_then_let_go():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = counts()
    with single_threaded_blas():
        with single_threaded_blas():
            pass
        assert 1 in counts() or not before
    assert counts() == before


@pytest.fixture
def heeding_ctrl_c():
    """A process that a shell starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_scan_with_the_batches_under_way(job, heeding_ctrl_c):
    index, queries, _ = job
    answered, calls, threads = [], itertools.count(), threading.active_count()

    def visit(positions, _):
        if next(calls) == 0:
            _thread.interrupt_main()
        answered.append(len(positions))

    with pytest.raises(KeyboardInterrupt):
        index.scan(np.tile(queries, (100, 1)), 5, visit, threads=2)
    assert sum(answered) < 50 * len(queries)
    assert threading.active_count() == threads


def test_batches_shrink_as_the_rows_grow_so_that_ctrl_c_is_soon_heard(job, monkeypatch):
    rows, tags, distance, queries = make_case(0, "round", "chebyshev", 8000, 3000, 40)
    monkeypatch.setattr(engine, "MOST_WORK", 100 * rows.size)
    space = Space(rows, distance)
    for each in (engine.Tiled(space, tags, 5, threads=1), Filtered(space, tags)):
        assert max(map(len, each.batches(queries, 5, threads=1))) <= 100


@pytest.mark.parametrize(("text", "cores"), [("150000 100000", 2), ("max 100000", None)])
def test_a_container_s_quota_counts(tmp_path, text, cores):
    (tmp_path / "cpu.max").write_text(text)
    assert _quota(tmp_path) == cores


def test_queries_that_escape_the_boxes_are_searched_in_smaller_batches(monkeypatch):
    rng = np.random.default_rng(0)
    angles, tags = rng.uniform(0, 7, 20_000), np.zeros(20_000, np.int32)
    ring, queries = np.c_[np.cos(angles), np.sin(angles)], rng.normal(0, 1e-6, (300, 2))
    distance = Distance("euclidean", np.ones(2), np.zeros(2, bool))
    monkeypatch.setattr(engine, "MOST_WORK", 10**6)
    tiled = engine.Tiled(Space(ring, distance), tags, 3, threads=1)
    assert len(tiled.batches(queries, 3, threads=1)[0]) > 100
    index, sizes = index_on(tiled, ring, distance, tags), []
    index.scan(queries, 3, lambda positions, _: sizes.append(len(positions)), threads=2)
    assert sum(sizes) == len(queries) and max(sizes) <= 50
    assert_defined_answer(index.search(queries, 3).take([7]), ring, tags, distance, queries[[7]], 3)
