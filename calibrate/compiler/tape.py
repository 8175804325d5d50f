"""Exact gradients of ordinary NumPy code, such as a user's score, in reverse mode.

`pullback` runs a function on `Taped` arrays, which remember how each result was made. It then walks
back through those steps. The *adjoint* of an array is the gradient of the final value with respect
to that array. A compiled kernel joins in through `recorded`.

A call that has no exact rule raises `NoDerivative`. The tape cannot see a change that is made
through another name for the same memory, so a user's code must also be checked against its values.
"""

import heapq
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from calibrate.arrays import Floats, for_kernel

# From the adjoints of a step's results, those of its operands.
Pull: TypeAlias = Callable[..., Sequence[Any]]

_Values = TypeVar("_Values")

# How NumPy's functions work on taped arrays, by names such as "linalg.inv".
# `tape_rules` fills it.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_order = itertools.count()


class NoDerivative(TypeError):
    """Something was done to a taped array whose derivative is not known."""


class Part(NamedTuple):
    """The adjoint of some entries of an array, none of them twice. That of the others is zero."""

    entries: Any
    adjoint: Floats


class _Step:
    """One recorded operation. It holds no adjoints, so a tape can be walked back many times."""

    __slots__ = ("latest_first", "operands", "pull", "results")

    def __init__(self, results: Sequence[Any], operands: Sequence[Any], pull: Pull) -> None:
        self.latest_first = -next(_order)
        self.results, self.operands, self.pull = results, operands, pull


