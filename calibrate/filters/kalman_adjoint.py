"""The Kalman filter run backwards along its trail, for the gradient of a pass.

A name that begins with `by_` holds the adjoint of the thing that it names.
"""

import math

from calibrate.arrays import Floats
from calibrate.compiler.kernel import helper
from calibrate.filters.kalman_pass import (
    FINITE,
    INFINITE,
    Data,
    Linear,
    Outputs,
    Trail,
    Work,
    begin_step,
    condition,
    copy,
)
from calibrate.process.exponential import add_product


@helper
def _condition_back(by_matrices: Floats, update: Floats, by_update: Floats) -> None:
    """Add what passes through `condition` to the adjoint of a value's update."""
    n = len(by_matrices[FINITE])
    part = INFINITE if update[INFINITE, n] else FINITE
    variance = update[part, n]
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += by_matrices[part, i, j] * update[part, j] / variance
        by_update[part, i] -= 2 * total
        by_update[part, n] += total * update[part, i] / variance
    for i in range(n if part == INFINITE else 0):
        gain, by_gain, by_cross = update[part, i] / variance, 0.0, 0.0
        for j in range(n):
            other = update[part, j] / variance
            by_gain += (
                2 * by_matrices[FINITE, i, j] * (other * update[FINITE, n] - update[FINITE, j])
            )
            by_cross -= 2 * by_matrices[FINITE, i, j] * other
        by_update[FINITE, i] += by_cross
        by_update[FINITE, n] -= gain * by_cross / 2
        by_update[part, i] += by_gain / variance
        by_update[part, n] -= by_gain * gain / variance


@helper
def _view_back(
    view: Floats,
    by_view: Floats,
    covariance: Floats,
    by_covariance: Floats,
    update: Floats,
    by_update: Floats,
) -> None:
    """Carry the adjoint of one part of an update to the view and the covariance."""
    n = len(covariance)
    for i in range(n):
        by_update[i] += by_update[n] * view[1 + i]
    for i in range(n):
        total = by_update[n] * update[i]
        for j in range(n):
            total += covariance[i, j] * by_update[j]
            by_covariance[i, j] += (by_update[i] * view[1 + j] + view[1 + i] * by_update[j]) / 2
        by_view[1 + i] += total


@helper
def _transform_back(
    flow: Floats, by_flow: Floats, covariance: Floats, by_covariance: Floats, spare: Floats
) -> None:
    """Carry the adjoint back to the `covariance` before a flow, and to that flow."""
    spare.fill(0)
    add_product(spare, 1.0, by_covariance, flow, 0)
    add_product(by_flow, 2.0, spare, covariance, 0)
    by_covariance.fill(0)
    add_product(by_covariance, 1.0, flow, spare, 1)


@helper
def reverse(
    data: Data, model: Linear, trail: Trail, work: Work, weights: Outputs, gradients: Linear
) -> None:
    """Rows with a settled covariance add to the adjoints of the updates that they shared."""
    (mean, vectors, matrices, by_updates, _), views, flows = work, model.views, model.flow
    by_mean, by_matrices, spare, n = vectors[1], matrices[4:], matrices[2], len(mean)
    by_views, substep = gradients.views, len(data.which)
    by_mean.fill(0)
    by_matrices.fill(0)
    by_updates.fill(0)
    for row in range(len(data.values) - 1, -1, -1):
        like, seen = trail.like[row], min(row, len(views) - 1)
        parts = 0 if like < row else 2 if trail.diffuse[row] else 1
        for i in range(weights.mean.shape[1]):
            by_mean[i] += weights.mean[row, i]
            for j in range(n):
                both = weights.covariance[row, i, j] + weights.covariance[row, j, i]
                by_matrices[FINITE, i, j] += both / 2
        for i in range(n):
            mean[i] = trail.means[substep + row, i]
        for part in range(parts):
            copy(trail.covariances[part, substep + row], matrices[part])

        for column in range(data.values.shape[1] - 1, -1, -1):
            if not math.isfinite(data.values[row, column]):
                continue
            update, by_update = trail.updates[like, column], by_updates[column]
            shown = INFINITE if update[INFINITE, n] else FINITE
            if not update[shown, n] > 0:
                continue
            weight = weights.log_densities[row] if shown == FINITE else 0.0
            precision, along = 1 / update[shown, n], 0.0
            surprise = trail.errors[row, column] * precision
            for i in range(n):
                along += by_mean[i] * update[shown, i] * precision
                by_update[shown, i] += by_mean[i] * surprise
            by_update[shown, n] += weight * (surprise**2 - precision) / 2 - along * surprise
            by_error = along - weight * surprise
            by_views[seen, column, 0] -= by_error
            for i in range(n):
                mean[i] -= update[shown, i] * surprise
                by_views[seen, column, 1 + i] -= by_error * mean[i]
                by_mean[i] -= by_error * views[seen, column, 1 + i]
            if parts:
                _condition_back(by_matrices, update, by_update)
                condition(matrices, update, -1.0)
                view, by_view = views[seen, column], by_views[seen, column]
                by_view[n + 1] += by_update[FINITE, n]
                for part in range(shown + 1):
                    given = update[part], by_update[part]
                    _view_back(view, by_view, matrices[part], by_matrices[part], *given)
                by_update.fill(0)

        for _ in range(data.counts[row]):
            substep -= 1
            kind, pushed = data.which[substep], min(substep, len(model.forcing) - 1)
            for i in range(n):
                vectors[0, i], by_mean[i] = by_mean[i], 0.0
            for i in range(n):
                gradients.forcing[pushed, i] += vectors[0, i]
                for j in range(n):
                    gradients.flow[kind, i, j] += vectors[0, i] * trail.means[substep + row, j]
                    by_mean[j] += vectors[0, i] * flows[kind, i, j]
            for i in range(n if parts else 0):
                for j in range(n):
                    gradients.noise[kind, i, j] += by_matrices[FINITE, i, j]
            for part in range(parts):
                before = trail.covariances[part, substep + row]
                _transform_back(flows[kind], gradients.flow[kind], before, by_matrices[part], spare)

        series = data.series[row]
        if series < 0:
            for i in range(n):
                by_mean[i] *= data.carried[i]
            for part in range(parts):
                begin_step(by_matrices[part], data.carried)
        else:
            for i in range(n):
                gradients.mean[series, i] += by_mean[i]
                for j in range(n):
                    gradients.covariance[series, i, j] += by_matrices[FINITE, i, j]
            by_mean.fill(0)
            by_matrices.fill(0)
