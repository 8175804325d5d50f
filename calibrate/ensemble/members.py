"""The ensemble kernel. A block of antithetic pairs stays in registers for its whole path.

Two blocks go together, which fills the widest registers and hides the wait for each result.
"""

from functools import partial

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler.emit import LANES
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import noise
from calibrate.ensemble.dynamics import Dynamics
from calibrate.ensemble.magnitudes import Precision
from calibrate.ensemble.member_slopes import slopes_kernel
from calibrate.ensemble.noise import draws, picks, streams
from calibrate.ensemble.pairs import drawn_pair, moved_pair
from calibrate.ensemble.scheme import Step, Task
from calibrate.ensemble.timing import ahead_of, turned, unit_vector
from calibrate.model import Equations


def run_members(step: Step, dynamics: Dynamics, task: Task, slopes: Task | None = None) -> None:
    """Do a task, or find its `slopes`, with an ensemble whose members take this step."""
    equations, precision = dynamics.equations, dynamics.magnitudes.precision
    uncertain = task.starts.covariance.shape[-1]
    pool = noise.pool(task.seed, max(equations.noises, uncertain), precision)
    design = equations, step, precision, uncertain, dynamics.steady
    if slopes is None:
        _ensemble_kernel(*design)(task, pool)
    else:
        slopes_kernel(*design, task.mean.shape[2])(task, slopes, pool)


@compiled
def _ensemble_kernel(
    equations: Equations, step: Step, precision: Precision, uncertain: int, steady: bool
) -> Kernel:
    size, noises, now_size = equations.size, equations.noises, equations.now_size
    count, entries = len(equations.parameters), uncertain**2
    observed_rows = 2 * len(equations.observed) or 2 * size

    draw = traced(partial(drawn_pair, equations), size, entries, uncertain)
    advance = traced(partial(moved_pair, equations, step), 2 * size, count, now_size, 1, noises)
    reset = traced(lambda pair: pair * equations.carried.repeat(2), 2 * size)
    width, real = max(uncertain, 1), np.dtype(precision).type

    def kernel(task: Task, pool: Floats) -> None:
        (dates, centres, covariances), grid = task.starts, task.grid
        leads, kept, pairs = task.leads, task.mean.shape[2], task.size // 2
        doubles = -(-pairs // (2 * LANES))
        paths = np.empty((len(leads), 2 * kept, doubles, 2, LANES), real)
        by_member = paths.reshape(len(leads), kept, 2, doubles * 2 * LANES)
        uncertainties = covariances.reshape(len(dates), entries)
        p, rotation = load(task.parameters, count), unit_vector(grid.turn)
        for start in range(len(dates)):
            centre, uncertainty = load(centres[start], size), load(uncertainties[start], entries)
            first_season = unit_vector(grid.angles[start] + grid.turn / 2)
            if not steady:
                ends, lengths, moments = ahead_of(grid, start, leads[-1])
            for double in range(doubles):
                generators, rows = picks(streams(task.seed, dates[start], double))
                pair = evaluate(draw, (centre, uncertainty, draws(pool, rows, width)))
                season, reached = first_season, 0
                for lead in range(len(leads)):
                    if steady:
                        for _ in range((leads[lead] - reached) * grid.substeps):
                            generators, rows = picks(generators)
                            kicks = draws(pool, rows, noises)
                            pair = evaluate(advance, (pair, p, season, (grid.dt,), kicks))
                            season = turned(season, rotation)
                    else:
                        for k in range(reached, leads[lead]):
                            pair = evaluate(reset, (pair,))
                            for substep in range(ends[k], ends[k + 1]):
                                generators, rows = picks(generators)
                                kicks = draws(pool, rows, noises)
                                now = load(moments[substep], now_size)
                                pair = evaluate(advance, (pair, p, now, (lengths[substep],), kicks))
                    reached = leads[lead]
                    if kept == size:
                        store(paths[lead, :, double], pair)
                    else:
                        store(paths[lead, :, double], pair[:observed_rows])
            for lead in range(len(leads)):
                values, mean = by_member[lead], task.mean[start, lead]
                _mean(values, pairs, mean)
                if task.covariance.size:
                    _covariance(values, pairs, mean, task.covariance[start, lead])
                if task.members.size:
                    _keep(values, pairs, task.members[start, lead])

    return kernel


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _mean(values: Floats, pairs: int, mean: Floats) -> None:
    """Reduce (variables, 2, at least `pairs`) in float64."""
    for i in range(len(mean)):
        total = 0.0
        for pair in range(pairs):
            total += np.float64(values[i, 0, pair] + values[i, 1, pair])
        mean[i] = total / (2 * pairs)


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _covariance(values: Floats, pairs: int, mean: Floats, covariance: Floats) -> None:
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
