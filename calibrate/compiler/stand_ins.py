"""Stand-ins for the parts of `math` and NumPy that insist on real numbers."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from calibrate.compiler.expression import TRANSCENDENTAL, apply

_C_NAMES = TRANSCENDENTAL | {"sqrt": "sqrt", "absolute": "fabs"}
ELEMENTWISE: dict[Any, Any] = {
    **{getattr(np, name): partial(apply, name) for name in _C_NAMES},
    np.sign: lambda x: apply("less", 0, x) - apply("less", x, 0),
    np.heaviside: lambda x, at_zero: apply("less", 0, x) + apply("equal", x, 0) * at_zero,
    np.maximum: lambda a, b: apply("where", a < b, b, a),
    np.minimum: lambda a, b: apply("where", b < a, b, a),
}


def clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else ELEMENTWISE[np.maximum](x, low)
    return x if high is None else ELEMENTWISE[np.minimum](x, high)


STAND_INS: dict[Any, Any] = {
    **{ufunc: np.frompyfunc(each, ufunc.nin, 1) for ufunc, each in ELEMENTWISE.items()},
    **{getattr(math, c_name): partial(apply, name) for name, c_name in _C_NAMES.items()},
    math.log: lambda x, base=math.e: apply("log", x) / apply("log", base),
    math.hypot: lambda *sides: apply("sqrt", sum(side * side for side in sides)),
    # These could go by `if`, but each use would double the ways through the function.
    min: lambda *values: reduce(ELEMENTWISE[np.minimum], values if values[1:] else values[0]),
    max: lambda *values: reduce(ELEMENTWISE[np.maximum], values if values[1:] else values[0]),
    np.clip: lambda a, a_min, a_max, out=None: np.frompyfunc(clip, 3, 1)(a, a_min, a_max, out=out),
    np.where: np.frompyfunc(partial(apply, "where"), 3, 1),
    **{
        function: lambda shape, dtype=None, value=value: np.full(shape, value, object)
        for function, value in ((np.zeros, 0.0), (np.empty, 0.0), (np.ones, 1.0))
    },
}
