"""A model with no noise and an exact `initial` has one path, which Runge-Kutta steps follow."""

from collections.abc import Callable
from functools import partial

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, backwards
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import Dynamics
from calibrate.ensemble.schemes.moments import runge_kutta
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.gaussian import add_weights, copy
from calibrate.model import Equations


class Ode(Filter):
    title = "ODE solve"
    requires = "a model with no diffusion, no observed variable, and an initial without Normal"

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        equations, initial = dynamics.equations, dynamics.equations.initial
        exact = initial is not None and all(map(initial.is_zero, initial.outputs[1::2]))
        return exact and equations.deterministic and not equations.observed

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        return True

    @property
    def substeps(self) -> int:
        """Twice the usual, since nothing draws a path back from its errors."""
        return self.settings.substeps or 2 * super().substeps

    def run(self, task: Pass, keep: Keep) -> None:
        _ode_kernel(self.dynamics.equations)(task, self.dynamics.equations.carried)

    def pull(self, task: Pass, slopes: Pass, keep: Keep) -> None:
        _slopes_kernel(self.dynamics.equations)(task, slopes, self.dynamics.equations.carried)


def flow_of(equations: Equations) -> Callable[..., Symbols]:
    """One substep without noise, from (x, p, now, dt)."""

    def flow(x: Symbols, p: Symbols, now: Symbols, dt: Symbols) -> Symbols:
        return equations.clipped(runge_kutta(partial(equations.rates, p=p, now=now), x, dt[0]))

    return flow


@compiled
def _ode_kernel(equations: Equations) -> Kernel:
    (size, count, width), columns = equations.drift.inputs, len(equations.measured)
    flow = traced(flow_of(equations), size, count, width, 1)
    density = traced(lambda *groups: [equations.log_density(*groups)], size, count, width, columns)

    def kernel(task: Pass, carried: Floats) -> None:
        (ends, lengths, moments), p, state = task.schedule, load(task.parameters, count), task.state
        for row in range(*task.rows):
            if row:
                copy(state, state[size : task.size])
                for i in range(size):
                    state[i] *= carried[i]
                for substep in range(ends[row - 1], ends[row]):
                    now = load(moments[substep], width)
                    store(state, evaluate(flow, (load(state, size), p, now, (lengths[substep],))))
            now, values = load(task.now[row], width), load(task.values[row], columns)
            (task.log_densities[row],) = evaluate(density, (load(state, size), p, now, values))
            copy(state, task.states[row])

    return kernel


@compiled
def _slopes_kernel(equations: Equations) -> Kernel:
    (size, count, width), columns = equations.drift.inputs, len(equations.measured)

    def flow_back(weights: Symbols, so_far: Symbols, *groups: Symbols) -> Symbols:
        by_state, by_parameters, *_ = backwards(flow_of(equations), weights, *groups)
        return np.append(by_state, so_far + by_parameters)

    def density_back(
        weights: Symbols, so_far: Symbols, weight: Symbols, *groups: Symbols
    ) -> Symbols:
        by_state, by_parameters, *_ = backwards(
            lambda *e: [equations.log_density(*e)], weight, *groups
        )
        return np.append(weights + by_state, so_far + by_parameters)

    flow = traced(flow_of(equations), size, count, width, 1)
    retreat = traced(flow_back, size, count, size, count, width, 1)
    weigh = traced(density_back, size, count, 1, size, count, width, columns)

    def kernel(task: Pass, slopes: Pass, carried: Floats) -> None:
        (ends, lengths, moments), p = task.schedule, load(task.parameters, count)
        for row in range(len(task.values) - 1, -1, -1):
            add_weights(slopes.state, slopes.states[row], slopes.size)
            so_far = load(slopes.state, size), load(slopes.parameters, count)
            state, values = load(task.states[row], size), load(task.values[row], columns)
            groups = (slopes.log_densities[row],), state, p, load(task.now[row], width), values
            found, first = evaluate(weigh, so_far + groups), ends[max(row - 1, 0)]
            path = np.empty((ends[row] - first + 1, size))
            for i in range(size):
                path[0, i] = task.states[row - 1, i] * carried[i]
            for k in range(len(path) - 1):
                at = load(path[k], size), p, load(moments[first + k], width), (lengths[first + k],)
                store(path[k + 1], evaluate(flow, at))
            for k in range(len(path) - 2, -1, -1):
                at = load(path[k], size), p, load(moments[first + k], width), (lengths[first + k],)
                found = evaluate(retreat, (found[:size], found[size:], *at))
            store(slopes.state, found[:size])
            store(slopes.parameters, found[size:])
            for i in range(size if row else 0):
                slopes.state[i] *= carried[i]

    return kernel
