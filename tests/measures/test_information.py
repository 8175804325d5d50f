import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrate import measures
from calibrate.io.records import read_record
from calibrate.measures import Information, information
from calibrate.record import ReadOptions

pytestmark = pytest.mark.filterwarnings("error")


def white(columns, starts=200):
    """A sample whose mean is exactly zero and whose covariance is exactly the identity."""
    values = np.random.default_rng(0).normal(size=(starts, columns))
    return np.linalg.qr(values - values.mean(axis=0))[0] * math.sqrt(starts - 1)


@given(st.integers(1, 4), st.floats(-0.99, 0.99), st.floats(0.01, 5), st.floats(-2, 2))
def test_closed_form(d, rho, gain, bias):
    observed, other = np.hsplit(white(2 * d), 2)
    found = information(gain * (rho * observed + math.sqrt(1 - rho**2) * other) + bias, observed)
    entropy = d / 2 * math.log(1 + gain**2 - 2 * gain * rho)
    relative = d / 2 * ((bias**2 + 1) / gain**2 - 1 + 2 * math.log(gain))
    assert found == pytest.approx((entropy, relative, -d / 2 * math.log(1 - rho**2)), abs=1e-9)


def test_only_the_entropy_changes_under_a_linear_map():
    observed, other = np.hsplit(white(4), 2)
    forecast, matrix = 0.5 * observed + 0.3 * other + 0.2, np.array([[1e4, 1e-3], [-2e4, 3e-3]])
    before = information(forecast, observed)
    after = information(forecast @ matrix + 100, observed @ matrix + 100)
    assert after == pytest.approx((before.entropy + math.log(50), *before[1:]))


def test_the_criterion_stays_finite_and_in_order():
    assert Information(math.log(2), math.log(4), math.log(3)).criterion == pytest.approx(2)
    values = [Information(0, p, 0).criterion for p in (10, 299, 301, 1e3, 1e20)]
    assert np.isfinite(values).all()
    assert (np.diff(values) > 0).all()


def test_what_needs_a_singular_covariance_is_nan():
    observed = white(2) + 0.1
    for forecast, undefined in [
        (np.full_like(observed, 0.1), [False, True, True]),
        (white(3)[:, [2]] * [0.3, 0.7], [False, True, True]),
        (0.3 * observed, [False, False, True]),
        (observed + 0.1, [True, False, True]),
        (np.full_like(observed, np.inf), [True, True, True]),
    ]:
        found = information(forecast, observed)
        assert np.isnan(found).tolist() == undefined
        assert math.isnan(found.criterion)
    for starts in range(5):
        few = white(4)[:starts]
        assert math.isnan(information(few[:, :2], few[:, 2:]).mutual_information)


def test_many_similar_columns_are_not_mistaken_for_singular():
    observed, other = np.hsplit(white(24), 2)
    mixing = 1 + 0.1 * np.eye(12)
    found = information((0.6 * observed + 0.8 * other) @ mixing, observed @ mixing)
    assert found.mutual_information == pytest.approx(-6 * math.log(0.64))


@pytest.mark.parametrize(
    ("lead", "phase_error", "expected"),
    [
        (5, 4.905, (0.8043, 0.8474, -0.0990, -1.0282, 0.0273, 1.0540, 0.4828)),
        (15, 8.734, (0.4700, 1.3118, -0.2811, -0.1550, 0.1881, 0.2577, 1.5947)),
        (25, 6.171, (0.2574, 1.4734, -0.4379, 0.0751, 0.4942, 0.0721, 2.5282)),
    ],
)
def test_a_damped_rotation_of_rmm(data, lead, phase_error, expected):
    options = ReadOptions(columns=("RMM1", "RMM2"))
    record = read_record(data / "mjo/rmm.74toRealtime.2022.txt", options)
    starts = np.arange(record.clock.step("2005-08-01"), record.clock.step("2009-01-01"))
    turned = record.at(starts) @ [1, 1j] * np.exp((-0.5 + 4j) * lead / 30)
    pair = np.stack([turned.real, turned.imag], axis=1), record.at(starts + lead)
    pathwise = measures.correlation(*pair), measures.rmse(*pair), measures.amplitude_error(*pair)
    found = information(*pair)
    assert (*pathwise, *found, found.criterion) == pytest.approx(expected, abs=5e-5)
    assert measures.phase_error(*pair) == pytest.approx(phase_error, abs=5e-4)
