"""A price whose variance wanders about a level (Taylor 1982). Rates are per step.

y is 100 times the logarithm of the price, so its changes are returns in percent. The hidden h is
the logarithm of their variance. For trading days, set steps = "rows" in the study.
"""

import math

from calibrate import Model, Parameter

model = Model(
    observed=("y",),
    hidden=("h",),
    parameters={
        "mu": Parameter(-4, 4),
        "k": Parameter(0.001, 0.3, log=True),
        "eta": Parameter(0.01, 1, log=True),
    },
    drift=lambda x, p, now: (0, p.k * (p.mu - x[1])),
    diffusion=lambda x, p, now: (math.exp(x[1] / 2), p.eta),
    time_unit="step",
)
