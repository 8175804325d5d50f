"""What NumPy's functions do to taped arrays.

Each rule is given the function and its arguments. It takes only the arguments for which it is
exact, so that any other form of the call is refused.
"""

import math
import string
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler.derivative import RULES
from calibrate.compiler.tape import (
    FUNCTIONS,
    NoDerivative,
    Part,
    Taped,
    plain,
    result_of,
    summed_to,
)
from calibrate.compiler.tape_compositions import COMPOSITIONS

_ELEMENTWISE: dict[str, Sequence[Any]] = RULES | {
    "positive": (lambda w, *_: w,),
    "square": (lambda w, y, a: 2 * w * a,),
    "maximum": (lambda w, y, a, b: w * (a >= b), lambda w, y, a, b: w * (a < b)),
    "minimum": (lambda w, y, a, b: w * (a <= b), lambda w, y, a, b: w * (a > b)),
    # Like a square root, these have a derivative of zero at zero.
    "hypot": (lambda w, y, a, b: w * _ratio(a, y), lambda w, y, a, b: w * _ratio(b, y)),
    "power": (
        lambda w, y, a, b: w * np.where((a == 0) & (b < 1), 0, b * a ** (b - 1.0)),
        RULES["power"][1],
    ),
    "logaddexp": (lambda w, y, a, b: w * np.exp(a - y), lambda w, y, a, b: w * np.exp(b - y)),
    "erf": (lambda w, y, a: w * np.exp(-a * a) * (2 / math.sqrt(math.pi)),),
    "ndtr": (lambda w, y, a: w * np.exp(-a * a / 2) / math.sqrt(2 * math.pi),),
}


def _ratio(numerator: Any, denominator: Any) -> Any:
    return numerator / np.where(denominator, denominator, 1)


def _rule(*names: str) -> Callable[[Callable[..., Any]], Any]:
    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(names, rule))
        return rule

    return register


def _one(result: Any, operands: Sequence[Any], *pulls: Callable[[Floats], Any] | None) -> Any:
    """A result with a pull for each operand, which is called only if that operand is taped."""

    def pull(adjoint: Floats) -> list[Any]:
        pairs = zip(operands, pulls, strict=True)
        return [p(adjoint) if p and isinstance(each, Taped) else None for each, p in pairs]

    return result_of(result, operands, pull)


@_rule("shape", "ndim", "size", "result_type", "zeros_like", "ones_like", "sign")
@_rule("isfinite", "isnan", "isinf", "greater", "greater_equal", "not_equal", "all", "any")
@_rule("less", "less_equal", "equal", "argsort", "argmax", "argmin", "count_nonzero", "floor")
def _constant(function: Any, *arguments: Any, **options: Any) -> Any:
    if "out" in options:
        raise NoDerivative("writing into an array")
    return function(*map(plain, arguments), **{key: plain(each) for key, each in options.items()})


@_rule("full_like")
def _filling(function: Any, array: Taped, fill_value: Any, *arguments: Any, **options: Any) -> Any:
    if not isinstance(fill_value, Taped):
        return function(array.value, fill_value, *arguments, **options)
    zeros = np.zeros_like(array.value, *arguments, **options)
    return (zeros + fill_value).astype(zeros.dtype)


@_rule(*(name for name, rules in _ELEMENTWISE.items() if any(rules) and hasattr(np, name)))
@_rule("special.erf", "special.ndtr", "special.expm1", "special.log1p", "special.cbrt")
def _elementwise(function: Any, *operands: Any, **layout: Any) -> Any:
    values = list(map(plain, operands))
    result = function(*values, **layout)

    def pull(adjoint: Floats) -> list[Any]:
        shares: list[Any] = [None] * len(operands)
        for k, rule in enumerate(_ELEMENTWISE[function.__name__]):
            if rule and isinstance(operands[k], Taped):
                share = np.asarray(rule(adjoint, result, *values))
                if share is not adjoint and math.isnan(share.sum()):  # from an unused entry
                    share = np.where(adjoint, share, 0)
                shares[k] = summed_to(values[k], share)
        return shares

    return result_of(result, operands, pull)


