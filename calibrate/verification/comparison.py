"""Which forecast to use, and whether the differences between forecasts are more than chance."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.verification.assessment import Assessment, assess, shared_score
from calibrate.verification.baselines import BASELINES, GUIDED, REFERENCE
from calibrate.verification.bootstrap import Bootstrap, Interval
from calibrate.verification.cases import Cases, Overlap
from calibrate.verification.centring import Centring
from calibrate.verification.contrasts import Contrast, Resampled
from calibrate.verification.conventions import GENERAL, Conventions
from calibrate.verification.events.skill import (
    EventDifference,
    EventStanding,
    Judged,
    bootstraps,
    event_differences,
    judge,
)
from calibrate.verification.faults import Fault, faults
from calibrate.verification.skill import skill_table

_SCORES = (
    "correlation",
    "rmse",
    "amplitude_ratio",
    "relative_entropy",
    "spread",
    "log_score",
    "crps",
)
_PAIRED = ("horizon", "rmse", "log_score", "crps")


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
    crps: float


@dataclass(frozen=True)
class Difference:
    """`name` against another forecast. A horizon beyond the last lead counts as that lead."""

    name: str
    against: str
    lookahead: bool
    horizon: Contrast
    rmse: Contrast
    log_score: Contrast
    crps: Contrast


class EnsembleSizes(NamedTuple):
    """The range of sizes among a forecast's cases."""

    name: str
    smallest: int
    largest: int
    antithetic: bool


