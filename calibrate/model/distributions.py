"""The distributions that a measured column can have, given the state.

Densities and moments are written once, for numbers, arrays and expressions alike.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Value, apply
from calibrate.compiler.special import LOG_ROOT_TWO_PI, log_gamma, log_tail, tail

_LARGEST_COUNT = 1e18  # NumPy draws no larger one


class Distribution(ABC):
    """`support` says what its values are: any real number, a positive one, or a count."""

    support: ClassVar[Literal["real", "positive", "count"]] = "real"

    @abstractmethod
    def log_density(self, y: Value) -> Value:
        """Where `y` is impossible, this is minus infinity or NaN."""

    @abstractmethod
    def moments(self) -> tuple[Value, Value]:
        """The mean and the variance."""

    @abstractmethod
    def draw(self, random: np.random.Generator) -> Floats:
        """A value for each entry of the arguments, which are finite arrays of one shape."""


@dataclass(frozen=True)
class Normal(Distribution):
    """A value with Gaussian noise. It can also describe a hidden variable in `initial`.

    Parameters
    ----------
    mean : float
        The expected value.
    sd : float
        The standard deviation.

    Examples
    --------
    >>> measured = {"height": lambda x, p, now: Normal(x[0], p.error)}
    """

    mean: Value
    sd: Value

    def log_density(self, y: Value) -> Value:
        z = (y - self.mean) * apply("divide", 1.0, self.sd)
        return -0.5 * z * z - apply("log", abs(self.sd)) - LOG_ROOT_TWO_PI

    def moments(self) -> tuple[Value, Value]:
        return self.mean, self.sd * self.sd

    def draw(self, random: np.random.Generator) -> Floats:
        return random.normal(self.mean, abs(self.sd))


@dataclass(frozen=True)
class LogNormal(Distribution):
    """A positive value whose logarithm is Gaussian, so that its error grows with its size.

    Parameters
    ----------
    log_mean : float
        The mean of the value's logarithm.
    log_sd : float
        The standard deviation of that logarithm. 0.1 is an error of about 10%.

    Examples
    --------
    >>> measured = {"concentration": lambda x, p, now: LogNormal(np.log(x[0]), p.error)}
    """

    support = "positive"

    log_mean: Value
    log_sd: Value

    def log_density(self, y: Value) -> Value:
        return Normal(self.log_mean, self.log_sd).log_density(apply("log", y)) - apply("log", y)

    def moments(self) -> tuple[Value, Value]:
        variance = self.log_sd * self.log_sd
        mean = apply("exp", self.log_mean + variance / 2)
        return mean, mean * mean * apply("expm1", variance)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.lognormal(self.log_mean, abs(self.log_sd))


@dataclass(frozen=True)
class StudentT(Distribution):
    """A value with heavy-tailed noise, for data with outliers.

    Parameters
    ----------
    mean : float
        The centre of the distribution.
    scale : float
        The value is `mean` plus `scale` times a draw from Student's t.
    df : float
        The degrees of freedom. Fewer give heavier tails, and the variance is finite only above 2.

    Examples
    --------
    >>> measured = {"price": lambda x, p, now: StudentT(x[0], p.scale, df=4)}
    """

    mean: Value
    scale: Value
    df: Value

    def log_density(self, y: Value) -> Value:
        z, power = apply("divide", y - self.mean, self.scale), (self.df + 1) / 2
        width = apply("log", math.pi * self.df * self.scale * self.scale) / 2
        constant = log_gamma(power) - log_gamma(self.df / 2) - width
        return constant - power * apply("log1p", apply("divide", z * z, self.df))

    def moments(self) -> tuple[Value, Value]:
        inflation = apply("divide", self.df, _not_negative(self.df - 2))
        return self.mean, self.scale * self.scale * inflation

    def draw(self, random: np.random.Generator) -> Floats:
        return self.mean + self.scale * random.standard_t(self.df)


@dataclass(frozen=True)
class Poisson(Distribution):
    """A count of independent events, whose variance equals its mean.

    Parameters
    ----------
    mean : float
        The expected count. A mean below zero, to which a step may overshoot, counts as 0.

    Examples
    --------
    >>> measured = {"cases": lambda x, p, now: Poisson(p.reported * x[1])}
    """

    support = "count"

    mean: Value

    def log_density(self, y: Value) -> Value:
        mean = _not_negative(self.mean)
        return _times_log(y, mean) - mean - log_gamma(y + 1)

    def moments(self) -> tuple[Value, Value]:
        return _not_negative(self.mean), _not_negative(self.mean)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.poisson(np.clip(self.mean, 0, _LARGEST_COUNT)).astype(float)


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    """A count that varies more than a `Poisson` one does. Its variance is mean + mean² / size.

    Parameters
    ----------
    mean : float
        The expected count.
    size : float
        A positive number. The larger it is, the closer the count is to a Poisson one.

    Examples
    --------
    >>> measured = {"cases": lambda x, p, now: NegativeBinomial(x[1], p.size)}
    """

    support = "count"

    mean: Value
    size: Value

    def log_density(self, y: Value) -> Value:
        odds = apply("divide", _not_negative(self.mean), self.size)
        ways = log_gamma(y + self.size) - log_gamma(self.size) - log_gamma(y + 1)
        return ways + _times_log(y, odds) - (y + self.size) * apply("log1p", odds)

    def moments(self) -> tuple[Value, Value]:
        mean = _not_negative(self.mean)
        return mean, mean + apply("divide", mean * mean, self.size)

    def draw(self, random: np.random.Generator) -> Floats:
        return Poisson(random.gamma(self.size, np.maximum(self.mean, 0) / self.size)).draw(random)


@dataclass(frozen=True)
class Binomial(Distribution):
    """A count of successes in a number of independent trials.

    Parameters
    ----------
    trials : float
        The number of trials, which is rounded to a whole number.
    probability : float
        The chance of success in each. A value outside 0 to 1 counts as the nearer of the two.

    Examples
    --------
    >>> measured = {"positive_tests": lambda x, p, now: Binomial(200, x[0])}
    """

    support = "count"

    trials: Value
    probability: Value

    def log_density(self, y: Value) -> Value:
        n, p = self._arguments()
        ways = log_gamma(n + 1) - log_gamma(y + 1) - log_gamma(_not_negative(n - y) + 1)
        density = ways + _times_log(y, p) + _times_log(n - y, 1 - p)
        return apply("where", apply("less", n, y), -math.inf, density)

    def moments(self) -> tuple[Value, Value]:
        n, p = self._arguments()
        return n * p, n * p * (1 - p)

    def draw(self, random: np.random.Generator) -> Floats:
        n, p = self._arguments()
        return random.binomial(np.minimum(n, _LARGEST_COUNT).astype(int), p).astype(float)

    def _arguments(self) -> tuple[Value, Value]:
        p = apply("where", apply("less", 1.0, self.probability), 1.0, self.probability)
        return apply("floor", _not_negative(self.trials) + 0.5), _not_negative(p)


@dataclass(frozen=True)
class RoundedNormal(Distribution):
    """A count that is a Gaussian value, rounded and at least 0. Any variance can go with any mean.

    Parameters
    ----------
    mean : float
        The mean of the Gaussian value.
    sd : float
        Its standard deviation.

    Examples
    --------
    >>> measured = {"cases": lambda x, p, now: RoundedNormal(x[1], np.sqrt(p.excess * x[1]))}
    """

    support = "count"

    mean: Value
    sd: Value

    def log_density(self, y: Value) -> Value:
        """The difference of two tails, on the side on which both are small and so precise."""
        near = log_tail((abs(y - self.mean) - 0.5) * self._precision)
        far = log_tail((abs(y - self.mean) + 0.5) * self._precision)
        between = near + apply("log", -apply("expm1", far - near))
        none = log_tail((self.mean - 0.5) * self._precision)
        return apply("where", apply("equal", y, 0.0), none, between)

    def moments(self) -> tuple[Value, Value]:
        """The sums of the chances to reach each count. If those are many, integrals stand in."""
        first, wide = _not_negative(apply("floor", self.mean) - 4), apply("less", 1.0, abs(self.sd))
        reaching = [tail((first + k + 0.5 - self.mean) * self._precision) for k in range(9)]
        extra, square = sum(reaching), sum((2 * k + 1) * each for k, each in enumerate(reaching))

        sd, z = abs(self.sd), self.mean * self._precision
        above, height = tail(-z), apply("exp", -z * z / 2 - LOG_ROOT_TWO_PI)
        mean = self.mean * above + sd * height - height * self._precision / 24
        variance = self.mean * mean + sd * sd * above - mean * mean + (above + z * height / 2) / 12
        return (
            apply("where", wide, mean, first + extra),
            _not_negative(apply("where", wide, variance, square - extra * extra)),
        )

    def draw(self, random: np.random.Generator) -> Floats:
        return random.normal(self.mean, abs(self.sd)).round().clip(0) + 0.0

    @property
    def _precision(self) -> Value:
        return apply("divide", 1.0, abs(self.sd))


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    each.__name__: each
    for each in (Normal, LogNormal, StudentT, Poisson, NegativeBinomial, Binomial, RoundedNormal)
}


def _not_negative(value: Value) -> Value:
    return apply("where", apply("less", value, 0.0), 0.0, value)


def _times_log(count: Value, value: Value) -> Value:
    """count ln(value), which is 0 for a count of 0 whatever the value."""
    return count * apply("log", apply("where", apply("equal", count, 0.0), 1.0, value))
