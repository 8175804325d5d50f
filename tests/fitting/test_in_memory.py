"""`fit` and `objective`, on synthetic records."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import calibrate
from calibrate import InputError, Model, Parameter

RED = Model(
    observed=("x",),
    parameters={"k": Parameter(0.01, 2, log=True), "sigma": Parameter(0.1, 10, log=True)},
    drift=lambda x, p, now: -p.k * x,
    diffusion=lambda x, p, now: p.sigma,
    time_unit="step",
)


def red(seed):
    values = lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal(300))
    return pd.DataFrame({"x": values}).rename_axis("step")


def exact(table, k, sigma):
    x, deviation = table["x"].to_numpy(), sigma * np.sqrt(-np.expm1(-2 * k) / 2 / k)
    return norm.logpdf(x[1:], np.exp(-k) * x[:-1], deviation).sum()


@pytest.mark.parametrize("score", [{"score": "likelihood"}, {"score": "crps", "leads": [1, 3]}])
def test_fit_writes_nothing_and_gives_what_tune_does(tune, tmp_path, monkeypatch, score):
    monkeypatch.chdir(tmp_path)
    found = calibrate.fit(RED, red(0), seed=3, training=[0, 199], **score)
    assert not list(tmp_path.iterdir())
    study = {"data": {"training": [0, 199]}, "strategies": {"fit": {"model": RED} | score}}
    assert tune(study, red(0), seed=3).calibration() == found


def test_a_fit_near_another_takes_one_descent_to_the_same_answer():
    first, whole = calibrate.fit(RED, red(0)), calibrate.fit(RED, red(1))
    for near in first, {"k": 1.5, "sigma": 0.2}:
        found = calibrate.fit(RED, red(1), near=near)
        assert found.log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)
        assert (found.score.descents, found.uncertainty_method) == (1, "Hessian")
        errors = found.table["standard_error"]
        assert errors.tolist() == pytest.approx(whole.table["standard_error"].tolist(), rel=0.03)


def test_the_objective_is_the_closed_form_with_its_gradient():
    score, point = calibrate.objective(RED, table := red(0)), {"k": 0.3, "sigma": 1.2}
    assert score(point) == pytest.approx(exact(table, **point))
    assert score([[0.3, 1.2], [1, 2]]) == pytest.approx([score(point), exact(table, 1, 2)])
    for name, slope in score.gradient(point).items():
        low, high = (exact(table, **point | {name: point[name] + h}) for h in (-1e-6, 1e-6))
        assert slope == pytest.approx((high - low) / 2e-6, rel=1e-5)
    assert score(pd.Series({"sigma": 1.2, "k": 0.3})) == score(point)
    assert score({"k": 0.3, "sigma": 0}) == -np.inf


def test_the_gradient_of_a_forecast_score_is_of_the_score_as_users_read_it():
    score = calibrate.objective(RED, red(0), score="rmse", leads=[2], parameters={"sigma": 1})
    low, high = score([[0.5 - 1e-5], [0.5 + 1e-5]])
    assert score.gradient({"k": 0.5})["k"] == pytest.approx((high - low) / 2e-5, rel=1e-4)


def test_a_fit_that_has_not_converged_says_so():
    with pytest.warns(UserWarning, match="still rising after 5 trials"):
        calibrate.fit(RED, red(0), trials=5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trails": 5}, "trials"),
        ({"near": {"k": 1}}, "a value for sigma"),
        ({"near": {"k": 1, "sigma": 1, "tau": 1}}, "unknown parameter 'tau'"),
        ({"near": {"k": "a", "sigma": 1}}, "as a number"),
        ({"scheme": "euler"}, "within ensemble"),
        ({"storage": "sqlite:///trials"}, "stores nothing"),
    ],
)
def test_a_mistake_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        calibrate.fit(RED, red(0), **keywords)
