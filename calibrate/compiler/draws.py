"""Exact random draws, as arithmetic that every lane of a vector does at once.

A draw is a function of a *key*, which is any float, and of its distribution's arguments. The one
source of chance is the operation "uniform", which hashes a float. So no lane waits for a generator,
and a draw that needs another attempt changes no other. Arguments outside the domain give NaN.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from calibrate.compiler.expression import Value, apply

MOST_ATTEMPTS = 200  # which no draw needs, unless its arguments are beyond what floats resolve

_SMALL_MEAN = 10  # below which the probabilities are added up from zero
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)

floor, log, log1p, sqrt, uniform, where = (
    partial(apply, name) for name in ("floor", "log", "log1p", "sqrt", "uniform", "where")
)


class Method(NamedTuple):
    """A way to draw, for the arguments to which it `applies`.

    An `attempt` takes its own number, a uniform seed, the arguments, and the values that the one
    before it `carried`. It returns whether it is accepted, the draw, and those values anew.
    """

    applies: Callable[..., Value]
    attempt: Callable[..., Sequence[Value]]
    carried: int = 0


def _normal(_: Value, seed: Value) -> Sequence[Value]:
    """Box and Muller's (1958). Its sine is a Taylor series, which lanes can share."""
    angle, series = math.pi * (uniform(seed) - 0.5), 0.0
    for power in range(19, 0, -2):
        series = 1 / math.factorial(power) - series * (angle * angle)
    return 1.0, sqrt(-2 * log(seed)) * angle * series


def _gamma(number: Value, seed: Value, shape: Value) -> Sequence[Value]:
    """Marsaglia and Tsang's (2000). A shape below 1 is raised by 1, and the draw scaled down."""
    d = shape + (shape < 1) - 1 / 3
    first, second = _two_uniforms(number, seed)
    z = _normal(number, first)[1]
    cube = (1 + z * (1 / sqrt(9 * d))) ** 3
    accepted = log(second) < z * z / 2 + d * (1 - cube + log(cube))
    return accepted, d * cube * where(shape < 1, apply("exp", log(seed) / shape), 1.0)


def _small_poisson(k: Value, seed: Value, mean: Value, *carried: Value) -> Sequence[Value]:
    return _inverted(k, seed, apply("exp", -mean), mean * (1 / k), *carried)


def _large_poisson(number: Value, seed: Value, mean: Value) -> Sequence[Value]:
    """Hörmann's transformed rejection (1993), with logarithms that do not cancel."""
    b = 0.931 + 2.53 * sqrt(mean)
    height = (1.1239 + 1.1328 / (b - 3.4)) * sqrt(2 * math.pi * mean)
    k, level = _under_hat(number, seed, 0.02483 * b - 0.059, b, mean + 0.43, height)
    excess = k + 1 - mean
    density = excess - (k + 0.5) * log1p(excess * (1 / mean)) - _stirling_error(k + 1)
    return (k >= 0) & (level <= density), k


def _small_binomial(k: Value, seed: Value, n: Value, p: Value, *carried: Value) -> Sequence[Value]:
    n, rarer = floor(n), _rarer(p)
    ratio = (n + 1 - k) * (1 / k) * (rarer / (1 - rarer))
    accepted, _, *carried_on = _inverted(k, seed, apply("exp", n * log1p(-rarer)), ratio, *carried)
    return accepted | (k >= n), where(p > 0.5, n - k, k), *carried_on


def _large_binomial(number: Value, seed: Value, n: Value, p: Value) -> Sequence[Value]:
    """Hörmann's transformed rejection (1993). Probabilities are relative to that of the mode."""
    n, rarer = floor(n), _rarer(p)
    deviation, mode = sqrt(n * rarer * (1 - rarer)), floor((n + 1) * rarer)
    b = 1.15 + 2.53 * deviation
    a, height = 0.0248 * b + 0.01 * rarer - 0.0873, (2.83 + 5.1 / b) * deviation
    k, level = _under_hat(number, seed, a, b, n * rarer + 0.5, height)
    below, above = mode + 1, n - mode + 1
    density = (
        (_stirling_error(below) + _stirling_error(above))
        + (k - mode) * log(rarer * above / ((1 - rarer) * below))
        - ((k + 0.5) * log1p((k - mode) * (1 / below)) + _stirling_error(k + 1))
        - ((n - k + 0.5) * log1p((mode - k) * (1 / above)) + _stirling_error(n - k + 1))
    )
    return (k >= 0) & (k <= n) & (level <= density), where(p > 0.5, n - k, k)


def _inverted(
    k: Value, seed: Value, first: Value, ratio: Value, mass: Value, total: Value
) -> Sequence[Value]:
    """Attempt k adds the probability of k, which is a `ratio` of the one before, to the total."""
    mass = where(k == 0, first, mass * ratio)
    return (seed <= total + mass) | (mass < 1e-17), k, mass, total + mass


def _under_hat(
    number: Value, seed: Value, a: Value, b: Value, centre: Value, height: Value
) -> tuple[Value, Value]:
    """A whole number from a hat of this shape, and the logarithm of a level below the hat there."""
    u, v = _two_uniforms(number, seed)
    steepness = 1 / (0.5 - abs(u - 0.5))
    k = floor((2 * a * steepness + b) * (u - 0.5) + centre)
    return k, log(v * height / (a * steepness * steepness + b))


def _two_uniforms(number: Value, seed: Value) -> tuple[Value, Value]:
    return uniform(seed + (2 * number + 1)), uniform(seed + (2 * number + 2))


def _stirling_error(z: Value) -> Value:
    """What Stirling's formula lacks of the logarithm of the gamma function, for a whole z."""
    inverse, series = 1 / z, 0.0
    for coefficient in reversed(_STIRLING):
        series = series * (inverse * inverse) + coefficient
    return where(z == 1, 1 - math.log(2 * math.pi) / 2, series * inverse)


def _rarer(p: Value) -> Value:
    return where(p > 0.5, 1 - p, p)


def _from(low: float, value: Value, high: float) -> Value:
    return (value >= low) & (value < high)


METHODS: dict[str, Sequence[Method]] = {
    "normal": [Method(lambda: 1.0, _normal)],
    "gamma": [Method(lambda shape: _from(0, shape, math.inf), _gamma)],
    "poisson": [
        Method(lambda mean: _from(0, mean, _SMALL_MEAN), _small_poisson, carried=2),
        Method(lambda mean: _from(_SMALL_MEAN, mean, math.inf), _large_poisson),
    ],
    "binomial": [
        Method(
            lambda n, p: (n >= 0) & (_rarer(p) >= 0) & (floor(n) * _rarer(p) < _SMALL_MEAN),
            _small_binomial,
            carried=2,
        ),
        Method(
            lambda n, p: (n >= 0) & _from(_SMALL_MEAN, floor(n) * _rarer(p), math.inf),
            _large_binomial,
        ),
    ],
}
