import numpy as np
import pytest

from calibrate.record import Clock
from calibrate.record.forecasts import Forecasts


@pytest.mark.parametrize("pick", [slice(1, 3), [3, 0], np.arange(5) % 2 == 0, np.zeros(5, bool)])
def test_some_starts_share_what_all_did(pick):
    mean, shared = np.arange(30.0).reshape(5, 3, 2), np.arange(12.0).reshape(3, 2, 2)
    covariance = np.broadcast_to(shared, (5, 3, 2, 2))
    whole = Forecasts(
        "mine", ("a", "b"), Clock(), np.arange(5), np.arange(3), mean=mean, covariance=covariance
    )
    part = whole.take(pick)
    assert np.array_equal(part.mean, mean[pick])
    assert np.array_equal(part.covariance, covariance[pick])
    assert not part.covariance.size or np.shares_memory(part.covariance, shared)
