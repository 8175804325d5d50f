"""An epidemic that begins with one case (Kermack and McKendrick 1927). Rates are per day.

The ill are counted with Poisson noise. Fix `population` in the study if it is known.
"""

from calibrate import Model, Now, Parameter, Parameters, Poisson, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    susceptible, ill = x
    infections = p.beta * susceptible * ill / p.population
    return -infections, infections - p.gamma * ill


model = Model(
    hidden=("susceptible", "ill"),
    measured={"reports": lambda x, p, now: Poisson(x[1])},
    initial=lambda p, now: (p.population - 1, 1),
    positive=("susceptible", "ill"),
    parameters={
        "beta": Parameter(0.05, 5, log=True),
        "gamma": Parameter(0.02, 2, log=True),
        "population": Parameter(100, 1e7, log=True),
    },
    drift=drift,
    time_unit="day",
)
