"""A model laid over the steps of a record, and its state at some of them."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.compiler.tape import plain
from calibrate.data import Clock, Guidance, Input, Record
from calibrate.data.guidance import Reading
from calibrate.ensemble.magnitudes import ORIGIN, Magnitudes
from calibrate.ensemble.timing import Schedule, TimeGrid
from calibrate.errors import InputError
from calibrate.model import CALENDAR, Equations

_ROUNDING = 1e-6  # of a substep, so that times written with few digits gain none


class States(NamedTuple):
    """A Gaussian state at each of some steps.

    `mean` is (steps, variables). `covariance` may leave out the first variables, which are then
    known exactly.
    """

    steps: Integers
    mean: Floats
    covariance: Floats

    @classmethod
    def exactly(cls, equations: Equations, steps: Integers, values: Floats) -> Self:
        hidden = len(equations.hidden)
        return cls(steps, values, np.zeros((len(steps), hidden, hidden)))

    def part(self, rows: slice | Integers) -> Self:
        return type(self)(self.steps[rows], self.mean[rows], self.covariance[rows])


@dataclass(frozen=True)
class Dynamics:
    """Equations, a record's clock, and the length `dt` of its usual step in the model's unit.

    The model's time counts from the step `origin`, and `inputs` are in the model's order.
    A forecast is issued `delay` steps after the state that it starts from, and reads the
    `guidance` that was issued by then. With no such delay, it follows each new run.
    """

    equations: Equations
    clock: Clock
    dt: float
    magnitudes: Magnitudes = field(default_factory=Magnitudes)
    origin: int = 0
    inputs: tuple[Input, ...] = ()
    guidance: Guidance | None = None
    delay: int | None = 0

    @classmethod
    def of(cls, equations: Equations, clock: Clock, dt: float | None = None) -> Self:
        """By default a month is 30 days, and numbered time counts in the model's unit."""
        if equations.seasonal and not clock.dated:
            raise InputError(
                "The model uses the season, so the record needs dates, not step numbers."
            )
        if dt is None and equations.time_unit != "step":
            days = clock.days
            dated = {"hour": days * 24, "day": days, "month": days / 30, "year": clock.years}
            numbered = 1 if clock.listed and not clock.uneven else clock.length
            dt = dated[equations.time_unit] if clock.dated else numbered
        return cls(equations, clock, float(dt or 1))

    def along(self, record: Record) -> Self:
        """With the clock, origin, inputs and guidance of one series in the model's units.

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
        return replace(
            self, clock=record.clock, origin=record.first, inputs=inputs, guidance=guidance
        )

    def with_hindsight(self) -> Self:
        """For a path that is no forecast, and so follows its inputs and each new run."""
        inputs = tuple(replace(each, ahead="known") for each in self.inputs)
        return replace(self, inputs=inputs, delay=None)

    @property
    def steady(self) -> bool:
        """Whether each substep is like the last but for the season, which needs no `Schedule`."""
        equations = self.equations
        shifting = equations.seasonal and self.clock.listed
        return not (
            self.clock.uneven or shifting or equations.accumulated or equations.now_size > 2
        )

    @property
    def solvable(self) -> bool:
        """Whether forecasts have a closed form. Uneven steps may be too long to hold time still."""
        equations = self.equations
        drifting = self.clock.uneven and (equations.seasonal or equations.reads_time)
        return equations.linear_gaussian and not drifting

    def now(self, steps: Floats | Integers) -> Floats:
        """What the model reads as `now` at whole or fractional steps, along a last axis.

        Before the origin, time and inputs stand still. An input that has ended keeps its value.
        """
        table, clock = np.zeros((*np.shape(steps), self.equations.now_size)), self.clock
        if guided := self.equations.layout.guided:
            table[..., -guided:] = self._runs(steps, np.floor(steps).astype(int))
        if self.equations.seasonal:
            angles = 2 * np.pi * clock.season(steps)
            table[..., 0], table[..., 1] = np.cos(angles), np.sin(angles)
        if self.equations.now_size > 2:
            steps = np.maximum(steps, self.origin)
            table[..., 2] = self._elapsed(steps) - self._elapsed(np.array(self.origin))
            for column, each in enumerate(self.inputs, start=len(CALENDAR)):
                table[..., column] = each.at(np.minimum(clock.time(steps), each.times[-1]))
        return table

    def held(self, starts: Integers) -> Floats:
        """The entries of `now` that forecasts from these steps keep. The others are NaN."""
        kept = [False] * len(CALENDAR) + [each.ahead == "held" for each in self.inputs]
        kept += [False] * self.equations.layout.guided
        return np.where(kept[: self.equations.now_size], self.now(starts), np.nan)

    def now_ahead(self, starts: Integers, leads: Floats | Integers) -> Floats:
        """`now` as forecasts see it, over (starts, leads)."""
        held = self.held(starts)[:, None]
        table = replace(self, guidance=None).now(starts[:, None] + leads)
        if guided := self.equations.layout.guided:
            table[..., -guided:] = self._runs_ahead(starts, leads)
        return np.where(np.isnan(held), table, held)

    def lengths(self, steps: Integers) -> Floats:
        """The time from each step to the next, in the model's unit."""
        if self.clock.uneven:
            return self._elapsed(steps + 1) - self._elapsed(steps)
        return np.full(steps.shape, self.dt)

    def require_inputs(self, period: range) -> None:
        """Refuse a period in which an input has no value."""
        steps = np.array(period)
        for each in self.inputs:
            for step in steps[np.isnan(each.at(self.clock.time(steps)))][:1]:
                cure = "give its later values, or fewer leads"
                if self.clock.time(step) < each.times[0]:
                    cure = "give its earlier values, or begin later"
                raise InputError(
                    f"The input {each.name} has no value at {self.clock.label(step)}, where the "
                    f"model needs one: {cure}."
                )

    def schedule(self, period: range, substeps: int, reads_at: float = 0.5) -> Schedule:
        """The substeps that follow each step of a period. A usual step has `substeps` of them.

        A substep reads `now` after the share `reads_at` of its length.
        """
        steps = np.arange(period.start, period.stop)
        lengths, counts = self.lengths(steps), np.full(len(period), substeps)
        if self.clock.uneven:
            counts = np.ceil(lengths * (substeps / self.dt) - _ROUNDING).clip(1).astype(int)
        ends = np.concatenate([[0], counts.cumsum()])
        if ends[-1] * (self.equations.now_size + 1) > limits.SCHEDULE:
            raise InputError(
                f"{len(period):,} steps of about {substeps:,} substeps each are too many. Use a "
                "shorter record, or narrow the ranges of the model's fastest rates."
            )
        step = np.repeat(np.arange(len(period)), counts)
        shares = (np.arange(ends[-1]) - ends[step] + reads_at) / counts[step]
        return Schedule(ends, (lengths / counts)[step], self.now(steps[step] + shares))

    def grid(self, starts: Integers, last_lead: int, substeps: int, reads_at: float) -> TimeGrid:
        """Time as the kernels of forecasts see it."""
        seasonal, turn = self.equations.seasonal, 2 * math.pi * self.clock.years
        period = range(0) if self.steady else range(starts.min(), starts.max() + last_lead)
        guided = last_lead * substeps * bool(self.equations.runs)
        return TimeGrid(
            angles=2 * np.pi * (self.clock.season(starts) if seasonal else np.zeros(len(starts))),
            substeps=substeps,
            dt=self.dt / substeps,
            turn=turn / substeps,
            schedule=self.schedule(period, substeps, reads_at),
            rows=(starts - period.start).astype(np.int64),
            held=np.empty((0, 0)) if self.steady else self.held(starts),
            guided=self._runs_ahead(starts, (np.arange(guided) + reads_at) / substeps),
        )

    @property
    def usual_state(self) -> Floats:
        """The centre of each variable whose size is known, and a value near zero for the others."""
        centre = self.magnitudes.centre
        return np.append(centre, np.full(self.equations.size - len(centre), ORIGIN))

    @property
    def usual_now(self) -> Floats:
        """A moment at which to try the model: the origin, in a season at which nothing vanishes."""
        now = np.nan_to_num(self.now(np.array(self.origin)))
        now[:2] = 0.6, 0.8
        return now

    def pace(self, parameters: Floats) -> float:
        """The drift's fastest rate at a few usual states, for each step of the record."""
        size, nudge = self.equations.size, 1e-3
        standard = np.array([ORIGIN, 1, -1])[:, None, None] + nudge * np.eye(size + 1, size)
        states = np.moveaxis(self.magnitudes.states(standard), -1, 0)
        rates = self.equations.drift(states, plain(parameters), self.usual_now)
        drift = np.array(np.broadcast_arrays(*rates, states[0])[:-1])
        with np.errstate(all="ignore"):
            nudges = (states[:, 0, :-1] - states[:, 0, -1:]).diagonal()
            jacobians = (drift[..., :-1] - drift[..., -1:]).swapaxes(0, 1) / nudges
        eigenvalues = np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0))
        return float(np.abs(eigenvalues).max()) * self.dt

    def _runs_ahead(self, starts: Integers, leads: Floats | Integers) -> Floats:
        times = starts[:, None] + leads
        if self.delay is None:
            return self._runs(times, np.floor(times).astype(int))
        return self._runs(times, starts[:, None] + self.delay)

    def _runs(self, times: Floats | Integers, issued: Integers) -> Floats:
        """The entries of `now` that the runs issued by some steps give for some times."""
        shape, layout = np.shape(times), self.equations.layout
        entries = [np.empty((*shape, 0))]
        for back in range(layout.runs):
            run = Reading.of_no_run(shape, layout.columns)
            if self.guidance:
                run = self.guidance.read(times, issued, back)
            entries += [run.lead[..., None] * self.dt, run.covers[..., None]]
            entries += [run.mean, run.rate / self.dt, run.spread]
        return np.concatenate(entries, axis=-1)

    def _elapsed(self, steps: Floats | Integers) -> Floats:
        """In the model's unit, since some fixed time."""
        clock = self.clock
        return (clock.time(steps) / clock.length if clock.uneven else steps) * self.dt
