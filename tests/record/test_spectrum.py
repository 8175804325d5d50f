"""Synthetic series, filtered and not."""

import numpy as np
import pytest
from scipy import signal

from calibrate.record import Record, looks_filtered

WHITE, OTHER = np.random.default_rng(0).normal(size=(2, 4000))
RED = signal.lfilter([1], [1, -0.9], WHITE)


def lanczos(shortest, longest):
    lags = np.arange(-100, 101)
    high, low = (2 / period * np.sinc(2 * lags / period) for period in (shortest, longest))
    return np.convolve(RED, (high - low) * np.sinc(lags / 100), "valid")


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
    assert looks_filtered(Record(series[:, None], ("x",))) == (name in FILTERED)


@pytest.mark.parametrize("series", [WHITE[:0], WHITE[:5], np.ones(500), np.full(500, np.nan)])
def test_what_cannot_be_judged_is_not_called_filtered(series):
    assert not looks_filtered(Record(series[:, None], ("x",)))
