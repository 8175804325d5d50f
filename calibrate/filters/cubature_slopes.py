"""The cubature filter run backwards along its trail, for the slopes of a pass.

A name that begins with `by_` holds the slopes along the thing that it names.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, backwards
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.filters.base import Pass
from calibrate.filters.cubature_points import column_moments, noise_rate, scatter, spoke, view
from calibrate.filters.gaussian import add_weights, begin_step, condition_back, copy, moments_of
from calibrate.filters.ode import flow_of
from calibrate.model import Equations


@compiled
def cubature_slopes_kernel(equations: Equations) -> Kernel:
    (n, count, width), columns = equations.drift.inputs, len(equations.columns)
    flow, moved_size, both = flow_of(equations), n + n * n, 2 * columns

    def flow_and_rate(x: Symbols, p: Symbols, now: Symbols, dt: Symbols) -> Symbols:
        return np.append(after := flow(x, p, now, dt), noise_rate(equations, after, p, now))

    def back(
        function: Callable[..., Symbols], so_far: Symbols, weights: Symbols, *groups: Symbols
    ) -> Symbols:
        by_point, by_parameters, *_ = backwards(function, weights, *groups)
        return np.append(by_point, so_far + by_parameters)

    advance, seen = (
        traced(flow, n, count, width, 1),
        traced(partial(view, equations), n, count, width),
    )
    retreat = traced(partial(back, flow_and_rate), count, moved_size, n, count, width, 1)
    unsee = traced(partial(back, partial(view, equations)), count, both, n, count, width)

    def kernel(task: Pass, slopes: Pass, carried: Floats, trail: Floats) -> None:
        (mean, covariance), (by_mean, by_covariance) = moments_of(task), moments_of(slopes)
        (ends, lengths, moments), p, slot = task.schedule, load(task.parameters, count), len(trail)
        root, cross, by_cross = np.empty((n, n)), np.empty(n), np.empty(n)
        points, moved, by_points = np.empty((2 * n, n)), np.empty((2 * n, n)), np.empty((2 * n, n))
        views, by_view, by_moved = np.empty((2 * n, both)), np.zeros(both), np.zeros(moved_size)
        by_rate, so_far = by_moved[n:].reshape(n, n), load(slopes.parameters, count)
        for row in range(task.rows[1] - 1, task.rows[0] - 1, -1):
            add_weights(slopes.state, slopes.states[row], slopes.size)
            now = load(task.now[row], width)
            for column in range(columns - 1, -1, -1):
                if not task.scored[row, column]:
                    continue
                slot -= 1
                copy(trail[slot], task.state)
                scatter(mean, covariance, root, points)
                for k in range(2 * n):
                    store(views[k], evaluate(seen, (load(points[k], n), p, now)))
                expected, variance = column_moments(views, column, root, cross)
                if not variance > 0:
                    continue
                error, weight = task.values[row, column] - expected, slopes.log_densities[row]
                by_variance, by_error = condition_back(
                    by_mean, by_covariance, cross, variance, error, weight, by_cross
                )
                for k in range(2 * n):
                    anomaly = views[k, 2 * column] - expected
                    total = 2 * by_variance * anomaly - by_error
                    for i in range(n):
                        total += by_cross[i] * spoke(root, i, k)
                    by_view[2 * column], by_view[2 * column + 1] = (
                        total / (2 * n),
                        by_variance / (2 * n),
                    )
                    found = evaluate(
                        unsee, (so_far, load(by_view, both), load(points[k], n), p, now)
                    )
                    store(by_points[k], found[:n])
                    so_far = found[n:]
                    for i in range(n):
                        by_points[k, i] += by_cross[i] * anomaly / (2 * n)
                by_view[:] = 0
                _scatter_back(root, by_points, by_mean, by_covariance)
            for substep in range(ends[row] - 1, ends[max(row - 1, 0)] - 1, -1):
                now, dt = load(moments[substep], width), lengths[substep]
                for stage in range(2, -1, -1):
                    slot -= 1
                    for i, j in np.ndindex(n, n):
                        by_rate[i, j] += (
                            (4 if stage == 1 else 1) * dt / (12 * n) * by_covariance[i, j]
                        )
                    if not (stage or substep == ends[row - 1]):
                        continue  # its rates were those of the stage before
                    copy(trail[slot], task.state)
                    scatter(mean, covariance, root, points)
                    mean[:], time = 0, (dt / 2 * (stage > 0),)
                    for k in range(2 * n):
                        store(moved[k], evaluate(advance, (load(points[k], n), p, now, time)))
                        for i in range(n):
                            mean[i] += moved[k, i] / (2 * n)
                    for k in range(2 * n):
                        for i in range(n):
                            by_moved[i] = by_mean[i] / (2 * n)
                            for j in range(n):
                                by_moved[i] += by_covariance[i, j] * (moved[k, j] - mean[j]) / n
                        weights = load(by_moved, moved_size)
                        found = evaluate(
                            retreat, (so_far, weights, load(points[k], n), p, now, time)
                        )
                        store(by_points[k], found[:n])
                        so_far = found[n:]
                    slopes.state[:], by_moved[:] = 0, 0
                    _scatter_back(root, by_points, by_mean, by_covariance)
            if row:
                begin_step(by_mean, by_covariance, carried)
        store(slopes.parameters, so_far)

    return kernel


@njit(error_model="numpy")
def _scatter_back(root: Floats, by_points: Floats, by_mean: Floats, by_covariance: Floats) -> None:
    """Add the slopes that pass through the points, and through Cholesky's steps in reverse."""
    n = len(root)
    for k in range(n):  # the first n rows become the slopes along the root's columns
        for i in range(n):
            by_mean[i] += by_points[k, i] + by_points[n + k, i]
            by_points[k, i] = math.sqrt(n) * (by_points[k, i] - by_points[n + k, i])
    for k in range(n - 1, -1, -1):
        if not root[k, k]:
            continue
        by_pivot = 0.0
        for i in range(k, n):
            by_pivot -= by_points[k, i] * root[i, k] / (2 * root[k, k] ** 2)
        for i in range(k, n):
            by_rest = by_points[k, i] / root[k, k] + (by_pivot if i == k else 0.0)
            by_covariance[i, k] += by_rest / 2
            by_covariance[k, i] += by_rest / 2
            for j in range(k):
                by_points[j, i] -= by_rest * root[k, j]
                by_points[j, k] -= by_rest * root[i, j]
