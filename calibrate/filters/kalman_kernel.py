"""The numba kernel of the Kalman filter, which does a batch of passes and their adjoints."""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler.kernel import helper, kernel
from calibrate.filters.base import Keep
from calibrate.filters.kalman_adjoint import reverse
from calibrate.filters.kalman_pass import Data, Linear, Outputs, Trail, Work, forward

__all__ = ["Data", "Linear", "gradients", "run"]


def run(data: Data, model: Linear, members: int, keep: Keep) -> tuple[Outputs, Mask, Floats]:
    """The outputs, the values that were scored, and with pairs each value's mean and variance."""
    (rows, columns), size = data.values.shape, model.mean.shape[-1]
    kept = 0 if keep == "likelihood" else size
    outputs = Outputs(*(np.empty((members, rows, *[kept] * axes)) for axes in range(3)))
    scored = np.empty((members, rows, columns), bool)
    predicted = np.empty((members, rows if keep == "pairs" else 0, columns, 2))
    trail, work = Trail.empty(data, size, 0), Work.empty(size, columns)
    _passes(data, model, outputs, scored, predicted, trail, work, outputs, model)
    return outputs, scored, predicted


def gradients(data: Data, model: Linear, weights: Sequence[Floats]) -> Linear:
    """Along each array of the model, of the outputs with these weights."""
    (members, rows), columns, size = weights[0].shape, data.values.shape[1], model.mean.shape[-1]
    outputs = Outputs(*(np.empty((members, rows, *[0] * axes)) for axes in range(3)))
    scored, predicted = np.empty((members, rows, columns), bool), np.empty((members, 0, columns, 2))
    trail, work = Trail.empty(data, size, rows), Work.empty(size, columns)
    found = Linear(*map(np.zeros_like, model))
    _passes(data, model, outputs, scored, predicted, trail, work, Outputs(*weights), found)
    return found


@helper
def _of_member(model: Linear, k: int) -> Linear:
    """An array with one member serves them all."""
    flow, noise, forcing, views, mean, covariance = model
    return Linear(
        flow[k % len(flow)],
        noise[k % len(noise)],
        forcing[k % len(forcing)],
        views[k % len(views)],
        mean[k % len(mean)],
        covariance[k % len(covariance)],
    )


@kernel
def _passes(
    data: Data,
    model: Linear,
    outputs: Outputs,
    scored: Mask,
    predicted: Floats,
    trail: Trail,
    work: Work,
    weights: Outputs,
    gradients: Linear,
) -> None:
    """The `weights` and the `gradients` are used only if the trail has room."""
    for k in range(len(scored)):
        own = _of_member(model, k)
        written = Outputs(outputs.log_densities[k], outputs.mean[k], outputs.covariance[k])
        forward(data, own, written, scored[k], predicted[k], trail, work)
        if len(trail.like):
            given = Outputs(weights.log_densities[k], weights.mean[k], weights.covariance[k])
            reverse(data, own, trail, work, given, _of_member(gradients, k))
