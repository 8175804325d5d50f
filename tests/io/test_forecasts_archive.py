"""An archive of issued forecasts verifies as one hindcast does. All data is synthetic."""

import json

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError

DAYS = pd.date_range("2005-01-01", periods=12)
SCORES = ["n", "correlation", "rmse", "log_score", "crps"]


@pytest.fixture(scope="module")
def fit(frame):
    return calibrate.fit("linear2d", frame[:"2003"])


@pytest.fixture
def issue(fit, frame, command, tmp_path):
    """Runs the daily routine, with a record that ends on each day in turn."""
    fit.save(tmp_path / "fit.json")

    def run(days, name, *options):
        for day in days:
            frame["2003":day].to_csv("today.csv")
            words = "--data", "today.csv", "-o", day.strftime(name), "--no-probabilities"
            assert command("forecast", "fit.json", *words, "--leads", 6, *options)[0] == 0

    return run


def scores(results, name):
    return results.skill.query(f"forecast == {name!r} and subset == 'all'")[SCORES].to_numpy()


def saved(folder, name, days, value=0.5, **columns):
    """A file of someone else's for each day."""
    paths = [folder / day.strftime(name) for day in days]
    for day, path in zip(days, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = {"start": day, "lead": [1, 2], "RMM1": value + day.day / 10} | columns
        pd.DataFrame(rows).to_csv(path, index=False)
    return paths


def verified(forecasts, frame):
    return {
        e.name: len(e.starts) for e in calibrate.verify(forecasts, frame[:"2005"]["2004-12":]).cases
    }


@pytest.mark.parametrize("suffix", ["csv", "nc"])
@pytest.mark.parametrize("count", [12, pytest.param(365, marks=pytest.mark.study)])
def test_daily_files_have_the_scores_of_one_hindcast(issue, fit, frame, tmp_path, suffix, count):
    days = pd.date_range(DAYS[0], periods=count)
    issue(days, f"issued/%Y-%m-%d.{suffix}")
    (tmp_path / "issued" / "today.png").write_bytes(b"a picture")
    options = {"first": days[0], "last": days[-1], "leads": 6, "keep_members": suffix == "nc"}
    expected = scores(calibrate.verify(calibrate.predict(fit, frame, **options), frame), "forecast")
    files = sorted(tmp_path.glob(f"issued/*.{suffix}"), reverse=True)
    for given in "issued", files, {"issued": files}, {"issued": calibrate.read_forecasts("issued")}:
        results = calibrate.verify(given, frame)
        np.testing.assert_allclose(scores(results, "issued"), expected, rtol=1e-5)
        assert "changed" not in " ".join(results.notes)
    assert expected[0, 0] == count and np.isfinite(expected).all()


@pytest.mark.parametrize("suffix", ["csv", "nc"])
def test_verify_says_where_the_calibration_changed(issue, frame, command, tmp_path, suffix):
    issue(DAYS[:2], name := f"issued/%Y%m%d.{suffix}")
    issue(DAYS[2:3], name, "--members", 20, "--leads", 3)  # which is the same calibration
    export = json.loads((tmp_path / "fit.json").read_text())
    export["parameters"]["a"] += 0.1
    (tmp_path / "fit.json").write_text(json.dumps(export))
    issue(DAYS[3:5], name)
    stamps = pd.DataFrame(
        calibrate.read_forecasts(e).attrs for e in sorted(tmp_path.glob("issued/*"))
    )
    assert set(stamps["calibrate_version"]) == {calibrate.__version__}
    assert stamps["data_hash"].is_unique
    old, new = stamps["calibration_hash"].unique()

    frame.to_csv("record.csv")
    code, printed, _ = command("verify", "issued", "--data", "record.csv")
    assert code == 0 and "Use issued" not in printed
    change = f"The calibration behind issued changed from {old} on 2005-01-04 to {new}."
    assert change in printed.splitlines()
    assert scores(calibrate.verify("issued", frame), "issued")[:, 0].tolist() == [5, 5, 5, 4, 4, 4]
    if suffix == "csv":
        table = pd.concat(map(pd.read_csv, sorted(tmp_path.glob("issued/*"))))
        table = table.rename(columns={"calibration_hash": "Calibration Hash"})
        assert change in calibrate.verify({"issued": table}, frame).notes


def test_the_hash_of_the_data_is_of_what_the_start_knew(fit, frame):
    def data_hash(record):
        return calibrate.predict(fit, record, date="2005-01-01", leads=1).data_hash

    revised = frame.copy()
    revised.loc["2004-06-01"] += 0.01
    assert data_hash(frame) == data_hash(frame[:"2005-01-01"]) != data_hash(revised)


@pytest.mark.parametrize(
    ("name", "called"),
    [
        ("mjo_%Y-%m-%d.csv", "mjo"),
        ("mjo %d%b%Y.csv", "mjo"),
        ("%Y/%m/%d/forecast.csv", "forecast"),
        ("issued/%j.csv", "issued"),
    ],
)
def test_files_whose_names_differ_by_their_dates_are_joined(frame, tmp_path, name, called):
    days = pd.date_range("2005-01-29", periods=5)
    assert verified(saved(tmp_path, name, days), frame) == {called: 5}


def test_forecasters_stay_apart(frame, tmp_path):
    one, two = (saved(tmp_path / "both", f"model{k}_%Y%m%d.csv", DAYS, k) for k in (1, 2))
    assert verified(one + two, frame) == verified(tmp_path / "both", frame)
    assert verified(one + two, frame) == {"model1": 12, "model2": 12}
    mondays, tuesdays = saved(tmp_path, "a.csv", DAYS[2:3]), saved(tmp_path, "b.csv", DAYS[3:4])
    with pytest.raises(InputError, match=r"no start in common.* as one folder"):
        verified(mondays + tuesdays, frame)
    assert verified({"mine": mondays + tuesdays}, frame) == {"mine": 2}
    with pytest.raises(InputError, match="mine holds several forecasts"):
        verified({"mine": one + two}, frame)


def test_a_list_of_tables_is_joined(frame, tmp_path):
    tables = list(map(pd.read_csv, saved(tmp_path, "%j.csv", DAYS)))
    assert (verified(tables, frame), verified({"x": tables}, frame)) == (
        {"forecast": 12},
        {"x": 12},
    )


def test_a_repeated_forecast_counts_once_and_a_different_one_is_refused(frame, tmp_path):
    saved(folder := tmp_path / "issued", "%Y-%m-%d.csv", DAYS)
    saved(folder, "again.csv", DAYS[3:4])
    assert verified(folder, frame) == {"issued": 12}
    assert calibrate.read_forecasts(folder).sizes["init"] == 12
    saved(folder, "again.csv", DAYS[3:4], 0.6)
    with pytest.raises(InputError, match=r"04.csv and .*again.csv hold different forecasts from"):
        verified(folder, frame)
    with pytest.raises(InputError, match="several forecasts"):
        calibrate.read_forecasts(folder)


def test_one_file_with_lookahead_marks_the_whole_archive(frame, tmp_path):
    saved(tmp_path, "%j.csv", DAYS)
    saved(tmp_path, "%j.csv", DAYS[5:6], lookahead=True)
    for given in tmp_path, calibrate.read_forecasts(tmp_path):
        assert calibrate.verify(given, frame).cases[0].lookahead


@pytest.fixture(scope="module")
def late(frame):
    return calibrate.fit("linear2d", frame[:"2003"], delay=2)


def persistence(results):
    return next(each for each in results.cases if each.name == "persistence").mean[:, 0]


@pytest.mark.parametrize("suffix", ["csv", "nc"])
def test_the_baselines_know_what_the_issued_forecasts_knew(issue, late, frame, tmp_path, suffix):
    late.save(tmp_path / "fit.json")
    issue(DAYS[:3], f"issued/%F.{suffix}")
    known = frame.loc[DAYS[:3]].to_numpy()  # Each forecast starts two days after its record ends.
    forms = ["issued", calibrate.read_forecasts("issued")]
    if suffix == "csv":
        table = pd.concat(map(pd.read_csv, tmp_path.glob("issued/*")))
        forms += [table.astype({"data_delay": float}), calibrate.read_forecasts(table)]
    for given in forms:
        np.testing.assert_allclose(persistence(calibrate.verify(given, frame)), known, atol=1e-4)
    assert (
        "The baselines have a delay of 2 days, as issued had."
        in calibrate.verify("issued", frame).notes
    )

    asked = calibrate.verify("issued", frame, delay=0)
    np.testing.assert_allclose(persistence(asked), frame.loc[DAYS[2:5]], atol=1e-4)
    assert "issued was made with a delay of 2, so it knew 2 days less" in " ".join(asked.notes)


def test_forecasts_with_different_delays_meet_the_hardest_baselines(fit, late, frame, tmp_path):
    days = {"first": DAYS[0], "last": DAYS[-1], "leads": 2}
    both = {
        name: calibrate.predict(e, frame, **days) for name, e in [("late", late), ("fresh", fit)]
    }
    results = calibrate.verify(both, frame)
    np.testing.assert_allclose(persistence(results), frame.loc[DAYS], atol=1e-4)
    both["fresh"].to_netcdf(tmp_path / "fresh.nc")
    compared = calibrate.compare(calibrate.verify(both["late"], frame), tmp_path / "fresh.nc")
    assert "fresh was made with a delay of 0, so it knew 2 days more" in " ".join(compared.notes)


def test_anyone_may_state_a_delay(frame, tmp_path):
    results = calibrate.verify(saved(tmp_path, "a/%F.csv", DAYS, data_delay=1), frame)
    np.testing.assert_allclose(persistence(results), frame[["RMM1"]].shift().loc[DAYS], atol=1e-4)
    with pytest.raises(InputError, match=r"01-01\.csv: data_delay is '-1'"):
        calibrate.verify(saved(tmp_path, "b/%F.csv", DAYS, data_delay=-1), frame)
