"""Names that a spreadsheet would run, or that would steer a terminal. All values are synthetic."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate.data import ReadOptions, as_record
from calibrate.data.names import clean_name
from calibrate.data.write import write_record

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
