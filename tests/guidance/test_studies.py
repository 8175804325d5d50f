"""Guided studies and their forecasts, as a user meets them. The river is synthetic."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calibrate
from calibrate import InputError, Results, report
from calibrate.forecast import with_tested_spread
from calibrate.io.as_tuned import record_for
from calibrate.parallel import Workers
from calibrate.study import load_study, make_plans
from calibrate.study.fingerprint import fingerprint
from calibrate.verification.blend import blend


def test_a_guided_model_improves_on_its_guidance_with_an_honest_spread(guided, river):
    skill = guided.skill.query("subset == 'all'").set_index(["forecast", "lead"])
    in_validation = river.runs["start"].between("2006", "2007-12-31")
    assert skill.loc[("regression", 8), "n"] == river.runs["start"][in_validation].nunique()
    # Eight days of unforeseen rain. The blend reads the start day off the run, and this model not.
    best, unit = 36.2 * (1 - 0.81**8) / 0.19, river.record[:"2005"]["flow"].std()
    for name, variance in ("blend", best), ("steered", best + 100 * 0.81**8):
        assert skill.loc[(name, 8), "rmse"] == pytest.approx(variance**0.5 / unit, rel=0.1)
    assert skill.loc["steered", "coverage_90"].between(0.8, 0.97).all()
    assert (skill.loc["guidance"].index.max(), skill.loc["steered"].index.max()) == (12, 16)
    verdicts = {each.against: each.rmse.verdict for each in guided.comparison.differences}
    assert verdicts == {"regression": "better", "guidance": "better", "blend": "worse"}


def test_the_guidance_is_scored_as_verify_scores_it(guided, river):
    runs = river.runs[river.runs["start"].between("2006", "2007-12-31")]
    rows = "subset == 'all' and lead == 8 and forecast in ('guidance', 'forecast')"
    ours, theirs = (
        e.skill.query(rows).iloc[0] for e in (guided, calibrate.verify(runs, river.record))
    )
    unit = river.record[:"2005"]["flow"].std(ddof=0)
    for score in "rmse", "crps", "spread":
        assert ours[score] * unit == pytest.approx(theirs[score], rel=2e-3)


@pytest.mark.parametrize("age", [0, 1, 3])
@settings(max_examples=3)
@given(run=st.integers(470, 540), seed=st.integers(0, 99))
def test_what_is_not_known_at_a_start_changes_nothing(guided, river, age, run, seed):
    issue, random = river.runs["start"].unique()[run], np.random.default_rng(seed)
    day = pd.Timedelta(days=1)
    start = issue + age * day

    def forecasts(runs_from, values_from):
        runs, record = (
            river.runs.query("start > '2005-06' and member < 2").copy(),
            river.record.copy(),
        )
        later = runs["start"] >= runs_from
        runs.loc[later, "flow"] += random.normal(0, 9, later.sum())
        runs = runs[~later | (runs["start"] <= start) | (runs["start"].dt.day % 3 > 0)]
        record[values_from:] += random.normal(0, 9, record[values_from:].shape)
        dates = {"first": start, "last": start + 5 * day, "leads": 16, "keep_members": True}
        issued = calibrate.predict(guided.calibration(), record, guidance=runs, **dates)
        read = record_for(guided.calibration(), record, runs)
        steps = np.array([step := read.clock.step(start), step + 9])
        fitted = blend(read, range(read.first, step - 60), steps, np.arange(1, 9), delay=1)
        first = issued.isel(init=0)
        return [*(first[name].to_numpy() for name in first.data_vars), fitted.mean[0]]

    never = start + 999 * day
    plain, unknown = forecasts(never, never), forecasts(start + day, start)
    np.testing.assert_equal(plain, unknown)
    for known in forecasts(issue, never), forecasts(never, start - day):
        assert not np.allclose(plain[0], known[0]) and not np.allclose(plain[-1], known[-1])


@pytest.mark.parametrize("ensemble", [{}, {"members": 16}])
def test_the_gradient_agrees_with_differences(river, river_study, ensemble):
    (plan,) = make_plans(load_study(river_study(ensemble=ensemble)), river.record, river.runs)
    objective, point, workers = (
        plan.problems[0].objective,
        np.array([0.2, 0.7, 0.1, 0.4]),
        Workers(1),
    )
    low, high = (objective.losses(point + h * np.eye(4), workers)[:, 0] for h in (-1e-3, 1e-3))
    slopes = objective.gradients(point[None], workers)[1].ravel()
    assert slopes == pytest.approx((high - low) / 2e-3, rel=5e-3)


def test_a_run_folder_keeps_the_runs(guided):
    kept, read = Results.open(guided.folder).record.guidance, guided.record.guidance
    assert (kept.name, kept.columns, kept.digest()) == (read.name, read.columns, read.digest())


def test_later_runs_resume_a_study_but_other_training_runs_do_not(guided, river, river_study):
    options = {"out": guided.folder, "report": False}
    changed = river.runs.assign(flow=river.runs["flow"] + (river.runs["start"] < "2003"))
    with pytest.raises(InputError, match="tuned with different guidance"):
        calibrate.tune(river_study(), river.record, guidance=changed, **options)
    plans = [
        make_plans(load_study(river_study()), river.record, runs)[0]
        for runs in (river.runs, river.runs[river.runs["start"] < "2007"])
    ]
    one, other = (fingerprint(e.problems[0], load_study(river_study()).settings) for e in plans)
    assert one == other


def test_a_comparison_with_an_unguided_run_keeps_the_guidance(guided, river, river_study, tune):
    alone = {"alone": {"model": "lim", "score": "log_score", "leads": [2, 8]}}
    both = calibrate.compare(tune(river_study(strategies=alone), river.record), guided)
    pairs = {(each.name, each.against): each.rmse.verdict for each in both.comparison.differences}
    assert (pairs["alone", "blend"], pairs["steered", "guidance"]) == ("worse", "better")
    assert both.comparison.starts == guided.comparison.starts
    with pytest.raises(InputError, match="other guidance"):
        report.plume_figure(both, "steered")


def test_folds_share_out_the_years_that_have_runs(river, river_study):
    study = load_study(river_study(cross_validation={"folds": 2}))
    _, *folds = make_plans(study, river.record, river.runs[river.runs["start"] >= "2003"])
    clock = folds[0].split.record.clock
    assert [clock.label(each.split.validation[0])[:7] for each in folds] == ["2004-01", "2005-01"]
    assert clock.label(folds[0].split.training[0]) == "2001-01-01"


@pytest.mark.parametrize(
    ("runs", "end", "note"),
    [
        ("start <= '2007-06-28'", "2007-06-26", "is from 2007-06-27, the start itself."),
        ("start <= '2007-06-28'", "2007-06-27", "is from 2007-06-27, 1 day before the start."),
        ("start <= '2007-06-28'", "2007-06-29", "is from 2007-06-27, 3 days before the start."),
        ("start <= '2007-06-28'", "2007-06-30", "stale. In training, a run came at least every 4"),
        ("start <= '2007-06-28'", "2007-06-25", "2007-06-27 is not used, since the"),
        ("start < '2007-06-23' or start > '2007-06-23'", "2007-06-28", "between 2007-06-19 and"),
        ("'2007-06-27' <= start < '2007-06-28'", "2007-06-28", "there is none before 2007-06-27"),
        ("start >= '2007-05-30'", "2007-06-28", "has only 8 in the last 1,000 days"),
        ("lead < 9 or start < '2007'", "2007-06-28", "2007-06-27 has leads 0 to 8, and those"),
        ("lead > 0", "2007-06-28", "has leads 1 to 12, and those in"),
        ("member < 3", "2007-06-28", "have 3 members, and those in training had 5"),
    ],
)
def test_todays_forecast_says_how_old_its_run_is_and_what_is_amiss(guided, river, runs, end, note):
    issued = calibrate.predict(
        guided.calibration(), river.record[:end], guidance=river.runs.query(runs), members=2
    )
    assert list(issued["init"]) == [pd.Timestamp(end) + pd.Timedelta(days=1)]
    on_runs = [each for each in issued.notes.splitlines() if " run" in each]
    assert note in issued.notes
    assert len(on_runs) == 1 or not note.startswith("is from")


def test_runs_in_other_units_are_refused_and_one_strange_run_is_named(guided, river):
    issue, runs = partial(calibrate.predict, guided.calibration(), river.record), river.runs
    with pytest.raises(InputError, match="units that were used for tuning"):
        issue(guidance=runs.assign(flow=runs["flow"] - 300))
    flood = runs.assign(flow=runs["flow"] + 300 * (runs["start"] == runs["start"].max()))
    assert "Check its units" in issue(guidance=flood).notes


def test_an_archive_and_a_new_file_are_joined(guided, river):
    issue, runs = partial(calibrate.predict, guided.calibration(), river.record), river.runs
    new = runs["start"] == runs["start"].max()
    assert issue(guidance=[runs[new], runs[~new]]).equals(issue(guidance=runs))


def test_a_spread_from_past_errors_widens_where_a_run_ends_early(guided, river):
    record = record_for(guided.calibration(), river.record, river.runs)
    untested = guided.calibration().model_copy(update={"spread": "errors"})
    issue = partial(calibrate.predict, with_tested_spread(untested, record, 12), river.record)
    newest = {"date": river.runs["start"].max(), "leads": 12}
    whole, short = (
        issue(guidance=river.runs.query(f"lead <= {last} or start < '2008'"), **newest)
        for last in (12, 2)
    )
    widening = (short["spread_flow"] / whole["spread_flow"])[0, -1]
    assert widening == pytest.approx(10 / 6, rel=0.1)  # all of the rain, against the unforeseen


def test_the_runs_settle_the_targets_and_the_delay(river, river_study):
    record = river.record.assign(other=np.random.default_rng(0).standard_normal(len(river.record)))

    def split(runs, **data):
        alone = {"alone": {"model": "lim", "score": "log_score", "leads": [2]}}
        study = load_study(river_study({"delay": None} | data, strategies=alone))
        return make_plans(study, record, runs)[0].split

    found = split(river.runs)
    assert (found.targets, found.delay) == (("flow",), 1)
    assert (split(river.runs, delay=0).delay, split(river.runs.query("lead > 0")).delay) == (0, 1)
    with pytest.raises(InputError, match="forecasts flow, but not the other targets"):
        split(river.runs, targets=["flow", "other"])

    later = river.runs["start"] > river.runs["start"].min()
    found = split(river.runs.assign(other=np.where(later, 0.5, np.nan)))
    assert len(found.record.guidance.starts) == river.runs["start"].nunique() - 1
    assert "Left out 1 of the runs, which lack a column" in " ".join(found.record.notes)


def test_a_monthly_run_does_not_know_the_mean_of_its_first_month(tune, tmp_path):
    months = pd.date_range("1980", periods=240, freq="MS", name="date")
    x, errors, other = np.random.default_rng(0).standard_normal((3, 240))
    record = pd.DataFrame({"x": x}, months)
    runs = pd.DataFrame({"start": months[:-1], "lead": 1, "x": (x + errors)[1:]})
    pd.DataFrame({"other": other}, months).to_csv(source := tmp_path / "other.csv")
    data = {
        "validation": ["1995-01", "1998-12"],
        "sources": [{"path": str(source), "columns": ["other"], "delay": 1}],
    }
    study = {"data": data, "strategies": {"m": {"model": "lim", "score": "likelihood"}}}
    results = tune(study, record, guidance=runs)
    persistence = next(each for each in results.cases if each.name == "persistence")
    np.testing.assert_allclose(
        persistence.mean[:, 0, 0], record["x"]["1994-12":"1998-11"], atol=1e-4
    )
    # A source as late as the record stands at its own dates, as it will in a forecast.
    np.testing.assert_allclose(results.record.values[:, 1], other, atol=1e-4)


def test_a_folder_with_another_delay_says_how_to_resume(river, river_study, tmp_path):
    alone = {"alone": {"model": "lim", "score": "log_score", "leads": [2]}}
    given = {"data": river.record, "guidance": river.runs, "out": tmp_path, "report": False}
    calibrate.tune(river_study({"delay": 0}, strategies=alone), **given)
    with pytest.raises(InputError, match="To resume it, set delay = 0"):
        calibrate.tune(river_study({"delay": None}, strategies=alone), **given)


def test_mistakes_are_named(guided, river, river_study, tune):
    calibration, record, runs = guided.calibration(), river.record, river.runs
    with pytest.raises(InputError, match="Name them with --guidance"):
        calibrate.predict(calibration, record)
    with pytest.raises(InputError, match="too early for the first run"):
        calibrate.predict(calibration, record[:"2001"], guidance=runs)
    with pytest.raises(InputError, match="marked as look-ahead"):
        calibrate.predict(calibration, record, guidance=runs.assign(lookahead=True))
    with pytest.raises(InputError, match=r"of the same period \(a, b\)"):
        tune(river_study(), record, guidance={"a": runs, "b": runs})
    with pytest.raises(InputError, match=r"starts in data.validation.* 2002-02-05 to 2004"):
        tune(river_study(), record, guidance=runs[runs["start"] < "2005"])
    with pytest.raises(InputError, match=r"lacks verification.lead, 14. Its nearest is 12"):
        tune(river_study(verification={"lead": 14}), record, guidance=runs)
    with pytest.raises(InputError, match=r"its guidance gone.csv does not exist. Ask the centre."):
        tune(river_study({"guidance": {"path": "gone.csv", "obtain": "Ask the centre."}}), record)


def test_the_commands(guided, river, command):
    river.record[:"2007-06-26"].to_csv("flow.csv")
    river.runs.to_csv("runs.csv", index=False)
    guided.calibration().save("steered.json")
    given = "steered.json", "--data", "flow.csv", "--guidance", "runs.csv"
    code, printed, _ = command("forecast", *given, "--plot", "today.png")
    assert code == 0 and "Forecast from 2007-06-27" in printed
    (cases,) = (each for each in guided.cases if each.name == "steered")
    validated = cases.select(starts=[cases.clock.step("2007-06-27")]).mean[0, :, 0]
    assert command("forecast", *given, "--known-parameters", "-o", "today.csv")[0] == 0
    assert pd.read_csv("today.csv")["flow"][:16].to_numpy() == pytest.approx(validated, abs=0.05)
    assert command("forecast", *given, "-o", "runs.csv")[0] == 2
    assert command("filter", *given)[0] == command("simulate", given[0], "--steps", 50)[0] == 0
