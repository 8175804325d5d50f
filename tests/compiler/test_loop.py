"""A compiled loop and its derived reverse, against the same loop in plain Python."""

import errno
import gc
import weakref

import numpy as np
import pytest
from numba.core.caching import FunctionCache

from calibrate.compiler.kernel import kernel
from calibrate.compiler.loop import Loop, Order, Sizes, scan
from calibrate.compiler.machine_code import MachineCode
from calibrate.compiler.tape import pullback

COUNTS = np.array([2, 0, 3])


def move(x, p, _, row):
    return [np.sin(x[0] + row[0]) * p[0] + x[1], x[1] * row[1] + p[1]]


def report(x, p, _):
    return [x[0], x[1] / 2, x[0] * x[1] + p[0]]


def in_python(p, table):
    x, rows, written = [0, 0], iter(table), []
    for count in COUNTS:
        for _ in range(count):
            x = move(x, p, (), next(rows))
        *x, value = report(x, p, ())
        written.append([value])
    return np.array(written)


def test_a_loop_and_its_gradients():
    loop, random = (
        Loop(Sizes(2, 2).stage(move, 2), Sizes(2, 2).stage(report)),
        np.random.default_rng(0),
    )
    given, weights = [random.random((4, 2)), random.random((5, 2))], random.random((4, 3, 1))

    def plain(parameters, table):
        return np.array([in_python(each, table) for each in parameters])

    (found,), pull = pullback(
        lambda p, t: scan(loop, Order.of(COUNTS, 1), p, [[t], []])[1:], *given
    )
    np.testing.assert_allclose(found, plain(*given))
    for place, gradient in enumerate(pull(weights)):
        nudged = [each + 0j for each in given]  # A complex step has no rounding error.
        nudged[place] += 1e-20j * (direction := random.standard_normal(gradient.shape))
        slope = np.sum(weights * plain(*nudged).imag) / 1e-20
        assert np.sum(gradient * direction) == pytest.approx(slope)


def test_a_table_that_is_too_short_is_refused_before_it_is_read():
    loop = Loop(Sizes(2, 2).stage(move, 2))
    with pytest.raises(ValueError, match="lacks some of 5 rows"):
        scan(loop, Order.of(5), np.ones((1, 2)), [[np.ones((4, 2))]])


def test_a_full_disk_does_not_stop_a_kernel(monkeypatch):
    def full(*_):
        calls.append(1)
        raise OSError(errno.ENOSPC, "No space left on device")

    def doubled(x):
        return 2 * x

    calls = []
    monkeypatch.setattr(FunctionCache, "save_overload", full)
    assert (kernel(doubled)(4), calls) == (8, [1])


def test_machine_code_can_be_collected_within_a_cycle():
    for _ in range(3):
        cycle = [MachineCode([Sizes(2, 2).stage(move, 2)], None)]
        cycle.append(cycle)
        gone = weakref.ref(cycle[0])
        del cycle
        gc.collect()
        assert gone() is None
