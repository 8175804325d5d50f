"""From states to forecasts, by whichever way the process is stepped."""

from dataclasses import replace
from functools import partial

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.process.cubature import forecast_moments
from calibrate.process.ensemble import run_ensemble
from calibrate.process.exact import exact_forecasts
from calibrate.process.measuring import measured
from calibrate.process.process import Process
from calibrate.process.schedule import schedule_ahead
from calibrate.process.solver import solve
from calibrate.process.states import States
from calibrate.process.timeline import Timeline
from calibrate.record.forecasts import Forecasts
from calibrate.score import Needs


def integrate(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    members: int,
    seed: int,
    needs: Needs = "covariance",
    hidden: bool = False,
) -> Forecasts:
    """Forecast the record's columns, and then the hidden variables if asked, at increasing leads.

    Noise depends on the seed, the date and the member alone: every trial meets the same noise,
    and a forecast is the same whichever other starts and leads go with it. The parameters and the
    starts may be taped.
    """
    equations, given = process.equations, (timeline, parameters, starts, leads)
    by_members = partial(
        sample, process, *given, members=members, seed=seed, needs=needs, hidden=hidden
    )
    if process.sample_size(members):
        return by_members()
    if process.scheme == "rosenbrock":
        states = advance(process, *given, members=members if needs == "members" else 1, seed=seed)
        found = measured(states, timeline, parameters, seed=seed, needs=needs, hidden=hidden)
        return replace(found, ensemble_size=0)
    names = equations.columns + (equations.hidden if hidden else ())
    if process.exact:
        mean, covariance = exact_forecasts(process, *given, hidden)
    else:
        mean, covariance = forecast_moments(process, *given, len(names))
    return replace(
        _forecasts(timeline, starts, leads, names, mean),
        covariance=None if needs == "mean" else covariance,
        members=by_members().members if needs == "members" else None,  # which are whole paths
    )


def sample(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    members: int,
    seed: int,
    needs: Needs = "members",
    hidden: bool = False,
) -> Forecasts:
    """As `integrate`, but by members even where the moments could be computed."""
    advanced = partial(
        advance, process, timeline, parameters, starts, leads, members=members, seed=seed
    )
    if process.equations.measured:
        return measured(advanced(), timeline, parameters, seed=seed, needs=needs, hidden=hidden)
    return advanced(needs=needs, hidden=hidden)


def advance(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    members: int,
    seed: int,
    needs: Needs = "members",
    hidden: bool = True,
) -> Forecasts:
    """Forecast the state alone by members, with no measurement."""
    names = process.equations.variables if hidden else process.equations.observed
    if process.scheme == "rosenbrock":
        mean = _solved(process, timeline, parameters, starts, leads)[..., : len(names)]
        covariance: Floats = np.zeros((*mean.shape, len(names)))
        paths: Floats = np.broadcast_to(mean[..., None], (*mean.shape, members))
    else:
        mean, covariance, paths = run_ensemble(
            process.for_members(timeline, parameters),
            timeline,
            parameters,
            starts,
            leads,
            members=members,
            seed=seed,
            needs=needs,
            kept=len(names),
        )
    return replace(
        _forecasts(timeline, starts, leads, names, mean),
        covariance=None if needs == "mean" else covariance,
        members=paths.swapaxes(2, 3) if needs == "members" else None,
        ensemble_size=members,
    )


def _solved(
    process: Process, timeline: Timeline, parameters: Floats, starts: States, leads: Integers
) -> Floats:
    count, last = len(starts.steps), int(leads[-1])
    found = schedule_ahead(process, timeline, parameters, starts.steps, last)
    counts = np.pad(found.counts.reshape(count, last), ((0, 0), (1, 0))).ravel()
    firsts = np.arange(len(counts)) % (last + 1) == 0
    states = solve(process, parameters[None], starts.mean, firsts, found._replace(counts=counts))
    return states.reshape(count, last + 1, -1)[:, leads]


def _forecasts(
    timeline: Timeline, starts: States, leads: Integers, columns: tuple[str, ...], mean: Floats
) -> Forecasts:
    return Forecasts(
        name="",
        columns=columns,
        clock=timeline.clock,
        starts=starts.steps,
        leads=leads,
        mean=mean,
        antithetic=True,
    )
