"""The states that forecasts start from, each given the series up to its own step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.filters.base import Filter, FilterSettings, Request, Series
from calibrate.filters.choice import filter_along
from calibrate.process import Process, States

_SPIN_UP = 365  # steps, so at least a year
_SHARED = 3 * _SPIN_UP


@dataclass(frozen=True, eq=False)
class Starts:
    """Increasing `steps` of a series, at each of which the observed variables have values.

    Finding their states is quicker, and nearly the same, if the filter is told the `earliest` step
    that will ever be wanted, and more so in `one_pass` from there.
    """

    process: Process
    settings: FilterSettings
    series: Series
    steps: Integers
    earliest: int | None = None
    one_pass: bool = False

    def states(self, parameters: Floats, seed: int, particles: int = 0) -> States:
        """A particle filter also gives so many `particles` at each step."""
        equations, d = self.process.equations, len(self.process.equations.observed)
        if not equations.hidden:
            return States.exactly(equations, self.steps, self._observed)
        rows, begun = self._rows
        request = Request("states", np.array([seed]), rows, particles)
        found = self._filter.run(parameters[None], request)
        mean = np.concatenate([self._observed, found.mean[0, rows, d:]], axis=1)
        if not begun.all():
            mean = np.where(begun[:, None], mean, np.nan)
        sample = found.particles[0] if particles and found.particles is not None else None
        return States(self.steps, mean, found.covariance[0, rows, d:, d:], sample)

    @cached_property
    def _observed(self) -> Floats:
        return self.series.record.at(self.steps)[:, : len(self.process.equations.observed)]

    @cached_property
    def _filter(self) -> Filter:
        """Each stretch of the record that shares an anchor is a series of its own."""
        record, anchors = self.series.record, self._anchors
        spans = (range(each, self.steps[anchors == each][-1] + 1) for each in np.unique(anchors))
        stretches = (self.series._replace(record=record.within(span)) for span in spans)
        return filter_along(self.process, self.settings, stretches)

    @cached_property
    def _rows(self) -> tuple[Integers, Mask]:
        """Each step's row in the filter, and whether the filter has begun by then."""
        rows = self._filter.rows
        firsts = rows.bounds[np.unique(self._anchors, return_inverse=True)[1]]
        since = self.steps - rows.steps[firsts]
        return firsts + since.clip(0), since >= 0

    @cached_property
    def _anchors(self) -> Integers:
        """The earliest step that the filter reads for each step.

        Exact observations soon make it forget where it began, so it need not go far back. The
        anchor depends on the date alone, so a forecast is the same alone or in a range, and
        neighbouring dates share it, so one pass serves many. A guided model begins shortly before
        the first run.
        """
        (timeline, record, _), equations, steps = self.series, self.process.equations, self.steps
        if timeline.guidance and not equations.initial:
            anchor = timeline.guidance.starts[0] - _SPIN_UP
            return np.where(steps < anchor, record.first, max(anchor, record.first))
        if equations.measured or equations.initial or not timeline.steady:
            return np.full(len(steps), record.first)
        shared = steps // _SHARED * _SHARED
        if self.earliest is not None and self.one_pass:
            shared[:] = self.earliest
        elif self.earliest is not None:
            shared = shared.clip(self.earliest)
        return shared - _SPIN_UP
