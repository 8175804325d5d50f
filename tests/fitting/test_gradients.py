"""Every exact gradient against central differences of the loss itself. All data is synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrate import Model, Normal, Parameter, Poisson, Score
from calibrate.fitting import forecast_score
from calibrate.parallel import Workers, workers
from calibrate.study import load_study, make_plans

WORKERS = Workers(1)
RANDOM = np.random.default_rng(0)
RECORD = pd.DataFrame(
    RANDOM.standard_normal((80, 3)).cumsum(axis=0) / 4,
    pd.date_range("2001-01-01", periods=80, name="date"),
    ["a", "b", "push"],
).assign(count=RANDOM.poisson(6, 80))
GAPPY = RECORD.copy()
GAPPY.iloc[[20, 21, 50], 0] = GAPPY.iloc[[1, 21, 60], 1] = np.nan


def model(drift, diffusion=None, **more):
    ranges = {name: Parameter(0.1, 1, log=name == "s") for name in ("k", "c", "s", "t")}
    return Model(parameters=ranges, drift=drift, diffusion=diffusion, time_unit="day", **more)


LINEAR = model(
    lambda x, p, now: (
        -p.k * x[0] + x[1] + p.c * now.push,
        -p.c * (1 + now.cos / 2) * x[1] + p.t,
        p.k * x[1],
    ),
    lambda x, p, now: [[p.s, 0], [p.t * p.s, p.c], [0, 0]],
    observed=("a",),
    hidden=("h", "total"),
    accumulated=("total",),
    inputs=("push",),
    measured={"b": lambda x, p, now: Normal(p.c * x[1] + x[2] + p.k, p.t)},
)
TREND = model(
    lambda x, p, now: (p.c * x[1], p.k / 50),
    lambda x, p, now: (p.s, p.s * p.k),
    hidden=("level", "slope"),
    measured={"b": lambda x, p, now: Normal(p.k * x[0], p.t)},
)
STEADY = model(
    lambda x, p, now: (x[1] - 3 * p.k * x[0], now.push * p.t - 9 * p.c * x[1]),
    lambda x, p, now: (p.s, 3),
    observed=("a",),
    hidden=("h",),
    inputs=("push",),
    measured={"b": lambda x, p, now: Normal(p.c * x[1] + p.k, p.t)},
)
WALK = model(
    lambda x, p, now: p.c * np.sin(x[0]) / 9 + p.k,
    lambda x, p, now: p.s,
    hidden=("level",),
    measured={"b": lambda x, p, now: Normal(p.k * x[0], p.t)},
)
PENDULUM = model(
    lambda x, p, now: (x[1], -p.k * np.sin(x[0]) - p.c * x[1]),
    lambda x, p, now: (p.s / 3, p.s),
    hidden=("angle", "speed"),
    initial=lambda p, now: (Normal(p.c, p.t), Normal(0, p.k)),
    measured={"a": lambda x, p, now: Normal(np.tanh(p.c * x[0]), p.t)},
)
BILINEAR = model(
    lambda x, p, now: ((x[1] - p.k) * x[0] / 4, -p.c * (x[1] + now.sin) / 4 - x[0] ** 2 / 9),
    lambda x, p, now: (p.s, p.t / 4),
    observed=("a",),
    hidden=("h",),
)
ROOTED = model(
    lambda x, p, now: p.k * (p.c * now.push - x),
    lambda x, p, now: p.s * np.sqrt(p.t + x**2),
    observed=("a",),
    inputs=("push",),
)
GROWTH = model(
    lambda x, p, now: (p.k * x[0] * (1 - p.s * x[0] / 4), x[0] ** p.t),
    hidden=("size", "born"),
    accumulated=("born",),
    initial=lambda p, now: (p.c, 0),
    measured={"count": lambda x, p, now: Poisson(x[1] + 1)},
)


def objective_of(declared, score="likelihood", record=GAPPY, **strategy):
    if declared is BILINEAR:
        strategy["filter"] = "conditional_gaussian"
    columns = [*declared.observed, *declared.measured]
    strategy |= {"model": declared, "score": score} | (
        {} if score == "likelihood" else {"leads": [1, 3]}
    )
    data = {"columns": columns, "inputs": list(declared.inputs), "lookahead": False}
    study = load_study({"data": data, "strategies": {"one": strategy}})
    objective = make_plans(study, record)[0].problems[0].objective
    if score == "likelihood":
        return objective
    process = objective.process
    wide = replace(process, magnitudes=replace(process.magnitudes, precision="float64"))
    return replace(
        objective, process=wide, forecasters={"": replace(objective.forecaster, process=wide)}
    )


def assert_exact(objective, rtol=1e-5):
    vectors, step = objective.space.vectors(np.array([[0.3, 0.5, 0.7, 0.6], [0.4] * 4])), 1e-6
    losses, gradients = objective.gradients(vectors, WORKERS, 2)
    np.testing.assert_allclose(losses, objective.losses(vectors, WORKERS, 2), rtol=1e-12)
    assert np.array_equal(losses[1:], objective.gradients(vectors[1:], WORKERS, 2)[0])
    for vector, found in zip(vectors, gradients, strict=True):
        up, down = (objective.losses(vector + h * np.eye(4), WORKERS, 2) for h in (step, -step))
        assert np.abs(found).max() > 1e-3
        np.testing.assert_allclose(found, (up - down).T / (2 * step), rtol=rtol, atol=1e-7)


@pytest.mark.parametrize(
    ("declared", "name"),
    [
        (LINEAR, "kalman"),
        (TREND, "kalman"),
        (STEADY, "kalman"),  # whose covariance settles between the gaps
        (PENDULUM, "cubature"),
        (WALK, "cubature"),
        (BILINEAR, "conditional_gaussian"),
        (GROWTH, "ode"),
    ],
)
def test_likelihoods(declared, name):
    objective = objective_of(declared, filter=name)
    assert_exact(objective, 1e-3 if declared is WALK else 1e-5)


@pytest.mark.parametrize(
    ("declared", "scheme"),
    [
        (LINEAR, "moments"),
        (LINEAR, "heun"),
        (TREND, "moments"),
        (STEADY, "moments"),
        (BILINEAR, "moments"),
        (BILINEAR, "heun"),
        (ROOTED, "moments"),
    ],
)
def test_schemes(declared, scheme):
    assert_exact(objective_of(declared, "log_score", ensemble={"scheme": scheme, "members": 44}))


def spread_and_skill(forecast, observed):
    errors = np.linalg.norm(forecast.mean - observed, axis=1)
    spread = np.sqrt(np.trace(forecast.covariance, axis1=1, axis2=2))
    return np.std(errors / spread) - np.corrcoef(errors, spread)[0, 1] + np.clip(errors, 0, 1).max()


@pytest.mark.parametrize(
    "score",
    [
        *("information_criterion", "rmse", "correlation", "crps", "energy_score"),
        Score(spread_and_skill, needs="covariance", absolute_tolerance=0.1),
    ],
)
def test_scores(score):
    assert_exact(objective_of(BILINEAR, score, RECORD, ensemble={"members": 20}), 1e-4)


def test_work_that_is_shared_out_gives_the_same(monkeypatch):
    monkeypatch.setattr(forecast_score, "_SECONDS_IN_PART", 1e-7)
    assert_exact(objective_of(BILINEAR, "log_score", RECORD, ensemble={"members": 20}))


def test_a_score_that_leaves_numpy_has_no_gradient():
    score = Score(lambda forecast, observed: pd.Series(forecast.mean[:, 0] - observed[:, 0]).std())
    objective = objective_of(TREND, score)
    assert not objective.has_gradients(objective.space.middle)


def test_a_subsample_is_the_same_however_its_starts_are_shared_out(monkeypatch):
    days = pd.date_range("2001-01-01", periods=3000, name="date")
    record = pd.DataFrame({"a": RANDOM.standard_normal(len(days)) / 10}, days)
    rough = objective_of(BILINEAR, "log_score", record, ensemble={"members": 20}).subsample()
    slow_to_forget = np.array([[0.5, 0.001, 1, 0.1]])
    monkeypatch.setattr(workers, "WORTH_SPREADING", 0)
    assert rough.losses(slow_to_forget, Workers(8)) == rough.losses(slow_to_forget, WORKERS)
