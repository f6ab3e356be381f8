"""The thread pool keeps order, stops at a failure, and leaves no thread behind."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial

import numpy  # noqa: F401
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from knnframe.threads import heed_interrupt, single_threaded_blas, thread_map, thread_stream


def slow_when_even(number):
    time.sleep(0.002 * (number % 2 == 0))
    return number


@pytest.mark.parametrize("threads", [1, 3, None])
def test_results_come_in_order(threads):
    before, streamed = threading.active_count(), []
    assert thread_map(slow_when_even, range(20), threads) == list(range(20))
    with thread_stream(streamed.append, threads) as submit:
        for number in range(20):
            submit(partial(slow_when_even, number))
    assert streamed == list(range(20))
    assert threading.active_count() <= before


def test_a_stream_holds_only_a_few_results():
    streamed = []
    with thread_stream(streamed.append, 2) as submit:
        for number in range(40):
            submit(partial(slow_when_even, number))
            assert number - len(streamed) < 8


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_drops_the_items_not_begun(failure):
    begun = []

    def work(number):
        begun.append(number)
        if not number:
            raise failure
        time.sleep(0.01)

    with pytest.raises(failure):
        thread_map(work, range(500), 2)
    assert len(begun) < 500


def test_long_work_on_another_thread_ends_at_ctrl_c():
    caller, both_begun, ran_out = threading.get_ident(), threading.Barrier(2), []

    def work(_):
        both_begun.wait()
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        for _ in range(3000):
            heed_interrupt()
            time.sleep(0.01)
        ran_out.append(True)

    with pytest.raises(KeyboardInterrupt):
        thread_map(work, range(2), 2)
    assert not ran_out


def test_work_sees_the_callers_context():
    variable = ContextVar("variable")
    with variable.set("set"):
        assert thread_map(lambda _: variable.get(), range(4), 2) == ["set"] * 4


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


BLAS_AT_FIRST = blas_threads()


def test_blas_is_limited_for_all_of_a_pool_s_work():
    everyone = threading.Barrier(3)

    def work(number):
        with single_threaded_blas():
            everyone.wait()
            time.sleep(0.02 * number)
            return set(blas_threads())

    assert set().union(*thread_map(work, range(3), 3)) <= {1}


@pytest.mark.parametrize("leaving_first", [0, 1])
def test_threads_that_overlap_leave_blas_as_they_found_it(leaving_first):
    limits = [single_threaded_blas() for _ in range(2)]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for thread, limit in zip((one, other), limits, strict=True):
            thread.submit(limit.__enter__).result()
        assert set(blas_threads()) <= {1}
        for at in (leaving_first, 1 - leaving_first):
            (one, other)[at].submit(limits[at].__exit__, None, None, None).result()
        assert blas_threads() == BLAS_AT_FIRST
        # Nor does any thread keep the right to set it.
        with threadpool_limits(1, "blas"):
            assert set(blas_threads()) <= {1}


def test_a_limit_that_another_thread_ends_meanwhile_stays_ended():
    ours = single_threaded_blas()
    with ThreadPoolExecutor(1) as thread:
        with threadpool_limits(max(BLAS_AT_FIRST, default=1) + 1, "blas"):
            thread.submit(ours.__enter__).result()
        thread.submit(ours.__exit__, None, None, None).result()
    assert blas_threads() == BLAS_AT_FIRST
