"""The predictability of a calibration's observed variables, by lead."""

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.forecast import Calibration, Forecaster, lead_range
from calibrate.forecast.forecaster import startable
from calibrate.forecast.free_run import free_runs
from calibrate.predictability.gaussian import (
    Gaussian,
    dispersion,
    predictable_components,
    predictive_information,
    signal,
)
from calibrate.predictability.linear import LinearSystem
from calibrate.process import States, derived_seed, integrate
from calibrate.record import Clock, Record
from calibrate.waiting import waiting

_STARTS = 400
_MEMBERS = 1024
_CLIMATE_STEPS, _CLIMATE_PATHS = 400_000, 8
_SPIN_UP, _OWN_START_SPACING = 400, 37


@waiting("measuring the predictability")
def assess(calibration: Calibration, record: Record, leads: int | None = None) -> pd.DataFrame:
    """Forecasts against the model's own climatology, each taken as Gaussian.

    Predictive information, signal and dispersion are means over starts from the record. Mutual
    information and the components' variance ratios are means over starts from the model's own
    climate. The `method` attribute tells whether closed forms or ensembles were used.
    """
    equations, parameters, d = calibration.equations, calibration.vector, len(calibration.columns)
    require_climate(calibration, record)
    forecaster, ahead = calibration.forecaster(record), lead_range(record.clock, leads)
    process, timeline = forecaster.process, forecaster.timeline
    seed = derived_seed(calibration.seed, "predictability")
    steps = record.steps[startable(equations, forecaster.series.values)]
    if not steps.size:
        raise InputError(f"{record.source} has no start without a missing value.")
    steps = np.unique(np.random.default_rng(0).choice(steps[len(steps) // 10 :], _STARTS))

    exact = (
        LinearSystem.of(equations, parameters)
        if equations.linear
        and not (
            equations.seasonal or equations.measured or equations.accumulated or process.discrete
        )
        else None
    )
    own_steps = _SPIN_UP + _OWN_START_SPACING * np.arange(_STARTS)
    # With short steps, it takes one long path to pass through the seasons.
    count = 1 if exact or (equations.seasonal and record.clock.days < 1) else _CLIMATE_PATHS
    period = range(own_steps[-1] + 1 if exact else _CLIMATE_STEPS // count)
    paths = free_runs(process, timeline, parameters, period, seed, count=count)[..., :d]
    own = Forecaster(
        process,
        timeline,
        Record(paths[0], calibration.columns, clock=timeline.clock),
        calibration.filter,
    )

    def against_climate(starts: States) -> tuple[Gaussian, Gaussian]:
        if exact:
            return _closed_form(exact, starts, ahead * process.dt, d), _observed(exact.climate, d)
        found = integrate(process, timeline, parameters, starts, ahead, members=_MEMBERS, seed=seed)
        assert found.covariance is not None
        climate = _sampled_climate(paths, timeline.clock, found.valid, equations.seasonal)
        return Gaussian(found.mean, found.covariance), climate

    places = list(calibration.target_places)

    def of_targets(starts: States) -> list[Gaussian]:
        return [
            Gaussian(mean[..., places], covariance[..., places, :][..., places])
            for mean, covariance in against_climate(starts)
        ]

    real = of_targets(forecaster.states(parameters, steps, seed))
    forecast, climate = of_targets(own.states(parameters, own_steps, seed))
    try:
        with np.errstate(all="ignore"):
            table = {
                "predictive_information": predictive_information(*real).mean(axis=0),
                "relative_entropy": (signal(*real) + dispersion(*real)).mean(axis=0),
                "signal": signal(*real).mean(axis=0),
                "dispersion": dispersion(*real).mean(axis=0),
                "mutual_information": predictive_information(forecast, climate).mean(axis=0),
            }
            typical = np.broadcast_to(climate.covariance, forecast.covariance.shape).mean(axis=0)
            ratios, weights = predictable_components(forecast.covariance.mean(axis=0), typical)
    except np.linalg.LinAlgError:
        raise InputError("The model's forecasts diverge, or its climate has no spread.") from None
    table |= {f"variance_ratio_{k + 1}": ratios[:, k] for k in range(len(places))}
    leading = (
        weights[..., 0]
        * np.where(weights[:, :1, 0] < 0, -1, 1)
        / np.take(calibration.scaling.deviation, places)
    )
    table |= {f"weight_{column}": leading[:, k] for k, column in enumerate(calibration.targets)}
    frame = pd.DataFrame(table, index=pd.Index(ahead, name="lead"))
    frame.attrs["method"] = "closed form" if exact else "ensembles"
    frame.attrs |= calibration.marks
    return frame


def require_climate(calibration: Calibration, record: Record) -> None:
    equations = calibration.equations
    causes = {
        "reads the time, an input or guidance": equations.driven,
        "follows one path from its origin": equations.deterministic and bool(equations.initial),
        "has variables that do not settle": bool(equations.measured and calibration.filter.diffuse),
        "is given uneven times or several series": record.clock.uneven or bool(record.series),
    }
    for cause in filter(causes.get, causes):
        raise InputError(f"The model {cause}, so it has no climatology to compare with.")


def _closed_form(system: LinearSystem, starts: States, times: Floats, d: int) -> Gaussian:
    start = Gaussian(starts.mean, np.pad(starts.covariance, ((0, 0), (d, 0), (d, 0))))
    by_lead = [_observed(system.forecast(start, time), d) for time in times]
    return Gaussian(*(np.stack(values, axis=1) for values in zip(*by_lead, strict=True)))


def _observed(state: Gaussian, d: int) -> Gaussian:
    return Gaussian(state.mean[..., :d], state.covariance[..., :d, :d])


def _sampled_climate(paths: Floats, clock: Clock, valid: Integers, seasonal: bool) -> Gaussian:
    """For a seasonal model that of the verifying month, since the calendar is no prediction."""

    def groups(steps: Integers) -> Integers:
        return clock.year_month_day(steps)[1] if seasonal else np.zeros_like(steps)

    of_path = groups(np.arange(paths.shape[1]))
    samples = [np.concatenate(paths[:, of_path == group]) for group in np.unique(of_path)]
    chosen = np.searchsorted(np.unique(of_path), groups(valid))
    return Gaussian(
        np.array([sample.mean(axis=0) for sample in samples])[chosen],
        np.array([np.atleast_2d(np.cov(sample.T)) for sample in samples])[chosen],
    )
