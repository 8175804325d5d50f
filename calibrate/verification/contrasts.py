"""Paired differences between two forecasts' scores, in which the size of an ensemble has no say."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.pathwise import horizons, ratio
from calibrate.verification.bootstrap import Bootstrap, Interval, pathwise_cells
from calibrate.verification.cases import Cases
from calibrate.verification.terms import averaged_terms, scaled_pairs

ProperScore: TypeAlias = Literal["log_score", "crps", "rmse"]
# In order of preference. RMSE stands for the squared error, which is proper for a mean alone.
PROPER: tuple[ProperScore, ...] = ("log_score", "crps", "rmse")

_AVERAGED = ("log_score", "crps", "variance")
_CASES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Contrast(Interval):
    """One forecast's score less another's, and what its interval says of the first."""

    verdict: Literal["better", "worse", "no clear difference"]

    @property
    def clear(self) -> bool:
        return self.verdict != "no clear difference"

    @classmethod
    def of(cls, found: Interval, *, higher_is_better: bool = False) -> Self:
        if not (found.low > 0 or found.high < 0):
            return cls(found.value, found.low, found.high, "no clear difference")
        better = (found.low > 0) == higher_is_better
        return cls(found.value, found.low, found.high, "better" if better else "worse")


@dataclass(frozen=True, eq=False)
class Resampled:
    """A forecast's scores on any resample, from the sums of their terms, (cells, leads).

    `unlimited` estimates those sums for an ensemble of unlimited size. The mean of a few members
    holds their sampling error, which lowers its correlation and raises its RMSE. `erratic` marks
    the leads whose members are too few for an interval on the log score.

    A score is the mean over a `span`, which is a range of places among the leads.
    """

    bootstrap: Bootstrap
    leads: Integers
    issued: dict[str, Floats]
    unlimited: dict[str, Floats]
    erratic: Mask
    _samples: dict[tuple[str, range, int, bool], Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, cases: Cases, bootstrap: Bootstrap, *, as_issued: bool = False) -> Self:
        """`as_issued` makes no allowance for the sampling error of the mean."""
        known, terms, sampling = cases.known, _kept_terms(cases), cases.sampling

        def by_cell(values: Floats) -> Floats:
            return bootstrap.by_cell(np.where(known, values, 0))

        issued = pathwise_cells(cases, bootstrap)
        for name in _AVERAGED:  # A known case without a score leaves its lead unknown.
            sums = by_cell(terms.get(name, np.array(np.nan)))
            issued[name] = np.where(np.isfinite(sums), sums, np.nan)
        unlimited = issued
        if (share := sampling.mean_variance).any() and "variance" in terms and not as_issued:
            # This much of each case's squared error is expected to come from sampling.
            noise = by_cell(np.nan_to_num(terms["variance"] * share / (1 + share)))
            unlimited = issued | {e: issued[e] - noise for e in ("forecast_power", "squared_error")}
        sizes = cases.ensemble_sizes
        few = (sizes > 0) & (sizes < sampling.fewest_for_interval(len(cases.columns)))
        return cls(bootstrap, cases.leads, issued, unlimited, np.any(few & known, axis=0))

    @cached_property
    def horizon(self) -> Interval:
        return self.bootstrap.interval(self.samples("horizon", self.span, self.bootstrap))

    @property
    def span(self) -> range:
        """All the leads."""
        return range(len(self.leads))

    def has(self, score: ProperScore, span: range) -> bool:
        """Whether a verdict can rest on this score."""
        return not np.isnan(self.samples(score, span, self.bootstrap)[1:]).all()

    def value(self, score: ProperScore, span: range) -> float:
        """The score of the cases themselves, with unlimited members."""
        return float(self.samples(score, span, self.bootstrap, unlimited=True)[0])

    @np.errstate(invalid="ignore", over="ignore")
    def by_lead(
        self, score: str, span: range, bootstrap: Bootstrap, *, unlimited: bool = False
    ) -> Floats:
        """A proper score, the correlation or the spread, (1 + resamples, leads)."""
        sums = self.unlimited if unlimited else self.issued

        def total(name: str) -> Floats:
            return bootstrap.totals(sums[name][:, span])

        def root(name: str) -> Floats:
            return np.sqrt(np.maximum(total(name), 0))

        if score == "correlation":
            return ratio(total("product"), root("forecast_power") * root("observed_power"))
        if score in ("rmse", "spread"):
            return ratio(root("squared_error" if score == "rmse" else "variance"), root("n"))
        means = ratio(total(score), total("n"))
        if score == "log_score":
            means[1:, self.erratic[span]] = np.nan
        return means

    def samples(
        self, score: str, span: range, bootstrap: Bootstrap, *, unlimited: bool = False
    ) -> Floats:
        """A proper score or the horizon, (1 + resamples,)."""
        unlimited = unlimited and self.unlimited is not self.issued
        if (key := (score, span, bootstrap.run, unlimited)) not in self._samples:
            name = "correlation" if score == "horizon" else score
            curves = self.by_lead(name, span, bootstrap, unlimited=unlimited)
            self._samples[key] = (
                horizons(self.leads[span], curves) if score == "horizon" else curves.mean(axis=1)
            )
        return self._samples[key]

    def against(self, other: Self, score: str, span: range) -> Contrast:
        """This forecast's score less the other's. A horizon counts as at most the last lead.

        The interval spans the differences as issued and with unlimited members.
        """
        bootstrap = self.bootstrap.suited_to(self._less(other, score, span))
        issued, unlimited = (
            bootstrap.difference_band(self._less(other, score, span, unlimited=each)(bootstrap))
            for each in (False, True)
        )
        ends = np.fmin(issued.low, unlimited.low), np.fmax(issued.high, unlimited.high)
        found = Interval(float(issued.value), *map(float, ends))
        return Contrast.of(found, higher_is_better=score == "horizon")

    def lower_than(self, other: Self, score: ProperScore, judged: range) -> Mask:
        """The leads at which the score is clearly the lower, with blocks that suit those `judged`.

        Without intervals, a lower score has to do.
        """
        bootstrap = self.bootstrap.suited_to(self._less(other, score, judged))
        own, others = (each.by_lead(score, self.span, bootstrap) for each in (self, other))
        with np.errstate(invalid="ignore"):
            band = bootstrap.difference_band(own - others)
        return (band.high if bootstrap.has_intervals else band.value) < 0

    def _less(
        self, other: Self, score: str, span: range, *, unlimited: bool = False
    ) -> Callable[[Bootstrap], Floats]:
        most = self.leads[-1] if score == "horizon" else np.finfo(float).max

        def difference(bootstrap: Bootstrap) -> Floats:
            own, others = (
                np.minimum(each.samples(score, span, bootstrap, unlimited=unlimited), most)
                for each in (self, other)
            )
            return own - others

        return difference


def shared_score(forecasts: Iterable[Resampled], span: range) -> ProperScore:
    """The first of the log score, the CRPS and the RMSE that all these forecasts have."""
    forecasts = list(forecasts)
    return next((key for key in PROPER if all(e.has(key, span) for e in forecasts)), "rmse")


@np.errstate(invalid="ignore", over="ignore")
def _kept_terms(cases: Cases) -> dict[str, Floats]:
    """The terms that are resampled. A few starts at a time need much less memory on the way."""
    kept: dict[str, Floats] = {}
    size = max(_CASES_AT_ONCE // len(cases.leads), 1)
    for first in range(0, len(cases.starts), size):
        part = cases.take(rows := slice(first, first + size))
        terms = averaged_terms(part, *scaled_pairs(part))
        for key in terms.keys() & _AVERAGED:
            kept.setdefault(key, np.empty(cases.mean.shape[:2], order="F"))[rows] = terms[key]
    return kept
