"""How a model's time is laid over a record's steps, and how finely it is integrated."""

import math
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.data import Clock
from calibrate.ensemble.magnitudes import ORIGIN, Magnitudes
from calibrate.errors import InputError
from calibrate.model import Equations

Scheme: TypeAlias = Literal["heun", "euler", "moments"]

_DAYS = {"day": 1, "month": 30, "year": 360}
_LONGEST_SUBSTEP = {"euler": 0.2, "heun": 0.2, "moments": 0.6}  # times the fastest rate
_MOST_DEFAULT_SUBSTEPS = 64
_ROUNDING = 0.01  # so that a round rate gets the same substeps in any units


@dataclass(frozen=True)
class Tempo:
    """A record's clock, and the length `dt` of its step in the model's unit of time.

    The `magnitudes` of the variables tell where the model's rates are to be measured.
    """

    clock: Clock
    dt: float
    magnitudes: Magnitudes = Magnitudes()  # noqa: RUF009

    def __post_init__(self) -> None:
        vars(self).update(dt=float(self.dt))  # kernels take no whole numbers for it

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

    def substeps(self, equations: Equations, parameters: Floats, scheme: Scheme = "heun") -> int:
        """Enough to follow the model's fastest rate, at its usual states, within about 1%."""
        pace = _fastest_rate(equations, parameters, self.magnitudes) * self.dt
        needed = min(pace / _LONGEST_SUBSTEP[scheme], _MOST_DEFAULT_SUBSTEPS)
        return max(math.ceil(needed - _ROUNDING), 1) * (40 if scheme == "euler" else 1)


def _fastest_rate(equations: Equations, parameters: Floats, magnitudes: Magnitudes) -> float:
    """The largest eigenvalue of the drift's Jacobian, at a few usual states."""
    size, nudge = equations.size, 1e-3
    standard = np.array([ORIGIN, 1, -1])[:, None, None] + nudge * np.eye(size + 1, size)
    states = np.moveaxis(magnitudes.states(standard), -1, 0)
    drift = np.array(
        np.broadcast_arrays(*equations.drift(states, parameters, (0.6, 0.8)), states[0])[:-1]
    )
    with np.errstate(all="ignore"):
        nudges = (states[:, 0, :-1] - states[:, 0, -1:]).diagonal()
        jacobians = (drift[..., :-1] - drift[..., -1:]).swapaxes(0, 1) / nudges
    return float(np.abs(np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0))).max())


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

    @property
    def sample_size(self) -> int:
        """The members behind a forecast's mean and covariance, or 0 if those are computed."""
        return 0 if self.scheme == "moments" else self.members
