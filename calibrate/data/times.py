"""Which columns of a table hold its time, and what they say."""

from collections.abc import Callable, Sequence

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data.clock import Clock
from calibrate.data.dates import Place, check_dates, is_date, month_number, parse_dates
from calibrate.data.numerals import decimal_marks
from calibrate.data.options import ReadOptions
from calibrate.data.table import find_column, whole_numbers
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


def read_times(
    names: Sequence[str],
    texts: Callable[[int], list[str]],
    numbers: Callable[[int], Floats],
    source: str,
    place: Place,
    options: ReadOptions,
) -> tuple[Integers, set[int], str | None]:
    """A table's times, the columns that are about time, and the unit of numbered times."""
    roles = time_roles(names)
    spent = set(roles.values()) | {column for column, name in enumerate(names) if not name}

    def whole(column: int) -> Integers:
        return whole_numbers(numbers(column), names[column], place)

    def dated(column: int) -> bool:
        first = texts(column)[0]
        return is_date(first) and not decimal_marks(first)

    if options.time:
        column = find_column(options.time, names, source)
    elif "step" in roles and "date" not in roles and dated(roles["step"]):
        column = roles["step"]
    elif "year" in roles and len(roles.keys() & {"month", "day", "pentad"}) > ("date" in roles):
        parts: dict[str, Integers] = {
            role: whole(roles[role]) for role in ("year", "day", "pentad") if role in roles
        }
        if "month" in roles:
            months = texts(roles["month"])
            in_words = all(month.isalpha() for month in months)
            parts["month"] = (
                np.array(list(map(month_number, months))) if in_words else whole(roles["month"])
            )
        return _from_parts(parts, place), spent, None
    elif "date" in roles:
        column = roles["date"]
    else:
        column = next(filter(dated, range(len(names))), roles.get("step", roles.get("year", 0)))

    name, first = names[column].lower(), texts(column)[0]
    if options.date_format or dated(column) or name in _ROLES["date"] or _is_compact(first):
        return parse_dates(texts(column), place, options.date_format), spent | {column}, None
    named = bool(options.time) or column in spent
    if not named and (not decimal_marks(first) or (np.diff(numbers(column)) != 1).any()):
        raise InputError(
            f"{source} has no column of dates or step numbers. Add one named date or step, "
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
