"""Chen and Majda's (2015) oscillator, with random damping v and random phase speed omega.

The nonlinear terms conserve u1^2 + u2^2 + v^2.
"""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    u1, u2, v, omega = x
    growth, speed = p.gamma * v - p.d_u, p.a + omega
    return (
        growth * u1 - speed * u2,
        growth * u2 + speed * u1,
        -p.d_v * v - p.gamma * (u1**2 + u2**2),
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
        "gamma": Parameter(0.02, 2, log=True),
        "d_v": Parameter(0.05, 10, log=True),
        "sigma_v": Parameter(0.05, 5, log=True),
        "d_omega": Parameter(0.05, 10, log=True),
        "sigma_omega": Parameter(0.05, 5, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
    standardize=True,
)
