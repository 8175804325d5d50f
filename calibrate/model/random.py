"""The fourth argument of a transition, which makes its random draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from calibrate.compiler import Value
from calibrate.errors import InputError, suggestion

_ARGUMENTS = {
    "normal": (),
    "uniform": (),
    "poisson": ("mean",),
    "binomial": ("number of trials", "probability"),
    "gamma": ("shape",),
}


class Random:
    """The draws that a transition can make, which it receives as `random`.

    They take the arguments of NumPy's `Generator`, with arrays and `size`, so you can try a
    transition by giving it one of those. Every draw is exact.

    Attributes
    ----------
    normal, uniform : callable
        `normal(loc, scale)` and `uniform(low, high)`.
    poisson, binomial, gamma : callable
        `poisson(lam)`, `binomial(n, p)` and `gamma(shape, scale)`.

    Examples
    --------
    >>> def transition(x: State, p: Parameters, now: Now, random: Random):
    ...     return random.binomial(x[0], p.survival) + random.poisson(p.arrivals)
    >>> p = Parameters({"survival": 1.0, "arrivals": 0.0})
    >>> transition(np.array([7]), p, Now({}), np.random.default_rng())
    7
    """

    def __init__(self, standard: Callable[..., Value]) -> None:
        """`standard(kind, *arguments)` makes one draw, which is neither shifted nor scaled."""
        self._standard = standard

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda loc, scale: loc + self._scaled(scale, "normal"), size, loc, scale)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda a, b: a + (b - a) * self._standard("uniform"), size, low, high)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda lam: self._standard("poisson", lam), size, lam)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return _each(lambda n, p: self._standard("binomial", n, p), size, n, p)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda a, scale: self._scaled(scale, "gamma", a), size, shape, scale)

    def _scaled(self, scale: Value, kind: str, *arguments: Value) -> Value:
        return scale * self._standard(kind, *arguments)

    def __getattr__(self, name: str) -> Any:
        hint = suggestion(name.removeprefix("standard_").replace("random", "uniform"), _ARGUMENTS)
        raise AttributeError(f"there is no draw {name!r}. {hint}")


class OutsideDomain(InputError):
    """A draw was given an argument that it cannot have."""


class PlainDraws(Random):
    """NumPy's draws on plain numbers. It keeps those that it has `made`, before any scaling."""

    def __init__(self, seed: int) -> None:
        super().__init__(self._draw)
        self._generator, self.made = np.random.default_rng(seed), list[float]()

    def _scaled(self, scale: float, kind: str, *arguments: float) -> float:
        _refuse_negative(kind, "scale", scale)
        return float(super()._scaled(scale, kind, *arguments))

    def _draw(self, kind: str, *arguments: float) -> float:
        for name, value in zip(_ARGUMENTS[kind], arguments, strict=True):
            _refuse_negative(kind, name, value)
        if kind == "binomial":
            if 1 < arguments[1] < math.inf:
                raise OutsideDomain(
                    f"binomial is given the probability {arguments[1]:.6g}, which is above one. "
                    "The chance of an event at some rate is 1 - exp(-rate * now.dt)"
                )
            arguments = math.floor(arguments[0]), arguments[1]
        self.made.append(float(getattr(self._generator, kind)(*arguments)))
        return self.made[-1]


def _refuse_negative(kind: str, name: str, value: float) -> None:
    if -math.inf < value < 0:
        raise OutsideDomain(
            f"{kind} is given the {name} {value:.6g}, which is below zero. Narrow the ranges, or "
            "guard it with max(..., 0)"
        )


def _each(draw: Callable[..., Value], size: Any, *arguments: Any) -> Any:
    """A draw for each entry of the arguments, which are broadcast together or to a `size`."""
    arrays = [np.array(each, object) for each in arguments]
    if size is not None:
        arrays = [np.broadcast_to(each, size) for each in arrays]
    return np.frompyfunc(draw, len(arrays), 1)(*arrays)
