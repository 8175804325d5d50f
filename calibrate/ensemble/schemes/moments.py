"""Stochastic dynamic prediction (Epstein and Fleming 1970): mean and covariance, with no members.

The drift carries 2n cubature points, which drops third moments, and Simpson's rule adds the noise.
The covariance stays positive, and the time step errs at order 4. A linear model does without
this kernel, since its moments have a closed form.
"""

import math

import numpy as np

from calibrate.compiler import Symbols, Value, backwards, symbols
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.compiler.tape import NoDerivative
from calibrate.ensemble.dynamics import Dynamics
from calibrate.ensemble.scheme import Drift, Scheme, Task
from calibrate.ensemble.timing import ahead_of, unit_vector
from calibrate.model import Equations

_LARGEST_DIFFERENTIATED = 6  # variables, beyond which compiling takes longer than it saves


def run(dynamics: Dynamics, task: Task, slopes: Task | None) -> None:
    if slopes and dynamics.equations.size > _LARGEST_DIFFERENTIATED:
        raise NoDerivative("the moments of so many variables")
    _moments_kernel(dynamics.equations, dynamics.steady, bool(slopes))(task, slopes or task)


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
def _moments_kernel(equations: Equations, steady: bool, backward: bool) -> Kernel:
    size, count, now_size = equations.size, len(equations.parameters), equations.now_size
    length, seasonal, both_nows = size + 2 * size**2, equations.seasonal, 2 * now_size
    carried = np.outer(equations.carried, equations.carried).ravel()

    # `times` are those of `_flow`, and whether the accumulated variables are reset first.
    def half_step(moments: Symbols, p: Symbols, nows: Symbols, times: Symbols) -> Symbols:
        (noisy, dt, reset, owed), rate = times, moments[size + size**2 :]
        lost = np.append(1 - equations.carried, 1 - carried) * reset
        kept = moments[: len(lost)] - lost * (
            moments[: len(lost)] + np.append(np.zeros(size), rate * owed)
        )
        return _flow(equations, np.append(kept, rate), p, nows, symbols([noisy, dt]))

    def half_step_back(weights: Symbols, *groups: Symbols) -> Symbols:
        by_moments, by_parameters, *_ = backwards(half_step, weights[:length], *groups)
        return np.append(by_moments, weights[length:] + by_parameters)

    groups, slope_count = (length, count, both_nows, 4), length + count
    flow = traced(half_step, *groups)
    flow_back = traced(half_step_back, slope_count, *groups) if backward else 0

    def kernel(task: Task, slopes: Task) -> None:
        (_, centres, uncertainties), grid, leads = task.starts, task.grid, task.leads
        p, moments, weights = load(task.parameters, count), np.empty(length), np.empty(slope_count)
        matrices, known = moments[size:].reshape(2, size, size), size - uncertainties.shape[1]
        by_matrices, kept = weights[size:length].reshape(2, size, size), task.mean.shape[2]
        halves, debts = np.empty(len(leads), np.int64), np.empty(len(leads))
        for start in range(len(centres)):
            moments[:] = 0
            store(moments, load(centres[start], size))
            for i, j in np.ndindex(size - known, size - known):
                matrices[0, known + i, known + j] = uncertainties[start, i, j]
            if not steady:
                ends, lengths, table = ahead_of(grid, start, leads[-1])
            if backward:
                most = 2 * (grid.substeps * leads[-1] if steady else ends[-1]) + 1
                trail = np.empty((most, length + both_nows + 4))
            # Half-step 0 takes no time, and only finds the noise's rate. Simpson's rule still owes
            # some of that rate at the end of each substep.
            half, owed, step = 0, 0.0, 0
            for lead in range(len(leads)):
                substeps = grid.substeps * leads[lead] if steady else ends[leads[lead]]
                while substeps and half <= 2 * substeps:
                    if steady:
                        end = grid.angles[start] + half * grid.turn / 2 if seasonal else 0.0
                        dt, nows = grid.dt, unit_vector(end - grid.turn / 4) + unit_vector(end)
                        reset = False
                    else:
                        substep = max(half - 1, 0) // 2
                        dt, now = lengths[substep], load(table[substep], now_size)
                        nows, reset = now + now, half == 2 * ends[step] + 1
                    noisy = 0.0 if half == 0 else owed + dt / 6 if half % 2 else 4 * dt / 6
                    times = noisy, dt / 2 if half else 0.0, 1.0 * reset, owed
                    if backward:
                        store(trail[half], load(moments, length) + nows + times)
                    store(moments, evaluate(flow, (load(moments, length), p, nows, times)))
                    half, owed, step = half + 1, dt / 6 if half else 0.0, step + reset
                halves[lead], debts[lead] = half, owed
                for i in range(0 if backward else kept):
                    task.mean[start, lead, i] = moments[i]
                    for j in range(task.covariance.shape[3]):
                        task.covariance[start, lead, i, j] = (
                            matrices[0, i, j] + owed * matrices[1, i, j]
                        )
            if backward:
                weights[:] = 0
                for lead in range(len(leads) - 1, -1, -1):
                    for i in range(kept):
                        weights[i] += slopes.mean[start, lead, i]
                        for j in range(kept):
                            by_matrices[0, i, j] += slopes.covariance[start, lead, i, j]
                            by_matrices[1, i, j] += (
                                debts[lead] * slopes.covariance[start, lead, i, j]
                            )
                    for before in trail[halves[lead - 1] if lead else 0 : halves[lead]][::-1]:
                        nows, times = load(before[length:], both_nows), load(before[-4:], 4)
                        given = load(weights, slope_count), load(before, length), p, nows, times
                        store(weights, evaluate(flow_back, given))
                store(slopes.starts.mean[start], load(weights, size))
                for i, j in np.ndindex(size - known, size - known):
                    slopes.starts.covariance[start, i, j] = by_matrices[0, known + i, known + j]
                for i in range(count):
                    slopes.parameters[i] += weights[length + i]

    return kernel
