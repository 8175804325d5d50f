"""Times of day, decimal times, quarters and uneven times, from the file to the clock."""

import datetime
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from calibrate.errors import InputError
from calibrate.io.records import as_record, read_record
from calibrate.io.records.write import write_record
from calibrate.record import Clock, ReadOptions

HOURS = pd.date_range("2020-02-28 20:00", periods=60, freq="h")
QUARTERS = pd.period_range("1959Q3", periods=12, freq="Q")
DOSED = [0, 0.3, 0.55, 1.1, 2.05, 3.9, 5.2, 7.1, 9.4, 12.2, 24.6]
TRADING = pd.bdate_range("2021-03-29", "2021-04-16").drop("2021-04-02")
ROWS = Clock(times=Clock().ticks(TRADING.year, TRADING.month, TRADING.day), equal_rows=True)


def table(times, header="time"):
    return f"{header},x\n" + "".join(f"{time},{row}\n" for row, time in enumerate(times))


@pytest.mark.parametrize(
    ("header", "times", "clock", "first"),
    [
        ("time", HOURS, Clock("second", 3600), "2020-02-28T20:00:00"),
        ("date", HOURS.strftime("%m/%d/%Y %I:%M %p"), Clock("second", 3600), "2020-02-28T20:00:00"),
        ("date,time", HOURS.strftime("%F,%H:%M"), Clock("second", 3600), "2020-02-28T20:00:00"),
        ("year,month,day,hour", HOURS.strftime("%Y,%m,%d,%H"), Clock("second", 3600), None),
        ("time", HOURS[0] + (HOURS - HOURS[0]) / 6, Clock("second", 600), None),
        ("time", HOURS[0] + (HOURS - HOURS[0]) / 36_000, Clock("second", 0.1), None),
        (
            "time",
            pd.date_range("1970-01-01", periods=20, freq="36h"),
            Clock("second", 129600),
            None,
        ),
        ("date", [f"2020-01-{d:02} 08:{d:02}" for d in (1, 2, 3, 4, 5, 6, 7, 8, 9)], Clock(), None),
        ("time", np.arange(1, 40) * 0.1, Clock("number", 0.1), "0.1"),
        ("time", np.cumsum([0.1] * 3000), Clock("number", 0.1), "0.1"),
        ("time", (1990 + np.arange(40) / 10).astype("f4").tolist(), Clock("number", 0.1), "1990"),
        ("year", np.arange(1700.5, 1720), Clock("number", 1, 0.5), "1700.5"),
        *(
            ("time", (1891 + np.arange(1, 50) / 12).round(decimals), Clock("number", 1 / 12), None)
            for decimals in (2, 3, 5, 11)
        ),
        ("date", (1980 + np.arange(0.5, 50) / 12).round(3), Clock("number", 1 / 12, 1 / 24), None),
        ("date", QUARTERS, Clock("month", 3), "1959-07-01"),
        ("quarter", QUARTERS.strftime("%Y-Q%q"), Clock("month", 3), "1959-07-01"),
        ("period", QUARTERS.strftime("Q%q %Y"), Clock("month", 3), "1959-07-01"),
        ("year,quarter", QUARTERS.strftime("%Y,%q"), Clock("month", 3), "1959-07-01"),
        ("year,qtr", QUARTERS.strftime("%Y,Q%q"), Clock("month", 3), "1959-07-01"),
    ],
)
def test_an_even_clock_is_found_across_a_gap(read, header, times, clock, first):
    lines = table(times, header).splitlines(keepends=True)
    record = read("".join(lines[:4] + lines[6:]), missing=[])
    assert (record.clock, record.columns, record.notes) == (clock, ("x",), ())
    assert record.to_frame()["x"].fillna(-1).tolist() == [0, 1, 2, -1, -1, *range(5, len(times))]
    labels = clock.labels(record.steps)
    assert list(map(clock.step, labels)) == list(record.span)
    assert first in (None, labels[0])


def test_pandas_times_come_back_as_they_went_in():
    hourly = as_record(pd.Series(np.arange(60.0), HOURS))
    assert (hourly.to_frame().index == HOURS).all()
    quarterly = as_record(pd.Series(np.arange(12.0), QUARTERS))
    assert (quarterly.to_frame().index == QUARTERS.start_time).all()
    assert (hourly.clock.noun, hourly.clock.days, quarterly.clock.noun) == (
        "hour",
        1 / 24,
        "quarter",
    )


def test_a_change_to_summer_time_leaves_no_gap(read):
    times = pd.date_range("2021-03-27 22:00", periods=9, freq="h", tz="UTC")
    record = read(table(times.tz_convert("Europe/Berlin")))
    assert (record.to_frame().index == times.tz_localize(None)).all()
    assert record.notes[0].startswith("Times of day are converted to UTC.")
    assert record.clock.step("2021-03-27T23:00+01:00") == record.first


def test_a_date_format_gives_the_time_of_day(read):
    record = read(table(HOURS.strftime("%d.%m.%y %Hh")), date_format="%d.%m.%y %Hh")
    assert (record.to_frame().index == HOURS).all()


