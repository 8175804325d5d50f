"""Counting the members of an ensemble in each category, so that the members can be let go."""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.measures.categories import PAIR_COUNTS, tally
from calibrate.record.forecasts import Forecasts
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.event import rolling

_VALUES_AT_ONCE = 130_000  # in each column, which keeps the temporaries in the cache


def tallies(forecasts: Forecasts, events: Sequence[FittedEvent]) -> dict[str, Integers]:
    """For each event, a `tally` (counts, starts, leads) at the leads where it applies.

    Leads must ascend. A member counts where it has every value that the event needs.
    """
    if (members := forecasts.members) is None or not members.size:
        return {}
    batch = max(_VALUES_AT_ONCE // members[0, ..., 0].size, 1)
    found: dict[str, list[Integers]] = {each.rule.name: [] for each in events}
    for first in range(0, len(members), batch):
        part = forecasts.take(slice(first, first + batch))
        paths = np.ascontiguousarray(np.moveaxis(members[first : first + batch], -1, 0))
        gaps = not np.isfinite(paths).all()
        for each in events:
            own = [paths[forecasts.columns.index(column)] for column in each.rule.columns]
            found[each.rule.name].append(_tally(each, part, own, gaps))
    return {name: np.concatenate(parts, axis=1) for name, parts in found.items()}


def _tally(event: FittedEvent, part: Forecasts, paths: list[Floats], gaps: bool) -> Integers:
    rule, leads = event.rule, part.leads
    ends, count = leads[rule.applies(leads)], len(rule.categories)
    if not ends.size:
        return np.zeros((count + PAIR_COUNTS, len(part.starts), 0), np.uint8)
    needed, stride = ends, 1
    if rule.span > 1:
        needed, stride = np.arange(ends[0] - rule.span + 1, ends[-1] + 1), rule.every
    places = np.searchsorted(leads, needed)
    if (absent := leads[places] != needed).any():
        paths, gaps = [np.where(absent[:, None], np.nan, e[:, places]) for e in paths], True
    else:
        unbroken = places[-1] - places[0] == len(places) - 1
        paths = [e[:, places[0] : places[-1] + 1] if unbroken else e[:, places] for e in paths]
    categories = rule.classify(paths, event.levels_at(part.starts[:, None] + needed), stride)
    present = None
    if gaps:
        present = rolling(np.logical_and, np.isfinite(paths).all(axis=0), rule.span, stride)
    counts = tally(categories, count, antithetic=part.antithetic, present=present)
    return counts[..., (ends - ends[0]) // stride] if rule.span > 1 else counts
