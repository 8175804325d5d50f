"""Where tuning has not proven a model's spread, its own past errors supply the uncertainty."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import calibrate
from calibrate import Model, Parameter, Score
from calibrate.forecast.spread import PastErrors

# The mean is that of the process behind `frame`, and the noise is far too weak.
OVERCONFIDENT = {"parameters": {"d_u": 1, "a": 4, "sigma_u": 0.05}, "score": "rmse"}
PERIODS = {"training": ["2000-01-01", "2004-12-31"], "validation": ["2005-01-01", "2007-11-30"]}
UNITS = {"standardize": False, "dt": 1 / 30}


def true_variance(leads):
    return 0.25**2 * -np.expm1(-2 * np.asarray(leads) / 30) / -np.expm1(-2 / 30)


@pytest.fixture(scope="module")
def results(small_study, frame, tmp_path_factory):
    study = small_study(OVERCONFIDENT, PERIODS | UNITS)
    return calibrate.tune(study, frame, out=tmp_path_factory.mktemp("run"), report=False)


def test_drawn_errors_have_the_covariance_and_memory_of_random_walks():
    mixing = np.array([[1e3, 0], [2e-3, 1e-3]])
    walks = np.random.default_rng(0).standard_normal((20_000, 4, 2)).cumsum(axis=1) @ mixing.T
    walks[::7, 2] = np.nan
    errors, leads = PastErrors.of(walks), np.arange(1, 6)
    np.testing.assert_allclose(errors.at(leads)[3], 4 * mixing @ mixing.T, rtol=0.04)
    (drawn,) = errors.draw(np.array([9]), leads, 40_000, seed=0)
    np.testing.assert_allclose(np.cov(drawn[3].T), 4 * mixing @ mixing.T, rtol=0.05)
    assert np.corrcoef(drawn[0, :, 1], drawn[1, :, 1])[0, 1] == pytest.approx(0.5**0.5, abs=0.02)
    assert np.isnan(drawn[4]).all()
    assert np.isnan(errors.at(leads)[4]).all()


def test_validation_holds_what_it_promises(results):
    rows = results.skill.query("forecast == 'one' and subset == 'all'")
    assert rows["coverage_90"].between(0.86, 0.94).all()
    np.testing.assert_allclose(rows["spread"] ** 2, 2 * true_variance(rows["lead"]), rtol=0.12)


def test_spreads_members_and_verification_agree(results, frame):
    dates = {"first": "2005-01-01", "last": "2007-11-30", "leads": 10}
    forecast = calibrate.predict(results.calibration(), frame, **dates, keep_members=True)
    np.testing.assert_allclose(
        np.sqrt(forecast["RMM2"].var("member").mean("init")), forecast["spread_RMM2"][0], rtol=0.01
    )
    verified = calibrate.verify({"one": forecast}, frame).skill
    rows = "forecast == 'one' and subset == 'all'"
    for score in "coverage_90", "log_score", "crps":
        np.testing.assert_allclose(
            verified.query(rows)[score], results.skill.query(rows)[score], atol=0.003
        )


def test_the_mean_is_still_the_models(results, frame):
    forecast = calibrate.predict(results.calibration(), frame, date="2006-03-01", leads=20)
    exact = (frame.loc["2006-03-01"] @ [1, 1j]) * np.exp((-1 + 4j) / 30 * np.arange(1, 21))
    np.testing.assert_allclose(forecast["RMM1"][0], exact.real, atol=0.01)


def test_the_printed_chance_of_a_weak_mjo_is_the_true_one(results, frame, command):
    calibrate.export(results, path="one.json")
    frame.to_csv("data.csv")
    code, text, _ = command("forecast", "one.json", "--data", "data.csv", "--leads", 63)
    week, *_, weak = text.strip().splitlines()[-1].split()
    assert (code, week) == (0, "9")
    assert float(weak[:-1]) / 100 == pytest.approx(-np.expm1(-0.5 / true_variance(60)), abs=0.07)


def test_leads_beyond_the_stored_errors_need_the_training_period(results, frame):
    def spreads(data):
        forecast = calibrate.predict(results.calibration(), data, leads=90)
        assert np.isfinite(forecast["RMM1"]).all()
        return forecast["spread_RMM1"][0].to_numpy(), forecast.attrs["notes"]

    (whole, _), (recent, notes) = spreads(frame), spreads(frame.loc["2007":])
    assert whole[89] ** 2 == pytest.approx(true_variance(90), rel=0.25)
    np.testing.assert_array_equal(recent[:60], whole[:60])
    assert np.isnan(recent[60:]).all()
    assert "Past lead 60" in notes


@pytest.mark.parametrize(
    ("strategy", "spread"),
    [
        ({"score": "log_score"}, "model"),
        ({"score": "crps"}, "model"),
        ({"score": "log_score", "start": {"method": "ssa", "lookahead": True}}, "errors"),
        (
            {"score": Score(lambda f, x: np.mean((f.members.mean(1) - x) ** 2), needs="members")},
            "errors",
        ),
    ],
)
def test_only_a_real_time_score_of_the_spread_earns_it(tune, small_study, strategy, spread):
    right = {"parameters": {"d_u": 1, "a": 4, "sigma_u": 0.25 * 30**0.5}}
    assert tune(small_study(right | strategy, UNITS)).calibration().spread == spread


def test_a_spread_that_fails_in_training_is_not_issued(tune, small_study):
    results = tune(small_study(OVERCONFIDENT | {"score": "log_score"}, PERIODS | UNITS))
    rows = results.skill.query("forecast == 'one' and subset == 'all'")
    assert results.calibration().spread == "errors"
    assert rows["coverage_90"].between(0.86, 0.94).all()


def test_errors_that_grow_with_the_level_are_issued_so(tune, small_study, frame):
    growth = Model(
        observed=("x",),
        parameters={"rate": Parameter(-0.01, 0.01)},
        drift=lambda x, p, season: p.rate * x,
        diffusion=lambda x, p, season: 0.002 * x,  # a fifth of the truth
        time_unit="day",
    )
    steps = 0.002 + 0.01 * np.random.default_rng(0).standard_normal(len(frame))
    data = pd.DataFrame({"x": np.exp(steps.cumsum())}, frame.index)
    results = tune(small_study({"model": growth, "score": "rmse"}), data)
    forecast = calibrate.predict(results.calibration(), data, leads=1, keep_members=True)
    true = 0.01 * data["x"].iloc[-1]
    assert forecast["spread_x"].item() == pytest.approx(true, rel=0.15)
    assert forecast["x"].std().item() == pytest.approx(true, rel=0.2)


def test_the_plot_shows_the_issued_spread(results, frame):
    from calibrate.forecast import Outlook
    from calibrate.io.as_tuned import record_for
    from calibrate.report import forecast_figure

    calibration = results.calibration()
    outlook = Outlook.of(calibration, record_for(calibration, frame), leads=10)
    band = pd.DataFrame(forecast_figure(outlook).axes[0].collections[0].get_paths()[0].vertices)
    width = np.ptp(band[band[0] == band[0].max()][1])
    assert width == pytest.approx(2 * norm.ppf(0.95) * true_variance(10) ** 0.5, rel=0.2)
