"""A comparison in plain sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from calibrate.measures import Sampling
from calibrate.verification.assessment import Assessment
from calibrate.verification.baselines import BASELINES, GUIDED, REFERENCE
from calibrate.verification.bootstrap import Interval
from calibrate.verification.contrasts import Contrast
from calibrate.verification.faults import Fault
from calibrate.words import counted, listed

if TYPE_CHECKING:
    from calibrate.verification.comparison import Comparison, Standing

SYNTHETIC = "The data is synthetic."
SCORE_NAMES = {"log_score": "log score", "crps": "CRPS", "rmse": "RMSE"}
_OBJECTIONS = {
    "mismatch": "does not match the record",
    "unconverged": "comes from a search that has not converged",
    "diverged": "diverged",
    "unproven": "has too few starts to tell skill from chance",
    "unskilful": "shows no skill over climatology",
    "beaten": "is clearly worse than the best baseline",
    "overconfident": "is skilful but overconfident",
    "underconfident": "is skilful but underconfident",
}


def summary(found: Comparison) -> list[str]:
    """What to use, how far ahead, and whether it beats the baselines. The answer comes first."""
    sentences = [SYNTHETIC] if found.synthetic else []
    _, *details = _on_the_best(found)
    sentences += [*answers(found), *details, *_on_lookahead(found)]
    baselines = [each.lookahead for each in found.forecasts if each.name in BASELINES]
    if any(baselines) and not _all_ahead(found):
        sentences.append("The baselines have seen later data, so theirs is not real-time skill.")
    starts = "1 start" if found.starts == 1 else f"{found.starts:,} starts"
    return [
        *sentences,
        f"The horizon is where correlation falls below 0.5, here for {', '.join(found.columns)} "
        f"on {starts} from {found.first_start} to {found.last_start}, "
        f"measured about {found.centre} (centring: {found.centring}).",
    ]


def answers(found: Comparison) -> list[str]:
    """The sentences that the summary leads with, of which the last is the recommendation."""
    recommendation, *_ = _on_the_best(found)
    if _all_ahead(found):
        return [
            "Every forecast here has seen later data, so none of this is real-time skill "
            "and none is recommended.",
            recommendation,
        ]
    ahead, real_time = _contenders(found, lookahead=True), _contenders(found, lookahead=False)
    if len(ahead) < 2:
        return [recommendation]
    # A study of several strategies with look-ahead asks first of all how those compare.
    posed = f"With look-ahead, the horizon is {_horizons(found, [*ahead.values()])}."
    if not (remaining := [real_time[name] for name in ahead if name in real_time]):
        return [posed, "That uses later data and is no forecast.", recommendation]
    remaining += [e for e in found.forecasts if e.name == REFERENCE and not e.lookahead]
    left = f"That uses later data. In real time it is {_horizons(found, remaining)}."
    return [posed, left, recommendation]


def describe_lead(found: Comparison, lead: int) -> str:
    return counted(lead, found.step)


def describe_leads(found: Comparison, leads: tuple[int, int]) -> str:
    """Where scores were taken, as in "over leads of 1 to 12 days"."""
    first, last = leads
    if first == last:
        return f"at {describe_lead(found, last)}"
    return f"over leads of {first} to {describe_lead(found, last)}"


def describe_horizon(found: Comparison, horizon: Interval) -> str:
    value = _reach_in_steps(found, horizon.value)
    if math.isnan(horizon.value) or math.isinf(horizon.low):
        return value
    if math.isnan(horizon.low):
        return f"{value} (too few starts for an interval)"
    return f"{value} (95% interval {_reach(found, horizon.low)} to {_reach(found, horizon.high)})"


def passed_over(found: Comparison) -> dict[str, str]:
    """The reason against each forecast, worded to follow its name."""
    return {
        name: " and ".join(_OBJECTIONS[each] for each in objections)
        for name, objections in found.objections.items()
    }


def describe_fault(fault: Fault) -> str:
    size, at = fault.size, f"at lead {fault.lead}"
    followed = f"-{fault.followed}" if size < 0 else fault.followed
    findings = {
        "swapped": f"looks swapped. It follows the record's {followed}, with a correlation of "
        f"{abs(size):.2f} {at}. Check the order and signs of the columns.",
        "sign": f"seems to have the wrong sign. Its correlation with the record is {size:.2f} "
        f"{at}. Check the sign convention.",
        "scale": f"seems to have the wrong scale. It varies {size:.3g} times as much as the "
        f"record {at}. Check its units.",
        "offset": f"has a large offset. On average it lies {abs(size):.3g} "
        f"{'below' if size < 0 else 'above'} the record {at}. Check that both are anomalies or "
        "both are full values, in the same units.",
    }
    return f"{fault.forecast}: {fault.column} {findings[fault.kind]}"


def on_ensemble_sizes(found: Comparison) -> list[str]:
    """What a reader should know of the scores of small ensembles."""
    sentences, d = [], len(found.columns)
    for name, smallest, largest, antithetic in found.ensembles:
        sampling = Sampling(smallest, antithetic)
        count = f"{smallest} to {largest}" if largest > smallest else smallest
        if name == "guidance":
            sentences.append(
                f"The guidance has {count} members. Its log score, CRPS, coverage and spread are "
                "what unlimited members would reach. Its RMSE and horizon are as issued."
            )
        elif not antithetic:
            sentences.append(
                f"{name} has {count} members. Its log score, CRPS, coverage and spread allow for "
                "that ensemble size. Its RMSE and horizon are as issued, but a verdict on them "
                "must also hold for unlimited members."
            )
        if smallest < (fewest := sampling.fewest_for_log_score(d)):
            lacking = "log score or coverage" if smallest < sampling.members_for(d) else "log score"
            columns = "1 column" if d == 1 else f"{d} columns"
            sentences.append(
                f"{name} has no {lacking} where its members are too few: a fair log score of "
                f"{columns} needs {fewest}."
            )
        elif smallest < (fewest := sampling.fewest_for_interval(d)):
            sentences.append(
                f"No verdict rests on the log score of {name}, which is too erratic with fewer "
                f"than {fewest} members."
            )
    return list(dict.fromkeys(sentences))


def _contenders(found: Comparison, *, lookahead: bool) -> dict[str, Standing]:
    own = (each for each in found.forecasts if each.name not in BASELINES)
    return {each.name: each for each in own if each.lookahead == lookahead}


def _all_ahead(found: Comparison) -> bool:
    return all(each.lookahead for each in found.forecasts)


def _on_lookahead(found: Comparison) -> list[str]:
    """Beside real-time forecasts, the horizon of one with look-ahead, or how several differ."""
    ahead = _contenders(found, lookahead=True)
    if not ahead or _all_ahead(found):
        return []
    if len(ahead) == 1:
        (only,) = ahead.values()
        return [
            f"With look-ahead, the horizon of {only.name} is "
            f"{describe_horizon(found, only.horizon)}. That uses later data and is no forecast."
        ]
    clear = [
        (each.name, each.against) if each.horizon.value > 0 else (each.against, each.name)
        for each in found.lookahead_differences
        if each.horizon.clear
    ]
    if not (shorter := [name for name in ahead if any(name == loser for _, loser in clear)]):
        return ["With look-ahead, the differences in horizon could be chance."]
    longer = [name for name in ahead if all((name, each) in clear for each in shorter)]
    rivals = listed(longer) if longer else "at least one other"
    verb = "falls" if len(shorter) == 1 else "fall"
    return [f"With look-ahead, {listed(shorter)} {verb} clearly short of {rivals}."]


def _on_the_best(found: Comparison) -> list[str]:
    """The forecast to use, or else the one that comes first, and the reasons against the rest."""
    contenders = _contenders(found, lookahead=_all_ahead(found))
    name = found.recommended or found.leader
    if name is None or name not in contenders:
        return ["No real-time forecast but the baselines can be recommended."]
    chosen, reasons = contenders[name], found.passed_over
    reach = describe_horizon(found, chosen.horizon)
    if chosen.lookahead:
        sentences = [f"With look-ahead, {name} comes first: its horizon is {reach}."]
    elif found.recommended:
        sentences = [f"Use {name}: in real time its horizon is {reach}."]
    elif len(reasons) == 1:
        sentences = [
            f"No forecast is recommended: {name} {reasons.pop(name)}.",
            f"In real time its horizon is {reach}.",
        ]
    else:
        if len(set(reasons.values())) > 1:
            why = f"{name} {reasons.pop(name)}"
        else:
            why, reasons = f"each {reasons[name]}", {}
        sentences = [
            f"No forecast is recommended for real time: {why}.",
            f"Baselines aside, {name} comes first, with a horizon of {reach}.",
        ]
    assessment = next(each for each in found.assessments if each.name == name)
    return [
        *sentences,
        *_against_rivals(found, name),
        *_against_references(found, name),
        *_within_horizon(found, assessment),
        *_on_skill(found, assessment),
        *_not_recommended(found, reasons),
    ]


def _against_rivals(found: Comparison, name: str) -> list[str]:
    """The paired differences of a strategy from the forecasts that were given, if either leads."""
    horizons = {each.name: each.horizon for each in found.forecasts}
    sentences, at = [], describe_lead(found, found.lead)
    for pair in found.differences:
        given = pair.name in found.tuned and pair.against not in (*found.tuned, *BASELINES)
        if given and name in (pair.name, pair.against):
            reach = _reach_in_steps(found, horizons[pair.against].value)
            findings = [f"its RMSE is {_finding(pair.rmse)}"]
            if not math.isnan(pair.crps.value):
                findings.append(f"its CRPS is {_finding(pair.crps)}")
            sentences.append(
                f"Against {pair.against} ({reach}), the horizon of {pair.name} is "
                f"{_finding(pair.horizon, f' {found.step}s')}. At {at} {', and '.join(findings)}."
            )
    return sentences


def _against_references(found: Comparison, name: str) -> list[str]:
    """The paired differences from the guidance and the blend, or else from the regression."""
    pairs = {each.against: each for each in found.differences if each.name == name}
    horizons = {each.name: each.horizon for each in found.forecasts}
    sentences, at = [], describe_lead(found, found.lead)
    for pair in (pairs[each] for each in GUIDED if each in pairs):
        findings = [
            f"its horizon is {_finding(pair.horizon, f' {found.step}s')}",
            f"its RMSE at {at} is {_finding(pair.rmse)}",
        ]
        reach = _reach_in_steps(found, horizons[pair.against].value)
        sentences.append(f"Against the {pair.against} ({reach}), {', and '.join(findings)}.")
    if found.basis == "horizon" and REFERENCE in pairs and found.recommended and not sentences:
        verbs = {"better": "beats", "worse": "falls short of"}
        verb = verbs.get(pairs[REFERENCE].horizon.verdict, "is not clearly different from")
        reach = describe_horizon(found, horizons[REFERENCE])
        sentences.append(f"In horizon it {verb} the plain regression, which reaches {reach}.")
    return sentences


def _within_horizon(found: Comparison, assessment: Assessment) -> list[str]:
    """The mean scores against the baseline, on which the verdict rests."""
    if assessment.difference is None or assessment.rmse is None:
        return []
    leads = describe_leads(found, assessment.leads)
    if assessment.skilful_to is None and assessment.difference.verdict == "better":
        return [
            f"The climatology of the verified period itself does as well {leads}, so a lead over "
            "the baselines there is not skill."
        ]
    baseline = assessment.baseline
    if baseline in (REFERENCE, *GUIDED):
        baseline = f"the {baseline}"
    scores = {"rmse": assessment.rmse, assessment.score: assessment.difference}
    findings = [f"its {SCORE_NAMES[score]} is {_finding(each)}" for score, each in scores.items()]
    return [f"Against {baseline} {leads}, {', and '.join(findings)}."]


def _on_skill(found: Comparison, assessment: Assessment) -> list[str]:
    sentences, reach, fault = [], assessment.skilful_to, assessment.spread_fault
    if reach is not None and found.basis == "proper score":
        last = ", the last lead" if reach == found.last_lead else ""
        sentences.append(
            f"Its skill over climatology lasts to {describe_lead(found, reach)}{last}."
        )
    if reach is not None and fault:
        sentences.append(
            f"It is skilful but {fault.name}: at {describe_lead(found, fault.lead)} its spread is "
            f"{fault.ratio:.2g} times its RMSE."
        )
    if not assessment.has_intervals:
        return [
            "An interval needs starts that span many times as long as the record takes to change, "
            "so any of this may be chance."
        ]
    return sentences


def _not_recommended(found: Comparison, reasons: dict[str, str]) -> list[str]:
    """A sentence for each reason, with the forecasts that it rules out."""
    sentences, groups = [], dict[str, list[str]]()
    for name, reason in reasons.items():
        if name == found.leader and found.recommended:
            sentences.append(f"{name} would come first, but is not recommended: it {reason}.")
        else:
            groups.setdefault(reason, []).append(name)
    for reason, names in groups.items():
        if len(names) == 1:
            sentences.append(f"{names[0]} is not recommended: it {reason}.")
        else:
            sentences.append(f"{listed(names)} are not recommended: each {reason}.")
    return sentences


def _finding(contrast: Contrast, unit: str = "") -> str:
    """A difference in words and numbers, as in "better (-0.05, 95% interval -0.08 to -0.03)"."""
    numbers = contrast.value, contrast.low, contrast.high
    size = max((abs(each) for each in numbers if math.isfinite(each)), default=0)
    form = f"+z.{max(1 - math.floor(math.log10(size)), 1)}f" if 1e-5 < size < 1e5 else "+.2g"
    value, low, high = (format(each, form) for each in numbers)
    if math.isnan(contrast.low):
        return f"different by {value}{unit}"
    word = contrast.verdict if contrast.clear else "not clearly different"
    return f"{word} ({value}{unit}, 95% interval {low} to {high})"


def _horizons(found: Comparison, standings: Sequence[Standing]) -> str:
    """Several horizons, as in "20.1 days for a and 29.8 for b"."""
    first, *rest = standings
    words = [f"{_reach_in_steps(found, first.horizon.value)} for {first.name}"]
    return listed(words + [f"{_reach(found, e.horizon.value)} for {e.name}" for e in rest])


def _reach(found: Comparison, horizon: float) -> str:
    if math.isnan(horizon):
        return "unknown"
    return f"beyond {found.last_lead}" if math.isinf(horizon) else f"{horizon:.1f}"


def _reach_in_steps(found: Comparison, horizon: float) -> str:
    if math.isinf(horizon):
        return f"beyond {describe_lead(found, found.last_lead)}"
    return "unknown" if math.isnan(horizon) else f"{horizon:.1f} {found.step}s"
