"""Measles in London (He, Ionides and King 2010). Rates are per year, and time is in days."""

import numpy as np

from calibrate import Model, Parameter, RoundedNormal

PUBLISHED = {"sigma": 28.9, "gamma": 30.4, "rho": 0.488, "R0": 56.8, "amplitude": 0.554}
PUBLISHED |= {"alpha": 0.976, "iota": 2.9, "cohort": 0.557, "psi": 0.116, "s": 0.0878}
PUBLISHED |= {"S0": 0.0297, "E0": 5.17e-5, "I0": 5.14e-5}
MU, DT, TERMS = 0.02, 1 / 365.25, [(7, 100), (115, 199), (252, 300), (308, 356)]
HIGHEST = {name: 2 * value for name, value in PUBLISHED.items()} | {"amplitude": 1, "cohort": 1}


def transition(x, p, now, random):
    day = (now.time - 2) % 365.25  # The record begins two days before 1950.
    school = sum((first <= day) & (day <= last) for first, last in TERMS)
    season = 1 + p.amplitude * (0.2411 / 0.7589 if school else -1)
    beta = p.R0 * season * -np.expm1(-(p.gamma + MU) * DT) / DT
    force = beta * (x[2] + p.iota) ** p.alpha / now.pop * random.gamma(DT / p.s**2, p.s**2) / DT
    born = random.poisson(now.births * ((1 - p.cohort) * DT + p.cohort * (250.5 <= day < 251.5)))
    rates = np.array([force, p.sigma, p.gamma])
    leaving = random.binomial(x[:3], -np.expm1(-(rates + MU) * DT))
    moving = random.binomial(leaving, rates / (rates + MU))
    return *(x[:3] - leaving + [born, *moving[:2]]), x[3] + moving[2]


def cases(x, p, now):
    mean = p.rho * x[3]
    return RoundedNormal(mean, np.sqrt(mean * (1 - p.rho + p.psi**2 * mean)))


model = Model(
    hidden=("S", "E", "I", "C"), accumulated=("C",), measured={"cases": cases},
    initial=lambda p, now: (*np.round(now.pop * np.array([p.S0, p.E0, p.I0])), 0),
    parameters={name: Parameter(PUBLISHED[name] / 2, high) for name, high in HIGHEST.items()},
    transition=transition, substeps=7, inputs=("pop", "births"), time_unit="day",
)  # fmt: skip
