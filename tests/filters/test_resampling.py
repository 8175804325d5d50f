import numpy as np
import pytest
from numba import njit

from calibrate.filters.resampling import put_in_bins, resample

# Helpers can be called only from compiled code.
binned = njit(lambda values, low, high, bins: put_in_bins(values, low, high, bins))
resampled = njit(lambda particles, bins, offset, work: resample(particles, bins, offset, work))


@pytest.mark.parametrize("offset", [0, 0.37, 1 - 2.0**-53])
@pytest.mark.parametrize("alive", [1, 40, 1000])
def test_picks_are_evenly_spaced_along_the_weights_in_the_order_of_the_bins(offset, alive):
    random, count = np.random.default_rng(alive), 1000
    values, weights = random.standard_normal(count), random.exponential(size=count) ** 3
    dead = random.permutation(count)[alive:]
    weights[dead], values[dead] = 0, np.resize([np.nan, np.inf, -1e300, 0], len(dead))
    weights /= weights.sum()
    living, bins = values[weights > 0], np.empty(count, np.int64)
    binned(values, living.min(), living.max(), bins)
    order = np.argsort(bins, kind="stable")
    assert (np.diff(values[order][weights[order] > 0]) >= -np.ptp(living) / (count - 1)).all()

    particles = np.array([np.arange(count), weights])
    resampled(particles, bins, offset, np.empty((4, count + 2), np.int64))
    # A pick at either very end belongs to the nearest particle that has any weight.
    picks = ((np.arange(count) + 1 - offset) / count).clip(1e-13, 1 - 1e-13)
    expected = order[np.searchsorted(weights[order].cumsum(), picks)]
    np.testing.assert_array_equal(particles[0, 1:-1], expected[1:-1])
    assert weights[particles[0].astype(int)].all()
