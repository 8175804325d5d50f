"""The Kalman filter, which is exact for a linear model with Gaussian noise.

Each substep is the equation's exact solution, so only a model that changes within a step needs
more than one. Columns are taken in one at a time, and diffuse variables exactly (Koopman and
Durbin 2000).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.compiler import Program, Symbols, symbols
from calibrate.compiler.affine import coefficients, degrees
from calibrate.compiler.native import Kernel, compiled
from calibrate.ensemble import Dynamics
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.beginning import Beginning, beginning
from calibrate.filters.gaussian import begin_step, condition, copy, moments_of
from calibrate.model import Equations

_TERMS, _LONGEST = 10, 0.1  # of Taylor's series, and of its substep in time scales
_UNSEEN = 1e-10  # of the largest diffuse variance so far
_BOUNDLESS = 1e6  # times the largest finite variance, stands for an infinite one in the output


class Linear(NamedTuple):
    """Substep k takes x to flow x + forcing + noise, with the matrices number `which[k]`.

    `views` holds for each column a constant, a coefficient for each variable, and the noise's
    variance: once for each row, or once for all. So does `forcing` for substeps.
    """

    which: Integers
    flow: Floats
    noise: Floats
    forcing: Floats
    views: Floats
    carried: Floats


class Kalman(Filter):
    title = "Kalman filter"
    requires = "a linear drift, noise that is free of the state, and Normal, linear measurements"

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        equations = dynamics.equations
        return equations.linear and all(
            each.distribution == "Normal"
            and degrees(each.arguments, range(equations.size)) in ([1, 0], [0, 0])
            for each in equations.measured
        )

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        return True

    @property
    def substeps(self) -> int:
        return self.settings.substeps or (2 if self.dynamics.equations.changes_with_time else 1)

    def beginning(self) -> Beginning:
        diffuse = self.settings.diffuse
        return beginning(self.dynamics, self.parameters, self.record, diffuse, leave_unknown=True)

    @np.errstate(all="ignore")
    def run(self, task: Pass, keep: Keep) -> None:
        equations, (_, lengths, now) = self.dynamics.equations, task.schedule
        n, (process, forcing, views) = equations.size, _programs(equations)
        matrices = self._table(process, now)
        if len(matrices) == 1:
            lengths, which = np.unique(lengths, return_inverse=True)
        else:
            which = np.arange(len(lengths))
        matrix, rate = matrices.reshape(-1, 2, n, n).swapaxes(0, 1)
        flow, integral, noise = exact_step(matrix, rate, lengths)
        integral = integral if len(integral) == 1 else integral[which]
        pushed = (integral @ self._table(forcing, now)[..., None])[..., 0]
        seen = self._table(views, task.now).reshape(-1, len(equations.columns), n + 2)
        arrays = map(for_kernel, (flow, noise, pushed, seen, equations.carried))
        _kalman_kernel()(task, Linear(for_kernel(which, np.int64), *arrays))

    def _table(self, program: Program, now: Floats) -> Floats:
        """A program's outputs at each moment, or in one row if they do not change."""
        outputs = np.broadcast_arrays(*program(self.parameters, now.T), np.zeros(1))
        return np.array(outputs[:-1]).T


def exact_step(matrix: Floats, rate: Floats, lengths: Floats) -> tuple[Floats, Floats, Floats]:
    """For dx = (A x + b) dt + noise: exp(A t), its integral, and the noise's covariance at t.

    A series gives them for a short time, which is then doubled. Van Loan's matrix exponential
    would overflow over a long gap.
    """
    lengths = lengths[:, None, None]
    reach = np.nan_to_num(np.abs(matrix * lengths).sum(axis=-1)).max(initial=0) / _LONGEST
    doublings = math.ceil(math.log2(min(max(reach, 1), 1e30)))
    short = lengths / 2**doublings
    scaled, eye = matrix * short, np.eye(matrix.shape[-1])
    series, noise = eye, rate
    for order in range(_TERMS, 1, -1):
        series, spread = eye + scaled @ series / order, scaled @ noise / order
        noise = rate + spread + spread.mT
    flow, integral, noise = eye + scaled @ series, series * short, noise * short
    for _ in range(doublings):
        flow, integral, noise = (
            flow @ flow,
            integral + flow @ integral,
            noise + flow @ noise @ flow.mT,
        )
    return flow, integral, noise


