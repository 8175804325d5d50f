"""A comparison in plain sentences."""

import math

from calibrate.measures import Sampling
from calibrate.report.cells import listed
from calibrate.verification.baselines import BASELINES, GUIDED, REFERENCE
from calibrate.verification.bootstrap import Interval
from calibrate.verification.comparison import Comparison, Standing
from calibrate.verification.contrasts import Contrast
from calibrate.verification.faults import Fault

SYNTHETIC = "The data is synthetic."
SCORE_NAMES = {"log_score": "log score", "crps": "CRPS", "rmse": "RMSE"}
_OBJECTIONS = {
    "mismatch": "does not match the record",
    "unconverged": "comes from a search that has not converged",
    "diverged": "diverged",
    "unskilful": "shows no skill over climatology",
    "beaten": "is clearly worse than the best baseline",
}


def summary(found: Comparison) -> list[str]:
    """What to use, how far ahead, and whether it beats the baselines. The answer comes first."""
    real_time = any(not each.lookahead for each in found.forecasts)
    sentences = [SYNTHETIC] if found.synthetic else []
    if not real_time:
        sentences.append(
            "Every forecast here has seen later data, so none of this is real-time skill "
            "and none is recommended."
        )
    # Of a name that is here twice, this keeps the real-time forecast.
    named = {each.name: each for each in sorted(found.forecasts, key=lambda e: not e.lookahead)}
    if name := found.recommended or found.leader:
        sentences += _answer(found, named[name])
        if found.basis == "proper score":
            sentences += _against_baselines(found, name)
        elif REFERENCE in named:
            sentences += _against_regression(found, name, named[REFERENCE])
        sentences += _against_guidance(found, name)
        sentences += [
            f"{other} would come first, but is not recommended: it {reason}."
            if other == found.leader
            else f"{other} is not recommended: it {reason}."
            for other, reason in found.passed_over.items()
            if other != name
        ]
    elif real_time:
        sentences.append("No real-time forecast but the baselines can be recommended.")
    if real_time:
        sentences += _on_lookahead(found)
    return [
        *sentences,
        f"The horizon is where correlation falls below 0.5, here for {', '.join(found.columns)} "
        f"on {found.starts:,} start{'s' * (found.starts != 1)} from {found.first_start} to "
        f"{found.last_start}.",
        f"Correlation is measured about {found.centre} (centring: {found.centring}).",
    ]


def describe_horizon(found: Comparison, horizon: Interval) -> str:
    if math.isnan(horizon.value):
        return "unknown"
    value, low, high = (
        f"beyond {found.last_lead}" if math.isinf(lead) else f"{lead:.1f}"
        for lead in (horizon.value, horizon.low, horizon.high)
    )
    value += f" {found.step}" + "s" * (value != "beyond 1")
    if math.isnan(horizon.low):
        return f"{value} (too few starts for an interval)"
    if math.isinf(horizon.low):
        return value
    return f"{value} (95% interval {low} to {high})"


def passed_over(found: Comparison) -> dict[str, str]:
    """Each reason is worded to follow the forecast's name."""
    return {
        name: " and ".join(_OBJECTIONS[each] for each in objections)
        for name, objections in found.objections.items()
    }


