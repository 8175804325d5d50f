"""A record divided into a period to tune on and a period to report on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrate.arrays import Integers
from calibrate.forecast import in_months
from calibrate.record import Clock, Record, Scaling, smoothings
from calibrate.record.series import during, end_to_end, from_their_origins, in_laps, lap_clock


@dataclass(frozen=True, eq=False)
class Split:
    """`validation` holds start dates, if any, verified at `leads` and compared at `lead`.

    Only the columns in `targets` are scored, in the units that `standard` gives to all columns.
    A value becomes known `delay` steps after its date. With guidance, validation starts with its
    runs, and on the steps between them too if `between_runs`.

    Both periods apply to each of several series, whose forecasts lie end to end on one `clock`.
    Series that training lacks are validated only `with_new_series`.
    """

    record: Record
    training: range
    validation: range
    targets: tuple[str, ...]
    standard: Scaling
    months: tuple[int, ...] | None
    index_holds_future: bool
    delay: int
    leads: Integers
    lead: int
    between_runs: bool = False
    with_new_series: bool = True

    @property
    def places(self) -> tuple[int, ...]:
        """Where the targets are among the columns."""
        return tuple(map(self.record.columns.index, self.targets))

    @property
    def scaling(self) -> Scaling:
        """The units of the scores."""
        mean, deviation = np.array([self.standard.mean, self.standard.deviation])[:, self.places]
        return Scaling(tuple(mean.tolist()), tuple(deviation.tolist()))

    @property
    def scored(self) -> Record:
        """The record of the targets alone."""
        return self.record.only(self.targets)

    @cached_property
    def smoothed(self) -> tuple[str, ...]:
        """The columns that look smoothed."""
        return tuple(each.column for each in smoothings(self.record))

    @property
    def hindsight(self) -> bool:
        """Whether every validation forecast has seen later data, in the index or in training."""
        return self.index_holds_future or self.validation.start < self.training.start

    @cached_property
    def clock(self) -> Clock:
        """That of the validation's starts and outcomes."""
        return lap_clock(self.record, int(self.leads[-1]) + self.delay)

    @cached_property
    def before_validation(self) -> Record:
        """All that a causal strategy may see while it is tuned: of several series, training."""
        if self.record.series:
            return from_their_origins(during(self.record, self.training), self.record)
        return self.record.within(range(self.record.first, self.training.stop)).without(
            self.validation
        )

    @cached_property
    def outcomes(self) -> Record:
        """What validation is scored against: never the values that were tuned on."""
        scored, validation = self.scored, self.validation
        if validation.start <= self.training.start:
            scored = scored.each_series(lambda part: part.without(self.training))
        if not scored.series:
            return scored
        reached = range(validation.start - self.delay, validation.stop + int(self.leads[-1]))
        return end_to_end(during(scored, reached), self.clock)

    @cached_property
    def validation_starts(self) -> Integers:
        steps = self.starts(self.validation, guided=not self.between_runs)
        if guidance := self.record.guidance:
            return steps[steps >= guidance.starts[0]]
        if not (self.record.series and self.validation):
            return steps
        left_out = [] if self.with_new_series else self.new_series
        spans = {k: e.span for k, e in self.record.series.items() if k not in left_out}
        return in_laps(steps, spans, self.clock)

    @cached_property
    def new_series(self) -> list[str]:
        """Those that have values in validation, and none in training."""
        before, after = (
            [
                k
                for k, e in during(self.record, period).series.items()
                if np.isfinite(e.values).any()
            ]
            for period in (self.training, self.validation)
        )
        return [name for name in after if name not in before]

    def starts(self, period: range, *, guided: bool = True) -> Integers:
        """The steps of a period in the chosen months: if `guided`, those of any guidance's runs."""
        steps = np.arange(period.start, period.stop)
        if guided and self.record.guidance:
            steps = np.intersect1d(steps, self.record.guidance.starts)
        return in_months(steps, self.record.parts[0].clock, self.months)
