"""Twin experiments: each bundled model, tuned on its own synthetic output, finds the truth."""

from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from calibrate import Run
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
    "sir_overdispersed": {
        "step": "day",
        "years": 1,
        "truth": {"beta": 0.3, "gamma": 0.1, "size": 10, "population": 20_000},
    },
    "coupled": {
        "step": "month",
        "years": 400,
        "truth": {
            "mean": [[0.8, 0.2], [-0.2, 0.7]],
            "annual_cos": [[0.1, 0.05], [-0.05, -0.1]],
            "annual_sin": [[-0.1, 0.05], [0.05, 0.1]],
            "half_yearly_cos": [[0.05, -0.05], [0.05, 0.05]],
            "half_yearly_sin": [[-0.05, 0.05], [0.05, -0.05]],
            "quadratic": [0.03, -0.03],
            "sigma": [0.5, 0.6],
            "mixing": [0.1],
        },
    },
    "jumps": {
        "step": "day",
        "years": 20,
        "truth": {"mu": 0.1, "sigma": 0.6, "rate": 0.3, "jump_mean": -0.2, "jump_sd": 1.5},
    },
    "chain_binomial": {
        "step": "day",
        "years": 1,
        "truth": {"beta": 0.3, "gamma": 0.1, "reported": 0.5, "size": 10},
        "known": {"first": 20, "population": 20_000},
    },
    "guided6d": {
        "truth": {
            **{"d": 0.06, "a": 0.07, "trust": 1.05, "fading": 0.01, "share": 0.4, "hurry": 0.015},
            **{"carry": 0.6, "revise": 0.3, "offset": 0.3, "sigma_start": 0.12, "sigma": 0.17},
            **{"gusts": 0.3, "growth": 8},
        }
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


def tuned_twin(tune, name, seed=0, **changes):
    twin = TWINS[name] | changes
    known = twin.get("known", {})
    synthetic = {
        "model": name,
        "parameters": twin["truth"] | known,
        "step": twin["step"],
        "seed": seed,
    }
    record = ["1900-01-01", f"{1899 + twin['years']}-12-31"]
    score = {
        "score": "log_score" if "leads" in twin else "likelihood",
        "leads": twin.get("leads", []),
    }
    study = {
        "data": {"synthetic": synthetic, "standardize": False, "record": record},
        "strategies": {"twin": {"model": name, "parameters": known} | score},
    }
    found = tune(study, None).calibration()
    assert changes or not found.unidentified
    return found


def misses(found, truth):
    """How far each true value is from its estimate, as a share of the way to the limit."""
    shares = []
    for key, value in flattened(truth).items():
        estimate, interval = found.parameters[key], found.uncertainty[key]
        limit = interval.low if value < estimate else interval.high
        shares.append(0 if limit is None else abs((value - estimate) / (limit - estimate)))
    return np.array(shares)


@pytest.mark.study
@pytest.mark.parametrize("name", sorted(TWINS.keys() - {"nonlinear4d", "double_well", "guided6d"}))
def test_each_interval_holds_the_truth(tune, name):
    """Or nearly: among so many 95% intervals some must miss, so each is widened by a half."""
    assert misses(tuned_twin(tune, name), TWINS[name]["truth"]).max() < 1.5


@pytest.mark.study
def test_all_eight_intervals_of_nonlinear4d_hold_in_most_twins(tune):
    """Rare bursts of growth give its estimates heavy tails, so one twin says too little."""
    twins = (tuned_twin(tune, "nonlinear4d", seed) for seed in range(5))
    held = np.array([misses(each, TWINS["nonlinear4d"]["truth"]) < 1 for each in twins])
    assert held.mean() >= 0.9
    assert held.sum(axis=0).min() >= 4


@pytest.mark.study
def test_the_intervals_of_nonlinear4d_hold_with_three_years(tune):
    twins = (tuned_twin(tune, "nonlinear4d", seed, years=3) for seed in range(100, 140))
    held = np.array([misses(each, TWINS["nonlinear4d"]["truth"]) < 1 for each in twins])
    print(held.mean(), held.mean(axis=0))
    assert held.mean() >= 0.92


@pytest.mark.study
def test_the_double_well_is_recovered_although_its_score_is_rough(tune):
    found = tuned_twin(tune, "double_well").parameters
    assert found == pytest.approx(TWINS["double_well"]["truth"], rel=0.15)


@pytest.mark.study
def test_the_ripples_of_a_rough_score_do_not_pass_for_a_lack_of_information(tune):
    twins = [tuned_twin(tune, "double_well", seed, years=15) for seed in range(12)]
    assert not any(each.unidentified for each in twins)
    truth = TWINS["double_well"]["truth"]
    held = [misses(each, truth) < 1 for each in twins if each.uncertainty]
    assert len(held) >= 9
    assert np.mean(held) >= 0.85


@pytest.mark.study
def test_the_intervals_of_the_guided_model_hold_the_truth(tune):
    """Plain Euler steps follow synthetic runs of 46 days, of which one starts every 20."""
    model, truth = run_path(bundled("models")["guided6d"])["model"], TWINS["guided6d"]["truth"]
    random, p, leads, dt = (
        np.random.default_rng(0),
        SimpleNamespace(**truth),
        np.arange(1, 47),
        1 / 32,
    )
    means = lfilter([0.3], [1, -0.95], random.standard_normal((400, 86, 2)), axis=1)[:, 40:]

    def run(number, time):
        lead = time - 20 * number
        at, before = (
            np.array([np.interp(t, leads, e) for e in means[number].T])
            for t in (lead, lead - dt / 4)
        )
        return Run(lead, float(1 <= lead <= 46), at, (at - before) * 4 / dt, np.zeros(2))

    state, rows = np.array([0, 0, *random.normal(0, p.offset, 2), 0, 0]), []
    for day in range(20, 8000):
        rows.append(state[:2])
        for time in day + (np.arange(32) + 0.5) * dt:
            now = SimpleNamespace(guidance=[run(day // 20 - back, time) for back in (0, 1)])
            kick = np.array(model.diffusion(state, p, now)) * random.normal(0, dt**0.5, 6)
            state = state + np.array(model.drift(state, p, now)) * dt + kick

    dates, columns = pd.date_range("2000-01-01", periods=8000), ["a", "b"]
    index = pd.MultiIndex.from_product([dates[::20], leads], names=["start", "lead"])
    runs = pd.DataFrame(means.reshape(-1, 2), index, columns).assign(synthetic=True)
    strategies = {"twin": {"model": "guided6d", "score": "likelihood"}}
    study = {"data": {"standardize": False}, "strategies": strategies}
    found = tune(study, pd.DataFrame(rows, dates[20:], columns), guidance=runs).calibration()
    assert not found.unidentified
    assert misses(found, truth).max() < 1.5
