"""`tune` refuses a model that it would not fit as written."""

import re

import numpy as np
import pytest

import calibrate
from calibrate import InputError, Model, Parameter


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


@pytest.mark.parametrize(
    "drift",
    [
        lambda x, p, now: (-0.1 * x[0], -p.k * x[1]),
        lambda x, p, now: (x[1] - x[0], -p.k * x[1]),
    ],
)
def test_a_hidden_variable_that_scales_the_noise_is_learned(drift):
    declared = model(drift, lambda x, p, now: (np.exp(x[1] / 2), 0.25), ("h",))
    (found,) = (each.detail for each in calibrate.check(declared) if each.test == "filter")
    assert re.match(r"particle filter; its 95% interval holds 9[3-6]%", found)
