"""The public indices as published, against plain readings of the same files."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from calibrate.io.records import as_record, read_record
from calibrate.record import ReadOptions, Record, smoothings

ROMI = {"names": ["year", "month", "day", "hour", "PC1", "PC2", "amplitude"]}
OMI = {"names": ["year", "month", "day", "PC1", "PC2", "phase", "amplitude"]}
PCS = {"columns": ["PC1", "PC2"]}
MONTHS = range(1, 13)
WIDTHS = {"romi": [9, 9], "omi": [None, None], "oni": [3]}


def widths(record):
    return [each.width for each in smoothings(record)]


@pytest.mark.parametrize(
    ("name", "options", "first", "plain"),
    [
        ("mjo/rmm.74toRealtime.2022.txt", {}, "1974-06-01", {"skiprows": 2, "usecols": (3, 4)}),
        ("mjo/rmm.74toRealtime.2024.txt", {}, "1974-06-01", {"skiprows": 1, "usecols": (3, 4)}),
        ("mjo/romi.cpcolr.1x.txt", ROMI | PCS, "1991-01-01", {"usecols": (4, 5)}),
        ("mjo/omi.era5.1x.webpage.4023.txt", OMI | PCS, "1940-01-02", {"usecols": (3, 4)}),
        ("enso/mei_v1_table.txt", {}, "1950-01-01", {"skiprows": 1, "usecols": MONTHS}),
        ("enso/meiv2.data", {}, "1979-01-01", {"skiprows": 1, "max_rows": 48, "usecols": MONTHS}),
        ("enso/oni.psl.csv", {}, "1950-01-01", {"skiprows": 1, "usecols": 1, "delimiter": ","}),
    ],
)
def test_text_files(data, name, options, first, plain):
    record = read_record(data / name, ReadOptions(**options))
    expected = np.loadtxt(data / name, **plain).reshape(-1, len(record.columns))
    expected[np.abs(expected) > 900] = np.nan
    start = record.clock.step(first)
    assert_array_equal(record.at(range(start, start + len(expected))), expected)
    assert widths(record) == WIDTHS.get((data / name).name.partition(".")[0], [])


def test_oras5(data):
    path = data / "enso/XRO_indices_oras5.nc"
    record = read_record(path, ReadOptions(columns=["Nino34", "WWV"]))
    assert record.clock.describe(record.span) == "1979-01-01 to 2024-12-01"
    assert_array_equal(record.values, xr.load_dataset(path)[["Nino34", "WWV"]].to_dataarray().T)
    assert not smoothings(record)


@pytest.mark.parametrize("width", [*range(3, 12), 13, 31])
def test_running_means_of_raw_indices(data, width):
    rmm = read_record(data / "mjo/rmm.74toRealtime.2022.txt").to_frame()["RMM1"]
    nino = xr.load_dataset(data / "enso/XRO_indices_oras5.nc")["Nino34"].to_series()
    for series in (rmm, nino):
        means = series.rolling(width).mean().round(3).to_frame().to_numpy()
        assert widths(Record(means, ("x",))) == [width]


@pytest.mark.parametrize("copy", [2022, 2024])
def test_no_three_years_of_rmm_look_smoothed(data, copy):
    record = read_record(data / f"mjo/rmm.74toRealtime.{copy}.txt")
    for first in record.span[::1096]:
        assert not smoothings(record.within(range(first, first + 1096)))


def test_the_classic_data_sets_raise_no_question(data):
    names = ["mjo/tahiti_darwin", *(f"classic/{n}" for n in ("nile", "tbill", "sunspots", "flu"))]
    records = [read_record(data / f"{name}.csv") for name in names]
    close = pd.read_csv(data / "classic/sp500.csv")["close"]
    deaths = pd.read_csv(data / "classic/dhaka_deaths.csv")["deaths"]
    records += map(as_record, (close, np.log(close), np.log(close).diff(), deaths))
    assert not any(map(smoothings, records))
