"""Each row's time, from the columns that hold it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError, with_cure
from calibrate.io.records.dates import (
    check_dates,
    month_number,
    parse_clock_times,
    parse_dates,
    parse_times_of_day,
)
from calibrate.io.records.numerals import to_numbers
from calibrate.io.records.table import Place, Table, distinct_texts, first_row, whole_numbers
from calibrate.io.records.time_columns import (
    ROLES,
    begins_with_date,
    date_parts,
    find_time_column,
    is_age,
    is_compact,
    time_roles,
)
from calibrate.io.records.weeks import week_starts, written_weeks
from calibrate.record.calendars import DAY, from_days, to_days
from calibrate.record.clock import Clock
from calibrate.record.options import TableOptions

_HEADINGS = {unit: unit for unit in ("year", "month", "day", "hour")}
_HEADINGS |= {"yr": "year", "yyyy": "year", "hr": "hour"}
_UNITS = {
    "second": "s|sec|second",
    "minute": "min|minute",
    "hour": "h|hr|hour",
    "day": "d|day|doy",
    "week": "wk|week",
    "month": "mo|mon|month",
    "year": "y|yr|yyyy|year",
}
_BEFORE_PRESENT = re.compile(
    r"(?<![a-z])(?:(?:k?yrs?|k?a|cal|age)?(?:bp|b2k)|[km]a|[km]ya|ago)(?![a-z])"
)


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each row's time: year, month and day (3, rows), or a number (rows,).

    Dates come with the `seconds` since their midnight, and with how far their `zones` are ahead of
    UTC, or NaN. `columns` are those that are about time. `unit` is what numbered times count, and
    it is their `heading` too if their column has no other name.
    """

    values: np.ndarray
    seconds: Floats
    zones: Floats
    columns: frozenset[int] = frozenset()
    unit: str | None = None
    heading: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: np.ndarray, notes: Sequence[str] = ()) -> "Stamps":
        """Dates or numbers without a time of day."""
        rows = values.shape[-1]
        return cls(values, np.zeros(rows), np.full(rows, np.nan), notes=tuple(notes))

    @property
    def dated(self) -> bool:
        return self.values.ndim == 2

    @property
    def local(self) -> Floats:
        """The seconds since 1970 that a clock on the wall showed."""
        year, month, day = self.values
        return np.nan_to_num(self.seconds) + to_days(year, month, day, "standard") * float(DAY)


def read_times(table: Table, options: TableOptions, series: Sequence[Integers]) -> Stamps:
    """The times of a table, whose `series` are given by their rows."""
    roles = {role: c for role, c in time_roles(table.names).items() if c not in table.labels}
    spent = {*roles.values(), *(column for column, name in enumerate(table.names) if not name)}
    if (column := find_time_column(table, options, roles, series)) is None:
        stamps = _from_parts(table, roles, options.weeks)
    else:
        stamps = _from_column(table, column, options)
        spent.add(column)
    if stamps.dated and not stamps.seconds.any():
        others = {role: other for role, other in roles.items() if other != column}
        stamps = replace(stamps, seconds=_time_of_day(table, others))
    if options.timezone and stamps.dated:
        stamps = _in_zone(stamps, options.timezone, series, table.place)
    return replace(stamps, columns=frozenset(spent))


