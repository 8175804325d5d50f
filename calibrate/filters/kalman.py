"""The Kalman filter, which is exact for a linear model with Gaussian noise.

Each substep is the equation's exact solution, or the step of a discrete process. So only a model
that changes within a step needs more than one.
"""

from functools import cached_property

import numpy as np

from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.compiler.loop import tabulate
from calibrate.filters.base import Estimates, Filter, Request, Use
from calibrate.filters.kalman_unrolled import Unrolled
from calibrate.process import Process, Timeline
from calibrate.process.doubling import SMALL
from calibrate.process.linear import Substeps, coefficients_of, linear_steps, times
from calibrate.process.schedule import Schedule
from calibrate.process.switches import switches_move, varies_smoothly

_FEW_SUBSTEPS = 2_000


class Kalman(Filter):
    title = "Kalman filter"
    requires = "a linear drift, noise that is free of the state, and Normal, linear measurements"
    exact = takes_diffuse = True

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        return process.equations.linear_gaussian

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        """Its steps hold the time still, so the solver follows a smooth change better."""
        linear = any(each.between == "linear" for each in timeline.inputs)
        smooth = (linear or varies_smoothly(process.equations)) and not process.discrete
        return not (smooth and process.equations.has_one_path)

    @property
    def _stepped(self) -> Process:
        return self.process.by("moments")

    def _operations_in_substep(self, lines: int) -> float:
        equations = self.process.equations
        return 20 + 4 * equations.size ** (3 if equations.changes_with_time else 2)

    @np.errstate(all="ignore")
    def _run(self, parameters: Floats, request: Request) -> Estimates:
        if unrolled := self._unrolled:
            return unrolled.run(parameters, self.initial_state(parameters), request.keep)

        from calibrate.filters import kalman_kernel  # numba is slow to import

        equations, rows, found = self.process.equations, self.rows, self.schedule(parameters)
        model, n, copies = coefficients_of(equations), equations.size, request.copies
        counts = None
        if parameters.ndim == 3:
            substeps, counts = self._substeps_by_series, self._substep_counts
        else:
            substeps = self._distinct(found) if switches_move(equations) else self._fixed_substeps
        flow, integral, noise = linear_steps(self.process, parameters, substeps)
        forcing: Floats = np.zeros((1, 1, n))
        if model.forced and len(substeps.which):
            integral = integral[:, substeps.which] if len(substeps.lengths) > 1 else integral
            pushes = tabulate(model.forcing, parameters, found.now, counts)
            forcing = times(integral, pushes)
        views = tabulate(model.views, parameters, rows.now, self._row_counts)
        views = views.reshape(*views.shape[:2], -1, n + 2)
        mean, covariance = self.initial_state(parameters)
        if copies > 1:
            mean, covariance = np.tile(mean, copies), np.tile(covariance, (copies, copies))
        matrices = kalman_kernel.Linear(flow, noise, forcing, views, mean, covariance)

        layout = self._series_begun, found.counts, substeps.which
        begun, lengths, which = (for_kernel(each, np.int64) for each in layout)
        data = kalman_kernel.Data(
            rows.values, begun, lengths, which, self._unknown, equations.carried
        )
        results, scored, predicted = kalman_kernel.run(
            data, matrices, len(parameters), request.keep
        )
        densities, mean, covariance = results
        return Estimates(densities, scored, mean, covariance, predicted if copies > 1 else None)

    @cached_property
    def _unrolled(self) -> Unrolled | None:
        """Unless the model is large, or returns to many substeps, which the kernel reuses."""
        equations = self.process.equations
        if equations.size > SMALL or switches_move(equations):
            return None
        found, which = self._fixed_schedule, self._fixed_substeps.which
        new = np.diff(which, prepend=-1) != 0
        if not self.process.discrete and new.sum() > _FEW_SUBSTEPS + 2 * len(
            self._fixed_substeps.lengths
        ):
            return None
        firsts = self._substep_counts.cumsum() - self._substep_counts
        new[firsts[self._substep_counts > 0]] = True  # A series may have parameters of its own.
        return Unrolled(equations, self.process.discrete, self.rows, found, new, self._unknown)

    def _distinct(self, found: Schedule) -> Substeps:
        reads = coefficients_of(self.process.equations).flow_reads
        if not len(found.lengths):
            return Substeps(np.zeros(0, int), np.zeros(1), self.rows.now[:1])
        return Substeps.of(found.lengths, found.now, reads)

    @cached_property
    def _fixed_substeps(self) -> Substeps:
        return self._distinct(self._fixed_schedule)

    @cached_property
    def _substeps_by_series(self) -> Substeps:
        found, reads = self._fixed_schedule, coefficients_of(self.process.equations).flow_reads
        return Substeps.within_series(found.lengths, found.now, reads, self._substep_counts)

    @cached_property
    def _substep_counts(self) -> Integers:
        return np.add.reduceat(self._fixed_schedule.counts, self.rows.bounds[:-1])

    @cached_property
    def _row_counts(self) -> Integers:
        return np.diff(self.rows.bounds)

    @cached_property
    def _series_begun(self) -> Integers:
        return np.where(self.rows.firsts, self.rows.firsts.cumsum() - 1, -1)

    @cached_property
    def _unknown(self) -> Floats:
        return self.first_rows.unknown.astype(float)
