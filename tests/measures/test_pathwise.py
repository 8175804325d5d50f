import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrate.measures import (
    amplitude_error,
    amplitude_ratio,
    correlation,
    horizon,
    mjo_phase,
    phase_error,
    rmse,
)
from calibrate.measures.pathwise import horizons

pytestmark = pytest.mark.filterwarnings("error")
NAN = math.nan


def circle(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)


@given(st.floats(-179, 179), st.floats(0.1, 3))
def test_a_turned_and_shrunk_circle(turn, gain):
    angles = np.arange(0, 360, 7)
    observed, forecast = 2 * circle(angles), 2 * gain * circle(angles + turn)
    cosine = math.cos(math.radians(turn))
    assert correlation(forecast, observed) == pytest.approx(cosine, abs=1e-12)
    assert rmse(forecast, observed) ** 2 == pytest.approx(4 * (1 + gain**2 - 2 * gain * cosine))
    assert amplitude_ratio(forecast, observed) == pytest.approx(gain)
    assert amplitude_error(forecast, observed) == pytest.approx(2 * (gain - 1), abs=1e-12)
    assert phase_error(forecast, observed) == pytest.approx(turn, abs=1e-9)


def test_correlation_is_not_centred():
    assert correlation(np.array([[1.0], [2.0]]), np.array([[2.0], [1.0]])) == pytest.approx(0.8)


def test_a_zero_forecast_has_no_correlation_and_no_phase():
    observed = circle(np.array([10.0, 200.0]))
    assert math.isnan(correlation(0 * observed, observed))
    assert math.isnan(phase_error(0 * observed, observed))
    assert phase_error(np.array([circle(40.0), [0, 0]]), observed) == pytest.approx(30)


def test_phases_count_anticlockwise_from_the_negative_rmm1_axis():
    assert mjo_phase(circle(np.arange(-157.5, 180, 45))).tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert mjo_phase(np.array([[-1.0, 0.0], [-1.0, -0.0], [1.0, 0.0]])).tolist() == [1, 1, 5]


def test_horizons():
    leads = np.array([1, 2, 4, 8])
    curves = {
        3.0: [0.9, 0.6, 0.4, 0.7],
        5.0: [0.9, 0.6, NAN, 0.4],
        4.0: [0.9, 0.6, 0.5, 0.1],
        0.0: [NAN, 0.4, 0.9, 0.9],
        math.inf: [0.9, 0.8, 0.5, NAN],
        NAN: [NAN] * 4,
    }
    correlations = np.array(list(curves.values()))
    np.testing.assert_allclose(horizons(leads, correlations), list(curves))
    np.testing.assert_allclose([horizon(leads, each) for each in correlations], list(curves))
