"""Columns and inputs from further files, each value placed at the time when it becomes known."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.record.calendars import DAY
from calibrate.record.clock import Clock
from calibrate.record.inputs import Input
from calibrate.record.options import InputOptions, ReadOptions, Source
from calibrate.record.record import Record
from calibrate.record.stored import Joined


def own_input(name: str, options: InputOptions, values: Floats, record: Record) -> Input:
    """An input with a value, or NaN, for each of the record's steps."""
    known = ~np.isnan(values)
    steps = record.steps[known]
    end = float(record.clock.time(steps[-1] + 1)) if steps.size else None
    times = record.clock.time(steps)
    return Input(name, times, values[known], options.ahead, options.between, end=end)


def with_inputs(
    record: Record,
    supply: Record,
    source: Source,
    options: ReadOptions,
    delay: int,
    lookahead: bool,
) -> Record:
    """The record with each column of `supply`, which was read from `source`, as an input.

    The record's own values become known `delay` steps after their dates.
    """

    def supplied(part: Record, own: Record) -> Record:
        inputs = (
            _input(name, options.inputs[name], own, source, part.clock, delay)
            for name in own.columns
        )
        return replace(
            part, inputs=(*part.inputs, *(replace(e, lookahead=lookahead) for e in inputs))
        )

    return _combined(record, supply, source, supplied)


def with_columns(
    record: Record, supply: Record, source: Source, delay: int, lookahead: bool
) -> Record:
    """The same as columns. A value fills the rows until the next is due, so a gap stays a gap."""
    taken = {name.casefold() for name in record.columns}
    if both := [name for name in supply.columns if name.casefold() in taken]:
        name = both[0]
        raise InputError(
            f"{record.source} and {supply.source} both give a column {name}. Give the source's "
            f'another name with rename, such as {{ other = "{name}" }}, and list that one.'
        )

    def supplied(part: Record, own: Record) -> Record:
        steps, clock = np.append(own.steps, own.span.stop), part.clock
        times, kept = _usable_from(steps, own.clock, source.delay or 0, clock, delay)
        held = Input("", times, steps[kept].astype(float)).at(clock.time(part.steps))
        values = own.at(np.nan_to_num(held, nan=own.first - 1).astype(int))
        on_date = own.clock == clock and (source.delay or 0) <= delay
        joined = (
            Joined(
                column=name,
                source=own.source,
                span=own.clock.describe(_span_of(own, name)),
                on_date=on_date,
                lookahead=lookahead,
            )
            for name in own.columns
        )
        return replace(
            part,
            values=np.hstack([part.values, values]),
            columns=part.columns + own.columns,
            joined=(*part.joined, *joined),
        )

    return _combined(record, supply, source, supplied)


def _combined(
    record: Record, supply: Record, source: Source, join: Callable[[Record, Record], Record]
) -> Record:
    """The record after each of its series has been joined with its own part of the supply."""
    if supply.parts[0].clock.dated != record.parts[0].clock.dated:
        dated, numbered = (supply, record) if supply.parts[0].clock.dated else (record, supply)
        raise InputError(
            f"{dated.source} has dates, but the times of {numbered.source} are numbers. "
            "Give both files dates, or both numbers in the same unit."
        )
    if supply.series and not record.series:
        raise InputError(f"{supply.source} is read in series. Set series in [data] too.")
    if supply.series and (absent := [name for name in record.series if name not in supply.series]):
        raise InputError(
            f"{supply.source} has no rows for series {absent[0]} of {record.source}. Add its rows."
        )
    if source.less_trailing_mean:
        supply = _less_trailing_mean(supply, source.less_trailing_mean)
    notes = (*record.notes, *(f"{Path(supply.source).name}: {note}" for note in supply.notes))
    record = replace(record, notes=tuple(dict.fromkeys(notes)))
    parts = {
        name: replace(
            join(part, supply.series.get(name, supply)),
            synthetic=record.synthetic or supply.synthetic,
        )
        for name, part in (record.series or {"": record}).items()
    }
    if not record.series:
        return parts[""]
    return Record.of_series(parts, source=record.source, notes=record.notes)


