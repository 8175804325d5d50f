"""The formulas for categories, against closed forms, enumeration and a peer."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

from calibrate.measures import mjo_phase
from calibrate.measures.categories import Probabilities, gaussian_octants, octant, tally

TRUE = np.array([0.1, 0.2, 0.3, 0.4])


def scores(categories, outcomes, count=4, antithetic=False, present=None):
    counts = tally(np.int8(categories), count, antithetic=antithetic, present=present)
    found = Probabilities.of_tally(counts)
    return np.array([found.brier(outcomes), found.rps(outcomes)])


def unlimited(outcome):
    errors = TRUE - (np.arange(4) == outcome)
    return [np.sum(errors**2) / 2, np.sum(errors.cumsum() ** 2)]


@pytest.mark.parametrize(("size", "outcome"), [(2, 0), (3, 2), (5, 3)])
def test_over_all_possible_ensembles_the_score_is_that_of_unlimited_members(size, outcome):
    members = np.array(list(product(range(4), repeat=size)))
    assert scores(members, outcome) @ TRUE[members].prod(axis=1) == pytest.approx(
        unlimited(outcome)
    )


@pytest.mark.parametrize("absent", [[], [1], [0, 3], [0, 4]])
def test_antithetic_pairs_are_fair_too_also_with_members_absent(absent):
    # Ten equally likely draws u, whose mirror is 9 - u.
    draws = np.array(list(product(range(10), repeat=3)))
    members = np.searchsorted([1, 3, 6], np.hstack([draws, 9 - draws]), side="right")
    present = np.tile(~np.isin(np.arange(6), absent), (len(members), 1))
    fair = scores(members, 1, antithetic=True, present=present if absent else None)
    assert fair.mean(axis=1) == pytest.approx(unlimited(1))
    assert scores(members, 1, present=present).mean(axis=1)[1] < unlimited(1)[1] - 0.005


def test_one_member_is_scored_as_it_is_and_none_is_not_scored():
    present = np.array([[False, True], [False, False]])
    found = scores([[0, 3], [0, 3]], 1, present=present)
    np.testing.assert_array_equal(found, [[1, np.nan], [2, np.nan]])


def test_counts_of_many_members_do_not_overflow():
    members = np.repeat([[0, 3]], 100, axis=1)
    assert tally(np.int8(members), 4, antithetic=True)[:, 0].tolist() == [
        100,
        0,
        0,
        100,
        100,
        100,
        300,
    ]


@pytest.mark.peer
def test_scores_agree_with_scoringrules():
    peer, random = pytest.importorskip("scoringrules"), np.random.default_rng(0)
    members, outcomes = random.integers(4, size=(50, 7)), random.integers(4, size=50)
    # The RPS of numbered categories is their CRPS, and the Brier score that of a 0 or a 1.
    fair = {"estimator": "fair", "backend": "numpy"}
    rps = peer.crps_ensemble(outcomes * 1.0, members * 1.0, **fair)
    brier = peer.crps_ensemble((outcomes > 1) * 1.0, (members > 1) * 1.0, **fair)
    assert scores(members, outcomes)[1] == pytest.approx(rps)
    assert scores(members > 1, outcomes > 1, count=2)[0] == pytest.approx(brier)

    given = random.dirichlet(np.ones(4), size=50)
    expected = peer.rps_score(outcomes + 1, given, backend="numpy")
    assert Probabilities.exact(given.T).rps(outcomes) == pytest.approx(expected)
    binary = Probabilities.exact(np.array([1 - given[:, 0], given[:, 0]]))
    expected = peer.brier_score((outcomes > 1) * 1.0, given[:, 0], backend="numpy")
    assert binary.brier(outcomes > 1) == pytest.approx(expected)


def test_octants_are_the_mjo_phases_also_on_their_borders():
    points = np.array([each for each in product(np.arange(-3.0, 4), repeat=2) if any(each)])
    np.testing.assert_array_equal(octant(*points.T) + 1, mjo_phase(points))


@pytest.mark.parametrize("unit", [1, 1e-20, 1e20])
def test_a_round_gaussian_is_beyond_a_radius_as_rice_says(unit):
    random = np.random.default_rng(1)
    mean, deviation = random.normal(size=(300, 2)), np.exp(random.uniform(-4.5, 1, 300))
    found = gaussian_octants(mean * unit, (deviation[:, None, None] * unit) ** 2 * np.eye(2), unit)
    expected = stats.ncx2.sf(deviation**-2, 2, (mean**2).sum(axis=1) / deviation**2)
    assert found.sum(axis=0) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("mean", "covariance"),
    [([0.7, -0.9], [[0.5, 0.2], [0.2, 0.3]]), ([-1, 0.1], [[0.03, -0.05], [-0.05, 0.1]])],
)
def test_each_octant_of_a_tilted_gaussian_agrees_with_a_double_integral(mean, covariance):
    radii, angles = np.linspace(1, 7, 601), np.linspace(-np.pi, np.pi, 8 * 100 + 1)
    points = radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    density = stats.multivariate_normal(mean, covariance).pdf(points) * radii[:, None]
    rays = integrate.simpson(density, x=radii, axis=0)
    expected = np.diff(integrate.cumulative_simpson(rays, x=angles, initial=0)[::100])
    found = gaussian_octants(np.array([mean], float), np.array([covariance]), 1.0)
    assert found[:, 0] == pytest.approx(expected, abs=2e-4)
