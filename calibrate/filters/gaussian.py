"""The steps that the Kalman and cubature kernels share."""

import math

from numba import njit

from calibrate.arrays import Floats
from calibrate.filters.base import Pass


@njit(forceinline=True)
def moments_of(task: Pass) -> tuple[Floats, Floats]:
    """The mean and the covariance within the state of a pass."""
    return task.state[: task.size], task.state[task.size :].reshape(task.size, task.size)


@njit
def begin_step(mean: Floats, covariance: Floats, carried: Floats) -> None:
    """Copy the state to its second half if it has one, and reset the accumulated variables."""
    size = len(carried)
    for i in range(len(mean) - 1, -1, -1):
        row = carried[i] if i < size else 1.0
        mean[i] = mean[i % size] * row
        for j in range(len(mean) - 1, -1, -1):
            covariance[i, j] = (
                covariance[i % size, j % size] * row * (carried[j] if j < size else 1)
            )


@njit(error_model="numpy")
def condition(
    mean: Floats, covariance: Floats, cross: Floats, variance: float, error: float
) -> float:
    """Take in one value, and return its log density.

    `error` is the value less its expectation, and `cross` its covariance with the state.
    """
    if not variance > 0:
        return 0.0 if variance == error == 0 else -math.inf
    for i in range(len(mean)):
        gain = cross[i] / variance
        mean[i] += gain * error
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = covariance[i, j] - gain * cross[j]
    return -(math.log(2 * math.pi * variance) + error * error / variance) / 2


@njit
def copy(source: Floats, target: Floats) -> None:
    """As much as the target holds. A slice assignment would take a second to compile."""
    for i in range(len(target)):
        target[i] = source[i]


@njit(forceinline=True)
def add_weights(slopes: Floats, weights: Floats, size: int) -> None:
    """Add the weights of one row's state to the running slopes, and make those symmetric.

    Given a whole `Pass`, counting its references would take longer than a filter's own step.
    """
    for i in range(len(weights)):
        slopes[i] += weights[i]
    for i in range(size):
        for j in range(i):
            below, above = size * (1 + i) + j, size * (1 + j) + i
            slopes[below] = slopes[above] = (slopes[below] + slopes[above]) / 2


@njit(error_model="numpy")
def condition_back(
    by_mean: Floats,
    by_covariance: Floats,
    cross: Floats,
    variance: float,
    error: float,
    weight: float,
    by_cross: Floats,
) -> tuple[float, float]:
    """The slopes of `condition` along `variance` and `error`, and along `cross` in `by_cross`.

    They follow from those of the state that it leaves, and the `weight` of the log density.
    """
    precision, along, within = 1 / variance, 0.0, 0.0
    surprise = error * precision
    for i in range(len(cross)):
        total = 0.0
        for j in range(len(cross)):
            total += by_covariance[i, j] * cross[j]
        by_cross[i] = by_mean[i] * surprise - 2 * total * precision
        along, within = along + by_mean[i] * cross[i], within + total * cross[i]
    by_variance = (within * precision - along * surprise) * precision
    return by_variance + weight * (
        surprise**2 - precision
    ) / 2, along * precision - weight * surprise
