"""A model set up on a series, ready to forecast with any parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.filters import FilterSettings, Series, Starts
from calibrate.model import Equations
from calibrate.process import Process, Resolution, States, Timeline, integrate
from calibrate.record import Clock, Record, Scaling
from calibrate.record.forecasts import Forecasts
from calibrate.score import Needs

# A chunk of starts stays small in memory, and short enough in time for a stop to be prompt.
_VALUES_AT_ONCE = 2_000_000
_MEMBER_STEPS_AT_ONCE = 200_000_000
_MOST_KEPT = 64  # sets of starts, each with its filter set up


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
    known `delay` steps after its date, so a forecast runs from that far back. For a search,
    `earliest` and `one_pass` shorten the filter's work, as `Starts` says.
    """

    process: Process
    timeline: Timeline
    series: Record
    filter: FilterSettings
    scaling: Scaling | None = None
    delay: int = 0
    earliest: int | None = None
    one_pass: bool = False
    targets: tuple[int, ...] | None = None  # the places of the columns to give, by default all
    _starts: dict[bytes, Starts] = field(default_factory=dict, init=False, repr=False)

    def can_start(self, steps: Integers) -> Mask:
        """Where the last known row can start a forecast and, with guidance, a run has begun."""
        series, known = self.series, steps - self.delay
        usable = startable(self.process.equations, series.at(known))
        if (diffuse := len(self.filter.diffuse)) > 1:  # each of which takes a value to pin down
            seen = np.isfinite(series.values).sum(axis=1).cumsum()
            usable &= known >= series.first + np.searchsorted(seen, diffuse)
        if guidance := self.timeline.guidance:
            usable &= steps >= guidance.starts[0]
        return usable

    def states(self, parameters: Floats, steps: Integers, seed: int, particles: int = 0) -> States:
        """The state at each step, given the series up to it."""
        if (starts := self._starts.get(key := steps.tobytes())) is None:
            series = Series(self.timeline, self.series)
            starts = Starts(self.process, self.filter, series, steps, self.earliest, self.one_pass)
            if len(self._starts) < _MOST_KEPT:
                self._starts[key] = starts
        return starts.states(parameters, seed, particles)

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
        process, timeline = self.process.at(resolution), replace(self.timeline, delay=self.delay)
        members, ahead = resolution.members, leads + self.delay
        starts = self.states(parameters, steps - self.delay, seed, members // 2)
        chunk = _starts_at_once(process, timeline, ahead, members, needs)
        for first in range(0, len(steps), chunk):
            rows = slice(first, first + chunk)
            found = integrate(
                process,
                timeline,
                parameters,
                starts.part(rows),
                ahead,
                members=members,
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


def can_start(forecasters: Mapping[str, Forecaster], steps: Integers, clock: Clock) -> Mask:
    """Where the forecaster of each step's series can start, if that series has one."""
    usable = np.zeros(len(steps), bool)
    for name, rows, shift in clock.by_series(steps):
        if name in forecasters:
            usable[rows] = forecasters[name].can_start(steps[rows] - shift)
    return usable


def _starts_at_once(
    process: Process, timeline: Timeline, leads: Integers, members: int, needs: Needs
) -> int:
    equations = process.equations
    size, substeps = equations.size + len(equations.measured), max(leads[-1], 1) * process.substeps
    kept = needs == "members" or bool(equations.measured and process.sample_size(members))
    values = len(leads) * size * (members if kept else size)
    if equations.changes_with_time:
        values = max(values, substeps * equations.now_size)
    if process.exact and not kept:  # With inputs or guidance, each start may have its own matrices.
        own = size**2 if timeline.inputs or timeline.guidance else 1
        return max(_VALUES_AT_ONCE // max(values, substeps * own), 1)
    return max(min(_VALUES_AT_ONCE // values, _MEMBER_STEPS_AT_ONCE // (substeps * members)), 1)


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
