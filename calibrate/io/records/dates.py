"""Dates as people write them."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.records.table import Place, distinct_texts, first_row
from calibrate.record.calendars import DAY, Calendar, from_days, time_of_day, to_days

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
# Running seasons, each under the month that NOAA files it.
_SEASONS = (
    "dj jf fm ma am mj jj ja as so on nd",
    "djf jfm fma mam amj mjj jja jas aso son ond ndj",
    "decjan janfeb febmar marapr aprmay mayjun junjul julaug augsep sepoct octnov novdec",
)
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d:?\d*))?"

_MONTH_NUMBERS = {
    name[:letters]: number for number, name in enumerate(_MONTHS, 1) for letters in (3, 4, 9)
} | {name: number for names in _SEASONS for number, name in enumerate(names.split(), 1)}
_FORMS = [
    re.compile(rf"{form}(?:(?:t|,? +){TIME_OF_DAY})?", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/m](?P<month>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?:(?P<day>\d\d)(?:\.\d*)?)?",
        r"(?P<either>\d\d?)[-/.] ?(?P<other>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>\d{4})",
        r"(?:(?P<day>\d\d?)\.?[- /]?)?(?P<month>[a-z]{3,9})[-., /]{0,2}(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<year>\d{4})[- /](?P<month>[a-z]{3,9})(?:[- /](?P<day>\d\d?))?",
        r"(?P<year>\d{4})[- /:]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[- /]?(?P<year>\d{4})",
        r"(?P<year>\d{4})[-/_ ]?(?:w|ew|wk)[ -]?(?P<week>\d\d?)(?:-?(?P<weekday>[1-7]))?",
    )
]
_ISO_STAMP = re.compile(rf"[1-9]\d{{3}}-\d\d-\d\d(?:[t ]{TIME_OF_DAY})?", re.IGNORECASE)
# In a column of times of day, a workbook's 24:00 comes out as the first day of its calendar.
_FIRST_MIDNIGHTS = ("1900-01-01 00:00:00", "1904-01-02 00:00:00")
_CURE = 'Write dates as YYYY-MM-DD, or give their date_format, such as "%d/%m/%y".'


def month_number(text: str) -> int:
    """The month that a name, a number or a running season stands for, or 0."""
    return int(text) if re.fullmatch(r"\d\d?", text) else _MONTH_NUMBERS.get(text.lower(), 0)


def is_month_name(text: str) -> bool:
    return len(text) > 2 and any(month.startswith(text.lower()) for month in _MONTHS)


def is_date(text: str) -> bool:
    return _fields(text) is not None


def parse_dates(
    texts: Sequence[str], place: Place, date_format: str | None = None, calendar: str = "standard"
) -> Integers:
    """Year, month and day (3, rows). The order of day and month is never guessed."""
    if date_format:
        texts = _with_last_zeros(texts)
        dates = [_formatted(text, date_format, place, row) for row, text in enumerate(texts)]
        return np.array(dates).T
    if all(map(_ISO_STAMP.fullmatch, texts)):  # the usual case, which NumPy reads far faster
        with suppress(ValueError):
            days = np.array([text[:10] for text in texts], "M8[D]")
            return np.array(from_days(days.astype(int), "standard"))
    dates, unordered = [], []
    for row, text in enumerate(texts):
        if not (fields := _fields(text)):
            serial = re.fullmatch(r"\d{5}([.,]\d*)?", text)
            hint = " If it is a spreadsheet's count of days, format it as a date." if serial else ""
            raise InputError(f"{place(row)}: {text[:40]!r} is not a date.{hint}", _CURE)
        if len(fields["year"]) < 4:
            raise InputError(f"{place(row)}: {text!r} does not give the century.", _CURE)
        if "either" in fields:
            unordered.append(row)
            fields |= {"month": fields["either"], "day": fields["other"]}
        day = int(fields.get("day") or 1)
        dates.append((int(fields["year"]), month_number(fields["month"]), day))
    parsed = np.array(dates).T
    if unordered and _day_comes_first(parsed, np.array(unordered), texts, place):
        parsed[1:, unordered] = parsed[:0:-1, unordered]
    check_dates(parsed, place, calendar)
    return parsed


def parse_times_of_day(texts: Sequence[str], date_format: str | None = None) -> Floats:
    """The seconds since midnight of dates that `parse_dates` accepts, and their zones (2, rows)."""

    def parsed(text: str) -> tuple[float, float]:
        if date_format:
            with suppress(ValueError, re.error):
                stamp = datetime.datetime.strptime(text, date_format)
                since = stamp - stamp.replace(hour=0, minute=0, second=0, microsecond=0)
                zone = stamp.utcoffset()
                return since.total_seconds(), np.nan if zone is None else zone.total_seconds()
        return time_of_day(text)

    if not date_format and all(map(_ISO_STAMP.fullmatch, texts)):
        rows, times = distinct_texts([text[11:] for text in texts])  # which are few
        return np.array([time_of_day(each) for each in times], float)[rows].T
    return np.array(list(map(parsed, texts)), dtype=float).T


def parse_clock_times(texts: Sequence[str]) -> Floats:
    """The seconds since midnight in a column of times of day, and NaN for any other cell."""
    bare = any(re.fullmatch(TIME_OF_DAY, text, re.IGNORECASE) for text in texts)
    ends_at_24 = bare or any(text.startswith("1899") for text in texts)

    def parsed(text: str) -> float:
        if text in _FIRST_MIDNIGHTS and ends_at_24:
            return DAY
        if "day" in text:  # a duration, such as "1 day, 0:00:00"
            seconds = pd.to_timedelta(text, errors="coerce").total_seconds()
            return seconds if 0 <= seconds <= DAY else np.nan
        return time_of_day(text)[0] if ":" in text else np.nan

    return np.array(list(map(parsed, texts)), dtype=float)


def without_drift(dates: Integers, seconds: Floats, calendar: Calendar) -> tuple[Integers, Floats]:
    """Times on the whole hours, minutes or seconds from which a spreadsheet's sums have drifted."""
    if not np.ptp(np.round(seconds % 1, 3)) > 0:
        return dates, seconds
    days = to_days(dates[0], dates[1], dates[2], calendar)
    usual = np.median(np.diff(np.unique(days * DAY + seconds)))
    for unit in 3600, 60, 1:
        rounded = np.round(seconds / unit) * unit
        if usual > 0.99 * unit and np.abs(rounded - seconds).max() < unit / 100:
            return np.array(from_days(days + (rounded == DAY), calendar)), rounded % DAY
    return dates, seconds


