"""Which columns of a table hold its time."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.records.dates import is_date
from calibrate.io.records.numerals import decimal_marks
from calibrate.io.records.table import Table
from calibrate.io.records.weeks import written_weeks
from calibrate.record.names import find_column
from calibrate.record.options import TableOptions

ROLES = {
    "date": ("date", "dates", "datetime", "timestamp", "yyyymmdd", "yyyymm"),
    "year": ("year", "yr", "yyyy", "isoyear", "epiyear", "mmwryear"),
    "month": ("month", "mon", "mo", "mm", "seas", "season"),
    "week": ("week", "wk", "yearweek", "yyyyww", "isoweek", "epiweek", "mmwrweek"),
    "day": ("day", "dy", "dd", "doy"),
    "pentad": ("pentad",),
    "quarter": ("quarter", "qtr"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute",),
    "step": ("time", "step", "t"),
}
# Names that a measured quantity may have too, as hours of sunshine and a temperature T do.
_PERHAPS_TIME = re.compile(
    r"t|(?:year|month|week|day|hour|hr|minute|second|step|time)s?|(?:time|t)[ _(\[].*",
    re.IGNORECASE,
)


def time_roles(names: Sequence[str]) -> dict[str, int]:
    """The columns whose names say that they hold the time or a part of it."""
    lowered = [re.sub(r"(?<=[a-z])[-_ ](?=week|year)", "", name.lower()) for name in names]
    # Away from the first column T is a temperature, and without a year, mm is rain.
    lowered[1:] = ["" if name == "t" else name for name in lowered[1:]]
    if not set(lowered) & set(ROLES["year"]):
        lowered = ["" if len(name) == 2 else name for name in lowered]
    return {
        role: found[0]
        for role, spellings in ROLES.items()
        if (found := [lowered.index(name) for name in spellings if name in lowered])
    }


def find_time_column(
    table: Table, options: TableOptions, roles: dict[str, int], series: Sequence[Integers]
) -> int | None:
    """The one column that holds the time, or None if several hold its parts."""
    if table.time is not None:
        return table.time
    parts = date_parts(table, roles)
    if options.time:
        name = options.time if options.time in table.names else options.time_name
        column = find_column(name, table.names, table.source)
        return None if parts == ["week"] and column == roles["week"] else column
    if "step" in roles and "date" not in roles and begins_with_date(table, roles["step"]):
        return roles["step"]
    # Beside a date, a year and a month alone only repeat some of it.
    if len(parts) > (1 if "date" in roles else 0):
        return None
    if "date" in roles:
        return roles["date"]
    free = [column for column in range(len(table.names)) if column not in table.labels] or [0]
    dated = [column for column in free if begins_with_date(table, column)]
    if "week" in roles and written_weeks(table.texts(roles["week"], 1), True) is not None:
        dated.append(roles["week"])
    named = dated + [roles[role] for role in ("step", "year") if role in roles]
    named += [column for column in free if table.cells(column).dtype.kind == "m"]
    return named[0] if named else _likely_time(table, free, options, roles, series)


def _likely_time(
    table: Table,
    free: list[int],
    options: TableOptions,
    roles: dict[str, int],
    series: Sequence[Integers],
) -> int:
    """The time of a table that has no date, step or year. Row numbers are the last resort."""
    names = table.names
    wanted = {name.casefold() for name in options.used_names}
    named = [column for column in free if names[column]]
    # A lone column holds the values, and so does one that is asked for.
    spare = [c for c in named if len(named) > 1 and names[c].casefold() not in wanted]
    first = named[0] if named and named[0] in spare else None

    def changes(column: int) -> Floats:
        values = np.full(len(table.frame), np.nan)
        with suppress(InputError):
            values = table.numbers(column)
        return np.concatenate([np.diff(values[rows]) for rows in series])

    if first is not None:
        if first in roles.values() or names[first] == "t" or options.date_format:
            return first
        if all(map(is_compact, table.texts(first, 12))):
            return first
    for column in spare:
        if _PERHAPS_TIME.fullmatch(names[column]) and (changes(column) >= 0).all():
            return column
    if counts := [column for column in roles.values() if column in spare]:
        return counts[0]

    unnamed = None if names[free[0]] else free[0]
    if unnamed is not None and table.texts(unnamed, 1)[0] not in ("0", "1"):
        return unnamed
    if first is not None and (changes(first) == 1).all():
        return first
    # A column that moves one way may well be the time: if evenly, as an age, or with no other use.
    for column in spare:
        steps = changes(column)
        if len(steps) < 3 or (steps == 1).all() or not ((steps > 0).all() or (steps < 0).all()):
            continue
        unused = options.columns and steps[0] > 0
        if unused or is_age(names[column]) or np.allclose(steps, steps[0]):
            verb, sign = ("rises", "") if steps[0] > 0 else ("falls", "-")
            raise InputError(
                f"{table.source} has no column of dates or step numbers, but {names[column]} "
                f'{verb} from row to row. Set time = "{sign}{names[column]}" if it is the time. '
                "If not, add a column or an index named step."
            )
    if unnamed is None:
        raise InputError(
            f"{table.source} has no column of dates or step numbers among: "
            f"{', '.join(names):.200}. Set time to the one that holds them, or add one named date "
            "or step. If those are not the columns' names, list the right ones in names."
        )
    return unnamed


def is_age(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])age(?![a-z])", name.lower()))


def begins_with_date(table: Table, column: int) -> bool:
    (first,) = table.texts(column, 1)
    return is_date(first) and not decimal_marks(first)


def is_compact(text: str) -> bool:
    """Whether a number reads as YYYYMM or YYYYMMDD, where no count of steps would begin."""
    return is_date(text) and "1600" <= text[:4] <= "2400" and "01" <= text[4:6] <= "12"


def date_parts(table: Table, roles: dict[str, int]) -> list[str]:
    """The roles of the columns that divide the year, if there is a column of years."""
    if "year" not in roles:
        return []
    if parts := sorted(roles.keys() & {"month", "day", "pentad"}):
        return parts
    for role in "week", "quarter":
        if role in roles and not is_date(table.texts(roles[role], 1)[0]):
            return [role]
    return []
