"""Tables of how well forecasts gave the probabilities of events, at the lead of the comparison."""

import math

from calibrate.report import choices
from calibrate.report.text.cells import Heading, Row, Table, number
from calibrate.report.text.comparison import verdict_cells
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Contrast, Interval
from calibrate.verification.baselines import GUIDED, REFERENCE
from calibrate.verification.events.probabilities import GIVEN
from calibrate.verification.events.skill import EventStanding

_SCORES = {"brier": "Brier", "rps": "RPS"}
_CRPS = "(all values)"  # which no event can be named
_REASONS = {
    "no paths": "No paths: a forecast for each lead on its own cannot say how leads go together.",
    "no spread": "No spread: a mean alone gives no probabilities.",
    "not counted": "Not counted: that needs the same event and training period in both runs.",
}


def event_skill_table(results: Results) -> Table:
    """The recommended forecast's skill, and its difference from the guidance or the regression."""
    name, found = _subject(results)
    differences = _differences(results, name)
    rival = next((e for e in (*GUIDED, REFERENCE) if e in differences), REFERENCE)
    against = differences.get(rival, {})
    rows, others = [], [each for each in results.comparison.events if each.name == rival]
    lacking = {each.event: each.source for each in others if each.source not in GIVEN}
    for each in found:
        cells = [each.event, each.definition, str(each.lead), _SCORES[each.score], *_skill(each)]
        versus = (lacking[each.event], "") if each.event in lacking else _cells(against, each.event)
        rows.append(Row([*cells, *versus]))
    if rows and _CRPS in against:
        lead = str(results.comparison.lead)
        rows.append(Row([_CRPS, "", lead, "CRPS", "", "", *_cells(against, _CRPS)]))
    headings: list[str | Heading] = [
        *("Event", Heading("Definition"), "Lead", "Score", "Skill"),
        *(Heading("95% interval", "95% interval"), f"Against {rival}", Heading("95% interval")),
    ]
    mode = ", with look-ahead" if found and found[0].lookahead else ""
    note = f"{choices.subject(results, name)}{mode}: skill is 0 for climatology, 1 if perfect."
    return Table(headings, rows, 4, "\n".join([note, *_reasons(rows)])).without_blanks()


def all_event_skills_table(results: Results) -> Table:
    """A row for each forecast and a column for each event."""
    standings, rows = _standings(results), []
    for (name, lookahead), found in standings.items():
        if name != "climatology":
            rows.append(Row([name, *(_skill(each)[0] for each in found)], name, lookahead))
    events = next(iter(standings.values()), [])
    headings = [f"{each.event.replace('_', ' ')} at {each.lead}" for each in events]
    return Table(["Forecast", *headings], rows, 1, " ".join(_reasons(rows)))


def event_differences_table(results: Results) -> Table:
    """The recommended forecast's scores less those of each other forecast."""
    name, found = _subject(results)
    if not results.comparison.events:
        raise NotApplicable("No event was verified.")
    scores = {_CRPS: "CRPS"} | {each.event: _SCORES[each.score] for each in found}
    rows = [
        Row([rival, event, score, *_cells(against, event)], rival)
        for rival, against in _differences(results, name).items()
        for event, score in scores.items()
        if event in against
    ]
    return Table(["Against", "Event", "Score", f"Difference of {name}", "95% interval"], rows, 5)


def _standings(results: Results) -> dict[tuple[str, bool], list[EventStanding]]:
    found: dict[tuple[str, bool], list[EventStanding]] = {}
    for each in results.comparison.events:
        found.setdefault((each.name, each.lookahead), []).append(each)
    return found


def _subject(results: Results) -> tuple[str, list[EventStanding]]:
    """The recommended forecast or, if it gave no probabilities, the first that did."""
    standings = _standings(results)
    for name in choices.recommended(results), *choices.contenders(results):
        found = standings.get((name, False)) or standings.get((name, True), [])
        if any(each.source in GIVEN for each in found):
            return name, found
    return choices.recommended(results), []


def _differences(results: Results, name: str) -> dict[str, dict[str, Contrast]]:
    """This forecast's scores less each rival's, by rival and then by event."""
    comparison, found = results.comparison, dict[str, dict[str, Contrast]]()
    pairs = [(e.name, e.against, _CRPS, e.crps) for e in comparison.differences]
    pairs += [(e.name, e.against, e.event, e.difference) for e in comparison.event_differences]
    for first, second, event, each in pairs:
        if second == name:
            each = Contrast.of(Interval(-each.value, -each.high, -each.low))
        if name in (first, second):
            own = found.setdefault(first if second == name else second, {})
            if not math.isnan(each.value):
                own[event] = each
    return found


def _cells(against: dict[str, Contrast], event: str) -> tuple[str, str]:
    return verdict_cells(against.get(event), 4)


def _skill(standing: EventStanding) -> tuple[str, str]:
    if standing.source not in GIVEN:
        return standing.source, ""
    skill = standing.skill
    low, high = number(skill.low, 3), number(skill.high, 3)
    return number(skill.value, 3), f"{low} to {high}" if low else ""


def _reasons(rows: list[Row]) -> list[str]:
    return [text for source, text in _REASONS.items() if any(source in e.cells for e in rows)]
