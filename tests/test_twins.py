"""Twin experiments: each bundled model, tuned on its own synthetic output, finds the truth."""

import pytest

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
        # Only gamma v - d_u reaches the observed variables, so these lie along a shallow ridge.
        "unidentified": ["d_u", "gamma", "d_v", "sigma_v"],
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
def test_a_proper_score_recovers_the_parameters(tune, name):
    twin = TWINS[name]
    end = 1900 + twin["years"]
    study = {
        "data": {
            "synthetic": {"model": name, "parameters": twin["truth"], "step": twin["step"]},
            "standardize": False,
            "record": ["1900-01-01", f"{end + 9}-12-31"],
            "training": ["1900-01-01", f"{end - 1}-12-31"],
            "validation": [f"{end}-01-01", f"{end + 4}-12-31"],
        },
        "ensemble": {"scheme": "moments"} if name in ("linear2d", "linear4d", "seasonal4d") else {},
        "strategies": {"twin": {"model": name, "score": "log_score", "leads": twin["leads"]}},
    }
    found = tune(study, None).calibration().parameters
    for parameter in twin["truth"].keys() - twin.get("unidentified", []):
        assert found[parameter] == pytest.approx(twin["truth"][parameter], rel=0.15), found
