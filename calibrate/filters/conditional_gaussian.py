"""The filter for a drift that is affine in the hidden variables h (Liptser and Shiryaev 2001).

    du = (A0 + A1 h) dt + noise        dh = (a0 + a1 h) dt + noise

Each step is a discrete Kalman update, so the covariance stays positive. The coefficients are
taken at the step's midpoint, since a forward difference would read rotation as damping.
"""

from functools import partial

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value, apply, symbols
from calibrate.compiler.linalg import inverse, pseudo_inverse, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble.dynamics import TimeGrid, unit_vector
from calibrate.filters.base import Filter, Pass
from calibrate.model import Equations

_NUDGE = 1e-3  # of a step's change
_LONGEST_MEMORY = 100  # steps; bounds the prior variance of an undamped variable


class ConditionalGaussian(Filter):
    name = "conditional Gaussian"

    @staticmethod
    def applies(equations: Equations) -> bool:
        return equations.conditionally_gaussian

    def run(self, task: Pass) -> None:
        equations, grid = self.dynamics.equations, self.dynamics.grid(self.record.steps)
        centre = self.dynamics.magnitudes.states(np.zeros(equations.size))
        _conditional_gaussian_kernel(equations)(task, grid, centre)


def _coefficients(equations: Equations, u: Symbols, p: Symbols, season: Symbols) -> Symbols:
    """The drift's rows as (constant, coefficient of each hidden variable)."""
    hidden = len(equations.hidden)

    def constant(value: Value) -> Symbols:
        return symbols([value, *[0.0] * hidden])

    def operate(operation: str, *forms: Symbols) -> Symbols:
        first, last = forms[0], forms[-1]
        if operation in ("add", "subtract", "negative"):
            return symbols(apply(operation, *terms) for terms in zip(*forms, strict=True))
        if operation == "multiply":
            return symbols([first[0] * last[0], *(first[1:] * last[0] + last[1:] * first[0])])
        if operation == "divide":
            return symbols(apply(operation, term, last[0]) for term in first)
        if operation == "where":
            return symbols(
                apply(operation, first[0], *terms) for terms in zip(*forms[1:], strict=True)
            )
        return constant(apply(operation, *(form[0] for form in forms)))

    h = np.eye(1 + hidden).astype(object)[1:]
    inputs = [*map(constant, u), *h, *map(constant, p), *map(constant, season)]
    return np.array(equations.drift.interpret(inputs, operate, constant))


def _noise_rate(equations: Equations, u: Symbols, p: Symbols, season: Symbols) -> Symbols:
    noise = equations.noise_matrix(symbols([*u, *[0.0] * len(equations.hidden)]), p, season)
    return noise @ noise.T


def _prior(
    equations: Equations, u: Symbols, centre: Symbols, p: Symbols, season: Symbols, dt: Value
) -> Symbols:
    """The mean and variance that each variable's own forcing, damping and noise would give it."""
    d, least = len(u), 1 / (_LONGEST_MEMORY * dt)
    first, usual = (_coefficients(equations, each, p, season) for each in (u, centre))
    own_damping = -first[d:, 1:].diagonal()
    damping = symbols(apply("where", each < least, least, each) for each in own_damping)
    # At the climate's centre, since the first value's pull on a slow variable will not last.
    balanced = usual[d:, 0] / damping
    # An undamped variable has no climate, so it begins where it leaves the observed ones at rest.
    at_rest = (apply("divide", -(first[:d, 0] @ each), each @ each) for each in first[:d, 1:].T)
    guesses = map(partial(apply, "where"), own_damping, balanced, at_rest)
    mean = [apply("where", abs(each) < np.inf, each, 0.0) for each in guesses]
    variance = _noise_rate(equations, u, p, season).diagonal()[d:] / (damping * 2)
    return np.concatenate([symbols(mean), np.diag(variance).ravel()])