@_rule("where")
def _choosing(function: Any, condition: Any, chosen: Any, other: Any, /) -> Any:
    return _elementwise(function, plain(condition), chosen, other)


def _moved(move: Callable[..., Any], *operands: Any) -> Any:
    """For work that only moves entries about. Done to their numbers, it shows where each went."""
    values = [np.asarray(plain(each)) for each in operands]

    def pull(adjoint: Floats) -> list[Any]:
        ends = np.cumsum([1, *(each.size for each in values)])  # 0 is left for padding
        numbers = (
            np.arange(e.size).reshape(e.shape) + n for e, n in zip(values, ends, strict=False)
        )
        totals = np.split(np.bincount(np.ravel(move(*numbers)), adjoint.ravel(), ends[-1]), ends)
        return [total.reshape(each.shape) for total, each in zip(totals[1:], values, strict=False)]

    return result_of(move(*values), operands, pull)


@_rule("broadcast_to", "tile", "repeat", "roll", "flip", "take_along_axis", "transpose")
@_rule("diag", "diagonal", "linalg.diagonal", "tril", "triu", "moveaxis")
def _moving(function: Any, array: Taped, *arguments: Any, **options: Any) -> Any:
    return _moved(lambda each: function(each, *arguments, **options), array)


@_rule("take")
def _taking(function: Any, array: Any, indices: Any, axis: Any = None) -> Any:
    return _moving(function, array, np.asarray(indices), axis)


@_rule("pad")
def _padding_with_zeros(function: Any, array: Taped, pad_width: Any) -> Any:
    return _moving(function, array, pad_width)


@_rule("hstack", "vstack", "column_stack")
def _joining(function: Any, arrays: Any) -> Any:
    return _moved(lambda *each: function(each), *arrays)


@_rule("stack")
def _stacking(function: Any, arrays: Any, axis: int = 0) -> Any:
    return _moved(lambda *each: function(each, axis), *arrays)


@_rule("concatenate")
def _concatenating(function: Any, arrays: Any, axis: Any = 0) -> Any:
    if axis is None:
        return function([np.ravel(each) for each in arrays])
    values = list(map(plain, arrays))
    result = function(values, axis)
    ends = np.cumsum([np.shape(each)[axis] for each in values])
    return result_of(result, list(arrays), lambda adjoint: np.split(adjoint, ends[:-1], axis))


@_rule("getitem")
def _indexing(array: Taped, index: Any) -> Any:
    if any(map(_may_repeat, index if isinstance(index, tuple) else (index,))):
        return _moved(lambda each: each[index], array)
    return result_of(array.value[index], [array], lambda adjoint: [Part(index, adjoint)])


def _may_repeat(index: Any) -> bool:
    """Whether the index of one axis may pick an entry twice."""
    if index is None or index is ... or isinstance(index, (slice, int, np.integer)):
        return False
    if (index := np.asarray(index)).dtype == bool:
        return False
    return index.ndim != 1 or bool((index[:1] < 0).any() or (index[1:] <= index[:-1]).any())


@_rule("reshape")
def _reshaping(function: Any, array: Taped, shape: Any, order: Any = "C") -> Any:
    if order not in ("C", "F"):  # The others depend on how the array lies in memory.
        raise NoDerivative(f"order {order!r}")
    result = function(array.value, shape, order=order)
    return result_of(result, [array], lambda w: [w.reshape(array.shape, order=order)])


@_rule("squeeze", "expand_dims", "copy", "atleast_1d", "atleast_2d")
def _keeping_order(function: Any, array: Any, *arguments: Any, **options: Any) -> Any:
    if arguments and function in (np.atleast_1d, np.atleast_2d):
        return tuple(map(function, (array, *arguments)))
    result = function(array.value, *arguments, **options)
    return result_of(result, [array], lambda w: [w.reshape(array.shape)])


@_rule("swapaxes")
def _swapping(function: Any, array: Taped, axis1: int, axis2: int) -> Any:
    axes = axis1, axis2
    return result_of(array.value.swapaxes(*axes), [array], lambda w: [w.swapaxes(*axes)])


