"""The numba kernels of an ensemble, which seed it, run its loops and sum over its members."""

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.kernel import helper, kernel, run_loop


@helper
def stream(seed: int, step: int, block: int) -> np.uint64:
    """The state of the generator that belongs to one block of members from one date."""
    state = np.uint64(0)
    for key in (seed, step, block):  # SplitMix64 (Steele, Lea and Flood 2014)
        state += np.uint64(key) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


@helper
def _seed(generators: Integers, seed: int, step: int) -> None:
    for group in range(len(generators)):
        generators[group, 0] = stream(seed, step, 2 * group)
        generators[group, 1] = stream(seed, step, 2 * group + 1)


@helper
def _moments(values: Floats, pairs: int, mean: Floats, covariance: Floats) -> None:
    """Reduce (variables, 2, at least `pairs`) in float64. The covariance may have no columns."""
    for i in range(len(mean)):
        total = 0.0
        for pair in range(pairs):
            total += np.float64(values[i, 0, pair] + values[i, 1, pair])
        mean[i] = total / (2 * pairs)
    for i in range(covariance.shape[1]):
        for j in range(i + 1):
            total, mean_i, mean_j = 0.0, values.dtype.type(mean[i]), values.dtype.type(mean[j])
            for pair in range(pairs):
                one = (values[i, 0, pair] - mean_i) * (values[j, 0, pair] - mean_j)
                other = (values[i, 1, pair] - mean_i) * (values[j, 1, pair] - mean_j)
                total += np.float64(one + other)
            # Antithetic pairs pin the mean, so estimating it costs no degree of freedom.
            covariance[i, j] = covariance[j, i] = total / (2 * pairs)


@helper
def _add_lanes(lanes: Floats, totals: Floats) -> None:
    """Add each of the last rows to its total."""
    first = len(lanes) - len(totals)
    for i in range(len(totals)):
        total = 0.0
        for lane in range(lanes.shape[1]):
            total += np.float64(lanes[first + i, lane])
        totals[i] += total


@kernel
def forecast(
    loop: Integers,
    seed: int,
    steps: Integers,
    pairs: int,
    generators: Integers,
    paths: Floats,
    mean: Floats,
    covariance: Floats,
    members: Floats,
) -> None:
    """The loop leaves one start's members in `paths`, over (leads, variables, 2, pairs)."""
    for start in range(len(steps)):
        _seed(generators, seed, steps[start])
        run_loop(loop, start, 0, len(generators))
        for lead in range(len(paths)):
            _moments(paths[lead], pairs, mean[start, lead], covariance[start, lead])
            if members.shape[3]:
                for i in range(members.shape[2]):
                    for side in range(2):
                        found, kept = paths[lead, i, side], members[start, lead, i, side * pairs :]
                        for pair in range(pairs):
                            kept[pair] = found[pair]


@kernel
def differentiate(
    recording: Integers,
    reverse: Integers,
    seed: int,
    steps: Integers,
    pairs: int,
    generators: Integers,
    adjoint: Floats,
    by_law: Floats,
    by_parameters: Floats,
    by_laws: Floats,
) -> None:
    """Each group is run again on the same noise, and then in reverse while its trail is at hand."""
    for start in range(len(steps)):
        _seed(generators, seed, steps[start])
        for group in range(len(generators)):
            run_loop(recording, start, group, group + 1)
            adjoint.fill(0)
            run_loop(reverse, start, group, group + 1)
            _add_lanes(adjoint, by_parameters)
            _add_lanes(by_law, by_laws[start])
