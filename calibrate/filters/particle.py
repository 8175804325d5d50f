"""The particle filter, for any model. Its particles step in the ensemble's vector registers.

They are steered to the observed variables, weighted by the measured columns, and resampled after
each row. Where one variable is hidden they are resampled in its order, and their next noise comes
from a lattice (Gerber and Chopin 2015). That makes the likelihood far less noisy, and nearly smooth
in the parameters.
"""

import math
from functools import cache, partial

import numpy as np
from numba import njit
from scipy.special import ndtri

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols, Value, apply
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import SCHEMES, Dynamics, derived_seed
from calibrate.ensemble.noise import pick, stream
from calibrate.ensemble.scheme import Step
from calibrate.ensemble.timing import Schedule
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.bridge import landed, steered
from calibrate.filters.gaussian import copy
from calibrate.model import Equations

_POOL_BITS = 17  # its noise reaches 4.5 deviations
_PRIMES = [n for n in range(2, 90) if all(n % k for k in range(2, n))]


class Particle(Filter):
    title = "particle filter"

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        return True

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        return True

    def schedule(self, period: range) -> Schedule:
        reads_at = SCHEMES[self.settings.scheme].reads_at
        return self.dynamics.schedule(period, self.substeps, reads_at)

    def run(self, task: Pass, keep: Keep) -> None:
        equations, blocks = self.dynamics.equations, -(-self.settings.particles // LANES)
        step = SCHEMES[self.settings.scheme].step
        assert step
        kernel = _particle_kernel(equations, step)
        first_step, seed = (
            self.record.span.stop - len(task.values),
            derived_seed(self.seed, "filter"),
        )
        kernel(task, blocks, seed, first_step, _pool(max(equations.noises, equations.size)))


@cache
def _pool(lattices: int) -> Floats:
    """Rows of the normal's quantiles, in the orders of some lattices and last in a random one.

    Each row is given twice, so that a run of draws may begin anywhere in the first half.
    """
    count = 2**_POOL_BITS
    strides = [int(math.sqrt(prime) % 1 * count) | 1 for prime in _PRIMES[:lattices]]
    orders = [
        *(np.outer(strides, np.arange(count)) % count),
        np.random.default_rng(0).permutation(count),
    ]
    return np.tile(ndtri((np.array(orders) + 0.5) / count), 2)


@compiled
def _particle_kernel(equations: Equations, step: Step) -> Kernel:
    (size, count, width), noises = equations.drift.inputs, equations.noises
    d, columns, entries, length = len(equations.observed), len(equations.columns), size**2, size + 1
    lasting = [k for k in range(d, size) if equations.carried[k]]
    ordered_by = lasting[0] if len(lasting) == 1 else -1

    def drawn(mean: Symbols, covariance: Symbols, draws: Symbols) -> Symbols:
        return np.append(equations.clipped(mean + cholesky(square(covariance)) @ draws), 0.0)

    def weighed(particle: Symbols, p: Symbols, now: Symbols, values: Symbols) -> list[Value]:
        weight = particle[-1] + equations.log_density(particle[:-1], p, now, values[d:])
        return [apply("where", abs(particle[:-1].sum() + weight) < math.inf, weight, -math.inf)]

    draw, weigh = traced(drawn, size, entries, size), traced(weighed, length, count, width, columns)
    reset = traced(lambda particle: particle * np.append(equations.carried, 0.0), length)
    steer, land = (
        traced(partial(each, equations, step), length, count, width, 2, d, noises)
        for each in (steered, landed)
    )

    def kernel(task: Pass, blocks: int, seed: int, first_step: int, pool: Floats) -> None:
        (ends, lengths, moments), p, total = (
            task.schedule,
            load(task.parameters, count),
            blocks * LANES,
        )
        cloud, draws = np.empty((length, blocks, LANES)), np.empty((len(pool) - 1, blocks, LANES))
        particles, flat_draws = cloud.reshape(length, total), draws.reshape(len(draws), total)
        before, order = np.zeros((size, total)), np.arange(total)
        mean, covariance = load(task.state, size), np.empty(entries)
        for i, j in np.ndindex(size, size):
            covariance[i * size + j] = task.state[task.size * (1 + i) + j]
        lost = True
        for row in range(*task.rows):
            generator, target = stream(seed, first_step + row, 0), load(task.values[row], d)
            if lost:  # at first, and again after a value that no particle could have given
                generator = _fill(flat_draws, size, pool, True, generator)
                for block in range(blocks):
                    law = mean, load(covariance, entries), load(draws[:, block], size)
                    store(cloud[:, block], evaluate(draw, law))
                for i, k in np.ndindex(d, total):
                    if math.isfinite(task.values[row, i]):
                        particles[i, k] = task.values[row, i]
            else:
                for i in range(task.size - size):
                    copy(particles[i], before[i])
                for block in range(blocks):
                    store(cloud[:, block], evaluate(reset, (load(cloud[:, block], length),)))
                left = lengths[ends[row - 1] : ends[row]].sum()
                for substep in range(ends[row - 1], ends[row]):
                    generator = _fill(flat_draws, noises, pool, substep == ends[row - 1], generator)
                    now, times = load(moments[substep], width), (lengths[substep], left)
                    for block in range(blocks):
                        one, noise = load(cloud[:, block], length), load(draws[:, block], noises)
                        if d and substep == ends[row] - 1:
                            store(
                                cloud[:, block], evaluate(land, (one, p, now, times, target, noise))
                            )
                        else:
                            store(
                                cloud[:, block],
                                evaluate(steer, (one, p, now, times, target, noise)),
                            )
                    left -= lengths[substep]
            now, values = load(task.now[row], width), load(task.values[row], columns)
            for block in range(blocks):
                weight = evaluate(weigh, (load(cloud[:, block], length), p, now, values))
                store(cloud[size:, block], weight)
            task.log_densities[row] = _normalize(particles[size])
            lost = not math.isfinite(task.log_densities[row])
            if lost:
                if not task.states.size:
                    return
                copy(task.state, task.states[row])
                continue
            if task.states.size:
                _weighted_moments(particles, before, task.size, task.states[row])
            if ordered_by >= 0:
                _sort_roughly(particles[ordered_by], particles[size], order)
            _resample(particles, order, (pick(generator)[0] >> np.uint64(11)) / 2.0**53)

    return kernel


@njit
def _fill(draws: Floats, rows: int, pool: Floats, lattice: bool, generator: np.uint64) -> np.uint64:
    """Fill some rows with runs from the pool, and return the generator's next state."""
    for row in range(rows):
        generator, _ = pick(generator)
        first = np.int64(generator >> np.uint64(64 - _POOL_BITS))
        copy(pool[row if lattice else -1, first:], draws[row])
    return generator


@njit(error_model="numpy")
def _normalize(weights: Floats) -> float:
    """Turn log weights into shares, and return the log of their mean."""
    largest, total = -math.inf, 0.0
    for weight in weights:
        largest = max(largest, weight)
    for k in range(len(weights)):
        weights[k] = math.exp(weights[k] - largest)
        total += weights[k]
    for k in range(len(weights)):
        weights[k] *= 1 / total
    return largest + math.log(total / len(weights))


@njit(fastmath={"reassoc", "contract"})
def _weighted_moments(particles: Floats, before: Floats, size: int, state: Floats) -> None:
    weights, n = particles[-1], len(before)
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


@njit(error_model="numpy")
def _sort_roughly(values: Floats, weights: Floats, order: Integers) -> None:
    """Into as many bins as there are values, which takes a tenth of the time of a full sort."""
    count, low, high = len(values), math.inf, -math.inf
    for k in range(count):
        if weights[k]:
            low, high = min(low, values[k]), max(high, values[k])
    scale = (count - 1) / (high - low) if high > low else 0.0
    bins, firsts = np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
    for k in range(count):
        if weights[k]:
            bins[k] = max(min(int((values[k] - low) * scale), count - 1), 0)
        firsts[bins[k] + 1] += 1
    for k in range(count):
        firsts[k + 1] += firsts[k]
    for k in range(count):
        order[firsts[bins[k]]] = k
        firsts[bins[k]] += 1


@njit
def _resample(particles: Floats, order: Integers, offset: float) -> None:
    """Systematic resampling: evenly spaced picks along the weights, taken in this order."""
    count, reached = len(order), 0.0
    # The number of particles that end at each pick, whose running sum needs no branch.
    parents, spare = np.zeros(count + 1, np.int64), np.empty(count)
    for k in range(count):
        reached += particles[-1, order[k]] * count
        parents[min(int(reached + offset), count)] += 1
    passed = 0
    for k in range(count):
        passed += parents[k]
        parents[k] = order[min(passed, count - 1)]
    for row in particles[:-1]:
        for k in range(count):
            spare[k] = row[parents[k]]
        copy(spare, row)
