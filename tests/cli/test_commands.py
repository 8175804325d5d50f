import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate.forecast import hindcast
from calibrate.io.records import read_record


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def project(tmp_path_factory, small_study, frame):
    folder = tmp_path_factory.mktemp("project")
    frame.to_csv(folder / "rmm.csv")
    study = small_study({"model": "linear4d"})
    study["strategies"]["[ahead]"] = study["strategies"]["one"] | {
        "start": {"method": "ssa", "lookahead": True}
    }
    calibrate.export(
        calibrate.tune(study, folder / "rmm.csv", out=folder / "run", report=False),
        "one",
        folder / "one.json",
    )
    return folder


def test_a_new_project_checks_tunes_and_reports(command, tmp_path):
    assert command("init", "mine")[0] == 0
    assert command("check", "mine/study.toml")[0] == 0
    code, out, err = command("tune", "mine/study.toml", "--trials", 12)
    assert code == 0
    assert "my-score" in out
    assert "synthetic" in out
    assert "exploring" in err
    assert {"best.json", "skill.csv", "report.html"} <= {
        path.name for path in (tmp_path / "runs/study").iterdir()
    }
    (tmp_path / "mine/model.py").write_text("edited")
    assert command("init", "mine")[0] == 2
    assert (tmp_path / "mine/model.py").read_text() == "edited"


def test_compare_puts_real_time_beside_look_ahead(command, project):
    content = strict(command("compare", project / "run", "--json")[1])
    ahead, real_time = (each for each in content["forecasts"] if each["name"] == "[ahead]")
    lines = command("compare", project / "run", "--full")[1].splitlines()
    row = next(number for number, line in enumerate(lines) if line.startswith("[ahead]*"))
    assert f"{ahead['correlation']:.3f}" in lines[row]
    assert f"{content['strategies']['[ahead]']['score']['confirmed']:.3f}" in lines[row]
    assert "in real time" in lines[row + 1]
    assert f"{real_time['correlation']:.3f}" in lines[row + 1]


def test_one_screen_has_the_answer_the_strategies_and_their_parameters(command, project):
    content = strict(command("compare", project / "run", "--json")[1])
    _, out, err = command("compare", project / "run")
    lines = out.splitlines()
    assert lines[: len(content["summary"])] == content["summary"]
    assert len(lines) + len(err.splitlines()) <= 40 and str(project / "run") in err
    horizons = [e["horizon"]["value"] for e in content["forecasts"] if e["name"] == "[ahead]"]
    row = next(line.split() for line in lines if line.startswith("[ahead]*"))
    assert row[1:3] == [">10" if e == "Infinity" else f"{e:.1f}" for e in horizons]
    row = next(line.split() for line in lines if line.startswith("a "))
    shown = [float(cell) for cell in row if cell.replace(".", "").isdigit()]
    values = [each["parameters"]["a"] for each in content["strategies"].values()]
    assert shown == pytest.approx(values, rel=1e-3)


def test_two_runs_are_compared_on_common_starts(command, project, tune, small_study):
    other = tune(small_study(data={"validation": ["2005-07-01", "2006-12-31"]})).folder
    content = strict(command("compare", project / "run", other, "--json")[1])
    assert list(content["strategies"]) == ["run/one", "[ahead]", "run0/one"]
    assert (content["first_start"], content["last_start"]) == ("2005-07-01", "2005-12-31")


def test_export_prints_strict_json(command, project):
    content = strict(command("export", project / "run", "--strategy", "[ahead]")[1])
    assert (content["format"], content["model"], content["lookahead"]) == (3, "linear4d", True)
    assert {"name", "leads", "search", "confirmed"} <= set(content["score"])
    assert len(content["start"]["basis"][0][0]) == 50


def test_forecast_files_verify_alike(command, project):
    forecast = (
        "forecast",
        project / "one.json",
        "--data",
        project / "rmm.csv",
        "--from",
        "2005-01-01",
        "--to",
        "2005-03-31",
    )
    command(*forecast, "-o", "a.csv")
    command(*forecast, "-o", "b.nc", "--keep-members")
    assert pd.read_csv(io.StringIO(command(*forecast)[1])).equals(pd.read_csv("a.csv"))
    assert (
        command("verify", "a.csv", "b.nc", "--data", project / "rmm.csv", "-o", "skill.csv")[0] == 0
    )
    skill = pd.read_csv("skill.csv").query("subset == 'all'").set_index("forecast")
    assert set(skill.index) == {"a", "b", "climatology", "persistence", "regression", "relevance"}
    np.testing.assert_allclose(skill.loc["a", "rmse"], skill.loc["b", "rmse"], rtol=1e-5)


def test_one_forecast_shows_phases_precedents_and_a_picture(command, project, tmp_path):
    words = "forecast", project / "one.json", "--data", project / "rmm.csv", "--members", 600
    code, out, err = command(*words, "-o", "latest.nc", "--explain", 5, "--plot", "latest.png")
    assert code == 0
    assert "stale" in err
    assert "informativeness" in out
    assert (tmp_path / "latest.png").read_bytes().startswith(b"\x89PNG")
    with xr.open_dataset("latest.nc", decode_timedelta=False) as file:
        week = file.isel(lead=slice(7, 14))
        rmm1, rmm2 = week["RMM1"].to_numpy(), week["RMM2"].to_numpy()
    strong = np.hypot(rmm1, rmm2) > 1
    row = next(line.split() for line in out.splitlines() if "%" in line and line.split()[0] == "2")
    assert row[5] == f"{np.mean(strong & (rmm2 > 0) & (rmm1 > rmm2)):.0%}"
    assert row[9] == f"{np.mean(~strong):.0%}"


