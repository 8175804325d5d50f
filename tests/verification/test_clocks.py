"""Forecast files and baselines on hourly, decimal and listed clocks. The numbers are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrate import InputError, verify
from calibrate.forecast import Forecasts
from calibrate.io.forecasts import (
    from_dataset,
    from_frame,
    read_forecasts,
    to_dataset,
    to_frame,
    write_forecasts,
)
from calibrate.record import Clock, Record
from calibrate.verification import baselines

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(400, 1))
SPACINGS = RNG.integers(1, 30, 400)
WEEKDAYS = np.busday_offset("2020-01-01", np.delete(np.arange(401), 303)).astype(int)
ROWS = Clock(times=WEEKDAYS, equal_rows=True)
UNEVEN = Clock("number", 0.15, times=np.cumsum(SPACINGS) / 100)
CLOCKS = {
    "hours": Clock("second", 3600, 1800),
    "ten minutes": Clock("second", 600),
    "tenths of a second": Clock("second", 0.1),
    "hours of a model": Clock("second", 21_600, calendar="360_day"),
    "quarters": Clock("month", 3),
    "twelfths": Clock("number", 1 / 12),
    "rows": ROWS,
    "uneven numbers": UNEVEN,
    "uneven times of day": Clock("second", 900, times=1.6e9 + 61 * np.cumsum(SPACINGS)),
}


def perfect(clock, starts=range(290, 400)):
    """The record, and forecasts that equal it. Those beyond its end are zero."""
    record, starts, leads = Record(VALUES, ("x",), 0, clock), np.array(starts), np.arange(1, 6)
    mean = np.nan_to_num(record.at(starts[:, None] + leads))
    return record, Forecasts("f", ("x",), clock, starts, leads, mean)


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_forecasts_read_back_on_every_clock(tmp_path, clock):
    record, made = perfect(clock)
    found = [
        *from_frame(to_frame(made), record, "f"),
        *from_dataset(to_dataset(made), record, "f"),
    ]
    for path in tmp_path / "f.csv", tmp_path / "f.nc":
        write_forecasts([made.take(slice(50)), made.take(slice(50, None))], path)
        found += read_forecasts([path], record)[0]
    assert len(found) == 4
    for each in found:
        assert np.array_equal(each.valid, made.valid)
        assert each.mean == pytest.approx(made.mean, abs=1e-5)
    skill = verify(tmp_path / "f.nc", record).skill.query("subset == 'all'")
    errors = skill.groupby("forecast")["rmse"].max()
    assert errors["f"] < 1e-5
    assert errors["climatology"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("name", ["f.csv", "f.nc"])
def test_a_later_copy_of_the_record_decides_what_a_row_is(tmp_path, name):
    def issued_and_read(clock):
        _, made = perfect(replace(clock, times=clock.time(range(301))), [299, 300])
        write_forecasts([made], tmp_path / name)
        return list(read_forecasts([tmp_path / name], perfect(clock)[0])[0])

    # The holiday after row 302 was not known, but the lead still counts rows.
    assert issued_and_read(ROWS)[0].valid[-1].tolist() == [301, 302, 303, 304, 305]
    with pytest.raises(InputError, match=r"valid is .*, but lead 2 from"):
        issued_and_read(UNEVEN)


def test_forecasts_by_the_calendar_do_not_pass_for_rows():
    record, _ = perfect(ROWS)
    friday = {"start": ["2020-01-03"], "lead": [3], "x": [0.0]}
    with pytest.raises(InputError, match="valid is 2020-01-06, but lead 3 from 2020-01-03"):
        from_frame(pd.DataFrame(friday | {"valid": ["2020-01-06"]}), record, "f")
    with pytest.raises(InputError, match="no row at 2020-01-04"):
        from_frame(pd.DataFrame(friday | {"start": ["2020-01-04"]}), record, "f")
    with pytest.raises(InputError, match="leads in 'days' do not fit"):
        from_dataset(to_dataset(perfect(Clock(), [int(WEEKDAYS[0])])[1]), record, "f")


@pytest.mark.parametrize(
    ("clock", "cycle"),
    [
        (Clock("second", 3600), 86_400),
        (Clock("second", 900, times=600 * np.cumsum(RNG.integers(1, 9, 1500))), 86_400),
        (Clock("day", 3, times=np.cumsum(np.r_[[1, 2] * 400, [9, 5] * 350])), 365.2425),
    ],
)
def test_the_climatology_follows_true_time(clock, cycle):
    time = clock.time(range(1500))
    truth = 3 * np.sin(2 * np.pi * time / cycle) + 4 * time / time[-1] * (clock.unit == "day")
    noise = np.random.default_rng(1).normal(0, 0.3, 1500)
    record, starts = Record((truth + noise)[:, None], ("x",), 0, clock), np.arange(1200, 1499)
    climatology = baselines(record, range(1200), starts, np.array([1]))[0]
    assert climatology.mean[:, 0, 0] == pytest.approx(truth[starts + 1], abs=0.2)


def test_what_cannot_be_verified_is_refused():
    record, made = perfect(Clock("number"))
    with pytest.raises(InputError, match="read as 2 series"):
        verify(to_frame(made), Record.of_series({"a": record, "b": record}))
    staggered = Record(np.where(np.indices((400, 2)).sum(0) % 2, VALUES, np.nan), ("x", "y"))
    with pytest.raises(InputError, match="need rows that hold all of x, y"):
        baselines(staggered, range(300), made.starts[10:], made.leads)


@pytest.mark.parametrize("zone", ["Europe/Madrid", "Pacific/Auckland", "America/Denver"])
def test_a_start_is_the_same_instant_in_any_zone(tmp_path, zone):
    days = pd.date_range("2021-01-01", periods=400, tz=zone, name="date")
    local = pd.DataFrame(VALUES, days, ["x"])
    made = pd.DataFrame({"start": days[200:399], "lead": 1, "x": VALUES[201:, 0]})
    in_utc = made.assign(start=made["start"].dt.tz_convert("UTC"))
    in_utc.to_csv(tmp_path / "utc.csv", index=False)
    plain = [each.assign(start=each["start"].dt.tz_localize(None)) for each in (made, in_utc)]
    for record, options in (local, {}), (local.tz_localize(None), {"timezone": zone}):
        for forecast in made, tmp_path / "utc.csv", *plain:
            skill = verify({"f": forecast}, record, **options).skill
            assert skill.query("subset == 'all' and forecast == 'f'")["rmse"].item() < 1e-12
