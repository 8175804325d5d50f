"""A user's data as a record that a calibration or a model can run on."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.data import Record, as_record
from calibrate.data.table import NoSuchColumnError
from calibrate.errors import InputError, suggestion
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.guidance import with_guidance
from calibrate.model import Equations


def record_for(calibration: Calibration, data: Any, guidance: Any = None, **options: Any) -> Record:
    """Read data as it was read for tuning, but for the options given."""
    settings, delay = calibration.data.options.updated(**options), calibration.data.delay
    try:
        record = as_record(data, settings, delay)
    except NoSuchColumnError as error:
        if error.name != settings.series or "series" in options:
            raise
        record = as_record(data, settings.updated(series=None), delay)
        note = f"{record.source} has no column {error.name!r}, so it is read as one series."
        record = replace(record, notes=(*record.notes, note))
    tuned, given = calibration.data.clock, record.parts[0].clock
    if tuned.unit != given.unit or not (
        tuned.listed or np.isclose(tuned.length, given.length, 1e-6, 0)
    ):
        raise InputError(
            f"{record.source} has steps of {given.length} {given.unit}, but the parameters were "
            f"tuned on steps of {tuned.length} {tuned.unit}. Give data with the same step."
        )
    if len(record.columns) != len(calibration.columns):
        raise InputError(f"Give a column for each of {', '.join(calibration.columns)}.")
    if settings.origin is not None:
        record = record.from_origin(settings.origin)
    if tuned.listed:  # whose usual step is the one that the calibration's `dt` measures
        record = record.each_series(
            lambda one: replace(one, clock=replace(one.clock, length=tuned.length))
        )
    check_support(calibration.equations, calibration.scaling.applied_to(record))
    if guidance is None:
        return record
    if not calibration.equations.runs:
        raise InputError(f"The model {calibration.model} reads no guidance. Leave it out.")
    return with_guidance(record, guidance, lookahead=calibration.index_holds_future)


def one_series(record: Record, name: str | None) -> Record:
    """The series of that name, which may be left out if there is only one."""
    if name is None and len(record.parts) == 1:
        return record.parts[0]
    if not record.series:
        raise InputError(f"{record.source} holds one series, with no name. Leave out --replicate.")
    if name is None or str(name) not in record.series:
        problem = "holds several series" if name is None else f"has no series {name!r}"
        raise InputError(
            f"{record.source} {problem}. Name one with --replicate. "
            + suggestion("" if name is None else str(name), record.series)
        )
    return record.series[str(name)]


def check_support(equations: Equations, record: Record) -> None:
    """Refuse a value, in the model's units, that its column could not have with any parameters."""
    for name, part in (record.series or {"": record}).items():
        for k, (values, support) in enumerate(zip(part.values.T, equations.supports, strict=True)):
            if support == "real":
                continue
            wrong, kind = values < 0, "a variable that is never negative"
            if k >= len(equations.observed):
                kind = equations.measured[k - len(equations.observed)].distribution
                wrong |= values % 1 > 0 if support == "count" else values == 0
                kind += ", a whole number from 0 up" if support == "count" else ", above 0"
            for row in np.flatnonzero(wrong)[:1]:
                where = part.clock.label(part.first + row) + f" of series {name}" * bool(name)
                raise InputError(
                    f"{part.source}: {part.columns[k]} is {values[row]:g} at {where}, but the "
                    f"model takes it as {kind}. Correct the value, or list it in missing."
                )
