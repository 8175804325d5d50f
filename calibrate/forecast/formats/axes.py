"""Someone's starts and leads as steps of a record's clock."""

import re
from typing import Any

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.data import Clock
from calibrate.data.dates import parse_dates
from calibrate.data.numerals import to_numbers
from calibrate.data.table import Place, distinct_texts, whole_numbers
from calibrate.errors import InputError, with_cure

SPELLINGS = {
    "start": ("start", "init", "s", "forecast_reference_time"),
    "lead": ("lead", "l", "forecast_period"),
    "member": ("member", "m", "number", "realization"),
    "valid": ("valid", "valid_time"),
}
# For each kind of tick, how many of them make a unit of lead.
LEAD_UNITS: dict[str, dict[str, float]] = {
    "day": {"seconds": 1 / 86_400, "hours": 1 / 24, "days": 1, "pentads": 5, "weeks": 7},
    "month": {"months": 1, "seasons": 3, "years": 12},
    "number": {},
}


def time_steps(times: Any, clock: Clock, place: Place) -> Integers:
    """The step in which each date or step number lies, be it text or an object."""
    rows, texts = distinct_texts(times)

    def first_place(time: int) -> str:
        return place(int(np.argmax(rows == time)))

    if clock.dated:
        return _date_steps(texts, clock, first_place)[rows]
    numbers = to_numbers(texts)
    for time in np.flatnonzero(np.isinf(numbers))[:1]:
        raise InputError(
            f"{first_place(time)}: {texts[time][:40]!r} is not a number. "
            "The record's steps are numbered, so number the forecasts' steps too."
        )
    with with_cure("Give the step's number in the record."):
        return clock.steps(whole_numbers(numbers, "the step", first_place))[rows]


def times_of_day(times: Any, clock: Clock) -> Floats:
    """The part of its day that has passed at each time. It counts only in a daily record."""
    rows, texts = distinct_texts(times)
    return np.array([_time_of_day(text) if clock.noun == "day" else 0.0 for text in texts])[rows]


def _time_of_day(text: str) -> float:
    if match := re.fullmatch(r"\d{8}(\.\d+)", text):
        return float(match[1])
    if not (match := re.search(r"(\d\d?):(\d\d)(?::(\d\d)[.,\d]*)? ?([ap]m)?", text.lower())):
        return 0.0
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
    if match[4]:
        hours = hours % 12 + 12 * (match[4] == "pm")
    return (hours + minutes / 60 + seconds / 3600) / 24


def _date_steps(texts: list[str], clock: Clock, place: Place) -> Integers:
    with with_cure("Write dates as YYYY-MM-DD."):
        dates = parse_dates(texts, place, calendar=clock.calendar)
    steps = clock.steps(clock.ticks(*dates))
    if clock.noun == "day":
        for time in np.flatnonzero(np.any(dates != clock.year_month_day(steps), axis=0))[:1]:
            raise InputError(
                f"{place(time)}: the record's {clock.calendar} calendar has no {texts[time]}. "
                "Verify against a record with the forecasts' calendar."
            )
    return steps


def lead_steps(
    leads: Floats, unit: str, clock: Clock, place: Place, time_of_day: Floats | float = 0.0
) -> Integers:
    """How many steps after the start's step each lead falls, for starts at `time_of_day`.

    From midnight, leads 0.5, 1.5, ... are the middles of steps 0, 1, ...
    """
    steps_in = {name: ticks / clock.length for name, ticks in LEAD_UNITS[clock.unit].items()}
    steps_in["steps"] = 1
    if (plural := unit.strip().lower().removesuffix("s") + "s") not in steps_in:
        raise InputError(
            f"{place(0)}: leads in {unit!r} do not fit a record with a value each {clock.noun}. "
            f"Use another record, or give the leads units of {' or '.join(steps_in)}."
        )
    in_range = (leads >= 0) & (leads < (limits.LEAD + 1) / steps_in[plural])
    steps = np.round(np.where(in_range, leads, -1) * steps_in[plural], 5)
    reached = np.round(steps + time_of_day, 4)
    fits = (steps % 1 == 0) | (steps % 1 == 0.5).all() | (reached % 1 == 0).all()
    whole = np.where(steps % 1 == 0, steps + np.floor(time_of_day), np.floor(reached))
    for row in np.flatnonzero(~in_range | ~fits | (whole > limits.LEAD))[:1]:
        raise InputError(
            f"{place(row)}: a lead of {leads[row]:g} {plural} cannot be verified. Give leads that "
            f"are whole {clock.noun}s of the record, from 0 to {limits.LEAD:,}."
        )
    return whole.astype(int)
