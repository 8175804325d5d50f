"""NumPy's functions that the tape differentiates by writing them in terms of others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from calibrate.compiler.tape import Taped


def _variance(array: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    total = np.square(array - array.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims)
    return total / (array.size / total.size - ddof)


def _covariance(
    rows: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Any:
    parts = [rows] if y is None else [rows, y]
    rows = np.vstack([each if rowvar else np.transpose(each) for each in parts])
    anomalies = rows - rows.mean(1, keepdims=True)
    if ddof is None:
        ddof = 0 if bias else 1
    return np.squeeze(anomalies @ anomalies.T / (rows.shape[1] - ddof))


def _correlation(rows: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = _covariance(rows, y, rowvar)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = np.sqrt(covariance.diagonal())
    return covariance / deviations / deviations[:, None]


def _clipped(
    array: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    for limit, bound in (
        (np.maximum, a_min),
        (np.maximum, min),
        (np.minimum, a_max),
        (np.minimum, max),
    ):
        if bound is not None:
            array = limit(array, bound)
    return array


def _dot(a: Any, b: Any) -> Any:
    """Unlike `@`, it multiplies each matrix of one stack by each of the other."""
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return np.matmul(a, b)
    rows = np.expand_dims(a, tuple(range(-np.ndim(b), -1)))
    return np.matmul(rows, b)[..., 0, :]


def _finite(array: Taped, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    replaced = np.nan_to_num(array.value, nan=nan, posinf=posinf, neginf=neginf)
    return np.where(np.isfinite(array), array, replaced)


def _nansum(array: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.where(np.isnan(array), 0, array).sum(axis, keepdims=keepdims)


def _nanmean(array: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = np.sum(~np.isnan(array), axis, keepdims=keepdims)
    return _nansum(array, axis, keepdims=keepdims) / count


def _norm(array: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sqrt(np.square(array).sum(axis, keepdims=keepdims))


COMPOSITIONS: dict[str, Callable[..., Any]] = {
    "append": lambda a, values, axis=None: np.concatenate([a, values], axis),
    "clip": _clipped,
    "corrcoef": _correlation,
    "cov": _covariance,
    "dot": _dot,
    "linalg.det": lambda a: (found := np.linalg.slogdet(a)).sign * np.exp(found.logabsdet),
    "linalg.norm": _norm,
    "linalg.trace": lambda a, *, offset=0: np.trace(a, offset, -2, -1),
    "nan_to_num": _finite,
    "nanmean": _nanmean,
    "nansum": _nansum,
    "outer": lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    "ravel": lambda a, order="C": np.reshape(a, -1, order=order),
    "sort": lambda a, axis=-1: np.take_along_axis(a, np.argsort(a, axis), axis),
    "std": lambda *arguments, **options: np.sqrt(_variance(*arguments, **options)),
    "trace": lambda *arguments, **options: np.diagonal(*arguments, **options).sum(-1),
    "var": _variance,
}
