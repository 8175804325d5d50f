"""The filter for a drift that is affine in the hidden variables h (Liptser and Shiryaev 2001).

    du = (A0 + A1 h) dt + noise        dh = (a0 + a1 h) dt + noise

Each step is a discrete Kalman update, so the covariance stays positive. The coefficients are
taken at the step's midpoint, since a forward difference would read rotation as damping.
Wherever a value is missing, the cubature filter carries the state on.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from calibrate.arrays import Floats, complete
from calibrate.compiler import Symbols, Value, apply, backwards, symbols
from calibrate.compiler.affine import coefficients
from calibrate.compiler.linalg import cholesky, inverse, pseudo_inverse, square
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import Dynamics
from calibrate.ensemble.timing import Schedule
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.beginning import Beginning, first_step
from calibrate.filters.cubature import Cubature
from calibrate.filters.gaussian import add_weights, copy
from calibrate.filters.timetables import schedule_of
from calibrate.model import Equations

_NUDGE = 1e-3  # of a step's change
_LONGEST_MEMORY = 100  # steps; bounds the prior variance of an undamped variable
_LONGEST_STEP = 0.5  # of the model's fastest time scale


class ConditionalGaussian(Filter):
    title = "conditional Gaussian filter"
    requires = (
        "even steps, a drift that is affine in the hidden variables, noise that is free of them, "
        "and nothing measured, positive or accumulated"
    )

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        equations = dynamics.equations
        plain = not (equations.measured or equations.accumulated or dynamics.clock.uneven)
        return plain and bool(equations.hidden) and equations.conditionally_gaussian

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        """A linear model's likelihood can be had exactly, and one of varying noise is skewed."""
        equations = dynamics.equations
        if likelihood and (equations.linear or not equations.additive):
            return False
        return dynamics.pace(parameters) <= _LONGEST_STEP

    def beginning(self) -> Beginning:
        """Without the model's `initial`, the kernel supplies the law."""
        if (equations := self.dynamics.equations).initial:
            return super().beginning()
        every, zeros = np.ones(len(equations.observed), bool), np.zeros(equations.size)
        step = first_step(self.dynamics, self.record, every)
        return Beginning(step, zeros, np.diag(zeros), zeros > 0, ~every)

    def schedule(self, period: range) -> Schedule:
        return schedule_of(self.dynamics, period, 1)

    def run(self, task: Pass, keep: Keep) -> None:
        kernel = _conditional_gaussian_kernel(self.dynamics.equations, keep)
        for direct, part in self._parts(task):
            if direct:
                kernel(part, self._centre, self.dynamics.dt)
            else:
                Cubature(**vars(self)).run(part, keep)

    def pull(self, task: Pass, slopes: Pass, keep: Keep) -> None:
        kernel = _slopes_kernel(self.dynamics.equations, keep)
        for direct, part in reversed(self._parts(task)):
            if direct:
                kernel(part, slopes, self._centre, self.dynamics.dt)
            else:
                Cubature(**vars(self)).pull(part, slopes, keep)

    @property
    def _centre(self) -> Floats:
        return self.dynamics.magnitudes.states(np.zeros(self.dynamics.equations.size))

    def _parts(self, task: Pass) -> list[tuple[bool, Pass]]:
        """Runs of rows that it takes directly, and between them those for the cubature filter."""
        whole = complete(task.values)
        direct, finer = whole & np.append(True, whole[:-1]), task
        edges = [0, *(np.flatnonzero(np.diff(direct)) + 1).tolist(), len(direct)]
        if not direct.all():
            schedule = Cubature(**vars(self)).schedule(self.record.span[-len(whole) : -1])
            finer = task._replace(schedule=schedule)
        return [
            (direct[e[0]], (task if direct[e[0]] else finer)._replace(rows=e))
            for e in pairwise(edges)
        ]


def _noise_rate(equations: Equations, u: Symbols, p: Symbols, now: Symbols) -> Symbols:
    noise = equations.noise_matrix(symbols([*u, *[0.0] * len(equations.hidden)]), p, now)
    return noise @ noise.T