def test_data_options_replace_those_remembered(command, project, frame):
    frame.assign(PC1=-frame["RMM2"], PC2=frame["RMM1"])[["PC1", "PC2"]].to_csv(
        "romi.txt", header=False
    )
    options = "--names", "date,PC1,PC2", "--rename", "RMM1=PC2,RMM2=-PC1"
    converted = command("forecast", project / "one.json", "--data", "romi.txt", *options)
    assert converted == command("forecast", project / "one.json", "--data", project / "rmm.csv")


@pytest.mark.parametrize("name", ["run.csv", "run.nc"])
def test_a_simulation_reads_back_as_synthetic(command, project, tmp_path, name):
    assert "synthetic" in command("simulate", project / "one.json", "--steps", 400, "-o", name)[1]
    record = read_record(tmp_path / name)
    assert record.synthetic
    pd.testing.assert_frame_equal(record.to_frame(), calibrate.simulate(project / "one.json", 400))


def test_predictability_is_labelled_apart_from_skill(command, project):
    _, out, _ = command(
        "predictability", project / "one.json", "--data", project / "rmm.csv", "-o", "table.csv"
    )
    assert "not verified skill" in out
    assert pd.read_csv("table.csv")["mutual_information"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune dem", "Did you mean 'demo'"),
        ("tune absent.toml", "does not exist"),
        ("tune demo --trials 0", "trials"),
        ("tune demo --jobs 0", "jobs"),
        ("tune demo --out {}/rmm.csv", "is a file"),
        ("tune chen-majda-2015", "bom.gov.au"),
        ("check nonlinear", "Did you mean"),
        ("compare {}", "not a run folder"),
        ("compare {}/run --lead 99", "no lead 99"),
        ("export {}/run", "--strategy"),
        ("export {}/run --strategy on", "Did you mean 'one'"),
        ("export {0}/run --strategy one -o {0}/run/best.json", "is an input"),
        ("forecast {0}/run/best.json --data {0}/rmm.csv", "Export one strategy"),
        ("forecast {0}/rmm.csv --data {0}/rmm.csv", "not JSON"),
        ("forecast {0}/one.json --data {0}/rmm.csv -o {0}/rmm.csv", "is an input"),
        ("forecast {0}/one.json --data {0}/rmm.csv -o out.xlsx", ".csv or .nc"),
        ("forecast {0}/one.json --data {0}/rmm.csv -o {0}/rmm.csv/out.csv", "rmm.csv"),
        ("forecast {0}/one.json --data {0}/rmm.csv --rename x", "NEW=OLD"),
        ("simulate {0}/one.json --steps 9 -o {0}/rmm.csv", "was tuned on"),
        ("simulate {0}/one.json --steps 9 -o {0}/run/skill.csv", "belongs to the run"),
        ("simulate {}/one.json --steps 9999999999999999999999", "Simulate from"),
        ("verify {0}/rmm.csv --data {0}/rmm.csv", "start"),
    ],
)
def test_mistakes_exit_2_with_one_message(command, project, words, message):
    code, out, err = command(*(word.format(project) for word in words.split()))
    assert (code, out) == (2, "")
    assert err.startswith("Error: ")
    assert err.count("\n") == 1
    assert message in err


def test_list_describes_the_catalogue(command):
    out = command("list")[1]
    assert all(word in out for word in ("nonlinear4d", "log_score", "demo", "damped oscillator"))


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "calibrate", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "predictability" in run.stdout
    assert not any(name in run.stderr for name in ("numpy", "pandas", "pydantic"))


@pytest.mark.parametrize(("flags", "tables"), [([], 2), (["--full"], 6)])
def test_tables_fit_a_terminal_and_need_no_matplotlib(project, flags, tables):
    words = "compare", project / "run", *flags
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "calibrate", *words],
        capture_output=True,
        encoding="utf-8",
        check=True,
        env=os.environ | {"PYTHONUTF8": "1"},
    )
    rules = [line for line in run.stdout.splitlines() if line.startswith("─")]
    assert len(rules) == tables and max(map(len, rules)) <= 80
    assert "matplotlib" not in run.stderr


@pytest.mark.parametrize(("members", "more"), [(600, []), (None, [10_000])])
def test_one_ensemble_gives_the_file_table_and_plot(command, project, monkeypatch, members, more):
    """Only the probabilities have another, unless the user has chosen a size."""
    export, data, drawn = project / "one.json", project / "rmm.csv", []
    expected = calibrate.predict(export, data, members=members)

    def counted(calibration, *arguments, **options):
        drawn.append(calibration.ensemble.members)
        return hindcast(calibration, *arguments, **options)

    monkeypatch.setattr("calibrate.forecast.outlook.hindcast", counted)
    flags = "-o", "one.nc", "--no-keep-members", "--plot", "one.png"
    size = ("--members", members) if members else ()
    assert command("forecast", export, "--data", data, *flags, *size)[0] == 0
    assert drawn == [*more, members or calibrate.Calibration.load(export).ensemble.members]
    with xr.open_dataset("one.nc", decode_timedelta=False) as file:
        assert set(file) == set(expected)
        for name in expected:
            np.testing.assert_array_equal(file[name], expected[name])
