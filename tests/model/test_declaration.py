import math
from functools import partial
from math import tanh

import numba
import numpy as np
import pytest

import calibrate
from calibrate import InputError, Model, Parameter
from calibrate.study import bundled, load_model


def model_with(drift, diffusion=lambda x, p, season: (1.0, 1.0), hidden=("h",)):
    parameters = {"rate": Parameter(0, 1)}
    return Model(
        observed=("u",), hidden=hidden, parameters=parameters, drift=drift, diffusion=diffusion
    )


def test_step_is_euler_maruyama(truth):
    p, dt, random = truth["nonlinear4d"], 0.01, np.random.default_rng(0)
    state, noise = random.standard_normal((2, 4, 9))
    u1, u2, v, omega = state
    drift = [
        -p["d_u"] * u1 + p["gamma"] * v * u1 - (p["a"] + omega) * u2,
        -p["d_u"] * u2 + p["gamma"] * v * u2 + (p["a"] + omega) * u1,
        -p["d_v"] * v - p["gamma"] * (u1**2 + u2**2),
        -p["d_omega"] * omega,
    ]
    sigma = np.array([[p["sigma_u"]], [p["sigma_u"]], [p["sigma_v"]], [p["sigma_omega"]]])
    stepped = load_model("nonlinear4d").declared.step(state, p, dt, noise)
    np.testing.assert_allclose(stepped, state + dt * np.array(drift) + sigma * noise * dt**0.5)


def test_step_refuses_arrays_of_the_wrong_shape(truth):
    with pytest.raises(InputError, match="shapes"):
        load_model("linear2d").declared.step(
            np.zeros((2, 5)), truth["linear2d"], 0.1, np.zeros((2, 4))
        )


def test_the_nonlinear_terms_conserve_energy(truth):
    equations = load_model("nonlinear4d").equations
    x = np.random.default_rng(1).standard_normal((4, 100))
    undamped = equations.vector(truth["nonlinear4d"] | {"d_u": 0, "d_v": 0})
    rates = np.stack(equations.drift(x, undamped, (1, 0)))
    assert np.abs(rates[:3]).min() > 0
    np.testing.assert_allclose((x[:3] * rates[:3]).sum(axis=0), 0, atol=1e-12)


@numba.njit
def jitted_helper(value):
    return math.exp(-value * value)


def filling(x, p, season):
    rates = np.zeros(2)
    rates[0] = np.arctan2(1.0, x[0]) + np.heaviside(x[1], 0.5)
    return np.exp(rates)


def branching(x, p, season):
    if x[0] > 0 and x[1] < 0.5:
        return min(x[0], p.rate), tanh(x[1])
    return (x[1] if x[0] < -1 else jitted_helper(x[0])), math.hypot(x[0], x[1]) * season.sin


@pytest.mark.parametrize(
    "drift",
    [
        branching,
        filling,
        lambda x, p, season: (np.arctanh(np.tanh(x[0])), math.log(2 + x[1] ** 2, 10) + np.log2(3)),
        lambda x, p, season: np.clip(x, None, 0.2) + max(x) + min(x[0], x[1], 0) + np.ones(2),
        partial(branching),
        lambda x, p, season: np.array([[-p.rate, 2], [0.5, -1]]) @ x,
        lambda x, p, season: -p.rate * np.sin(x) ** 2,
        lambda x, p, season: [np.where(x[0] > 0, x[1], 3.0), np.clip(x[1], -0.5, 0.5)],
        lambda x, p, season: (np.maximum(x[0], 0) * np.sign(x[1]), np.sum(x**2) * math.pi),
        lambda x, p, season: (np.linalg.norm(x), np.arctan2(x[0], x[1])),
    ],
)
def test_ordinary_python_is_read_faithfully(drift):
    program, p = model_with(drift).equations().drift, type("p", (), {"rate": 0.3})
    season = type("season", (), {"cos": 0.6, "sin": 0.8})
    for x in np.random.default_rng(2).standard_normal((30, 2)):
        np.testing.assert_allclose(program(x, [0.3], [0.6, 0.8]).astype(float), drift(x, p, season))


def test_many_bounds_do_not_multiply_the_branches():
    def drift(x, p, season):
        return np.clip(x, -3, 3) + [max(each, 0) + np.where(each > 1, 1, 0) for each in x]

    model = model_with(drift, lambda x, *_: x * 0, hidden=[f"h{k}" for k in range(23)])
    x = np.linspace(-5, 5, 24)
    np.testing.assert_allclose(
        model.equations().drift(x, [0], [0, 0]).astype(float), drift(x, 0, 0)
    )


def misspelt(x, p, season):
    return -p.rat * x[0], 0


def endless(x, p, season):
    u = x[0]
    while u > 0:
        u = u - 1
    return u, 0


@pytest.mark.parametrize(
    ("drift", "message"),
    [
        (misspelt, rf"test_declaration.py, line {misspelt.__code__.co_firstlineno + 1}: .*'rate'"),
        (endless, "too many branches"),
        (lambda x, p, season: (x[0],), "1 values for 2 variables"),
        (lambda x, p, season: None, "must return numbers"),
        (lambda x, p, season: (x[0], "1"), "must return numbers"),
        (lambda x, p, season: (float(x[0]), 0), "needed as a fixed number"),
        (lambda x, p, season: x + np.random.default_rng().random(), "Randomness belongs"),
        (lambda x, p: x, "line .*positional"),
    ],
)
def test_mistakes_point_at_the_authors_line(drift, message):
    with pytest.raises(InputError, match=message):
        model_with(drift).equations()


@pytest.mark.parametrize(
    ("drift", "diffusion", "gaussian"),
    [
        (lambda u, h: (np.sin(u) * h / (1 + u**2), u**3 - h), lambda u, h: (1 + u**2, u), True),
        (lambda u, h: (h if u > 0 else -h, -h), lambda u, h: (1, 1), True),
        (lambda u, h: (h * h, -h), lambda u, h: (1, 1), False),
        (lambda u, h: (u / h, -h), lambda u, h: (1, 1), False),
        (lambda u, h: (min(h, 50), -h), lambda u, h: (1, 1), False),
        (lambda u, h: (h, -h), lambda u, h: (h, 1), False),
    ],
)
def test_conditional_gaussianity_is_found_out(drift, diffusion, gaussian):
    model = model_with(lambda x, *_: drift(*x), lambda x, *_: diffusion(*x))
    assert model.equations().conditionally_gaussian is gaussian


@pytest.mark.parametrize("bounds", [(1, 1), (2, 1), (0, math.inf), (math.nan, 1)])
def test_empty_ranges_are_refused(bounds):
    with pytest.raises(InputError, match="empty"):
        Parameter(*bounds)


@pytest.mark.parametrize("name", bundled("models"))
def test_bundled_models_pass_the_conformance_kit(name):
    assert "failed" not in {finding.outcome for finding in calibrate.check(name)}
