"""What a scheme declares, and the work that it is given."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Symbols, Value
from calibrate.ensemble.dynamics import Dynamics, States
from calibrate.ensemble.timing import TimeGrid

Drift: TypeAlias = Callable[[Symbols], Symbols]
# One substep from (drift, state, dt, kick), written once for numbers, arrays and expressions.
Step: TypeAlias = Callable[[Drift, Symbols, Value, Symbols], Symbols]


class Task(NamedTuple):
    """Forecasts to make, and the arrays over (starts, leads, variables) that they are to fill.

    The last axis of `covariance`, or of `members`, is empty if those are not wanted.

    The *slopes* of a finished task are a second one. It holds a weight for each entry of the
    forecasts, and takes the slopes of their weighted sum along the parameters and the starts.
    """

    parameters: Floats
    starts: States
    grid: TimeGrid
    leads: Integers
    size: int  # of the ensemble
    seed: int
    mean: Floats
    covariance: Floats
    members: Floats


class Scheme(NamedTuple):
    """A way to carry states forward in time.

    `run` does a task or, given its slopes as well, fills those in.
    `order` is its weak order for additive noise. A substep may span `longest_substep` of the
    model's fastest time scale, and is then cut into `divisions`. The mean and covariance of a
    `sampled` scheme are estimated from its members, which each take its `step`. A substep reads the
    time and the inputs after the share `reads_at` of its length.
    """

    run: Callable[[Dynamics, Task, Task | None], None]
    order: int
    longest_substep: float
    divisions: int = 1
    step: Step | None = None
    reads_at: float = 0.5

    @property
    def sampled(self) -> bool:
        return self.step is not None
