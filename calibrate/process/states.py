"""What is known of a model's variables at some steps."""

from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.model import Equations


class States(NamedTuple):
    """The state's law at each of some steps.

    `mean` is (steps, variables). `covariance` may leave out the first variables, which are then
    known exactly. The law is Gaussian, unless `particles` (steps, variables, count) sample it.
    """

    steps: Integers
    mean: Floats
    covariance: Floats
    particles: Floats | None = None

    @classmethod
    def exactly(cls, equations: Equations, steps: Integers, values: Floats) -> Self:
        hidden = len(equations.hidden)
        return cls(steps, values, np.zeros((len(steps), hidden, hidden)))

    def part(self, rows: slice | Integers) -> Self:
        particles = None if self.particles is None else self.particles[rows]
        return type(self)(self.steps[rows], self.mean[rows], self.covariance[rows], particles)
