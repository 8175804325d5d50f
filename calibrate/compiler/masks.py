"""Arrays of expressions whose comparisons are recorded, where NumPy's own would branch.

NumPy asks each entry of `x > 0` whether it is true, which doubles the paths through a function
for every entry. Here the answer stays an expression that is worth 1 or 0.
"""

from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np

from calibrate.compiler.expression import apply
from calibrate.compiler.stand_ins import ELEMENTWISE, FILLS, STAND_INS, clip

_LOGIC: dict[str, Any] = {
    "less": lambda a, b: apply("less", a, b),
    "less_equal": lambda a, b: apply("less_equal", a, b),
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "equal": lambda a, b: apply("equal", a, b),
    "not_equal": lambda a, b: 1 - apply("equal", a, b),
    "logical_not": lambda a: apply("equal", a, 0),
    "logical_and": lambda a, b: apply("where", a, _truth(b), 0),
    "logical_or": lambda a, b: apply("where", a, 1, _truth(b)),
    "logical_xor": lambda a, b: abs(_truth(a) - _truth(b)),
}
_LOGIC |= {f"bitwise_{word}": _LOGIC[f"logical_{word}"] for word in ("and", "or", "xor")}
_LOGIC["invert"] = _LOGIC["logical_not"]
_RULES = _LOGIC | {ufunc.__name__: rule for ufunc, rule in ELEMENTWISE.items()} | {"clip": clip}
# What NumPy means by these operations when every operand is true or false.
_AMONG_MASKS = {
    **dict.fromkeys(("multiply", "minimum"), "logical_and"),
    **dict.fromkeys(("add", "maximum"), "logical_or"),
}


def _truth(value: Any) -> Any:
    return apply("where", value, 1, 0)


class Array(np.ndarray):
    """An array of numbers or expressions, which records comparisons, maxima and the like."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name, operands = ufunc.__name__, [_plain(each) for each in inputs]
        if method == "__call__" and all(map(_is_mask, inputs)):
            name = _AMONG_MASKS.get(name, name)
        if name in _RULES and any(np.asarray(each).dtype == object for each in operands):
            ufunc = np.frompyfunc(_RULES[name], ufunc.nin, 1, identity=ufunc.identity)
            options.pop("dtype", None)
        targets = options.get("out", ())
        if targets:
            options["out"] = tuple(map(_plain, targets))
        if "where" in options:
            options["where"] = _decided(options["where"])
        result = recording(getattr(ufunc, method)(*operands, **options))
        if len(targets) == 1:
            return targets[0]
        symbolic = isinstance(result, Array) and result.dtype == object
        return result.view(Mask) if symbolic and name in _LOGIC else result

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_decided(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        whole = isinstance(index, Mask) and index.shape == self.shape
        if whole and self.dtype == object and not np.ndim(value):
            index, value = ..., STAND_INS[np.where](index, value, self)
        super().__setitem__(_decided(index), value)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        kind = np.dtype(dtype).kind
        if self.dtype == object and kind == "b":
            return self != 0
        if self.dtype == object and (kind == "f" or isinstance(self, Mask)):
            return self.copy().view(Array)
        return super().astype(dtype, *args, **options)


class Mask(Array):
    """An array of expressions that stands for NumPy's array of true and false."""


def recording(value: Any) -> Any:
    """A plain array as an `Array`, and anything else as it is."""
    return value.view(Array) if type(value) is np.ndarray else value


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """`np.select`, which would insist on masks that are already decided."""
    cases = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda rest, case: STAND_INS[np.where](*case, rest), cases, default)


def _filled(fill: int, shape: Any, dtype: Any = float) -> Array:
    """A new array in which expressions can be stored, whatever its type."""
    kind = np.dtype(dtype).kind
    values = np.full(shape, fill if kind in "iu" else float(fill), object)
    return values.view(Mask if kind == "b" else Array)


# What takes the place of these functions where masks are recorded.
MASK_STAND_INS: dict[Any, Any] = {
    np.select: _select,
    **{function: partial(_filled, fill) for function, fill in FILLS.items()},
}


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Array) else value


def _is_mask(value: Any) -> bool:
    return isinstance(value, Mask) or np.asarray(value).dtype == bool


def _decided(index: Any) -> Any:
    """A mask that picks entries decides the result's shape, so it has to branch after all."""
    if isinstance(index, tuple):
        return tuple(map(_decided, index))
    if isinstance(index, Mask):
        return _plain(index).astype(bool)
    if (
        isinstance(index, Array)
        and index.dtype == object
        and all(isinstance(each, Integral) for each in index.flat)
    ):
        return _plain(index).astype(int)
    return index