def _less_trailing_mean(supply: Record, width: int) -> Record:
    """A window must lie within the file, so that a shorter copy of it gives the same values."""

    def departures(part: Record) -> Record:
        means = pd.DataFrame(part.values).rolling(width, min_periods=width // 2 + 1).mean()
        inside = part.steps[:, None] >= part.first + width - 1
        return replace(part, values=np.where(inside, part.values - means.to_numpy(), np.nan))

    supply = supply.each_series(departures)
    if (empty := np.isnan(supply.values).all(axis=0)).any():
        name = supply.columns[empty.argmax()]
        raise InputError(
            f"{supply.source} has too few values of {name} for a trailing mean of {width:,} "
            f"{supply.parts[0].clock.noun}s. Give a longer file, or lower less_trailing_mean."
        )
    return supply


def _span_of(record: Record, column: str) -> range:
    steps = record.steps[~np.isnan(record.values[:, record.columns.index(column)])]
    return range(steps[0], steps[-1] + 1) if steps.size else record.span


def _input(
    name: str, options: InputOptions, supply: Record, source: Source, clock: Clock, delay: int
) -> Input:
    values = supply.values[:, supply.columns.index(name)]
    steps, values = supply.steps[~np.isnan(values)], values[~np.isnan(values)]
    if options.ahead == "held":
        times, kept = _usable_from(steps, supply.clock, source.delay or 0, clock, delay)
        ends, _ = _usable_from(steps[-1:] + 1, supply.clock, source.delay or 0, clock, delay)
    else:
        times = _converted(supply.clock.time(steps), supply.clock, clock)
        times, kept = np.unique(times, return_index=True)
        ends = _converted(supply.clock.time(steps[-1:] + 1), supply.clock, clock)
    end = float(ends[0]) if ends.size else None
    return Input(
        name, times, values[kept], options.ahead, options.between, end=end, source=supply.source
    )


def _usable_from(
    steps: Integers, own: Clock, own_delay: int, clock: Clock, delay: int
) -> tuple[Floats, Integers]:
    """The times in the record from which a source's steps hold, and the places of those that do.

    The record's rows are themselves known only after `delay` steps. So much of the source's own
    delay has then passed already.
    """
    # A calendar without 29 February puts it on the day before, whose own value must stay.
    times, kept = np.unique(_known_at(steps + own_delay, own, clock), return_index=True)
    if not (delay and own_delay and steps.size):
        return times, kept
    rows = clock.steps(times) + ~clock.begins_at(times) - delay
    times = np.clip(clock.time(rows), _known_at(steps[kept], own, clock), times)
    newest = np.diff(times, append=np.inf) > 0
    return times[newest], kept[newest]


def _known_at(steps: Integers, own: Clock, clock: Clock) -> Floats:
    """When the values of steps of their `own` clock become known, in the ticks of the record's.

    A value whose step is longer than the record's may be a mean over it, so it waits for the
    record's last step within it.
    """
    ticks = own.time(steps)
    begins = _converted(ticks, own, clock)
    # A listed row is an instant, or the one day or month that it names.
    lasts = own.length
    if own.listed:
        lasts = 1 if own.unit in ("day", "month") else 0
    ends = _converted(ticks + lasts, own, clock)
    if clock.listed and clock.unit in ("day", "month"):
        return np.maximum(begins, np.ceil(ends) - 1, where=ends - begins > 1, out=begins.copy())
    longer = ends - begins > clock.length + 2 * clock.slack(ends)
    # The last listed row in a period may come long before its end, and so cannot know its mean.
    last = ends if clock.listed else clock.time(clock.steps(ends - 2 * clock.slack(ends)))
    return np.where(longer, np.maximum(begins, last), begins)


def _converted(ticks: Floats, own: Clock, clock: Clock) -> Floats:
    """The ticks of one clock as those of another, with fractions of a day or month."""
    if (own.unit, own.calendar) == (clock.unit, clock.calendar):
        return ticks
    (year, month, day), seconds = own.dates(ticks)
    whole = clock.ticks(year, month, day, seconds).astype(float)
    if clock.unit != "month":
        return whole + seconds / DAY if clock.unit == "day" else whole
    daily = Clock(calendar=own.calendar)
    days = daily.ticks(year + month // 12, month % 12 + 1, 1) - daily.ticks(year, month, 1)
    return whole + (day - 1 + seconds / DAY) / days
