"""Numbered weeks, which run from Monday by ISO 8601 and from Sunday in the CDC's MMWR."""

import re
from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.io.records.table import Place, first_row
from calibrate.record.calendars import to_days

# In both systems, week 1 is the one that holds 4 January.
_FIRST_DAY = {"iso": "Mon", "mmwr": "Sun"}
_WEEK = re.compile(r"([12]\d{3})[-/_ ]?(w|ew|wk)?[ -]?(\d\d?)", re.IGNORECASE)


def written_weeks(texts: Sequence[str], expected: bool) -> Integers | None:
    """The year and the week (2, rows) of cells like 2020-W07 or 202007, if they are weeks.

    Without the W they look like months, unless weeks are `expected` or the count reaches 52.
    """
    if not _WEEK.fullmatch(texts[0]):
        return None
    matches = list(filter(None, map(_WEEK.fullmatch, texts)))
    if len(matches) < len(texts):
        return None
    year, week = np.array([(int(match[1]), int(match[3])) for match in matches]).T
    whole_year = week.min() == 1 and week.max() in (52, 53) and len(set(week)) > 12
    return np.array([year, week]) if expected or matches[0][2] or whole_year else None


def week_starts(
    year: Integers, week: Integers, stated: str | None, name: str, place: Place
) -> tuple[Integers, str]:
    """The first day of each week, counted from 1970, and a note on the system that numbers them.

    The systems give a week 53 to different years. So unless one is `stated`, it is the one that
    has all the weeks and leaves the fewest gaps, or else the one that the column's `name` suggests.
    """
    systems = ["mmwr", "iso"] if re.search("epi|mmwr", name, re.IGNORECASE) else ["iso", "mmwr"]
    starts, impossible = {}, {}
    for system in [stated] if stated else systems:
        days = _week_one(year, system) + 7 * (week - 1)
        impossible[system] = (week < 1) | (days >= _week_one(year + 1, system))
        if not impossible[system].any():
            starts[system] = days
    if not starts:
        system = min(impossible, key=lambda each: impossible[each].sum())
        row = first_row(impossible[system]) or 0
        raise InputError(
            f"{place(row)}: {year[row]} has no {system.upper()} week {week[row]}. Correct it, or "
            "give each week's date."
        )
    best, *others = sorted(starts, key=lambda system: np.ptp(starts[system]))
    for other in others:
        shift = starts[other] - starts[best]
        if np.ptp(starts[other]) == np.ptp(starts[best]) and np.ptp(shift):
            raise InputError(
                f"{place(first_row(shift != shift[0]) or 0)}: a week 53 is absent, and which year "
                'lacks it depends on how weeks are numbered. Set weeks to "iso" or "mmwr".'
            )
    day = {"iso": "Monday", "mmwr": "Sunday"}[best]
    return starts[best], f'The weeks are read as weeks = "{best}", and dated by their {day}.'


def _week_one(year: Integers, system: str) -> Integers:
    fourth = to_days(year, 1, 4, "standard").astype("M8[D]")
    return np.busday_offset(fourth, 0, roll="backward", weekmask=_FIRST_DAY[system]).astype(int)
