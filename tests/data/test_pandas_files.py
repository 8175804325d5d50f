"""Workbooks and Parquet files. All values are synthetic."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from calibrate.data import ReadOptions, as_record
from calibrate.errors import InputError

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
