import numpy as np
import pytest
from scipy.signal import lfilter

from calibrate.measures.chains import bulk_ess, r_hat, tail_ess


def red(memory, length=5000):
    return lfilter([1], [1, -memory], np.random.default_rng(0).standard_normal((4, length)))


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_effective_size_of_red_noise(memory):
    draws = red(memory)
    assert bulk_ess(np.exp(draws)) == pytest.approx(20_000 * (1 - memory) / (1 + memory), rel=0.15)
    assert r_hat(draws) < 1.01


def test_r_hat_sees_a_shifted_chain_a_wide_chain_and_a_common_trend():
    draws, first = red(0), np.eye(4, 1)
    for wrong in draws + first, draws * (1 + 2 * first), draws + np.linspace(0, 2, 5000):
        assert r_hat(wrong) > 1.05


@pytest.mark.peer
@pytest.mark.parametrize(("memory", "length"), [(0, 100), (-0.5, 301), (0.9, 1000), (0.999, 60)])
def test_they_are_those_of_arviz(memory, length):
    arviz = pytest.importorskip("arviz")
    draws = red(memory, length).round(1)  # with ties, as a sampler leaves them
    assert r_hat(draws) == pytest.approx(arviz.rhat(draws))
    assert bulk_ess(draws) == pytest.approx(arviz.ess(draws, method="bulk"))
    assert tail_ess(draws) == pytest.approx(arviz.ess(draws, method="tail"))
