"""Forecasts of a linear Gaussian model, which need no members and have no sampling error.

Each is an affine map of its start, plus noise. Starts that meet the same substeps share that map.
"""

from functools import lru_cache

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
    flow, shift, noise, paths = _maps(dynamics, parameters, starts.steps, leads, substeps)
    if not (equations.measured or hidden):
        flow, shift, noise = flow[:, :, :d], shift[:, :, :d], noise[:, :, :d, :d]
    flow = np.where(np.abs(flow) < _DIVERGED, flow, np.nan)
    if len(flow) > 1:
        flow, shift, noise = flow[paths], shift[paths], noise[paths]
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


def _maps(
    dynamics: Dynamics, parameters: Floats, starts: Integers, leads: Integers, substeps: int
) -> tuple[Floats, Floats, Floats, Integers]:
    """The matrix, shift and noise over (distinct paths, leads), and the path of each start."""
    equations, size = dynamics.equations, dynamics.equations.size
    model = coefficients_of(equations)
    if at_once := not (
        equations.changes_with_time or equations.accumulated or dynamics.clock.uneven
    ):
        steps = Substeps(leads, leads * dynamics.dt, np.zeros((1, equations.now_size)))
    else:
        steps, paths = _paths(dynamics, starts.astype(np.int64).tobytes(), int(leads[-1]), substeps)
    flows, integrals, noises = model.steps(parameters, steps)
    shifts = times(integrals, model.forcing.table(parameters, steps.now.T))
    if at_once:
        return flows[None], shifts[None], noises[None], np.zeros(len(starts), int)

    nothing = np.zeros((len(steps.which), size, size))
    maps = [(nothing + np.eye(size), nothing[:, 0], nothing)]
    for k, which in enumerate(steps.which.T):
        (flow, shift, noise), step = maps[-1], flows[which]
        if equations.accumulated and k % substeps == 0:
            step = step * equations.carried
        noise = step @ noise @ step.mT + noises[which]
        maps.append((step @ flow, times(step, shift) + shifts[which], noise))
    wanted = zip(*(maps[lead * substeps] for lead in leads.tolist()), strict=True)
    flow, shift, noise = (np.stack(each, axis=1) for each in wanted)
    return flow, shift, noise, paths


@lru_cache(maxsize=32)
def _paths(
    dynamics: Dynamics, starts: bytes, last: int, substeps: int
) -> tuple[Substeps, Integers]:
    """The substeps, with a row of `which` for each distinct path, and the path of each start."""
    steps, read = np.frombuffer(starts, np.int64), ("matrix", "forcing", "diffusion")
    rows, reads = steps[:, None] + np.arange(last), coefficients_of(dynamics.equations).reads(*read)
    now = dynamics.now_ahead(steps, (np.arange(last * substeps) + 0.5) / substeps)
    if dynamics.equations.seasonal:
        # A year is no whole number of days, so the season is rounded for years to share work.
        yearly = max(round(1 / dynamics.clock.years), 1)
        grid = np.pi / (yearly * -(-_LEAST_SEASONS // yearly) * substeps)
        angles = (np.arctan2(now[..., 1], now[..., 0]) / grid).round() * grid
        now[..., 0], now[..., 1] = np.cos(angles), np.sin(angles)
    lengths = dynamics.lengths(rows).repeat(substeps) / substeps
    found = Substeps.of(lengths, now.reshape(-1, now.shape[-1]), reads)
    which, paths = np.unique(found.which.reshape(len(steps), -1), return_inverse=True, axis=0)
    return found._replace(which=which), paths.ravel()
