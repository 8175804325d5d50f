"""How regimes and hidden counts begin, against plain recursions. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibrate
from calibrate import Binomial, InputError, Model, Normal, Parameter

POINT = {"a": 0.4, "b": 1.5}


def rows(**columns):
    return pd.DataFrame(columns).rename_axis("step")


Y = np.array([2.9, 3.3, 1.2, 2.5, 0.4, 1.7, 0.1, -0.6, 1.4, 3.1])


def declared(transition, a=(0.1, 0.9), **keywords):
    keywords = {
        "hidden": ("s",),
        "measured": {"y": lambda x, p, now: Normal(p.b * x[0], 1)},
    } | keywords
    ranges = {"a": Parameter(*a, log=True), "b": Parameter(0.5, 3)}
    return Model(transition=transition, parameters=ranges, **keywords)


def fitted(model, table, point=POINT, **keywords):
    return calibrate.fit(model, table, parameters=point, lookahead=False, **keywords)


def recursion(law, moves, densities):
    total = 0
    for row in densities:
        total, law = total + np.log(law @ row), law * row / (law @ row) @ moves
    return total


def one_or_two(x, p, now, random):
    switches = random.uniform() < p.a
    if switches and x[0] == 1:
        return 2
    return 1 if switches else x[0]


def test_regimes_have_the_values_that_they_are_given():
    moves, densities = np.array([[0.6, 0.4], [0.4, 0.6]]), stats.norm.pdf(Y[:, None], [1.5, 3])
    found = fitted(declared(one_or_two), rows(y=Y)).log_likelihood
    assert found == pytest.approx(recursion(np.full(2, 0.5), moves, densities))


@pytest.mark.parametrize(
    "transition",
    [
        lambda x, p, now, random: 3 - x if random.uniform() < p.a else x,
        lambda x, p, now, random: -x if random.uniform() < p.a else x,
        lambda x, p, now, random: 1 if x[0] else random.uniform() < p.a,
        lambda x, p, now, random: 1 if random.uniform() < p.a else x,
        lambda x, p, now, random: x + (random.uniform() < p.a) * (1 * (x[0] == 1) - (x[0] == 2)),
    ],
    ids=["1 or 2", "-1 or 1", "a change point", "the same by staying", "up or down"],
)
def test_regimes_with_no_known_long_run_need_initial(transition):
    with pytest.raises(InputError, match=r"hidden s .*ive the model `initial`"):
        fitted(declared(transition), rows(y=Y))
    assert fitted(declared(transition, initial=lambda p, now: (1,)), rows(y=Y)).score.converged


def seldom(x, p, now, random):
    return random.uniform() < (1 - 9 * p.a if x[0] else p.a)


@pytest.mark.parametrize("kind", [None, "particle"])
def test_regimes_that_seldom_switch_begin_in_their_law(kind):
    model, point = declared(seldom, a=(1e-9, 1e-3)), {"a": 1e-7, "b": 1.5}
    fit, law = fitted(model, rows(y=Y), point, filter=kind), np.array([0.9, 0.1])
    densities = stats.norm.pdf(Y[:, None], [0, 1.5])
    assert fit.log_likelihood == pytest.approx(recursion(law, np.eye(2), densities), abs=0.03)
    first = calibrate.filter_states(fit, rows(y=Y)).iloc[0]
    assert first["s_filtered"] == pytest.approx(
        0.1 * densities[0, 1] / (law @ densities[0]), abs=0.01
    )
    assert first["y_expected"] == pytest.approx(0.15, abs=0.03)


def test_a_regime_beside_a_continuous_variable():
    model = declared(
        lambda x, p, now, random: (seldom(x, p, now, random), random.normal(0.6 * x[1], 0.8)),
        a=(1e-9, 1e-3),
        hidden=("s", "h"),
        measured={"y": lambda x, p, now: Normal(p.b * x[0] + x[1], 1)},
    )
    covariance = 0.6 ** abs(np.subtract.outer(range(10), range(10))) + np.eye(10)
    densities = [stats.multivariate_normal(cov=covariance).pdf(Y - mean) for mean in (0, 1.5)]
    found = fitted(model, rows(y=Y), {"a": 1e-7, "b": 1.5}).log_likelihood
    assert found == pytest.approx(np.log(np.dot([0.9, 0.1], densities)), abs=0.1)


def test_a_hidden_count_begins_in_its_skewed_law_in_each_series():
    model = declared(
        lambda x, p, now, random: random.binomial(x, 2 * p.a) + random.poisson(p.b / 15),
        a=(0.1, 0.49),
        measured={"y": lambda x, p, now: Binomial(x[0], 0.9)},
    )
    n, seen = np.arange(30), np.array([[3, 2, 2, 1], [0, 0, 1, 0.0]])
    moves = stats.binom.pmf(n, n[:, None], 0.8) @ stats.poisson.pmf(n - n[:, None], 0.1)
    law = stats.poisson.pmf(n, 0.5)
    expected = sum(recursion(law, moves, stats.binom.pmf(y[:, None], n, 0.9)) for y in seen)
    table = pd.DataFrame(
        {"s": np.repeat(["a", "b"], 4), "time": [*range(4)] * 2, "y": seen.ravel()}
    )
    assert fitted(model, table, series="s").log_likelihood == pytest.approx(expected, abs=0.15)


def test_a_hidden_count_begins_given_the_first_observation():
    def seen(x, p, now, random):
        count = random.binomial(x[1], 2 * p.a) + random.poisson(4 * p.b)
        return random.normal(count, 2), count

    n, y = np.arange(90), np.array([41.0, 39, 36, 37])
    moves = stats.binom.pmf(n, n[:, None], 0.8) @ stats.poisson.pmf(n - n[:, None], 6)
    law, densities = stats.poisson.pmf(n, 30), stats.norm.pdf(y[:, None], n, 2)
    expected = recursion(law, moves, densities) - np.log(law @ densities[0])
    model = declared(seen, a=(0.1, 0.49), observed=("y",), measured={})
    assert fitted(model, rows(y=y)).log_likelihood == pytest.approx(expected, abs=0.1)


def test_a_regime_beside_a_random_walk():
    model = declared(
        lambda x, p, now, random: (random.normal(x[0], p.b), seldom(x[1:], p, now, random)),
        a=(1e-9, 1e-3),
        hidden=("level", "s"),
        measured={"y": lambda x, p, now: Normal(x[0], 1)},
    )
    covariance = 4.25 * np.eye(9) - np.eye(9, k=1) - np.eye(9, k=-1)
    found = fitted(model, rows(y=Y), {"a": 1e-7, "b": 1.5}).log_likelihood
    assert found == pytest.approx(
        stats.multivariate_normal(cov=covariance).logpdf(np.diff(Y)), abs=0.1
    )
