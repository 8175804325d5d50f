"""What each release stored opens whole. A numbered folder is written once, from synthetic data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate.schema import FORMAT
from calibrate.study import bundled


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path / "sample")


def test_the_run_folder_opens(sample, command):
    results = calibrate.compare(sample / "run")
    stored = pd.read_csv(sample / "run" / "skill.csv", dtype={"forecast": str})
    pd.testing.assert_frame_equal(
        results.skill[list(stored)], stored, check_dtype=False, rtol=1e-4, atol=1e-6
    )
    for name, content in json.loads((sample / "run" / "best.json").read_text())[
        "strategies"
    ].items():
        assert calibrate.export(sample / "run", name).parameters == content["parameters"]
        assert results.calibration(name).score.confirmed == content["score"]["confirmed"]
    assert len(results.folds) == 1


def test_an_unfinished_search_goes_on_from_its_best_trial(sample):
    before, stored = calibrate.Results.open(sample / "run").strategies, trials_in(sample)
    after = calibrate.tune(
        sample / "study.toml", out=sample / "run", trials=24, report=False
    ).strategies
    for name, tuned in before.items():
        best = pytest.approx(tuned.calibration.score.search, rel=1e-3)
        assert best in after[name].stages[0].scores
        assert after[name].calibration.dt == tuned.calibration.dt
    assert trials_in(sample).startswith(stored)


def trials_in(sample):
    return (sample / "run" / "trials.journal").read_text()


def test_the_export_forecasts_as_it_did(sample, command):
    words = sample / "export.json", "--data", sample / "synthetic.csv", "--leads", 5
    assert command("forecast", *words, "-o", "new.csv")[0] == 0
    new, stored = pd.read_csv("new.csv"), pd.read_csv(sample / "forecast.csv")
    if json.loads((sample / "export.json").read_text())["format"] == 1:
        stored = stored.filter(regex="^(?!spread|covariance)")  # which it had not earned
    pd.testing.assert_frame_equal(new[list(stored)], stored, rtol=1e-3, atol=1e-5)


def test_format_1_takes_its_spread_from_the_record_that_it_is_given(command):
    export = Path(__file__).with_name("1") / "export.json"
    record = pd.read_csv(export.with_name("synthetic.csv"), index_col="date", parse_dates=True)
    record = record[["RMM1", "RMM2"]]
    past = calibrate.predict(export, record, first="2001-01-01", last="2001-12-28", leads=3)
    errors = record["RMM1"].shift(-3).loc[past["init"].to_numpy()] - past["RMM1"][:, 2].to_numpy()
    spread = calibrate.predict(export, record, leads=3)["spread_RMM1"][0, 2]
    assert spread == pytest.approx((errors**2).mean() ** 0.5)

    record.loc["2002":].to_csv("recent.csv")
    code, table, notes = command("forecast", export, "--data", "recent.csv", "--plot", "mean.png")
    assert code == 0
    assert "the mean alone" in notes
    assert "spread" not in table
    assert "%" not in table


def test_format_1_keeps_its_scaling_and_names_the_step_to_resume(tmp_path):
    sample = shutil.copytree(Path(__file__).with_name("1"), tmp_path / "sample")
    source = bundled("models")["nonlinear4d"].read_text()
    (sample / "mine.py").write_text(source.replace("standardize=True,", ""))
    study = (sample / "study.toml").read_text().replace("nonlinear4d", "mine.py")
    (sample / "study.toml").write_text(study)
    with pytest.raises(calibrate.InputError, match="set standardize = true"):
        calibrate.tune(sample / "study.toml", out=sample / "run", report=False)

    before = calibrate.export(sample / "run")
    (sample / "study.toml").write_text(study.replace("[data]", "[data]\nstandardize = true"))
    after = calibrate.tune(sample / "study.toml", out=sample / "run", report=False).calibration()
    assert (after.scaling, after.parameters) == (before.scaling, before.parameters)
    assert after.score.ending == "trials"


def test_a_strategy_named_as_a_later_baseline_stays_a_strategy(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("1") / "run", tmp_path / "run")
    name = next(iter(calibrate.Results.open(run).strategies))
    with np.load(run / "results.npz") as file:
        arrays = dict(file)
    contents = json.loads(arrays["contents"].tobytes())
    for tuned in contents["strategies"], *contents["folds"]:
        tuned["blend"] = tuned.pop(name)
    arrays["contents"] = np.frombuffer(json.dumps(contents).encode(), np.uint8)
    for key in (key for key in arrays if key.endswith("description")):
        arrays[key] = np.array(str(arrays[key]).replace(f'"name": "{name}"', '"name": "blend"'))
    np.savez(run / "results.npz", **arrays)
    results = calibrate.Results.open(run)
    assert "blend (strategy)" in results.strategies
    for comparison in results.comparison, results.fold_comparison:
        assert "blend (strategy)" in [each.name for each in comparison.differences]


def test_format_2_keeps_its_guidance_and_events(command):
    sample = Path(__file__).with_name("2")
    results, runs = calibrate.Results.open(sample / "run"), sample / "synthetic-runs.csv"
    given = pd.read_csv(runs)[["RMM1", "RMM2"]].to_numpy()
    assert np.array_equal(results.record.guidance.mean.reshape(-1, 2), given)
    stored = pd.read_csv(sample / "run" / "events.csv")
    assert results.events["brier"].to_numpy() == pytest.approx(stored["brier"], 1e-4, nan_ok=True)

    words = sample / "guided.json", "--data", sample / "synthetic.csv", "--guidance", runs
    words += "--date", "2002-02-19"  # the newest run's, from which format 2 started
    assert command("forecast", *words, "--leads", 5, "-o", "new.csv")[0] == 0
    new, stored = pd.read_csv("new.csv"), pd.read_csv(sample / "guided-forecast.csv")
    pd.testing.assert_frame_equal(new[list(stored)], stored, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_a_likelihood_fit_keeps_its_search_and_its_draws(number, tmp_path, command):
    sample = shutil.copytree(
        Path(__file__).with_name(str(number)) / "likelihood", tmp_path / "copy"
    )
    given = (
        sample / "export.json",
        "--data",
        sample / "synthetic.csv",
        "--leads",
        5,
        "-o",
        "new.csv",
    )
    for name, words in ("forecast", ()), ("with-draws", ("--draws", sample / "draws.nc")):
        assert command("forecast", *given, *words)[0] == 0
        new, stored = pd.read_csv("new.csv"), pd.read_csv(sample / f"{name}.csv")
        for column in "x", "spread_x":
            assert new[column].to_numpy() == pytest.approx(stored[column], rel=1e-6)

    stored, before = trials_in(sample), calibrate.Calibration.load(sample / "export.json")
    after = calibrate.tune(sample / "study.toml", out=sample / "run", report=False).calibration()
    assert (after.parameters, trials_in(sample)) == (before.parameters, stored)
    assert after.draws
    calibrate.predict(after, sample / "synthetic.csv", draws=sample / "draws.nc")
