"""Likelihoods of nonlinear models, against closed forms and plain float64 filters."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

from calibrate import Model, Normal, Poisson
from calibrate.filters import FilterSettings, choose_filter
from calibrate.forecast import free_run
from calibrate.model import ParameterSpace
from calibrate.process import Process
from calibrate.record import Clock, Record
from calibrate.study import load_model

TIMES = np.array([0, 0.5, 2, 2.25, 4, 5, 7.5, 8, 9, 12])


@pytest.fixture
def estimates(run_filter):
    def run(equations, parameters, values, settings, times=None):
        clock = Clock("number", times=times)
        record = Record(np.reshape(values, (len(values), -1)), equations.columns, 0, clock)
        return run_filter(equations, parameters, record, settings)

    return run


def path_of(equations, parameters, clock, steps, seed):
    process = Process.on(equations, clock)
    vector = equations.vector(parameters)
    return free_run(process, process.timeline(clock), vector, range(steps), seed)


@pytest.mark.parametrize(
    ("model", "chosen"),
    [
        ("vasicek", "kalman"),
        ("local_level", "kalman"),
        ("linear4d", "kalman"),
        ("nonlinear4d", "conditional_gaussian"),
        ("sir", "ode"),
        ("double_well", "cubature"),
        ("cir", "particle"),
        ("stochastic_volatility", "particle"),
    ],
)
def test_the_filter_follows_from_the_arithmetic(model, chosen):
    loaded = load_model(model)
    space = ParameterSpace(loaded.equations.parameters, loaded.declared.parameters)
    process = Process.on(loaded.equations, Clock())
    assert choose_filter(process, process.timeline(Clock()), space, likelihood=True).name == chosen


def test_an_ode_follows_scipys_path_at_uneven_times(estimates):
    counts = np.array([1, 2, 9, np.nan, 80, 170, 230, 200, 140, 40])
    path = solve_ivp(
        lambda t, x: (-1.7 * x[0] * x[1] / 763, (1.7 * x[0] / 763 - 0.5) * x[1]),
        (0, 12),
        (762, 1),
        t_eval=TIMES,
        rtol=1e-11,
        atol=1e-11,
    ).y.T
    parameters = {"beta": 1.7, "gamma": 0.5, "population": 763}
    settings = FilterSettings("ode", substeps=40)
    found = estimates(load_model("sir").equations, parameters, counts, settings, TIMES)
    np.testing.assert_allclose(found.mean, path, rtol=1e-6)
    exact = np.nan_to_num(stats.poisson.logpmf(counts, path[:, 1]))
    np.testing.assert_allclose(found.log_densities, exact, atol=1e-4)


def test_bridges_give_the_exact_density_of_cir_across_gaps(estimates):
    k, theta, sigma = 0.5, 4, 0.7
    rates = np.array([3, 3.6, 1.9, 2.1, np.nan, 5.5, 4.1, 4.9, 3.2, 2.5])
    known, times = rates[np.isfinite(rates)], TIMES[np.isfinite(rates)]
    decay = np.exp(-k * np.diff(times))
    scale = sigma**2 * (1 - decay) / (4 * k)
    exact = stats.ncx2.logpdf(
        known[1:], 4 * k * theta / sigma**2, known[:-1] * decay / scale, 0, scale
    )
    settings = FilterSettings("particle", substeps=32, particles=16384)
    parameters = {"k": k, "theta": theta, "sigma": sigma}
    found = estimates(load_model("cir").equations, parameters, rates, settings, TIMES)
    np.testing.assert_allclose(found.log_densities[np.isfinite(rates)][1:], exact, atol=0.03)


def test_volatility_matches_a_grid_filter_also_after_a_crash(estimates, volatility_on_a_grid):
    equations, p = load_model("stochastic_volatility").equations, {"mu": 0, "k": 0.02, "eta": 0.2}
    returns = np.diff(path_of(equations, p, Clock("number"), 300, 1)[:, 0])
    returns[200] = 6 * returns[180:200].std()
    densities, means = volatility_on_a_grid(returns, **p)
    settings = FilterSettings("particle", particles=8192, substeps=1, diffuse=("y",))
    found = estimates(equations, p, np.append(0, returns.cumsum()), settings)
    assert found.log_densities.sum() == pytest.approx(densities.sum(), abs=0.15)
    np.testing.assert_allclose(found.mean[1:, 1], means, atol=0.05)


def test_accumulated_counts_of_an_input_are_poisson(estimates):
    equations = Model(
        hidden=("cases",),
        measured={"reports": lambda x, p, now: Poisson(x[0])},
        accumulated=("cases",),
        initial=lambda p, now: 0,
        parameters={},
        drift=lambda x, p, now: 2 * now.time,
    ).equations()
    counts = np.array([np.nan, 0, 5, 1, np.nan, 7, 28, 9, 15, 70])
    exact = np.nan_to_num(stats.poisson.logpmf(counts[1:], np.diff(TIMES**2)))
    for name in "ode", "particle":
        found = estimates(equations, {}, counts, FilterSettings(name, substeps=2), TIMES)
        np.testing.assert_allclose(found.log_densities[1:], exact, atol=1e-9)


def plain_cubature(drift, noise, view, tau, mean, covariance, values, times, substeps=200):
    """The moment equations in small explicit steps, and the update of Arasaratnam and Haykin."""

    def points(mean, covariance):
        spokes = np.linalg.cholesky(covariance).T * len(mean) ** 0.5
        return np.vstack([spokes, -spokes])

    total = 0
    for value, length in zip(values, np.diff(times, prepend=times[0]), strict=True):
        for _ in range(substeps):
            spokes = points(mean, covariance)
            rates = np.array([drift(x) for x in mean + spokes])
            cross = rates.T @ spokes / len(spokes)
            mean = mean + rates.mean(axis=0) * length / substeps
            covariance = covariance + (cross + cross.T + noise) * length / substeps
        if np.isfinite(value):
            spokes = points(mean, covariance)
            seen = np.array([view(x) for x in mean + spokes])
            cross, variance = spokes.T @ seen / len(seen), seen.var() + tau**2
            total += stats.norm.logpdf(value, seen.mean(), variance**0.5)
            mean = mean + cross * (value - seen.mean()) / variance
            covariance = covariance - np.outer(cross, cross) / variance
    return total, mean


def test_the_cubature_filter_is_the_plain_one_on_a_pendulum(estimates):
    def drift(x, *_):
        return x[1], -0.5 * np.sin(x[0]) - 0.1 * x[1]

    equations = Model(
        hidden=("angle", "speed"),
        measured={"y": lambda x, p, now: Normal(np.sin(x[0]), 0.2)},
        initial=lambda p, now: (Normal(1, 0.3), Normal(0, 0.2)),
        parameters={},
        drift=drift,
        diffusion=lambda x, p, now: (0, 0.15),
    ).equations()
    values = np.array([0.9, 0.7, 0.3, np.nan, -0.6, -0.8, 0.2, 0.5, 0.6, -0.4])
    beginning = np.array([1, 0]), np.diag([0.09, 0.04])
    exact, mean = plain_cubature(
        drift, np.diag([0, 0.0225]), lambda x: np.sin(x[0]), 0.2, *beginning, values, TIMES, 1000
    )
    found = estimates(equations, {}, values, FilterSettings("cubature", substeps=32), TIMES)
    assert found.log_densities.sum() == pytest.approx(exact, abs=0.01)
    np.testing.assert_allclose(found.mean[-1], mean, atol=0.005)


def test_the_conditional_gaussian_likelihood_is_that_of_many_particles(run_filter, truth):
    equations, p = load_model("nonlinear4d").equations, truth["nonlinear4d"]
    values = path_of(equations, p, Clock(), 400, 4)[:, :2]
    values[[200, 201, 300]], values[250, 0] = np.nan, np.nan
    ours, particles = (
        run_filter(equations, p, Record(values, ("a", "b")), settings, "likelihood")
        for settings in (
            FilterSettings("conditional_gaussian"),
            FilterSettings("particle", substeps=4, particles=4096),
        )
    )
    assert ours.log_densities[100:].sum() == pytest.approx(
        particles.log_densities[100:].sum(), abs=0.6
    )
