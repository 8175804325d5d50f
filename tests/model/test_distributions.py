import numpy as np
import pytest
from scipy import stats

from calibrate import Binomial, LogNormal, NegativeBinomial, Normal, Poisson, StudentT

COUNTS = np.array([0, 1, 2, 7, 30, 31, 5000.0])
PAIRS = [
    (Normal(1.5, 0.4), stats.norm(1.5, 0.4)),
    (LogNormal(0.3, 0.5), stats.lognorm(0.5, scale=np.exp(0.3))),
    (StudentT(-2, 1.5, 6.5), stats.t(6.5, -2, 1.5)),
    (Poisson(4.2), stats.poisson(4.2)),
    (Poisson(0), stats.poisson(0)),
    (NegativeBinomial(6, 0.8), stats.nbinom(0.8, 0.8 / 6.8)),
    (Binomial(30, 0.2), stats.binom(30, 0.2)),
    (Binomial(30, 1), stats.binom(30, 1)),
]


@pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=[repr(pair[0]) for pair in PAIRS])
def test_density_moments_and_draws_are_scipys(ours, theirs):
    if ours.support == "count":
        values, exact = COUNTS, theirs.logpmf(COUNTS)
    else:
        values = theirs.ppf([1e-9, 0.1, 0.5, 0.99])
        exact = theirs.logpdf(values)
    np.testing.assert_allclose(ours.log_density(values), exact, rtol=1e-10, atol=1e-10)
    assert ours.moments() == pytest.approx(theirs.stats())

    many = type(ours)(*(np.full(20_000, each) for each in vars(ours).values()))
    draws, cuts = many.draw(np.random.default_rng(0)), theirs.ppf([0.1, 0.5, 0.9])
    assert (draws[:, None] <= cuts).mean(axis=0) == pytest.approx(theirs.cdf(cuts), abs=0.012)
