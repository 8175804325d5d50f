"""Values that do not belong, and heavy tails that do. All series are synthetic."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from calibrate.errors import InputError
from calibrate.io.records import as_record
from calibrate.record import ReadOptions

CHANCE = np.random.default_rng(0)
NOISE = CHANCE.normal(size=3000)
COUNTS = CHANCE.poisson(4, 3000)
LARGE_COUNTS = CHANCE.poisson(40 * np.exp(NOISE / 2))
PRICES = 100 * np.exp(np.linspace(0, 3, 3000) + 0.002 * NOISE.cumsum())


def planted(values, changes):
    series = pd.Series(values, dtype=float, name="x", copy=True)
    series[list(changes)] = list(changes.values())
    return series


def answers(data, **options):
    """The two lists that the question offers."""
    with pytest.raises(InputError, match="Set missing to") as question:
        as_record(data, ReadOptions(**options))
    return [json.loads(each) for each in re.findall(r"\[.*?\]", str(question.value))]


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        (NOISE, {1500: 1234.5}),
        (NOISE, {2999: -888.0}),
        (NOISE, {0: -888.0}),
        (NOISE[:20], {19: 1234.5678}),
        (NOISE, {5: 777.7, 6: -888.0, 900: 1234.5}),
        (NOISE, dict.fromkeys(range(1000, 1900), -888.0)),
        (1e5 + NOISE / 100, {7: 0.0}),
        (COUNTS, {2999: -1.0}),
        (COUNTS, dict.fromkeys(range(40, 52), -1.0)),
        (NOISE, {250 * k: 1000.0 + 27 * k for k in range(11)}),
        (NOISE, {10 * k: 1000.0 + k for k in range(300)}),
        (PRICES, {2000 + 50 * k: 50.0 + k for k in range(15)}),
        *[(LARGE_COUNTS, {2999: code}) for code in (-88.8, -9.9, -1.5)],
        (LARGE_COUNTS, {50: -2.0, 2999: -1.0}),
        (LARGE_COUNTS, {5: -77.0, 100: -88.0, 2999: -88.0}),
        (LARGE_COUNTS + NOISE / 10, {2999: -88.8}),
        (LARGE_COUNTS + NOISE / 10, dict.fromkeys([100, 900, 2999], -8.8)),
        (COUNTS, {50: -2.0, 2999: -1.0}),
        (PRICES, {2999: 0.0}),
        (PRICES, {2000: 50.0, 2001: 50.0}),
    ],
)
def test_a_wild_value_is_named_and_either_answer_holds(values, changes):
    series = planted(values, changes)
    row, value = min(changes.items())
    with pytest.raises(InputError, match=rf"row {row + 1} \({row}\): {value:.8g} in x"):
        as_record(series)
    missing, real = answers(series)
    assert_array_equal(as_record(series, ReadOptions(real=real)).values[:, 0], series)
    kept = as_record(series, ReadOptions(missing=missing)).at(range(len(series)))
    assert_array_equal(kept[:, 0], planted(values, dict.fromkeys(changes, np.nan)))


@pytest.mark.parametrize("answer", ["missing", "real"])
@pytest.mark.parametrize("new", [-888, 1234.4])
def test_an_answer_does_not_cover_a_new_wild_value(answer, new):
    offered = answers(planted(NOISE, {5: 1234.5, 2999: new}), **{answer: [1234.5]})
    assert offered[answer == "real"] == sorted([new, 1234.5])
    assert offered[answer != "real"] == [new]


def test_the_answer_keeps_the_codes_that_were_found():
    assert answers(planted(NOISE, {5: -9999, 9: 555})) == [[-9999, 555], [555]]


def test_the_line_and_value_are_the_files_own(read):
    days = pd.date_range("2001-01-01", periods=100, name="date")
    text = planted(NOISE[:100], {99: 55.5}).set_axis(days)[::-1].to_csv()
    with pytest.raises(InputError, match=r"line 2 \(2001-04-10\): 55.5 in y"):
        read(text, rename={"y": "-x"})
    assert read(text, rename={"y": "-x"}, real=[55.5]).values[-1, 0] == -55.5


@pytest.mark.parametrize(
    "values",
    [
        *[NOISE - np.sort(NOISE)[below] + 1e-3 for below in (1, 2, 3)],
        (4 * (NOISE - NOISE.min())).round() - 3,
        NOISE.round().clip(-2, 2),
        NOISE + 50 * (np.arange(3000) % 7 == 0),
        NOISE + 1000 * (np.arange(3000) >= 2985),
    ],
)
def test_a_tail_below_zero_and_a_second_level_pass(values):
    assert_array_equal(as_record(pd.Series(values)).values[:, 0], values)


@pytest.mark.parametrize("steps", [100, 2000])
def test_heavy_tails_are_seldom_questioned(steps):
    chance, time, questioned = np.random.default_rng(steps), np.arange(steps), 0
    for _ in range(20):
        for values in (
            chance.standard_t(3, steps),
            chance.standard_t(3, steps).cumsum(),
            chance.lognormal(0, 1.5, steps),
            chance.pareto(2, steps).round(2) * (chance.random(steps) < 0.3),
            chance.poisson(1 + 500 * np.exp(-(((time - 50) / 4) ** 2))),
            chance.normal(size=steps) + 100 * (time > chance.uniform(0.2, 0.9) * steps),
            np.exp(10 * time / steps + chance.normal(0, 0.02, steps).cumsum()),
        ):
            try:
                as_record(pd.Series(values), ReadOptions(missing=[]))
            except InputError:
                questioned += 1
    assert questioned <= 1
