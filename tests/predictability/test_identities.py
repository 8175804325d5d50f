import numpy as np
import pytest
from scipy.linalg import expm, sqrtm
from scipy.stats import multivariate_normal

import calibrate
from calibrate.predictability import (
    Gaussian,
    LinearSystem,
    dispersion,
    predictable_components,
    predictive_information,
    signal,
)

MATRIX = np.array([[-0.5, -4, 1], [3, -0.8, 0.5], [0, 0.3, -1.5]])
NOISE = np.array([[0.6, 0, 0], [0.2, 0.9, 0], [0, -0.4, 1.3]])
SYSTEM = LinearSystem(MATRIX, np.array([0.2, 0, -1]), NOISE @ NOISE.T)
TIME = 0.4


def forecasts(system, time=TIME, count=200_000):
    starts = np.random.default_rng(0).multivariate_normal(*system.climate, count)
    return starts, system.forecast(Gaussian(starts, np.zeros((3, 3))), time)


def mutual_information(time):
    root = sqrtm(SYSTEM.climate.covariance)
    whitened = np.linalg.solve(root, expm(MATRIX * time) @ root)
    return -np.log(np.linalg.det(np.eye(3) - whitened @ whitened.T)) / 2


def test_the_climate_is_stationary():
    mean, covariance = SYSTEM.climate
    np.testing.assert_allclose(MATRIX @ mean + SYSTEM.forcing, 0, atol=1e-12)
    np.testing.assert_allclose(
        MATRIX @ covariance + covariance @ MATRIX.T + NOISE @ NOISE.T, 0, atol=1e-12
    )


def test_the_measures_are_the_integrals_that_define_them():
    forecast = SYSTEM.forecast(Gaussian(np.array([1.0, -2, 0.5]), np.zeros((3, 3))), TIME)
    one, climate = multivariate_normal(*forecast), multivariate_normal(*SYSTEM.climate)
    sample = one.rvs(400_000, random_state=1)
    divergence = np.mean(one.logpdf(sample) - climate.logpdf(sample))
    assert signal(forecast, SYSTEM.climate) + dispersion(forecast, SYSTEM.climate) == pytest.approx(
        divergence, rel=0.005
    )
    assert predictive_information(forecast, SYSTEM.climate) == pytest.approx(
        climate.entropy() - one.entropy()
    )


def test_both_measures_average_to_the_mutual_information():
    _, forecast = forecasts(SYSTEM)
    assert predictive_information(forecast, SYSTEM.climate) == pytest.approx(
        mutual_information(TIME)
    )
    relative_entropy = signal(forecast, SYSTEM.climate) + dispersion(forecast, SYSTEM.climate)
    assert relative_entropy.mean() == pytest.approx(mutual_information(TIME), rel=0.005)


def test_predictable_components_are_the_canonical_variates():
    starts, forecast = forecasts(SYSTEM)
    outcomes = forecast.mean + np.random.default_rng(2).multivariate_normal(
        np.zeros(3), forecast.covariance, len(starts)
    )
    (start_basis, _), (outcome_basis, _) = (
        np.linalg.qr(each - each.mean(axis=0)) for each in (starts, outcomes)
    )
    _, correlations, axes = np.linalg.svd(start_basis.T @ outcome_basis)
    ratios, weights = predictable_components(forecast.covariance, SYSTEM.climate.covariance)
    np.testing.assert_allclose(ratios, 1 - correlations**2, atol=0.005)
    np.testing.assert_allclose(
        forecast.covariance @ weights, SYSTEM.climate.covariance @ weights * ratios
    )
    assert abs(np.corrcoef(outcomes @ weights[:, 0], outcome_basis @ axes[0])[0, 1]) > 0.99
    assert -np.log(ratios).sum() / 2 == pytest.approx(mutual_information(TIME))


@pytest.mark.parametrize("measure", [predictive_information, signal, dispersion])
def test_invariance_under_linear_maps(measure):
    mix, (_, forecast) = np.array([[2, 1, 0], [0, -30, 1], [1, 1, 0.1]]), forecasts(SYSTEM, count=5)
    mapped = [
        Gaussian(each.mean @ mix.T + 7, mix @ each.covariance @ mix.T)
        for each in (forecast, SYSTEM.climate)
    ]
    np.testing.assert_allclose(measure(*mapped), measure(forecast, SYSTEM.climate))


def test_predictability_decays_monotonically():
    by_lead = [forecasts(SYSTEM, time, count=1)[1] for time in np.arange(1, 60) / 10]
    information = [predictive_information(each, SYSTEM.climate) for each in by_lead]
    entropy = [
        signal(each, SYSTEM.climate)[0] + dispersion(each, SYSTEM.climate) for each in by_lead
    ]
    for values in information, entropy:
        assert (np.diff(values) < 0).all()
        assert 0 < values[-1] < 0.02


def test_ensembles_agree_with_the_closed_form(tune, small_study, frame, truth):
    """nonlinear4d with its nonlinearity switched off is linear2d, which has a formula."""
    linear = truth["linear2d"]
    switched_off = truth["nonlinear4d"] | {"gamma": 0, "sigma_omega": 0}
    exact, sampled = (
        calibrate.predictability_table(
            tune(small_study({"model": model, "parameters": p})).calibration(), frame, leads=40
        )
        for model, p in (("linear2d", linear), ("nonlinear4d", switched_off))
    )
    assert (exact.attrs["method"], sampled.attrs["method"]) == ("closed form", "ensembles")
    formula = -np.log1p(-np.exp(-2 * linear["d_u"] * exact.index * 12 / 365.2425))
    np.testing.assert_allclose(exact["mutual_information"], formula)
    shown = [
        "predictive_information",
        "signal",
        "dispersion",
        "mutual_information",
        "variance_ratio_1",
    ]
    np.testing.assert_allclose(sampled[shown], exact[shown], rtol=0.04, atol=0.04)


def test_the_slower_of_two_uncoupled_variables_is_the_leading_component(tune, small_study, frame):
    functions = {"drift": lambda x, *_: (-5 * x[0], -x[1]), "diffusion": lambda *_: (1, 2**0.5)}
    model = calibrate.Model(observed=("x", "y"), parameters={}, **functions)
    calibration = tune(small_study({"model": model}, {"standardize": False})).calibration()
    weights = calibrate.predictability_table(calibration, frame)[["weight_RMM1", "weight_RMM2"]]
    np.testing.assert_allclose(weights.abs(), [[0, 1]] * 60, atol=1e-9)
