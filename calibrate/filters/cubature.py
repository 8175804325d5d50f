"""The cubature Kalman filter (Arasaratnam, Haykin and Hurd 2010), which keeps the state Gaussian.

As in the `moments` scheme, the drift carries 2n points, and Simpson's rule adds the noise. The
same points give each measured column's mean and variance.
"""

from functools import partial

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import Dynamics
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.cubature_points import column_moments, gather, noise_rate, scatter, view
from calibrate.filters.cubature_slopes import cubature_slopes_kernel
from calibrate.filters.gaussian import begin_step, condition, copy, moments_of
from calibrate.filters.ode import flow_of
from calibrate.model import Equations

_ROWS_AT_ONCE = 256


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
        equations = self.dynamics.equations
        _cubature_kernel(equations)(task, equations.carried, np.empty((0, 0)))

    def pull(self, task: Pass, slopes: Pass, keep: Keep) -> None:
        """A few rows at a time are run again, and then backwards."""
        equations, ends = self.dynamics.equations, task.schedule.ends
        for first in reversed(range(*task.rows, _ROWS_AT_ONCE)):
            stop, state = (
                min(first + _ROWS_AT_ONCE, task.rows[1]),
                task.states[first - 1] if first else task.state,
            )
            part = task._replace(rows=(first, stop), state=state.copy(), states=np.empty((stop, 0)))
            stages = 3 * (ends[stop - 1] - ends[max(first - 1, 0)])
            trail = np.empty((stages + task.scored[first:stop].sum(), len(state)))
            _cubature_kernel(equations)(part, equations.carried, trail)
            cubature_slopes_kernel(equations)(part, slopes, equations.carried, trail)


@compiled
def _cubature_kernel(equations: Equations) -> Kernel:
    (n, count, width), columns = equations.drift.inputs, len(equations.columns)

    flow = traced(flow_of(equations), n, count, width, 1)
    rate_at, seen = (
        traced(partial(each, equations), n, count, width) for each in (noise_rate, view)
    )

    def kernel(task: Pass, carried: Floats, trail: Floats) -> None:
        """Unless it is empty, the `trail` takes the state before each stage and each value."""
        (mean, covariance), (ends, lengths, moments) = moments_of(task), task.schedule
        p, root, cross = load(task.parameters, count), np.empty((task.size, n)), np.empty(task.size)
        points, rates = np.empty((2 * n, n)), np.empty((2 * n, n * n))
        views, slot = np.empty((2 * n, 2 * columns)), 0
        for row in range(*task.rows):
            if row:
                begin_step(mean, covariance, carried)
            for substep in range(ends[max(row - 1, 0)], ends[row]):
                now, dt = load(moments[substep], width), lengths[substep]
                for stage in range(3):  # the first takes no time, and only finds the noise's rate
                    if trail.size:
                        copy(task.state, trail[slot])
                        slot += 1
                    if stage or substep == ends[row - 1]:
                        scatter(mean, covariance, root, points)
                        for k in range(2 * n):
                            x = evaluate(
                                flow, (load(points[k], n), p, now, (dt / 2 * (stage > 0),))
                            )
                            store(points[k], x)
                            store(rates[k], evaluate(rate_at, (x, p, now)))
                        gather(points, root, mean, covariance)
                    weight = (4 if stage == 1 else 1) * dt / (12 * n)
                    for k, i, j in np.ndindex(2 * n, n, n):
                        covariance[i, j] += weight * rates[k, i * n + j]
            now, fresh = load(task.now[row], width), False
            for turn in range(0 if len(task.predicted) else columns, 2 * columns):
                column, predicting = turn % columns, turn < columns
                if not (predicting or task.scored[row, column]):
                    continue
                if not fresh:
                    scatter(mean, covariance, root, points)
                    for k in range(2 * n):
                        store(views[k], evaluate(seen, (load(points[k], n), p, now)))
                expected, variance = column_moments(views, column, root, cross)
                fresh = predicting
                if predicting:
                    task.predicted[row, column, 0] = expected
                    task.predicted[row, column, 1] = variance
                else:
                    if trail.size:
                        copy(task.state, trail[slot])
                        slot += 1
                    error = task.values[row, column] - expected
                    task.log_densities[row] += condition(mean, covariance, cross, variance, error)
            copy(task.state, task.states[row])

    return kernel
