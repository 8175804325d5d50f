"""Ensembles of antithetic pairs. A group of pairs stays in registers for its whole path.

A group is two blocks of lanes, which fills the widest registers and hides the wait for each result.
Each variable has two entries in the loop's state, one for either member of a pair.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.compiler import Symbols, Value, apply, symbols
from calibrate.compiler.linalg import cholesky, square
from calibrate.compiler.loop import NOTHING, Bound, Loop, Order, Sizes, Tables, built_once
from calibrate.compiler.machine_code import Lanes
from calibrate.compiler.tape import plain, recorded
from calibrate.process.noise import LANES, aligned, pool
from calibrate.process.process import Process
from calibrate.process.schedule import is_regular, schedule_ahead
from calibrate.process.states import States
from calibrate.process.timeline import Timeline
from calibrate.score import Needs

GROUP = 2 * LANES
_DRAW = 0  # the first stage


def run_ensemble(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    members: int,
    seed: int,
    needs: Needs,
    kept: int,
) -> tuple[Floats, Floats, Floats]:
    """The mean, covariance and members (starts, leads, variables, ...) of the `kept` variables.

    The last axis is empty in what the caller does not need. The parameters and starts may be taped.
    """
    given = States._make(map(plain, starts))
    ensemble = _Ensemble(process, timeline, plain(parameters), given, leads, members, seed, kept)
    results = ensemble.forecasts(needs)
    mean, covariance, paths = recorded(
        results,
        (parameters, starts.mean, starts.covariance),
        lambda *weights: ensemble.gradients(results[0], *weights),
    )
    return mean, covariance, paths


@dataclass(frozen=True)
class _Ensemble:
    """Each start is a call of the loop, and each group of its pairs is a member of that call."""

    process: Process
    timeline: Timeline
    parameters: Floats
    starts: States
    leads: Integers
    members: int
    seed: int
    kept: int

    def forecasts(self, needs: Needs) -> tuple[Floats, Floats, Floats]:
        from calibrate.process.ensemble_kernels import forecast  # numba is slow to import

        shape = len(self.starts.steps), len(self.leads), self.kept
        mean = np.empty(shape)
        covariance = np.empty((*shape, 0 if needs == "mean" else self.kept))
        members = np.empty((*shape, self.members if needs == "members" else 0), self._real)
        paths = self._lanes(len(self.leads), 2 * self.kept, self._groups)
        order, rows = self._substeps
        tables = [
            [self._laws, self._pool, NOTHING],
            [rows, self._pool, NOTHING],
            [paths.transpose(2, 0, 1, 3)],
        ]
        bound = self._bind(self._loop(weighted=False), order, tables)
        by_member = paths.reshape(len(self.leads), self.kept, 2, -1)
        forecast(bound.directory, *self._streams, by_member, mean, covariance, members)
        return mean, covariance, members

    def gradients(
        self, mean: Floats, by_mean: Floats, by_covariance: Floats, by_members: Floats
    ) -> list[Floats]:
        """Along the parameters and the starts, of the forecasts with these weights."""
        from calibrate.process.ensemble_kernels import differentiate

        loop, (order, rows), laws = self._loop(weighted=True), self._substeps, self._laws
        (starts, leads, kept), pairs = mean.shape, self.members // 2
        if not by_covariance.size:
            by_covariance = np.zeros((starts, leads, kept, kept))
        moments = np.concatenate([mean, by_mean, by_covariance.reshape(starts, leads, -1)], axis=2)
        own = np.zeros((1, 2 * kept, GROUP), self._real)
        if by_members.size:
            own = self._in_groups(by_members.reshape(starts, leads, 2 * kept, pairs) * self.members)
        shares = self._in_groups(np.full((1, 1, 1, pairs), 1 / self.members))

        trails = list(map(self._lanes, order.counts, loop.recording().written))
        forward = [
            [laws, self._pool, trails[0]],
            [rows, self._pool, trails[1]],
            [moments[:, None], own, trails[2]],
        ]
        by_law = self._lanes(1, laws.shape[-1])
        backward = [
            [trails[0], laws, NOTHING, by_law],
            [trails[1][::-1], rows[..., ::-1, :], NOTHING, NOTHING],
            [trails[2][::-1, 1:], moments[:, None, ::-1], own[..., ::-1, :, :], shares, NOTHING],
        ]
        reverse = loop.reverse(frozenset({(_DRAW, 0)}))
        adjoint = self._lanes(reverse.sizes.state)
        recording = self._bind(loop.recording(), order, forward)
        reversing = self._bind(reverse, order.reversed(), backward, adjoint)
        count, size = len(self.parameters), self.process.equations.size
        by_parameters, by_laws = np.zeros(count), np.zeros((starts, laws.shape[-1]))
        directories = recording.directory, reversing.directory
        differentiate(*directories, *self._streams, adjoint, by_law[0], by_parameters, by_laws)
        by_uncertainty = by_laws[:, size:].reshape(self.starts.covariance.shape)
        return [by_parameters, by_laws[:, :size], by_uncertainty]

    @property
    def _real(self) -> str:
        return self.process.magnitudes.precision

    @property
    def _groups(self) -> int:
        return -(-self.members // (2 * GROUP))

    @cached_property
    def _pool(self) -> Floats:
        equations, width = self.process.equations, self.starts.covariance.shape[-1]
        if not equations.transition:  # which draws for itself
            width = max(width, equations.noises)
        return pool(self.seed, width, self.process.magnitudes.precision)

    @cached_property
    def _streams(self) -> tuple[int, Integers, int, Any]:
        """What a kernel needs to seed each group, and the memory for those generators."""
        generators = np.empty((self._groups, 2), np.uint64)
        return self.seed, for_kernel(self.starts.steps, np.int64), self.members // 2, generators

    @property
    def _laws(self) -> Floats:
        """For each start one row: a particle for each pair, or else the mean and the covariance."""
        steps, mean, covariance, particles = self.starts
        if particles is None:
            return np.concatenate([mean, covariance.reshape(len(steps), -1)], 1)[:, None, None]
        pairs, count = self.members // 2, particles.shape[-1]
        return self._in_groups(
            particles[:, None, :, (2 * np.arange(pairs) + 1) * count // self.members]
        )

    @cached_property
    def _substeps(self) -> tuple[Order, Floats]:
        """The order, and for each substep `now`, its length and whether it begins a step."""
        process, equations, steps = self.process, self.process.equations, self.starts.steps
        last = int(self.leads[-1])
        if last == 0 or not (
            equations.changes_with_time or equations.accumulated or self.timeline.clock.uneven
        ):
            reached, total = self.leads[None] * process.substeps, last * process.substeps
            rows: Floats = np.zeros((1, equations.now_size + 2))
        else:
            found = schedule_ahead(process, self.timeline, self.parameters, steps, last)
            ends = np.pad(found.counts.reshape(-1, last).cumsum(axis=1), ((0, 0), (1, 0)))
            reached, total = ends[:, self.leads], ends[:, -1].max()
            flat = np.zeros((len(found.now), equations.now_size + 2))
            flat[:, :-2], flat[:, -2] = found.now, found.lengths
            flat[found.counts.cumsum() - found.counts, -1] = 1
            rows = _padded(flat, ends[:, -1])[:, None]
        # Every start takes as many substeps as the longest, so that their trails can be alike.
        segments = np.ones((len(reached), 2 * len(self.leads) + 2, 2), np.int64)
        segments[:, 0, 0], segments[:, 2::2, 0] = _DRAW, 2
        segments[:, 1:-1:2, 1], segments[:, -1, 1] = reached, total
        segments[:, 3::2, 1] -= reached
        return Order(segments, [1, total, len(self.leads)]), rows

    def _loop(self, *, weighted: bool) -> Loop:
        process, starts = self.process, self.starts
        return _ensemble_loop(
            process.arithmetic,
            starts.covariance.shape[-1] if starts.particles is None else None,
            is_regular(process, self.timeline),
            self.kept,
            weighted,
        )

    def _bind(self, loop: Loop, order: Order, tables: Tables, state: Floats | None = None) -> Bound:
        state = self._lanes(loop.sizes.state) if state is None else state
        dt = np.array([self.process.substep])
        parameters = np.asarray(self.parameters, float)
        return loop.bind(order, state, parameters, dt, tables, self._streams[-1])

    def _lanes(self, *shape: int) -> Floats:
        return aligned((*shape, GROUP), self._real)

    def _in_groups(self, values: Floats) -> Floats:
        """(starts, rows, entries, pairs) as a table of lanes. The spare lanes hold zeros."""
        table = np.zeros((*values.shape[:3], self._groups * GROUP), self._real)
        table[..., : values.shape[3]] = values
        return table.reshape(*values.shape[:3], -1, GROUP).transpose(0, 3, 1, 2, 4)


def _padded(rows: Floats, counts: Integers) -> Floats:
    """The rows of each start, filled up to one number with substeps that take no time."""
    if (counts == counts[0]).all():
        return rows.reshape(len(counts), counts[0], -1)
    places = np.arange(counts.max())
    table = rows[(counts.cumsum() - counts)[:, None] + np.minimum(places, counts[:, None] - 1)]
    table[places >= counts[:, None], -2:] = 0
    return table


@built_once
def _ensemble_loop(
    process: Process, uncertain: int | None, regular: bool, kept: int, weighted: bool
) -> Loop:
    """Stages that draw a pair, move it by a substep, and report it at a lead.

    The last `uncertain` variables of a start are Gaussian. None stands for particles. For a
    gradient the report is `weighted`: it is the pair's part in a weighted sum of the forecasts.
    """
    equations, size = process.equations, process.equations.size
    sizes = Sizes(2 * size, len(equations.parameters), 1)

    def draw(_: Symbols, p: Symbols, dt: Symbols, law: Symbols, noise: Symbols) -> Symbols:
        centre, offset = law[:size], np.zeros(size, object)
        offset[size - len(noise) :] = cholesky(square(law[size:])) @ noise
        return _paired(*map(equations.admissible, (centre + offset, centre - offset)))

    def move(pair: Symbols, p: Symbols, dt: Symbols, row: Symbols, noise: Symbols) -> Symbols:
        now, length, first = row[:-2], dt[0] if regular else row[-2], row[-1]
        pair, key = pair * (1 - (1 - equations.carried.repeat(2)) * first), 0.0
        if equations.transition:  # A single step is the model here, so its tails must be exact.
            (key,) = noise
            noise = symbols(apply("normal", -1 - k - key) for k in range(equations.noises))
        return _paired(
            process.step(pair[0::2], p, now, length, noise, key),
            process.step(pair[1::2], p, now, length, -noise, key + limits.DRAWS),
        )

    def report(pair: Symbols, *_: Symbols) -> Symbols:
        return np.append(pair, pair[: 2 * kept])

    def weigh(pair: Symbols, p: Symbols, dt: Symbols, moments: Symbols, own: Symbols) -> Symbols:
        mean, by_mean, by_covariance = np.split(moments, [kept, 2 * kept])
        total: Value = own @ pair[: 2 * kept]
        for anomaly in pair[: 2 * kept].reshape(kept, 2).T - mean:
            total += (by_mean + by_covariance.reshape(kept, kept) @ anomaly) @ anomaly
        return np.append(pair, total)

    law: Any = (size, "lanes") if uncertain is None else size + uncertain**2
    chance: Any = (1, "keys") if equations.transition else (equations.noises, "random")
    return Loop(
        sizes.stage(draw, law, (uncertain or 0, "random")),
        sizes.stage(move, equations.now_size + 2, chance),
        sizes.stage(weigh, kept * (2 + kept), (2 * kept, "lanes"))
        if weighted
        else sizes.stage(report),
        lanes=Lanes(GROUP, process.magnitudes.precision),
    )


def _paired(one: Symbols, other: Symbols) -> Symbols:
    return np.column_stack([one, other]).ravel()
