"""The 2n points that stand for a Gaussian state, and what the model makes of each."""

import math

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, symbols
from calibrate.model import Equations

_ROUNDING = 1e-13


def noise_rate(equations: Equations, x: Symbols, p: Symbols, now: Symbols) -> Symbols:
    noise = equations.noise_matrix(x, p, now)
    return (noise @ noise.T).ravel()


def view(equations: Equations, x: Symbols, p: Symbols, now: Symbols) -> Symbols:
    """The mean and then the variance of each column in turn."""
    exact = [(value, 0.0) for value in x[: len(equations.observed)]]
    noisy = [each.given(equations.clipped(x), p, now).moments() for each in equations.measured]
    return symbols(value for pair in exact + noisy for value in pair)


@njit(error_model="numpy")
def scatter(mean: Floats, covariance: Floats, root: Floats, points: Floats) -> None:
    """The first columns of the covariance's Cholesky factor, and two points along each."""
    n = root.shape[1]
    for k in range(n):
        for i in range(len(mean)):
            root[i, k] = covariance[i, k]
            for j in range(k):
                root[i, k] -= root[i, j] * root[k, j]
        scale = (
            0.0 if root[k, k] <= _ROUNDING * abs(covariance[k, k]) else 1 / math.sqrt(root[k, k])
        )
        for i in range(len(mean)):
            root[i, k] *= scale if i >= k else 0.0
        for i in range(n):
            points[k, i] = mean[i] + math.sqrt(n) * root[i, k]
            points[n + k, i] = mean[i] - math.sqrt(n) * root[i, k]


@njit
def gather(points: Floats, root: Floats, mean: Floats, covariance: Floats) -> None:
    """The moments of points that have moved, also with the variables that have stayed."""
    n = root.shape[1]
    for i in range(n):
        mean[i] = 0.0
        for k in range(2 * n):
            mean[i] += points[k, i] / (2 * n)
    for i, j in np.ndindex(len(mean), n):
        total = 0.0
        for k in range(2 * n):
            anomaly = points[k, i] - mean[i] if i < n else spoke(root, i, k)
            total += anomaly * (points[k, j] - mean[j])
        covariance[i, j] = covariance[j, i] = total / (2 * n)


@njit
def column_moments(views: Floats, column: int, root: Floats, cross: Floats) -> tuple[float, float]:
    """A column's mean and variance. Its covariance with the state goes to `cross`."""
    count, expected, variance = len(views), 0.0, 0.0
    for k in range(count):
        expected += views[k, 2 * column] / count
    for k in range(count):
        variance += ((views[k, 2 * column] - expected) ** 2 + views[k, 2 * column + 1]) / count
    for i in range(len(cross)):
        cross[i] = 0.0
        for k in range(count):
            cross[i] += spoke(root, i, k) * (views[k, 2 * column] - expected) / count
    return expected, variance


@njit(forceinline=True)
def spoke(root: Floats, variable: int, point: int) -> float:
    n = root.shape[1]
    return math.sqrt(n) * (root[variable, point] if point < n else -root[variable, point - n])
