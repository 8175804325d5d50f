"""An epidemic in whole people, which can die out (Reed and Frost; Abbey 1952). Rates are per day.

In each quarter of a row, every susceptible person may be infected, and every ill one may recover.
The data counts the new cases since the row before, of which a share is `reported`. Fix
`population` in the study if it is known.
"""

import numpy as np

from calibrate import Model, NegativeBinomial, Now, Parameter, Parameters, Random, State


def transition(x: State, p: Parameters, now: Now, random: Random) -> tuple[float, ...]:
    susceptible, ill, cases = x
    infected = random.binomial(susceptible, -np.expm1(-p.beta * ill / p.population * now.dt))
    recovered = random.binomial(ill, -np.expm1(-p.gamma * now.dt))
    return susceptible - infected, ill + infected - recovered, cases + infected


model = Model(
    hidden=("susceptible", "ill", "cases"),
    measured={"reports": lambda x, p, now: NegativeBinomial(p.reported * x[2], p.size)},
    initial=lambda p, now: (round(p.population) - round(p.first), round(p.first), 0),
    accumulated=("cases",),
    parameters={
        "beta": Parameter(0.05, 5, log=True),
        "gamma": Parameter(0.02, 2, log=True),
        "reported": Parameter(0.01, 1, log=True),
        "size": Parameter(0.5, 1000, log=True),
        "first": Parameter(1, 100, log=True),
        "population": Parameter(100, 1e7, log=True),
    },
    derived={"R0": lambda p: p.beta / p.gamma},
    transition=transition,
    substeps=4,
    time_unit="day",
)
