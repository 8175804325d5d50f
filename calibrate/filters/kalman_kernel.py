"""The numba kernels of the Kalman filter, which do a batch of passes and their adjoints."""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Mask, for_kernel
from calibrate.compiler.kernel import helper, kernel
from calibrate.compiler.tape import Taped, plain, recorded
from calibrate.filters.base import Keep
from calibrate.filters.kalman_adjoint import reverse
from calibrate.filters.kalman_pass import Data, Linear, Outputs, Trail, Work, forward

__all__ = ["Data", "Linear", "run"]


def run(
    data: Data, model: Linear, members: int, keep: Keep
) -> tuple[Sequence[Floats], Mask, Floats]:
    """The `Outputs`, the values that were scored, and with pairs each value's mean and variance.

    The model's arrays may be taped.
    """
    (rows, columns), size = data.values.shape, model.mean.shape[-1]
    kept = 0 if keep == "likelihood" else size
    outputs = Outputs(*(np.empty((members, rows, *[kept] * axes)) for axes in range(3)))
    scored = np.empty((members, rows, columns), bool)
    predicted = np.empty((members, rows if keep == "pairs" else 0, columns, 2))
    given = Linear(*(for_kernel(plain(each)) for each in model))
    taped = any(isinstance(each, Taped) for each in model)
    trails = Trail.empty(members, data, size, rows if taped else 0)
    _forward(data, given, outputs, scored, predicted, trails, Work.empty(size, columns))

    def pull(*weights: Floats) -> Linear:
        gradients = Linear(*map(np.zeros_like, given))
        _reverse(data, given, trails, Work.empty(size, columns), Outputs(*weights), gradients)
        return gradients

    return recorded(outputs, model, pull), scored, predicted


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


@helper
def _trail_of(trails: Trail, k: int) -> Trail:
    means, covariances, updates, errors, like, diffuse = trails
    return Trail(means[k], covariances[k], updates[k], errors[k], like[k], diffuse[k])


@kernel
def _forward(
    data: Data,
    model: Linear,
    outputs: Outputs,
    scored: Mask,
    predicted: Floats,
    trails: Trail,
    work: Work,
) -> None:
    for k in range(len(scored)):
        own, trail = _of_member(model, k), _trail_of(trails, k)
        written = Outputs(outputs.log_densities[k], outputs.mean[k], outputs.covariance[k])
        forward(data, own, written, scored[k], predicted[k], trail, work)


@kernel
def _reverse(
    data: Data, model: Linear, trails: Trail, work: Work, weights: Outputs, gradients: Linear
) -> None:
    for k in range(len(trails.like)):
        own, trail = _of_member(model, k), _trail_of(trails, k)
        given = Outputs(weights.log_densities[k], weights.mean[k], weights.covariance[k])
        reverse(data, own, trail, work, given, _of_member(gradients, k))
