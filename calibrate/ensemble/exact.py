"""Forecasts of a linear Gaussian model, which need no members and have no sampling error.

Each is an affine map of its start, plus noise. Starts that meet the same substeps share that map,
and those that differ only in their forcing share all of it but the shift.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.ensemble.dynamics import Dynamics, States
from calibrate.ensemble.linear import (
    Substeps,
    carried,
    coefficients_of,
    distinct,
    gathered,
    product,
    times,
)

_LEAST_SEASONS = 360
_DIVERGED = 1e38  # the growth at which an ensemble would overflow


@np.errstate(all="ignore")
def exact_forecasts(
    dynamics: Dynamics,
    parameters: Floats,
    starts: States,
    leads: Integers,
    substeps: int,
    hidden: bool,
) -> tuple[Floats, Floats]:
    """Means and covariances (starts, leads, ...) of the columns and any `hidden` variables."""
    equations = dynamics.equations
    size, d, count = equations.size, len(equations.observed), len(equations.columns)
    kept = size if equations.measured or hidden else d
    flow, shift, noise = _maps(dynamics, parameters, starts.steps, leads, substeps, kept)
    mean, covariance = times(flow, starts.mean[:, None]) + shift, noise
    if uncertain := starts.covariance.shape[-1]:
        covariance = carried(starts.covariance[:, None], flow[..., size - uncertain :]) + noise
    if equations.measured:
        now = np.moveaxis(dynamics.now_ahead(starts.steps, leads), -1, 0)
        views = coefficients_of(equations).views.table(parameters, now)
        views = views.reshape(*views.shape[:-1], count, size + 2)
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
        rows, of_start = distinct(which.T)
        return cls(which[rows], of_start)

    def by_start(self, values: Floats) -> Floats:
        """From values for each path, those for each start. One path is left to broadcast."""
        return gathered(values, self.of_start) if len(values) > 1 else values


class _Course(NamedTuple):
    """The distinct `substeps` of some forecasts, and the paths that the starts take through them.

    The `forced` substeps are told apart by their forcing too. Each is a column of `now`, and
    `substeps.which` says which of the `substeps` it is like.
    """

    substeps: Substeps
    paths: _Paths
    forced: Floats
    forced_paths: _Paths


def _maps(
    dynamics: Dynamics,
    parameters: Floats,
    starts: Integers,
    leads: Integers,
    substeps: int,
    kept: int,
) -> tuple[Floats, Floats, Floats]:
    """The matrix, shift and noise over (starts, leads), or (1, leads) where starts share them.

    They give only the first `kept` variables.
    """
    equations, size = dynamics.equations, dynamics.equations.size
    model = coefficients_of(equations)
    if not (equations.changes_with_time or equations.accumulated or dynamics.clock.uneven):
        steps = Substeps(leads, leads * dynamics.dt, np.zeros((1, equations.now_size)))
        flows, integrals, noises = model.steps(parameters, steps)
        shifts = times(integrals, model.forcing.table(parameters, steps.now.T))
        return (
            _bounded(flows[None, :, :kept]),
            shifts[None, :, :kept],
            noises[None, :, :kept, :kept],
        )

    def taken(matrices: Floats, which: Integers) -> Floats:
        """The matrices of some substeps. If they are all alike, one is left to broadcast."""
        alike = not (dynamics.clock.uneven or model.matrix_varies)
        return gathered(matrices, which[:1] if alike else which)

    def in_turn(which: Integers, added: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each substep of some paths, its matrices and what it adds."""
        matrices = taken(flows, which)
        for k in range(which.shape[1]):
            resets = equations.accumulated and k % substeps == 0
            yield matrices[:, k] * equations.carried if resets else matrices[:, k], added[:, k]

    def at_leads(along: list[Floats]) -> Floats:
        return np.stack([along[lead * substeps] for lead in leads.tolist()], axis=1)[:, :, :kept]

    steps, paths, forced, forced_paths = _course(
        dynamics, starts.astype(np.int64).tobytes(), int(leads[-1]), substeps
    )
    flows, integrals, noises = model.steps(parameters, steps)
    noise: list[Floats] = [np.zeros((len(paths.which), size, size))]
    flow: list[Floats] = [noise[0] + np.eye(size)]
    for step, added in in_turn(paths.which, gathered(noises, paths.which)):
        flow.append(product(step, flow[-1]))
        noise.append(carried(noise[-1], step) + added)

    shifts = np.zeros((1, 1, kept))
    if not all(map(model.forcing.is_zero, model.forcing.outputs)):
        pushes = times(taken(integrals, steps.which), model.forcing.table(parameters, forced))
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
def _course(dynamics: Dynamics, starts: bytes, last: int, substeps: int) -> _Course:
    steps, model = np.frombuffer(starts, np.int64), coefficients_of(dynamics.equations)
    now = dynamics.now_ahead(steps, (np.arange(last * substeps) + 0.5) / substeps)
    if dynamics.equations.seasonal:
        # A year is no whole number of days, so the season is rounded for years to share work.
        yearly = max(round(1 / dynamics.clock.years), 1)
        grid = np.pi / (yearly * -(-_LEAST_SEASONS // yearly) * substeps)
        angles = (np.arctan2(now[..., 1], now[..., 0]) / grid).round() * grid
        now[..., 0], now[..., 1] = np.cos(angles), np.sin(angles)
    lengths = dynamics.lengths(steps[:, None] + np.arange(last)).repeat(substeps) / substeps
    forced = Substeps.of(lengths, now.reshape(-1, now.shape[-1]), model.all_reads)
    alike = Substeps.of(forced.lengths, forced.now, model.flow_reads)
    which = forced.which.reshape(len(steps), -1)
    return _Course(alike, _Paths.of(alike.which[which]), forced.now.T.copy(), _Paths.of(which))
