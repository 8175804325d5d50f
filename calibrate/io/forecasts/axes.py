"""Someone's starts and leads as steps of a record's clock."""

from typing import Any

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError, with_cure
from calibrate.io.records.dates import parse_dates, parse_times_of_day, without_drift
from calibrate.io.records.numerals import to_numbers
from calibrate.io.records.table import Place, distinct_texts, first_row, whole_numbers
from calibrate.record import Clock, Record
from calibrate.record.calendars import DAY, Zone, from_days, to_days

SPELLINGS = {
    "start": ("start", "init", "s", "forecast_reference_time"),
    "lead": ("lead", "l", "forecast_period"),
    "member": ("member", "m", "number", "realization"),
    "valid": ("valid", "valid_time"),
    "quantile": ("quantile", "quantiles", "quantile_level", "percentile", "percentiles"),
}
# For each kind of tick, how many of them make a unit of lead.
LEAD_UNITS: dict[str, dict[str, float]] = {
    "second": {"seconds": 1, "minutes": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY},
    "day": {"seconds": 1 / 86_400, "hours": 1 / 24, "days": 1, "pentads": 5, "weeks": 7},
    "month": {"months": 1, "quarters": 3, "seasons": 3, "years": 12},
    "number": {},
}


def check_calendar(starts: np.ndarray, clock: Clock, source: str) -> None:
    stated = getattr(
        starts[0], "calendar", "standard" if starts.dtype.kind == "M" else clock.calendar
    )
    calendars = stated.replace("proleptic_gregorian", "standard"), clock.calendar
    # Without leap days a count of days is still a count of days, and each pentad has its dates.
    harmless = calendars == ("noleap", "standard") or (
        calendars == ("standard", "noleap") and clock.days > 1
    )
    if clock.unit in ("second", "day") and calendars[0] != calendars[1] and not harmless:
        raise InputError(
            f"{source} has the calendar {stated}, and the record {clock.calendar}. "
            "Convert one to the other's calendar."
        )


def start_steps(times: Any, record: Record, place: Place) -> tuple[Integers, Floats]:
    """The step in which each date or number lies and, in a daily record, its part of the day."""
    clock, (ticks, seconds) = record.clock, _ticks(times, record, place)
    steps = clock.steps(ticks)
    between_rows = (steps >= 0) & (steps < len(clock.times or ()) - 1) & ~clock.begins_at(ticks)
    if (row := first_row(between_rows)) is not None:
        raise InputError(
            f"{place(row)}: the record has no row at {_written(times, row)}, between "
            f"{clock.label(steps[row])} and {clock.label(steps[row] + 1)}. Leads count its rows, "
            "so start each forecast at one."
        )
    return steps, seconds / DAY if clock.kind == "day" else np.zeros(len(steps))


def check_valid(
    times: Any, starts: Integers, leads: Integers, record: Record, place: Place
) -> None:
    """Refuse forecasts that are for other times than those which their leads reach."""
    clock, ticks, reached = record.clock, _ticks(times, record, place)[0], starts + leads
    wrong = clock.steps(ticks) != reached
    if clock.times is not None:
        # Beyond the rows there is nothing to verify, and their times are guesses.
        wrong = (wrong | ~clock.begins_at(ticks)) & (reached >= 0) & (reached < len(clock.times))
    if clock.equal_rows:
        # A forecast could not know the dates of rows to come, which holidays put off.
        for known in range(leads[wrong].max(initial=0)):
            rows = np.flatnonzero(wrong & (leads > known) & (starts + known >= 0))
            guesses = clock.expected(starts[rows] + known, leads[rows] - known)
            wrong[rows] = np.abs(guesses - ticks[rows]) > clock.slack(guesses)
    if (row := first_row(wrong)) is not None:
        valid = _written(times, row) if clock.listed else clock.label(int(clock.steps(ticks[row])))
        raise InputError(
            f"{place(row)}: valid is {valid}, but lead {leads[row]} "
            f"from {clock.label(starts[row])} is {clock.label(reached[row])}. "
            f"Count leads in {clock.kind}s, with the start as 0."
        )


def _written(times: Any, row: int) -> str:
    rows, texts = distinct_texts(times)
    return texts[rows[row]].removesuffix(" 00:00:00")


