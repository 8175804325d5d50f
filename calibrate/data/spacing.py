"""The clock on which a record's times lie."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Integers
from calibrate.data.clock import Calendar, Clock
from calibrate.data.dates import Place
from calibrate.errors import InputError

# With fewer neighbours than this one step apart, the shortest spacing is a slip, not the step.
_LEAST_SHARE = 1 / 3


def find_clock(times: Integers, calendar: Calendar, place: Place) -> tuple[Clock, Integers]:
    """The clock of dates (3, rows) or step numbers (rows,), and the step of each row."""
    if times.ndim == 1:
        clock, ticks = Clock("number"), times
    else:
        clock = _dated_clock(times, calendar)
        ticks = clock.ticks(*times)
    distinct, rows = np.unique(ticks, return_index=True)
    if len(distinct) < 2:
        return clock, ticks
    spacings = np.diff(distinct)
    length = int(spacings.min())
    if (spacings % length).any() or np.mean(spacings == length) < _LEAST_SHARE:
        sizes, counts = np.unique(spacings, return_counts=True)
        usual = sizes[counts.argmax()]
        odd = np.argmax(spacings % usual != 0) if (spacings % usual).any() else spacings.argmax()
        unit = f" {clock.unit}s" if clock.dated else ""
        raise InputError(
            f"{place(rows[odd + 1])}: the steps are uneven. {clock.label(distinct[odd + 1])} comes "
            f"{spacings[odd]}{unit} after the time before it, where the usual step is {usual}. "
            "Correct the time, or resample the record to even steps."
        )
    clock = replace(clock, length=length, offset=int(distinct[0] % length))
    return clock, clock.steps(ticks)


def _dated_clock(dates: Integers, calendar: Calendar) -> Clock:
    """The clock, one tick to a step, whose ticks are evenly spaced on these dates."""
    daily = Clock(calendar=calendar)
    days = np.unique(daily.ticks(*dates))
    day = dates[2]
    starts, middles, ends = np.ptp(day) == 0, ((day >= 14) & (day <= 17)).all(), day.min() >= 28
    if len(days) > 1 and np.diff(days).min() >= 28 and (starts or middles or ends):
        return Clock("month")
    if calendar == "standard" and len(days) > 1 and np.diff(days).min() in (5, 6):
        pentads = Clock(calendar="noleap")
        offsets = np.unique(pentads.ticks(*dates) % 5)
        # Until a leap day tells them apart, stamps on a pentad's first or middle day are pentads.
        if len(offsets) == 1 and (offsets[0] in (0, 2) or np.ptp(days % 5)):
            return pentads
    return daily
