"""The model as it is stepped, which a fit and every later use of it share."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value
from calibrate.compiler.tape import plain
from calibrate.errors import InputError
from calibrate.model import Equations
from calibrate.process.magnitudes import ORIGIN, Magnitudes
from calibrate.process.schemes import SCHEMES, SchemeName
from calibrate.process.timeline import Timeline
from calibrate.record import Clock, Record
from calibrate.record.calendars import DAYS_IN_YEAR

_MOST_AT_FIRST = 64  # substeps
_ROUNDING = 0.01  # so that a round rate gets the same substeps in any units


@dataclass(frozen=True)
class Resolution:
    """How finely forecasts are computed. All but the even number of `members` is a `Process`'s."""

    scheme: SchemeName = "heun"
    substeps: int = 1
    members: int = 128
    discrete: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.substeps <= limits.SUBSTEPS:
            raise InputError(f"substeps must be from 1 to {limits.SUBSTEPS}, not {self.substeps}.")
        if self.members % 2 or not 2 <= self.members <= limits.MEMBERS:
            raise InputError(
                f"Members come in antithetic pairs: give an even number from 2 to "
                f"{limits.MEMBERS}, not {self.members}."
            )
        if self.discrete and self.scheme != "euler":
            raise InputError("Discrete steps are those of the scheme euler.")


