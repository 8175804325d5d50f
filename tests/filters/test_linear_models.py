"""Every filter on linear models, against one Gaussian law of all states and values at once."""

import numpy as np
import pytest
from scipy.linalg import block_diag, expm, solve_continuous_lyapunov
from scipy.stats import multivariate_normal

from calibrate import Model, Normal
from calibrate.filters import FilterSettings
from calibrate.filters.smoothing import smoothed
from calibrate.record import Clock, Record

MATRIX = np.array([[-0.2, -0.1, 0.2], [0.1, -0.1, 0], [0, -0.05, -0.15]])
FORCING = np.array([0.1, 0, -0.2])
NOISE = np.array([[0.5, 0, 0], [0.2, 0.4, 0], [0.1, 0, 0.6]])
ROWS = 40


def linear(observed, hidden, **more):
    return Model(
        observed=observed,
        hidden=hidden,
        parameters={},
        drift=lambda x, p, now: MATRIX @ x + FORCING,
        diffusion=lambda x, p, now: NOISE,
        **more,
    ).equations()


NOISY = linear(("u",), ("g", "h"), measured={"y": lambda x, p, now: Normal(x[1] - x[2] / 2, 0.7)})
EXACT = linear(("u", "v"), ("h",))
VIEWS = {
    NOISY: (np.array([[1, 0, 0], [0, 1, -0.5]]), np.array([0, 0.7])),
    EXACT: (np.eye(2, 3), np.zeros(2)),
}


class Joint:
    """The stationary process at some times, followed by its columns, and a draw of those."""

    def __init__(self, equations, times):
        view, noise = VIEWS[equations]
        climate = solve_continuous_lyapunov(MATRIX, -NOISE @ NOISE.T)
        states = np.block(
            [
                [
                    expm(MATRIX * (t - s)) @ climate
                    if t >= s
                    else climate @ expm(MATRIX.T * (s - t))
                    for s in times
                ]
                for t in times
            ]
        )
        both = np.vstack([np.eye(len(states)), block_diag(*[view] * len(times))])
        self.mean = both @ np.tile(np.linalg.solve(MATRIX, -FORCING), len(times))
        self.covariance = both @ states @ both.T
        self.covariance += np.diag(np.append(np.zeros(len(states)), np.tile(noise**2, len(times))))
        self.first = len(states)
        random = np.random.default_rng(3)
        drawn = random.multivariate_normal(self.mean, self.covariance, method="eigh")
        self.values = drawn[self.first :].reshape(-1, 2)

    def known(self, rows):
        values = self.values[:rows].ravel()
        return self.first + np.flatnonzero(np.isfinite(values)), values[np.isfinite(values)]

    def log_density(self, places, values):
        law = multivariate_normal(self.mean[places], self.covariance[np.ix_(places, places)])
        return law.logpdf(values)

    def given(self, rows, wanted):
        places, values = self.known(rows)
        cross = self.covariance[np.ix_(wanted, places)]
        gain = np.linalg.solve(self.covariance[np.ix_(places, places)], cross.T).T
        variance = (self.covariance[np.ix_(wanted, wanted)] - gain @ cross.T).diagonal()
        return self.mean[wanted] + gain @ (values - self.mean[places]), variance.clip(0) ** 0.5


def case(equations, kind):
    times, clock = np.arange(ROWS), Clock("number")
    if kind == "uneven":
        times = np.random.default_rng(1).uniform(0.1, 2.5, ROWS).cumsum().round(2)
        clock = Clock("number", times=times)
    joint = Joint(equations, times)
    if kind != "whole":
        joint.values[[8, 9, 10, 25]] = np.nan
        joint.values[[5, 17, 18, 26], 0] = joint.values[[6, 19, 30, 31], 1] = np.nan
    return joint, Record(joint.values, ("a", "b"), 0, clock)


# The filter, the model, and the errors allowed in the log-likelihood and in deviations of a state.
FILTERS = {
    "kalman": (FilterSettings("kalman"), NOISY, 1e-9, 1e-7),
    "kalman, exact values": (FilterSettings("kalman"), EXACT, 1e-9, 1e-7),
    "cubature": (FilterSettings("cubature", substeps=4), NOISY, 1e-4, 1e-4),
    "particle": (FilterSettings("particle", substeps=4, particles=16384), NOISY, 0.15, 0.06),
}


