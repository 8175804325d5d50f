"""The Dataset that `read_forecasts` gives must verify as its file does. All is synthetic."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate import InputError
from calibrate.io.forecasts import forecast_sources
from calibrate.record import Clock, Record

VALUES = np.random.default_rng(0).normal(size=(500, 2))
CLOCKS = {
    "days": Clock(),
    "months": Clock("month"),
    "numbers": Clock("number", 0.5),
    "hours": Clock("second", 3600),
    "360 days": Clock(calendar="360_day"),
    "no leap days": Clock(calendar="noleap"),
    "rows": Clock(
        times=np.busday_offset("1970-01-01", np.arange(500)).astype(int), equal_rows=True
    ),
}
S2S = """ecmf prod rf 1970011400 19900114 03 001
0024 em 00  0.500  1.000  1.123 6
0024 cf 00  0.250  0.500  0.559 6
0024 pf 01  0.750  1.500  1.677 6
0024 pf 02  0.500  1.000  1.123 6
"""


def table(clock, members=3):
    """Three starts, with one member and one whole forecast absent."""
    start, lead, member = np.indices((3, 2, members)).reshape(3, -1)
    start, lead = start + 57, lead + 1
    rows = {"start": clock.labels(start), "lead": lead, "valid": clock.labels(start + lead)}
    values = dict(zip(["RMM1", "rmm2"], VALUES[: len(start)].T, strict=True))
    return pd.DataFrame(rows | {"member": member, "note": "made up"} | values)[members + 1 :]


def assert_read_alike(source, clock=CLOCKS["days"]):
    record, dataset = (
        Record(VALUES, ("RMM1", "RMM2"), clock=clock),
        calibrate.read_forecasts(source),
    )
    ((one,),), ((other,),) = (forecast_sources(each, record) for each in (source, dataset))
    assert one.arrays.keys() == other.arrays.keys()
    for key, values in one.arrays.items():
        np.testing.assert_array_equal(other.arrays[key], values)
    for key in "columns", "ensemble_size", "antithetic", "lookahead", "synthetic":
        assert getattr(one, key) == getattr(other, key)
    return dataset


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("members", [1, 3])
def test_a_table_on_any_clock(tmp_path, name, members):
    table(CLOCKS[name], members).to_csv(path := tmp_path / "f.csv", index=False)
    dataset = assert_read_alike(path, CLOCKS[name])
    assert list(dataset) == ["RMM1", "rmm2"]
    assert dataset.RMM1.dims == ("init", "lead", "member")[: 2 + (members > 1)]
    assert dataset.lead.units == name or name not in ("days", "months")


def test_tables_in_other_forms(tmp_path):
    plain = table(Clock(), 1).drop(columns=["member", "valid"])
    spread = plain.assign(spread_RMM1=1.0, spread_rmm2=2.0, covariance_RMM1_rmm2=0.5)
    dataset = assert_read_alike(spread.assign(ensemble_size=8, lookahead=True))
    assert dataset.attrs == {"lookahead": "true", "ensemble_size": 8}
    assert_read_alike(plain.assign(lead=pd.to_timedelta(plain["lead"], unit="D")))
    assert_read_alike(plain.assign(start=plain["start"].str.replace("-", "").astype(int)))
    plain.to_csv(path := tmp_path / "f.csv", index=False, sep=";", decimal=",")
    assert_read_alike(path)
    assert "M" in calibrate.read_forecasts(plain.assign(M=[1.5, 2, 3, 4]))


def test_the_dataset_is_refused_where_its_table_would_be():
    daily, record = table(Clock()), Record(VALUES, ("RMM1", "RMM2"))
    with pytest.raises(InputError, match="valid is"):
        forecast_sources(calibrate.read_forecasts(daily.assign(lead=daily["lead"] + 1)), record)
    hours = daily.assign(lead=24 * daily["lead"]).drop(columns="valid")
    with pytest.raises(InputError, match="could be in hours"):
        forecast_sources(calibrate.read_forecasts(hours), record)


def test_netcdf_files_of_one_column_each_form_one_dataset(tmp_path):
    axes = {
        "S": ("S", [13.0, 14, 20], {"units": "days since 1970-01-01"}),
        "L": ("L", [0.5, 1.5], {"units": "days"}),
    }
    values = VALUES[:12].reshape(3, 2, 2, 2).copy()
    values[1], values[0, 0, 0] = np.nan, -999
    paths = [tmp_path / "a_rmm1.nc", tmp_path / "a_rmm2.nc"]
    for k, path in enumerate(paths):
        xr.Dataset({f"RMM{k + 1}": (("S", "M", "L"), values[..., k])}, axes).to_netcdf(path)
    dataset = assert_read_alike(paths)
    assert dataset.init.dt.day.values.tolist() == [14, 21] and dataset.RMM2.isnull().sum() == 1
    assert dataset.RMM2[1, 0, 1] == values[2, 1, 0, 1]
    assert_read_alike(dataset.isel(init=0, member=1))
    paths[1].write_bytes(paths[0].read_bytes())
    with pytest.raises(InputError, match="Read each on its own"):
        calibrate.read_forecasts(paths)


@pytest.mark.parametrize("size", ["02", "03"])
def test_s2s_files_of_which_one_lacks_a_member(tmp_path, size):
    (tmp_path / "1.txt").write_text(S2S)
    fewer = S2S.replace("1400 19900114 03", f"2100 19900114 {size}").rsplit("0024", 1)[0]
    (tmp_path / "2.txt").write_text(fewer)
    expected = [[0.25, 0.75, 0.5], [0.25, 0.75, np.nan]]
    np.testing.assert_array_equal(assert_read_alike(tmp_path).RMM1[:, 0], expected)
    (tmp_path / "3.txt").write_text(S2S.replace("ecmf", "lfpw"))
    with pytest.raises(InputError, match="several forecasts"):
        calibrate.read_forecasts(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.csv", "date,x\n2001-01-01,1\n", "no column 'start'"),
        ("f.csv", "start,lead,x\n2001-01-01,1,1\n2001-01-01,2,1.5x\n", "line 3"),
        ("f.csv", "start,lead,x\n2001-01-01,,1\n2001-01-02,1,1\n", "line 2: the lead"),
        ("f.csv", "start,lead,x\n2001-01-01,1,1\n2001-01-01,1,2\n", "same start and lead"),
        ("f.nc", "text", "not NetCDF"),
        ("f.zip", "text", "Unpack"),
    ],
)
def test_a_flawed_file_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        calibrate.read_forecasts(tmp_path / name)
