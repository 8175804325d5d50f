"""Whether a forecast's spread can be trusted: how often its regions held the outcome."""

import math
from typing import NamedTuple

import numpy as np

from calibrate.report import choices
from calibrate.report.text.cells import Row, Table
from calibrate.study.results import Results
from calibrate.verification import Cases, Interval
from calibrate.verification.baselines import GUIDED
from calibrate.verification.bootstrap import Bootstrap
from calibrate.verification.summary import describe_lead
from calibrate.verification.terms import COVERAGES, averaged_terms, scaled_pairs
from calibrate.words import listed

RIGHT, NARROW, WIDE, UNCLEAR = "about right", "too narrow", "too wide", "unclear"
# What the 50% and the 90% region may hold and still be called about right.
_HALF, _MOST = (0.4, 0.6), (0.85, 0.95)
_VAGUE = 0.75  # An interval for the 90% region that reaches below this vouches for nothing.


class Coverage(NamedTuple):
    """The shares of outcomes within the 50% and the 90% region at one lead."""

    lead: int
    half: Interval
    most: Interval

    @property
    def finding(self) -> str:
        """A fault must be both large enough to matter and beyond chance."""
        half, most = self.half, self.most
        if most.value < _MOST[0] and most.high < 0.9:
            return NARROW
        # A few outcomes may all lie within by chance, which no resample of them would show.
        if most.value > _MOST[1] and most.low > 0.9 and half.low > 0.5:
            return WIDE
        if not _HALF[0] <= half.value <= _HALF[1] and (half.low > 0.5 or half.high < 0.5):
            return f"{WIDE if half.value > 0.5 else NARROW} in the middle"
        return RIGHT if _MOST[0] <= most.value <= _MOST[1] and most.low >= _VAGUE else UNCLEAR


def coverages(results: Results, cases: Cases) -> list[Coverage]:
    """The coverage at the first lead, that of the comparison and the last, given a spread."""
    ahead = cases.leads[cases.leads > 0]
    if cases.covariance is None or not ahead.size:
        return []
    cases = cases.select(leads=[ahead[0], results.lead, ahead[-1]])
    bootstrap = Bootstrap.over(cases, block=results.comparison.block)
    with np.errstate(invalid="ignore", over="ignore"):
        terms = averaged_terms(cases, *scaled_pairs(cases))
    shares = [bootstrap.mean(terms[name], cases.known) for name in COVERAGES]
    found = [
        Coverage(int(lead), *(bootstrap.interval(each[:, k]) for each in shares))
        for k, lead in enumerate(cases.leads)
    ]
    return [each for each in found if not math.isnan(each.most.value)]


def on_spread(results: Results) -> list[str]:
    """Whether the spread of the recommended forecast, or else the leading one, can be trusted."""
    comparison = results.comparison
    if (name := comparison.recommended or comparison.leader) is None:
        return []
    cases = choices.versions(results, name)[0]
    subject = f"spread of {name} with look-ahead" if cases.lookahead else f"spread of {name}"
    if not (found := coverages(results, cases)):
        return [f"{name} gives no spread that can be checked."]
    leads: dict[str, list[str]] = {}
    for each in found:
        leads.setdefault(each.finding, []).append(describe_lead(comparison, each.lead))
    faults = [f"{e} at {listed(at)}" for e, at in leads.items() if e not in (RIGHT, UNCLEAR)]
    if faults:
        sound = f"can be trusted at {listed(leads[RIGHT])}, but" if RIGHT in leads else ""
        answer = f"The {subject} {sound or 'cannot be trusted:'} it is {', and '.join(faults)}."
    elif RIGHT not in leads:
        answer = f"The starts are too few to tell whether the {subject} can be trusted."
    elif UNCLEAR in leads:
        answer = f"The {subject} can be trusted at {listed(leads[RIGHT])}. At "
        answer += f"{listed(leads[UNCLEAR])} the evidence is unclear."
    else:
        answer = f"The {subject} can be trusted at the leads that were checked."
    held = [f"{each.most.value:.0%} at {describe_lead(comparison, each.lead)}" for each in found]
    return [answer, f"Of the outcomes, its 90% region held {listed(held)}."]


def coverage_table(results: Results) -> Table:
    rows = []
    for name in (*choices.contenders(results), *GUIDED):
        if versions := choices.versions(results, name):
            cases = versions[0]
            for each in coverages(results, cases):
                shares = [cell for share in (each.half, each.most) for cell in _cells(share)]
                rows.append(
                    Row([name, each.finding, str(each.lead), *shares], name, cases.lookahead)
                )
    headings = ["Forecast", "Its spread is", f"Lead ({results.comparison.step}s)"]
    headings += ["In the 50% region", "95% interval", "In the 90% region", "95% interval"]
    return Table(headings, rows, 2).without_blanks()


def _cells(share: Interval) -> tuple[str, str]:
    interval = "" if math.isnan(share.low) else f"{share.low:.0%} to {share.high:.0%}"
    return f"{share.value:.0%}", interval
