"""A forecast score's starts, in blocks of time that are nearly independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrate.arrays import Integers, Mask
from calibrate.fitting.objective import subsets
from calibrate.record import Clock

_LEADS_IN_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS = 2, 4, 24


@dataclass(frozen=True, eq=False)
class TimeBlocks:
    """Series may be correlated, so a block holds the `steps` of all that start at its times.

    If parameters differ `per_series`, the blocks divide the shortest series and then come round
    again, so that each series has a share in every block.
    """

    steps: Integers
    clock: Clock
    per_series: bool

    @cached_property
    def times(self) -> Integers:
        """The steps at which any series starts."""
        return np.unique(self.clock.in_first_lap(self.steps))

    def count(self, last_lead: int) -> int:
        fitting = int(np.ptp(self._divided)) // (_LEADS_IN_BLOCK * last_lead)
        return min(max(fitting, _FEWEST_BLOCKS), _MOST_BLOCKS)

    def subsets(self, count: int) -> list[Mask]:
        """All starts, and then all but each of so many blocks in turn."""
        return [each[self._places] for each in subsets(len(self._divided), count)]

    @cached_property
    def _divided(self) -> Integers:
        if not self.per_series:
            return self.times
        return min((self.steps[rows] for _, rows, _ in self.clock.by_series(self.steps)), key=len)

    @cached_property
    def _places(self) -> Integers:
        ranks = np.searchsorted(self.times, self.clock.in_first_lap(self.steps))
        return np.asarray(ranks % len(self._divided))
