"""Forecasts and intervals from short synthetic records, against closed forms and many twins."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import odeint
from scipy.signal import lfilter

import calibrate
from calibrate import Calibration, InputError, Model, Normal, Parameter, StudentT

WALK = Model(
    observed=("x",),
    parameters={"trend": Parameter(-5, 5), "sigma": Parameter(0.05, 20, log=True)},
    drift=lambda x, p, now: p.trend,
    diffusion=lambda x, p, now: p.sigma,
)
GROWTH = Model(
    observed=("x",),
    positive=("x",),
    parameters={"rate": Parameter(-1, 1), "sigma": Parameter(0.01, 2, log=True)},
    drift=lambda x, p, now: p.rate * x,
    diffusion=lambda x, p, now: p.sigma * x,
)
RELAXATION = Model(
    observed=("x",),
    parameters={
        "k": Parameter(0.01, 2, log=True),
        "mean": Parameter(-5, 5),
        "sigma": Parameter(0.1, 10, log=True),
    },
    drift=lambda x, p, now: p.k * (p.mean - x),
    diffusion=lambda x, p, now: p.sigma,
)


def rows(values):
    return pd.DataFrame({"x": values}).rename_axis("step")


def outbreak(beta, gamma, population, days):
    def rates(x, _):
        infections = beta * x[0] * x[1] / population
        return -infections, infections - gamma * x[1]

    return odeint(rates, (population - 1, 1), range(days))[:, 1]


def test_an_export_alone_gives_the_posterior_predictive_law(command):
    changes, leads = np.random.default_rng(3).normal(0.5, 1, 15), np.arange(1, 21)
    rows(np.append(0, changes.cumsum())).to_csv("x.csv")
    calibrate.fit(WALK, "x.csv").save("fit.json")
    words = "forecast", "fit.json", "--data", "x.csv", "--leads", 20, "-o"
    assert (
        command(*words, "all.csv")[0] == command(*words, "known.csv", "--known-parameters")[0] == 0
    )
    whole, known = (pd.read_csv(name)["spread_x"].to_numpy() for name in ("all.csv", "known.csv"))
    assert known == pytest.approx(changes.std() * leads**0.5, rel=0.01)
    variance = 15 * changes.var() / (15 - 3)  # the mean of its inverse gamma posterior
    assert whole == pytest.approx(np.sqrt(variance * (leads + leads**2 / 15)), rel=0.08)
    with pytest.raises(InputError, match="Leave one out"):
        calibrate.predict("fit.json", "x.csv", draws="draws.nc", known_parameters=True)


def test_draws_stay_within_the_ranges_and_follow_an_edited_estimate():
    table = rows(np.random.default_rng(3).normal(0.5, 1, 15).cumsum())
    fit = calibrate.fit(WALK, table, parameters={"trend": {"low": 0.3, "high": 5}})
    trends = pd.DataFrame(fit.draws)["trend"]
    assert trends.min() >= 0.3 and trends.nunique() > 100
    edited = fit.model_copy(update={"parameters": fit.parameters | {"trend": 3.0}})
    moved = pd.DataFrame(edited.draws)["trend"] - trends
    assert moved.to_numpy() == pytest.approx(3 - fit.parameters["trend"], abs=1e-4)
    with pytest.raises(ValueError, match="scatter"):
        Calibration.model_validate(fit.model_dump() | {"scatter": {"trend": [0.0]}})


def test_a_long_record_needs_no_draws():
    table = rows(np.random.default_rng(0).standard_normal(2000).cumsum())
    fit = calibrate.fit(WALK, table)
    assert not fit.draws
    assert "taken as known" not in calibrate.predict(fit, table).attrs["notes"]


def test_draws_follow_a_curved_ridge():
    table = rows(np.random.default_rng(3).poisson(outbreak(0.6, 0.25, 10_000, 21)))
    known = {"parameters": {"population": 10_000}}
    gamma, growth = np.meshgrid(np.geomspace(0.02, 1, 150), np.linspace(0.32, 0.38, 100))
    grid = np.column_stack([(gamma + growth).ravel(), gamma.ravel()])
    logs = calibrate.objective("sir", table, **known)(grid) + np.log(grid[:, 1])  # a flat prior
    weights, draws = np.exp(logs - logs.max()), calibrate.fit("sir", table, **known).draws
    for share in 0.1, 0.5, 0.9:
        below = grid[:, 1] <= pd.DataFrame(draws)["gamma"].quantile(share)
        assert np.average(below, weights=weights) == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize("seed", [12, 13])
def test_a_skewed_model_that_is_right_keeps_its_spread(seed):
    x = np.exp(np.random.default_rng(seed).normal(0, 0.25, 100).cumsum())
    fit = calibrate.fit(GROWTH, rows(x), parameters={"rate": 0.25**2 / 2, "sigma": 0.25})
    found = calibrate.predict(fit, rows(x), leads=9, events={"fall": f"x < {x[-1] / 3}"})
    assert fit.spread == "model"
    exact = stats.norm.cdf(-np.log(3), 0, 0.75)
    assert found["probability_fall"][0, -1] == pytest.approx(exact, abs=0.015)


def test_a_spread_that_is_replaced_keeps_its_shape_and_its_bound():
    x = np.exp(np.random.default_rng(0).normal(-0.02, 0.2, 300).cumsum())
    fit = calibrate.fit(
        GROWTH, rows(x), parameters={"rate": 0, "sigma": 0.05}, score="crps", leads=[1]
    )
    found = calibrate.predict(fit, rows(x), leads=10, keep_members=True).isel(init=0, lead=-1)
    members = found["x"].values
    assert fit.spread == "errors" and found["spread_x"] > 0.4 * x[-1]
    assert members.min() > 0 and abs(stats.skew(np.log(members))) < 0.2
    assert members.mean() == pytest.approx(found["mean_x"].item(), rel=1e-3)
    assert members.std() == pytest.approx(found["spread_x"].item(), rel=0.02)


def test_members_and_ranks_come_from_the_particles():
    """Its square leaves the sign of x open, so that a Gaussian would put it near zero."""
    model = Model(
        hidden=("x",),
        measured={"y": lambda x, p, now: Normal(x[0] ** 2, 0.1)},
        initial=lambda p, now: (Normal(0, 1),),
        parameters={},
        drift=lambda x, p, now: 0,
        diffusion=lambda x, p, now: 0.01,
    )
    table = rows(np.random.default_rng(0).normal(1, 0.1, 40))
    fit = calibrate.fit(model, table, filter="particle")
    found = calibrate.predict(fit, table, leads=1, keep_members=True)
    assert found["x"].std() == pytest.approx(0.11, abs=0.02)
    assert stats.kstest(calibrate.filter_states(fit, table)["x_rank"], "uniform").pvalue > 0.05


def epidemic(random):
    counts = random.poisson(outbreak(0.6, 0.25, 10_000, 31))
    return "sir", counts[:21], counts[21:], {"population": 10_000}


def relaxation(random):
    x = lfilter([np.sqrt(-np.expm1(-0.4) / 0.4)], [1, -np.exp(-0.2)], random.standard_normal(150))
    return RELAXATION, x[100:140], x[140:], {}


@pytest.mark.study
@pytest.mark.parametrize("twin", [epidemic, relaxation])
def test_nine_tenths_of_outcomes_lie_in_the_90_percent_band(twin):
    held = []
    for seed in range(200):
        model, past, future, fixed = twin(np.random.default_rng(seed))
        fit = calibrate.fit(model, rows(past), parameters=fixed)
        found = calibrate.predict(fit, rows(past), leads=10, keep_members=True, probabilities=False)
        low, high = np.quantile(found["x"][0], [0.05, 0.95], axis=1)
        held.append((low <= future) & (future <= high))
    print(shares := np.mean(held, axis=0)[[0, 4, 9]])
    assert ((shares >= 0.85) & (shares <= 0.96)).all()


@pytest.mark.study
@pytest.mark.parametrize("size", [50, 1e9], ids=["overdispersed", "Poisson"])
def test_intervals_hold_whether_or_not_counts_vary_too_much(size):
    truth, held, widened = np.array([1.69, 0.477]), [], []
    ill = outbreak(*truth, 763, 15)
    for seed in range(200):
        counts = np.random.default_rng(seed).negative_binomial(size, size / (size + ill))
        fit = calibrate.fit("sir", rows(counts), parameters={"population": 763})
        held.append((fit.table["low"][:2] < truth) & (truth < fit.table["high"][:2]))
        widened.append(bool(fit.overdispersion))
    print(shares := np.mean(held, axis=0), np.mean(widened))
    assert shares.min() >= 0.88
    assert size == 50 or np.mean(widened) < 0.05


def test_the_estimates_stand_in_for_draws_that_diverge():
    model = Model(
        hidden=("level",),
        initial=lambda p, now: (0,),
        measured={"x": lambda x, p, now: StudentT(x[0], 1, p.df)},
        parameters={"df": Parameter(1, 100, log=True)},
        drift=lambda x, p, now: 0,
    )
    table = rows(np.random.default_rng(0).standard_normal(8))
    fit = calibrate.fit(model, table)
    fit = fit.model_copy(update={"parameters": {"df": 10.0}, "scatter": {"df": [-0.45, 0.5]}})
    found = calibrate.predict(fit, table, leads=1)
    assert found["spread_x"].item() ** 2 == pytest.approx((10 / 8 + 100 / 98) / 2)
    assert "Under 1 of the 2 draws" in found.attrs["notes"]
