"""Inputs, from the record's own file and from further ones. All the numbers are synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calibrate.errors import InputError
from calibrate.io.records import as_record, holds_future, read_record
from calibrate.record import Input, ReadOptions

KNOWN, LINEAR = {"ahead": "known"}, {"ahead": "known", "between": "linear"}
DAYS = pd.date_range("2020-01-01", "2020-12-31", name="date")
MONTHS = pd.date_range("2020-01-01", periods=12, freq="MS", name="date")
NOISE = np.random.default_rng(0).normal(size=(2, 2000))
SMOOTH = np.convolve(NOISE[1], np.ones(9) / 9, "same")
nan = np.nan


@pytest.fixture
def supplied(tmp_path):
    """A record of noise at `times`, with the input u from a file beside it."""

    def supplied(times, source_times, values=None, treatment=None, steps=None, **source):
        values = NOISE[1, : len(source_times)] if values is None else values
        main = pd.DataFrame({"time": times, "x": NOISE[0, : len(times)]})
        main.to_csv(tmp_path / "main.csv", index=False)
        pd.DataFrame({"time": source_times, "u": values}).to_csv(tmp_path / "u.csv", index=False)
        sources = [{"path": "u.csv", "columns": ["u"], **source}]
        options = ReadOptions(inputs={"u": treatment or {}}, sources=sources, steps=steps)
        return read_record(tmp_path / "main.csv", options)

    return supplied


def first_known(record):
    """The label of the first step that sees each of the input's values."""
    seen = pd.Series(record.inputs[0].at(record.clock.time(record.steps)))
    return record.clock.labels(record.steps[seen.dropna().drop_duplicates().index])


@pytest.mark.parametrize(
    ("treatment", "values", "expected"),
    [
        ({}, [1, 3], [nan, 1, 1, 3, 3, 3]),
        (KNOWN, [1, 3], [nan, 1, 1, 3, 3, nan]),
        (LINEAR, [1, 3], [nan, 1, 2, 3, 3, nan]),
        (KNOWN, [4, 4], [nan, 4, 4, 4, 4, 4]),
    ],
)
def test_an_input_between_and_beyond_its_values(treatment, values, expected):
    each = Input("u", np.array([0.1, 0.1 + 0.2]), np.array(values, float), **treatment, end=0.4)
    found = each.at([[0.09, 0.1, 0.2], [0.3, 0.4, 0.41]])
    assert found == pytest.approx(np.reshape(expected, (2, 3)), nan_ok=True)


def test_rows_with_only_inputs_are_kept(read):
    text = "t,dose,x,w\n-1,,,\n0,5,,70\n1,,1.5,70\n2,-999,2.5,70\n3,0,,70\n4,,,\n"
    record = read(text, inputs={"w": {}, "dose": KNOWN})
    assert (record.columns, record.span) == (("x",), range(4))
    assert record.values[:, 0] == pytest.approx([nan, 1.5, 2.5, nan], nan_ok=True)
    weight, dose = record.within(range(1, 2)).without(range(9)).inputs
    assert (weight.name, dose.name) == ("w", "dose")
    assert dose.at([0, 2.5, 3, 4, 4.5]) == pytest.approx([5, 5, 0, 0, nan], nan_ok=True)


def test_a_record_s_column_can_become_an_input(read):
    options = ReadOptions(inputs=["u"], rename={"u": "-v"})
    record = as_record(as_record(read("t,x,v\n1,1,5\n2,2,6\n"), options), options)
    assert (record.columns, record.inputs[0].at([1, 2]).tolist()) == (("x",), [-5, -6])


@pytest.mark.parametrize(
    ("times", "source_times", "options", "expected"),
    [
        (DAYS, DAYS, {}, ["2020-01-01", "2020-01-02"]),
        (DAYS, DAYS, {"delay": 3}, ["2020-01-04", "2020-01-05"]),
        (DAYS, MONTHS, {}, ["2020-01-31", "2020-02-29"]),
        (DAYS, MONTHS, {"delay": 1}, ["2020-02-29", "2020-03-31"]),
        (DAYS, MONTHS, {"treatment": KNOWN}, ["2020-01-01", "2020-02-01"]),
        (DAYS[::7], MONTHS, {}, ["2020-01-29", "2020-02-26"]),
        (MONTHS, MONTHS[::3], {}, ["2020-03-01", "2020-06-01"]),
        (MONTHS, DAYS[1:], {}, ["2020-02-01", "2020-03-01"]),
        (DAYS[DAYS.day_of_week < 5], MONTHS, {"steps": "rows"}, ["2020-01-31", "2020-03-02"]),
        (DAYS[[0, 9, 40, 47, 70]], MONTHS, {}, ["2020-02-10", "2020-03-11"]),
        (
            pd.date_range("2020-01-01", periods=60, freq="h"),
            DAYS,
            {},
            ["2020-01-01T23:00:00", "2020-01-02T23:00:00"],
        ),
        (np.arange(8) / 4 + 2000, [2000, 2001], {}, ["2000.75", "2001.75"]),
        (np.arange(8) / 10, np.arange(8) / 10, {}, ["0", "0.1"]),
    ],
)
def test_a_source_s_value_is_used_only_once_known(supplied, times, source_times, options, expected):
    assert first_known(supplied(times, source_times, **options))[:2] == expected


