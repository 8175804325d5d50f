"""A search goes on until it has converged, and says so only then."""

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from scipy.linalg import expm

from calibrate import Model, Normal, Parameter, Score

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


@pytest.mark.parametrize("size", [2, 5])
def test_a_linear_model_ends_at_least_squares(tune, size):
    study, data, least = linear_study(size)
    results = tune(study, data)
    assert results.calibration().score.converged
    assert results.calibration().score.confirmed == pytest.approx(least, abs=0.02)
    assert results.comparison.recommended == "m"


def test_a_search_cut_short_says_so_and_is_not_recommended(tune):
    study, data, least = linear_study(3)
    results = tune(study, data, trials=38)
    score = results.calibration().score
    assert score.confirmed > least + 0.05
    assert (score.trials, score.converged, results.comparison.recommended) == (38, False, None)
    assert any("still falling after 38 trials" in remark for remark in results.remarks)


def test_trials_are_the_most_that_is_spent_and_do_not_change_the_path(tune, small_study):
    whole = tune(small_study(**UNLIMITED))
    assert tune(small_study(), trials=5000).strategies == whole.strategies
    for budget in 1, 37, 50:
        begun = tune(small_study(), trials=budget)
        journal = JournalStorage(JournalFileBackend(str(begun.folder / "trials.journal")))
        stored = sum(each.n_trials for each in optuna.get_all_study_summaries(journal))
        assert stored <= begun.calibration().score.trials == budget
    assert tune(small_study(**UNLIMITED), out=begun.folder).strategies == whole.strategies


def test_a_local_search_finishes_what_random_trials_began(tune, small_study, tmp_path):
    best = tune(small_study(**UNLIMITED)).calibration().score
    study = small_study(search={"sampler": "random"})
    whole = tune(study)
    assert whole.calibration().score.converged
    assert whole.calibration().score.search == pytest.approx(best.search, abs=1e-3)
    begun = tune(study, trials=whole.calibration().score.trials - 3)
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


@pytest.mark.parametrize(
    ("size", "score"), [(1, "likelihood"), (3, "log_score"), (12, "likelihood")]
)
def test_the_linear_inverse_model_ends_at_least_squares(tune, size, score):
    _, data, _ = linear_study(size)
    fit = {"model": "lim", "score": score} | ({} if score == "likelihood" else {"leads": [1]})
    found = tune({"data": {"columns": list(data)}, "strategies": {"m": fit}}, data).calibration()
    values = ((data - data.mean()) / data.std(ddof=0)).to_numpy()
    flow = np.linalg.lstsq(values[:-1], values[1:])[0].T
    errors = values[1:] - values[:-1] @ flow.T
    least = np.linalg.slogdet(2 * np.pi * np.e * errors.T @ errors / 899)[1] / 2
    if score == "likelihood":
        least = -899 * (least + np.log(data.std(ddof=0)).sum())
    assert found.score.converged
    assert found.score.confirmed == pytest.approx(least, abs=0.01)
    matrix = np.reshape(
        [v for k, v in found.parameters.items() if k.startswith("A[")], (size, size)
    )
    np.testing.assert_allclose(expm(matrix), flow, atol=1e-3)
    assert all(
        each.low < found.parameters[key] < each.high for key, each in found.uncertainty.items()
    )


def test_a_descent_leaves_the_plateau_of_a_vanishing_noise(tune):
    """On the Nile, either noise alone is a local optimum of the logarithmic ranges."""
    for seed in range(4):
        found = tune("nile", None, seed=seed).calibration()
        assert found.log_likelihood == pytest.approx(-632.546, abs=0.001)


@pytest.mark.parametrize("widest", [20, 1e4])
def test_a_wide_linear_range_does_not_hide_a_slow_rate(tune, widest):
    """Wherever the rate is fast the record looks like white noise, along a level ridge."""
    _, data, _ = linear_study(1)
    model = Model(
        observed=("x0",),
        parameters={"k": Parameter(0, widest), "sigma": Parameter(0, 20)},
        drift=lambda x, p, now: -p.k * x,
        diffusion=lambda x, p, now: p.sigma,
        time_unit="step",
    )
    x = data["x0"].to_numpy()
    for seed in range(3):
        study = {"seed": seed, "strategies": {"m": {"model": model, "score": "likelihood"}}}
        found = tune(study, data).calibration()
        assert found.parameters["k"] == pytest.approx(
            -np.log(x[1:] @ x[:-1] / (x[:-1] @ x[:-1])), rel=0.01
        )
        assert found.on_bound == []


def test_without_gradients_a_range_from_zero_is_searched_once(tune, small_study):
    def median_error(forecast, observed):
        return np.median(np.abs(forecast.mean - observed))

    strategy = {
        "score": Score(median_error),
        "parameters": {"d_u": {"low": 0, "high": 3, "log": False}},
    }
    tuned = tune(small_study(strategy, **UNLIMITED)).strategies["one"]
    assert tuned.calibration.score.converged
    assert len(tuned.stages) == 1


def test_a_frequency_is_found_among_the_peaks_of_the_noise(tune):
    model = Model(
        hidden=("level",),
        measured={"y": lambda x, p, now: Normal(p.size * np.cos(p.w * now.time + p.phase), 1)},
        initial=lambda p, now: 0,
        parameters={"size": Parameter(0.1, 5), "w": Parameter(0.1, 3), "phase": Parameter(-4, 4)},
        drift=lambda x, p, now: 0,
    )
    values = 2 * np.cos(0.9 * np.arange(200) + 1) + np.random.default_rng(0).standard_normal(200)
    for seed in range(4):
        study = {"seed": seed, "strategies": {"m": {"model": model, "score": "likelihood"}}}
        found = tune(study, pd.DataFrame({"y": values}).rename_axis("step")).calibration()
        assert found.parameters["w"] == pytest.approx(0.9, abs=0.003)


@pytest.mark.parametrize(
    "missing", [np.s_[::2, 0], np.random.default_rng(0).random((900, 3)) < 0.4]
)
def test_the_linear_inverse_model_starts_from_a_record_with_gaps(tune, missing):
    _, data, _ = linear_study(3)
    values = data.to_numpy(copy=True)
    values[missing] = np.nan
    study = {
        "data": {"columns": list(data)},
        "strategies": {"m": {"model": "lim", "score": "likelihood"}},
    }
    whole, gappy = (tune(study, e).calibration() for e in (data, data.where(np.isfinite(values))))
    assert gappy.score.converged
    assert gappy.parameters == pytest.approx(whole.parameters, abs=0.1)
