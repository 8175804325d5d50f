"""Forecasts from the days on which no run starts. The river is synthetic."""

import numpy as np
import pandas as pd
import pytest

import calibrate

LEANING = """
from calibrate import Model, Parameter

model = Model(
    observed=("flow",),
    guidance=1,
    parameters={"sigma": Parameter(0.1, 20, log=True)},
    drift=lambda x, p, now: 3 * (now.guidance[0].mean - x),
    diffusion=lambda x, p, now: p.sigma * (1 + now.guidance[0].covers),
    time_unit="day",
)
"""


@pytest.fixture(scope="module")
def every_day(river, river_study, tmp_path_factory):
    study = river_study(verification={"leads": 16, "starts": "all"})
    folder = tmp_path_factory.mktemp("every-day")
    return calibrate.tune(study, river.record, guidance=river.runs, out=folder, report=False)


def by_name(results):
    return {each.name: each for each in results.cases}


def test_a_range_gives_every_day_from_the_first_run_on(guided, river):
    runs = river.runs.query("'2007-06-03' <= start <= '2007-06-19'")
    dates = {"first": "2007-06-01", "last": "2007-06-25"}
    issued = calibrate.predict(guided.calibration(), river.record, guidance=runs, **dates)
    assert list(issued["init"]) == list(pd.date_range("2007-06-03", "2007-06-25"))
    assert "Left out 2 starts, which precede the first run" in issued.notes
    assert "stale at 3 of the starts, most of all at 2007-06-25, whose newest" in issued.notes


def test_the_daily_routine_issues_what_one_hindcast_gives(guided, river, command, tmp_path):
    """The record grows each day, and each new run is dropped into the folder of guidance."""
    guided.calibration().save("steered.json")
    (tmp_path / "runs").mkdir()
    days = pd.date_range("2007-06-20", "2007-06-28")
    river.runs[river.runs["start"] < days[0]].to_csv("runs/earlier.csv", index=False)
    given = "steered.json", "--data", "flow.csv", "--guidance", "runs", "--no-probabilities"
    for day in days:
        river.record[: day - pd.Timedelta(days=1)].to_csv("flow.csv")
        if len(new := river.runs[river.runs["start"] == day]):
            new.to_csv(f"runs/{day.date()}.csv", index=False)
        assert command("forecast", *given, "-o", f"issued/{day.date()}.csv")[0] == 0
    issued = calibrate.read_forecasts("issued")
    dates = {"first": days[0], "last": days[-1]}
    hindcast = calibrate.predict(guided.calibration(), river.record, guidance=river.runs, **dates)
    for name in "flow", "spread_flow":
        np.testing.assert_allclose(issued[name], hindcast[name], rtol=1e-9)


def test_validating_on_all_days_changes_nothing_on_the_days_of_the_runs(every_day, guided):
    assert every_day.calibration().parameters == guided.calibration().parameters
    assert (every_day.comparison.starts, guided.comparison.starts) == (730, 182)
    for name, usual in by_name(guided).items():
        same = by_name(every_day)[name].select(usual.starts)
        np.testing.assert_allclose(same.mean, usual.mean, rtol=1e-4, err_msg=name)


def test_between_runs_the_guidance_is_what_its_newest_run_says_of_each_day(every_day, river):
    guidance = by_name(every_day)["guidance"]
    given = river.runs.groupby(["start", "lead"])["flow"].mean()[pd.Timestamp("2007-06-23")].loc[4:]
    found = guidance.select([guidance.clock.step("2007-06-26")]).mean[0, :, 0]
    np.testing.assert_allclose(found, [*given, np.nan, np.nan, np.nan], atol=0.02)


@pytest.mark.parametrize("name", ["steered", "blend"])
def test_newer_values_leave_only_the_unforeseen_rain_since_then(every_day, name):
    cases = by_name(every_day)[name]
    cases = cases.take(every_day.record.guidance.ages(cases.starts) > 0).select(leads=[2])
    errors, variance = cases.observed - cases.mean, 36.2 * (1 - 0.81**3) / 0.19
    assert np.mean(errors**2) ** 0.5 == pytest.approx(variance**0.5, rel=0.1)
    assert 0.85 < np.mean(errors**2 < 1.645**2 * cases.covariance[..., 0]) < 0.97


@pytest.mark.parametrize("score", ["rmse", "log_score"])
def test_the_spread_grows_with_the_runs_age_though_the_models_own_does_not(
    river, river_study, tune, tmp_path, score
):
    """This model forgets the record and repeats the run, so its error is that of the run's lead."""
    (tmp_path / "leaning.py").write_text(LEANING)
    strategy = {"model": str(tmp_path / "leaning.py"), "score": score, "leads": [1]}
    study = river_study(
        {"delay": 0}, verification={"leads": 1, "starts": "all"}, strategies={"leaning": strategy}
    )
    runs = river.runs.assign(flow=river.runs["flow"] - 15)
    results = tune(study, river.record, guidance=runs)
    cases = by_name(results)["leaning"]
    ages = results.record.guidance.ages(cases.starts)
    squares, variances = (cases.observed - cases.mean) ** 2, cases.covariance[..., 0]
    assert squares[ages == 3].mean() > 1.8 * squares[ages == 0].mean()
    for age in range(4):
        assert np.mean(squares[ages == age] / variances[ages == age]) == pytest.approx(1, abs=0.3)

    last = cases.clock.label(cases.starts[ages == 3][-1])
    issued = calibrate.predict(
        results.calibration(), river.record, guidance=runs, date=last, leads=1, keep_members=True
    )
    assert issued["flow"].var().item() == pytest.approx(variances[ages == 3][-1].item(), rel=0.2)
