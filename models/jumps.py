"""A random walk with jumps (Merton 1976), for 100 times the logarithm of a price.

Each step has a Gaussian move, and a Poisson number of Gaussian jumps. All sizes are per step.
"""

import numpy as np

from calibrate import Model, Now, Parameter, Parameters, Random, State


def transition(x: State, p: Parameters, now: Now, random: Random) -> State:
    jumps = random.poisson(p.rate)
    move = random.normal(p.mu, p.sigma)
    return x + move + random.normal(jumps * p.jump_mean, np.sqrt(jumps) * p.jump_sd)


model = Model(
    observed=("log_price",),
    parameters={
        "mu": Parameter(-2, 2),
        "sigma": Parameter(0.01, 20, log=True),
        "rate": Parameter(0.001, 5, log=True),
        "jump_mean": Parameter(-20, 20),
        "jump_sd": Parameter(0.05, 50, log=True),
    },
    transition=transition,
    time_unit="step",
)