@dataclass(frozen=True)
class Process:
    """Equations, and the `scheme` that takes `substeps` in each usual step of a record.

    That step lasts `dt` in the model's unit. The substeps of a `discrete` process are the model
    itself, so every filter takes them and nothing refines them. Otherwise they approximate the
    equations, which a filter may solve more exactly. A transition is always discrete.
    """

    equations: Equations
    dt: float
    scheme: SchemeName = "heun"
    substeps: int = 1
    discrete: bool = False
    magnitudes: Magnitudes = field(default_factory=Magnitudes)

    def __post_init__(self) -> None:
        if transition := self.equations.transition:
            vars(self).update(scheme="euler", substeps=transition.substeps, discrete=True)
            vars(self).update(magnitudes=replace(self.magnitudes, precision="float64"))

    @classmethod
    def on(cls, equations: Equations, clock: Clock, dt: float | None = None) -> Self:
        """By default twelve months make a year, and numbered time counts in the model's unit."""
        if equations.seasonal and not clock.dated:
            raise InputError(
                "The model uses the season, so the record needs dates, not step numbers."
            )
        if dt is not None or equations.time_unit == "step":
            return cls(equations, float(dt or 1))
        if not clock.dated:
            return cls(equations, float(1 if clock.listed and not clock.uneven else clock.length))
        days = clock.years * DAYS_IN_YEAR[clock.calendar] if clock.unit == "month" else clock.days
        months = clock.length if clock.unit == "month" else clock.years * 12
        lengths = {"hour": days * 24, "day": days, "month": months, "year": clock.years}
        return cls(equations, float(lengths[equations.time_unit]))

    @property
    def substep(self) -> float:
        """The time for which the drift acts in a usual substep."""
        return 1.0 if self.equations.transition else self.dt / self.substeps

    def step(
        self, x: Symbols, p: Symbols, now: Symbols, dt: Value, noise: Symbols, key: Value = 0.0
    ) -> Symbols:
        """The state after one substep with this standard normal noise, and other draws by a key."""
        if transition := self.equations.transition:
            after = transition(x, p, now, key, transition.with_normals(noise))
        else:
            after = self.kicked(x, p, now, dt, self.equations.kick(x, p, now, dt, noise))
        return self.equations.clipped(after)

    def kicked(self, x: Symbols, p: Symbols, now: Symbols, dt: Value, kick: Symbols) -> Symbols:
        """The same for a given diffusion times dW, before any variable is kept from below zero."""
        step = SCHEMES[self.scheme].step
        assert step
        return step(lambda state: self.equations.rates(state, p, now), x, dt, kick)

    @property
    def exact(self) -> bool:
        """Whether the mean and covariance of its forecasts have a closed form."""
        return self.equations.linear_gaussian and (self.discrete or self.scheme == "moments")

    @property
    def moves_members(self) -> bool:
        return SCHEMES[self.scheme].step is not None

    def sample_size(self, members: int) -> int:
        """The members behind the mean and covariance of forecasts, or 0 if those are computed.

        Measurements of a state that is not Gaussian need more than its two moments.
        """
        if self.exact or self.scheme == "rosenbrock":
            return 0
        return members if self.moves_members or self.equations.measured else 0

    def resolution(self, members: int) -> Resolution:
        return Resolution(self.scheme, self.substeps, members, self.discrete)

    def at(self, resolution: Resolution) -> Self:
        """The same equations, stepped as a resolution says."""
        return replace(
            self,
            scheme=resolution.scheme,
            substeps=resolution.substeps,
            discrete=resolution.discrete,
        )

    def by(self, scheme: SchemeName) -> Self:
        """With another scheme, unless its own steps are the model."""
        return self if self.discrete else replace(self, scheme=scheme)

    def following(self, timeline: Timeline, parameters: Floats) -> Self:
        """With the substeps that these parameters need, up to what a first search can afford."""
        most = _MOST_AT_FIRST * SCHEMES[self.scheme].divisions
        return self.with_substeps(min(self.needed(timeline, parameters), most))

    @property
    def arithmetic(self) -> Self:
        """With only what a compiled step depends on, so that it is compiled once."""
        magnitudes = Magnitudes(precision=self.magnitudes.precision)
        return replace(self, dt=1, substeps=1, magnitudes=magnitudes)

    def with_substeps(self, substeps: int) -> Self:
        """With so many substeps, up to the limit, unless they are the model."""
        return self if self.discrete else replace(self, substeps=min(substeps, limits.SUBSTEPS))

    def for_members(self, timeline: Timeline, parameters: Floats) -> Self:
        """Itself if its scheme moves members, and otherwise with Heun's steps, and short ones."""
        if self.moves_members:
            return self
        heun = self.by("heun")
        return heun.with_substeps(2 * max(self.substeps, heun.needed(timeline, parameters)))

    def needed(self, timeline: Timeline, parameters: Floats) -> int:
        """The substeps with which its scheme follows the model's fastest rate within about 1%."""
        if self.discrete:
            return self.substeps
        if self.exact:
            return 1
        scheme = SCHEMES[self.scheme]
        count = math.ceil(self.pace(timeline, parameters) / scheme.longest_substep - _ROUNDING)
        return min(max(count, 1) * scheme.divisions, limits.SUBSTEPS)

    def pace(self, timeline: Timeline, parameters: Floats) -> float:
        """The drift's fastest rate at a few usual states, for each step of the record."""
        size, nudge = self.equations.size, 1e-3
        standard = np.array([ORIGIN, 1, -1])[:, None, None] + nudge * np.eye(size + 1, size)
        states = np.moveaxis(self.magnitudes.states(standard), -1, 0)
        rates = self.equations.drift(states, plain(parameters), timeline.usual_now)
        drift = np.array(np.broadcast_arrays(*rates, states[0])[:-1])
        with np.errstate(all="ignore"):
            nudges = (states[:, 0, :-1] - states[:, 0, -1:]).diagonal()
            jacobians = (drift[..., :-1] - drift[..., -1:]).swapaxes(0, 1) / nudges
        eigenvalues = np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0))
        return min(float(np.abs(eigenvalues).max()) * self.dt, 1e30)

    @property
    def usual_state(self) -> Floats:
        """The centre of each variable whose size is known, and a value near zero for the others."""
        centre = self.magnitudes.centre
        return np.append(centre, np.full(self.equations.size - len(centre), ORIGIN))

    def timeline(self, clock: Clock) -> Timeline:
        """Its time on a clock, with no inputs and no guidance."""
        return Timeline(self.equations, clock, self.dt)

    def along(self, record: Record) -> Timeline:
        """Its time along one series in the model's units, with that one's inputs and guidance.

        Inputs go by name if the record has each of the model's, and otherwise in order.
        """
        wanted, given = self.equations.inputs, {each.name: each for each in record.inputs}
        if set(wanted) <= set(given):
            inputs = tuple(given[name] for name in wanted)
        elif len(inputs := record.inputs) != len(wanted):
            raise InputError(
                f"The model reads the inputs {', '.join(wanted)}, and {record.source} gives "
                f"{', '.join(given) or 'none'}. List one column for each in data.inputs."
            )
        guidance = record.guidance if self.equations.runs else None
        return Timeline(self.equations, record.clock, self.dt, record.first, inputs, guidance)
