"""A model is fitted in the units in which it was written."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calibrate
from calibrate import InputError, Model, Parameter
from calibrate.study import load_study, make_plans

PERIODS = {"training": ["2000-01-01", "2003-12-31"], "validation": ["2004-01-01", "2004-12-31"]}


def series(values):
    return pd.Series(values, pd.date_range("2000", periods=len(values)), name="x")


@pytest.fixture(scope="module")
def red():
    return lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal(1900))


def study(model, data=(), **strategy):
    return {
        "data": PERIODS | dict(data),
        "verification": {"leads": 3},
        "strategies": {"m": {"model": model, "score": "log_score", "leads": [1]} | strategy},
    }


def reverting(level, unit, **keywords):
    return Model(
        observed=("x",),
        parameters={
            "rate": Parameter(0.05, 1),
            "level": Parameter(level - 2 * unit, level + 3 * unit),
            "sigma": Parameter(0.2 * unit, 4 * unit, log=True),
        },
        drift=lambda x, p, season: p.rate * (p.level - x),
        diffusion=lambda x, p, season: p.sigma,
        **{"time_unit": "day"} | keywords,
    )


@pytest.mark.parametrize(("level", "unit"), [(6, 2), (1e5, 0.01), (0, 1e-12), (3e20, 1e20)])
def test_estimates_are_those_of_least_squares_in_the_datas_units(tune, red, level, unit):
    slope, intercept = np.polyfit(red[:1460], red[1:1461], 1)
    rate, variance = -np.log(slope), np.var(red[1:1461] - slope * red[:1460])
    results = tune(study(reverting(level, unit)), series(level + unit * red))
    found = results.calibration().parameters
    assert results.calibration().score.converged
    assert found["rate"] == pytest.approx(rate, rel=0.04)
    assert (found["level"] - level) / unit == pytest.approx(intercept / (1 - slope), abs=0.04)
    assert found["sigma"] / unit == pytest.approx(
        (2 * rate * variance / (1 - slope**2)) ** 0.5, rel=0.015
    )

    forecast = calibrate.predict(
        results.calibration(), series(level + unit * red), keep_members=True
    )
    assert forecast["x"][0, 0].std() / unit == pytest.approx(variance**0.5, rel=0.12)


def test_the_study_overrules_the_model(tune, red):
    def scaling(model, **data):
        fixed = {"rate": 0.2, "level": 0, "sigma": 1}
        return tune(study(model, data, parameters=fixed), series(red + 1)).calibration().scaling

    plain, standard = reverting(0, 1), reverting(0, 1, standardize=True)
    assert scaling(plain).mean == scaling(standard, standardize=False).mean == (0,)
    assert scaling(standard) == scaling(plain, standardize=True)
    assert scaling(standard).mean == pytest.approx([red[:1461].mean() + 1])


@pytest.mark.parametrize("start", [{}, {"method": "ssa", "window": 10}])
@pytest.mark.parametrize("score", ["information_criterion", "log_score", "crps"])
def test_no_score_depends_on_the_units(tune, red, score, start):
    def confirmed(level, unit):
        fixed = {"rate": 0.2, "level": level, "sigma": unit}
        tables = study(reverting(level, unit), score=score, parameters=fixed, start=start)
        return tune(tables, series(level + unit * red)).calibration().score.confirmed

    assert confirmed(5000, 100) == pytest.approx(confirmed(0, 1), rel=1e-4)


def test_a_hidden_level_far_from_zero_is_found(tune, red):
    def scores(level):
        model = Model(
            observed=("x",),
            hidden=("level",),
            parameters={},
            drift=lambda x, p, season: (0.2 * (x[1] - x[0]), 0),
            diffusion=lambda x, p, season: (0.01, 0.001),
            time_unit="day",
        )
        return tune(study(model), series(level + red / 100)).calibration().score.search

    assert scores(1e5) == pytest.approx(scores(0), abs=1e-3)


def test_a_synthetic_record_keeps_small_changes_on_a_large_value(tune):
    truth = {"rate": 0.5, "level": 1e5, "sigma": 0.01}
    model = reverting(1e5, 0.01)
    data = {"synthetic": {"model": model, "parameters": truth}, "record": ["2000-01", "2005-12"]}
    values = tune(study(model, data, parameters=truth), None).record.values
    assert len(np.unique(values)) == len(values)
    assert values.std() == pytest.approx(0.01, rel=0.06)


def test_noise_under_a_root_is_fitted_although_steps_overshoot_zero(tune):
    """The record comes from the exact transition of Cox, Ingersoll and Ross."""
    rate, sigma, random, values = 0.05, 0.4, np.random.default_rng(0), [1.0]
    scale = sigma**2 * -np.expm1(-rate) / (4 * rate)
    for _ in range(1900):
        centrality = values[-1] * np.exp(-rate) / scale
        values.append(scale * random.noncentral_chisquare(4 * rate / sigma**2, centrality))
    model = Model(
        observed=("x",),
        parameters={"sigma": Parameter(0.05, 1, log=True)},
        drift=lambda x, p, season: rate * (1 - x),
        diffusion=lambda x, p, season: p.sigma * np.sqrt(x),
        time_unit="day",
    )
    results = tune(study(model, score="crps", leads=[1, 3]), series(values))
    assert results.calibration().parameters["sigma"] == pytest.approx(sigma, rel=0.06)
    assert not any(each.diverged for each in results.cases)


@pytest.mark.parametrize(
    ("column", "declared", "unit"),
    [
        ("year", None, "year"),
        ("year", "month", "month"),
        ("Time (min)", None, "minute"),
        ("step", None, "step"),
        ("time", "day", "day"),
    ],
)
def test_numbered_time_is_named_truly(tune, red, column, declared, unit):
    model = Model(
        observed=("x",),
        hidden=("h",),
        parameters={},
        drift=lambda x, p, season: (x[1] - 0.3 * x[0], -x[1]),
        diffusion=lambda x, p, season: (1, 0.2),
        time_unit=declared,
    )
    table = pd.DataFrame({column: np.arange(100, 2000), "x": red})
    results = tune(study(model, {"training": [100, 1500], "validation": [1501, 1900]}), table)
    assert results.calibration().time_unit == unit


def decay(time_unit):
    return Model(
        hidden=("amount",),
        measured={"x": lambda x, p, now: calibrate.Normal(x[0], 0.01)},
        initial=lambda p, now: (10,),
        parameters={"rate": Parameter(0.001, 100, log=True)},
        drift=lambda x, p, now: -p.rate * x,
        time_unit=time_unit,
    )


def decaying(column, in_a_day, hours=(0, 1, 2, 4, 7, 12, 24, 36)):
    """At the rate of 1.2 a day."""
    days = np.array(hours) / 24
    return pd.DataFrame({column: days * in_a_day, "x": 10 * np.exp(-1.2 * days)})


@pytest.mark.parametrize(
    ("column", "in_a_day", "declared", "rate", "unit"),
    [
        ("hour", 24, "day", 1.2, "day"),
        ("hour", 24, None, 0.05, "hour"),
        ("Time (h)", 24, "day", 1.2, "day"),
        ("time_min", 1440, "hour", 0.05, "hour"),
        ("days since dose", 1, "month", 1.2 * 365.2425 / 12, "month"),
        ("time", 24, "day", 0.05, "day"),
        ("Time (10 h)", 2.4, "day", 0.5, "day"),
    ],
)
def test_numbered_time_is_converted_to_a_stated_unit(column, in_a_day, declared, rate, unit):
    fit = calibrate.fit(decay(declared), decaying(column, in_a_day), time=column)
    assert (fit.parameters["rate"], fit.time_unit) == (pytest.approx(rate, rel=1e-3), unit)


@pytest.mark.parametrize("steps", [None, "rows"])
def test_even_steps_are_converted_by_the_units_of_a_dataset(steps):
    data = decaying("time", 24, range(0, 48, 3)).set_index("time").to_xarray()
    data["time"].attrs["units"] = "hours"
    fit = calibrate.fit(decay("day"), data, steps=steps)
    assert (fit.dt, fit.parameters["rate"]) == (0.125, pytest.approx(1.2, rel=1e-3))
    ahead = calibrate.predict(fit, data, leads=8, known_parameters=True)["x"]
    assert ahead.values[0, -1] == pytest.approx(10 * np.exp(-1.2 * 69 / 24), abs=0.005)


def test_a_fit_refuses_times_in_another_unit():
    fit = calibrate.fit(decay("day"), decaying("hour", 24))
    with pytest.raises(InputError, match=r"counts time in days, but .* in hours"):
        calibrate.predict(fit, decaying("day", 1))


def test_a_folder_of_an_earlier_release_keeps_its_unconverted_time():
    strategy = {"model": decay("day"), "score": "likelihood"}
    plan = make_plans(
        load_study({"strategies": {"m": strategy}}), decaying("hour", 24, range(9)), inherited=True
    )[0]
    assert (plan.problems[0].setup.process.dt, plan.problems[0].time_unit) == (1, "hour")
    assert "keeps the data's unit of time" in " ".join(plan.split.record.notes)


@pytest.mark.parametrize(
    ("declared", "reads_dt", "unit"),
    [
        (None, False, "transition"),
        ("hour", False, "transition"),
        ("day", False, "day"),
        ("hour", True, "hour"),
    ],
)
def test_a_transition_has_rates_in_time_only_if_it_knows_its_length(red, declared, reads_dt, unit):
    def transition(x, p, now, random):
        return x * np.exp(-p.rate * (now.dt if reads_dt else 1)) + random.normal()

    parameters = {"rate": Parameter(0.001, 1, log=True)}
    model = Model(observed=("x",), parameters=parameters, transition=transition, time_unit=declared)
    fit = calibrate.fit(model, series(red))
    assert fit.time_unit == unit
    assert fit.parameters["rate"] == pytest.approx(-np.log(0.8) / (24 if reads_dt else 1), rel=0.2)


def test_a_model_for_standardized_data_is_told_so(tune, red):
    results = tune(study(reverting(0, 1)), series(900 + 100 * red))
    assert any("standardize=True" in remark for remark in results.remarks)
