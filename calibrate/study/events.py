"""The events that a study verifies."""

from collections.abc import Sequence

from calibrate.arrays import Mask
from calibrate.fitting.split import Split
from calibrate.mjo import CONVENTIONS
from calibrate.study.settings import VerificationSettings
from calibrate.verification import Cases
from calibrate.verification.events.choice import (
    chosen_events,
    require_leads,
    verifiable_events,
    without_tied_terciles,
)
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.wording import named

_MANY_STARTS = 1_000


def events_of(
    split: Split, settings: VerificationSettings
) -> tuple[tuple[FittedEvent, ...], tuple[str, ...]]:
    """With notes. Without validation none is fitted, but those named must still make sense."""
    record, own = split.scored, named(settings.events)
    events = chosen_events(record, record.columns, own, CONVENTIONS, settings.strong)
    if not split.validation or record.series:
        return (), ()
    require_leads(events, own, last := int(split.leads[-1]))
    span = range(split.validation.start, split.validation.stop + last)
    events, notes = without_tied_terciles(events, own, past := record.within(split.training))
    return verifiable_events(events, own, past, span), notes


def paths_needed(split: Split, events: Sequence[FittedEvent]) -> int | None:
    """How many to draw for a forecast that is otherwise verified as a Gaussian, if any.

    Fair scores need few, and over many starts their noise averages out.
    """
    if not any(e.rule.span > 1 and e.rule.applies(split.leads).any() for e in events):
        return None
    return 32 if len(split.validation_starts) >= _MANY_STARTS else 128


def forget_members(cases: Cases, lost: Mask) -> None:
    """Empty the tallies of these cases, so that climatology stands in for them."""
    for rule in (each.rule for each in cases.events if each.rule.name in cases.tallies):
        cases.tallies[rule.name][:, lost[:, rule.applies(cases.leads)]] = 0
