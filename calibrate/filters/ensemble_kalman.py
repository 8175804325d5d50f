"""The filter for any other model (Evensen 1994).

Members run one step from the observed values. Their hidden variables are then regressed on how
far they missed the next observation, which is taken as exact. Each member runs twice, with opposite
noise, so that chance correlations between members and noise cannot pass for information.
"""

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import pseudo_inverse, square
from calibrate.compiler.native import Kernel, compiled, evaluate, handle, load, store
from calibrate.ensemble import ORIGIN, Precision
from calibrate.ensemble.members import pair_stepper, sample_covariance, sample_mean
from calibrate.ensemble.noise import pick, stream
from calibrate.ensemble.season import direction, turned
from calibrate.model import Equations

_BLOCKS = 32
_SETTLING = 50  # steps with the observed variables held, which spread the members out


@compiled
def ensemble_kalman_kernel(equations: Equations, precision: Precision) -> Kernel:
    size, d, hidden = equations.size, len(equations.observed), len(equations.hidden)
    count, noises = len(equations.parameters), equations.noises
    entries, gains, pair_size = size**2, hidden * d, 2 * size

    def regression(entries: Symbols) -> Symbols:
        covariance = square(entries)
        return (covariance[d:, :d] @ pseudo_inverse(covariance[:d, :d])).ravel()

    def correction(pair: Symbols, gain: Symbols, observed: Symbols) -> Symbols:
        x = pair[0::2]
        return np.repeat([*observed, *x[d:] + gain.reshape(hidden, d) @ (observed - x[:d])], 2)

    regress, correct = handle(regression, entries), handle(correction, pair_size, gains, d)
    step, real = pair_stepper(equations, "heun"), np.dtype(precision).type

    def kernel(
        parameters: Floats,
        series: Floats,
        rows: Integers,
        beginnings: Integers,
        angles: Floats,
        turn: float,
        moments: Floats,
        dt: float,
        substeps: int,
        first_step: int,
        seed: int,
        pool: Floats,
    ) -> None:
        pairs = np.empty((pair_size, _BLOCKS, LANES), real)
        members = pairs.reshape(size, 2, _BLOCKS * LANES)
        mean, covariance, gain = np.empty(size), np.empty((size, size)), np.empty(gains)
        p, rotation, row = load(parameters, count), direction(turn / substeps), 0
        for start in range(len(rows)):
            beginning = beginnings[start]
            if start == 0 or beginning != beginnings[start - 1]:
                row, pairs[:], gain[:] = beginning - _SETTLING, ORIGIN, 0
            while row < rows[start]:
                first_season = direction(angles[max(row, beginning)] + turn / substeps / 2)
                for block in range(_BLOCKS):
                    pair, season = load(pairs[:, block], pair_size), first_season
                    generator = stream(seed, first_step + row, block)
                    for _ in range(substeps):
                        generator, drawn = pick(generator)
                        noise = load(pool[drawn], noises)
                        pair = evaluate(step, (pair, p, season, (dt / substeps,), noise))
                        season = turned(season, rotation)
                    store(pairs[:, block], pair)
                row += 1
                if row > beginning:
                    sample_mean(members, _BLOCKS * LANES, mean)
                    sample_covariance(members, _BLOCKS * LANES, mean, covariance)
                    store(gain, evaluate(regress, (load(covariance.reshape(entries), entries),)))
                    if not np.isfinite(covariance.sum()):  # a wild value threw them: begin again
                        pairs[:], gain[:] = ORIGIN, 0
                observed = load(series[max(row, beginning)], d)
                for block in range(_BLOCKS):
                    pair = load(pairs[:, block], pair_size)
                    store(pairs[:, block], evaluate(correct, (pair, load(gain, gains), observed)))
            sample_mean(members[d:], _BLOCKS * LANES, moments[start, :hidden])
            spread = moments[start, hidden:].reshape(hidden, hidden)
            sample_covariance(members[d:], _BLOCKS * LANES, moments[start, :hidden], spread)

    return kernel
