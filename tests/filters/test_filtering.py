import numpy as np
import pytest
from scipy.linalg import expm

from calibrate import Model
from calibrate.filters import Series, Starts, choose_filter
from calibrate.forecast import free_run as run_freely
from calibrate.model import ParameterSpace
from calibrate.process import Process
from calibrate.record import Clock, Record
from calibrate.study import load_model

DT = 1 / 30


def stepped(equations, parameters):
    process = Process(equations, DT)
    timeline = process.timeline(Clock())
    return process.following(timeline, equations.vector(parameters)), timeline


def free_run(equations, parameters, period, seed):
    return run_freely(*stepped(equations, parameters), equations.vector(parameters), period, seed)


def chosen(equations, parameters):
    space = ParameterSpace(equations.parameters, {}, parameters)
    return choose_filter(*stepped(equations, parameters), space, likelihood=False)


def states_at(equations, parameters, observed, steps):
    process, timeline = stepped(equations, parameters)
    series = Series(timeline, Record(observed, equations.observed))
    starts = Starts(process, chosen(equations, parameters), series, np.asarray(steps))
    return starts.states(equations.vector(parameters), 0)


def exact_kalman(matrix, noise, observed):
    n, d = len(matrix), observed.shape[1]
    blocks = expm(np.block([[-matrix, noise @ noise.T], [0 * matrix, matrix.T]]) * DT)
    flow = blocks[n:, n:].T
    mean, covariance, means = np.zeros(n), np.eye(n), []
    for u in observed:
        mean, covariance = flow @ mean, flow @ covariance @ flow.T + flow @ blocks[:n, n:]
        gain = covariance[:, :d] @ np.linalg.inv(covariance[:d, :d])
        mean, covariance = mean + gain @ (u - mean[:d]), covariance - gain @ covariance[:d]
        means.append(mean[d:])
    return np.array(means), covariance[d:, d:]


def assert_is_the_kalman_filter(equations, parameters, matrix, noise, tolerance):
    observed = free_run(equations, parameters, range(1000), 1)[:, : len(equations.observed)]
    means, covariance = exact_kalman(matrix, noise, observed)
    starts = states_at(equations, parameters, observed, range(400, 1000))
    error = starts.mean[:, observed.shape[1] :] - means[400:]
    assert np.sqrt(np.mean(error**2 / covariance.diagonal())) < tolerance
    np.testing.assert_allclose(
        starts.covariance.mean(axis=0), covariance, atol=tolerance * covariance.max() / 2
    )


@pytest.mark.parametrize("sigma_u", [0.6, 0.05, 1e-4])
def test_linear4d_gives_the_exact_kalman_filter(truth, sigma_u):
    p = truth["linear4d"] | {"sigma_u": sigma_u}
    matrix = np.array(
        [
            [-p["d_u"], -p["a"], 1, 0],
            [p["a"], -p["d_u"], 0, 1],
            [0, 0, -p["d_v"], 0],
            [0, 0, 0, -p["d_omega"]],
        ]
    )
    noise = np.diag([sigma_u, sigma_u, p["sigma_v"], p["sigma_omega"]])
    assert_is_the_kalman_filter(
        load_model("linear4d").equations, p, matrix, noise, 0.1 if sigma_u < 0.1 else 0.01
    )


@pytest.mark.parametrize(
    ("bend", "name", "tolerance"),
    [(0, "conditional_gaussian", 0.02), (1e-9, "particle", 0.2)],
)
def test_both_filters_handle_correlated_noise_and_feedback(bend, name, tolerance):
    matrix, noise = (
        np.array([[-1, 2, 1], [-1.5, -2, 1], [0, -1, -1]]),
        np.array([[0.5, 0], [0.8, 1], [-0.3, 0.6]]),
    )
    equations = Model(
        observed=("u",),
        hidden=("g", "h"),
        parameters={},
        drift=lambda x, p, season: matrix @ x - bend * x**3,
        diffusion=lambda x, p, season: noise,
    ).equations()
    assert chosen(equations, {}).name == name
    assert_is_the_kalman_filter(equations, {}, matrix, noise, tolerance)


