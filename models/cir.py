"""An interest rate in percent whose noise grows as its root (Cox, Ingersoll and Ross 1985).

It never goes below zero. Rates are per year.
"""

import numpy as np

from calibrate import Model, Parameter

model = Model(
    observed=("rate",),
    positive=("rate",),
    parameters={
        "k": Parameter(0.01, 5, log=True),
        "theta": Parameter(0.1, 20),
        "sigma": Parameter(0.01, 5, log=True),
    },
    drift=lambda x, p, now: p.k * (p.theta - x),
    diffusion=lambda x, p, now: p.sigma * np.sqrt(x),
    time_unit="year",
)
