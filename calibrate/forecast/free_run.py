"""One long path of a model, left to itself."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.ensemble import (
    ORIGIN,
    Dynamics,
    Resolution,
    States,
    default_substeps,
    derived_seed,
    integrate,
    precision_for,
)
from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration

_BURN_IN = 2000
_REFINEMENT = 4


def free_run(dynamics: Dynamics, parameters: Floats, period: range, seed: int) -> Floats:
    """One path (steps, variables), begun long before the period at the data's mean or near zero."""
    if not 1 <= period.stop - period.start <= limits.RECORD_STEPS:
        raise InputError(f"Simulate from 1 to {limits.RECORD_STEPS:,} steps.")
    equations, magnitudes = dynamics.equations, dynamics.magnitudes
    state = np.full((1, equations.size), ORIGIN)
    state[0, : len(magnitudes.centre)] = magnitudes.centre
    members = integrate(
        dynamics,
        parameters,
        States.exactly(equations, np.array([period.start - _BURN_IN]), state),
        _BURN_IN + np.arange(len(period)),
        resolution=Resolution("heun", _REFINEMENT * default_substeps(dynamics, parameters), 2),
        seed=derived_seed(seed, "free run"),
        needs="members",
        hidden=True,
    ).members
    assert members is not None
    if not np.isfinite(path := members[0, :, 0].astype(float)).all():
        raise InputError(
            "A free run of the model diverges with these parameters. Check that it is damped."
        )
    if magnitudes.precision == "float32" and precision_for(path) == "float64":
        finer = replace(dynamics, magnitudes=replace(magnitudes, precision="float64"))
        return free_run(finer, parameters, period, seed)
    return path


def simulate(calibration: Calibration, steps: int, seed: int | None = None) -> Record:
    """A synthetic record from a free run, in the data's units, dated from the start of training."""
    if not isinstance(steps, Integral) or not (
        seed is None or (isinstance(seed, Integral) and seed >= 0)
    ):
        raise InputError("Give the steps and the seed as whole numbers, and not below zero.")
    clock = calibration.data.clock
    first = calibration.training(clock).start
    seed = calibration.seed if seed is None else seed
    path = free_run(
        calibration.dynamics(clock), calibration.vector, range(first, first + steps), seed
    )
    values = calibration.scaling.undo(path[:, : len(calibration.columns)])
    return Record(values, calibration.columns, first, clock, "a free run", synthetic=True)