@cache
def _programs(equations: Equations) -> list[Program]:
    """From (p, now): the drift's matrix and the noise's rate; the forcing; and the views."""
    nothing, zero = symbols([]), np.zeros(equations.size)

    def process(p: Symbols, now: Symbols) -> Symbols:
        noise = equations.noise_matrix(zero, p, now)
        return np.append(coefficients(equations.drift, nothing, p, now)[:, 1:], noise @ noise.T)

    def forcing(p: Symbols, now: Symbols) -> Symbols:
        return coefficients(equations.drift, nothing, p, now)[:, 0]

    def views(p: Symbols, now: Symbols) -> Symbols:
        rows = [*np.eye(len(equations.observed), equations.size + 2, 1)]
        for each in equations.measured:
            mean, deviation = coefficients(each.arguments, nothing, p, now)
            rows.append(symbols([*mean, deviation[0] * deviation[0]]))
        return np.concatenate(rows)

    sizes = len(equations.parameters), equations.now_size
    return [Program.trace(each, *sizes) for each in (process, forcing, views)]


@compiled
def _kalman_kernel() -> Kernel:
    def kernel(task: Pass, model: Linear) -> None:
        (mean, covariance), size, n = moments_of(task), task.size, len(model.carried)
        # The true covariance is the finite one plus infinity times `diffuse`.
        diffuse, unknowns, largest = np.zeros((size, size)), 0, 1.0
        cross, boundless, spare = np.empty(size), np.empty(size), np.zeros(size)
        for i in range(n):
            diffuse[i, i], unknowns = task.unknown[i], unknowns + task.unknown[i]
        for row in range(*task.rows):
            if row:
                begin_step(mean, covariance, model.carried)
                if unknowns:
                    begin_step(spare, diffuse, model.carried)
                for substep in range(task.schedule.ends[row - 1], task.schedule.ends[row]):
                    flow, noise = (
                        model.flow[model.which[substep]],
                        model.noise[model.which[substep]],
                    )
                    _transform(flow, mean, covariance, cross)
                    for i in range(n):
                        mean[i] += model.forcing[min(substep, len(model.forcing) - 1), i]
                        for j in range(n):
                            covariance[i, j] += noise[i, j]
                    if unknowns:
                        _transform(flow, spare, diffuse, cross)
            views = model.views[min(row, len(model.views) - 1)]
            for column in range(len(views) if len(task.predicted) else 0):
                expected, variance = _view(views[column], mean, covariance, cross)
                task.predicted[row, column, 0] = expected
                task.predicted[row, column, 1] = variance
            for column in range(len(views)):
                if not task.scored[row, column]:
                    continue
                view = views[column]
                expected, variance = _view(view, mean, covariance, cross)
                error = task.values[row, column] - expected
                if unknowns:
                    reach = 0.0
                    for i in range(n):
                        largest, reach = max(largest, diffuse[i, i]), reach + view[1 + i] ** 2
                    _view(view, spare, diffuse, boundless)
                    weight = 0.0
                    for i in range(n):
                        weight += view[1 + i] * boundless[i]
                    if weight > _UNSEEN * largest * reach:
                        for i in range(size):
                            gain = boundless[i] / weight
                            mean[i] += gain * error
                            for j in range(size):
                                other = boundless[j] / weight
                                covariance[i, j] += (
                                    gain * (other * variance - cross[j]) - cross[i] * other
                                )
                                diffuse[i, j] -= gain * boundless[j]
                        task.scored[row, column], unknowns = False, unknowns - 1
                        continue
                task.log_densities[row] += condition(mean, covariance, cross, variance, error)
            copy(task.state, task.states[row])
            if unknowns and task.states.size:
                widest = 1e-300
                for i in range(n):
                    widest = max(widest, covariance[i, i])
                for i, j in np.ndindex(size, size):
                    task.states[row, size * (1 + i) + j] += _BOUNDLESS * widest * diffuse[i, j]

    return kernel


@njit
def _transform(flow: Floats, mean: Floats, covariance: Floats, spare: Floats) -> None:
    """Multiply the first variables by a matrix."""
    _multiply(flow, mean, spare)
    for i in range(len(mean)):
        _multiply(flow, covariance[i], spare)
    for i in range(len(mean)):
        for j in range(i):
            covariance[i, j], covariance[j, i] = covariance[j, i], covariance[i, j]
    for i in range(len(mean)):
        _multiply(flow, covariance[i], spare)


@njit(forceinline=True)
def _multiply(matrix: Floats, vector: Floats, spare: Floats) -> None:
    for i in range(len(matrix)):
        spare[i] = 0.0
        for j in range(len(matrix)):
            spare[i] += matrix[i, j] * vector[j]
    for i in range(len(matrix)):
        vector[i] = spare[i]


@njit
def _view(view: Floats, mean: Floats, covariance: Floats, cross: Floats) -> tuple[float, float]:
    """A column's mean and variance. Its covariance with the state goes to `cross`."""
    expected, variance = view[0], view[-1]
    for i in range(len(mean)):
        cross[i] = 0.0
        for j in range(len(view) - 2):
            cross[i] += covariance[i, j] * view[1 + j]
    for j in range(len(view) - 2):
        expected += view[1 + j] * mean[j]
        variance += view[1 + j] * cross[j]
    return expected, variance