@_rule("sum", "mean", "max", "min")
def _reducing(function: Any, array: Taped, axis: Any = None, *, keepdims: bool = False) -> Any:
    kept = np.asarray(function(array.value, axis, keepdims=True))

    def pull(adjoint: Floats) -> Floats:
        if function in (np.max, np.min):
            shares = _ratio(ties := array.value == kept, ties.sum(axis, keepdims=True))
        else:
            shares = 1 if function is np.sum else kept.size / array.size
        return np.broadcast_to(adjoint.reshape(kept.shape) * shares, array.shape)

    return _one(kept if keepdims else kept.squeeze(axis)[()], [array], pull)


@_rule("matmul")
def _product(function: Any, a: Any, b: Any) -> Any:
    x, y = plain(a), plain(b)
    if y.ndim == 1:
        return np.sum(a * b, -1)
    if x.ndim == 1:
        return (a[None] @ b)[..., 0, :]
    return _one(x @ y, [a, b], lambda w: summed_to(x, w @ y.mT), lambda w: summed_to(y, x.mT @ w))


@_rule("einsum")
def _einsum(function: Any, formula: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(formula, str):
        raise NoDerivative("einsum with lists of axes")
    values = [np.asarray(plain(each)) for each in operands]
    result = function(formula, *values, optimize=optimize)

    def pull(k: int, adjoint: Floats) -> Floats:
        *letters, wanted = _subscripts(formula, *(each.ndim for each in values))
        subscripts = letters.pop(k)
        distinct = "".join(dict.fromkeys(subscripts))
        given = ",".join([wanted, *letters])
        shared = "".join(letter for letter in distinct if letter in given)
        share = np.einsum(f"{given}->{shared}", adjoint, *values[:k], *values[k + 1 :])
        if share.shape == values[k].shape:
            return share
        share = np.expand_dims(share, [n for n, each in enumerate(distinct) if each not in given])
        entries = total = np.zeros(values[k].shape)
        if distinct != subscripts:
            entries = np.einsum(f"{subscripts}->{distinct}", total)  # a view of its diagonal
        broadcast = tuple(n for n in range(entries.ndim) if entries.shape[n] == 1)
        entries[...] = share.sum(broadcast, keepdims=True)
        return total

    return _one(result, operands, *(partial(pull, k) for k in range(len(operands))))


@cache
def _subscripts(formula: str, *dimensions: int) -> tuple[str, ...]:
    """The letters of each of einsum's operands and of its result, with none left implicit."""
    given, arrow, wanted = formula.replace(" ", "").partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(e for e in given if e.isalpha() and given.count(e) == 1))
    spare = "".join(each for each in string.ascii_letters if each not in formula)
    parts = given.split(",")
    dotted = [n - len(part.replace("...", "")) for part, n in zip(parts, dimensions, strict=True)]
    most = max(dotted)
    parts = [
        part.replace("...", spare[most - n : most]) for part, n in zip(parts, dotted, strict=True)
    ]
    return *parts, wanted.replace("...", spare[:most])


@_rule("linalg.solve")
def _solution(function: Any, a: Any, b: Any) -> Any:
    if np.ndim(b) == 1:
        return function(a, np.expand_dims(b, 1))[..., 0]
    matrix, right = np.asarray(plain(a)), np.asarray(plain(b))
    result = function(matrix, right)

    def pull(adjoint: Floats) -> list[Floats]:
        by_right = function(matrix.mT, adjoint)
        return [summed_to(matrix, -by_right @ result.mT), summed_to(right, by_right)]

    return result_of(result, [a, b], pull)


@_rule("linalg.inv")
def _inverse(function: Any, matrix: Taped) -> Any:
    result = function(matrix.value)
    return _one(result, [matrix], lambda adjoint: -result.mT @ adjoint @ result.mT)


@_rule("linalg.slogdet")
def _log_determinant(function: Any, matrix: Taped) -> Any:
    found = function(matrix.value)

    def pull(adjoint: Floats) -> Floats:
        return adjoint[..., None, None] * np.linalg.inv(matrix.value).mT

    return found._replace(logabsdet=_one(found.logabsdet, [matrix], pull))


def _composed(composition: Callable[..., Any], function: Any, *given: Any, **options: Any) -> Any:
    return composition(*given, **options)


FUNCTIONS.update({name: partial(_composed, each) for name, each in COMPOSITIONS.items()})
