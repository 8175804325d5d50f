"""Forecasts of a linear Gaussian model, which need no members and have no sampling error.

Each is an affine map of its start, plus noise. Starts that meet the same substeps share that map,
and those that differ only in their forcing share all of it but the shift.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.loop import tabulate
from calibrate.process.linear import (
    Substeps,
    carried,
    coefficients_of,
    distinct,
    gathered,
    linear_steps,
    product,
    times,
)
from calibrate.process.process import Process
from calibrate.process.schedule import is_regular, schedule
from calibrate.process.states import States
from calibrate.process.switches import switches_move
from calibrate.process.timeline import Timeline

_LEAST_SEASONS = 360
_DIVERGED = 1e38  # the growth at which an ensemble would overflow


@np.errstate(all="ignore")
def exact_forecasts(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    hidden: bool,
) -> tuple[Floats, Floats]:
    """Means and covariances (starts, leads, ...) of the columns and any `hidden` variables."""
    equations = process.equations
    size, d, count = equations.size, len(equations.observed), len(equations.columns)
    kept = size if equations.measured or hidden else d
    flow, shift, noise = _maps(process, timeline, parameters, starts.steps, leads, kept)
    mean, covariance = times(flow, starts.mean[:, None]) + shift, noise
    if uncertain := starts.covariance.shape[-1]:
        covariance = carried(starts.covariance[:, None], flow[..., size - uncertain :]) + noise
    if equations.measured:
        now = timeline.ahead(starts.steps, leads).reshape(-1, equations.now_size)
        views = tabulate(coefficients_of(equations).views, parameters[None], now)[0]
        views = views.reshape(-1, min(len(views), len(leads)), count, size + 2)
        if hidden:
            rows = np.eye(size, size + 2, 1)[d:]
            rows = np.broadcast_to(rows, (*views.shape[:-2], *rows.shape))
            views = np.concatenate([views, rows], axis=-2)
        matrix, variances = views[..., 1:-1], views[..., -1:] * np.eye(views.shape[-2])
        mean = views[..., 0] + times(matrix, mean)
        covariance = carried(covariance, matrix) + variances
    return mean, covariance + np.zeros((len(mean), 1, 1, 1))


class _Paths(NamedTuple):
    """Distinct paths, each a row of `which` substeps it takes, and the path `of_start`."""

    which: Integers
    of_start: Integers

    @classmethod
    def of(cls, which: Integers) -> "_Paths":
        rows, of_start = distinct([np.array([each.tobytes() for each in which], object)])
        return cls(which[rows], of_start)

    def by_start(self, values: Floats) -> Floats:
        """From values for each path, those for each start. One path is left to broadcast."""
        return gathered(values, self.of_start) if len(values) > 1 else values


class _Course(NamedTuple):
    """The distinct `substeps` of some forecasts, and the paths that the starts take through them.

    The `forced` substeps are told apart by their forcing too. Each is a row of `now`, and
    `substeps.which` says which of the `substeps` it is like. Step k of every path begins at its
    substep `ends[k]`, for which some paths have substeps that take no time.
    """

    substeps: Substeps
    paths: _Paths
    forced: Floats
    forced_paths: _Paths
    ends: Integers


def _maps(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: Integers,
    leads: Integers,
    kept: int,
) -> tuple[Floats, Floats, Floats]:
    """The matrix, shift and noise over (starts, leads), or (1, leads) where starts share them.

    They give only the first `kept` variables.
    """
    equations, size, last = process.equations, process.equations.size, max(int(leads[-1]), 1)
    model = coefficients_of(equations)
    varying = equations.changes_with_time or timeline.clock.uneven
    if not (varying or equations.accumulated or process.discrete):  # One substep reaches any lead.
        steps = Substeps(leads, leads * process.dt, np.zeros((len(leads), equations.now_size)))
        flows, integrals, noises = linear_steps(process, parameters[None], steps)
        shifts: Floats = np.zeros((1, 1, size))
        if model.forced:
            shifts = times(integrals, tabulate(model.forcing, parameters[None], steps.now))
        return _bounded(flows[:, :, :kept]), shifts[..., :kept], noises[:, :, :kept, :kept]

    if switches_move(equations):
        course = _course(process, timeline, parameters, starts, last)
    else:
        alike = starts if varying else starts[:1]
        course = _recent_course(process, timeline, alike.astype(np.int64).tobytes(), last)
    steps, paths, forced, forced_paths, ends = course
    flows, integrals, noises = (each[0] for each in linear_steps(process, parameters[None], steps))

    def taken(matrices: Floats, which: Integers) -> Floats:
        """The matrices of some substeps. If they are all alike, one is left to broadcast."""
        alike = is_regular(process, timeline) and not model.matrix_varies
        return gathered(matrices, which[:1] if alike else which)

    def in_turn(which: Integers, added: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each substep of some paths, its matrices and what it adds."""
        matrices = taken(flows, which)
        for k in range(which.shape[1]):
            resets = equations.accumulated and k in ends
            yield matrices[:, k] * equations.carried if resets else matrices[:, k], added[:, k]

    def at_leads(along: list[Floats]) -> Floats:
        return np.stack([along[end] for end in ends[leads].tolist()], axis=1)[:, :, :kept]

    noise: list[Floats] = [np.zeros((len(paths.which), size, size))]
    flow: list[Floats] = [noise[0] + np.eye(size)]
    for step, added in in_turn(paths.which, gathered(noises, paths.which)):
        flow.append(product(step, flow[-1]))
        noise.append(carried(noise[-1], step) + added)

    shifts = np.zeros((1, 1, kept))
    if model.forced:
        forcing = tabulate(model.forcing, parameters[None], forced)[0]
        pushes = np.broadcast_to(times(taken(integrals, steps.which), forcing), (len(forced), size))
        which = forced_paths.which
        shift: list[Floats] = [np.zeros((len(which), size))]
        for step, added in in_turn(steps.which[which], gathered(pushes, which)):
            shift.append(times(step, shift[-1]) + added)
        shifts = forced_paths.by_start(at_leads(shift))
    return (
        paths.by_start(_bounded(at_leads(flow))),
        shifts,
        paths.by_start(at_leads(noise)[..., :kept]),
    )


