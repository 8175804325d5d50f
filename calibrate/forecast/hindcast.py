"""A calibration's forecasts from many starts, and its free run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.ensemble import ORIGIN, Resolution, Starts, Tempo, integrate
from calibrate.ensemble.noise import derived_seed
from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.forecasts import Forecasts
from calibrate.model import Equations
from calibrate.record import Record, Scaling
from calibrate.score import Needs

_BURN_IN = 2000
_FREE_RUN_REFINEMENT = 4


def hindcast(
    calibration: Calibration,
    forecaster: Forecaster,
    steps: Integers,
    leads: Integers,
    *,
    lookahead: bool,
    members: bool = False,
    hidden: bool = False,
) -> Iterator[Forecasts]:
    """Forecasts in the data's units, a few starts at a time. `lookahead` marks them as such.

    With `hidden`, the hidden variables follow the data's columns, in the model's units.
    """
    series, extra = forecaster.series, calibration.equations.hidden if hidden else ()
    scaling = Scaling(
        calibration.scaling.mean + (0.0,) * len(extra),
        calibration.scaling.deviation + (1.0,) * len(extra),
    )
    seed = derived_seed(calibration.seed, "forecast")
    needs: Needs = "members" if members else "covariance"
    for some, outcome in forecaster.run(
        calibration.vector, steps, leads, calibration.ensemble, seed, needs, hidden=hidden
    ):
        assert outcome.covariance is not None
        with np.errstate(over="ignore", invalid="ignore"):
            chunk = Forecasts(
                name=calibration.strategy,
                columns=series.columns + extra,
                clock=series.clock,
                starts=some,
                leads=leads,
                mean=scaling.undo(outcome.mean),
                covariance=outcome.covariance * np.outer(scaling.deviation, scaling.deviation),
                members=None
                if outcome.members is None
                else _in_data_units(outcome.members, scaling),
                antithetic=True,
                ensemble_size=calibration.ensemble.sample_size,
                lookahead=lookahead,
                tuned_with_lookahead=calibration.lookahead and not lookahead,
                synthetic=series.synthetic,
            )
        yield chunk


def _in_data_units(members: Floats, scaling: Scaling) -> Floats:
    """In place, unless float32 is too coarse or too narrow for those units."""
    mean, deviation = np.array([scaling.mean, scaling.deviation])
    if (np.abs(mean) > 100 * deviation).any() or (np.abs(np.log10(deviation)) > 9).any():
        members = members.astype(float)
    members *= deviation.astype(members.dtype)
    members += mean.astype(members.dtype)
    return members


def free_run(
    equations: Equations,
    parameters: Mapping[str, float],
    tempo: Tempo,
    period: range,
    seed: int,
    origin: Floats | None = None,
) -> Floats:
    """One path (steps, variables), begun long before the period at `origin` or else near zero."""
    if not 1 <= period.stop - period.start <= limits.RECORD_STEPS:
        raise InputError(f"Simulate from 1 to {limits.RECORD_STEPS:,} steps.")
    state, hidden = np.full((1, equations.size), ORIGIN), len(equations.hidden)
    vector = equations.vector(parameters)
    state[0, : len(equations.observed)] = ORIGIN if origin is None else origin
    outcome = integrate(
        equations,
        vector,
        Starts(np.array([period.start - _BURN_IN]), state, np.zeros((1, hidden, hidden))),
        _BURN_IN + np.arange(len(period)),
        tempo=tempo,
        resolution=Resolution(
            "heun", _FREE_RUN_REFINEMENT * tempo.substeps(equations, vector), members=2
        ),
        seed=derived_seed(seed, "free run"),
        needs="members",
        hidden=True,
    )
    assert outcome.members is not None
    if not np.isfinite(path := outcome.members[0, :, 0].astype(float)).all():
        raise InputError(
            "A free run of the model diverges with these parameters. Check that it is damped."
        )
    return path


def simulate(calibration: Calibration, steps: int, seed: int | None = None) -> Record:
    """A synthetic record from a free run, in the data's units, dated from the start of training."""
    if not isinstance(steps, Integral) or not (
        seed is None or (isinstance(seed, Integral) and seed >= 0)
    ):
        raise InputError("Give the steps and the seed as whole numbers, and not below zero.")
    clock, scaling = calibration.data.clock, calibration.scaling
    first = calibration.training(clock).start
    path = free_run(
        calibration.equations,
        calibration.parameters,
        Tempo(clock, calibration.dt),
        range(first, first + steps),
        calibration.seed if seed is None else seed,
        scaling.apply(np.array(calibration.data.training_mean)),
    )
    values = scaling.undo(path[:, : len(calibration.columns)])
    return Record(values, calibration.columns, first, clock, "a free run", synthetic=True)


def with_members(calibration: Calibration, members: int | None) -> Calibration:
    """The same calibration with another size of ensemble."""
    if members is None:
        return calibration
    return calibration.model_copy(
        update={"ensemble": replace(calibration.ensemble, members=members)}
    )
