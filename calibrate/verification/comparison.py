"""Which forecast to use, and whether the differences between forecasts are more than chance."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.verification.baselines import BASELINES
from calibrate.verification.bootstrap import Bootstrap, Interval
from calibrate.verification.cases import Cases, common
from calibrate.verification.skill import skill_table
from calibrate.verification.terms import averaged_terms, scaled_pairs

Verdict: TypeAlias = Literal["better", "worse", "no clear difference"]
REFERENCE = "regression"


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
class Contrast(Interval):
    """One forecast's score less another's, and what its interval says of the first."""

    verdict: Verdict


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
    """Forecasts on their common starts. Leads, horizons and `block` are in units of `step`."""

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

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: what is unknown is null, a horizon beyond the last lead "Infinity"."""
        return _strict(asdict(self)) | {"summary": self.summary()}

    def summary(self) -> list[str]:
        """A few plain sentences: what to use, how far ahead, and whether it beats regression."""
        real_time = [each for each in self.forecasts if not each.lookahead]
        pool = {each.name: each for each in real_time or self.forecasts}
        sentences = ["The data is synthetic."] if self.synthetic else []
        if not real_time:
            sentences.append(
                "Every forecast here has seen later data, so none of this is real-time skill "
                "and none is recommended."
            )
        if leader := _leader(list(pool.values()), self.differences):
            reach = self.describe_horizon(pool[leader].horizon)
            beaten = self._loses_to_reference(leader)
            if not real_time:
                sentences.append(f"With look-ahead, {leader} comes first: its horizon is {reach}.")
            else:
                choice = f"Baselines aside, {leader} comes first" if beaten else f"Use {leader}"
                sentences.append(f"{choice}: in real time its horizon is {reach}.")
            if REFERENCE in pool:
                sentences += self._against_reference(leader, pool[REFERENCE])
        elif real_time:
            sentences.append("No real-time forecast but the baselines can be recommended.")
        ahead = [e for e in self.forecasts if e.lookahead and not math.isnan(e.horizon.value)]
        if real_time and ahead:
            best = max(ahead, key=lambda each: each.horizon.value)
            sentences.append(
                f"With look-ahead, the horizon of {best.name} is "
                f"{self.describe_horizon(best.horizon)}. That uses later data and is no forecast."
            )
        sentences.append(
            f"The horizon is where correlation falls below 0.5, here for {', '.join(self.columns)} "
            f"on {self.starts:,} start{'s' * (self.starts != 1)} from {self.first_start} to "
            f"{self.last_start}."
        )
        return sentences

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

    def _loses_to_reference(self, name: str) -> bool:
        """By the first of horizon, RMSE and log score in which they clearly differ."""
        clear = (
            contrast.verdict
            for each in self.differences
            if (each.name, each.against) == (name, REFERENCE)
            for contrast in (each.horizon, each.rmse, each.log_score)
            if contrast.verdict != "no clear difference"
        )
        return next(clear, None) == "worse"

    def _against_reference(self, name: str, reference: Standing) -> list[str]:
        found = next(d for d in self.differences if (d.name, d.against) == (name, REFERENCE))
        verb = {"better": "beats", "worse": "falls short of"}.get(
            found.horizon.verdict, "is not clearly different from"
        )
        sentences = [
            f"In horizon it {verb} the plain regression, which reaches "
            f"{self.describe_horizon(reference.horizon)}."
        ]
        scores = {"RMSE": found.rmse, "log score": found.log_score}
        verdicts = [
            f"its {score} is {each.verdict.replace('no clear difference', 'not clearly different')}"
            for score, each in scores.items()
            if not math.isnan(each.low)
        ]
        if verdicts:
            sentences.append(
                f"Against the regression at {self.lead} {self.step}{'s' * (self.lead != 1)}, "
                f"{' and '.join(verdicts)}."
            )
        return sentences


