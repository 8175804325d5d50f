"""Small ensembles drawn from a known Gaussian, against that Gaussian's own scores."""

import numpy as np
import pytest
from scipy import stats

from calibrate.measures import Sampling, gaussian_crps, log_score, mahalanobis_squared

pytestmark = pytest.mark.filterwarnings("error")
CASES = 60_000
ROOT = np.array([[1.5, 0, 0], [0.8, 0.6, 0], [-1, 0.3, 2]])


def ensembles(columns, size, antithetic):
    """The members' mean and covariance, an outcome, and the true covariance."""
    root = ROOT[:columns, :columns]
    draws = np.random.default_rng(size).standard_normal((CASES, size + 1, columns)) @ root.T
    observed, members = draws[:, 0], draws[:, 1:]
    if antithetic:
        members[:, size // 2 :] = -members[:, : size // 2]
    anomalies = members - (mean := members.mean(axis=1))[:, None]
    return mean, anomalies.mT @ anomalies / (size - (not antithetic)), observed, root @ root.T


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize(("size", "antithetic"), [(9, False), (21, False), (16, True)])
def test_the_log_score_and_the_regions_are_those_of_the_true_distribution(
    columns, size, antithetic
):
    mean, covariance, observed, true = ensembles(columns, size, antithetic)
    sampling = Sampling(size, antithetic)
    for outcomes in observed, 1.3 * observed + 0.4:  # fair also when the forecast is wrong
        truth = -stats.multivariate_normal(cov=true).logpdf(outcomes)
        excess = log_score(mean, covariance, outcomes, sampling) - truth
        error = stats.sem(excess)
        assert abs(excess.mean()) < 4 * error
        assert (log_score(mean, covariance, outcomes) - truth).mean() > 10 * error
    distance = mahalanobis_squared(mean, covariance, observed)
    for probability in 0.5, 0.9:
        inside = distance <= sampling.region(probability, columns)
        assert inside.mean() == pytest.approx(probability, abs=0.007)


@pytest.mark.parametrize(("size", "antithetic"), [(5, False), (11, False), (8, True)])
def test_the_gaussian_crps_loses_its_excess(size, antithetic):
    mean, covariance, observed, _ = ensembles(1, size, antithetic)
    deviation = np.sqrt(covariance[:, 0])
    fair = gaussian_crps(mean, deviation, observed) - Sampling(size, antithetic).crps_excess(
        deviation
    )
    assert fair.mean() == pytest.approx(gaussian_crps(0.0, ROOT[0, 0], observed).mean(), rel=0.012)


def test_sizes_may_differ_by_case_and_too_few_give_no_score():
    mean, covariance, observed = np.zeros((5, 2)), np.tile(np.eye(2), (5, 1, 1)), np.ones((5, 2))
    sampling = Sampling(np.array([0, 2, 4, 5, 30]))
    scores = log_score(mean, covariance, observed, sampling)
    assert np.isnan(scores).tolist() == [False, True, True, False, False]
    assert scores[0] == log_score(mean, covariance, observed)[0]
    assert scores[4] == log_score(mean, covariance, observed, Sampling(30))[4]
    assert np.isnan(sampling.region(0.9, 2)).tolist() == [False, True, False, False, False]
