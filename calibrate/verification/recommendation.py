"""Which of several forecasts comes first."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from calibrate.verification.assessment import within_horizon
from calibrate.verification.contrasts import Contrast, ProperScore, Resampled, shared_score


@dataclass(frozen=True)
class Choice:
    """The forecast with the lowest mean `score` from the first of the `leads` to the second.

    It was chosen `among` these, and `margin` is its score less that of the `runner_up`.
    """

    name: str
    among: tuple[str, ...]
    leads: tuple[int, int]
    score: ProperScore
    runner_up: str | None = None
    margin: Contrast | None = None


def choose(forecasts: Mapping[str, Resampled], *, by_horizon: bool) -> Choice | None:
    """The forecast with the best proper score over the leads within the longest horizon.

    If `by_horizon`, it is one of those whose horizon is not clearly shorter than the longest.
    """
    if by_horizon:
        forecasts = _longest(forecasts)
    if not forecasts:
        return None
    among, span = tuple(forecasts), within_horizon(*forecasts.values())
    # Among like horizons, a forecast without a spread does not keep the others' from counting.
    spread = {name: e for name, e in forecasts.items() if shared_score([e], span) != "rmse"}
    if by_horizon and spread:
        forecasts = spread
    score = shared_score(forecasts.values(), span)
    name, *others = sorted(forecasts, key=lambda each: forecasts[each].value(score, span))
    leads = forecasts[name].leads[span]
    choice = name, among, (int(leads[0]), int(leads[-1])), score
    if not others:
        return Choice(*choice)
    return Choice(*choice, others[0], forecasts[name].against(forecasts[others[0]], score, span))


def _longest(forecasts: Mapping[str, Resampled]) -> dict[str, Resampled]:
    """The forecast with the longest horizon, and those whose horizons are not clearly shorter."""
    known = {name: e for name, e in forecasts.items() if not math.isnan(e.horizon.value)}
    if not known:
        return {}
    longest = max(known.values(), key=lambda each: each.horizon.value)
    return {
        name: each
        for name, each in known.items()
        if not each.against(longest, "horizon", each.span).clear
    }
