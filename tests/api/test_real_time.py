"""What may be called a real-time forecast: delays, running means, and the order of the periods."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Model

FIXED = {"parameters": {"d_u": 1, "a": 4, "sigma_u": 1.37}}
PERSISTENT = Model(
    observed=("x",),
    parameters={},
    drift=lambda x, p, season: -0.1 * x,
    diffusion=lambda x, p, season: 0.12,
    time_unit="day",
)


@pytest.fixture(scope="module")
def centred(frame):
    """White noise under a centred mean of 11 days, in which nothing can be forecast."""
    noise = pd.Series(np.random.default_rng(3).standard_normal(len(frame)), frame.index, name="x")
    return noise.rolling(11, center=True).mean()


def test_a_delay_takes_away_the_skill_that_a_centred_mean_lends(tune, small_study, centred):
    def horizons(**data):
        results = tune(small_study({"model": PERSISTENT}, data), centred)
        return {each.name: each.horizon.value for each in results.comparison.forecasts}

    with pytest.raises(InputError, match=r"\bx\b.*delay = 5"):
        horizons()
    assert min(horizons(lookahead=True)[name] for name in ("one", "persistence", "regression")) > 4
    assert max(horizons(delay=5)[name] for name in ("one", "persistence", "regression")) < 2


def test_a_delayed_forecast_is_the_longer_one_from_the_last_known_value(tune, small_study, frame):
    prompt, late = (tune(small_study(FIXED, {"delay": days})).calibration() for days in (0, 3))
    unknown = frame.copy()
    unknown.loc["2006-01-08":] *= -2
    forecast = calibrate.predict(late, unknown, date="2006-01-10", leads=4)
    longer = calibrate.predict(prompt, frame, date="2006-01-07", leads=7)
    for name in "RMM1", "spread_RMM2":
        np.testing.assert_allclose(forecast[name], longer[name][:, 3:])
    latest = calibrate.predict(late, frame.loc[:"2006-01-07"], leads=4)
    assert latest.equals(forecast)


def test_training_ends_with_what_the_first_start_can_know(tune, small_study):
    periods = {"validation": ["2004-01-01", "2004-12-31"], "delay": 4}
    results = tune(small_study(FIXED, periods))
    assert results.calibration().data.training == ("2001-01-01", "2003-12-28")


def test_an_export_marks_a_running_mean_that_tuning_did_not_see(tune, small_study, frame):
    calibration = tune(small_study(FIXED)).calibration()
    smoothed = frame.assign(RMM2=frame["RMM2"].rolling(9, center=True).mean())
    attributes = calibrate.predict(calibration, smoothed, date="2007-01-01").attrs
    assert attributes["lookahead"] == "true"
    assert "Look-ahead: RMM2" in attributes["notes"]


def test_validation_before_training_is_not_real_time(tune, small_study, frame):
    periods = {"training": ["2004-01-01", "2006-12-31"], "validation": ["2001-01-01", "2002-12-31"]}
    results = tune(small_study(FIXED, periods))
    assert results.skill["lookahead"].all()
    assert results.comparison.recommended is None
    calibration = results.calibration()
    assert calibrate.predict(calibration, frame, date="2001-06-01").attrs["lookahead"] == "true"
    assert calibrate.predict(calibration, frame, date="2007-06-01").attrs["lookahead"] == "false"


def test_an_export_keeps_to_the_months_that_it_was_tuned_on(tune, small_study, frame, tmp_path):
    calibrate.export(tune(small_study(FIXED, {"months": [12, 1]})), path=tmp_path / "winter.json")
    year = calibrate.predict(tmp_path / "winter.json", frame, first="2006-01-01", last="2006-12-31")
    assert year.sizes["init"] == 62
    with pytest.raises(InputError, match=r"outside the months .*\[12, 1\]"):
        calibrate.predict(tmp_path / "winter.json", frame, date="2006-07-01")
