"""Numbered weeks, against Python's ISO calendar and the CDC's published week dates."""

import datetime

import pandas as pd
import pytest

from calibrate.errors import InputError

MONDAYS = pd.date_range("2019-09-02", periods=110, freq="7D")


def table(header, form, weeks):
    rows = (f"{form.format(year, week)},{row}\n" for row, (year, week) in enumerate(weeks))
    return f"{header},x\n" + "".join(rows)


def iso(days):
    return [day.isocalendar()[:2] for day in days]


@pytest.mark.parametrize(
    ("header", "form", "options"),
    [
        ("week", "{}-W{:02}", {}),
        ("date", "{}W{:02}", {}),
        ("when", "{}-W{:02}-1", {}),
        ("year_week", "{}-{:02}", {}),
        ("time", "{}{:02}", {}),
        ("period", "{}{:02}", {"time": "period"}),
        ("YEAR,WEEK", "{},{}", {}),
        ("YEAR,WEEK", "{},{}", {"time": "week"}),
        ("yr,wk", "{},W{:02}", {}),
    ],
)
def test_each_spelling_gives_the_weeks(read, header, form, options):
    found = read(table(header, form, iso(MONDAYS)), **options).to_frame()
    assert (list(found.index), list(found)) == (list(MONDAYS), ["x"])


def test_twelve_weeks_are_no_months(read):
    weeks = [(2020, week) for week in range(1, 13)]
    assert read(table("year_week", "{}-{:02}", weeks)).clock.noun == "week"
    assert read(table("date", "{}-{:02}", weeks), weeks="iso").clock.noun == "week"
    assert read(table("date", "{}-{:02}", weeks)).clock.noun == "month"


@pytest.mark.parametrize(
    ("weeks", "first"),
    [
        ([(2014, 52), (2014, 53), (2015, 1)], datetime.date(2014, 12, 21)),
        ([(2015, 51), (2015, 52), (2016, 1)], datetime.date(2015, 12, 20)),
        ([(2014, 51), (2014, 52), (2015, 1)], datetime.date.fromisocalendar(2014, 51, 1)),
        ([(2015, 52), (2015, 53), (2016, 1)], datetime.date.fromisocalendar(2015, 52, 1)),
    ],
)
def test_week_53_shows_the_system(read, weeks, first):
    record = read(table("year,week", "{},{}", weeks))
    assert (record.clock.label(record.first), len(record.values)) == (first.isoformat(), 3)


def test_the_name_or_the_option_settles_what_the_weeks_do_not(read):
    weeks = [(2021, 1), (2021, 2), (2021, 3)]
    for header, options in ("epiweek", {}), ("week", {"weeks": "mmwr"}):
        record = read(table(header, "{}{:02}", weeks), **options)
        assert record.clock.label(record.first) == "2021-01-03"


def test_weeks_that_fit_no_system_or_both_are_refused(read):
    with pytest.raises(InputError, match="line 3: 2018 has no ISO week 53"):
        read(table("year,week", "{},{}", [(2018, 52), (2018, 53)]))
    always_52 = [(year, week) for year in (2014, 2015, 2016) for week in range(1, 53)]
    with pytest.raises(InputError, match=r'line 54: .*Set weeks to "iso" or "mmwr"'):
        read(table("year,week", "{},{}", always_52))
