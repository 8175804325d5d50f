import math

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

from calibrate.measures import information, nongaussian_information

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
# By this much a uniform variable's entropy falls short of a Gaussian's of the same variance.
UNIFORM_DEFICIT = math.log(2 * math.pi * math.e / 12) / 2


def gaussians(starts, columns=1, memory=0.0, seed=0):
    """Two independent series of unit variance, with lag-one autocorrelation `memory`."""
    noise = np.random.default_rng(seed).standard_normal((2, starts + 500, columns))
    return lfilter([math.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 500:]


def uniform(gaussian):
    return (ndtr(gaussian) - 0.5) * math.sqrt(12)


@pytest.mark.parametrize(("memory", "tolerance"), [(0, 0.03), (0.95, 0.07)])
def test_gaussian_samples_get_the_gaussian_values(memory, tolerance):
    differences = []
    for seed in range(16):
        signal, noise = gaussians(1050, 2, memory, seed)
        pair = 0.5 * signal + 0.2, 0.6 * signal + 0.8 * noise
        differences.append(np.subtract(nongaussian_information(*pair), information(*pair)))
    assert np.mean(differences, axis=0) == pytest.approx([0, 0, 0], abs=tolerance)


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("columns", [1, 2])
def test_entropy_and_relative_entropy_of_uniform_samples(columns, memory):
    signal, noise = gaussians(12_000, columns, memory)
    truth = columns * UNIFORM_DEFICIT
    entropy = nongaussian_information(signal, signal + uniform(noise)).entropy
    relative_entropy = nongaussian_information(signal, uniform(noise)).relative_entropy
    assert entropy == pytest.approx(-truth, abs=0.07)
    assert relative_entropy == pytest.approx(truth, abs=0.07)


def test_entropy_of_heavy_tailed_errors():
    signal = gaussians(12_000)[0]
    errors = np.random.default_rng(1).laplace(size=signal.shape)
    truth = 1 + math.log(2) - math.log(2 * math.pi * math.e) / 2
    assert nongaussian_information(signal, signal + errors).entropy == pytest.approx(
        truth, abs=0.03
    )


@pytest.mark.parametrize("memory", [0, 0.9])
def test_mutual_information_survives_a_distortion_that_misleads_the_gaussian_form(memory):
    signal, noise = gaussians(12_000, memory=memory)
    pair = signal, np.exp(0.9 * signal + math.sqrt(0.19) * noise)
    truth = -math.log(0.19) / 2
    assert nongaussian_information(*pair).mutual_information == pytest.approx(truth, abs=0.07)
    assert information(*pair).mutual_information < truth - 0.3


def test_rounding_adds_no_information():
    signal, noise = gaussians(8000)
    pair = signal.round(1), (signal + noise).round(1)
    truth = [0, (1 - math.log(2)) / 2, math.log(2) / 2]
    assert nongaussian_information(*pair) == pytest.approx(truth, abs=0.05)


def test_units_shift_only_the_entropy_and_calls_repeat():
    signal, noise = gaussians(500, 2)
    observed = signal + uniform(noise)
    plain = nongaussian_information(signal, observed)
    scaled = nongaussian_information(10 * signal + 3, 10 * observed + 3)
    assert scaled == pytest.approx(np.add(plain, [2 * math.log(10), 0, 0]))
    assert nongaussian_information(signal, observed) == plain


def test_a_value_that_repeats_often_stays_finite():
    signal, noise = gaussians(1000)
    measures = nongaussian_information(signal.clip(0), (signal + noise).clip(0))
    assert np.isfinite(measures).all()


def test_what_cannot_be_estimated_is_nan():
    signal, noise = gaussians(200, 2)
    for forecast in np.zeros_like(signal), np.where(signal > 2, np.inf, signal), noise:
        assert math.isnan(nongaussian_information(forecast, noise).criterion)
    assert math.isnan(nongaussian_information(signal[:20], noise[:20]).criterion)
