"""Workbooks and Parquet files. All values are synthetic."""

import datetime
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from calibrate.errors import InputError
from calibrate.io.records import as_record
from calibrate.record import ReadOptions

VALUES = np.random.default_rng(0).normal(size=(8, 2)).round(3)
FRAME = pd.DataFrame(VALUES, pd.date_range("2001-01-05", periods=8, name="date"), ["a", "b"])
NOTES = pd.DataFrame({"About": ["Made up", "Saved"], "": [None, pd.Timestamp("2020-01-01")]})


def read(path, **options):
    return as_record(path, ReadOptions(**options))


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, startrow=2, startcol=1)
            book.sheets[name]["A1"] = 'A "title"\nof two lines'
    return path


@pytest.mark.parametrize("options", [{}, {"header": 3}, {"decimal": ","}, {"date_format": "%d/%m"}])
def test_a_workbooks_table_is_found_among_titles_and_notes(tmp_path, options):
    record = read(workbook(tmp_path / "x.xlsx", notes=NOTES, data=FRAME), **options)
    assert (record.columns, record.clock.label(record.first)) == (("a", "b"), "2001-01-05")
    assert_array_equal(record.values, VALUES)


def test_sheet_chooses_among_tables(tmp_path):
    path = workbook(tmp_path / "x.xlsx", north=FRAME, south=-FRAME)
    assert_array_equal(read(path, sheet="south").values, -VALUES)
    with pytest.raises(InputError, match=r"several sheets: north, south\. Set sheet"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'south'"):
        read(path, sheet="South")


def test_a_flawed_cell_is_named_by_its_row_in_the_sheet(tmp_path):
    frame = FRAME.astype(object)
    frame.iloc[4, 1] = "Ice"
    path = workbook(tmp_path / "x.xlsx", data=frame)
    with pytest.raises(InputError, match=r"x\.xlsx, line 8: 'Ice' in column 4"):
        read(path)
    for data in path, frame.astype({"a": float}):
        assert_array_equal(read(data, missing=["Ice"]).values[3:5, 1], [VALUES[3, 1], np.nan])


def test_times_of_day_in_a_workbook(tmp_path):
    hours = pd.date_range("2001-01-05", periods=8, freq="8h", name="time")
    record = read(workbook(tmp_path / "x.xlsx", data=FRAME.set_axis(hours)))
    assert record.clock.describe(record.span) == "2001-01-05T00:00:00 to 2001-01-07T08:00:00"


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.reset_index(drop=True).assign(day=FRAME.index.date)]
)
def test_parquet(tmp_path, frame):
    pytest.importorskip("pyarrow")
    frame.to_parquet(path := tmp_path / "x.parquet")
    record = read(path)
    assert (record.source, record.clock.label(record.first)) == (str(path), "2001-01-05")
    assert_array_equal(record.values, VALUES)


def test_a_missing_library_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlrd", None)
    (tmp_path / "x.xls").write_bytes(b"made up")
    with pytest.raises(InputError, match="pip install --upgrade xlrd"):
        read(tmp_path / "x.xls")


def test_text_under_a_workbooks_name_is_refused(tmp_path):
    FRAME.to_csv(tmp_path / "x.xlsx")
    with pytest.raises(InputError, match=r"cannot be read as an Excel workbook.*ends in \.csv"):
        read(tmp_path / "x.xlsx")


def sheet(path, rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def test_decimals_in_parquet_are_numbers(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.assign(a=FRAME["a"].map(str).map(Decimal)).to_parquet(path := tmp_path / "x.parquet")
    assert_array_equal(read(path).values, VALUES)


@pytest.mark.parametrize("as_durations", [False, True])
def test_24_00_ends_its_day(tmp_path, as_durations):
    def cell(hour):
        if as_durations:
            return datetime.timedelta(hours=hour)
        return datetime.time(hour) if hour < 24 else datetime.datetime(1900, 1, 1)

    rows = [(datetime.date(2000, 1, 1 + k // 24), cell(k % 24 + 1), k + 0.5) for k in range(48)]
    path = sheet(tmp_path / "x.xlsx", [("date", "time", "x"), *rows])
    for given in path, pd.read_excel(path):
        record = read(given)
        assert record.clock.describe(record.span) == "2000-01-01T01:00:00 to 2000-01-03T00:00:00"
        assert_array_equal(record.values[:, 0], np.arange(48) + 0.5)


@pytest.mark.parametrize(("step", "drift"), [("1h", -0.001), ("1h", 0.005), ("1D", -0.001)])
def test_times_that_drift_as_they_are_filled_down(tmp_path, step, drift):
    times = pd.date_range("2000-01-01", periods=300, freq=step)
    drifted = times + pd.to_timedelta(drift * (np.arange(300) // 2), "s")
    rows = [("time", "x"), *zip(drifted, range(300), strict=True)]
    assert (read(sheet(tmp_path / "x.xlsx", rows)).to_frame().index == times).all()


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576", "XFD4"])
def test_a_stray_cell_costs_little(tmp_path, place):
    path = sheet(tmp_path / "x.xlsx", [("date", "a", "b"), *FRAME.itertuples()], **{place: "x"})
    tracemalloc.start()
    values = read(path).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(values, VALUES)
    assert peak < 100e6


@pytest.mark.parametrize(
    ("units", "options"),
    [
        (["($/t)", "($/oz)"], {}),
        (["m3/s", "%"], {}),
        (["m", "m"], {}),
        (["m", "K"], {"columns": "ab"}),
    ],
)
def test_a_row_of_units_is_no_header(tmp_path, units, options):
    path = sheet(tmp_path / "x.xlsx", [(None, "a", "b"), (None, *units), *FRAME.itertuples()])
    assert read(path, **{key: list(names) for key, names in options.items()}).columns == ("a", "b")


@pytest.mark.parametrize("first", ["1990-01", "1990-02", "1990-10"])
def test_october_keeps_its_place_as_a_number(tmp_path, first):
    months = pd.date_range(first, "1990-12", freq="MS")
    frame = pd.DataFrame({"Date": months.strftime("%Y.%m").astype(float), "x": months.month})
    frame.to_excel(tmp_path / "x.xlsx", index=False)
    frame.to_csv(tmp_path / "x.csv", index=False)
    for given in frame, tmp_path / "x.xlsx", tmp_path / "x.csv":
        assert (read(given, date_format="%Y.%m").to_frame().index == months).all()


def test_a_cell_with_an_error_is_missing(tmp_path):
    path = sheet(tmp_path / "x.xlsx", [("date", "a", "b"), *FRAME.itertuples()], B3="#DIV/0!")
    assert np.argwhere(np.isnan(read(path).values)).tolist() == [[1, 0]]
