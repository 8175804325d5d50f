"""A model with no noise and an exact `initial` has one path, which the solver follows."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.compiler.tape import Taped, differenced, plain
from calibrate.filters.base import Estimates, Filter, Request, Use
from calibrate.model import Equations
from calibrate.process import Process, Timeline
from calibrate.process.solver import solve
from calibrate.process.switches import jumps_with_state

_FOR_DIFFERENCES = 10  # substeps, which make the solver's error a thousand times smaller


class Ode(Filter):
    title = "ODE solve"
    requires = "a model with no diffusion, no observed variable, and an initial without Normal"
    exact = True

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        return process.equations.has_one_path

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        return True

    @property
    def _stepped(self) -> Process:
        return self.process.by("rosenbrock")

    def _operations_in_substep(self, lines: int) -> float:
        return 80 * lines

    def run(self, parameters: Floats, request: Request) -> Estimates:
        """The time of a jump with the state is not on the tape, so differences are taken there."""
        taped = isinstance(parameters, Taped) and request.keep == "likelihood"
        if not (self._jumps and taped and parameters.ndim == 2):
            return super().run(parameters, request)
        fine = replace(self, process=self.process.with_substeps(_FOR_DIFFERENCES))

        def densities(vector: Floats) -> list[Floats]:
            return [fine.run(vector[None], request).log_densities[0]]

        found = super().run(plain(parameters), request)
        finer = np.stack([differenced(densities, each)[0] for each in parameters])
        return found._replace(log_densities=found.log_densities + (finer - plain(finer)))

    @property
    def _jumps(self) -> bool:
        return jumps_with_state(self.process.equations) and not self.process.discrete

    @property
    def _runs_series_at_once(self) -> bool:
        return super()._runs_series_at_once and not self._jumps

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        rows, (initial, _) = self.rows, self.initial_state(parameters)
        path = solve(self.process, parameters, initial, rows.firsts, self.schedule(parameters))
        loop, order = _densities(self.process.equations), Order.of(1, np.diff(rows.bounds))
        _, densities = scan(loop, order, parameters, [[], [path, rows.now, rows.values]])
        predicted = None
        if request.keep == "pairs":
            given = path.T, parameters.T[:, None], rows.now.T[..., None]
            laws = (each.given(*given) for each in self.process.equations.measured)
            moments = [
                [np.broadcast_to(e, path.T.shape[1:]) for e in law.moments()] for law in laws
            ]
            predicted = np.transpose(moments, (3, 2, 0, 1))
            path = np.concatenate([path, np.roll(path, 1, axis=1)], axis=2)
        size = 0 if request.keep == "likelihood" else path.shape[2]
        scored = np.broadcast_to(self._present, (len(path), *rows.values.shape))
        covariance = np.zeros((*path.shape[:2], size, size))
        return Estimates(densities[..., 0], scored, path[..., :size], covariance, predicted)


@built_once
def _densities(equations: Equations) -> Loop:
    """Stages that begin a series, and give a row's log density."""
    size, count, width = equations.drift.inputs

    def density(_: Symbols, p: Symbols, __: Symbols, x: Symbols, *row: Symbols) -> list[Value]:
        return [equations.log_density(x, p, *row)]

    sizes = Sizes(0, count)
    return Loop(
        sizes.stage(lambda *_: []), sizes.stage(density, size, width, len(equations.columns))
    )
