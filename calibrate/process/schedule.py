"""The substeps of a process along a timeline, as tables that a loop reads."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.compiler.tape import Taped
from calibrate.errors import InputError
from calibrate.process.process import Process
from calibrate.process.schemes import SCHEMES
from calibrate.process.switches import can_switch, find_switches, switches_move
from calibrate.process.timeline import Timeline

_ROUNDING = 1e-6  # of a substep, so that times written with few digits gain none
_SAME_TIME = 1e-9  # of a step
_SMALL = 4_000_000  # numbers in a schedule that is kept for the next trial


class Schedule(NamedTuple):
    """The substeps of some steps, end to end. `counts` says how many each step has.

    A substep has one of the `lengths`, in the model's unit, and a row of `now`. For the solver it
    also has the `trends` of that row: the rate of each entry, with the season's as an angle in the
    first. The lengths and `now` are taped if a switch moves with the parameters.
    """

    counts: Integers
    lengths: Floats
    now: Floats
    trends: Floats

    @classmethod
    def joined(cls, parts: Sequence["Schedule"]) -> "Schedule":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def rows(self) -> Floats:
        """For each substep, `now` and then its length."""
        return np.concatenate([self.now, self.lengths[:, None]], axis=1)


def is_regular(process: Process, timeline: Timeline) -> bool:
    """Whether all substeps of forecasts have one length."""
    switching = not process.discrete and can_switch(timeline, forecasting=True)
    return not (timeline.clock.uneven or switching)


def schedule(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    steps: Integers,
    starts: Integers | None = None,
) -> Schedule:
    """The substeps that follow each of some steps, as any forecasts from `starts` see them.

    Unless the process is discrete, a substep also ends wherever the model switches.
    """
    equations, lengths = process.equations, timeline.lengths(steps)
    counts = np.full(len(steps), process.substeps)
    if process.scheme == "rosenbrock":
        counts[:] = 1
    elif timeline.clock.uneven and not (equations.transition or _spans_any_time(process)):
        counts = np.ceil(lengths * (process.substeps / process.dt) - _ROUNDING).clip(1).astype(int)
    if counts.sum() * (equations.now_size + 1) > limits.SCHEDULE:
        raise InputError(
            f"{len(steps):,} steps of about {process.substeps:,} substeps each are too many. Use "
            "a shorter record, or narrow the ranges of the model's fastest rates."
        )
    # Each substep has its `owner` among the steps, and begins after a share of that one.
    owner: Integers = np.repeat(np.arange(len(steps)), counts)
    begins, widths, shifts = _places(counts) / counts[owner], 1 / counts[owner], None
    forecasting = starts is not None
    if len(steps) and not process.discrete and can_switch(timeline, forecasting=forecasting):
        period = range(steps.min(), steps.max() + 1)
        found = find_switches(timeline, period, parameters, forecasting=forecasting)
        if len(found.steps):
            owner, begins, widths, shifts = _cut(owner, begins, steps, *found)
            counts = np.bincount(owner, minlength=len(steps))

    def read(share: float) -> Floats:
        known = None if starts is None else starts[owner]
        return timeline.now(steps[owner] + (begins + share * widths), known)

    lengths, now = lengths[owner] * widths, read(SCHEMES[process.scheme].reads_at)
    if equations.transition:
        lengths = np.full(len(now), process.substep)
    trends = np.empty((len(now), 0))
    if process.scheme == "rosenbrock" or isinstance(shifts, Taped):
        trends = (read(0.75) - read(0.25)) / (lengths[:, None] / 2)
        trends[:, 0] = 2 * np.pi * timeline.clock.years / process.dt
    if isinstance(shifts, Taped):
        later = np.concatenate([shifts[1:], np.zeros(1)])
        rates = np.column_stack(
            [-now[:, 1] * trends[:, 0], now[:, 0] * trends[:, 0], trends[:, 2:]]
        )
        lengths, now = lengths + later - shifts, now + rates * ((shifts + later) / 2)[:, None]
    return Schedule(counts, lengths, now, trends)


def schedule_ahead(
    process: Process, timeline: Timeline, parameters: Floats, starts: Integers, last: int
) -> Schedule:
    """The substeps of one forecast after another, each up to a `last` lead. Do not write to it."""
    numbers = len(starts) * last * process.substeps * (process.equations.now_size + 1)
    if numbers > _SMALL or switches_move(process.equations):
        return _ahead(process, timeline, parameters, starts, last)
    return _recent_ahead(process, timeline, starts.astype(np.int64).tobytes(), last)


@lru_cache(maxsize=8)
def _recent_ahead(process: Process, timeline: Timeline, starts: bytes, last: int) -> Schedule:
    unread = np.zeros(len(process.equations.parameters))
    return _ahead(process, timeline, unread, np.frombuffer(starts, np.int64), last)


def _ahead(
    process: Process, timeline: Timeline, parameters: Floats, starts: Integers, last: int
) -> Schedule:
    steps = (starts[:, None] + np.arange(last)).ravel()
    return schedule(process, timeline, parameters, steps, starts.repeat(last))


def _spans_any_time(process: Process) -> bool:
    """Whether a long step needs no more substeps than a usual one."""
    equations = process.equations
    drifting = equations.seasonal or equations.reads_time
    return process.exact and not (process.discrete or drifting)


def _places(counts: Integers) -> Integers:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _cut(
    owner: Integers, begins: Floats, steps: Integers, switches: Floats, shifts: Floats
) -> tuple[Integers, Floats, Floats, Floats]:
    """Each substep's owner, beginning, width and shift, once the switches have cut them."""
    firsts = np.searchsorted(switches, steps)
    counts = np.searchsorted(switches, steps + (1 - _SAME_TIME)) - firsts
    cut = np.repeat(np.arange(len(steps)), counts)
    which = firsts[cut] + _places(counts)
    shifts = np.concatenate([np.zeros(len(owner)), shifts[which]])
    owner, begins = np.append(owner, cut), np.append(begins, switches[which] - steps[cut])
    order = np.lexsort((begins, owner))
    apart = (np.diff(owner[order], prepend=-1) > 0) | (
        np.diff(begins[order], prepend=0) > _SAME_TIME
    )
    owner, begins = owner[kept := order[apart]], begins[kept]
    ends = np.where(np.diff(owner, append=-1) == 0, np.roll(begins, -1), 1)
    return owner, begins, ends - begins, shifts[kept]
