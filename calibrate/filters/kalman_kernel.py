"""The Kalman filter's pass along a record."""

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler.native import Kernel, compiled
from calibrate.filters.base import Pass
from calibrate.filters.gaussian import begin_step, condition, copy, moments_of
from calibrate.filters.kalman_coasting import coast, has_settled
from calibrate.filters.kalman_parts import Linear, Trail

_UNSEEN = 1e-10  # of the largest diffuse variance so far
_BOUNDLESS = 1e6  # times the largest finite variance, stands for an infinite one in the output


@compiled
def kalman_kernel() -> Kernel:
    def kernel(task: Pass, model: Linear, trail: Trail) -> None:
        (mean, covariance), size, n = moments_of(task), task.size, len(model.carried)
        # The true covariance is the finite one plus infinity times `diffuse`.
        diffuse, unknowns, largest = np.zeros((size, size)), 0, 1.0
        cross, boundless, spare = np.empty(size), np.empty(size), np.zeros(size)
        for i in range(n):
            diffuse[i, i], unknowns = task.unknown[i], unknowns + task.unknown[i]
        latest, before = np.zeros((task.values.shape[1], 3 + size)), np.full((n, n), np.nan)
        steady = len(model.flow) == len(model.views) == 1 and not len(task.predicted)
        steady, resumed = steady and size == n and bool(model.carried.all()), 0
        for row in range(*task.rows):
            if row < resumed:
                continue
            ordinary = steady and row > 0 and not unknowns
            if row:
                begin_step(mean, covariance, model.carried)
                if unknowns:
                    begin_step(spare, diffuse, model.carried)
                for substep in range(task.schedule.ends[row - 1], task.schedule.ends[row]):
                    if trail.states.size:
                        _leave(trail, substep + row, task.state, diffuse, unknowns)
                    flow, noise = (
                        model.flow[model.which[substep]],
                        model.noise[model.which[substep]],
                    )
                    transform(flow, mean, covariance, cross)
                    for i in range(n):
                        mean[i] += model.forcing[min(substep, len(model.forcing) - 1), i]
                        for j in range(n):
                            covariance[i, j] += noise[i, j]
                    if unknowns:
                        transform(flow, spare, diffuse, cross)
            views = model.views[min(row, len(model.views) - 1)]
            for column in range(len(views) if len(task.predicted) else 0):
                expected, variance = _view(views[column], mean, covariance, cross)
                task.predicted[row, column, 0] = expected
                task.predicted[row, column, 1] = variance
            for column in range(len(views)):
                if not task.scored[row, column]:
                    continue
                view = views[column]
                expected, variance = _view(view, mean, covariance, cross)
                error = task.values[row, column] - expected
                latest[column, 0], latest[column, 1] = variance, error
                copy(cross, latest[column, 3:])
                if trail.states.size:
                    copy(latest[column], trail.updates[row, column, : 3 + size])
                if unknowns:
                    reach = 0.0
                    for i in range(n):
                        largest, reach = max(largest, diffuse[i, i]), reach + view[1 + i] ** 2
                    _view(view, spare, diffuse, boundless)
                    weight = 0.0
                    for i in range(n):
                        weight += view[1 + i] * boundless[i]
                    if weight > _UNSEEN * largest * reach:
                        for i in range(size):
                            gain = boundless[i] / weight
                            mean[i] += gain * error
                            for j in range(size):
                                other = boundless[j] / weight
                                covariance[i, j] += (
                                    gain * (other * variance - cross[j]) - cross[i] * other
                                )
                                diffuse[i, j] -= gain * boundless[j]
                        if trail.states.size:
                            trail.updates[row, column, 2] = weight
                            copy(boundless, trail.updates[row, column, 3 + size :])
                        task.scored[row, column], unknowns = False, unknowns - 1
                        continue
                task.log_densities[row] += condition(mean, covariance, cross, variance, error)
            copy(task.state, task.states[row])
            if trail.states.size:
                _leave(trail, task.schedule.ends[row] + row, task.state, diffuse, unknowns)
            if unknowns and task.states.size:
                widest = 1e-300
                for i in range(n):
                    widest = max(widest, covariance[i, i])
                for i, j in np.ndindex(size, size):
                    task.states[row, size * (1 + i) + j] += _BOUNDLESS * widest * diffuse[i, j]
            if ordinary and has_settled(covariance, before, model.noise[0]):
                resumed = coast(task, model, trail, latest, row)

    return kernel


@njit(forceinline=True)
def _leave(trail: Trail, slot: int, state: Floats, diffuse: Floats, unknowns: int) -> None:
    copy(state, trail.states[slot])
    if unknowns:
        copy(diffuse.ravel(), trail.diffuse[slot])


@njit
def transform(flow: Floats, mean: Floats, covariance: Floats, spare: Floats) -> None:
    """Multiply the first variables by a matrix."""
    _multiply(flow, mean, spare)
    for i in range(len(mean)):
        _multiply(flow, covariance[i], spare)
    for i in range(len(mean)):
        for j in range(i):
            covariance[i, j], covariance[j, i] = covariance[j, i], covariance[i, j]
    for i in range(len(mean)):
        _multiply(flow, covariance[i], spare)


@njit(forceinline=True)
def _multiply(matrix: Floats, vector: Floats, spare: Floats) -> None:
    for i in range(len(matrix)):
        spare[i] = 0.0
        for j in range(len(matrix)):
            spare[i] += matrix[i, j] * vector[j]
    for i in range(len(matrix)):
        vector[i] = spare[i]


@njit
def _view(view: Floats, mean: Floats, covariance: Floats, cross: Floats) -> tuple[float, float]:
    """A column's mean and variance. Its covariance with the state goes to `cross`."""
    expected, variance = view[0], view[-1]
    for i in range(len(mean)):
        cross[i] = 0.0
        for j in range(len(view) - 2):
            cross[i] += covariance[i, j] * view[1 + j]
    for j in range(len(view) - 2):
        expected += view[1 + j] * mean[j]
        variance += view[1 + j] * cross[j]
    return expected, variance
