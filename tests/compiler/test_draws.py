"""The compiled draws, against SciPy's distributions."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from calibrate.compiler import apply
from calibrate.compiler.draws import Count
from calibrate.compiler.machine_code import KEY_STEP

COUNT = 2_000_000
# The tails are split down to where ten draws are expected.
TAIL = 10.0 ** -np.arange(2, 5.5, 0.5) / 2
SHARES = np.sort([*TAIL, *np.linspace(0.02, 0.98, 49), *(1 - TAIL)])


@cache
def drawing(kind):
    return lambda row: [apply(kind, *row)]


@pytest.fixture
def draw(on_lanes):
    def run(kind, *arguments, count=COUNT, first=0.123):
        columns = np.broadcast_arrays(first + KEY_STEP * np.arange(count), *arguments)
        rows = np.array(columns).reshape(len(columns), -1, 8).swapaxes(0, 1)
        return on_lanes(drawing(kind), rows).ravel()

    return run


def chance(values, law):
    """Pearson's test, over bins that reach far into both tails."""
    edges = np.unique(law.ppf(SHARES))
    edges = edges[
        (edges > 1e-300) | (edges < 0) | (law.cdf(0) > 0)
    ]  # A tiny gamma draw rounds to zero.
    expected = np.diff([0, *law.cdf(edges), 1]) * len(values)
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(expected))
    assert not counts[expected == 0].any()
    counts, expected = counts[expected > 0], expected[expected > 0]
    return stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), len(counts) - 1)


LAWS = {
    "uniform": stats.uniform,
    "normal": stats.norm,
    "gamma": stats.gamma,
    "poisson": stats.poisson,
    "binomial": stats.binom,
}
BINOMIALS = [(1, 0.3), (5, 0.5), (20, 0.499), (20, 0.5), (21, 0.52), (40, 0.97), (100, 0.1)]
BINOMIALS += [(1000, 1e-7), (1000, 0.0099), (3000, 0.9), (10**9, 2e-9), (10**12, 0.3)]
CASES = [
    ("uniform", ()),
    ("normal", ()),
    *(("gamma", (shape,)) for shape in (1e-3, 0.05, 0.355, 0.999, 1, 2.5, 100, 1e10)),
    *(("poisson", (mean,)) for mean in (1e-4, 0.3, 4, 9.999, 10, 12.5, 150, 1e5, 1e10)),
    *(("binomial", each) for each in BINOMIALS),
]


@pytest.mark.parametrize(("kind", "arguments"), CASES, ids=str)
def test_draws_follow_their_law_into_the_tails(draw, kind, arguments):
    values = draw(kind, *arguments)
    assert chance(values, LAWS[kind](*arguments)) > 0.01 / len(CASES)
    if kind in ("poisson", "binomial"):
        assert (values % 1 == 0).all()


@pytest.mark.parametrize("p", [0, 0.001, 0.03, 0.1, 0.2, 0.3, 0.4, 0.45, 0.5])
def test_the_expansion_keeps_within_its_bound_at_every_count(p):
    for mean in np.geomspace(12, 1e5, 150):
        n = np.ceil(mean / p) if p else None
        count, law = (
            (Count(n * p, p), stats.binom(n, p)) if p else (Count(mean, 0), stats.poisson(mean))
        )
        k = np.arange(max(int(mean - 9 * law.std()), 1), mean + 14 * law.std())
        z = np.where(k < mean, stats.norm.ppf(law.cdf(k - 1)), stats.norm.isf(law.sf(k - 1)))
        used = abs(z) < min(law.std(), 8.6)  # beyond which no normal is drawn
        place, error = count.quantile(z[used])
        assert (abs(place - k[used]) < error).all()


@pytest.mark.parametrize(("n", "p"), [(None, 0), (4000, 0.1), (700, 0.5), (10**9, 0.3)])
def test_the_chance_from_which_a_sum_begins(n, p):
    count, law = (
        (Count(n * p, p), stats.binom(n, p)) if p else (Count(100.0, 0.0), stats.poisson(100))
    )
    k = np.floor(count.mean - 9 * law.std())
    assert count.chance_of(k) == pytest.approx(law.pmf(k), rel=1e-9, abs=0)


def test_the_test_sees_a_law_that_is_slightly_wrong(draw):
    assert chance(draw("poisson", 12.5), stats.poisson(12.53)) < 1e-6
    assert chance(draw("normal").clip(-3.6, 3.6), stats.norm()) < 1e-6


@pytest.mark.parametrize(("kind", "arguments"), [("poisson", (1e15,)), ("binomial", (4e15, 0.5))])
def test_the_largest_whole_floats_are_drawn_as_gaussian(draw, kind, arguments):
    law = LAWS[kind](*arguments)
    assert chance((draw(kind, *arguments) - law.mean()) / law.std(), stats.norm()) > 0.001


def test_neighbouring_lanes_may_need_different_methods(draw):
    means = np.resize([0.5, 3000, 9, 11], COUNT)
    values = draw("poisson", means)
    assert min(chance(values[k::4], stats.poisson(means[k])) for k in range(4)) > 0.001


def test_keys_that_are_neighbours_or_opposite_give_independent_draws(draw):
    first = draw("uniform")
    for other in draw("uniform", first=1.123), np.roll(first, 1), draw("uniform", first=-9e5):
        cells = np.histogram2d(first, other, 40, [(0, 1)] * 2)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 0.001


def test_certain_outcomes_are_certain(draw):
    assert not draw("poisson", 0.0, count=80).any()
    assert not draw("gamma", 0.0, count=80).any()
    assert not draw("binomial", 0.0, 0.4, count=80).any()
    assert not draw("binomial", 1e9, 0.0, count=80).any()
    assert (draw("binomial", 1e9, 1.0, count=80) == 1e9).all()


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        *((kind, (e,)) for kind in ("poisson", "gamma") for e in (-1e-9, np.nan, np.inf)),
        *(("binomial", e) for e in [(-1, 0.5), (5, 1.01), (5, -0.1), (-900, 2), (5, np.nan)]),
    ],
    ids=str,
)
def test_arguments_outside_the_domain_give_nan(draw, kind, arguments):
    assert np.isnan(draw(kind, *arguments, count=80)).all()
