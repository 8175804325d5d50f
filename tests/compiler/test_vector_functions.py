"""The functions on lanes, against NumPy in a wider type."""

import itertools
import re

import numba
import numpy as np
import pytest

from calibrate.compiler import apply
from calibrate.compiler.emit import LANES
from calibrate.compiler.native import compiled, evaluate, load, store, traced
from calibrate.compiler.vector_functions import FUNCTIONS

COUNT = 40_000
ULPS = {"exp": 1.5, "expm1": 2.5, "tanh": 3, "log": 1.5, "log1p": 2, "power": 2.5}
pytestmark = pytest.mark.parametrize("real", [np.float32, np.float64])


@compiled
def kernel_of_all():
    program = traced(lambda x: [apply(name, *x[: getattr(np, name).nin]) for name in FUNCTIONS], 2)

    def kernel(inputs, outputs):
        for block in range(len(inputs)):
            store(outputs[block], evaluate(program, (load(inputs[block], 2),)))

    return kernel


def assert_as_numpy(x, y, real):
    with np.errstate(all="ignore"):
        inputs = np.array([np.resize(each, (-(-len(x) // LANES), LANES)) for each in (x, y)], real)
        outputs = np.empty((inputs.shape[1], len(FUNCTIONS), LANES), real)
        kernel_of_all()(inputs.swapaxes(0, 1).copy(), outputs)
        for name, found in zip(FUNCTIONS, outputs.swapaxes(0, 1), strict=True):
            function = getattr(np, name)
            exact = function(*inputs[: function.nin].astype(np.longdouble))
            nearest = exact.astype(real)
            unit = np.spacing(np.minimum(abs(nearest), np.finfo(real).max / 1.5))
            # Where a long double is only a double, the truth has an error of its own.
            allowed = ULPS[name] + (np.finfo(np.longdouble).bits == np.finfo(real).bits)
            close = (abs(found - exact) / unit <= allowed) | (found == nearest)
            right = close & (np.signbit(found) == np.signbit(nearest))
            wrong = ~np.where(np.isnan(nearest), np.isnan(found), right)
            assert not wrong.any(), (name, inputs[:, wrong], found[wrong], nearest[wrong])


def test_floats_of_any_bits(real):
    bits = np.random.default_rng(0).bytes(2 * COUNT * real().nbytes)
    with np.errstate(invalid="ignore"):  # the product quiets signalling NaNs
        assert_as_numpy(*np.frombuffer(bits, real).reshape(2, -1) * 1, real)


@pytest.mark.parametrize("width", [1e-5, 0.5, 3, 110, 760])
def test_usual_values_and_whole_exponents(real, width):
    x, y = np.random.default_rng(1).uniform(-1, 1, (2, COUNT))
    assert_as_numpy(width * x, 5 * y, real)
    assert_as_numpy(width * x, np.round(40 * y), real)


@pytest.mark.parametrize("width", [1e-6, 0.01, 0.5, 1])
def test_powers_from_underflow_to_overflow(real, width):
    """Bases near 1 take huge exponents, which magnify the error of their logarithm."""
    span = -1.02 * np.log(np.finfo(real).smallest_subnormal)
    first, second = np.random.default_rng(2).uniform(-1, 1, (2, COUNT))
    logs = first * (width if width < 1 else 0.8 * span)
    assert_as_numpy(np.exp(logs), span * second / logs, real)


def test_special_values_in_every_pair(real):
    info = np.finfo(real)
    edges = np.array([1, info.max, info.tiny, info.smallest_subnormal, 2**info.nmant], real)
    edges = np.concatenate([edges, abs(np.log(edges)), np.array([0.5, 2, 3, 2.5, 1e30], real)])
    with np.errstate(over="ignore"):
        sizes = [*edges, *np.nextafter(edges, 0), *np.nextafter(edges, np.inf), np.inf, np.nan]
    sizes += [2**info.nmant + 1, 2 ** (info.nmant + 1) + 2]
    values = [sign * size for size in sizes for sign in (1, -1)]
    assert_as_numpy(*zip(*itertools.product(values, repeat=2), strict=True), real)


def test_calls_on_parameters_stay_out_of_loops_and_lanes_make_none(real):
    program = traced(lambda x, p: [np.exp(x[0] * np.log(p[0])) + np.log(x[0]) ** p[0]], 1, 1)

    def loop(blocks, parameters):
        p = load(parameters, 1)
        for block in range(len(blocks)):
            store(blocks[block], evaluate(program, (load(blocks[block], 1), p)))

    kernel, blocks = numba.njit(loop), np.full((3, 1, LANES), 2, real)
    kernel(blocks, np.array([3.0]))
    np.testing.assert_allclose(blocks, 9 + np.log(2) ** 3, rtol=1e-6)
    (code,) = kernel.inspect_llvm().values()
    pieces = [
        each for each in code.split("\n\n") if re.search(r"call .*@.*(exp|log|pow)f?\b", each)
    ]
    assert pieces
    assert not any(re.search(r"store <\d+ x (float|double)>", each) for each in pieces)
