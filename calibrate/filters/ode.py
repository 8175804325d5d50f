"""A model with no noise and an exact `initial` has one path, which Runge-Kutta steps follow."""

from functools import partial

from calibrate.arrays import Floats
from calibrate.compiler import Symbols
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble import Dynamics
from calibrate.ensemble.schemes.moments import runge_kutta
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.gaussian import copy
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


def flow_program(equations: Equations) -> int:
    """One substep without noise, from (x, p, now, dt)."""

    def flow(x: Symbols, p: Symbols, now: Symbols, dt: Symbols) -> Symbols:
        return equations.clipped(runge_kutta(partial(equations.rates, p=p, now=now), x, dt[0]))

    return traced(flow, *equations.drift.inputs, 1)


@compiled
def _ode_kernel(equations: Equations) -> Kernel:
    (size, count, width), columns = equations.drift.inputs, len(equations.measured)
    flow = flow_program(equations)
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
