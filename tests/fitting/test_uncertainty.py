"""Standard errors and intervals, against closed forms and by counting. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.signal import lfilter

from calibrate import Model, Normal, Parameter, Score

TRUTH = {"k": 0.2, "theta": 3.0, "sigma": 0.7}
RANGES = {
    "k": Parameter(0.01, 2, log=True),
    "theta": Parameter(-10, 10),
    "sigma": Parameter(0.05, 5, log=True),
}
SCORES = {
    "likelihood": {"score": "likelihood"},
    "log_score": {"score": "log_score", "leads": [1, 5]},
}


def relaxing(drift=lambda x, p, now: p.k * (p.theta - x), noise=lambda x, p, now: p.sigma, **more):
    return Model(
        observed=("x",), parameters=RANGES | more, drift=drift, diffusion=noise, time_unit="step"
    )


def record(rows, seed=0):
    (k, theta, sigma), draws = (
        TRUTH.values(),
        np.random.default_rng(seed).standard_normal(rows + 100),
    )
    values = theta + lfilter(
        [sigma * np.sqrt(-np.expm1(-2 * k) / (2 * k))], [1, -np.exp(-k)], draws
    )
    return pd.DataFrame({"x": values[100:]}).rename_axis("step")


@pytest.fixture
def fit(tune):
    def run(model, data, score="likelihood", trials=None, **strategy):
        strategy = {"model": model} | SCORES.get(score, {"score": score}) | strategy
        return tune(
            {"data": {"lookahead": False}, "strategies": {"m": strategy}}, data, trials=trials
        )

    return run


def test_a_normal_sample_has_its_textbook_errors_and_profiles(fit):
    model = Model(
        hidden=("level",),
        measured={"x": lambda x, p, now: Normal(x[0], p.sigma)},
        initial=lambda p, now: p.theta,
        parameters={key: RANGES[key] for key in ("theta", "sigma")},
        drift=lambda x, p, now: 0,
    )
    values, n = record(12), 12
    mean, deviation = values["x"].mean(), values["x"].std(ddof=0)
    found = fit(model, values).calibration()
    half = deviation * np.sqrt(np.expm1(3.8415 / n))

    def excess(sigma):
        return n * (np.log((sigma / deviation) ** 2) + (deviation / sigma) ** 2 - 1) - 3.8415

    exact = {
        "theta": (deviation / n**0.5, mean - half, mean + half),
        "sigma": (
            deviation / (2 * n) ** 0.5,
            brentq(excess, 0.01, deviation),
            brentq(excess, deviation, 9),
        ),
    }
    for key, interval in found.uncertainty.items():
        assert tuple(interval.model_dump().values()) == pytest.approx(exact[key], rel=0.005)
    assert found.correlation["theta"]["sigma"] == pytest.approx(0, abs=0.01)


def opaque_error(forecast, observed):
    return float(np.mean((np.asarray(forecast.mean) - observed) ** 2))


@pytest.mark.parametrize("score", ["likelihood", "rmse", Score(opaque_error)])
def test_correlated_estimates_have_the_errors_of_a_regression(fit, score):
    """With the drift a - k x, one-at-a-time slices would be a fifth as wide."""
    model = relaxing(lambda x, p, now: p.theta - p.k * x, k=Parameter(0.01, 1))
    values = record(6000)
    leads = {} if score == "likelihood" else {"leads": [1], "parameters": {"sigma": 0.7}}
    found = fit(model, values, score, **leads).calibration()
    error = np.sqrt(np.expm1(2 * TRUTH["k"]) / 6000)
    slack = 0.1 if score == "likelihood" else 0.35  # 24 blocks know an error to 15%
    interval = found.uncertainty["k"]
    assert interval.standard_error == pytest.approx(error, rel=slack)
    assert interval.high - interval.low == pytest.approx(4 * interval.standard_error, rel=0.08)
    x = values["x"]
    assert found.correlation["k"]["theta"] == pytest.approx(
        x.mean() / (x**2).mean() ** 0.5, abs=0.04
    )


@pytest.mark.parametrize("score", SCORES)
def test_parameters_that_act_only_together_are_named_and_spare_the_rest(fit, score):
    model = relaxing(noise=lambda x, p, now: p.c * p.sigma, c=Parameter(0.1, 10))
    results, plain = (fit(each, record(1000), score) for each in (model, relaxing()))
    found = results.calibration()
    assert found.unidentified == [["sigma", "c"]]
    assert set(found.uncertainty["c"].model_dump().values()) == {None}
    assert found.uncertainty["k"].model_dump() == pytest.approx(
        plain.calibration().uncertainty["k"].model_dump(), rel=0.05
    )
    assert any("sigma and c are not identified" in remark for remark in results.remarks)


def test_a_parameter_that_the_score_cannot_see_is_named(fit):
    found = fit(relaxing(), record(1000), "rmse", leads=[2]).calibration()
    assert found.unidentified == [["sigma"]]
    assert found.uncertainty["k"].low < TRUTH["k"] < found.uncertainty["k"].high


@pytest.mark.parametrize("log", [False, True])
def test_a_noise_that_is_not_there_has_an_upper_limit_alone(fit, log):
    model = Model(
        hidden=("level",),
        measured={"x": lambda x, p, now: Normal(x[0], p.tau)},
        parameters=RANGES | {"tau": Parameter(1e-4, 3, log=log)},
        drift=lambda x, p, now: p.k * (p.theta - x),
        diffusion=lambda x, p, now: p.sigma,
        time_unit="step",
    )
    results = fit(model, values := record(400, 3))
    found = results.calibration()
    assert found.uncertainty["tau"].low is None
    at_limit = fit(model, values, parameters={"tau": found.uncertainty["tau"].high}).calibration()
    assert found.log_likelihood - at_limit.log_likelihood == pytest.approx(1.92, abs=0.05)


def test_a_score_with_kinks_has_the_error_of_a_median_regression(fit):
    score = Score(lambda forecast, observed: np.mean(np.abs(forecast.mean - observed)))
    options = {"leads": [1], "parameters": {"sigma": 0.7}}
    fits = (fit(relaxing(), record(800, seed), score, **options) for seed in range(5))
    errors = [each.calibration().uncertainty["k"].standard_error for each in fits]
    exact = np.sqrt(np.pi / 2 * np.expm1(2 * TRUTH["k"]) / 800)
    np.testing.assert_allclose(np.log(errors), np.log(exact), atol=0.7)


@pytest.mark.parametrize("summary", [np.median, lambda errors: np.mean(errors > 0.5)])
def test_a_rough_score_claims_neither_precision_nor_ignorance(fit, summary):
    score = Score(lambda forecast, observed: summary(np.abs(forecast.mean - observed)))
    results = fit(relaxing(), record(800), score, leads=[1], parameters={"sigma": 0.7})
    found = results.calibration()
    assert found.parameters["k"] == pytest.approx(TRUTH["k"], abs=0.2)
    assert (found.uncertainty, found.unidentified) == ({}, [])


def test_an_unfinished_search_has_no_intervals(fit):
    found = fit(relaxing(), record(200), trials=24).calibration()
    assert (found.uncertainty, found.uncertainty_method) == ({}, None)


@pytest.mark.study
@pytest.mark.parametrize("score", SCORES)
def test_intervals_hold_the_truth_in_200_twins(fit, score):
    held = []
    for seed in range(200):
        found = fit(relaxing(), record(1000, seed), score).calibration().uncertainty
        held.append([found[key].low < value < found[key].high for key, value in TRUTH.items()])
    print(shares := np.mean(held, axis=0))
    assert ((shares >= 0.9) & (shares <= 0.98)).all()
