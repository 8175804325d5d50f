"""The likelihoods of transitions, against closed forms and plain recursions. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import calibrate
from calibrate import InputError, Model, Normal, Parameter, Poisson

RANDOM = np.random.default_rng(0)
WALK = RANDOM.standard_t(4, 60).cumsum()
COUNTS = RANDOM.poisson(5, 60).astype(float)
POSITIVE = RANDOM.lognormal(0, 0.5, 60)


def rows(**columns):
    return pd.DataFrame(columns).rename_axis("step")


def declared(transition, **keywords):
    keywords.setdefault("parameters", {"a": Parameter(0.1, 0.9), "b": Parameter(0.5, 3)})
    if "hidden" not in keywords:
        keywords.setdefault("observed", ("x",))
    return Model(transition=transition, time_unit="step", **keywords)


def at_point(model, table, **keywords):
    """The filter that was chosen, and the confirmed log-likelihood at a = 0.4 and b = 1.5."""
    fit = calibrate.fit(model, table, parameters={"a": 0.4, "b": 1.5}, lookahead=False, **keywords)
    return fit.filter.name, fit.log_likelihood


def mixture(x, y):
    counts = np.arange(60)[:, None]
    densities = stats.norm.pdf(y - x, 0.3 * counts, np.sqrt(1.5**2 + 4 * counts))
    return np.log(stats.poisson.pmf(counts[:, 0], 0.4) @ densities)


def jumping(x, p, now, random):
    jumps = random.poisson(p.a)
    return x + random.normal(0, p.b) + random.normal(0.3 * jumps, 2 * np.sqrt(jumps))


def thinning(x, y):
    kept = np.arange(40)[:, None]
    return np.log((stats.binom.pmf(kept, x, 0.4) * stats.poisson.pmf(y - kept, 1.5)).sum(axis=0))


def sometimes(x, p, now, random):
    if random.uniform() < p.a:
        return random.normal(x, 3)
    return random.normal(x, p.b)


OBSERVED = {
    "autoregression": (
        lambda x, p, now, random: random.normal(p.a * x + 1, p.b),
        (WALK, "kalman", lambda x, y: stats.norm.logpdf(y, 0.4 * x + 1, 1.5)),
    ),
    "nonlinear": (
        lambda x, p, now, random: random.normal(np.sin(x), p.b + p.a * abs(x)),
        (WALK, "forward", lambda x, y: stats.norm.logpdf(y, np.sin(x), 1.5 + 0.4 * abs(x))),
    ),
    "Ricker": (
        lambda x, p, now, random: x * np.exp(p.b * (1 - x) + random.normal(0, p.a)),
        (
            POSITIVE,
            "forward",
            lambda x, y: stats.lognorm.logpdf(y, 0.4, 0, x * np.exp(1.5 - 1.5 * x)),
        ),
    ),
    "gamma": (
        lambda x, p, now, random: 1 / random.gamma(p.b, p.a * x),
        (POSITIVE, "forward", lambda x, y: stats.invgamma.logpdf(y, 1.5, 0, 1 / (0.4 * x))),
    ),
    "uniform": (
        lambda x, p, now, random: p.a * x - random.uniform(-9, 9 * p.b),
        (POSITIVE, "forward", lambda x, y: np.full(len(y), -np.log(22.5))),
    ),
    "Poisson": (
        lambda x, p, now, random: random.poisson(p.b + p.a * x),
        (COUNTS, "forward", lambda x, y: stats.poisson.logpmf(y, 1.5 + 0.4 * x)),
    ),
    "negative binomial": (
        lambda x, p, now, random: random.poisson(random.gamma(p.b, 2 + p.a * x)),
        (COUNTS, "particle", lambda x, y: stats.nbinom.logpmf(y, 1.5, 1 / (3 + 0.4 * x))),
    ),
    "thinning": (
        lambda x, p, now, random: random.binomial(x, p.a) + random.poisson(p.b),
        (COUNTS, "particle", thinning),
    ),
    "jumps": (jumping, (WALK, "forward", mixture)),
    "branches": (
        sometimes,
        (WALK, "forward", lambda x, y: np.log([0.4, 0.6] @ stats.norm.pdf(y - x, 0, [[3], [1.5]]))),
    ),
}


@pytest.mark.parametrize("name", OBSERVED)
def test_an_observed_variable_has_the_density_of_its_step(name):
    transition, (values, expected, density) = OBSERVED[name]
    chosen, found = at_point(declared(transition), rows(x=values))
    assert chosen == expected
    tolerance = 0.2 if chosen == "particle" else 1e-7
    assert found == pytest.approx(density(values[:-1], values[1:]).sum(), abs=tolerance)


@pytest.mark.parametrize("name", ["jumps", "Ricker", "Poisson"])
def test_particles_agree_with_the_sums(name):
    transition, (values, _, density) = OBSERVED[name]
    _, found = at_point(declared(transition), rows(x=values), filter="particle")
    assert found == pytest.approx(density(values[:-1], values[1:]).sum(), abs=0.15)


def test_a_gap_is_crossed_by_particles():
    values = np.where(np.arange(60) == 30, np.nan, COUNTS)
    chosen, found = at_point(declared(OBSERVED["Poisson"][0]), rows(x=values))
    between, steps = np.arange(80), stats.poisson.logpmf(values[1:], 1.5 + 0.4 * values[:-1])
    across = stats.poisson.pmf(between, 1.5 + 0.4 * values[29]) @ stats.poisson.pmf(
        values[31], 1.5 + 0.4 * between
    )
    assert (chosen, found) == (
        "particle",
        pytest.approx(np.nansum(steps) + np.log(across), abs=0.05),
    )


def test_observed_counts_that_share_their_draws():
    def epidemic(x, p, now, random):
        infected = random.binomial(x[0], 1 - np.exp(-p.b * x[1] / 300))
        return x[0] - infected, x[1] + infected - random.binomial(x[1], p.a)

    table = rows(S=[200, 190, 171, 150, 120.0], I=[10, 17, 28, 40, 52.0])
    (s, i), (infected, change) = (
        table.to_numpy()[:-1].T,
        table.diff().to_numpy()[1:].T * [[-1], [1]],
    )
    expected = stats.binom.logpmf(
        [infected, infected - change], [s, i], [1 - np.exp(-i / 200), [0.4] * 4]
    )
    found = at_point(declared(epidemic, observed=("S", "I")), table)
    assert found == ("forward", pytest.approx(expected.sum()))


MOVES = np.array([[0.6, 0.3, 0.1], [0.2, 0.4, 0.4], [0.05, 0.05, 0.9]])


def three_regimes(x, p, now, random):
    u = random.uniform()
    first, second = (0.6, 0.9) if x[0] == 0 else (0.05, 0.1)
    if x[0] == 1:
        first, second = p.a / 2, 0.6
    return 1 * (u > first) + 1 * (u > second)


def forward(first, densities):
    total, law = 0, first
    for row in densities:
        total += np.log(law @ row)
        law = law * row / (law @ row) @ MOVES
    return total


@pytest.mark.parametrize("initial", [None, lambda p, now: (2,)], ids=["stationary", "given"])
@pytest.mark.parametrize("kind", [None, "particle"])
def test_hidden_regimes(initial, kind):
    measured = {"y": lambda x, p, now: Poisson(p.b * (2 + x[0]))}
    model = declared(three_regimes, hidden=("regime",), measured=measured, initial=initial)
    values = np.where(np.arange(60) % 9 == 4, np.nan, COUNTS)
    densities = np.nan_to_num(stats.poisson.pmf(values[:, None], 1.5 * np.arange(2, 5)), nan=1)
    first = np.eye(3)[2] if initial else np.linalg.matrix_power(MOVES, 500)[0]
    chosen, found = at_point(model, rows(y=values), filter=kind)
    assert chosen == (kind or "forward")
    assert found == pytest.approx(forward(first, densities), abs=0.15 if kind else 1e-8)


def test_the_forward_algorithm_has_exact_gradients():
    def switching(x, p, now, random):
        regime = 1 - x[1] if random.uniform() < p.a * (1 + x[1]) / 2 else x[1]
        return jumping(x[0], p, now, random) + regime, regime

    score = calibrate.objective(declared(switching, observed=("x",), hidden=("s",)), rows(x=WALK))
    point, steps = np.array([0.4, 1.5]), 1e-6 * np.eye(2)
    assert score.gradient(point) == pytest.approx(
        (score(point + steps) - score(point - steps)) / 2e-6
    )


def test_an_outlier_neither_underflows_nor_is_cut_off():
    values = np.append(WALK, WALK[-1] + 700)
    counts = np.arange(400)
    last = stats.poisson.logpmf(counts, 0.4) + stats.norm.logpdf(
        700, 0.3 * counts, np.sqrt(2.25 + 4 * counts)
    )
    expected = mixture(WALK[:-1], WALK[1:]).sum() + np.logaddexp.reduce(last)
    assert at_point(declared(jumping), rows(x=values), real=[values[-1]])[1] == pytest.approx(
        expected
    )


def test_a_mean_too_large_to_list_is_sampled():
    model = declared(jumping, parameters={"a": Parameter(0.1, 500), "b": Parameter(0.5, 3)})
    with pytest.raises(InputError, match="no exact gradient"):
        calibrate.objective(model, rows(x=WALK)).gradient([1, 1])


def counted(rate, **keywords):
    """A walk whose steps are a Poisson count and a little noise."""
    return declared(
        lambda x, p, now, random: x + random.poisson(rate(p, now)) + random.normal(0, p.a),
        **keywords,
    )


def of_counted(steps, means, noise=0.4):
    counts = np.arange(700)[:, None]
    logs = stats.poisson.logpmf(counts, means) + stats.norm.logpdf(steps, counts, noise)
    return np.logaddexp.reduce(logs)


@pytest.mark.parametrize(("most", "expected"), [(25, "forward"), (200, "particle")])
def test_counts_are_listed_for_the_largest_mean_of_any_row(most, expected):
    random, exposure = np.random.default_rng(1), np.where(np.arange(20) == 13, most, 1.0)
    steps = random.normal(random.poisson(1.5 * exposure[:-1]), 0.4)
    model = counted(lambda p, now: p.b * now.exposure, inputs=("exposure",))
    table = rows(x=np.append(0, steps.cumsum()), exposure=exposure)
    assert at_point(model, table, columns=["x"], inputs=["exposure"]) == (
        expected,
        pytest.approx(of_counted(steps, 1.5 * exposure[:-1]).sum(), abs=0.2 if most > 25 else 1e-6),
    )


def test_counts_are_listed_for_a_random_effect_beyond_its_range():
    random, z = np.random.default_rng(2), np.linspace(-6, 6, 601)
    steps = random.normal(random.poisson([[2], [4], [50]], (3, 4)), 0.4)
    table = pd.DataFrame({"x": np.pad(steps, ((0, 0), (1, 0))).cumsum(axis=1).ravel()})
    table["s"], table["time"] = np.repeat(list("abc"), 5), np.tile(range(5), 3)
    rate = Parameter(1, 8, log=True, per_series="random")
    model = counted(lambda p, now: p.b, parameters={"a": Parameter(0.1, 0.9), "b": rate})
    logs = np.array([of_counted(steps.ravel(), 5 * np.exp(e)).reshape(3, 4).sum(1) for e in z])
    expected = np.log(0.02 * stats.norm.pdf(z) @ np.exp(logs)).sum()
    found = calibrate.objective(model, table, series="s")({"a": 0.4, "b": 5, "b_sd": 1})
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_search_that_presses_on_the_last_count_lists_more():
    steps = np.random.default_rng(3).normal([1, 0, 2, 1, 44, 0, 3, 1, 2, 1], 0.3)
    fit = calibrate.fit(counted(lambda p, now: p.b), rows(x=np.append(0, steps.cumsum())))
    expected = of_counted(steps, fit.parameters["b"], fit.parameters["a"]).sum()
    assert (fit.score.converged, fit.log_likelihood) == (True, pytest.approx(expected))
    assert fit.filter.counts > 44


def test_a_hidden_autoregression_has_its_stationary_likelihood():
    y = lfilter([1], [1, -0.4], RANDOM.normal(0, 1.5, 50)) + RANDOM.normal(0, 0.7, 50)
    model = declared(
        lambda x, p, now, random: random.normal(p.a * x, p.b),
        hidden=("x",),
        measured={"y": lambda x, p, now: Normal(x[0], 0.7)},
        substeps=2,
    )
    lags = abs(np.subtract.outer(range(50), range(50)))
    covariance = 1.5**2 / (1 - 0.4**2) * 0.4 ** (2 * lags) + 0.49 * np.eye(50)
    assert at_point(model, rows(y=y)) == (
        "kalman",
        pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(y)),
    )


def test_a_map_needs_no_particles():
    model = declared(
        lambda x, p, now, random: 2 * p.b * x * (1 - x),
        hidden=("n",),
        initial=lambda p, now: (p.a,),
        measured={"y": lambda x, p, now: Normal(x[0], 0.5)},
    )
    path = [0.4]
    for _ in range(59):
        path.append(3 * path[-1] * (1 - path[-1]))
    assert at_point(model, rows(y=POSITIVE)) == (
        "ode",
        pytest.approx(stats.norm.logpdf(POSITIVE, path, 0.5).sum()),
    )


@pytest.mark.parametrize("substeps", [1, 3])
def test_dt_and_time_are_those_of_each_step_on_uneven_rows(substeps):
    times = np.cumsum([0, *RANDOM.uniform(0.2, 3, 59)])
    model = Model(
        observed=("x",),
        parameters={"a": Parameter(0.1, 0.9), "b": Parameter(0.5, 3)},
        transition=lambda x, p, now, random: random.normal(
            x + p.a * now.time * now.dt, p.b * now.dt**0.5
        ),
        substeps=substeps,
    )
    gaps = np.diff(times)
    means = 0.4 * gaps * (times[:-1] + gaps * (substeps - 1) / (2 * substeps))
    expected = stats.norm.logpdf(np.diff(WALK), means, 1.5 * gaps**0.5).sum()
    assert at_point(model, pd.DataFrame({"time": times, "x": WALK}))[1] == pytest.approx(expected)


def test_the_particle_filter_on_hidden_counts():
    model = declared(
        lambda x, p, now, random: random.binomial(x, p.a ** (1 / 2)) + random.poisson(p.b),
        hidden=("n",),
        initial=lambda p, now: (4,),
        measured={"y": lambda x, p, now: Poisson(x[0] + 0.5)},
        substeps=2,
    )
    n = np.arange(50)
    moves = stats.binom.pmf(n, n[:, None], 0.4**0.5) @ stats.poisson.pmf(n - n[:, None], 1.5)
    law, expected = 1.0 * (n == 4), 0
    for y in COUNTS:
        law = law * stats.poisson.pmf(y, n + 0.5)
        expected, law = expected + np.log(law.sum()), law / law.sum() @ moves @ moves
    assert at_point(model, rows(y=COUNTS)) == ("particle", pytest.approx(expected, abs=0.1))
