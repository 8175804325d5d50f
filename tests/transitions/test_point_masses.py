"""Observations that lie on point masses, against closed forms. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibrate
from calibrate import InputError, Model, Parameter

POINT = {"a": 0.4, "b": 1.5}


def rows(**columns):
    return pd.DataFrame(columns).rename_axis("step")


def declared(transition, observed=("x",), **keywords):
    ranges = {"a": Parameter(0.1, 0.9), "b": Parameter(0.5, 3)}
    return Model(observed=observed, parameters=ranges, transition=transition, **keywords)


def at_point(model, table, **keywords):
    fit = calibrate.fit(model, table, parameters=POINT, lookahead=False, **keywords)
    return fit.filter.name, fit.log_likelihood


RANDOM = np.random.default_rng(4)
ON = RANDOM.random(25) < 0.5
COUNTS, RAIN = ON * RANDOM.poisson(2.0, 25), ON * RANDOM.gamma(2, 1, 25)
STICKY, SIGNED = 100 + (ON * RANDOM.normal(0, 1.5, 25)).cumsum(), RANDOM.normal(0, 2, 25)
JUMPS = np.arange(1, 40)[:, None]


def inflated(_, y):
    return 0.6 * (y == 0) + 0.4 * stats.poisson.pmf(y, 1.5)


def sticky(x, p, now, random):
    return x + (random.uniform() < p.a) * random.normal(0, p.b)


def rain(x, p, now, random):
    return (random.uniform() < p.a) * random.gamma(p.b)


def clipped(x, p, now, random):
    return random.normal(p.a * x, p.b)


def only_jumps(x, p, now, random):
    return x + random.normal(0, p.b * np.sqrt(random.poisson(p.a)))


def two_sided(x, p, now, random):
    return np.exp(random.normal(0, p.b)) if random.uniform() < p.a else -random.gamma(p.b)


def of_jumps(at_zero, densities):
    return np.where(at_zero, np.exp(-0.4), stats.poisson.pmf(JUMPS[:, 0], 0.4) @ densities)


def of_rain(_, y):
    return np.where(y == 0, 0.6, 0.4 * stats.gamma.pdf(y, 1.5))


CASES = {
    "a count times a binomial": (
        declared(lambda x, p, now, random: random.binomial(1, p.a) * random.poisson(p.b)),
        (COUNTS, inflated),
    ),
    "a count or zero": (
        declared(lambda x, p, now, random: random.poisson(p.b) if random.uniform() < p.a else 0),
        (COUNTS, inflated),
    ),
    "rain": (declared(rain), (RAIN, of_rain)),
    "positive rain": (declared(rain, positive=("x",)), (RAIN, of_rain)),
    "a sum of showers": (
        declared(lambda x, p, now, random: random.gamma(p.b * random.poisson(p.a))),
        (RAIN, lambda _, y: of_jumps(y == 0, stats.gamma.pdf(y, 1.5 * JUMPS))),
    ),
    "lognormal rain": (
        declared(lambda x, p, now, random: random.binomial(1, p.a) * np.exp(random.normal(0, p.b))),
        (RAIN, lambda _, y: np.where(y == 0, 0.6, 0.4 * stats.lognorm.pdf(y, 1.5))),
    ),
    "sticky": (
        declared(sticky),
        (STICKY, lambda x, y: np.where(y == x, 0.6, 0.4 * stats.norm.pdf(y, x, 1.5))),
    ),
    "only jumps": (
        declared(only_jumps),
        (STICKY, lambda x, y: of_jumps(y == x, stats.norm.pdf(y, x, 1.5 * JUMPS**0.5))),
    ),
    "clipped": (
        declared(clipped, positive=("x",)),
        (
            RAIN,
            lambda x, y: np.where(
                y, stats.norm.pdf(y, 0.4 * x, 1.5), stats.norm.cdf(0, 0.4 * x, 1.5)
            ),
        ),
    ),
    "an observed chain": (
        declared(lambda x, p, now, random: random.uniform() < (p.a if x[0] else 0.7)),
        (1.0 * ON, lambda x, y: stats.bernoulli.pmf(y, np.where(x, 0.4, 0.7))),
    ),
    "a draw in each branch": (
        declared(two_sided),
        (SIGNED, lambda _, y: 0.4 * stats.lognorm.pdf(y, 1.5) + 0.6 * stats.gamma.pdf(-y, 1.5)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_forward_algorithm_and_its_gradient(name):
    model, (values, density) = CASES[name]
    score = calibrate.objective(model, rows(x=values))
    assert score(POINT) == pytest.approx(np.log(density(values[:-1], values[1:])).sum())
    point, steps = np.array([0.4, 1.5]), 1e-6 * np.eye(2)
    expected = (score(point + steps) - score(point - steps)) / 2e-6
    assert score.gradient(point) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["a count or zero", "rain", "sticky", "clipped"])
def test_particles(name):
    model, (values, density) = CASES[name]
    _, found = at_point(model, rows(x=values), filter="particle")
    assert found == pytest.approx(np.log(density(values[:-1], values[1:])).sum(), abs=0.15)


def test_one_of_two_variables_may_stand_still():
    def both(x, p, now, random):
        moves = random.uniform() < p.a
        return x[0] + moves * random.normal(0, p.b), random.normal(moves, 1)

    steps, y = np.diff(STICKY), SIGNED[1:]
    moving = 0.4 * stats.norm.pdf(steps, 0, 1.5) * stats.norm.pdf(y, 1)
    expected = np.log(np.where(steps, moving, 0.6 * stats.norm.pdf(y))).sum()
    found = at_point(declared(both, ("x", "y")), rows(x=STICKY, y=SIGNED))
    assert found == ("forward", pytest.approx(expected))


def reed_frost(x, p, now, random):
    infected = random.binomial(x[0], 1 - (1 - p.a / 10) ** x[1])
    return x[0] - infected, infected


def test_a_variable_that_the_others_determine():
    model, well = declared(reed_frost, ("S", "I"), positive=("S",)), np.array([40, 36, 29, 20, 0.0])
    ill = np.append(3, -np.diff(well))
    expected = stats.binom.logpmf(ill[1:], well[:-1], 1 - 0.96 ** ill[:-1]).sum()
    assert at_point(model, rows(S=well, I=ill)) == ("forward", pytest.approx(expected))
    with pytest.raises(InputError, match=r"row at 2 .* is impossible"):
        at_point(model, rows(S=well, I=ill + np.eye(5)[2]))


GAP = np.where(np.arange(25) == 9, np.nan, STICKY)


def about_hidden(x, p, now, random):
    return sticky(x[1], p, now, random), random.normal(p.a * x[1], 1)


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        (declared(sticky), GAP, "no noise of its own"),
        (declared(sticky, substeps=2), STICKY, "no noise of its own"),
        (declared(about_hidden, hidden=("h",)), STICKY, "no noise of its own"),
        (declared(lambda *e: sticky(*e) + e[-1].gamma(2)), STICKY, "no noise of its own"),
        (declared(lambda *e: np.maximum(clipped(*e), 0)), RAIN, "name it in `positive`"),
        (
            declared(lambda x, p, now, random: random.gamma(p.b) - p.a, positive=("x",)),
            RAIN,
            "steps that were clipped",
        ),
    ],
)
def test_what_no_filter_can_score_is_refused(model, values, message):
    with pytest.raises(InputError, match=message):
        at_point(model, rows(x=values))


def test_a_weight_that_never_vanishes_may_cross_a_gap():
    def mixture(x, p, now, random):
        wild = random.uniform() < p.a
        return random.normal(x, wild * 3 + (1 - wild) * p.b)

    variances, chances = np.array([9, 2.25]), np.array([0.4, 0.6])
    single = chances @ stats.norm.pdf(np.diff(GAP), 0, variances[:, None] ** 0.5)
    double = stats.norm.pdf(GAP[10], GAP[8], np.add.outer(variances, variances) ** 0.5)
    expected = np.nansum(np.log(single)) + np.log(chances @ double @ chances)
    assert at_point(declared(mixture), rows(x=GAP))[1] == pytest.approx(expected, abs=0.1)