def _update(
    equations: Equations,
    moments: Symbols,
    before: Symbols,
    after: Symbols,
    p: Symbols,
    season: Symbols,
    dt: Value,
) -> Symbols:
    d, hidden = len(before), len(equations.hidden)
    mean, covariance = moments[:hidden], square(moments[hidden:])
    midpoint = (before + after) * 0.5
    drift = _coefficients(equations, midpoint, p, season) * dt
    noise = _noise_rate(equations, before, p, season) * dt
    A0, A1, a0, a1 = drift[:d, 0], drift[:d, 1:], drift[d:, 0], drift[d:, 1:]

    # The increment of u measures the average of h over the step, for which the trapezoidal rule
    # gives (h_start + h_end) / 2, give or take a Brownian bridge.
    implicit = inverse(np.eye(hidden) - a1 * 0.5)
    average = implicit @ (mean + a0 * 0.5)
    average_variance = square(implicit @ (covariance + noise[d:, d:] * 0.25) @ implicit.T)
    start_with_average = covariance @ implicit.T
    end_with_average = average_variance * 2 - start_with_average
    end_variance = (end_with_average - start_with_average.T) * 2 + covariance

    shared_noise = implicit @ noise[d:, :d] * 0.5
    average_with_increment = average_variance @ A1.T + shared_noise
    end_with_increment = end_with_average @ A1.T + shared_noise * 2
    bridge = A1 @ noise[d:, d:] @ A1.T * (1 / 12)
    increment_variance = (
        A1 @ average_with_increment + shared_noise.T @ A1.T + bridge + noise[:d, :d]
    )
    gain = end_with_increment @ pseudo_inverse(square(increment_variance))

    # Midpoint coefficients make the integral Stratonovich; half their divergence makes it Itô.
    divergence = np.zeros(hidden)
    for i, axis in enumerate(np.eye(d)):
        change = abs(after[i] - before[i]) + apply("sqrt", noise[i, i])
        nudge = apply("where", change, change, 1.0) * _NUDGE
        up, down = (
            _coefficients(equations, midpoint + axis * each, p, season) for each in (nudge, -nudge)
        )
        divergence = divergence + (up[i, 1:] - down[i, 1:]) * (dt / (2 * nudge))
    correction = (end_with_average - gain @ average_with_increment.T) @ divergence * 0.5

    mean = average * 2 - mean + gain @ (after - before - A0 - A1 @ average) - correction
    return np.concatenate([mean, square(end_variance - gain @ end_with_increment.T).ravel()])


@compiled
def _conditional_gaussian_kernel(equations: Equations) -> Kernel:
    d, count, hidden = len(equations.observed), len(equations.parameters), len(equations.hidden)
    length, seasonal = hidden + hidden**2, equations.seasonal
    prior = traced(
        lambda u, centre, p, season, dt: _prior(equations, u, centre, p, season, dt[0]),
        *(d, d, count, 2, 1),
    )
    update = traced(
        lambda moments, before, after, p, season, dt: _update(
            equations, moments, before, after, p, season, dt[0]
        ),
        *(length, d, d, count, 2, 1),
    )

    def kernel(task: Pass, grid: TimeGrid, centre: Floats) -> None:
        (parameters, series, rows, beginnings, moments), (angles, _, dt, turn) = task, grid
        p, state, row = load(parameters, count), np.empty(length), 0
        for start in range(len(rows)):
            if start == 0 or beginnings[start] != beginnings[start - 1]:
                row = beginnings[start]
                first, usual = load(series[row], d), load(centre, d)
                store(state, evaluate(prior, (first, usual, p, unit_vector(angles[row]), (dt,))))
            while row < rows[start]:
                season = unit_vector(angles[row] + turn / 2 if seasonal else 0.0)
                before, after = load(series[row], d), load(series[row + 1], d)
                store(
                    state, evaluate(update, (load(state, length), before, after, p, season, (dt,)))
                )
                row += 1
            store(moments[start], load(state, length))

    return kernel
