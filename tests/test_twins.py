"""Twin experiments: each bundled model, tuned on its own synthetic output, finds the truth."""

import pytest

from calibrate.model.parameters import flattened
from calibrate.study import bundled

DAILY = {"step": "day", "years": 100, "leads": [1, 3]}
TWINS = {
    "linear2d": DAILY | {"truth": {"d_u": 1.0, "a": 4.0, "sigma_u": 1.2}},
    "linear4d": DAILY
    | {
        "truth": {
            "d_u": 1.5,
            "a": 4.0,
            "sigma_u": 0.5,
            "d_v": 3,
            "sigma_v": 6,
            "d_omega": 6,
            "sigma_omega": 8,
        }
    },
    "nonlinear4d": DAILY
    | {
        "truth": {
            "d_u": 0.8,
            "a": 4.0,
            "sigma_u": 0.5,
            "gamma": 0.6,
            "d_v": 1.0,
            "sigma_v": 3,
            "d_omega": 2,
            "sigma_omega": 3,
        },
    },
    "seasonal4d": DAILY
    | {
        "truth": {
            "d_u": 2,
            "d_cos": -0.45,
            "d_sin": 0.45,
            "a": 4,
            "a_cos": 1,
            "a_sin": -1,
            "sigma_u": 0.7,
            "d_f": 12,
            "a_f": -5,
            "sigma_f1": 1.6,
            "sigma_f2": 2.2,
        },
    },
    "double_well": DAILY
    | {
        "leads": [1, 5, 15],
        "truth": {"relaxation": 5, "depth": 1.5, "sigma_u": 0.5, "sigma_regime": 1},
    },
    "lim": {
        "step": "day",
        "years": 30,
        "leads": [1],
        "truth": {"A": [[-0.2, -0.3], [0.1, -0.4]], "sigma": [0.5, 0.3], "mixing": [0.2]},
    },
    "local_level": {"step": "month", "years": 100, "truth": {"sigma": 1, "tau": 2}},
    "vasicek": {"step": "month", "years": 300, "truth": {"k": 0.5, "theta": 5, "sigma": 1.5}},
    "cir": {"step": "month", "years": 100, "truth": {"k": 0.8, "theta": 5, "sigma": 0.6}},
    "stochastic_volatility": {
        "step": "day",
        "years": 8,
        "truth": {"mu": 0.3, "k": 0.03, "eta": 0.2},
    },
    "sir": {"step": "day", "years": 1, "truth": {"beta": 0.3, "gamma": 0.1, "population": 20_000}},
    "recharge": {
        "step": "month",
        "years": 1000,
        "leads": [1, 3],
        "truth": {
            "damping": 0.1,
            "growth_cos": -0.1,
            "growth_sin": -0.12,
            "warming": 0.15,
            "discharge": 0.15,
            "leakage": 0.05,
            "sigma_t": 0.3,
            "sigma_h": 0.25,
            "bursts": 0.2,
        },
    },
}


def test_every_bundled_model_has_a_twin():
    assert set(TWINS) == set(bundled("models"))


@pytest.mark.study
@pytest.mark.parametrize("name", TWINS)
def test_each_interval_holds_the_truth(tune, name):
    """Or nearly: among so many 95% intervals some must miss, so each is widened by a half."""
    twin = TWINS[name]
    data = {
        "synthetic": {"model": name, "parameters": twin["truth"], "step": twin["step"]},
        "standardize": False,
        "record": ["1900-01-01", f"{1899 + twin['years']}-12-31"],
    }
    score = (
        {"score": "log_score", "leads": twin["leads"]}
        if "leads" in twin
        else {"score": "likelihood"}
    )
    found = tune(
        {"data": data, "strategies": {"twin": {"model": name} | score}}, None
    ).calibration()
    assert not found.unidentified
    for key, value in flattened(twin["truth"]).items():
        estimate, interval = found.parameters[key], found.uncertainty[key]
        limit = interval.low if value < estimate else interval.high
        assert limit is None or abs(value - estimate) < 1.5 * abs(limit - estimate), (
            found.uncertainty
        )
