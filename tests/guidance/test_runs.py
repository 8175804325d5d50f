"""What a model sees of the runs, and forecasts that follow them, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest

from calibrate import InputError, Model, Normal, Parameter
from calibrate.filters import FilterSettings
from calibrate.forecast import Forecaster
from calibrate.forecast.requirements import check_guidance
from calibrate.process import Process, Resolution
from calibrate.record import Clock, Guidance, Record, Scaling

MEAN = np.array([[[10.0], [12], [18]], [[20], [np.nan], [17]], [[30], [35], [np.nan]]])
RUNS = Guidance("runs", ("x",), np.array([100, 103, 110]), np.array([1, 2, 4]), MEAN, MEAN / 10)
RECORD = Record(np.arange(130.0)[:, None], ("x",), clock=Clock("number"), guidance=RUNS)


@pytest.mark.parametrize(
    ("time", "issued", "back", "expected"),
    [
        (99.0, 99, 0, (1000, 0, 0, 0, 0)),  # before any run
        (99.0, 100, 0, (-1, 0, 10, 0, 1)),  # catching up on a delay
        (101.0, 102, 0, (1, 1, 10, 2, 1)),
        (103.0, 102, 0, (3, 1, 15, 3, 1.5)),  # between two leads, and blind to the run of 103
        (104.0, 102, 0, (4, 1, 18, 0, 1.8)),
        (104.5, 102, 0, (4.5, 0, 18, 0, 1.8)),
        (105.5, 103, 0, (2.5, 1, 18.5, -1, 1.85)),  # across a missing lead
        (102.5, 103, 1, (2.5, 1, 13.5, 3, 1.35)),
        (102.5, 103, 2, (1000, 0, 0, 0, 0)),
        (113.0, 110, 0, (3, 0, 35, 0, 3.5)),  # a run that ends early
    ],
)
def test_a_reading(time, issued, back, expected):
    found = RUNS.read(np.array([time]), np.array([issued]), back)
    assert [each.item() for each in found] == pytest.approx(expected)


def following(**more):
    parts = {
        "observed": ("x",),
        "drift": lambda x, p, now: p.w * now.guidance[0].rate[0] + now.guidance[1].covers,
        "diffusion": lambda x, p, now: 0.1 if now.guidance[0].covers else 0.2,
    }
    return Model(guidance=2, parameters={"w": Parameter(0, 3)}, **parts | more).equations()


def forecast(equations, scheme, scaling=None, dt=None, filter="none"):
    scaling = scaling or Scaling.identity(1)
    scaled = scaling.applied_to(RECORD)
    process = Process.on(equations, RECORD.clock, dt)
    settings = FilterSettings(filter)
    forecaster = Forecaster(process, process.along(scaled), scaled, settings, scaling, delay=2)
    assert np.flatnonzero(forecaster.can_start(RECORD.steps)).tolist() == list(range(100, 130))
    resolution = Resolution(scheme, 2, 4096)
    starts, leads = np.array([100, 103]), np.array([1, 3, 6])
    (found,) = forecaster.run(np.array([2.0]), starts, leads, resolution=resolution, seed=0)
    return found


@pytest.mark.parametrize("scheme", ["moments", "heun"])
def test_a_forecast_follows_the_runs_of_its_start_and_then_carries_on_alone(scheme):
    found = forecast(following(), scheme)
    moves, covered_by_earlier = np.array([[0, 5, 8], [0, -2, -3]]), [[0], [3]]
    assert found.mean[..., 0] == pytest.approx([[98], [101]] + 2 * moves + covered_by_earlier)
    variances = 0.01 * np.array([0, 2, 3]) + 0.04 * np.array([3, 3, 5])
    tolerance = 0.08 if scheme == "heun" else 1e-9
    assert found.covariance[..., 0, 0] == pytest.approx(np.tile(variances, (2, 1)), rel=tolerance)


def test_runs_come_in_the_units_of_the_model_and_of_its_time():
    equations = following(drift=lambda x, p, now: now.guidance[0].rate[0])
    found = forecast(equations, "moments", Scaling((50.0,), (4.0,)), dt=0.25)
    assert found.mean[0, :, 0] == pytest.approx([98, 103, 106])


def test_a_measured_column_sees_the_run_at_its_own_lead():
    view = {"y": lambda x, p, now: Normal(now.guidance[0].mean[0], now.guidance[0].spread[0] + 1)}
    equations = following(observed=(), hidden=("h",), measured=view, drift=lambda x, p, now: -x[0])
    found = forecast(equations, "moments", Scaling((50.0,), (4.0,)), filter="kalman")
    assert found.mean[..., 0] == pytest.approx(np.array([[10, 15, 18], [20, 18, 17]]))
    assert found.covariance[0, :, 0, 0] ** 0.5 == pytest.approx([5, 5.5, 5.8])


def test_what_a_model_reads_and_the_runs_lack_is_named():
    means = replace(RECORD, guidance=replace(RUNS, spread=MEAN * np.nan))
    check_guidance(following(), means)
    with pytest.raises(InputError, match=r"spread of x, but the run of runs from 100 gives none"):
        check_guidance(following(diffusion=lambda x, p, now: now.guidance[1].spread), means)
    other = Scaling.identity(1).applied_to(replace(RECORD, columns=("y",)))
    with pytest.raises(InputError, match="forecast of y"):
        check_guidance(following(), other)


def test_a_model_that_forgets_to_declare_guidance_is_told():
    with pytest.raises(InputError, match="give the Model guidance=1"):
        Model(
            observed=("x",), parameters={}, drift=lambda x, p, now: now.guidance[0].lead
        ).equations()