def test_daily_values_fall_within_their_month(supplied):
    record = supplied(MONTHS, DAYS, np.arange(366) + 1, LINEAR)
    middle_of_april = record.clock.time(record.first + 3.5)
    assert record.inputs[0].at(middle_of_april) == pytest.approx(31 + 29 + 31 + 16)


def test_a_smoothed_input_is_asked_about(supplied):
    steps = np.arange(2000)
    with pytest.raises(InputError, match=r"u in .*u.csv looks like a running mean of 9.*sources"):
        supplied(steps, steps, SMOOTH)
    assert holds_future(supplied(steps, steps, SMOOTH, lookahead=True), None, None)
    assert not holds_future(supplied(steps, steps, SMOOTH, delay=4), None, None)
    assert not holds_future(supplied(steps, steps, SMOOTH, KNOWN), None, None)

    frame = pd.DataFrame({"step": steps, "x": NOISE[0], "u": SMOOTH})
    record = as_record(frame, ReadOptions(inputs=["u"]))
    with pytest.raises(InputError, match="u in the DataFrame looks like a running mean of 9"):
        holds_future(record, None, None)
    assert not holds_future(record, None, 4)
    assert not holds_future(as_record(frame, ReadOptions(inputs={"u": KNOWN})), None, None)


@pytest.mark.parametrize(
    "dose", [np.ones(2000), NOISE[1, :250].repeat(8), 500.0 * (np.arange(2000) % 24 == 0)]
)
def test_a_dose_passes_unasked(supplied, dose):
    frame = pd.DataFrame({"step": range(2000), "x": NOISE[0], "u": dose})
    assert not holds_future(as_record(frame, ReadOptions(inputs=["u"])), None, None)
    assert not holds_future(supplied(range(2000), range(2000), dose), None, None)


def test_the_digest_covers_the_inputs_known_in_the_period(supplied):
    def digest(values):
        record = supplied(DAYS, MONTHS, np.array(values, float))
        return record.digest(record.clock.period("2020-01-01", "2020-03-15"))

    assert digest(range(12)) == digest([0, 1, *range(20, 30)]) != digest([0, 2, *range(2, 12)])


def test_a_source_that_does_not_fit_is_refused(supplied, read):
    with pytest.raises(
        InputError, match=r"u.csv has dates, but the times of .*main.csv are numbers"
    ):
        supplied(range(9), DAYS)
    with pytest.raises(InputError, match=r"v.csv, the source of u, does not exist.*--sources"):
        supplied(DAYS, DAYS, path="v.csv")
    with pytest.raises(InputError, match=r"no column 'u'.*\[\[data.sources\]\]"):
        read("t,x\n1,1\n2,2\n", inputs=["u"])


STORED = ReadOptions(
    inputs={"z": LINEAR, "a": {}}, sources=[{"path": "old.csv", "columns": ["a"], "delay": 2}]
)


def test_options_survive_json_and_take_new_paths():
    copy = ReadOptions.model_validate(json.loads(STORED.model_dump_json()))
    assert (copy, list(copy.inputs)) == (STORED, ["z", "a"])
    moved = STORED.updated(sources=[Path("new.csv")], inputs=["y", "a"])
    assert (moved.sources[0].path, moved.sources[0].delay) == ("new.csv", 2)
    assert moved.inputs["y"].between == "linear"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources": ["a.csv", "b.csv"]}, r"one path in sources for each .*\(old.csv\)"),
        ({"columns": ["A"]}, "sources supply all of the columns"),
        ({"inputs": ["a", "a"]}, "list each column once"),
        ({"inputs": {"a": {"between": "linear"}}}, 'Add ahead = "known"'),
        ({"inputs": {"a": {"ahaed": "known"}}}, "Did you mean 'ahead'"),
        ({"steps": "row"}, "Did you mean 'rows'"),
    ],
)
def test_wrong_options_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        STORED.updated(**changes)
