"""Exact random draws, as arithmetic that every lane of a vector does at once.

A draw is a function of a *key*, which is any float, and of its distribution's arguments. The one
source of chance is the operation "uniform", which hashes a float. So no lane waits for a generator,
and a draw that needs another attempt changes no other. Arguments outside the domain give NaN.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from calibrate.compiler.expression import Value, apply, larger
from calibrate.compiler.special import stirling_error, tail

_SMALL_MEAN = 12  # below which the probabilities are added up from zero
_TERMS = 6  # that one attempt adds
_REACH = 9  # deviations, beyond which a count has no probability that a float could tell
_LEAST_FOR_STIRLING = 8

exp, floor, log, log1p, sqrt, uniform, where = (
    partial(apply, name) for name in ("exp", "floor", "log", "log1p", "sqrt", "uniform", "where")
)


class Method(NamedTuple):
    """A way to draw, for the arguments to which it `applies`. The next has its turn after a NaN.

    An `attempt` takes its own number, a uniform seed, the arguments, and the values that the one
    before it `carried`. It returns whether another must follow, the draw, and those values anew.
    """

    applies: Callable[..., Value]
    attempt: Callable[..., Sequence[Value]]
    carried: int = 0


class Count(NamedTuple):
    """A binomial count by its `mean` and a probability up to a half. With none, it is Poisson."""

    mean: Value
    p: Value

    @property
    def deviation(self) -> Value:
        return sqrt(self.mean * (1 - self.p))

    def quantile(self, z: Value) -> tuple[Value, Value]:
        """A number whose floor is the count of the same rank as a normal z, and its greatest error.

        It is Cornish and Fisher's expansion, bounded as Giles (2016) does for Poisson's law. The
        bound holds unless the mean is small, or z is larger than the deviation.
        """
        skew, kurtosis, square = 1 - 2 * self.p, 1 - 6 * self.p * (1 - self.p), z * z
        third = (kurtosis * (square - 3) - 1) * (1 / 24) - skew * skew * (square / 18 - 5 / 36)
        inverse = 1 / self.deviation
        place = (
            self.mean + 0.5 + skew * (square - 1) * (1 / 6) + z * (self.deviation + third * inverse)
        )
        return place, (1 / 40 + square * (1 / 80 + square * (1 / 160))) * (inverse * inverse)

    def ratio(self, k: Value) -> Value:
        """Of the probabilities of k and of the count before it."""
        odds = 1 / (1 - self.p)
        return (self.mean + self.p) * odds * (1 / k) - self.p * odds

    @property
    def chance_of_none(self) -> Value:
        """By the series of atanh, which for a p up to a half is far shorter than a logarithm."""
        scale = 2 / (2 - self.p)
        square = (self.p * scale / 2) ** 2
        fourth, series = square * square, 0.0
        for power in range(29, 0, -4):
            series = series * fourth + (1 / power + square * (1 / (power + 2)))
        return exp(-self.mean * scale * series)

    def chance_of(self, k: Value) -> Value:
        """For a k that is not small, in Loader's form (2000), whose terms do not cancel."""
        excess, per_failure = k - self.mean, self.p / (self.mean - k * self.p)
        deviance = k * log1p(excess / self.mean) - excess * _log1p_ratio(excess * per_failure)
        errors = (
            stirling_error(self.p / self.mean) - stirling_error(1 / k) - stirling_error(per_failure)
        )
        return exp(errors - deviance) / sqrt(2 * math.pi * k * (1 - k * self.p / self.mean))


def _normal(seed: Value) -> Value:
    """Box and Muller's (1958). Its sine is a Taylor series, which lanes can share."""
    angle, series = math.pi * (uniform(seed) - 0.5), 0.0
    for power in range(19, 0, -2):
        series = 1 / math.factorial(power) - series * (angle * angle)
    return sqrt(-2 * log(seed)) * angle * series