class Taped(NDArrayOperatorsMixin):
    """An array that is result number `position` of a step. It cannot be changed in place."""

    __slots__ = ("position", "step", "value")

    def __init__(self, step: _Step, position: int) -> None:
        self.value, self.step, self.position = step.results[position], step, position

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"order"}:
            raise NoDerivative(f"{ufunc.__name__} in this form")
        return _dispatch(ufunc, list(map(_operand, inputs)), options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if not {Taped, np.ndarray}.issuperset(types):
            raise NoDerivative(f"{function.__name__} of another kind of array")
        return _dispatch(function, arguments, options)

    def _not_in_place(self, other: Any) -> Any:
        """Python then takes `a += b` for `a = a + b`."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = __imatmul__ = _not_in_place

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.value, name)
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return partial(getattr(np, name), self)

    def __getitem__(self, index: Any) -> Any:
        return FUNCTIONS["getitem"](self, index)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return iter(recorded(list(self.value), [self], lambda *adjoints: [np.array(adjoints)]))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise NoDerivative("a conversion to plain numbers")

    __float__ = __int__ = __setitem__ = sort = __array__

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape if len(shape) > 1 else shape[0], **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes) if len(axes) > 1 else np.transpose(self, *axes)

    def astype(self, kind: Any) -> Any:
        if np.dtype(kind).kind != "f":
            raise NoDerivative(f"a conversion to {np.dtype(kind)}")
        if kind == self.value.dtype:
            return self
        return result_of(self.value.astype(kind), [self], lambda adjoint: [adjoint])

    T = property(np.transpose)
    mT = property(lambda self: FUNCTIONS["swapaxes"](np.swapaxes, self, -1, -2))


def plain(values: _Values) -> _Values:
    """The numbers alone, whether or not they are taped."""
    return values.value if isinstance(values, Taped) else values


def number(value: Any) -> float:
    """A float, or a taped number that stands for one."""
    return cast(float, value) if isinstance(value, Taped) else float(value)


def recorded(results: Sequence[Any], operands: Sequence[Any], pull: Pull) -> Sequence[Any]:
    """The results of some work on the operands' plain values, taped if any operand is.

    `pull` is given adjoints that a kernel can take.
    """
    if not any(isinstance(each, Taped) for each in operands):
        return results
    step = _Step(results, operands, lambda *adjoints: pull(*map(for_kernel, adjoints)))
    return [Taped(step, position) for position in range(len(results))]


def result_of(value: Any, operands: Sequence[Any], pull: Pull) -> Any:
    """One result, taped if any operand is. Its adjoint may lie in memory in any order."""
    for each in operands:
        if isinstance(each, Taped):
            return Taped(_Step((value,), operands, pull), 0)
    return value


def pullback(function: Callable[..., Sequence[Any]], *arguments: Floats) -> tuple[list[Any], Pull]:
    """A function's results, and a function from their adjoints to those of its arguments."""
    source = _Step(arguments, (), lambda *_: ())
    results = function(*(Taped(source, position) for position in range(len(arguments))))

    @np.errstate(all="ignore")
    def pull(*adjoints: Any) -> list[Floats]:
        waiting, totals = [(source.latest_first, source)], {source: [None] * len(arguments)}
        operands: Sequence[Any] = results
        given: Sequence[Any] = adjoints
        while True:
            for operand, adjoint in zip(operands, given, strict=True):
                if adjoint is not None and isinstance(operand, Taped):
                    if (step := operand.step) not in totals:
                        totals[step] = [None] * len(step.results)
                        heapq.heappush(waiting, (step.latest_first, step))
                    _add(totals[step], operand, adjoint)
            _, step = heapq.heappop(waiting)
            found: list[Any] = totals.pop(step)
            for position, adjoint in enumerate(found):
                if adjoint is None:
                    found[position] = np.zeros(np.shape(step.results[position]))
            if step is source:
                return found
            operands, given = step.operands, step.pull(*found)

    return list(map(plain, results)), pull


def differenced(function: Callable[[Floats], Sequence[Floats]], values: Floats) -> Sequence[Floats]:
    """A small, smooth function that cannot be taped. Central differences give its gradient."""
    centre = plain(values)

    def pull(*adjoints: Floats) -> list[Floats]:
        def total(shift: Floats) -> float:
            return np.sum([*map(np.sum, map(np.multiply, adjoints, function(centre + shift)))])

        steps = 1e-4 * np.where(centre, abs(centre), 1)
        return [np.array([total(each) - total(-each) for each in np.diag(steps)]) / (2 * steps)]

    return recorded(function(centre), [values], pull)


def as_columns(columns: Sequence[Any]) -> Any:
    """Numbers or arrays, broadcast together along a new last axis, in a single step."""
    values = list(map(plain, columns))
    shape = np.broadcast_shapes(*{getattr(each, "shape", ()) for each in values})
    table = np.empty((*shape, len(values)), order="F")
    for k, each in enumerate(values):
        table[..., k] = each

    def pull(adjoint: Floats) -> list[Any]:
        return [
            summed_to(each.value, adjoint[..., k]) if isinstance(each, Taped) else None
            for k, each in enumerate(columns)
        ]

    return result_of(table, columns, pull)


def summed_to(operand: Any, adjoint: Floats) -> Floats:
    """The adjoint of an operand that was broadcast."""
    if (shape := operand.shape) == adjoint.shape:
        return adjoint
    extra = adjoint.ndim - len(shape)
    axes = (*range(extra), *(extra + k for k, size in enumerate(shape) if size == 1))
    return adjoint.sum(axes).reshape(shape)


def _add(totals: list[Any], operand: Taped, adjoint: Any) -> None:
    position = operand.position
    if isinstance(adjoint, Part):
        if totals[position] is None:
            totals[position] = np.zeros_like(operand.value, float)
        totals[position][adjoint.entries] += adjoint.adjoint
    elif totals[position] is None:
        totals[position] = np.array(adjoint, float)
    else:
        totals[position] += adjoint


def _operand(value: Any) -> Any:
    """An operand of a ufunc. A masked array or a pandas object has arithmetic of its own."""
    if type(value) is np.ndarray or isinstance(value, (Taped, float, int, np.generic)):
        return value
    if isinstance(value, (list, tuple, range)):
        return np.asarray(value)
    raise NoDerivative(f"arithmetic with a {type(value).__name__}")


def _dispatch(function: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    name = _name(function)
    if name not in FUNCTIONS:
        raise NoDerivative(function.__name__)
    try:
        result = FUNCTIONS[name](function, *arguments, **options)
    except TypeError as error:  # A rule takes only the arguments for which it is exact.
        raise NoDerivative(f"{name} in this form") from error
    if isinstance(result, Taped) and result.value.dtype.kind in "cO":
        raise NoDerivative("arithmetic with anything but real numbers")
    return result


def _name(function: Any) -> str | None:
    """A function's key in `FUNCTIONS`. Its own name is not enough, as others may share that."""
    name = function.__name__
    if getattr(np, name, None) is function:
        return name
    for module in "numpy.linalg", "scipy.special":
        if getattr(sys.modules.get(module), name, None) is function:
            return f"{module.partition('.')[2]}.{name}"
    return None
