"""Paired differences between two forecasts' scores, in which the size of an ensemble has no say."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.verification.bootstrap import Bootstrap, Interval
from calibrate.verification.cases import Cases
from calibrate.verification.terms import averaged_terms, scaled_pairs

ProperScore: TypeAlias = Literal["log_score", "crps", "rmse"]
# In order of preference. RMSE stands for the squared error, which is proper for a mean alone.
PROPER: tuple[ProperScore, ...] = ("log_score", "crps", "rmse")

_CASES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Contrast(Interval):
    """One forecast's score less another's, and what its interval says of the first."""

    verdict: Literal["better", "worse", "no clear difference"]

    @classmethod
    def of(cls, found: Interval, *, higher_is_better: bool = False) -> Self:
        if not (found.low > 0 or found.high < 0):
            return cls(found.value, found.low, found.high, "no clear difference")
        better = (found.low > 0) == higher_is_better
        return cls(found.value, found.low, found.high, "better" if better else "worse")


@dataclass(frozen=True, eq=False)
class Resampled:
    """A forecast's horizon (resamples,) and its proper scores (resamples, leads).

    `unlimited` estimates the same for an ensemble of unlimited size. The mean of a few members
    holds their sampling error, which lowers its correlation and raises its RMSE.
    """

    bootstrap: Bootstrap
    leads: Integers
    issued: dict[str, Floats]
    unlimited: dict[str, Floats]

    @classmethod
    def of(cls, cases: Cases, bootstrap: Bootstrap) -> Self:
        known = cases.known
        terms = _kept_terms(cases)
        lacking = np.full(known.shape, np.nan)
        fair = {key: bootstrap.mean(terms.get(key, lacking), known) for key in PROPER[:2]}
        sizes, sampling = cases.ensemble_sizes, cases.sampling
        few = (sizes > 0) & (sizes < sampling.fewest_for_interval(len(cases.columns)))
        fair["log_score"][1:, (few & known).any(axis=0)] = np.nan

        def scores(noise: Floats | None) -> dict[str, Floats]:
            pathwise = bootstrap.pathwise(cases, noise)
            return fair | {key: pathwise[key] for key in ("horizon", "rmse")}

        issued = unlimited = scores(None)
        if (share := sampling.mean_variance).any() and "variance" in terms:
            # This much of each case's squared error is expected to come from sampling.
            unlimited = scores(np.nan_to_num(terms["variance"] * share / (1 + share)))
        return cls(bootstrap, cases.leads, issued, unlimited)

    def has(self, score: ProperScore, index: int) -> bool:
        """Whether a verdict can rest on this score at the lead with this index."""
        return not np.isnan(self.issued[score][1:, index]).all()

    def value(self, score: ProperScore, index: int) -> float:
        """The score of the cases themselves, at the lead with this index."""
        return float(self.unlimited[score][0, index])

    def against(self, other: "Resampled", score: str, index: int = 0) -> Contrast:
        """The interval spans the differences as issued and with unlimited members."""

        def samples(scores: dict[str, Floats]) -> Floats:
            if score == "horizon":
                return np.minimum(scores[score], self.leads[-1])
            return np.minimum(scores[score][:, index], np.finfo(float).max)

        issued = self.bootstrap.interval(samples(self.issued) - samples(other.issued))
        unlimited = self.bootstrap.interval(samples(self.unlimited) - samples(other.unlimited))
        low = float(np.fmin(issued.low, unlimited.low))
        high = float(np.fmax(issued.high, unlimited.high))
        return Contrast.of(Interval(issued.value, low, high), higher_is_better=score == "horizon")


@np.errstate(invalid="ignore", over="ignore")
def _kept_terms(cases: Cases) -> dict[str, Floats]:
    """The terms that are resampled. A few starts at a time need much less memory on the way."""
    kept: dict[str, Floats] = {}
    size = max(_CASES_AT_ONCE // len(cases.leads), 1)
    for first in range(0, len(cases.starts), size):
        part = cases.take(rows := slice(first, first + size))
        terms = averaged_terms(part, *scaled_pairs(part))
        for key in terms.keys() & {"variance", *PROPER}:
            kept.setdefault(key, np.empty(cases.mean.shape[:2], order="F"))[rows] = terms[key]
    return kept
