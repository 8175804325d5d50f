"""The ensemble kernel. A block of antithetic pairs stays in registers for its whole path."""

import numpy as np
from numba import njit

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, handle, load, store
from calibrate.ensemble.magnitudes import Precision
from calibrate.ensemble.noise import pick, stream
from calibrate.ensemble.season import direction, turned
from calibrate.model import Equations
from calibrate.model.schemes import advance


def pair_stepper(equations: Equations, scheme: str) -> int:
    """The program that steps an antithetic pair, whose variables are interleaved."""

    def step(pair: Symbols, p: Symbols, season: Symbols, dt: Symbols, noise: Symbols) -> Symbols:
        one = advance(equations, scheme, pair[0::2], p, season, dt[0], noise)
        other = advance(equations, scheme, pair[1::2], p, season, dt[0], -noise)
        return np.column_stack([one, other]).ravel()

    return handle(step, 2 * equations.size, len(equations.parameters), 2, 1, equations.noises)


@compiled
def ensemble_kernel(equations: Equations, scheme: str, precision: Precision) -> Kernel:
    size, hidden, noises = equations.size, len(equations.hidden), equations.noises
    count, entries, observed_rows = len(equations.parameters), hidden**2, 2 * (size - hidden)

    def draw_pair(centre: Symbols, uncertainty: Symbols, noise: Symbols) -> Symbols:
        offset = np.concatenate([np.zeros(size - hidden), cholesky(square(uncertainty)) @ noise])
        return np.column_stack([centre + offset, centre - offset]).ravel()

    draw, step = handle(draw_pair, size, entries, hidden), pair_stepper(equations, scheme)
    width, real = max(hidden, 1), np.dtype(precision).type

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
        dates: Integers,
        seed: int,
        pool: Floats,
        pairs: int,
        members: Floats,
    ) -> None:
        kept, blocks = mean.shape[2], -(-pairs // LANES)
        paths = np.empty((len(leads), 2 * kept, blocks, LANES), real)
        by_member = paths.reshape(len(leads), kept, 2, blocks * LANES)
        p, rotation = load(parameters, count), direction(turn)
        for start in range(len(dates)):
            centre, uncertainty = load(centres[start], size), load(uncertainties[start], entries)
            first_season = direction(angles[start] + turn / 2)
            for block in range(blocks):
                generator, row = pick(stream(seed, dates[start], block))
                pair = evaluate(draw, (centre, uncertainty, load(pool[row], width)))
                season, reached = first_season, 0
                for lead in range(len(leads)):
                    for _ in range((leads[lead] - reached) * substeps):
                        generator, row = pick(generator)
                        pair = evaluate(step, (pair, p, season, (dt,), load(pool[row], noises)))
                        season = turned(season, rotation)
                    reached = leads[lead]
                    if kept == size:
                        store(paths[lead, :, block], pair)
                    else:
                        store(paths[lead, :, block], pair[:observed_rows])
            for lead in range(len(leads)):
                sample_mean(by_member[lead], pairs, mean[start, lead])
                if covariance.size:
                    sample_covariance(
                        by_member[lead], pairs, mean[start, lead], covariance[start, lead]
                    )
                if members.size:
                    _keep(by_member[lead], pairs, members[start, lead])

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
