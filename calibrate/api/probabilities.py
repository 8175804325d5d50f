"""The probabilities of events that go with a real-time forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.forecast import Forecasts, Outlook
from calibrate.io.forecasts.fields import WithProbabilities
from calibrate.measures.categories import Probabilities
from calibrate.mjo import CONVENTIONS
from calibrate.mjo.phases import BY_WEEK, by_week
from calibrate.verification.events.choice import (
    chosen_events,
    require_leads,
    verifiable_events,
    without_tied_terciles,
)
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.counting import tallies
from calibrate.verification.events.wording import Wanted, named
from calibrate.waiting import waiting

_MEMBERS = 10_000  # for probabilities that are right to the printed percent
_MOST_STARTS = 100
_MEMBER_VALUES = 20_000_000  # for one start


@dataclass(frozen=True, eq=False)
class Chances:
    """`values` is (starts, leads, categories), and `meanings` defines each category by its name."""

    starts: Integers
    values: Floats
    meanings: dict[str, str]
    notes: tuple[str, ...] = ()

    @classmethod
    @waiting("finding the probabilities of events")
    def asked(
        cls, outlook: Outlook, given: bool | None, wanted: Wanted, members: int | None
    ) -> Self:
        """The events of the study and those `wanted`, counted among many members or `members`.

        That takes longer than the forecast itself, so many starts have them only on request.
        """
        own, events, notes = named(wanted), list[FittedEvent](), tuple[str, ...]()
        if own and given is False:
            raise InputError("An event is named, but probabilities are turned off. Leave one out.")
        if given or own or (given is None and len(outlook.starts) <= _MOST_STARTS):
            events, notes = _events(outlook, own)
        elif given is None:
            notes = (
                f"A range of over {_MOST_STARTS} starts has no probabilities of events, unless "
                "you ask with --probabilities, or probabilities=True in Python.",
            )
        usual, width = outlook.calibration.ensemble.members, len(outlook.record.columns)
        affordable = _MEMBER_VALUES // (len(outlook.leads) * width) // 2 * 2
        try:
            many = outlook.with_members(members or max(min(_MEMBERS, affordable), usual))
            parts = _counted(many, events)
        except InputError:  # one member in many may diverge where the issued ones do not
            parts = _counted(outlook, events)
        if not parts[0]:
            nothing = np.empty((len(outlook.starts), len(outlook.leads), 0))
            return cls(outlook.starts, nothing, {}, notes)
        columns, meanings = {}, {}
        for rule in (each.rule for each in events):
            counts = np.concatenate([part[rule.name] for part in parts], axis=1)
            shares = np.full(
                (len(rule.categories), len(outlook.starts), len(outlook.leads)), np.nan
            )
            shares[..., rule.applies(outlook.leads)] = Probabilities.of_tally(counts).values
            for k, name in rule.shown.items():
                columns[name] = shares[k]
                meanings[name] = rule.text if rule.wanted else f"{rule.text}: {rule.categories[k]}"
            if (rule.name, rule.text, outlook.record.clock.unit) == ("phase", "phase", "day"):
                weekly = by_week(shares, outlook.record.clock, outlook.starts, outlook.leads)
                columns |= dict(zip(BY_WEEK, weekly, strict=True))
                meanings |= BY_WEEK
        return cls(outlook.starts, np.stack([*columns.values()], axis=-1).round(4), meanings, notes)

    def beside(self, forecasts: Forecasts) -> WithProbabilities:
        rows = np.searchsorted(self.starts, forecasts.starts)
        return WithProbabilities(
            **vars(forecasts), probabilities=self.values[rows], meanings=self.meanings
        )


def _events(outlook: Outlook, own: dict[str, str]) -> tuple[list[FittedEvent], tuple[str, ...]]:
    """Percentiles need the training period, and a start within it may not read its end."""
    calibration, record, leads = outlook.calibration, outlook.record, outlook.leads
    texts = own | {name: text for name, text in calibration.events.items() if name not in own}
    rules = chosen_events(record, record.columns, texts, CONVENTIONS, calibration.strong)
    require_leads(rules, own, int(leads[-1]))
    rules = [each for each in rules if each.applies(leads).any()]
    training = range(0) if calibration.data.options.series else calibration.training(record.clock)
    past = record.within(training if training.stop <= record.span.stop else range(0))
    span = range(int(outlook.starts[0]), int(outlook.starts[-1] + leads[-1]) + 1)
    rules, notes = without_tied_terciles(rules, texts, past)
    events = verifiable_events(rules, own, past, span)
    if not training or len(events) == len(rules):
        return list(events), notes
    return list(events), (
        *notes,
        "Terciles and other percentiles are left out. They need enough of the training period, "
        f"{record.clock.describe(training)}, up to its end and before the start.",
    )


def _counted(outlook: Outlook, events: Sequence[FittedEvent]) -> list[dict[str, Integers]]:
    if not events:
        return [{}]
    chunks = [outlook.latest] if len(outlook.starts) == 1 else outlook.forecasts(members=True)
    return [tallies(chunk, events) for chunk in chunks]
