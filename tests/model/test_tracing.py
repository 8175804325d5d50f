"""Recorded functions against the same functions run by plain Python on numbers."""

import math
import sys
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from calibrate import InputError
from calibrate.model.declaration import _without_time
from calibrate.model.now import Layout
from calibrate.model.tracing import Part, trace

LEVELS = np.linspace(-1, 1, 24)
MATRIX = np.random.default_rng(0).normal(size=(24, 24))


def recorded(function, size=24):
    return _without_time(
        trace(Part("drift", function, np.ravel), size, ["rate"], Layout((), 0, size))
    )


def assert_faithful(function, size=24):
    program = recorded(function, size)
    random = np.random.default_rng(1)
    # Rounding gives ties and zeros, where < and <= differ.
    for x in *random.normal(size=(5, size)), *random.normal(size=(5, size)).round():
        expected = function(x.copy(), SimpleNamespace(rate=0.3), None)
        found = program(x, [0.3], [1, 0]).astype(float)
        np.testing.assert_allclose(found, np.ravel(expected), atol=1e-12)


def in_place(x, p, season):
    x[x < -1] = p.rate
    x += x > 0
    inside = x > 0
    inside &= x < 2
    rates = np.zeros(24)
    rates[inside] = 2
    rates[:2][x[:2] > 1] += 1
    return rates * x


@pytest.mark.parametrize(
    "function",
    [
        in_place,
        lambda x, p, season: np.where(x > 0, x, 0.5 * x),
        lambda x, p, season: MATRIX @ ((x > p.rate) * x),
        lambda x, p, season: (x > 0).astype(float) + (x > 1).astype(int) + (x != 0).sum(),
        lambda x, p, season: np.where((x > 0) & ~(x[0] > 1) | (LEVELS > 0.5), x, -1),
        lambda x, p, season: (x[0] > LEVELS) * 1.0 + (np.arange(24) < x[1]),
        lambda x, p, season: (np.array([2 * each for each in x]) > 1) * x,
        lambda x, p, season: (np.concatenate([x[1:], x[:1]]) > np.roll(x, 2)) * x,
        lambda x, p, season: x.max() - np.min(x) + np.ptp(x) + x.reshape(4, 6).max(axis=0).sum(),
        lambda x, p, season: x.reshape(4, 6).min() + np.maximum.accumulate(x),
        lambda x, p, season: x.clip(-1, p.rate) + x.clip(min=0) + np.clip(x, a_min=0, a_max=None),
        lambda x, p, season: -x if (x > 1.5).any() or np.all(x > -1) else x,
        lambda x, p, season: np.select([x < -1, x < 1], [-x, x**2], p.rate),
        lambda x, p, season: (x[:, None] > x).mean(axis=1) + x[LEVELS > 0].sum(),
    ],
)
def test_masks_on_the_largest_state(function):
    assert_faithful(function)


def random_formula(random, depth, mask=False):
    """The text of an array of numbers, or of true and false."""
    if not depth and not mask:
        return random.choice(["x", "x[::-1]", "(x - p.rate)", "(LEVELS * x[3])"])
    masks = ["({a} > {b})", "({a} <= 0)", "({a} == {b})", "({a} != 1)", "({a} >= LEVELS)"]
    logic = ["({m} & {n})", "({m} | {n})", "({m} ^ {n})", "(~{m})", "({m} + {n})", "({m} * {n})"]
    numbers = [
        *("np.where({m}, {a}, {b})", "({m} * {a})", "({a} - {m})", "({a} - {b}.max())"),
        *("np.maximum({a}, {b})", "np.minimum({a}, 1)", "np.clip({a}, -1, 1)"),
        *("np.sign({a})", "np.abs({a})", "({a} + {m}.sum())"),
    ]
    form = random.choice((masks + logic if depth else masks) if mask else numbers)
    parts = {
        name: random_formula(random, max(depth - 1, 0), name in "mn")
        for name in "abmn"
        if f"{{{name}}}" in form
    }
    return form.format(**parts)


@pytest.mark.parametrize("seed", range(30))
def test_random_array_formulas(seed):
    formula = random_formula(np.random.default_rng(seed), 4)
    assert_faithful(eval(f"lambda x, p, season: {formula} + (x > 0)"))


def decay(value):
    return math.exp(-value * value)


class Shape(ABC):
    def __init__(self, value=0.5):
        self.value, self.lock, self.again = value, threading.Lock(), self.method

    @abstractmethod
    def method(self, value):
        return math.exp(value)


class Bump(Shape):
    held = staticmethod(math.cos)

    def method(self, value):
        return super().method(value) + math.sin(value * self.value)

    @staticmethod
    def static(value):
        return math.tanh(value)

    @classmethod
    def of(cls, value):
        return cls(math.sin(value))

    @property
    def height(self):
        return math.exp(self.value)

    @cached_property
    def width(self):
        return math.cos(self.value)

    def __call__(self, value):
        return math.atan(value) if isinstance(self, Shape) else 0

    def __getitem__(self, value):
        return math.sin(value)


@dataclass(frozen=True, slots=True)
class Frozen:
    function: object = decay

    def __call__(self, x, p, season):
        return self.function(x[0]) + math.exp(x[1])


class Pair(NamedTuple):
    function: object
    value: float

    def applied(self, value):
        return self.function(value) * math.sin(value + self.value)


@lru_cache
def cached(value):
    return math.sin(value) if value > 0 else 0


def importing(x, p, season):
    from math import exp

    return exp(x[0]) + sys.float_info.epsilon


def enclosing():
    def even(value, count):
        return odd(math.sin(value), count - 1) if count else value

    def odd(value, count):
        return even(math.cos(value), count - 1)

    return lambda x, p, season: even(x[0], 4)


