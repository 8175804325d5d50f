"""Stochastic dynamic prediction (Epstein and Fleming 1970): mean and covariance, with no members.

The drift carries 2n cubature points, which drops third moments, and Simpson's rule adds the noise.
The covariance stays positive, and for a linear model only the time step errs, at order 4.
"""

import math

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, handle, load, store
from calibrate.ensemble.season import direction
from calibrate.model import Equations
from calibrate.model.schemes import runge_kutta


def _flow(
    equations: Equations, moments: Symbols, p: Symbols, seasons: Symbols, times: Symbols
) -> Symbols:
    """Add some noise, then drift. Moments are the mean, the covariance and the noise's rate."""
    size, (noisy_time, dt) = equations.size, times
    mean, covariance, rate = np.split(moments, [size, size + size**2])
    spokes = cholesky(square(covariance + rate * noisy_time)).T * math.sqrt(size)
    points = [
        runge_kutta(lambda x: equations.drift(x, p, seasons[:2]), point, dt)
        for point in (*(mean + spokes), *(mean - spokes))
    ]
    mean = np.sum(points, axis=0) * (0.5 / size)
    anomalies = np.array(points) - mean
    noises = [equations.noise_matrix(point, p, seasons[2:]) for point in points]
    rate = np.sum([noise @ noise.T for noise in noises], axis=0) * (0.5 / size)
    covariance = anomalies.T @ anomalies * (0.5 / size)
    return np.concatenate([mean, square(covariance).ravel(), square(rate).ravel()])


@compiled
def moments_kernel(equations: Equations) -> Kernel:
    size, hidden, count = equations.size, len(equations.hidden), len(equations.parameters)
    length, seasonal = size + 2 * size**2, equations.seasonal
    flow = handle(lambda *groups: _flow(equations, *groups), length, count, 4, 2)

    def kernel(
        parameters: Floats,
        centres: Floats,
        uncertainties: Floats,
        angles: Floats,
        leads: Integers,
        substeps: int,
        dt: float,
        turn: float,
        mean: Floats,
        covariance: Floats,
    ) -> None:
        p, moments, kept = load(parameters, count), np.empty(length), mean.shape[2]
        matrices = moments[size:].reshape(2, size, size)
        for start in range(len(centres)):
            moments[:] = 0
            store(moments, load(centres[start], size))
            for entry, value in enumerate(uncertainties[start]):
                matrices[0, size - hidden + entry // hidden, size - hidden + entry % hidden] = value
            half = 0  # half-step 0 takes no time, and only finds the noise's rate
            for lead in range(len(leads)):
                while half <= 2 * substeps * leads[lead]:
                    weight = 0 if half == 0 else 1 if half == 1 else 2 if half % 2 else 4
                    end = angles[start] + half * turn / 2 if seasonal else 0.0
                    seasons = direction(end - turn / 4) + direction(end)
                    times = weight * dt / 6, dt / 2 if half else 0.0
                    store(moments, evaluate(flow, (load(moments, length), p, seasons, times)))
                    half += 1
                owed = dt / 6 if leads[lead] else 0.0
                for i in range(kept):
                    mean[start, lead, i] = moments[i]
                    for j in range(kept):
                        covariance[start, lead, i, j] = matrices[0, i, j] + owed * matrices[1, i, j]

    return kernel
