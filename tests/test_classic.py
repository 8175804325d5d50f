"""Classic fitting jobs with default settings, against values that SciPy and pypomp gave."""

import runpy
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint
from scipy.optimize import minimize
from scipy.stats import nbinom

import calibrate

CLASSIC = Path(__file__).with_name("classic")

# For each strategy: the filter, the log-likelihood, and each estimate with its standard error.
REFERENCE = {
    "level": ("kalman", -632.546, {"tau": (122.88, 12.8), "sigma": (38.33, 16.7)}),
    "vasicek": (
        "kalman",
        -216.604,
        {"k": (0.2745, 0.116), "theta": (6.154, 1.08), "sigma": (1.891, 0.108)},
    ),
    "cir": (
        "particle",
        -179.211,
        {"k": (0.2334, 0.106), "theta": (6.191, 1.10), "sigma": (0.6422, 0.037)},
    ),
    "inflation": (
        "kalman",
        -215.079,
        {"k": (0.393, 0.158), "a": (4.5, 1.32), "b": (0.367, 0.244), "sigma": (1.916, 0.113)},
    ),
    "absorption": (
        "kalman",
        -235.610,
        {
            "ka": (1.491, 0.166),
            "ke": (0.0801, 0.0086),
            "V": (0.4848, 0.0227),
            "tau": (1.442, 0.089),
        },
    ),
}


def assert_as_published(results):
    for name in results.strategies:
        found, (filter_name, log_likelihood, estimates) = results.calibration(name), REFERENCE[name]
        assert (found.filter.name, found.score.converged) == (filter_name, True)
        nats = 1 if filter_name == "particle" else 0.05
        assert found.log_likelihood == pytest.approx(log_likelihood, abs=nats)
        assert found.aic == pytest.approx(2 * len(estimates) - 2 * found.log_likelihood)
        for key, (value, error) in estimates.items():
            assert found.parameters[key] == pytest.approx(value, abs=error / 4)
            assert found.uncertainty[key].standard_error == pytest.approx(error, rel=0.15)


def test_the_niles_profile_intervals(tune):
    found = tune("nile", None).calibration().uncertainty
    assert (found["tau"].low, found["tau"].high) == pytest.approx((98.1, 148.7), rel=0.02)
    assert (found["sigma"].low, found["sigma"].high) == pytest.approx((15.9, 77.4), rel=0.02)


def test_the_nile(tune):
    assert_as_published(tune("nile", None))


def test_poisson_noise_is_too_little_for_the_influenza(tune, poisson_influenza):
    results = tune(poisson_influenza, None)
    found = results.calibration()
    assert found.log_likelihood == pytest.approx(-76.567, abs=0.005)
    for key, value, error in ("beta", 1.6874, 0.0153), ("gamma", 0.4769, 0.0110):
        assert found.parameters[key] == pytest.approx(value, abs=error / 4)
        assert found.uncertainty[key].standard_error > 0.95 * error * found.overdispersion**0.5
    assert found.overdispersion > 3
    assert any("have been widened" in remark for remark in results.remarks)


def test_the_bundled_influenza_against_scipy(tune):
    results = tune("influenza", None)
    days, counts = results.record.to_frame().dropna().reset_index().to_numpy().T

    def loss(logs):
        beta, gamma, size = np.exp(logs)

        def rates(x, _):
            return -beta * x[0] * x[1] / 763, beta * x[0] * x[1] / 763 - gamma * x[1]

        ill = odeint(rates, (762, 1), [0, *days], rtol=1e-10)[1:, 1]
        return -nbinom.logpmf(counts, size, size / (size + ill)).sum()

    best, found = minimize(loss, np.log([1.7, 0.5, 9]), method="Nelder-Mead"), results.calibration()
    assert found.log_likelihood == pytest.approx(-best.fun, abs=0.005)
    assert [*found.parameters.values()][:3] == pytest.approx(np.exp(best.x), rel=0.02)
    assert found.overdispersion is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "file"), [("rates", "tbill"), ("inflation", "tbill"), ("theophylline", "theoph")]
)
def test_rates_and_doses(tune, data, study, file):
    assert_as_published(tune(CLASSIC / f"{study}.toml", data / "classic" / f"{file}.csv"))


