"""The Kalman filter, which is exact for a linear model with Gaussian noise.

Each substep is the equation's exact solution, so only a model that changes within a step needs
more than one. Columns are taken in one at a time, and diffuse variables exactly (Koopman and
Durbin 2000).
"""

import numpy as np

from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.compiler.tape import pullback
from calibrate.ensemble import Dynamics
from calibrate.ensemble.linear import Substeps, coefficients_of, times
from calibrate.filters.base import Filter, Keep, Pass
from calibrate.filters.beginning import Beginning, beginning
from calibrate.filters.kalman_kernel import kalman_kernel
from calibrate.filters.kalman_parts import Linear, Trail
from calibrate.filters.kalman_slopes import kalman_slopes_kernel


class Kalman(Filter):
    title = "Kalman filter"
    requires = "a linear drift, noise that is free of the state, and Normal, linear measurements"
    pulls_from_states = False

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        return dynamics.equations.linear_gaussian

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        return True

    @property
    def substeps(self) -> int:
        return self.settings.substeps or (2 if self.dynamics.equations.changes_with_time else 1)

    def beginning(self) -> Beginning:
        diffuse = self.settings.diffuse
        return beginning(self.dynamics, self.parameters, self.record, diffuse, leave_unknown=True)

    def run(self, task: Pass, keep: Keep) -> None:
        which, *arrays = self._tables(task, task.parameters)
        kalman_kernel()(task, self._linear(which, arrays), Trail.of(task, rows=0))

    def pull(self, task: Pass, slopes: Pass, keep: Keep) -> None:
        (which, *arrays), pull = pullback(lambda p: self._tables(task, p), task.parameters)
        model, trail = self._linear(which, arrays), Trail.of(task, rows=len(task.values))
        kalman_kernel()(task._replace(states=task.states[:, :0].copy()), model, trail)
        by_model = self._linear(which, list(map(np.zeros_like, arrays)))
        kalman_slopes_kernel()(task, model, trail, slopes, by_model)
        slopes.parameters[:] = pull(None, *by_model[1:-1])[0]

    @np.errstate(all="ignore")
    def _tables(self, task: Pass, parameters: Floats) -> list[Floats]:
        equations, (_, lengths, now) = self.dynamics.equations, task.schedule
        model, n = coefficients_of(equations), equations.size
        substeps = Substeps.of(lengths, now, model.flow_reads)
        flow, integral, noise = model.steps(parameters, substeps)
        integral = integral if len(integral) == 1 else integral[substeps.which]
        forcing = times(integral, model.forcing.table(parameters, now.T))
        views = model.views.table(parameters, task.now.T).reshape(-1, len(equations.columns), n + 2)
        return [substeps.which, flow, noise, forcing, views]  # type: ignore[list-item]

    def _linear(self, which: Floats | Integers, arrays: list[Floats]) -> Linear:
        carried = self.dynamics.equations.carried
        return Linear(for_kernel(which, np.int64), *map(for_kernel, (*arrays, carried)))
