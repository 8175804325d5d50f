"""An interest rate that is pulled to a level which follows inflation."""

from calibrate import Model, Parameter

model = Model(
    observed=("rate",),
    inputs=("infl",),
    parameters={
        "k": Parameter(0.01, 10, log=True),
        "a": Parameter(-5, 20),
        "b": Parameter(-2, 3),
        "sigma": Parameter(0.01, 10, log=True),
    },
    drift=lambda x, p, now: p.k * (p.a + p.b * now.infl - x),
    diffusion=lambda x, p, now: p.sigma,
    time_unit="year",
)
