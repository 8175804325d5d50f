"""Replicates, origins, partial rows and stored records. All the numbers are synthetic."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate.errors import InputError
from calibrate.io.records import as_record, holds_future, read_record
from calibrate.io.records.write import write_record
from calibrate.record import Clock, ReadOptions, Record, Scaling

TRIAL = """who,time,dose,x,y
ann,0,4,,
bob,0.5,3,1.5,
ann,0.4,,2.5,7
ann,1.5,,3.5,
bob,3.2,,0.5,
ann,6.1,,1,9
cy,2,5,2,8
"""
nan = np.nan


@pytest.fixture
def trial(read):
    return read(TRIAL, series="who", inputs=["dose"])


def labels(record):
    return [part.clock.labels(part.steps) for part in record.parts]


def test_each_series_has_its_own_times_and_inputs(trial):
    assert (list(trial.series), trial.columns) == (["ann", "bob", "cy"], ("x", "y"))
    assert labels(trial) == [["0", "0.4", "1.5", "6.1"], ["0.5", "3.2"], ["2"]]
    assert {(part.clock.length, part.clock.uneven) for part in trial.parts} == {(1.9, True)}
    assert [part.inputs[0].at(9) for part in trial.parts] == [4, 3, 5]
    assert trial.values[:, 0] == pytest.approx([nan, 2.5, 3.5, 1, 1.5, 0.5, 2], nan_ok=True)
    assert trial.to_frame().loc[("bob", 3.2), "x"] == 0.5


def test_evenness_is_judged_within_series(read):
    text = "1,2020-01-06,1\n1,2020-01-13,2\n2,2020-01-07,3\n2,2020-01-21,4\n3,2020-01-08,5\n"
    record = read(f"id,date,x\n{text}", series="id")
    assert [(part.clock.noun, len(part.values)) for part in record.parts] == [
        ("week", 2), ("week", 3), ("week", 1)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bob,3.2,,0.7,", "line 9: 3.2 has other values in line 6.*series bob"),
        (",7,,1,1", "line 9: who is missing"),
        ("cy,,,1,1", "line 9: time is missing"),
        ("Total,13.7,12,11,24", "line 9: Total seems to sum up"),
    ],
)
def test_a_row_that_fits_no_series_is_refused(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"{TRIAL}{row}\n", series="who")


def test_a_source_may_have_series_too(tmp_path):
    (tmp_path / "x.csv").write_text(TRIAL)
    (tmp_path / "w.csv").write_text("id,time,w\ncy,0,60\nann,0,70\nbob,0,80\n")
    source = {"path": "w.csv", "columns": ["w"], "series": "id"}
    options = ReadOptions(series="who", inputs=["w", "dose"], sources=[source])
    record = read_record(tmp_path / "x.csv", options)
    assert [[u.at(2) for u in part.inputs] for part in record.parts] == [[70, 4], [80, 3], [60, 5]]
    (tmp_path / "w.csv").write_text("id,time,w\ncy,0,60\nann,0,70\n")
    with pytest.raises(InputError, match="no rows for series bob"):
        read_record(tmp_path / "x.csv", options)


@pytest.mark.parametrize("rows", [6, 300])
def test_the_guards_judge_series_and_not_their_seams(rows):
    values = np.random.default_rng(1).normal(size=(12, rows)).round(4)
    values[5] += 1000
    frame = pd.DataFrame(values).rename_axis(index="id", columns="step").stack().to_frame("x")
    assert not holds_future(as_record(frame, ReadOptions(series="id")), None, None)
    frame.loc[(3, 2), "x"] = -88888
    with pytest.raises(InputError, match=rf"row {3 * rows + 3} \(2\): -88888 in x lies far"):
        as_record(frame, ReadOptions(series="id"))


def test_cutting_and_scaling_reach_the_series(trial):
    assert labels(trial.within(range(3, 5))) == [["6.1"], ["0.5"]]
    assert trial.without(range(5)).series["bob"].values[:, 0] == pytest.approx([nan, 0.5], nan_ok=1)
    scaled = Scaling((1, 0), (2, 1)).applied_to(trial).series["bob"]
    assert (scaled.values[:, 0].tolist(), scaled.inputs[0].at(1)) == ([0.25, -0.25], 3)


def test_columns_that_never_meet_are_scaled_apart(read):
    record = read("t,a,b\n1,1,\n2,,10\n3,3,\n4,,30\n")
    assert Scaling.fit(record, record.span) == Scaling((2, 20), (1, 10))


def test_the_digest_covers_times_series_and_inputs(read):
    changes = [("", ""), ("3.2", "3.3"), ("ann,0,4", "ann,0,5"), ("cy,2,", "bob,4,")]
    records = [read(TRIAL.replace(*each), series="who", inputs=["dose"]) for each in changes]
    assert len({record.digest(record.span) for record in records}) == len(changes)
    plain = Record(np.array([[1.0], [nan]]), ("x",))
    assert plain.digest(plain.span) == hashlib.sha256(np.array([1, np.inf]).tobytes()).hexdigest()


@pytest.mark.parametrize(
    ("origin", "times", "values", "listed"),
    [
        (-1, ["-1", "0", "1", "2", "3"], [nan, nan, 5, 6, 7], False),
        (2, ["2", "3"], [6, 7], False),
        (-0.5, ["-0.5", "1", "2", "3"], [nan, 5, 6, 7], True),
        ("1.5", ["1.5", "2", "3"], [nan, 6, 7], True),
    ],
)
def test_an_even_record_begins_at_its_origin(read, origin, times, values, listed):
    record = read("day,x\n1,5\n2,6\n3,7\n").from_origin(origin)
    assert (labels(record), record.clock.uneven) == ([times], listed)
    assert record.values[:, 0] == pytest.approx(values, nan_ok=True)


def test_every_series_begins_at_the_origin(trial, read):
    record = trial.from_origin(0.4)
    assert labels(record) == [["0.4", "1.5", "6.1"], ["0.4", "0.5", "3.2"], ["0.4", "2"]]
    assert record.values[:, 0] == pytest.approx([2.5, 3.5, 1, nan, 1.5, 0.5, nan, 2], nan_ok=True)
    staggered = read("id,t,x\na,0,1\na,2,2\nb,1,3\nb,3,4\n", series="id", time="t").from_origin(0)
    assert [part.clock.uneven for part in staggered.parts] == [True, True]
    assert staggered.values[:, 0] == pytest.approx([1, 2, nan, 3, 4], nan_ok=True)
    with pytest.raises(InputError, match="origin, 3, comes after the last row of series cy"):
        trial.from_origin(3)


def test_a_record_is_stored_without_its_folder(trial):
    copy = Record.from_stored(trial.values, json.loads(json.dumps(trial.to_stored())))
    assert copy.digest(copy.span) == trial.digest(trial.span)
    assert [part.clock for part in copy.parts] == [part.clock for part in trial.parts]
    assert {copy.source, copy.parts[1].source} == {"record.csv"}
    clock = {"unit": "month", "length": 1, "offset": 0, "calendar": "standard"}
    heading = {"columns": ["x"], "first": 3, "clock": clock, "source": "a", "synthetic": True}
    earlier = Record.from_stored(np.ones((2, 1)), heading)
    assert (earlier.span, earlier.clock) == (range(3, 5), Clock("month"))


@pytest.mark.parametrize("name", ["copy.csv", "copy.nc"])
def test_written_series_read_back(trial, tmp_path, name):
    write_record(trial, tmp_path / name, {})
    copy = read_record(tmp_path / name, ReadOptions(series="series"))
    assert copy.to_frame().equals(trial.to_frame().drop(("ann", 0)))


def test_rows_at_one_time_fill_each_others_gaps(read):
    text = "t,dose,x\n0,100,.\n0,.,0.1\n1,.,3.9\n2,.,0.9\n2,50,.\n"
    record = read(text, inputs=["dose"])
    assert record.values[:, 0].tolist() == [0.1, 3.9, 0.9]
    assert (record.inputs[0].times.tolist(), record.inputs[0].values.tolist()) == (
        [0, 2],
        [100, 50],
    )
    with pytest.raises(InputError, match="line 7: 0 has other values in line 3"):
        read(text + "0,.,0.2\n", inputs=["dose"])


@pytest.mark.parametrize("flag", ["MDV", "EVID"])
def test_a_dosing_row_holds_no_measurement(read, flag):
    text = f"ID,TIME,AMT,DV,{flag}\n1,0,100,0,1\n1,1,0,4.5,0\n1,2,0,0,0\n"
    record = read(text, series="ID", inputs=["AMT"])
    assert record.columns == ("DV",)
    assert record.values[:, 0] == pytest.approx([nan, 4.5, 0], nan_ok=True)
    assert record.parts[0].inputs[0].values.tolist() == [100, 0, 0]


REPEATED = pd.DataFrame(
    {
        "time": np.repeat([0, 1, 2, 3], 3),
        "y": [9.1, 8.7, 9, 5.5, 5.5, 5.2, 3.4, 3.3, 3, 2, 2.2, 1.9],
    }
)


def test_repeated_measurements_are_all_kept():
    table = as_record(REPEATED).to_frame()["y"].unstack("series")
    assert table.to_numpy().ravel().tolist() == REPEATED["y"].tolist()


def test_rows_that_a_column_tells_apart_are_no_repeats():
    for labels in ["a", "b", "c"] * 4, [0, 8, 16] * 4:
        with pytest.raises(InputError, match=r"rows differ in which\. Choose some with select"):
            as_record(REPEATED.assign(which=labels), ReadOptions(columns=["y"]))


def test_only_a_model_without_noise_can_take_repeats_unasked():
    def study(**noise):
        model = calibrate.Model(
            hidden=("x",),
            measured={"y": lambda x, p, now: calibrate.Normal(x[0], 0.2)},
            initial=lambda p, now: (9.0,),
            parameters={"k": calibrate.Parameter(0.1, 2)},
            drift=lambda x, p, now: -p.k * x,
            **noise,
        )
        return {"data": {}, "strategies": {"decay": {"model": model, "score": "likelihood"}}}

    assert "12 values to score" in [each.detail for each in calibrate.check(study(), REPEATED)]
    with pytest.raises(InputError, match=r"several rows at each time.*set series"):
        calibrate.check(study(diffusion=lambda x, p, now: 0.1), REPEATED)
