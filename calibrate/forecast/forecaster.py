"""A model set up on a series, ready to forecast with any parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.data import Clock, Record, Scaling
from calibrate.data.forecasts import Forecasts
from calibrate.ensemble import Dynamics, Resolution, States, integrate, is_exact
from calibrate.filters import FilterSettings, run_filter
from calibrate.model import Equations
from calibrate.score import Needs

# A chunk of starts stays small in memory, and short enough in time for a stop to be prompt.
_VALUES_AT_ONCE = 2_000_000
_MEMBER_STEPS_AT_ONCE = 200_000_000


def in_months(steps: Integers, clock: Clock, months: Sequence[int] | None) -> Integers:
    """The steps that lie in the given months of the year. None keeps them all."""
    return steps[np.isin(clock.year_month_day(steps)[1], months)] if months else steps


def startable(equations: Equations, values: Floats) -> Mask:
    """The rows that give every observed variable, and some value at least."""
    present = np.isfinite(values)
    return np.asarray(present[..., : len(equations.observed)].all(-1) & present.any(-1))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The `filter` finds each start's state from the `series`, which is in the model's units.

    `scaling` takes the units in which forecasts are wanted to those of the model. A value becomes
    known `delay` steps after its date, so a forecast runs from that far back. A filter that runs
    `in_one_pass` is quicker, but a forecast then depends a little on which others go with it.
    """

    dynamics: Dynamics
    series: Record
    filter: FilterSettings
    scaling: Scaling | None = None
    delay: int = 0
    in_one_pass: bool = False
    targets: tuple[int, ...] | None = None  # the places of the columns to give, by default all

    def can_start(self, steps: Integers) -> Mask:
        """Where the last known row can start a forecast and, with guidance, a run starts too."""
        series, known = self.series, steps - self.delay
        usable = startable(self.dynamics.equations, series.at(known))
        if (diffuse := len(self.filter.diffuse)) > 1:  # each of which takes a value to pin down
            seen = np.isfinite(series.values).sum(axis=1).cumsum()
            usable &= known >= series.first + np.searchsorted(seen, diffuse)
        if guidance := self.dynamics.guidance:
            usable &= np.isin(steps, guidance.starts)
        return usable

    def states(self, parameters: Floats, steps: Integers, seed: int) -> States:
        """The state at each step, given the series up to it."""
        return run_filter(self.dynamics, parameters, self.series, self.filter, seed).states(
            steps, self.in_one_pass
        )

    def run(
        self,
        parameters: Floats,
        steps: Integers,
        leads: Integers,
        *,
        resolution: Resolution,
        seed: int,
        needs: Needs = "covariance",
        hidden: bool = False,
    ) -> Iterator[Forecasts]:
        """Forecasts from the steps, a chunk of them at a time.

        With `hidden`, the hidden variables follow the data's columns, in the model's units.
        """
        starts, ahead = self.states(parameters, steps - self.delay, seed), leads + self.delay
        measured = len(self.dynamics.equations.measured)
        size, exact = self.dynamics.equations.size + measured, is_exact(self.dynamics, resolution)
        kept = needs == "members" or (measured and not exact)
        values, substeps = (
            len(leads) * size * (resolution.members if kept else size),
            max(int(ahead[-1]), 1) * resolution.substeps,
        )
        values = max(values, substeps * self.dynamics.equations.layout.guided)
        if exact and not kept:  # with inputs or guidance, each start may have matrices of its own
            own = self.dynamics.inputs or self.dynamics.guidance
            chunk = _VALUES_AT_ONCE // max(values, substeps * (size**2 if own else 1))
        else:
            chunk = min(
                _VALUES_AT_ONCE // values, _MEMBER_STEPS_AT_ONCE // (substeps * resolution.members)
            )
        chunk = max(chunk, 1)
        for first in range(0, len(steps), chunk):
            rows = slice(first, first + chunk)
            found = integrate(
                replace(self.dynamics, delay=self.delay),
                parameters,
                starts.part(rows),
                ahead,
                resolution=resolution,
                seed=seed,
                needs=needs,
                hidden=hidden,
            )
            found = replace(
                _unscaled(found, self.scaling) if self.scaling else found,
                columns=self.series.columns + found.columns[len(self.series.columns) :],
                starts=steps[rows],
                leads=leads,
                synthetic=self.series.synthetic,
            )
            if self.targets and len(self.targets) < (d := len(self.series.columns)):
                found = found.take(column=[*self.targets, *range(d, len(found.columns))])
            yield found


@np.errstate(over="ignore", invalid="ignore")
def _unscaled(forecasts: Forecasts, scaling: Scaling) -> Forecasts:
    """Forecasts with a scaling undone in their leading columns."""
    if scaling == Scaling.identity(d := len(scaling.mean)):
        return forecasts
    shift, factor = np.zeros(len(forecasts.columns)), np.ones(len(forecasts.columns))
    shift[:d], factor[:d] = scaling.mean, scaling.deviation
    covariance, members = forecasts.covariance, forecasts.members
    if covariance is not None:
        covariance = covariance * np.outer(factor, factor)
    if members is not None:
        # In place, unless float32 is too coarse or too narrow for those units.
        if (np.abs(shift) > 100 * factor).any() or (np.abs(np.log10(factor)) > 9).any():
            members = members.astype(float)
        members *= factor.astype(members.dtype)
        members += shift.astype(members.dtype)
    mean = forecasts.mean * factor + shift
    return replace(forecasts, mean=mean, covariance=covariance, members=members)
