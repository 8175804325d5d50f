"""A damped rotation driven by white noise, whose best forecast is known exactly."""

import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

from calibrate.forecast import Forecasts
from calibrate.record import Clock, Record


class Rotation:
    """Each column has unit variance, and the best forecast a correlation of decay ** lead."""

    def __init__(self, steps=1500, seed=0, decay=0.9, columns=("RMM1", "RMM2"), clock=None):
        self.factor = decay * np.exp(0.15j)
        self.random = np.random.default_rng(seed)
        noise = self.random.normal(size=(steps + 200, 2)) @ [1, 1j] * np.sqrt(1 - decay**2)
        path = lfilter([1], [1, -self.factor], noise)[200:]
        self.record = Record(np.stack([path.real, path.imag], 1), columns, 0, clock or Clock())

    def forecasts(self, starts, leads, name="exact", *, turn=0.0, widen=1.0, members=0, **labels):
        """The best forecast, unless it turns too fast or is too wide."""
        starts, leads = np.array(starts), np.array(leads)
        initial = self.record.at(starts) @ [1, 1j]
        path = initial[:, None] * (self.factor * np.exp(1j * turn)) ** leads
        mean = np.stack([path.real, path.imag], axis=-1)
        variance = widen**2 * (1 - abs(self.factor) ** (2 * leads))[:, None, None]
        if members:
            noise = self.random.normal(size=(len(starts), len(leads), members, 2))
            labels["members"] = mean[:, :, None] + np.sqrt(variance) * noise
        else:
            labels["covariance"] = np.tile(variance * np.eye(2), (len(starts), 1, 1, 1))
        record = self.record
        return Forecasts(name, record.columns, record.clock, starts, leads, mean, **labels)


@pytest.fixture
def rotation():
    return Rotation


@pytest.fixture(autouse=True)
def _no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield
