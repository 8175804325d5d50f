"""A synthetic damped rotation, and forecasts that are draws from its true law."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter


class World:
    """Each column has unit variance. Forecasts start every third day after 3,000 of training."""

    factor = 0.85 * np.exp(0.15j)

    def __init__(self, days=9000, seed=0):
        self.random = np.random.default_rng(seed)
        self.path = lfilter([1], [1, -self.factor], self.noise(days))
        dates = pd.date_range("1980-01-01", periods=days, name="date")
        self.record = pd.DataFrame({"RMM1": self.path.real, "RMM2": self.path.imag}, dates)
        self.starts, self.leads = np.arange(3000, days - 7, 3), np.arange(1, 8)
        self.mean = self.path[self.starts, None] * self.factor**self.leads
        self.deviation = np.sqrt(1 - abs(self.factor) ** (2 * self.leads)) + 0 * self.mean.real

    def noise(self, *shape):
        return self.random.normal(size=(*shape, 2)) @ [1, 1j] * np.sqrt(1 - abs(self.factor) ** 2)

    def ensemble(self, size, *, antithetic=False, widen=1.0):
        kicks = self.noise(*self.mean.shape, size // (1 + antithetic))
        kicks = np.concatenate([kicks, -kicks], axis=-1) if antithetic else kicks
        members = self.mean[..., None] + widen * lfilter([1], [1, -self.factor], kicks, axis=1)
        fields = {"RMM1": members.real, "RMM2": members.imag}
        return self.dataset(fields).assign_attrs(antithetic=str(antithetic))

    def gaussian(self):
        fields = {"RMM1": self.mean.real, "RMM2": self.mean.imag}
        fields |= dict.fromkeys(["spread_RMM1", "spread_RMM2"], self.deviation)
        return self.dataset(fields | {"covariance_RMM1_RMM2": 0 * self.deviation})

    def dataset(self, fields):
        return xr.Dataset(
            {name: (("init", "lead", "member")[: e.ndim], e) for name, e in fields.items()},
            {
                "init": self.record.index[self.starts].rename("init"),
                "lead": ("lead", self.leads, {"units": "days"}),
            },
        )


@pytest.fixture(scope="session")
def world():
    return World()


@pytest.fixture(scope="session")
def worlds():
    return World