def _ticks(times: Any, record: Record, place: Place) -> tuple[Floats | Integers, Floats]:
    """Each time in the ticks of the record's clock, and the seconds since its midnight."""
    rows, texts = distinct_texts(times)

    def first_place(time: int) -> str:
        return place(int(np.argmax(rows == time)))

    if record.clock.dated:
        ticks, seconds = _date_ticks(texts, record, first_place)
        return ticks[rows], seconds[rows]
    numbers = to_numbers(texts)
    if (time := first_row(np.isinf(numbers))) is not None:
        raise InputError(
            f"{first_place(time)}: {texts[time][:40]!r} is not a number. "
            "The record's steps are numbered, so number the forecasts' steps too."
        )
    with with_cure("Give the step's number in the record."):
        whole_numbers(numbers if record.clock.whole else np.floor(numbers), "the step", first_place)
    return numbers[rows], np.zeros(len(rows))


def _date_ticks(texts: list[str], record: Record, place: Place) -> tuple[Floats | Integers, Floats]:
    clock = record.clock
    with with_cure("Write dates as YYYY-MM-DD."):
        dates = parse_dates(texts, place, calendar=clock.calendar)
    seconds, zones = parse_times_of_day(texts)
    dates, seconds = without_drift(dates, seconds, clock.calendar)
    if clock.unit == "second":
        if (time := first_row(np.isnan(seconds))) is not None:
            raise InputError(
                f"{place(time)}: {texts[time]} has no possible time of day. Correct it."
            )
        return clock.ticks(*dates) + seconds.round(3) - np.nan_to_num(zones), seconds
    seconds = np.nan_to_num(seconds)
    if record.zone:
        dates, seconds = _in_zone(dates, seconds, zones, record.zone)
    ticks = clock.ticks(*dates)
    absent = np.any(dates != clock.dates(ticks)[0], axis=0)
    if clock.kind == "day" and (time := first_row(absent)) is not None:
        raise InputError(
            f"{place(time)}: the record's {clock.calendar} calendar has no {texts[time]}. "
            "Verify against a record with the forecasts' calendar."
        )
    return ticks, seconds


def _in_zone(
    dates: Integers, seconds: Floats, zones: Floats, zone: Zone
) -> tuple[Integers, Floats]:
    """Times as the record's own clock showed them, which decides the day that they lie in.

    Those without a zone are local already, unless as times in UTC they are its midnights.
    """
    written = to_days(dates[0], dates[1], dates[2], "standard") * DAY + seconds
    instants = written - np.nan_to_num(zones)
    local = instants + zone.at(instants)
    if (local % DAY).any():
        local = np.where(np.isnan(zones), written, local)
    days, seconds = np.divmod(local, DAY)
    return np.array(from_days(days.astype(int), "standard")), seconds


def lead_steps(
    leads: Floats, unit: str, clock: Clock, place: Place, time_of_day: float
) -> Integers:
    """How many steps after the start's step each lead falls, for starts at `time_of_day`.

    From midnight, leads 0.5, 1.5, ... are the middles of steps 0, 1, ...
    """
    steps_in = {name: ticks / clock.length for name, ticks in LEAD_UNITS[clock.unit].items()}
    steps_in = ({"rows": 1} if clock.listed else steps_in) | {"steps": 1}
    if (plural := unit.strip().lower().removesuffix("s") + "s") not in steps_in:
        raise InputError(
            f"{place(0)}: leads in {unit!r} do not fit a record with a value each {clock.kind}. "
            f"Use another record, or give the leads units of {' or '.join(steps_in)}."
        )
    in_range = (leads >= 0) & (leads < (limits.LEAD + 1) / steps_in[plural])
    steps = np.round(np.where(in_range, leads, -1) * steps_in[plural], 5)
    reached = np.round(steps + time_of_day, 4)
    fits = (steps % 1 == 0) | (steps % 1 == 0.5).all() | (reached % 1 == 0).all()
    whole = np.where(steps % 1 == 0, steps + np.floor(time_of_day), np.floor(reached))
    if (row := first_row(~in_range | ~fits | (whole > limits.LEAD))) is not None:
        raise InputError(
            f"{place(row)}: a lead of {leads[row]:g} {plural} cannot be verified. Give leads that "
            f"are whole {clock.kind}s of the record, from 0 to {limits.LEAD:,}."
        )
    return whole.astype(int)


def refuse_hours(lead: Integers, time_of_day: Floats, source: str) -> None:
    if lead.any() and not ((lead % 24).any() and (np.round(lead + 24 * time_of_day) % 24).any()):
        cause = (
            "and its start's hour add up to a multiple of 24"
            if (lead % 24).any()
            else "is a multiple of 24"
        )
        raise InputError(
            f"{source}: every lead {cause}, so leads could be in hours. "
            "Give leads in days, and add a column valid with the dates that they reach."
        )
