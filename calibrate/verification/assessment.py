"""Whether a forecast has skill, judged by a proper score against climatology and the baselines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrate.arrays import complete
from calibrate.data import Record
from calibrate.verification.bootstrap import Bootstrap
from calibrate.verification.cases import Cases
from calibrate.verification.climate import in_season, spread_harmonics
from calibrate.verification.contrasts import PROPER, Contrast, ProperScore, Resampled


@dataclass(frozen=True)
class Assessment:
    """A forecast judged by the best proper `score` that it has at the lead of the comparison.

    `baseline` has the lowest such score of the baselines, and `difference` is from it. The forecast
    is clearly better than climatology up to the lead `skilful_to`, which is None if it is not.
    Without intervals, a lower score has to do for that.
    """

    name: str
    lookahead: bool
    score: ProperScore
    baseline: str | None
    difference: Contrast | None
    skilful_to: int | None
    has_intervals: bool


def assess(
    cases: Cases,
    forecasts: Mapping[str, Resampled],
    baselines: Mapping[str, Resampled],
    bootstrap: Bootstrap,
    index: int,
    lookahead: bool,
) -> dict[str, Assessment]:
    """Judge forecasts of the same `cases`, at the lead with this index."""
    climatology, found = Resampled.of(_hindsight_climatology(cases), bootstrap), {}
    for name, forecast in forecasts.items():
        score = shared_score([forecast], index)
        scored = [baseline for baseline, each in baselines.items() if each.has(score, index)]
        best = min(scored, key=lambda each: baselines[each].value(score, index), default=None)
        difference = None if best is None else forecast.against(baselines[best], score, index)
        reach = _skilful_to(forecast, climatology, index)
        found[name] = Assessment(
            name, lookahead, score, best, difference, reach, bootstrap.has_intervals
        )
    return found


def shared_score(forecasts: Iterable[Resampled], index: int) -> ProperScore:
    """The first of the log score, the CRPS and the RMSE that all these forecasts have."""
    lacking = {key for each in forecasts for key in PROPER if not each.has(key, index)}
    return next((key for key in PROPER if key not in lacking), "rmse")


def _hindsight_climatology(cases: Cases) -> Cases:
    """The climatology of the verified period itself, as a forecast of the same cases.

    No forecast beats it merely by knowing of a trend, a cycle, or a changed mean or variance.
    """
    steps = np.unique(cases.valid[cases.known])
    errors = cases.observed_at(steps) - cases.centre_at(steps)
    shift = errors.mean(axis=0)
    covariance = (errors - shift).T @ (errors - shift) / len(errors)
    values = np.full((np.ptp(steps) + 1, len(shift)), np.nan)
    values[steps - steps[0]] = errors - shift
    anomalies = Record(values, cases.columns, int(steps[0]), cases.clock)
    if any(harmonics := spread_harmonics(anomalies, lasting=False)):
        covariance = in_season(covariance, anomalies, harmonics, cases.valid)
    mean = np.where(complete(cases.mean)[..., None], cases.centre_at(cases.valid) + shift, np.nan)
    return replace(
        cases,
        mean=mean,
        covariance=np.broadcast_to(covariance, (*mean.shape, len(shift))),
        crps=None,
        ensemble_sizes=np.zeros_like(cases.ensemble_sizes),
    )


def _skilful_to(forecast: Resampled, climatology: Resampled, index: int) -> int | None:
    """The end of the unbroken run of skill from the lead of the comparison, or else from the first.

    Trying no other lead keeps chance from finding skill at one of many.
    """

    def skilful(k: int) -> bool:
        score = shared_score([forecast, climatology], k)
        found = forecast.against(climatology, score, k)
        return (found.high if forecast.bootstrap.has_intervals else found.value) < 0

    leads = forecast.leads
    first = int(np.argmax(leads > 0))
    if (last := next(filter(skilful, (max(index, first), first)), None)) is None:
        return None
    while last + 1 < len(leads) and skilful(last + 1):
        last += 1
    return int(leads[last])
