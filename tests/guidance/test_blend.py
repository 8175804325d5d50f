"""The blend, on synthetic records in which the best forecast is known."""

import numpy as np
import pytest

from calibrate.record import Guidance, Record
from calibrate.verification.blend import blend

STARTS, LEADS = np.arange(200, 9000, 4), np.arange(1, 9)
TRAINING, LATER = range(6000), STARTS[STARTS > 6000][:-3]


def world(turn):
    """Each run is the outcome plus noise of the same variance, and then turned."""
    random = np.random.default_rng(0)
    truth = random.standard_normal((9010, 2))
    runs = (truth[STARTS[:, None] + LEADS] + random.standard_normal((len(STARTS), 8, 2))) @ turn
    return Record(truth, ("a", "b"), guidance=Guidance("g", ("a", "b"), STARTS, LEADS, runs, runs))


@pytest.mark.parametrize("rotating", [False, True])
def test_it_reaches_the_best_error_from_one_run_and_from_two(rotating):
    record = world(np.array([[0.6, 0.8], [-0.8, 0.6]]))
    found = blend(record, TRAINING, LATER, LEADS, delay=1, rotating=rotating)
    squares = np.square(record.at(found.valid) - found.mean).mean(axis=(0, 2))
    best = np.repeat([1 / 3, 1 / 2], 4)  # The earlier run reaches four leads.
    assert squares == pytest.approx(best, rel=0.1)
    assert found.covariance[0].diagonal(0, 1, 2).mean(axis=1) == pytest.approx(best, rel=0.1)


def test_without_symmetry_it_learns_a_flipped_column_and_an_offset():
    record = world(np.diag([1.0, -1.0]))
    record = record.with_values(record.values + np.array([40, -7]))
    found = blend(record, TRAINING, LATER, LEADS)
    assert np.square(record.at(found.valid) - found.mean)[:, -1].mean() == pytest.approx(0.5, 0.1)


def test_too_few_runs_give_no_forecast():
    assert np.isnan(blend(world(np.eye(2)), range(240), LATER, LEADS).mean).all()
