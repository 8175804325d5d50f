"""Reading options from the command line to an export, and `check` on data. All is synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate.cli.options import _DATA_FLAGS
from calibrate.record import ReadOptions

GAUGE = """when,flow,Depth
-,m3/s,m
2001-01-01,41,1.5
2001-01-08,Ice,1.25
2001-01-22,-999,1.75
2001-01-29,40,1.5
2001-02-05,,2
2001-02-12,44.5,2.5
"""


def test_every_option_has_a_flag():
    assert _DATA_FLAGS.keys() == ReadOptions.model_fields.keys()


def test_check_shows_how_a_file_is_read(command):
    Path("gauge").write_text(GAUGE)
    code, out, notes = command("check", "gauge", "--header", 1, "--missing", "Ice,-999")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert code == 0
    assert lines[:5] == [
        "columns flow, Depth",
        "step 7 days",
        "span 2001-01-01 to 2001-02-12, 7 steps",
        "gaps flow lacks 4 of 7 values, at most 3 in a row, from 2001-01-08",
        "gaps Depth lacks 1 of 7 values, at most 1 in a row, from 2001-01-15",
    ]
    assert {"2001-01-08 missing 1.25", "2001-02-12 44.5 2.5"} <= set(lines)
    assert "read as missing (-999)" in notes


def test_check_takes_objects_and_warns_of_smoothing(command):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)))
    values = np.column_stack([noise[0], noise[1].rolling(5).mean()])
    data = xr.Dataset({"wind": (("time", "level"), values)}, {"level": [30, 50]})
    data.to_netcdf("x.nc")
    found = {each.test: each for each in calibrate.check(data, select={"level": 50})}
    assert (found["span"].detail, found["note"].outcome) == ("4 to 1999, 1,996 steps", "warning")
    assert "running mean of 5" in command("check", "x.nc", "--select", "level=50")[2]
    assert command("check", "x.nc", "--select", "level=30")[::2] == (0, "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("no.csv", "no.csv does not exist"),
        ("demo --header 2", "in its [data] table"),
        ("x.csv --data y.csv", "name the study first"),
        ("x.nc --select 30", "NAME=LABEL"),
    ],
)
def test_mistakes_in_a_check(command, words, message):
    code, _, errors = command("check", *words.split())
    assert code == 2
    assert message in errors


@pytest.mark.parametrize(
    ("line", "cure"),
    [(r'path = "C:\Users\a.csv"', "with / in place"), ("path = \u201ca.csv\u201d", "Type quotes")],
)
def test_a_study_typed_on_windows_gets_its_cure(command, line, cure):
    Path("study.toml").write_bytes(f"\ufeff[data]\r\n{line}\r\n".encode())
    assert cure in command("check", "study.toml")[2]


def test_an_export_remembers_the_options_and_takes_one_series_without_its_column(tmp_path):
    noise = np.random.default_rng(0).normal(size=60).round(2)
    rows = pd.DataFrame({"who": np.repeat(["a", "b"], 30), "step": [*range(30)] * 2, "x": noise})
    rows["x"] = rows["x"].astype(object).mask(rows["step"] == 5, "Ice")

    def saved(name, rows):
        with pd.ExcelWriter(tmp_path / name) as book:
            rows.assign(x=noise[: len(rows)] + 9).to_excel(book, sheet_name="raw", index=False)
            rows.to_excel(book, sheet_name="final", index=False, startrow=1)
        return tmp_path / name

    options = {"series": "who", "sheet": "final", "header": 2, "missing": ["Ice"]}
    strategy = {"model": "vasicek", "score": "likelihood"}
    study = {"data": options | {"dt": 1}, "search": {"trials": 12}, "strategies": {"a": strategy}}
    both, one = saved("both.xlsx", rows), saved("one.xlsx", rows[30:].drop(columns="who"))
    results = calibrate.tune(study, both, out=tmp_path / "run", report=False)
    calibrate.export(results, "a", export := tmp_path / "a.json")

    alone = calibrate.predict(export, one, leads=2)
    xr.testing.assert_equal(alone, calibrate.predict(export, both, leads=2, replicate="b"))
    assert "no column 'who', so it is read as one series" in alone.attrs["notes"]
    for mistake, message in [({"series": "who"}, "no column"), ({"replicate": "b"}, "Leave out")]:
        with pytest.raises(calibrate.InputError, match=message):
            calibrate.predict(export, one, **mistake)


def test_flags_for_one_columns_codes_and_a_valid_range(command):
    Path("x.csv").write_text("t,a,b\n1,0,0\n2,1.5,2.5\n3,-1,0.5\n4,2.5,1\n5,2,0\n")
    out = command("check", "x.csv", "--missing", "a=0,a=-1")[1]
    assert "a lacks 2 of 5" in out and "b lacks" not in out
    assert "name the column of every code" in command("check", "x.csv", "--missing", "a=0,9")[2]
    xr.Dataset({"x": ("time", np.arange(9.0), {"valid_max": 2.0})}).to_netcdf("x.nc")
    assert command("check", "x.nc")[0] == 2
    assert "0 to 8, 9 steps" in command("check", "x.nc", "--no-valid-range")[1]


def test_read_record_gives_a_table_that_reads_back_alike(tmp_path):
    text = (
        "who,when,dose,x\na,2021-10-31 01:00,5,Ice\na,2021-10-31 03:00,,2\nb,2021-10-31 03:00,4,1\n"
    )
    (path := tmp_path / "x.csv").write_text(text)
    options = {"series": "who", "inputs": ["dose"], "timezone": "Europe/Madrid", "missing": ["Ice"]}
    table = calibrate.read_record(path, **options)
    assert table.index[1] == ("a", pd.Timestamp("2021-10-31 02:00Z"))
    np.testing.assert_array_equal(table[["x", "dose"]], [[np.nan, 5], [2, np.nan], [1, 4]])
    assert "converted to UTC" in table.attrs["notes"][0]
    pd.testing.assert_frame_equal(calibrate.read_record(table, **options), table)
