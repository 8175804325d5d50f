"""A forecast's skill against climatology and the baselines, over the leads within its horizon."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrate.arrays import complete
from calibrate.measures.pathwise import ratio
from calibrate.record import Record
from calibrate.verification.cases import Cases
from calibrate.verification.climate import in_season, spread_harmonics
from calibrate.verification.contrasts import Contrast, ProperScore, Resampled, shared_score

_HONEST_SPREAD = (0.8, 1.25)  # as a share of the RMSE


@dataclass(frozen=True)
class SpreadFault:
    """The lead at which a forecast's spread is furthest from its RMSE, and their ratio there."""

    lead: int
    ratio: float

    @property
    def name(self) -> str:
        return "overconfident" if self.ratio < 1 else "underconfident"


@dataclass(frozen=True)
class Assessment:
    """A forecast judged by its mean scores from the first of the `leads` to the second.

    `score` is the best proper score that it has. `difference` in that, and `rmse`, are from the
    `baseline`: one that clearly beats it, or else the best. The forecast is clearly better than
    climatology up to the lead `skilful_to`, which is None if it is not.
    """

    name: str
    lookahead: bool
    leads: tuple[int, int]
    score: ProperScore
    baseline: str | None
    difference: Contrast | None
    rmse: Contrast | None
    skilful_to: int | None
    spread_fault: SpreadFault | None
    has_intervals: bool

    @property
    def beaten(self) -> bool:
        return _beaten(self.difference, self.rmse)

    @property
    def objection(self) -> str | None:
        """Why its skill rules the forecast out, if it does."""
        if not self.has_intervals:
            return "unproven"
        if self.skilful_to is None:
            return "unskilful"
        if not self.beaten:
            return None
        if self.spread_fault and self.rmse and self.rmse.verdict != "worse":
            return self.spread_fault.name
        return "beaten"


def assess(
    cases: Cases,
    forecasts: Mapping[str, Resampled],
    baselines: Mapping[str, Resampled],
    index: int,
    lookahead: bool,
) -> dict[str, Assessment]:
    """Judge forecasts of the same `cases`. The lead of the comparison has this index."""
    if not forecasts:
        return {}
    bootstrap = next(iter(forecasts.values())).bootstrap
    climatology, found = Resampled.of(_hindsight_climatology(cases), bootstrap), {}
    for name, forecast in forecasts.items():
        span = within_horizon(forecast, *baselines.values())
        score = shared_score([forecast], span)
        baseline, difference, rmse = _against_baselines(forecast, baselines, score, span)
        found[name] = Assessment(
            name,
            lookahead,
            (int(cases.leads[span[0]]), int(cases.leads[span[-1]])),
            score,
            baseline,
            difference,
            rmse,
            skilful_to=_skilful_to(forecast, climatology, span, index),
            spread_fault=_spread_fault(forecast, span),
            has_intervals=bootstrap.has_intervals,
        )
    return found


def within_horizon(*forecasts: Resampled) -> range:
    """The places of the leads up to the longest of these horizons, and at least of the first.

    Beyond it nothing has skill, so that a poor forecast does as well there as a good one.
    """
    leads, longest = forecasts[0].leads, np.fmax.reduce([0, *(e.horizon.value for e in forecasts)])
    first = int(np.argmax(leads > 0))
    return range(first, max(int(np.sum(leads <= longest)), first + 1))


def _against_baselines(
    forecast: Resampled, baselines: Mapping[str, Resampled], score: ProperScore, span: range
) -> tuple[str, Contrast, Contrast] | tuple[None, None, None]:
    """The best baseline that clearly beats the forecast, or else the best, with the differences."""
    scored = [name for name, each in baselines.items() if each.has(score, span)]
    scored.sort(key=lambda name: baselines[name].value(score, span))
    if not scored:
        return None, None, None

    def against(name: str) -> tuple[str, Contrast, Contrast]:
        other = baselines[name]
        return name, forecast.against(other, score, span), forecast.against(other, "rmse", span)

    def does_better(baseline: Resampled) -> bool:
        return any(baseline.value(e, span) < forecast.value(e, span) for e in (score, "rmse"))

    threats = (against(name) for name in scored if does_better(baselines[name]))
    return next((each for each in threats if _beaten(*each[1:])), None) or against(scored[0])


def _beaten(*differences: Contrast | None) -> bool:
    """Whether the forecast is clearly worse in some score, and clearly better in none."""
    verdicts = {each.verdict for each in differences if each}
    return "worse" in verdicts and "better" not in verdicts


def _skilful_to(forecast: Resampled, climatology: Resampled, span: range, index: int) -> int | None:
    """The end of the unbroken run of skill from the lead of the comparison, or else from the first.

    Trying no other lead keeps chance from finding skill at one of many. Skill may lie in the mean
    alone, under a spread that is wrong, or in the spread alone.
    """
    scores: set[ProperScore] = {"rmse", shared_score([forecast, climatology], span)}
    skilful = np.any([forecast.lower_than(climatology, each, span) for each in scores], axis=0)
    last = next((k for k in (max(index, span[0]), span[0]) if skilful[k]), None)
    if last is None:
        return None
    while last + 1 < len(skilful) and skilful[last + 1]:
        last += 1
    return int(forecast.leads[last])


def _spread_fault(forecast: Resampled, span: range) -> SpreadFault | None:
    """The worst of the leads whose whole interval of spread over RMSE is out of bounds."""
    bootstrap = forecast.bootstrap
    spread, rmse = (forecast.by_lead(each, span, bootstrap) for each in ("spread", "rmse"))
    band = bootstrap.band(ratio(spread, rmse))
    wrong = np.flatnonzero((band.high < _HONEST_SPREAD[0]) | (band.low > _HONEST_SPREAD[1]))
    if not wrong.size:
        return None
    ratios = band.value[wrong]
    worst = wrong[np.argmin(np.minimum(ratios, 1) / np.maximum(ratios, 1))]
    return SpreadFault(int(forecast.leads[span[worst]]), float(band.value[worst]))


def _hindsight_climatology(cases: Cases) -> Cases:
    """The climatology of the verified period itself, as a forecast of the same cases.

    No forecast beats it merely by knowing of a trend, a cycle, or a changed mean or variance,
    which each of several series has for itself.
    """
    parts = [
        _own_climatology(cases.take(rows)) for _, rows, _ in cases.clock.by_series(cases.starts)
    ]
    return parts[0].joined(*parts[1:]) if cases.clock.laps else parts[0]


def _own_climatology(cases: Cases) -> Cases:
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
