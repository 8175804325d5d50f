"""Stand-ins for the parts of `math`, NumPy and numba that insist on real numbers.

An author's function is copied with these in place of the originals. Nothing global is patched.
"""

import builtins
import math
from collections.abc import Hashable
from functools import partial, reduce
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from calibrate.symbolic import apply
from calibrate.symbolic.expression import TRANSCENDENTAL

_LIBRARIES = {"calibrate", "importlib", "numba", "numpy", "pandas", "runpy", "scipy"}
_C_NAMES = TRANSCENDENTAL | {"sqrt": "sqrt", "absolute": "fabs"}
_ELEMENTWISE: dict[Any, Any] = {
    **{getattr(np, name): partial(apply, name) for name in _C_NAMES},
    np.sign: lambda x: apply("less", 0, x) - apply("less", x, 0),
    np.heaviside: lambda x, at_zero: apply("less", 0, x) + apply("equal", x, 0) * at_zero,
    np.maximum: lambda a, b: apply("where", a < b, b, a),
    np.minimum: lambda a, b: apply("where", b < a, b, a),
}


def _clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else _ELEMENTWISE[np.maximum](x, low)
    return x if high is None else _ELEMENTWISE[np.minimum](x, high)


_STAND_INS: dict[Any, Any] = {
    **{ufunc: np.frompyfunc(each, ufunc.nin, 1) for ufunc, each in _ELEMENTWISE.items()},
    **{getattr(math, c_name): partial(apply, name) for name, c_name in _C_NAMES.items()},
    math.log: lambda x, base=math.e: apply("log", x) / apply("log", base),
    math.hypot: lambda *sides: apply("sqrt", sum(side * side for side in sides)),
    # These could go by `if`, but each use would double the ways through the function.
    min: lambda *values: reduce(_ELEMENTWISE[np.minimum], values if values[1:] else values[0]),
    max: lambda *values: reduce(_ELEMENTWISE[np.maximum], values if values[1:] else values[0]),
    np.clip: np.frompyfunc(_clip, 3, 1),
    np.where: np.frompyfunc(partial(apply, "where"), 3, 1),
    **{
        function: lambda shape, dtype=None, value=value: np.full(shape, value, object)
        for function, value in ((np.zeros, 0.0), (np.empty, 0.0), (np.ones, 1.0))
    },
}


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def recordable(thing: Any) -> Any:
    """An author's function, or anything that it refers to, made to work on expressions."""
    if isinstance(thing, ModuleType):
        return _Module(thing)
    if callable(thing) and isinstance(thing, Hashable) and thing in _STAND_INS:
        return _STAND_INS[thing]
    if isinstance(thing, partial):
        return partial(recordable(thing.func), *thing.args, **thing.keywords)
    if type(thing).__module__.startswith("numba"):
        thing = getattr(thing, "py_func", thing)
    if not isinstance(thing, FunctionType) or is_library(thing.__module__ or ""):
        return thing
    cells = tuple(
        cell if cell.cell_contents is thing else CellType(recordable(cell.cell_contents))
        for cell in thing.__closure__ or ()
    )
    copy = FunctionType(
        thing.__code__,
        _Globals(vars(builtins) | thing.__globals__),
        None,
        thing.__defaults__,
        cells,
    )
    copy.__kwdefaults__ = thing.__kwdefaults__
    return copy


class _Globals(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return recordable(super().__getitem__(name))


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return recordable(getattr(self._module, name))
