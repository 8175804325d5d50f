"""Reading a user's data as a calibration's own was read."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.requirements import check_support
from calibrate.io.forecasts.guidance import with_guidance
from calibrate.io.records import as_record
from calibrate.record import Record
from calibrate.record.names import NoSuchColumnError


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
    if tuned.counts and given.counts and tuned.counts != given.counts:
        raise InputError(
            f"{record.source} counts time in {given.counts}s, but the parameters were tuned on "
            f"times in {tuned.counts}s. Give the times in {tuned.counts}s."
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
