"""Only the targets are scored and reported, and the baselines have the same help as the model."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import calibrate
from calibrate import InputError
from calibrate.io.records import as_record
from calibrate.record import ReadOptions
from calibrate.verification import baselines, explain

DAILY = {"path": "daily.csv", "columns": ["driver"]}
SCORE = {"score": "log_score", "leads": [1, 2]}


def error_at_one_day(results, name):
    (cases,) = (each for each in results.cases if each.name == name)
    return np.sqrt(np.mean((cases.mean - cases.observed)[:, 0] ** 2))


def test_the_model_and_the_baselines_reach_the_noise_of_the_target(helped):
    assert {each.columns for each in helped.cases} == {("x",)}
    for name in "one", "regression", "relevance":
        assert error_at_one_day(helped, name) == pytest.approx(0.3, abs=0.06)
    assert error_at_one_day(helped, "persistence") > 1


def test_the_tuned_score_is_that_of_the_target_alone(world, helped):
    dates = {"first": "2000-03-01", "last": "2003-12-29", "leads": 2}
    fit = helped.calibration().model_copy(update={"spread": "model"})
    issued = calibrate.predict(fit, world.folder / "main.csv", **dates)
    x = world.frames["main"]["x"]
    outcomes = np.column_stack([x.shift(-lead)["2000-03-01":"2003-12-29"] for lead in (1, 2)])
    unit = x["2000-03":"2003"].std(ddof=0)
    deviation = issued["spread_x"]
    expected = -norm.logpdf(outcomes / unit, issued["x"] / unit, deviation / unit).mean()
    assert fit.score.confirmed == pytest.approx(expected, abs=1e-3)


def test_a_likelihood_takes_all_columns_and_compare_shows_what_they_add(world, helped, tune):
    pooled = tune(world.study(DAILY, targets=["x", "driver"]), None)
    single = tune(world.study(DAILY), None)
    assert (pooled.comparison.columns, single.comparison.columns) == (("x", "driver"), ("x",))
    assert single.calibration().log_likelihood == pytest.approx(pooled.calibration().log_likelihood)
    both = calibrate.compare(tune(world.study(), None), helped.folder, lead=1).comparison
    (gain,) = (e for e in both.differences if e.name == "helped/regression")
    assert (gain.against, gain.rmse.high < 0) == ("regression", True)


def test_a_folder_refuses_other_targets(world, helped):
    study = world.study(DAILY, columns=["driver", "x"], targets=["x", "driver"], strategy=SCORE)
    with pytest.raises(InputError, match=r"different .*targets"):
        calibrate.tune(study, out=helped.folder, report=False)


def test_regression_is_least_squares_and_does_without_a_missing_predictor(world, tmp_path):
    daily = world.frames["daily"].drop(pd.Timestamp("2004-06-02"))
    record = as_record(world.save(tmp_path, daily=daily), ReadOptions(sources=[DAILY]))
    training, starts = record.span[:1000], record.clock.step("2004-06-01") + np.arange(2)
    *_, regression, relevance = baselines(record, training, starts, np.array([1]), targets=["x"])
    for k, width in enumerate([2, 1]):
        values, row = record.values[:, :width], starts[k] - record.first
        design = np.column_stack([np.ones(len(values) - 1), values[1:], values[:-1]])
        slopes = np.linalg.lstsq(design[:998], values[2:1000, 0])[0]
        assert regression.mean[k, 0, 0] == pytest.approx(design[row - 1] @ slopes)
        (column,) = explain(record, training, starts[k], 1, targets=["x"]).columns
        assert column.forecast == pytest.approx(relevance.mean[k, 0, 0], abs=0.01)


def test_verify_lets_other_columns_help_only_with_targets(world, helped):
    dates = {"first": "2004-01-10", "last": "2004-11-30", "leads": 2}
    issued = calibrate.predict(helped.calibration(), world.folder / "main.csv", **dates)
    table = world.frames["main"].join(world.frames["daily"])
    assert error_at_one_day(calibrate.verify(issued, table), "regression") > 0.9
    assert error_at_one_day(calibrate.verify(issued, table, targets=["x"]), "regression") < 0.36
    with pytest.raises(InputError, match="has no forecast of driver"):
        calibrate.verify(issued, table, targets=["driver"])
    both = issued.drop_vars("spread_x").assign(driver=issued["x"])
    assert calibrate.verify(both, table, targets=["x"]).comparison.columns == ("x",)


def test_forecast_gives_the_target_and_names_a_stale_or_absent_source(
    world, helped, command, tmp_path
):
    calibrate.export(helped.folder, path=tmp_path / "fit.json")
    (folder := tmp_path / "new").mkdir()
    main = world.save(folder, daily=world.frames["daily"].loc[:"2004-12-20"])
    words = "forecast", "fit.json", "--data", main, "--leads", 2
    code, printed, notes = command(*words, "-o", "out.csv", "--explain", 1)
    assert code == 0
    assert "driver" not in printed + (tmp_path / "out.csv").read_text()
    assert "Forecast from 2004-12-20" in printed
    assert "lack driver, which daily.csv has from 2000-01-01 to 2004-12-20" in notes
    assert "lacks driver, which daily.csv" in command(*words, "--date", "2004-12-25")[2]
    assert "is an input of this command" in command(*words, "-o", folder / "daily.csv")[2]
    (folder / "daily.csv").unlink()
    assert "name the file with --sources" in command(*words)[2]
    assert "from 2004-12-31" in command(*words, "--sources", world.folder / "daily.csv")[1]


def test_predictability_is_that_of_the_target(world, helped):
    table = calibrate.predictability_table(helped.calibration(), world.folder / "main.csv", leads=1)
    assert [name for name in table if name.startswith("weight")] == ["weight_x"]
    expected = np.log(world.frames["main"]["x"].std() / 0.3)
    assert table["mutual_information"].item() == pytest.approx(expected, abs=0.25)


def test_a_renamed_target_keeps_its_place_beside_the_predictor(world, helped):
    fit, main = helped.calibration(), world.frames["main"].round(4)
    files = {"sources": [world.folder / "daily.csv"], "leads": 2}
    renamed = calibrate.predict(fit, main.rename(columns={"x": "y"}), columns=["y"], **files)
    np.testing.assert_array_equal(renamed["y"], calibrate.predict(fit, main, **files)["x"])


@pytest.mark.slow
def test_pages_and_plots_are_drawn_with_predictors(world, helped, tune, command, tmp_path):
    folds = {"cross_validation": {"folds": 2}}
    alone, other = (tune(world.study(*sources) | folds, None) for sources in ([], [DAILY]))
    both = calibrate.compare(alone, other)
    assert "run1/regression" in {each.name for each in both.fold_comparison.forecasts}
    for results in helped, both:
        calibrate.report.write_report(results, tmp_path / "page.html")
    labels = [panel.get_title("left") for panel in calibrate.report.plume_figure(helped).axes]
    assert all("x from" in label for label in labels)
    calibrate.export(helped, path=tmp_path / "fit.json")
    assert not command(
        "forecast", "fit.json", "--data", world.folder / "main.csv", "--plot", "a.png"
    )[0]
