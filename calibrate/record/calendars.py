"""Dates as days since 1970 in each calendar, and the moments that a user names."""

import datetime
import re
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError

Moment: TypeAlias = datetime.date | datetime.datetime | str | int | float
Calendar: TypeAlias = Literal["standard", "noleap", "360_day"]
Dates: TypeAlias = tuple[Integers, Integers, Integers]

EPOCH = 1970
DAY = 86_400  # seconds
DAYS_IN_YEAR = {"standard": 365.2425, "noleap": 365, "360_day": 360}

_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_TIME = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.IGNORECASE,
)


def to_days(year: ArrayLike, month: ArrayLike, day: ArrayLike, calendar: Calendar) -> Integers:
    years, months, days = np.asarray(year) - EPOCH, np.asarray(month) - 1, np.asarray(day) - 1
    if calendar == "360_day":
        return years * 360 + months * 30 + np.minimum(days, 29)
    if calendar == "noleap":
        days = np.where(months == 1, np.minimum(days, 27), days)
        return years * 365 + _DAYS_BEFORE_MONTH[months] + days
    month_starts = (years * 12 + months).astype("datetime64[M]")
    return month_starts.astype("datetime64[D]").astype(int) + days


def from_days(days: Integers, calendar: Calendar) -> Dates:
    if calendar == "360_day":
        return days // 360 + EPOCH, days % 360 // 30 + 1, days % 30 + 1
    if calendar == "noleap":
        month = np.searchsorted(_DAYS_BEFORE_MONTH, days % 365, side="right")
        return days // 365 + EPOCH, month, days % 365 - _DAYS_BEFORE_MONTH[month - 1] + 1
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    day = days - months.astype("datetime64[D]").astype(int) + 1
    return months.astype(int) // 12 + EPOCH, months.astype(int) % 12 + 1, day


def from_months(months: Integers) -> Dates:
    return months // 12 + EPOCH, months % 12 + 1, np.ones_like(months)


def time_of_day(text: str) -> tuple[float, float]:
    """The seconds since midnight that a stamp gives, and by how many its zone is ahead of UTC.

    The first is NaN for a time that no clock shows, such as 25:61, and the second without a zone.
    """
    if ":" not in text or not (match := _TIME.search(text)):
        fraction = re.fullmatch(r"\d{8}(\.\d+)", text)
        return (round(float(fraction[1]) * DAY) if fraction else 0), np.nan
    hour, minute, second, half, utc, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hour)
    seconds = hours * 3600 + int(minute) * 60 + float(second.replace(",", ".") or 0)
    zone = int(zone_hours or 0) * 3600 + int(zone_minutes or 0) * 60 if utc or sign else np.nan
    possible = seconds <= DAY and int(minute) < 60
    return (seconds if possible else np.nan), (-zone if sign == "-" else zone)


class Zone(NamedTuple):
    """How many seconds a record's local time is ahead of UTC, from each of some instants on."""

    instants: Floats
    offsets: Floats

    @classmethod
    def of(cls, local: Floats, offsets: Floats) -> "Zone":
        """The zone of some local times, in seconds since 1970. An unknown offset is NaN."""
        known = ~np.isnan(offsets)
        instants, rows = np.unique((local - offsets)[known], return_index=True)
        changes = np.diff(offsets[known][rows], prepend=np.inf) != 0
        return cls(instants[changes], offsets[known][rows][changes])

    def at(self, instants: Floats) -> Floats:
        return self.offsets[np.searchsorted(self.instants[1:], instants, side="right")]


class Named(NamedTuple):
    """A quarter or month, which lasts some `months`, a day, or an instant `seconds` into one."""

    date: tuple[int, int, int]
    months: int = 0
    seconds: float | None = None


def parse_moment(moment: Moment, calendar: Calendar) -> Named:
    """What a date, or its text in ISO form, names. A time with a zone is counted in UTC."""
    text = str(moment).strip()
    if quarter := re.fullmatch(r"(\d{4})-?[Qq]([1-4])", text):
        return Named((int(quarter[1]), 3 * int(quarter[2]) - 2, 1), months=3)
    if not (parts := re.fullmatch(r"(\d{4})-(\d\d)(?:-(\d\d))?([T ].*)?", text)):
        raise InputError(f"{text!r} is not a date. Write it as YYYY-MM-DD.")
    year, month, day = (int(part or 1) for part in parts.groups()[:3])
    try:
        modelled = calendar == "360_day" and day in (29, 30)
        datetime.date(year, month, 28 if modelled else day)
    except ValueError as error:
        raise InputError(f"{text} is not a date: {error}.") from None
    if not parts[4]:
        return Named((year, month, day), months=0 if parts[3] else 1)
    seconds, zone = time_of_day(parts[4] if ":" in parts[4] else f"{parts[4]}:00")
    if np.isnan(seconds):
        raise InputError(f"{text} has no possible time of day. Write it as YYYY-MM-DDThh:mm.")
    return Named((year, month, day), seconds=seconds - float(np.nan_to_num(zone)))
