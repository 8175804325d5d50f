"""A model set up on a series, ready to forecast with any parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

from calibrate.arrays import Floats, Integers
from calibrate.ensemble import Outcome, Resolution, Starts, Tempo, integrate
from calibrate.model import Equations
from calibrate.record import Record
from calibrate.score import Needs
from calibrate.starts import filtered_starts

# A chunk of starts stays small in memory, and short enough in time for a stop to be prompt.
_VALUES_AT_ONCE = 2_000_000
_MEMBER_STEPS_AT_ONCE = 200_000_000


@dataclass(frozen=True, eq=False)
class Forecaster:
    """`series` supplies the observed variables' start values, in the model's units."""

    equations: Equations
    tempo: Tempo
    series: Record

    def starts(self, parameters: Floats, steps: Integers, seed: int) -> Starts:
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
        starts, size = self.starts(parameters, steps, seed), self.equations.size
        values = len(leads) * size * (resolution.members if needs == "members" else size)
        member_steps = max(int(leads[-1]), 1) * resolution.substeps * resolution.members
        chunk = max(min(_VALUES_AT_ONCE // values, _MEMBER_STEPS_AT_ONCE // member_steps), 1)
        for first in range(0, len(steps), chunk):
            some = starts.part(slice(first, first + chunk))
            yield (
                some.steps,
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