def has_360_days(dates: Integers) -> bool:
    """Whether the dates are those of a model calendar with twelve months of 30 days."""
    _, month, day = dates
    return bool(((month == 2) & (day == 30)).any() and day.max() == 30 and len(day) >= 360)


def check_dates(dates: Integers, place: Place, calendar: str = "standard") -> None:
    year, month, day = dates
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    lengths = ((months + np.timedelta64(1, "M")).astype("datetime64[D]") - months).astype(int)
    last = np.maximum(lengths, 30) if calendar == "360_day" or has_360_days(dates) else lengths
    wrong = (year < 1) | (year > 9999) | (month < 1) | (month > 12) | (day < 1) | (day > last)
    if (row := first_row(wrong)) is not None:
        weekly = ', or set weeks = "iso" if it is a week' if 12 < month[row] <= 53 else ""
        raise InputError(
            f"{place(row)}: year {year[row]}, month {month[row]}, day {day[row]} is not a date.",
            f"Correct it, or the names of the columns{weekly}.",
        )


def _fields(text: str) -> dict[str, str] | None:
    for form in _FORMS:
        if match := form.fullmatch(text):
            fields = match.groupdict()
            if "quarter" in fields:
                fields["month"] = str(3 * int(fields["quarter"]) - 2)
            if "week" in fields:
                return _iso_week(int(fields["year"]), int(fields["week"]), fields["weekday"])
            month = fields.get("month", "")
            return None if month.isalpha() and not month_number(month) else fields
    return None


def _iso_week(year: int, week: int, weekday: str | None) -> dict[str, str]:
    """The date in an ISO week. A week that its year lacks gets a month that none has."""
    try:
        date = datetime.date.fromisocalendar(year, week, int(weekday or 1))
    except ValueError:
        return {"year": f"{year:04}", "month": str(week)}
    return {"year": f"{date.year:04}", "month": str(date.month), "day": str(date.day)}


def _with_last_zeros(texts: Sequence[str]) -> Sequence[str]:
    """1990.1 beside 1990.09 is October, which lost its zero when it was held as a number."""
    if not all(re.fullmatch(r"\d{4,}\.\d+", text) for text in texts):
        return texts
    parts = [text.split(".") for text in texts]
    padded = any(decimals.startswith("0") for _, decimals in parts)
    before_november = any(b == f"{a}1" for a, b in pairwise(texts))
    if not (padded or (before_november and all(decimals[0] == "1" for _, decimals in parts))):
        return texts
    width = max(len(decimals) for _, decimals in parts)
    return [f"{whole}.{decimals.ljust(width, '0')}" for whole, decimals in parts]


def _formatted(text: str, date_format: str, place: Place, row: int) -> tuple[int, int, int]:
    try:
        date = datetime.datetime.strptime(text, date_format)
    except (ValueError, re.error):
        # An export's format must not bar a later copy of the file that is in ISO form.
        if re.match(r"\d{4}-\d\d-\d\d", text) and not date_format.startswith("%Y-%d"):
            year, month, day = parse_dates([text], lambda _: place(row))[:, 0]
            return year, month, day
        raise InputError(
            f"{place(row)}: {text[:40]!r} does not fit the date_format {date_format!r}. "
            "Correct one of them."
        ) from None
    return date.year, date.month, date.day


def _day_comes_first(dates: Integers, rows: Integers, texts: Sequence[str], place: Place) -> bool:
    day_first, month_first = rows[dates[1, rows] > 12], rows[dates[2, rows] > 12]
    if day_first.size and month_first.size:
        row, earlier = sorted((day_first[0], month_first[0]), reverse=True)
        raise InputError(
            f"{place(row)}: {texts[row]!r} and {texts[earlier]!r} put day and month in "
            "different orders. Write dates as YYYY-MM-DD."
        )
    doubtful = rows[dates[1, rows] != dates[2, rows]]
    if doubtful.size and not day_first.size and not month_first.size:
        text = texts[doubtful[0]]
        mark = re.findall(r"[-/.]", text)[0]
        raise InputError(
            f"{place(doubtful[0])}: {text!r} could have the day or the month first.",
            f'Set date_format to "%d{mark}%m{mark}%Y" or "%m{mark}%d{mark}%Y".',
        )
    return bool(day_first.size)
