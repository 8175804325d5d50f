import datetime

import cftime
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrate.errors import InputError
from calibrate.record import Clock

dates = st.dates(datetime.date(1, 3, 1), datetime.date(9999, 1, 1))
PENTADS = Clock("day", 5, 0, "noleap")


@given(dates)
def test_days_count_as_datetime_does(date):
    step = Clock().step(date)
    assert step == (date - datetime.date(1970, 1, 1)).days
    assert Clock().label(step) == date.isoformat()
    assert Clock().index([step])[0].date() == date


@given(st.sampled_from(["noleap", "360_day"]), st.integers(-700_000, 700_000))
def test_model_calendars_count_as_cftime_does(calendar, step):
    date = cftime.num2date(step, "days since 1970-01-01", calendar)
    clock = Clock(calendar=calendar)
    assert clock.label(step) == f"{date.year:04}-{date.month:02}-{date.day:02}"
    assert clock.step(clock.label(step)) == step
    assert clock.index([step])[0].day == date.day


@given(st.sampled_from(["day", "month", "number"]), st.integers(1, 12), st.integers(-900, 900))
def test_a_label_is_read_back(unit, length, step):
    clock = Clock(unit, length, length // 2)
    assert clock.step(clock.label(step)) == step


def test_the_twelfth_pentad_takes_the_leap_day():
    first = PENTADS.step("2004-01-01")
    days = ["2004-02-24", "2004-02-25", "2004-02-29", "2004-03-01", "2004-03-02", "2005-01-01"]
    assert [PENTADS.step(day) - first for day in days] == [10, 11, 11, 11, 12, 73]


@given(st.dates(datetime.date(1600, 1, 1), datetime.date(2400, 1, 1)))
def test_the_season_follows_the_day_of_the_year(date):
    season = Clock().season(np.array([Clock().step(date)]))[0]
    error = (season - (date.timetuple().tm_yday - 1) / 365.25 + 0.5) % 1 - 0.5
    assert abs(error) < 2 / 365


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize("text", ["2001-02-31", "2001-01-45", "2001-13-01", "1/2/2001", "17"])
def test_what_is_no_date_is_refused(calendar, text):
    with pytest.raises(InputError, match="not a date"):
        Clock(calendar=calendar).step(text)
