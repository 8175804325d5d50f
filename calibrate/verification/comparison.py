"""Which forecast to use, and whether the differences between forecasts are more than chance."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.verification.assessment import (
    Assessment,
    assess,
    shared_score,
)
from calibrate.verification.baselines import BASELINES, REFERENCE
from calibrate.verification.bootstrap import Bootstrap, Interval
from calibrate.verification.cases import Cases, common
from calibrate.verification.contrasts import Contrast, Resampled
from calibrate.verification.faults import faults
from calibrate.verification.skill import skill_table

_SCORES = ("correlation", "rmse", "amplitude_ratio", "relative_entropy", "spread", "log_score")
_PAIRED = ("horizon", "rmse", "log_score")


@dataclass(frozen=True)
class Standing:
    """A forecast's horizon, infinite if beyond the last lead, and its scores at the common lead."""

    name: str
    lookahead: bool
    diverged: int
    horizon: Interval
    correlation: float
    rmse: float
    amplitude_ratio: float
    relative_entropy: float
    spread: float
    log_score: float


@dataclass(frozen=True)
class Difference:
    """`name` against another forecast. A horizon beyond the last lead counts as that lead."""

    name: str
    against: str
    lookahead: bool
    horizon: Contrast
    rmse: Contrast
    log_score: Contrast


