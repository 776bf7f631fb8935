"""A kernel runs the right code for every argument, in whatever order the types come."""

import ctypes
import math
import pickle
import sys
import threading
import time
from typing import NamedTuple

import numpy as np
import pytest

from glscluster.jit.compiling import STORES_MACHINE_CODE, compilation, kernel, work_clock


class Pair(NamedTuple):
    first: float
    second: float


class Swapped(NamedTuple):
    second: float
    first: float


@kernel
def corner(values):
    return values[0, -1], values.size


@kernel
def first_of(pair):
    return pair.first


@kernel
def same(value):
    return value


@kernel
def set_first(values):
    values[0] = 1


@kernel
def item(values, position):
    return values[position]


@kernel
def gamma(x):
    return math.gamma(x)


PLUS_ONE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: x + 1)


@kernel
def through_an_address(x):
    return PLUS_ONE(x)


@kernel
def count_until_flagged(flags, position):
    flags[1] = 1
    for step in range(2_000_000_000):
        flags[position] = 0  # Might be the flag, so that is read anew.
        if flags[step % 1 + position - 2]:
            return True
    return False


def test_each_type_and_layout_of_array_gets_its_own_code():
    values = np.arange(12.0).reshape(3, 4)
    arrays = [values, values.astype(np.int64), values.T, values[:, ::2], values[:, ::-1]]
    for array in arrays * 2:
        assert corner(array) == (array[0, -1], array.size)


def test_an_array_that_numba_cannot_take_is_refused():
    corner(np.ones((2, 2)))
    set_first(np.zeros(1))
    read_only = np.zeros(1)
    read_only.flags.writeable = False
    for function, array in (
        (corner, np.ones((2, 2), ">f8")),
        (corner, np.ones(4)),
        (set_first, read_only),
    ):
        with pytest.raises(Exception, match=r"(?i)unsupported|no implementation|pyobject"):
            function(array)
    assert read_only[0] == 0


def test_numbers_and_tuples_keep_their_types():
    values = [2**63, -1, 1.5, True, None, np.float32(0.25), (1, 2.5), (1, 2.5, 3), ()]
    for value in values * 2:
        assert same(value) == value
        assert isinstance(same(value), bool) == isinstance(value, bool)
    assert [first_of(pair) for pair in (Pair(1.0, 2.0), Swapped(1.0, 2.0))] == [1, 2]
    with pytest.raises(TypeError):
        same(1.5, 2)


def test_code_that_needs_numbas_library_is_left_to_numba():
    assert [gamma(5.0), gamma(4.0)] == [24, 6]


def test_code_that_holds_an_address_is_not_stored():
    assert through_an_address(1.0) == 2
    if STORES_MACHINE_CODE:
        from glscluster.jit.machine_code import variant_for

        assert through_an_address.files.load(variant_for((1.0,))) == b""


def test_an_exception_in_a_kernel_is_raised():
    assert item((1, 2), 1) == 2
    with pytest.raises(RuntimeError if STORES_MACHINE_CODE else IndexError):
        item((1, 2), 2)


def test_a_call_keeps_no_reference():
    values = np.zeros((1, 1))
    corner(values)
    before = sys.getrefcount(values)
    corner(values)
    assert sys.getrefcount(values) == before


def test_a_kernel_frees_the_gil():
    flags = np.zeros(3, np.int64)

    def answer():
        while not flags[1]:
            time.sleep(0.001)
        flags[0] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert count_until_flagged(flags, 2)


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(same)) is same


def test_the_clock_stands_still_during_compiling(monkeypatch):
    now = time.perf_counter()
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    started = work_clock()
    with compilation.running():
        now += 2
        with compilation.running():
            now += 3
        assert work_clock() == started
    now += 1
    assert work_clock() == pytest.approx(started + 1)