def describe_fault(fault: Fault) -> str:
    size, at = fault.size, f"at lead {fault.lead}"
    findings = {
        "swapped": f"looks swapped. It follows the record's {'-' * (size < 0)}{fault.followed}, "
        f"with a correlation of {abs(size):.2f} {at}. Check the order and signs of the columns.",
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
            lacking = "log score" + " or coverage" * (smallest < sampling.members_for(d))
            sentences.append(
                f"{name} has no {lacking} where its members are too few: a fair log score of "
                f"{d} column{'s' * (d != 1)} needs {fewest}."
            )
        elif smallest < (fewest := sampling.fewest_for_interval(d)):
            sentences.append(
                f"No verdict rests on the log score of {name}, which is too erratic with fewer "
                f"than {fewest} members."
            )
    return list(dict.fromkeys(sentences))


def _answer(found: Comparison, chosen: Standing) -> list[str]:
    name, reach = chosen.name, found.describe_horizon(chosen.horizon)
    reason = found.passed_over.get(name)
    if chosen.lookahead:
        caveat = [f"However, it {reason}."] if reason else []
        return [f"With look-ahead, {name} comes first: its horizon is {reach}.", *caveat]
    if reason:
        return [
            f"No forecast is recommended: {name} {reason}.",
            f"In real time its horizon is {reach}.",
        ]
    beaten = found.basis == "horizon" and any(
        _loses_to(found, name, other) for other in (REFERENCE, *GUIDED)
    )
    choice = f"Baselines aside, {name} comes first" if beaten else f"Use {name}"
    return [f"{choice}: in real time its horizon is {reach}."]


def _against_baselines(found: Comparison, name: str) -> list[str]:
    assessed = next(each for each in found.assessments if each.name == name)
    difference, reach, sentences = assessed.difference, assessed.skilful_to, []
    if reach is not None:
        last = ", the last lead" * (reach == found.last_lead)
        sentences.append(
            f"Its skill over climatology lasts to {describe_lead(found, reach)}{last}."
        )
    if difference is not None:
        at, score = describe_lead(found, found.lead), SCORE_NAMES[assessed.score]
        against = f"At {at} the best baseline is {assessed.baseline}. Against that, its {score}"
        if not assessed.has_intervals:
            sentences.append(f"{against} differs by {difference.value:+.3g}.")
        elif difference.verdict == "better" and (reach or 0) < found.lead:
            sentences.append(
                f"At {at} the climatology of the verified period itself does as well, so a lead "
                "over the baselines there is not skill."
            )
        else:
            sentences.append(
                f"{against} is {_word(difference)}: {difference.value:+.3g} (95% interval "
                f"{difference.low:+.3g} to {difference.high:+.3g})."
            )
    if not assessed.has_intervals:
        sentences.append(
            "The starts are too few, or the record changes too slowly, to tell any of this from "
            "chance."
        )
    return sentences


def _loses_to(found: Comparison, name: str, baseline: str) -> bool:
    """By the first of horizon, RMSE and log score in which they clearly differ."""
    clear = (
        contrast.verdict
        for each in found.differences
        if (each.name, each.against) == (name, baseline)
        for contrast in (each.horizon, each.rmse, each.log_score)
        if contrast.verdict != "no clear difference"
    )
    return next(clear, None) == "worse"


def _against_regression(found: Comparison, name: str, regression: Standing) -> list[str]:
    pair = next(d for d in found.differences if (d.name, d.against) == (name, REFERENCE))
    verb = {"better": "beats", "worse": "falls short of"}.get(
        pair.horizon.verdict, "is not clearly different from"
    )
    sentences = [
        f"In horizon it {verb} the plain regression, which reaches "
        f"{found.describe_horizon(regression.horizon)}."
    ]
    scores = {"RMSE": pair.rmse, "log score": pair.log_score}
    verdicts = [
        f"its {score} is {_word(each)}"
        for score, each in scores.items()
        if not math.isnan(each.low)
    ]
    if verdicts:
        at = describe_lead(found, found.lead)
        sentences.append(f"Against the regression at {at}, {' and '.join(verdicts)}.")
    return sentences


def _against_guidance(found: Comparison, name: str) -> list[str]:
    sentences, at = [], describe_lead(found, found.lead)
    for pair in (e for e in found.differences if e.name == name and e.against in GUIDED):
        scores = {"horizon": pair.horizon, f"RMSE at {at}": pair.rmse, "log score": pair.log_score}
        if words := [f"its {k} is {_word(e)}" for k, e in scores.items() if e.low < e.high]:
            sentences.append(f"Against the {pair.against}, {listed(words)}.")
    return sentences


def _on_lookahead(found: Comparison) -> list[str]:
    sentences, ahead = [], [each for each in found.forecasts if each.lookahead]
    if any(each.name in BASELINES for each in ahead):
        sentences.append("The baselines have seen later data, so theirs is not real-time skill.")
    ahead = [e for e in ahead if e.name not in BASELINES and not math.isnan(e.horizon.value)]
    if ahead:
        best = max(ahead, key=lambda each: each.horizon.value)
        sentences.append(
            f"With look-ahead, the horizon of {best.name} is "
            f"{found.describe_horizon(best.horizon)}. That uses later data and is no forecast."
        )
    return sentences


def _word(contrast: Contrast) -> str:
    return contrast.verdict.replace("no clear difference", "not clearly different")


def describe_lead(found: Comparison, lead: int) -> str:
    return f"{lead} {found.step}{'s' * (lead != 1)}"
