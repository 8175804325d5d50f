import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import calibrate
from calibrate import Calibration, InputError
from calibrate.forecast import ModelFile
from calibrate.forecast.spread import PastErrors

CAUSAL = {
    "raw": {"model": "nonlinear4d"},
    "ssa": {"model": "nonlinear4d", "start": {"method": "ssa"}},
    "ensemble filter": {"model": "double_well", "start": {"method": "ssa", "window": 9}},
}
STRATEGIES = CAUSAL | {
    "tuned ahead": {"model": "nonlinear4d", "start": {"method": "ssa", "lookahead": True}}
}


def study_for(small_study, name, **data):
    columns = ["RMM1"] if name == "ensemble filter" else ["RMM1", "RMM2"]
    return small_study(
        STRATEGIES[name],
        {"columns": columns} | data,
        search={"trials": 6},
        ensemble={"members": 32, "substeps": 1},
    )


@pytest.fixture(scope="module")
def calibrations(small_study, frame, tmp_path_factory):
    tuned = {
        name: calibrate.tune(
            study_for(small_study, name), frame, out=tmp_path_factory.mktemp("run"), report=False
        ).calibration()
        for name in STRATEGIES
    }
    # Six trials do not earn the model's own spread, which these tests must cover too.
    own = {"spread": "model", "errors": PastErrors()}
    return tuned | {name: tuned[name].model_copy(update=own) for name in CAUSAL}


def assert_same(one, other):
    xr.testing.assert_equal(one, other)


@pytest.mark.parametrize("name", STRATEGIES)
@settings(max_examples=12)
@given(row=st.integers(60, 2900), factor=st.sampled_from([-3.0, 0.5, np.nan]))
def test_a_forecast_never_reads_past_its_start(calibrations, frame, name, row, factor):
    def forecast(data, **dates):
        options = {"leads": 5, "keep_members": True, "probabilities": False}
        return calibrate.predict(calibrations[name], data, **options, **dates)

    date, later, earlier = frame.index[row], frame.copy(), frame.copy()
    later.iloc[row + 1 :] *= factor
    earlier.iloc[row] += 1
    alone = forecast(frame, date=date)
    assert_same(alone, forecast(later, date=date))
    assert_same(alone, forecast(frame.iloc[: row + 1]))
    assert_same(
        alone,
        forecast(frame, first=frame.index[max(row - 1200, 0)], last=frame.index[row + 9]).sel(
            init=[date]
        ),
    )
    assert not alone.equals(forecast(earlier, date=date))


@pytest.mark.parametrize("name", CAUSAL)
@pytest.mark.parametrize("year", ["2000", "2005"])
def test_validation_data_does_not_reach_the_parameters(tune, small_study, frame, name, year):
    study = study_for(small_study, name, validation=[f"{year}-01-01", f"{year}-12-31"])
    changed = frame.copy()
    changed.loc[year] *= -3
    one, other = tune(study).calibration(), tune(study, changed).calibration()
    assert (one.parameters, one.score, one.start, one.scaling) == (
        other.parameters,
        other.score,
        other.start,
        other.scaling,
    )


def test_an_export_forecasts_what_was_validated(tune, small_study, frame, tmp_path):
    results = tune(study_for(small_study, "tuned ahead"))
    calibrate.export(results, path=tmp_path / "one.json")
    forecast = calibrate.predict(
        tmp_path / "one.json", frame, first="2005-01-01", last="2005-12-31", leads=10
    )
    real_time = next(each for each in results.cases if not each.lookahead)
    np.testing.assert_allclose(forecast["RMM2"], real_time.mean[..., 1], atol=1e-5)  # as stored
    verified = calibrate.verify({"one": forecast}, frame, training=("2001-01-01", "2003-12-31"))
    rows = "subset == 'all' and not lookahead"
    np.testing.assert_allclose(
        verified.skill.query(rows)["correlation_RMM1"],
        results.skill.query(rows)["correlation_RMM1"],
        atol=1e-5,
    )


