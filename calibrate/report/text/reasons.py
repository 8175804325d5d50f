"""Why the recommended forecast won, in words that follow the rule which chose it."""

from calibrate.report.text.cells import number
from calibrate.verification import Comparison
from calibrate.verification.summary import SCORE_NAMES, describe_leads
from calibrate.words import listed

_FLATTERED = "It was chosen on the starts that it is scored on, which flatters it a little."


def why_recommended(found: Comparison) -> list[str]:
    if (choice := found.choice) is None:
        return []
    name, entered = choice.name, len(found.assessments)
    if entered - len(found.objections) == 1:
        others = " that was not passed over" if entered > 1 else ""
        return [f"Baselines aside, {name} is the only real-time forecast{others}."]
    if len(choice.among) == 1:
        return [f"{name} wins because its real-time horizon is clearly the longest.", _FLATTERED]
    if choice.margin is None:
        return [f"{name} wins because it alone of the longest horizons has a spread.", _FLATTERED]
    score, among = SCORE_NAMES[choice.score], listed(choice.among)
    if found.basis == "horizon":
        field = f"{among} have the longest real-time horizons, and none is clearly the longest."
    else:
        field = f"{among} have skill, and no baseline clearly beats them."
    chance = "a clear difference" if choice.margin.clear else "a difference that may be chance"
    return [
        f"{name} wins on the {score} {describe_leads(found, choice.leads)}.",
        field,
        f"Its {score} less that of {choice.runner_up}, the next best, is "
        f"{number(choice.margin.value, 3)}: {chance}.",
        _FLATTERED,
    ]
