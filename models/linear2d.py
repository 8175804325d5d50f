"""A damped oscillator driven by white noise."""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    u1, u2 = x
    return -p.d_u * u1 - p.a * u2, -p.d_u * u2 + p.a * u1


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    return p.sigma_u, p.sigma_u


model = Model(
    observed=("u1", "u2"),
    hidden=(),
    parameters={
        "d_u": Parameter(0.01, 3, log=True),
        "a": Parameter(2.5, 6),
        "sigma_u": Parameter(0.05, 3, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
    standardize=True,
)