def test_notes_tell_of_stale_and_revised_records(calibrations, frame):
    def notes(data, **options):
        return calibrate.predict(calibrations["raw"], data, **options).attrs["notes"]

    assert "stale" in notes(frame)
    assert notes(frame, date="2006-01-01") == "The search for these parameters did not converge."
    assert "differs" in notes(frame * 1.01, date="2006-01-01")
    assert "later than a start" in notes(frame, date="2002-01-01")
    assert "stale" not in notes(
        frame.set_axis(pd.date_range(end=pd.Timestamp.today().date(), periods=len(frame)))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"date": "2031-01-01"}, "allows starts from 2000-01-01 to 2007-12-31"),
        ({"date": "2006-06-01"}, "which is missing"),
        ({"date": "yesterday"}, "not a date"),
        ({"first": "2007-01-01", "last": "2006-01-01"}, "Swap"),
        ({"date": "2007-01-01", "last": "2007-02-01"}, "not both"),
        ({"leads": 10**9}, "leads"),
        ({"members": 10**9}, "even number"),
        ({"colums": ["a"]}, "Did you mean"),
    ],
)
def test_impossible_forecasts_are_refused(calibrations, frame, options, message):
    with pytest.raises(InputError, match=message):
        calibrate.predict(calibrations["raw"], frame.drop("2006-06-01"), **options)


def test_data_of_another_step_or_unit_is_refused(calibrations, frame):
    with pytest.raises(InputError, match="same step"):
        calibrate.predict(calibrations["raw"], frame.resample("MS").mean())
    with pytest.raises(InputError, match="diverges"):
        calibrate.predict(calibrations["raw"], frame * 1e6)


def test_an_export_moves_with_its_model_and_refuses_a_changed_one(
    tune, small_study, frame, tmp_path
):
    calibrate.init(project := tmp_path / "project")
    calibrate.export(
        tune(small_study({"model": project / "model.py"})).folder, path=project / "best.json"
    )
    assert str(tmp_path) not in (project / "best.json").read_text()
    before = calibrate.predict(project / "best.json", frame)
    moved = shutil.move(project, tmp_path / "moved")
    assert_same(before, calibrate.predict(moved / "best.json", frame))
    (moved / "model.py").write_text(
        (moved / "model.py").read_text().replace("+ forcing", "- forcing")
    )
    with pytest.raises(InputError, match="has changed"):
        calibrate.predict(moved / "best.json", frame)


def leaves(content, path=()):
    for key, value in content.items() if isinstance(content, dict) else enumerate(content[:2]):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from leaves(value, (*path, key))


@settings(max_examples=250)
@given(st.data(), st.sampled_from([None, -1, 0, 10**20, 1e300, "x", "", [], {}, [[]]]))
def test_a_damaged_export_gives_a_finite_forecast_or_a_message(
    calibrations, frame, tmp_path_factory, data, value
):
    content = place = json.loads(calibrations["ssa"].to_json())
    *path, key = data.draw(st.sampled_from(list(leaves(content))))
    for part in path:
        place = place[part]
    place[key] = value
    (file := tmp_path_factory.getbasetemp() / "damaged.json").write_text(json.dumps(content))
    try:
        forecast = calibrate.predict(Calibration.load(file), frame, leads=2)
    except InputError as error:
        assert len(str(error)) > 20
    else:
        assert np.isfinite(forecast.to_dataframe().filter(regex="^(?!.*by_week)")).all(axis=None)


def test_a_free_run_has_the_models_climate(tune, small_study):
    p = {"d_u": 2.0, "a": 4.0, "sigma_u": 3.0}
    calibration = tune(small_study({"parameters": p})).calibration()
    run = calibrate.simulate(calibration, 200_000)
    np.testing.assert_allclose(run.std(), 1.5 * np.array(calibration.scaling.deviation), rtol=0.02)
    assert run["RMM1"].corr(run["RMM1"].shift(6)) == pytest.approx(
        np.exp(-0.4) * np.cos(0.8), abs=0.015
    )
    assert not run[:50].equals(calibrate.simulate(calibration, 50, seed=1))


