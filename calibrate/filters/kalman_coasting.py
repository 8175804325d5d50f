"""Rows through which the Kalman filter coasts, since its covariance has settled.

Each is like the last one that was worked out in full, so only the mean moves. That takes the work
for a row from the cube of the state's size down to its square.
"""

import math

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.filters.base import Pass
from calibrate.filters.kalman_parts import Linear, Trail

_SETTLED = 1e-14


@njit
def has_settled(covariance: Floats, before: Floats, noise: Floats) -> bool:
    """Whether a row left the covariance as it was `before`, which then takes its values."""
    settled = True
    for i in range(len(noise)):
        for j in range(i + 1):
            size = (covariance[i, i] + noise[i, i]) * (covariance[j, j] + noise[j, j])
            settled &= (covariance[i, j] - before[i, j]) ** 2 <= _SETTLED**2 * size
            before[i, j] = covariance[i, j]
    return settled


@njit(error_model="numpy", fastmath={"contract", "reassoc"})
def coast(task: Pass, model: Linear, trail: Trail, updates: Floats, like: int) -> int:
    """Go on while the rows are `like` one that made these `updates`, and return the next row."""
    n, ends, state, scored, values = (
        task.size,
        task.schedule.ends,
        task.state,
        task.scored,
        task.values,
    )
    flow, views, forcing, moved = model.flow[0], model.views[0], model.forcing, np.empty(n)
    precisions, constant, leaving = 1 / updates[:, 0], 0.0, trail.states.size > 0
    for column in range(len(views)):
        if scored[like, column]:
            constant -= math.log(2 * math.pi * updates[column, 0]) / 2
    if not math.isfinite(constant):
        return like + 1
    for row in range(like + 1, task.rows[1]):
        alike = ends[row] - ends[row - 1] == ends[like] - ends[like - 1]
        for column in range(len(views)):
            alike &= scored[row, column] == scored[like, column]
        if not alike:
            return row
        for substep in range(ends[row - 1], ends[row]):
            for i in range(n):
                total = forcing[min(substep, len(forcing) - 1), i]
                for j in range(n):
                    total += flow[i, j] * state[j]
                moved[i] = total
            for i in range(n):
                if leaving:
                    trail.states[substep + row, i] = state[i]
                state[i] = moved[i]
        density = constant
        for column in range(len(views)):
            if scored[row, column]:
                error = values[row, column] - views[column, 0]
                for i in range(n):
                    error -= views[column, 1 + i] * state[i]
                for i in range(n):
                    state[i] += updates[column, 3 + i] * (error * precisions[column])
                density -= error * error * precisions[column] / 2
                if leaving:
                    trail.updates[row, column, 1] = error
        task.log_densities[row] = density
        for i in range(task.states.shape[1]):
            task.states[row, i] = state[i]
        if leaving:
            trail.likes[row] = like
            for i in range(n):
                trail.states[ends[row] + row, i] = state[i]
    return task.rows[1]


@njit(error_model="numpy", fastmath={"contract", "reassoc"})
def coast_back(
    task: Pass,
    model: Linear,
    trail: Trail,
    last: int,
    slopes: Pass,
    by_model: Linear,
    by_updates: Floats,
) -> None:
    """The same backwards from the `last` row. The updates that they shared gather their slopes."""
    n, ends, like, by_mean = task.size, task.schedule.ends, trail.likes[last], slopes.state
    flow, views, updates, mean = model.flow[0], model.views[0], trail.updates[like], np.empty(n)
    by_flow, by_views, by_forcing = by_model.flow[0], by_model.views[0], by_model.forcing
    precisions = 1 / updates[:, 0]
    for row in range(last, like, -1):
        for i in range(slopes.states.shape[1]):
            slopes.state[i] += slopes.states[row, i]
        for i in range(n):
            mean[i] = trail.states[ends[row] + row, i]
        for column in range(len(views) - 1, -1, -1):
            if task.scored[row, column]:
                precision, weight, along = precisions[column], slopes.log_densities[row], 0.0
                surprise = trail.updates[row, column, 1] * precision
                for i in range(n):
                    along += by_mean[i] * updates[column, 3 + i] * precision
                    by_updates[column, 1 + i] += by_mean[i] * surprise
                by_updates[column, 0] += weight * (surprise**2 - precision) / 2 - along * surprise
                by_error = along - weight * surprise
                by_views[column, 0] -= by_error
                for i in range(n):
                    mean[i] -= updates[column, 3 + i] * surprise
                    by_views[column, 1 + i] -= by_error * mean[i]
                    by_mean[i] -= by_error * views[column, 1 + i]
        for substep in range(ends[row] - 1, ends[row - 1] - 1, -1):
            for j in range(n):
                before, total = trail.states[substep + row, j], 0.0
                for i in range(n):
                    by_flow[i, j] += by_mean[i] * before
                    total += by_mean[i] * flow[i, j]
                mean[j] = total
            for i in range(n):
                by_forcing[min(substep, len(by_forcing) - 1), i] += by_mean[i]
                by_mean[i] = mean[i]
