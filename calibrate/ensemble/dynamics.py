"""A model laid over the steps of a record, and its state at some of them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numba import njit

from calibrate.arrays import Floats, Integers
from calibrate.data import Clock
from calibrate.ensemble.magnitudes import ORIGIN, Magnitudes
from calibrate.errors import InputError
from calibrate.model import Equations

UnitVector: TypeAlias = tuple[float, float]


class States(NamedTuple):
    """A Gaussian state at each of some steps.

    `mean` is (steps, variables). `covariance` is that of the hidden variables, since the others
    are known exactly.
    """

    steps: Integers
    mean: Floats
    covariance: Floats

    @classmethod
    def exactly(cls, equations: Equations, steps: Integers, values: Floats) -> Self:
        hidden = len(equations.hidden)
        return cls(steps, values, np.zeros((len(steps), hidden, hidden)))

    def part(self, rows: slice) -> Self:
        return type(self)(self.steps[rows], self.mean[rows], self.covariance[rows])


class TimeGrid(NamedTuple):
    """Time as a kernel sees it. `angles` place some steps in the annual cycle.

    Each step has `substeps`, and one of those lasts `dt` and turns the cycle by `turn`.
    """

    angles: Floats
    substeps: int
    dt: float
    turn: float


@dataclass(frozen=True)
class Dynamics:
    """Equations, a record's clock, and the length `dt` of its step in the model's unit of time."""

    equations: Equations
    clock: Clock
    dt: float
    magnitudes: Magnitudes = field(default_factory=Magnitudes)

    @classmethod
    def of(cls, equations: Equations, clock: Clock, dt: float | None = None) -> Self:
        """By default a month is 30 days, and numbered time counts in the model's unit."""
        if equations.seasonal and not clock.dated:
            raise InputError(
                "The model uses `season`, so the record needs dates, not step numbers."
            )
        if dt is None and equations.time_unit != "step":
            dated = {"day": clock.days, "month": clock.days / 30, "year": clock.years}
            dt = dated[equations.time_unit] if clock.dated else clock.length
        return cls(equations, clock, float(dt or 1))

    def grid(self, steps: Integers, substeps: int = 1) -> TimeGrid:
        season = self.clock.season(steps) if self.equations.seasonal else np.zeros(len(steps))
        turn = 2 * math.pi * self.clock.years
        return TimeGrid(2 * np.pi * season, substeps, self.dt / substeps, turn / substeps)

    def pace(self, parameters: Floats) -> float:
        """The drift's fastest rate at a few usual states, for each step of the record."""
        size, nudge = self.equations.size, 1e-3
        standard = np.array([ORIGIN, 1, -1])[:, None, None] + nudge * np.eye(size + 1, size)
        states = np.moveaxis(self.magnitudes.states(standard), -1, 0)
        rates = self.equations.drift(states, parameters, (0.6, 0.8))
        drift = np.array(np.broadcast_arrays(*rates, states[0])[:-1])
        with np.errstate(all="ignore"):
            nudges = (states[:, 0, :-1] - states[:, 0, -1:]).diagonal()
            jacobians = (drift[..., :-1] - drift[..., -1:]).swapaxes(0, 1) / nudges
        eigenvalues = np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0))
        return float(np.abs(eigenvalues).max()) * self.dt


@njit(forceinline=True)
def unit_vector(angle: float) -> UnitVector:
    return math.cos(angle), math.sin(angle)


@njit(forceinline=True)
def turned(season: UnitVector, turn: UnitVector) -> UnitVector:
    """The annual cycle a substep later. A sine would cost more than the substep itself."""
    return season[0] * turn[0] - season[1] * turn[1], season[0] * turn[1] + season[1] * turn[0]
