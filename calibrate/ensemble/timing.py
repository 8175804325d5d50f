"""Time as a kernel sees it."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import njit

from calibrate.arrays import Floats, Integers

UnitVector: TypeAlias = tuple[float, float]


class Schedule(NamedTuple):
    """The substeps of consecutive steps. Those of step k are from `ends[k]` up to `ends[k + 1]`.

    Each substep has one of the `lengths`, in the model's unit, and a row of `now`.
    """

    ends: Integers
    lengths: Floats
    now: Floats


class TimeGrid(NamedTuple):
    """Time for forecasts from some starts, which `angles` place in the annual cycle.

    If the dynamics are steady, each step has `substeps`, and one of those lasts `dt` and turns the
    cycle by `turn`. Otherwise each start follows the `schedule` from its entry in `rows`, but for
    what it has `held`, and for the last entries of `now`, which `guided` gives for its substeps.
    """

    angles: Floats
    substeps: int
    dt: float
    turn: float
    schedule: Schedule
    rows: Integers
    held: Floats
    guided: Floats


@njit
def ahead_of(grid: TimeGrid, start: int, last_lead: int) -> Schedule:
    """The schedule of one forecast, in which the inputs that it cannot know are held."""
    ends = grid.schedule.ends[grid.rows[start] : grid.rows[start] + last_lead + 1]
    now = grid.schedule.now[ends[0] : ends[-1]].copy()
    for column, value in enumerate(grid.held[start]):
        if not math.isnan(value):
            now[:, column] = value
    guided = grid.guided[start]
    for substep, entry in np.ndindex(guided.shape):
        now[substep, entry - guided.shape[1]] = guided[substep, entry]
    return Schedule(ends - ends[0], grid.schedule.lengths[ends[0] : ends[-1]], now)


@njit
def steadily_ahead_of(grid: TimeGrid, start: int, last_lead: int) -> Schedule:
    """The same for steady dynamics."""
    ends = np.arange(0, last_lead * grid.substeps + 1, grid.substeps)
    lengths, now = np.empty(ends[-1]), np.empty((ends[-1], 2))
    season, rotation = unit_vector(grid.angles[start] + grid.turn / 2), unit_vector(grid.turn)
    for k in range(ends[-1]):
        lengths[k], (now[k, 0], now[k, 1]) = grid.dt, season
        season = turned(season, rotation)
    return Schedule(ends, lengths, now)


@njit(forceinline=True)
def unit_vector(angle: float) -> UnitVector:
    return math.cos(angle), math.sin(angle)


@njit(forceinline=True)
def turned(season: UnitVector, turn: UnitVector) -> UnitVector:
    """The annual cycle a substep later. A sine would cost more than the substep itself."""
    return season[0] * turn[0] - season[1] * turn[1], season[0] * turn[1] + season[1] * turn[0]
