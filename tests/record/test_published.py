"""The public indices as published, against plain readings of the same files."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from calibrate.record import ReadOptions, looks_filtered, read_record

ROMI = {"names": ["year", "month", "day", "hour", "PC1", "PC2", "amplitude"]}
OMI = {"names": ["year", "month", "day", "PC1", "PC2", "phase", "amplitude"]}
PCS = {"columns": ["PC1", "PC2"]}
MONTHS = range(1, 13)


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
    assert looks_filtered(record) == name.startswith("mjo/omi")


def test_oras5(data):
    path = data / "enso/XRO_indices_oras5.nc"
    record = read_record(path, ReadOptions(columns=["Nino34", "WWV"]))
    assert record.clock.describe(record.span) == "1979-01-01 to 2024-12-01"
    assert_array_equal(record.values, xr.load_dataset(path)[["Nino34", "WWV"]].to_dataarray().T)
    assert not looks_filtered(record)
