"""A calibration's forecasts from many starts, and its free run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.ensemble import Resolution, Starts, Tempo, integrate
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
            if outcome.members is not None:
                for column, (mean, deviation) in enumerate(
                    zip(scaling.mean, scaling.deviation, strict=True)
                ):
                    outcome.members[..., column] *= deviation
                    outcome.members[..., column] += mean
            chunk = Forecasts(
                name=calibration.strategy,
                columns=series.columns + extra,
                clock=series.clock,
                starts=some,
                leads=leads,
                mean=scaling.undo(outcome.mean),
                covariance=outcome.covariance * np.outer(scaling.deviation, scaling.deviation),
                members=outcome.members,
                antithetic=True,
                lookahead=lookahead,
                synthetic=series.synthetic,
            )
        yield chunk


def free_run(
    equations: Equations,
    parameters: Mapping[str, float],
    tempo: Tempo,
    period: range,
    seed: int,
    origin: Floats | None = None,
) -> Floats:
    """One path (steps, variables), begun long before the period at `origin` or else at zero."""
    if not 1 <= period.stop - period.start <= limits.RECORD_STEPS:
        raise InputError(f"Simulate from 1 to {limits.RECORD_STEPS:,} steps.")
    state, hidden = np.zeros((1, equations.size)), len(equations.hidden)
    state[0, : len(equations.observed)] = 0 if origin is None else origin
    outcome = integrate(
        equations,
        equations.vector(parameters),
        Starts(np.array([period.start - _BURN_IN]), state, np.zeros((1, hidden, hidden))),
        _BURN_IN + np.arange(len(period)),
        tempo=tempo,
        resolution=Resolution("heun", _FREE_RUN_REFINEMENT * tempo.substeps("heun"), members=2),
        seed=derived_seed(seed, "free run"),
        needs="members",
        hidden=True,
    )
    assert outcome.members is not None
    if not np.isfinite(path := outcome.members[0, :, 0].astype(float)).all():
        raise InputError(
            "A free run of the model diverges with these parameters: it needs more damping."
        )
    return path


def simulate(calibration: Calibration, steps: int, seed: int | None = None) -> Record:
    """A synthetic record from a free run, in the data's units, dated from the start of training."""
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