@pytest.mark.parametrize(
    "times",
    [
        DOSED,
        [f"2020-{day}" for day in ("01-03", "01-11", "02-02", "02-05", "03-19", "05-01")],
        [f"2020-01-01T{time}:00" for time in ("08:00", "08:17", "09:40", "13:05", "13:45")],
    ],
)
def test_uneven_times_are_listed_as_written(read, times):
    record = read(table(times))
    clock = record.clock
    assert (clock.uneven, clock.noun, record.span) == (True, "row", range(len(times)))
    assert clock.labels(record.steps) == list(map(str, times))
    assert clock.length == pytest.approx(np.median(np.diff(clock.time(record.steps))))
    assert "leads count rows" in record.notes[0]


@pytest.mark.parametrize(
    "times",
    [
        [*np.arange(20) / 10, 2.03, *np.arange(21, 30) / 10],
        [*(np.arange(20) / 12).round(4), 1.69, *(np.arange(21, 30) / 12).round(4)],
        [*HOURS[:20], HOURS[20] + pd.Timedelta(minutes=7), *HOURS[21:]],
    ],
)
def test_a_slip_is_refused_unless_it_is_meant(read, times):
    with pytest.raises(InputError, match=r'line 22: the steps are uneven.*steps = "uneven"'):
        read(table(times))
    record = read(table(times), steps="uneven")
    assert (record.clock.uneven, len(record.values), record.notes) == (True, len(times), ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table([2001.11, 2001.12, 2002.01, 2002.02]), 'number a month.*"%Y.%m"'),
        (table([f"2001.{month:02}" for month in range(2, 13)]), "number a month"),
        (table([2001.3, 2001.4, 2002.1, 2002.2]), "number a quarter"),
        (table(["2001,4", "2001,5"], "year,quarter"), "line 3: 2001 has no quarter 5"),
        (table([f"2001-01-01 {h}:00" for h in (1, 2, 25)]), "line 4: the time of day"),
        (table([0, 0.5, 0.5, 2]), "line 4: 0.5 has other values in line 3.*set series"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_weekdays_are_daily_unless_each_row_is_a_step(read):
    assert read(table(TRADING)).clock == Clock()
    assert read(table(TRADING), steps="rows").clock == ROWS
    assert (ROWS.listed, ROWS.uneven, ROWS.days) == (True, False, 1)
    around = pd.bdate_range("2021-03-22", "2021-04-27").drop("2021-04-02")
    assert (ROWS.index(range(-5, 21)) == around).all()
    assert [ROWS.step(day) for day in around] == list(range(-5, 21))
    assert ROWS.label(ROWS.step("2021-04-04")) == "2021-04-01"


@settings(deadline=None)
@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=9), st.floats(-1e4, 1e4))
def test_listed_time_is_linear_between_rows_and_goes_on_beyond_them(spacings, first):
    times = first + np.cumsum(spacings)
    clock = replace(Clock("number", times=times), length=0.7)
    knots = np.r_[times[0] - 2.1, times, times[-1] + 2.1]
    steps = np.arange(-3, len(times) + 2, 0.25).reshape(-1, 2)
    expected = np.interp(steps, [-3, *range(len(times)), len(times) + 2], knots)
    assert clock.time(steps) == pytest.approx(expected, abs=1e-9)
    whole = range(-3, len(times) + 3)
    assert list(map(clock.step, clock.labels(whole))) == list(whole)


def test_the_season_follows_the_true_time():
    days = ROWS.time(range(14)).astype(int)
    assert ROWS.season(np.arange(14)) == pytest.approx(Clock().season(days))
    noon = Clock("second", 3600).season(24 * days + 12)
    assert noon == pytest.approx(Clock().season(days + 0.5))


@pytest.mark.parametrize(
    ("clock", "ends", "expected"),
    [
        (Clock(), ("2020-01", "2020-02"), "2020-01-01 to 2020-02-29"),
        (Clock("day", 7, 4), ("2020-01-01", "2020-01-31"), "2020-01-06 to 2020-01-27"),
        (Clock("month"), ("1999Q1", "1999-Q4"), "1999-01-01 to 1999-12-01"),
        (Clock("month", 3), ("1959-02", "1999-12-31"), "1959-01-01 to 1999-10-01"),
        (
            Clock("second", 3600),
            (datetime.datetime(2020, 1, 1, 5, 30), datetime.date(2020, 1, 2)),
            "2020-01-01T06:00:00 to 2020-01-02T23:00:00",
        ),
        (
            Clock("second", 600),
            ("2020-12", "2020-12"),
            "2020-12-01T00:00:00 to 2020-12-31T23:50:00",
        ),
        (Clock("number", 0.1), (0.3, 0.7), "0.3 to 0.7"),
        (Clock("number", 1, 0.5), (2000, 2003), "2000.5 to 2002.5"),
        (Clock("number", 1 / 12), (1891.17, 1892.08), "1891.16666666667 to 1892.08333333333"),
        (Clock("number", 2, times=DOSED), (0.1, 100), "0.3 to 24.6"),
        (ROWS, ("2021-01-01", "2021-03"), "2021-03-29 to 2021-03-31"),
        (ROWS, ("2021-04-02", "2021-04-11"), "2021-04-05 to 2021-04-09"),
    ],
)
def test_a_period_holds_the_steps_within_its_ends(clock, ends, expected):
    assert clock.describe(clock.period(*ends)) == expected


