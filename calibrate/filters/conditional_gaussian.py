"""The filter for a drift that is affine in the hidden variables h (Liptser and Shiryaev 2001).

    du = (A0 + A1 h) dt + noise        dh = (a0 + a1 h) dt + noise

Each step is a discrete Kalman update, so the covariance stays positive. The coefficients are
taken at the step's midpoint, since a forward difference would read rotation as damping.
Wherever a value is missing or the model switches, the cubature filter carries the state on. It also
takes a discrete step, for which it is exact.
"""

import math
from functools import cached_property, partial

import numpy as np

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.compiler import Symbols, Value, apply, symbols
from calibrate.compiler.affine import coefficients
from calibrate.compiler.linalg import cholesky, inverse, pseudo_inverse, square
from calibrate.compiler.loop import Loop, Order, built_once, scan
from calibrate.filters.base import Estimates, Filter, Keep, Request, Use, as_rows
from calibrate.filters.cubature import GaussianStages
from calibrate.model import Equations
from calibrate.process import Process, Timeline
from calibrate.process.cubature import Gaussian
from calibrate.process.switches import can_switch, switches_move

_NUDGE = 1e-3  # of a step's change
_LONGEST_MEMORY = 100  # steps; bounds the prior variance of an undamped variable
_LONGEST_STEP = 0.5  # of the model's fastest time scale


class ConditionalGaussian(Filter):
    title = "conditional Gaussian filter"
    requires = (
        "even steps, a drift that is affine in the hidden variables, noise that is free of them, "
        "and nothing measured, positive or accumulated"
    )
    takes_diffuse = True

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        equations = process.equations
        plain = not (equations.measured or equations.accumulated or timeline.clock.uneven)
        return plain and bool(equations.hidden) and equations.conditionally_gaussian

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        """A linear model's likelihood can be had exactly, and one of varying noise is skewed."""
        equations = process.equations
        if equations.linear and (use.likelihood or process.discrete):
            return False
        if process.discrete:
            return process.substeps == 1
        return (equations.additive or not use.likelihood) and (
            process.pace(timeline, use.space.middle) <= _LONGEST_STEP
        )

    @property
    def _needed_at_first(self) -> Mask:
        return np.ones(len(self.process.equations.observed), bool)

    @property
    def _stepped(self) -> Process:
        return self.process.by("moments")

    @cached_property
    def _whole(self) -> Mask:
        """The rows that have every value, as the row before them has."""
        whole = complete(self.rows.values) | self.rows.firsts
        return whole & np.roll(whole, 1) & ~self.rows.firsts & (not self.process.discrete)

    @cached_property
    def _middles(self) -> Floats:
        """`now` halfway through the step before each row."""
        steps = np.split(self.rows.steps - 0.5, self.rows.bounds[1:-1])
        return np.concatenate([e.timeline.now(k) for e, k in zip(self.series, steps, strict=True)])

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        process, first = self.process, self.first_rows
        moving = switches_move(process.equations)
        order, tables = self._layout(parameters) if moving else self._fixed_layout
        laws = [first.values, first.now]
        if process.equations.initial:
            laws = [as_rows(*self.initial_state(parameters))]
        centre = process.magnitudes.states(np.zeros(process.equations.size))
        length = process.substep * process.substeps
        constants = np.append(length, centre[: len(process.equations.observed)])
        loop = _loop(self._stepped.arithmetic, request.keep, len(tables) > 1)
        reports = scan(loop, order, parameters, [laws, *tables, []], constants)[-1]
        return self._estimates(reports[..., 0], reports[..., 1:])

    @cached_property
    def _fixed_layout(self) -> tuple[Order, list[list[Floats]]]:
        return self._layout(np.zeros((1, len(self.process.equations.parameters))))

    def _layout(self, parameters: Floats) -> tuple[Order, list[list[Floats]]]:
        """The order, and the tables of the direct updates and of any stages that cross gaps."""
        rows, direct = self.rows, self._whole
        switching = can_switch(self.series[0].timeline, forecasting=False)
        if gaps := switching or not (direct | rows.firsts).all():
            found = self.schedule(parameters)
            direct = direct & (found.counts == self.process.substeps)  # and so without a switch
            gaps = not (direct | rows.firsts).all()
        counts: list[Integers | Mask] = [rows.firsts, direct]
        tables = [[self._middles[direct], rows.values[direct]]]
        if gaps:
            others = ~(direct | rows.firsts)
            counts += [others, found.counts * others, others]
            substeps = found.rows[others.repeat(found.counts)]
            tables += [[], [substeps], [rows.now[others], rows.values[others]]]
        return Order.of(*counts, 1), tables


@built_once
def _loop(process: Process, keep: Keep, gaps: bool) -> Loop:
    """Its constants are the length of a step, and the usual value of each observed variable."""
    equations, d = process.equations, len(process.equations.observed)
    stages, width = GaussianStages(process, keep, 1 + d), equations.now_size

    def begin(
        _: Gaussian, p: Symbols, constants: Symbols, u: Symbols, now: Symbols
    ) -> tuple[Value, Gaussian]:
        hidden = _prior(equations, u, constants[1:], p, now, constants[0])
        return 0.0, stages.copied(*_with_observed([u], *hidden))

    def update(
        state: Gaussian, p: Symbols, constants: Symbols, now: Symbols, after: Symbols
    ) -> tuple[Value, Gaussian]:
        mean, covariance, density = _update(equations, state, after, p, now, constants[0])
        if keep == "states":
            density = 0.0  # which would be half of the work
        observed, kept = [after, state.mean[:d]], stages.copies * len(equations.hidden)
        return density, _with_observed(
            observed[: stages.copies], mean[:kept], covariance[:kept, :kept]
        )

    return Loop(
        stages.begin() if equations.initial else stages.stage(begin, d, width),
        stages.stage(update, width, d),
        *(stages.follow() if gaps else []),
        stages.report(),
    )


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
    state: Gaussian,
    after: Symbols,
    p: Symbols,
    now: Symbols,
    dt: Value,
) -> tuple[Symbols, Symbols, Value]:
    """The hidden variables at the step's end and then its start, and the step's log density."""
    d, size, hidden = len(after), equations.size, len(equations.hidden)
    before, mean, covariance = state.mean[:d], state.mean[d:size], state.covariance[d:size, d:size]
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


def _with_observed(observed: list[Symbols], mean: Symbols, covariance: Symbols) -> Gaussian:
    """The state at one or two times, from the moments of its hidden variables."""
    d, hidden = len(observed[0]), len(mean) // len(observed)
    places = np.flatnonzero(np.tile(np.arange(d + hidden) >= d, len(observed)))
    centre = np.concatenate([np.append(values, np.zeros(hidden)) for values in observed])
    spread = np.full((len(centre), len(centre)), 0.0, dtype=object)
    centre[places], spread[np.ix_(places, places)] = mean, covariance
    return Gaussian(centre, spread)
