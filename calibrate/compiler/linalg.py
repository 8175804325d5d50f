"""Small linear algebra with no branches, which can therefore be recorded."""

import math
from collections.abc import Callable

import numpy as np

from calibrate.compiler.expression import Symbols, Value, apply

_ROUNDING = 1e-13


def square(entries: Symbols) -> Symbols:
    """A symmetric matrix from all its entries, of which the lower triangle is trusted."""
    size = math.isqrt(entries.size)
    matrix = entries.reshape(size, size)
    return np.where(np.tri(size, dtype=bool), matrix, matrix.T)


def triangle(matrix: Symbols) -> Symbols:
    """The lower triangle of a symmetric matrix, row by row."""
    return matrix[np.tril_indices(len(matrix))]


def from_triangle(entries: Symbols) -> Symbols:
    """The symmetric matrix of which `triangle` gave the entries."""
    column, row = np.sort(np.indices([math.isqrt(2 * len(entries))] * 2), axis=0)
    return entries[row * (row + 1) // 2 + column]


def cholesky(covariance: Symbols) -> Symbols:
    """Lower triangular L with L L' = covariance. A direction with no variance gets zeros."""
    factor = np.full(covariance.shape, 0.0, dtype=object)
    for k in range(len(covariance)):
        rest = covariance[k:, k] - factor[k:, :k] @ factor[k, :k]
        factor[k:, k] = rest * _unless_flat(rest[0], covariance[k, k], apply("sqrt", rest[0]))
    return factor


def pseudo_inverse(covariance: Symbols) -> Symbols:
    """The inverse of a covariance, ignoring directions with no variance."""
    matrix = covariance.copy()
    for k in range(len(matrix)):
        _exchange(matrix, k, _unless_flat(matrix[k, k], covariance[k, k], matrix[k, k]))
    return matrix


def inverse(near_identity: Symbols) -> Symbols:
    """Gauss-Jordan elimination, with no need to choose pivots."""
    matrix = near_identity.copy()
    for k in range(len(matrix)):
        _exchange(matrix, k, apply("divide", 1.0, matrix[k, k]))
    return matrix


def solver(near_diagonal: Symbols) -> Callable[[Symbols], Symbols]:
    """What solves equations with this matrix, by LU factors that keep its zeros where they can."""
    factors, reciprocals = near_diagonal.copy(), []
    for k in range(len(factors)):
        reciprocals.append(apply("divide", 1.0, factors[k, k]))
        factors[k + 1 :, k] *= reciprocals[k]
        factors[k + 1 :, k + 1 :] -= np.outer(factors[k + 1 :, k], factors[k, k + 1 :])

    def solve(right: Symbols) -> Symbols:
        x = right.astype(object)
        for k in range(len(x)):
            x[k] -= factors[k, :k] @ x[:k]
        for k in reversed(range(len(x))):
            x[k] = (x[k] - factors[k, k + 1 :] @ x[k + 1 :]) * reciprocals[k]
        return x

    return solve


def _exchange(matrix: Symbols, k: int, reciprocal: Value) -> None:
    row, column = matrix[k] * reciprocal, matrix[:, k].copy()
    matrix -= np.outer(column, row)
    matrix[k], matrix[:, k] = row, -column * reciprocal
    matrix[k, k] = reciprocal


def _unless_flat(pivot: Value, variance: Value, divisor: Value) -> Value:
    flat = apply("less_equal", pivot, _ROUNDING * variance)
    return apply("where", flat, 0.0, apply("divide", 1.0, divisor))
