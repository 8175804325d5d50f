"""A seasonal oscillator driven by coloured noise, designed for real-time MJO forecasts.

The index is smooth from day to day, so its last changes tell of a forcing that will last a day or
two more. Damping and frequency have an annual cycle. The model is linear, so its forecasts have
no sampling error.
"""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    u1, u2, f1, f2 = x
    damping = p.d_u * (1 + p.d_cos * now.cos + p.d_sin * now.sin)
    speed = p.a + p.a_cos * now.cos + p.a_sin * now.sin
    return (
        -damping * u1 - speed * u2 + f1,
        -damping * u2 + speed * u1 + f2,
        -p.d_f * f1 - p.a_f * f2,
        -p.d_f * f2 + p.a_f * f1,
    )


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    # Scaled by d_f, so that the forcing's memory and its long-run effect are tuned apart.
    return p.sigma_u, p.sigma_u, p.sigma_f1 * p.d_f, p.sigma_f2 * p.d_f


model = Model(
    observed=("u1", "u2"),
    hidden=("f1", "f2"),
    parameters={
        "d_u": Parameter(0.5, 5, log=True),
        "d_cos": Parameter(-0.6, 0.6),
        "d_sin": Parameter(-0.6, 0.6),
        "a": Parameter(2.5, 6),
        "a_cos": Parameter(-1.5, 1.5),
        "a_sin": Parameter(-1.5, 1.5),
        "sigma_u": Parameter(0.05, 1.5),
        "d_f": Parameter(5, 40, log=True),
        "a_f": Parameter(-8, 8),
        "sigma_f1": Parameter(1, 4, log=True),
        "sigma_f2": Parameter(1, 4, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
    standardize=True,
)