def test_an_empty_period_is_refused():
    with pytest.raises(InputError, match="Give the first date first"):
        Clock().period("2020-02-01", "2020-01")
    with pytest.raises(InputError, match="The rows run from 2021-03-29 to 2021-04-16"):
        ROWS.period("2021-04-02", "2021-04-04")


@pytest.mark.parametrize("clock", [Clock("day", 5, 2, "noleap"), Clock("number", 1 / 12), ROWS])
def test_a_clock_survives_json(clock):
    adapter = TypeAdapter(Clock)
    stored = json.loads(adapter.dump_json(clock))
    assert stored == clock.fingerprint
    assert {adapter.validate_python(stored), Clock(**stored)} == {clock}


def test_what_is_stored_of_a_clock():
    assert json.dumps(Clock("month", 3, 1).fingerprint) == (
        '{"unit": "month", "length": 3, "offset": 1, "calendar": "standard"}'
    )
    assert ROWS.summary().fingerprint == ROWS.fingerprint | {"times": [ROWS.time(0)]}
    assert ROWS.summary() != ROWS


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (HOURS, None),
        (HOURS[0] + (HOURS - HOURS[0]) / 36_000, None),
        (DOSED, None),
        (np.arange(-5, 5) / 4, None),
        (1891 + np.arange(30) / 12, None),
        (TRADING, "rows"),
    ],
)
def test_a_written_record_reads_back(read, tmp_path, suffix, times, steps):
    record = read(table(times), steps=steps)
    write_record(record, tmp_path / f"copy{suffix}", {})
    copy = read_record(tmp_path / f"copy{suffix}", ReadOptions(steps=steps))
    assert (copy.clock, copy.span) == (record.clock, record.span)
    assert np.array_equal(copy.values, record.values)


@pytest.mark.parametrize(("stride", "noun"), [(1, "year"), (5, "step")])
def test_numbered_years_are_called_years_and_keep_their_fingerprint(read, stride, noun):
    clock = read("year,flow\n" + "".join(f"{1900 + stride * k},{k % 3}\n" for k in range(9))).clock
    assert Clock(**clock.stored()).noun == noun
    assert clock.fingerprint == Clock("number", stride).fingerprint


@pytest.mark.parametrize("name", ["age_BP", "Age (ka)", "yrBP", "years ago"])
def test_ages_before_present_are_asked_about(read, name):
    text = table([100, 120, 140, 160], name)
    with pytest.raises(InputError, match="count back from the present"):
        read(text, time=name)
    backwards, forwards = (read(text, time=sign + name).to_frame()["x"] for sign in "-+")
    assert backwards.to_dict() == {-160: 3, -140: 2, -120: 1, -100: 0}
    assert forwards.to_dict() == {100: 0, 120: 1, 140: 2, 160: 3}


def test_a_plain_age_grows_with_time(read):
    record = read(table([100, 120, 140], "age"), time="age")
    assert (record.values[:, 0].tolist(), 'time = "-age"' in record.notes[0]) == ([0, 1, 2], True)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("first", ["2021-03-27", "2021-10-30"])
def test_local_times_pass_a_change_of_the_clocks(read, first, order):
    times = pd.date_range(first, periods=48, freq="h", tz="UTC")[::order]
    text = table(times.tz_convert("Europe/Madrid").tz_localize(None))
    found = read(text, timezone="Europe/Madrid").to_frame()["x"]
    assert found[times.tz_localize(None)].tolist() == list(range(48))


def test_what_a_change_of_the_clocks_makes_doubtful_is_named(read):
    night = [f"2021-10-31 {hour:02}:00" for hour in (0, 1, 2, 2, 3)]
    with pytest.raises(InputError, match=r"line 5: .*clocks changed.*set timezone"):
        read(table(night))
    with pytest.raises(InputError, match="line 3: the clocks of Europe/Madrid skipped"):
        read(table([f"2021-03-28 0{hour}:00" for hour in (1, 2, 3)]), timezone="Europe/Madrid")
    with pytest.raises(InputError, match="'Madrid' is no known zone"):
        ReadOptions().updated(timezone="Madrid")


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Sydney", "America/Sao_Paulo"])
def test_a_zone_gives_the_local_dates(read, zone):
    days = pd.date_range("2017-09-01", "2017-11-30")
    instants = days.tz_localize(zone, nonexistent="shift_forward").tz_convert("UTC")
    for times in days, instants:
        assert (read(table(times), timezone=zone).to_frame().index == days).all()