def compare_forecasts(
    cases: Sequence[Cases], lead: int | None = None, *, seed: int = 0
) -> Comparison:
    """Compare forecasts on their common cases. `lead` defaults to a quarter of the last lead."""
    for (name, _), count in Counter((each.name, each.lookahead) for each in cases).items():
        if count > 1:
            raise InputError(f"{count} forecasts are named {name!r}. Give each its own name.")
    # Horizons need only the means, and copies of the rest would fill the memory.
    given, cases = (
        cases,
        common([replace(e, covariance=None, crps=None, ranks=None) for e in cases]),
    )
    first, leads = cases[0], cases[0].leads
    if lead is None:
        lead = default_lead(leads)
    bootstrap = Bootstrap.over(first, seed=seed)
    index = first.lead_index(lead)
    at_lead = [
        replace(
            whole.select(first.starts, [lead], first.columns),
            mean=each.mean[:, [index]],
            scaling=each.scaling,
        )
        for whole, each in zip(given, cases, strict=True)
    ]
    resampled = [_resampled(*pair, bootstrap) for pair in zip(cases, at_lead, strict=True)]
    table = skill_table(at_lead, detail=False)
    scores = ["correlation", "rmse", "amplitude_ratio", "relative_entropy", "spread", "log_score"]
    rows = table.loc[table["subset"] == "all", scores].to_dict("records")
    standings = [
        Standing(
            each.name, each.lookahead, each.diverged, bootstrap.interval(samples["horizon"]), **row
        )
        for each, samples, row in zip(cases, resampled, rows, strict=True)
    ]

    lookahead = all(each.lookahead for each in cases)
    rivals = {
        each.name: samples
        for each, samples in zip(cases, resampled, strict=True)
        if each.lookahead == lookahead and (each.name == REFERENCE or each.name not in BASELINES)
    }
    differences = tuple(
        Difference(a, b, lookahead, **_contrasts(rivals[a], rivals[b], leads[-1], bootstrap))
        for a, b in combinations(sorted(rivals, key=lambda name: name == REFERENCE), 2)
    )
    return Comparison(
        columns=first.columns,
        starts=len(first.starts),
        first_start=first.clock.label(first.starts[0]),
        last_start=first.clock.label(first.starts[-1]),
        step=first.clock.noun,
        lead=int(lead),
        last_lead=int(leads[-1]),
        block=bootstrap.block,
        synthetic=any(each.synthetic for each in cases),
        forecasts=tuple(standings),
        differences=differences,
        recommended=_leader([each for each in standings if not each.lookahead], differences),
    )


def default_lead(leads: Integers) -> int:
    return int(leads[np.argmin(np.where(leads > 0, np.abs(leads - leads[-1] / 4), np.inf))])


def _resampled(cases: Cases, at_lead: Cases, bootstrap: Bootstrap) -> dict[str, Floats]:
    scores = bootstrap.pathwise(cases)
    with np.errstate(invalid="ignore", over="ignore"):
        terms = averaged_terms(at_lead, *scaled_pairs(at_lead))
    log_scores = terms.get("log_score", np.full(at_lead.valid.shape, np.nan))
    return {
        "horizon": scores["horizon"],
        "rmse": scores["rmse"][:, cases.lead_index(at_lead.leads[0])],
        "log_score": bootstrap.mean(log_scores[:, 0], at_lead.known[:, 0]),
    }


def _contrasts(
    first: dict[str, Floats], second: dict[str, Floats], last_lead: int, bootstrap: Bootstrap
) -> dict[str, Contrast]:
    contrasts = {}
    for score in first:
        cap, gain = (last_lead, 1) if score == "horizon" else (np.finfo(float).max, -1)
        found = bootstrap.interval(np.minimum(first[score], cap) - np.minimum(second[score], cap))
        verdict: Verdict = "no clear difference"
        if found.low > 0 or found.high < 0:
            verdict = "better" if gain * found.low > 0 else "worse"
        contrasts[score] = Contrast(found.value, found.low, found.high, verdict)
    return contrasts


def _leader(standings: Sequence[Standing], differences: Sequence[Difference]) -> str | None:
    """Of the longest horizon and those not clearly shorter, the one with the best log score."""
    candidates = [
        each
        for each in standings
        if each.name not in BASELINES and not each.diverged and not math.isnan(each.horizon.value)
    ]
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
