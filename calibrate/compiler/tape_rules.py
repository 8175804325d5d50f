"""What NumPy's functions do to taped arrays. Each rule is given the function and its arguments."""

import math
from collections.abc import Callable, Sequence
from functools import partial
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

_ELEMENTWISE: dict[str, Sequence[Any]] = RULES | {
    "positive": (lambda w, *_: w,),
    "square": (lambda w, y, a: 2 * w * a,),
    "maximum": (lambda w, y, a, b: w * (a >= b), lambda w, y, a, b: w * (a < b)),
    "minimum": (lambda w, y, a, b: w * (a <= b), lambda w, y, a, b: w * (a > b)),
    "hypot": (lambda w, y, a, b: w * a / y, lambda w, y, a, b: w * b / y),
    "logaddexp": (lambda w, y, a, b: w * np.exp(a - y), lambda w, y, a, b: w * np.exp(b - y)),
    "erf": (lambda w, y, a: w * np.exp(-a * a) * (2 / math.sqrt(math.pi)),),
    "ndtr": (lambda w, y, a: w * np.exp(-a * a / 2) / math.sqrt(2 * math.pi),),
    "nan_to_num": (lambda w, y, a: w * np.isfinite(a),),
}


def _rule(*names: str) -> Callable[[Callable[..., Any]], Any]:
    return lambda rule: FUNCTIONS.update(dict.fromkeys(names, rule)) or rule


def _one(result: Any, operands: Sequence[Any], *pulls: Callable[[Floats], Any] | None) -> Any:
    """A result with a pull for each operand, which is called only if that operand is taped."""

    def pull(weight: Floats) -> list[Any]:
        pairs = zip(operands, pulls, strict=True)
        return [p(weight) if p and isinstance(each, Taped) else None for each, p in pairs]

    return result_of(result, operands, pull)


@_rule("shape", "ndim", "size", "result_type", "zeros_like", "ones_like", "full_like", "sign")
@_rule("isfinite", "isnan", "isinf", "greater", "greater_equal", "not_equal", "all", "any")
@_rule("less", "less_equal", "equal", "argsort", "argmax", "argmin", "count_nonzero", "floor")
def _constant(function: Any, *arguments: Any, **options: Any) -> Any:
    return function(*map(plain, arguments), **options)


@_rule(*(name for name, rules in _ELEMENTWISE.items() if any(rules)))
def _elementwise(function: Any, *operands: Any, **options: Any) -> Any:
    values = list(map(plain, operands))
    result = function(*values, **options)

    def pull(weight: Floats) -> list[Any]:
        shares: list[Any] = [None] * len(operands)
        for k, rule in enumerate(_ELEMENTWISE[function.__name__]):
            if rule and isinstance(operands[k], Taped):
                share = np.asarray(rule(weight, result, *values))
                if share is not weight and math.isnan(share.sum()):  # from an unused entry
                    share = np.where(weight, share, 0)
                shares[k] = summed_to(values[k], share)
        return shares

    return result_of(result, operands, pull)


def _moved(move: Callable[..., Any], *operands: Any) -> Any:
    """For work that only moves entries about. Done to their numbers, it shows where each went."""
    values = [np.asarray(plain(each)) for each in operands]

    def pull(weight: Floats) -> list[Any]:
        ends = np.cumsum([1, *(each.size for each in values)])  # 0 is left for padding
        numbers = (
            np.arange(e.size).reshape(e.shape) + n for e, n in zip(values, ends, strict=False)
        )
        totals = np.split(np.bincount(np.ravel(move(*numbers)), weight.ravel(), ends[-1]), ends)
        return [total.reshape(each.shape) for total, each in zip(totals[1:], values, strict=False)]

    return result_of(move(*values), operands, pull)


@_rule("broadcast_to", "tile", "repeat", "roll", "flip", "take", "take_along_axis", "transpose")
@_rule("diag", "diagonal", "tril", "triu", "moveaxis", "pad")
def _moving(function: Any, array: Any, *arguments: Any, **options: Any) -> Any:
    if function is np.pad and (options or arguments[1:]):
        raise NoDerivative("padding with anything but zeros")
    return _moved(lambda each: function(each, *arguments, **options), array)


@_rule("stack", "hstack", "vstack", "column_stack")
def _joining(function: Any, arrays: Any, *arguments: Any, **options: Any) -> Any:
    return _moved(lambda *each: function(each, *arguments, **options), *arrays)


@_rule("concatenate")
def _concatenating(function: Any, arrays: Any, axis: Any = 0, **options: Any) -> Any:
    if axis is None or options:
        return _joining(function, arrays, axis, **options)
    values = list(map(plain, arrays))
    result = function(values, axis)
    ends = np.cumsum([np.shape(each)[axis] for each in values])
    return result_of(result, list(arrays), lambda weight: np.split(weight, ends[:-1], axis))


@_rule("getitem")
def _indexing(array: Taped, index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(each, list | np.ndarray) and _may_repeat(each) for each in parts):
        return _moved(lambda each: each[index], array)
    return result_of(array.value[index], [array], lambda weight: [Part(index, weight)])


