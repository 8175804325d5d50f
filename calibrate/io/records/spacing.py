"""The clock on which a table's times lie: even if they allow it, and otherwise listed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.errors import InputError
from calibrate.io.records.dates import has_360_days, without_drift
from calibrate.io.records.table import Table, first_row
from calibrate.io.records.times import Stamps
from calibrate.record.calendars import DAY, Calendar
from calibrate.record.clock import JITTER, ROUNDING, Clock
from calibrate.record.listing import Listing

Placed: TypeAlias = list[tuple[Clock, Integers]]
"""For each series its clock, and the step of each of its rows."""

_CALENDARS: dict[str, Calendar] = {
    "standard": "standard",
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "noleap": "noleap",
    "365_day": "noleap",
    "360_day": "360_day",
}
# With fewer neighbours than this one step apart, the shortest spacing is not the step.
_LEAST_SHARE = 1 / 3
_DIGITS = 13
_CURE = 'Correct the time or, if it is right, set steps = "uneven".'


def find_clocks(
    stamps: Stamps, series: Sequence[Integers], table: Table, steps: str | None = None
) -> Placed:
    """Clocks of one kind and step for the `series`, each of which is given by its rows."""
    if stamps.dated:
        times = _dated(stamps, series, table, steps)
    else:
        times = _Times(Clock("number"), stamps.values, series)
    if not steps:
        if placed := times.even or times.even_but_for_rounding():
            return placed
        _refuse_slips(times, table)
    return times.listed(equal_rows=steps == "rows")


@dataclass(frozen=True, eq=False)
class _Times:
    """The tick of each row, in the unit and calendar of `clock`."""

    clock: Clock
    ticks: Floats | Integers
    series: Sequence[Integers]

    @cached_property
    def decimals(self) -> int:
        """How many decimals the ticks are written with."""
        if not (self.ticks % 1).any():
            return 0
        most = max(_DIGITS - math.ceil(math.log10(np.abs(self.ticks).max())), 0)
        counts = np.round(self.ticks * 10.0**most).astype(np.int64)
        return next(
            most - d for d in range(min(most, _DIGITS), -1, -1) if not (counts % 10**d).any()
        )

    @cached_property
    def counts(self) -> Integers:
        """The ticks in units of their last decimal, in which arithmetic is exact."""
        return np.round(self.ticks * 10.0**self.decimals).astype(np.int64)

    @cached_property
    def distinct(self) -> list[Integers]:
        """For each series, one row for each of its times, in their order."""
        return [rows[np.unique(self.counts[rows], return_index=True)[1]] for rows in self.series]

    @cached_property
    def spacings(self) -> Integers:
        return np.concatenate([np.diff(self.counts[rows]) for rows in self.distinct])

    @cached_property
    def even(self) -> Placed | None:
        length = int(self.spacings.min()) if self.spacings.size else 10**self.decimals
        if (self.spacings % length).any() or _is_rare(self.spacings == length):
            return None
        clock = replace(self.clock, length=self.in_ticks(length))
        return [
            (replace(clock, offset=self.in_ticks(counts[0] % length)), counts // length)
            for counts in (self.counts[rows] for rows in self.series)
        ]

    @property
    def extent(self) -> float:
        """How many steps the rows span on an even clock, which is infinite if there is none."""
        return sum(int(np.ptp(steps)) for _, steps in self.even) if self.even else math.inf

    def even_but_for_rounding(self) -> Placed | None:
        """Times such as 1891.083, 1891.167, 1891.25, whose step no decimals can write exactly."""
        spacings, precision = self.spacings, self.in_ticks(1)
        multiples = np.round(spacings / spacings[spacings < 1.5 * spacings.min()].mean())
        if not self.decimals or _is_rare(multiples == 1):
            return None
        mean = self.in_ticks(spacings.sum()) / multiples.sum()
        fraction = 1 / max(round(1 / mean), 1)
        rounded = precision <= 2 * ROUNDING * fraction and round(fraction / precision, 6) % 1
        candidates = [(fraction, max(1.001 * precision if rounded else 0, JITTER * fraction))]
        candidates += [(float(f"{mean:.{digits}g}"), JITTER * mean) for digits in range(1, 16)]
        for length, tolerance in candidates:
            placed = [self._on_grid(rows, length, tolerance) for rows in self.series]
            if all(placed):
                return list(filter(None, placed))
        return None

    def listed(self, equal_rows: bool) -> Placed:
        usual = np.median(self.spacings) if self.spacings.size else 10**self.decimals
        length = self.in_ticks(math.floor(usual) if self.clock.dated else usual)
        clock = replace(self.clock, length=length, equal_rows=equal_rows)
        return [
            (
                replace(clock, times=Listing(self.ticks[distinct])),
                np.searchsorted(self.counts[distinct], self.counts[rows]),
            )
            for rows, distinct in zip(self.series, self.distinct, strict=True)
        ]

    def in_ticks(self, count: float) -> float:
        return float(count) / 10**self.decimals

    def label(self, row: int) -> str:
        return replace(self.clock, times=Listing([self.ticks[row]])).label(0)

    def _on_grid(
        self, rows: Integers, length: float, tolerance: float
    ) -> tuple[Clock, Integers] | None:
        ticks = self.ticks[rows]
        errors = ((ticks - ticks[0]) / length + 0.5) % 1 * length - length / 2
        if np.ptp(errors) > tolerance:
            return None
        phase = (ticks[0] + (errors.min() + errors.max()) / 2) % length
        for offset in 0, length / 2, *(round(phase, d) for d in range(self.decimals)), phase:
            steps = np.round((ticks - offset) / length).astype(int)
            if np.abs(ticks - offset - steps * length).max() <= 0.501 * tolerance:
                return replace(self.clock, length=length, offset=offset), steps
        return None


def _is_rare(single_steps: Mask) -> bool:
    return bool(single_steps.sum() < _LEAST_SHARE * len(single_steps))


def _refuse_slips(times: _Times, table: Table) -> None:
    """Refuse times that are even but for a slip or two, each of which spoils two spacings."""
    spacings, later = times.spacings, np.concatenate([rows[1:] for rows in times.distinct])
    sizes, counts = np.unique(spacings, return_counts=True)
    usual = sizes[counts.argmax()]
    most = min(max(4, len(spacings) / 100), len(spacings) / 4)
    misses = np.abs(spacings - usual * np.maximum(np.round(spacings / usual), 1))
    may_be_rounded = times.decimals > 0 and 2 * ROUNDING * usual >= 1
    rounding = np.ceil(spacings / usual) if may_be_rounded else 0
    for odd in misses > 0, misses > rounding:
        if 0 < odd.sum() <= most and not _is_rare(spacings == usual):
            row, unit = later[odd.argmax()], f" {times.clock.unit}s" if times.clock.dated else ""
            raise InputError(
                f"{table.place(row)}: the steps are uneven. {times.label(row)} comes "
                f"{times.in_ticks(spacings[odd.argmax()]):.10g}{unit} after the time before it, "
                f"where the usual step is {times.in_ticks(usual):.10g}. {_CURE}"
            )


def _dated(stamps: Stamps, series: Sequence[Integers], table: Table, steps: str | None) -> _Times:
    """Dates in the longest unit that tells them apart."""
    daily = Clock(calendar=_calendar(stamps.values, table))
    dates, seconds = without_drift(stamps.values, stamps.seconds, daily.calendar)
    days = _Times(daily, daily.ticks(*dates), series)
    clock = _calendar_clock(dates, days)
    coarse = days if clock == daily else _Times(clock, clock.ticks(*dates), series)
    if seconds.any():
        ticks = days.ticks * DAY + np.nan_to_num(seconds).round(3) - np.nan_to_num(stamps.zones)
        fine = _Times(replace(daily, unit="second"), ticks, series)
        several_a_day = len(fine.spacings) > len(days.spacings)
        hours_vary = any(np.ptp(seconds[rows]) > 0 for rows in series)
        uneven = steps == "uneven" or not (steps or coarse.even)
        # One row a day is daily whatever its hour, unless the hours explain its gaps.
        gaps_explained = clock == daily and len(fine.spacings) > 2 and fine.extent < days.extent
        if several_a_day or (hours_vary and (uneven or gaps_explained)):
            if (row := first_row(np.isnan(seconds))) is not None:
                raise InputError(
                    f"{table.place(row)}: the time of day is missing or impossible. "
                    "Write it like 2001-01-31 13:30, or give hours from 0 to 24."
                )
            if not steps and not several_a_day and not fine.even:
                _refuse_odd_days(dates, coarse, table)
                _refuse_slips(coarse, table)
            return fine
    if not steps and not coarse.even:
        _refuse_odd_days(dates, coarse, table)
    return coarse


def _calendar(dates: Integers, table: Table) -> Calendar:
    """The calendar that cftime's dates carry, or else the one that the dates imply."""
    stated = (getattr(cell, "calendar", None) for cell in table.frame.iloc[0])
    calendar = next(filter(None, stated), "360_day" if has_360_days(dates) else "standard")
    if calendar not in _CALENDARS:
        raise InputError(
            f"{table.source} has the calendar {calendar!r}. "
            "Convert it to standard, noleap or 360_day."
        )
    return _CALENDARS[calendar]