def _gamma(number: Value, seed: Value, shape: Value) -> Sequence[Value]:
    """Marsaglia and Tsang's (2000). A shape below 1 is raised by 1, and the draw scaled down."""
    d = shape + (shape < 1) - 1 / 3
    z, level = _normal(uniform(seed + (2 * number + 1))), uniform(seed + (2 * number + 2))
    cube = (1 + z * (1 / sqrt(9 * d))) ** 3
    accepted = log(level) < z * z / 2 + d * (1 - cube + log(cube))
    return ~accepted, d * cube * where(shape < 1, exp(log(seed) / shape), 1.0)


def _from_zero(number: Value, seed: Value, count: Count, *carried: Value) -> Sequence[Value]:
    return _inverted(number, seed, count, 0.0, count.chance_of_none, *carried)


def _by_expansion(_: Value, seed: Value, count: Count) -> Sequence[Value]:
    place, error = count.quantile(z := _normal(seed))
    error = where(abs(z) < count.deviation, error, 1.0)
    return 0.0, where(floor(place - error) == floor(place + error), floor(place), math.nan)


def _from_far_below(number: Value, seed: Value, count: Count, *carried: Value) -> Sequence[Value]:
    """For the few draws that the expansion leaves in doubt, with the same normal."""
    first = floor(count.mean - _REACH * count.deviation)
    first = where(first < _LEAST_FOR_STIRLING, 0.0, first)
    chance = where(first, count.chance_of(first), count.chance_of_none)
    return _inverted(number, tail(-_normal(seed)), count, first, chance, *carried)


def _inverted(
    number: Value, rank: Value, count: Count, first: Value, chance: Value, *carried: Value
) -> Sequence[Value]:
    """Add up the probabilities from the `first` count on, until they reach a rank."""
    mass, left, k = (
        where(number, e, begun) for e, begun in zip(carried, (chance, rank, first), strict=True)
    )
    for term in range(1, _TERMS + 1):
        left = left - mass
        mass = mass * count.ratio(first + (_TERMS * number + term))
        k = where(left > 0, k + 1, k)
    # Rounding may leave the sum just short of a rank near 1.
    return where(left > 0, where(k > count.mean, mass > 1e-18, 1.0), 0.0), k, mass, left, k


def _log1p_ratio(x: Value) -> Value:
    return where(x, apply("divide", log1p(x), x), 1.0)


def _counting(
    law: Callable[..., Count], valid: Callable[..., Value], result: Callable[..., Value]
) -> list[Method]:
    """The methods for a count, from functions of its arguments. `result` takes the count first."""

    def method(way: Callable[..., Sequence[Value]], high: float, carried: int = 0) -> Method:
        def attempt(number: Value, seed: Value, *given: Value) -> Sequence[Value]:
            arguments, kept = given[: len(given) - carried], given[len(given) - carried :]
            again, k, *kept_on = way(number, seed, law(*arguments), *kept)
            return again, result(k, *arguments), *kept_on

        return Method(lambda *e: where(valid(*e), law(*e).mean < high, 0.0), attempt, carried)

    return [
        method(_from_zero, _SMALL_MEAN, carried=3),
        method(_by_expansion, math.inf),
        method(_from_far_below, math.inf, carried=3),
    ]


def _rarer(p: Value) -> Value:
    return where(p > 0.5, 1 - p, p)


def _successes(k: Value, n: Value, p: Value) -> Value:
    return where(p > 0.5, larger(0.0, floor(n) - k), -larger(-floor(n), -k))


METHODS: dict[str, list[Method]] = {
    "normal": [Method(lambda: 1.0, lambda _, seed: (0.0, _normal(seed)))],
    "gamma": [Method(lambda shape: (shape >= 0) & (shape < math.inf), _gamma)],
    "poisson": _counting(lambda mean: Count(mean, 0.0), lambda mean: mean >= 0, lambda k, _: k),
    "binomial": _counting(
        lambda n, p: Count(floor(n) * _rarer(p), _rarer(p)),
        lambda n, p: where(n >= 0, _rarer(p) >= 0, 0.0),
        _successes,
    ),
}
