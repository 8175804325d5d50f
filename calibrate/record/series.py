"""Several series over the same periods of time, and laid end to end as one record."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from calibrate import limits
from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.record.clock import Clock, Laps
from calibrate.record.record import Record


def named_parts(record: Record) -> Mapping[str, Record]:
    """Each series by its name. A record without series is one, whose name is empty."""
    return record.series or {"": record}


def shares_clock(record: Record) -> bool:
    """Whether a step is the same time in every series."""
    return all(part.clock == record.parts[0].clock for part in record.parts)


def require_one_clock(record: Record, cure: str) -> None:
    if not shares_clock(record):
        raise InputError(
            f"the series in {record.source} have their steps at different times, so a lead is not "
            f"the same in each. {cure}, or give all series rows at the same times, with empty "
            "cells where one has no value."
        )


def extent(record: Record) -> range:
    """The steps from the first of any series to the last of any."""
    return range(min(e.first for e in record.parts), max(e.span.stop for e in record.parts))


def during(record: Record, period: range) -> Record:
    """Each series within a period of its own steps. Those with no row there are left out."""
    if not record.series:
        return record.within(period)
    parts = {name: kept for name, e in record.series.items() if (kept := e.within(period)).span}
    if not parts:
        return record.within(range(0))
    return Record.of_series(parts, source=record.source, notes=record.notes)


def from_their_origins(kept: Record, whole: Record) -> Record:
    """Series that were cut from the `whole`, with empty rows for those that went before."""
    parts = {}
    for name, part in kept.series.items():
        steps = range(whole.series[name].first, part.span.stop)
        parts[name] = replace(part, values=part.at(steps), first=steps.start)
    return Record.of_series(parts, source=whole.source, notes=whole.notes)


def lap_clock(record: Record, reach: int) -> Clock:
    """The clock with a lap for each series, from which so many steps `reach` no other.

    The gap is otherwise as long as the record, so that runs with other leads have the same clock.
    """
    if not record.series:
        return record.clock
    span = extent(record)
    gap = max(len(span), 2 * reach)
    if (rows := len(record.series) * len(span)) > limits.SERIES_STEPS:
        raise InputError(
            f"{len(record.series):,} series over {len(span):,} steps make {rows:,} rows to "
            f"forecast, over the limit of {limits.SERIES_STEPS:,}. Use fewer series, or shorten "
            "data.record."
        )
    laps = Laps(span.start - gap // 2, len(span) + gap, tuple(record.series))
    return replace(record.parts[0].clock, laps=laps)


def in_laps(steps: Integers, spans: Mapping[str, range], clock: Clock) -> Integers:
    """Those of these steps that lie within the span of each series, in its lap of the clock."""
    if not clock.laps:
        return steps
    own = (spans.get(name, range(0)) for name in clock.laps.names)
    within = (steps[(steps >= each.start) & (steps < each.stop)] for each in own)
    return np.concatenate(list(map(np.add, within, clock.laps.shifts)))


def end_to_end(record: Record, clock: Clock) -> Record:
    """One record that has each series in its lap of the clock, and is empty between them."""
    if not (laps := clock.laps):
        return record
    steps = range(laps.first, laps.first + laps.length)
    values = np.full((len(laps.names), laps.length, len(record.columns)), np.nan)
    for lap, name in zip(values, laps.names, strict=True):
        if name in record.series:
            lap[:] = record.series[name].at(steps)
    rows = values.reshape(-1, len(record.columns))
    return Record(rows, record.columns, laps.first, clock, record.source, record.synthetic)
