"""The particle filter, for any model. Its particles step in the ensemble's vector registers.

They are steered to the observed variables, weighted by the measured columns, and resampled after
each row. Where one variable is hidden they are resampled in its order, and their next noise comes
from a lattice (Gerber and Chopin 2015). That makes the likelihood far less noisy, and nearly smooth
in the parameters.
"""

import math
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy.special import ndtri

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols, Value, apply
from calibrate.compiler.emit import LANES
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import SCHEMES, Dynamics, derived_seed
from calibrate.ensemble.noise import aligned, pick, stream
from calibrate.ensemble.scheme import Step
from calibrate.ensemble.timing import Schedule
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.bridge import landed, steered
from calibrate.filters.gaussian import copy
from calibrate.filters.resampling import put_in_bins, resample
from calibrate.filters.timetables import schedule_of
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
        return schedule_of(self.dynamics, period, self.substeps, reads_at)

    def run(self, task: Pass, keep: Keep) -> None:
        equations, blocks = self.dynamics.equations, -(-self.settings.particles // LANES)
        step = SCHEMES[self.settings.scheme].step
        assert step
        kernel = _particle_kernel(equations, step)
        first_step, seed = (
            self.record.span.stop - len(task.values),
            derived_seed(self.seed, "filter"),
        )
        pool = _pool(max(equations.noises, equations.size))
        kernel(task, _Swarm.empty(equations, blocks), seed, first_step, pool)


class _Swarm(NamedTuple):
    """A kernel's memory. The particles have a row for each variable and then one of weights.

    `cloud`, `weights` and `draws` are views of these and of the noise as (blocks, rows, lanes).
    The `factors` of the weights are those of the last landing.
    """

    particles: Floats
    noise: Floats
    cloud: Floats
    weights: Floats
    draws: Floats
    factors: Floats
    before: Floats
    bins: Integers
    work: Integers
    lanes: Floats

    @classmethod
    def empty(cls, equations: Equations, blocks: int) -> Self:
        size, total = equations.size, blocks * LANES
        particles, noise = aligned((size + 1, total)), aligned((max(equations.noises, size), total))
        cloud, weights, draws = (
            rows.reshape(-1, blocks, LANES).swapaxes(0, 1)
            for rows in (particles, particles[size:], noise)
        )
        factors, before, bins = np.ones(weights.shape), np.zeros((size, total)), np.arange(total)
        work, lanes = np.empty((4, total + 2), np.int64), np.empty((3, LANES))
        return cls(particles, noise, cloud, weights, draws, factors, before, bins, work, lanes)


@cache
def _pool(lattices: int) -> Floats:
    """Rows of the normal's quantiles, in the orders of some lattices and last in a random one.

    Each row is given twice, so that a run of draws may begin anywhere in the first half. In
    float32, the part of a row that is in use fits the processor's cache.
    """
    count = 2**_POOL_BITS
    strides = [int(math.sqrt(prime) % 1 * count) | 1 for prime in _PRIMES[:lattices]]
    orders = [
        *(np.outer(strides, np.arange(count)) % count),
        np.random.default_rng(0).permutation(count),
    ]
    return np.tile(ndtri((np.array(orders) + 0.5) / count).astype(np.float32), 2)


@compiled
def _particle_kernel(equations: Equations, step: Step) -> Kernel:
    (size, count, width), noises = equations.drift.inputs, equations.noises
    d, columns, entries, length = len(equations.observed), len(equations.columns), size**2, size + 1
    moving = length if d else size  # only steering changes a weight between rows
    lasting = [k for k in range(d, size) if equations.carried[k]]
    ordered_by = lasting[0] if len(lasting) == 1 else -1

    def drawn(mean: Symbols, covariance: Symbols, draws: Symbols) -> Symbols:
        return np.append(equations.clipped(mean + cholesky(square(covariance)) @ draws), 0.0)

    def weighed(
        particle: Symbols, p: Symbols, now: Symbols, values: Symbols, largest: Symbols
    ) -> list[Value]:
        """The log weight, and the largest so far."""
        weight = particle[-1] + equations.log_density(particle[:-1], p, now, values[d:])
        weight = apply("where", abs(particle[:-1].sum() + weight) < math.inf, weight, -math.inf)
        return [weight, _larger(weight, largest[0])]

    def tallied(
        particle: Symbols, factor: Symbols, largest: Symbols, tally: Symbols
    ) -> list[Value]:
        """The weight, their sum so far, and how far down and up those with any weight reach."""
        weight, key = factor[0] * apply("exp", particle[-1] - largest[0]), particle[ordered_by]
        reach = (apply("where", weight, each, -math.inf) for each in (-key, key))
        return [weight, tally[0] + weight, *map(_larger, reach, tally[1:])]

    draw, tally = traced(drawn, size, entries, size), traced(tallied, length, 1, 1, 3)
    weigh = traced(weighed, length, count, width, columns, 1)
    reset = traced(lambda particle: particle * np.append(equations.carried, 0.0), length)
    steer, land = (
        traced(partial(each, equations, step), length, count, width, 2, d, noises)
        for each in (steered, landed)
    )

    def kernel(task: Pass, swarm: _Swarm, seed: int, first_step: int, pool: Floats) -> None:
        particles, noise, cloud, weights, draws, factors, before, bins, work, lanes = swarm
        (ends, lengths, moments), p = task.schedule, load(task.parameters, count)
        blocks, total = len(cloud), len(bins)
        mean, covariance = load(task.state, size), np.empty(entries)
        for i, j in np.ndindex(size, size):
            covariance[i * size + j] = task.state[task.size * (1 + i) + j]
        lost = True
        for row in range(*task.rows):
            generator, target = stream(seed, first_step + row, 0), load(task.values[row], d)
            if lost:  # at first, and again after a value that no particle could have given
                factors.fill(1)
                generator = _fill(noise, size, pool, True, generator)
                for block in range(blocks):
                    law = mean, load(covariance, entries), load(draws[block], size)
                    store(cloud[block], evaluate(draw, law))
                for i, k in np.ndindex(d, total):
                    if math.isfinite(task.values[row, i]):
                        particles[i, k] = task.values[row, i]
            else:
                for i in range(task.size - size):
                    copy(particles[i], before[i])
                for block in range(blocks):
                    store(cloud[block], evaluate(reset, (load(cloud[block], length),)))
                left = lengths[ends[row - 1] : ends[row]].sum()
                for substep in range(ends[row - 1], ends[row]):
                    generator = _fill(noise, noises, pool, substep == ends[row - 1], generator)
                    now, times = load(moments[substep], width), (lengths[substep], left)
                    # With the choice outside the loop, all that the particles share is lifted out.
                    if d and substep == ends[row] - 1:
                        for block in range(blocks):
                            one, z = load(cloud[block], length), load(draws[block], noises)
                            arrived = evaluate(land, (one, p, now, times, target, z))
                            store(cloud[block], arrived[:length])
                            store(factors[block], arrived[length:])
                    else:
                        for block in range(blocks):
                            one, z = load(cloud[block], length), load(draws[block], noises)
                            moved = evaluate(steer, (one, p, now, times, target, z))
                            store(cloud[block], moved[:moving])
                    left -= lengths[substep]
            now, values = load(task.now[row], width), load(task.values[row], columns)
            # Each lane keeps its own largest weight and sums, and `lanes` brings them together.
            lanes.fill(-math.inf)
            largest = load(lanes, 1)
            for block in range(blocks):
                found = evaluate(weigh, (load(cloud[block], length), p, now, values, largest))
                store(weights[block], found[:1])
                largest = found[1:]
            lanes[0].fill(0)
            sums = load(lanes, 3)
            store(lanes, largest)
            top = _largest(lanes[0])
            for block in range(blocks):
                one, factor = load(cloud[block], length), load(factors[block], 1)
                tallies = evaluate(tally, (one, factor, (top,), sums))
                store(weights[block], tallies[:1])
                sums = tallies[1:]
            store(lanes, sums)
            mass = lanes[0].sum()
            task.log_densities[row] = top + math.log(mass / total)
            lost = not math.isfinite(task.log_densities[row])
            if lost:
                if not task.states.size:
                    return
                copy(task.state, task.states[row])
                continue
            for k in range(total):
                particles[size, k] *= 1 / mass
            if task.states.size:
                _weighted_moments(particles, before, task.size, task.states[row])
            if ordered_by >= 0:
                put_in_bins(particles[ordered_by], -_largest(lanes[1]), _largest(lanes[2]), bins)
            alike = d if math.isfinite(task.values[row, :d].sum()) else 0  # in every particle
            offset = (pick(generator)[0] >> np.uint64(11)) / 2.0**53
            resample(particles[alike:], bins, offset, work)

    return kernel


@njit
def _fill(draws: Floats, rows: int, pool: Floats, lattice: bool, generator: np.uint64) -> np.uint64:
    """Fill some rows with runs from the pool, and return the generator's next state."""
    for row in range(rows):
        generator, _ = pick(generator)
        source, first = row if lattice else len(pool) - 1, generator >> np.uint64(64 - _POOL_BITS)
        for k in range(draws.shape[1]):
            draws[row, k] = pool[source, first + np.uint64(k)]
    return generator


def _larger(a: Value, b: Value) -> Value:
    return apply("where", a > b, a, b)


@njit
def _largest(values: Floats) -> float:
    largest = -math.inf
    for value in values:
        largest = max(largest, value)
    return largest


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
