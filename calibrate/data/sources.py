"""Inputs from a record's own rows, and from further files with steps of their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data.calendars import DAY
from calibrate.data.clock import Clock
from calibrate.data.future import inputs_hold_future
from calibrate.data.inputs import Input
from calibrate.data.options import InputOptions, ReadOptions, Source
from calibrate.data.record import Record
from calibrate.errors import InputError


def own_input(name: str, options: InputOptions, values: Floats, record: Record) -> Input:
    """An input with a value, or NaN, for each of the record's steps."""
    known = ~np.isnan(values)
    steps = record.steps[known]
    end = float(record.clock.time(steps[-1] + 1)) if steps.size else None
    times = record.clock.time(steps)
    return Input(name, times, values[known], options.ahead, options.between, end=end)


def source_path(source: Source, main: Path | None) -> Path:
    """The file as given or, failing that, beside the main data file."""
    path = Path(source.path)
    for place in path, *([main.parent / path] if main else []):
        if place.exists():
            return place
    beside = f", here or beside {main}" if main and not path.is_absolute() else ""
    raise InputError(
        f"{path}, the source of {', '.join(source.columns)}, does not exist{beside}. "
        "Correct its path in [[data.sources]], or name the file with --sources."
    )


def with_source(record: Record, supply: Record, source: Source, options: ReadOptions) -> Record:
    """The record with each column of `supply`, which was read from `source`, as an input."""
    if supply.parts[0].clock.dated != record.parts[0].clock.dated:
        dated, numbered = (supply, record) if supply.parts[0].clock.dated else (record, supply)
        raise InputError(
            f"{dated.source} has dates, but the times of {numbered.source} are numbers. "
            "Give both files dates, or both numbers in the same unit."
        )
    if supply.series and not record.series:
        raise InputError(f"{supply.source} is read in series. Set series in [data] too.")
    for name in [name for name in record.series if supply.series and name not in supply.series]:
        raise InputError(
            f"{supply.source} has no rows for series {name} of {record.source}. Add its inputs."
        )
    held = [name for name in supply.columns if options.inputs[name].ahead == "held"]
    lookahead = inputs_hold_future(supply, held, source.lookahead, source.delay)

    def supplied(part: Record, own: Record) -> Record:
        inputs = [
            replace(
                _input(name, options.inputs[name], own, part.clock, source.delay or 0),
                lookahead=lookahead,
            )
            for name in own.columns
        ]
        return replace(part, inputs=(*part.inputs, *inputs), synthetic=synthetic)

    synthetic = record.synthetic or supply.synthetic
    notes = (*record.notes, *(f"{Path(supply.source).name}: {note}" for note in supply.notes))
    if not record.series:
        return replace(supplied(record, supply), notes=notes)
    series = {n: supplied(part, supply.series.get(n, supply)) for n, part in record.series.items()}
    return replace(record, series=series, notes=notes, synthetic=synthetic)


def _input(name: str, options: InputOptions, supply: Record, clock: Clock, delay: int) -> Input:
    values = supply.values[:, supply.columns.index(name)]
    steps, values = supply.steps[~np.isnan(values)], values[~np.isnan(values)]
    if options.ahead == "held":
        times = _known_at(steps + delay, supply.clock, clock)
    else:
        times = _converted(supply.clock.time(steps), supply.clock, clock)
    # A calendar without 29 February puts it on the day before, whose own value must stay.
    times, first = np.unique(times, return_index=True)
    ends = _converted(supply.clock.time(steps[-1:] + 1), supply.clock, clock)
    end = float(ends[0]) if ends.size else None
    return Input(
        name, times, values[first], options.ahead, options.between, end=end, source=supply.source
    )


def _known_at(steps: Integers, own: Clock, clock: Clock) -> Floats:
    """When the values of steps of their `own` clock become known, in the ticks of the record's.

    A value whose step is longer than the record's may be a mean over it, so it waits for the
    record's last step within it.
    """
    ticks = own.time(steps)
    begins = _converted(ticks, own, clock)
    # A listed row is an instant, or the one day or month that it names.
    lasts = own.length if not own.listed else own.unit in ("day", "month")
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
        return whole + (clock.unit == "day") * seconds / DAY
    daily = Clock(calendar=own.calendar)
    days = daily.ticks(year + month // 12, month % 12 + 1, 1) - daily.ticks(year, month, 1)
    return whole + (day - 1 + seconds / DAY) / days
