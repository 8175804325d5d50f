"""Synthetic series, filtered and not."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from calibrate.record import Record, smoothings
from calibrate.record.smoothing import median_width

WHITE, OTHER = np.random.default_rng(0).normal(size=(2, 4000))
RED = signal.lfilter([1], [1, -0.9], WHITE)


def lanczos(shortest, longest):
    lags = np.arange(-100, 101)
    high, low = (2 / period * np.sinc(2 * lags / period) for period in (shortest, longest))
    return np.convolve(RED, (high - low) * np.sinc(lags / 100), "valid")


def widths(series):
    return [each.width for each in smoothings(Record(np.array(series, float)[:, None], ("x",)))]


def oscillator(damping):
    return signal.lfilter([1], [1, -np.exp(-damping + 0.13j)], WHITE + 1j * OTHER).real


FILTERED = {
    "Lanczos": lanczos(20, 100),
    "fast band": lanczos(2.5, 8),
    "Butterworth": signal.filtfilt(*signal.butter(2, [2 / 100, 2 / 20], "bandpass"), WHITE),
}
RAW = {
    "white": WHITE,
    "red": RED,
    "random walk": WHITE.cumsum(),
    "oscillator": oscillator(0.02),
    "barely damped": oscillator(0.0003),
    "annual cycle": RED + 30 * np.sin(np.arange(4000) * np.pi / 6),
}


@pytest.mark.parametrize("name", [*FILTERED, *RAW])
@pytest.mark.parametrize("form", ["whole", "short", "gaps", "rounded"])
def test_filtered_series_are_told_from_noise(name, form):
    series = (FILTERED | RAW)[name].copy()
    if form == "short":
        series = series[1000:1200]
    if form == "gaps":
        series[::300] = np.nan
    if form == "rounded":
        series = (series / series.std()).round(2)
    assert widths(series) == [None] * (name in FILTERED)


@pytest.mark.parametrize("width", [*range(3, 12), 13, 31])
@pytest.mark.parametrize("form", ["whole", "short", "gaps", "rounded"])
def test_a_running_mean_gives_its_width(width, form):
    for name in ("white", "red", "random walk", "oscillator"):
        means = pd.Series(RAW[name]).rolling(width, center=True).mean()
        if form == "short":
            means = means[:600]
        if form == "gaps":
            means[OTHER > 2] = means[1000:1300] = np.nan
        if form == "rounded":
            means = means.round(2)
        assert widths(means) == [width], name


@pytest.mark.parametrize("width", [3, 5, 7, 9])
@pytest.mark.parametrize("name", ["white", "red"])
def test_a_running_median_gives_its_width(width, name):
    medians = pd.Series(RAW[name]).rolling(width, center=True).median()
    assert widths(medians) == widths(medians.round(3).mask(OTHER > 2)) == [width]


def test_other_repeats_are_not_a_running_median():
    for series in (
        pd.Series(RED).mask(OTHER > 0).ffill(),
        RED.clip(min=0),
        RED.round(),
        (np.arange(4000) / 5 + WHITE / 2).round(),
        np.resize(RED[:100].repeat(2), 4000),
    ):
        assert median_width(np.array(series)) is None


def test_a_running_mean_does_not_hide_a_filter():
    assert widths(pd.Series(FILTERED["Lanczos"]).rolling(5).mean()) == [None]


@pytest.mark.parametrize("steps", [50, 300, 1500])
def test_unsmoothed_series_are_seldom_questioned(steps):
    chance, questioned = np.random.default_rng(steps), 0
    for _ in range(8):
        noise = chance.normal(size=steps)
        red = signal.lfilter([1], [1, -chance.uniform(-0.5, 0.99)], noise)
        turn = np.exp(-chance.uniform(0.01, 0.3) + 1j * chance.uniform(0.05, 2))
        for series in (
            red,
            np.where(np.arange(steps) % 7 < 5, red, np.nan),
            np.where(np.arange(steps) % 3 < 1, red, np.nan),
            red + 3 * np.resize(chance.normal(size=chance.choice([4, 7, 12])), steps),
            signal.lfilter([1], [1, -turn], noise).real,
            chance.standard_t(3, steps).cumsum(),
            chance.poisson(chance.uniform(0.2, 20), steps),
        ):
            questioned += bool(widths(series))
    assert questioned <= 1


def test_one_wave_of_an_epidemic_is_told_from_its_weekly_mean():
    wave = 400 / np.cosh((np.arange(365) - 60) / 15) ** 2
    counts = np.random.default_rng(0).negative_binomial(10, 10 / (10 + wave), (40, 365))
    assert sum(bool(widths(each)) for each in counts) <= 1
    assert sum(widths(pd.Series(each).rolling(7).mean()) == [7] for each in counts) >= 30


@pytest.mark.parametrize("series", [WHITE[:0], WHITE[:5], np.ones(500), np.full(500, np.nan)])
def test_what_cannot_be_judged_is_not_called_filtered(series):
    assert not widths(series)
