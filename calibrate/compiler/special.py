"""Special functions as plain arithmetic, which a program can hold and differentiate."""

import math
from functools import cache
from typing import Any

import numpy as np
import scipy

from calibrate.compiler.expression import Value, apply

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_SHIFT = 8


def log_gamma(z: Value) -> Value:
    """The logarithm of the gamma function, for z > 0 and to twelve digits."""
    shifted = z + _SHIFT
    stirling = (shifted - 0.5) * apply("log", shifted) - shifted + LOG_ROOT_TWO_PI
    lowered = apply("log", math.prod(z + k for k in range(_SHIFT)))
    return stirling + stirling_error(1 / shifted) - lowered


def stirling_error(inverse: Value) -> Value:
    """What Stirling's formula lacks of ln z!, from 1 / z. That z must be 8 or more."""
    series = 0.0
    for coefficient in reversed(_STIRLING):
        series = series * inverse * inverse + coefficient
    return series * inverse


def tail(z: Value) -> Value:
    """The standard normal's probability above z."""
    return apply("exp", log_tail(z))


def log_tail(z: Value) -> Value:
    """The logarithm of a normal `tail`, however far out it begins."""
    t, series = 1 / (1 + abs(z) / 4), 0.0
    for coefficient in reversed(_tail_series()):
        series = series * (2 * t - 1) + coefficient
    beyond = apply("log", t * series) - z * z / 2
    return apply("where", apply("less", z, 0.0), apply("log1p", -apply("exp", beyond)), beyond)


@cache
def _tail_series() -> list[float]:
    """What is left of a tail without its Gaussian factor is smooth in t, to twelve digits."""

    def rest(u: Any) -> Any:
        t = (u + 1) / 2
        return scipy.special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)

    chebyshev = np.polynomial.chebyshev
    return list(map(float, chebyshev.cheb2poly(chebyshev.chebinterpolate(rest, 18))))
