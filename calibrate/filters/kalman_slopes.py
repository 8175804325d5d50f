"""The Kalman filter run backwards along its trail, for the slopes of a pass.

A name that begins with `by_` holds the slopes along the thing that it names.
"""

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler.native import Kernel, compiled
from calibrate.filters.base import Pass
from calibrate.filters.gaussian import add_weights, begin_step, condition_back, copy, moments_of
from calibrate.filters.kalman_coasting import coast_back
from calibrate.filters.kalman_kernel import transform
from calibrate.filters.kalman_parts import Linear, Trail


@compiled
def kalman_slopes_kernel() -> Kernel:
    def kernel(task: Pass, model: Linear, trail: Trail, slopes: Pass, by_model: Linear) -> None:
        (mean, covariance), (by_mean, by_covariance), n = (
            moments_of(task),
            moments_of(slopes),
            task.size,
        )
        diffuse, by_diffuse, diffusing = np.empty((n, n)), np.zeros((n, n)), False
        by_cross, by_boundless, nothing, spare = (
            np.empty(n),
            np.empty(n),
            np.zeros(n),
            np.empty((n, n)),
        )
        by_shared = np.zeros((task.values.shape[1], 1 + n))  # variance and cross, while coasting
        for row in range(len(task.values) - 1, -1, -1):
            if trail.likes[row]:
                if row + 1 == len(task.values) or not trail.likes[row + 1]:
                    coast_back(task, model, trail, row, slopes, by_model, by_shared)
                continue
            add_weights(slopes.state, slopes.states[row], slopes.size)
            slot, at = task.schedule.ends[row] + row, min(row, len(model.views) - 1)
            copy(trail.states[slot], task.state)
            for column in range(task.values.shape[1]):
                diffusing |= trail.updates[row, column, 2] > 0
            if diffusing:
                copy(trail.diffuse[slot], diffuse.ravel())
            for column in range(task.values.shape[1] - 1, -1, -1):
                update = trail.updates[row, column]
                view, by_view = model.views[at, column], by_model.views[at, column]
                variance, error, infinite = update[0], update[1], update[2]
                cross, boundless = update[3 : 3 + n], update[3 + n :]
                if infinite:
                    # The mean and the infinite part took an ordinary update, and the rest followed.
                    by_infinite, by_error = condition_back(
                        by_mean, by_diffuse, boundless, infinite, error, 0.0, by_boundless
                    )
                    _undo(mean, diffuse, boundless, infinite, error)
                    by_variance = 0.0
                    for i in range(n):
                        gain, by_gain, by_cross[i] = boundless[i] / infinite, 0.0, 0.0
                        for j in range(n):
                            other = boundless[j] / infinite
                            covariance[i, j] -= (
                                gain * (other * variance - cross[j]) - cross[i] * other
                            )
                            by_gain += 2 * by_covariance[i, j] * (other * variance - cross[j])
                            by_cross[i] -= 2 * by_covariance[i, j] * other
                        by_variance -= gain * by_cross[i] / 2
                        by_boundless[i] += by_gain / infinite
                        by_infinite -= by_gain * gain / infinite
                    _view_back(
                        view, by_view, diffuse, by_diffuse, boundless, by_boundless, by_infinite
                    )
                elif variance > 0:
                    by_variance, by_error = condition_back(
                        by_mean,
                        by_covariance,
                        cross,
                        variance,
                        error,
                        slopes.log_densities[row],
                        by_cross,
                    )
                    _undo(mean, covariance, cross, variance, error)
                    by_variance += by_shared[column, 0]
                    for i in range(n):
                        by_cross[i] += by_shared[column, 1 + i]
                    by_shared[column] = 0
                else:
                    continue
                _view_back(view, by_view, covariance, by_covariance, cross, by_cross, by_variance)
                by_view[0], by_view[-1] = by_view[0] - by_error, by_view[-1] + by_variance
                for i in range(n):
                    by_view[1 + i] -= by_error * mean[i]
                    by_mean[i] -= by_error * view[1 + i]
            if not row:
                break
            for substep in range(task.schedule.ends[row] - 1, task.schedule.ends[row - 1] - 1, -1):
                kind, forcing = model.which[substep], min(substep, len(model.forcing) - 1)
                flow, by_flow = model.flow[kind], by_model.flow[kind]
                copy(trail.states[substep + row], task.state)
                for i in range(n):
                    by_model.forcing[forcing, i] += by_mean[i]
                    for j in range(n):
                        by_model.noise[kind, i, j] += by_covariance[i, j]
                        by_flow[i, j] += by_mean[i] * mean[j]
                _transform_back(flow, by_flow, covariance, by_mean, by_covariance, spare)
                if diffusing:
                    copy(trail.diffuse[substep + row], diffuse.ravel())
                    _transform_back(flow, by_flow, diffuse, nothing, by_diffuse, spare)
            begin_step(by_mean, by_covariance, model.carried)
            if diffusing:
                begin_step(nothing, by_diffuse, model.carried)

    return kernel


@njit(error_model="numpy")
def _undo(mean: Floats, covariance: Floats, cross: Floats, variance: float, error: float) -> None:
    for i in range(len(mean)):
        gain = cross[i] / variance
        mean[i] -= gain * error
        for j in range(len(mean)):
            covariance[i, j] += gain * cross[j]


@njit
def _view_back(
    view: Floats,
    by_view: Floats,
    covariance: Floats,
    by_covariance: Floats,
    cross: Floats,
    by_cross: Floats,
    by_variance: float,
) -> None:
    """Carry the slopes along a column's variance and `cross` to its view and the covariance."""
    for i in range(len(cross)):
        by_cross[i] += by_variance * view[1 + i]
    for i in range(len(cross)):
        total = by_variance * cross[i]
        for j in range(len(cross)):
            total += covariance[i, j] * by_cross[j]
            by_covariance[i, j] += (by_cross[i] * view[1 + j] + view[1 + i] * by_cross[j]) / 2
        by_view[1 + i] += total


@njit
def _transform_back(
    flow: Floats,
    by_flow: Floats,
    covariance: Floats,
    by_mean: Floats,
    by_covariance: Floats,
    spare: Floats,
) -> None:
    """Carry the slopes back to the state before a flow, and from its covariance to the flow."""
    n = len(flow)
    for i in range(n):
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += flow[j, k] * covariance[i, k]
            spare[i, j] = total
    for i in range(n):
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += by_covariance[i, k] * spare[j, k]
            by_flow[i, j] += 2 * total
    transform(flow.T, by_mean, by_covariance, spare[0])
