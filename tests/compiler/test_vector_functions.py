"""The functions on lanes, against NumPy in a wider type."""

import itertools
import re

import numpy as np
import pytest

from calibrate.compiler import apply
from calibrate.compiler.loop import NOTHING, Loop, Order, Sizes
from calibrate.compiler.machine_code import Lanes, _Writer

COUNT, LANES = 40_000, 8
ULPS = {"exp": 1.5, "expm1": 2.5, "tanh": 3, "log": 1.5, "log1p": 2, "power": 2.5}
pytestmark = pytest.mark.parametrize("real", [np.float32, np.float64])


def every_function(x):
    return [apply(name, *x[: getattr(np, name).nin]) for name in ULPS]


@pytest.fixture
def assert_as_numpy(on_lanes, real):
    @np.errstate(all="ignore")
    def check(x, y):
        inputs = np.array([np.resize(each, (-(-len(x) // LANES), LANES)) for each in (x, y)], real)
        outputs = on_lanes(every_function, inputs.swapaxes(0, 1).copy())
        for name, found in zip(ULPS, outputs.swapaxes(0, 1), strict=True):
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

    return check


def test_floats_of_any_bits(assert_as_numpy, real):
    bits = np.random.default_rng(0).bytes(2 * COUNT * real().nbytes)
    with np.errstate(invalid="ignore"):  # the product quiets signalling NaNs
        assert_as_numpy(*np.frombuffer(bits, real).reshape(2, -1) * 1)


@pytest.mark.parametrize("width", [1e-5, 0.5, 3, 110, 760])
def test_usual_values_and_whole_exponents(assert_as_numpy, width):
    x, y = np.random.default_rng(1).uniform(-1, 1, (2, COUNT))
    assert_as_numpy(width * x, 5 * y)
    assert_as_numpy(width * x, np.round(40 * y))


@pytest.mark.parametrize("width", [1e-6, 0.01, 0.5, 1])
def test_powers_from_underflow_to_overflow(assert_as_numpy, real, width):
    """Bases near 1 take huge exponents, which magnify the error of their logarithm."""
    span = -1.02 * np.log(np.finfo(real).smallest_subnormal)
    first, second = np.random.default_rng(2).uniform(-1, 1, (2, COUNT))
    logs = first * (width if width < 1 else 0.8 * span)
    assert_as_numpy(np.exp(logs), span * second / logs)


def test_special_values_in_every_pair(assert_as_numpy, real):
    info = np.finfo(real)
    edges = np.array([1, info.max, info.tiny, info.smallest_subnormal, 2**info.nmant], real)
    edges = np.concatenate([edges, abs(np.log(edges)), np.array([0.5, 2, 3, 2.5, 1e30], real)])
    with np.errstate(over="ignore"):
        sizes = [*edges, *np.nextafter(edges, 0), *np.nextafter(edges, np.inf), np.inf, np.nan]
    sizes += [2**info.nmant + 1, 2 ** (info.nmant + 1) + 2]
    values = [sign * size for size in sizes for sign in (1, -1)]
    assert_as_numpy(*zip(*itertools.product(values, repeat=2), strict=True))


def test_calls_on_parameters_stay_out_of_loops_and_lanes_make_none(real):
    def step(state, p, constants, x):
        return [np.exp(x[0] * np.log(p[0])) + np.log(x[0]) ** p[0]]

    loop = Loop(Sizes(0, 1).stage(step, (1, "lanes")), lanes=Lanes(LANES, real.__name__))
    rows, state = np.full((3, 1, LANES), 2, real), np.empty((0, LANES), real)
    loop.bind(Order.of(3), state, np.array([3.0]), NOTHING, [[rows, rows]]).run(1)
    np.testing.assert_allclose(rows, 9 + np.log(2) ** 3, rtol=1e-6)
    blocks = map(str, _Writer(loop.stages, loop.lanes).module.get_global("loop").blocks)
    calling = [each for each in blocks if re.search(r"call .*@.*(exp|log|pow)f?\b", each)]
    assert calling
    assert not any(re.search(r"store <\d+ x (float|double)>", each) for each in calling)
