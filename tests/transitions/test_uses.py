"""A transition in every use, and the mistakes that can be made with one. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibrate
from calibrate import Calibration, InputError, Model, Normal, Parameter, Poisson, RoundedNormal

RANGES = {"keep": Parameter(0.05, 0.95), "arrive": Parameter(0.5, 20, log=True)}
RANDOM = np.random.default_rng(0)
TRUTH = {"keep": 0.7, "arrive": 3.0}


def thinning(x, p, now, random):
    return random.binomial(x, p.keep) + random.poisson(p.arrive)


def declared(transition=thinning, **keywords):
    keywords = {"observed": ("n",), "parameters": RANGES, "time_unit": "step"} | keywords
    return Model(transition=transition, **keywords)


@pytest.fixture(scope="module")
def table():
    random, path = np.random.default_rng(0), [10]
    for _ in range(599):
        path.append(random.binomial(path[-1], 0.7) + random.poisson(3))
    return pd.DataFrame({"n": path}, pd.date_range("2001", periods=600, name="date"))


@pytest.fixture(scope="module")
def known(table):
    return calibrate.fit(declared(), table[:200], parameters=TRUTH)


def test_forecasts_have_the_law_of_the_chain(known, table):
    found = calibrate.predict(known, table, leads=3, members=20_000, keep_members=True)
    members = next(each for each in found.values() if "member" in each.dims)
    last, kept = table["n"].iloc[-1], 0.7**3
    law = np.convolve(
        stats.binom.pmf(range(99), last, kept), stats.poisson.pmf(range(99), 10 * (1 - kept))
    )
    counts = np.bincount(members.isel(init=0, lead=2).astype(int), minlength=len(law))
    assert (members % 1 == 0).all()
    assert abs(counts.cumsum() / 20_000 - law.cumsum()).max() < 0.012


def test_a_long_free_run_has_exact_tails():
    model = declared(lambda x, p, now, random: random.normal(0 * p.keep, p.arrive))
    table = pd.DataFrame({"n": np.random.default_rng(0).normal(0, 3, 50)}).rename_axis("step")
    values = calibrate.simulate(calibrate.fit(model, table, parameters=TRUTH), 400_000)["n"] / 3
    assert values.nunique() == len(values)
    assert stats.kstest(values, "norm").pvalue > 0.001
    assert 10 <= (abs(values) > 4).sum() <= 45  # 25 are expected


def test_an_export_does_all_that_its_fit_did(known, table, tmp_path):
    known.save(tmp_path / "fit.json")
    again = Calibration.load(tmp_path / "fit.json")
    assert again.equations == known.equations
    assert calibrate.predict(again, table, leads=2)["n"].equals(
        calibrate.predict(known, table, leads=2)["n"]
    )
    assert calibrate.simulate(again, 20_000)["n"].agg(["mean", "var"]).tolist() == pytest.approx(
        [10, 10], rel=0.06
    )
    states = calibrate.filter_states(again, table)
    assert states["n_expected"][1:].to_numpy() == pytest.approx(0.7 * table["n"][:-1] + 3, abs=0.25)
    assert stats.kstest(states["n_rank"].dropna(), "uniform").pvalue > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("score", ["log_score", "crps", "rmse", "energy_score"])
def test_a_forecast_score_finds_the_truth(table, score):
    fit = calibrate.fit(declared(), table, score=score, leads=[1])
    assert fit.score.converged
    assert fit.parameters == pytest.approx(TRUTH, rel=0.15)


def test_a_linear_transition_is_forecast_exactly_and_scored_with_gradients(table):
    model = declared(lambda x, p, now, random: random.normal(p.keep * x + p.arrive, 2))
    fit = calibrate.fit(model, table, score="rmse", leads=[1])
    slope, constant = np.polyfit(table["n"][:-1], table["n"][1:], 1)
    assert fit.process.exact
    assert fit.parameters == pytest.approx({"keep": slope, "arrive": constant}, rel=0.01)


def test_normal_draws_give_a_nonlinear_score_gradients(table):
    model = declared(
        lambda x, p, now, random: (p.keep * x + p.arrive) * np.exp(random.normal(0, 0.2))
    )
    score = calibrate.objective(model, table, score="crps", leads=[2])
    point, steps = np.array([0.6, 3.5]), 1e-6 * np.eye(2)
    expected = (score(point + steps) - score(point - steps)) / 2e-6
    assert score.gradient(point) == pytest.approx(expected, rel=1e-3)


def test_the_filter_finds_the_probability_of_a_regime():
    model = Model(
        hidden=("wet",),
        measured={"y": lambda x, p, now: Normal(2 * x[0], 1)},
        parameters={"stay": Parameter(0.5, 0.99)},
        transition=lambda x, p, now, random: x if random.uniform() < p.stay else 1 - x,
    )
    y = np.random.default_rng(0).normal(np.arange(60) // 15 % 2 * 2)
    table, wet, expected = pd.DataFrame({"y": y}).rename_axis("step"), 0.5, []
    for value in y:
        odds = wet / (1 - wet) * np.exp(2 * value - 2)
        expected.append(odds / (1 + odds))
        wet = 0.1 + 0.8 * expected[-1]
    states = calibrate.filter_states(calibrate.fit(model, table, parameters={"stay": 0.9}), table)
    assert states["wet_filtered"].to_numpy() == pytest.approx(expected, abs=0.04)


@pytest.mark.slow
def test_a_study_is_tuned_validated_reported_and_sampled(table, tmp_path):
    model = declared(
        lambda x, p, now, random: random.poisson(p.keep * x + p.arrive),
        derived={"mean": lambda p: p.arrive / (1 - p.keep)},
    )
    study = {
        "data": {"validation": ["2002-03-01", "2002-07-01"]},
        "verification": {"leads": 5},
        "strategies": {"counts": {"model": model, "score": "likelihood"}},
    }
    results = calibrate.tune(study, table, out=tmp_path)
    fit, posterior = results.calibration(), calibrate.sample(tmp_path)
    assert fit.uncertainty["mean"].low < 10 < fit.uncertainty["mean"].high
    assert posterior.table.loc["mean", "median"] == pytest.approx(fit.derived["mean"], rel=0.01)
    assert "forward algorithm" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("mean", "sd"), [(-2, 1), (0.3, 0.2), (2.4, 0.9), (7.7, 1.1), (40, 30), (3e4, 2e3)]
)
def test_a_rounded_normal(mean, sd):
    law, counts = RoundedNormal(mean, sd), np.arange(int(max(mean, 0) + 12 * sd) + 2.0)
    below = np.diff(stats.norm.cdf(counts + 0.5, mean, sd), prepend=0)
    above = -np.diff(stats.norm.sf(counts + 0.5, mean, sd), prepend=1)
    chances = np.where(counts < mean, below, above)
    assert np.exp(law.log_density(counts)) == pytest.approx(chances, rel=1e-6, abs=0)
    expected = chances @ counts, chances @ (counts - chances @ counts) ** 2
    assert law.moments() == pytest.approx(expected, rel=1e-3, abs=3e-3)
    drawn = RoundedNormal(np.full(50_000, mean), np.full(50_000, sd)).draw(np.random.default_rng(0))
    assert drawn.mean() == pytest.approx(expected[0], abs=4 * (expected[1] / 50_000) ** 0.5)


def test_a_rounded_normal_far_out_and_without_width():
    assert RoundedNormal(0, 1).log_density(500.0) == pytest.approx(stats.norm.logsf(499.5))
    with np.errstate(all="ignore"):
        certain = RoundedNormal(np.array([0, 3, 3.0]), 0.0).log_density(np.array([0, 3, 4.0]))
    assert certain[:2].tolist() == [0, 0]
    assert not np.isfinite(certain[2])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"drift": lambda x, p, now: x}, "takes the place of drift and diffusion"),
        ({"diffusion": lambda x, p, now: x}, "takes the place of drift and diffusion"),
        ({"transition": None}, "a drift, or for discrete time a transition"),
        ({"transition": None, "drift": lambda x, p, now: x, "substeps": 2}, "ensemble = "),
        ({"substeps": 0}, "whole number from 1"),
        ({"inputs": ("dt",)}, "used once"),
        ({"transition": lambda x, p, now: x}, "positional argument"),
        ({"transition": lambda x, p, now, random: random.beta(1, 1)}, "no draw 'beta'"),
        (
            {"transition": lambda x, p, now, random: x + RANDOM.normal()},
            "own `random`",
        ),
        ({"measured": {"y": lambda x, p, now: Poisson(now.dt)}}, "Only a transition"),
    ],
)
def test_a_wrong_declaration_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        declared(**keywords).equations()


def negative_rate(x, p, now, random):
    return random.poisson(p.arrive - p.keep * x)


def probability_above_one(x, p, now, random):
    return random.binomial(x, p.keep * p.arrive) + random.poisson(1)


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        (negative_rate, r"(?s)line \d+: poisson is given the mean -.*p.arrive - p.keep \* x"),
        (probability_above_one, r"(?s)line \d+: binomial .* above one.*p.keep \* p.arrive"),
        (lambda x, p, now, random: random.normal(x, p.keep - 0.5), "the scale -.* below zero"),
        (lambda x, p, now, random: np.round(random.normal(x, p.arrive)), "observed n no density"),
        (lambda x, p, now, random: random.normal(x) ** 2 + random.poisson(), "n no density"),
        (lambda x, p, now, random: p.keep * x, "has no likelihood"),
    ],
)
def test_a_transition_that_cannot_be_fitted_is_refused(table, transition, message):
    with pytest.raises(InputError, match=message):
        calibrate.fit(declared(transition), table)


def test_other_mistakes(table):
    with pytest.raises(InputError, match=r"n is 10\.5 .* a whole number"):
        calibrate.fit(declared(), table + 0.5)
    with pytest.raises(InputError, match="steps are the model"):
        calibrate.fit(declared(), table, ensemble={"substeps": 4})
    with pytest.raises(InputError, match="noise is Gaussian"):
        calibrate.fit(declared(), table, filter="cubature")
