"""How a model's time is laid over a record's steps, and how finely it is integrated."""

import math
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.model import Equations
from calibrate.record import Clock

Scheme: TypeAlias = Literal["heun", "euler", "moments"]

_DAYS = {"day": 1, "month": 30, "year": 360}


@dataclass(frozen=True)
class Tempo:
    """A record's clock, and the length `dt` of its step in the model's unit of time."""

    clock: Clock
    dt: float

    @classmethod
    def of(cls, equations: Equations, clock: Clock, dt: float | None = None) -> Self:
        if equations.seasonal and not clock.dated:
            raise InputError(
                "The model uses `season`, so the record needs dates, not step numbers."
            )
        if dt is not None:
            return cls(clock, dt)
        if equations.time_unit == "step":
            return cls(clock, 1.0)
        return cls(clock, clock.days / _DAYS[equations.time_unit] if clock.dated else clock.length)

    def angles(self, steps: Integers) -> Floats:
        """The annual cycle's angle at each step."""
        return 2 * np.pi * self.clock.season(steps)

    @property
    def turn(self) -> float:
        """The angle through which the annual cycle turns in one step."""
        return 2 * math.pi * self.clock.years

    def substeps(self, scheme: Scheme) -> int:
        """Substeps that keep an oscillation of a few radians per unit of time within about 1%."""
        second_order = min(math.ceil(30 * self.dt - 1e-9), 8) or 1
        return 40 * second_order if scheme == "euler" else second_order


@dataclass(frozen=True)
class Resolution:
    """A scheme, its substeps in each step of the record, and an even number of members."""

    scheme: Scheme = "heun"
    substeps: int = 1
    members: int = 128

    def __post_init__(self) -> None:
        if not 1 <= self.substeps <= limits.SUBSTEPS:
            raise InputError(f"substeps must be from 1 to {limits.SUBSTEPS}, not {self.substeps}.")
        if self.members % 2 or not 2 <= self.members <= limits.MEMBERS:
            raise InputError(
                f"Members come in antithetic pairs: give an even number from 2 to "
                f"{limits.MEMBERS}, not {self.members}."
            )
