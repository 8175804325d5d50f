"""One long path of a model, left to itself."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters.initial_state import declared_law
from calibrate.forecast.calibration import Calibration
from calibrate.process import Process, States, Timeline, derived_seed, precision_for, sample
from calibrate.record import Record
from calibrate.waiting import waiting

_BURN_IN = 2000
_REFINEMENT = 4


def free_run(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    period: range,
    seed: int,
    *,
    settle: bool = True,
) -> Floats:
    """One path (steps, columns and then hidden variables), whose origin is the period's first step.

    It begins at the model's `initial`, and otherwise at the data's mean or near zero: if it is to
    `settle`, long before the period. One path costs little, so substeps that only approximate the
    equations are made short.
    """
    return free_runs(process, timeline, parameters, period, seed, count=1, settle=settle)[0]


def free_runs(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    period: range,
    seed: int,
    *,
    count: int,
    settle: bool = True,
) -> Floats:
    """Independent paths (count, steps, columns and hidden variables). A few cost as much as one."""
    if not 1 <= period.stop - period.start <= limits.RECORD_STEPS:
        raise InputError(f"Simulate from 1 to {limits.RECORD_STEPS:,} steps.")
    timeline, equations = replace(timeline, origin=period.start), process.equations
    burn_in, d = _BURN_IN if settle and not equations.initial else 0, len(equations.observed)
    start = States.exactly(equations, np.array([period.start - burn_in]), process.usual_state[None])
    if equations.initial:
        mean, covariance = declared_law(equations, parameters[None], timeline.now(start.steps))
        start.mean[0, d:], start.covariance[0] = mean[0, 0, d:], covariance[0, 0, d:, d:]
    fine = process.by("rosenbrock")
    if not equations.has_one_path:
        fine = process.by("heun")
        fine = fine.with_substeps(_REFINEMENT * fine.needed(timeline, parameters))
    members = sample(
        fine,
        replace(timeline, guidance=None).with_hindsight(),
        parameters,
        start,
        burn_in + np.arange(len(period)),
        members=2 * count,
        seed=derived_seed(seed, "free run"),
        hidden=True,
    ).members
    assert members is not None
    paths = members[0, :, :count].swapaxes(0, 1).astype(float)  # without their mirror images
    # A measurement may be undefined at a sound state, as the logarithm of none is.
    if not np.isfinite(np.delete(paths, np.s_[d : len(equations.columns)], axis=2)).all():
        raise InputError(
            "A free run of the model diverges with these parameters. Check that it is damped."
        )
    if (
        process.magnitudes.precision == "float32"
        and precision_for(np.nan_to_num(paths[0])) == "float64"
    ):
        wide = replace(process, magnitudes=replace(process.magnitudes, precision="float64"))
        return free_runs(wide, timeline, parameters, period, seed, count=count, settle=settle)
    if not burn_in:
        paths[:, 0, : len(equations.columns)][:, equations.totals] = np.nan
    return paths


@waiting("simulating")
def simulate(
    calibration: Calibration, steps: int, seed: int | None = None, record: Record | None = None
) -> Record:
    """A synthetic record from a free run, in the data's units.

    It is dated from the model's origin if that matters, and otherwise from the start of training.
    A `record` supplies the model's inputs, and its times if they are listed. Of several series, it
    is like the first.
    """
    if not isinstance(steps, Integral) or not (
        seed is None or (isinstance(seed, Integral) and seed >= 0)
    ):
        raise InputError("Give the steps and the seed as whole numbers, and not below zero.")
    equations, origin = calibration.equations, calibration.data.options.origin
    if equations.inputs and not record:
        raise InputError(
            f"The model reads {', '.join(equations.inputs)}. Name a file of that with --data."
        )
    calibration = calibration.for_series(
        next(iter(record.series if record else calibration.series), None)
    )
    record = record and record.parts[0]
    clock = record.clock if record else calibration.data.clock
    first = calibration.training(clock).start if origin is None else clock.step(origin)
    process = calibration.process
    timeline = process.timeline(clock)
    if record and (equations.inputs or clock.listed):
        first, timeline = first if first in record.span else record.first, process.along(record)
        timeline.require_inputs(range(first, first + min(steps, limits.RECORD_STEPS)))
    seed, settle = calibration.seed if seed is None else seed, not calibration.filter.diffuse
    period = range(first, first + steps)
    path = free_run(process, timeline, calibration.vector, period, seed, settle=settle)
    values = calibration.scaling.undo(path[:, : len(calibration.columns)])
    return Record(values, calibration.columns, first, clock, "a free run", synthetic=True)
