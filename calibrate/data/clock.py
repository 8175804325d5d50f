"""Dates as evenly spaced whole numbers, called steps, which is all that numerical code sees."""

import datetime
import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError

Moment: TypeAlias = datetime.date | str | int
Calendar: TypeAlias = Literal["standard", "noleap", "360_day"]

_EPOCH = 1970
_DAYS_IN_YEAR = {"standard": 365.2425, "noleap": 365, "360_day": 360}
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


@dataclass(frozen=True)
class Clock:
    """Step k begins at tick `k * length + offset`, a tick being a day, a month or a plain number.

    Ticks count from 1970, so a date has the same step in every copy of a record. Pentads of
    73 a year are five-day steps of the "noleap" calendar.
    """

    unit: Literal["day", "month", "number"] = "day"
    length: int = 1
    offset: int = 0
    calendar: Calendar = "standard"

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    @property
    def noun(self) -> str:
        """What a step is called."""
        names = {("day", 1): "day", ("day", 5): "pentad", ("day", 7): "week", ("month", 1): "month"}
        return names.get((self.unit, self.length), "step")

    @property
    def days(self) -> int:
        """A dated step's nominal length, with months of 30 days."""
        return self.length * (30 if self.unit == "month" else 1)

    @property
    def years(self) -> float:
        """The part of the annual cycle that passes in one step."""
        if not self.dated:
            return 0.0
        return self.length / (12 if self.unit == "month" else _DAYS_IN_YEAR[self.calendar])

    def season(self, steps: Integers) -> Floats:
        """The place of each step in the annual cycle, from 0 on 1 January to 1."""
        return (steps + self.offset / self.length) * self.years % 1

    def ticks(self, year: ArrayLike, month: ArrayLike, day: ArrayLike) -> Integers:
        """Days or months since 1970."""
        years, months, days = np.asarray(year) - _EPOCH, np.asarray(month) - 1, np.asarray(day) - 1
        if self.unit == "month":
            return years * 12 + months
        if self.calendar == "360_day":
            return years * 360 + months * 30 + np.minimum(days, 29)
        if self.calendar == "noleap":
            days = np.where(months == 1, np.minimum(days, 27), days)
            return years * 365 + _DAYS_BEFORE_MONTH[months] + days
        month_starts = (years * 12 + months).astype("datetime64[M]")
        return month_starts.astype("datetime64[D]").astype(int) + days

    def steps(self, ticks: Integers) -> Integers:
        """The step in which each tick lies."""
        return (ticks - self.offset) // self.length

    def step(self, moment: Moment) -> int:
        """The step in which a date, an ISO date as text, or a step's number lies."""
        text = str(moment).strip()
        if not self.dated:
            if not re.fullmatch(r"-?\d{1,15}", text):
                raise InputError(f"The record's steps are numbered: give a number, not {text}.")
            return int(self.steps(np.array(int(text))))
        if not (parts := re.fullmatch(r"(\d{4})-(\d\d)(?:-(\d\d))?(?:[T ].*)?", text)):
            raise InputError(f"{text!r} is not a date. Write it as YYYY-MM-DD.")
        year, month, day = (int(part or 1) for part in parts.groups())
        try:
            modelled = self.calendar == "360_day" and day in (29, 30)
            datetime.date(year, month, 28 if modelled else day)
        except ValueError as error:
            raise InputError(f"{text} is not a date: {error}.") from None
        return int(self.steps(self.ticks(year, month, day)))

    def year_month_day(self, steps: ArrayLike) -> tuple[Integers, Integers, Integers]:
        ticks = np.asarray(steps) * self.length + self.offset
        if self.unit == "month":
            return ticks // 12 + _EPOCH, ticks % 12 + 1, np.ones_like(ticks)
        if self.calendar == "360_day":
            return ticks // 360 + _EPOCH, ticks % 360 // 30 + 1, ticks % 30 + 1
        if self.calendar == "noleap":
            month = np.searchsorted(_DAYS_BEFORE_MONTH, ticks % 365, side="right")
            return ticks // 365 + _EPOCH, month, ticks % 365 - _DAYS_BEFORE_MONTH[month - 1] + 1
        months = ticks.astype("datetime64[D]").astype("datetime64[M]")
        day = ticks - months.astype("datetime64[D]").astype(int) + 1
        return months.astype(int) // 12 + _EPOCH, months.astype(int) % 12 + 1, day

    def index(self, steps: ArrayLike) -> Any:
        """Steps as a pandas index of dates or numbers."""
        if not self.dated:
            return pd.Index(np.asarray(steps) * self.length + self.offset)
        dates = self.year_month_day(steps)
        if self.unit == "day" and self.calendar == "360_day":
            import cftime
            import xarray as xr

            return xr.CFTimeIndex(list(map(cftime.Datetime360Day, *dates)))
        return pd.DatetimeIndex(Clock().ticks(*dates).astype("datetime64[D]").astype("M8[s]"))

    def labels(self, steps: ArrayLike) -> list[str]:
        """Steps as text that `step` reads back."""
        if not self.dated:
            return [str(number) for number in self.index(steps)]
        dates = zip(*(part.tolist() for part in self.year_month_day(steps)), strict=True)
        return [f"{year:04}-{month:02}-{day:02}" for year, month, day in dates]

    def label(self, step: int) -> str:
        return self.labels([step])[0]

    def describe(self, period: range) -> str:
        return f"{self.label(period.start)} to {self.label(period.stop - 1)}"