@pytest.mark.study
def test_volatility_matches_a_grid_and_its_spread_follows_the_market(
    tune, data, volatility_on_a_grid
):
    close = pd.read_csv(data / "classic" / "sp500.csv", index_col="Date", parse_dates=True)["close"]
    prices = (100 * np.log(close)).to_frame("y")
    found = tune(CLASSIC / "volatility.toml", prices).calibration()
    returns = prices.loc[:"2008", "y"].diff().dropna().to_numpy()
    exact = volatility_on_a_grid(returns, **found.parameters)[0].sum()
    assert found.score.converged
    assert found.log_likelihood == pytest.approx(exact, abs=1)
    assert exact / len(returns) == pytest.approx(-1.4736, abs=1e-4)
    # The standard errors are those of the grid filter's Hessian.
    for key, value, error in ("mu", 0.127, 0.286), ("k", 0.0083, 0.00327), ("eta", 0.122, 0.0146):
        assert found.parameters[key] == pytest.approx(value, abs=error / 4)
        assert found.uncertainty[key].standard_error == pytest.approx(error, rel=0.15)
    calm, crash = (
        calibrate.predict(found, prices, date=day, leads=1)["spread_y"].item()
        for day in ("2008-08-29", "2008-10-15")
    )
    assert crash > 3 * calm


@pytest.mark.slow
def test_dhaka_at_the_published_values(tune, data):
    study = tomllib.loads((CLASSIC / "dhaka.toml").read_text())
    study["data"]["sources"][0]["path"] = str(data / "classic" / "dhaka_inputs.csv")
    model = runpy.run_path(str(CLASSIC / "dhaka.py"))
    study["strategies"]["cholera"] |= {"model": model["model"], "parameters": model["PUBLISHED"]}
    found = tune(study, data / "classic" / "dhaka_deaths.csv").calibration()
    assert found.log_likelihood == pytest.approx(-3748.1, abs=1.5)
    assert 0 < found.score.error < 0.5


def assert_within_half_an_error(found, log_likelihood, estimates):
    assert found.score.converged
    assert found.log_likelihood == pytest.approx(log_likelihood, abs=0.05)
    for key, value in estimates.items():
        error = found.uncertainty[key].standard_error
        assert found.parameters[key] == pytest.approx(value, abs=error / 2)


def lines_of(name):
    return len((CLASSIC / name).read_text().splitlines())


@pytest.fixture
def log_prices(data):
    return 100 * np.log(pd.read_csv(data / "classic" / "sp500.csv", index_col=0, parse_dates=True))


@pytest.mark.slow
def test_mertons_jumps(log_prices):
    found = calibrate.fit(CLASSIC / "merton.py", log_prices, steps="rows")
    estimates = {"mu": 0.0951, "sigma": 0.514, "rate": 0.650, "m": -0.124, "s": 1.293}
    assert_within_half_an_error(found, -7451.655, estimates)
    errors = [found.uncertainty[key].standard_error for key in estimates]
    assert errors == pytest.approx([0.015, 0.031, 0.074, 0.032, 0.065], rel=0.03)
    assert lines_of("merton.py") <= 15


@pytest.mark.slow
def test_two_regimes(log_prices):
    found = calibrate.fit(CLASSIC / "regimes.py", log_prices, steps="rows")
    estimates = {"mean[0]": 0.069, "calm": 0.468, "leave[0]": 0.0123}
    estimates |= {"mean[1]": -0.088, "wild": 3.256, "leave[1]": 0.0222}
    assert_within_half_an_error(found, -7132.672, estimates)
    assert lines_of("regimes.py") <= 15


@pytest.mark.slow
def test_theophylline_with_random_effects(data):
    reading = {"time": "Time", "series": "Subject", "columns": ["conc"], "inputs": ["Dose"]}
    found = calibrate.fit(CLASSIC / "population.py", data / "classic" / "theoph.csv", **reading)
    estimates = dict(zip(["ke", "ka", "Cl"], np.exp([-2.459, 0.481, -3.227]), strict=True))
    estimates |= {"ka_sd": 0.659, "Cl_sd": 0.168, "tau": 0.708}
    assert_within_half_an_error(found, -177.74, estimates)
    assert lines_of("population.py") <= 15


def measles(data, **keywords):
    reading = {"columns": ["cases"], "inputs": ["pop", "births"], "lookahead": False}
    path = data / "classic" / "measles_london.csv"
    return calibrate.fit(CLASSIC / "measles.py", path, **reading, **keywords)


@pytest.mark.slow
def test_measles_at_the_published_values(data):
    found = measles(data, parameters=runpy.run_path(str(CLASSIC / "measles.py"))["PUBLISHED"])
    assert found.log_likelihood == pytest.approx(-3797.4, abs=2)
    assert lines_of("measles.py") <= 40


@pytest.mark.study
def test_measles_fitted_again(data):
    assert measles(data).log_likelihood > -3797.4 - 3
