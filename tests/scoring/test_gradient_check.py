"""A score's gradient is used only if its plain values bear it out. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Model, Parameter, Prediction, Score
from calibrate.compiler.tape import plain, recorded
from calibrate.measures import energy_score, ensemble_crps, information, log_score
from calibrate.score import has_exact_gradient


def sample(seed, starts=200, offset=0.0, floor=-np.inf):
    random = np.random.default_rng(seed)
    centres = offset + random.standard_normal((starts, 2))
    members = np.maximum(centres[:, None] + random.standard_normal((starts, 20, 2)), floor)
    anomalies = members - members.mean(1, keepdims=True)
    covariance = anomalies.mT @ anomalies / 19 + 0.01 * np.eye(2)
    observed = np.maximum(centres + random.standard_normal((starts, 2)), floor)
    return Prediction(members.mean(1), covariance, members), observed


RIGHT = [
    lambda f, x: np.abs(f.mean - x).mean(),
    lambda f, x: np.abs(f.mean - x).max(),
    lambda f, x: log_score(f.mean, f.covariance, x).mean(),
    lambda f, x: ensemble_crps(f.members, x, antithetic=False).mean(),
    lambda f, x: energy_score(f.members, x, antithetic=False).mean(),
    lambda f, x: information(f.mean, x).criterion,
]


@pytest.mark.parametrize("function", RIGHT)
@pytest.mark.parametrize("kind", [{}, {"starts": 8}, {"offset": 1e4}, {"floor": -0.5}])
def test_right_gradients_are_trusted_also_at_ties_and_far_from_zero(function, kind):
    for seed in range(10):
        assert has_exact_gradient(Score(function), *sample(seed, **kind))


def through_another_name(forecast, observed):
    errors = same = forecast.mean - observed
    errors *= errors
    return same.mean()


def reusing_an_array(forecast, observed):
    product = forecast.mean * observed
    observed *= 2
    return product.mean()


def slightly_wrong_in_the_covariance(forecast, observed):
    covariance = forecast.covariance
    (covariance,) = recorded([plain(covariance)], [covariance], lambda weight: [1.1 * weight])
    return log_score(forecast.mean, covariance, observed).mean()


@pytest.mark.parametrize(
    "function",
    [
        through_another_name,
        reusing_an_array,
        slightly_wrong_in_the_covariance,
        lambda f, x: np.mean((f.mean - x) * plain(f.mean)),
        lambda f, x: np.mean(f.mean - x) ** (2 if isinstance(f.mean, np.ndarray) else 1),
        lambda f, x: float(np.mean(f.mean - x)),
    ],
)
def test_wrong_values_and_gradients_are_not(function):
    for seed in range(10):
        assert not has_exact_gradient(Score(function), *sample(seed))


def test_a_score_may_overwrite_its_arguments():
    def overwriting(forecast, observed):
        forecast.mean -= observed
        observed[:] = 0
        return np.abs(forecast.mean).mean()

    forecast, observed = sample(0)
    expected = np.abs(forecast.mean - observed).mean()
    assert [Score(overwriting)(forecast, observed) for _ in range(2)] == [expected] * 2


def test_a_search_gets_no_gradient_that_fails_the_check():
    model = Model(
        observed=("a",),
        drift=lambda x, p, now: -p.rate * x,
        diffusion=lambda x, p, now: 1,
        parameters={"rate": Parameter(0.02, 1)},
        time_unit="day",
    )
    days = pd.date_range("2001-01-01", periods=80, name="date")
    record = pd.DataFrame({"a": np.random.default_rng(0).standard_normal(80)}, days)
    asked = {"score": Score(through_another_name), "leads": [1], "lookahead": False}
    with pytest.raises(InputError, match="no exact gradient"):
        calibrate.objective(model, record, **asked).gradient({"rate": 0.5})
