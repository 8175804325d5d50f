"""Events from a study file through the run folder to a forecast's files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

import calibrate
from calibrate import InputError

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
EVENTS = {"high": "RMM1 > 0.5", "high_week": "mean(RMM1, 7) > 0.5", "twin": "RMM1 > 0.5 for 1"}


@pytest.fixture(scope="module")
def run(tmp_path_factory, frame, small_study):
    study = small_study(verification={"leads": 10, "events": EVENTS, "strong": 1.5})
    return calibrate.tune(study, frame, out=tmp_path_factory.mktemp("run"), report=False)


def test_a_linear_model_is_verified_exactly_at_a_lead_and_by_members_along_a_path(run, frame):
    table = pd.read_csv(run.folder / "events.csv").query("forecast == 'one'")
    sources = table.groupby("event")["source"].first()
    assert sources[["high", "phase"]].tolist() == ["gaussian"] * 2
    assert sources[["high_week", "strong_for_5_days"]].tolist() == ["members"] * 2

    issued = calibrate.predict(
        run.calibration(),
        frame,
        first="2005-01-01",
        last="2005-12-31",
        leads=7,
        members=1000,
        probabilities=True,
    ).sel(lead=7)
    happened = frame["RMM1"].rolling(7).mean().shift(-7)["2005":"2005"].to_numpy() > 0.5
    brier = np.mean((issued["probability_high_week"].to_numpy() - happened) ** 2)
    row = table.query("event == 'high_week' and lead == 7").iloc[0]
    assert row["brier"] == pytest.approx(brier, abs=0.004)
    assert pd.read_csv(run.folder / "skill.csv").query("subset == 'all'")["rps"].notna().all()


def test_the_run_folder_gives_the_same_events_again(run):
    opened = calibrate.Results.open(run.folder)
    pd.testing.assert_frame_equal(opened.events, run.events)
    assert {e.event: e.definition for e in opened.comparison.events}["strong"] == "amplitude > 1.5"


def test_a_run_of_format_1_opens_without_events(command):
    old = calibrate.Results.open(FORMAT_1 / "run")
    assert old.events.empty and old.skill["brier"].isna().all() and not old.comparison.events
    assert command("compare", FORMAT_1 / "run")[0] == 0


def test_predict_gives_the_probabilities_of_its_own_distribution(run, frame):
    one = calibrate.predict(run.calibration(), frame, date="2006-03-01", events="low: RMM2 < 0")
    high, low = norm.sf(0.5, one.RMM1, one.spread_RMM1), norm.cdf(0, one.RMM2, one.spread_RMM2)
    assert one["probability_high"].to_numpy() == pytest.approx(high, abs=0.025)
    assert one["probability_low"].to_numpy() == pytest.approx(low, abs=0.025)
    edge = frame["2001":"2003"]["RMM1"].quantile(1 / 3)
    lower = norm.cdf(edge, one.RMM1, one.spread_RMM1)
    assert one["probability_RMM1_tercile_lower"].to_numpy() == pytest.approx(lower, abs=0.025)
    assert one["probability_high_week"].isnull().to_numpy()[0].tolist() == [True] * 6 + [False] * 54

    dates = {"first": "2006-02-27", "last": "2006-03-02"}
    long = calibrate.predict(run.calibration(), frame, first="2006-01-01", leads=1)
    assert "probability_high" not in long and "--probabilities" in long.notes
    several = calibrate.predict(run.calibration(), frame, events="low: RMM2 < 0", **dates)
    xr.testing.assert_allclose(several.sel(init=one.init), one)
    cut = calibrate.predict(run.calibration(), frame[:"2006-03-01"], events="low: RMM2 < 0")
    xr.testing.assert_equal(cut, one)


def test_a_record_without_the_training_period_has_no_terciles_and_says_so(run, frame):
    found = calibrate.predict(run.calibration(), frame["2006":], leads=3)
    assert "probability_strong" in found and "probability_RMM1_tercile_lower" not in found
    assert "Terciles and other percentiles are left out" in found.notes
    with pytest.raises(InputError, match="first decided at lead 5"):
        calibrate.predict(run.calibration(), frame, leads=3, events="RMM1 > 1 for 5")


@pytest.mark.parametrize("options", [["-o", "f.nc"], ["-o", "f.csv", "--keep-members"]])
def test_the_files_hold_what_the_terminal_prints(run, frame, command, options):
    frame.to_csv("data.csv")
    run.calibration().save("one.json")
    event = ["--event", "low: RMM2 < 0", "--leads", "14"]
    code, out, errors = command("forecast", "one.json", "--data", "data.csv", *event, *options)
    assert code == 0, errors
    found = calibrate.read_forecasts(options[1]).isel(init=0)
    lines = {line.split()[0]: line.split()[1:] for line in out.splitlines() if "%" in line}
    assert lines["low"] == [
        f"{e:.0%}" for e in found["probability_low"].sel(lead=[1, 7, 14]).values
    ]
    for name, printed in zip([*"12345678", "weak"], lines["2"], strict=True):
        weekly = float(found[f"probability_phase_by_week_{name}"].sel(lead=14))
        assert printed == f"{weekly:.0%}"
        assert weekly == pytest.approx(
            found[f"probability_phase_{name}"].values[7:].mean(), abs=2e-4
        )


def test_verify_takes_events_and_writes_their_table(run, frame, command):
    frame.to_csv("data.csv")
    dates = {"first": "2006-01-01", "last": "2006-02-01", "leads": 3}
    calibrate.predict(run.calibration(), frame, **dates).to_netcdf("f.nc")
    words = "verify", "f.nc", "--data", "data.csv", "--event", "low: RMM2 < 0"
    code, out, _ = command(*words, "--events-output", "e.csv", "--json")
    assert code == 0 and json.loads(out)["events"][0]["event"] == "low"
    assert pd.read_csv("e.csv").query("event == 'low'")["brier"].notna().all()
    assert "two tables" in command(*words, "--events-output", "e.csv", "-o", "e.csv")[2]


def test_a_study_with_a_wrong_event_is_refused_before_tuning(small_study, frame):
    with pytest.raises(InputError, match=r"The event hot.*Did you mean 'RMM1'"):
        calibrate.check(small_study(verification={"events": {"hot": "RMM1x > 1"}}), frame)
