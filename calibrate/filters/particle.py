"""The particle filter, for any model. Its particles step in vector registers.

They are steered to the observed variables, weighted by the measured columns, and resampled after
each row. Where one variable is hidden they are resampled in its order, and their next noise comes
from a lattice (Gerber and Chopin 2015). That makes the likelihood far less noisy, and nearly smooth
in the parameters.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from calibrate.arrays import Floats, for_kernel
from calibrate.compiler import Symbols, Value, apply, larger
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.loop import Loop, Order, Sizes, built_once
from calibrate.compiler.machine_code import Lanes
from calibrate.compiler.tape import NoDerivative, Taped
from calibrate.errors import InputError
from calibrate.filters.base import Estimates, Filter, Request, Use, as_rows
from calibrate.filters.bridge import given, landed, steered
from calibrate.filters.conditioning import conditioning_of
from calibrate.filters.first_particles import begins_by_particles, first_particles
from calibrate.filters.point_masses import has_censored, is_mixed
from calibrate.model import Equations
from calibrate.process import Process, States, Timeline, derived_seed
from calibrate.process.noise import LANES, aligned

_POOL_BITS = 17  # its noise reaches 4.5 deviations
# The log weight of a point mass. It outweighs any density, and is taken out of each row's total.
_MASS, _DENSEST = 2.0**30, 1e4
_PRIMES = [n for n in range(2, 90) if all(n % k for k in range(2, n))]


class Particle(Filter):
    title = "particle filter"
    sampled = True

    def __post_init__(self) -> None:
        equations = self.process.equations
        if not equations.gaussian and isinstance(name := conditioning_of(equations), str):
            raise InputError(
                f"the transition gives the exactly observed {name} no density. That needs a draw "
                "of its own, with nothing but sums, products, exp, log or `if` applied to it. In "
                "place of max(..., 0), name it in `positive`. If it is rounded or clipped in "
                "another way, make it hidden, and its column measured."
            )

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        return True

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        return True

    @property
    def _stepped(self) -> Process:
        return self.process if self.process.moves_members else self.process.by("heun")

    def _operations_in_substep(self, lines: int) -> float:
        if not self.process.equations.gaussian:
            lines = self.process.equations.work_in_step
        return (lines + 20) * self.settings.particles / LANES

    @property
    def _runs_members_at_once(self) -> bool:
        """The first particles of many would not fit in memory."""
        return super()._runs_members_at_once and not begins_by_particles(self.process.equations)

    def first_states(self, parameters: Floats, seed: int, particles: int) -> States:
        if not begins_by_particles(self.process.equations):
            return super().first_states(parameters, seed, particles)
        return first_particles(self.process, self.first_rows, parameters, seed, particles)

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        from calibrate.filters import particle_kernel  # numba is slow to import

        if isinstance(parameters, Taped):
            raise NoDerivative("the particle filter")
        equations, rows, members = self.process.equations, self.rows, len(parameters)
        size, found = equations.size, self.schedule(parameters)
        width = _lanes(equations)
        blocks = -(-self.settings.particles // width)
        memory = particle_kernel.Memory(
            particles=aligned((size + 2, blocks * width)),
            noise=aligned((max(equations.noises, size) + 1, blocks * width)),
            before=np.zeros((size, blocks * width)),
            bins=np.arange(blocks * width),
            work=np.empty((4, blocks * width + 2), np.int64),
            tallies=aligned((3, width)),
            constants=np.zeros(
                max(equations.now_size + len(equations.columns) + 2, size + size**2)
            ),
        )
        cloud, draws = (e.reshape(-1, blocks, width).swapaxes(0, 1) for e in memory[:2])
        vectors = np.asarray(parameters, float)
        seeds = np.resize([derived_seed(e, "filter") for e in request.seeds.tolist()], members)
        own_parameters, sources = parameters.ndim == 3, [cloud] * 6
        if begins_by_particles(equations):
            _, mean, covariance, first = self.first_states(
                vectors[0], int(seeds[0]), blocks * width
            )
            # Each series gets a call of its own, in which the first loop reads its particles.
            starts = aligned((len(mean), size + 2, blocks * width))
            starts[:, :size] = first
            sources[0] = starts.reshape(len(mean), 1, -1, blocks, width).swapaxes(2, 3)
            vectors = np.broadcast_to(vectors, (1, len(mean), vectors.shape[-1])).copy()
            own_parameters, laws = True, as_rows(mean, covariance)[None]
        else:
            laws = as_rows(*self.initial_state(parameters))
        vectors = vectors.reshape(math.prod(vectors.shape[:-1]), 1, -1)
        loops = _loops(self._stepped.arithmetic, len(memory.constants))
        written = cloud, cloud, cloud, cloud, cloud[:, size:], cloud[:, size:]
        bound = [
            loop.bind(
                Order.of(blocks), memory.tallies, vectors, memory.constants, [[source, draws, e]]
            )
            for loop, source, e in zip(loops, sources, written, strict=True)
        ]

        names = [zlib.crc32(each.name.encode()) for each in self.series]
        data = particle_kernel.Data(
            values=rows.values,
            now=rows.now,
            steps=for_kernel(rows.steps, np.int64),
            bounds=for_kernel(rows.bounds, np.int64),
            names=for_kernel(names, np.int64),
            counts=for_kernel(found.counts, np.int64),
            substeps=found.rows,
            observed=self.first_rows.values[:, : len(equations.observed)].copy(),
            pool=_pool(len(memory.noise) - 1),
            own_parameters=own_parameters,
            keyed=not equations.gaussian,
            noises=equations.noises,
            ordered_by=_ordering_variable(equations),
        )
        kept = 0 if request.keep == "likelihood" else request.copies * size
        outputs = particle_kernel.Outputs(
            np.zeros((members, len(rows.steps))),
            np.zeros((members, len(rows.steps), kept + kept**2)),
            for_kernel(request.rows, np.int64),
            np.full((members, len(request.rows), size, request.particles), np.nan),
        )
        directories = np.array([each.directory for each in bound])
        particle_kernel.run(
            directories, data, for_kernel(laws), seeds.astype(np.int64), memory, outputs
        )
        densities = outputs.log_densities
        if is_mixed(equations):
            densities -= _MASS * np.ceil((densities - _DENSEST) / _MASS).clip(0)
        return self._estimates(densities, outputs.states, particles=outputs.particles)


def _lanes(equations: Equations) -> int:
    """A draw's attempt is one long chain of waits, which more lanes fill."""
    return LANES if equations.gaussian else 2 * LANES


