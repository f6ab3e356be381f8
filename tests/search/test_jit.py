"""What passes between Python and a kernel."""

from typing import NamedTuple

import numpy as np
import pytest

from knnframe.search.compiled import cache, jit, target


class Shelf(NamedTuple):
    table: np.ndarray
    factor: float


@jit.inlined
def cell(shelf, row, column):
    return shelf.table[row, column] * shelf.factor


@jit.kernel
def copy_row(shelf, row, out):
    for column in range(0, len(out), 1 if row < len(shelf.table) else 0):
        out[column] = cell(shelf, row, column)
    return row, shelf.table.shape[1]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)


@pytest.mark.parametrize("dtype", [np.float64, np.int16])
def test_arrays_numbers_and_named_tuples_arrive_whole(dtype):
    out, table = np.zeros(3), np.arange(12, dtype=dtype).reshape(4, 3)[1:]
    assert copy_row(Shelf(table, 0.5), np.int64(1), out) == [1, 3]
    assert out.tolist() == [3, 3.5, 4]


def test_a_failure_inside_a_kernel_is_raised():
    # A row past the end makes the step of the range 0.
    with pytest.raises(RuntimeError, match="copy_row"):
        copy_row(Shelf(np.zeros((1, 3)), 1.0), 5, np.zeros(3))


def test_an_array_in_another_order_is_never_misread():
    with pytest.raises(AssertionError):
        copy_row(Shelf(np.zeros((3, 3)).T, 1.0), 0, np.zeros(3))


@pytest.mark.parametrize(("name", "place"), [("DATA", 1), ("SHAPE", 3)])
def test_another_layout_of_arrays_is_refused(monkeypatch, name, place):
    target.check_array_layout()
    monkeypatch.setattr(target, name, place)
    with pytest.raises(RuntimeError, match="lays its arrays out"):
        target.check_array_layout()
