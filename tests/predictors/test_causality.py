"""No forecast moves with a value that was not yet known at its start."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate.parallel import Workers
from calibrate.record import sources
from calibrate.study import load_study, make_plans
from calibrate.study.validation import baseline_cases, validate

DAY = pd.Timedelta(days=1)
SOURCES = (
    {"path": "daily.csv", "columns": ["driver"], "delay": 3, "less_trailing_mean": 20},
    {"path": "monthly.csv", "columns": ["slow"], "delay": 1},
    {"path": "weekly.csv", "columns": ["push"], "delay": 1},
)
# The day on which each file's value of a date is known: at the end of its step, plus its delay.
KNOWN = {
    "main": lambda dates: dates + DAY,
    "daily": lambda dates: dates + 3 * DAY,
    "monthly": lambda dates: dates + pd.DateOffset(months=2) - DAY,
    "weekly": lambda dates: dates + 13 * DAY,
}
USERS = {"one", "predict", "regression", "relevance", "blend"}
MODEL = calibrate.Model(
    observed=("x", "driver", "slow"),
    inputs=("push",),
    parameters={"k": calibrate.Parameter(0.1, 2)},
    drift=lambda x, p, now: (x[1] + x[2] + now.push - p.k * x[0], -x[1], -x[2]),
    diffusion=lambda x, p, now: (1, 1, 1),
    time_unit="step",
)


@pytest.fixture(scope="module")
def forecasts(world, tmp_path_factory):
    """Each forecast from a start, after noise is added to the values that `chosen` picks."""
    strategy = {"model": MODEL, "score": "log_score", "leads": [1], "parameters": {"k": 0.7}}
    study = world.study(*SOURCES, inputs=["push"], delay=1, strategy=strategy)
    folder = tmp_path_factory.mktemp("causality")
    calibration = calibrate.tune(study, out=folder / "run", report=False).calibration()
    study["data"] |= {"path": str(folder / "main.csv")}
    study["data"]["sources"] = [each | {"path": str(folder / each["path"])} for each in SOURCES]

    cases = [world.frames["main"].index[60:], range(1, 5)]
    runs = pd.MultiIndex.from_product(cases, names=["start", "lead"]).to_frame(index=False)
    runs["x"] = np.random.default_rng(2).standard_normal(len(runs))

    @cache
    def run(start, chosen):
        random, changed = np.random.default_rng(0), {}
        for name, frame in world.frames.items():
            picked = chosen(name, KNOWN[name](frame.index))
            changed[name] = frame + picked[:, None] * random.standard_normal(frame.shape)
        main = world.save(folder, **changed)
        # The period goes on beyond the start, so that nothing is safe for being cut off.
        study["data"]["validation"] = [str((start + k * DAY).date()) for k in (0, 9)]
        (plan,) = make_plans(load_study(study), None, runs, vetted=False)
        found = {
            each.name: np.append(
                each.mean[0], () if each.covariance is None else each.covariance[0]
            )
            for each in [*validate(calibration, plan, Workers(1)), *baseline_cases(plan)]
        }
        files = [folder / each["path"] for each in SOURCES]
        issued = calibrate.predict(calibration, main, date=start.date(), leads=4, sources=files)
        found["predict"] = issued["x"].to_numpy()
        assert all(np.isfinite(each).all() for each in found.values())
        return found

    return run


def nothing(name, known):
    return np.zeros(len(known), bool)


def moved(forecasts, start, chosen):
    before, after = forecasts(start, nothing), forecasts(start, chosen)
    return {name for name in before if not np.array_equal(before[name], after[name])}


RANDOM_DAYS = np.random.default_rng(1).integers(0, 250, 2).tolist()
STARTS = [pd.Timestamp("2004-01-01") + days * DAY for days in (0, 58, *RANDOM_DAYS)]


@pytest.mark.parametrize("start", STARTS, ids=lambda start: str(start.date()))
def test_values_that_are_not_yet_known_move_no_forecast(forecasts, start):
    assert moved(forecasts, start, lambda _, known: known > start) == set()


@pytest.mark.parametrize("file", KNOWN)
def test_the_newest_known_value_of_each_file_is_used(forecasts, file):
    start = pd.Timestamp("2004-03-31")

    def newest(name, known):
        return (known == known[known <= start].max()) & (name == file)

    assert moved(forecasts, start, newest) == USERS | ({"persistence"} if file == "main" else set())


def test_a_source_that_came_a_day_early_would_be_caught(forecasts, monkeypatch):
    known_at, start = sources._known_at, pd.Timestamp("2004-03-30")
    monkeypatch.setattr(sources, "_known_at", lambda *given: known_at(*given) - 1)
    leaks = moved(forecasts, start, lambda name, known: (known > start) & (name == "monthly"))
    assert leaks == USERS
