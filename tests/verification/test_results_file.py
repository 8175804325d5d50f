"""results.nc is small, keeps every score, and opens in xarray."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from calibrate import Results
from calibrate.record import Clock, Scaling
from calibrate.study.results_file import save_results
from calibrate.verification import baselines, centred, match

STARTS, LEADS = np.arange(500, 1400), np.arange(12)


def results_of(process, level=0.0, unit=1.0):
    record = replace(process.record, values=level + unit * process.record.values)
    drawn = process.forecasts(STARTS, LEADS, "drawn", members=12)
    drawn = replace(drawn, mean=level + unit * drawn.mean, members=level + unit * drawn.members)
    flat = drawn.mean[..., :1] + [0, 0.3] * (drawn.mean[..., :1] - level)
    singular = replace(drawn, name="singular", mean=flat, members=drawn.members[:, :, :2])
    forecasts = [drawn, singular, *baselines(record, range(500), STARTS, LEADS)]
    cases = [match([each], record, Scaling.fit(record, range(500))) for each in forecasts]
    return Results("", record, {}, tuple(centred(cases, record, range(500))), 3, 1.0)


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e5, 0.01), (0, 1e-9)])
def test_the_scores_stay_in_any_units(rotation, tmp_path, level, unit):
    exact = results_of(rotation(), level, unit)
    save_results(exact, tmp_path)
    opened = Results.open(tmp_path).skill
    pd.testing.assert_frame_equal(opened.isna(), exact.skill.isna())
    tables = (each.query("subset == 'all'") for each in (opened, exact.skill))
    pd.testing.assert_frame_equal(*tables, rtol=1e-5, atol=1e-5)
    whole = sum(values.nbytes for each in exact.cases for values in each.arrays.values())
    assert (tmp_path / "results.nc").stat().st_size < whole / 3


@pytest.mark.parametrize(
    "clock", [Clock(), Clock("month"), Clock("number"), Clock(calendar="360_day")]
)
def test_xarray_opens_it(rotation, tmp_path, clock):
    results = save_results(results_of(rotation(clock=clock)), tmp_path)
    drawn = results.cases[0]
    with xr.open_datatree(tmp_path / "results.nc") as tree:
        np.testing.assert_array_equal(tree["record"], results.record.values)
        found = tree["cases/0"].dataset.sel(start=clock.index(STARTS)[7], lead=3)
        assert found.attrs["name"] == "drawn"
        assert found["mean"].sel(column="RMM2") == drawn.mean[7, 3, 1]
        assert found["covariance"].sel(pair="RMM1 RMM2") == drawn.covariance[7, 3, 0, 1]
        assert tree["cases/5"]["covariance"].dims == ("lead", "pair")


def test_saving_removes_the_file_of_format_1_and_no_other(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/1/run", tmp_path / "run")
    before = Results.open(folder)
    save_results(before, folder)
    assert not (folder / "results.npz").exists()
    np.savez(folder / "results.npz", mine=[1])
    save_results(before, folder)
    assert (folder / "results.npz").exists()
    assert Results.open(folder).comparison.summary() == before.comparison.summary()
