import numpy as np
import pytest
from matplotlib.path import Path

from calibrate.measures.ellipses import Ellipse, pair_ellipses

MEAN = np.array([1.0, -2, 0.5, 3])
ROOT = np.array([[1, 0, 0, 0], [0.6, 0.5, 0, 0], [0.8, -0.7, 0.9, 0], [-0.3, 1.1, 0.2, 0.6]])
COVARIANCE = ROOT @ ROOT.T


@pytest.fixture(scope="module")
def members():
    return MEAN + np.random.default_rng(0).standard_normal((100_000, 4)) @ ROOT.T


def held(ellipse, points):
    return Path(ellipse.outline(200)).contains_points(points).mean()


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_an_ellipse_holds_its_share_of_a_large_ensemble(members, probability):
    ellipse = Ellipse.credible(MEAN[:2], COVARIANCE[:2, :2], probability)
    assert held(ellipse, members[:, :2]) == pytest.approx(probability, abs=0.005)


def test_the_conditional_ellipse_holds_half_of_the_members_near_the_value_given(members):
    found = pair_ellipses(MEAN, COVARIANCE, [0, 1], [2, 3])
    near = members[np.linalg.norm(members[:, 2:] - found.given, axis=1) < 0.25, :2]
    assert held(found.conditional, near) == pytest.approx(0.5, abs=0.04)
    assert held(found.marginal, members[:, :2]) == pytest.approx(0.5, abs=0.005)
    np.testing.assert_allclose(near.mean(axis=0), found.conditional.centre, atol=0.05)


def test_the_centres_are_the_regression_on_the_other_ellipse():
    found = pair_ellipses(MEAN, COVARIANCE, [0, 1], [2, 3])
    precision = np.linalg.inv(COVARIANCE)
    slopes = -np.linalg.solve(precision[:2, :2], precision[:2, 2:])
    causes = np.linalg.solve(slopes, (found.centres.outline() - MEAN[:2]).T).T
    offsets = np.vstack([causes, found.given - MEAN[2:]])
    distances = np.vecdot(offsets @ np.linalg.inv(COVARIANCE[2:, 2:]), offsets)
    np.testing.assert_allclose(distances, 2 * np.log(2))


def test_units_change_only_the_scale():
    units = np.array([1e-6, 1e6, 1e8, 1e-8])
    plain = pair_ellipses(MEAN, COVARIANCE, [0, 1], [2, 3])
    scaled = pair_ellipses(MEAN * units, COVARIANCE * np.outer(units, units), [0, 1], [2, 3])
    for before, after in zip(plain[:3], scaled[:3], strict=True):
        axes = after.axes / units[:2, None]
        np.testing.assert_allclose(axes @ axes.T, before.axes @ before.axes.T)


def test_a_pair_without_spread_tells_nothing_and_is_a_point():
    covariance = np.diag([1.0, 4, 0, 0])
    found = pair_ellipses(MEAN, covariance, [0, 1], [2, 3])
    np.testing.assert_allclose(found.conditional.outline(), found.marginal.outline())
    assert (Ellipse.credible(MEAN[2:], covariance[2:, 2:]).outline() == MEAN[2:]).all()
