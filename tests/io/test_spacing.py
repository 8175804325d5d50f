import pandas as pd
import pytest

from calibrate.errors import InputError
from calibrate.record import Clock


def table(times, name="date"):
    return f"{name},x\n" + "".join(f"{time},{row}\n" for row, time in enumerate(times))


def every(frequency, start="2003-01-01", later=0):
    return list(pd.date_range(start, periods=100, freq=frequency) + pd.Timedelta(days=later))


def pentads(day):
    year = pd.date_range("2001-01-01", "2001-12-31")[day::5]
    return [f"{number}-{date:%m-%d}" for number in (2003, 2004, 2005) for date in year]


@pytest.mark.parametrize(
    ("times", "clock"),
    [
        (every("D", later=0.5), Clock()),
        (every("7D", "1970-01-03"), Clock("day", 7, 2)),
        (every("5D", "1972-01-01"), Clock("day", 5, 0)),
        (every("30D", "1970-01-01"), Clock("day", 30)),
        (pentads(0), Clock("day", 5, 0, "noleap")),
        (pentads(0)[:20], Clock("day", 5, 0, "noleap")),
        (pentads(2), Clock("day", 5, 2, "noleap")),
        (pentads(4), Clock("day", 5, 4, "noleap")),
        (every("MS"), Clock("month")),
        (every("ME"), Clock("month")),
        ([day + pd.Timedelta(days=day.days_in_month / 2) for day in every("MS")], Clock("month")),
        ([f"{day:%Y%m}" for day in every("MS")], Clock("month")),
        (every("3MS", "2003-02-01"), Clock("month", 3, 1)),
        (every("YS"), Clock("month", 12)),
        (list(range(-7, 200, 10)), Clock("number", 10, 3)),
    ],
)
def test_the_clock_is_found_across_a_gap(read, times, clock):
    lines = table(times, "time").splitlines(keepends=True)
    record = read("".join(lines[:5] + lines[8:]))
    assert record.clock == clock
    expected = [0, 1, 2, 3, -1, -1, -1, *range(7, len(times))]
    assert record.to_frame()["x"].fillna(-1).tolist() == expected


def test_numbered_pentads(read):
    record = read("year,pentad,x\n2004,72,1\n2004,73,2\n2005,1,3\n")
    assert record.clock.labels(record.steps) == ["2004-12-22", "2004-12-27", "2005-01-01"]


def test_a_text_file_with_months_of_thirty_days(read):
    clock = Clock(calendar="360_day")
    record = read(table(clock.labels(range(400))))
    assert (record.clock, record.span) == (clock, range(400))


@pytest.mark.parametrize(
    ("times", "line"),
    [
        ([*every("7D"), "2003-01-09"], 102),
        ([*every("MS"), "2003-02-10"], r"\d+"),
        ([f"2001-{month:02}-{day:02}" for month in (1, 2, 3) for day in (1, 11, 21)], 5),
    ],
)
def test_uneven_steps_are_refused(read, times, line):
    with pytest.raises(InputError, match=f"line {line}: the steps are uneven"):
        read(table(times))
