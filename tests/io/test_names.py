"""Names that a spreadsheet would run, or that would steer a terminal. All values are synthetic."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate.io.records import as_record
from calibrate.io.records.write import write_record
from calibrate.record import ReadOptions
from calibrate.record.names import clean_name

VALUES = np.random.default_rng(0).normal(size=6).round(2)
ESCAPE, SPELLED = "a\x1b[2J\x07", r"a\x1b[2J\x07"


@pytest.mark.parametrize("name", ["=1+1", "+x", "-1", "@home"])
def test_a_name_like_a_formula_reads_back(tmp_path, name):
    frame = pd.DataFrame({"who": [name] * 3 + ["b"] * 3, "step": [0, 1, 2] * 2, name: VALUES})
    record = as_record(frame, ReadOptions(series="who"))
    write_record(record, path := tmp_path / "x.csv", {})
    assert f",'{name}" in path.read_text()
    copy = as_record(path, ReadOptions(series="series", columns=[name]))
    assert (copy.columns, list(copy.series)) == ((name,), [name, "b"])


def test_control_characters_are_spelled_out_wherever_names_enter(tmp_path):
    frame = pd.DataFrame({"who": ESCAPE, "step": range(6), ESCAPE: VALUES})
    frame.to_csv(tmp_path / "x.csv", index=False)
    for given in frame, tmp_path / "x.csv", frame.set_index("step").to_xarray():
        for options in {}, {"columns": [ESCAPE]}, {"columns": [SPELLED]}:
            record = as_record(given, ReadOptions(series="who", **options))
            assert (record.columns, list(record.series)) == ((SPELLED,), [SPELLED])
    assert as_record(xr.DataArray(VALUES), ReadOptions(columns=[ESCAPE])).columns == (SPELLED,)
    made = pd.DataFrame({"start": [1, 2, 3], "lead": 1, ESCAPE: 0.5})
    assert calibrate.verify({ESCAPE: made}, frame).cases[0].name == SPELLED


def test_no_control_character_reaches_the_terminal(command):
    Path("x.csv").write_text(f"who,t,{ESCAPE}\n{ESCAPE},1,0.5\n{ESCAPE},2,0.7\n")
    code, out, notes = command("check", "x.csv", "--series", "who")
    assert (code, SPELLED in out, "\x1b" in out + notes) == (0, True, False)


def test_any_clean_name_may_stand_in_xml():
    every = "".join(chr(code) for code in range(0x10000) if chr(code) not in "<&>")
    assert ElementTree.fromstring(f"<text>{clean_name(every)}</text>").text == clean_name(every)


def test_forecast_reads_what_simulate_wrote(command):
    noise = np.random.default_rng(0).normal(size=60).round(2)
    frame = pd.DataFrame({"step": range(60), "=1+1": np.where(np.arange(60) == 5, -7, noise)})
    data = {"columns": ["=1+1"], "missing": {"=1+1": [-7]}, "dt": 1}
    strategy = {"model": "vasicek", "score": "likelihood"}
    study = {"data": data, "search": {"trials": 12}, "strategies": {"a": strategy}}
    calibrate.export(calibrate.tune(study, frame, out="run", report=False), "a", "a.json")
    assert command("simulate", "a.json", "--steps", 200, "-o", "made.csv")[0] == 0
    forecast = "forecast", "a.json", "--data", "made.csv"
    code, out, _ = command(*forecast, "--leads", 2)
    assert (code, "=1+1" in out) == (0, True)
    many = "--from", 100, "--leads", 100, "--members", 1000, "--keep-members", "-o", "f.csv"
    assert "lines of CSV, over the limit" in command(*forecast, *many)[2]
