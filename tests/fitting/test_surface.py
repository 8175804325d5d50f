"""The end of a noisy search, on surfaces whose minimum is known."""

import numpy as np
import pytest

from calibrate.fitting.response_surface import Ellipsoid, ResponseSurface


def searched(loss, count, noise, seed):
    random = np.random.default_rng(seed)

    def noisy(points):
        return loss(points) + random.normal(0, 3) + random.normal(0, noise, len(points))

    points = random.uniform(0.2, 0.6, (120, count))
    surface = ResponseSurface(Ellipsoid.around(points, noisy(points)), seed)
    while not surface.finished:
        points = surface.ask()
        surface.tell(points, noisy(points))
    return surface


@pytest.mark.parametrize("seed", range(3))
def test_it_ends_far_nearer_the_minimum_than_its_noise(seed):
    precision = np.linalg.inv([[4, 3.5, 0], [3.5, 4, 0], [0, 0, 0.2]]) * 1e4

    def loss(points):
        offsets = points - [0.45, 0.35, 0.5]
        return np.sum(offsets @ precision * offsets, axis=-1) / 2

    surface = searched(loss, 3, 0.5, seed)
    assert surface.converged
    assert loss(surface.centre) < 0.05


def test_a_few_losses_far_too_high_do_not_lead_it_astray():
    random = np.random.default_rng(0)

    def loss(points):
        lost = random.exponential(500, len(points)) * (random.random(len(points)) < 0.05)
        return 5000 * np.sum((points - 0.4) ** 2, axis=-1) + lost

    surface = searched(loss, 6, 1, 0)
    assert surface.converged
    assert 5000 * np.sum((surface.centre - 0.4) ** 2) < 0.1


def test_a_minimum_beyond_the_range_ends_on_its_bound():
    surface = searched(lambda points: 200 * np.sum((points - [-0.1, 0.4]) ** 2, -1), 2, 0.3, 0)
    assert surface.centre == pytest.approx([0, 0.4], abs=0.015)
