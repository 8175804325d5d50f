"""`tune` refuses a model that it would not fit as written."""

import numpy as np
import pytest

import calibrate
from calibrate import InputError, Model, Parameter, Score


def model(drift, diffusion, hidden=()):
    return Model(
        observed=("x",),
        hidden=hidden,
        parameters={"k": Parameter(0.01, 0.1)},
        drift=drift,
        diffusion=diffusion,
        time_unit="day",
    )


@pytest.fixture
def tune_on_one_column(tune, small_study):
    def run(declared, **strategy):
        return tune(small_study({"model": declared} | strategy, {"columns": ["RMM1"]}), trials=12)

    return run


@pytest.mark.parametrize(
    "drift",
    [
        lambda x, p, season: -p.k * x[0] if np.isscalar(x[0]) else -x[0],
        lambda x, p, season: -p.k * x[0] * (1 + 0.01 * isinstance(p.k, float)),
        lambda x, p, season: -p.k * x[0] * (2 if x[0] > 1.5 and x.dtype == float else 1),
    ],
)
def test_a_model_that_compiles_to_another_is_refused(tune_on_one_column, drift):
    with pytest.raises(InputError, match="drift differs from what plain Python gives"):
        tune_on_one_column(model(drift, lambda *_: 1))


def test_data_at_which_the_model_is_undefined_is_named(tune_on_one_column):
    rooted = model(lambda x, p, season: -p.k * x, lambda x, p, season: np.sqrt(x))
    with pytest.raises(InputError, match="diffusion is not finite at x = -"):
        tune_on_one_column(rooted, score="rmse")


def volatility(x, p, season):
    return np.exp(x[1] / 2), 0.25


@pytest.mark.parametrize(
    ("drift", "diffusion"),
    [
        (lambda x, p, season: (0, -p.k * x[1]), volatility),
        (lambda x, p, season: (-0.1 * x[0] - np.exp(x[1]) / 200, -p.k * x[1]), volatility),
        (lambda x, p, season: (x[1] ** 2 - x[0], -p.k * x[1]), lambda *_: (0.3, 0.3)),
    ],
)
def test_a_hidden_variable_that_the_filter_cannot_learn_is_refused(
    tune_on_one_column, drift, diffusion
):
    declared = model(drift, diffusion, ("h",))
    with pytest.raises(InputError, match="cannot learn the hidden h"):
        tune_on_one_column(declared)
    with pytest.raises(InputError, match="filter: the filter cannot learn"):
        calibrate.check(declared)


@pytest.mark.parametrize(
    ("drift", "diffusion"),
    [
        # The observed path alone decides the hidden variable.
        (
            lambda x, p, season: (-0.1 * x[0], p.k * (np.tanh(x[0] ** 2) - x[1])),
            lambda x, p, season: (0.1 + 0.3 * abs(x[1]), 0),
        ),
        # It scales the noise, but shows in the drift as well.
        (
            lambda x, p, season: (x[1] - x[0], -p.k * x[1]),
            lambda x, p, season: (0.2 * np.exp(x[1] / 2), 0.25),
        ),
    ],
)
def test_one_that_it_can_learn_may_scale_the_noise(tune_on_one_column, drift, diffusion):
    assert tune_on_one_column(model(drift, diffusion, ("h",))).calibration().score.trials == 12


def test_the_winner_must_suit_the_filter_as_the_middle_does(tune, small_study, frame):
    declared = Model(
        observed=("x",),
        hidden=("h",),
        parameters={"c": Parameter(-0.01, 0.02), "v": Parameter(1e-5, 0.25, log=True)},
        drift=lambda x, p, season: (-0.2 * x[0] + p.c * x[1], -0.02 * x[1]),
        diffusion=lambda x, p, season: (np.exp(x[1]), p.v),
        time_unit="day",
    )
    widest = Score(lambda forecast, _: -forecast.covariance.mean(), needs="covariance")
    study = small_study({"model": declared, "score": widest, "leads": [1]}, search={"trials": 48})
    with pytest.raises(InputError, match=r"tuned to c = .* cannot learn the hidden h"):
        tune(study, frame[["RMM1"]])