@pytest.mark.parametrize("name", ["nonlinear4d", "double_well"])
def test_twin_experiment_has_no_bias_and_honest_intervals(truth, name):
    wells = {"relaxation": 5, "depth": 1.5, "sigma_u": 0.5, "sigma_regime": 1}
    equations, p = load_model(name).equations, truth.get(name, wells)
    path, d = free_run(equations, p, range(200_000), 2), len(equations.observed)
    starts = states_at(equations, p, path[:, :d], range(len(path)))
    errors = (path - starts.mean)[:, d:] / np.sqrt(starts.covariance.diagonal(0, 1, 2))
    assert errors.mean(axis=0) == pytest.approx(0, abs=0.05)
    assert np.mean(np.abs(errors) < 1.96, axis=0) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("name", ["nonlinear4d", "double_well"])
def test_innovations_are_white_and_as_large_as_they_say(run_filter, truth, name):
    wells = {"relaxation": 5, "depth": 1.5, "sigma_u": 0.5, "sigma_regime": 1}
    equations, p = load_model(name).equations, truth.get(name, wells)
    observed = free_run(equations, p, range(8_000), 3)[:, : len(equations.observed)]
    record = Record(observed, equations.observed)
    expected = run_filter(equations, p, record, chosen(equations, p), "pairs", DT).expected
    standard = ((observed - expected.mean) / expected.deviation)[1:, 0]
    assert standard.std() == pytest.approx(1, abs=0.03)
    assert abs(np.corrcoef(standard[1:], standard[:-1])[0, 1]) < 0.03


def with_hidden(drift, diffusion=lambda u, h: (0.5, 1)):
    functions = {"drift": lambda x, *_: drift(*x), "diffusion": lambda x, *_: diffusion(*x)}
    return Model(observed=("u",), hidden=("h",), parameters={}, **functions).equations()


def test_the_particle_filter_carries_what_it_knows_through_a_gap():
    # A restart would forget that h is near 1,000. abs() calls for the particle filter.
    equations = with_hidden(lambda u, h: (0.3 * (abs(h) - u), -0.02 * (h - 1000)))
    observed = np.full((700, 1), 1000.0)
    observed[[0, 600, 601]] = np.nan
    states = states_at(equations, {}, observed, [599, 602, 650])
    np.testing.assert_allclose(states.mean[:, 1], 1000, atol=1)
    before, after, later = states.covariance[:, 0, 0]
    assert max(before, later) < 2 * min(before, later)
    assert after < before + 3


def test_shifting_a_hidden_variable_only_shifts_its_estimate(frame):
    observed = frame.to_numpy()[:60, :1].copy()
    observed[50] = np.nan
    plain, shifted = (
        states_at(with_hidden(lambda u, h, c=c: (h - c - u, 2 * (c - h))), {}, observed, [51, 55])
        for c in (0, 3)
    )
    np.testing.assert_allclose(shifted.mean - plain.mean, [[0, 3], [0, 3]], atol=1e-9)


@pytest.mark.parametrize(
    ("equations", "mean"),
    [
        (with_hidden(lambda u, h: (h - u, h * (5 - abs(h))), lambda u, h: (0.5, 0.3 * h)), 5),
        (with_hidden(lambda u, h: (h - u, 300 * (2 - h) - 1e-6 * h**3)), 2),
    ],
    ids=["positive", "stiff"],
)
def test_the_particle_filter_finds_awkward_hidden_variables(equations, mean):
    path = free_run(equations, {}, range(900), 0)
    starts = states_at(equations, {}, path[:, :1], range(400, 900))
    assert path[:, 1].mean() == pytest.approx(mean, rel=0.05)
    assert starts.mean[:, 1].mean() == pytest.approx(mean, rel=0.05)


def test_the_particle_filter_recovers_from_a_wild_value(frame):
    equations, observed = (
        with_hidden(lambda u, h: (h - u**3, -h - h**3)),
        frame.to_numpy()[:900, :1] / 3,
    )
    wild = observed.copy()
    wild[500] = 1e4
    clean, recovered = (states_at(equations, {}, each, [800]) for each in (observed, wild))
    np.testing.assert_allclose(recovered.mean, clean.mean, atol=0.01)
