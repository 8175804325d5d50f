"""A damped oscillator with an additive red-noise forcing on each component."""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    u1, u2, v, omega = x
    return (
        -p.d_u * u1 - p.a * u2 + v,
        -p.d_u * u2 + p.a * u1 + omega,
        -p.d_v * v,
        -p.d_omega * omega,
    )


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    return p.sigma_u, p.sigma_u, p.sigma_v, p.sigma_omega


model = Model(
    observed=("u1", "u2"),
    hidden=("v", "omega"),
    parameters={
        "d_u": Parameter(0.01, 3, log=True),
        "a": Parameter(2.5, 6),
        "sigma_u": Parameter(0.05, 3, log=True),
        "d_v": Parameter(0.05, 10, log=True),
        "sigma_v": Parameter(0.05, 10, log=True),
        "d_omega": Parameter(0.05, 10, log=True),
        "sigma_omega": Parameter(0.05, 10, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
    standardize=True,
)
