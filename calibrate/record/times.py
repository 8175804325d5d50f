"""Which columns of a table hold its time, and what they say."""

from collections.abc import Callable, Sequence

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.record.clock import Clock
from calibrate.record.dates import Place, check_dates, is_date, month_number, parse_dates
from calibrate.record.options import ReadOptions
from calibrate.record.table import find_column, whole_numbers

_ROLES = {
    "date": ("date", "dates", "datetime", "timestamp", "yyyymmdd", "yyyymm"),
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mon", "mo", "mm"),
    "day": ("day", "dy", "dd", "doy"),
    "pentad": ("pentad",),
    "hour": ("hour", "hr", "hh"),
    "step": ("time", "step", "t"),
}


def time_roles(names: Sequence[str]) -> dict[str, int]:
    """The columns whose names say that they hold the time or a part of it."""
    lowered = [name.lower() for name in names]
    return {
        role: found[0]
        for role, spellings in _ROLES.items()
        if (found := [lowered.index(name) for name in spellings if name in lowered])
        # Past the first column, T is more likely a temperature.
        and (lowered[found[0]] != "t" or found[0] == 0)
    }


def read_times(
    names: Sequence[str],
    texts: Callable[[int], list[str]],
    numbers: Callable[[int], Floats],
    source: str,
    place: Place,
    options: ReadOptions,
) -> tuple[Integers, set[int]]:
    """A table's times, and the columns that are about time and so hold no values."""
    roles = time_roles(names)
    spent = set(roles.values()) | {column for column, name in enumerate(names) if not name}

    def whole(column: int) -> Integers:
        return whole_numbers(numbers(column), names[column], place)

    def dated(column: int) -> bool:
        first = texts(column)[0]
        return is_date(first) and not first.isdecimal()

    if options.time:
        column = find_column(options.time, names, source)
    elif "year" in roles and len(roles.keys() & {"month", "day", "pentad"}) > ("date" in roles):
        parts: dict[str, Integers] = {
            role: whole(roles[role]) for role in ("year", "day", "pentad") if role in roles
        }
        if "month" in roles:
            months = texts(roles["month"])
            named = all(month.isalpha() for month in months)
            parts["month"] = (
                np.array(list(map(month_number, months))) if named else whole(roles["month"])
            )
        return _from_parts(parts, place), spent
    elif "date" in roles:
        column = roles["date"]
    else:
        columns = [roles["step"]] if "step" in roles else []
        columns += range(min(len(names), 20))
        column = next(filter(dated, columns), columns[0])

    name, first = names[column].lower(), texts(column)[0]
    if options.date_format or dated(column) or name in _ROLES["date"] or _is_compact(first):
        return parse_dates(texts(column), place, options.date_format), spent | {column}
    if not options.time and column not in spent and (np.diff(numbers(column)) != 1).any():
        raise InputError(
            f"{source} has no column of dates or step numbers. Add one named date or step, "
            "or set time to the name of the one that it has."
        )
    return whole(column), spent | {column}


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
