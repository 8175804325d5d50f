"""A search goes on until it has converged, and says so only then."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from calibrate import Model, Parameter, Score

UNLIMITED = {"search": {}}


def linear_study(size):
    """A study with size² + size parameters, its data, and the loss of least squares."""
    random, values = np.random.default_rng(1), np.zeros((900, size))
    step = expm(-0.2 * np.eye(size) + 0.06 * random.standard_normal((size, size)))
    for row in range(1, len(values)):
        values[row] = step @ values[row - 1] + 0.5 * random.standard_normal(size)
    names = [f"x{i}" for i in range(size)]
    rates = {f"a{i}{j}": Parameter(-0.6, 0.6) for i in range(size) for j in range(size)}
    noises = {f"s{i}": Parameter(0.1, 2, log=True) for i in range(size)}
    model = Model(
        observed=names,
        parameters=rates | noises,
        drift=lambda x, p, season: np.reshape([getattr(p, k) for k in rates], (size, size)) @ x,
        diffusion=lambda x, p, season: [getattr(p, name) for name in noises],
        time_unit="step",
    )
    study = {
        "data": {"training": [0, 699], "validation": [700, 890], "standardize": False},
        "verification": {"leads": 2},
        "strategies": {"m": {"model": model, "score": "log_score", "leads": [1]}},
    }
    residuals = np.linalg.lstsq(values[:699], values[1:700])[1] / 699
    least = np.sum(np.log(2 * np.pi * np.e * residuals)) / 2
    return study, pd.DataFrame(values, columns=names).rename_axis("step"), least


@pytest.mark.parametrize("size", [2, pytest.param(5, marks=pytest.mark.study)])
def test_a_linear_model_ends_at_least_squares(tune, size):
    study, data, least = linear_study(size)
    results = tune(study, data)
    assert results.calibration().score.converged
    assert results.calibration().score.confirmed == pytest.approx(least, abs=0.02)
    assert results.comparison.recommended == "m"


def test_a_search_cut_short_says_so_and_is_not_recommended(tune):
    study, data, least = linear_study(3)
    results = tune(study, data, trials=120)
    score = results.calibration().score
    assert score.confirmed > least + 0.05
    assert (score.trials, score.converged, results.comparison.recommended) == (120, False, None)
    assert any("still falling after 120 trials" in remark for remark in results.remarks)


def test_trials_are_the_most_that_is_spent_and_do_not_change_the_path(tune, small_study):
    whole = tune(small_study(**UNLIMITED))
    assert tune(small_study(), trials=5000).strategies == whole.strategies
    begun = tune(small_study(), trials=50)
    assert tune(small_study(**UNLIMITED), out=begun.folder).strategies == whole.strategies


def test_a_local_search_finishes_what_random_trials_began(tune, small_study, tmp_path):
    best = tune(small_study(**UNLIMITED)).calibration().score
    study = small_study(search={"sampler": "random"})
    whole = tune(study)
    assert whole.calibration().score.converged
    assert whole.calibration().score.search == pytest.approx(best.search, abs=1e-3)
    begun = tune(study, trials=whole.calibration().score.trials - 30)
    assert tune(study, out=begun.folder).strategies == whole.strategies


def test_a_rough_score_still_ends(tune, small_study):
    def rough(forecast, observed):
        error = np.mean((forecast.mean - observed) ** 2)
        return error * (1 + 0.01 * np.sin(1e9 * error))

    score = tune(small_study({"score": Score(rough)}, **UNLIMITED)).calibration().score
    assert score.converged
    assert score.trials < 3000


def test_a_search_that_divergence_holds_back_has_not_converged(tune, small_study, frame):
    model = Model(
        observed=("x",),
        parameters={"sigma": Parameter(0.01, 1, log=True)},
        drift=lambda x, p, season: 0.2 - 0.1 * np.sqrt(x),
        diffusion=lambda x, p, season: p.sigma,
        time_unit="day",
    )
    positive = (frame["RMM1"] - frame.loc["2001":"2003", "RMM1"].min() + 0.1).clip(lower=0.1)
    results = tune(small_study({"model": model}, **UNLIMITED), positive)
    assert not results.calibration().score.converged
    assert any("calibrate check" in remark for remark in results.remarks)


def test_parameters_that_act_only_together_are_named(tune, small_study):
    model = Model(
        observed=("x",),
        parameters={
            "rate": Parameter(0.01, 0.3, log=True),
            "c": Parameter(0.1, 10, log=True),
            "sigma": Parameter(0.01, 2),
        },
        drift=lambda x, p, season: -p.rate * x,
        diffusion=lambda x, p, season: p.c * p.sigma,
        time_unit="day",
    )
    results = tune(small_study({"model": model}, {"columns": ["RMM1"]}, **UNLIMITED))
    found = {each.parameter: each.constrained for each in results.strategies["one"].profiles}
    assert found == {"rate": True, "c": False, "sigma": False}
    assert any("c and sigma only in combination" in remark for remark in results.remarks)
