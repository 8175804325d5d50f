"""A model set up on a series, ready to forecast with any parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.data import Clock, Record
from calibrate.ensemble import Outcome, Resolution, Starts, Tempo, integrate
from calibrate.filters import filtered_starts
from calibrate.model import Equations
from calibrate.score import Needs

# A chunk of starts stays small in memory, and short enough in time for a stop to be prompt.
_VALUES_AT_ONCE = 2_000_000
_MEMBER_STEPS_AT_ONCE = 200_000_000


def in_months(steps: Integers, clock: Clock, months: Sequence[int] | None) -> Integers:
    """The steps that lie in the given months of the year. None keeps them all."""
    return steps[np.isin(clock.year_month_day(steps)[1], months)] if months else steps


@dataclass(frozen=True, eq=False)
class Forecaster:
    """`series` supplies the observed variables' start values, in the model's units.

    A value becomes known `delay` steps after its date, so a forecast runs from that far back.
    """

    equations: Equations
    tempo: Tempo
    series: Record
    delay: int = 0

    def can_start(self, steps: Integers) -> Mask:
        """Where the last value that is known at each step is not missing."""
        return complete(self.series.at(steps - self.delay))

    def starts(self, parameters: Floats, steps: Integers, seed: int) -> Starts:
        """The state at each step, given the series up to it."""
        return filtered_starts(self.equations, parameters, self.series, steps, self.tempo, seed)

    def run(
        self,
        parameters: Floats,
        steps: Integers,
        leads: Integers,
        resolution: Resolution,
        seed: int,
        needs: Needs,
        *,
        hidden: bool = False,
    ) -> Iterator[tuple[Integers, Outcome]]:
        """Forecasts from the steps, a chunk of them at a time."""
        starts, size = self.starts(parameters, steps - self.delay, seed), self.equations.size
        leads = leads + self.delay
        values = len(leads) * size * (resolution.members if needs == "members" else size)
        member_steps = max(int(leads[-1]), 1) * resolution.substeps * resolution.members
        chunk = max(min(_VALUES_AT_ONCE // values, _MEMBER_STEPS_AT_ONCE // member_steps), 1)
        for first in range(0, len(steps), chunk):
            some = starts.part(slice(first, first + chunk))
            yield (
                some.steps + self.delay,
                integrate(
                    self.equations,
                    parameters,
                    some,
                    leads,
                    tempo=self.tempo,
                    resolution=resolution,
                    seed=seed,
                    needs=needs,
                    hidden=hidden,
                ),
            )
