"""Dates as people write them."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data.calendars import time_of_day
from calibrate.data.table import Place
from calibrate.errors import InputError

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
    )
]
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
        dates = [_formatted(text, date_format, place, row) for row, text in enumerate(texts)]
        return np.array(dates).T
    dates, unordered = [], []
    for row, text in enumerate(texts):
        if not (fields := _fields(text)):
            serial = re.fullmatch(r"\d{5}([.,]\d*)?", text)
            hint = " If it is a spreadsheet's count of days, format it as a date." * bool(serial)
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
                return since.total_seconds(), (stamp.utcoffset() or 0 * since).total_seconds()
        return time_of_day(text)

    return np.array(list(map(parsed, texts)), dtype=float).T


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
    for row in np.flatnonzero(wrong)[:1]:
        raise InputError(
            f"{place(row)}: year {year[row]}, month {month[row]}, day {day[row]} is not a date.",
            "Correct it, or the names of the columns.",
        )


def _fields(text: str) -> dict[str, str] | None:
    for form in _FORMS:
        if match := form.fullmatch(text):
            fields = match.groupdict()
            if "quarter" in fields:
                fields["month"] = str(3 * int(fields["quarter"]) - 2)
            month = fields.get("month", "")
            return None if month.isalpha() and not month_number(month) else fields
    return None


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
    if not day_first.size and not month_first.size:
        for row in rows[dates[1, rows] != dates[2, rows]][:1]:
            mark = re.findall(r"[-/.]", texts[row])[0]
            raise InputError(
                f"{place(row)}: {texts[row]!r} could have the day or the month first.",
                f'Set date_format to "%d{mark}%m{mark}%Y" or "%m{mark}%d{mark}%Y".',
            )
    return bool(day_first.size)
