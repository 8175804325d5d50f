"""What every filter does: it gives the state at each step from the record up to that step."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers, complete, for_kernel
from calibrate.data import Record
from calibrate.ensemble import Dynamics, Resolution, States, default_substeps, integrate
from calibrate.model import Equations

_SPIN_UP = 365  # steps, so at least a year
_SHARED = 3 * _SPIN_UP


class Pass(NamedTuple):
    """One pass through `values`, as a kernel sees it.

    For each of `rows` it fills a row of `moments` with the hidden variables' mean and covariance,
    having begun at the row in `beginnings`.
    """

    parameters: Floats
    values: Floats
    rows: Integers
    beginnings: Integers
    moments: Floats


class Innovations(NamedTuple):
    """Each observation less what the filter expected, (steps, columns), and its covariance."""

    errors: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Filter:
    """A model with its parameters, run along a record in the model's units.

    This class itself serves a model whose whole state is observed. A filter for hidden variables
    gives its `name`, says when it `applies`, and fills a `Pass`.
    """

    name: ClassVar[str] = "none"

    dynamics: Dynamics
    parameters: Floats
    record: Record
    seed: int = 0

    @staticmethod
    def applies(equations: Equations) -> bool:
        return not equations.hidden

    def run(self, task: Pass) -> None:
        """With no hidden variable there is nothing to estimate."""

    def states(self, steps: Integers) -> States:
        """The state at increasing steps, at each of which the record has a value."""
        record, hidden = self.record, len(self.dynamics.equations.hidden)
        rows, moments = steps - record.first, np.empty((len(steps), hidden + hidden**2))
        arrays = for_kernel(self.parameters), for_kernel(record.values)
        self.run(Pass(*arrays, rows, self._beginnings(steps), moments))
        mean = np.hstack([record.values[rows], moments[:, :hidden]])
        return States(steps, mean, moments[:, hidden:].reshape(len(steps), hidden, hidden))

    def innovations(self, steps: Integers, members: int = 64) -> Innovations:
        """The errors at some steps of the forecasts from the step before."""
        resolution = Resolution("heun", default_substeps(self.dynamics, self.parameters), members)
        start, lead = self.states(steps - 1), np.array([1])
        expected = integrate(
            self.dynamics, self.parameters, start, lead, resolution=resolution, seed=self.seed
        )
        assert expected.covariance is not None
        return Innovations(self.record.at(steps) - expected.mean[:, 0], expected.covariance[:, 0])

    def _anchors(self, steps: Integers) -> Integers:
        """The earliest row that the filter reads for each step.

        It depends on the date alone, so a forecast is the same alone or in a range, and
        neighbouring dates share it, so one pass serves many.
        """
        return steps // _SHARED * _SHARED - _SPIN_UP - self.record.first

    def _beginnings(self, steps: Integers) -> Integers:
        """The row at which the filter is switched on for each step: by default, after any gap."""
        gaps = np.append(-1, np.flatnonzero(~complete(self.record.values)))
        last_gaps = gaps[np.searchsorted(gaps, steps - self.record.first) - 1]
        return np.maximum(self._anchors(steps), last_gaps + 1)
