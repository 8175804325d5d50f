"""The two components of the RMM index, and the eight phases that are defined on them."""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.measures.pathwise import ratio
from calibrate.record import Clock

PHASES = (*"12345678", "weak")
BY_WEEK = {
    f"phase_by_week_{each}": f"phase: {each}, on a day of the week that ends at this lead"
    for each in PHASES
}


def components(columns: Sequence[str]) -> list[int] | None:
    """Where RMM1 and RMM2 stand among the columns, in any letter case, if both are there."""
    names = [column.upper() for column in columns]
    return [names.index("RMM1"), names.index("RMM2")] if {"RMM1", "RMM2"} <= set(names) else None


def weeks(clock: Clock, starts: Integers, leads: Integers) -> Integers:
    """The week after its start in which each forecast falls, counted from 1, (starts, leads)."""
    ticks = clock.time(starts[:, None] + leads) - clock.time(starts[:, None])
    return np.ceil(np.round(ticks / clock.length * clock.days / 7, 9)).astype(int)


def by_week(daily: Floats, clock: Clock, starts: Integers, leads: Integers) -> Floats:
    """The mean of probabilities (phases, starts, leads) over each week, at its last lead."""
    found, known = np.full(daily.shape, np.nan), np.isfinite(daily[0])
    for row, week in enumerate(weeks(clock, starts, leads)):
        firsts = np.flatnonzero(np.diff(week, prepend=-1))
        sums = np.add.reduceat(np.nan_to_num(daily[:, row]), firsts, axis=1)
        days = np.add.reduceat(known[row], firsts, dtype=float)
        found[:, row, np.append(firsts[1:], len(leads)) - 1] = ratio(sums, days)
    return found