def _prior(
    equations: Equations, u: Symbols, centre: Symbols, p: Symbols, now: Symbols, dt: Value
) -> tuple[Symbols, Symbols]:
    """The mean and variance that each variable's own forcing, damping and noise would give it."""
    d, least = len(u), 1 / (_LONGEST_MEMORY * dt)
    first, usual = (coefficients(equations.drift, each, p, now) for each in (u, centre))
    own_damping = -first[d:, 1:].diagonal()
    damping = symbols(apply("where", each < least, least, each) for each in own_damping)
    # At the climate's centre, since the first value's pull on a slow variable will not last.
    balanced = usual[d:, 0] / damping
    # An undamped variable has no climate, so it begins where it leaves the observed ones at rest.
    at_rest = (apply("divide", -(first[:d, 0] @ each), each @ each) for each in first[:d, 1:].T)
    guesses = map(partial(apply, "where"), own_damping, balanced, at_rest)
    mean = [apply("where", abs(each) < np.inf, each, 0.0) for each in guesses]
    variance = _noise_rate(equations, u, p, now).diagonal()[d:] / (damping * 2)
    return symbols(mean), np.diag(variance)


def _update(
    equations: Equations,
    moments: Symbols,
    before: Symbols,
    after: Symbols,
    p: Symbols,
    now: Symbols,
    dt: Value,
) -> tuple[Symbols, Symbols, Value]:
    """The hidden variables at the step's end and then its start, and the step's log density."""
    d, hidden = len(before), len(equations.hidden)
    mean, covariance = moments[:hidden], square(moments[hidden:])
    midpoint = (before + after) * 0.5
    drift = coefficients(equations.drift, midpoint, p, now) * dt
    noise = _noise_rate(equations, before, p, now) * dt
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
    precision = pseudo_inverse(square(increment_variance))

    # Midpoint coefficients make the integral Stratonovich; half their divergence makes it Itô.
    divergence, jacobian = np.zeros(hidden), np.eye(d).astype(object)
    for i, axis in enumerate(np.eye(d)):
        change = abs(after[i] - before[i]) + apply("sqrt", noise[i, i])
        nudge = apply("where", change, change, 1.0) * _NUDGE
        up, down = (
            coefficients(equations.drift, midpoint + axis * each, p, now)
            for each in (nudge, -nudge)
        )
        divergence = divergence + (up[i, 1:] - down[i, 1:]) * (dt / (2 * nudge))
        jacobian[:, i] -= (up - down)[:d] @ np.append(1.0, average) * (dt / (4 * nudge))

    with_average = np.vstack([end_with_average, start_with_average])
    with_increment = np.vstack([end_with_increment, start_with_average @ A1.T])
    gain, miss = with_increment @ precision, after - before - A0 - A1 @ average
    correction = (with_average - gain @ average_with_increment.T) @ divergence * 0.5
    start_with_end = start_with_average * 2 - covariance
    joint = np.block([[end_variance, start_with_end.T], [start_with_end, covariance]])

    # The miss holds the value after the step on both sides, hence the Jacobian.
    roots = cholesky(jacobian @ jacobian.T), cholesky(square(increment_variance))
    stretch, width = (apply("log", math.prod(root.diagonal())) for root in roots)
    return (
        np.append(average * 2 - mean, mean) + gain @ miss - correction,
        square(joint - gain @ with_increment.T),
        stretch - width - (miss @ precision @ miss + d * math.log(2 * math.pi)) / 2,
    )


def _with_observed(observed: list[Symbols], mean: Symbols, covariance: Symbols) -> Symbols:
    """The state of a pass at one or two times, from the moments of its hidden variables."""
    d, hidden = len(observed[0]), len(mean) // len(observed)
    places = np.flatnonzero(np.tile(np.arange(d + hidden) >= d, len(observed)))
    centre = np.concatenate([np.append(values, np.zeros(hidden)) for values in observed])
    spread = np.full((len(centre), len(centre)), 0.0, dtype=object)
    centre[places], spread[np.ix_(places, places)] = mean, covariance
    return np.append(centre, spread)


