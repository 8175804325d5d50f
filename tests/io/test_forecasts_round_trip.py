"""Synthetic forecasts, written and read back."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from calibrate import InputError
from calibrate.forecast import Forecasts
from calibrate.io.forecasts import (
    check_members_fit,
    from_dataset,
    from_frame,
    read_forecasts,
    to_dataset,
    to_frame,
    write_forecasts,
)
from calibrate.measures import rmse
from calibrate.record import Clock, Record

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:calibrate")
CLOCKS = [
    Clock(),
    Clock("day", 5, 0, "noleap"),
    Clock("day", 7, 3),
    Clock("day", 10, 2),
    Clock("day", calendar="noleap"),
    Clock("day", calendar="360_day"),
    Clock("month"),
    Clock("month", 3, 1),
    Clock("number"),
    Clock("number", 10, 5),
]


def record_on(clock=CLOCKS[0], columns=("x", "y")):
    return Record(np.random.default_rng(0).normal(size=(900, len(columns))), columns, 0, clock)


def synthetic(starts, clock=CLOCKS[0], columns=("x", "y"), size=4, leads=(1, 2, 5)):
    starts, leads = np.array(starts), np.array(leads)
    shape = len(starts), len(leads), size or 4, len(columns)
    members = np.random.default_rng(abs(starts[0])).standard_normal(shape, dtype=np.float32)
    mean = members.mean(axis=2, dtype=float)
    anomalies = members - mean[:, :, None]
    covariance = anomalies.swapaxes(2, 3) @ anomalies / (shape[2] - 1)
    return Forecasts(
        "f", columns, clock, starts, leads, mean, covariance, members if size else None,
        antithetic=True, ensemble_size=shape[2], lookahead=True, synthetic=True,
    )  # fmt: skip


def assert_same(found, expected):
    found = list(found)
    for name in "starts", "mean", "covariance", "members":
        if getattr(expected[0], name) is None:
            assert getattr(found[0], name) is None
        else:
            joined = (np.concatenate([getattr(c, name) for c in cs]) for cs in (found, expected))
            np.testing.assert_allclose(*joined, rtol=0, atol=1e-6)
    for name in "name", "columns", "clock", "leads", "antithetic", "lookahead", "synthetic":
        assert np.all(getattr(found[0], name) == getattr(expected[0], name))
    assert found[0].ensemble_size == expected[0].ensemble_size


def as_in_a_table(forecasts):
    """A table of members leaves out the covariance that they imply."""
    return forecasts if forecasts.members is None else replace(forecasts, covariance=None)


@pytest.mark.parametrize("clock", CLOCKS, ids=str)
@pytest.mark.parametrize(("suffix", "size"), [(".csv", 0), (".csv", 12), (".nc", 0), (".nc", 4)])
def test_files_keep_everything(tmp_path, clock, suffix, size):
    chunks = [synthetic(starts, clock, size=size) for starts in ([-3, 57, 58], [59], [788, 789])]
    write_forecasts(iter(chunks), tmp_path / f"f{suffix}")
    (found,) = read_forecasts([tmp_path / f"f{suffix}"], record_on(clock))
    expected = list(map(as_in_a_table, chunks)) if suffix == ".csv" else chunks
    assert_same(found, expected)
    assert_same(found, expected)


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
@pytest.mark.parametrize("kept", [(), ("covariance",), ("covariance", "members")])
def test_exact_moments_that_end_before_the_mean_does(tmp_path, suffix, kept):
    drawn = synthetic([1, 2])
    drawn.covariance[:, -1] = drawn.members[:, -1] = np.nan
    forecasts = Forecasts(
        "f", drawn.columns, drawn.clock, drawn.starts, drawn.leads, drawn.mean + 0.5,
        **{name: 0.5 * getattr(drawn, name) for name in kept},
    )  # fmt: skip
    write_forecasts([forecasts], tmp_path / f"f{suffix}")
    assert_same(read_forecasts([tmp_path / f"f{suffix}"], record_on())[0], [forecasts])
    assert_same(from_frame(to_frame(forecasts, members=True), record_on(), "f"), [forecasts])
    assert_same(from_dataset(to_dataset(forecasts), record_on(), "f"), [forecasts])


@pytest.mark.parametrize("suffix", [".csv", ".nc"])
def test_the_survivors_of_a_diverged_ensemble_are_no_forecast(tmp_path, suffix):
    forecasts = synthetic([1, 2])
    forecasts.members[0, 2, 1] = forecasts.mean[0, 2] = np.nan
    write_forecasts([forecasts], tmp_path / f"f{suffix}")
    ((found,),) = read_forecasts([tmp_path / f"f{suffix}"], record_on())
    np.testing.assert_allclose(found.mean, forecasts.mean, atol=1e-6)


@given(
    clock=st.sampled_from(CLOCKS),
    starts=st.sets(st.integers(-5000, 9000), min_size=1, max_size=4),
    leads=st.sets(st.integers(0, 100), min_size=1, max_size=3),
    columns=st.lists(st.sampled_from(["x", "X", "m", "s", "é 1"]), min_size=1, unique=True),
    size=st.sampled_from([0, 2, 12]),
)
def test_objects_keep_everything_in_any_order(clock, starts, leads, columns, size):
    forecasts = synthetic(sorted(starts), clock, tuple(columns), size, sorted(leads))
    record = record_on(clock, tuple(columns))
    frame = to_frame(forecasts, members=True).sample(frac=1, random_state=0)
    backwards = slice(None, None, -1)
    dataset = to_dataset(forecasts).isel(init=backwards, lead=backwards).transpose()
    assert_same(from_frame(frame, record, "f"), [as_in_a_table(forecasts)])
    assert_same(from_dataset(dataset, record, "f"), [forecasts])


def test_the_csv_as_text(tmp_path):
    mean, covariance = np.array([[[0.5, -1.0]]]), np.array([[[[4, 0.25], [0.25, 9]]]])
    forecasts = Forecasts(
        "f", ("x", "=y"), Clock(), np.array([30]), np.array([2]), mean, covariance
    )
    write_forecasts([forecasts], tmp_path / "f.csv")
    assert (tmp_path / "f.csv").read_text().splitlines() == [
        "start,lead,valid,x,'=y,spread_x,spread_=y,covariance_x_=y",
        "1970-01-31,2,1970-02-02,0.5,-1,2,3,0.25",
    ]
    (found,) = read_forecasts([tmp_path / "f.csv"], record_on(columns=("x", "=y")))
    assert_same(found, [forecasts])


@pytest.mark.parametrize(("columns", "kept"), [(("Y", "X"), [1, 0]), (("w", "y"), [1])])
def test_columns_follow_the_record(columns, kept):
    forecasts, record = synthetic([1, 2]), record_on(columns=columns)
    for (found,) in (
        from_frame(to_frame(forecasts), record, "f"),
        from_dataset(to_dataset(forecasts, members=False), record, "f"),
    ):
        assert found.columns == columns[-len(kept) :]
        assert found.members is None
        assert found.mean == pytest.approx(forecasts.mean[..., kept])
        assert found.covariance == pytest.approx(forecasts.covariance[..., kept, :][..., kept])


def test_one_start_can_be_selected_from_a_dataset():
    forecasts = synthetic([1, 2])
    (found,) = from_dataset(to_dataset(forecasts).isel(init=1), record_on(), "f")
    assert found.starts.tolist() == [2]
    assert np.array_equal(found.members, forecasts.members[1:])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("clock", [Clock(), Clock("month")], ids=str)
@pytest.mark.parametrize("size", [0, 4])
@pytest.mark.peer
def test_climpred_verifies_our_netcdf(tmp_path, monkeypatch, clock, size):
    climpred = pytest.importorskip("climpred")
    # climpred would download the CF table of names, only to describe the coordinates.
    monkeypatch.setattr(
        "cf_xarray.accessor.CFAccessor.add_canonical_attributes", lambda self, **_: self._obj
    )
    forecasts, record = synthetic(range(10, 40), clock, size=size), record_on(clock)
    write_forecasts([forecasts], tmp_path / "f.nc")
    observed = record.to_frame().rename_axis("time").to_xarray()
    for dataset in xr.load_dataset(tmp_path / "f.nc"), to_dataset(forecasts):
        hindcast = climpred.HindcastEnsemble(dataset).add_observations(observed)
        skill = hindcast.verify(metric="mse", comparison="e2o", dim="init", alignment="same_inits")
        ours = [rmse(forecasts.mean[:, i], record.at(forecasts.valid[:, i])) for i in range(3)]
        assert np.sqrt(skill["x"] + skill["y"]).to_numpy() == pytest.approx(ours, rel=1e-5)


@pytest.mark.slow
def test_a_long_hindcast_never_sits_in_memory(tmp_path):
    chunk = synthetic(range(10), size=1000, leads=range(1, 51))
    chunks = (replace(chunk, starts=chunk.starts + 10 * number) for number in range(40))
    tracemalloc.start()
    write_forecasts(chunks, tmp_path / "f.nc")
    starts = sum(len(c.starts) for c in read_forecasts([tmp_path / "f.nc"], record_on())[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert starts == 400
    assert peak < (tmp_path / "f.nc").stat().st_size / 2


@pytest.mark.parametrize("name", ["f.csv", "f.nc"])
def test_a_failed_write_keeps_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="only in their starts"):
        write_forecasts([synthetic([1]), synthetic([2], leads=(1, 2, 6))], tmp_path / name)
    with pytest.raises(InputError, match="no forecasts"):
        write_forecasts([], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("f.xlsx", ("x",), ".csv or .nc"),
        ("f.nc", ("m/s",), "cannot hold"),
        ("f.csv", ("x", "spread_x"), "clash"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, columns, message):
    with pytest.raises(InputError, match=message):
        write_forecasts([synthetic([1], columns=columns)], tmp_path / name)


def test_a_frame_has_dates_and_only_the_marks_that_are_true():
    frame = to_frame(replace(synthetic([0]), lookahead=False))
    assert frame["valid"].tolist() == list(
        pd.to_datetime(["1970-01-02", "1970-01-03", "1970-01-06"])
    )
    assert list(frame.columns[-4:]) == [
        "covariance_x_y",
        "synthetic",
        "antithetic",
        "ensemble_size",
    ]


def test_kept_members_have_a_limit():
    check_members_fit(1869, 60, 512, 2, csv=False)
    with pytest.raises(InputError, match=r"57,415,680 lines of CSV.*A \.nc file can hold more"):
        check_members_fit(1869, 60, 512, 2, csv=True)
    with pytest.raises(InputError, match="4,485,600,000 values, over the limit"):
        check_members_fit(1869, 60, 20_000, 2, csv=False)
