"""Forecasts of a linear Gaussian model, which need no members and have no sampling error.

Each is an affine map of its start, plus noise. Starts that meet the same substeps share that map,
and those that differ only in their forcing share all of it but the shift.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.ensemble.dynamics import Dynamics, States
from calibrate.ensemble.linear import Substeps, coefficients_of, times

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
    flow, shift, noise = _maps(dynamics, parameters, starts.steps, leads, substeps)
    if not (equations.measured or hidden):
        flow, shift, noise = flow[:, :, :d], shift[:, :, :d], noise[:, :, :d, :d]
    flow = np.where(np.abs(flow) < _DIVERGED, flow, np.nan)
    mean, covariance = times(flow, starts.mean[:, None]) + shift, noise
    if uncertain := starts.covariance.shape[-1]:
        part = flow[..., size - uncertain :]
        covariance = part @ starts.covariance[:, None] @ part.mT + noise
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
        covariance = matrix @ covariance @ matrix.mT + variances
    return mean, covariance + np.zeros((len(mean), 1, 1, 1))


class _Paths(NamedTuple):
    """Distinct paths, each a row of `which` substeps it takes, and the path `of_start`."""

    which: Integers
    of_start: Integers

    @classmethod
    def of(cls, which: Integers) -> "_Paths":
        distinct, of_start = np.unique(which, return_inverse=True, axis=0)
        return cls(distinct, of_start.ravel())

    def by_start(self, along: Sequence[Floats], places: Integers) -> Floats:
        """Values (starts, leads, ...) from those along the paths. One path is left to broadcast."""
        values = np.stack([along[place] for place in places.tolist()], axis=1)
        return values[self.of_start] if len(values) > 1 else values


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
    dynamics: Dynamics, parameters: Floats, starts: Integers, leads: Integers, substeps: int
) -> tuple[Floats, Floats, Floats]:
    """The matrix, shift and noise over (starts, leads), or (1, leads) where starts share them."""
    equations, size = dynamics.equations, dynamics.equations.size
    model = coefficients_of(equations)
    if not (equations.changes_with_time or equations.accumulated or dynamics.clock.uneven):
        steps = Substeps(leads, leads * dynamics.dt, np.zeros((1, equations.now_size)))
        flows, integrals, noises = model.steps(parameters, steps)
        shifts = times(integrals, model.forcing.table(parameters, steps.now.T))
        return flows[None], shifts[None], noises[None]

    steps, paths, forced, forced_paths = _course(
        dynamics, starts.astype(np.int64).tobytes(), int(leads[-1]), substeps
    )
    flows, integrals, noises = model.steps(parameters, steps)
    pushes = times(integrals[steps.which], model.forcing.table(parameters, forced))
    # A first gather, and plain slices of it below, keep the way back through them cheap.
    flows, forced_flows = flows[paths.which.T], flows[steps.which[forced_paths.which.T]]
    noises, pushes = noises[paths.which.T], pushes[forced_paths.which.T]
    noise = [np.zeros((len(paths.which), size, size))]
    flow, shift = [noise[0] + np.eye(size)], [np.zeros((len(forced_paths.which), size))]
    for k in range(len(flows)):
        step, forced_step = flows[k], forced_flows[k]
        if equations.accumulated and k % substeps == 0:
            step, forced_step = step * equations.carried, forced_step * equations.carried
        flow.append(step @ flow[-1])
        noise.append(step @ noise[-1] @ step.mT + noises[k])
        shift.append(times(forced_step, shift[-1]) + pushes[k])
    at = leads * substeps
    return paths.by_start(flow, at), forced_paths.by_start(shift, at), paths.by_start(noise, at)


@lru_cache(maxsize=16)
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
    reads = model.reads("matrix", "forcing", "diffusion")
    forced = Substeps.of(lengths, now.reshape(-1, now.shape[-1]), reads)
    alike = Substeps.of(forced.lengths, forced.now, model.reads("matrix", "diffusion"))
    which = forced.which.reshape(len(steps), -1)
    return _Course(alike, _Paths.of(alike.which[which]), forced.now.T.copy(), _Paths.of(which))
