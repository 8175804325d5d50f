"""What each release stored opens whole. A numbered folder is written once, from synthetic data."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import calibrate
from calibrate.schema import FORMAT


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


def test_the_run_extends_and_keeps_its_trials(sample):
    before = calibrate.Results.open(sample / "run").strategies
    after = calibrate.tune(
        sample / "study.toml", out=sample / "run", trials=24, report=False
    ).strategies
    for name, tuned in before.items():
        assert after[name].stages[0].scores[:12] == tuned.stages[0].scores


def test_the_export_forecasts_as_it_did(sample, command):
    assert (
        command(
            "forecast",
            sample / "export.json",
            "--data",
            sample / "synthetic.csv",
            "--leads",
            5,
            "-o",
            "new.csv",
        )[0]
        == 0
    )
    pd.testing.assert_frame_equal(
        pd.read_csv("new.csv"), pd.read_csv(sample / "forecast.csv"), rtol=1e-3, atol=1e-5
    )
