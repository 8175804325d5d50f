"""`fit_each` on synthetic grids and stations, against least squares."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import calibrate
from calibrate import InputError, Model, Parameter
from calibrate.parallel import workers

RED = Model(
    observed=("x",),
    parameters={"k": Parameter(0.01, 3, log=True), "sigma": Parameter(0.1, 10, log=True)},
    drift=lambda x, p, now: -p.k * x,
    diffusion=lambda x, p, now: p.sigma,
    derived={"memory": lambda p: 1 / p.k},
    time_unit="day",
)


@pytest.fixture(scope="module")
def grid():
    """Its first point has a wild value, and its second no data."""
    values = lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal((2, 3, 200)))
    values[0, 0, 50], values[0, 1] = 1e9, np.nan
    axes = {"lat": [10.0, 20.0], "lon": [1, 2, 3], "time": pd.date_range("2000", periods=200)}
    return xr.DataArray(values, axes, name="x").transpose("time", ...).to_dataset()


@pytest.fixture(scope="module")
def maps(grid):
    return calibrate.fit_each(RED, grid, over=["lat", "lon"], jobs=1)


def test_a_derived_quantity_is_a_map_with_its_interval(maps):
    for derived, own in ("memory", "k"), ("memory_low", "k_high"), ("memory_high", "k_low"):
        np.testing.assert_allclose(maps[derived], 1 / maps[own], rtol=0.01)


def test_each_point_has_its_own_fit_and_a_bad_one_costs_only_itself(grid, maps):
    x = grid["x"].transpose(..., "time").values
    exact = -np.log((x[..., 1:] * x[..., :-1]).sum(-1) / (x[..., :-1] ** 2).sum(-1))
    exact[0, 0] = np.nan
    np.testing.assert_allclose(maps["k"], exact, rtol=0.005)
    assert (maps["converged"] == np.isfinite(exact)).all()
    assert "missing" in maps["error"][0, 0].item() and (maps["error"] != "").sum() == 1
    alone = calibrate.fit(RED, grid.sel(lat=20, lon=2, drop=True))
    point = maps.sel(lat=20, lon=2)
    assert point["score"] == pytest.approx(alone.log_likelihood, abs=0.005)
    assert point["k_high"] == pytest.approx(alone.uncertainty["k"].high, rel=0.01)


def test_the_optimum_of_the_first_point_does_not_hold_the_others():
    """Each synthetic point has two cycles, and the stronger is not always that of the first."""
    cycle = Model(
        observed=("y",),
        parameters={"w": Parameter(0.2, 1), "size": Parameter(0, 4), "sd": Parameter(0.1, 10)},
        transition=lambda x, p, now, random: random.normal(p.size * np.sin(p.w * now.time), p.sd),
        time_unit="step",
    )
    sizes, frequencies = np.array([[3, 0], [3, 2], [2, 3], [0, 3]]), np.array([0.4, 0.8])
    values = sizes @ np.sin(np.outer(frequencies, np.arange(60) - 1))
    values += np.random.default_rng(0).normal(0, 0.5, values.shape)
    points = xr.DataArray(values, {"point": range(4), "time": range(60)}, name="y")
    found = calibrate.fit_each(cycle, points, "point", lookahead=False, standardize=False)
    np.testing.assert_allclose(found["w"], frequencies[sizes.argmax(axis=1)], atol=0.01)


@pytest.mark.versions
def test_a_file_a_table_and_more_cores_give_the_same(grid, maps, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_FORKING", 0)
    grid.to_netcdf(tmp_path / "grid.nc")
    table = grid.to_dataframe().dropna()
    for data in tmp_path / "grid.nc", table, table.reset_index():
        found = calibrate.fit_each(RED, data, over=["lat", "lon"], jobs=2)
        xr.testing.assert_equal(found.drop_vars("error"), maps.drop_vars("error"))
    maps.to_netcdf(tmp_path / "maps.nc")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"over": "lats"}, "no dimension 'lats'"),
        ({"over": "lat"}, "No point could be fitted.*lon dimension"),
        ({"over": ["lat", "lon"], "parameters": {"q": 1}}, "No point could be fitted.*'q'"),
    ],
)
def test_a_mistake_that_is_the_same_everywhere_is_raised(grid, keywords, message):
    with pytest.raises(InputError, match=message):
        calibrate.fit_each(RED, grid, **keywords)
