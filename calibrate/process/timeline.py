"""What a model reads as `now` along a record: the season, the time, its inputs and its guidance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.model import CALENDAR, Equations
from calibrate.record import Clock, Guidance, Input
from calibrate.record.guidance import Reading


@dataclass(frozen=True)
class Timeline:
    """A record's clock, whose usual step lasts `dt` in the model's unit.

    The model's time counts from the step `origin`, and `inputs` are in the model's order.
    A forecast is issued `delay` steps after the state that it starts from, and reads the
    `guidance` that was issued by then. With no such delay, it follows each new run.
    """

    equations: Equations
    clock: Clock
    dt: float
    origin: int = 0
    inputs: tuple[Input, ...] = ()
    guidance: Guidance | None = None
    delay: int | None = 0

    def with_hindsight(self) -> Self:
        """For a path that is no forecast, and so follows its inputs and each new run."""
        inputs = tuple(replace(each, ahead="known") for each in self.inputs)
        return replace(self, inputs=inputs, delay=None)

    @property
    def steady(self) -> bool:
        """Whether each step is like the last, but for the season."""
        equations = self.equations
        shifting = equations.seasonal and self.clock.listed
        return not (self.clock.uneven or shifting or equations.accumulated or equations.driven)

    def now(self, steps: Floats | Integers, starts: Integers | None = None) -> Floats:
        """What the model reads at whole or fractional steps, along a last axis.

        Given the `starts` of forecasts, it is what those know of these steps. Before the origin,
        time and inputs stand still. An input that has ended keeps its value.
        """
        equations, clock = self.equations, self.clock
        table = np.zeros((*np.shape(steps), equations.now_size))
        if equations.seasonal:
            angles = 2 * np.pi * clock.season(steps)
            table[..., 0], table[..., 1] = np.cos(angles), np.sin(angles)
        if equations.now_size == 2:
            return table
        since = np.maximum(steps, self.origin)
        table[..., 2] = self._elapsed(since) - self._elapsed(np.array(self.origin))
        for column, each in enumerate(self.inputs, start=len(CALENDAR)):
            known = since
            if starts is not None and each.ahead == "held":
                known = np.maximum(starts, self.origin)
            table[..., column] = each.at(np.minimum(clock.time(known), each.times[-1]))
        if equations.transition:
            lengths = self.lengths(np.floor(steps).astype(int))
            table[..., equations.layout.names.index("dt")] = lengths / equations.transition.substeps
        if guided := equations.layout.guided:
            if starts is None or self.delay is None:
                issued = np.floor(steps).astype(int)
            else:
                issued = starts + self.delay
            table[..., -guided:] = self._runs(steps, issued)
        return table

    def ahead(self, starts: Integers, leads: Floats | Integers) -> Floats:
        """`now` as forecasts see it, over (starts, leads)."""
        return self.now(starts[:, None] + leads, starts[:, None])

    @property
    def usual_now(self) -> Floats:
        """A moment at which to try the model: the origin, in a season at which nothing vanishes."""
        now = np.nan_to_num(self.now(np.array(self.origin)))
        now[:2] = 0.6, 0.8
        return now

    def lengths(self, steps: Integers) -> Floats:
        """The time from each step to the next, in the model's unit."""
        if self.clock.uneven:
            return self._elapsed(steps + 1) - self._elapsed(steps)
        return np.full(steps.shape, self.dt)

    def require_inputs(self, period: range) -> None:
        """Refuse a period in which an input has no value."""
        for each in self.inputs:
            lacking = np.flatnonzero(np.isnan(each.at(self.clock.time(np.array(period)))))
            if len(lacking):
                step = period[lacking[0]]
                cure = "give its later values, or fewer leads"
                if self.clock.time(step) < each.times[0]:
                    cure = "give its earlier values, or begin later"
                raise InputError(
                    f"The input {each.name} has no value at {self.clock.label(step)}, where the "
                    f"model needs one: {cure}."
                )

    def _runs(self, times: Floats | Integers, issued: Integers) -> Floats:
        """The entries of `now` that the runs issued by some steps give for some times."""
        shape, layout, entries = np.shape(times), self.equations.layout, []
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