@dataclass(frozen=True)
class Comparison:
    """Forecasts on their common starts. Leads, horizons and `block` are in units of `step`.

    `leader` comes first on this `basis`, baselines aside. `recommended` is the first in real time
    that is not `passed_over`, which gives the reason for each that is. `centre` names what
    correlation is measured about. `remarks` holds the `faults` and what else a reader should know.
    """

    columns: tuple[str, ...]
    starts: int
    first_start: str
    last_start: str
    step: str
    lead: int
    last_lead: int
    block: int
    synthetic: bool
    forecasts: tuple[Standing, ...]
    differences: tuple[Difference, ...]
    recommended: str | None
    leader: str | None
    passed_over: dict[str, str]
    basis: Literal["horizon", "proper score"]
    assessments: tuple[Assessment, ...]
    centre: str
    faults: tuple[str, ...]
    remarks: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: what is unknown is null, a horizon beyond the last lead "Infinity"."""
        return _strict(asdict(self)) | {"summary": self.summary()}

    def summary(self) -> list[str]:
        """A few plain sentences: what to use, how far ahead, and whether it beats the baselines."""
        from calibrate.report.summary import summary

        return summary(self)

    def describe_horizon(self, horizon: Interval) -> str:
        """As in "12.1 days (95% interval 11.2 to 13.0)"."""
        if math.isnan(horizon.value):
            return "unknown"
        value, low, high = (
            f"beyond {self.last_lead}" if math.isinf(lead) else f"{lead:.1f}"
            for lead in (horizon.value, horizon.low, horizon.high)
        )
        if math.isnan(horizon.low):
            return f"{value} {self.step}s (too few starts for an interval)"
        if math.isinf(horizon.low):
            return f"{value} {self.step}s"
        return f"{value} {self.step}s (95% interval {low} to {high})"


def compare_forecasts(
    cases: Sequence[Cases],
    lead: int | None = None,
    *,
    unconverged: Collection[str] = (),
    seed: int = 0,
) -> Comparison:
    """Compare forecasts on their common cases. `lead` defaults to a quarter of the last lead.

    A forecast that is named in `unconverged` is never recommended.
    """
    from calibrate.report.summary import on_ensemble_size

    for (name, _), count in Counter((each.name, each.lookahead) for each in cases).items():
        if count > 1:
            raise InputError(f"{count} forecasts are named {name!r}. Give each its own name.")
    # Copies of more than the means would fill the memory, so the rest is cut one at a time.
    means = common([replace(each, covariance=None, crps=None, ranks=None) for each in cases])
    first, leads = means[0], means[0].leads
    index = first.lead_index(default_lead(leads) if lead is None else lead)
    bootstrap, lookahead = Bootstrap.over(first, seed=seed), all(each.lookahead for each in cases)
    by_horizon = first.record.is_mjo and first.centre is None

    standings, remarks, baselines, rivals, pool = [], [], {}, {}, {}
    for whole, mean in zip(cases, means, strict=True):
        each = whole.select(first.starts, leads, first.columns)
        each = replace(each, mean=mean.mean, scaling=mean.scaling, centre=mean.centre)
        resampled = Resampled.of(each, bootstrap)
        standings.append(_standing(each, resampled, index))
        remarks += on_ensemble_size(each)
        if each.name in BASELINES:
            baselines[each.name] = resampled
        elif each.lookahead == lookahead:
            rivals[each.name], pool[each.name] = resampled, standings[-1]
    paired = rivals | {name: each for name, each in baselines.items() if name == REFERENCE}
    differences = tuple(
        Difference(a, b, lookahead, *(paired[a].against(paired[b], k, index) for k in _PAIRED))
        for a, b in combinations(paired, 2)
    )
    assessments = (
        {} if by_horizon else assess(first, rivals, baselines, bootstrap, index, lookahead)
    )
    # Of a name that is here twice, this keeps the real-time forecast.
    given = {each.name: each for each in sorted(means, key=lambda each: not each.lookahead)}
    found = {name: faults(each) for name, each in given.items() if name not in BASELINES}
    reasons = {
        name: ["does not match the record"] * bool(found[name])
        + ["comes from a search that has not converged"] * (name in unconverged)
        + ["diverged"] * bool(standing.diverged)
        + (assessments[name].shortcomings() if assessments else [])
        for name, standing in pool.items()
    }
    passed_over = {name: " and ".join(each) for name, each in reasons.items() if each}

    def best(names: Collection[str]) -> str | None:
        if by_horizon:
            return _by_horizon([pool[name] for name in names], differences)
        score = shared_score([rivals[name] for name in names], index)
        return min(names, key=lambda name: rivals[name].value(score, index), default=None)

    named_faults = tuple(sentence for each in found.values() for sentence in each)
    return Comparison(
        columns=first.columns,
        starts=len(first.starts),
        first_start=first.clock.label(first.starts[0]),
        last_start=first.clock.label(first.starts[-1]),
        step=first.clock.noun,
        lead=int(leads[index]),
        last_lead=int(leads[-1]),
        block=bootstrap.block,
        synthetic=any(each.synthetic for each in cases),
        forecasts=tuple(standings),
        differences=differences,
        recommended=None if lookahead else best([e for e in pool if e not in passed_over]),
        leader=best(pool),
        passed_over=passed_over,
        basis="horizon" if by_horizon else "proper score",
        assessments=tuple(assessments.values()),
        centre=first.describe_centre(),
        faults=named_faults,
        remarks=(*named_faults, *dict.fromkeys(remarks)),
    )


def default_lead(leads: Integers) -> int:
    return int(leads[np.argmin(np.where(leads > 0, np.abs(leads - leads[-1] / 4), np.inf))])


def _standing(cases: Cases, resampled: Resampled, index: int) -> Standing:
    row = skill_table([cases.select(leads=cases.leads[index])], detail=False).iloc[0]
    horizon = resampled.bootstrap.interval(resampled.issued["horizon"])
    scores = {name: float(row[name]) for name in _SCORES}
    return Standing(cases.name, cases.lookahead, cases.diverged, horizon, **scores)


def _by_horizon(standings: Sequence[Standing], differences: Sequence[Difference]) -> str | None:
    """Of the longest horizon and those not clearly shorter, the one with the best log score."""
    candidates = [each for each in standings if not math.isnan(each.horizon.value)]
    if not candidates:
        return None
    candidates.sort(key=lambda each: (-each.horizon.value, each.rmse))
    longest = candidates[0].name
    clear = [{d.name, d.against} for d in differences if d.horizon.verdict != "no clear difference"]
    tied = [each for each in candidates if {each.name, longest} not in clear]
    return min(tied, key=lambda each: np.nan_to_num(each.log_score, nan=math.inf)).name


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "Infinity" if value > 0 else None
    return value
