"""Forecasts for use: from an export and a data file, never reading past the start date."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster, in_months, startable
from calibrate.forecast.hindcast import diverged, hindcast, with_members
from calibrate.forecast.mixture import mixed_hindcast
from calibrate.forecast.past_errors import with_past_errors
from calibrate.forecast.posterior import Posterior, fit_digest
from calibrate.forecast.stamp import stamp_of
from calibrate.record import Clock, Guidance, Moment, Record, smoothings
from calibrate.record.coverage import lacking_at, on_sources
from calibrate.record.forecasts import Forecasts, Stamp
from calibrate.waiting import waiting

_STALE_DAYS = 7
_POSTERIOR_DRAWS = 512


def default_leads(clock: Clock) -> int:
    usual = {"hour": 48, "day": 60, "pentad": 12, "week": 12, "month": 18, "quarter": 8}
    return usual.get(clock.kind, 30)


def lead_range(clock: Clock, last: int | None) -> Integers:
    if last is not None and not (isinstance(last, Integral) and 1 <= last <= limits.LEAD):
        raise InputError(f"Give leads as one number from 1 to {limits.LEAD:,}, not {last}.")
    return np.arange(1, (last or default_leads(clock)) + 1)


@dataclass(frozen=True, eq=False)
class Outlook:
    """Real-time forecasts waiting to be drawn. `known` is what the last start knows.

    They are a mixture over any `draws` of the parameters, as many as have a pair of members each.
    """

    calibration: Calibration
    known: Record
    forecaster: Forecaster
    starts: Integers
    leads: Integers
    lookahead: bool
    notes: tuple[str, ...]
    stamp: Stamp
    draws: tuple[dict[str, float], ...] = ()
    _lost: set[int] = field(default_factory=set)

    @property
    def record(self) -> Record:
        """The part of that which is forecast."""
        return self.calibration.targets_in(self.known)

    @classmethod
    def of(
        cls,
        calibration: Calibration,
        record: Record,
        *,
        date: Moment | None = None,
        first: Moment | None = None,
        last: Moment | None = None,
        leads: int | None = None,
    ) -> Self:
        """For one date, for the dates from `first` to `last`, or else for the latest."""
        clock, data, ahead = record.clock, calibration.data, lead_range(record.clock, leads)
        period, notes = _period(calibration, record, date, first, last), [*record.notes]
        if date is first is last is None:
            notes += _staleness(record, period[-1], data.delay)
            notes += _on_unused_run(record, period[-1], data.delay)
        training = calibration.training(clock)
        differs = record.digest(training) != data.training_sha256 and not data.options.series
        given, calibration = calibration, with_past_errors(calibration, record, int(ahead[-1]))
        if data.guidance and record.guidance:
            period = _from_first_run(record.guidance, period, clock, notes)
        record = record.within(range(record.first, period.stop - data.delay))
        forecaster = calibration.forecaster(record)
        starts = _usable_starts(calibration, forecaster, period, notes)
        notes += on_sources(record, int(starts[-1]) - data.delay)
        if data.guidance:
            notes += data.guidance.remarks(record, starts, calibration.equations, data.delay)
        needed = record.first if calibration.equations.initial else starts[0] - data.delay
        forecaster.timeline.require_inputs(range(needed, starts[-1] + ahead[-1] + 1))

        if differs:
            notes.append(
                f"Over the training period, {clock.describe(training)}, this record differs "
                f"from the one used for tuning ({data.name})."
            )
        leaks = _smoothed_columns(calibration, record, differs)
        if starts[0] - data.delay < training[-1]:
            leaks.append("the parameters were tuned on data that is later than a start")
        notes += [f"Look-ahead: {leak}." for leak in leaks]
        notes += _origin_of_spread(calibration, int(ahead[-1])) + calibration.cautions
        lookahead = calibration.index_holds_future or bool(leaks)
        stamp = stamp_of(given, record, int(starts[-1]))
        return cls(calibration, record, forecaster, starts, ahead, lookahead, tuple(notes), stamp)

    def with_own_draws(self) -> Self:
        """With the draws that the calibration holds, or a note if it needs some and has none."""
        calibration = self.calibration
        if calibration.scatter or not (calibration.draws_needed or _is_too_rough(calibration)):
            return replace(self, draws=tuple(calibration.draws))
        note = "The parameters are taken as known, so the bands may be too narrow."
        if calibration.draws_needed:
            note += " This fit is from an earlier release: tune its study again, and export that."
        return replace(self, draws=tuple(calibration.draws), notes=(*self.notes, note))

    def with_draws(self, draws: Posterior | str | Path) -> Self:
        """Draws of the same fit have seen the same data, so they add no look-ahead of their own."""
        if not isinstance(draws, Posterior | str | Path):
            raise InputError("As draws, give what `sample` returned, or the path of its file.")
        posterior = draws if isinstance(draws, Posterior) else Posterior.load(draws)
        if posterior.sampling.fit != fit_digest(self.calibration):
            where = "" if draws is posterior else f" in {draws}"
            raise InputError(
                f"The draws{where} are of another fit than "
                f"this export of strategy {self.calibration.strategy}. Export and sample the same "
                f"strategy of the same run. These are of one named {posterior.sampling.strategy}."
            )
        count = min(self.calibration.ensemble.members // 2, _POSTERIOR_DRAWS)
        notes = [f"The forecast mixes {count} posterior draws of the parameters."]
        if self.calibration.spread == "errors" and self.calibration.errors:
            notes[0] += " The scatter of their means is added to the spread of the errors."
        if not posterior.converged:
            notes.append("The sampling of these draws did not converge.")
        return replace(
            self,
            draws=tuple(self.calibration.with_effects(posterior.spaced(count))),
            notes=(*self.notes, *notes),
        )

    def forecasts(self, *, members: bool = False) -> Iterator[Forecasts]:
        return self._draw(self.starts, members)

    @property
    def later_notes(self) -> tuple[str, ...]:
        """What has turned out as the forecasts were drawn."""
        if not self._lost:
            return ()
        return (
            f"Under {len(self._lost)} of the {len(self.draws)} draws of the parameters, a forecast "
            "diverges or has no finite variance. The estimates stand in for those, so its tails "
            "are too light. Narrow the ranges if such values are impossible.",
        )

    def with_members(self, members: int) -> Self:
        """The same outlook with another size of ensemble, or this very one if it has that size."""
        if members == self.calibration.ensemble.members:
            return self
        return replace(self, calibration=with_members(self.calibration, members))

    @cached_property
    @waiting("forecasting")
    def latest(self) -> Forecasts:
        """The forecast from the last start, with its members. It is integrated only once."""
        return next(self._draw(self.starts[-1:], members=True))

    def _draw(self, starts: Integers, members: bool) -> Iterator[Forecasts]:
        run = partial(hindcast, self.calibration)
        if draws := self.draws[: self.calibration.ensemble.members // 2]:
            run = partial(mixed_hindcast, self.calibration, draws, on_lost=self._lost.add)
        for chunk in run(
            self.forecaster, starts, self.leads, lookahead=self.lookahead, members=members
        ):
            if (lost := diverged(self.calibration, chunk)).any():
                raise InputError(
                    f"The forecast from {chunk.clock.label(chunk.starts[lost.any(axis=1)][0])} "
                    f"diverges. Check that {self.record.source} is in the units used for tuning."
                )
            yield replace(chunk, stamp=self.stamp)


def _usable_starts(
    calibration: Calibration, forecaster: Forecaster, period: range, notes: list[str]
) -> Integers:
    """The steps of a period from which a forecast can start. The others get a note."""
    series, months, window = forecaster.series, calibration.data.months, calibration.start.window
    gap = "is missing" if window == 1 else f"has a missing value among its last {window} steps"
    if forecaster.delay:
        gap = f"lacks a value that it needs from {forecaster.delay} or more steps before"
    steps = np.array(period)
    in_season = in_months(steps, series.clock, months)
    # With nothing observed exactly, the filter has a state also where the record has no value.
    anywhere = not calibration.equations.observed
    stages = {
        f"lies outside the months that were tuned on, {list(months or ())}": in_season,
        gap: in_season[anywhere | forecaster.can_start(in_season)],
    }
    for cause, kept in stages.items():
        if not kept.size:
            cure = "Choose another date."
            if cause == gap and (lacking := lacking_at(series, steps[-1] - forecaster.delay)):
                cause = f"lacks {'; '.join(lacking)}"
                cure = "Give a copy of that file which covers it, or choose another date."
            raise InputError(
                f"{series.source}: no forecast can start at {series.clock.label(steps[-1])}, "
                f"which {cause}. {cure}"
            )
        if len(kept) < len(steps):
            notes.append(f"Left out {len(steps) - len(kept):,} starts, each of which {cause}.")
        steps = kept
    return steps


def _from_first_run(guidance: Guidance, period: range, clock: Clock, notes: list[str]) -> range:
    """The part of a period at which some run has been issued."""
    first = int(guidance.starts[0])
    run = f"the first run of {guidance.name}, from {clock.label(first)}"
    if first > period[-1]:
        raise InputError(
            f"A start on {clock.label(period[-1])} is too early for {run}. Give earlier runs, or "
            "a later start and a record that reaches it."
        )
    if first > period.start:
        notes.append(f"Left out {first - period.start:,} starts, which precede {run}.")
    return range(max(first, period.start), period.stop)


def _on_unused_run(record: Record, latest: int, delay: int) -> list[str]:
    if not record.guidance or record.guidance.starts[-1] <= latest:
        return []
    run, end = map(record.clock.label, (record.guidance.starts[-1], latest - delay))
    return [f"The run from {run} is not used, since the record ends on {end}."]


def _smoothed_columns(calibration: Calibration, record: Record, differs: bool) -> list[str]:
    """What may hold later steps in this record, and was not accounted for in tuning."""
    data = calibration.data
    if calibration.index_holds_future or not (differs or data.smoothed is None):
        return []
    accounted = [column in (data.smoothed or ()) for column in calibration.columns]
    return [
        f"{each.column} looks smoothed in time, so it may hold later data"
        for each in smoothings(record)
        if each.outlasts(data.delay) and not accounted[record.columns.index(each.column)]
        if each.width or differs  # format 1 did ask about filters, but not about running means
    ]


def _origin_of_spread(calibration: Calibration, last_lead: int) -> list[str]:
    if calibration.spread == "model":
        return []
    known, period = len(calibration.errors), " to ".join(calibration.data.training)
    if not known:
        return [
            "This is the mean alone. The model's spread is unproven, and the record has too little "
            f"of the training period, {period}, to measure the forecasts' errors there."
        ]
    note = f"The spread is that of this calibration's real-time errors from {period}."
    if known < last_lead:
        note += f" Past lead {known} there are too few of them, so the mean stands alone."
    return [note]


def _is_too_rough(calibration: Calibration) -> bool:
    """Whether its search converged on a score that gave no intervals."""
    tested = calibration.spread == "model"
    return tested and bool(calibration.uncertainty_method) and not calibration.uncertainty


def _period(
    calibration: Calibration,
    record: Record,
    date: Moment | None,
    first: Moment | None,
    last: Moment | None,
) -> range:
    if date is not None:
        if first is not None or last is not None:
            raise InputError("Give either one date or a range of dates, not both.")
        first = last = date
    clock, delay = record.clock, calibration.data.delay
    known = record.steps[startable(calibration.equations, record.values)]
    if not known.size:
        lacking = "".join(f" It lacks {each}." for each in lacking_at(record, record.span[-1]))
        raise InputError(f"{record.source} has no step with a value in every column.{lacking}")
    possible, latest = range(record.first + delay, record.span.stop + delay), int(known[-1]) + delay
    if clock.dated:  # a value may be published early, but no forecast is issued after today
        latest = max(min(latest, clock.step(datetime.date.today())), int(known[-1]))
    stop = (latest if last is None else clock.step(last)) + 1
    start = clock.step(first) if first is not None else stop - 1 if last is None else possible[0]
    if start not in possible or stop - 1 not in possible:
        raise InputError(
            f"{record.source} allows starts from {clock.describe(possible)}. Choose among them."
        )
    if start >= stop:
        raise InputError("The range of dates ends before it begins. Swap its ends.")
    return range(start, stop)


def _staleness(record: Record, latest: int, delay: int) -> list[str]:
    clock, last = record.clock, record.span[-1]
    if latest - delay < last and (lacking := lacking_at(record, last)):
        return [
            f"The forecast starts on {clock.label(latest)}, though the record goes on to "
            f"{clock.label(last)}, because later rows lack {'; '.join(lacking)}. For a later "
            "start, give a newer copy of that file."
        ]
    if not clock.dated:
        return []
    age = clock.step(datetime.date.today()) - latest
    if age <= max(_STALE_DAYS / clock.days, 2):
        return []
    end = clock.label(latest - delay)
    return [f"The record is stale: it ends on {end}, {age + delay:,} {clock.noun}s ago."]
