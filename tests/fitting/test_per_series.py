"""Parameters that differ between series, against closed forms. The records are synthetic."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import calibrate
from calibrate import (
    Binomial,
    Calibration,
    InputError,
    Model,
    Normal,
    Parameter,
    Poisson,
    Posterior,
)
from calibrate.report.text.estimates import table_of
from calibrate.report.text.remarks import shortfall

RANDOM = np.random.default_rng(0)
NAMES, ROWS = ["Lyon", "St Malo", "3", "0", "a,b", "f", "g", "h"], 6
Y = RANDOM.normal(RANDOM.normal(5, 2, (len(NAMES), 1)), 1, (len(NAMES), ROWS))


def long(values, names=NAMES):
    times = np.tile(range(values.shape[1]), len(values))
    return pd.DataFrame(
        {"site": np.repeat(names, values.shape[1]), "time": times, "y": values.ravel()}
    )


def levels(kind, **keywords):
    return Model(
        hidden=("level",),
        initial=lambda p, now: (p.mu,),
        drift=lambda x, p, now: 0 * x,
        measured={"y": lambda x, p, now: Normal(x[0], p.tau)},
        parameters={"mu": Parameter(-20, 20, per_series=kind), "tau": Parameter(0.1, 9, log=True)},
        **keywords,
    )


@pytest.fixture(scope="module")
def free():
    return calibrate.fit(
        levels("free", derived={"z": lambda p: p.mu / p.tau}), long(Y), series="site"
    )


@pytest.fixture(scope="module")
def mixed():
    return calibrate.fit(levels("random"), long(Y), series="site")


def test_free_values_are_the_means_of_their_series(free):
    own, tau = free.table.loc[[f"mu[{name}]" for name in NAMES]], Y.std(axis=1) @ Y.std(axis=1)
    tau = (tau / len(NAMES)) ** 0.5
    assert own["estimate"].to_numpy() == pytest.approx(Y.mean(axis=1), abs=0.005)
    assert own["standard_error"].to_numpy() == pytest.approx(tau / ROWS**0.5, rel=0.01)
    assert free.derived["z[St Malo]"] == pytest.approx(Y[1].mean() / tau, rel=0.005)
    assert free.effective_parameters == len(NAMES) + 1


def test_each_series_is_forecast_and_filtered_with_its_own(free, tmp_path):
    free.save(tmp_path / "fit.json")
    again = Calibration.load(tmp_path / "fit.json")
    for name, values in zip(NAMES[:4], Y, strict=False):
        found = calibrate.predict(again, long(Y), replicate=name, leads=1)
        assert found["y"].item() == pytest.approx(values.mean(), abs=0.08)
    states = calibrate.filter_states(again, long(Y))
    assert states.loc["a,b", "y_expected"].to_numpy() == pytest.approx(Y[4].mean(), abs=0.005)
    with pytest.raises(InputError, match="none for 'Nice'"):
        calibrate.predict(again, long(Y[:2], ["Nice", "Lyon"]), replicate="Nice")


def test_the_table_calls_neither_an_effect_nor_a_derived_quantity_fixed(free, mixed):
    own, derived = ({row.cells[0]: row.cells for row in table_of(e).rows} for e in (mixed, free))
    assert list(own) == list(mixed.parameters) and "fixed" not in str(own)
    assert float(derived["z[Lyon]"][1]) == pytest.approx(free.derived["z[Lyon]"], rel=1e-3)
    assert derived["z[Lyon]"][-1] == "derived" and " to " in derived["z[Lyon]"][3]


def test_one_series_value_can_be_fixed():
    fit = calibrate.fit(levels("free"), long(Y), series="site", parameters={"mu[St Malo]": 1})
    assert (fit.parameters["mu[St Malo]"], "mu[St Malo]" in fit.ranges) == (1, False)


def marginal(mu, spread, tau):
    law = stats.multivariate_normal(np.full(ROWS, mu), spread**2 + tau**2 * np.eye(ROWS))
    return law.logpdf(Y).sum()


def test_random_levels_are_the_one_way_analysis_of_variance(mixed):
    best = optimize.minimize(lambda p: -marginal(*p), [5, 2, 1])
    (mu, spread, tau), found = best.x, mixed.parameters
    assert [found["mu"], found["mu_sd"], found["tau"]] == pytest.approx(best.x, rel=0.005)
    assert (mixed.log_likelihood, mixed.aic) == pytest.approx(
        (-best.fun, 2 * best.fun + 6), abs=1e-3
    )
    share = spread**2 / (spread**2 + tau**2 / ROWS)
    own = mixed.table.loc[[f"mu[{name}]" for name in NAMES]]
    assert own["estimate"].to_numpy() == pytest.approx(mu + share * (Y.mean(axis=1) - mu), abs=0.01)
    assert own["standard_error"].to_numpy() == pytest.approx(tau * (share / ROWS) ** 0.5, rel=0.05)


@pytest.mark.parametrize("point", [(5, 2, 1), (-10, 0.05, 3), (15, 19, 0.1)])
def test_the_integral_and_its_gradient_hold_across_the_ranges(point):
    score = calibrate.objective(levels("random"), long(Y), series="site")
    assert score(point) == pytest.approx(marginal(*point), rel=1e-7)
    steps = 1e-4 * np.eye(3)
    expected = [(marginal(*(point + each)) - marginal(*(point - each))) / 2e-4 for each in steps]
    assert score.gradient(point) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_known_series_is_forecast_by_its_own_level_and_a_new_one_by_the_population(mixed):
    known = calibrate.predict(mixed, long(Y), replicate="3", leads=1)
    own, tau = mixed.table.loc["mu[3]"], mixed.parameters["tau"]
    assert known["y"].item() == pytest.approx(own["estimate"], abs=0.03)
    assert known["spread_y"].item() == pytest.approx(np.hypot(tau, own["standard_error"]), rel=0.08)
    new = calibrate.predict(mixed, long(Y[:2], ["Nice", "Lyon"]), replicate="Nice", leads=1)
    assert new["spread_y"].item() > np.hypot(tau, mixed.parameters["mu_sd"])
    assert "drawn from the population" in new.attrs["notes"]


def growing(kind):
    own = {"log": True, "per_series": kind}
    return {
        "parameters": {"rate": Parameter(0.05, 2, **own), "b": Parameter(0.5, 30, **own)},
        "hidden": ("n",),
    }


def relaxing(x, p, now):
    return p.rate * (p.b - x)


GAUSSIAN, COUNTED = (
    {"y": lambda x, p, now, law=law: law(x[0])} for law in (lambda n: Normal(n, 1), Poisson)
)
BEGUN = {"initial": lambda p, now: (p.b / 4,)}
MODELS = {
    "kalman": {"drift": relaxing, "diffusion": lambda x, p, now: p.rate, "measured": GAUSSIAN},
    "ode": {"drift": lambda x, p, now: x * relaxing(x, p, now) / p.b, "measured": COUNTED} | BEGUN,
    "cubature": {
        "drift": lambda x, p, now: p.rate * np.tanh(p.b - x),
        "diffusion": lambda x, p, now: 1,
        "measured": GAUSSIAN,
    }
    | BEGUN,
    "forward": {
        "transition": lambda x, p, now, random: x if random.uniform() < np.exp(-p.rate) else 1 - x,
        "measured": {"y": lambda x, p, now: Poisson(p.b * (1 + x[0]))},
    },
    "particle": {
        "transition": lambda x, p, now, random: (
            random.binomial(x, np.exp(-p.rate)) + random.poisson(p.b)
        ),
        "initial": lambda p, now: (3,),
        "measured": COUNTED,
    },
    "with a moving switch": {
        "drift": lambda x, p, now: p.b * (now.time > 2 * p.rate) - x**2 / 9,
        "measured": COUNTED,
    }
    | BEGUN,
}
COUNTS = RANDOM.poisson(5, (3, 8)).astype(float)


@pytest.mark.parametrize("name", MODELS)
def test_every_filter_gives_each_series_its_own_parameters(name):
    values = np.array([[0.2, 0.7, 1.3], [4, 6, 9]])
    reading = {"series": "site", "lookahead": False}
    score = calibrate.objective(
        Model(**growing("free"), **MODELS[name]), long(COUNTS, NAMES[:3]), **reading
    )
    alone = [
        calibrate.objective(
            Model(**growing(None), **MODELS[name]),
            long(COUNTS[k : k + 1], NAMES[k : k + 1]),
            **reading,
        )
        for k in range(3)
    ]
    expected = sum(each(own) for each, own in zip(alone, values.T, strict=True))
    assert score([values.ravel()] * 2) == pytest.approx([expected] * 2, abs=0.02)
    if name != "particle":
        gradients = [each.gradient(own) for each, own in zip(alone, values.T, strict=True)]
        assert score.gradient(values.ravel()) == pytest.approx(
            np.ravel(gradients, "F"), rel=0.02, abs=0.01
        )


def test_two_lognormal_effects_of_a_nonlinear_model_against_a_grid():
    score = calibrate.objective(
        Model(**growing("random"), **MODELS["ode"]),
        long(COUNTS, NAMES[:3]),
        series="site",
        lookahead=False,
    )
    z = np.linspace(-6, 6, 121)
    rate, level = 0.8 * np.exp(0.5 * z)[:, None, None], 6 * np.exp(0.3 * z)[:, None]
    means, weights = level / (1 + 3 * np.exp(-rate * np.arange(8))), stats.norm.pdf(z) / 10
    expected = sum(
        np.log(weights @ stats.poisson.pmf(y, means).prod(axis=-1) @ weights) for y in COUNTS
    )
    assert score({"rate": 0.8, "rate_sd": 0.5, "b": 6, "b_sd": 0.3}) == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["free", "random"])
def test_a_study_is_reported_and_sampled(kind, tmp_path):
    study = {
        "data": {"series": "site"},
        "strategies": {"a": {"model": levels(kind), "score": "likelihood"}},
    }
    results = calibrate.tune(study, long(Y), out=tmp_path)
    assert "mu[St Malo]" in re.sub("<.*?>", "", (tmp_path / "report.html").read_text())
    posterior = calibrate.sample(tmp_path, path=tmp_path / "draws.nc", steps=60)
    assert Posterior.load(tmp_path / "draws.nc").table.equals(posterior.table)
    found = calibrate.predict(
        results.calibration(), long(Y), replicate="g", draws=posterior, leads=1
    )
    assert found["y"].item() == pytest.approx(Y[6].mean(), abs=0.3)


def test_effects_are_uncertain_even_if_all_shared_parameters_are_known():
    known = {"mu": 5, "mu_sd": 3, "tau": 2}
    fit = calibrate.fit(levels("random"), long(Y[:, :2]), series="site", parameters=known)
    variance = 1 / (1 / 9 + 2 / 4)
    assert fit.uncertainty["mu[Lyon]"].standard_error == pytest.approx(variance**0.5, rel=1e-3)
    for name, expected in ("Lyon", variance), ("Nice", 9):
        found = calibrate.predict(fit, long(Y[:1, :2], [name]), replicate=name, leads=1)
        assert found["spread_y"].item() == pytest.approx((expected + 4) ** 0.5, rel=0.015)


def test_a_validation_of_short_series_allows_for_their_uncertain_effects(tmp_path):
    known = {"mu": 5, "mu_sd": 3, "tau": 1}
    strategy = {"model": levels("random"), "score": "likelihood", "parameters": known}
    study = {
        "data": {"series": "site", "training": [0, 3], "validation": [4, 5]},
        "verification": {"leads": 1},
        "strategies": {"a": strategy},
    }
    results = calibrate.tune(study, long(Y), out=tmp_path, report=False)
    assert results.calibration().spread == "model"
    spread = results.cases[0].covariance ** 0.5
    assert spread == pytest.approx((1 / (1 / 9 + 4) + 1) ** 0.5, rel=0.015)


def constant(law, **parameters):
    return Model(
        hidden=("level",),
        initial=lambda p, now: (p.mu,),
        drift=lambda x, p, now: 0 * x,
        measured={"y": lambda x, p, now: law(x[0], p)},
        parameters=parameters,
    )


@pytest.mark.parametrize("known", [{}, {"mu": 3, "mu_sd": 2}])
def test_a_series_with_no_events_is_forecast_from_its_skewed_posterior(known):
    model = constant(lambda x, p: Poisson(x), mu=Parameter(0.01, 99, log=True, per_series="random"))
    table = long(np.array([[0, 7, 30, 1, 0, 55, 4, 12.0]]).T.repeat(2, axis=1)).drop(1)
    fit = calibrate.fit(model, table, series="site", parameters=known)
    z = np.linspace(-9, 9, 999)
    rates = np.array(
        [each["mu"] * np.exp(each["mu_sd"] * z) for each in fit.for_series("Lyon").draws]
    )
    weights = stats.norm.pdf(z) * np.exp(-rates)
    mean, square = (np.average(rates**k, 1, weights).mean() for k in (1, 2))
    found = calibrate.predict(fit, table, replicate="Lyon", leads=1, members=20_000)
    assert found["y"].item() == pytest.approx(mean, rel=0.05)
    assert found["spread_y"].item() == pytest.approx((mean + square - mean**2) ** 0.5, rel=0.06)


def test_two_effects_that_only_their_sum_reveals_are_drawn_together():
    own = Parameter(-20, 20, per_series="random")
    model = constant(lambda x, p: Normal(x + p.nu, 0.5), mu=own, nu=own)
    known = {"mu": 5, "mu_sd": 2, "nu": 0, "nu_sd": 1}
    fit = calibrate.fit(model, long(Y), series="site", parameters=known)
    draws = pd.DataFrame(fit.for_series("Lyon").draws)[["mu[Lyon]", "nu[Lyon]"]]
    covariance = np.linalg.inv(np.diag([1 / 4, 1]) + ROWS / 0.25)
    assert draws.std().to_numpy() == pytest.approx(covariance.diagonal() ** 0.5, rel=0.05)
    assert draws.sum(axis=1).std() == pytest.approx(covariance.sum() ** 0.5, rel=0.2)


def test_a_random_probability_is_told_to_become_log_odds(mixed):
    model = constant(lambda x, p: Binomial(20, x), mu=Parameter(0.01, 0.99, per_series="random"))
    table = long(np.array([[20, 20, 20], [12, 15, 13], [19, 17, 18.0]]), NAMES[:3])
    with pytest.raises(InputError, match=r"probability 1\.\d+ in series Lyon.*log odds"):
        calibrate.fit(model, table, series="site", parameters={"mu": 0.9, "mu_sd": 0.2})
    unconfirmed = mixed.score.model_copy(update={"ending": "confirmation"})
    cure = shortfall(mixed.model_copy(update={"score": unconfirmed}))
    assert "random effects" in cure and "substeps" not in cure


def test_a_random_effect_needs_several_series_and_a_likelihood():
    with pytest.raises(InputError, match=r"mu is a random effect.*only one"):
        calibrate.fit(levels("random"), long(Y[:1], ["a"]).drop(columns="site"))
    with pytest.raises(InputError, match='needs score = "likelihood"'):
        calibrate.fit(levels("random"), long(Y), series="site", score="rmse", leads=[1])
