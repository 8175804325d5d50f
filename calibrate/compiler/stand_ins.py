"""Stand-ins for the parts of `math` and NumPy that insist on real numbers.

Given no expression, a stand-in keeps whole numbers and masks as they are, so they can be indices.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from calibrate.compiler.expression import TRANSCENDENTAL, Expression, apply, rounded

_C_NAMES = TRANSCENDENTAL | {"sqrt": "sqrt", "absolute": "fabs"}
ELEMENTWISE: dict[Any, Any] = {
    **{getattr(np, name): partial(apply, name) for name in _C_NAMES},
    np.rint: rounded,
    np.sign: lambda x: apply("less", 0, x) - apply("less", x, 0),
    np.heaviside: lambda x, at_zero: apply("less", 0, x) + apply("equal", x, 0) * at_zero,
    np.maximum: lambda a, b: apply("where", a < b, b, a),
    np.minimum: lambda a, b: apply("where", b < a, b, a),
}
FILLS = {np.zeros: 0, np.empty: 0, np.ones: 1}


class _NumPyStandIn:
    """A function of arrays of expressions, which leaves whole numbers and masks to NumPy's own."""

    def __init__(self, original: Callable[..., Any], symbolic: Callable[..., Any]) -> None:
        self._original, self._symbolic = original, symbolic

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if any(map(_is_symbolic, (*arguments, *options.values()))):
            return self._symbolic(*arguments, **options)
        with np.errstate(all="ignore"):
            result = self._original(*arguments, **options)
        if np.asarray(result).dtype.kind == "f":
            return self._symbolic(*arguments, **options)  # whose array can take expressions later
        return result

    def __getattr__(self, name: str) -> Any:
        """A ufunc's method, such as `reduce`."""
        if name not in ("reduce", "accumulate", "reduceat", "outer", "at"):
            raise AttributeError(name)
        return _NumPyStandIn(getattr(self._original, name), getattr(self._symbolic, name))


def _is_symbolic(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_is_symbolic, value))
    return isinstance(value, Expression) or getattr(value, "dtype", None) == np.dtype(object)


def clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else ELEMENTWISE[np.maximum](x, low)
    return x if high is None else ELEMENTWISE[np.minimum](x, high)


def _clip_array(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    return np.frompyfunc(clip, 3, 1)(a, a_min, a_max, out=out)


def _round_array(a: Any, decimals: int = 0) -> Any:
    return np.frompyfunc(rounded, 2, 1)(a, decimals)


def _extreme(original: Callable[..., Any], ufunc: np.ufunc, *values: Any, **options: Any) -> Any:
    """Python's `min` or `max`. Its own comparisons would double the branches at each use."""
    candidates = list(values[0]) if len(values) == 1 else values
    if options.get("key") or Expression not in map(type, candidates):
        return original(candidates, **options)
    return reduce(ELEMENTWISE[ufunc], candidates)


def _filled(fill: int, shape: Any, dtype: Any = float) -> Any:
    if np.dtype(dtype).kind in "biu":
        return np.full(shape, fill, dtype)
    return np.full(shape, float(fill), object)


STAND_INS: dict[Any, Any] = {
    **{
        ufunc: _NumPyStandIn(ufunc, np.frompyfunc(each, ufunc.nin, 1))
        for ufunc, each in ELEMENTWISE.items()
    },
    np.round: _NumPyStandIn(np.round, _round_array),
    np.clip: _NumPyStandIn(np.clip, _clip_array),
    np.where: _NumPyStandIn(np.where, np.frompyfunc(partial(apply, "where"), 3, 1)),
    **{function: partial(_filled, fill) for function, fill in FILLS.items()},
    **{getattr(math, c_name): partial(apply, name) for name, c_name in _C_NAMES.items()},
    math.log: lambda x, base=math.e: apply("log", x) / apply("log", base),
    math.hypot: lambda *sides: apply("sqrt", sum(side * side for side in sides)),
    min: partial(_extreme, min, np.minimum),
    max: partial(_extreme, max, np.maximum),
}
