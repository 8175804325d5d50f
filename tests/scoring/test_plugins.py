"""What every bundled score must do, on synthetic outcomes whose true distribution is known."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

from calibrate import InputError, Prediction

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FILES = sorted((Path(__file__).parents[2] / "scoring").glob("*.py"))
PLUGINS = {path.stem: runpy.run_path(str(path)) for path in FILES}
SCORES = {name: plugin["score"] for name, plugin in PLUGINS.items()}
PROBABILISTIC = [name for name, score in SCORES.items() if score.needs != "mean"]
SIGNAL, ERROR = np.random.default_rng(0).standard_normal((2, 12_000, 2))
OBSERVED = SIGNAL + ERROR / 2


def loss(name, mean=SIGNAL, deviation=0.5):
    """The score, with lower better, of a forecast that holds only what the score declares."""
    score = SCORES[name]
    noise = np.random.default_rng(1).standard_normal((len(mean), 2, 8))
    members = (mean[..., None] + deviation * np.dstack([noise, -noise])).astype(np.float32)
    shown = {
        "mean": {},
        "covariance": {"covariance": np.tile(deviation**2 * np.eye(2), (len(mean), 1, 1))},
        "members": {"members": members.swapaxes(1, 2), "antithetic": True},
    }
    value = score(Prediction(mean, **shown[score.needs]), OBSERVED)
    return -value if score.direction == "maximize" else value


@pytest.mark.parametrize("name", SCORES)
def test_the_true_forecast_beats_a_biased_and_an_unrelated_one(name):
    truth = loss(name)
    assert truth + SCORES[name].allowance(truth) < loss(name, SIGNAL + 0.7)
    assert truth + SCORES[name].allowance(truth) < loss(name, SIGNAL[::-1])


@pytest.mark.parametrize("name", PROBABILISTIC)
@pytest.mark.parametrize("deviation", [0.4, 0.6])
def test_the_true_spread_beats_a_narrow_and_a_wide_one(name, deviation):
    assert loss(name) < loss(name, deviation=deviation)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rmse", math.sqrt(0.5)),
        ("correlation", -math.sqrt(0.8)),
        ("log_score", math.log(2 * math.pi * math.e / 4)),
        ("crps", 0.5 / math.sqrt(math.pi)),
        ("energy_score", math.sqrt(math.pi) / 4),
        ("information_criterion", (0.25 + math.exp(0.25) / 1.25) / 5),
        ("nongaussian_criterion", (0.25 + math.exp(0.25) / 1.25) / 5),
    ],
)
def test_the_true_forecast_scores_its_closed_form(name, expected):
    assert loss(name) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("name", SCORES)
def test_a_diverged_forecast_scores_nan(name):
    assert math.isnan(loss(name, np.where(SIGNAL > 3, np.nan, SIGNAL)))


@pytest.mark.parametrize("name", SCORES)
def test_the_first_line_is_a_whole_description(name):
    assert PLUGINS[name]["__doc__"].splitlines()[0].endswith(".")


def test_the_log_score_favours_the_true_spread_however_few_the_members():
    noise = np.random.default_rng(2).standard_normal((len(SIGNAL), 8, 2))
    deviations = np.linspace(0.4, 0.7, 31)

    def best(size):
        forecasts = (
            Prediction(SIGNAL, each**2 * noise.mT @ noise / 8, antithetic=True, ensemble_size=size)
            for each in deviations
        )
        return deviations[np.argmin([SCORES["log_score"](each, OBSERVED) for each in forecasts])]

    assert best(16) == pytest.approx(0.5, abs=0.011)
    assert best(0) == pytest.approx(0.5 * math.sqrt(8 / 5), abs=0.011)


def test_the_log_score_says_how_many_members_it_needs():
    covariance = np.tile(np.eye(2), (len(SIGNAL), 1, 1))
    forecast = Prediction(SIGNAL, covariance, antithetic=True, ensemble_size=6)
    with pytest.raises(InputError, match="at least 8 members, not 6"):
        SCORES["log_score"](forecast, OBSERVED)
