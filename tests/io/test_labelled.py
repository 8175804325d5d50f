"""pandas and xarray objects, and NetCDF files."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from calibrate.errors import InputError
from calibrate.io.records import as_record
from calibrate.record import Clock, ReadOptions

VALUES = np.random.default_rng(0).normal(size=(400, 2))
DAYS = pd.date_range("2004-01-01", periods=400)
FRAME = pd.DataFrame(VALUES, DAYS, ["a", "b"])


def dataset(times=DAYS, name="time"):
    return xr.Dataset({"a": (name, VALUES[:, 0]), "b": (name, VALUES[:, 1])}, {name: times})


OBJECTS = {
    "dated index": FRAME,
    "date column": FRAME.reset_index(names="Date"),
    "shuffled": FRAME.reset_index(names="when").sample(frac=1, random_state=0),
    "text index": FRAME.set_axis(DAYS.strftime("%Y-%m-%d")),
    "periods": FRAME.to_period(),
    "time zone": FRAME.tz_localize("UTC").tz_convert("+10:00"),
    "levels": FRAME.set_axis(
        pd.MultiIndex.from_arrays([DAYS.year, DAYS.month, DAYS.day], names=["year", "month", "day"])
    ),
    "nullable": FRAME.convert_dtypes().assign(note="text", month=DAYS.month),
    "dataset": dataset(name="when").expand_dims(level=[850]),
    "array": dataset().to_dataarray(),
}


@pytest.mark.parametrize("data", OBJECTS.values(), ids=OBJECTS)
def test_every_object_gives_the_same_record(data):
    record = as_record(data)
    assert (record.columns, record.clock) == (("a", "b"), Clock())
    assert record.clock.label(record.first) == "2004-01-01"
    assert_array_equal(record.values, VALUES)


def test_a_series_without_name_or_dates():
    for data in (pd.Series(VALUES[:, 0]), xr.DataArray(VALUES[:, 0])):
        record = as_record(data, ReadOptions(columns=["x"]))
        assert (record.columns, record.clock, record.span) == (("x",), Clock("number"), range(400))


def test_a_files_options_suit_a_frame_and_are_not_applied_twice():
    options = ReadOptions(time="when", date_format="%Y%m%d", rename={"a": "-a"}, columns=["a"])
    assert_array_equal(as_record(as_record(FRAME, options), options).values, -VALUES[:, :1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (VALUES, "path or a pandas or xarray object"),
        (FRAME[:0], "empty"),
        (FRAME.replace(VALUES[3, 0], np.inf), "row 4: a is infinite"),
        (FRAME.set_axis(DAYS.where(DAYS[2] != DAYS)), "row 3: .* is not a date"),
        (dataset().expand_dims(lat=[0, 1]), "a has a lat dimension beside time"),
        (dataset(xr.date_range("2004", periods=400, calendar="julian")), "calendar 'julian'"),
    ],
)
def test_unusable_objects_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_record(data)


@pytest.mark.parametrize(
    ("name", "unit"), [("year", "year"), ("Months", "month"), ("day", "day"), ("step", None)]
)
def test_numbered_steps_keep_the_unit_in_their_name(read, name, unit):
    frame = FRAME.set_axis(pd.RangeIndex(1, 401, name=name))
    for record in (as_record(frame), as_record(frame.to_xarray()), read(frame.to_csv())):
        assert (record.clock, record.number_unit) == (Clock("number"), unit)
    assert as_record(FRAME.rename_axis(name)).number_unit is None


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("frequency", ["D", "MS"])
def test_netcdf_calendars(tmp_path, calendar, frequency):
    times = xr.date_range("2004-01-01 12:00", periods=400, freq=frequency, calendar=calendar)
    data = dataset(times).copy(deep=True)
    data["a"][5] = np.nan
    data.to_netcdf(tmp_path / "x.nc", encoding={"a": {"_FillValue": -5.0}})
    record = as_record(tmp_path / "x.nc")
    assert record.clock == (Clock(calendar=calendar) if frequency == "D" else Clock("month"))
    assert record.clock.labels(record.steps) == list(times.strftime("%Y-%m-%d"))
    assert_array_equal(record.values, data.to_dataarray().T)


def test_netcdf_in_months_since(tmp_path):
    months = ("T", np.arange(400) + 0.5, {"units": "months since 1960-01-01", "calendar": "360"})
    dataset(months, "T").to_netcdf(tmp_path / "x.nc")
    record = as_record(tmp_path / "x.nc")
    assert (record.clock, record.span) == (Clock("month"), range(-120, 280))


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("steps", [2, 3, 400])
def test_classic_netcdf(tmp_path, steps, unlimited):
    data = dataset().isel(time=slice(steps)).assign_attrs(history="made up " * 700)
    data.to_netcdf(tmp_path / "x.nc", format="NETCDF3_CLASSIC", unlimited_dims=unlimited)
    assert_array_equal(as_record(tmp_path / "x.nc").values, VALUES[:steps])


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9, 0.999])
def test_netcdf_cut_short(tmp_path, kind, kept):
    path = tmp_path / "x.nc"
    dataset()[["time", "a", "b"]].to_netcdf(path, format=kind)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"x\.nc"):
        as_record(path)


@pytest.mark.parametrize("kind", ["CLASSIC", "64BIT_OFFSET", "64BIT_DATA"])
@pytest.mark.parametrize("dtype", ["i2", "f8"])
@pytest.mark.parametrize("length", [None, 399])
def test_each_classic_format_is_read_whole_and_refused_when_cut(tmp_path, kind, dtype, length):
    path, values = tmp_path / "x.nc", (100 * VALUES[:399, 0]).round()
    with netCDF4.Dataset(path, "w", format=f"NETCDF3_{kind}") as file:
        file.createDimension("time", length)
        file.createVariable("x", dtype, "time")[:] = values
    assert_array_equal(as_record(path, ReadOptions(missing=[])).values[:, 0], values)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        as_record(path)


def test_a_small_netcdf_with_a_vast_dimension_is_refused_unread(tmp_path):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("time", 10**9)
        file.createVariable("time", "f8", "time", chunksizes=[1000])
    with pytest.raises(InputError, match="time is longer than"):
        as_record(tmp_path / "x.nc")
