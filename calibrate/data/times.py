"""Which columns of a table hold its time, and what they say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data.calendars import DAY, time_of_day
from calibrate.data.clock import Clock
from calibrate.data.dates import (
    TIME_OF_DAY,
    check_dates,
    is_date,
    month_number,
    parse_dates,
    parse_times_of_day,
)
from calibrate.data.numerals import decimal_marks, to_numbers
from calibrate.data.options import TableOptions
from calibrate.data.table import Place, Table, distinct_texts, find_column, whole_numbers
from calibrate.errors import InputError

_ROLES = {
    "date": ("date", "dates", "datetime", "timestamp", "yyyymmdd", "yyyymm"),
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mon", "mo", "mm", "seas", "season"),
    "day": ("day", "dy", "dd", "doy"),
    "pentad": ("pentad",),
    "quarter": ("quarter", "qtr"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute",),
    "step": ("time", "step", "t"),
}
_UNITS = {name: role for role in ("year", "month", "day", "hour") for name in _ROLES[role][:1]}
_UNITS |= {"yr": "year", "yyyy": "year", "hr": "hour"}


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each row's time: year, month and day (3, rows), or a number (rows,).

    Dates come with the `seconds` since their midnight, and with how far their `zones` are ahead of
    UTC. `columns` are those that are about time, and `unit` is what numbered times count.
    """

    values: np.ndarray
    seconds: Floats
    zones: Floats
    columns: set[int]
    unit: str | None = None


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


def read_times(table: Table, options: TableOptions, series: int | None = None) -> Stamps:
    """The times of a table, which are never in the column that names the `series`."""
    names, place = table.names, table.place
    roles = {role: column for role, column in time_roles(names).items() if column != series}
    spent = set(roles.values()) | {column for column, name in enumerate(names) if not name}
    zeros = np.zeros(len(table.frame))

    def dated(column: int) -> bool:
        first = table.texts(column)[0]
        return is_date(first) and not decimal_marks(first)

    finer = roles.keys() & {"month", "day", "pentad"}
    if not finer and "quarter" in roles and not dated(roles["quarter"]):
        finer = {"quarter"}
    if table.time is not None:
        column = table.time
    elif options.time:
        column = find_column(options.time, names, table.source)
    elif "step" in roles and "date" not in roles and dated(roles["step"]):
        column = roles["step"]
    elif "year" in roles and len(finer) > ("date" in roles):
        parts = {role: _part(table, role, roles[role]) for role in ("year", *sorted(finer))}
        return Stamps(_from_parts(parts, place), _hours_beside(table, roles), zeros, spent)
    elif "date" in roles:
        column = roles["date"]
    else:
        free = [column for column in range(len(names)) if column != series] or [0]
        column = next(filter(dated, free), roles.get("step", roles.get("year", free[0])))

    name, texts = names[column].lower(), table.texts(column)
    years = "." in "".join(texts[:12]) and all(map(_is_decimal_year, texts[:12]))
    dates = name in _ROLES["date"] and not years
    if options.date_format or dated(column) or dates or _is_compact(texts[0]):
        values = parse_dates(texts, place, options.date_format)
        seconds, zones = parse_times_of_day(texts, options.date_format)
        if not seconds.any():
            seconds = _hours_beside(table, {r: c for r, c in roles.items() if c != column})
        return Stamps(values, seconds, zones, spent | {column})
    named = table.time is not None or options.time or column in spent
    if not named and (not decimal_marks(texts[0]) or (np.diff(table.numbers(column)) != 1).any()):
        raise InputError(
            f"{table.source} has no column of dates or step numbers among: "
            f"{', '.join(names):.200}. Set time to the one that holds them, or add one named date "
            "or step. If those are not the columns' names, list the right ones in names."
        )
    numbers = table.numbers(column)
    for row in np.flatnonzero(~(np.abs(numbers) < 1e15))[:1]:
        found = "missing" if np.isnan(numbers[row]) else f"{numbers[row]:.10g}"
        raise InputError(
            f"{place(row)}: {names[column] or 'the time'} is {found}.",
            "Each row needs a date or a number; set time to the column that holds them.",
        )
    if years and not options.steps:
        _refuse_numbered_parts(numbers, place)
    return Stamps(numbers, zeros, zeros, spent | {column}, _UNITS.get(name.removesuffix("s")))


def _part(table: Table, role: str, column: int) -> Integers:
    texts = table.texts(column) if role in ("month", "quarter") else []
    if role == "month" and all(text.isalpha() for text in texts):
        return np.array(list(map(month_number, texts)))
    if role == "quarter" and all(re.fullmatch(r"[Qq]\d", text) for text in texts):
        return np.array([int(text[1]) for text in texts])
    return whole_numbers(table.numbers(column), table.names[column], table.place)


def _hours_beside(table: Table, roles: dict[str, int]) -> Floats:
    """The seconds since midnight that other columns than the date's give, NaN if impossible."""
    seconds = np.zeros(len(table.frame))
    for role in "step", "hour", "minute":
        if role not in roles:
            continue
        rows, texts = distinct_texts(table.cells(roles[role]))
        if re.fullmatch(TIME_OF_DAY, texts[0], re.IGNORECASE):
            return np.array([time_of_day(text)[0] if ":" in text else np.nan for text in texts])[
                rows
            ]
        seconds += (
            {"hour": 3600, "minute": 60}[role] * to_numbers(texts)[rows] if role != "step" else 0
        )
    return np.where((seconds >= 0) & (seconds <= DAY), seconds, np.nan)


def _is_decimal_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}(\.\d*)?", text))


def _refuse_numbered_parts(years: Floats, place: Place) -> None:
    """2001.12 for December and 2001.4 for a fourth quarter are no decimal years."""
    for noun, scale, last, cure in (
        ("month", 100, 12, 'Set date_format to "%Y.%m"'),
        ("quarter", 10, 4, "Write quarters like 2001Q4"),
    ):
        parts = np.round(years % 1 * scale, 6)
        if np.ptp(years // 1) and set(parts) <= set(range(1, last + 1)) and {1, last} <= set(parts):
            raise InputError(
                f"{place(0)}: the decimals of {years[0]:.10g} seem to number a {noun}. "
                f'{cure} or, if they are parts of a year, set steps = "uneven".'
            )


def _is_compact(text: str) -> bool:
    """Whether a number reads as YYYYMM or YYYYMMDD, where no count of steps would begin."""
    return is_date(text) and "1600" <= text[:4] <= "2400" and "01" <= text[4:6] <= "12"


def _from_parts(parts: dict[str, Integers], place: Place) -> Integers:
    year = parts["year"]
    ones = np.ones_like(year)
    if "quarter" in parts:
        for row in np.flatnonzero((parts["quarter"] < 1) | (parts["quarter"] > 4))[:1]:
            raise InputError(
                f"{place(row)}: {year[row]} has no quarter {parts['quarter'][row]}. Correct it."
            )
        parts = {"month": 3 * parts["quarter"] - 2}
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