def _bounded(flow: Floats) -> Floats:
    return np.where(np.abs(flow) < _DIVERGED, flow, np.nan)


@lru_cache(maxsize=8)
def _recent_course(process: Process, timeline: Timeline, starts: bytes, last: int) -> _Course:
    unread = np.zeros(len(process.equations.parameters))
    return _course(process, timeline, unread, np.frombuffer(starts, np.int64), last)


def _course(
    process: Process, timeline: Timeline, parameters: Floats, starts: Integers, last: int
) -> _Course:
    equations, steps = process.equations, (starts[:, None] + np.arange(last)).ravel()
    counts, lengths, now, _ = schedule(process, timeline, parameters, steps, starts.repeat(last))
    firsts, counts = (each.reshape(-1, last) for each in (counts.cumsum() - counts, counts))
    ends = np.append(0, counts.max(axis=0).cumsum())
    if ends[-1] * len(starts) > len(lengths):
        step = np.repeat(np.arange(last), np.diff(ends))
        within = np.arange(ends[-1]) - ends[step]
        rows = (firsts[:, step] + np.minimum(within, counts[:, step] - 1)).ravel()
        lengths, now = lengths[rows] * (within < counts[:, step]).ravel(), now[rows]
    elif equations.seasonal and is_regular(process, timeline):
        # A year is no whole number of days, so the season is rounded for years to share work.
        yearly = max(round(1 / timeline.clock.years), 1)
        grid = np.pi / (yearly * -(-_LEAST_SEASONS // yearly) * process.substeps)
        angles = (np.arctan2(now[:, 1], now[:, 0]) / grid).round() * grid
        now[:, 0], now[:, 1] = np.cos(angles), np.sin(angles)
    model = coefficients_of(equations)
    forced = Substeps.of(lengths, now, model.all_reads)
    alike = Substeps.of(forced.lengths, forced.now, model.flow_reads)
    which = forced.which.reshape(len(starts), -1)
    return _Course(alike, _Paths.of(alike.which[which]), forced.now, _Paths.of(which), ends)
