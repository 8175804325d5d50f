"""A Gaussian state carried by 2n cubature points, which lie in the lanes of one vector.

The `moments` scheme and the cubature filter share this arithmetic. The state may be followed by
further variables that stay as they are, such as a copy of itself from the row before.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols, Value, average, lanes, symbols
from calibrate.compiler.linalg import cholesky, from_triangle, square, triangle
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.model import Equations
from calibrate.process.process import Process
from calibrate.process.schedule import schedule_ahead
from calibrate.process.schemes.moments import runge_kutta
from calibrate.process.states import States
from calibrate.process.timeline import Timeline


class Gaussian(NamedTuple):
    mean: Symbols
    covariance: Symbols

    @staticmethod
    def entries(size: int) -> int:
        """The length of a `packed` one."""
        return size * (size + 3) // 2

    @classmethod
    def unpacked(cls, entries: Symbols) -> Self:
        size = (math.isqrt(9 + 8 * len(entries)) - 3) // 2
        return cls(entries[:size], from_triangle(entries[size:]))

    @property
    def packed(self) -> Symbols:
        return np.append(self.mean, triangle(self.covariance))

    def anomalies(self, moving: int) -> Symbols:
        """For each variable, its distance from the mean at the points of the first variables."""
        axes = np.eye(moving) * math.sqrt(moving)
        spokes = symbols(lanes(*axis, *-axis) for axis in axes)
        return cholesky(self.covariance)[:, :moving] @ spokes

    def moved(self, mean: Symbols, before: Symbols, after: Symbols, moving: int) -> Self:
        """With a new mean, and the covariance after its points have gone to other anomalies."""
        covariance = _products(after)
        # The points span only a part of the spread of the variables that stay.
        rest = np.s_[moving:, moving:]
        covariance[rest] = self.covariance[rest] + (covariance[rest] - _products(before[moving:]))
        return type(self)(mean, covariance)

    def at_new_step(self, equations: Equations) -> Self:
        """With its accumulated variables at zero. Any second half becomes a copy of the first."""
        size, copies = equations.size, len(self.mean) // equations.size
        kept = np.append(equations.carried, np.ones(size * (copies - 1)))
        covariance = np.tile(self.covariance[:size, :size], (copies, copies))
        return type(self)(
            np.tile(self.mean[:size], copies) * kept, covariance * np.outer(kept, kept)
        )


def advanced(process: Process, state: Gaussian, p: Symbols, now: Symbols, dt: Value) -> Gaussian:
    """The state after a substep."""
    equations, n = process.equations, process.equations.size

    def with_noise(state: Gaussian, points: Symbols, time: Value) -> Gaussian:
        noise, covariance = equations.noise_matrix(points, p, now), state.covariance.copy()
        covariance[:n, :n] += np.frompyfunc(average, 1, 1)(square(noise @ noise.T)) * time
        return Gaussian(state.mean, covariance)

    def carried(state: Gaussian, before: Symbols, points: Symbols) -> Gaussian:
        mean = symbols(map(average, points))
        after = np.append(points - mean, before[n:])
        return state.moved(np.append(mean, state.mean[n:]), before, after, n)

    anomalies = state.anomalies(n)
    points = state.mean[:n] + anomalies[:n]
    if process.discrete:
        drifted = process.step(points, p, now, dt, np.zeros(equations.noises))
        return with_noise(carried(state, anomalies, drifted), points, dt)
    state = with_noise(state, points, dt / 6)
    for share in 4 / 6, 1 / 6:
        anomalies = state.anomalies(n)
        points = state.mean[:n] + anomalies[:n]
        points = equations.clipped(
            runge_kutta(lambda x: equations.rates(x, p, now), points, dt / 2)
        )
        state = with_noise(carried(state, anomalies, points), points, dt * share)
    return state


def forecast_moments(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    starts: States,
    leads: Integers,
    kept: int,
) -> tuple[Floats, Floats]:
    """The means and covariances (starts, leads, ...) of the first `kept` variables."""
    count, last, uncertain = len(starts.steps), int(leads[-1]), starts.covariance.shape[-1]
    found = schedule_ahead(process, timeline, parameters, starts.steps, last)
    steps, substeps = np.tile(np.arange(last + 1), count), np.zeros((count, last + 1), int)
    substeps[:, 1:] = found.counts.reshape(count, last)
    order = Order.of(steps == 0, steps > 0, substeps.ravel(), np.isin(steps, leads))
    laws = np.concatenate([starts.mean, starts.covariance.reshape(count, -1)], axis=1)
    loop = _moments_loop(process.arithmetic, uncertain, kept)
    moments = scan(loop, order, parameters[None], [[laws], [], [found.rows], []])[-1]
    moments = moments.reshape(count, len(leads), 1 + kept, kept)
    return moments[:, :, 0], moments[:, :, 1:]


@built_once
def _moments_loop(process: Process, uncertain: int, kept: int) -> Loop:
    equations, size = process.equations, process.equations.size
    sizes = Sizes(Gaussian.entries(size), len(equations.parameters))

    def begin(state: Symbols, p: Symbols, _: Symbols, law: Symbols) -> Symbols:
        covariance = np.zeros((size, size), object)
        covariance[size - uncertain :, size - uncertain :] = square(law[size:])
        return Gaussian(law[:size], covariance).packed

    def new_step(state: Symbols, *_: Symbols) -> Symbols:
        return Gaussian.unpacked(state).at_new_step(equations).packed

    def substep(state: Symbols, p: Symbols, _: Symbols, row: Symbols) -> Symbols:
        return advanced(process, Gaussian.unpacked(state), p, row[:-1], row[-1]).packed

    def report(state: Symbols, *_: Symbols) -> Symbols:
        mean, covariance = Gaussian.unpacked(state)
        return np.concatenate([state, mean[:kept], covariance[:kept, :kept].ravel()])

    return Loop(
        sizes.stage(begin, size + uncertain**2),
        sizes.stage(new_step),
        sizes.stage(substep, equations.now_size + 1),
        sizes.stage(report),
    )


def _products(anomalies: Symbols) -> Symbols:
    """The covariance over the points."""
    pairs = zip(*np.tril_indices(len(anomalies)), strict=True)
    return from_triangle(symbols(average(anomalies[i] * anomalies[j]) for i, j in pairs))
