"""A stand-in for a number that remembers the arithmetic done to it."""

import math
import numbers
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from calibrate.compiler.tape import Taped

Value: TypeAlias = Any  # an Expression, a number or an array of numbers
Symbols: TypeAlias = NDArray[Any]  # an object array of values, on which NumPy does linear algebra

# NumPy's name for each function, and the C library's.
TRANSCENDENTAL = {
    **{name: name for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "cbrt")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "power": "pow",
}
COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_ALGEBRAIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt", "floor")
OPERATIONS: dict[str, Any] = {
    name: getattr(np, name) for name in (*_ALGEBRAIC, *COMPARISONS, *TRANSCENDENTAL, "where")
}
# Each random draw, which only compiled lanes can do, and its operands: a key and any arguments.
DRAWS = {"uniform": 1, "normal": 1, "gamma": 2, "poisson": 2, "binomial": 3}

# Says which way an `if` on an expression goes; set while a model is being recorded.
decide: ContextVar[Callable[["Expression"], bool]] = ContextVar("decide")

_LARGEST_MULTIPLIED_POWER = 16
_interned: WeakValueDictionary[tuple[Any, ...], "Expression"] = WeakValueDictionary()
_interning = threading.Lock()


def _operator(operation: str, *, reflected: bool = False) -> Callable[..., Value]:
    def method(self: "Expression", other: Value) -> Value:
        if not isinstance(other, Expression | numbers.Real):
            return NotImplemented
        return apply(operation, other, self) if reflected else apply(operation, self, other)

    return method


class Expression:
    """An operation and its operands. Comparisons are worth 1 or 0."""

    def __init__(self, operation: str, operands: tuple[Value, ...] = ()) -> None:
        self.operation = operation
        self.operands = operands

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", reflected=True)
    __eq__, __and__ = _operator("equal"), _operator("multiply")
    __hash__ = object.__hash__

    def __ne__(self, other: Value) -> Value:
        return 1 - (self == other)

    def __or__(self, other: Value) -> Value:
        return self + other > 0

    def __xor__(self, other: Value) -> Value:
        return self != other

    def __invert__(self) -> Value:
        return self == 0

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __mod__(self, other: Value) -> Value:
        return self - other * math.floor(self / other)

    def __floordiv__(self, other: Value) -> Value:
        return math.floor(self / other)

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return apply("absolute", self)

    def __floor__(self) -> Value:
        return apply("floor", self)

    def __ceil__(self) -> Value:
        return -apply("floor", -self)

    def __round__(self, digits: int = 0) -> Value:
        return rounded(self, digits)

    def __bool__(self) -> bool:
        return decide.get()(self)

    def __float__(self) -> float:
        raise TypeError(
            "a variable or parameter was needed as a fixed number. Use arithmetic, `if` and the "
            "elementary functions of math or NumPy, with no int(), float() or dtype. Round with "
            "round(), and choose between values with `if` in place of an index"
        )

    __index__ = __int__ = __float__

    def hypot(self, other: Value) -> Value:
        return apply("sqrt", self * self + other * other)

    def conjugate(self) -> Value:
        return self

    def __getattr__(self, name: str) -> Callable[..., Value]:
        # NumPy computes np.sin(thing) as thing.sin().
        if name in OPERATIONS:
            return partial(apply, name, self)
        raise AttributeError(f"a number in a model has no {name!r}")


def apply(operation: str, *operands: Value) -> Value:
    """Do an operation on numbers, or record it on expressions. Equal expressions are one object."""
    if Expression not in map(type, operands):
        with np.errstate(all="ignore"):
            result = OPERATIONS[operation](*operands)
        if not isinstance(result, Taped):  # which is of floats already
            result = result * 1.0
        return float(result) if isinstance(result, np.generic) else result
    operands = tuple(each if isinstance(each, Expression) else float(each) for each in operands)
    if (simpler := _simplified(operation, operands)) is not None:
        return simpler
    key = (
        operation,
        *(id(each) if isinstance(each, Expression) else repr(each) for each in operands),
    )
    with _interning:
        return _interned.setdefault(key, Expression(operation, operands))


def _simplified(operation: str, operands: tuple[Value, ...]) -> Value:
    """Zeros and ones drop out, so that sparse matrices cost only their entries."""
    first, last = operands[0], operands[-1]
    match operation, *(None if isinstance(each, Expression) else each for each in operands):
        case ("multiply", 0, _) | ("multiply", _, 0) | ("divide", 0, _):
            return 0.0
        case ("add" | "subtract", _, 0) | ("multiply" | "divide", _, 1):
            return first
        case ("add", 0, _) | ("multiply", 1, _):
            return last
        case "subtract", 0, _:
            return -last
        case "subtract", _, _ if first is last:
            return 0.0
        case "power", _, 0.5:
            return apply("sqrt", first)
        case "power", _, float(n) if n.is_integer() and abs(n) <= _LARGEST_MULTIPLIED_POWER:
            product = reduce(partial(apply, "multiply"), [first] * abs(int(n)), 1.0)
            return product if n >= 0 else 1 / product
        case "where", float(condition), _, _:
            return operands[1] if condition else last
        case "where", _, a, b if operands[1] is last or (a is not None and a == b):
            return last
    return None


def choose(condition: Value, then: Symbols, otherwise: Symbols) -> Symbols:
    """One vector or the other."""
    return symbols(apply("where", condition, *pair) for pair in zip(then, otherwise, strict=True))


def larger(a: Value, b: Value) -> Value:
    """The second, unless the first is a number above it."""
    return apply("where", apply("less", b, a), a, b)


def rounded(value: Value, digits: int = 0) -> Value:
    """As NumPy and Python round, with a half going to the even side."""
    value = value * 10.0**digits
    nearest = apply("floor", value + 0.5)
    odd = nearest - 2 * apply("floor", nearest / 2)
    return (nearest - apply("equal", nearest - value, 0.5) * odd) / 10.0**digits


def symbols(values: Iterable[Value]) -> Symbols:
    return np.fromiter(values, dtype=object)
