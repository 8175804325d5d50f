"""The scores of event probabilities, their skill against climatology, and paired differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.categories import Probabilities
from calibrate.measures.pathwise import ratio
from calibrate.verification.bootstrap import Bootstrap, Interval, block_length
from calibrate.verification.cases import Cases
from calibrate.verification.contrasts import Contrast
from calibrate.verification.events.event import Event
from calibrate.verification.events.probabilities import GIVEN, EventCases, Source, each_event

EventScore: TypeAlias = Literal["brier", "rps"]
Bootstraps: TypeAlias = Callable[[Event], Bootstrap]

_CASES_AT_ONCE = 100_000
_SPANS_IN_BLOCK = 3
_FEWEST_OCCASIONS = 10  # cells of the bootstrap, of which a block has four
_KEYS = ("forecast", "lookahead", "event", "source", "lead", "n")
_SKILL = ("", "_skill", "_skill_low", "_skill_high")


@dataclass(frozen=True)
class EventStanding:
    """One forecast's `score` for an event: the RPS if it has one, or else the Brier score.

    `skill` is 1 less its ratio to that of climatology. All is NaN if the `source` is lacking.
    """

    name: str
    lookahead: bool
    event: str
    definition: str
    lead: int
    source: Source
    score: EventScore
    value: float
    skill: Interval


@dataclass(frozen=True)
class EventDifference:
    """The score of `name` less that of another forecast, at the event's lead."""

    name: str
    against: str
    event: str
    difference: Contrast


class Resampled(NamedTuple):
    """A forecast's scores of an event and climatology's, summed in each cell, (cells, leads).

    At the leads where the event was too `rare` for an interval, only the sample itself has a score.
    """

    bootstrap: Bootstrap
    scores: Floats
    references: Floats
    counts: Floats
    rare: Mask

    @classmethod
    def of(cls, found: EventCases, score: EventScore, bootstrap: Bootstrap) -> Self:
        function, outcomes, known = getattr(Probabilities, score), found.outcomes, found.known
        # A known case without a score leaves its lead unknown.
        scores, references = (
            bootstrap.by_cell(np.where(known, function(each, outcomes), 0))
            for each in (found.forecast, found.climatology)
        )
        categories = range(len(found.forecast.values))
        usual = np.argmax([np.sum(known & (outcomes == k), axis=0) for k in categories], axis=0)
        unusual = known & (outcomes != usual)
        # If only one thing ever happened, the ratio of two tiny scores would say nothing.
        references[:, ~unusual.any(axis=0)] = np.nan
        counts = bootstrap.by_cell(known.astype(float))
        return cls(bootstrap, scores, references, counts, ~often(bootstrap, unusual))

    def at(self, index: int) -> "Resampled":
        """The scores at the lead with this index, (cells, 1)."""
        scores, references, counts = (
            each[:, [index]] for each in (self.scores, self.references, self.counts)
        )
        return Resampled(self.bootstrap, scores, references, counts, self.rare[[index]])

    @property
    def value(self) -> Floats:
        """The mean score of the cases themselves, at each lead."""
        return ratio(self.scores.sum(axis=0), self.counts.sum(axis=0))

    def mean(self, bootstrap: Bootstrap) -> Floats:
        """The mean score, (1 + resamples, leads)."""
        return self._share_of(self.counts, bootstrap)

    @property
    def skill(self) -> Floats:
        return 1 - self._share_of(self.references, self.bootstrap)

    def _share_of(self, whole: Floats, bootstrap: Bootstrap) -> Floats:
        found = ratio(bootstrap.totals(self.scores), bootstrap.totals(whole))
        found[1:, self.rare] = np.nan
        return found


class Judged(NamedTuple):
    standing: EventStanding
    resampled: Resampled


def often(bootstrap: Bootstrap, happened: Mask) -> Mask:
    """Whether something (starts, ...) happened on enough separate occasions to resample."""
    cells = np.logical_or.reduceat(happened, bootstrap.first_in_cell, axis=0)
    return np.asarray(cells.sum(axis=0) >= _FEWEST_OCCASIONS)


