"""A calm and a wild regime (Hamilton 1989) in 100 times the logarithm of a price."""

from calibrate import Model, Parameter


def transition(x, p, now, random):
    wild = random.uniform() < (1 - p.leave[1] if x[1] else p.leave[0])
    mean, variance = (p.mean[1], p.wild) if wild else (p.mean[0], p.calm)
    return x[0] + random.normal(mean, variance**0.5), wild


parameters = {"mean": Parameter(-1, 1, shape=2), "calm": Parameter(0.1, 1), "wild": Parameter(1, 9)}
parameters["leave"] = Parameter(0.001, 0.5, log=True, shape=2)
model = Model(observed=("price",), hidden=("wild",), parameters=parameters, transition=transition)
