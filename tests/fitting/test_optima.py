"""Problems with several optima, or with none to speak of. All but the published are synthetic."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import Model, Normal, Parameter, report

PETAB = runpy.run_path(str(Path(__file__).parents[1] / "classic" / "petab.py"))
RATE = Parameter(0.03, 4, log=True)
# The two rates can change places, if the gain makes up for it.
TWO_TANKS = Model(
    hidden=("upper", "lower"),
    initial=lambda p, now: (1, 0),
    measured={"y": lambda x, p, now: Normal(p.gain * x[1], 0.03)},
    parameters={"first": RATE, "second": RATE, "gain": Parameter(0.3, 30, log=True)},
    drift=lambda x, p, now: (-p.first * x[0], p.first * x[0] - p.second * x[1]),
)
STEPS = np.arange(20)
LEVELS = pd.Series(2.5 * (np.exp(-0.2 * STEPS) - np.exp(-STEPS)), name="y").rename_axis("step")
LEVELS += np.random.default_rng(0).normal(0, 0.03, 20)


@pytest.mark.parametrize("seed", range(3))
def test_two_equal_optima_are_named_covered_and_sampled(tune, seed):
    study = {"seed": seed, "strategies": {"m": {"model": TWO_TANKS, "score": "likelihood"}}}
    results = tune(study, LEVELS)
    fit = results.calibration()
    gains = sorted(each["gain"] for each in (fit.parameters, *fit.other_optima))
    assert gains == pytest.approx([2, 10], rel=0.1)
    assert fit.uncertainty["gain"].low < gains[0] and fit.uncertainty["gain"].high > gains[1]
    assert any("fits about as well with" in remark for remark in results.remarks)
    assert f"Of {fit.score.descents} local descents" in report.methods_paragraph(results)
    assert 0.3 < (calibrate.sample(results, steps=100).draws["gain"] > 5).mean() < 0.7


def test_the_number_of_descents_can_be_given():
    assert calibrate.fit(TWO_TANKS, LEVELS, descents=11).score.descents == 11


def test_a_fit_that_predicts_zero_everywhere_has_not_converged(tune):
    model = Model(
        hidden=("x",),
        initial=lambda p, now: (1,),
        measured={"y": lambda x, p, now: Normal(x[0], p.tau)},
        parameters={"k": Parameter(50, 500), "tau": Parameter(0.01, 10, log=True)},
        drift=lambda x, p, now: -p.k * x,
    )
    results = tune({"strategies": {"m": {"model": model, "score": "likelihood"}}}, LEVELS)
    assert (results.calibration().score.ending, results.calibration().uncertainty) == (
        "plateau",
        {},
    )
    assert any("on a plateau" in remark for remark in results.remarks)


@pytest.mark.parametrize("name", PETAB["PUBLISHED"])
def test_the_published_values_give_the_published_likelihood(data, name):
    model, path, options, values = PETAB["problem"](name, data / "petab")
    fit = calibrate.fit(model, path, parameters=values, **options)
    assert fit.log_likelihood == pytest.approx(PETAB["PUBLISHED"][name], abs=0.01)
    states, column = calibrate.filter_states(fit, path), fit.columns[0]
    assert states[f"{column}_innovation"].notna().equals(states[column].notna())
    series = {"replicate": str(pd.read_csv(path)["condition"][0])} if options else {}
    assert np.isfinite(calibrate.predict(fit, path, date=0, leads=3, **series)[column]).all()


@pytest.mark.study
@pytest.mark.parametrize("name", PETAB["PUBLISHED"])
def test_nine_of_ten_searches_reach_the_published_optimum(data, name):
    model, path, options, _ = PETAB["problem"](name, data / "petab")
    found = [calibrate.fit(model, path, seed=k, **options).log_likelihood for k in range(10)]
    assert sum(each > PETAB["PUBLISHED"][name] - 0.1 for each in found) >= 9


def test_a_profile_follows_a_thin_valley_round_its_bend():
    """The columns fix a and b - 20 a², and so the profile of b is that of a parabola."""
    views = {
        "u": lambda x, p, now: Normal(p.a, 0.5),
        "v": lambda x, p, now: Normal(p.b - 20 * p.a**2, 0.01),
    }
    ranges = {"a": Parameter(-9, 9), "b": Parameter(-99, 199)}
    model = Model(
        hidden=("x",), initial=lambda *_: 0, drift=lambda *_: 0, measured=views, parameters=ranges
    )
    table = pd.DataFrame({"u": [1.1, 0.9, 1.3, 0.7], "v": [0.01, -0.01, 0.02, -0.02]}) * [1, 0.5]
    found = calibrate.fit(model, table.rename_axis("step")).table
    assert found.loc["a", ["low", "high"]].tolist() == pytest.approx([0.51, 1.49], abs=0.02)
    assert found.loc["b", ["low", "high"]].tolist() == pytest.approx([5.2, 44.4], rel=0.06)
