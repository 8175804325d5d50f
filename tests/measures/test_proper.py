import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from calibrate.measures import (
    energy_score,
    ensemble_crps,
    gaussian_crps,
    log_score,
    mahalanobis_squared,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ENSEMBLE_SCORES = [ensemble_crps, energy_score]


def standard_members(cases, size, antithetic):
    noise = np.random.default_rng(size).standard_normal((cases, size, 2))
    if antithetic:
        noise[:, size // 2 :] = -noise[:, : size // 2]
    return noise


@given(columns=st.integers(1, 6), seed=st.integers(0, 999))
def test_gaussian_scores_match_scipy(columns, seed):
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((columns, columns + 2))
    covariance, mean = factor @ factor.T, rng.standard_normal(columns)
    observed = rng.standard_normal((3, 4, columns))
    density = stats.multivariate_normal(mean, covariance).logpdf(observed)
    error = observed - mean
    distance = np.sum(error @ np.linalg.inv(covariance) * error, axis=-1)
    assert log_score(mean, covariance, observed) == pytest.approx(-density)
    assert mahalanobis_squared(mean, covariance, observed) == pytest.approx(distance)


@pytest.mark.parametrize("score", [log_score, mahalanobis_squared])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_only_the_singular_cases_are_nan(score, precision):
    lines = np.random.default_rng(0).standard_normal((200, 2))
    broken = [np.zeros((2, 2)), -np.eye(2), [[1, 2], [2, 1]], np.full((2, 2), np.nan)]
    covariance = [np.diag([1e-12, 1e12]), *broken, *(lines[:, :, None] * lines[:, None])]
    values = score(np.zeros(2), np.array(covariance, dtype=precision), np.ones(2))
    assert np.isfinite(values[0])
    assert np.isnan(values[1:]).all()


def test_gaussian_crps_is_the_integral_of_its_definition():
    x = np.linspace(-30, 30, 600_001)
    integral = np.trapezoid((stats.norm(1, 2).cdf(x) - (x >= -0.5)) ** 2, x)
    crps = gaussian_crps(np.array([1, 1, -0.5, 1]), np.array([2, 0, 0, np.nan]), np.array(-0.5))
    assert crps == pytest.approx([integral, 1.5, 0, np.nan], abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("antithetic", [False, True])
@pytest.mark.parametrize("size", [4, 10, 52, 200])
def test_ensemble_scores_are_unbiased(size, antithetic):
    members, observed = standard_members(400_000 // size, size, antithetic), np.array([0.6, -0.8])
    # Distances between Gaussian points in the plane follow Rice and Rayleigh distributions.
    exact = {
        energy_score: stats.rice(1).mean() - math.sqrt(math.pi) / 2,
        ensemble_crps: gaussian_crps(np.zeros(2), np.ones(2), observed),
    }
    for score, truth in exact.items():
        values = score(members, observed, antithetic=antithetic)
        assert np.all(np.abs(values.mean(axis=0) - truth) < 4 * stats.sem(values))


@pytest.mark.parametrize("size", [2, 3, 11, 50, 51, 400])
@pytest.mark.peer
def test_ensemble_scores_match_scoringrules(size):
    peer = pytest.importorskip("scoringrules")
    members, observed = standard_members(20, size, False), standard_members(20, 1, False)[:, 0]
    options = {"estimator": "fair", "backend": "numpy"}
    crps = peer.crps_ensemble(observed, members, m_axis=1, **options)
    energy = peer.es_ensemble(observed, members, **options)
    assert ensemble_crps(members, observed, antithetic=False) == pytest.approx(crps)
    assert energy_score(members, observed, antithetic=False) == pytest.approx(
        energy, abs=1e-12 if size <= 51 else 0.02
    )


def test_energy_score_bears_members_that_arrive_sorted():
    members = np.sort(standard_members(200, 500, False)[..., :1], axis=1)
    crps = ensemble_crps(members, np.zeros(1), antithetic=False)
    energy = energy_score(members, np.zeros(1), antithetic=False)
    assert energy.mean() == pytest.approx(crps.mean(), abs=0.01)


@pytest.mark.parametrize("score", ENSEMBLE_SCORES)
def test_blocks_layout_and_precision_change_nothing(score):
    rng = np.random.default_rng(0)
    members = (300 + rng.standard_normal((2, 70, 2, 1000))).astype(np.float32).swapaxes(-1, -2)
    observed = 300 + rng.standard_normal((70, 2))
    before = members.copy()
    singly = [
        [
            score(case.astype(float), y, antithetic=True)
            for case, y in zip(row, observed, strict=True)
        ]
        for row in members
    ]
    assert score(members, observed, antithetic=True) == pytest.approx(np.array(singly), abs=1e-4)
    assert np.array_equal(members, before)


@pytest.mark.parametrize("score", ENSEMBLE_SCORES)
def test_what_cannot_be_scored_is_nan(score):
    members, observed = standard_members(4, 6, False), np.zeros((4, 2))
    members[0, 2], members[1, 3], observed[2] = np.nan, np.inf, np.nan
    values = score(members, observed, antithetic=False)
    assert np.isnan(values[:3]).all()
    assert np.isfinite(values[3]).all()
    assert np.isnan(score(members[3, :1], observed[3], antithetic=False)).all()
    assert np.isnan(score(members[3, :2], observed[3], antithetic=True)).all()
