"""Outside series that a model reads and does not forecast."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from calibrate.arrays import Floats

Ahead: TypeAlias = Literal["held", "known"]
Between: TypeAlias = Literal["held", "linear"]


@dataclass(frozen=True, eq=False)
class Input:
    """`values` that each hold from one of the `times`, in the ticks of the record's clock.

    For an input that is held `ahead`, those are the times at which the values become known.
    `end` is when the last value's own step ends; by default it lasts as long as the one before.
    For a source's input that is held, it is when the next value is due.
    `source` names the input's file, unless that is the record's own.
    """

    name: str
    times: Floats
    values: Floats
    ahead: Ahead = "held"
    between: Between = "held"
    lookahead: bool = False
    end: float | None = None
    source: str | None = None

    def at(self, times: ArrayLike) -> Floats:
        """The values at times of any shape.

        They are NaN before the first. An input that is known ahead is also NaN after its `end`,
        unless it is constant.
        """
        times = np.asarray(times, dtype=float)
        if not len(self.times):
            return np.full(times.shape, np.nan)
        rows = np.searchsorted(self.times, times + self._slack, side="right") - 1
        if self.between == "linear":
            values = np.interp(times, self.times, self.values)
        else:
            values = self.values[rows]
        return np.where((rows >= 0) & (times - self._slack <= self._expiry), values, np.nan)

    def reaching_back(self, time: float) -> "Input":
        """A column of the record that has one value throughout, such as a dose, had it then too."""
        if self.source or len(self.times) < 2 or self.times[0] <= time or np.ptp(self.values):
            return self
        times, values = np.append(time, self.times), np.append(self.values[0], self.values)
        return replace(self, times=times, values=values)

    def during(self, first: float, last: float) -> tuple[Floats, Floats]:
        """The times and values that decide the input from one time to another."""
        start, stop = np.searchsorted(self.times, np.add([first, last], self._slack), side="right")
        if self.between == "linear" and stop and self.times[stop - 1] < last - self._slack:
            stop += 1
        rows = slice(max(start - 1, 0), stop)
        return self.times[rows], self.values[rows]

    @cached_property
    def _slack(self) -> float:
        """How far rounding may put a time before the one that it means."""
        shortest = np.diff(self.times).min() if len(self.times) > 1 else 1e-3
        return float(1e-6 * shortest + 1e-14 * np.abs(self.times).max(initial=0))

    @cached_property
    def _expiry(self) -> float:
        if self.ahead == "held" or not np.ptp(self.values):
            return np.inf
        return float(2 * self.times[-1] - self.times[-2]) if self.end is None else self.end