def _may_repeat(index: Any) -> bool:
    if (index := np.asarray(index)).dtype == bool:
        return False
    return index.ndim != 1 or bool((index[:1] < 0).any() or (index[1:] <= index[:-1]).any())


@_rule("reshape", "ravel", "squeeze", "expand_dims", "copy", "atleast_1d", "atleast_2d")
def _reshaping(function: Any, array: Taped, *arguments: Any) -> Any:
    return _one(function(array.value, *arguments), [array], lambda w: w.reshape(array.shape))


@_rule("swapaxes")
def _swapping(function: Any, array: Taped, *axes: int) -> Any:
    return result_of(array.value.swapaxes(*axes), [array], lambda w: [w.swapaxes(*axes)])


@_rule("sum", "mean", "max", "min")
def _reducing(function: Any, array: Taped, axis: Any = None, *, keepdims: bool = False) -> Any:
    kept = np.asarray(function(array.value, axis, keepdims=True))

    def pull(weight: Floats) -> Floats:
        if function in (np.max, np.min):
            shares = (ties := array.value == kept) / ties.sum(axis, keepdims=True)
        else:
            shares = 1 if function is np.sum else kept.size / array.size
        return np.broadcast_to(weight.reshape(kept.shape) * shares, array.shape)

    return _one(kept if keepdims else kept.squeeze(axis)[()], [array], pull)


@_rule("matmul")
def _product(function: Any, a: Any, b: Any) -> Any:
    x, y = np.asarray(plain(a)), np.asarray(plain(b))
    if y.ndim == 1:
        return np.sum(a * b, -1)
    if x.ndim == 1:
        return (a[None] @ b)[..., 0, :]
    return _one(x @ y, [a, b], lambda w: summed_to(x, w @ y.mT), lambda w: summed_to(y, x.mT @ w))


@_rule("einsum")
def _einsum(function: Any, formula: str, *operands: Any) -> Any:
    given, _, wanted = formula.partition("->")
    values, labels = list(map(plain, operands)), given.split(",")

    def pull(k: int, weight: Floats) -> Floats:
        formula = ",".join([wanted, *labels[:k], *labels[k + 1 :]]) + "->"
        formula += "..." * ("..." in wanted and "..." not in labels[k]) + labels[k]
        return summed_to(values[k], np.einsum(formula, weight, *values[:k], *values[k + 1 :]))

    pulls = (partial(pull, k) for k in range(len(operands)))
    return _one(function(formula, *values), operands, *pulls)


@_rule("inv")
def _inverse(function: Any, matrix: Taped) -> Any:
    result = function(matrix.value)
    return _one(result, [matrix], lambda weight: -result.mT @ weight @ result.mT)


@_rule("slogdet")
def _log_determinant(function: Any, matrix: Taped) -> Any:
    found = function(matrix.value)

    def pull(weight: Floats) -> Floats:
        return weight[..., None, None] * np.linalg.inv(matrix.value).mT

    return found._replace(logabsdet=_one(found.logabsdet, [matrix], pull))


def _variance(array: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    total = np.square(array - array.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims)
    return total / (array.size / total.size - ddof)


def _covariance(rows: Any, more: Any = None, *, rowvar: bool = True) -> Any:
    parts = [rows] if more is None else [rows, more]
    rows = np.vstack([each if rowvar else each.T for each in parts])
    anomalies = rows - rows.mean(1, keepdims=True)
    return np.squeeze(anomalies @ anomalies.T / (rows.shape[1] - 1))


def _correlation(*arguments: Any, **options: Any) -> Any:
    deviations = np.sqrt((covariance := _covariance(*arguments, **options)).diagonal())
    return covariance / deviations / deviations[:, None]


def _clipped(array: Any, low: Any = None, high: Any = None) -> Any:
    array = array if low is None else np.maximum(array, low)
    return array if high is None else np.minimum(array, high)


_IN_TERMS_OF_OTHERS: dict[str, Callable[..., Any]] = {
    "append": lambda a, b: np.concatenate([np.ravel(a), np.ravel(b)]),
    "clip": _clipped,
    "corrcoef": _correlation,
    "cov": _covariance,
    "det": lambda a: (found := np.linalg.slogdet(a)).sign * np.exp(found.logabsdet),
    "dot": np.matmul,
    "nanmean": lambda a, axis=None: np.nansum(a, axis) / np.sum(~np.isnan(a), axis),
    "nansum": lambda a, axis=None: np.where(np.isnan(a), 0, a).sum(axis),
    "norm": lambda a, *, axis=None: np.sqrt(np.square(a).sum(axis)),
    "outer": lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    "solve": lambda a, b: np.linalg.inv(a) @ b,
    "sort": lambda a, axis=-1: np.take_along_axis(a, np.argsort(a, axis), axis),
    "std": lambda *arguments, **options: np.sqrt(_variance(*arguments, **options)),
    "trace": lambda *arguments, **options: np.diagonal(*arguments, **options).sum(-1),
    "var": _variance,
}
for name, other in _IN_TERMS_OF_OTHERS.items():
    FUNCTIONS[name] = partial(lambda rule, _, *given, **options: rule(*given, **options), other)
