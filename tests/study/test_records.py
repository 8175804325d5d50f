"""Noisy, uneven and driven records, from the study to its forecasts. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Model, Normal, Parameter, Poisson

TRUTH = {"k": 0.3, "gain": 2.0, "sigma": 0.5, "tau": 0.4}
DRIVEN = Model(
    hidden=("level",),
    measured={"y": lambda x, p, now: Normal(x[0], p.tau)},
    inputs=("rain",),
    parameters={name: Parameter(0.05, 5, log=True) for name in TRUTH},
    drift=lambda x, p, now: p.k * (p.gain * now.rain - x),
    diffusion=lambda x, p, now: p.sigma,
    time_unit="day",
)
DECAY = Model(
    hidden=("rate",),
    measured={"count": lambda x, p, now: Poisson(x[0])},
    initial=lambda p, now: p.first,
    parameters={"first": Parameter(1, 200), "k": Parameter(0.01, 2)},
    drift=lambda x, p, now: -p.k * x,
    time_unit="day",
)
COUNTS = pd.DataFrame({"time": range(8), "count": [52, 33, 30, 19, 13, 12, 4, 5]})


def driven(times, rain=1):
    """The exact process, with the rain held from each row to the next."""
    random, (k, gain, sigma, tau) = np.random.default_rng(0), TRUTH.values()
    rain, level = 0.5 + rain * random.standard_normal(len(times)), [0.0]
    for wet, decay in zip(rain, np.exp(-k * np.diff(times)), strict=False):
        noise = sigma * np.sqrt((1 - decay**2) / (2 * k)) * random.standard_normal()
        level.append(gain * wet + (level[-1] - gain * wet) * decay + noise)
    return pd.DataFrame({"time": times, "y": random.normal(level, tau), "rain": rain})


def study(model=DRIVEN, strategy=(), **data):
    columns = {"columns": list(model.measured), "inputs": list(model.inputs)}
    fit = {"model": model, "score": "likelihood"} | dict(strategy)
    return {"data": columns | data, "strategies": {"fit": fit}}


def fixed(tune, record, strategy=(), **data):
    return tune(study(DRIVEN, {"parameters": TRUTH} | dict(strategy), **data), record)


def plain_filter(record):
    """The log-likelihood, and the last level's mean and variance."""
    k, gain, sigma, tau = TRUTH.values()
    (time, _, rain), total = record.iloc[0], 0.0
    mean, variance = gain * rain, sigma**2 / (2 * k)
    for now, y, wet in record.to_numpy():
        decay = np.exp(-k * (now - time))
        mean = gain * rain + (mean - gain * rain) * decay
        variance = variance * decay**2 + sigma**2 * (1 - decay**2) / (2 * k)
        if np.isfinite(y):
            spread = variance + tau**2
            total -= (np.log(2 * np.pi * spread) + (y - mean) ** 2 / spread) / 2
            mean, variance = mean + variance / spread * (y - mean), variance * tau**2 / spread
        time, rain = now, wet
    return total, mean, variance


@pytest.fixture(scope="module")
def uneven():
    record = driven(np.random.default_rng(1).uniform(0.2, 3, 600).cumsum().round(2))
    record.loc[[5, 6, 40], "y"] = np.nan
    return record


def test_series_with_uneven_times_and_inputs_add_their_likelihoods(tune, uneven):
    parts = {"a": uneven[:30], "b": uneven[30:90]}
    record = pd.concat([part.assign(site=name) for name, part in parts.items()])
    found = fixed(tune, record, series="site").calibration()
    assert found.log_likelihood == pytest.approx(sum(plain_filter(p)[0] for p in parts.values()))


@pytest.mark.parametrize("scheme", ["heun", "moments"])
def test_a_forecast_holds_its_input_and_includes_the_measurement_noise(tune, scheme):
    record, (k, gain, sigma, tau) = driven(np.arange(200)), TRUTH.values()
    # Tuned where the rain stands still, its own spread passes the test against its errors.
    calm = driven(np.arange(200), rain=0.001)
    found = fixed(tune, calm, {"ensemble": {"scheme": scheme}}).calibration()
    forecast = calibrate.predict(found, record, date=150, leads=6, members=8192, keep_members=True)
    _, mean, variance = plain_filter(record[:151])
    decay, rest = np.exp(-k * np.arange(1, 7)), gain * record["rain"][150]
    variance = variance * decay**2 + sigma**2 * (1 - decay**2) / (2 * k) + tau**2
    members = forecast["y"].squeeze("init")
    np.testing.assert_allclose(members.mean("member"), rest + (mean - rest) * decay, atol=0.03)
    np.testing.assert_allclose(members.std("member"), variance**0.5, rtol=0.03)


@pytest.mark.parametrize("ahead", ["held", "known"])
def test_a_forecast_reads_later_inputs_only_if_they_are_known_ahead(tune, uneven, ahead):
    found = fixed(tune, uneven, inputs={"rain": {"ahead": ahead}}).calibration()

    def forecast(*changed):
        record = uneven.copy()
        record.loc[301:, list(changed)] += 1
        return calibrate.predict(found, record, date=uneven["time"][300], leads=4)["y"].to_numpy()

    assert np.array_equal(forecast(), forecast("y"))
    assert np.array_equal(forecast(), forecast("rain")) == (ahead == "held")


def test_a_forecast_score_fits_the_same_record_and_its_regions_hold(tune, uneven):
    times, score = uneven["time"], {"score": "log_score", "leads": [1, 2]}
    known = {"rain": {"ahead": "known"}}
    periods = {
        "inputs": known,
        "training": [times[0], times[299]],
        "validation": [times[300], times[590]],
    }
    strategy = score | {"parameters": {"sigma": TRUTH["sigma"], "k": TRUTH["k"]}}
    results = tune(study(DRIVEN, strategy, **periods) | {"verification": {"leads": 3}}, uneven)
    assert results.calibration().parameters == pytest.approx(TRUTH, rel=0.2)
    skill = results.skill.query("forecast == 'fit' and subset == 'all'")
    assert skill["coverage_90"].between(0.85, 0.95).tolist() == [True] * 3


def test_counts_stay_whole_through_an_export(tune, tmp_path):
    path = tmp_path / "fit.json"
    calibrate.export(tune(study(DECAY), COUNTS), path=path)
    members = calibrate.predict(path, COUNTS, leads=2, keep_members=True)["count"].to_numpy()
    simulated = calibrate.simulate(path, 8)["count"].to_numpy()
    for values in members, simulated:
        assert np.array_equal(values, values.round().clip(0))
        assert values.std() > 0


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("count", -4, "count is -4 at 3, but the model takes it as Poisson"),
        ("count", 4.5, "count is 4.5 at 3"),
        ("time", 2, "2 has other values"),
    ],
)
def test_a_bad_row_is_named(tune, column, value, message):
    record = COUNTS.astype(float)
    record.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        tune(study(DECAY), record)


def test_an_input_that_begins_late_is_named(tune):
    record = driven(np.arange(50))
    record.loc[:2, "rain"] = np.nan
    with pytest.raises(InputError, match="input rain has no value at 0"):
        fixed(tune, record)


def test_a_row_that_no_trial_can_give_is_named(tune):
    ending = Model(
        hidden=("rate",),
        measured={"count": lambda x, p, now: Poisson(x[0] * (now.time < 5.5))},
        initial=DECAY.initial,
        parameters=DECAY.parameters,
        drift=DECAY.drift,
        time_unit="day",
    )
    with pytest.raises(InputError, match=r"row at 6 .*\(count = 4\) is impossible under every"):
        tune(study(ending), COUNTS)
