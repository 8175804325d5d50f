"""Event probabilities in `verify`, for forecasts whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

import calibrate
from calibrate import InputError, report
from calibrate.report.text.event_tables import all_event_skills_table, event_skill_table
from calibrate.verification import rank_histogram, reliability

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OWN = {"high": "RMM1 > 0.5"}


def moments_of(ensemble):
    fields = {f"spread_{name}": each.std("member", ddof=1) for name, each in ensemble.items()}
    fields["covariance_RMM1_RMM2"] = xr.cov(ensemble.RMM1, ensemble.RMM2, "member")
    return ensemble.mean("member").assign(fields).assign_attrs(ensemble_size=ensemble.member.size)


@pytest.fixture(scope="module")
def results(world):
    ragged = world.ensemble(6)
    absent = world.random.random(ragged.RMM1.shape[::2]) < [0, 0, 0.5, 0.5, 0.5, 0.5]
    forecasts = {
        "exact": world.gaussian(),
        "many": world.ensemble(100),
        "three": world.ensemble(3),
        "pairs": world.ensemble(4, antithetic=True),
        "ragged": ragged.where(~xr.DataArray(absent, dims=["init", "member"])),
        "moments": moments_of(world.ensemble(6)),
        "narrow": world.ensemble(20, widen=0.4),
        "mean": world.gaussian()[["RMM1", "RMM2"]],
    }
    return calibrate.verify(forecasts, world.record, events=OWN, lead=4)


def cases_of(results, name):
    return next(each for each in results.cases if each.name == name)


def rows(results, name):
    return results.events[results.events["forecast"] == name].set_index(["event", "lead"])


def test_a_gaussian_forecast_scores_as_worked_out_by_hand(world, results):
    training, outcome = world.record[:3000], world.record.to_numpy()[world.starts + 4]
    given = norm.sf(0.5, world.mean[:, 3].real, world.deviation[:, 3])
    brier, usual = (
        np.mean((p - (outcome[:, 0] > 0.5)) ** 2) for p in (given, (training["RMM1"] > 0.5).mean())
    )
    row = rows(results, "exact").loc["high", 4]
    assert [row["brier"], row["brier_skill"]] == pytest.approx([brier, 1 - brier / usual])
    assert row["brier_skill_low"] < row["brier_skill"] < row["brier_skill_high"]
    assert rows(results, "climatology").loc[("high", 4), "brier"] == pytest.approx(usual)

    edges = training.quantile([1 / 3, 2 / 3]).to_numpy()[:, None]
    mean = np.stack([world.mean[:, 3].real, world.mean[:, 3].imag], axis=-1)
    errors = norm.cdf(edges, mean, world.deviation[:, 3:4]) - (outcome <= edges)
    skill = results.skill.query("forecast == 'exact' and subset == 'all' and lead == 4").iloc[0]
    assert skill["rps"] == pytest.approx((errors**2).sum(axis=0).mean())
    each = np.diff(errors, axis=0, prepend=0, append=0)
    assert skill["brier"] == pytest.approx((each**2).sum(axis=0).mean() / 2)


@pytest.mark.parametrize("name", ["exact", "three", "pairs", "ragged", "moments"])
def test_a_reliable_forecast_is_not_penalised_for_its_size(results, name):
    # Unfair scores would cost three members a third, and the moments of six about 13%.
    ratios = rows(results, name)[["brier", "rps"]] / rows(results, "many")[["brier", "rps"]]
    by_event = ratios.groupby("event").mean().stack().dropna()
    assert len(by_event) == (7 if name in ("exact", "moments") else 12)
    assert by_event.to_numpy() == pytest.approx(1, abs=0.05)
    assert by_event.mean() == pytest.approx(1, abs=0.03)


def test_what_a_forecast_cannot_say_is_left_empty_with_the_reason(results):
    for name, reason in ("exact", "no paths"), ("regression", "no paths"), ("mean", "no spread"):
        weekly = rows(results, name).loc["RMM1_weekly_tercile", 7]
        assert weekly["source"] == reason and np.isnan(weekly["rps"])
    assert rows(results, "climatology").loc[("strong_for_5_days", 5), "brier_skill"] == 0
    assert results.skill.query("forecast == 'mean'")[["brier", "rps"]].isna().all(axis=None)
    table = all_event_skills_table(results)
    assert "no paths" in table.rows[0].cells and "No spread" in table.note


def test_paired_differences_find_an_overconfident_ensemble(results):
    found = results.comparison
    pair = [e for e in found.event_differences if (e.name, e.against) == ("many", "narrow")]
    assert len(pair) == 8 and {each.difference.verdict for each in pair} == {"better"}
    scores = [rows(results, name).loc[("high", 4), "brier"] for name in ("many", "narrow")]
    assert pair[0].difference.value == pytest.approx(scores[0] - scores[1])
    crps = {e.against: e.crps for e in found.differences if e.name == "many"}
    assert (crps["narrow"].verdict, crps["three"].verdict) == ("better", "no clear difference")
    assert found.to_dict()["events"][0]["definition"] == OWN["high"]
    assert event_skill_table(results).rows[-1].cells[3] == "CRPS"


@pytest.mark.parametrize("name", ["exact", "three", "ragged", "narrow"])
def test_the_diagram_allows_for_a_small_ensemble_but_not_for_a_narrow_one(results, name):
    table = reliability(cases_of(results, name), "RMM1_tercile", 5)
    miss, naive = (
        np.average(abs(table["frequency"] - table[key]), weights=table["n"])
        for key in ("expected", "probability")
    )
    assert table["n"].sum() == 3 * len(results.cases[0].starts)
    assert miss > 0.08 if name == "narrow" else miss < 0.035
    assert naive > 0.07 or name == "exact"


def test_cases_with_absent_members_are_scored_on_those_present(world, results):
    assert rank_histogram(cases_of(results, "ragged"), 3) == pytest.approx(0.1, abs=0.025)
    members = world.ensemble(4).isel(init=slice(3), lead=[0])[["RMM1"]].copy(deep=True)
    outcome = world.record["RMM1"].to_numpy()[world.starts[:3] + 1]
    members.RMM1[:, 0] = outcome[:, None] + [[1, np.nan, -1, np.nan], [np.nan] * 3 + [0.6], [1] * 4]
    row = calibrate.verify(members, world.record).skill.iloc[0]
    assert (row["n"], row["crps"]) == (3, pytest.approx((0 + 0.6 + 1) / 3))
    assert np.isfinite(row["rps"])


def test_nothing_after_training_moves_the_levels_or_the_climatology(world, results):
    changed = world.record.copy()
    changed[3000:] += 1
    other = calibrate.verify(world.gaussian().isel(init=slice(9)), changed, events=OWN)
    for one, same in zip(results.cases[0].events, other.cases[0].events, strict=True):
        np.testing.assert_array_equal(one.levels, same.levels)
        np.testing.assert_array_equal(one.frequencies, same.frequencies)


def test_counts_for_other_terciles_are_not_compared(world):
    ensemble = world.ensemble(4).isel(init=slice(200))
    one = calibrate.verify({"one": ensemble}, world.record)
    other = calibrate.verify(
        {"other": ensemble}, world.record, training=("1981-01-01", "1985-01-01")
    )
    both = calibrate.compare(one, other)
    assert rows(both, "other")["source"].groupby("event").first().to_dict() == {
        **dict.fromkeys(["phase", "strong", "strong_for_5_days"], "members"),
        **dict.fromkeys(["RMM1_tercile", "RMM2_tercile"], "gaussian"),
        **dict.fromkeys(["RMM1_weekly_tercile", "RMM2_weekly_tercile"], "not counted"),
    }
    pd.testing.assert_frame_equal(rows(both, "one"), rows(one, "one"))


def test_a_rare_event_has_no_interval_and_one_that_never_happened_no_skill(world):
    events = {"rare": "RMM1 > 2.7", "never": "RMM1 > 7"}
    found = calibrate.verify(world.gaussian().isel(lead=[0]), world.record, events=events)
    rare, never = (rows(found, "forecast").loc[name, 1] for name in events)
    assert np.isfinite(rare["brier_skill"]) and np.isnan(rare["brier_skill_low"])
    assert never["brier"] < 1e-9 and np.isnan(never["brier_skill"])


def test_without_a_past_a_level_is_scored_but_a_percentile_is_refused(world):
    forecast, record = world.gaussian().isel(init=slice(50)), world.record[2995:]
    found = calibrate.verify(forecast, record, events=OWN).events
    assert set(found["event"]) == {"high", "phase", "strong", "strong_for_5_days"}
    assert found["brier"].notna().any() and found["brier_skill"].isna().all()
    with pytest.raises(InputError, match="at least 30 values"):
        calibrate.verify(forecast, record, events="RMM1 > 90%")
    with pytest.raises(InputError, match="first decided at lead 9"):
        calibrate.verify(forecast, record, events="RMM1 > 1 within 9")


def test_the_figures_draw_the_numbers(results):
    (panel,) = report.reliability_figure(results, "three", "high").axes
    table = reliability(cases_of(results, "three"), "high", 4)
    for column in "frequency", "expected":
        assert any(np.array_equal(line.get_ydata(), table[column]) for line in panel.lines)
    (panel,) = report.event_skill_figure(results, "RMM2_tercile").axes
    curve = next(line for line in panel.lines if line.get_label() == "regression")
    assert curve.get_ydata() == pytest.approx(
        rows(results, "regression").loc["RMM2_tercile"]["rps_skill"]
    )
    with pytest.raises(InputError, match="Did you mean 'high'"):
        report.reliability_figure(results, "three", "hihg")


@pytest.mark.study
def test_intervals_hold_the_true_skill_and_a_true_difference_of_zero(worlds):
    found, verdicts = [], []
    for seed in range(100):
        world = worlds(4500, seed)
        forecasts = {"few": world.ensemble(4), "many": world.ensemble(40)}
        comparison = calibrate.verify(forecasts, world.record, lead=4).comparison
        skills = [each.skill for each in comparison.events if each.name == "few"]
        found.append([[each.low, each.value, each.high] for each in skills])
        verdicts += [
            e.difference.verdict for e in comparison.event_differences if e.against == "many"
        ]
    low, value, high = np.moveaxis(found, -1, 0)
    held = np.mean((low < value.mean(axis=0)) & (value.mean(axis=0) < high), axis=0)
    unclear = verdicts.count("no clear difference") / len(verdicts)
    print("skill", held, "differences", unclear)
    assert held.mean() > 0.9 and 0.92 < unclear < 0.99
