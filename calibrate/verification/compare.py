"""Setting forecasts against each other and the baselines, on their common cases."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from calibrate.errors import InputError
from calibrate.verification.assessment import Assessment, assess
from calibrate.verification.baselines import BASELINES, GUIDED, REFERENCE
from calibrate.verification.bootstrap import Bootstrap
from calibrate.verification.cases import Cases, Overlap
from calibrate.verification.comparison import (
    Comparison,
    Difference,
    EnsembleSizes,
    Standing,
    default_lead,
)
from calibrate.verification.contrasts import PROPER, Resampled
from calibrate.verification.conventions import GENERAL, Conventions
from calibrate.verification.events.skill import (
    Bootstraps,
    Judged,
    bootstraps,
    event_differences,
    judge,
)
from calibrate.verification.faults import Fault, faults
from calibrate.verification.recommendation import choose
from calibrate.verification.skill import skill_table

_SCORES = ("correlation", "amplitude_ratio", "relative_entropy", "spread", *PROPER)


class _Scored(NamedTuple):
    """All that is kept of one forecast, since copies of all their cases would fill the memory."""

    standing: Standing
    resampled: Resampled
    events: dict[str, Judged]
    faults: list[Fault]
    ensemble: EnsembleSizes | None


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
        The lead at which scores are shown. By default it is a quarter of the last lead.
    unconverged : collection of str, optional
        The names of forecasts whose search did not converge. They are never recommended.
    conventions : Conventions, optional
        A field's own ways, such as ranking forecasts by their horizon.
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
    bootstrap, for_events = Bootstrap.over(first, seed=seed), bootstraps(first, seed)
    scored = [_scored(overlap.cut(each), index, bootstrap, for_events) for each in cases]

    # Forecasts with look-ahead are rivals only if there is nothing else.
    lookahead = all(each.lookahead for each in cases)
    baselines, rivals, apart = {}, {}, {}
    for each in scored:
        if (name := each.standing.name) in BASELINES:
            baselines[name] = each
        elif each.standing.lookahead == lookahead:
            rivals[name] = each
        else:
            apart[name] = each
    paired = rivals | {name: baselines[name] for name in (REFERENCE, *GUIDED) if name in baselines}
    pairs = [(name, other) for name, other in combinations(paired, 2) if name in rivals]

    contenders = _resampled(rivals)
    assessments = assess(first, contenders, _resampled(baselines), index, lookahead)
    objections = {
        name: found
        for name, each in rivals.items()
        if (found := _objections(each, assessments[name], converged=name not in unconverged))
    }
    eligible = {name: e for name, e in contenders.items() if not (lookahead or name in objections)}
    by_horizon = conventions.ranks_by_horizon(first)
    choice, leader = (choose(each, by_horizon=by_horizon) for each in (eligible, contenders))

    origin = "the training mean" if any(first.scaling.mean) else "zero"
    return Comparison(
        columns=first.columns,
        starts=len(first.starts),
        first_start=first.clock.label(first.times.min()),
        last_start=first.clock.label(first.times.max()),
        step=first.clock.noun,
        lead=int(leads[index]),
        last_lead=int(leads[-1]),
        block=bootstrap.block,
        synthetic=any(each.synthetic for each in cases),
        forecasts=tuple(each.standing for each in scored),
        differences=_differences(paired, pairs, index, lookahead),
        lookahead_differences=_differences(apart, combinations(apart, 2), index, True),
        recommended=choice.name if choice else None,
        leader=leader.name if leader else None,
        choice=choice,
        objections=objections,
        basis="horizon" if by_horizon else "proper score",
        assessments=tuple(assessments.values()),
        centring="climatology" if first.centre else "none",
        centre=first.centre.description if first.centre else origin,
        mismatches=tuple(fault for each in (apart | rivals).values() for fault in each.faults),
        ensembles=tuple(each.ensemble for each in scored if each.ensemble),
        events=tuple(event.standing for each in scored for event in each.events.values()),
        event_differences=event_differences({k: e.events for k, e in paired.items()}, pairs),
    )


def _scored(cases: Cases, index: int, bootstrap: Bootstrap, for_events: Bootstraps) -> _Scored:
    name, lead = cases.name, int(cases.leads[index])
    # The few members of the guidance are all that its rivals had, too.
    resampled = Resampled.of(cases, bootstrap, as_issued=name == "guidance")
    row = skill_table([cases.select(leads=lead)], detail=False).iloc[0]
    scores = {score: float(row[score]) for score in _SCORES}
    sizes, ensemble = cases.ensemble_sizes[cases.known & (cases.ensemble_sizes > 0)], None
    if sizes.size and cases.covariance is not None:
        ensemble = EnsembleSizes(name, int(sizes.min()), int(sizes.max()), cases.antithetic)
    return _Scored(
        Standing(name, cases.lookahead, cases.diverged, resampled.horizon, **scores),
        resampled,
        judge(cases, lead, for_events),
        [] if name in BASELINES else faults(cases),
        ensemble,
    )


def _resampled(forecasts: dict[str, _Scored]) -> dict[str, Resampled]:
    return {name: each.resampled for name, each in forecasts.items()}


def _objections(forecast: _Scored, assessment: Assessment, *, converged: bool) -> list[str]:
    found = []
    if forecast.faults:
        found.append("mismatch")
    if not converged:
        found.append("unconverged")
    if forecast.standing.diverged:
        found.append("diverged")
    if assessment.objection:
        found.append(assessment.objection)
    return found


def _differences(
    forecasts: dict[str, _Scored], pairs: Iterable[tuple[str, str]], index: int, lookahead: bool
) -> tuple[Difference, ...]:
    found = []
    for name, against in pairs:
        one, other = forecasts[name].resampled, forecasts[against].resampled
        scores = {score: one.against(other, score, range(index, index + 1)) for score in PROPER}
        horizon = one.against(other, "horizon", one.span)
        found.append(Difference(name, against, lookahead, horizon, **scores))
    return tuple(found)
