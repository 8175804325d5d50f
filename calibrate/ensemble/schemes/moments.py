"""Stochastic dynamic prediction (Epstein and Fleming 1970): mean and covariance, with no members.

The drift carries 2n cubature points, which drops third moments, and Simpson's rule adds the noise.
The covariance stays positive, and for a linear model only the time step errs, at order 4.
"""

import math

import numpy as np

from calibrate.compiler import Symbols, Value
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble.dynamics import Dynamics
from calibrate.ensemble.scheme import Drift, Scheme, Task
from calibrate.ensemble.timing import ahead_of, unit_vector
from calibrate.model import Equations


def run(dynamics: Dynamics, task: Task) -> None:
    _moments_kernel(dynamics.equations, dynamics.steady)(task)
    if task.members.size:
        _draw_gaussian(task)
        for k, name in enumerate(dynamics.equations.variables[: task.mean.shape[2]]):
            if name in dynamics.equations.positive:
                task.members[:, :, k] = task.members[:, :, k].clip(0)


scheme = Scheme(run, order=4, longest_substep=0.6)


def runge_kutta(drift: Drift, x: Symbols, dt: Value) -> Symbols:
    """The classical step without noise."""
    k1 = drift(x)
    k2 = drift(x + k1 * (dt / 2))
    k3 = drift(x + k2 * (dt / 2))
    k4 = drift(x + k3 * dt)
    return x + (k1 + k4 + (k2 + k3) * 2) * (dt / 6)


def _flow(
    equations: Equations, moments: Symbols, p: Symbols, nows: Symbols, times: Symbols
) -> Symbols:
    """Add some noise, then drift. Moments are the mean, the covariance and the noise's rate."""
    size, (noisy_time, dt), (midway, after) = equations.size, times, np.split(nows, 2)
    mean, covariance, rate = np.split(moments, [size, size + size**2])
    spokes = cholesky(square(covariance + rate * noisy_time)).T * math.sqrt(size)
    points = [
        runge_kutta(lambda x: equations.rates(x, p, midway), point, dt)
        for point in (*(mean + spokes), *(mean - spokes))
    ]
    mean = np.sum(points, axis=0) * (0.5 / size)
    anomalies = np.array(points) - mean
    noises = [equations.noise_matrix(point, p, after) for point in points]
    rate = np.sum([noise @ noise.T for noise in noises], axis=0) * (0.5 / size)
    covariance = anomalies.T @ anomalies * (0.5 / size)
    return np.concatenate([mean, square(covariance).ravel(), square(rate).ravel()])


@compiled
def _moments_kernel(equations: Equations, steady: bool) -> Kernel:
    size, count, now_size = equations.size, len(equations.parameters), equations.now_size
    length, seasonal = size + 2 * size**2, equations.seasonal
    flow = traced(lambda *groups: _flow(equations, *groups), length, count, 2 * now_size, 2)

    def reset_accumulated(moments: Symbols, owed: Symbols) -> Symbols:
        mean, covariance, rate = np.split(moments, [size, size + size**2])
        kept = np.outer(equations.carried, equations.carried).ravel()
        return np.concatenate([mean * equations.carried, (covariance + rate * owed) * kept, rate])

    reset = traced(reset_accumulated, length, 1)

    def kernel(task: Task) -> None:
        (_, centres, uncertainties), grid = task.starts, task.grid
        leads, mean, covariance = task.leads, task.mean, task.covariance
        p, moments = load(task.parameters, count), np.empty(length)
        matrices, known = moments[size:].reshape(2, size, size), size - uncertainties.shape[1]
        for start in range(len(centres)):
            moments[:] = 0
            store(moments, load(centres[start], size))
            for i, j in np.ndindex(size - known, size - known):
                matrices[0, known + i, known + j] = uncertainties[start, i, j]
            if not steady:
                ends, lengths, table = ahead_of(grid, start, leads[-1])
            # Half-step 0 takes no time, and only finds the noise's rate. Simpson's rule still owes
            # some of that rate at the end of each substep.
            half, owed, step = 0, 0.0, 0
            for lead in range(len(leads)):
                substeps = grid.substeps * leads[lead] if steady else ends[leads[lead]]
                while substeps and half <= 2 * substeps:
                    if steady:
                        end = grid.angles[start] + half * grid.turn / 2 if seasonal else 0.0
                        dt, nows = grid.dt, unit_vector(end - grid.turn / 4) + unit_vector(end)
                    else:
                        substep = max(half - 1, 0) // 2
                        dt, now = lengths[substep], load(table[substep], now_size)
                        nows = now + now
                        if half == 2 * ends[step] + 1:
                            store(moments, evaluate(reset, (load(moments, length), (owed,))))
                            owed, step = 0.0, step + 1
                    noisy = 0.0 if half == 0 else owed + dt / 6 if half % 2 else 4 * dt / 6
                    times = noisy, dt / 2 if half else 0.0
                    store(moments, evaluate(flow, (load(moments, length), p, nows, times)))
                    half, owed = half + 1, dt / 6 if half else 0.0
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