BUMP, PAIR = Bump(), Pair(math.exp, 1.0)
HELD = {"list": [decay, (math.exp,)], "space": SimpleNamespace(f=decay), "method": BUMP.method}
HELD["itself"], HELD["more"] = HELD, defaultdict(lambda: math.sin)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, p, season: BUMP.method(x[0]) + BUMP.again(x[1]),
        lambda x, p, season: BUMP.static(x[0]) + Bump.static(x[1]) + BUMP.held(x[0]),
        lambda x, p, season: Bump.of(x[0]).height + Bump(x[1]).width,
        lambda x, p, season: BUMP(x[0]) + BUMP[x[1]] + PAIR.applied(x[0]),
        lambda x, p, season: HELD["list"][0](x[0]) + HELD["itself"]["list"][1][0](x[1]),
        lambda x, p, season: HELD["space"].f(x[0]) + HELD["method"](x[1]) + HELD["more"][1](x[0]),
        lambda x, p, season, f=math.exp, *, g=decay: f(x[0]) + g(x[1]),
        lambda x, p, season: cached(x[0]) + cached(x[1]),
        partial(lambda f, x, p, season: f(x[0]), decay),
        Frozen(),
        Frozen(math.sin).__call__,
        importing,
        enclosing(),
    ],
)
def test_math_is_reached_wherever_a_helper_is_kept(function):
    assert_faithful(function, 2)


def filled_indices(x):
    neighbours = np.zeros(24, dtype=int)
    neighbours[1:] = np.arange(23)
    return x[neighbours] + LEVELS[neighbours[3]]


def filled_mask(x):
    others = np.ones(24, bool)
    others[0] = False
    return x * ~others + x[others].sum()


def mask_of_comparisons(x):
    rising, count = np.zeros(24, bool), np.zeros(24, int)
    for i in range(24):
        rising[i] = count[i] = x[i] > x[i - 1]
    return np.where(~rising, x, 2) + count


def constants_then_variables(x):
    rates = np.sqrt(np.arange(24))
    rates *= x
    return rates


CELLS = np.arange(24)
WITH_WHOLE_NUMBERS = [
    filled_indices,
    filled_mask,
    mask_of_comparisons,
    constants_then_variables,
    lambda x: [x[max(i - 1, 0)] - x[min(i + 1, 23)] for i in range(24)],
    lambda x: [sum(x[j] for j in range(min(k for k in (i, 3)))) for i in range(24)],
    lambda x: x * max([], default=2) + max(x[:2], default=0) + min(x[0], x[1], key=abs),
    lambda x: x + {"a": 1, "b": 2}[max("a", "b")] + max([(1, 0), (0, 3)])[0],
    lambda x: x[np.maximum(CELLS - 1, 0)] + x[np.minimum(CELLS + 1, 23)],
    lambda x: x[np.clip(CELLS + 2, 0, 23)] + x[np.clip(30, a_min=0, a_max=23)],
    lambda x: (x[0] > np.exp(LEVELS)) * x,
    lambda x: x[np.abs(CELLS - 5)] + x[np.sign(CELLS - 5)] + x[np.power(2, 3)],
    lambda x: x[np.where(CELLS > 3, CELLS, 0)] + x[np.where(CELLS > 20)].sum(),
    lambda x: x[np.select([CELLS < 3, CELLS > 9], [1, 2])] * ~np.where(CELLS > 3, True, False),
    lambda x: x[np.maximum.accumulate(CELLS % 5)] + np.maximum.accumulate(x),
]


@pytest.mark.parametrize("function", WITH_WHOLE_NUMBERS)
def test_whole_numbers_and_masks_stay_fit_to_be_indices(function):
    assert_faithful(lambda x, p, season: function(x))
    # So many comparisons can be recorded only as a mask.
    assert_faithful(lambda x, p, season: function(x) + (x > 0) * x)


def test_other_threads_see_the_originals_during_a_recording():
    seen = []

    def look():
        seen.append((math.exp, HELD["list"][1][0], PAIR.function, type(BUMP), type(LEVELS)))

    look()
    # A library's object is not copied, so it runs the original function.
    timer = threading.Timer(0, look)

    def function(x, p, season):
        value = BUMP.method(x[0]) + HELD["list"][1][0](x[0]) + PAIR.function(x[0]) + LEVELS[0]
        if timer.ident is None:
            timer.start()
            timer.join()
        return value

    recorded(function, 1)
    look()
    assert seen == [seen[0]] * 3


def test_a_small_model_keeps_the_program_by_which_stored_runs_know_it():
    program = recorded(lambda x, p, season: (x > 0) * x, 1)
    assert program.lines == ("constant 0.0", "less 4 0", "where 5 0 4")


def test_a_cache_does_not_freeze_a_branch():
    positive = lru_cache(lambda value: value if value > 0 else 0)
    assert_faithful(lambda x, p, season: positive(x[0]), 1)


def test_a_long_chain_of_ifs_is_not_too_many():
    assert_faithful(lambda x, p, season: next((each for each in x if each > 1), 0.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, p, season: [each if each > 0 else 0 for each in x],
        lambda x, p, season: x[x > 0].sum(),
    ],
)
def test_too_many_separate_branches_are_refused_with_the_cure(function):
    with pytest.raises(InputError, match=r"test_tracing.py, line .*too many.*np\.where"):
        recorded(function, 13)


def test_randomness_in_an_object_is_still_found():
    noisy = SimpleNamespace(random=np.random.default_rng(0), f=math.exp)
    with pytest.raises(InputError, match="Randomness"):
        recorded(lambda x, p, season: noisy.f(x[0]) + noisy.random.random(), 1)
