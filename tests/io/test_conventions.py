"""What a NetCDF file says through its attributes. All values are synthetic."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from calibrate.errors import InputError
from calibrate.io.records import as_record
from calibrate.io.records.labelled import masked
from calibrate.io.records.netcdf import open_checked
from calibrate.record import ReadOptions

VALUES = np.random.default_rng(0).normal(size=24).round(2)
DAYS = {"units": "days since 2001-01-01"}
MONTH_EDGES = np.cumsum([0, *[31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] * 2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.nc"


@pytest.mark.filterwarnings("ignore:.*valid_range not used")
@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    ("dtype", "attributes", "bad"),
    [
        ("f4", {}, None),
        ("i2", {"scale_factor": 0.01, "add_offset": 1.0}, None),
        ("f4", {"valid_range": np.float32([-4, 4])}, 5),
        ("f8", {"valid_min": -4.0}, -5),
        ("i2", {"scale_factor": 0.01, "valid_max": np.int16(400)}, 5),
        ("i2", {"scale_factor": 0.01, "add_offset": 1.0, "valid_range": np.int16([-500, 300])}, 5),
        ("i2", {"scale_factor": 0.01, "valid_range": np.float32([-4.5, 4.5])}, None),
    ],
)
def test_unwritten_and_invalid_values_are_missing(path, kind, dtype, attributes, bad):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("time", 24)
        variable = file.createVariable("x", dtype, "time")
        variable.setncatts(attributes)
        variable[:5], variable[6:] = VALUES[:5], VALUES[6:]
        if bad:
            variable[5] = bad
    expected = np.where(np.arange(24) == 5, np.nan, VALUES)
    assert_allclose(as_record(path).values[:, 0], expected, atol=1e-6)
    with xr.open_dataset(path) as data:
        for given in (data, data["x"]):
            assert_allclose(as_record(given).values[:, 0], expected, atol=1e-6)
        moved = (data["x"][6:] + 1000.0).assign_attrs(data["x"].attrs)
        assert_allclose(as_record(moved).values[:, 0], expected[6:] + 1000, atol=1e-3)
        assert_allclose(masked(data["x"].variable[[7, 5, 2]])[0], expected[[7, 5, 2]], atol=1e-6)


def test_values_stay_on_disk_until_they_are_asked_for(path):
    with netCDF4.Dataset(path, "w") as file:
        for name in "ab":
            file.createDimension(name, 10**6)
        file.createVariable("x", "f8", ("a", "b"), chunksizes=(1, 10))[3, 4] = 1.5
    with open_checked(path) as data:
        assert_array_equal(masked(data["x"][3, 4:6])[0], [1.5, np.nan])


def bounded(stamps, begins, ends, calendar="standard"):
    time = ("time", stamps, DAYS | {"bounds": "edges", "calendar": calendar})
    edges = (("time", "side"), np.column_stack([begins, ends]))
    return xr.Dataset({"x": ("time", VALUES), "edges": edges}, {"time": time})


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
@pytest.mark.parametrize("place", [0, 0.5, 1])
@pytest.mark.parametrize("edges", [MONTH_EDGES, np.arange(25)], ids=["months", "days"])
def test_a_mean_is_dated_by_its_bounds(path, edges, place, calendar):
    bounded(edges[:-1] + place * np.diff(edges), edges[:-1], edges[1:], calendar).to_netcdf(path)
    for record in (as_record(path), as_record(xr.load_dataset(path))):
        assert (record.columns, record.clock.label(record.first)) == (("x",), "2001-01-01")
        assert_array_equal(record.values[:, 0], VALUES)


def test_a_mean_over_several_steps_stays_at_its_end(path):
    ends = np.arange(24) + 5
    bounded(ends, ends - 5, ends).to_netcdf(path)
    record = as_record(path)
    assert record.clock.label(record.first) == "2001-01-06"


def test_a_variable_with_levels_is_never_passed_over_in_silence(path):
    wind = (("time", "level"), np.column_stack([VALUES, -VALUES]))
    xr.Dataset({"wind": wind, "x": ("time", VALUES)}, {"level": [30, 50]}).to_netcdf(path)
    for options in ({}, {"columns": ["wind"]}, {"rename": {"u": "wind"}}):
        with pytest.raises(InputError, match=r"wind has a level dimension .* Choose one level"):
            as_record(path, ReadOptions(**options))
    assert_array_equal(as_record(path, ReadOptions(columns=["x"])).values[:, 0], VALUES)


@pytest.mark.parametrize(
    ("units", "span"),
    [
        ("years since 1900-01-01", "1900-01-01 to 1923-01-01"),
        ("years since 1900", "1900-01-01 to 1923-01-01"),
        ("months since 1960-01", "1960-01-01 to 1961-12-01"),
        ("Month since 1960-01", "1960-01-01 to 1961-12-01"),
        ("weeks since 2001-01-01", "2001-01-01 to 2001-06-11"),
    ],
)
def test_times_in_years_and_months(path, units, span):
    xr.Dataset({"x": ("t", VALUES)}, {"t": ("t", np.arange(24), {"units": units})}).to_netcdf(path)
    record = as_record(path)
    assert record.clock.describe(record.span) == span


def test_unknown_time_units_are_not_called_damage(path):
    xr.Dataset({"x": ("t", VALUES)}, {"t": ("t", range(24), {"units": "ages since 1"})}).to_netcdf(
        path
    )
    with pytest.raises(InputError, match="'ages since 1', cannot be read as dates"):
        as_record(path)


@pytest.mark.parametrize("blank", [np.nan, np.iinfo(np.int64).min])
def test_rows_without_a_time_must_be_empty(path, blank):
    unstamped = np.arange(24) == 3
    time = {"time": ("time", np.where(unstamped, blank, np.arange(24)), DAYS)}
    values = np.where(unstamped, np.nan, VALUES)
    xr.Dataset({"x": ("time", values)}, time).to_netcdf(path)
    assert_array_equal(as_record(path).values[:, 0], values)
    xr.Dataset({"x": ("time", VALUES)}, time).to_netcdf(path)
    with pytest.raises(InputError, match="row 4: time is missing"):
        as_record(path)


@pytest.mark.parametrize(
    ("labels", "label"),
    [(np.float32([30, 0.1]), 0.1), ([30, 50], "50"), (["west", "east"], "east"), (None, 1)],
)
def test_select_chooses_one_level(path, labels, label):
    wind = (("level", "time"), [VALUES, -VALUES])
    data = xr.Dataset({"wind": wind}, {} if labels is None else {"level": labels})
    data.to_netcdf(path)
    for given in path, data["wind"], data.isel(level=1):
        record = as_record(given, ReadOptions(select={"level": label}))
        assert_array_equal(record.to_frame()["wind"], -VALUES)


def test_another_level_than_the_selected_one_is_refused():
    data = xr.Dataset({"wind": (("level", "time"), [VALUES, -VALUES])}, {"level": [30, 50]})
    for given in data, data.sel(level=30):
        with pytest.raises(InputError, match=r"no level 70\. In select, choose from: 30"):
            as_record(given, ReadOptions(select={"level": 70}))


def test_a_stations_dates_need_not_be_a_dimension(path):
    xr.Dataset({"x": ("obs", VALUES), "when": ("obs", np.arange(24), DAYS)}).to_netcdf(path)
    for given in path, xr.load_dataset(path):
        record = as_record(given)
        assert record.clock.describe(record.span) == "2001-01-01 to 2001-01-24"
    assert not as_record(path, ReadOptions(time="obs", columns=["x"])).clock.dated


def test_a_valid_file_is_never_called_cut_short(path):
    data = xr.Dataset({"x": ("time", VALUES)})
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.setncattr("variables", "x")
        file.createDimension("time", 24)
        file.createVariable("x", "f8", "time")[:] = VALUES
    assert_array_equal(as_record(path).values[:, 0], VALUES)
    with netCDF4.Dataset(path, "a") as file:
        file["x"].scale_factor = "one"
    with pytest.raises(InputError, match="an attribute that calibrate cannot interpret"):
        as_record(path)
    data.to_netcdf(path, group="buoy")
    with pytest.raises(InputError, match="in groups: buoy"):
        as_record(path)


@pytest.mark.parametrize(
    ("units", "length", "first"),
    [
        ("hours since 1992-10-8 12", 1, "1992-10-08T12:00:00"),
        ("hours since 1992-10-8T6", 1, "1992-10-08T06:00:00"),
        ("hours since 1992-10-8 15:15:42 -6:00", 1, "1992-10-08T21:15:42"),
        ("hours since 1992-10-08T00:00:00+0530", 1, "1992-10-07T18:30:00"),
        ("minutes since 1992-10-08 00:00:0.0 UTC", 60, "1992-10-08T00:00:00"),
        ("seconds since 1992-10-08 00:00:00.0 0:00", 3600, "1992-10-08T00:00:00"),
        ("nanoseconds since 1992-10-08", 3600 * 10**9, "1992-10-08T00:00:00"),
    ],
)
def test_the_origins_hour_and_zone_count(path, units, length, first):
    time = "t", np.arange(24) * length, {"units": units}
    xr.Dataset({"x": ("t", VALUES)}, {"t": time}).to_netcdf(path)
    record = as_record(path)
    assert (record.clock.noun, record.clock.label(record.first)) == ("hour", first)


@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ({"valid_min": 0.0, "valid_max": 400.0}, f"{(VALUES < 0).sum()} values .* valid_min of 0,"),
        (
            {"valid_range": [200.0, 330.0]},
            "24 values of x lie outside its valid_range of 200 to 330",
        ),
    ],
)
def test_a_range_left_from_other_units_is_asked_about(path, attributes, named):
    xr.Dataset({"x": ("time", VALUES, attributes), "y": ("time", -VALUES)}).to_netcdf(path)
    for given in path, xr.load_dataset(path):
        with pytest.raises(InputError, match=f"{named}.*valid_range = false"):
            as_record(given)
        assert_array_equal(as_record(given, ReadOptions(valid_range=False)).values[:, 0], VALUES)
        assert as_record(given, ReadOptions(columns=["y"])).notes == ()


def test_a_range_may_be_confirmed(path):
    xr.Dataset({"x": ("time", VALUES, {"valid_min": 0.0})}).to_netcdf(path)
    record = as_record(path, ReadOptions(valid_range=True))
    assert_array_equal(record.at(range(24))[:, 0], np.where(VALUES < 0, np.nan, VALUES))
    assert "outside its valid_min of 0, and are read as missing" in record.notes[0]