def _steps(
    equations: Equations, keep: Keep
) -> tuple[Callable[..., Symbols], Callable[..., Symbols]]:
    """What gives the state of a pass at its first row, and the next state with its log density."""
    size, d, copies = equations.size, len(equations.observed), 2 if keep == "pairs" else 1
    kept = copies * (size - d)

    def first_state(u: Symbols, centre: Symbols, p: Symbols, now: Symbols, dt: Symbols) -> Symbols:
        mean, variance = _prior(equations, u, centre, p, now, dt[0])
        return _with_observed(
            [u] * copies, np.tile(mean, copies), np.tile(variance, (copies, copies))
        )

    def next_state(
        state: Symbols, after: Symbols, p: Symbols, now: Symbols, dt: Symbols
    ) -> Symbols:
        before, spread = state[:d], state[copies * size :].reshape(copies * size, -1)
        moments = np.append(state[d:size], spread[d:size, d:size])
        mean, covariance, density = _update(equations, moments, before, after, p, now, dt[0])
        state = _with_observed([after, before][:copies], mean[:kept], covariance[:kept, :kept])
        return np.append(state, 0.0 if keep == "states" else density)

    return first_state, next_state


@compiled
def _conditional_gaussian_kernel(equations: Equations, keep: Keep) -> Kernel:
    (size, count, width), d = equations.drift.inputs, len(equations.observed)
    size, given = 2 * size if keep == "pairs" else size, equations.initial is not None
    length, (first_state, next_state) = size * (1 + size), _steps(equations, keep)
    prior = traced(first_state, d, d, count, width, 1)
    update = traced(next_state, length, d, count, width, 1)

    def kernel(task: Pass, centre: Floats, step: float) -> None:
        (_, lengths, moments), p, state = task.schedule, load(task.parameters, count), task.state
        for row in range(*task.rows):
            values = load(task.values[row], d)
            if row:
                now, dt = load(moments[row - 1], width), (lengths[row - 1],)
                found = evaluate(update, (load(state, length), values, p, now, dt))
                store(state, found[:length])
                task.log_densities[row] = found[length]
            elif not given:
                first = values, load(centre, d), p, load(task.now[0], width), (step,)
                store(state, evaluate(prior, first))
            copy(state, task.states[row])

    return kernel


@compiled
def _slopes_kernel(equations: Equations, keep: Keep) -> Kernel:
    (size, count, width), d = equations.drift.inputs, len(equations.observed)
    length, given = size * (1 + size), equations.initial is not None
    first_state, next_state = _steps(equations, keep)

    def first_back(so_far: Symbols, weights: Symbols, *groups: Symbols) -> Symbols:
        return so_far + backwards(first_state, weights, *groups)[2]

    def next_back(so_far: Symbols, weights: Symbols, *groups: Symbols) -> Symbols:
        by_state, _, by_parameters, *_ = backwards(next_state, weights, *groups)
        return np.append(by_state, so_far + by_parameters)

    prior_back = traced(first_back, count, length, d, d, count, width, 1)
    update_back = traced(next_back, count, length + 1, length, d, count, width, 1)

    def kernel(task: Pass, slopes: Pass, centre: Floats, step: float) -> None:
        (_, lengths, moments), p = task.schedule, load(task.parameters, count)
        for row in range(task.rows[1] - 1, task.rows[0] - 1, -1):
            add_weights(slopes.state, slopes.states[row], slopes.size)
            so_far, weights = load(slopes.parameters, count), load(slopes.state, length)
            values = load(task.values[row], d)
            if row:
                before, now = load(task.states[row - 1], length), load(moments[row - 1], width)
                groups = before, values, p, now, (lengths[row - 1],)
                found = evaluate(
                    update_back, (so_far, (*weights, slopes.log_densities[row]), *groups)
                )
                store(slopes.state, found[:length])
                store(slopes.parameters, found[length:])
            elif not given:
                first = values, load(centre, d), p, load(task.now[0], width), (step,)
                store(slopes.parameters, evaluate(prior_back, (so_far, weights, *first)))

    return kernel