def _ordering_variable(equations: Equations) -> int:
    """The one hidden variable that lasts from row to row, or -1 if there are more or none."""
    lasting = [k for k in range(len(equations.observed), equations.size) if equations.carried[k]]
    return lasting[0] if len(lasting) == 1 else -1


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
    return np.tile(
        scipy.special.ndtri((np.arange(count) + 0.5) / count).astype(np.float32)[orders], 2
    )


@built_once
def _loops(process: Process, constants: int) -> list[Loop]:
    """Loops over the blocks of particles, in the order that the kernel names them.

    A particle is a state, its log weight, and a factor of that weight. The loops' state holds
    tallies over the particles. Their constants are `now`, two numbers and the row's values, but
    for the first loop, whose are a mean and a covariance.
    """
    equations = process.equations
    (size, count, width), d, noises = (
        equations.drift.inputs,
        len(equations.observed),
        equations.noises,
    )
    key = _ordering_variable(equations)

    def draw(tallies: Symbols, p: Symbols, law: Symbols, first: Symbols, noise: Symbols) -> Symbols:
        if begins_by_particles(equations):
            return np.concatenate([tallies, first[:size], [0.0, 1.0]])
        offset = cholesky(square(law[size : size + size**2])) @ noise[:size]
        return np.concatenate([tallies, equations.admissible(law[:size] + offset), [0.0, 1.0]])

    def reset(tallies: Symbols, p: Symbols, _: Symbols, particle: Symbols, __: Symbols) -> Symbols:
        return np.concatenate([tallies, particle[:size] * equations.carried, [0.0]])

    def move(
        way: Callable[..., Symbols],
        tallies: Symbols,
        p: Symbols,
        row: Symbols,
        particle: Symbols,
        noise: Symbols,
    ) -> Symbols:
        now, times, target, _ = np.split(row, [width, width + 2, width + 2 + d])
        draws = noise[:noises] if way in (steered, landed) else np.append(noise[:noises], noise[-1])
        after = way(process, particle[:-1], p, now, times, target, draws)
        return np.append(tallies, after if d else after[:size])  # Only steering changes a weight.

    def weigh(
        tallies: Symbols, p: Symbols, row: Symbols, particle: Symbols, _: Symbols
    ) -> list[Value]:
        """The log weight, and the largest so far."""
        x, values = particle[:size], row[width + 2 :][d : len(equations.columns)]
        weight = particle[size] + equations.log_density(x, p, row[:width], values)
        weight = apply("where", abs(x.sum() + weight) < math.inf, weight, -math.inf)
        return [larger(weight, tallies[0]), *tallies[1:], weight]

    def tally(
        tallies: Symbols, p: Symbols, row: Symbols, particle: Symbols, _: Symbols
    ) -> list[Value]:
        """The weight, their sum so far, and how far down and up those with any weight reach."""
        weight = particle[-1] * apply("exp", particle[size] - row[width])
        reach = (
            apply("where", weight, each, -math.inf) for each in (-particle[key], particle[key])
        )
        return [tallies[0] + weight, *map(larger, reach, tallies[1:]), weight]

    tables: Any = (size + 2, "lanes"), (max(noises, size) + 1, "lanes")
    sizes, lanes = Sizes(3, count, constants), Lanes(_lanes(equations), "float64")

    def loop(stage: Callable[..., Any]) -> Loop:
        return Loop(sizes.stage(stage, *tables), lanes=lanes)

    between, last = (steered, landed) if equations.gaussian else (_free, _conditioned)
    if has_censored(equations):
        last = _conditioned
    moving = loop(partial(move, between))
    landing = loop(partial(move, last)) if d else moving
    return [loop(draw), loop(reset), moving, landing, loop(weigh), loop(tally)]


def _free(process: Process, particle: Symbols, p: Symbols, now: Symbols, *rest: Symbols) -> Symbols:
    """As `steered`, for a transition that is not Gaussian. Its draws end with a key."""
    *_, draws = rest
    return np.append(process.step(particle[:-1], p, now, 1.0, draws[:-1], draws[-1]), particle[-1])


def _conditioned(
    process: Process, particle: Symbols, p: Symbols, now: Symbols, *rest: Symbols
) -> Symbols:
    """As `landed`, for the same."""
    (_, target, draws), conditioning = rest, conditioning_of(process.equations)
    assert not isinstance(conditioning, str)
    draw = conditioning.transition.with_normals(draws[:-1])
    mixed = is_mixed(process.equations)
    after, density, masses = conditioning.step(
        (particle[:-1], p, now, draws[-1]), target, given(target), mixed, draw
    )
    weight = particle[-1] + density + (_MASS * masses if mixed else 0.0)
    return np.append(after, (weight, 1.0))