def _calendar_clock(dates: Integers, days: _Times) -> Clock:
    """The clock, one tick to a step, whose ticks are evenly spaced on these dates."""
    shortest = days.spacings.min() if days.spacings.size else 0
    if shortest >= 28 and not any(_odd_days(dates[2, rows]).any() for rows in days.series):
        return Clock("month")
    if days.clock.calendar == "standard" and shortest in (5, 6):
        pentads = Clock(calendar="noleap")
        offsets = np.unique(pentads.ticks(*dates) % 5)
        # Until a leap day tells them apart, stamps on a pentad's first or middle day are pentads.
        if len(offsets) == 1 and (offsets[0] in (0, 2) or np.ptp(days.ticks % 5)):
            return pentads
    return days.clock


def _odd_days(day: Integers) -> Mask:
    """Which days of the month are unlike most: those are one day, the middle or the end."""
    return min(day != np.bincount(day).argmax(), (day < 14) | (day > 17), day < 28, key=np.sum)


def _refuse_odd_days(dates: Integers, times: _Times, table: Table) -> None:
    """Refuse dates that are monthly but for a slip or two."""
    odd = np.concatenate([rows[_odd_days(dates[2, rows])] for rows in times.distinct])
    monthly = times.clock.unit == "day" and np.median(times.spacings) >= 28
    if monthly and 0 < len(odd) <= min(2, len(times.spacings) / 8):
        raise InputError(
            f"{table.place(odd[0])}: the steps are uneven. {times.label(odd[0])} lies at another "
            f"place in its month than the other dates. {_CURE}"
        )
