"""Forecasts for use: from an export and a data file, never reading past the start date."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.forecasts import Forecasts
from calibrate.forecast.hindcast import hindcast
from calibrate.measures import amplitude, mjo_phase
from calibrate.record import Clock, Moment, ReadOptions, Record, as_record, looks_filtered
from calibrate.schema import checked

_STALE_DAYS = 7


def default_leads(clock: Clock) -> int:
    return {"day": 60, "pentad": 12, "week": 12, "month": 18}.get(clock.noun, 30)


def lead_range(clock: Clock, last: int | None) -> Integers:
    if last is not None and not (isinstance(last, Integral) and 1 <= last <= limits.LEAD):
        raise InputError(f"Give leads as one number from 1 to {limits.LEAD:,}, not {last}.")
    return np.arange(1, (last or default_leads(clock)) + 1)


def record_for(calibration: Calibration, data: Any, **options: Any) -> Record:
    """Read data as it was read for tuning, but for the options given."""
    settings = calibration.data.options.model_dump() | options
    record = as_record(data, checked(ReadOptions, settings, "The data options"))
    tuned, given = calibration.data.clock, record.clock
    if (tuned.unit, tuned.length) != (given.unit, given.length):
        raise InputError(
            f"{record.source} has steps of {given.length} {given.unit}, but the parameters were "
            f"tuned on steps of {tuned.length} {tuned.unit}. Give data with the same step."
        )
    if len(record.columns) != len(calibration.columns):
        raise InputError(f"Give a column for each of {', '.join(calibration.columns)}.")
    return record


@dataclass(frozen=True, eq=False)
class Outlook:
    """Real-time forecasts waiting to be drawn. `record` ends at the last start."""

    calibration: Calibration
    record: Record
    forecaster: Forecaster
    starts: Integers
    leads: Integers
    lookahead: bool
    notes: tuple[str, ...]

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
        ahead = lead_range(record.clock, leads)
        period = _period(record, date, first, last)
        notes = [*record.notes]
        if date is first is last is None:
            notes += _staleness(record, period[-1])
        training, lookahead = calibration.training(record.clock), calibration.data.lookahead
        differs = record.digest(training) != calibration.data.training_sha256
        record = record.within(range(record.first, period.stop))
        forecaster, steps = calibration.forecaster(record), np.array(period)
        usable = np.isfinite(forecaster.series.at(steps)).all(axis=1)
        window = calibration.start.window
        cause = (
            "is missing" if window == 1 else f"has a missing value among its last {window} steps"
        )
        if not usable.any():
            raise InputError(
                f"{record.source}: no forecast can start at {record.clock.label(period[-1])}, "
                f"which {cause}. Choose another date."
            )
        if not usable.all():
            notes.append(f"Left out {np.sum(~usable):,} starts, each of which {cause}.")

        if period.start < training[-1]:
            notes.append("The parameters were tuned on data that is later than a start.")
            if period[-1] + ahead[-1] >= training.start:
                lookahead = True
                notes.append("Look-ahead: these forecasts reach into the training period.")
        if differs:
            notes.append(
                f"Over the training period, {record.clock.describe(training)}, this record differs "
                f"from the one used for tuning ({calibration.data.name})."
            )
            if not lookahead and (lookahead := looks_filtered(record)):
                notes.append("Look-ahead: this record looks filtered, so it holds later data.")
        notes += calibration.cautions
        return cls(calibration, record, forecaster, steps[usable], ahead, lookahead, tuple(notes))

    def forecasts(self, *, members: bool = False) -> Iterator[Forecasts]:
        return self._draw(self.starts, members=members)

    def latest(self, *, hidden: bool = False) -> Forecasts:
        """The forecast from the last start, with its members."""
        return next(self._draw(self.starts[-1:], members=True, hidden=hidden))

    def _draw(self, starts: Integers, **wanted: bool) -> Iterator[Forecasts]:
        for chunk in hindcast(
            self.calibration,
            self.forecaster,
            starts,
            self.leads,
            lookahead=self.lookahead,
            **wanted,
        ):
            assert chunk.covariance is not None
            if (diverged := ~np.isfinite(chunk.covariance).all(axis=(1, 2, 3))).any():
                raise InputError(
                    f"The forecast from {chunk.clock.label(chunk.starts[diverged][0])} diverges. "
                    f"Check that {self.record.source} is in the units used for tuning."
                )
            yield chunk


def phase_probabilities(forecast: Forecasts) -> pd.DataFrame:
    """For the first start of an MJO forecast, the share of member-days in each phase, by week."""
    assert forecast.members is not None
    members = forecast.members[0]
    states = np.where(amplitude(members) > 1, mjo_phase(members), 0)
    weeks = (forecast.leads * forecast.clock.days - 1) // 7 + 1
    shares = {
        week: np.bincount(states[weeks == week].ravel(), minlength=9) / states[weeks == week].size
        for week in np.unique(weeks).tolist()
    }
    table = pd.DataFrame.from_dict(shares, orient="index", columns=["weak", *"12345678"])
    return table[[*"12345678", "weak"]].rename_axis("week")


def _period(
    record: Record, date: Moment | None, first: Moment | None, last: Moment | None
) -> range:
    if date is not None:
        if first is not None or last is not None:
            raise InputError("Give either one date or a range of dates, not both.")
        first = last = date
    clock, known = record.clock, record.steps[np.isfinite(record.values).all(axis=1)]
    if not known.size:
        raise InputError(f"{record.source} has no step with a value in every column.")
    stop = (int(known[-1]) if last is None else clock.step(last)) + 1
    start = clock.step(first) if first is not None else stop - 1 if last is None else record.first
    if start not in record.span or stop - 1 not in record.span:
        raise InputError(
            f"{record.source} runs from {clock.describe(record.span)}. Choose dates within it."
        )
    if start >= stop:
        raise InputError("The range of dates ends before it begins. Swap its ends.")
    return range(start, stop)


def _staleness(record: Record, latest: int) -> list[str]:
    clock = record.clock
    if not clock.dated:
        return []
    age = clock.step(datetime.date.today()) - latest
    if age <= max(_STALE_DAYS // clock.days, 2):
        return []
    return [f"The record is stale: it ends on {clock.label(latest)}, {age:,} {clock.noun}s ago."]
