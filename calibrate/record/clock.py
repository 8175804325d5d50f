"""Times as consecutive whole numbers, called steps, which is all that numerical code sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_serializer

from calibrate.arrays import Floats, Integers, Mask
from calibrate.errors import InputError
from calibrate.lazy import pd
from calibrate.record import calendars
from calibrate.record.calendars import DAY, Calendar, Dates, Moment
from calibrate.record.listing import Listing, continued

_NOUNS = {
    ("second", 1): "second",
    ("second", 60): "minute",
    ("second", 3600): "hour",
    ("day", 1): "day",
    ("day", 5): "pentad",
    ("day", 7): "week",
    ("month", 1): "month",
    ("month", 3): "quarter",
}
_YEAR = calendars.DAYS_IN_YEAR["standard"] * DAY
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_SECONDS_IN |= {"month": round(_YEAR / 12), "year": round(_YEAR)}
ROUNDING = 1 / 16
"""The part of a step by which a time such as 1891.08, for a twelfth, may miss its place."""
JITTER = 1 / 100
"""The same for any decimal time, which single precision or long sums may have moved."""


class Laps(NamedTuple):
    """Series laid end to end: from step `first` on, each of the `names` has `length` steps."""

    first: int
    length: int
    names: tuple[str, ...]

    @property
    def shifts(self) -> Integers:
        """What is added to the steps of each series."""
        return np.arange(len(self.names)) * self.length


@dataclass(frozen=True)
class Clock:
    """When each step begins, in ticks: seconds, days, months or plain numbers.

    On an even clock step k begins at tick `k * length + offset`. Ticks count from 1970, so a date
    has the same step in every copy of a record. Pentads of 73 a year are five-day steps of the
    "noleap" calendar.

    On a listed clock step k is row k and begins at `times[k]`. Beyond the rows, steps go on at the
    usual spacing, `length`. With `equal_rows`, a model takes every step to be of that length.

    Plain numbers may say what each one `counts`, such as a year.

    A clock with `laps` goes through the same times again for each of several series.
    """

    unit: Literal["second", "day", "month", "number"] = "day"
    length: int | float = 1
    offset: int | float = 0
    calendar: Calendar = "standard"
    times: Listing | None = None
    equal_rows: bool = False
    counts: str | None = field(default=None, compare=False)
    laps: Laps | None = None

    def __post_init__(self) -> None:
        for name in "length", "offset":
            number = float(getattr(self, name))
            object.__setattr__(self, name, int(number) if number.is_integer() else number)
        if self.times is not None and not isinstance(self.times, Listing):
            object.__setattr__(self, "times", Listing(self.times))
        if self.laps:
            first, length, names = self.laps
            object.__setattr__(self, "laps", Laps(first, length, tuple(names)))

    @property
    def fingerprint(self) -> dict[str, Any]:
        """All that decides the times, as JSON holds it."""
        fields = {key: getattr(self, key) for key in ("unit", "length", "offset", "calendar")}
        if self.times is None:
            return fields
        return fields | {"times": self.times.ticks.tolist(), "equal_rows": self.equal_rows}

    @model_serializer
    def stored(self) -> dict[str, Any]:
        """`Clock(**stored)` gives the clock back."""
        more = {"counts": self.counts, "laps": self.laps}
        return self.fingerprint | {key: value for key, value in more.items() if value}

    def in_first_lap(self, steps: ArrayLike) -> Any:
        """The steps as their own series number them, which is by their times alone."""
        if not (laps := self.laps):
            return np.asarray(steps)
        return (np.asarray(steps) - laps.first) % laps.length + laps.first

    def by_series(self, steps: Integers) -> Iterator[tuple[str, slice, int]]:
        """For each series with any of these ascending steps: its name, which, and their shift."""
        if not (laps := self.laps):
            yield "", slice(0, len(steps)), 0
            return
        ends = np.searchsorted(steps, laps.first + laps.shifts[:, None] + [0, laps.length])
        for name, (first, stop), shift in zip(laps.names, ends, laps.shifts.tolist(), strict=True):
            if first < stop:
                yield name, slice(first, stop), shift

    def summary(self) -> Self:
        """A clock of the same kind and usual step that lists at most its first time."""
        return self if self.times is None else replace(self, times=Listing(self.times.ticks[:1]))

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    @property
    def listed(self) -> bool:
        return self.times is not None

    @property
    def uneven(self) -> bool:
        """Whether a model must take each step at its true duration."""
        return self.listed and not self.equal_rows

    @property
    def noun(self) -> str:
        """What a step is called."""
        yearly = "year" if (self.unit, self.length) == ("month", 12) else None
        named = self.counts if self.length == 1 else yearly
        return named if named and not self.listed else self.kind

    @property
    def kind(self) -> str:
        """The calendar's name for a step, or else "step" or "row"."""
        key: Any = self.unit, self.length
        return "row" if self.listed else _NOUNS.get(key, "step")

    @property
    def spacing(self) -> str:
        """The usual step's length in words, such as 7 days."""
        if not self.dated:
            return f"{self.length:.6g}"
        return f"1 {self.unit}" if self.length == 1 else f"{self.length:.6g} {self.unit}s"

    @property
    def days(self) -> float:
        """The usual dated step's nominal length, with months of 30 days."""
        if self.unit == "second":
            return self.length / DAY
        return self.length * (30 if self.unit == "month" else 1)

    @property
    def years(self) -> float:
        """The part of the annual cycle that passes in the usual step."""
        if not self.dated:
            return 0.0
        if self.unit == "month":
            return self.length / 12
        return self.days / calendars.DAYS_IN_YEAR[self.calendar]

    def length_in(self, unit: str | None) -> float | None:
        """The usual numbered step in a unit of time, if that and the numbers' own are known."""
        if self.counts not in _SECONDS_IN or unit not in _SECONDS_IN:
            return None
        return self.length * (_SECONDS_IN[self.counts] / _SECONDS_IN[unit])

    def season(self, steps: Integers | Floats) -> Floats:
        """The place of each step in the annual cycle, from 0 on 1 January to 1."""
        if self.listed:
            return self.time(steps) / self.length * self.years % 1
        return (self.in_first_lap(steps) + self.offset / self.length) * self.years % 1

    def time(self, steps: ArrayLike) -> Floats:
        """The ticks at which steps begin. A fraction of a step lies in proportion within it."""
        steps = self.in_first_lap(steps)
        if self.times is None:
            return steps * float(self.length) + self.offset
        rows = np.floor(steps).astype(int)
        ticks = self.times.at(rows, self.length, self._weekdays)
        if steps.dtype.kind != "f":
            return ticks
        following = self.times.at(rows + 1, self.length, self._weekdays)
        return ticks + (steps - rows) * (following - ticks)

    def expected(self, steps: Integers, leads: Integers) -> Floats:
        """The ticks that leads would reach if the rows ended at `steps`."""
        return continued(self.time(steps), leads * self.length, self._weekdays)

    def ticks(
        self, year: ArrayLike, month: ArrayLike, day: ArrayLike, seconds: ArrayLike = 0
    ) -> Any:
        """The seconds, whole days or whole months since 1970."""
        if self.unit == "month":
            return (np.asarray(year) - calendars.EPOCH) * 12 + np.asarray(month) - 1
        days = calendars.to_days(year, month, day, self.calendar)
        return days * DAY + np.asarray(seconds) if self.unit == "second" else days

    def steps(self, ticks: ArrayLike) -> Integers:
        """The step in which each tick lies."""
        ticks = np.asarray(ticks)
        if self.times is not None:
            return self.times.rows(ticks + self.slack(ticks), self.length, self._weekdays)
        if self.whole and ticks.dtype.kind != "f":
            return (ticks - self.offset) // self.length
        return np.floor((ticks + self.slack(ticks) - self.offset) / self.length).astype(int)

    def slack(self, ticks: ArrayLike) -> Floats:
        """By how much rounding may have moved these ticks from the beginning of a step."""
        share = 1e-9
        if not (self.dated or self.listed or self.whole):
            recurring = any(round(each, 9) != each for each in (self.length, self.offset))
            share = ROUNDING if recurring else JITTER
        return self.length * share + 1e-14 * np.abs(ticks)

    def tick(self, moment: Moment) -> float:
        """The tick at which a number, a date or a time begins, be it text in ISO form or not."""
        if self.dated:
            named = calendars.parse_moment(moment, self.calendar)
            return float(self.ticks(*named.date, named.seconds or 0))
        try:
            number = float(str(moment))
        except ValueError:
            number = math.nan
        if not abs(number) < 1e15:
            raise InputError(f"The record's steps are numbered: give a number, not {moment}.")
        return number

    def step(self, moment: Moment) -> int:
        """The step in which a moment lies."""
        return int(self.steps(self.tick(moment)))

    def begins_at(self, ticks: ArrayLike) -> Mask:
        """Whether a step begins at each tick."""
        return np.asarray(ticks) - self.time(self.steps(ticks)) <= self.slack(ticks)

    def period(self, first: Moment, last: Moment) -> range:
        """The steps from one moment through another: to the end of its day, month or quarter."""
        begin = self.tick(first)
        start, stop = int(self.steps(begin)), int(self.steps(self._last_tick(last))) + 1
        # A quarter, a year or a step of several numbers is named by any month or number in it.
        named = self.whole and not self.listed and self.unit in ("month", "number")
        if not self.begins_at(begin) and not (named and begin.is_integer()):
            start += 1
        if self.times is not None:
            start, stop = max(start, 0), min(stop, len(self.times))
        if start >= stop:
            cure = "Give the first date first."
            if self.times is not None and begin <= self._last_tick(last):
                cure = f"The rows run from {self.describe(range(len(self.times)))}."
            raise InputError(f"{first} to {last} is empty. {cure}")
        return range(start, stop)

    def year_month_day(self, steps: ArrayLike) -> Dates:
        return self.dates(self.time(steps))[0]

    def dates(self, ticks: Floats) -> tuple[Dates, Floats]:
        """The date of each tick, and the seconds since its midnight to a thousandth."""
        if self.unit == "second":
            days, thousandths = np.divmod(np.round(ticks * 1000).astype(int), DAY * 1000)
            return calendars.from_days(days, self.calendar), thousandths / 1000
        whole, midnight = np.floor(ticks).astype(int), np.zeros(np.shape(ticks))
        if self.unit == "month":
            return calendars.from_months(whole), midnight
        return calendars.from_days(whole, self.calendar), midnight

    def index(self, steps: ArrayLike) -> Any:
        """Steps as a pandas index of dates or numbers."""
        if not self.dated:
            return pd.Index(self._numbers(self.in_first_lap(steps).astype(int)))
        dates, seconds = self.dates(self.time(steps))
        since_midnight = np.round(seconds * 1000).astype("m8[ms]")
        if self.unit != "month" and self.calendar == "360_day":
            import cftime
            import xarray as xr

            days = map(cftime.Datetime360Day, *dates)
            return xr.CFTimeIndex(
                [a + b for a, b in zip(days, since_midnight.tolist(), strict=True)]
            )
        times = Clock().ticks(*dates).astype("datetime64[D]") + since_midnight
        return pd.DatetimeIndex(times.astype("M8[s]") if self.whole else times)

    def labels(self, steps: ArrayLike) -> list[str]:
        """Steps as text that `step` reads back."""
        if not self.dated:
            return [str(number).removesuffix(".0") for number in self.index(steps)]
        dates, seconds = self.dates(self.time(steps))
        parts = zip(*(part.tolist() for part in dates), strict=True)
        days = [f"{year:04}-{month:02}-{day:02}" for year, month, day in parts]
        if self.unit != "second":
            return days
        since_midnight = np.round(seconds * 1000).astype(int).astype("M8[ms]")
        times = np.datetime_as_string(since_midnight, "s" if self.whole else "ms").tolist()
        return [day + time[10:] for day, time in zip(days, times, strict=True)]

    def label(self, step: int) -> str:
        return self.labels([step])[0]

    def describe(self, period: range) -> str:
        return f"{self.label(period.start)} to {self.label(period.stop - 1)}"

    @property
    def whole(self) -> bool:
        """Whether every step begins at a whole tick."""
        whole = isinstance(self.length, int) and isinstance(self.offset, int)
        return whole and (self.times is None or self.times.whole)

    @property
    def _weekdays(self) -> bool:
        civil = (self.unit, self.calendar) == ("day", "standard")
        return civil and self.times is not None and self.times.skips_weekends(self.length)

    def _last_tick(self, moment: Moment) -> float:
        """The last tick of the day, month or quarter that a moment names, or else its own."""
        if not self.dated:
            return self.tick(moment)
        (year, month, day), months, seconds = calendars.parse_moment(moment, self.calendar)
        if seconds is not None or (not months and self.unit != "second"):
            return self.tick(moment)
        if months:
            years, month = divmod(month - 1 + months, 12)
            end = self.ticks(year + years, month + 1, 1)
        else:
            end = self.ticks(year, month, day, DAY)
        return float(end - (0.001 if self.unit == "second" else 1))

    def _numbers(self, steps: Integers) -> Floats | Integers:
        """Numbered times as a person would write them: 0.3, not 0.30000000000000004."""
        ticks = self.time(steps)
        if self.whole:
            return ticks.astype(int)
        largest = np.abs(ticks).max(initial=self.length)
        decimals = min(
            9 - math.floor(math.log10(self.length)), 14 - math.floor(math.log10(largest))
        )
        as_listed = (steps >= 0) & (steps < len(self.times or ()))
        return np.where(as_listed, ticks, ticks.round(decimals) + 0.0)
