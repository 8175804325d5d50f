"""The events of a record: the usual ones, and those that a user names."""

from collections.abc import Mapping, Sequence

import numpy as np

from calibrate.errors import InputError
from calibrate.record import Record
from calibrate.verification.conventions import Conventions
from calibrate.verification.events.climatology import (
    FEWEST_VALUES,
    FittedEvent,
    fit_events,
    measured,
)
from calibrate.verification.events.event import TERCILES, Event
from calibrate.verification.events.wording import parse_events
from calibrate.words import listed

# For each kind of step, the usual longer mean: its name, its steps, and every how many leads.
_MEANS = {"day": [("weekly_tercile", 7, 7)], "month": [("seasonal_tercile", 3, 1)]}


def chosen_events(
    record: Record,
    columns: Sequence[str],
    named: Mapping[str, str],
    conventions: Conventions,
    strong: float = 1.0,
) -> list[Event]:
    """The `named` events of the forecast `columns`, and the usual ones under other names."""
    usual = conventions.events(record.clock, columns, strong)
    texts = {**named, **{name: text for name, text in usual.items() if name not in named}}
    events = parse_events(texts, columns, conventions.quantities(columns))
    taken = {label for each in events for label in (each.name, *each.shown.values())}
    for suffix, steps, every in ("tercile", 1, 1), *_MEANS.get(record.clock.kind, ()):
        for column in columns:  # These are not parsed, since a column may be called "phase".
            text = f"mean({column}, {steps})" if steps > 1 else column
            event = Event(
                name=f"{column}_{suffix}",
                text=f"{text} terciles every {every}" if every > 1 else f"{text} terciles",
                columns=(column,),
                mean_over=steps,
                levels=TERCILES,
                percentiles=True,
                every=every,
            )
            if taken.isdisjoint(labels := {event.name, *event.shown.values()}):
                events.append(event)
                taken |= labels
    return events


def without_tied_terciles(
    events: Sequence[Event], named: Mapping[str, str], past: Record
) -> tuple[list[Event], tuple[str, ...]]:
    """The events but for usual terciles of values that have no thirds, and a note on those."""
    tied = {}
    for each in events:
        if each.percentiles and each.name not in named:
            size = measured(each, past).values
            values, counts = np.unique(size[np.isfinite(size)], return_counts=True)
            if counts.sum() >= FEWEST_VALUES and counts.max() > counts.sum() / 3:
                tied[each.name] = f"{each.columns[0]} > {values[counts.argmax()]:g}"
    if not tied:
        return list(events), ()
    note = (
        f"{listed(list(tied))} cannot be formed, since over a third of the training values are "
        f'the same. Name an event instead, such as "{next(iter(tied.values()))}".'
    )
    return [each for each in events if each.name not in tied], (note,)


def verifiable_events(
    events: Sequence[Event], named: Mapping[str, str], past: Record, span: range
) -> tuple[FittedEvent, ...]:
    """The events fitted on `past`. A usual one may be left out for lack of it, but no named one."""
    fitted = fit_events(events, past, span)
    if unfitted := named.keys() - {each.rule.name for each in fitted}:
        name = min(unfitted)
        raise InputError(
            f"The event {name}, {named[name]!r}, needs at least {FEWEST_VALUES} values of the "
            f"training period for its percentiles, and {past.source} has fewer. Give a longer "
            "record or training period, or a level in the data's units."
        )
    return fitted


def require_leads(events: Sequence[Event], named: Mapping[str, str], last: int) -> None:
    for each in events:
        first = -(-each.span // each.every) * each.every
        if each.name in named and first > 1 and first > last:
            raise InputError(
                f"The event {each.name}, {each.text!r}, is first decided at lead {first}, and the "
                f"last lead is {last}. Shorten the event, or forecast further."
            )
