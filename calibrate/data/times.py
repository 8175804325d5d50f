"""Which columns of a table hold its time, what they say, and the clock on which they lie."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrate.arrays import Integers
from calibrate.data.clock import Calendar, Clock
from calibrate.data.dates import check_dates, has_360_days, is_date, month_number, parse_dates
from calibrate.data.numerals import decimal_marks
from calibrate.data.options import ReadOptions
from calibrate.data.table import Place, Table, find_column, whole_numbers
from calibrate.errors import InputError

_ROLES = {
    "date": ("date", "dates", "datetime", "timestamp", "yyyymmdd", "yyyymm"),
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mon", "mo", "mm", "seas", "season"),
    "day": ("day", "dy", "dd", "doy"),
    "pentad": ("pentad",),
    "hour": ("hour", "hr", "hh"),
    "step": ("time", "step", "t"),
}
_UNITS = {"year": "year", "yr": "year", "yyyy": "year", "month": "month", "day": "day"}
_CALENDARS: dict[str, Calendar] = {
    "standard": "standard",
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "noleap": "noleap",
    "365_day": "noleap",
    "360_day": "360_day",
}
# With fewer neighbours than this one step apart, the shortest spacing is a slip, not the step.
_LEAST_SHARE = 1 / 3


def time_roles(names: Sequence[str]) -> dict[str, int]:
    """The columns whose names say that they hold the time or a part of it."""
    lowered = [name.lower() for name in names]
    # Away from the first column T is a temperature, and without a year, mm is rain.
    lowered[1:] = ["" if name == "t" else name for name in lowered[1:]]
    if not set(lowered) & set(_ROLES["year"]):
        lowered = ["" if len(name) == 2 else name for name in lowered]
    return {
        role: found[0]
        for role, spellings in _ROLES.items()
        if (found := [lowered.index(name) for name in spellings if name in lowered])
    }


def read_times(table: Table, options: ReadOptions) -> tuple[Integers, set[int], str | None]:
    """A table's times, the columns that are about time, and the unit of numbered times.

    The times are year, month and day (3, rows), or step numbers (rows,).
    """
    names, place = table.names, table.place
    roles = time_roles(names)
    spent = set(roles.values()) | {column for column, name in enumerate(names) if not name}

    def whole(column: int) -> Integers:
        return whole_numbers(table.numbers(column), names[column], place)

    def dated(column: int) -> bool:
        first = table.texts(column)[0]
        return is_date(first) and not decimal_marks(first)

    if table.time is not None:
        column = table.time
    elif options.time:
        column = find_column(options.time, names, table.source)
    elif "step" in roles and "date" not in roles and dated(roles["step"]):
        column = roles["step"]
    elif "year" in roles and len(roles.keys() & {"month", "day", "pentad"}) > ("date" in roles):
        parts: dict[str, Integers] = {
            role: whole(roles[role]) for role in ("year", "day", "pentad") if role in roles
        }
        if "month" in roles:
            months = table.texts(roles["month"])
            in_words = all(month.isalpha() for month in months)
            parts["month"] = (
                np.array(list(map(month_number, months))) if in_words else whole(roles["month"])
            )
        return _from_parts(parts, place), spent, None
    elif "date" in roles:
        column = roles["date"]
    else:
        column = next(filter(dated, range(len(names))), roles.get("step", roles.get("year", 0)))

    name, first = names[column].lower(), table.texts(column)[0]
    if options.date_format or dated(column) or name in _ROLES["date"] or _is_compact(first):
        return parse_dates(table.texts(column), place, options.date_format), spent | {column}, None
    named = table.time is not None or options.time or column in spent
    if not named and (not decimal_marks(first) or (np.diff(table.numbers(column)) != 1).any()):
        raise InputError(
            f"{table.source} has no column of dates or step numbers. Add one named date or step, "
            f"or set time to one of: {', '.join(names):.200}."
        )
    return whole(column), spent | {column}, _UNITS.get(name.removesuffix("s"))


def _is_compact(text: str) -> bool:
    """Whether a number reads as YYYYMM or YYYYMMDD, where no count of steps would begin."""
    return is_date(text) and "1600" <= text[:4] <= "2400" and "01" <= text[4:6] <= "12"


def _from_parts(parts: dict[str, Integers], place: Place) -> Integers:
    year = parts["year"]
    ones = np.ones_like(year)
    if "month" in parts and ("day" in parts or "pentad" not in parts):
        dates = np.array([year, parts["month"], parts.get("day", ones)])
        check_dates(dates, place)
        return dates
    check_dates(np.array([year, ones, ones]), place)
    role, clock = ("day", Clock()) if "day" in parts else ("pentad", Clock("day", 5, 0, "noleap"))
    dates = np.array(clock.year_month_day(clock.steps(clock.ticks(year, 1, 1)) + parts[role] - 1))
    for row in np.flatnonzero(dates[0] != year)[:1]:
        raise InputError(f"{place(row)}: {year[row]} has no {role} {parts[role][row]}. Correct it.")
    return dates


def find_clock(times: Integers, table: Table) -> tuple[Clock, Integers]:
    """The clock of dates (3, rows) or step numbers (rows,), and the step of each row."""
    if times.ndim == 1:
        clock, ticks = Clock("number"), times
    else:
        clock = _dated_clock(times, _calendar(times, table))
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
            f"{table.place(rows[odd + 1])}: the steps are uneven. "
            f"{clock.label(distinct[odd + 1])} comes {spacings[odd]}{unit} after the time before "
            f"it, where the usual step is {usual}. "
            "Correct the time, or resample the record to even steps."
        )
    clock = replace(clock, length=length, offset=int(distinct[0] % length))
    return clock, clock.steps(ticks)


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