def bootstraps(cases: Cases, seed: int = 0) -> Bootstraps:
    """Each event's resamples. A long path ties more starts together, and needs longer blocks."""
    usual = cache(partial(block_length, cases))
    over = cache(lambda block: Bootstrap.over(cases, block=block, seed=seed))
    return lambda rule: over(max(usual(), _SPANS_IN_BLOCK * rule.span))


def event_table(cases: Sequence[Cases]) -> pd.DataFrame:
    """A row for each forecast, event and lead. Each forecast is scored on its own cases."""
    parts: list[pd.DataFrame] = []
    for each in (each for each in cases if each.events and each.known.any()):
        resamples, rows = bootstraps(each), {event: list[Any]() for event in each.events}
        batch = max(_CASES_AT_ONCE // len(each.starts), 1)
        for first in range(0, len(each.leads), batch):
            for event, found in each_event(each.take(lead=slice(first, first + batch))):
                keys = each.name, each.lookahead, event.rule.name, found.source, found.leads
                columns = dict(zip(_KEYS, (*keys, found.known.sum(axis=0)), strict=True))
                columns |= _scores(event.rule, found, resamples) | {"synthetic": each.synthetic}
                rows[event].append(pd.DataFrame(columns))
        parts += chain(*rows.values())
    names = [*_KEYS, *(score + end for score in ("brier", "rps") for end in _SKILL)]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    if any(each.synthetic for each in cases):
        names.append("synthetic")
    return table.reindex(columns=names)


def _scores(rule: Event, found: EventCases, resamples: Bootstraps) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    if found.source not in GIVEN:
        return columns
    scores: list[EventScore] = ["brier", "rps"] if rule.ranked else ["brier"]
    for score in scores:
        resampled = Resampled.of(found, score, resamples(rule))
        values = resampled.value, *resampled.bootstrap.band(resampled.skill)
        columns |= {score + end: each for end, each in zip(_SKILL, values, strict=True)}
    return columns


def nearest_lead(rule: Event, leads: Integers, lead: int) -> int | None:
    """Of the leads at which an event applies, the nearest to this one."""
    own = leads[rule.applies(leads)]
    return int(own[np.argmin(np.abs(own - lead))]) if own.size else None


def judge(cases: Cases, lead: int, resamples: Bootstraps) -> dict[str, Judged]:
    """Each event at the lead of a comparison, or the nearest at which it applies."""
    leads = {e.rule.name: nearest_lead(e.rule, cases.leads, lead) for e in cases.events}
    judged = {}
    for event, found in each_event(
        cases.select(leads=[e for e in leads.values() if e is not None])
    ):
        rule, own = event.rule, leads[event.rule.name] or 0
        score: EventScore = "rps" if rule.ranked else "brier"
        resampled = Resampled.of(found, score, resamples(rule)).at(found.leads.tolist().index(own))
        standing = EventStanding(
            *(cases.name, cases.lookahead, rule.name, rule.text, own, found.source, score),
            value=float(resampled.value[0]),
            skill=resampled.bootstrap.interval(resampled.skill[:, 0]),
        )
        judged[rule.name] = Judged(standing, resampled)
    return judged


def event_differences(
    judged: Mapping[str, dict[str, Judged]], pairs: Iterable[tuple[str, str]]
) -> tuple[EventDifference, ...]:
    """For each pair of forecasts, the events for which both have a score."""
    found = []
    for name, against in pairs:
        for event, (_, one) in judged[name].items():
            contrast = _contrast(one, judged[against][event].resampled)
            if np.isfinite(contrast.value):
                found.append(EventDifference(name, against, event, contrast))
    return tuple(found)


def _contrast(one: Resampled, other: Resampled) -> Contrast:
    @cache
    def difference(bootstrap: Bootstrap) -> Floats:
        return (one.mean(bootstrap) - other.mean(bootstrap))[:, 0]

    bootstrap = one.bootstrap.suited_to(difference)
    return Contrast.of(Interval(*map(float, bootstrap.difference_band(difference(bootstrap)))))
