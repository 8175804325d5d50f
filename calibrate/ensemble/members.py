"""The ensemble kernel. A block of antithetic pairs stays in registers for its whole path."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import noise
from calibrate.ensemble.dynamics import Dynamics, turned, unit_vector
from calibrate.ensemble.magnitudes import Precision
from calibrate.ensemble.noise import pick, stream
from calibrate.ensemble.scheme import Task
from calibrate.model import Equations

Drift: TypeAlias = Callable[[Symbols], Symbols]
# One substep from (drift, state, dt, kick), written once for numbers, arrays and expressions.
Step: TypeAlias = Callable[[Drift, Symbols, Value, Symbols], Symbols]


def run_members(step: Step, dynamics: Dynamics, task: Task) -> None:
    """Do a task with an ensemble whose members take this step."""
    equations, precision = dynamics.equations, dynamics.magnitudes.precision
    pool = noise.pool(task.seed, max(equations.noises, len(equations.hidden)), precision)
    _ensemble_kernel(equations, step, precision)(task, pool)


def pair_stepper(equations: Equations, step: Step) -> int:
    """The program that steps an antithetic pair, whose variables are interleaved."""

    def both(pair: Symbols, p: Symbols, season: Symbols, dt: Symbols, draws: Symbols) -> Symbols:
        def moved(x: Symbols, draws: Symbols) -> Symbols:
            kick = equations.kick(x, p, season, dt[0], draws)
            return step(lambda state: equations.drift(state, p, season), x, dt[0], kick)

        return np.column_stack([moved(pair[0::2], draws), moved(pair[1::2], -draws)]).ravel()

    return traced(both, 2 * equations.size, len(equations.parameters), 2, 1, equations.noises)


@compiled
def _ensemble_kernel(equations: Equations, step: Step, precision: Precision) -> Kernel:
    size, hidden, noises = equations.size, len(equations.hidden), equations.noises
    count, entries, observed_rows = len(equations.parameters), hidden**2, 2 * (size - hidden)

    def draw_pair(centre: Symbols, uncertainty: Symbols, draws: Symbols) -> Symbols:
        offset = np.concatenate([np.zeros(size - hidden), cholesky(square(uncertainty)) @ draws])
        return np.column_stack([centre + offset, centre - offset]).ravel()

    draw, advance = traced(draw_pair, size, entries, hidden), pair_stepper(equations, step)
    width, real = max(hidden, 1), np.dtype(precision).type

    def kernel(task: Task, pool: Floats) -> None:
        (dates, centres, covariances), (angles, substeps, dt, turn) = task.starts, task.grid
        leads, kept, pairs = task.leads, task.mean.shape[2], task.size // 2
        blocks = -(-pairs // LANES)
        paths = np.empty((len(leads), 2 * kept, blocks, LANES), real)
        by_member = paths.reshape(len(leads), kept, 2, blocks * LANES)
        uncertainties = covariances.reshape(len(dates), entries)
        p, rotation = load(task.parameters, count), unit_vector(turn)
        for start in range(len(dates)):
            centre, uncertainty = load(centres[start], size), load(uncertainties[start], entries)
            first_season = unit_vector(angles[start] + turn / 2)
            for block in range(blocks):
                generator, row = pick(stream(task.seed, dates[start], block))
                pair = evaluate(draw, (centre, uncertainty, load(pool[row], width)))
                season, reached = first_season, 0
                for lead in range(len(leads)):
                    for _ in range((leads[lead] - reached) * substeps):
                        generator, row = pick(generator)
                        pair = evaluate(advance, (pair, p, season, (dt,), load(pool[row], noises)))
                        season = turned(season, rotation)
                    reached = leads[lead]
                    if kept == size:
                        store(paths[lead, :, block], pair)
                    else:
                        store(paths[lead, :, block], pair[:observed_rows])
            for lead in range(len(leads)):
                values, mean = by_member[lead], task.mean[start, lead]
                sample_mean(values, pairs, mean)
                if task.covariance.size:
                    sample_covariance(values, pairs, mean, task.covariance[start, lead])
                if task.members.size:
                    _keep(values, pairs, task.members[start, lead])

    return kernel


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def sample_mean(values: Floats, pairs: int, mean: Floats) -> None:
    """Reduce (variables, 2, at least `pairs`) in float64."""
    for i in range(len(mean)):
        total = 0.0
        for pair in range(pairs):
            total += np.float64(values[i, 0, pair] + values[i, 1, pair])
        mean[i] = total / (2 * pairs)


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def sample_covariance(values: Floats, pairs: int, mean: Floats, covariance: Floats) -> None:
    for i in range(len(mean)):
        for j in range(i + 1):
            total, mean_i, mean_j = 0.0, values.dtype.type(mean[i]), values.dtype.type(mean[j])
            for pair in range(pairs):
                one = (values[i, 0, pair] - mean_i) * (values[j, 0, pair] - mean_j)
                other = (values[i, 1, pair] - mean_i) * (values[j, 1, pair] - mean_j)
                total += np.float64(one + other)
            # Antithetic pairs pin the mean, so estimating it costs no degree of freedom.
            covariance[i, j] = covariance[j, i] = total / (2 * pairs)


@njit
def _keep(values: Floats, pairs: int, members: Floats) -> None:
    for i in range(len(values)):
        for pair in range(pairs):
            members[i, pair], members[i, pairs + pair] = values[i, 0, pair], values[i, 1, pair]
