"""Stochastic dynamic prediction (Epstein and Fleming 1970): mean and covariance, with no members.

The drift carries 2n cubature points, which drops third moments, and Simpson's rule adds the noise.
The covariance stays positive, and for a linear model only the time step errs, at order 4.
"""

import math

import numpy as np

from calibrate.compiler import Symbols, Value
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble.dynamics import Dynamics, unit_vector
from calibrate.ensemble.members import Drift
from calibrate.ensemble.scheme import Scheme, Task
from calibrate.model import Equations


def run(dynamics: Dynamics, task: Task) -> None:
    _moments_kernel(dynamics.equations)(task)
    if task.members.size:
        _draw_gaussian(task)


scheme = Scheme(run, order=4, longest_substep=0.6, sampled=False)


def _runge_kutta(drift: Drift, x: Symbols, dt: Value) -> Symbols:
    """The classical step without noise."""
    k1 = drift(x)
    k2 = drift(x + k1 * (dt / 2))
    k3 = drift(x + k2 * (dt / 2))
    k4 = drift(x + k3 * dt)
    return x + (k1 + k4 + (k2 + k3) * 2) * (dt / 6)


def _flow(
    equations: Equations, moments: Symbols, p: Symbols, seasons: Symbols, times: Symbols
) -> Symbols:
    """Add some noise, then drift. Moments are the mean, the covariance and the noise's rate."""
    size, (noisy_time, dt) = equations.size, times
    mean, covariance, rate = np.split(moments, [size, size + size**2])
    spokes = cholesky(square(covariance + rate * noisy_time)).T * math.sqrt(size)
    points = [
        _runge_kutta(lambda x: equations.drift(x, p, seasons[:2]), point, dt)
        for point in (*(mean + spokes), *(mean - spokes))
    ]
    mean = np.sum(points, axis=0) * (0.5 / size)
    anomalies = np.array(points) - mean
    noises = [equations.noise_matrix(point, p, seasons[2:]) for point in points]
    rate = np.sum([noise @ noise.T for noise in noises], axis=0) * (0.5 / size)
    covariance = anomalies.T @ anomalies * (0.5 / size)
    return np.concatenate([mean, square(covariance).ravel(), square(rate).ravel()])


@compiled
def _moments_kernel(equations: Equations) -> Kernel:
    size, hidden, count = equations.size, len(equations.hidden), len(equations.parameters)
    length, seasonal = size + 2 * size**2, equations.seasonal
    flow = traced(lambda *groups: _flow(equations, *groups), length, count, 4, 2)

    def kernel(task: Task) -> None:
        (_, centres, uncertainties), (angles, substeps, dt, turn) = task.starts, task.grid
        leads, mean, covariance = task.leads, task.mean, task.covariance
        p, moments = load(task.parameters, count), np.empty(length)
        matrices = moments[size:].reshape(2, size, size)
        for start in range(len(centres)):
            moments[:] = 0
            store(moments, load(centres[start], size))
            for i, j in np.ndindex(hidden, hidden):
                matrices[0, size - hidden + i, size - hidden + j] = uncertainties[start, i, j]
            half = 0  # half-step 0 takes no time, and only finds the noise's rate
            for lead in range(len(leads)):
                while half <= 2 * substeps * leads[lead]:
                    weight = 0 if half == 0 else 1 if half == 1 else 2 if half % 2 else 4
                    end = angles[start] + half * turn / 2 if seasonal else 0.0
                    seasons = unit_vector(end - turn / 4) + unit_vector(end)
                    times = weight * dt / 6, dt / 2 if half else 0.0
                    store(moments, evaluate(flow, (load(moments, length), p, seasons, times)))
                    half += 1
                owed = dt / 6 if leads[lead] else 0.0
                for i in range(mean.shape[2]):
                    mean[start, lead, i] = moments[i]
                    for j in range(covariance.shape[3]):
                        covariance[start, lead, i, j] = matrices[0, i, j] + owed * matrices[1, i, j]

    return kernel


def _draw_gaussian(task: Task) -> None:
    """Antithetic members with those moments. Each keeps its place in the cloud at all leads."""
    variances, axes = np.linalg.eigh(np.nan_to_num(task.covariance, posinf=0, neginf=0))
    roots = axes * np.sqrt(variances.clip(0))[..., None, :] @ axes.swapaxes(2, 3)
    for start, step in enumerate(task.starts.steps.tolist()):
        random = np.random.default_rng([task.seed, step % 2**64])
        draws = random.standard_normal((task.mean.shape[2], task.size // 2))
        with np.errstate(over="ignore"):
            anomalies = roots[start] @ np.hstack([draws, -draws])
            task.members[start] = task.mean[start, ..., None] + anomalies
