"""A fit, its residuals and its forecasts all step one model. The records are synthetic."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import norm

import calibrate
from calibrate import InputError, Model, Normal, Parameter
from calibrate.filters import FILTERS
from calibrate.io.as_tuned import record_for
from calibrate.record import Record
from calibrate.study import bundled, load_model
from calibrate.study.fitted import likelihood_of

DISCRETE = {"scheme": "euler", "substeps": 1}
ROWS = 24
# For each model, the frequency of its rows, and the parameters that are not left mid-range.
SETTINGS = {
    "cir": ("MS", {"k": 0.8, "theta": 5, "sigma": 0.6}),
    "chain_binomial": (
        "D",
        {"beta": 0.4, "gamma": 0.1, "population": 3000, "reported": 0.5, "size": 30},
    ),
    "jumps": ("D", {"sigma": 1, "rate": 0.8, "jump_sd": 1}),
    "local_level": ("MS", {"sigma": 1, "tau": 2}),
    "recharge": ("MS", {}),
    "sir": ("D", {"beta": 0.4, "gamma": 0.1, "population": 300}),
    "sir_overdispersed": ("D", {"beta": 0.4, "gamma": 0.1, "population": 300}),
    "stochastic_volatility": ("D", {"mu": 0.3, "k": 0.03, "eta": 0.2}),
    "vasicek": ("MS", {"k": 0.5, "theta": 5, "sigma": 1.5}),
}
USUAL = [(name, None, False) for name in sorted(bundled("models").keys() - {"guided6d"})]
OTHERS = [
    (name, kind, discrete)
    for name, kinds in (
        ("linear4d", ["kalman", "conditional_gaussian", "cubature", "particle"]),
        ("nonlinear4d", ["conditional_gaussian", "cubature", "particle"]),
        ("sir", ["ode", "particle"]),
    )
    for kind in kinds
    for discrete in (False, True)
]


@cache
def fitted(name, kind, discrete):
    """A calibration with fixed parameters, and a record that it has made."""
    frequency, chosen = SETTINGS.get(name, ("D", {}))
    model = load_model(name, columns=("a", "b"))
    parameters = {key: each.value(0.5) for key, each in model.declared.ranges.items()} | chosen
    if name == "lim":
        parameters = {"A": [[-0.2, -0.3], [0.1, -0.4]], "sigma": [0.5, 0.3], "mixing": [0.2]}
    if name == "coupled":
        parameters |= {
            "mean[0,0]": 0.5,
            "annual_cos[1,0]": 0.3,
            "quadratic[0]": 0.1,
            "sigma[0]": 0.5,
            "sigma[1]": 0.5,
        }
    dates = pd.date_range("2001", periods=ROWS, freq=frequency, name="date")
    keywords = {"parameters": parameters, "filter": kind, "standardize": False, "lookahead": False}
    keywords["real"] = [99]  # a count, and not a code
    keywords["ensemble"] = DISCRETE if discrete else None
    columns = list(model.equations.columns)
    table = pd.DataFrame(
        np.random.default_rng(0).integers(1, 4, (ROWS, len(columns))), dates, columns
    )
    table = calibrate.simulate(calibrate.fit(name, table, **keywords), ROWS)
    found = calibrate.fit(name, table, **keywords)
    return found.model_copy(update={"spread": "model"}), table


@pytest.mark.parametrize(("name", "kind", "discrete"), USUAL + OTHERS)
@settings(max_examples=3)
@given(row=st.integers(12, ROWS - 1), column=st.integers(0, 1))
def test_the_one_step_forecast_is_the_distribution_that_the_likelihood_scored(
    name, kind, discrete, row, column
):
    fit, table = fitted(name, kind, discrete)
    column = table.columns[column % table.shape[1]]
    forecast = calibrate.predict(fit, table[:row], leads=1, members=8192, probabilities=False)
    mean, spread = forecast[column].item(), forecast[f"spread_{column}"].item()

    # A copy of the record for each value that might come next
    values = mean + spread * np.linspace(-6, 6, 49)
    if "count" in fit.equations.supports:
        values = np.arange(max(values[0] // 1, 0), mean + 9 * spread + 2)
    past, copies = record_for(fit, table[: row + 1]), {}
    for value in values:
        last = np.where(table.columns == column, value, np.nan)
        copies[str(value)] = past.with_values(np.vstack([past.values[:-1], last]))
    record = Record.of_series(copies, source="copies")
    likelihood = likelihood_of(fit, record, record, record)
    (densities,) = likelihood.terms(fit.vector[None]).densities
    weights = np.exp(densities[likelihood.filter.rows.bounds[1:] - 1]) * (values[1] - values[0])

    # The forecasts that go with the forward algorithm are sampled.
    exact = FILTERS[fit.filter.name].exact and fit.filter.name != "forward"
    tolerance = 0.003 if exact else 0.06
    assert weights.sum() == pytest.approx(1, abs=tolerance)
    assert np.average(values, weights=weights) == pytest.approx(mean, abs=tolerance * spread)
    variance = np.average((values - mean) ** 2, weights=weights)
    assert variance**0.5 == pytest.approx(spread, rel=tolerance)


def rows(**columns):
    return pd.DataFrame(columns).rename_axis("step")


def test_pinned_euler_steps_are_an_autoregression():
    x = 3 + lfilter([1], [1, 0.6], np.random.default_rng(0).standard_normal(200))
    model = Model(
        observed=("x",),
        parameters={"phi": Parameter(-1, 1), "c": Parameter(-9, 9), "sd": Parameter(0.1, 9)},
        drift=lambda x, p, now: p.c + (p.phi - 1) * x,
        diffusion=lambda x, p, now: p.sd,
        time_unit="step",
    )
    fit, (phi, c) = calibrate.fit(model, rows(x=x), ensemble=DISCRETE), np.polyfit(x[:-1], x[1:], 1)
    expected = c + phi * x
    sd = np.std(x[1:] - expected[:-1])
    assert fit.parameters == pytest.approx({"phi": phi, "c": c, "sd": sd}, rel=2e-3)
    forecast = calibrate.predict(fit, rows(x=x), leads=2, known_parameters=True)
    assert forecast["x"][0, 0] == pytest.approx(expected[-1], rel=2e-3)
    assert forecast["spread_x"][0].values == pytest.approx([sd, sd * np.hypot(1, phi)], rel=2e-3)
    states = calibrate.filter_states(fit, rows(x=x))
    assert states["x_expected"][1:].to_numpy() == pytest.approx(expected[:-1], abs=0.01)
    assert calibrate.simulate(fit, 20_000)["x"].autocorr() == pytest.approx(phi, abs=0.02)


def test_pinned_euler_steps_without_noise_are_a_map():
    model = Model(
        hidden=("n",),
        initial=lambda p, now: (0.1,),
        measured={"y": lambda x, p, now: Normal(x[0], 0.05)},
        parameters={"r": Parameter(1, 4)},
        drift=lambda x, p, now: p.r * x * (1 - x) - x,
        time_unit="step",
    )
    path = [0.1]
    for _ in range(15):
        path.append(3.3 * path[-1] * (1 - path[-1]))
    y = np.random.default_rng(0).normal(path, 0.05)
    score = calibrate.objective(model, rows(y=y), ensemble=DISCRETE)
    assert score({"r": 3.3}) == pytest.approx(norm.logpdf(y, path, 0.05).sum())


GROWTH = Model(
    hidden=("size",),
    initial=lambda p, now: (p.start,),
    measured={"y": lambda x, p, now: Normal(x[0], 0.1)},
    parameters={"rate": Parameter(0.01, 2, log=True), "start": Parameter(0.1, 100, log=True)},
    drift=lambda x, p, now: p.rate * x,
)


def test_series_that_begin_at_different_times_need_an_origin():
    times = np.array([2, 3, 4, 5, 4, 5, 6])
    table = pd.DataFrame({"pot": [*"aaaabbb"], "time": times, "y": 3 * np.exp(0.4 * times)})
    with pytest.raises(InputError, match=r"such as 2 and 4.*origin = 0"):
        calibrate.fit(GROWTH, table, series="pot")
    fit = calibrate.fit(GROWTH, table, series="pot", origin=0)
    assert fit.parameters == pytest.approx({"rate": 0.4, "start": 3}, rel=1e-3)

    table["y"] = 3 * np.exp(0.4 * (times - np.repeat([2, 4], [4, 3])))
    fit = calibrate.fit(GROWTH, table, series="pot", origin="first")
    assert fit.parameters == pytest.approx({"rate": 0.4, "start": 3}, rel=1e-3)
    forecast = calibrate.predict(fit, table, replicate="b", leads=1)
    assert forecast["y"].item() == pytest.approx(3 * np.exp(1.2), rel=0.01)


def test_a_late_input_costs_only_the_rows_that_pin_its_effect_down(tune):
    def level(effect):
        return Model(
            hidden=("level", "effect")[: 1 + effect],
            measured={"y": lambda x, p, now: Normal(x[0] + effect * x[-1] * now.law, p.tau)},
            inputs=("law",),
            parameters={name: Parameter(0.01, 10, log=True) for name in ("sigma", "tau")},
            drift=lambda x, p, now: 0 * x,
            diffusion=lambda x, p, now: (p.sigma, 0)[: 1 + effect],
        )

    random, law = np.random.default_rng(0), 1.0 * (np.arange(100) >= 70)
    table = rows(y=random.normal(random.normal(0, 0.3, 100).cumsum() + 6 * law), law=law)
    fits = {f"m{k}": {"model": level(k), "score": "likelihood"} for k in (0, 1)}
    results = tune({"data": {"columns": ["y"], "inputs": ["law"]}, "strategies": fits}, table)
    innovations = calibrate.filter_states(results.calibration("m1"), table)["y_innovation"]
    assert np.flatnonzero(innovations.isna()).tolist() == [0, 70]
    (ranking,) = results.rankings
    assert (ranking.left_out, len(ranking.fits)) == (2, 2)
