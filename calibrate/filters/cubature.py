"""The cubature Kalman filter (Arasaratnam, Haykin and Hurd 2010), which keeps the state Gaussian.

As in the `moments` scheme, the drift carries 2n points, and Simpson's rule adds the noise. The
same points give each measured column's mean and variance.
"""

import math

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import Dynamics
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.gaussian import begin_step, condition, copy, moments_of
from calibrate.filters.ode import flow_program
from calibrate.model import Equations

_ROUNDING = 1e-13


class Cubature(Filter):
    title = "cubature Kalman filter"

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        return True

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        """Only for a likelihood, since there the particle filter confirms it."""
        equations = dynamics.equations
        normal = all(each.distribution == "Normal" for each in equations.measured)
        return likelihood and normal and equations.additive and not equations.positive

    def run(self, task: Pass, keep: Keep) -> None:
        _cubature_kernel(self.dynamics.equations)(task, self.dynamics.equations.carried)


@compiled
def _cubature_kernel(equations: Equations) -> Kernel:
    (n, count, width), columns = equations.drift.inputs, len(equations.columns)

    def noise_rate(x: Symbols, p: Symbols, now: Symbols) -> Symbols:
        noise = equations.noise_matrix(x, p, now)
        return (noise @ noise.T).ravel()

    def column_moments(x: Symbols, p: Symbols, now: Symbols) -> list[Value]:
        exact = [(value, 0.0) for value in x[: len(equations.observed)]]
        noisy = [each.given(equations.clipped(x), p, now).moments() for each in equations.measured]
        return [value for pair in exact + noisy for value in pair]

    flow = flow_program(equations)
    rate_at, view = (traced(each, n, count, width) for each in (noise_rate, column_moments))

    def kernel(task: Pass, carried: Floats) -> None:
        (mean, covariance), (ends, lengths, moments) = moments_of(task), task.schedule
        p, root, cross = load(task.parameters, count), np.empty((task.size, n)), np.empty(task.size)
        points, rates = np.empty((2 * n, n)), np.empty((2 * n, n * n))
        views = np.empty((2 * n, 2 * columns))
        for row in range(*task.rows):
            if row:
                begin_step(mean, covariance, carried)
            for substep in range(ends[max(row - 1, 0)], ends[row]):
                now, dt = load(moments[substep], width), lengths[substep]
                for stage in range(3):  # the first takes no time, and only finds the noise's rate
                    if stage or substep == ends[row - 1]:
                        _scatter(mean, covariance, root, points)
                        for k in range(2 * n):
                            x = evaluate(
                                flow, (load(points[k], n), p, now, (dt / 2 * (stage > 0),))
                            )
                            store(points[k], x)
                            store(rates[k], evaluate(rate_at, (x, p, now)))
                        _gather(points, root, mean, covariance)
                    weight = (4 if stage == 1 else 1) * dt / (12 * n)
                    for k, i, j in np.ndindex(2 * n, n, n):
                        covariance[i, j] += weight * rates[k, i * n + j]
            now, fresh = load(task.now[row], width), False
            for turn in range(0 if len(task.predicted) else columns, 2 * columns):
                column, predicting = turn % columns, turn < columns
                if not (predicting or task.scored[row, column]):
                    continue
                if not fresh:
                    _scatter(mean, covariance, root, points)
                    for k in range(2 * n):
                        store(views[k], evaluate(view, (load(points[k], n), p, now)))
                expected, variance = _column(views, column, root, cross)
                fresh = predicting
                if predicting:
                    task.predicted[row, column, 0] = expected
                    task.predicted[row, column, 1] = variance
                else:
                    error = task.values[row, column] - expected
                    task.log_densities[row] += condition(mean, covariance, cross, variance, error)
            copy(task.state, task.states[row])

    return kernel


@njit(error_model="numpy")
def _scatter(mean: Floats, covariance: Floats, root: Floats, points: Floats) -> None:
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
def _gather(points: Floats, root: Floats, mean: Floats, covariance: Floats) -> None:
    """The moments of points that have moved, also with the variables that have stayed."""
    n = root.shape[1]
    for i in range(n):
        mean[i] = 0.0
        for k in range(2 * n):
            mean[i] += points[k, i] / (2 * n)
    for i, j in np.ndindex(len(mean), n):
        total = 0.0
        for k in range(2 * n):
            anomaly = points[k, i] - mean[i] if i < n else _spoke(root, i, k)
            total += anomaly * (points[k, j] - mean[j])
        covariance[i, j] = covariance[j, i] = total / (2 * n)


@njit
def _column(views: Floats, column: int, root: Floats, cross: Floats) -> tuple[float, float]:
    """A column's mean and variance. Its covariance with the state goes to `cross`."""
    count, expected, variance = len(views), 0.0, 0.0
    for k in range(count):
        expected += views[k, 2 * column] / count
    for k in range(count):
        variance += ((views[k, 2 * column] - expected) ** 2 + views[k, 2 * column + 1]) / count
    for i in range(len(cross)):
        cross[i] = 0.0
        for k in range(count):
            cross[i] += _spoke(root, i, k) * (views[k, 2 * column] - expected) / count
    return expected, variance


@njit(forceinline=True)
def _spoke(root: Floats, variable: int, point: int) -> float:
    n = root.shape[1]
    return math.sqrt(n) * (root[variable, point] if point < n else -root[variable, point - n])