def _from_column(table: Table, column: int, options: TableOptions) -> Stamps:
    name, texts, place = table.names[column], table.texts(column), table.place
    if not options.date_format:
        expected = bool(options.weeks) or bool(re.search("week|wk|ww", name, re.IGNORECASE))
        if (weeks := written_weeks(texts, expected)) is not None:
            return _from_weeks(weeks[0], weeks[1], options.weeks, name, place)
    years = "." in "".join(texts[:12]) and all(map(_is_decimal_year, texts[:12]))
    called_date = name.lower() in ROLES["date"] and not years
    written_as_date = begins_with_date(table, column) or is_compact(texts[0])
    if options.date_format or called_date or written_as_date:
        dates = parse_dates(texts, place, options.date_format)
        seconds, zones = parse_times_of_day(texts, options.date_format)
        return Stamps(dates, seconds, zones)

    cure = "Each row needs a date or a number; set time to the column that holds them."
    if table.cells(column).dtype.kind == "m":
        numbers, name = table.cells(column).dt.total_seconds().to_numpy() / 3600, "hours"
    else:
        with with_cure(cure):
            numbers = table.numbers(column)
    if (row := first_row(~(np.abs(numbers) < 1e15))) is not None:
        found = "missing" if np.isnan(numbers[row]) else f"{numbers[row]:.10g}"
        raise InputError(f"{place(row)}: {name or 'the time'} is {found}.", cure)
    if years and not options.steps:
        _refuse_numbered_parts(numbers, place)
    stamps = _directed(numbers, name, options, table.source)
    unit = _unit_named(table.time_unit or name)
    return replace(stamps, unit=unit, heading=_HEADINGS.get(name.lower().removesuffix("s")))


def _unit_named(name: str) -> str | None:
    """The unit in a name such as "hours", "Time (h)" or "days_since_dose"."""
    words = " ".join(re.findall(r"[^\W_]+", name.lower()))
    for unit, spellings in _UNITS.items():
        if re.fullmatch(
            rf"((time ?|t |age |elapsed )(in )?)?({spellings})s?( (since|bp).*)?", words
        ):
            return unit
    return None


def _directed(numbers: Floats, name: str, options: TableOptions, source: str) -> Stamps:
    """Numbered times that run forwards. The sign before the name in `time` says how they count."""
    if options.time and options.time != name and options.time_name.casefold() == name.casefold():
        if options.time.startswith("-"):
            return Stamps.of(0 - numbers)
        if options.time.startswith("+"):
            return Stamps.of(numbers)
    if _BEFORE_PRESENT.search(name.lower()) and numbers.max() > 0:
        raise InputError(
            f"{source}: {name} seems to count back from the present. Set time = "
            f'"-{name}" if larger numbers are earlier, or "+{name}" if they are later.'
        )
    if is_age(name):
        note = f'{name} is taken to grow with time. If it counts backwards, set time = "-{name}".'
        return Stamps.of(numbers, [note])
    return Stamps.of(numbers)


def _is_decimal_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}(\.\d*)?", text))


