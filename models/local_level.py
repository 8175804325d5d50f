"""A level that wanders at random and is measured with noise (Harvey 1989). Rates are per step."""

from calibrate import Model, Normal, Parameter

model = Model(
    hidden=("level",),
    measured={"y": lambda x, p, now: Normal(x[0], p.tau)},
    parameters={"sigma": Parameter(1e-4, 1e4, log=True), "tau": Parameter(1e-4, 1e4, log=True)},
    drift=lambda x, p, now: 0,
    diffusion=lambda x, p, now: p.sigma,
    time_unit="step",
)
