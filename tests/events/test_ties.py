"""Percentiles of synthetic rain, which is mostly zero, against its true law."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import calibrate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DAYS, TRAINED = pd.date_range("1980", periods=11_000, name="date"), 10_000
CYCLE = np.cos(2 * np.pi * np.arange(len(DAYS)) / 365.2425)


def amount(wetness):
    return 5 * np.maximum(wetness, 0) ** 1.5


def rain(mean):
    noise = np.random.default_rng(0).standard_normal(len(DAYS))
    return pd.DataFrame({"rain": amount(mean + noise)}, DAYS)


def verified(record, **events):
    forecast = pd.DataFrame({"start": DAYS[TRAINED:-1], "lead": 1, "rain": 1.0})
    return calibrate.verify(forecast, record, events=events)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("mean", [0.6 * CYCLE - 0.7, 2 * CYCLE])
def test_seasonal_percentiles_keep_to_a_bound(mean, sign):
    percents = np.array([30, 60, 90])
    asked = sorted(percents if sign > 0 else 100 - percents)
    text = "rain split at " + ", ".join(f"{each}%" for each in asked)
    cases = verified(sign * rain(mean), amount=text).cases[0]
    levels = sign * cases.events[0].levels_at(cases.starts)[::sign]
    wetness = mean[TRAINED:-1] + norm.ppf(percents / 100)[:, None]
    assert levels.min() == 0 and (levels[wetness < -0.15] == 0).all()
    share_below = norm.cdf((levels / 5) ** (2 / 3) - mean[TRAINED:-1])
    assert np.abs(share_below - percents[:, None] / 100)[wetness > 0].max() < 0.06


def test_values_without_thirds_have_no_usual_terciles(tmp_path):
    record = rain(-0.5)
    study = {
        "data": {"validation": ["2008-01-01", "2008-12-31"]},
        "verification": {"leads": 2},
        "strategies": {"m": {"model": "lim", "score": "likelihood"}},
    }
    tuned = calibrate.tune(study, data=record, out=tmp_path, report=False)
    for results in verified(record), tuned:
        assert [each.rule.name for each in results.cases[0].events] == ["rain_weekly_tercile"]
        assert 'such as "rain > 0"' in " ".join(results.notes)
        assert results.skill["rps"].isna().all()
    forecast = calibrate.predict(tuned.calibration(), record, leads=7)
    assert "probability_rain_tercile_lower" not in forecast
    assert "rain_tercile cannot be formed" in forecast.notes
    assert "Terciles and other percentiles" not in forecast.notes


def test_a_gaussian_forecast_of_a_dry_day_is_scored_as_it_is():
    record = rain(-0.5)
    scores = verified(record, thirds="rain terciles").events.set_index(["forecast", "event"])
    past, dry = record["rain"][:TRAINED], (record["rain"][TRAINED + 1 :] == 0).to_numpy()
    levels = np.percentile(past, [100 / 3, 200 / 3])
    assert not levels.any()
    expected = 2 * np.mean((norm.cdf(0, past.mean(), past.std()) - dry) ** 2)
    assert scores.loc[("regression", "thirds"), "rps"] == pytest.approx(expected, rel=0.01)
