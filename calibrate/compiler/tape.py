"""Exact slopes of ordinary NumPy code, such as a user's score.

`pullback` runs a function on `Taped` arrays, which remember how each result was made. It then walks
back through those steps. A compiled kernel joins in through `recorded`.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from calibrate.arrays import Floats, for_kernel

# From a weight for each result of a step, one for each of its operands.
Pull: TypeAlias = Callable[..., Sequence[Any]]

_Values = TypeVar("_Values")

# How NumPy's functions work on taped arrays, by name. `tape_rules` fills it.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_order = itertools.count()


class NoDerivative(TypeError):
    """Something was done to a taped array whose slope is not known."""


class Part(NamedTuple):
    """A weight for some entries of an array, none of them twice. The others have none."""

    entries: Any
    weight: Floats


class _Step:
    """It has no weights of its own, so that a tape can be walked back more than once."""

    __slots__ = ("latest_first", "operands", "pull", "results")

    def __init__(self, results: Sequence[Any], operands: Sequence[Any], pull: Pull) -> None:
        self.latest_first = -next(_order)
        self.results, self.operands, self.pull = results, operands, pull


class Taped(NDArrayOperatorsMixin):
    """An array that is result number `place` of a step. It cannot be changed in place."""

    __slots__ = ("place", "step", "value")

    def __init__(self, step: _Step, place: int) -> None:
        self.value, self.step, self.place = step.results[place], step, place

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `a += b` gives a new array its name, which an array that is not taped cannot become.
        if method != "__call__" or (
            options and not all(isinstance(each, Taped) for each in options.pop("out", ()))
        ):
            raise NoDerivative(f"{ufunc.__name__} in this form")
        return _known(ufunc.__name__)(ufunc, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _known(function.__name__)(function, *arguments, **options)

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
        return iter(recorded(list(self.value), [self], lambda *weights: [np.array(weights)]))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise NoDerivative("a conversion to plain numbers")

    __float__ = __int__ = __setitem__ = sort = __array__

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape if len(shape) > 1 else shape[0])

    def astype(self, kind: Any) -> Any:
        if kind == self.value.dtype:
            return self
        return result_of(self.value.astype(kind, casting="same_kind"), [self], lambda w: [w])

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

    `pull` is given weights that a kernel can take.
    """
    if not any(isinstance(each, Taped) for each in operands):
        return results
    step = _Step(results, operands, lambda *weights: pull(*map(for_kernel, weights)))
    return [Taped(step, place) for place in range(len(results))]


def result_of(value: Any, operands: Sequence[Any], pull: Pull) -> Any:
    """The same for one result, whose weight may lie in memory in any order."""
    for each in operands:
        if isinstance(each, Taped):
            return Taped(_Step((value,), operands, pull), 0)
    return value


def pullback(function: Callable[..., Sequence[Any]], *arguments: Floats) -> tuple[list[Any], Pull]:
    """A function's results, and what gives the slopes of their sum for a weight on each."""
    source = _Step(arguments, (), lambda *_: ())
    results = function(*(Taped(source, place) for place in range(len(arguments))))

    @np.errstate(all="ignore")
    def pull(*weights: Any) -> list[Floats]:
        waiting, totals = [(source.latest_first, source)], {source: [None] * len(arguments)}
        operands: Sequence[Any] = results
        given: Sequence[Any] = weights
        while True:
            for operand, weight in zip(operands, given, strict=True):
                if weight is not None and isinstance(operand, Taped):
                    if (step := operand.step) not in totals:
                        totals[step] = [None] * len(step.results)
                        heapq.heappush(waiting, (step.latest_first, step))
                    _add(totals[step], operand, weight)
            _, step = heapq.heappop(waiting)
            found: list[Any] = totals.pop(step)
            for place, weight in enumerate(found):
                if weight is None:
                    found[place] = np.zeros(np.shape(step.results[place]))
            if step is source:
                return found
            operands, given = step.operands, step.pull(*found)

    return list(map(plain, results)), pull


def differenced(function: Callable[[Floats], Sequence[Floats]], values: Floats) -> Sequence[Floats]:
    """A small, smooth function that cannot be taped. Central differences give its slopes."""
    centre = plain(values)

    def pull(*weights: Floats) -> list[Floats]:
        def total(shift: Floats) -> float:
            return np.sum([*map(np.sum, map(np.multiply, weights, function(centre + shift)))])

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

    def pull(weight: Floats) -> list[Any]:
        return [
            summed_to(each.value, weight[..., k]) if isinstance(each, Taped) else None
            for k, each in enumerate(columns)
        ]

    return result_of(table, columns, pull)


def summed_to(operand: Any, weight: Floats) -> Floats:
    """The weight of an operand that was broadcast."""
    if (shape := operand.shape) == weight.shape:
        return weight
    extra = weight.ndim - len(shape)
    axes = (*range(extra), *(extra + k for k, size in enumerate(shape) if size == 1))
    return weight.sum(axes).reshape(shape)


def _add(totals: list[Any], operand: Taped, weight: Any) -> None:
    place = operand.place
    if isinstance(weight, Part):
        if totals[place] is None:
            totals[place] = np.zeros_like(operand.value, float)
        totals[place][weight.entries] += weight.weight
    elif totals[place] is None:
        totals[place] = np.array(weight, float)
    else:
        totals[place] += weight


def _known(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise NoDerivative(name)
    return FUNCTIONS[name]
