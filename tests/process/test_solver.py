"""Stiff and switching equations, against SciPy and closed forms. The records are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares
from scipy.stats import norm

import calibrate
from calibrate import InputError, LogNormal, Model, Normal, Parameter
from calibrate.process.switches import jumps_with_state

HOURS = np.array([0, 0.45, 1.05, 2.1, 3.2, 4.4, 6.3, 8.9, 12.2, 24.1])


def observed(drift, initial, tau=0.1, **parts):
    """A model whose last variable is measured."""
    hidden = tuple(f"x{k}" for k in range(len(initial)))
    measured = {"y": lambda x, p, now: Normal(x[-1], tau)}
    return Model(hidden=hidden, measured=measured, initial=lambda *_: initial, drift=drift, **parts)


def table(times, path, tau=0.1):
    return pd.DataFrame({"time": times, "y": np.random.default_rng(0).normal(path, tau)})


def assert_follows(model, data, point, path, tau=0.1, **options):
    """The log-likelihood and its gradient are those of a path, as a function of the point."""

    def exact(**changes):
        return norm.logpdf(data["y"], path(**point | changes), tau).sum()

    score = calibrate.objective(model, data, **options)
    assert score(point) == pytest.approx(exact(), abs=2e-3)
    for name, slope in score.gradient(point).items():
        low, high = (exact(**{name: point[name] * factor}) for factor in (0.9999, 1.0001))
        assert slope == pytest.approx((high - low) / 2e-4 / point[name], rel=5e-3)


def test_a_stiff_oscillator():
    def rates(x, mu):
        return mu * ((1 - x[1] ** 2) * x[0] - x[1]), x[0]

    def path(mu):
        options = {"method": "Radau", "t_eval": times, "rtol": 1e-10, "atol": 1e-10}
        return solve_ivp(lambda t, x: rates(x, mu), (0, 3), (0, 2), **options).y[1]

    times = np.linspace(0, 3, 11)
    model = observed(lambda x, p, now: rates(x, p.mu), (0, 2), parameters={"mu": Parameter(1, 1e4)})
    assert_follows(model, table(times, path(900)), {"mu": 1000}, path)


def infused(k, begin, length):
    since = (HOURS - begin).clip(0)
    return 20 / k * (np.exp(-k * (since - length).clip(0)) - np.exp(-k * since))


def infusion(x, p, now):
    return -p.k * x[0] + (20 if p.begin < now.time < p.begin + p.length else 0)


RANGES = {
    "k": Parameter(0.01, 1, log=True),
    "begin": Parameter(0, 3),
    "length": Parameter(0.01, 2, log=True),
}


@pytest.mark.parametrize("bend", [0, 1e-12], ids=["linear", "nonlinear"])
@pytest.mark.parametrize("length", [0.02, 1.3])
def test_an_infusion_between_rows_is_never_stepped_over(bend, length):
    model = observed(lambda x, p, now: infusion(x, p, now) + bend * x**2, (0,), parameters=RANGES)
    point = {"k": 0.2, "begin": 1.15, "length": length}
    assert_follows(model, table(HOURS, infused(0.22, 1.1, length)), point, infused)


def test_the_time_of_a_switch_has_the_interval_of_least_squares():
    data = table(HOURS, infused(0.2, 1.3, 1.2))
    best = least_squares(lambda p: (infused(*p) - data["y"]) / 0.1, [0.2, 1.3, 1.2])
    errors = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal())
    found = calibrate.fit(observed(infusion, (0,), parameters=RANGES), data).table
    assert (abs(found["estimate"] - best.x) < 0.1 * errors).all()
    assert (found["high"] - found["low"]).to_numpy() == pytest.approx(3.92 * errors, rel=0.1)


@pytest.mark.parametrize("bend", [0, 1e-12], ids=["linear", "nonlinear"])
def test_an_input_that_changes_between_rows(tmp_path, bend):
    days, rain = np.arange(0, 60, 7), np.random.default_rng(1).exponential(1, 60) ** 2
    pd.DataFrame({"time": range(60), "rain": rain}).to_csv(tmp_path / "rain.csv", index=False)

    def path(k):
        ages = days[:, None] - np.arange(60) - 1
        return np.where(ages >= 0, np.exp(-k * ages), 0) @ rain * -np.expm1(-k) / k

    model = observed(
        lambda x, p, now: now.rain - p.k * x + bend * x**2,
        (0,),
        inputs=("rain",),
        parameters={"k": Parameter(0.01, 1)},
    )
    sources = [{"path": str(tmp_path / "rain.csv"), "columns": ["rain"]}]
    options = {"columns": ["y"], "inputs": ["rain"], "sources": sources}
    assert_follows(model, table(days, path(0.2)), {"k": 0.21}, path, **options)


def test_a_blow_up_is_not_blamed_on_the_data():
    model = observed(lambda x, p, now: p.a * x**2, (1,), parameters={"a": Parameter(1.5, 3)})
    with pytest.raises(InputError, match="the solver could not follow the model as far as"):
        calibrate.fit(model, table(HOURS, HOURS))


def test_a_linear_model_with_smooth_forcing():
    def path(k):
        return 9 * k / (k - 0.1) * (np.exp(-0.1 * HOURS) - np.exp(-k * HOURS))

    def drift(x, p, now):
        return 9 * p.k * np.exp(-p.k * now.time) - 0.1 * x

    model = observed(drift, (0,), parameters={"k": Parameter(0.1, 30)})
    assert_follows(model, table(HOURS, path(3)), {"k": 3.3}, path)


def test_a_daily_cycle_cannot_hide_in_a_long_gap():
    hours = np.array([0, 2.1, 7.3, 23.2, 23.2 + 16 * 24, 26.5 + 16 * 24])

    def drift(x, p, now):
        return p.a if np.sin(2 * np.pi * now.time / 24) > 0 else 0

    def path(a):
        return a * (12 * (hours // 24) + np.minimum(hours % 24, 12))

    model = observed(drift, (0,), parameters={"a": Parameter(0.001, 1)})
    assert_follows(model, table(hours, path(0.01)), {"a": 0.011}, path)


def test_a_drift_that_jumps_with_the_state():
    def path(level, fast):
        reached = (10 - level) / fast
        return np.where(
            reached > HOURS, 10 - fast * HOURS, level * np.exp(0.05 * (reached - HOURS))
        )

    def drift(x, p, now):
        return -p.fast if x[0] > p.level else -0.05 * x[0]

    ranges = {"level": Parameter(1, 9), "fast": Parameter(0.1, 9)}
    point = {"level": 4.2, "fast": 1.1}
    assert_follows(observed(drift, (10,), parameters=ranges), table(HOURS, path(4, 1)), point, path)
    floored = observed(lambda x, p, now: -max(x[0], 0) * min(p.fast, x[0]), (1,), parameters=ranges)
    assert not jumps_with_state(floored.equations())


@pytest.mark.parametrize("n", [0.7, 1.5])
def test_a_power_of_a_state_that_begins_at_zero(n):
    def path(half, n):
        def rate(t, _):
            return 1 - 1 / (1 + (t / half) ** n)

        return solve_ivp(rate, (0, HOURS[-1]), [0], t_eval=HOURS, rtol=1e-11, atol=1e-12).y[0]

    def drift(x, p, now):
        return 1, 1 - 1 / (1 + (x[0] / p.half) ** p.n)

    model = observed(drift, (0, 0), parameters={"half": Parameter(0.1, 9), "n": Parameter(0.3, 4)})
    assert_follows(model, table(HOURS, path(2, n)), {"half": 2.2, "n": n}, path)


def test_a_dose_holds_from_an_origin_at_which_nothing_can_be_measured():
    model = Model(
        hidden=("gut", "blood"),
        inputs=("dose",),
        initial=lambda p, now: (now.dose, 0),
        measured={"y": lambda x, p, now: LogNormal(np.log(x[1]), 0.05)},
        parameters={"k": Parameter(0.1, 5)},
        drift=lambda x, p, now: (-p.k * x[0], p.k * x[0]),
    )
    data = pd.DataFrame({"time": HOURS[1:], "dose": 4, "y": -4 * np.expm1(-0.6 * HOURS[1:])})
    fit = calibrate.fit(model, data, inputs=["dose"], origin=0, lookahead=False)
    assert fit.parameters["k"] == pytest.approx(0.6, rel=1e-3)
    run = calibrate.simulate(fit, 10, data=data)["y"]
    assert run.iloc[1:].to_numpy() == pytest.approx(data["y"], rel=0.2)