def _refuse_numbered_parts(years: Floats, place: Place) -> None:
    """2001.12 for December and 2001.4 for a fourth quarter are no decimal years."""
    for noun, scale, last, cure in (
        ("month", 100, 12, 'Set date_format to "%Y.%m"'),
        ("quarter", 10, 4, "Write quarters like 2001Q4"),
    ):
        parts = set(np.round(years % 1 * scale, 6))
        turns_a_year = np.ptp(years // 1) and {1, last} <= parts
        if parts <= set(range(1, last + 1)) and (turns_a_year or len(parts) > 4):
            raise InputError(
                f"{place(0)}: the decimals of {years[0]:.10g} seem to number a {noun}. "
                f'{cure} or, if they are parts of a year, set steps = "uneven".'
            )


def _part(table: Table, role: str, column: int) -> Integers:
    if role in ("month", "quarter", "week"):
        texts = table.texts(column)
        if role == "month" and all(text.isalpha() for text in texts):
            return np.array(list(map(month_number, texts)))
        if role != "month" and all(re.fullmatch(r"[QqWw]\d\d?", text) for text in texts):
            return np.array([int(text[1:]) for text in texts])
    return whole_numbers(table.numbers(column), table.names[column], table.place)


def _from_parts(table: Table, roles: dict[str, int], weeks: str | None) -> Stamps:
    year, place = _part(table, "year", roles["year"]), table.place
    parts = {role: _part(table, role, roles[role]) for role in date_parts(table, roles)}
    ones = np.ones_like(year)
    if "quarter" in parts:
        quarter = parts["quarter"]
        if (row := first_row((quarter < 1) | (quarter > 4))) is not None:
            raise InputError(
                f"{place(row)}: {year[row]} has no quarter {quarter[row]}. Correct it."
            )
        parts = {"month": 3 * quarter - 2}
    if "month" in parts and ("day" in parts or "pentad" not in parts):
        dates = np.array([year, parts["month"], parts.get("day", ones)])
        check_dates(dates, place)
        return Stamps.of(dates)
    check_dates(np.array([year, ones, ones]), place)
    if "week" in parts:
        return _from_weeks(year, parts["week"], weeks, table.names[roles["week"]], place)
    role, clock = ("day", Clock()) if "day" in parts else ("pentad", Clock("day", 5, 0, "noleap"))
    dates = np.array(clock.year_month_day(clock.steps(clock.ticks(year, 1, 1)) + parts[role] - 1))
    if (row := first_row(dates[0] != year)) is not None:
        raise InputError(f"{place(row)}: {year[row]} has no {role} {parts[role][row]}. Correct it.")
    return Stamps.of(dates)


def _from_weeks(
    year: Integers, week: Integers, stated: str | None, name: str, place: Place
) -> Stamps:
    days, note = week_starts(year, week, stated, name, place)
    return Stamps.of(np.array(from_days(days, "standard")), [] if stated else [note])


def _time_of_day(table: Table, roles: dict[str, int]) -> Floats:
    """The seconds since midnight that other columns than the date's give, NaN if impossible."""
    seconds = np.zeros(len(table.frame))
    for role, length in ("step", None), ("hour", 3600), ("minute", 60):
        if role not in roles:
            continue
        rows, texts = distinct_texts(table.cells(roles[role]))
        if ":" in texts[0]:
            return parse_clock_times(texts)[rows]
        if length:
            seconds += length * to_numbers(texts)[rows]
    return np.where((seconds >= 0) & (seconds <= DAY), seconds, np.nan)


def _in_zone(stamps: Stamps, timezone: str, series: Sequence[Integers], place: Place) -> Stamps:
    """Stamps on the wall clock of a zone. Those that give another zone are converted to it."""
    zone, local, own = ZoneInfo(timezone), stamps.local, ~np.isnan(stamps.zones)

    def as_index(seconds: Floats) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(np.round(seconds * 1000).astype(np.int64).astype("M8[ms]"))

    def offsets(times: pd.DatetimeIndex) -> Floats:
        return (times.tz_localize(None) - times.tz_convert(None)).total_seconds().to_numpy()

    # An hour that the clock shows twice is summer time on the earlier occasion.
    earlier = np.ones(len(local), bool)
    for rows in series:
        rows = rows if local[rows[0]] <= local[rows[-1]] else rows[::-1]
        earlier[rows] = pd.Series(rows).groupby(local[rows]).cumcount() % 2 == 0
    # Where summer time begins at midnight, a plain date must still exist.
    walls = as_index(local if stamps.seconds.any() else local + DAY / 2)
    zones = offsets(walls.tz_localize(zone, ambiguous=earlier, nonexistent="NaT"))
    if not stamps.seconds.any():
        at_midnight = as_index(local).tz_localize(zone, ambiguous=earlier, nonexistent="NaT")
        zones = np.where(at_midnight.isna(), zones, offsets(at_midnight))
    if (row := first_row(np.isnan(zones) & ~own)) is not None:
        raise InputError(
            f"{place(row)}: the clocks of {timezone} skipped {walls[row]}. If the times keep one "
            "offset all year, leave out timezone."
        )
    instants = local - np.nan_to_num(stamps.zones)
    zones = np.where(own, offsets(as_index(instants).tz_localize("UTC").tz_convert(zone)), zones)
    days, seconds = np.divmod(instants + zones, DAY)
    return replace(
        stamps,
        values=np.where(own, from_days(days.astype(int), "standard"), stamps.values),
        seconds=np.where(own & ~np.isnan(stamps.seconds), seconds, stamps.seconds),
        zones=zones,
    )
