"""Cholera in Dhaka (King, Ionides, Pascual and Bouma 2008). Rates are per year."""

from math import exp, log

from calibrate import Model, Normal, Parameter

SEASONS = range(1, 7)
SHARES = 0.621, 0.378, 0.000843, 0.000972, 1.16e-7
PUBLISHED = {
    "gamma": 20.8,
    "eps": 19.1,
    "m": 0.06,
    "delta": 0.02,
    "sigma": 3.13,
    "tau": 0.23,
    "b": -0.00498,
    **dict(zip((f"b{k}" for k in SEASONS), (0.747, 6.38, -3.44, 4.23, 3.33, 4.55), strict=True)),
    **dict(
        zip(
            (f"omega{k}" for k in SEASONS),
            (0.184, 0.0786, 0.0584, 0.00917, 0.000208, 0.0124),
            strict=True,
        )
    ),
}


def drift(x, p, now):
    susceptible, ill, r1, r2, r3, _ = x
    basis = [getattr(now, f"seas_{k}") for k in SEASONS]
    beta = exp(p.b * now.trend + sum(getattr(p, f"b{k}") * basis[k - 1] for k in SEASONS))
    omega = exp(sum(log(getattr(p, f"omega{k}")) * basis[k - 1] for k in SEASONS))
    infections, waning = (omega + beta * ill / now.pop) * susceptible, 3 * p.eps
    return (
        now.dpopdt + p.delta * (now.pop - susceptible) + waning * r3 - infections,
        infections - (p.gamma + p.delta + p.m) * ill,
        p.gamma * ill - (waning + p.delta) * r1,
        waning * r1 - (waning + p.delta) * r2,
        waning * r2 - (waning + p.delta) * r3,
        p.m * ill,
    )


def diffusion(x, p, now):
    infections = p.sigma * x[1] / now.pop * x[0]
    return [-infections], [infections], [0], [0], [0], [0]


def wide_range(value):
    """From 0.4 to 1.9 times the value, so that the middle is not the answer."""
    return Parameter(*sorted((0.4 * value, 1.9 * value)))


model = Model(
    hidden=("susceptible", "ill", "r1", "r2", "r3", "dead"),
    measured={"deaths": lambda x, p, now: Normal(x[5], p.tau * x[5])},
    inputs=("trend", "dpopdt", "pop", *(f"seas_{k}" for k in SEASONS)),
    initial=lambda p, now: (*(now.pop * share / sum(SHARES) for share in SHARES), 0),
    positive=("susceptible", "ill", "r1", "r2", "r3"),
    accumulated=("dead",),
    parameters={name: wide_range(value) for name, value in PUBLISHED.items()},
    drift=drift,
    diffusion=diffusion,
    time_unit="year",
)