@pytest.mark.parametrize(
    ("index", "periods", "dt"),
    [
        (pd.RangeIndex(5, 2927, name="step"), ([5, 1500], [2000, 2500]), 1),
        (
            pd.date_range("1701-01-01", periods=2922, freq="MS"),
            (["1701-01", "1800-12"], ["1850-01", "1900-12"]),
            30,
        ),
        (
            xr.date_range("2000-01-01", periods=2922, calendar="360_day"),
            (["2000-01-01", "2003-02-30"], ["2005-01-01", "2005-12-30"]),
            1,
        ),
        (
            xr.date_range("1970-01-01", periods=2922, freq="5D", calendar="noleap"),
            (["1970-01-01", "1989-12-31"], ["1990-01-01", "1999-12-31"]),
            5,
        ),
    ],
)
def test_a_notebook_model_of_one_variable_on_any_clock(
    tune, small_study, frame, index, periods, dt
):
    model = calibrate.Model(
        observed=("x",),
        parameters={"rate": calibrate.Parameter(0.01 / dt, 0.3 / dt, log=True)},
        drift=lambda x, p, season: -p.rate * x,
        diffusion=lambda x, p, season: (2 * p.rate) ** 0.5,
        time_unit="day",
    )
    series = xr.DataArray(frame["RMM1"].to_numpy(), {"time": index.to_numpy()}, name="x")
    results = tune(
        small_study(
            {"model": model, "leads": [1]},
            dict(zip(["training", "validation"], periods, strict=True)),
        ),
        series,
    )
    assert results.calibration().parameters["rate"] * dt == pytest.approx(0.042, rel=0.25)
    assert results.skill["phase_error"].isna().all()
    forecast = calibrate.predict(results.calibration(), series, leads=3)
    assert forecast["x"].shape == (1, 3)


def test_files_say_when_their_parameters_have_seen_the_future(calibrations, frame):
    def marks(name, date):
        attributes = calibrate.predict(calibrations[name], frame, date=date).attrs
        return attributes["lookahead"], attributes["tuned_with_lookahead"]

    assert marks("raw", "2003-12-31") == ("false", "false")
    assert marks("raw", "2003-12-30") == marks("raw", "2000-12-01") == ("true", "false")
    assert marks("tuned ahead", "2006-01-01") == ("false", "true")
    assert calibrate.simulate(calibrations["tuned ahead"], 9).attrs["lookahead"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda calibration, frame: calibrate.predict(calibration, frame, leads=[1, 5]),
        lambda calibration, frame: calibrate.predict(frame, calibration),
        lambda calibration, frame: calibrate.simulate(calibration, 1e3),
        lambda calibration, frame: calibrate.simulate(calibration, 10, seed=-1),
        lambda calibration, frame: calibrate.compare(["a", "b"]),
    ],
)
def test_arguments_of_the_wrong_kind_get_a_message(calibrations, frame, mistake):
    with pytest.raises(InputError, match="Give"):
        mistake(calibrations["raw"], frame)


def test_a_run_and_a_verification_compare_on_common_starts(tune, small_study, frame):
    results = tune(small_study())
    dates = {"first": "2005-12-01", "last": "2006-03-01"}
    verified = calibrate.verify(
        {"again": calibrate.predict(results.calibration(), frame, **dates)}, frame
    )
    comparison = calibrate.compare(results, verified).comparison
    one, again = comparison.forecasts[:2]
    assert (comparison.starts, again.name) == (31, "again")
    assert again.rmse == pytest.approx(one.rmse)


@pytest.mark.parametrize(
    "upgraded",
    [
        "Model(\n    drift=f,\n    standardize=True,  # as it was\n)",
        "Model(\n    drift=f, standardize=True,\n)",
        "Model(\n    standardize = True, drift=f,\n)",
    ],
)
def test_the_upgrade_step_does_not_count_as_a_changed_model(tmp_path, upgraded):
    (path := tmp_path / "model.py").write_text("Model(\n    drift=f,\n)")
    stored = ModelFile.of(path)
    path.write_text(upgraded)
    assert stored.is_still(path)
    path.write_text(upgraded.replace("drift=f", "drift=g"))
    assert not stored.is_still(path)


def test_a_late_run_does_not_lend_its_weaker_baselines(tune, small_study):
    late, prompt = tune(small_study(data={"delay": 3})), tune(small_study())
    rows = "forecast == 'regression' and subset == 'all' and lead == 1"
    together, alone = (each.skill.query(rows) for each in (calibrate.compare(late, prompt), prompt))
    assert together["rmse"].item() == pytest.approx(alone["rmse"].item(), rel=0.01)
