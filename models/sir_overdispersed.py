"""The epidemic of `sir`, with counts that vary more than Poisson ones. Rates are per day.

The variance of a count is its mean plus the mean squared over `size`. Fix `population` in the
study if it is known.
"""

from calibrate import Model, NegativeBinomial, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    susceptible, ill = x
    infections = p.beta * susceptible * ill / p.population
    return -infections, infections - p.gamma * ill


model = Model(
    hidden=("susceptible", "ill"),
    measured={"reports": lambda x, p, now: NegativeBinomial(x[1], p.size)},
    initial=lambda p, now: (p.population - 1, 1),
    positive=("susceptible", "ill"),
    parameters={
        "beta": Parameter(0.05, 5, log=True),
        "gamma": Parameter(0.02, 2, log=True),
        "size": Parameter(0.5, 1000, log=True),
        "population": Parameter(100, 1e7, log=True),
    },
    drift=drift,
    time_unit="day",
)