@pytest.mark.parametrize("kind", ["whole", "gaps", "uneven"])
@pytest.mark.parametrize("name", FILTERS)
def test_likelihood_states_and_expectations_are_exact(run_filter, name, kind):
    settings, equations, nats, deviations = FILTERS[name]
    joint, record = case(equations, kind)
    found, d = run_filter(equations, {}, record, settings, "pairs"), len(equations.observed)

    places, values = joint.known(ROWS)
    exact = joint.log_density(places, values) - joint.log_density(places[:d], values[:d])
    assert found.log_densities.sum() == pytest.approx(exact, abs=nats)
    alone = run_filter(equations, {}, record, settings, "likelihood")
    assert alone.log_densities.sum() == pytest.approx(exact, abs=nats)

    later_mean, later_covariance = smoothed(found)
    expected = found.expected
    for row in range(1, ROWS):
        state, columns = 3 * row + np.arange(3), joint.first + 2 * row + np.arange(2)
        pairs = [
            (joint.given(row + 1, state), found.mean[row, :3], found.covariance[row, :3, :3]),
            (joint.given(ROWS, state), later_mean[row], later_covariance[row]),
            (joint.given(row, columns), expected.mean[row], np.diag(expected.deviation[row] ** 2)),
        ]
        for truth, mean, covariance in pairs:
            ours = mean, covariance.diagonal().clip(0) ** 0.5
            np.testing.assert_allclose(ours, truth, atol=max(deviations, 1e-6))


@pytest.mark.parametrize("kind", ["whole", "gaps"])
def test_the_conditional_gaussian_filter_agrees_once_it_has_forgotten_its_beginning(
    run_filter, kind
):
    joint, record = case(EXACT, kind)
    settings = FilterSettings("conditional_gaussian")
    found = run_filter(EXACT, {}, record, settings, "pairs")
    exact = joint.log_density(*joint.known(ROWS)) - joint.log_density(*joint.known(15))
    assert found.log_densities[15:].sum() == pytest.approx(exact, abs=0.05)
    later_mean, later_covariance = smoothed(found)
    for row in range(15, ROWS):
        state = 3 * row + np.arange(3)
        ours = found.mean[row, :3], found.covariance[row].diagonal()[:3].clip(0) ** 0.5
        np.testing.assert_allclose(ours, joint.given(row + 1, state), atol=0.02)
        ours = later_mean[row], later_covariance[row].diagonal().clip(0) ** 0.5
        np.testing.assert_allclose(ours, joint.given(ROWS, state), atol=0.02)


@pytest.mark.peer
def test_diffuse_variables_are_those_of_statsmodels(run_filter):
    mlemodel = pytest.importorskip("statsmodels.tsa.statespace.mlemodel")
    equations = Model(
        hidden=("level", "slope"),
        measured={"y": lambda x, p, now: Normal(x[0], 2)},
        parameters={},
        drift=lambda x, p, now: (x[1], 0),
        diffusion=lambda x, p, now: (1, 0.3),
    ).equations()
    values = 1000 + np.random.default_rng(0).standard_normal(60).cumsum() * 2
    values[[1, 20, 21, 22]] = np.nan
    peer = mlemodel.MLEModel(values, k_states=2, initialization="diffuse")
    peer["design"], peer["obs_cov"], peer["transition"] = [[1.0, 0]], [[4.0]], [[1.0, 1], [0, 1]]
    peer["selection"] = np.eye(2)
    peer["state_cov"] = np.diag([1, 0]) + 0.09 * np.array([[1 / 3, 1 / 2], [1 / 2, 1]])
    truth = peer.smooth([])

    clock, settings = Clock("number"), FilterSettings("kalman", diffuse=("level", "slope"))
    record = Record(values[:, None], ("y",), 0, clock)
    found = run_filter(equations, {}, record, settings, "pairs")
    assert found.scored[:4, 0].tolist() == [False, False, False, True]
    np.testing.assert_allclose(found.log_densities[3:], truth.llf_obs[3:], atol=1e-9)
    np.testing.assert_allclose(found.mean[2:, :2], truth.filtered_state.T[2:], atol=1e-9)
    mean, covariance = smoothed(found)
    np.testing.assert_allclose(mean, truth.smoothed_state.T, atol=1e-3)
    np.testing.assert_allclose(covariance, truth.smoothed_state_cov.T, atol=1e-3)


@pytest.mark.parametrize("name", ["cubature", "particle"])
def test_other_filters_begin_a_diffuse_variable_as_the_kalman_filter_does(run_filter, name):
    equations = Model(
        hidden=("level",),
        measured={"y": lambda x, p, now: Normal(3 + 2 * x[0], 2)},
        parameters={},
        drift=lambda x, p, now: 0,
        diffusion=lambda x, p, now: 1,
    ).equations()
    values = 1e4 + np.random.default_rng(0).standard_normal((30, 1)).cumsum(axis=0) * 2
    record = Record(values, ("y",), 0, Clock("number"))
    ours, exact = (
        run_filter(equations, {}, record, FilterSettings(each, particles=8192, diffuse=("level",)))
        for each in (name, "kalman")
    )
    assert ours.log_densities.sum() == pytest.approx(exact.log_densities.sum(), abs=0.02)
    np.testing.assert_allclose(ours.mean, exact.mean, atol=0.01)
