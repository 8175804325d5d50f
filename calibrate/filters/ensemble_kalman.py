"""The filter for any other model (Evensen 1994).

Members run one step from the observed values. Their hidden variables are then regressed on how
far they missed the next observation, which is taken as exact. Each member runs twice, with opposite
noise, so that chance correlations between members and noise cannot pass for information.
Through a gap they run free.
"""

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.compiler import Symbols
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import pseudo_inverse, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import ORIGIN, Precision, default_substeps, derived_seed
from calibrate.ensemble.dynamics import TimeGrid, turned, unit_vector
from calibrate.ensemble.members import pair_stepper, sample_covariance, sample_mean
from calibrate.ensemble.noise import pick, pool, stream
from calibrate.ensemble.schemes import heun
from calibrate.filters.base import Filter, Pass
from calibrate.model import Equations

_BLOCKS = 32
_SETTLING = 50  # steps with the observed variables held, which spread the members out


class EnsembleKalman(Filter):
    name = "ensemble Kalman"

    @staticmethod
    def applies(equations: Equations) -> bool:
        return True

    def run(self, task: Pass) -> None:
        equations, precision = self.dynamics.equations, self.dynamics.magnitudes.precision
        grid = self.dynamics.grid(
            self.record.steps, default_substeps(self.dynamics, self.parameters)
        )
        seed = derived_seed(self.seed, "filter")
        draws = pool(seed, equations.noises, precision)
        _ensemble_kalman_kernel(equations, precision)(task, grid, self.record.first, seed, draws)

    def _beginnings(self, steps: Integers) -> Integers:
        known = np.flatnonzero(complete(self.record.values))
        return known[np.searchsorted(known, self._anchors(steps))]


@compiled
def _ensemble_kalman_kernel(equations: Equations, precision: Precision) -> Kernel:
    size, d, hidden = equations.size, len(equations.observed), len(equations.hidden)
    count, noises = len(equations.parameters), equations.noises
    entries, gains, pair_size = size**2, hidden * d, 2 * size

    def regression(entries: Symbols) -> Symbols:
        covariance = square(entries)
        return (covariance[d:, :d] @ pseudo_inverse(covariance[:d, :d])).ravel()

    def correction(pair: Symbols, gain: Symbols, observed: Symbols) -> Symbols:
        x = pair[0::2]
        return np.repeat([*observed, *x[d:] + gain.reshape(hidden, d) @ (observed - x[:d])], 2)

    regress, correct = traced(regression, entries), traced(correction, pair_size, gains, d)
    carry = traced(lambda pair: np.repeat(pair[0::2], 2), pair_size)
    step, real = pair_stepper(equations, heun.step), np.dtype(precision).type

    def kernel(task: Pass, grid: TimeGrid, first_step: int, seed: int, draws: Floats) -> None:
        (parameters, series, rows, beginnings, moments), (angles, substeps, dt, turn) = task, grid
        pairs = np.empty((pair_size, _BLOCKS, LANES), real)
        members = pairs.reshape(size, 2, _BLOCKS * LANES)
        mean, covariance, gain = np.empty(size), np.empty((size, size)), np.empty(gains)
        p, rotation, row = load(parameters, count), unit_vector(turn), 0
        for start in range(len(rows)):
            beginning = beginnings[start]
            if start == 0 or beginning != beginnings[start - 1]:
                row, pairs[:], gain[:] = beginning - _SETTLING, ORIGIN, 0
            while row < rows[start]:
                first_season = unit_vector(angles[max(row, beginning)] + turn / 2)
                for block in range(_BLOCKS):
                    pair, season = load(pairs[:, block], pair_size), first_season
                    generator = stream(seed, first_step + row, block)
                    for _ in range(substeps):
                        generator, drawn = pick(generator)
                        noise = load(draws[drawn], noises)
                        pair = evaluate(step, (pair, p, season, (dt,), noise))
                        season = turned(season, rotation)
                    store(pairs[:, block], pair)
                row += 1
                if row > beginning:
                    sample_mean(members, _BLOCKS * LANES, mean)
                    sample_covariance(members, _BLOCKS * LANES, mean, covariance)
                    store(gain, evaluate(regress, (load(covariance.reshape(entries), entries),)))
                    if not np.isfinite(covariance.sum()):  # a wild value threw them: begin again
                        pairs[:], gain[:] = ORIGIN, 0
                observed, gained = load(series[max(row, beginning)], d), load(gain, gains)
                known = np.isfinite(series[max(row, beginning)].sum())
                for block in range(_BLOCKS):
                    pair = load(pairs[:, block], pair_size)
                    if known:
                        store(pairs[:, block], evaluate(correct, (pair, gained, observed)))
                    else:
                        store(pairs[:, block], evaluate(carry, (pair,)))
            sample_mean(members[d:], _BLOCKS * LANES, moments[start, :hidden])
            spread = moments[start, hidden:].reshape(hidden, hidden)
            sample_covariance(members[d:], _BLOCKS * LANES, moments[start, :hidden], spread)

    return kernel
