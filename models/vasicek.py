"""An interest rate in percent that is pulled back to a level (Vasicek 1977). Rates are per year."""

from calibrate import Model, Parameter

model = Model(
    observed=("rate",),
    parameters={
        "k": Parameter(0.01, 10, log=True),
        "theta": Parameter(-5, 20),
        "sigma": Parameter(0.01, 10, log=True),
    },
    drift=lambda x, p, now: p.k * (p.theta - x),
    diffusion=lambda x, p, now: p.sigma,
    time_unit="year",
)