@dataclass(frozen=True)
class Comparison:
    """Forecasts set against each other on their common starts, as `Results.comparison` gives them.

    Leads and horizons are counted in steps of the record. A horizon is the lead at which the
    correlation falls below 0.5. An estimate with an interval has a `value`, a `low` and a `high`.

    Attributes
    ----------
    recommended : str or None
        The best real-time forecast that nothing speaks against, baselines aside.
    leader : str or None
        The forecast that comes first, whether or not it can be recommended.
    basis : {"horizon", "proper score"}
        What the forecasts are ranked by.
    passed_over : dict
        The reason in words for each forecast that cannot be recommended.
    forecasts : tuple
        For each forecast, its `name`, its `lookahead`, its `horizon` with an interval, and scores
        at `lead` such as `correlation`, `rmse`, `log_score` and `crps`.
    differences : tuple
        For each pair, `name` less `against` in `horizon`, `rmse`, `log_score` and `crps`. Each has
        an interval, and the `verdict` "better", "worse" or "no clear difference".
    lookahead_differences : tuple
        The same for pairs with look-ahead, where they stand beside real-time forecasts.
    assessments : tuple
        Under a proper score, each forecast's `difference` from the best `baseline`, and the lead
        `skilful_to` up to which it beats climatology.
    events, event_differences : tuple
        Each forecast's score and `skill` for each event, and the `difference` within each pair.
    remarks : tuple of str
        What a reader should also know, such as that a forecast does not match the record.
    columns : tuple of str
        The columns that are scored.
    starts : int
        The number of common starts.
    first_start, last_start : str
        The dates of the first and the last of them.
    step : str
        The name of a step, such as "day".
    lead, last_lead : int
        The lead at which scores are compared, and the last that all forecasts have.
    block : int
        The length of the blocks of time that were resampled for the intervals.
    centring, centre : str
        Whether the climate was subtracted, and words for what anomalies are measured from.
    synthetic : bool
        Whether the data was generated.

    Examples
    --------
    >>> for pair in results.comparison.differences:
    ...     if pair.name == "real-time":
    ...         print(pair.against, pair.rmse.value, pair.rmse.verdict)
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
    lookahead_differences: tuple[Difference, ...]
    recommended: str | None
    leader: str | None
    objections: dict[str, list[str]]
    basis: Literal["horizon", "proper score"]
    assessments: tuple[Assessment, ...]
    centring: Centring
    centre: str
    mismatches: tuple[Fault, ...]
    ensembles: tuple[EnsembleSizes, ...]
    events: tuple[EventStanding, ...] = ()
    event_differences: tuple[EventDifference, ...] = ()

    def summary(self) -> list[str]:
        r"""The comparison in words.

        Returns
        -------
        list of str
            A few plain sentences: what to use, how far ahead, and whether it beats the baselines.

        Examples
        --------
        >>> print(*results.comparison.summary(), sep="\n")
        """
        return _wording().summary(self)

    def describe_horizon(self, horizon: Interval) -> str:
        """Put a horizon and its interval into words.

        Parameters
        ----------
        horizon : object
            The `horizon` of one of the `forecasts`.

        Returns
        -------
        str
            Words such as "12.1 days (95% interval 11.2 to 13.0)".

        Examples
        --------
        >>> comparison = results.comparison
        >>> comparison.describe_horizon(comparison.forecasts[0].horizon)
        '... days (95% interval ... to ...)'
        """
        return _wording().describe_horizon(self, horizon)

    @property
    def passed_over(self) -> dict[str, str]:
        """The reason for each forecast that cannot be recommended."""
        return _wording().passed_over(self)

    @property
    def faults(self) -> tuple[str, ...]:
        """A sentence for each column of a forecast that does not match the record."""
        return tuple(map(_wording().describe_fault, self.mismatches))

    @property
    def remarks(self) -> tuple[str, ...]:
        """The `faults`, and what else a reader should know."""
        return (*self.faults, *_wording().on_ensemble_sizes(self))

    def to_dict(self) -> dict[str, Any]:
        """The comparison, as values that strict JSON can hold.

        Returns
        -------
        dict
            What is unknown is None, and a horizon beyond the last lead is "Infinity".

        Examples
        --------
        >>> results.comparison.to_dict()["step"]
        'day'
        """
        worded = ("objections", "mismatches", "ensembles")
        content = {key: value for key, value in asdict(self).items() if key not in worded}
        content |= {key: getattr(self, key) for key in ("passed_over", "faults", "remarks")}
        return _strict(content) | {"summary": self.summary()}


def _wording() -> Any:
    from calibrate.report import summary

    return summary


def compare_forecasts(
    cases: Sequence[Cases],
    lead: int | None = None,
    *,
    unconverged: Collection[str] = (),
    conventions: Conventions = GENERAL,
    seed: int = 0,
) -> Comparison:
    """Compare forecasts on their common cases, with intervals on their differences.

    Parameters
    ----------
    cases : sequence of Cases
        The forecasts, each beside what happened.
    lead : int, optional
        The lead at which scores are compared. By default it is a quarter of the last lead.
    unconverged : collection of str, optional
        The names of forecasts whose search did not converge. They are never recommended.
    conventions : Conventions, optional
        `calibrate.mjo.CONVENTIONS` ranks forecasts of an MJO index by their horizon.
    seed : int, optional
        The seed of the resampling.

    Returns
    -------
    Comparison
        The scores, the differences and the recommendation.

    Examples
    --------
    >>> comparison = compare_forecasts(cases)
    >>> comparison.starts, comparison.lead
    (980, 5)
    """
    for (name, _), count in Counter((each.name, each.lookahead) for each in cases).items():
        if count > 1:
            raise InputError(f"{count} forecasts are named {name!r}. Give each its own name.")
    overlap = Overlap.of(cases)
    first, leads = overlap.cut(overlap.first), overlap.leads
    index = first.lead_index(default_lead(leads) if lead is None else lead)
    bootstrap, lookahead = Bootstrap.over(first, seed=seed), all(each.lookahead for each in cases)
    by_horizon = conventions.ranks_by_horizon(first)

    standings, ensembles, baselines, rivals, pool, ahead = [], [], {}, {}, {}, {}
    mismatches: dict[str, list[Fault]] = {}
    resamples, events, judged = bootstraps(first, seed), [], dict[str, dict[str, Judged]]()
    for each in map(overlap.cut, cases):  # one at a time, since all the copies would fill memory
        resampled = Resampled.of(each, bootstrap)
        if each.name == "guidance":  # Its few members are all that its rivals had, too.
            resampled = replace(resampled, unlimited=resampled.issued)
        standings.append(_standing(each, resampled, index))
        verdicts = judge(each, int(leads[index]), resamples)
        events += [found.standing for found in verdicts.values()]
        if each.name in BASELINES or each.lookahead == lookahead:
            judged[each.name] = verdicts
        sizes = each.ensemble_sizes[overlap.known & (each.ensemble_sizes > 0)]
        if sizes.size and each.covariance is not None:
            extremes = int(sizes.min()), int(sizes.max())
            ensembles.append(EnsembleSizes(each.name, *extremes, each.antithetic))
        # Of a name that is here twice, the real-time forecast counts.
        if each.name not in BASELINES and not (each.lookahead and each.name in mismatches):
            mismatches[each.name] = faults(each)
        if each.name in BASELINES:
            baselines[each.name] = resampled
        elif each.lookahead == lookahead:
            rivals[each.name], pool[each.name] = resampled, standings[-1]
        else:
            ahead[each.name] = resampled
    paired = rivals | {name: baselines[name] for name in (REFERENCE, *GUIDED) if name in baselines}
    differences = tuple(
        Difference(a, b, lookahead, *(paired[a].against(paired[b], k, index) for k in _PAIRED))
        for a, b in combinations(paired, 2)
        if a in rivals
    )
    assessments = (
        {} if by_horizon else assess(first, rivals, baselines, bootstrap, index, lookahead)
    )
    objections = {}
    for name, standing in pool.items():
        assessed = assessments.get(name)
        skilful = assessed is None or assessed.skilful_to is not None
        verdict = assessed and assessed.difference and assessed.difference.verdict
        holds = {
            "mismatch": mismatches[name],
            "unconverged": name in unconverged,
            "diverged": standing.diverged,
            "unskilful": not skilful,
            "beaten": skilful and verdict == "worse",
        }
        if found := [objection for objection in holds if holds[objection]]:
            objections[name] = found

    def best(names: Collection[str]) -> str | None:
        if by_horizon:
            return _by_horizon([pool[name] for name in names], differences)
        score = shared_score([rivals[name] for name in names], index)
        return min(names, key=lambda name: rivals[name].value(score, index), default=None)

    origin = "the training mean" if any(first.scaling.mean) else "zero"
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
        lookahead_differences=tuple(
            Difference(a, b, True, *(ahead[a].against(ahead[b], k, index) for k in _PAIRED))
            for a, b in combinations(ahead, 2)
        ),
        recommended=None if lookahead else best([e for e in pool if e not in objections]),
        leader=best(pool),
        objections=objections,
        basis="horizon" if by_horizon else "proper score",
        assessments=tuple(assessments.values()),
        centring="climatology" if first.centre else "none",
        centre=first.centre.description if first.centre else origin,
        mismatches=tuple(fault for each in mismatches.values() for fault in each),
        ensembles=tuple(ensembles),
        events=tuple(events),
        event_differences=event_differences(judged, ((e.name, e.against) for e in differences)),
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
