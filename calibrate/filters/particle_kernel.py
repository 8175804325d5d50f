"""The numba kernel of the particle filter. It runs a model's loops, and resamples between rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.kernel import helper, kernel, run_loop
from calibrate.compiler.machine_code import INCREMENT, KEY_STEP, MULTIPLIER
from calibrate.filters.resampling import put_in_bins, resample
from calibrate.process.ensemble_kernels import stream

_DRAW, _RESET, _STEER, _LAND, _WEIGH, _TALLY = range(6)


class Data(NamedTuple):
    """The rows of all series, as in `Rows`, with a number for each series' name.

    Each row has so many `counts` of the `substeps`, each of which is `now` and a length. A series
    begins with the values in `observed`. The particles are resampled in the order of the variable
    `ordered_by`, unless that is -1. If they are `keyed`, the last row of noise has their keys.
    The loops have a call for each member, or for each of its series if those have `own_parameters`.
    """

    values: Floats
    now: Floats
    steps: Integers
    bounds: Integers
    names: Integers
    counts: Integers
    substeps: Floats
    observed: Floats
    pool: Floats
    own_parameters: bool
    keyed: bool
    noises: int
    ordered_by: int


class Memory(NamedTuple):
    """The `particles` have a row for each variable, one of weights and one of their factors."""

    particles: Floats
    noise: Floats
    before: Floats
    bins: Integers
    work: Integers
    tallies: Floats
    constants: Floats


class Outputs(NamedTuple):
    """For each member and row a log density, and a mean followed by a covariance if those fit.

    Some `particles` are kept at each of the `rows`.
    """

    log_densities: Floats
    states: Floats
    rows: Integers
    particles: Floats


@helper
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@helper
def _following(generator: np.uint64) -> np.uint64:
    return generator * np.uint64(MULTIPLIER) + np.uint64(INCREMENT)


@helper
def _fill(draws: Floats, rows: int, pool: Floats, lattice: bool, generator: np.uint64) -> np.uint64:
    """Fill some rows with runs from the pool, and return the generator's next state."""
    for row in range(rows):
        generator = _following(generator)
        first = (generator >> np.uint64(32)) * np.uint64(pool.shape[1] // 2) >> np.uint64(32)
        source, target = pool[row if lattice else len(pool) - 1, first:], draws[row]
        for k in range(len(target)):
            target[k] = source[k]
    return generator


@helper
def _fill_keys(keys: Floats, generator: np.uint64) -> np.uint64:
    generator = _following(generator)
    for k in range(len(keys)):
        keys[k] = generator * 2.0**-64 + k * KEY_STEP
    return generator


@helper
def _largest(values: Floats) -> float:
    largest = -math.inf
    for value in values:
        largest = max(largest, value)
    return largest


@helper
def _weighted_moments(particles: Floats, before: Floats, state: Floats) -> None:
    """Of the variables and, if the state has room for that, of what they were a row before."""
    n, size = len(before), int(math.sqrt(len(state)))
    weights = particles[n]
    for i in range(size):
        values, total = particles[i] if i < n else before[i - n], 0.0
        for k in range(len(weights)):
            total += weights[k] * values[k] if weights[k] else 0.0
        state[i] = mean = total
        for j in range(i + 1):
            others, other_mean, total = particles[j] if j < n else before[j - n], state[j], 0.0
            for k in range(len(weights)):
                product = (values[k] - mean) * (others[k] - other_mean)
                total += weights[k] * product if weights[k] else 0.0
            state[size * (1 + i) + j] = state[size * (1 + j) + i] = total


@helper
def _series(
    loops: Integers,
    data: Data,
    series: int,
    substep: int,
    member: int,
    seed: int,
    law: Floats,
    memory: Memory,
    outputs: Outputs,
) -> None:
    particles, noise, before, bins, work, tallies, constants = memory
    size, total, width, d = len(before), len(bins), data.now.shape[1], data.observed.shape[1]
    states, weights, lost, wanted = outputs.states[member], particles[size], True, 0
    call = member * len(data.names) + series if data.own_parameters else member
    for row in range(data.bounds[series], data.bounds[series + 1]):
        generator, count = stream(seed, data.steps[row], data.names[series]), data.counts[row]
        observed = data.values[row, :d] if count else data.observed[series]
        if lost:  # at first, and again after a value that no particle could have given
            generator = _fill(noise, size, data.pool, True, generator)
            _copy(law, constants)
            run_loop(loops[_DRAW], call, 0, 1)
            for i in range(d):
                if math.isfinite(observed[i]):
                    particles[i].fill(observed[i])
        _copy(data.values[row], constants[width + 2 :])
        if not lost:
            for i in range(size if states.shape[1] > size + size**2 else 0):
                _copy(particles[i], before[i])
            run_loop(loops[_RESET], call, 0, 1)
            left = 0.0
            for k in range(substep, substep + count):
                left += data.substeps[k, width]
            for k in range(count):
                generator = _fill(noise, data.noises, data.pool, k == 0, generator)
                if data.keyed:
                    generator = _fill_keys(noise[-1], generator)
                _copy(data.substeps[substep + k], constants)
                constants[width + 1] = left
                run_loop(loops[_LAND if k == count - 1 else _STEER], call, 0, 1)
                left -= float(constants[width])
        substep += count

        # Each lane keeps its own largest weight and sums, which are then brought together.
        _copy(data.now[row], constants)
        tallies.fill(-math.inf)
        run_loop(loops[_WEIGH], call, 0, 1)
        constants[width] = _largest(tallies[0])
        tallies[0].fill(0)
        run_loop(loops[_TALLY], call, 0, 1)
        mass = 0.0
        for value in tallies[0]:
            mass += value
        outputs.log_densities[member, row] = constants[width] + math.log(mass / total)
        lost = not math.isfinite(outputs.log_densities[member, row])
        if lost and not states.shape[1]:
            return
        if lost:
            _copy(law, states[row])
            continue

        for k in range(total):
            weights[k] *= 1 / mass
        _weighted_moments(particles, before, states[row])
        if data.ordered_by >= 0:
            put_in_bins(
                particles[data.ordered_by], -_largest(tallies[1]), _largest(tallies[2]), bins
            )
        alike = d  # in every particle
        for i in range(d):
            alike = alike if math.isfinite(observed[i]) else 0
        offset = (_following(generator) >> np.uint64(11)) / 2.0**53
        resample(particles[alike : size + 1], bins, offset, work)
        while wanted < len(outputs.rows) and outputs.rows[wanted] <= row:
            kept = outputs.particles[member, wanted]
            for k in range(kept.shape[1] if outputs.rows[wanted] == row else 0):
                for i in range(size):
                    kept[i, k] = particles[i, (2 * k + 1) * total // (2 * kept.shape[1])]
            wanted += 1


@kernel
def run(
    loops: Integers, data: Data, laws: Floats, seeds: Integers, memory: Memory, outputs: Outputs
) -> None:
    """A pass through every series for each member. One member's `laws` may serve them all."""
    for member in range(len(seeds)):
        substep: Any = np.int64(0)  # A plain 0 would have numba compile the helper twice.
        for series in range(len(data.names)):
            law = laws[member % len(laws), series]
            _series(loops, data, series, substep, member, seeds[member], law, memory, outputs)
            for row in range(data.bounds[series], data.bounds[series + 1]):
                substep += data.counts[row]
