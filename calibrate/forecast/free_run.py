"""One long path of a model, left to itself."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.ensemble import ORIGIN, Resolution, Starts, Tempo, integrate, precision_for
from calibrate.ensemble.noise import derived_seed
from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration
from calibrate.model import Equations

_BURN_IN = 2000
_REFINEMENT = 4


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
        resolution=Resolution("heun", _REFINEMENT * tempo.substeps(equations, vector), members=2),
        seed=derived_seed(seed, "free run"),
        needs="members",
        hidden=True,
    )
    assert outcome.members is not None
    if not np.isfinite(path := outcome.members[0, :, 0].astype(float)).all():
        raise InputError(
            "A free run of the model diverges with these parameters. Check that it is damped."
        )
    if tempo.magnitudes.precision == "float32" and precision_for(path) == "float64":
        finer = replace(tempo, magnitudes=replace(tempo.magnitudes, precision="float64"))
        return free_run(equations, parameters, finer, period, seed, origin)
    return path


def simulate(calibration: Calibration, steps: int, seed: int | None = None) -> Record:
    """A synthetic record from a free run, in the data's units, dated from the start of training."""
    if not isinstance(steps, Integral) or not (
        seed is None or (isinstance(seed, Integral) and seed >= 0)
    ):
        raise InputError("Give the steps and the seed as whole numbers, and not below zero.")
    clock = calibration.data.clock
    first = calibration.training(clock).start
    path = free_run(
        calibration.equations,
        calibration.parameters,
        calibration.tempo(clock),
        range(first, first + steps),
        calibration.seed if seed is None else seed,
        calibration.centre,
    )
    values = calibration.scaling.undo(path[:, : len(calibration.columns)])
    return Record(values, calibration.columns, first, clock, "a free run", synthetic=True)
