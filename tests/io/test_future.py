"""What a user must state about a smoothed record. All series are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from calibrate.errors import InputError
from calibrate.io.records import holds_future
from calibrate.record import Record, Smoothing, smoothings

RAW = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(3, 2000)))
THIRD = {
    "raw": RAW[2],
    "mean": pd.Series(RAW[2]).rolling(9, center=True).mean(),
    "median": pd.Series(RAW[2]).rolling(7, center=True).median(),
    "band": signal.filtfilt(*signal.butter(4, [1 / 48, 1 / 10], "bandpass"), RAW[2]),
}


def record(kind, columns=("a", "b", "c"), **fields):
    return Record(np.column_stack([*RAW[:2], THIRD[kind]]), columns, **fields)


def test_each_column_is_judged_alone():
    assert smoothings(record("raw")) == []
    assert smoothings(record("mean")) == [Smoothing("c", 9)]
    assert smoothings(record("band")) == [Smoothing("c", None)]


@pytest.mark.parametrize("kind", THIRD)
def test_lookahead_may_always_be_stated(kind):
    assert holds_future(record(kind, headerless=True), True, None) is True


@pytest.mark.parametrize(
    ("kind", "headerless", "stated", "delay"),
    [
        ("raw", False, None, None),
        ("raw", True, False, None),
        ("raw", True, None, 0),
        ("mean", False, None, 4),
        ("mean", False, False, None),
        ("mean", True, None, 4),
        ("mean", True, False, 0),
        ("median", False, None, 3),
        ("band", False, False, None),
    ],
)
def test_answers_that_settle_it(kind, headerless, stated, delay):
    assert holds_future(record(kind, headerless=headerless), stated, delay) is False


@pytest.mark.parametrize(
    ("kind", "headerless", "stated", "delay", "question"),
    [
        ("raw", True, None, None, "no header"),
        ("mean", False, None, None, "^c in .* mean of 9 days.* delay = 4 .*lookahead = false.$"),
        ("mean", False, None, 3, "delay = 4"),
        ("mean", True, None, 0, "delay = 4"),
        ("mean", True, False, None, "delay = 4 .*lookahead = false and delay = 0"),
        ("band", False, None, None, "^c in .* looks filtered"),
        ("median", False, None, None, "running median of 7 days.* delay = 3 "),
        ("band", False, None, 100, "looks filtered"),
    ],
)
def test_answers_that_do_not(kind, headerless, stated, delay, question):
    with pytest.raises(InputError, match=question):
        holds_future(record(kind, headerless=headerless), stated, delay)


def test_a_filtered_column_beside_an_observed_mjo_index_is_never_real_time():
    columns = ("RMM1", "RMM2", "OMI")
    with pytest.raises(InputError, match=r"^OMI in .* State lookahead = true, or leave"):
        holds_future(record("band", columns), False, None)
    assert not holds_future(record("band", columns, synthetic=True), False, None)


def test_the_delay_that_is_asked_for_serves_every_column():
    means = [pd.Series(RAW[0]).rolling(width).mean() for width in (3, 10, 5)]
    several = Record(np.column_stack(means), ("a", "b", "c"))
    with pytest.raises(InputError, match=r"^b in .* delay = 5 "):
        holds_future(several, None, None)
    assert not holds_future(several, None, 5)
