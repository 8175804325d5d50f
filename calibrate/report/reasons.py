"""Why the recommended forecast won, in words that follow the rule which chose it."""

import math

from calibrate.report.cells import listed, number
from calibrate.report.summary import SCORE_NAMES, describe_lead
from calibrate.verification import BASELINES, Comparison, Difference, Standing
from calibrate.verification.contrasts import PROPER

_UNCLEAR = "no clear difference"


def why_recommended(found: Comparison) -> list[str]:
    if (name := found.recommended) is None:
        return []
    entered = [e for e in found.forecasts if not e.lookahead and e.name not in BASELINES]
    candidates = {each.name: each for each in entered if each.name not in found.objections}
    if len(candidates) == 1:
        others = " that was not passed over" * (len(entered) > 1)
        return [f"Baselines aside, {name} is the only real-time forecast{others}."]
    explain = _by_horizon if found.basis == "horizon" else _by_score
    return [
        *explain(found, name, candidates),
        "It was chosen on the starts that it is scored on, which flatters it a little.",
    ]


def _by_horizon(found: Comparison, name: str, candidates: dict[str, Standing]) -> list[str]:
    ranked = [each for each in candidates.values() if not math.isnan(each.horizon.value)]
    longest, *rest = sorted(ranked, key=lambda each: (-each.horizon.value, each.rmse))
    close = [e for e in rest if _pair(found, e.name, longest.name).horizon.verdict == _UNCLEAR]
    if not close:
        return [f"{name} wins because its real-time horizon is clearly the longest."]
    tied = {each.name: each for each in (longest, *close)}
    horizons = (
        f"{'It' if longest.name == name else longest.name} has the longest real-time horizon, but "
        f"not clearly longer than that of {listed([each.name for each in close])}"
    )
    if math.isnan(tied[name].log_score):
        return [f"{name} wins narrowly. {horizons}, and there is no log score to tell them apart."]
    at = describe_lead(found, found.lead)
    return [
        f"{name} wins on the log score.",
        f"{horizons}.",
        f"Among these, {name} has the lowest log score at {at}.",
        *_margin(found, name, tied, "log_score"),
    ]


def _by_score(found: Comparison, name: str, candidates: dict[str, Standing]) -> list[str]:
    own = [each.score for each in found.assessments if each.name in candidates]
    score = max(own, key=PROPER.index)  # the first that all of them have
    return [
        f"{name} wins because it has the lowest {SCORE_NAMES[score]} at "
        f"{describe_lead(found, found.lead)} of the {len(candidates)} forecasts that show skill "
        "over climatology and are not clearly worse than the best baseline.",
        *(_margin(found, name, candidates, score) if score == "log_score" else ()),
    ]


def _margin(found: Comparison, name: str, rivals: dict[str, Standing], score: str) -> list[str]:
    values = {other: getattr(each, score) for other, each in rivals.items()}
    others = [other for other, value in values.items() if other != name and math.isfinite(value)]
    if not others:
        return []
    second = min(others, key=values.__getitem__)
    clear = getattr(_pair(found, name, second), score).verdict != _UNCLEAR
    return [
        f"That is {number(values[name], 3)}, against {number(values[second], 3)} for {second}: "
        + ("a clear difference." if clear else "a difference that may be chance.")
    ]


def _pair(found: Comparison, *names: str) -> Difference:
    return next(each for each in found.differences if {each.name, each.against} == {*names})
