"""Merton's jumps (1976) in 100 times the logarithm of a price."""

from calibrate import Model, Parameter


def transition(x, p, now, random):
    jumps = random.poisson(p.rate)
    return x + random.normal(p.mu, p.sigma) + random.normal(jumps * p.m, jumps**0.5 * p.s)


parameters = {name: Parameter(-2, 2) for name in ("mu", "m")}
parameters |= {name: Parameter(0.01, 5, log=True) for name in ("sigma", "rate", "s")}
model = Model(observed=("price",), parameters=parameters, transition=transition)
